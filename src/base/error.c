#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void format_error(Error *error, ErrorKind kind, const char *format, va_list arguments) {
    error->kind = kind;
    error->key = nullptr;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

bool error_set_input(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_error(error, ERROR_INPUT, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_failure(Error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    format_error(error, ERROR_FAILURE, format, arguments);
    va_end(arguments);
    return false;
}

bool error_set_key(Error *error, const char *key) {
    error->key = key;
    return false;
}

bool error_add_context(Error *error, const char *format, ...) {
    Error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    format_error(error, cause.kind, format, arguments);
    va_end(arguments);
    error->key = cause.key;
    size_t length = strlen(error->message);
    snprintf(error->message + length, sizeof error->message - length, ": %s", cause.message);
    return false;
}
