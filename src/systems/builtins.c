#include "systems/builtins.h"

#include "base/limits.h"
#include "base/name_table.h"
#include "base/number.h"
#include "base/strings.h"

#include <math.h>

#define TAO "(q[i]^2 + 1)*(p[i]^2 + 1)/2"
// This is the energy of a charge at (x, y) with momentum (u, v), in the magnetic field 1 + x^2 + y^2.
#define CHARGE(a, x, y, u, v) "((" u " + " a "*" y ")^2 + (" v " - " a "*" x ")^2)/2"
#define POTENTIAL(a, x, y) a " = 1/2 + (" x "^2 + " y "^2)/4; "
#define LATTICE(phi)                                                                                         \
    .energy = "I = (q[i]^2 + p[i]^2)/2; sum(((q[i + 1] - q[i])^2 + (p[i + 1] - p[i])^2)/2 + " phi ")",       \
    .invariants = "mass = sum(I)", .on_site = phi
#define PENDULUM "p^2/2 - cos(q)"
#define POLAR .dynamics = DYNAMICS_MAP, .rule = "sqrt(2*q)*cos(p); sqrt(2*q)*sin(p)"

const Builtin user_system_defaults = {.name = "",
                                      .description = "",
                                      .q_box = "1",
                                      .p_box = "1",
                                      .map_time = 0.5,
                                      .max_step = 0.5,
                                      .dynamics = DYNAMICS_HAMILTONIAN,
                                      .revision = 1};

static const Builtin builtins[] = {
    {.name = "pendulum",
     .description = "the pendulum",
     .n = 1,
     .q_box = "2",
     .p_box = "1.5",
     .map_time = 1,
     .max_step = 0.5,
     .energy = PENDULUM},
    {.name = "saddle",
     .description = "separable and hyperbolic",
     .n = 1,
     .q_box = "2",
     .p_box = "1.5",
     .map_time = 1,
     .max_step = 0.5,
     .energy = "p^2/2 - logcosh(q)"},
    {.name = "double-well",
     .description = "a saddle and two centers",
     .n = 1,
     .q_box = "1.8",
     .p_box = "1.2",
     .map_time = 1,
     .max_step = 0.5,
     .energy = "p^2/2 - q^2/2 + q^4/4"},
    {.name = "tao",
     .description = "Tao's non-separable oscillator",
     .n = 1,
     .q_box = "1.5",
     .p_box = "1.5",
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "(q^2 + 1)*(p^2 + 1)/2"},
    {.name = "henon-heiles",
     .description = "the Henon-Heiles system",
     .n = 2,
     .q_box = "0.5",
     .p_box = "0.5",
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "sum(q[i]^2 + p[i]^2)/2 + q1^2*q2 - q2^3/3"},
    {.name = "coupled-tao",
     .description = "two coupled Tao oscillators",
     .n = 2,
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "sum(" TAO ") + q1*p1*q2*p2/2"},
    {.name = "tao-chain",
     .description = "a periodic chain of Tao oscillators",
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.3,
     .max_step = 0.3,
     .energy = "sum(" TAO " + q[i]*p[i]*(q[i + 1]*p[i + 1])/2)"},
    {.name = "charged-particle",
     .description = "a charge in a non-uniform magnetic field",
     .n = 2,
     .q_box = "1.2",
     .p_box = "1.2",
     .map_time = 0.5,
     .max_step = 0.3,
     .energy = POTENTIAL("a", "q1", "q2") CHARGE("a", "q1", "q2", "p1", "p2")},
    {.name = "double-pendulum",
     .description = "two links of unit mass and length",
     .n = 2,
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.5,
     .max_step = 0.3,
     .energy = "c = cos(q1 - q2); (p1^2 + 2*p2^2 - 2*c*p1*p2)/(2*(2 - c^2)) - 2*cos(q1) - cos(q2)"},
    // The mass matrix is [3 a b; a 2 c; b c 1], inverted by its cofactors.
    {.name = "three-link-pendulum",
     .description = "three links of unit mass and length",
     .n = 3,
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.3,
     .max_step = 0.3,
     .energy = "a = 2*cos(q1 - q2); b = cos(q1 - q3); c = cos(q2 - q3); "
               "((2 - c^2)*p1^2 + (3 - b^2)*p2^2 + (6 - a^2)*p3^2 "
               "+ 2*((b*c - a)*p1*p2 + (a*c - 2*b)*p1*p3 + (a*b - 3*c)*p2*p3))"
               "/(2*(6 + 2*a*b*c - a^2 - 2*b^2 - 3*c^2)) - 3*cos(q1) - 2*cos(q2) - cos(q3)"},
    // clang-format off
    {.name = "two-charges", .description = "two charged particles with a soft Coulomb force",
     .n = 4, .q_box = "1", .p_box = "1", .map_time = 0.5, .max_step = 0.3,
     .energy = POTENTIAL("a", "q1", "q2") POTENTIAL("b", "q3", "q4")
               CHARGE("a", "q1", "q2", "p1", "p2") " + " CHARGE("b", "q3", "q4", "p3", "p4")
               " + 1/sqrt(1 + (q1 - q3)^2 + (q2 - q4)^2)"},
    // clang-format on
    {.name = "nls",
     .description = "the cubic Schrodinger lattice",
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.3,
     .max_step = 0.3,
     LATTICE("I^2")},
    {.name = "saturable",
     .description = "the saturable Schrodinger lattice",
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.3,
     .max_step = 0.3,
     LATTICE("log1p(2*I)")},
    {.name = "fput",
     .description = "the periodic FPUT-beta chain",
     .q_box = "1",
     .p_box = "1",
     .map_time = 0.3,
     .max_step = 0.3,
     .energy = "d = q[i + 1] - q[i]; sum(p[i]^2/2 + d^2/2 + d^4/4)"},
    {.name = "saddle-center",
     .description = "an elliptic and a hyperbolic pair, in disguise",
     .n = 2,
     .q_box = "1",
     .p_box = "1",
     .map_time = 1,
     .max_step = 0.5,
     .energy = "P1 = p1 + 0.3*(sin(q1) + q2); P2 = p2 + 0.3*(q1 + sin(q2)); s = 0.3*tanh(P1 + P2); "
               "I = ((q1 + s)^2 + P1^2)/2; K = (q2 + s)*P2; I + 0.2*I^2 + 0.3*K + 0.1*I*K"},
    {.name = "toda",
     .description = "the periodic Toda lattice",
     .q_box = "0.5",
     .p_box = "0.5",
     .map_time = 1,
     .max_step = 0.5,
     .energy = "sum(p[i]^2/2 + exp(q[i] - q[i + 1]))",
     .needs_zero_momentum = true},
    {.name = "polar-square",
     .description = "action-angle to Cartesian, on the unit square",
     .n = 1,
     .q_box = "0:1",
     .p_box = "0:1",
     .map_time = 1,
     .max_step = 1,
     POLAR},
    {.name = "polar-annulus",
     .description = "the same map on part of an annulus",
     .n = 1,
     .q_box = "0.5:1.5",
     .p_box = "0:3*pi/2",
     .map_time = 1,
     .max_step = 1,
     POLAR},
    {.name = "mass-spring",
     .description = "two masses on springs, in positions and velocities",
     .n = 2,
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "a = q1 - 1; b = q2 - q1 - 1; p1^2/2 + p2^2 + 3*a^2/2 + 5*b^2/2",
     .dynamics = DYNAMICS_FIELD,
     .rule = "p1; p2; 5*b - 3*a; -5*b/2",
     .field_batch_size = 100,
     .has_velocities = true},
    {.name = "double-pendulum-velocities",
     .description = "a double pendulum in angles and their velocities",
     .n = 2,
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "g = 9.8; c = cos(q1 - q2); 3*p1^2/2 + p2^2 + 2*c*p1*p2 - 3*g*cos(q1) - 2*g*cos(q2)",
     .dynamics = DYNAMICS_FIELD,
     .rule = "s = sin(q1 - q2); p1; p2; (g*(c*sin(q2) - 1.5*sin(q1)) - s*(c*p1^2 + p2^2))/(1.5 - c^2); "
             "(1.5*g*(c*sin(q1) - sin(q2)) + s*(1.5*p1^2 + c*p2^2))/(1.5 - c^2)",
     .has_velocities = true},
    {.name = "damped-pendulum",
     .description = "the pendulum with friction",
     .n = 1,
     .q_box = "2",
     .p_box = "1",
     .map_time = 1,
     .max_step = 0.5,
     .energy = PENDULUM,
     .dynamics = DYNAMICS_FIELD,
     .rule = "p; -sin(q) - 0.1*p",
     .is_dissipative = true},
    {.name = "allen-cahn",
     .description = "the periodic Allen-Cahn chain, a gradient flow",
     .q_box = "1",
     .map_time = 0.5,
     .max_step = 0.5,
     .energy = "sum((q[i + 1] - q[i])^2/2 + (q[i]^2 - 1)^2/4)",
     .dynamics = DYNAMICS_GRADIENT,
     .is_dissipative = true},
};

bool system_find_listing(Arena *arena, size_t index, SystemListing *listing) {
    if (index >= COUNT_OF(builtins))
        return false;
    const Builtin *builtin = &builtins[index];
    *listing = (SystemListing){
        .form = arena_printf(arena, "%s%s", builtin->name, builtin->n ? "" : ":n"),
        .example = arena_printf(arena, "%s%s", builtin->name, builtin->n ? "" : ":6"),
        .description = builtin->description,
        .energy = builtin->energy,
    };
    return true;
}

static bool parse_size(const Builtin *builtin, const char *size, int *n, Error *error) {
    double value = builtin->n;
    if (builtin->n && size)
        return error_set_input(error, "%s has a fixed size, so it takes no ':n'", builtin->name);
    if (!builtin->n && !size)
        return error_set_input(error, "%s needs its number of sites, as in %s:6", builtin->name,
                               builtin->name);
    if ((size && !number_parse(size, &value)) || value < 1 || value > MAX_N || value != rint(value))
        return error_set_input(error, "the size of %s must be an integer from 1 to %d, not '%.32s'",
                               builtin->name, MAX_N, size);
    *n = (int)value;
    return true;
}

const Builtin *builtin_parse(Arena *arena, const char *name, int *n, Error *error) {
    size_t length = strcspn(name, ":");
    int index = name_table_lookup(NAME_TABLE(builtins), string_trim(arena, name, length), "system", error);
    const char *size =
        name[length] ? string_trim(arena, name + length + 1, strlen(name + length + 1)) : nullptr;
    return index >= 0 && parse_size(&builtins[index], size, n, error) ? &builtins[index] : nullptr;
}
