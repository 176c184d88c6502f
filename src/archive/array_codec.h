// Lists of arrays as bytes: the body of a journal record, and the bulk of a message between ranks.
#pragma once

#include "base/array.h"
#include "base/serialise.h"

Bytes array_list_encode(Arena *arena, ArrayList arrays);
// Appends the bytes that array_list_encode would return to `encoder`.
void array_list_append_encoded(Encoder *encoder, ArrayList arrays);
size_t array_list_get_encoded_bytes(ArrayList arrays);
// Returns false if `bytes` are malformed. Strings point into `bytes`; values are copied to `arena`.
bool array_list_decode(Arena *arena, Bytes bytes, ArrayList *arrays);
