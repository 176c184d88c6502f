#include "models/fields/coupling.h"

#include "base/name_table.h"
#include "potentials/network.h"

#include <math.h>

static constexpr double MIN_EIGENVALUE = 0.05;
// This factor scales the network's outputs, so that the coordinates are learned more slowly than the energy.
static constexpr double OUTPUT_SCALE = 0.1;

// The suffix _dot marks a derivative along the tangent.
struct Coupling {
    int a_size, m; // `m` is the size of b.
    int a_offset, b_offset;
    Network *network;
    const Row *x, *x_dot;
    Row *r, *r_dot; // [m m + m]: R, then t.
    Row *w, *w_dot; // w = R'b.
    Row *image, *image_dot;
    Row *r_dot_bar, *r_bar, *z, *w_bar, *a_dot_bar;
};

Coupling *coupling_create(ModelBuilder *builder, const char *prefix, int dimension, CouplingKind kind) {
    Coupling *coupling = ARENA_NEW(builder->arena, Coupling, 1);
    bool is_b_first = kind == COUPLING_MAPS_FIRST_HALF;
    int n = dimension / 2, m = is_b_first ? n : dimension - n, output_count = m * m + m;
    *coupling = (Coupling){
        .a_size = dimension - m, .m = m, .a_offset = is_b_first ? n : 0, .b_offset = is_b_first ? 0 : n};
    NetworkSpec network_spec = {.prefix = prefix,
                                .input_count = coupling->a_size,
                                .output_count = output_count,
                                .hidden = builder->hidden,
                                .has_output_bias = true,
                                .output_scale = 1};
    double previous_flops = builder->flops;
    coupling->network = network_create(builder, network_spec);
    builder->flops += (builder->flops - previous_flops) * (1 + dimension / 6.0);
    Row **matrices[] = {&coupling->r, &coupling->r_dot, &coupling->r_dot_bar, &coupling->r_bar};
    Row **vectors[] = {&coupling->w, &coupling->w_dot, &coupling->image,    &coupling->image_dot,
                       &coupling->z, &coupling->w_bar, &coupling->a_dot_bar};
    for (size_t i = 0; i < COUNT_OF(matrices); i++)
        *matrices[i] = builder_allocate_rows(builder, output_count);
    for (size_t i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = builder_allocate_rows(builder, dimension);
    return coupling;
}

static Row *get_translation(const Coupling *coupling, Row *outputs) {
    return outputs + (ptrdiff_t)coupling->m * coupling->m;
}

static void scale_outputs(const Coupling *coupling, Row *outputs) {
    rows_scale(outputs, OUTPUT_SCALE, outputs, coupling->m * coupling->m + coupling->m);
}

// Sets `out` = `s`' `x`, where `s` is m by m.
static void multiply_transposed(const Coupling *coupling, Row *out, const Row *s, const Row *x) {
    rows_fill(out, 0, coupling->m);
    rows_apply_transposed_matrix(out, s, x, coupling->m);
}

// Sets `out` = (a, R `w` + MIN_EIGENVALUE b + t), with (a, b) from `x` and t from `outputs`. The image and
// its tangent both have this term.
static Row *assemble_image(const Coupling *coupling, Row *out, const Row *x, const Row *w, Row *outputs) {
    rows_copy(out + coupling->a_offset, x + coupling->a_offset, coupling->a_size);
    rows_add(out + coupling->b_offset, get_translation(coupling, outputs), MIN_EIGENVALUE,
             x + coupling->b_offset, coupling->m);
    rows_apply_matrix(out + coupling->b_offset, 1, coupling->r, w, coupling->m);
    return out;
}

const Row *coupling_apply_forward(Coupling *coupling, const EvalContext *context, const Row *x) {
    coupling->x = x;
    network_apply_forward(coupling->network, context, x + coupling->a_offset);
    network_compute_output(coupling->network, context, coupling->r);
    scale_outputs(coupling, coupling->r);
    for (int i = 0; i < coupling->m * coupling->m; i += coupling->m + 1)
        rows_add(coupling->r + i, coupling->r + i, sqrt(1 - MIN_EIGENVALUE), context->one, 1);
    multiply_transposed(coupling, coupling->w, coupling->r, x + coupling->b_offset);
    return assemble_image(coupling, coupling->image, x, coupling->w, coupling->r);
}

// Returns D `tangent`, given the tangent of the network's outputs in `r_dot`.
static const Row *assemble_tangent(Coupling *coupling, const Row *tangent) {
    multiply_transposed(coupling, coupling->w_dot, coupling->r, tangent + coupling->b_offset);
    rows_apply_transposed_matrix(coupling->w_dot, coupling->r_dot, coupling->x + coupling->b_offset,
                                 coupling->m);
    assemble_image(coupling, coupling->image_dot, tangent, coupling->w_dot, coupling->r_dot);
    rows_apply_matrix(coupling->image_dot + coupling->b_offset, 1, coupling->r_dot, coupling->w, coupling->m);
    return coupling->image_dot;
}

const Row *coupling_apply_jvp(Coupling *coupling, const EvalContext *context, const Row *tangent) {
    coupling->x_dot = tangent;
    network_apply_jvp(coupling->network, context, tangent + coupling->a_offset, coupling->r_dot);
    scale_outputs(coupling, coupling->r_dot);
    return assemble_tangent(coupling, tangent);
}

void coupling_compute_jacobian(Coupling *coupling, const EvalContext *context, Row *columns) {
    int m = coupling->m, dimension = coupling->a_size + m;
    for (int j = 0; j < dimension; j++, columns += dimension) {
        rows_fill(columns, 0, dimension);
        columns[j] = *context->one;
        bool is_in_b = j >= coupling->b_offset && j < coupling->b_offset + m;
        if (is_in_b)
            rows_fill(coupling->r_dot, 0, m * m + m);
        rows_copy(columns,
                  is_in_b ? assemble_tangent(coupling, columns)
                          : coupling_apply_jvp(coupling, context, columns),
                  dimension);
    }
}

// Sets `out` to the adjoint of (R, t), or of their tangents, that assemble_image and w = R'b contribute.
static void compute_outputs_bar(const Coupling *coupling, Row *out, const Row *image_bar, const Row *w_bar) {
    rows_fill(out, 0, coupling->m * coupling->m);
    rows_add_outer(out, image_bar, coupling->w, coupling->m);
    rows_add_outer(out, coupling->x + coupling->b_offset, w_bar, coupling->m);
    rows_copy(get_translation(coupling, out), image_bar, coupling->m);
}

void coupling_apply_adjoint(Coupling *coupling, const EvalContext *context, Row *v, Row *x_bar) {
    int m = coupling->m;
    Row *v_b = v + coupling->b_offset, *b_bar = x_bar + coupling->b_offset;
    multiply_transposed(coupling, coupling->z, coupling->r, v_b);
    multiply_transposed(coupling, coupling->w_bar, coupling->r, b_bar);
    rows_apply_transposed_matrix(coupling->w_bar, coupling->r_dot, v_b, m);
    compute_outputs_bar(coupling, coupling->r_dot_bar, v_b, coupling->z);
    compute_outputs_bar(coupling, coupling->r_bar, b_bar, coupling->w_bar);
    rows_add_outer(coupling->r_bar, v_b, coupling->w_dot, m);
    rows_add_outer(coupling->r_bar, coupling->x_dot + coupling->b_offset, coupling->z, m);
    scale_outputs(coupling, coupling->r_dot_bar);
    scale_outputs(coupling, coupling->r_bar);

    network_apply_vjp(coupling->network, context, coupling->r_dot_bar, coupling->a_dot_bar);
    network_apply_adjoint(coupling->network, context, coupling->x_dot + coupling->a_offset, coupling->r_bar,
                          x_bar + coupling->a_offset);
    rows_add(v + coupling->a_offset, v + coupling->a_offset, 1, coupling->a_dot_bar, coupling->a_size);
    rows_scale(v_b, MIN_EIGENVALUE, v_b, m);
    rows_apply_matrix(v_b, 1, coupling->r, coupling->z, m);
    rows_scale(b_bar, MIN_EIGENVALUE, b_bar, m);
    rows_apply_matrix(b_bar, 1, coupling->r, coupling->w_bar, m);
    rows_apply_matrix(b_bar, 1, coupling->r_dot, coupling->z, m);
}
