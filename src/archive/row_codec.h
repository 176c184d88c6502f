// A summary row as bytes, alone or with its arrays. Journals and messages between ranks share the encoding.
#pragma once

#include "archive/array_group.h"
#include "base/array.h"
#include "base/serialise.h"
#include "base/string_set.h"

Bytes row_encode(Arena *arena, const SummaryRow *row);
// Returns false if `bytes` are malformed; the ids are not validated. The strings of `row` point into `bytes`.
// `columns` comes from column_create_name_set. Other columns are skipped, and `*unknown_column` names one.
bool row_decode(Arena *arena, const StringSet *columns, Bytes bytes, SummaryRow *row,
                const char **unknown_column);

Bytes row_encode_with_arrays(Arena *arena, const SummaryRow *row, const ArrayList groups[ARRAY_GROUP_COUNT]);
// Returns false if `bytes` are malformed. `groups` point into `bytes`, and array_list_decode decodes each.
bool row_decode_with_arrays(Arena *arena, Bytes bytes, SummaryRow *row, Bytes groups[ARRAY_GROUP_COUNT]);
