#include "base/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

void statistics_sort_values(double *values, size_t count) {
    qsort(values, count, sizeof *values, compare_doubles);
}

double statistics_compute_median(double *values, size_t count) {
    statistics_sort_values(values, count);
    return count % 2 ? values[count / 2] : values[count / 2 - 1] / 2 + values[count / 2] / 2;
}

double statistics_compute_standard_deviation(const double *values, size_t count, size_t stride) {
    double sum = 0, sum_of_squares = 0;
    for (size_t k = 0; k < count; k++)
        sum += values[k * stride];
    double mean = sum / (double)count;
    for (size_t k = 0; k < count; k++)
        sum_of_squares += (values[k * stride] - mean) * (values[k * stride] - mean);
    return sqrt(sum_of_squares / (double)count);
}
