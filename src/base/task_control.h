// The stop flag and the log callback of a long operation.
#pragma once

#include "base/error.h"

#include <stdatomic.h>

typedef struct {
    const atomic_bool *stop; // The operation polls this flag, and returns early once it is set.
    void (*log_message)(const char *format, ...) PRINTF_LIKE(1);
    const atomic_bool
        *terminate; // It is set with `stop` if the process is about to be killed. It may be null.
} TaskControl;

// This thread's calls of is_stopped. An operation polls after each step, so the count shows its progress.
extern thread_local atomic_uint stop_poll_count;

// A null `stop` is never set.
static inline bool is_stopped(const atomic_bool *stop) {
    unsigned poll_count = atomic_load_explicit(&stop_poll_count, memory_order_relaxed);
    atomic_store_explicit(&stop_poll_count, poll_count + 1, memory_order_relaxed);
    return stop && atomic_load(stop);
}
