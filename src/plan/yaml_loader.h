// Loading of YAML within the limits on nesting and aliases.
#pragma once

#include "base/arena.h"

#include <yaml.h>

// The caller deletes `document` if this succeeds. Errors start with the path and the line.
[[nodiscard]] bool yaml_loader_load(const char *path, const char *text, size_t size,
                                    yaml_document_t *document, Error *error);

// Returns the name and version of the loaded YAML library.
const char *yaml_loader_format_version(Arena *arena);
