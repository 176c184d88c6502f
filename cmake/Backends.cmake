# Kernel sources are compiled once for each back end. A back end's objects are linked into one object whose
# only global symbols end in its name, so the sources need no renaming macros (see src/backends/backend.h).
set(SYMSWEEP_MAX_ISA avx512 CACHE STRING "The widest x86-64 instruction set to compile: baseline, avx2 or avx512")
if(NOT SYMSWEEP_MAX_ISA MATCHES "^(baseline|avx2|avx512)$")
  message(FATAL_ERROR "SYMSWEEP_MAX_ISA is '${SYMSWEEP_MAX_ISA}', but must be baseline, avx2 or avx512.")
endif()
set(backends generic)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64" OR SYMSWEEP_MAX_ISA STREQUAL "baseline")
  add_compile_definitions(WITHOUT_AVX2)
elseif(SYMSWEEP_MAX_ISA STREQUAL "avx2")
  list(APPEND backends avx2)
  add_compile_definitions(WITHOUT_AVX512)
else()
  list(APPEND backends avx2 avx512)
endif()
set(flags_avx2 -mavx2 -mfma)
set(flags_avx512 -mavx512f -mavx512dq -mfma -mprefer-vector-width=512)
# GCC would not fuse the only accumulation of a loop. A wide tile has several, and the bits should agree.
set(flags_narrow ${flags_avx2} --param=avoid-fma-max-bits=0)

function(symsweep_set_kernel_options target backend)
  target_link_libraries(${target} PRIVATE symsweep_options)
  set_target_properties(${target} PROPERTIES SYMSWEEP_BACKEND ${backend})
  target_compile_definitions(${target} PRIVATE COMPILING_${backend})
  target_compile_options(${target} PRIVATE ${flags_${backend}} -ffp-contract=fast -fno-math-errno)
endfunction()

# Parsing immintrin.h takes longer than compiling most kernel sources, so each back end precompiles it once.
# A compiler cache would by default not store the results.
function(symsweep_precompile_intrinsics target backend)
  if(NOT flags_${backend} OR CMAKE_C_COMPILER_LAUNCHER OR CMAKE_DISABLE_PRECOMPILE_HEADERS)
    return()
  endif()
  if(NOT TARGET intrinsics_${backend})
    file(CONFIGURE OUTPUT intrinsics.c CONTENT "extern int unused;\n") # A target needs a source.
    add_library(intrinsics_${backend} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/intrinsics.c)
    symsweep_set_kernel_options(intrinsics_${backend} ${backend})
    target_precompile_headers(intrinsics_${backend} PRIVATE <immintrin.h>)
  endif()
  target_precompile_headers(${target} REUSE_FROM intrinsics_${backend})
endfunction()

# Adds the object libraries `name`_generic, `name`_avx2, ..., which compile SOURCES and link LIBRARIES.
function(symsweep_add_kernel_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  foreach(backend IN LISTS backends)
    set(target ${name}_${backend})
    add_library(${target} OBJECT)
    target_sources(${target} PRIVATE FILE_SET SOURCES BASE_DIRS ${PROJECT_SOURCE_DIR} FILES ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
    symsweep_set_kernel_options(${target} ${backend})
    symsweep_precompile_intrinsics(${target} ${backend})
  endforeach()
endfunction()

# Links the kernel libraries in ARGN into `name`_BACKEND.o for each back end, and adds those to `target`.
function(symsweep_link_kernels target name)
  foreach(backend IN LISTS backends)
    list(TRANSFORM ARGN APPEND _${backend} OUTPUT_VARIABLE libraries)
    list(TRANSFORM libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE inputs)
    set(output ${CMAKE_CURRENT_BINARY_DIR}/${name}_${backend}.o)
    add_custom_command(
      OUTPUT ${output}
      COMMAND ${CMAKE_LINKER} -r -o ${output} ${inputs}
      COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=*_${backend} ${output}
      DEPENDS ${libraries} ${inputs}
      COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${target} PRIVATE ${output})
  endforeach()
endfunction()

# Adds the narrow back end to `target`: the kernel sources of MODULES, and SOURCES, with a tile of one AVX2 vector.
function(symsweep_add_narrow_backend target)
  if(NOT avx2 IN_LIST backends)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "MODULES;SOURCES")
  foreach(module IN LISTS arg_MODULES)
    get_property(sources GLOBAL PROPERTY SYMSWEEP_KERNEL_SOURCES_${module})
    list(APPEND arg_SOURCES ${sources})
  endforeach()
  list(TRANSFORM arg_MODULES PREPEND module_ OUTPUT_VARIABLE libraries)
  list(TRANSFORM libraries REPLACE ".+" "$<COMPILE_ONLY:\\0>")
  set(backends narrow)
  symsweep_add_kernel_library(prediction SOURCES ${arg_SOURCES} LIBRARIES ${libraries})
  symsweep_link_kernels(${target} vectors prediction)
endfunction()
