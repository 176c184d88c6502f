// Finds where an orbit crosses the plane of a Poincaré section.
#pragma once

#include "base/error.h"
#include "symsweep.h"

// Interpolation uses this many consecutive points, of which SECTION_HISTORY precede the crossing step if the
// orbit has them.
constexpr size_t SECTION_POINT_COUNT = 6;
constexpr size_t SECTION_HISTORY = 2;

typedef struct {
    size_t coordinate_index;
    double value;
} SectionPlane;

typedef struct {
    symsweep_model *model;
    const symsweep_orbit_spec *spec;
    SectionPlane plane;
    const double *parameters; // These are the orbit's own.
    const double *points;     // These are SECTION_POINT_COUNT states, `point_stride` values apart.
    size_t point_stride;
    size_t point_index; // The orbit crosses the plane between this point and the next.
} Crossing;

// Parses `text`, such as "q1=0" or "p=0.5".
[[nodiscard]] bool section_parse_plane(const symsweep_info *info, const char *text, SectionPlane *plane,
                                       Error *error);
// Writes the state on the plane to the first half of `states` [2, dimension], and sets `fraction` to the
// part of the step that precedes it.
[[nodiscard]] bool section_locate_crossing(const Crossing *crossing, double *states, double *fraction,
                                           symsweep_error *error);
