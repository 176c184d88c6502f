// Runs the body of a libsymsweep entry point in a known state, and converts its errors.
#pragma once

#include "base/arena.h"
#include "symsweep.h"

typedef bool (*ApiCallback)(void *context, Error *error);

// Calls `body` under arena_run_guarded and in the C locale, since the host's may have a decimal comma.
bool api_guard_call(ApiCallback body, void *context, symsweep_error *error);
// Does the same while holding a global mutex, which a `body` that calls HDF5 needs.
bool api_guard_call_locked(ApiCallback body, void *context, symsweep_error *error);
// Copies `cause` to `error` unless `ok` is true or `error` is null. Returns `ok`.
bool api_guard_report(bool ok, const Error *cause, symsweep_error *error);

// Frees the arena of a handle. It is passed by value, because the handle is allocated from it.
static inline void api_free_handle_arena(Arena arena) {
    arena_free(&arena);
}
