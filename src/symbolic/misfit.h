// Random terms whose fields reveal structure in a residual, which white noise does not have.
#pragma once

#include "symbolic/term_library.h"

constexpr size_t MISFIT_PROBE_COUNT = 48;
// The residual counts as noise if the F statistic of the probes is below this.
constexpr double MAX_NOISE_STATISTIC = 2;

// Returns MISFIT_PROBE_COUNT fixed terms cos(w . x + b), which are forces if `spec` has any. `deviations` are
// the standard deviations of its inputs, over which each phase varies by about 2.
TermLibrary misfit_create_probes(Arena *arena, const TermLibrarySpec *spec, const double *deviations);
