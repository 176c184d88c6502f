// The identity of this build. cmake/BuildInfo.cmake writes the definitions.
#pragma once

extern const char build_version[], build_commit[];
// A hash of the sources, the compiler and its flags. All ranks of a sweep must have the same one.
extern const char build_fingerprint[];
