#include "run/result.h"

#include <math.h>

RunResult result_create_empty(RunStatus status, const char *reason) {
    RunResult result = {
        .status = status, .reason = reason, .types = "", .formula = "", .formula_fit = "", .equations = ""};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        result.metrics[metric] = NAN;
    return result;
}
