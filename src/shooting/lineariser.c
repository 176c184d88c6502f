#include "shooting/lineariser.h"

#include "kernels/blas_lock.h"

#include <cblas.h>
#include <string.h>

static constexpr int MAX_DIMENSION = 2 * MAX_SHOOTING_N;
// The rows of a product that are summed together. They and one factor fit sixteen vector registers.
static constexpr int MAX_PANEL_HEIGHT = 12;
// The vectors of Jacobian rows in one call of BLAS. It is odd, so that columns fall in different cache sets.
static constexpr int BUFFER_LENGTH = 256 / LANE_COUNT + 1;
static_assert(BUFFER_LENGTH >= MAX_DIMENSION);

// The derivative of 2n results in the state and in the rows of each stage's weight Jacobian. Each last index
// is the result's.
typedef struct {
    Vec *state;   // [2n, 2n]
    Vec *sources; // [2m, STAGE_COUNT, 2n]
} TangentMap;

// A coordinate of the initial state, which has no entries, or a weight of the equations.
typedef struct {
    uint64_t row_mask;
    int entry_offset;
} Column;

struct Lineariser {
    const Equations *equations;
    const FieldValue *stages;
    int dimension, field_count; // 2n and m
    TangentMap map;
    Vec *adjoint, *product; // [2n, 2n]

    const double *readout, *noise; // `readout` is null if the outputs are coordinates of the state.
    const NormalEquations *normal;
    int output_count;
    // The columns are the initial state and the weights that are not frozen. Those from `propagated_count`
    // on belong to the readout, at `readout_indices`.
    int column_count, propagated_count;
    Column *columns;
    int *readout_indices;

    Vec *sensitivities, *results; // [propagated_count, 2n]
    Vec *gradient;                // [column_count]
    Vec *block;                   // [column_count, 2n]: the transpose of J_state' J
    Vec *buffer;                  // [column_count, BUFFER_LENGTH]: the rows that are not yet in the matrix
    Vec *state_rows;              // [BUFFER_LENGTH, 2n]: the transpose of its first columns
    int buffered_count, first_group_row; // The rows before `first_group_row` are in a block.
};

Lineariser *lineariser_create(Arena *arena, const Equations *equations, int n, const FieldValue *stages) {
    size_t dimension = 2 * (size_t)n, field_count = equations->is_second_order ? dimension / 2 : dimension;
    size_t column_count = dimension + (size_t)propagator_count_weights(equations, n);
    Lineariser *self = ARENA_NEW(arena, Lineariser, 1);
    *self = (Lineariser){.equations = equations,
                         .stages = stages,
                         .dimension = (int)dimension,
                         .field_count = (int)field_count,
                         .map = {vec_allocate(arena, dimension * dimension),
                                 vec_allocate(arena, 2 * field_count * STAGE_COUNT * dimension)},
                         .adjoint = vec_allocate(arena, dimension * dimension),
                         .product = vec_allocate(arena, dimension * dimension),
                         .columns = ARENA_NEW(arena, Column, column_count),
                         .readout_indices = ARENA_NEW(arena, int, column_count),
                         .sensitivities = vec_allocate(arena, column_count * dimension),
                         .results = vec_allocate(arena, column_count * dimension),
                         .gradient = vec_allocate(arena, column_count),
                         .block = vec_allocate(arena, column_count * dimension),
                         .buffer = vec_allocate(arena, column_count * BUFFER_LENGTH),
                         .state_rows = vec_allocate(arena, BUFFER_LENGTH * dimension)};
    return self;
}

// Rows from `first` of arrays whose last index has the length `dimension`.
typedef struct {
    ptrdiff_t first, dimension;
    int height;
} Panel;

typedef void PanelFunction(Lineariser *self, Panel panel, int argument);

// Calls `function`, which is inlined, for panels of constant heights that cover the state.
INLINE void apply_to_panels(Lineariser *self, PanelFunction *function, int argument) {
    int dimension = self->dimension, panel_count = (dimension - 1) / MAX_PANEL_HEIGHT + 1;
    if (dimension == 2 || dimension == 4) {
        dimension == 2 ? function(self, (Panel){0, 2, 2}, argument)
                       : function(self, (Panel){0, 4, 4}, argument);
        return;
    }
    for (int first = 0; first < dimension; panel_count--) {
        int height = (dimension - first) / 2 / panel_count * 2;
        UNROLLED
        for (int constant = 6; constant <= MAX_PANEL_HEIGHT; constant += 2)
            if (height == constant)
                function(self, (Panel){first, dimension, constant}, argument);
        first += height;
    }
}

INLINE void add_multiple(Panel panel, Vec *restrict sums, const Vec *column, Vec factor) {
    UNROLLED
    for (int i = 0; i < panel.height; i++)
        sums[i] += column[panel.first + i] * factor;
}

INLINE void load_panel(Panel panel, Vec *restrict sums, const Vec *column) {
    UNROLLED
    for (int i = 0; i < panel.height; i++)
        sums[i] = column ? column[panel.first + i] : (Vec){};
}

INLINE void store_panel(Panel panel, Vec *column, const Vec *restrict sums) {
    UNROLLED
    for (int i = 0; i < panel.height; i++)
        column[panel.first + i] = sums[i];
}

// `adjoint` is the derivative of the results in dx/dt at `stage`. Sets `product` to their derivative in that
// stage's state and adds it to the map, whose sources for `stage` it sets.
INLINE void add_stage(Lineariser *self, Panel panel, int stage) {
    ptrdiff_t dimension = panel.dimension, m = self->field_count, first_row = dimension - m;
    const Vec *jacobian = self->stages[stage].state_jacobian,
              *adjoint = self->adjoint + first_row * dimension;
    const double *force_matrix = self->equations->force_matrix;
    Vec sums[MAX_PANEL_HEIGHT], *sources = self->map.sources + stage * dimension;
    for (ptrdiff_t e = 0; e < dimension; e++) {
        load_panel(panel, sums, first_row && e >= m ? self->adjoint + (e - m) * dimension : nullptr);
        for (ptrdiff_t i = 0; i < m; i++)
            add_multiple(panel, sums, adjoint + i * dimension, jacobian[i * dimension + e]);
        store_panel(panel, self->product + e * dimension, sums);
        add_multiple(panel, sums, self->map.state + e * dimension, vec_broadcast(1));
        store_panel(panel, self->map.state + e * dimension, sums);
    }
    for (ptrdiff_t e = 0; e < m; e++) {
        store_panel(panel, sources + e * STAGE_COUNT * dimension, adjoint + e * dimension + panel.first);
        if (!force_matrix)
            continue;
        load_panel(panel, sums, nullptr);
        for (ptrdiff_t i = 0; i < m; i++)
            add_multiple(panel, sums, adjoint + i * dimension, vec_broadcast(force_matrix[i * m + e]));
        store_panel(panel, sources + (m + e) * STAGE_COUNT * dimension, sums);
    }
}

// Sets `results` to the map of the sensitivities and of the first `stage_count` stages' weight Jacobians.
INLINE void map_columns(Lineariser *self, Panel panel, int stage_count) {
    ptrdiff_t dimension = panel.dimension;
    const TangentMap map = self->map;
    const Vec *s = self->sensitivities, *jacobians[STAGE_COUNT];
    Vec *result = self->results;
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        jacobians[stage] = self->stages[stage].weight_jacobian;
    for (const Column *column = self->columns, *end = column + self->propagated_count; column < end;
         column++, s += dimension, result += dimension) {
        Vec sums[MAX_PANEL_HEIGHT];
        load_panel(panel, sums, nullptr);
        for (ptrdiff_t e = 0; e < dimension; e++)
            add_multiple(panel, sums, map.state + e * dimension, s[e]);
        ptrdiff_t entry = column->entry_offset;
        for (uint64_t mask = stage_count ? column->row_mask : 0; mask; mask &= mask - 1, entry++) {
            const Vec *sources = map.sources + (ptrdiff_t)__builtin_ctzll(mask) * STAGE_COUNT * dimension;
            for (int stage = 0; stage < stage_count; stage++)
                add_multiple(panel, sums, sources + stage * dimension, jacobians[stage][entry]);
        }
        store_panel(panel, result, sums);
    }
}

// Sets `matrix` [2n, 2n] to 0, but for its first `count` diagonal entries.
INLINE void set_diagonal(Vec *matrix, ptrdiff_t dimension, ptrdiff_t count, Vec value) {
    for (ptrdiff_t k = 0; k < dimension * dimension; k++)
        matrix[k] = (Vec){};
    for (ptrdiff_t i = 0; i < count; i++)
        matrix[i * (dimension + 1)] = value;
}

static void add_stage_to_map(Lineariser *self, int stage) {
    apply_to_panels(self, add_stage, stage);
}

// The map is the step's derivative by reverse accumulation, so that each column needs only one product.
void lineariser_advance(Lineariser *self, Vec h) {
    ptrdiff_t dimension = self->dimension;
    set_diagonal(self->map.state, dimension, dimension, vec_broadcast(1));
    set_diagonal(self->adjoint, dimension, 0, h);
    for (int stage = STAGE_COUNT - 1; stage >= 0; stage--) {
        for (ptrdiff_t k = 0; k < dimension * dimension && stage < STAGE_COUNT - 1; k++)
            self->adjoint[k] = STAGE_NODES[stage + 1] * h * self->product[k];
        for (ptrdiff_t i = 0; i < dimension; i++)
            self->adjoint[i * (dimension + 1)] += STAGE_WEIGHTS[stage] * h;
        add_stage_to_map(self, stage);
    }
    apply_to_panels(self, map_columns, STAGE_COUNT);
    Vec *previous = self->sensitivities;
    self->sensitivities = self->results;
    self->results = previous;
}

// Sets the map to the derivative of the outputs, q and C dq/dt + d. Returns its number of stages.
static int set_readout_map(Lineariser *self) {
    ptrdiff_t dimension = self->dimension, n = dimension / 2;
    bool is_second_order = self->equations->is_second_order;
    set_diagonal(self->map.state, dimension, n, vec_broadcast(1));
    if (!is_second_order)
        set_diagonal(self->adjoint, dimension, 0, (Vec){});
    Vec *velocity_columns = is_second_order ? self->map.state + n * dimension : self->adjoint;
    for (ptrdiff_t e = 0; e < n; e++)
        for (ptrdiff_t i = 0; i < n; i++)
            velocity_columns[e * dimension + n + i] = vec_broadcast(self->readout[i * (n + 1) + e]);
    if (!is_second_order)
        add_stage_to_map(self, 0);
    return !is_second_order;
}

// Returns the derivative of an output in column `column`, which belongs to the readout, and sets `output`.
INLINE Vec differentiate_readout(const Lineariser *self, const LinearisedRow *row, int column, int *output) {
    int n = self->dimension / 2, index = self->readout_indices[column], e = index % (n + 1);
    *output = n + index / (n + 1);
    return e < n ? row->velocities[e] : vec_broadcast(1);
}

INLINE Vec compute_dot_product(const Vec *a, const Vec *b, ptrdiff_t even_count) {
    Vec sums[2] = {a[0] * b[0], a[1] * b[1]};
    for (ptrdiff_t i = 2; i < even_count; i += 2) {
        sums[0] += a[i] * b[i];
        sums[1] += a[i + 1] * b[i + 1];
    }
    return sums[0] + sums[1];
}

// The factors on the outputs of one row. A lane that is not used may have sensitivities that are not finite.
typedef struct {
    Vec weights[MAX_DIMENSION], adjoints[MAX_DIMENSION];
    Mask is_used;
    int stage_count; // of the readout's map
} RowFactors;

INLINE void add_gradient(Lineariser *self, const LinearisedRow *row, const RowFactors *factors,
                         ptrdiff_t dimension) {
    Vec state_adjoints[MAX_DIMENSION],
        source_adjoints[2 * MAX_DIMENSION], *restrict gradient = self->gradient;
    for (ptrdiff_t e = 0; e < dimension; e++)
        state_adjoints[e] =
            self->readout ? compute_dot_product(self->map.state + e * dimension, factors->adjoints, dimension)
                          : factors->adjoints[e];
    for (ptrdiff_t e = 0; e < 2 * (ptrdiff_t)self->field_count && factors->stage_count; e++)
        source_adjoints[e] = compute_dot_product(self->map.sources + e * STAGE_COUNT * dimension,
                                                 factors->adjoints, dimension);
    for (int column = 0; column < self->propagated_count; column++) {
        Vec sum = compute_dot_product(state_adjoints, self->sensitivities + column * dimension, dimension);
        const Vec *entry = self->stages->weight_jacobian + self->columns[column].entry_offset;
        for (uint64_t mask = factors->stage_count ? self->columns[column].row_mask : 0; mask;
             mask &= mask - 1)
            sum += source_adjoints[__builtin_ctzll(mask)] * *entry++;
        gradient[column] += (Vec)((Mask)sum & factors->is_used);
    }
    for (int column = self->propagated_count, output = 0; column < self->column_count && self->readout;
         column++) {
        Vec derivative = differentiate_readout(self, row, column, &output);
        gradient[column] += (Vec)((Mask)(derivative * factors->adjoints[output]) & factors->is_used);
    }
}

INLINE void add_buffer_to_block(Lineariser *self, Panel panel, int first_row) {
    for (ptrdiff_t column = 0; column < self->column_count; column++) {
        Vec sums[MAX_PANEL_HEIGHT];
        load_panel(panel, sums, self->block + column * panel.dimension);
        for (ptrdiff_t k = first_row; k < self->buffered_count; k++)
            add_multiple(panel, sums, self->state_rows + k * panel.dimension,
                         self->buffer[column * BUFFER_LENGTH + k]);
        store_panel(panel, self->block + column * panel.dimension, sums);
    }
}

static void update_block(Lineariser *self) {
    for (ptrdiff_t k = self->first_group_row; k < self->buffered_count; k++)
        for (ptrdiff_t i = 0; i < self->dimension; i++)
            self->state_rows[k * self->dimension + i] = self->buffer[i * BUFFER_LENGTH + k];
    apply_to_panels(self, add_buffer_to_block, self->first_group_row);
    self->first_group_row = self->buffered_count;
}

static void flush_buffer(Lineariser *self) {
    int weight_count = self->column_count - self->dimension;
    blas_acquire_lock();
    cblas_dsyrk(CblasColMajor, CblasLower, CblasTrans, weight_count, self->buffered_count * LANE_COUNT, 1,
                (const double *)(self->buffer + (ptrdiff_t)self->dimension * BUFFER_LENGTH),
                BUFFER_LENGTH * LANE_COUNT, 1, self->normal->matrix, weight_count + 1);
    blas_release_lock();
    self->buffered_count = self->first_group_row = 0;
}

static void buffer_jacobian_rows(Lineariser *self, const LinearisedRow *row, const RowFactors *factors) {
    int output_count = self->output_count;
    if (self->buffered_count + output_count > BUFFER_LENGTH) {
        update_block(self);
        flush_buffer(self);
    }
    if (self->readout)
        apply_to_panels(self, map_columns, factors->stage_count);
    const Vec *derivatives = self->readout ? self->results : self->sensitivities;
    Vec *restrict rows = self->buffer + self->buffered_count;
    for (int column = 0; column < self->propagated_count;
         column++, rows += BUFFER_LENGTH, derivatives += self->dimension)
        for (int i = 0; i < output_count; i++)
            rows[i] = (Vec)((Mask)(factors->weights[i] * derivatives[i]) & factors->is_used);
    for (int column = self->propagated_count; column < self->column_count; column++, rows += BUFFER_LENGTH) {
        int output = 0;
        Vec derivative = differentiate_readout(self, row, column, &output);
        memset(rows, 0, (size_t)output_count * sizeof *rows);
        if (self->readout)
            rows[output] = (Vec)((Mask)(factors->weights[output] * derivative) & factors->is_used);
    }
    self->buffered_count += output_count;
}

void lineariser_add_row(Lineariser *self, const LinearisedRow *row) {
    RowFactors factors;
    factors.is_used = (Mask){};
    factors.stage_count = self->readout ? set_readout_map(self) : 0;
    for (int i = 0; i < self->output_count; i++) {
        Vec residual = row->residuals[i];
        Mask is_used = row->is_active & (vec_abs(residual) < MAX_RESIDUAL);
        Vec weight =
            (STUDENT_DEGREES + 1) / (STUDENT_DEGREES * self->noise[i] * self->noise[i] + residual * residual);
        factors.adjoints[i] = (Vec)((Mask)(weight * residual) & is_used);
        if (row->multiplicity)
            factors.weights[i] = (Vec)((Mask)vec_sqrt((double)row->multiplicity * weight) & is_used);
        factors.is_used |= is_used;
    }
    for (int i = self->output_count; i < self->dimension; i++)
        factors.adjoints[i] = (Vec){};
    if (self->dimension == 2) // A constant dimension unrolls the products.
        add_gradient(self, row, &factors, 2);
    else if (self->dimension == 4)
        add_gradient(self, row, &factors, 4);
    else
        add_gradient(self, row, &factors, self->dimension);
    if (row->multiplicity)
        buffer_jacobian_rows(self, row, &factors);
}

void lineariser_begin_pass(Lineariser *self, const PropagatorPass *pass, const double *noise,
                           const NormalEquations *normal) {
    const Equations *equations = self->equations;
    self->output_count = pass->series->shape.output_count;
    self->readout = equations->is_state_observed || self->output_count < self->dimension
                        ? nullptr
                        : pass->weights + equations->weight_count;
    self->noise = noise;
    self->normal = normal;
    self->column_count = self->propagated_count = self->dimension;
    for (int k = 0; k < propagator_count_weights(equations, self->dimension / 2); k++) {
        if (normal->is_frozen[k])
            continue;
        if (k < equations->weight_count)
            self->columns[self->propagated_count++] =
                (Column){equations->row_masks[k], equations->entry_offsets[k]};
        self->readout_indices[self->column_count++] = k - equations->weight_count;
    }
    size_t size = (size_t)(self->column_count - self->dimension) + 1;
    memset(normal->matrix, 0, size * size * sizeof(double));
    memset(self->gradient, 0, (size_t)self->column_count * sizeof(Vec));
}

void lineariser_begin_group(Lineariser *self) {
    size_t dimension = (size_t)self->dimension;
    memset(self->block, 0, (size_t)self->column_count * dimension * sizeof(Vec));
    memset(self->sensitivities, 0, (size_t)self->propagated_count * dimension * sizeof(Vec));
    memset(self->gradient, 0, dimension * sizeof(Vec));
    set_diagonal(self->sensitivities, self->dimension, self->dimension, vec_broadcast(1));
}

void lineariser_end_group(Lineariser *self, size_t first_segment, int segment_count) {
    update_block(self);
    size_t dimension = (size_t)self->dimension, width = (size_t)self->column_count + 1;
    double *row = self->normal->blocks + first_segment * dimension * width;
    for (int lane = 0; lane < segment_count; lane++)
        for (size_t i = 0; i < dimension; i++, row += width) {
            for (size_t column = 0; column + 1 < width; column++)
                row[column] = self->block[column * dimension + i][lane];
            row[width - 1] = self->gradient[i][lane];
        }
}

void lineariser_end_pass(Lineariser *self) {
    flush_buffer(self);
    ptrdiff_t weight_count = self->column_count - self->dimension;
    for (ptrdiff_t k = 0; k < weight_count; k++)
        self->normal->matrix[k * (weight_count + 1) + weight_count] =
            vec_sum(self->gradient[self->dimension + k]);
}
