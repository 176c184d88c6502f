#include "symbolic/misfit.h"

#include "base/random.h"
#include "base/strings.h"

#include <math.h>

TermLibrary misfit_create_probes(Arena *arena, const TermLibrarySpec *spec, const double *deviations) {
    TermLibrary probes = {
        .spec = *spec, .terms = ARENA_NEW(arena, Term, MISFIT_PROBE_COUNT), .count = MISFIT_PROBE_COUNT};
    Random random = random_create_stream(0, STREAM_PARAMETERS);
    int variable_count = term_library_count_variables(spec);
    const char **parts = ARENA_NEW(arena, const char *, (size_t)variable_count);
    for (size_t probe = 0; probe < probes.count; probe++) {
        for (int k = 0, i = 0; k < variable_count; k++) {
            const char *name = term_library_format_variable(arena, spec, k, &i);
            double deviation = deviations[i];
            if (term_library_is_angle(spec, i)) {
                name = arena_printf(arena, "sin(%.12g*%s + %.3f)", spec->frequencies[i], name,
                                    random_draw_uniform(&random, 0, 2 * M_PI));
                deviation *= spec->frequencies[i] / 2;
            }
            double frequency = 2 * random_draw_normal(&random) / sqrt(variable_count) / deviation;
            parts[k] = arena_printf(arena, " %c %.3e*%s", frequency < 0 ? '-' : '+', fabs(frequency), name);
        }
        probes.terms[probe].role = spec->has_forces ? 1 + (int)probe % spec->n : TERM_HAMILTONIAN;
        probes.terms[probe].text =
            arena_printf(arena, "cos(%.3f%s)", random_draw_uniform(&random, 0, 2 * M_PI),
                         string_join(arena, parts, (size_t)variable_count, ""));
    }
    return probes;
}
