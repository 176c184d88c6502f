// Lookup of a name in a table, with a suggestion when it is missing.
#pragma once

#include "base/error.h"

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

// A table of structs that start with `const char *name`, or of plain strings.
typedef struct {
    const void *rows;
    size_t count, stride;
} NameTable;
#define NAME_TABLE(table) ((NameTable){table, COUNT_OF(table), sizeof *(table)})

const char *name_table_get_name(NameTable table, size_t row);
// Returns the index of the row called `name`, in any letter case, or -1.
int name_table_find(NameTable table, const char *name);
// Like name_table_find, but a missing name is the input error "unknown <category> 'name'; did you mean
// '...'?".
[[nodiscard]] int name_table_lookup(NameTable table, const char *name, const char *category, Error *error);
