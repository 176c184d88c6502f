// The detection of a hanging rank. Timeouts count heartbeat intervals, not seconds: a period in which the
// observer itself was suspended or busy counts as one interval, however long it was.
#pragma once

#include "base/clock.h"

constexpr double HEARTBEAT_SECONDS = 1;
constexpr int HANG_TIMEOUT_INTERVALS = 60;

// What a job did during a period. The values are ordered from the worst to the best.
typedef enum : unsigned char {
    ACTIVITY_BLOCKED,   // It used no CPU time, or its rank sent no heartbeat.
    ACTIVITY_STALLED,   // It used CPU time but completed no step: the step is long, or it never ends.
    ACTIVITY_ADVANCING, // It completed a step.
} Activity;

// Returns true, and restarts the interval, if the interval that began at `*start_seconds` has elapsed.
static inline bool heartbeat_is_due(double *start_seconds) {
    double now_seconds = clock_get_monotonic_seconds();
    if (now_seconds - *start_seconds < HEARTBEAT_SECONDS)
        return false;
    *start_seconds = now_seconds;
    return true;
}

// Stores the time of the CPU-time `clock` in `*cpu_time`, and returns whether it differs from the old value.
static inline bool heartbeat_update_cpu_time(clockid_t clock, struct timespec *cpu_time) {
    struct timespec previous = *cpu_time;
    clock_gettime(clock, cpu_time);
    return cpu_time->tv_sec != previous.tv_sec || cpu_time->tv_nsec != previous.tv_nsec;
}
