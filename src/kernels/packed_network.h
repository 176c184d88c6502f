// A network at the few samples of a narrow tile, with the units of each layer in the lanes of vectors. Only
// the narrow back end defines these functions (see narrow.h). They keep no activations for an adjoint.
#pragma once

#include "base/arena.h"
#include "kernels/matmul.h"

typedef struct PackedNetwork PackedNetwork;

// Returns a network of `depth` hidden layers. Each of them must then be set, and so must the output layer.
PackedNetwork *packed_network_create(Arena *arena, int depth, bool has_gradient);
// Copies the weights and the bias that map layer `k` to the next. Layer 0 is the input. `bias` may be null.
void packed_network_set_layer(Arena *arena, PackedNetwork *network, int k, Matrix weights,
                              const double *bias);

// These functions read the first `sample_count` lanes of `x`, and fill all lanes of their result.
void packed_network_compute_tanh_output(const PackedNetwork *network, const Row *x, Row *y, int sample_count);
// The gradients need `has_gradient` and one output, and the second also a `depth` of 1.
void packed_network_compute_tanh_gradient(const PackedNetwork *network, const Row *x, Row *gradient,
                                          int sample_count);
void packed_network_compute_softplus_gradient(const PackedNetwork *network, const Row *x, Row *gradient,
                                              int sample_count);
