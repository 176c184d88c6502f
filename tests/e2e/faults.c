// A preloaded library that injects faults into symsweep. Environment variables select them:
//
//   FAULT_LOG=FILE         appends to FILE each call that modifies an archive in the working directory
//   FAULT_AT=N             injects FAULT at the Nth such call
//   FAULT_CALL=NAME        makes FAULT_AT count only calls of the function NAME
//   FAULT_CHECKPOINTS=1    selects the calls on checkpoints, which are otherwise excluded, and no others
//   FAULT=kill             raises SIGKILL before the call, or after half of the bytes of a `write`
//   FAULT=error            fails the call with EIO
//   FAULT=full             fails the call, and every later one except `unlink`, with ENOSPC
//   FAULT=pause            raises SIGSTOP before the call
//   ALLOCATION=fail|crash  returns null from, or aborts in, any `calloc` of 8 MiB or more
//   FAST_CLOCK=1           multiplies the monotonic clock by 10000
//   STEP_DELAY=N           makes each training step last at least N microseconds
//   STEP_DELAY_UNTIL=FILE  ends that delay once FILE exists
//   READ_FAULT=SUFFIX      fails reads of the files whose path, without any timestamp, ends in SUFFIX
//   READ_FAULT_AT=N        selects the first read that fails, and READ_FAULT_COUNT=N how many do
//   READ_ERRNO=N           sets their errno
//   NO_FALLOCATE=1         fails `fallocate` with errno 524
//   NO_FLOCK=1             fails `flock` with ENOLCK

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static constexpr size_t LARGE_ALLOCATION_BYTES = 8 << 20;
static constexpr int ENOTSUPP = 524; // The kernel returns this code, which no header defines.

// Returns true if the process is symsweep and `variable` equals `expected`; null matches any value.
static bool is_variable_set(const char *variable, const char *expected) {
    const char *actual = getenv(variable);
    return actual && (!expected || strcmp(actual, expected) == 0) &&
           strcmp(program_invocation_short_name, "symsweep") == 0;
}

typedef enum { FAULT_NONE, FAULT_FAIL, FAULT_KILL } FaultAction;

static FaultAction select_path_fault(const char *call, const char *path) {
    static long call_count;
    char working_directory[PATH_MAX];
    if (!getcwd(working_directory, sizeof working_directory) ||
        strncmp(path, working_directory, strlen(working_directory)) != 0 || !strstr(path, ".h5"))
        return FAULT_NONE;
    if (is_variable_set("FAULT_CHECKPOINTS", nullptr) != (strstr(path, ".h5.checkpoints") != nullptr))
        return FAULT_NONE;
    FILE *log = is_variable_set("FAULT_LOG", nullptr) ? fopen(getenv("FAULT_LOG"), "a") : nullptr;
    if (log) {
        fprintf(log, "%s %s\n", call, path + strlen(working_directory));
        fclose(log);
    }
    const char *fault_at = getenv("FAULT_AT");
    if (!fault_at || (is_variable_set("FAULT_CALL", nullptr) && !is_variable_set("FAULT_CALL", call)))
        return FAULT_NONE;
    long calls_since_fault = ++call_count - strtol(fault_at, nullptr, 10);
    if (calls_since_fault == 0 && is_variable_set("FAULT", "pause"))
        raise(SIGSTOP);
    if (calls_since_fault == 0 && is_variable_set("FAULT", "kill"))
        return FAULT_KILL;
    bool is_full = calls_since_fault >= 0 && is_variable_set("FAULT", "full") && strcmp(call, "unlink") != 0;
    errno = is_full ? ENOSPC : EIO;
    return is_full || (calls_since_fault == 0 && is_variable_set("FAULT", "error")) ? FAULT_FAIL : FAULT_NONE;
}

static bool read_descriptor_path(int descriptor, char path[PATH_MAX]) {
    char link_path[64];
    snprintf(link_path, sizeof link_path, "/proc/self/fd/%d", descriptor);
    return readlink(link_path, path, PATH_MAX - 1) >= 0;
}

static long parse_variable(const char *variable) {
    const char *value = getenv(variable);
    return value ? strtol(value, nullptr, 10) : 1;
}

// Read faults apply to any process, so that they reach the library in Python.
static bool should_fail_read(int descriptor) {
    static _Atomic long call_count;
    const char *suffix = getenv("READ_FAULT");
    char path[PATH_MAX] = "";
    const char *match = suffix && read_descriptor_path(descriptor, path) ? strstr(path, suffix) : nullptr;
    if (!match || (match[strlen(suffix)] && match[strlen(suffix)] != '-'))
        return false;
    long calls_since_fault = ++call_count - parse_variable("READ_FAULT_AT");
    if (calls_since_fault < 0 || calls_since_fault >= parse_variable("READ_FAULT_COUNT"))
        return false;
    errno = (int)parse_variable("READ_ERRNO");
    return true;
}

static FaultAction select_descriptor_fault(const char *call, int descriptor) {
    char path[PATH_MAX + 16] = "";
    if (!read_descriptor_path(descriptor, path))
        return FAULT_NONE;
    int flags = fcntl(descriptor, F_GETFL);
    if (flags >= 0 && (flags & O_DIRECTORY))
        snprintf(path + strlen(path), sizeof path - strlen(path), "/.h5-directory");
    return select_path_fault(call, path);
}

// Raises SIGKILL for FAULT_KILL. Returns true if the intercepted call should proceed.
static bool apply_fault(FaultAction fault_action) {
    if (fault_action == FAULT_KILL)
        raise(SIGKILL);
    return fault_action == FAULT_NONE;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
ssize_t write(int descriptor, const void *data, size_t size) {
    FaultAction fault_action = select_descriptor_fault("write", descriptor);
    if (fault_action == FAULT_KILL)
        syscall(SYS_write, descriptor, data, size / 2);
    return apply_fault(fault_action) ? syscall(SYS_write, descriptor, data, size) : -1;
}

ssize_t pwrite(int descriptor, const void *data, size_t size, off_t offset) {
    return apply_fault(select_descriptor_fault("pwrite", descriptor))
               ? syscall(SYS_pwrite64, descriptor, data, size, offset)
               : -1;
}

ssize_t pwrite64(int descriptor, const void *data, size_t size, off64_t offset) {
    return pwrite(descriptor, data, size, offset);
}

int fallocate(int descriptor, int mode, off_t offset, off_t size) {
    errno = ENOTSUPP;
    if (is_variable_set("NO_FALLOCATE", nullptr))
        return -1;
    return apply_fault(select_descriptor_fault("fallocate", descriptor))
               ? (int)syscall(SYS_fallocate, descriptor, mode, offset, size)
               : -1;
}

int fallocate64(int descriptor, int mode, off64_t offset, off64_t size) {
    return fallocate(descriptor, mode, offset, size);
}

ssize_t read(int descriptor, void *data, size_t size) {
    return should_fail_read(descriptor) ? -1 : syscall(SYS_read, descriptor, data, size);
}

ssize_t pread(int descriptor, void *data, size_t size, off_t offset) {
    return should_fail_read(descriptor) ? -1 : syscall(SYS_pread64, descriptor, data, size, offset);
}

ssize_t pread64(int descriptor, void *data, size_t size, off64_t offset) {
    return pread(descriptor, data, size, offset);
}

// The C library does not call `read` through its exported name.
size_t fread(void *data, size_t size, size_t count, FILE *stream) {
    if (!should_fail_read(fileno(stream)))
        return fread_unlocked(data, size, count, stream);
    stream->_flags |= _IO_ERR_SEEN;
    return 0;
}

int fsync(int descriptor) {
    return apply_fault(select_descriptor_fault("fsync", descriptor)) ? (int)syscall(SYS_fsync, descriptor)
                                                                     : -1;
}

int fdatasync(int descriptor) {
    return apply_fault(select_descriptor_fault("fdatasync", descriptor))
               ? (int)syscall(SYS_fdatasync, descriptor)
               : -1;
}

int rename(const char *from, const char *to) {
    return apply_fault(select_path_fault("rename", from)) ? renameat(AT_FDCWD, from, AT_FDCWD, to) : -1;
}

int unlink(const char *path) {
    return apply_fault(select_path_fault("unlink", path)) ? unlinkat(AT_FDCWD, path, 0) : -1;
}

int flock(int descriptor, int operation) {
    errno = ENOLCK;
    return is_variable_set("NO_FLOCK", nullptr) ? -1 : (int)syscall(SYS_flock, descriptor, operation);
}

// A job's thread reads the monotonic clock after each step. The threads of MPI read it from a library.
static bool should_delay_step(const void *return_address) {
    const char *release_path = getenv("STEP_DELAY_UNTIL");
    const void *entry_point = (const void *)getauxval(AT_ENTRY); // NOLINT(performance-no-int-to-ptr)
    Dl_info caller, program;
    return is_variable_set("STEP_DELAY", nullptr) && gettid() != getpid() &&
           !(release_path && access(release_path, F_OK) == 0) && dladdr(return_address, &caller) &&
           dladdr(entry_point, &program) && caller.dli_fbase == program.dli_fbase;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock == CLOCK_MONOTONIC && should_delay_step(__builtin_return_address(0)))
        usleep((useconds_t)parse_variable("STEP_DELAY"));
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_MONOTONIC && is_variable_set("FAST_CLOCK", nullptr))
        *time =
            (struct timespec){time->tv_sec * 10000 + time->tv_nsec / 100000, time->tv_nsec % 100000 * 10000};
    return status;
}

void *calloc(size_t count, size_t size) {
    static void *(*next_calloc)(size_t, size_t);
    if (!next_calloc)
        *(void **)&next_calloc = dlsym(RTLD_NEXT, "calloc");
    if (count * size >= LARGE_ALLOCATION_BYTES && is_variable_set("ALLOCATION", "crash"))
        abort();
    return count * size >= LARGE_ALLOCATION_BYTES && is_variable_set("ALLOCATION", "fail")
               ? nullptr
               : next_calloc(count, size);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
