// What a model learns from a sample: a map over a fixed time, a map of a given step, or a vector field.
#pragma once

typedef enum { TASK_MAP, TASK_STEPPED, TASK_FIELD, TASK_COUNT } Task;
