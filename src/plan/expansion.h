// Expansion of each grid into the runs of the Cartesian product of its axes.
#pragma once

#include "plan/input_files.h"
#include "plan/plan.h"
#include "plan/sweep_file.h"

// A run with every key resolved except the seed, on which no default and no validation depends.
typedef struct {
    const char **key_values;
    const Axis *seed_axis; // This is null if the grid has none.
    size_t grid_line;
    PlannedCandidate *candidate; // This is null without a search. Its runs are not set.
} RunTemplate;

typedef struct {
    Arena *arena;
    const char *path; // The sweep file's path, or "".
    InputFiles files;
    StringSet interned_values;
    RunTemplate *templates;
    size_t template_count;
    size_t run_count;            // This includes duplicates.
    bool is_applied[KEY_COUNT];  // Whether any run uses the value that the user gave for the key.
    StringSet applied_constants; // The names of the constants that any run uses.
} Expansion;

// The caller counts every grid before it adds any. The axes of `grid` are canonical and sorted by key.
[[nodiscard]] bool expansion_count_runs(Expansion *expansion, const Grid *grid, Error *error);
[[nodiscard]] bool expansion_add_grid(Expansion *expansion, const Grid *grid, Error *error);
// Fills the runs, candidates and attachments of `plan`: each template with each of its seeds, without
// duplicate ids.
[[nodiscard]] bool expansion_create_runs(Expansion *expansion, Plan *plan, Error *error);

// `run_count` is a double because the product of the axes' lengths can exceed SIZE_MAX.
[[nodiscard]] bool expansion_validate_run_count(double run_count, Error *error);
