// The format is specified in the documentation of numpy.lib.format.
#include "readers/npy_reader.h"

#include "readers/array_layout.h"
#include "readers/cells.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <zip.h>

static constexpr size_t MAX_HEADER_BYTES = 1 << 16;
static constexpr size_t CHUNK_BYTES = 1 << 14;

#define NPY_SUFFIX ".npy"

// A .npy file, or a member of a .npz file.
typedef struct {
    FILE *file;
    zip_file_t *member;
    size_t remaining_bytes;
} NpyStream;

typedef struct {
    char kind; // It is f for a float, u for an unsigned integer, and i for a signed one or a time.
    size_t size;
    bool is_big_endian;
} NpyType;

static bool read_bytes(NpyStream *stream, void *bytes, size_t size) {
    if (size > stream->remaining_bytes)
        return false;
    stream->remaining_bytes -= size;
    return stream->file ? fread(bytes, 1, size, stream->file) == size
                        : zip_fread(stream->member, bytes, size) == (zip_int64_t)size;
}

static uint64_t decode_unsigned(const unsigned char *bytes, size_t size, bool is_big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[is_big_endian ? i : size - 1 - i];
    return value;
}

// Returns the header, which is the text of a Python dictionary, or null.
static const char *read_header(Arena *arena, NpyStream *stream) {
    unsigned char prefix[sizeof NPY_MAGIC + 1], length_bytes[4];
    if (!read_bytes(stream, prefix, sizeof prefix) || memcmp(prefix, NPY_MAGIC, strlen(NPY_MAGIC)) != 0)
        return nullptr;
    int version = prefix[strlen(NPY_MAGIC)];
    size_t length_size = version == 1 ? 2 : 4;
    if (version < 1 || version > 3 || !read_bytes(stream, length_bytes, length_size))
        return nullptr;
    size_t length = decode_unsigned(length_bytes, length_size, false);
    char *header = length <= MAX_HEADER_BYTES ? ARENA_NEW(arena, char, length + 1) : nullptr;
    return header && read_bytes(stream, header, length) ? header : nullptr;
}

// Returns the text of the dictionary's value for `key`, up to the end of `header`, or "".
static const char *get_header_value(const char *header, const char *key) {
    const char *start = strstr(header, key), *colon = start ? strchr(start, ':') : nullptr;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool parse_type(const char *descr, NpyType *type) {
    if (strlen(descr) < 5 || !strchr("'\"", descr[0]) || !strchr("<>|", descr[1]) ||
        !strchr("fiuMm", descr[2]) || !strchr("1248", descr[3]) || isdigit((unsigned char)descr[4]))
        return false;
    *type = (NpyType){.kind = (char)(tolower((unsigned char)descr[2]) == 'm' ? 'i' : descr[2]),
                      .size = (size_t)(descr[3] - '0'),
                      .is_big_endian = descr[1] == '>'};
    return type->kind != 'f' || type->size >= sizeof(float);
}

// Python 2 wrote an L after each length.
static bool parse_shape(const char *tuple, Array *array) {
    if (*tuple++ != '(')
        return false;
    for (array->rank = 0; isdigit((unsigned char)*tuple) && array->rank < ARRAY_MAX_RANK;) {
        char *end = nullptr;
        array->shape[array->rank++] = strtoull(tuple, &end, 10);
        tuple = end + strspn(end, "L, ");
    }
    return *tuple == ')';
}

// An integer is stored as the bits of an int64_t, for array_file_convert_integers.
static void decode_value(const unsigned char *bytes, NpyType type, double *value) {
    uint64_t bits = decode_unsigned(bytes, type.size, type.is_big_endian),
             sign_bit = (uint64_t)1 << (8 * type.size - 1);
    if (type.kind == 'f' && type.size == sizeof(float)) {
        float single = 0;
        memcpy(&single, &(uint32_t){(uint32_t)bits}, sizeof single);
        *value = single;
        return;
    }
    if (type.kind == 'i')
        bits = (bits ^ sign_bit) - sign_bit;
    else if (type.kind == 'u' && bits > INT64_MAX)
        bits = INT64_MAX;
    memcpy(value, &bits, sizeof bits);
}

static bool read_values(Arena *arena, NpyStream *stream, NpyType type, Array *array) {
    size_t count = array_get_size(array), chunk_capacity = CHUNK_BYTES / type.size;
    if (count * type.size > stream->remaining_bytes)
        return false;
    array->values = ARENA_NEW(arena, double, count);
    for (size_t offset = 0; offset < count; offset += chunk_capacity) {
        unsigned char chunk[CHUNK_BYTES];
        size_t chunk_count = count - offset < chunk_capacity ? count - offset : chunk_capacity;
        if (!read_bytes(stream, chunk, chunk_count * type.size))
            return false;
        for (size_t i = 0; i < chunk_count; i++)
            decode_value(chunk + i * type.size, type, &array->values[offset + i]);
    }
    if (type.kind != 'f')
        array_file_convert_integers(array);
    return true;
}

static bool npy_read_array(void *context, Arena *arena, StoredArray *stored, Error *error) {
    NpyStream *stream = context;
    Array *array = &stored->array;
    EscapedCell name = cell_escape(array->name);
    const char *header = read_header(arena, stream);
    const char *order = header ? get_header_value(header, "fortran_order") : "";
    stored->is_column_major = strncmp(order, "True", strlen("True")) == 0;
    if (!stored->is_column_major && strncmp(order, "False", strlen("False")) != 0)
        return error_set_input(error, "'%s' has an invalid .npy header", name.string);
    NpyType type;
    const char *descr = get_header_value(header, "descr");
    if (!parse_type(descr, &type))
        return error_set_input(
            error, "'%s' has the unsupported dtype %s; save a plain array of float64, float32 or integers",
            name.string, cell_escape(string_trim(arena, descr, strcspn(descr, ","))).string);
    if (!parse_shape(get_header_value(header, "shape"), array))
        return error_set_input(error, "'%s' is not an array of at most %d axes", name.string, ARRAY_MAX_RANK);
    return array_file_validate_size(array, error) &&
           (read_values(arena, stream, type, array) ||
            error_set_input(error, "cannot read the values of %s; the file is truncated or corrupt",
                            stored_array_format(arena, stored)));
}

bool npy_reader_read_observations(Arena *arena, const ReaderSpec *spec, Observations *observations,
                                  Error *error) {
    NpyStream stream = {.file = fopen(spec->path, "rb")};
    if (!stream.file)
        return error_set_input(error, "cannot open the file: %s", strerror(errno));
    struct stat status = {};
    fstat(fileno(stream.file), &status);
    stream.remaining_bytes = (size_t)status.st_size;
    ArrayFile file = {.names = {(const char *[]){"x"}, 1}, .context = &stream, .read_array = npy_read_array};
    bool ok = array_layout_read_observations(arena, &file, spec, observations, error);
    fclose(stream.file);
    return ok;
}

// libzip verifies a member's checksum when a read reaches its end.
static bool has_valid_checksum(NpyStream *stream) {
    unsigned char chunk[CHUNK_BYTES];
    return zip_fread(stream->member, chunk, sizeof chunk) == 0;
}

static bool npz_read_array(void *context, Arena *arena, StoredArray *stored, Error *error) {
    zip_t *archive = context;
    const char *member_name = arena_printf(arena, "%s" NPY_SUFFIX, stored->array.name);
    zip_stat_t status;
    NpyStream stream = {.member = zip_stat(archive, member_name, 0, &status) == 0
                                      ? zip_fopen(archive, member_name, 0)
                                      : nullptr};
    if (!stream.member)
        return error_set_input(error, "cannot read '%s': %s", cell_escape(member_name).string,
                               zip_strerror(archive));
    stream.remaining_bytes = status.size;
    bool ok = npy_read_array(&stream, arena, stored, error) &&
              (has_valid_checksum(&stream) ||
               error_set_input(error, "'%s' has a wrong checksum or size; the file is corrupt",
                               cell_escape(member_name).string));
    zip_fclose(stream.member);
    return ok;
}

bool npz_reader_read_observations(Arena *arena, const ReaderSpec *spec, Observations *observations,
                                  Error *error) {
    int error_code = 0;
    zip_t *archive = zip_open(spec->path, ZIP_RDONLY, &error_code);
    if (!archive) {
        zip_error_t cause;
        zip_error_init_with_code(&cause, error_code);
        error_set_input(error, "cannot open the file as a ZIP archive: %s", zip_error_strerror(&cause));
        zip_error_fini(&cause);
        return false;
    }
    ArrayFile file = {.context = archive, .read_array = npz_read_array};
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
        const char *name = zip_get_name(archive, (zip_uint64_t)i, 0),
                   *suffix = name ? strrchr(name, '.') : nullptr;
        if (suffix && string_equals(suffix, NPY_SUFFIX))
            *ARENA_PUSH(arena, file.names.items, file.names.count) =
                arena_printf(arena, "%.*s", (int)(suffix - name), name);
    }
    bool ok = file.names.count > 0
                  ? array_layout_read_observations(arena, &file, spec, observations, error)
                  : error_set_input(error, "the file is a ZIP archive without .npy arrays, such as a "
                                           "workbook; save the table as CSV in UTF-8");
    zip_discard(archive);
    return ok;
}
