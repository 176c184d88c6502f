#include "base/task_control.h"

thread_local atomic_uint stop_poll_count;
