// A preloaded library that makes symsweep's ranks hang, and that checks its BLAS calls.
//
//   CLOCK_FACTOR=N    multiplies the monotonic clock by N
//   HANG=block        blocks a job forever in any `calloc` of 512 KiB or more
//   HANG=spin         loops forever in such a call
//   HANG=slow         loops for 5 real seconds in the first such call
//   HANG=stop         raises SIGSTOP in such a call
//   HANG=send         raises SIGSTOP before an `MPI_Send` of 512 KiB or more
//   HANG_RANK=N       limits HANG to rank N and its subprocesses
//   BLAS_LOG=FILE     appends to FILE the OpenMP thread limit and the number of concurrent calls, at each
//                     `cblas_dgemm`; OpenBLAS then claims to be a sequential build

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static constexpr size_t LARGE_BYTES = 512 << 10;
static constexpr time_t SLOW_SECONDS = 5;
static constexpr long NANOSECONDS_PER_SECOND = 1'000'000'000;

#define CALL_NEXT(function, ...) (__extension__(typeof(&(function))) dlsym(RTLD_NEXT, #function))(__VA_ARGS__)

// Returns null in any other program, such as the launcher.
static const char *find_variable(const char *name) {
    return strcmp(program_invocation_short_name, "symsweep") == 0 ? getenv(name) : nullptr;
}

static bool should_hang(const char *kind) {
    const char *requested_kind = find_variable("HANG"), *requested_rank = getenv("HANG_RANK");
    const char *rank = getenv("OMPI_COMM_WORLD_RANK") ? getenv("OMPI_COMM_WORLD_RANK") : getenv("PMI_RANK");
    return requested_kind && strcmp(requested_kind, kind) == 0 &&
           (!requested_rank || (rank && strcmp(rank, requested_rank) == 0));
}

// The main thread executes a job only in a subprocess, which has a parent-death signal.
static bool is_executing_job() {
    int signal_number = 0;
    prctl(PR_GET_PDEATHSIG, &signal_number);
    return gettid() != getpid() || signal_number;
}

static void inject_hang() {
    static bool was_slow;
    if (should_hang("stop"))
        raise(SIGSTOP);
    while (should_hang("block"))
        pause();
    time_t deadline = time(nullptr) + (was_slow ? 0 : SLOW_SECONDS);
    while (should_hang("spin") || (should_hang("slow") && time(nullptr) < deadline))
        usleep(1000);
    was_slow = true;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
void *calloc(size_t count, size_t size) {
    static void *(*next_calloc)(size_t, size_t);
    if (!next_calloc)
        *(void **)&next_calloc = dlsym(RTLD_NEXT, "calloc");
    if (count * size >= LARGE_BYTES && is_executing_job())
        inject_hang();
    return next_calloc(count, size);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    const char *factor_string = clock == CLOCK_MONOTONIC ? find_variable("CLOCK_FACTOR") : nullptr;
    if (factor_string) {
        long factor = strtol(factor_string, nullptr, 10), nanoseconds = time->tv_nsec * factor;
        *time = (struct timespec){time->tv_sec * factor + nanoseconds / NANOSECONDS_PER_SECOND,
                                  nanoseconds % NANOSECONDS_PER_SECOND};
    }
    return status;
}

// NOLINTBEGIN(misc-use-internal-linkage, clang-diagnostic-missing-prototypes)
// A handle is a pointer in Open MPI and an int in MPICH; both fit a register.
int MPI_Send(const void *data, int count, uintptr_t type, int rank, int tag, uintptr_t communicator) {
    if ((size_t)count >= LARGE_BYTES && should_hang("send"))
        raise(SIGSTOP);
    return CALL_NEXT(MPI_Send, data, count, type, rank, tag, communicator);
}

int omp_get_max_threads();

int openblas_get_parallel() {
    return find_variable("BLAS_LOG") ? 0 : CALL_NEXT(openblas_get_parallel);
}

void cblas_dgemm(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha,
                 const double *a, int lda, const double *b, int ldb, double beta, double *c, int ldc) {
    static atomic_int active_count;
    int concurrent_count = ++active_count;
    const char *log_path = find_variable("BLAS_LOG");
    FILE *log = log_path ? fopen(log_path, "a") : nullptr;
    if (log) {
        fprintf(log, "%d %d\n", CALL_NEXT(omp_get_max_threads), concurrent_count);
        fclose(log);
        usleep(1000);
    }
    CALL_NEXT(cblas_dgemm, order, transpose_a, transpose_b, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    active_count--;
}
// NOLINTEND(misc-use-internal-linkage, clang-diagnostic-missing-prototypes)
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
