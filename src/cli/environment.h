#pragma once

#include "base/arena.h"

// OpenBLAS and libm select their kernels when they are loaded. If SYMSWEEP_ISA is set and the environment
// does not yet select the matching kernels, this executes the program again with one that does, and returns
// only on failure.
[[nodiscard]] bool environment_apply_instruction_set(Arena *arena, const char **argv, Error *error);
