// Signal handling for the commands that write an archive.
#pragma once

#include "base/task_control.h"

// The exit status after a stop signal: EX_TEMPFAIL, since the same command resumes the work.
constexpr int STATUS_STOPPED = 75;

// After this call, SIGUSR1, SIGTERM, SIGHUP and SIGINT set the stop flag, and a second SIGINT exits at once.
TaskControl signals_install_handlers();
// Sets the stop flag once `seconds` have elapsed.
void signals_schedule_stop(double seconds);
// Installs no handler, so the stop flag is never set. It is for commands that have nothing to save.
TaskControl signals_create_passive_control();
