#include "evaluate/metrics.h"

#define METRIC_ROW(constant, name, description) {name, description},
const MetricInfo metric_table[METRIC_COUNT] = {METRICS(METRIC_ROW)};
