// Clocks and sleeping, in seconds.
#pragma once

#include <time.h>

// Returns the time of a clock that is never adjusted, for measuring intervals.
static inline double clock_get_monotonic_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

// Returns the time since 1970, for timestamps that other processes read.
static inline double clock_get_unix_seconds() {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline struct timespec clock_make_timespec(double seconds) {
    time_t integer_seconds = (time_t)seconds;
    return (struct timespec){integer_seconds, (long)(1e9 * (seconds - (double)integer_seconds))};
}

// A signal may end the sleep early.
static inline void clock_sleep(double seconds) {
    struct timespec duration = clock_make_timespec(seconds);
    nanosleep(&duration, nullptr);
}
