#include "data/overlaps.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

// Inside a trajectory, fewer consecutive repeated pairs are a coincidence of coarse rounding, and are kept.
static constexpr size_t MIN_COPY_PAIR_COUNT = 16;

// Returns [count]: for each of `hashes`, the index of its first occurrence.
static size_t *find_first_occurrences(Arena *arena, const uint64_t *hashes, size_t count) {
    size_t mask = 1, *first_indices = ARENA_NEW(arena, size_t, count);
    while (mask < 2 * count)
        mask = 2 * mask + 1;
    size_t *slots = ARENA_NEW(arena, size_t, mask + 1); // A slot holds an index plus 1, or 0 if it is free.
    for (size_t i = 0; i < count; i++) {
        size_t slot = hashes[i] & mask;
        while (slots[slot] && hashes[slots[slot] - 1] != hashes[i])
            slot = (slot + 1) & mask;
        if (!slots[slot])
            slots[slot] = i + 1;
        first_indices[i] = slots[slot] - 1;
    }
    return first_indices;
}

// Row i of `matrix` [count, width] is hashed with `seeds[i]`, or with 0 if `seeds` is null.
static const size_t *find_equal_rows(Arena *arena, const double *matrix, size_t count, size_t width,
                                     const size_t *seeds) {
    uint64_t *hashes = ARENA_NEW(arena, uint64_t, count);
    double *values = ARENA_NEW(arena, double, 1 + width);
    for (size_t row = 0; row < count; row++) {
        values[0] = seeds ? (double)seeds[row] : 0;
        for (size_t i = 0; i < width; i++)
            values[1 + i] = matrix[row * width + i] + 0.0; // -0 must hash as 0.
        hashes[row] = XXH3_64bits(values, (1 + width) * sizeof *values);
    }
    return find_first_occurrences(arena, hashes, count);
}

const size_t *overlaps_find_first_rows(Arena *arena, const Trajectories *trajectories) {
    return find_equal_rows(arena, trajectories->states, trajectories->row_count, trajectories->dimension,
                           nullptr);
}

// Sets the step of each copied pair to 0, and returns their number. Rows with equal `nodes` are identical.
static size_t remove_copied_pairs(Arena *arena, Trajectories *trajectories, const size_t *nodes) {
    size_t row_count = trajectories->row_count, removed_count = 0;
    double *steps = trajectories->steps;
    uint64_t *hashes = ARENA_NEW(arena, uint64_t, row_count);
    for (size_t row = 0; row < row_count; row++) {
        size_t pair[2] = {row, SIZE_MAX}; // This is unique, for a row that starts no pair.
        hashes[row] = XXH3_64bits(steps[row] != 0 ? nodes + row : pair, sizeof pair);
    }
    const size_t *first_pairs = find_first_occurrences(arena, hashes, row_count);
    for (size_t first = 0, end = 0; first < row_count; first = end + 1) {
        for (end = first; first_pairs[end] != end;)
            end++;
        bool is_interior = first > 0 && steps[first - 1] != 0 && steps[end] != 0;
        if (is_interior && end - first < MIN_COPY_PAIR_COUNT)
            continue;
        memset(steps + first, 0, (end - first) * sizeof *steps);
        removed_count += end - first;
    }
    return removed_count;
}

// Consecutive rows with at least one pair.
typedef struct Segment {
    size_t first_row, last_row;
    struct Segment *previous, *next; // These continue it, or are null.
    bool is_copied;
} Segment;

static Segment *link_segments(Arena *arena, const Trajectories *trajectories, const size_t *nodes,
                              size_t *segment_count) {
    Segment *segments = ARENA_NEW(arena, Segment, trajectories->row_count / 2), *end = segments;
    Segment **by_first_node = ARENA_NEW(arena, Segment *, trajectories->row_count);
    for (size_t first = 0, last = 0; first < trajectories->row_count; first = last + 1) {
        last = trajectories_get_last_row(trajectories, first);
        if (last == first)
            continue;
        if (!by_first_node[nodes[first]])
            by_first_node[nodes[first]] = end;
        *end++ = (Segment){.first_row = first, .last_row = last};
    }
    for (Segment *segment = segments; segment < end; segment++) {
        Segment *next = by_first_node[nodes[segment->last_row]];
        if (next && !next->previous) {
            segment->next = next;
            next->previous = segment;
        }
    }
    *segment_count = (size_t)(end - segments);
    return segments;
}

static size_t find_root(size_t *parents, size_t row) {
    while (parents[row] != row)
        row = parents[row] = parents[parents[row]];
    return row;
}

typedef struct {
    size_t component; // This is the first row that pairs and equal states connect to the segment.
    Segment *segment;
} SegmentEntry;

static int compare_entries(const void *a, const void *b) {
    const SegmentEntry *x = a, *y = b;
    return x->component != y->component ? (x->component > y->component) - (x->component < y->component)
                                        : (x->segment > y->segment) - (x->segment < y->segment);
}

static const SegmentEntry *sort_by_component(Arena *arena, const Trajectories *trajectories,
                                             const size_t *first_rows, Segment *segments,
                                             size_t segment_count) {
    size_t *parents = arena_copy(arena, first_rows, trajectories->row_count, sizeof *parents);
    for (size_t row = 0; row < trajectories->row_count; row++) {
        if (trajectories->steps[row] == 0)
            continue;
        size_t root = find_root(parents, row), next_root = find_root(parents, row + 1);
        parents[root] = parents[next_root] = root < next_root ? root : next_root;
    }
    SegmentEntry *entries = ARENA_NEW(arena, SegmentEntry, segment_count);
    for (size_t i = 0; i < segment_count; i++)
        entries[i] = (SegmentEntry){find_root(parents, segments[i].first_row), &segments[i]};
    qsort(entries, segment_count, sizeof *entries, compare_entries);
    return entries;
}

// Appends to `rows` the rows of the chain of segments that contains `member`, and returns their new count.
static size_t append_chain(Segment *member, size_t *rows, size_t row_count) {
    Segment *head = member;
    while (head->previous && head->previous != member) // A chain may be a cycle.
        head = head->previous;
    for (Segment *segment = head; segment && !segment->is_copied; segment = segment->next) {
        segment->is_copied = true;
        row_count -= segment != head; // The first row replaces its copy, which ended the previous segment.
        for (size_t row = segment->first_row; row <= segment->last_row; row++)
            rows[row_count++] = row;
    }
    return row_count;
}

static double *gather_rows(Arena *arena, const double *matrix, size_t width, const size_t *rows,
                           size_t row_count) {
    double *gathered = arena_allocate(arena, row_count * width, sizeof *gathered);
    for (size_t i = 0; i < row_count; i++)
        memcpy(gathered + i * width, matrix + rows[i] * width, width * sizeof *gathered);
    return gathered;
}

static void keep_rows(Arena *arena, Trajectories *trajectories, GapInfo *gaps, const size_t *rows,
                      size_t row_count) {
    trajectories->row_count = row_count;
    trajectories->states = gather_rows(arena, trajectories->states, trajectories->dimension, rows, row_count);
    trajectories->covariates =
        gather_rows(arena, trajectories->covariates, trajectories->covariate_count, rows, row_count);
    trajectories->steps = gather_rows(arena, trajectories->steps, 1, rows, row_count);
    trajectories->times = gather_rows(arena, trajectories->times, 1, rows, row_count);
    double *steps = gather_rows(arena, gaps->steps, 1, rows, row_count);
    for (size_t row = 0; row < row_count; row++)
        steps[row] = trajectories->steps[row] != 0 ? steps[row] : 0;
    gaps->steps = steps;
}

size_t overlaps_merge(Arena *arena, Trajectories *trajectories, GapInfo *gaps) {
    size_t row_count = trajectories->row_count, unique_count = 0;
    const size_t *first_rows = overlaps_find_first_rows(arena, trajectories);
    for (size_t row = 0; row < row_count; row++)
        unique_count += first_rows[row] == row;
    if (unique_count == row_count)
        return 0;
    const size_t *nodes = find_equal_rows(arena, trajectories->covariates, row_count,
                                          trajectories->covariate_count, first_rows);
    size_t removed_count = remove_copied_pairs(arena, trajectories, nodes), segment_count = 0;
    Segment *segments = link_segments(arena, trajectories, nodes, &segment_count);
    const SegmentEntry *entries = sort_by_component(arena, trajectories, first_rows, segments, segment_count);
    size_t *rows = ARENA_NEW(arena, size_t, row_count), kept_count = 0;
    for (size_t i = 0; i < segment_count; i++)
        if (!entries[i].segment->is_copied)
            kept_count = append_chain(entries[i].segment, rows, kept_count);
    keep_rows(arena, trajectories, gaps, rows, kept_count);
    return removed_count;
}
