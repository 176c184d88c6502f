// Errors travel as values: a function that can fail returns false and fills the caller's Error.
#pragma once

// The values are the program's exit statuses.
typedef enum { ERROR_NONE = 0, ERROR_FAILURE = 1, ERROR_INPUT = 2 } ErrorKind;

typedef struct {
    ErrorKind kind;
    const char *key; // The static name of the sweep key that `message` already cites, or null.
    char message[1024];
} Error;

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

// Each returns false, so that `return error_set_input(...)` ends a failing function.
bool error_set_input(Error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_set_failure(Error *error, const char *format, ...) PRINTF_LIKE(2);
// Prefixes the message with the formatted location and a colon.
bool error_add_context(Error *error, const char *format, ...) PRINTF_LIKE(2);
// Records that the message cites `key`, which must be a static string.
bool error_set_key(Error *error, const char *key);
