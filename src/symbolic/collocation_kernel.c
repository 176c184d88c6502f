#include "kernels/narrow.h"
#include "symbolic/collocation.h"

#include <math.h>

static constexpr int STAGE_COUNT = 8;
// A step that needs more iterations is too long for full accuracy.
static constexpr int MAX_ITERATIONS = 32;
static constexpr double TOLERANCE = 2e-15;
// Cancellation in the field can keep the changes above TOLERANCE, so the last iteration accepts this.
static constexpr double LAST_TOLERANCE = 1e-11;
static constexpr double MAX_STEP_COUNT = 1e6;
static constexpr double STEP_MARGIN = 1e-9; // It keeps rounding errors from adding a step.
// Forced tangents come from a quadrature if there are more than this many for each coordinate.
static constexpr size_t MIN_FORCINGS_PER_COORDINATE = 3;
static constexpr int MAX_QUADRATURE_DIMENSION = 32;

struct Collocation {
    CollocationSpec spec;
    int dimension;
    bool has_one_sample;
    double a[STAGE_COUNT][STAGE_COUNT], b[STAGE_COUNT];
    double *inverse_scales;    // [dimension]
    Row *stages, *derivatives; // [STAGE_COUNT, dimension], as are the next three
    Row *tangent_stages, *forcing, *tangent_derivatives;
    Row *jacobians; // [STAGE_COUNT, entries]
    // For the quadrature, or else null: the tangents and the covectors that start as the unit vectors,
    Row *fundamental_columns, *adjoint_columns; // [dimension, dimension]
    Row *quadrature_weights; // and [STAGE_COUNT, dimension, dimension]: h b times each stage of the covectors
};

// a_ij is the integral of the Lagrange polynomial j from 0 to node i, by the quadrature rule itself.
static void compute_tableau(Collocation *self) {
    static const long double roots[] = {0.1834346424956498049395L, 0.5255324099163289858177L,
                                        0.7966664774136267395916L, 0.9602898564975362316836L};
    static const long double root_weights[] = {0.3626837833783619829652L, 0.3137066458778872873380L,
                                               0.2223810344533744705444L, 0.1012285362903762591525L};
    long double nodes[STAGE_COUNT], weights[STAGE_COUNT];
    for (int k = 0, half = STAGE_COUNT / 2; k < half; k++) {
        nodes[half + k] = (1 + roots[k]) / 2;
        nodes[half - 1 - k] = (1 - roots[k]) / 2;
        weights[half + k] = weights[half - 1 - k] = root_weights[k] / 2;
    }
    for (int i = 0; i < STAGE_COUNT; i++) {
        self->b[i] = (double)weights[i];
        for (int j = 0; j < STAGE_COUNT; j++) {
            long double integral = 0;
            for (int k = 0; k < STAGE_COUNT; k++) {
                long double value = nodes[i] * weights[k];
                for (int m = 0; m < STAGE_COUNT; m++)
                    value *= m == j ? 1 : (nodes[i] * nodes[k] - nodes[m]) / (nodes[j] - nodes[m]);
                integral += value;
            }
            self->a[i][j] = (double)integral;
        }
    }
}

static Collocation *collocation_create(Arena *arena, const CollocationSpec *spec) {
    size_t dimension = (size_t)spec->field.dimension, row_count = STAGE_COUNT * dimension;
    Collocation *self = ARENA_NEW(arena, Collocation, 1);
    *self = (Collocation){.spec = *spec,
                          .dimension = spec->field.dimension,
                          .inverse_scales = ARENA_NEW(arena, double, dimension),
                          .stages = ARENA_NEW(arena, Row, row_count),
                          .derivatives = ARENA_NEW(arena, Row, row_count)};
    for (size_t i = 0; i < dimension; i++)
        self->inverse_scales[i] = 1 / spec->scales[i];
    if (spec->field.jacobian) {
        self->tangent_stages = ARENA_NEW(arena, Row, row_count);
        self->forcing = ARENA_NEW(arena, Row, row_count);
        self->tangent_derivatives = ARENA_NEW(arena, Row, row_count);
        self->jacobians = ARENA_NEW(arena, Row, STAGE_COUNT * (size_t)spec->field.jacobian->output_count + 1);
    }
    if (spec->forcing_count > MIN_FORCINGS_PER_COORDINATE * dimension &&
        dimension <= MAX_QUADRATURE_DIMENSION) {
        self->fundamental_columns = ARENA_NEW(arena, Row, dimension * dimension);
        self->adjoint_columns = ARENA_NEW(arena, Row, dimension * dimension);
        self->quadrature_weights = ARENA_NEW(arena, Row, row_count * dimension);
    }
    compute_tableau(self);
    return self;
}

// Sets `values` [STAGE_COUNT] to `start` + `h` A `derivatives`, for one vector of one coordinate.
INLINE void combine_stages(const Collocation *self, const Row *derivatives, int v, Vec start, Vec h,
                           Vec *values) {
    Vec increments[STAGE_COUNT];
    UNROLLED
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++)
        increments[j] = h * VEC(derivatives + j * self->dimension)[v];
    UNROLLED
    for (int i = 0; i < STAGE_COUNT; i++) {
        Vec sum = self->a[i][0] * increments[0];
        UNROLLED
        for (int j = 1; j < STAGE_COUNT; j++)
            sum += self->a[i][j] * increments[j];
        values[i] = start + sum;
    }
}

// Adds `h` b . `derivatives` to `x` in each lane where `h` is not 0.
static void complete_step(const Collocation *self, const Row *h, const Row *derivatives, Row *x) {
    for (int i = 0; i < self->dimension; i++)
        EACH_VEC (v, 1) {
            Vec sum = {};
            for (ptrdiff_t j = 0; j < STAGE_COUNT; j++)
                sum += self->b[j] * VEC(derivatives + j * self->dimension + i)[v];
            VEC(x + i)[v] += vec_select(VEC(h)[v] != 0, VEC(h)[v] * sum, (Vec){});
        }
}

static void evaluate_stages(const Collocation *self, const Program *program, Row *outputs) {
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++)
        program_run(program, self->stages + j * self->dimension, outputs + j * program->output_count);
}

// The coordinates that one iteration updates.
typedef struct {
    int first, count;
} CoordinateRange;

// The sum of the changes of some coordinates' stages, and that of their first and last stages' magnitudes.
typedef struct {
    Vec change, size;
} StageChange;

// Updates the stages in vector `v` of the lanes `is_active`. The result may be NaN.
INLINE StageChange update_stages(Collocation *self, CoordinateRange range, const Row *x, Vec h, int v,
                                 Mask is_active) {
    StageChange result = {};
    for (int i = range.first; i < range.first + range.count; i++) {
        Vec values[STAGE_COUNT], sum = {};
        combine_stages(self, self->derivatives + i, v, VEC(x + i)[v], h, values);
        UNROLLED
        for (ptrdiff_t j = 0; j < STAGE_COUNT; j++) {
            Vec *stage = VEC(self->stages + j * self->dimension + i) + v;
            sum += vec_abs(values[j] - *stage);
            *stage = vec_select(is_active, values[j], *stage);
        }
        result.change += self->inverse_scales[i] * sum;
        result.size += self->inverse_scales[i] * (vec_abs(values[0]) + vec_abs(values[STAGE_COUNT - 1]));
    }
    return result;
}

// The compiler would call memcpy for a loop over all rows.
INLINE void copy_row(Row *destination, const Row *source) {
    UNROLLED
    EACH_VEC (v, 1)
        VEC(destination)[v] = VEC(source)[v];
}

// Sets the derivatives that depend on the stages of `range`: all, or those of a separable field's other half.
static void update_derivatives(const Collocation *self, CoordinateRange range) {
    const SymbolicField *field = &self->spec.field;
    const Program *program =
        range.count == self->dimension ? field->velocity : field->halves[range.first == 0];
    ptrdiff_t dimension = self->dimension, first_output = dimension - range.count - range.first;
    static_assert(STAGE_COUNT % LANE_COUNT == 0);
    bool is_packed = IS_NARROW_TILE && self->has_one_sample; // If so, each lane takes one stage.
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j += is_packed ? LANE_COUNT : 1) {
        const Row *stage = self->stages + j * dimension;
        Row *derivative = self->derivatives + j * dimension + first_output;
        for (int i = range.first; i < range.first + range.count; i++)
            if (is_packed)
                *VEC(program->inputs + i) = narrow_pack_rows(stage + i, dimension, LANE_COUNT);
            else
                copy_row(program->inputs + i, stage + i);
        program->run_instructions(program->instructions, program->instruction_count);
        for (int i = 0; i < range.count; i++)
            if (is_packed)
                narrow_unpack_rows(derivative + i, dimension, *VEC(program->outputs[i]), LANE_COUNT);
            else
                copy_row(derivative + i, program->outputs[i]);
    }
}

// Solves for the stages of a step of size `h` from `x`. Sets `h` to 0 in each lane that does not converge.
// For a separable field the iteration consists of two independent sequences, so this follows only one of
// them, which alternates between p and q.
static void solve_stages(Collocation *self, const Row *x, Row *h) {
    int dimension = self->dimension;
    bool is_separable = self->spec.field.halves[0];
    CoordinateRange range = {0, is_separable ? dimension / 2 : dimension};
    Mask is_active[VECTORS_PER_ROW];
    Vec other_sizes[VECTORS_PER_ROW] = {}; // of the half that the previous iteration updated
    program_run(self->spec.field.velocity, x, self->derivatives);
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++) {
        rows_copy(self->stages + j * dimension, x, dimension);
        if (j > 0)
            rows_copy(self->derivatives + j * dimension, self->derivatives, dimension);
    }
    EACH_VEC (v, 1)
        is_active[v] = VEC(h)[v] != 0;
    for (int iteration = 1, should_continue = true; should_continue; iteration++) {
        bool is_last = iteration == MAX_ITERATIONS;
        range.first = is_separable && iteration % 2 ? range.count : 0;
        should_continue = false;
        EACH_VEC (v, 1) {
            if (!vec_any(is_active[v]))
                continue;
            StageChange current = update_stages(self, range, x, VEC(h)[v], v, is_active[v]);
            Vec size = STAGE_COUNT / 2.0 * (current.size + other_sizes[v]) + 1e-300;
            Vec change = current.change / size;
            if (is_separable)
                other_sizes[v] = current.size;
            Mask has_failed = is_active[v] & ~(change <= (is_last ? LAST_TOLERANCE : INFINITY));
            VEC(h)[v] = vec_select(has_failed, (Vec){}, VEC(h)[v]);
            // The first iteration of a separable field has not updated q.
            is_active[v] &= change > (is_separable && iteration == 1 ? -1 : TOLERANCE);
            should_continue |= !is_last && vec_any(is_active[v]);
        }
        update_derivatives(self, range);
    }
}

// Sets the tangent's stages from its derivatives. Returns whether the last stage has converged in all lanes.
static bool update_tangent_stages(Collocation *self, const Tangents *tangents, const Row *h, const Row *s) {
    const double *weights = tangents->is_adjoint ? self->spec.scales : self->inverse_scales;
    ptrdiff_t dimension = self->dimension;
    bool has_converged = true;
    EACH_VEC (v, 1) {
        Vec change = {}, size = {};
        for (int i = 0; i < dimension; i++) {
            Vec values[STAGE_COUNT];
            combine_stages(self, self->tangent_derivatives + i, v, VEC(s + i)[v], VEC(h)[v], values);
            Vec last = values[STAGE_COUNT - 1];
            change +=
                weights[i] * vec_abs(last - VEC(self->tangent_stages + (STAGE_COUNT - 1) * dimension + i)[v]);
            size += weights[i] * vec_abs(last);
            UNROLLED
            for (ptrdiff_t j = 0; j < STAGE_COUNT; j++)
                VEC(self->tangent_stages + j * dimension + i)[v] = values[j];
        }
        has_converged &= !vec_any((change > tangents->tolerance * size) & (VEC(h)[v] != 0));
    }
    return has_converged;
}

static void update_tangent_derivatives(Collocation *self, const Tangents *tangents) {
    ptrdiff_t dimension = self->dimension, entry_count = self->spec.field.jacobian->output_count;
    const JacobianEntry *entries = self->spec.field.entries;
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++) {
        const Row *jacobian = self->jacobians + j * entry_count, *s = self->tangent_stages + j * dimension;
        Row *derivative = self->tangent_derivatives + j * dimension;
        rows_copy(derivative, self->forcing + j * dimension, self->dimension);
        for (ptrdiff_t k = 0; k < entry_count; k++) {
            if (tangents->is_adjoint)
                rows_dot(derivative + entries[k].column, -1, jacobian + k, s + entries[k].row, 1);
            else
                rows_dot(derivative + entries[k].row, 1, jacobian + k, s + entries[k].column, 1);
        }
    }
}

// Applies the same method to the tangent `s`, at the stages of the state, with the forcing `forcing`.
static void advance_tangent(Collocation *self, const Tangents *tangents, const Row *h, Row *s) {
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++)
        rows_copy(self->tangent_stages + j * self->dimension, s, self->dimension);
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        update_tangent_derivatives(self, tangents);
        if (update_tangent_stages(self, tangents, h, s))
            break;
    }
    complete_step(self, h, self->tangent_derivatives, s);
}

static bool uses_quadrature(const Collocation *self, const Tangents *tangents) {
    return tangents && tangents->forcings && !tangents->is_adjoint && self->quadrature_weights;
}

// For a covector c, the method satisfies (c . s)' = c . g exactly. The columns therefore accumulate these
// integrals for a basis of covectors, and only that basis and its dual need the iteration.
static void begin_quadrature(Collocation *self) {
    int dimension = self->dimension;
    rows_fill(self->fundamental_columns, 0, dimension * dimension);
    for (ptrdiff_t i = 0; i < dimension; i++)
        rows_fill(self->fundamental_columns + i * (dimension + 1), 1, 1);
    rows_copy(self->adjoint_columns, self->fundamental_columns, dimension * dimension);
}

static bool is_row_zero(const Row *row) {
    EACH_VEC (v, 1)
        if (vec_any(VEC(row)[v] != 0))
            return false;
    return true;
}

static void add_integrals(const Collocation *self, const Program *forcing, const Row *h, Row *integrals) {
    ptrdiff_t dimension = self->dimension, count = 0;
    const Row *weights[STAGE_COUNT * MAX_QUADRATURE_DIMENSION];
    Row *values = self->tangent_derivatives;
    for (ptrdiff_t j = 0; j < STAGE_COUNT; j++) {
        rows_copy(forcing->inputs, self->stages + j * dimension, self->dimension);
        forcing->run_instructions(forcing->instructions, forcing->instruction_count);
        for (ptrdiff_t i = 0; i < dimension; i++)
            if (!is_row_zero(forcing->outputs[i])) {
                weights[count] = self->quadrature_weights + (j * dimension + i) * dimension;
                copy_row(values + count++, forcing->outputs[i]);
            }
    }
    for (ptrdiff_t e = 0; e < dimension; e++) {
        Vec sums[VECTORS_PER_ROW] = {};
        for (ptrdiff_t k = 0; k < count; k++) {
            UNROLLED
            EACH_VEC (v, 1)
                sums[v] += VEC(weights[k] + e)[v] * VEC(values + k)[v];
        }
        UNROLLED
        EACH_VEC (v, 1)
            VEC(integrals + e)[v] += vec_select(VEC(h)[v] != 0, sums[v], (Vec){});
    }
}

static void advance_quadrature(Collocation *self, const Tangents *tangents, const Row *h) {
    ptrdiff_t dimension = self->dimension;
    Tangents covectors = {.is_adjoint = true, .tolerance = tangents->tolerance};
    for (ptrdiff_t e = 0; e < dimension; e++) {
        advance_tangent(self, tangents, h, self->fundamental_columns + e * dimension);
        advance_tangent(self, &covectors, h, self->adjoint_columns + e * dimension);
        for (ptrdiff_t k = 0; k < STAGE_COUNT * dimension; k++) {
            Row *weight = self->quadrature_weights + k * dimension + e;
            rows_multiply(weight, h, self->tangent_stages + k, 1);
            rows_scale(weight, self->b[k / dimension], weight, 1);
        }
    }
    for (size_t column = 0; column < tangents->count; column++)
        add_integrals(self, tangents->forcings[column], h, tangents->columns + column * (size_t)dimension);
}

// Replaces the integrals in each column by the tangent.
static void end_quadrature(Collocation *self, const Tangents *tangents) {
    for (size_t column = 0; column < tangents->count; column++) {
        Row *s = tangents->columns + column * (size_t)self->dimension;
        rows_copy(self->tangent_stages, s, self->dimension);
        rows_fill(s, 0, self->dimension);
        rows_apply_transposed_matrix(s, self->fundamental_columns, self->tangent_stages, self->dimension);
    }
}

static void advance_tangents(Collocation *self, const Tangents *tangents, const Row *h) {
    evaluate_stages(self, self->spec.field.jacobian, self->jacobians);
    rows_fill(self->forcing, 0, STAGE_COUNT * self->dimension);
    if (uses_quadrature(self, tangents)) {
        advance_quadrature(self, tangents, h);
        return;
    }
    for (size_t column = 0; column < tangents->count; column++) {
        if (tangents->forcings)
            evaluate_stages(self, tangents->forcings[column], self->forcing);
        advance_tangent(self, tangents, h, tangents->columns + column * (size_t)self->dimension);
    }
}

typedef struct {
    double step, remaining_count;
    int halving_count;
} LaneProgress;

static void mark_lane_failed(const Collocation *self, const Tangents *tangents, int lane, Row *x) {
    for (int i = 0; i < self->dimension; i++)
        x[i].lanes[lane] = NAN;
    for (size_t i = 0; tangents && i < tangents->count * (size_t)self->dimension; i++)
        tangents->columns[i].lanes[lane] = NAN;
}

static void collocation_advance(Collocation *self, const Row *times, Row *x, const Tangents *tangents,
                                int sample_count) {
    LaneProgress lanes[TILE];
    self->has_one_sample = sample_count == 1;
    for (int lane = 0; lane < TILE; lane++) {
        double count = ceil(fabs(times->lanes[lane]) / self->spec.max_step * (1 - STEP_MARGIN));
        lanes[lane] = (LaneProgress){.step = times->lanes[lane] / fmax(count, 1), .remaining_count = count};
    }
    if (uses_quadrature(self, tangents))
        begin_quadrature(self);
    for (;;) {
        Row h;
        bool has_step = false;
        for (int lane = 0; lane < TILE; lane++) {
            LaneProgress *progress = &lanes[lane];
            if (!(progress->remaining_count <= MAX_STEP_COUNT) || isnan(x->lanes[lane]) ||
                progress->halving_count > self->spec.max_halving_count) {
                mark_lane_failed(self, tangents, lane, x);
                progress->remaining_count = 0;
            }
            h.lanes[lane] = progress->remaining_count > 0 ? progress->step : 0;
            has_step |= progress->remaining_count > 0;
        }
        if (!has_step)
            break;
        solve_stages(self, x, &h);
        if (tangents)
            advance_tangents(self, tangents, &h);
        complete_step(self, &h, self->derivatives, x);
        for (int lane = 0; lane < TILE; lane++) {
            LaneProgress *progress = &lanes[lane];
            if (h.lanes[lane] != 0)
                progress->remaining_count--;
            else if (progress->remaining_count > 0)
                *progress = (LaneProgress){progress->step / 2, 2 * progress->remaining_count,
                                           progress->halving_count + 1};
        }
    }
    if (uses_quadrature(self, tangents))
        end_quadrature(self, tangents);
}

const CollocationOps PER_BACKEND(collocation_ops) = {.create = collocation_create,
                                                     .advance = collocation_advance};
