// The equations of a built-in or user-defined system, as an expression graph.
#pragma once

#include "expr/graph.h"
#include "systems/builtins.h"
#include "systems/system.h"

typedef struct {
    int *items;
    size_t count;
} NodeList;

typedef struct {
    const Builtin *builtin;
    SystemSpec canonical;
    int n, dimension;
    Graph graph;
    NodeList invariants; // The energy is the first.
    const char **invariant_names;
    NodeList conditions; // All are positive at a state that satisfies `where`.
    NodeList rule;       // It is empty unless `builtin` has a rule.
} Equations;

// An error in an expression or a constant sets `error->key`.
[[nodiscard]] bool equations_parse(Arena *arena, const SystemSpec *spec, Equations *equations, Error *error);
// Adds the nodes of dx/dt, or of the image under a map, and returns them, [dimension].
const int *equations_add_motion(Equations *equations);

constexpr int ON_SITE_OUTPUT_COUNT = 3;
// Fills `nodes` [ON_SITE_OUTPUT_COUNT] with a lattice's phi(I), phi' and phi''. I is the first input.
void equations_add_on_site(Equations *equations, int *nodes);
