// Budgets: named sets of defaults for the training keys and the hidden sizes.
#pragma once

#include <stddef.h>

constexpr size_t BUDGET_COUNT = 4;
constexpr size_t SIZE_CLASS_COUNT = 4;

// Each member is the default of the key with its name.
typedef struct {
    size_t adam, lbfgs, broyden, iterations;
    size_t batch; // except in the task `field`
    double learning_rate;
    double final_learning_rate; // is capped at the run's `learning_rate`; 0 keeps the rate constant
    double clip;
    const char *hidden[SIZE_CLASS_COUNT]; // for n = 1, n = 2, 3 <= n < 10 and n >= 10
} TrainingDefaults;

typedef struct {
    const char *name, *description;
    TrainingDefaults maps, fields; // for models that are maps, and for vector fields
} Budget;

extern const Budget budget_table[BUDGET_COUNT];

// Returns the index in TrainingDefaults.hidden for `n` degrees of freedom.
int budget_get_size_class(int n);
