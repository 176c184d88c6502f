// The key init_from: the parameters of a stored run become an attachment of the plan.
#pragma once

#include "plan/input_files.h"

// If KEY_INIT_FROM is set in the resolved `key_values`, reads those parameters and sets KEY_INIT_HASH. Fails
// unless they fit the model.
[[nodiscard]] bool initial_parameters_attach(InputFiles *files, const char **key_values, Error *error);
