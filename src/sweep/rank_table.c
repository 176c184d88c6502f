#include "sweep/rank_table.h"

RankTable rank_table_create(Arena *arena, int rank_count) {
    RankTable table = {.slots = ARENA_NEW(arena, RankSlot, (size_t)rank_count),
                       .rank_count = rank_count,
                       .idle_ranks = ARENA_NEW(arena, int, (size_t)rank_count)};
    // Rank 0 is at the bottom of the stack, because it also dispatches jobs and writes the archive.
    for (int rank = 0; rank < rank_count; rank++)
        rank_table_release(&table, rank);
    return table;
}

static void set_needs_copy(RankTable *table, RankSlot *slot, bool needs_copy) {
    table->needed_copy_count += needs_copy - slot->needs_copy;
    slot->needs_copy = needs_copy;
}

static void clear_slot(RankTable *table, RankSlot *slot) {
    set_needs_copy(table, slot, false);
    *slot = (RankSlot){.activity = ACTIVITY_ADVANCING};
}

static int occupy_idle_rank(RankTable *table, const Assignment *assignment) {
    int rank = table->idle_ranks[--table->idle_count];
    table->slots[rank].assignment = assignment;
    return rank;
}

int rank_table_assign(RankTable *table, const Assignment *assignment) {
    table->open_run_count++;
    return occupy_idle_rank(table, assignment);
}

int rank_table_assign_copy(RankTable *table, int source_rank) {
    RankSlot *source = &table->slots[source_rank];
    int rank = occupy_idle_rank(table, source->assignment);
    source->is_shared = table->slots[rank].is_shared = true;
    set_needs_copy(table, source, false);
    return rank;
}

int rank_table_find_hanging_rank(const RankTable *table, Activity max_activity) {
    for (int rank = 0; table->needed_copy_count && rank < table->rank_count; rank++)
        if (table->slots[rank].needs_copy && table->slots[rank].activity <= max_activity)
            return rank;
    return -1;
}

bool rank_table_has_copy(const RankTable *table, int rank, Activity min_activity) {
    const RankSlot *slots = table->slots;
    for (int other = 0; slots[rank].is_shared && other < table->rank_count; other++)
        if (other != rank && slots[other].assignment == slots[rank].assignment &&
            slots[other].activity >= min_activity)
            return true;
    return false;
}

// A stalled run is copied only once, because a long step is equally long on every rank.
void rank_table_set_activity(RankTable *table, int rank, Activity activity) {
    RankSlot *slot = &table->slots[rank];
    slot->activity = activity;
    set_needs_copy(table, slot,
                   activity == ACTIVITY_BLOCKED ? !rank_table_has_copy(table, rank, ACTIVITY_ADVANCING)
                                                : activity == ACTIVITY_STALLED && !slot->is_shared);
}

void rank_table_complete_run(RankTable *table, int rank) {
    RankSlot completed = table->slots[rank];
    table->open_run_count--;
    clear_slot(table, &table->slots[rank]);
    for (int other = 0; completed.is_shared && other < table->rank_count; other++)
        if (table->slots[other].assignment == completed.assignment)
            clear_slot(table, &table->slots[other]);
}

void rank_table_release(RankTable *table, int rank) {
    clear_slot(table, &table->slots[rank]);
    table->idle_ranks[table->idle_count++] = rank;
}
