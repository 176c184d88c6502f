#include "train/normalisation_fit.h"

#include <math.h>

// The box gives a coordinate's scale unless the samples' spread differs from it by more than this factor.
static constexpr double MAX_BOX_MISMATCH = 4;
// The half-width of the normalised box. A power of two adds no rounding error, and this one gives the states
// a standard deviation near 1, as on a recording.
static constexpr double NORMALISED_HALF_WIDTH = 2;
// Bounds on the mean squared change in a step over the variance, which is 2 for white noise.
static constexpr double MAX_SMOOTH_CHANGE = 1;
static constexpr double MIN_NOISE_CHANGE = 1.5;
// Noise is negligible below this fraction of the largest smooth coordinate's scale.
static constexpr double NEGLIGIBLE_NOISE = 1e-6;
// A spread below this fraction of the centre is rounding error.
static constexpr double NEGLIGIBLE_SPREAD = 1e-14;
// The longest training step in normalised time. It bounds the work of integrating a learned field.
static constexpr double MAX_NORMALISED_STEP = 16;

typedef struct {
    const Samples *samples;
    size_t dimension;
    Target target;
    double *centre, *scale; // [dimension]; a scale is 0 while its coordinate counts as constant
    bool *is_noise;         // [dimension]
} NormalisationFit;

typedef struct {
    double mean, deviation;
} Moments;

// `values` are `count` numbers that lie `stride` apart.
static Moments compute_moments(const double *values, size_t count, size_t stride) {
    double sum = 0, sum_of_squares = 0;
    for (size_t k = 0; k < count; k++)
        sum += values[k * stride] - values[0];
    double mean = values[0] + sum / (double)count;
    for (size_t k = 0; k < count; k++)
        sum_of_squares += pow(values[k * stride] - mean, 2);
    return (Moments){.mean = mean, .deviation = sqrt(sum_of_squares / (double)count)};
}

static void fit_moments(const NormalisationFit *fit) {
    for (size_t i = 0; i < fit->dimension; i++) {
        Moments moments = compute_moments(fit->samples->x + i, fit->samples->count, fit->dimension);
        fit->centre[i] = moments.mean;
        fit->scale[i] = moments.deviation;
    }
}

// Replaces the moments of x by the box where it describes the samples. A box is free of sampling error, so
// it preserves a system's symmetries exactly. The images count too, as they may lie far outside the box.
static void fit_box(const NormalisationFit *fit, const double *box_centre, const double *half_width) {
    for (size_t i = 0; i < fit->dimension; i++) {
        double spread = fit->scale[i];
        if (fit->target != TARGET_DERIVATIVE) {
            Moments images = compute_moments(fit->samples->y + i, fit->samples->count, fit->dimension);
            spread = fmax(spread, hypot(images.deviation, (images.mean - fit->centre[i]) / 2));
        }
        fit->scale[i] = sqrt(3) * spread; // the half-width of a uniform distribution
        double ratio = fit->scale[i] / half_width[i];
        if (ratio == 0 || (ratio > 1 / MAX_BOX_MISMATCH && ratio < MAX_BOX_MISMATCH)) {
            fit->centre[i] = box_centre[i];
            fit->scale[i] = half_width[i];
        }
        fit->scale[i] /= NORMALISED_HALF_WIDTH;
    }
}

// Fills `is_noise`, and zeroes the scale of each coordinate that holds only rounding errors.
static void detect_noise(const NormalisationFit *fit) {
    const Samples *samples = fit->samples;
    double max_smooth_scale = 0;
    for (size_t i = 0; i < fit->dimension; i++) {
        double squared_change = 0, variance = pow(fit->scale[i], 2);
        for (size_t k = i; k < samples->count * fit->dimension; k += fit->dimension)
            squared_change += pow(samples->y[k] - samples->x[k], 2) / (double)samples->count;
        fit->is_noise[i] = squared_change >= MIN_NOISE_CHANGE * variance;
        if (squared_change < MAX_SMOOTH_CHANGE * variance)
            max_smooth_scale = fmax(max_smooth_scale, fit->scale[i]);
    }
    for (size_t i = 0; i < fit->dimension; i++)
        if (fit->scale[i] <= NEGLIGIBLE_SPREAD * fabs(fit->centre[i]) ||
            (fit->is_noise[i] && fit->scale[i] < NEGLIGIBLE_NOISE * max_smooth_scale)) {
            fit->scale[i] = 0;
            fit->is_noise[i] = true;
        }
}

// Gives each constant coordinate the largest scale.
static void fill_constant_scales(const NormalisationFit *fit) {
    double max_scale = 0;
    for (size_t i = 0; i < fit->dimension; i++)
        max_scale = fmax(max_scale, fit->scale[i]);
    for (size_t i = 0; i < fit->dimension; i++)
        if (fit->scale[i] == 0)
            fit->scale[i] = max_scale > 0 ? max_scale : 1;
}

static void set_pair_area(double *q_scale, double *p_scale, double area) {
    double factor = sqrt(area / (*q_scale * *p_scale));
    *q_scale *= factor;
    *p_scale *= factor;
}

// Gives every pair the geometric mean of the areas scale[i] scale[n + i]. It suits pairs of similar size.
static void equalise_to_mean_area(const NormalisationFit *fit) {
    size_t n = fit->dimension / 2;
    double *q = fit->scale, *p = q + n, mean_log_area = 0;
    for (size_t i = 0; i < n; i++)
        mean_log_area += log(q[i] * p[i]) / (double)n;
    for (size_t i = 0; i < n; i++)
        set_pair_area(&q[i], &p[i], exp(mean_log_area));
}

static size_t find_largest_pair(const double *q_scales, const double *p_scales, size_t n) {
    size_t largest = 0;
    for (size_t i = 1; i < n; i++)
        if (q_scales[i] * p_scales[i] > q_scales[largest] * p_scales[largest])
            largest = i;
    return largest;
}

// Gives every pair the largest area, so that a small pair does not change how the others are scaled. A
// coordinate whose partner is constant or noise keeps its own scale.
static void equalise_to_max_area(const NormalisationFit *fit) {
    size_t n = fit->dimension / 2;
    double *q = fit->scale, *p = q + n;
    size_t largest = find_largest_pair(q, p, n);
    if (q[largest] * p[largest] == 0) {
        fill_constant_scales(fit);
        largest = find_largest_pair(q, p, n);
    }
    double area = q[largest] * p[largest];
    for (size_t i = 0; i < n; i++) {
        bool is_q_noise = fit->is_noise[i], is_p_noise = fit->is_noise[n + i];
        if (q[i] * p[i] == area)
            continue;
        if (is_q_noise != is_p_noise) {
            *(is_q_noise ? &q[i] : &p[i]) = area / (is_q_noise ? p[i] : q[i]);
        } else if (q[i] * p[i] > 0) {
            set_pair_area(&q[i], &p[i], area);
        } else {
            q[i] = q[largest];
            p[i] = p[largest];
        }
    }
}

// Gives the `n` coordinates from `first_index` the centre and the scale of all their values together.
static void pool_coordinates(const NormalisationFit *fit, size_t first_index, size_t n) {
    double *centre = fit->centre + first_index, *scale = fit->scale + first_index;
    double mean = compute_moments(centre, n, 1).mean, variance = 0;
    for (size_t i = 0; i < n; i++)
        variance += (pow(scale[i], 2) + pow(centre[i] - mean, 2)) / (double)n;
    for (size_t i = 0; i < n; i++) {
        centre[i] = mean;
        scale[i] = sqrt(variance);
    }
}

// Keeps the model's symmetries, p -> -p and the rotations of a ring, valid in the data's units.
static void preserve_symmetries(const NormalisationFit *fit, const ModelConfig *config) {
    size_t n = fit->dimension / 2;
    if (config->shape.symmetry == SYMMETRY_REVERSIBLE)
        for (size_t i = n; i < fit->dimension; i++) {
            fit->scale[i] = hypot(fit->scale[i], fit->centre[i]);
            fit->centre[i] = 0;
        }
    if (config->spec->is_lattice_model) {
        pool_coordinates(fit, 0, n);
        pool_coordinates(fit, n, n);
    }
}

// `box_centre` is null for a recording.
static void fit_user_scales(const NormalisationFit *fit, const double *box_centre, const double *half_width) {
    if (box_centre)
        fit_box(fit, box_centre, half_width);
    else
        detect_noise(fit);
}

static void complete_scales(const NormalisationFit *fit, bool has_equal_areas) {
    if (has_equal_areas && fit->dimension % 2 == 0)
        equalise_to_max_area(fit);
    else
        fill_constant_scales(fit);
}

static void fit_scales(const NormalisationFit *fit, const ModelConfig *config) {
    fit_moments(fit);
    if (!model_shape_has_user_units(&config->shape)) {
        fill_constant_scales(fit);
        if (fit->dimension % 2 == 0)
            equalise_to_mean_area(fit);
        return;
    }
    if (config->box_centre || config->shape.is_recorded)
        fit_user_scales(fit, config->box_centre, config->box_half_width);
    preserve_symmetries(fit, config);
    complete_scales(fit, !config->spec->has_independent_scales);
}

// Returns the reciprocal of the root mean square of dx/dt, with each coordinate divided by its scale.
static double compute_duration(const NormalisationFit *fit) {
    const Samples *samples = fit->samples;
    double sum_of_squares = 0, max_step = 0;
    for (size_t k = 0; k < samples->count; k++) {
        const double *x = samples->x + k * fit->dimension, *y = samples->y + k * fit->dimension;
        for (size_t i = 0; i < fit->dimension; i++) {
            double velocity = fit->target == TARGET_DERIVATIVE ? y[i] : (y[i] - x[i]) / samples->t[k];
            sum_of_squares += velocity * velocity / (fit->scale[i] * fit->scale[i]);
        }
        if (fit->target != TARGET_DERIVATIVE)
            max_step = fmax(max_step, samples->t[k]);
    }
    double speed = sqrt(sum_of_squares / (double)(samples->count * fit->dimension));
    if (speed > 0 && isfinite(speed))
        return fmax(1 / speed, max_step / MAX_NORMALISED_STEP);
    return max_step > 0 ? max_step : 1;
}

const double *normalisation_fit(Arena *arena, const ModelConfig *config, const Samples *samples,
                                Target target) {
    size_t dimension = (size_t)config->shape.dimension;
    double *values = ARENA_NEW(arena, double, (size_t)normalisation_get_size(config->shape.dimension));
    normalisation_set_identity(values, dimension);
    if (!model_has_normalisation(config->spec, &config->shape))
        return values;
    NormalisationFit fit = {.samples = samples,
                            .dimension = dimension,
                            .target = target,
                            .centre = values,
                            .scale = values + dimension,
                            .is_noise = ARENA_NEW(arena, bool, dimension)};
    fit_scales(&fit, config);
    normalisation_set_duration(values, dimension, compute_duration(&fit));
    return values;
}

const double *normalisation_fit_common_scales(Arena *arena, const Samples *samples, CommonScaleSpec spec) {
    NormalisationFit fit = {.samples = samples,
                            .dimension = spec.dimension,
                            .target = spec.target,
                            .centre = ARENA_NEW(arena, double, spec.dimension),
                            .scale = ARENA_NEW(arena, double, spec.dimension),
                            .is_noise = ARENA_NEW(arena, bool, spec.dimension)};
    fit_moments(&fit);
    fit_user_scales(&fit, spec.box_centre, spec.box_half_width);
    complete_scales(&fit, spec.has_equal_areas);
    return fit.scale;
}
