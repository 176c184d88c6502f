// The value of the key `terms`: expressions that are separated by semicolons, each with an optional name.
#pragma once

#include "base/arena.h"
#include "base/strings.h"

// Returns the canonical form of `text`, in which the terms are sorted and stand alone, or null on an error.
// Names are replaced by their definitions, and those in `constants` ("a=1 k=2") by their values. If the last
// statement has no name, as in a Hamiltonian, a definition that is used is not itself a term.
[[nodiscard]] const char *user_terms_canonicalise(Arena *arena, const char *text, const char *constants,
                                                  Error *error);

// Returns the names of the `constants` that user_terms_canonicalise substitutes into `text`.
StringList user_terms_find_constants(Arena *arena, const char *text, const char *constants);
