// The properties of a layer. Unlike the other headers of this directory, any source may include this one.
#pragma once

typedef struct {
    const char *code, *description;
    int revision; // must be incremented when the layer's mathematics changes
    bool needs_even_n, needs_two_pairs;
    bool has_implicit_inverse; // the inverse needs Newton's method
    bool has_no_network;       // the hidden sizes have no effect
    bool is_lattice_layer;     // it is the same at each site of a ring, and no tensor depends on n
} LayerInfo;
