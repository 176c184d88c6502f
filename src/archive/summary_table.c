// /summary has fixed-length strings, which HDF5 reads many times faster than variable-length ones.
// Compression removes their padding. Rows are converted a chunk at a time, which bounds the memory.
#include "archive/columns.h"
#include "archive/hdf5_tables.h"
#include "base/strings.h"

#include <math.h>
#include <string.h>

static constexpr size_t CHUNK_BYTES = 1 << 19;
static constexpr size_t MIN_STORED_CHUNK_BYTES = 8;
static constexpr int CACHE_BITS = 6;

typedef enum { TRANSFER_READ, TRANSFER_WRITE } TransferDirection;

// Formatting a number is slow, and a key has few distinct values, so each column caches its strings.
typedef struct {
    double value;
    const char *string;
} CachedString;

typedef struct {
    int column;
    size_t offset, size;
    CachedString *cache;
} RowField;

typedef struct {
    RowField fields[COLUMN_COUNT];
    int field_count;
    size_t row_bytes, chunk_row_count;
} RowLayout;

static void add_field(RowLayout *layout, int column, size_t size) {
    layout->fields[layout->field_count++] =
        (RowField){.column = column, .offset = layout->row_bytes, .size = size};
    layout->row_bytes += size;
    layout->chunk_row_count = 1 + CHUNK_BYTES / layout->row_bytes;
}

static hid_t create_row_type(const RowLayout *layout) {
    hid_t type = H5Tcreate(H5T_COMPOUND, layout->row_bytes);
    for (int i = 0; i < layout->field_count; i++) {
        const RowField *field = &layout->fields[i];
        Column column = column_get_info(field->column);
        HDF_HANDLE member = column.type == KEY_TYPE_STRING    ? hdf_create_string_type(field->size)
                            : column.type == KEY_TYPE_INTEGER ? H5Tcopy(H5T_NATIVE_INT64)
                                                              : H5Tcopy(H5T_NATIVE_DOUBLE);
        H5Tinsert(type, column.name, field->offset, member);
    }
    return type;
}

static bool transfer_rows(hid_t table, hid_t type, hsize_t first_row, hsize_t count, char *rows,
                          TransferDirection direction) {
    HDF_HANDLE memory_space = H5Screate_simple(1, &count, nullptr);
    HDF_HANDLE file_space = H5Dget_space(table);
    H5Sselect_hyperslab(file_space, H5S_SELECT_SET, &first_row, nullptr, &count, nullptr);
    return (direction == TRANSFER_WRITE
                ? H5Dwrite(table, type, memory_space, file_space, H5P_DEFAULT, rows)
                : H5Dread(table, type, memory_space, file_space, H5P_DEFAULT, rows)) >= 0;
}

static size_t count_chunk_rows(const RowLayout *layout, size_t first_row, size_t count) {
    return count - first_row < layout->chunk_row_count ? count - first_row : layout->chunk_row_count;
}

static RowLayout compute_layout(Summary summary) {
    RowLayout layout = {};
    for (int column = 0; column < COLUMN_COUNT; column++) {
        bool is_string = column_get_info(column).type == KEY_TYPE_STRING;
        size_t size = is_string ? 1 : sizeof(double);
        for (size_t i = 0; is_string && i < summary.count; i++) {
            size_t required_bytes = strlen(row_get_string(&summary.rows[i], column)) + 1;
            size = required_bytes > size ? required_bytes : size;
        }
        add_field(&layout, column, size);
    }
    if (summary.count < layout.chunk_row_count)
        layout.chunk_row_count = summary.count + 1;
    return layout;
}

static void encode_field(const RowField *field, const SummaryRow *row, char *data) {
    KeyType type = column_get_info(field->column).type;
    if (type == KEY_TYPE_STRING)
        strncpy(data, row_get_string(row, field->column), field->size);
    else if (type == KEY_TYPE_INTEGER)
        memcpy(data, &(int64_t){(int64_t)row_get_number(row, field->column)}, sizeof(int64_t));
    else
        memcpy(data, &(double){row_get_number(row, field->column)}, sizeof(double));
}

bool summary_table_write(const HdfFile *hdf, Arena *arena, Summary summary) {
    RowLayout layout = compute_layout(summary);
    HDF_HANDLE type = create_row_type(&layout);
    HDF_HANDLE space = H5Screate_simple(1, &(hsize_t){summary.count}, &(hsize_t){H5S_UNLIMITED});
    HDF_HANDLE properties = H5Pcopy(hdf->dataset_properties);
    H5Pset_chunk(properties, 1, &(hsize_t){layout.chunk_row_count});
    H5Pset_deflate(properties, 1);
    H5Pset_fletcher32(properties);
    if (!hdf_remove(hdf, "summary"))
        return false;
    hid_t table = H5Dcreate2(hdf->file, "summary", type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    char *chunk = arena_allocate(arena, layout.chunk_row_count, layout.row_bytes);
    for (size_t first_row = 0; first_row < summary.count; first_row += layout.chunk_row_count) {
        size_t count = count_chunk_rows(&layout, first_row, summary.count);
        for (size_t i = 0; i < count; i++)
            for (const RowField *field = layout.fields; field < layout.fields + layout.field_count; field++)
                encode_field(field, &summary.rows[first_row + i],
                             chunk + i * layout.row_bytes + field->offset);
        if (!transfer_rows(table, type, first_row, count, chunk, TRANSFER_WRITE))
            return false;
    }
    return H5Dclose(table) >= 0;
}

static RowLayout read_layout(hid_t table, Arena *arena, const StringSet *columns,
                             const char **unknown_column) {
    RowLayout layout = {};
    HDF_HANDLE type = H5Dget_type(table);
    for (int member = 0; member < H5Tget_nmembers(type); member++) {
        char *name = H5Tget_member_name(type, (unsigned)member);
        int column = (int)string_set_find(columns, name);
        if (column == COLUMN_COUNT)
            *unknown_column = arena_printf(arena, "%s", name);
        H5free_memory(name);
        if (column == COLUMN_COUNT || layout.field_count == COLUMN_COUNT)
            continue;
        HDF_HANDLE stored = H5Tget_member_type(type, (unsigned)member);
        bool is_string = column_get_info(column).type == KEY_TYPE_STRING;
        add_field(&layout, column, is_string ? H5Tget_size(stored) : sizeof(double));
        layout.fields[layout.field_count - 1].cache = ARENA_NEW(arena, CachedString, 1 << CACHE_BITS);
    }
    return layout;
}

static const char *format_key_value(Arena *arena, CachedString *cache, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    CachedString *entry = &cache[(bits ^ bits >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    if (!entry->string || entry->value != value)
        *entry = (CachedString){value, string_format_number(arena, value)};
    return entry->string;
}

static bool decode_field(Arena *arena, const RowField *field, const char *data, SummaryRow *row) {
    Column column = column_get_info(field->column);
    if (column.type == KEY_TYPE_STRING) {
        size_t length = strnlen(data, field->size);
        return row_set_string(row, field->column,
                              length ? memcpy(ARENA_NEW(arena, char, length + 1), data, length) : "");
    }
    union {
        int64_t integer;
        double real;
    } stored;
    memcpy(&stored, data, sizeof stored);
    double value = column.type == KEY_TYPE_REAL ? stored.real
                   : stored.integer < 0         ? NAN
                                                : (double)stored.integer;
    if (column.is_measure)
        row_set_measure(row, field->column, value);
    else if (!isnan(value))
        row_set_string(row, field->column, format_key_value(arena, field->cache, value));
    return true;
}

static bool decode_row(Arena *arena, const RowLayout *layout, const char *stored, SummaryRow *row) {
    *row = row_create_empty(arena);
    for (const RowField *field = layout->fields; field < layout->fields + layout->field_count; field++)
        if (!decode_field(arena, field, stored + field->offset, row))
            return false;
    return row_is_valid(row);
}

// HDF5 has no checksum on the index of chunks. With a corrupt filter mask or size, it would skip the filters
// and their checksums, or read outside its buffer.
static bool is_chunk_index_valid(hid_t table, hsize_t row_count) {
    HDF_HANDLE properties = H5Dget_create_plist(table);
    hsize_t chunk_row_count = 0;
    if (H5Pget_layout(properties) != H5D_CHUNKED || H5Pget_chunk(properties, 1, &chunk_row_count) != 1)
        return true;
    for (hsize_t first_row = 0; first_row < row_count; first_row += chunk_row_count) {
        unsigned skipped_filters = 0;
        haddr_t address = 0;
        hsize_t size = 0;
        if (H5Dget_chunk_info_by_coord(table, &first_row, &skipped_filters, &address, &size) < 0 ||
            skipped_filters || size < MIN_STORED_CHUNK_BYTES)
            return false;
    }
    return true;
}

bool summary_table_read(const HdfFile *hdf, Arena *arena, const StringSet *columns, Summary *summary,
                        const char **unknown_column) {
    HDF_HANDLE table = H5Dopen2(hdf->file, "summary", H5P_DEFAULT);
    int64_t row_count = hdf_count_rows(table);
    RowLayout layout = read_layout(table, arena, columns, unknown_column);
    if (row_count < 0 || !layout.field_count || !is_chunk_index_valid(table, (hsize_t)row_count))
        return false;
    HDF_HANDLE type = create_row_type(&layout);
    *summary = (Summary){.rows = ARENA_NEW(arena, SummaryRow, (size_t)row_count), .count = (size_t)row_count};
    char *chunk = arena_allocate(arena, count_chunk_rows(&layout, 0, summary->count), layout.row_bytes);
    for (size_t first_row = 0; first_row < summary->count; first_row += layout.chunk_row_count) {
        size_t count = count_chunk_rows(&layout, first_row, summary->count);
        if (!transfer_rows(table, type, first_row, count, chunk, TRANSFER_READ))
            return false;
        for (size_t i = 0; i < count; i++)
            if (!decode_row(arena, &layout, chunk + i * layout.row_bytes, &summary->rows[first_row + i]))
                return false;
    }
    return true;
}
