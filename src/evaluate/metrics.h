// The metrics of a run. A metric that does not apply to a run is NaN.
#pragma once

// One row for each metric: its constant, its name and its description. The metrics of rollouts come last.
#define METRICS(ROW)                                                                                         \
    ROW(TRAIN_MSE, "train_mse", "mean squared error on the training samples")                                \
    ROW(VALIDATION_MSE, "validation_mse", "mean squared error on the validation samples; ranks the runs")    \
    ROW(WINDOW_ERROR, "window_error",                                                                        \
        "for a recording: mean error over validation windows, with fitted starts")                           \
    ROW(TEST_MSE, "test_mse", "mean squared error on the test samples")                                      \
    ROW(RELATIVE_MSE, "relative_mse", "test_mse over that of predicting no change")                          \
    ROW(NO_CHANGE_MSE, "no_change_mse", "for a recording: the test_mse of predicting no change")             \
    ROW(LINEAR_MSE, "linear_mse", "for a recording: the test_mse of the model linear")                       \
    ROW(LINEAR_RELATIVE_MSE, "linear_relative_mse", "for a recording: the relative_mse of the model linear") \
    ROW(PARAMETER_COUNT, "parameter_count", "trained values")                                                \
    ROW(SYMPLECTIC_DEFECT, "symplectic_defect", "largest entry of D'JD - J over a few test points")          \
    ROW(GENERATOR_ERROR, "generator_error", "RMS error of the learned Hamiltonian over the true spread")     \
    ROW(ENERGY_ERROR, "energy_error", "largest error of hnn's energy on the test set, up to a constant")     \
    ROW(MIN_SINGULAR_VALUE, "min_singular_value", "of Df (fiber layers) or du/dx (latent) on the test set")  \
    ROW(ROLLOUT_RMSE, "rollout_rmse", "error at the last step of a rollout; median over orbits")             \
    ROW(ENERGY_DRIFT, "energy_drift", "largest relative change of the true energy; median over orbits")      \
    ROW(MASS_DRIFT, "mass_drift", "the same for a lattice's mass")                                           \
    ROW(INVARIANT_DRIFT, "invariant_drift", "the same for the worst of the user's invariants")               \
    ROW(LOST_ORBITS, "lost_orbits", "rollouts that blew up, or ended at a stiff or singular point")

#define METRIC_CONSTANT(constant, name, description) METRIC_##constant,
typedef enum { METRICS(METRIC_CONSTANT) METRIC_COUNT, METRIC_FIRST_OF_ROLLOUTS = METRIC_ROLLOUT_RMSE } Metric;

// The run array with the estimated noise of each observed coordinate, in the data's units.
constexpr char NOISE_ARRAY_NAME[] = "noise";

typedef struct {
    const char *name, *description;
} MetricInfo;

extern const MetricInfo metric_table[METRIC_COUNT];
