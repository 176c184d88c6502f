// The layer Z against its definition, with and without its plane folded into the potential's weights.
#include "unit/models/model_fixture.h"

static constexpr int MAX_PAIR_COUNT = 6;
static constexpr int MAX_WIDTH_IN_FIXTURE = 11;

static double *find_values(const ModelFixture *fixture, int layer, const char *name) {
    const Tensor *tensor = layout_find_tensor(&fixture->model->layout, layer, name);
    assert_non_null(tensor);
    return fixture->w + tensor->offset;
}

// Sets `out` to `addend` + (S + S') `x` / 2, for the matrix `s` [n, n].
static void add_symmetric_product(double *out, const double *addend, const double *s, const double *x,
                                  size_t n) {
    for (size_t i = 0; i < n; i++) {
        out[i] = addend[i];
        for (size_t j = 0; j < n; j++)
            out[i] += (s[i * n + j] + s[j * n + i]) / 2 * x[j];
    }
}

// Returns the tanh network of `layer` at `values`, which it overwrites.
static double evaluate_network(const ModelFixture *fixture, int layer, double values[MAX_WIDTH_IN_FIXTURE]) {
    const HiddenSizes *hidden = &fixture->settings.shape.hidden;
    int size = (int)fixture->dimension / 2;
    for (int k = 0; k < hidden->count; size = hidden->sizes[k++]) {
        const double *weights = find_values(fixture, layer, (char[]){'W', (char)('0' + k), 0});
        double next[MAX_WIDTH_IN_FIXTURE] = {};
        for (int i = 0; i < hidden->sizes[k]; i++) {
            double sum = find_values(fixture, layer, (char[]){'b', (char)('0' + k), 0})[i];
            for (int j = 0; j < size; j++)
                sum += weights[i * size + j] * values[j];
            next[i] = tanh(sum);
        }
        memcpy(values, next, sizeof next);
    }
    double sum = 0;
    for (int j = 0; j < size; j++)
        sum += find_values(fixture, layer, (char[]){'W', (char)('0' + hidden->count), 0})[j] * values[j];
    return sum;
}

// I = (1 + S1 S2) (p + S3 q) + S1 q in an even layer. An odd layer swaps q and p.
static double compute_generator(const ModelFixture *fixture, int layer, const double *state) {
    size_t n = fixture->dimension / 2;
    const double *q = layer % 2 ? state + n : state, *p = layer % 2 ? state : state + n;
    const double *s = find_values(fixture, layer, "S");
    double u[MAX_PAIR_COUNT], v[MAX_PAIR_COUNT], integrals[MAX_WIDTH_IN_FIXTURE] = {};
    add_symmetric_product(u, p, s + 2 * n * n, q, n);
    add_symmetric_product(v, q, s + n * n, u, n);
    add_symmetric_product(integrals, u, s, v, n);
    return evaluate_network(fixture, layer, integrals);
}

TEST(test_energy_is_the_potential_of_the_integrals) {
    constexpr size_t sample_count = TILE;
    for (int n = 2; n <= MAX_PAIR_COUNT; n++) {
        ModelFixture fixture;
        assert_true(fixture_open(&fixture, "Zx2", 2 * n, TASK_STEPPED, sample_count));
        double actual[sample_count], expected[sample_count] = {};
        assert_true(predictor_compute_energy(fixture_create_predictor(&fixture), fixture.samples.x, actual,
                                             sample_count));
        for (size_t k = 0; k < sample_count; k++)
            for (int layer = 0; layer < 2; layer++)
                expected[k] += compute_generator(&fixture, layer, fixture.samples.x + k * fixture.dimension);
        assert_small(&fixture, compute_relative_error(actual, expected, sample_count, 1), 1e-13);
        fixture_close(&fixture);
    }
}

int main() {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_energy_is_the_potential_of_the_integrals)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
