#include "sweep/subprocess.h"

#include "base/task_control.h"
#include "io/files.h"
#include "mpi/communicator.h"
#include "sweep/heartbeat.h"
#include "sweep/job.h"
#include "sweep/job_codec.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// In the subprocess, this is a pipe that carries each report after its size.
static constexpr int REPORT_DESCRIPTOR = 3;

static bool read_entire_file(Arena *arena, int descriptor, Bytes *bytes) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    char *data = ARENA_NEW(arena, char, (size_t)status.st_size);
    *bytes = (Bytes){data, (size_t)status.st_size};
    return file_read_at(descriptor, data, bytes->size, 0);
}

static void write_report(void *, Arena arena, Bytes report) {
    if (file_write(REPORT_DESCRIPTOR, &report.size, sizeof report.size))
        file_write(REPORT_DESCRIPTOR, report.data, report.size);
    arena_free(&arena);
}

bool subprocess_serve_job(Arena *arena, const atomic_bool *stop, Error *error) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    Bytes job;
    if (!read_entire_file(arena, STDIN_FILENO, &job))
        return error_set_file(error, "read", "the job from standard input");
    Arena work_arena = {};
    Bytes result = job_execute(&work_arena, job, &(JobControl){.stop = stop, .send_report = write_report});
    bool ok = file_write(STDOUT_FILENO, result.data, result.size);
    arena_free(&work_arena);
    return ok || error_set_file(error, "write", "the result to standard output");
}

typedef struct {
    Arena *arena;
    Bytes job, result;
    const JobControl *control;
    int input_descriptor, output_descriptor; // Both refer to in-memory files.
    int report_pipe[2];
    bool has_reported;
} SubprocessContext;

// This uses posix_spawn, because fork is unsafe in an MPI process on some networks.
static bool spawn_subprocess(const SubprocessContext *subprocess, pid_t *pid) {
    if (subprocess->input_descriptor < 0 || subprocess->output_descriptor < 0 ||
        subprocess->report_pipe[0] < 0 ||
        !file_write(subprocess->input_descriptor, subprocess->job.data, subprocess->job.size))
        return false;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, subprocess->input_descriptor, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, subprocess->output_descriptor, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, subprocess->report_pipe[1], REPORT_DESCRIPTOR);
    char *const arguments[] = {"symsweep", "run", "--" ISOLATED_OPTION, nullptr};
    int error_number = posix_spawn(pid, "/proc/self/exe", &actions, nullptr, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = error_number;
    return !error_number;
}

static bool read_from_pipe(int descriptor, void *data, size_t size) {
    for (size_t read_bytes = 0; read_bytes < size;) {
        ssize_t count = read(descriptor, (char *)data + read_bytes, size - read_bytes);
        if (count <= 0)
            return false;
        read_bytes += (size_t)count;
    }
    return true;
}

// Forwards a report if one is in the pipe, and returns whether it was complete.
static bool forward_report(SubprocessContext *subprocess) {
    int descriptor = subprocess->report_pipe[0];
    size_t size = 0;
    if (poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) <= 0 ||
        !read_from_pipe(descriptor, &size, sizeof size))
        return false;
    Arena arena = {};
    char *data = ARENA_NEW(&arena, char, size);
    if (!read_from_pipe(descriptor, data, size)) {
        arena_free(&arena);
        return false;
    }
    subprocess->control->send_report(subprocess->control->context, arena, (Bytes){data, size});
    subprocess->has_reported = true;
    return true;
}

// Sets the wait `status` of the process `pid`. Returns false if the process had to be killed because it hung.
static bool wait_for_subprocess(SubprocessContext *subprocess, pid_t pid, int *status) {
    clockid_t cpu_clock = 0;
    clock_getcpuclockid(pid, &cpu_clock);
    struct timespec cpu_time = {};
    int blocked_interval_count = 0;
    double start_seconds = clock_get_monotonic_seconds(), interval_start_seconds = start_seconds;
    while (waitpid(pid, status, WNOHANG) == 0) {
        if (heartbeat_is_due(&interval_start_seconds))
            blocked_interval_count =
                heartbeat_update_cpu_time(cpu_clock, &cpu_time) ? 0 : blocked_interval_count + 1;
        bool should_stop = is_stopped(subprocess->control->stop);
        if (should_stop && subprocess->has_reported) // It then sends a checkpoint and exits.
            kill(pid, SIGUSR1);
        if ((should_stop && !subprocess->has_reported) || blocked_interval_count > HANG_TIMEOUT_INTERVALS) {
            kill(pid, SIGKILL);
            // If the process cannot be killed, this thread blocks here, which the master detects.
            waitpid(pid, status, 0);
            break;
        }
        if (!forward_report(subprocess))
            clock_sleep(communicator_get_poll_seconds(clock_get_monotonic_seconds() - start_seconds));
    }
    while (forward_report(subprocess)) {
    }
    return blocked_interval_count <= HANG_TIMEOUT_INTERVALS;
}

static bool run_subprocess(void *context, Error *error) {
    SubprocessContext *subprocess = context;
    pid_t pid = 0;
    bool is_spawned = spawn_subprocess(subprocess, &pid) || error_set_file(error, "start", "the subprocess");
    close(subprocess->report_pipe[1]); // A read then fails if the subprocess dies during a report.
    if (!is_spawned)
        return false;
    int status = 0;
    if (!wait_for_subprocess(subprocess, pid, &status))
        return error_set_failure(error, "the subprocess used no CPU time for %.0f s, and was killed",
                                 HANG_TIMEOUT_INTERVALS * HEARTBEAT_SECONDS);
    int signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (*subprocess->control->stop || signal_number == SIGINT || signal_number == SIGTERM ||
        signal_number == SIGUSR1 || signal_number == SIGHUP) {
        subprocess->result = job_result_encode_stop();
        return true;
    }
    if (signal_number)
        return error_set_failure(error, "the subprocess was terminated by signal %d (%s)%s", signal_number,
                                 strsignal(signal_number),
                                 signal_number == SIGKILL ? ", probably because it ran out of memory" : "");
    if (WEXITSTATUS(status))
        return error_set_failure(error, "the subprocess exited with status %d", WEXITSTATUS(status));
    return read_entire_file(subprocess->arena, subprocess->output_descriptor, &subprocess->result) ||
           error_set_file(error, "read", "the result of the subprocess");
}

Bytes subprocess_execute_job(Arena *arena, Bytes job, const JobControl *control) {
    SubprocessContext subprocess = {.arena = arena, .job = job, .control = control};
    subprocess.input_descriptor = memfd_create("job", MFD_CLOEXEC);
    subprocess.output_descriptor = memfd_create("result", MFD_CLOEXEC);
    if (pipe2(subprocess.report_pipe, O_CLOEXEC) != 0)
        subprocess.report_pipe[0] = subprocess.report_pipe[1] = -1;
    Error error;
    bool has_result = arena_run_guarded(run_subprocess, &subprocess, &error);
    close(subprocess.input_descriptor);
    close(subprocess.output_descriptor);
    close(subprocess.report_pipe[0]);
    return has_result ? subprocess.result : job_result_encode_failure(arena, error.message);
}
