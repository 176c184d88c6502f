// The syntax of the key `hidden`: layer sizes separated by x, as in 20x10.
#pragma once

#include "base/parameter_layout.h"

[[nodiscard]] bool hidden_sizes_parse(const char *string, HiddenSizes *hidden, Error *error);
const char *hidden_sizes_format(Arena *arena, const HiddenSizes *hidden);
