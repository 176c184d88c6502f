// Decides which runs of a plan to train. A grid's runs are all available at once; a search's depend on the
// results so far, and on nothing else, so they are the same in any order of completion and after a restart.
#pragma once

#include "archive/summary.h"
#include "plan/plan.h"
#include "search/shard.h"

typedef struct Strategy Strategy;

// `plan` must outlive the strategy. Returns null on an error.
[[nodiscard]] Strategy *strategy_create(Arena *arena, const Plan *plan, Shard shard, Error *error);

// Returns each run once, or null if every further run depends on a result that has not been reported.
const PlannedRun *strategy_take_run(Strategy *strategy);
// `row` is the result of a run from strategy_take_run, whether new or stored. The strategy does not keep it.
void strategy_report_result(Strategy *strategy, const SummaryRow *row);

// Returns lines for the user that describe the rounds of the searches, or "".
const char *strategy_format_rounds(const Strategy *strategy);
// Returns an upper estimate of the flops of all searches, or 0 if there is none.
double strategy_estimate_search_flops(const Strategy *strategy);
