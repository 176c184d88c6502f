#include "settings/budgets.h"

// Each recipe is: adam, lbfgs, broyden, learning_rate, final_learning_rate, clip, hidden.
const Budget budget_table[BUDGET_COUNT] = {
    {"smoke",
     "a quick check that a sweep runs",
     {200, 20, 0, 1e-2, 1e-4, 10, {"20x10", "20x10", "40x20", "40x20"}},
     {200, 0, 0, 1e-3, 0, 0, {"50", "50", "50", "50"}}},
    {"paper",
     "the published protocols",
     {5000, 500, 0, 1e-2, 1e-4, 10, {"20x10", "20x10", "40x20", "40x20"}},
     {10000, 0, 0, 1e-3, 0, 0, {"50", "50", "50", "50"}}},
    {"long",
     "four times the updates of paper",
     {20000, 2000, 0, 1e-2, 1e-4, 10, {"20x10", "20x10", "40x20", "40x20"}},
     {40000, 0, 0, 1e-3, 0, 0, {"50", "50", "50", "50"}}},
    {"precise",
     "the lowest test error, by a dense quasi-Newton method",
     {1000, 0, 4000, 1e-2, 1e-4, 10, {"10x5", "12x6", "20x10", "40x20"}},
     {5000, 0, 2000, 1e-2, 1e-4, 10, {"50", "50", "50", "50"}}},
};

int budget_get_size_class(int n) {
    return (n >= 2) + (n >= 3) + (n >= 10);
}
