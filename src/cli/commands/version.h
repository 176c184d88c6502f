// Implements `symsweep --version`.
#pragma once

#include "base/error.h"

// Prints the versions of this build and its libraries, and the selected instruction set.
[[nodiscard]] bool version_print(Error *error);
