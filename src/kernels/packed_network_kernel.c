#include "kernels/packed_network.h"

#include "kernels/elementary.h"
#include "kernels/packed_matrix.h"

// The products of `weights` become the activations of the next layer, and those of `transposed_weights` the
// gradient in this layer.
typedef struct {
    PackedMatrix weights, transposed_weights;
} PackedLayer;

struct PackedNetwork {
    int depth;
    bool has_gradient;
    PackedLayer layers[];
};

PackedNetwork *packed_network_create(Arena *arena, int depth, bool has_gradient) {
    PackedNetwork *network =
        arena_allocate(arena, 1, sizeof *network + (size_t)(depth + 1) * sizeof(PackedLayer));
    network->depth = depth;
    network->has_gradient = has_gradient;
    return network;
}

void packed_network_set_layer(Arena *arena, PackedNetwork *network, int k, Matrix weights,
                              const double *bias) {
    network->layers[k].weights = packed_matrix_create(arena, weights, bias);
    if (network->has_gradient)
        network->layers[k].transposed_weights =
            packed_matrix_create(arena, matrix_transpose(weights), nullptr);
}

// Returns the output layer.
INLINE const PackedLayer *compute_activations(const PackedNetwork *network, const Row *x, int sample_count) {
    const PackedLayer *layer = network->layers, *last = layer + network->depth;
    packed_matrix_multiply_rows(&layer->weights, x, sample_count);
    while (true) {
        for (Vec *z = layer->weights.products, *end = z + sample_count * layer->weights.vector_count; z < end;
             z++)
            *z = vec_tanh(*z);
        if (++layer == last)
            return last;
        packed_matrix_multiply_products(&layer->weights, &layer[-1].weights, sample_count);
    }
}

void packed_network_compute_tanh_output(const PackedNetwork *network, const Row *x, Row *y,
                                        int sample_count) {
    const PackedLayer *last = compute_activations(network, x, sample_count);
    packed_matrix_multiply_products(&last->weights, &last[-1].weights, sample_count);
    packed_matrix_store_products(&last->weights, y, nullptr, sample_count);
}

INLINE void compute_tanh_gradient(const PackedNetwork *network, const Row *x, Row *gradient,
                                  int sample_count) {
    const PackedLayer *last = compute_activations(network, x, sample_count);
    for (const PackedLayer *next = last; next > network->layers; next--) {
        const PackedLayer *layer = next - 1;
        ptrdiff_t vector_count = layer->weights.vector_count;
        for (int s = 0; s < sample_count; s++) {
            Vec *a = layer->weights.products + s * vector_count; // The gradient in z replaces it.
            const Vec *a_gradient = next == last ? last->transposed_weights.values
                                                 : next->transposed_weights.products + s * vector_count;
            for (ptrdiff_t v = 0; v < vector_count; v++)
                a[v] = a_gradient[v] * (1 - a[v] * a[v]);
        }
        packed_matrix_multiply_products(&layer->transposed_weights, &layer->weights, sample_count);
    }
    packed_matrix_store_products(&network->layers->transposed_weights, gradient, nullptr, sample_count);
}

void packed_network_compute_tanh_gradient(const PackedNetwork *network, const Row *x, Row *gradient,
                                          int sample_count) {
    if (sample_count == 1)
        compute_tanh_gradient(network, x, gradient, 1);
    else
        compute_tanh_gradient(network, x, gradient, sample_count);
}

void packed_network_compute_softplus_gradient(const PackedNetwork *network, const Row *x, Row *gradient,
                                              int sample_count) {
    const PackedLayer *layer = network->layers;
    const Vec *output_weights = layer[1].transposed_weights.values;
    ptrdiff_t vector_count = layer->weights.vector_count;
    Vec *z = layer->weights.products;
    packed_matrix_multiply_rows(&layer->weights, x, sample_count);
    for (int s = 0; s < sample_count; s++, z += vector_count)
        for (ptrdiff_t v = 0; v < vector_count; v++)
            z[v] = output_weights[v] * vec_sigmoid(z[v]);
    packed_matrix_multiply_products(&layer->transposed_weights, &layer->weights, sample_count);
    packed_matrix_store_products(&layer->transposed_weights, gradient, nullptr, sample_count);
}
