#include "cli/log.h"

#include <stdarg.h>
#include <stdio.h>

// The status line ends with a newline, because mpirun may forward only complete lines.
static constexpr char ERASE_PREVIOUS_LINE[] = "\033[A\r\033[K";

static bool has_status_line;

void log_message(const char *format, ...) {
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s\n", has_status_line ? ERASE_PREVIOUS_LINE : "", line);
    has_status_line = false;
}

void log_set_status_line(const char *line) {
    fprintf(stderr, "%s%s%s", has_status_line ? ERASE_PREVIOUS_LINE : "", line, *line ? "\n" : "");
    has_status_line = *line != '\0';
}
