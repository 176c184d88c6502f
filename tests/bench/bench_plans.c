// Times the expansion of sweeps of 100,000 runs, with each run's id, settings and estimate.
#include "base/clock.h"
#include "base/strings.h"
#include "plan/plan.h"
#include "run/run.h"

#include <stdio.h>
#include <sys/resource.h>

static const char *const sweeps[] = {
    "system=nls:6,nls:10 model=TLx4,QPx4 seed=1..25000",
    "system=nls:6,nls:10 model=TLx4,QPx4 adam=1..250 train=1..100",
    "hamiltonian=p^2/2+k*q^2/2+q^4/4 constants.k=1..100000 model=Wx4",
};

static bool estimate_runs(const Plan *plan, Error *error) {
    bool ok = true;
    for (size_t i = 0; ok && i < plan->run_count; i++) {
        Arena scratch = {};
        Settings settings;
        ok = settings_parse(&scratch, plan->runs[i].key_values, &plan->attachments, &settings, error) &&
             run_estimate_cost(&settings).flops > 0;
        arena_free(&scratch);
    }
    return ok;
}

int main() {
    for (size_t i = 0; i < COUNT_OF(sweeps); i++) {
        Arena arena = {};
        StringList arguments = string_split(&arena, sweeps[i], " ");
        Plan plan;
        Error error = {};
        double start_seconds = clock_get_monotonic_seconds();
        bool is_loaded = plan_load(&arena, arguments.items, arguments.count, &plan, &error);
        double expansion_end_seconds = clock_get_monotonic_seconds();
        if (!is_loaded || !estimate_runs(&plan, &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
        struct rusage usage;
        getrusage(RUSAGE_SELF, &usage);
        printf("%zu runs: expanded in %.2f s, estimated in %.2f s, peak RSS %ld MB: %s\n", plan.run_count,
               expansion_end_seconds - start_seconds, clock_get_monotonic_seconds() - expansion_end_seconds,
               usage.ru_maxrss / 1024, sweeps[i]);
        arena_free(&arena);
    }
    return 0;
}
