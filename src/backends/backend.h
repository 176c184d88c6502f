// Kernel sources are compiled once for each back end (cmake/Backends.cmake). Each copy exports only the
// symbols that it defines as PER_BACKEND(name). Other sources declare such a symbol with BACKEND_DECLARE, and
// get the address of one copy with BACKEND_SELECT.
//
// The sources that a prediction needs are compiled once more, as the narrow back end: AVX2 with a tile of one
// vector. Its Row differs, so no Row passes between it and other code, and its sources select only itself.
#pragma once

#include "base/error.h"

typedef enum { BACKEND_GENERIC, BACKEND_AVX2, BACKEND_AVX512, BACKEND_COUNT } Backend;

// The values of SYMSWEEP_ISA.
extern const char *const backend_names[BACKEND_COUNT];

// Returns whether this build contains `backend` and this processor supports its instruction set.
bool backend_is_available(Backend backend);
// Returns the back end that SYMSWEEP_ISA names if it is available, else the one with the widest vectors.
Backend backend_get_selected();
// Fails if SYMSWEEP_ISA is set and names an unknown or unavailable back end.
[[nodiscard]] bool backend_validate_selection(Error *error);

#if defined(COMPILING_narrow)
#define BACKEND_DECLARE(type, name) extern const type name##_narrow
#define BACKEND_SELECT(name, backend) ((void)(backend), &name##_narrow)
#elif defined(WITHOUT_AVX2) // This also excludes AVX-512.
#define BACKEND_DECLARE(type, name) extern const type name##_generic
#define BACKEND_SELECT(name, backend) ((void)(backend), &name##_generic)
#elif defined(WITHOUT_AVX512)
#define BACKEND_DECLARE(type, name) extern const type name##_generic, name##_avx2, name##_narrow
#define BACKEND_SELECT(name, backend) ((backend) == BACKEND_AVX2 ? &name##_avx2 : &name##_generic)
#else
#define BACKEND_DECLARE(type, name)                                                                          \
    extern const type name##_generic, name##_avx2, name##_avx512, name##_narrow
#define BACKEND_SELECT(name, backend)                                                                        \
    ((backend) == BACKEND_AVX512 ? &name##_avx512                                                            \
     : (backend) == BACKEND_AVX2 ? &name##_avx2                                                              \
                                 : &name##_generic)
#endif

// Returns the narrow back end's copy, or null if `backend` has no AVX2.
#ifdef WITHOUT_AVX2
#define BACKEND_FIND_NARROW(name, backend) ((void)(backend), nullptr)
#else
#define BACKEND_FIND_NARROW(name, backend) ((backend) == BACKEND_GENERIC ? nullptr : &name##_narrow)
#endif

#if defined(COMPILING_narrow)
#define PER_BACKEND(name) name##_narrow
#elif defined(COMPILING_avx512)
#define PER_BACKEND(name) name##_avx512
#elif defined(COMPILING_avx2)
#define PER_BACKEND(name) name##_avx2
#else
#define PER_BACKEND(name) name##_generic
#endif
