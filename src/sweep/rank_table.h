// The run that each rank executes. The run of a hanging rank is also given to another rank, and the first
// result counts, so a rank that was only slow loses nothing.
#pragma once

#include "sweep/heartbeat.h"
#include "sweep/schedule.h"

typedef struct {
    const Assignment *assignment; // It is null if the rank is idle, or if another rank has delivered the run.
    Activity activity;
    bool is_shared;  // The run has been given to another rank too.
    bool needs_copy; // The run is waiting to be given to another rank.
} RankSlot;

typedef struct {
    RankSlot *slots;
    int rank_count;
    int *idle_ranks, idle_count; // A stack.
    int open_run_count;          // The dispatched runs that have no result.
    int needed_copy_count;       // The slots that have `needs_copy`.
} RankTable;

RankTable rank_table_create(Arena *arena, int rank_count);

// Gives `assignment` to an idle rank, which must exist, and returns that rank.
int rank_table_assign(RankTable *table, const Assignment *assignment);
// Gives the run of `source_rank` to an idle rank too, and returns that rank.
int rank_table_assign_copy(RankTable *table, int source_rank);
// Returns a rank whose run needs a copy and whose activity is at most `max_activity`, or -1.
int rank_table_find_hanging_rank(const RankTable *table, Activity max_activity);

// `rank` must have an assignment.
void rank_table_set_activity(RankTable *table, int rank, Activity activity);
// Returns whether another rank, whose activity is at least `min_activity`, has the run of `rank`.
bool rank_table_has_copy(const RankTable *table, int rank, Activity min_activity);

// Marks the run of `rank` as delivered, on every rank that has it.
void rank_table_complete_run(RankTable *table, int rank);
// Makes `rank` idle.
void rank_table_release(RankTable *table, int rank);
