// Propagates the sensitivities of a group of segments, one in each lane, and accumulates their normal
// equations. Only kernel sources include this.
#pragma once

#include "shooting/equation_ops.h"
#include "shooting/propagator.h"

// The classical Runge-Kutta method.
constexpr int STAGE_COUNT = 4;
constexpr double STAGE_NODES[STAGE_COUNT + 1] = {0, 0.5, 0.5, 1, 0};
constexpr double STAGE_WEIGHTS[STAGE_COUNT] = {1 / 6.0, 1 / 3.0, 1 / 3.0, 1 / 6.0};

typedef struct Lineariser Lineariser;

typedef struct {
    Mask is_active;
    const Vec *residuals;  // [output_count]
    const Vec *velocities; // [n]: dq/dt
    int multiplicity;      // The number of rows that this one represents in the matrices. It may be 0.
} LinearisedRow;

// `stages` [STAGE_COUNT] are where the caller evaluates the field.
Lineariser *lineariser_create(Arena *arena, const Equations *equations, int n, const FieldValue *stages);
// The arguments must remain valid until lineariser_end_pass.
void lineariser_begin_pass(Lineariser *self, const PropagatorPass *pass, const double *noise,
                           const NormalEquations *normal);
void lineariser_begin_group(Lineariser *self);
// Applies the derivative of the step of size `h` that has set all stages.
void lineariser_advance(Lineariser *self, Vec h);
// Stage 0 must be the field at this row.
void lineariser_add_row(Lineariser *self, const LinearisedRow *row);
// Sets the blocks of `segment_count` segments from `first_segment`.
void lineariser_end_group(Lineariser *self, size_t first_segment, int segment_count);
void lineariser_end_pass(Lineariser *self);
