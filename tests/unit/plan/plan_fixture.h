// Loads a plan from a line of space-separated arguments.
#pragma once

#include "base/strings.h"
#include "plan/plan.h"
#include "unit/assertions.h"

static Arena arena;

static inline bool try_load_plan(const char *line, Plan *plan, Error *error) {
    StringList arguments = string_split(&arena, line, " ");
    return plan_load(&arena, arguments.items, arguments.count, plan, error);
}

static inline Plan load_plan(const char *line) {
    Plan plan = {};
    Error error = {};
    if (!try_load_plan(line, &plan, &error))
        fail_msg("%s: %s", line, error.message);
    return plan;
}
