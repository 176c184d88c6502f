#include "shooting/energy_function.h"

#include "kernels/elementary.h"

#include <string.h>

static constexpr int MAX_FEATURES = 3 * MAX_SHOOTING_N + MAX_SHOOTING_COVARIATES;
// The polynomial has the highest degree up to MAX_DEGREE that keeps it within a number of terms, and at least
// degree 2.
static constexpr int MAX_DEGREE = 4;
static constexpr double MAX_ENERGY_TERMS = 220;
static constexpr double MAX_DISSIPATION_TERMS = 15;
static constexpr double QUADRATIC_PRECISION = 0.01;
static constexpr double HIGHER_ORDER_PRECISION = 10;

// The product of monomial `parent` and feature `factors[degree - 1]`.
typedef struct {
    int degree, parent;
    int factors[MAX_DEGREE]; // in ascending order, and 0 beyond `degree`
} Monomial;

// A derivative of the term with the coefficient `weight` is `multiplier` times the monomial `remainder`.
typedef struct {
    int weight, features[2], remainder;
    double multiplier;
    // A first derivative belongs to this entry of the weight Jacobian. Both features of an angle may add to
    // it.
    int entry;
    bool is_second_summand;
} TermDerivative;

typedef struct {
    TermDerivative *items;
    size_t count;
} TermDerivativeList;

struct EnergyFunction {
    EnergySpec spec;
    int feature_count, varying_count; // The first `varying_count` features depend on an argument,
    int sources[MAX_FEATURES];        // which is this one.
    int network_offset;               // The weights from here are a, b and W [feature_count, width],
    int network_entry;                // and their entries of the weight Jacobian start here.
    bool has_network;                 // Some weight of a is not 0.
    Monomial *monomials;              // by ascending degree
    size_t monomial_count, remainder_count;
    TermDerivativeList first_derivatives, second_derivatives;
    const double *weights;
    // The polynomial's derivatives in the features are polynomials in the first monomials: the gradient is
    // [varying_count, remainder_count], and the Hessian's lower triangle has `hessian_term_count` in each
    // row.
    double *gradient_coefficients, *hessian_coefficients;
    size_t hessian_term_count;
    // Working memory: the monomials, tanh and its derivatives [3, width], and the derivatives of W z + b in
    // the arguments [width, argument_count].
    Vec *monomial_values, *activations, *projections;
};

// The features, and their first and second derivatives in their arguments.
typedef struct {
    Vec z[MAX_FEATURES], dz[MAX_FEATURES], d2z[MAX_FEATURES];
} Features;

static double get_angle_scale(const EnergySpec *spec, int argument) {
    return argument < spec->position_count ? spec->angle_scales[argument] : 0;
}

// Returns whether `feature` is the second of an angle, its sine.
static bool is_sine(const EnergyFunction *function, int feature) {
    return feature > 0 && feature < function->varying_count &&
           function->sources[feature - 1] == function->sources[feature];
}

static int choose_degree(const EnergyFunction *function) {
    double max_count = function->spec.is_dissipation ? MAX_DISSIPATION_TERMS : MAX_ENERGY_TERMS, count = 1;
    for (int degree = 1; degree <= MAX_DEGREE; degree++) {
        count *= (double)(function->feature_count + degree) / degree;
        if (degree > 2 && count > max_count + 0.5)
            return degree - 1;
    }
    return MAX_DEGREE;
}

// The square of a sine is omitted, as it is a polynomial in the angle's other feature.
static void list_monomials(Arena *arena, EnergyFunction *function) {
    int max_degree = choose_degree(function);
    *ARENA_PUSH(arena, function->monomials, function->monomial_count) = (Monomial){};
    for (size_t k = 0; k < function->monomial_count && function->monomials[k].degree < max_degree; k++) {
        Monomial monomial = function->monomials[k];
        int last = monomial.degree ? monomial.factors[monomial.degree - 1] : 0;
        monomial.parent = (int)k;
        monomial.degree++;
        for (int feature = last + is_sine(function, last); feature < function->feature_count; feature++) {
            monomial.factors[monomial.degree - 1] = feature;
            *ARENA_PUSH(arena, function->monomials, function->monomial_count) = monomial;
        }
        function->remainder_count = k + 1;
        function->hessian_term_count += monomial.degree < max_degree;
    }
}

// Differentiates `*derivative` in `feature`. Returns false if the result is 0.
static bool differentiate_term(const EnergyFunction *function, int feature, TermDerivative *derivative) {
    const Monomial *monomial = &function->monomials[derivative->remainder];
    int factors[MAX_DEGREE] = {}, exponent = 0;
    for (int k = 0, count = 0; k < monomial->degree; k++)
        if (monomial->factors[k] != feature || exponent++ > 0)
            factors[count++] = monomial->factors[k];
    if (exponent == 0)
        return false;
    derivative->multiplier *= exponent;
    derivative->remainder = 0;
    while (function->monomials[derivative->remainder].degree != monomial->degree - 1 ||
           memcmp(function->monomials[derivative->remainder].factors, factors, sizeof factors) != 0)
        derivative->remainder++;
    return true;
}

// Lists the derivatives of the next weight of `equations`, and returns its row mask.
static uint64_t list_derivatives(Arena *arena, EnergyFunction *function, int monomial,
                                 const Equations *equations) {
    uint64_t row_mask = 0;
    for (int f = 0; f < function->varying_count; f++) {
        TermDerivative first = {
            .weight = equations->weight_count, .features = {f}, .remainder = monomial, .multiplier = 1};
        if (!differentiate_term(function, f, &first))
            continue;
        uint64_t row = equations_create_row_mask(function->spec.argument_count + function->sources[f], 1);
        first.is_second_summand = row_mask & row;
        first.entry = equations->entry_count + __builtin_popcountll(row_mask & ~row);
        row_mask |= row;
        *ARENA_PUSH(arena, function->first_derivatives.items, function->first_derivatives.count) = first;
        for (int g = 0; g <= f; g++) {
            TermDerivative second = first;
            second.features[1] = g;
            if (differentiate_term(function, g, &second))
                *ARENA_PUSH(arena, function->second_derivatives.items, function->second_derivatives.count) =
                    second;
        }
    }
    return row_mask;
}

// An energy starts as half the sum of the squares of the arguments that are no angles.
static void add_term(Arena *arena, EnergyFunction *function, int index, Equations *equations) {
    const Monomial *monomial = &function->monomials[index];
    const EnergySpec *spec = &function->spec;
    int feature = monomial->factors[0];
    bool is_unit_square = !spec->is_dissipation && monomial->degree == 2 && monomial->factors[1] == feature &&
                          get_angle_scale(spec, function->sources[feature]) == 0;
    WeightPrior prior = {.mean = is_unit_square ? 0.5 : 0,
                         .precision = monomial->degree > 2 ? HIGHER_ORDER_PRECISION : QUADRATIC_PRECISION,
                         .group = is_unit_square ? 0 : equations->weight_count + 1};
    equations_add_weight(arena, equations, prior.mean, prior,
                         list_derivatives(arena, function, index, equations));
}

static void add_network(Arena *arena, EnergyFunction *function, Random *random, Equations *equations) {
    int width = function->spec.width, offset = function->network_offset = equations->weight_count;
    uint64_t row_mask =
        equations_create_row_mask(function->spec.argument_count, function->spec.argument_count);
    function->network_entry = equations->entry_count;
    for (int j = 0; j < width; j++)
        equations_add_weight(arena, equations, 0, (WeightPrior){.precision = 1, .group = offset + 1},
                             row_mask);
    for (int j = 0; j < width * (1 + function->feature_count); j++) {
        double value = random_draw_normal(random) / (j < width ? 1 : sqrt(function->feature_count));
        equations_add_weight(arena, equations, value, (WeightPrior){.mean = value, .precision = 1}, row_mask);
    }
}

static size_t count_hessian_coefficients(const EnergyFunction *function) {
    return (size_t)(function->varying_count * (function->varying_count + 1) / 2) *
           function->hessian_term_count;
}

EnergyFunction *energy_function_create(Arena *arena, const EnergySpec *spec, Random *random,
                                       Equations *equations) {
    EnergyFunction *function = ARENA_NEW(arena, EnergyFunction, 1);
    function->spec = *spec;
    function->spec.angle_scales =
        arena_copy(arena, spec->angle_scales, (size_t)spec->position_count, sizeof(double));
    for (int i = 0; i < spec->argument_count; i++)
        for (int k = get_angle_scale(spec, i) != 0; k >= 0; k--)
            function->sources[function->varying_count++] = i;
    function->feature_count = function->varying_count + spec->parameter_count;
    add_network(arena, function, random, equations);
    list_monomials(arena, function);
    for (int k = 1; k < (int)function->monomial_count; k++)
        if (function->monomials[k].factors[0] < function->varying_count)
            add_term(arena, function, k, equations);
    size_t varying_count = (size_t)function->varying_count;
    function->gradient_coefficients =
        arena_allocate(arena, varying_count * function->remainder_count, sizeof(double));
    function->hessian_coefficients = ARENA_NEW(arena, double, count_hessian_coefficients(function));
    function->monomial_values = vec_allocate(arena, function->remainder_count);
    function->activations = vec_allocate(arena, 3 * (size_t)spec->width + TANH_GROUP_SIZE);
    function->projections = vec_allocate(arena, (size_t)spec->argument_count * (size_t)spec->width);
    return function;
}

void energy_function_load_weights(EnergyFunction *function, const double *weights) {
    function->weights = weights;
    function->has_network = false;
    for (int j = 0; j < function->spec.width; j++)
        function->has_network |= weights[function->network_offset + j] != 0;
    for (size_t k = 0; k < function->first_derivatives.count; k++) {
        TermDerivative term = function->first_derivatives.items[k];
        function->gradient_coefficients[(size_t)term.features[0] * function->remainder_count +
                                        (size_t)term.remainder] = term.multiplier * weights[term.weight];
    }
    for (size_t k = 0; k < function->second_derivatives.count; k++) {
        TermDerivative term = function->second_derivatives.items[k];
        int row = term.features[0] * (term.features[0] + 1) / 2 + term.features[1];
        function->hessian_coefficients[(size_t)row * function->hessian_term_count + (size_t)term.remainder] =
            term.multiplier * weights[term.weight];
    }
}

// Separate sums overlap the latencies of the additions.
INLINE Vec evaluate_polynomial(const double *coefficients, const Vec *monomials, size_t count) {
    constexpr size_t SUM_COUNT = 4;
    Vec sums[SUM_COUNT] = {};
    size_t k = 0;
    for (; k + SUM_COUNT <= count; k += SUM_COUNT)
        for (size_t i = 0; i < SUM_COUNT; i++)
            sums[i] += coefficients[k + i] * monomials[k + i];
    for (; k < count; k++)
        sums[0] += coefficients[k] * monomials[k];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// An angle s x has the features (1 - cos(s x)) / s^2 and sin(s x) / s, which are of order 1 for any s.
INLINE void compute_features(const EnergyFunction *function, const Vec *x, const Vec *parameters,
                             Features *features) {
    int f = 0;
    for (int i = 0; i < function->spec.argument_count; i++, f++) {
        double s = get_angle_scale(&function->spec, i);
        if (s == 0) {
            features->z[f] = x[i];
            features->dz[f] = vec_broadcast(1);
            features->d2z[f] = (Vec){};
            continue;
        }
        Vec sine, cosine;
        vec_sincos(s * x[i], &sine, &cosine);
        features->z[f] = (1 - cosine) * (1 / (s * s));
        features->dz[f] = features->z[f + 1] = sine * (1 / s);
        features->d2z[f] = features->dz[f + 1] = cosine;
        features->d2z[++f] = -s * sine;
    }
    for (int i = 0; i < function->spec.parameter_count; i++)
        features->z[f + i] = parameters[i];
}

// Sets `gradient` [varying_count] to the network's gradient in the features.
INLINE void differentiate_network(const EnergyFunction *function, const double *weights, const Vec *z,
                                  Vec *restrict gradient) {
    constexpr int GROUP_SIZE = 4;
    ptrdiff_t width = function->spec.width;
    const double *a = weights + function->network_offset, *b = a + width, *w = b + width;
    Vec *restrict t = function->activations, *restrict scaled_derivative = t + width;
    for (int j = 0; j < width; j++)
        t[j] = b[j] + w[j] * z[0];
    for (int f = 1; f < function->feature_count; f++)
        for (int j = 0; j < width; j++)
            t[j] += w[f * width + j] * z[f];
    int j = 0;
    for (; j + GROUP_SIZE <= width; j += GROUP_SIZE)
        vec_tanh_group(t + j, GROUP_SIZE);
    for (; j < width; j++)
        t[j] = vec_tanh(t[j]);
    for (j = 0; j < width; j++)
        scaled_derivative[j] = a[j] * (1 - t[j] * t[j]);
    for (int f = 0; f < function->varying_count; f++) {
        Vec sum = {};
        for (j = 0; j < width; j++)
            sum += w[f * width + j] * scaled_derivative[j];
        gradient[f] = sum;
    }
}

// Follows differentiate_network. Sets the Hessian, without the features' own curvature, and the network's
// columns of the weight Jacobian. `m` is the number of arguments.
INLINE void set_network_jacobians(const EnergyFunction *function, ptrdiff_t m, const Features *features,
                                  const EnergyDerivatives *derivatives) {
    ptrdiff_t width = function->spec.width;
    const double *w = function->weights + function->network_offset + 2 * width;
    const bool *is_frozen = derivatives->field->is_frozen + function->network_offset + 2 * width;
    const Vec *t = function->activations, *scaled_derivative = t + width;
    Vec *restrict projections = function->projections;
    Vec *restrict a_columns = derivatives->field->weight_jacobian + function->network_entry;
    Vec *restrict b_columns = a_columns + width * m, *restrict w_column = b_columns + width * m;
    for (ptrdiff_t i = 0, f = 0; i < m; i++) {
        bool is_angle = is_sine(function, (int)f + 1);
        for (ptrdiff_t j = 0; j < width; j++) {
            Vec projection = w[f * width + j] * features->dz[f];
            if (is_angle)
                projection += w[(f + 1) * width + j] * features->dz[f + 1];
            projections[j * m + i] = projection;
            a_columns[j * m + i] = (1 - t[j] * t[j]) * projection;
            b_columns[j * m + i] = -2 * t[j] * scaled_derivative[j] * projection;
        }
        f += 1 + is_angle;
    }
    for (int g = 0; g < function->feature_count; g++)
        for (ptrdiff_t j = 0; j < width; j++, w_column += m) {
            if (is_frozen[g * width + j])
                continue;
            for (ptrdiff_t i = 0; i < m; i++)
                w_column[i] = b_columns[j * m + i] * features->z[g];
            if (g < function->varying_count)
                w_column[function->sources[g]] += features->dz[g] * scaled_derivative[j];
        }
    for (ptrdiff_t i = 0; i < m; i++)
        for (ptrdiff_t e = 0; e <= i; e++) {
            Vec sum = {};
            for (ptrdiff_t j = 0; j < width; j++)
                sum += b_columns[j * m + i] * projections[j * m + e];
            derivatives->hessian[i * derivatives->hessian_stride + e] = sum;
            derivatives->hessian[e * derivatives->hessian_stride + i] = sum;
        }
}

// Adds the polynomial to the Hessian likewise, and sets its columns of the weight Jacobian.
INLINE void add_polynomial_jacobians(const EnergyFunction *function, const Features *features,
                                     const EnergyDerivatives *derivatives) {
    const bool *is_frozen = derivatives->field->is_frozen;
    const Vec *monomials = function->monomial_values;
    Vec *entries = derivatives->field->weight_jacobian;
    for (const TermDerivative *term = function->first_derivatives.items,
                              *end = term + function->first_derivatives.count;
         term < end; term++) {
        if (is_frozen[term->weight])
            continue;
        Vec entry = term->multiplier * features->dz[term->features[0]] * monomials[term->remainder];
        if (term->is_second_summand)
            entry += entries[term->entry];
        entries[term->entry] = entry;
    }
    const double *coefficients = function->hessian_coefficients;
    for (int f = 0; f < function->varying_count; f++)
        for (int g = 0; g <= f; g++, coefficients += function->hessian_term_count) {
            Vec entry =
                features->dz[f] * features->dz[g] *
                evaluate_polynomial(coefficients, function->monomial_values, function->hessian_term_count);
            derivatives->hessian[function->sources[f] * derivatives->hessian_stride + function->sources[g]] +=
                entry;
            if (g < f)
                derivatives
                    ->hessian[function->sources[g] * derivatives->hessian_stride + function->sources[f]] +=
                    entry;
        }
}

void energy_function_differentiate(EnergyFunction *function, const Vec *x, const Vec *parameters,
                                   const EnergyDerivatives *derivatives) {
    const double *weights = function->weights;
    Features features;
    Vec gradient[MAX_FEATURES], *values = function->monomial_values;
    compute_features(function, x, parameters, &features);
    size_t network_size = (size_t)function->spec.width * (size_t)(2 + function->feature_count);
    bool needs_network =
        function->has_network ||
        (derivatives->hessian &&
         memchr(derivatives->field->is_frozen + function->network_offset, false, network_size));
    if (needs_network)
        differentiate_network(function, weights, features.z, gradient);
    values[0] = vec_broadcast(1);
    for (size_t k = 1; k < function->remainder_count; k++) {
        const Monomial *monomial = &function->monomials[k];
        values[k] = values[monomial->parent] * features.z[monomial->factors[monomial->degree - 1]];
    }
    for (int f = 0; f < function->varying_count; f++) {
        gradient[f] =
            (needs_network ? gradient[f] : (Vec){}) +
            evaluate_polynomial(function->gradient_coefficients + (size_t)f * function->remainder_count,
                                values, function->remainder_count);
        Vec *sum = derivatives->gradient + function->sources[f];
        *sum = features.dz[f] * gradient[f] + (is_sine(function, f) ? *sum : (Vec){});
    }
    if (!derivatives->hessian)
        return;
    ptrdiff_t m = function->spec.argument_count;
    if (!needs_network)
        for (ptrdiff_t i = 0; i < m; i++)
            memset(derivatives->hessian + i * derivatives->hessian_stride, 0, (size_t)m * sizeof(Vec));
    else if (m == 1) // A constant size unrolls the innermost loops.
        set_network_jacobians(function, 1, &features, derivatives);
    else if (m == 2)
        set_network_jacobians(function, 2, &features, derivatives);
    else if (m == 4)
        set_network_jacobians(function, 4, &features, derivatives);
    else
        set_network_jacobians(function, m, &features, derivatives);
    add_polynomial_jacobians(function, &features, derivatives);
    for (int f = 0; f < function->varying_count; f++)
        derivatives->hessian[function->sources[f] * (derivatives->hessian_stride + 1)] +=
            features.d2z[f] * gradient[f];
}
