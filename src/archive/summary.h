// The keys, status and metrics of each run in an archive and its journals, without the arrays.
#pragma once

#include "run/result.h"
#include "settings/keys.h"

extern const char *const run_status_names[RUN_STATUS_COUNT];

typedef struct {
    const char *id;
    // The canonical string of each key, indexed by Key; "" if the key does not apply.
    const char **key_values;
    RunStatus status;
    const char *reason, *types;
    const char *formula, *formula_fit, *equations;
    double metrics[METRIC_COUNT];
    double seconds, cpu_seconds;       // The wall time, and the CPU time, which is NaN for a run of 0.1.0.
    const char *dataset, *true_orbits; // The ids of the dataset and of the true orbits.
    const char *host, *instruction_set, *version, *commit;
} SummaryRow;

typedef struct {
    SummaryRow *rows; // They are sorted by id.
    size_t count;
    const char *warning; // Lines that name the deleted runs and missing journal of the archive, or null.
} Summary;

// Reads the summary of the archive at `path`. It takes no lock, and includes the results of a running sweep.
[[nodiscard]] bool summary_read(Arena *arena, const char *path, Summary *summary, Error *error);
