#include "library/api_guard.h"

#include <locale.h>
#include <pthread.h>
#include <stdio.h>

static_assert((ErrorKind)SYMSWEEP_FAILURE == ERROR_FAILURE && (ErrorKind)SYMSWEEP_BAD_INPUT == ERROR_INPUT,
              "the error code is cast from ErrorKind");

static pthread_mutex_t hdf5_mutex = PTHREAD_MUTEX_INITIALIZER;

bool api_guard_report(bool ok, const Error *cause, symsweep_error *error) {
    if (!ok && error) {
        error->code = (int)cause->kind;
        snprintf(error->message, sizeof error->message, "%s", cause->message);
    }
    return ok;
}

bool api_guard_call(ApiCallback body, void *context, symsweep_error *error) {
    Error cause = {};
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!c_locale)
        return api_guard_report(error_set_failure(&cause, "out of memory"), &cause, error);
    locale_t host_locale = uselocale(c_locale);
    bool ok = arena_run_guarded(body, context, &cause);
    uselocale(host_locale);
    freelocale(c_locale);
    return api_guard_report(ok, &cause, error);
}

bool api_guard_call_locked(ApiCallback body, void *context, symsweep_error *error) {
    pthread_mutex_lock(&hdf5_mutex);
    bool ok = api_guard_call(body, context, error);
    pthread_mutex_unlock(&hdf5_mutex);
    return ok;
}
