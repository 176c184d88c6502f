#include "archive/missing_validation.h"

#include "run/stored_validation.h"

#include <math.h>

static bool complete_run(const Archive *archive, const SummaryRow *row, Error *error) {
    double *mse = &((SummaryRow *)row)->metrics[METRIC_VALIDATION_MSE];
    if (row->status == RUN_DIVERGED) {
        *mse = INFINITY;
        return true;
    }
    Arena scratch = {};
    ArrayList arrays;
    bool ok = archive_read_arrays(archive, &scratch, row, ARRAY_GROUP_RUN, &arrays, error);
    if (ok)
        *mse = stored_validation_compute(&scratch, row->key_values, &arrays);
    arena_free(&scratch);
    return ok;
}

bool archive_complete_validation(const Archive *archive, const SummaryRow *const *rows, size_t count,
                                 Error *error) {
    for (size_t i = 0; i < count; i++)
        if (stored_validation_is_missing(rows[i]->key_values, rows[i]->status, rows[i]->metrics) &&
            !complete_run(archive, rows[i], error))
            return false;
    return true;
}
