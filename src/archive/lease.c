#include "archive/lease.h"

#include "base/clock.h"
#include "io/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// The clocks of two hosts may differ, so even a stale lease is polled for MIN_WAIT_SECONDS.
static constexpr double HEARTBEAT_SECONDS = 0.5;
static constexpr double MIN_WAIT_SECONDS = 3;
static constexpr double EXPIRY_SECONDS = 60;
static constexpr double POLL_SECONDS = 0.05;
static constexpr double READ_TIMEOUT_SECONDS = 30;

// The lease file has one line: "PID HOST PID-NAMESPACE UNIX-TIME".
typedef struct {
    char line[512];
    double modified_unix_seconds;
} LeaseRecord;

struct Lease {
    const char *path, *line;
    int descriptor;
    atomic_bool needs_validation;
    pthread_t heartbeat_thread;
    sem_t released;
};

static const char *format_lease_path(Arena *arena, const char *archive_path) {
    return arena_printf(arena, "%s.lease", archive_path);
}

// Reopening the file makes an NFS client revalidate its cache.
static bool read_lease_record(const char *path, LeaseRecord *record) {
    *record = (LeaseRecord){};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat status = {};
    bool ok = read(descriptor, record->line, sizeof record->line - 1) >= 0 && fstat(descriptor, &status) == 0;
    int error_number = ok ? 0 : errno;
    close(descriptor);
    errno = error_number;
    record->modified_unix_seconds = (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec;
    return ok;
}

// Like read_lease_record, but retries any error other than ENOENT for READ_TIMEOUT_SECONDS.
static bool read_lease_record_with_retries(const char *path, LeaseRecord *record) {
    double deadline_seconds = clock_get_monotonic_seconds() + READ_TIMEOUT_SECONDS;
    while (!read_lease_record(path, record)) {
        int error_number = errno;
        if (error_number == ENOENT || clock_get_monotonic_seconds() > deadline_seconds) {
            errno = error_number;
            return false;
        }
        clock_sleep(POLL_SECONDS);
    }
    return true;
}

// Returns the host and PID namespace of this process. Containers can share a host name but not their PIDs.
static const char *format_pid_scope(Arena *arena) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    struct stat pid_namespace = {};
    stat("/proc/self/ns/pid", &pid_namespace);
    return arena_printf(arena, " %s %ju ", host, (uintmax_t)pid_namespace.st_ino);
}

// A dead process keeps its PID until its parent waits for it.
static bool is_zombie(Arena *arena, long pid) {
    LeaseRecord process_status;
    const char *name_end = read_lease_record(arena_printf(arena, "/proc/%ld/stat", pid), &process_status)
                               ? strrchr(process_status.line, ')')
                               : nullptr;
    return name_end && strncmp(name_end, ") Z", 3) == 0;
}

static bool is_known_dead(Arena *arena, const LeaseRecord *record) {
    char *rest = nullptr;
    long pid = strtol(record->line, &rest, 10);
    const char *pid_scope = format_pid_scope(arena);
    if (pid <= 0 || strncmp(rest, pid_scope, strlen(pid_scope)) != 0)
        return false;
    return pid == getpid() || (kill((pid_t)pid, 0) != 0 && errno == ESRCH) || is_zombie(arena, pid);
}

// A line without a newline means that its writer died while writing it.
static bool is_stale(const LeaseRecord *record) {
    return !strchr(record->line, '\n') ||
           clock_get_unix_seconds() - record->modified_unix_seconds > EXPIRY_SECONDS;
}

static const char *format_holder(Arena *arena, const LeaseRecord *record) {
    StringList fields = string_split(arena, record->line, " ");
    return fields.count < 2 ? "an unknown process"
                            : arena_printf(arena, "process %s on %s", fields.items[0], fields.items[1]);
}

const char *lease_find_holder(Arena *arena, const char *archive_path) {
    const char *resolved = path_resolve(arena, archive_path);
    LeaseRecord record;
    if (!resolved || !read_lease_record(format_lease_path(arena, resolved), &record))
        return nullptr;
    return is_known_dead(arena, &record) || is_stale(&record) ? nullptr : format_holder(arena, &record);
}

// Polls the lease at `path`. Returns true once it is released or stale, false if its holder is alive.
static bool wait_for_lease_expiry(Arena *arena, const char *path, const TaskControl *control, Error *error) {
    LeaseRecord initial_record, record;
    bool was_logged = false;
    double start_seconds = clock_get_monotonic_seconds();
    for (read_lease_record_with_retries(path, &initial_record); read_lease_record_with_retries(path, &record);
         clock_sleep(POLL_SECONDS)) {
        double elapsed_seconds = clock_get_monotonic_seconds() - start_seconds;
        if (is_known_dead(arena, &record) ||
            elapsed_seconds > (is_stale(&record) ? MIN_WAIT_SECONDS : EXPIRY_SECONDS))
            return unlink(path) == 0 || errno == ENOENT || error_set_file(error, "remove", path);
        if (record.modified_unix_seconds != initial_record.modified_unix_seconds || *control->stop)
            return error_set_failure(error, "another symsweep (%s) is writing this archive and holds %s",
                                     format_holder(arena, &record), path);
        if (elapsed_seconds > MIN_WAIT_SECONDS && !was_logged) {
            control->log_message("no heartbeat from %s for %.0f s; waiting up to %.0f s for %s to expire",
                                 format_holder(arena, &record), MIN_WAIT_SECONDS, EXPIRY_SECONDS, path);
            was_logged = true;
        }
    }
    return errno == ENOENT || error_set_file(error, "read", path);
}

// The heartbeat has its own thread, so that the lease does not expire during a long compaction.
static void *run_heartbeat(void *context) {
    Lease *lease = context;
    for (;;) {
        struct timespec deadline = clock_make_timespec(clock_get_unix_seconds() + HEARTBEAT_SECONDS);
        if (sem_timedwait(&lease->released, &deadline) == 0)
            return nullptr;
        futimens(lease->descriptor, nullptr);
        LeaseRecord record;
        lease->needs_validation =
            !read_lease_record(lease->path, &record) || !string_equals(record.line, lease->line);
    }
}

static bool start_heartbeat(Lease *lease) {
    if (!file_write(lease->descriptor, lease->line, strlen(lease->line)))
        return false;
    sem_init(&lease->released, 0, 0);
    errno = pthread_create(&lease->heartbeat_thread, nullptr, run_heartbeat, lease);
    return errno == 0;
}

Lease *lease_acquire(Arena *arena, const char *archive_path, const TaskControl *control, Error *error) {
    Lease *lease = ARENA_NEW(arena, Lease, 1);
    lease->path = format_lease_path(arena, archive_path);
    lease->line =
        arena_printf(arena, "%ld%s%.6f\n", (long)getpid(), format_pid_scope(arena), clock_get_unix_seconds());
    while ((lease->descriptor = open(lease->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) < 0) {
        if (errno != EEXIST) {
            bool is_disk_full = errno == ENOSPC || errno == EDQUOT;
            error_set_file(error, "create the lease file of", archive_path);
            error->kind = is_disk_full ? ERROR_FAILURE : ERROR_INPUT;
            return nullptr;
        }
        if (!wait_for_lease_expiry(arena, lease->path, control, error))
            return nullptr;
    }
    if (start_heartbeat(lease))
        return lease;
    error_set_file(error, "write", lease->path);
    unlink(lease->path);
    close(lease->descriptor);
    return nullptr;
}

bool lease_validate(const Lease *lease, Error *error) {
    LeaseRecord record;
    if (!read_lease_record_with_retries(lease->path, &record) && errno != ENOENT)
        return error_set_file(error, "read", lease->path);
    return string_equals(record.line, lease->line) ||
           error_set_failure(error, "another writer has taken over the lease %s", lease->path);
}

bool lease_is_held_cached(const Lease *lease) {
    return !lease->needs_validation;
}

void lease_release(Lease *lease) {
    sem_post(&lease->released);
    pthread_join(lease->heartbeat_thread, nullptr);
    sem_destroy(&lease->released);
    close(lease->descriptor);
    if (lease_validate(lease, &(Error){}))
        unlink(lease->path);
}
