#include "data/source.h"

#include "data/box.h"
#include "data/source_ops.h"

const DataSourceOps *source_get_ops(const SourceSpec *spec) {
    return spec->recording ? &recorded_source_ops : &simulated_source_ops;
}

bool source_describe(Arena *arena, const SourceSpec *spec, SourceInfo *info, Error *error) {
    return source_get_ops(spec)->describe_spec(arena, spec, info, error);
}

static bool apply_box(Arena *arena, const SourceSpec *spec, System *system, Error *error) {
    size_t dimension = (size_t)system->dimension;
    Interval *box = ARENA_NEW(arena, Interval, dimension);
    if (!box_parse(arena, spec->q_box, system->n, box, error))
        return error_add_context(error, "q_box");
    if (!box_parse(arena, spec->p_box, system->n, box + system->n, error))
        return error_add_context(error, "p_box");
    double *centre = ARENA_NEW(arena, double, 2 * dimension), *half_width = centre + dimension;
    for (size_t i = 0; i < dimension; i++) {
        half_width[i] = (box[i].high - box[i].low) / 2;
        centre[i] = box[i].low + half_width[i];
    }
    system_set_box(arena, system, centre, half_width);
    return true;
}

DataSource *source_create(Arena *arena, const SourceSpec *spec, Error *error) {
    DataSource *source = ARENA_NEW(arena, DataSource, 1);
    source->ops = source_get_ops(spec);
    bool ok = source->ops->initialise_source(arena, spec, source, error) &&
              (!source->system || !spec->q_box || apply_box(arena, spec, source->system, error));
    return ok ? source : nullptr;
}
