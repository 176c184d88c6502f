#include "cli/signals.h"

#include "base/clock.h"
#include "cli/log.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_bool should_stop, was_interrupted, was_terminated;

static void handle_signal(int signal_number) {
    if (signal_number == SIGINT && atomic_exchange(&was_interrupted, true))
        _exit(STATUS_STOPPED);
    if (signal_number == SIGTERM)
        was_terminated = true;
    should_stop = true;
}

TaskControl signals_create_passive_control() {
    return (TaskControl){.stop = &should_stop, .log_message = log_message, .terminate = &was_terminated};
}

TaskControl signals_install_handlers() {
    struct sigaction action = {.sa_handler = handle_signal, .sa_flags = SA_RESTART}, hangup_action;
    sigaction(SIGUSR1, &action, nullptr);
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGINT, &action, nullptr);
    // A SIGHUP that is ignored, as under nohup, remains ignored.
    if (sigaction(SIGHUP, nullptr, &hangup_action) == 0 && hangup_action.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, nullptr);
    signal(SIGXFSZ, SIG_IGN); // A file size limit then causes a write error, as a full disk does.
    signal(SIGPIPE, SIG_IGN); // A sweep continues after the reader of its log has exited.
    return signals_create_passive_control();
}

void signals_schedule_stop(double seconds) {
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = handle_signal, .sa_flags = SA_RESTART}, nullptr);
    struct timespec delay = clock_make_timespec(seconds + 2e-6); // A delay of 0 would disarm the timer.
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {delay.tv_sec, delay.tv_nsec / 1000}}, nullptr);
}
