// Writing the groups of runs, datasets and true orbits to an HDF5 file.
#pragma once

#include "archive/summary.h"
#include "io/hdf.h"

// Copying an attribute with its group is several times faster than creating it, and the runs of a sweep
// share most columns. So a run's group starts as a copy of a template with the attributes of an earlier run.
typedef struct {
    const HdfFile *hdf;
    const SummaryRow *template_row; // It is null until the first run.
    hid_t template_group;
    size_t template_use_count;
} GroupWriter;

// Writes `arrays` to the group at `path`. If `row` is not null, the group replaces any earlier one and has
// the columns of `row` as attributes; `row` must outlive `writer`.
bool group_writer_write(GroupWriter *writer, const char *path, const SummaryRow *row, ArrayList arrays);
// Removes the template from the file. It must not be called after a failed write.
bool group_writer_finish(GroupWriter *writer);
