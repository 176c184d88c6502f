// Strang splitting of a lattice's true Hamiltonian. Both parts are twists: the on-site part at the sites,
// and the coupling in the eigenvectors of the ring's Laplacian, each at its eigenvalue.
#include "kernels/dense_matrix.h"
#include "models/architectures/architecture.h"

#include <math.h>

static void add_twist(Chain *chain, double step_factor, Potential *potential) {
    chain->step = (StepScale){.factor = step_factor, .uses_step = true};
    chain_add_twist(chain, potential);
}

// `eigenvectors` [n, n] must be zero on entry, and receives one eigenvector in each row. If LAPACK fails, the
// first eigenvalue is NaN.
static void diagonalise_ring_laplacian(double *eigenvectors, double *eigenvalues, ptrdiff_t n) {
    for (ptrdiff_t i = 0; i < n; i++) {
        eigenvectors[i * n + i] += 2;
        eigenvectors[i * n + (i + 1) % n] -= 1;
        eigenvectors[(i + 1) % n * n + i] -= 1;
    }
    if (!matrix_diagonalise(eigenvectors, eigenvalues, (int)n))
        eigenvalues[0] = NAN;
}

static void strang_build_chain(Chain *chain, const ModelConfig *config) {
    ModelBuilder *builder = &chain->builder;
    int n = builder->n, stage_count = config->spec->depth;
    double *eigenvectors = builder_allocate_doubles(builder, (size_t)n * (size_t)n),
           *eigenvalues = builder_allocate_doubles(builder, (size_t)n);
    double step_factor = (config->shape.task == TASK_MAP ? config->map_time : 1) / stage_count;
    if (!config->is_dry_run)
        diagonalise_ring_laplacian(eigenvectors, eigenvalues, n);
    for (int k = 0; k <= stage_count; k++) {
        // The half steps of adjacent stages merge into one full step.
        chain_add_basis_change(chain, matrix_view(eigenvectors, n, n));
        add_twist(chain, k % stage_count ? step_factor : step_factor / 2,
                  potential_create_linear(builder, eigenvalues, n));
        chain_add_basis_change(chain, matrix_transpose(matrix_view(eigenvectors, n, n)));
        if (k < stage_count)
            add_twist(chain, step_factor, potential_create_on_site(builder, config->on_site, n));
    }
    builder->flops += 24.0 * n * n * (stage_count + 1);
}

static bool strang_parse_arguments(Arena *arena, const char *arguments, ModelSpec *spec, Error *error) {
    spec->is_trained = false;
    return architecture_parse_sizes(arena, arguments, nullptr, spec, error);
}

static bool strang_validate_shape(const ModelSpec *, const ModelShape *shape, Error *error) {
    return shape->is_lattice ||
           error_set_input(
               error, "strang splits the Hamiltonian of a lattice, so it needs the system nls or saturable");
}

const Architecture architecture_strang = {
    .info = {.name = "strang",
             .form = "strang:K",
             .description = "K Strang stages with a lattice's true Hamiltonian; not trained",
             .example = "strang:2",
             .revision = 1,
             .parse_arguments = strang_parse_arguments,
             .validate_shape = strang_validate_shape},
    .build_chain = strang_build_chain,
};
