// The layer N: shears by circulant quadratic forms on a ring of sites, first of q and then of p. With
// (C x)_i = c_0 x_i + c_1 (x_{i-1} + x_{i+1}) + c_2 (x_{i-2} + x_{i+2}), they are p += h C q and q += h C p.
#include "layers/layers.h"

static constexpr int BAND_COUNT = 3;

typedef struct {
    Stage stage;
    ShearKind kind;
    const Tensor *coefficients; // [BAND_COUNT]
    int band_count;             // the remaining coefficients count as 0
    Row *output;                // the half of the state that the shear changes
} CirculantShear;

// The rows of sites i - 2 to i + 2 of a ring, for the current site i.
typedef struct {
    const Row *sites[2 * BAND_COUNT - 1];
    const Row *begin, *end;
} Stencil;

INLINE Stencil stencil_create(const Row *x, int n) {
    return (Stencil){
        .sites = {x + (2 * n - 2) % n, x + (n - 1), x, x + 1 % n, x + 2 % n}, .begin = x, .end = x + n};
}

INLINE void stencil_advance(Stencil *stencil) {
    UNROLLED
    for (int k = 0; k < 2 * BAND_COUNT - 2; k++)
        stencil->sites[k] = stencil->sites[k + 1];
    const Row **last = &stencil->sites[2 * BAND_COUNT - 2];
    *last = *last + 1 == stencil->end ? stencil->begin : *last + 1;
}

// Returns vector `v` of the term that c_`band` multiplies.
INLINE Vec stencil_sum_band(const Stencil *stencil, int band, int v) {
    const Row *const *centre = stencil->sites + (BAND_COUNT - 1);
    if (band == 0)
        return VEC(*centre)[v];
    return VEC(centre[-band])[v] + VEC(centre[band])[v];
}

typedef struct {
    double c[BAND_COUNT];
} Bands;

INLINE Bands get_bands(const CirculantShear *shear, const EvalContext *context) {
    const double *c = tensor_get_values(context, shear->coefficients);
    return (Bands){{c[0], shear->band_count > 1 ? c[1] : 0, shear->band_count > 2 ? c[2] : 0}};
}

INLINE Vec stencil_apply(const Stencil *stencil, Bands bands, int v) {
    return bands.c[0] * stencil_sum_band(stencil, 0, v) + bands.c[1] * stencil_sum_band(stencil, 1, v) +
           bands.c[2] * stencil_sum_band(stencil, 2, v);
}

// Returns `x` with the argument of the quadratic form as `q`. It is its own inverse.
INLINE State orient_state(const CirculantShear *shear, State x) {
    return shear->kind == SHEAR_BY_P ? state_swap(x) : x;
}

static State circulant_apply_forward(Stage *self, const EvalContext *context, State x) {
    const CirculantShear *shear = (CirculantShear *)self;
    x = orient_state(shear, x);
    Bands bands = get_bands(shear, context);
    Stencil stencil = stencil_create(x.q, self->n);
    const Row *h = context->h;
    Row *output = shear->output;
    for (int i = 0, n = self->n; i < n; i++, stencil_advance(&stencil))
        EACH_VEC (v, 1)
            VEC(output + i)[v] = VEC(x.p + i)[v] + VEC(h)[v] * stencil_apply(&stencil, bands, v);
    return orient_state(shear, (State){x.q, output});
}

// C is symmetric, so the bands of p_bar give both adjoints.
static void circulant_apply_adjoint(Stage *self, const EvalContext *context, State x, State x_bar) {
    const CirculantShear *shear = (CirculantShear *)self;
    x = orient_state(shear, x);
    x_bar = orient_state(shear, x_bar);
    Bands bands = get_bands(shear, context);
    Stencil stencil = stencil_create(x_bar.p, self->n);
    const Row *h = context->h;
    Vec sums[BAND_COUNT] = {};
    for (int i = 0, n = self->n; i < n; i++, stencil_advance(&stencil))
        EACH_VEC (v, 1) {
            Vec scaled_q = VEC(h)[v] * VEC(x.q + i)[v];
            UNROLLED
            for (int band = 0; band < BAND_COUNT; band++)
                sums[band] += scaled_q * stencil_sum_band(&stencil, band, v);
            VEC(x_bar.q + i)[v] += VEC(h)[v] * stencil_apply(&stencil, bands, v);
        }
    double *coefficients_bar = tensor_get_gradient(context, shear->coefficients);
    UNROLLED
    for (int band = 0; band < BAND_COUNT; band++)
        coefficients_bar[band] += band < shear->band_count ? vec_sum(sums[band]) : 0;
}

static void circulant_add_generator(Stage *self, const EvalContext *context, State x, double weight,
                                    Row *energy) {
    const CirculantShear *shear = (CirculantShear *)self;
    const Row *argument = orient_state(shear, x).q;
    double factor = shear->kind == SHEAR_BY_P ? weight / 2 : -weight / 2;
    Bands bands = get_bands(shear, context);
    Stencil stencil = stencil_create(argument, self->n);
    for (int i = 0; i < self->n; i++, stencil_advance(&stencil))
        EACH_VEC (v, 1)
            VEC(energy)[v] += factor * VEC(argument + i)[v] * stencil_apply(&stencil, bands, v);
}

static void add_circulant_shear(Chain *chain, ShearKind kind, Tensor coefficients) {
    static const StageOps ops = {.apply_forward = circulant_apply_forward,
                                 .apply_adjoint = circulant_apply_adjoint,
                                 .add_generator = circulant_add_generator};
    ModelBuilder *builder = &chain->builder;
    CirculantShear *shear = CHAIN_ADD_STAGE(chain, CirculantShear, &ops);
    shear->kind = kind;
    shear->coefficients = builder_declare_tensor(builder, coefficients);
    // On a ring of n sites, a distance above n / 2 equals a shorter one. Training leaves its coefficient at
    // 0, since it would otherwise take a share of the shorter one's and be wrong on a larger ring.
    int distance_count = builder->n / 2 + 1;
    shear->band_count = chain->is_resized || distance_count > BAND_COUNT ? BAND_COUNT : distance_count;
    shear->output = builder_allocate_rows(builder, builder->n);
}

static void neighbour_add_stages(Chain *chain) {
    add_circulant_shear(chain, SHEAR_BY_Q, (Tensor){.name = "a", .shape = {BAND_COUNT}});
    add_circulant_shear(chain, SHEAR_BY_P, (Tensor){.name = "b", .shape = {BAND_COUNT}});
}

const Layer layer_N = {
    .info = {.code = "N",
             .description = "neighbour coupling on a ring: linear shears by q, then by p",
             .revision = 1,
             .has_no_network = true,
             .is_lattice_layer = true},
    .add_stages = neighbour_add_stages,
};
