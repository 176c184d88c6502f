// The tables of an archive: /summary, /agenda (the work queue) and /sweeps. A failure returns false.
#pragma once

#include "archive/summary.h"
#include "archive/sweep_source.h"
#include "archive/work_queue.h"
#include "base/string_set.h"
#include "io/hdf.h"

bool summary_table_write(const HdfFile *hdf, Arena *arena, Summary summary);
// `columns` comes from column_create_name_set. Other columns are skipped, and `*unknown_column` names one.
bool summary_table_read(const HdfFile *hdf, Arena *arena, const StringSet *columns, Summary *summary,
                        const char **unknown_column);

// Replaces the table. Items that have ended are omitted.
bool work_queue_table_write(const HdfFile *hdf, Arena *arena, const WorkQueue *queue);
bool work_queue_table_read(const HdfFile *hdf, Arena *arena, WorkQueue *queue);

// Appends those of `sweeps` that the file does not have yet.
bool sweep_table_write(const HdfFile *hdf, Arena *arena, SweepSources sweeps);
bool sweep_table_read(const HdfFile *hdf, Arena *arena, SweepSources *sweeps);
