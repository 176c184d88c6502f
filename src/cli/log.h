// Messages and the status line, on standard error.
#pragma once

#include "base/error.h"

// Writes one line, and erases the status line if one is shown.
void log_message(const char *format, ...) PRINTF_LIKE(1);
// Shows `line` as the terminal's last line until the next call of either function. An empty `line` erases it.
void log_set_status_line(const char *line);
