#include "readers/registry.h"

#include "base/name_table.h"
#include "readers/hdf5_reader.h"
#include "readers/npy_reader.h"
#include "readers/text_reader.h"

#include <stdio.h>
#include <sys/stat.h>

typedef struct {
    const char *name;
    const char *magic;                      // These are the file's first bytes.
    bool (*matches_file)(const char *path); // This is for a format without them.
    bool (*read_observations)(Arena *arena, const ReaderSpec *spec, Observations *observations, Error *error);
    const char *conversion_advice; // This is for a format that is only recognised.
} FileFormat;

// The first row that matches applies. A file that matches none is text.
static const FileFormat binary_formats[] = {
    {.name = "HDF5",
     .matches_file = hdf5_reader_matches_file,
     .read_observations = hdf5_reader_read_observations},
    {.name = "NumPy .npy", .magic = NPY_MAGIC, .read_observations = npy_reader_read_observations},
    {.name = "NumPy .npz", .magic = "PK\x03\x04", .read_observations = npz_reader_read_observations},
    {.name = "MATLAB v5",
     .magic = "MATLAB 5.0 MAT-file",
     .conversion_advice =
         "save it with the option -v7.3 in MATLAB, or convert it with scipy.io.loadmat and numpy.savez"},
    {.name = "Excel 97",
     .magic = "\xd0\xcf\x11\xe0",
     .conversion_advice = "save the workbook as CSV in UTF-8"},
    {.name = "gzip", .magic = "\x1f\x8b", .conversion_advice = "decompress it with gunzip"},
    {.name = "Parquet",
     .magic = "PAR1\x15",
     .conversion_advice = "convert it with pandas.read_parquet and to_csv"},
};

// Returns null for text. A pipe can be read only once, so it is not probed.
static const FileFormat *find_binary_format(const char *path) {
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : nullptr;
    if (!stream)
        return nullptr;
    char start[32] = {};
    size_t size = fread(start, 1, sizeof start, stream);
    fclose(stream);
    for (const FileFormat *format = binary_formats; format < binary_formats + COUNT_OF(binary_formats);
         format++)
        if (format->magic
                ? size >= strlen(format->magic) && memcmp(start, format->magic, strlen(format->magic)) == 0
                : format->matches_file(path))
            return format;
    return nullptr;
}

bool observations_read(Arena *arena, const ReaderSpec *spec, Observations *observations, Error *error) {
    ReaderSpec expanded = *spec;
    expanded.path = reader_expand_path(arena, spec->path);
    const FileFormat *format = find_binary_format(expanded.path);
    if (!format)
        return text_reader_read_observations(arena, &expanded, observations, error);
    return format->read_observations ? format->read_observations(arena, &expanded, observations, error)
                                     : error_set_input(error, "the %s format is not supported; %s",
                                                       format->name, format->conversion_advice);
}
