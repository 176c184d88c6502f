// Reads the canonical value of the key `constants`, such as "a=1 k=-0.5".
#pragma once

#include "base/string_set.h"

// Returns the value of the constant `name`, or "" if there is none.
const char *constants_get_value(Arena *arena, const char *constants, const char *name);
// Adds the name of each constant in `constants` to `names`.
void constants_add_names(Arena *arena, const char *constants, StringSet *names);
