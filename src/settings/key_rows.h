// One row for each key: KEY_ROW(constant, name, type, scope, description, optional fields of KeyInfo).
// keys.h includes this file to declare the constants, and key_table.c to define key_table.
//
// resolve_run fills the rows from top to bottom, so a row's rules (key_rules.h) may read the rows above it.
// A new key that enters an id needs an `omitted_value`, or the ids of stored runs would change. The macros in
// the rows are defined in key_table.c.
#ifdef KEY_ROW

// The data source. These keys come first: a sweep varies them least often.
KEY_ROW(SYSTEM, "system", STRING, DATASET_SCOPE, "a built-in system, with :n where it has a size",
        .canonicalise = canonicalise_system)
KEY_ROW(HAMILTONIAN, "hamiltonian", STRING, DATASET_SCOPE,
        "instead of system: an expression in q, p or q1..qn, p1..pn")
KEY_ROW(CONSTANTS, "constants", STRING, DATASET_SCOPE, "the expression's named constants, as constants.k=1,2")
KEY_ROW(WHERE, "where", STRING, DATASET_SCOPE, "with hamiltonian: an inequality that samples must meet")
KEY_ROW(INVARIANTS, "invariants", STRING, ROLLOUT_SCOPE,
        "with hamiltonian: expressions to watch, as invariants.L=q1*p2-q2*p1", .separator = "; ")
KEY_ROW(DATA, "data", STRING, NO_SCOPE, "instead of system: a file of trajectories")
KEY_ROW(COLUMNS, "columns", STRING, NO_SCOPE, "what each column of data is, as 'trajectory t q p _'",
        .default_description = "the header", .applies = key_is_recorded, .separator = " ")
KEY_ROW(AXES, "axes", STRING, NO_SCOPE, "what each axis of an array in data is, as 'time trajectory state'",
        .default_description = "trajectory time state", .applies = key_is_recorded, .separator = " ")
KEY_ROW(ANGLES, "angles", STRING, NO_SCOPE, "the periodic positions of data, as 'q1 q2:360', or none",
        COMPUTED_DEFAULT(key_compute_angles, "those found to be wrapped"), .applies = key_is_recorded,
        .is_fixed = key_has_angles, .separator = " ")
KEY_ROW(NAME, "name", STRING, NO_SCOPE, "what tables call a user's system",
        COMPUTED_DEFAULT(key_compute_name, "the expression or file name"), .applies = key_is_user_system,
        .is_single = true)

KEY_ROW(MODEL, "model", STRING, RUN_SCOPE, "see 'symsweep list models'",
        .default_description = AUTO_MODEL_NAME, .canonicalise = canonicalise_model)
KEY_ROW(TERMS, "terms", STRING, RUN_SCOPE, "with formula: more candidate terms, as terms.a='exp(q1 - q2)'",
        FIELD(shape.terms), .applies = key_is_formula, .canonicalise = canonicalise_terms, .separator = "; ")
KEY_ROW(SEED, "seed", INTEGER, DATASET_SCOPE, "decides the data and the initial parameters", FIELD(data.seed),
        DEFAULT("0"), .max_value = 0x1p53 - 1)

// Training.
KEY_ROW(BUDGET, "budget", STRING, NO_SCOPE, "see 'symsweep list budgets'", DEFAULT("paper"),
        CHOICES(budget_table, "budget"), .applies = key_has_budget)
KEY_ROW(ADAM, "adam", INTEGER, RUN_SCOPE, "Adam updates", FIELD(training.step_counts[PHASE_ADAM]),
        BUDGET_DEFAULT(adam), .applies = key_is_trained, .max_value = MAX_UPDATES)
KEY_ROW(LBFGS, "lbfgs", INTEGER, RUN_SCOPE, "L-BFGS iterations, after Adam",
        FIELD(training.step_counts[PHASE_LBFGS]), BUDGET_DEFAULT(lbfgs), .applies = key_is_trained,
        .max_value = MAX_UPDATES)
KEY_ROW(BROYDEN, "broyden", INTEGER, RUN_SCOPE, "iterations of the dense quasi-Newton method, last",
        FIELD(training.step_counts[PHASE_BROYDEN]), BUDGET_DEFAULT(broyden), .applies = key_is_trained,
        .max_value = MAX_UPDATES, .omitted_value = "0")
KEY_ROW(LEARNING_RATE, "learning_rate", REAL, RUN_SCOPE, "Adam's first rate", FIELD(training.learning_rate),
        BUDGET_DEFAULT(learning_rate), .applies = key_uses_adam, POSITIVE)
KEY_ROW(FINAL_LEARNING_RATE, "final_learning_rate", REAL, RUN_SCOPE,
        "Adam's last rate, reached exponentially", FIELD(training.final_learning_rate),
        COMPUTED_DEFAULT(key_compute_final_learning_rate, "the budget's"), .applies = key_uses_adam, POSITIVE)
KEY_ROW(CLIP, "clip", REAL, RUN_SCOPE, "the largest gradient norm in Adam; 0 for no limit",
        FIELD(training.max_gradient_norm), BUDGET_DEFAULT(clip), .applies = key_uses_adam,
        .max_value = DBL_MAX)
KEY_ROW(WEIGHT_DECAY, "weight_decay", REAL, RUN_SCOPE, "Adam adds this multiple of w to the gradient",
        FIELD(training.weight_decay), DEFAULT("0"), .applies = key_uses_adam, .max_value = DBL_MAX,
        .omitted_value = "0")
KEY_ROW(BATCH, "batch", INTEGER, RUN_SCOPE, "samples in an Adam update; 0 for all",
        FIELD(training.batch_size),
        COMPUTED_DEFAULT(key_compute_batch, "the budget's; for field, the system's"),
        .applies = key_uses_adam, .max_value = MAX_SAMPLES)
KEY_ROW(NORM, "norm", REAL, RUN_SCOPE, "p in the loss (mean of |e|^p)^(2/p)", FIELD(training.norm),
        DEFAULT("2"), .applies = key_is_trained, .min_value = 1, .max_value = 32)
KEY_ROW(SEGMENT, "segment", INTEGER, RUN_SCOPE, "in a fit to trajectories: the most rows in a segment",
        FIELD(training.max_segment_length), DEFAULT("256"), .applies = key_fits_trajectories, .min_value = 4,
        .max_value = MAX_SAMPLES)
KEY_ROW(ITERATIONS, "iterations", INTEGER, RUN_SCOPE, "in a fit to trajectories: iterations for each length",
        FIELD(training.iteration_count), BUDGET_DEFAULT(iterations), .applies = key_fits_trajectories,
        .min_value = 1, .max_value = MAX_UPDATES)

// Sampling.
KEY_ROW(TASK, "task", STRING, DATASET_SCOPE, "map, stepped or field", FIELD(data.task),
        COMPUTED_DEFAULT(key_compute_task, "the model's, else the data's"), CHOICES(task_names, "task"))
KEY_ROW(TIME, "time", REAL, DATASET_SCOPE,
        "the map's time, the largest step, or the step of data without a clock", FIELD(data.time),
        COMPUTED_DEFAULT(key_compute_time, "the system's"), .applies = key_uses_pairs,
        .is_fixed = key_has_fixed_time, POSITIVE)
KEY_ROW(Q_BOX, "q_box", STRING, DATASET_SCOPE, "a half-width, or intervals as '0.5:1.5 -1:1'",
        FIELD(data.q_box), COMPUTED_DEFAULT(key_compute_q_box, "the system's"), .applies = key_has_q_box)
KEY_ROW(P_BOX, "p_box", STRING, DATASET_SCOPE, "the same for the momenta", FIELD(data.p_box),
        COMPUTED_DEFAULT(key_compute_p_box, "the system's"), .applies = key_has_p_box)
KEY_ROW(TRAIN, "train", INTEGER, DATASET_SCOPE, "training samples", FIELD(data.train_count),
        COMPUTED_DEFAULT(key_compute_train, "1000; 2000 from n = 3"), .applies = key_samples_pairs,
        SAMPLE_COUNT)
KEY_ROW(TEST, "test", INTEGER, DATASET_SCOPE, "test samples", FIELD(data.test_count), DEFAULT("4000"),
        .applies = key_is_simulated, SAMPLE_COUNT)
KEY_ROW(ORBITS, "orbits", INTEGER, DATASET_SCOPE, "for field, in place of train: training orbits",
        FIELD(data.orbit_count), DEFAULT("100"), .applies = key_samples_orbits, SAMPLE_COUNT)
KEY_ROW(POINTS, "points", INTEGER, DATASET_SCOPE, "for field: points on each orbit", FIELD(data.point_count),
        DEFAULT("100"), .applies = key_samples_orbits, SAMPLE_COUNT)
KEY_ROW(HORIZON, "horizon", REAL, DATASET_SCOPE, "for field: the length of each orbit in time",
        FIELD(data.horizon), DEFAULT("5"), .applies = key_samples_orbits, POSITIVE)
KEY_ROW(NOISE, "noise", REAL, DATASET_SCOPE, "standard deviation of noise on the training targets",
        FIELD(data.noise), DEFAULT("0"), .is_fixed = key_fits_trajectories, .max_value = DBL_MAX)

// The model's networks.
KEY_ROW(HIDDEN, "hidden", STRING, RUN_SCOPE, "hidden sizes, as 20x10", FIELD(shape.hidden),
        COMPUTED_DEFAULT(key_compute_hidden, "the budget's"), .applies = key_uses_hidden,
        .canonicalise = canonicalise_hidden)
KEY_ROW(INIT, "init", STRING, RUN_SCOPE, "standard, near-parabolic or near-identity", FIELD(shape.init),
        DEFAULT("standard"), CHOICES(init_names, "initialisation"), .applies = key_is_trained,
        .is_fixed = key_ignores_init)
KEY_ROW(INIT_FROM, "init_from", STRING, NO_SCOPE, "ARCHIVE:ID of a stored run whose parameters to start from")
KEY_ROW(SYMMETRY, "symmetry", STRING, RUN_SCOPE, "none, or reversible if H is even in p",
        FIELD(shape.symmetry), DEFAULT("none"), CHOICES(symmetry_names, "symmetry"),
        .applies = key_is_symplectic_network, .omitted_value = "none")

// Rollouts.
KEY_ROW(ROLLOUT_ORBITS, "rollout_orbits", INTEGER, ROLLOUT_SCOPE, "orbits to roll out; 0 for none",
        FIELD(rollout.orbit_count), DEFAULT("8"), .applies = key_has_orbits, .max_value = MAX_SAMPLES,
        .is_single = true)
KEY_ROW(ROLLOUT_STEPS, "rollout_steps", INTEGER, ROLLOUT_SCOPE, "steps of each rollout",
        FIELD(rollout.step_count), DEFAULT("60"), .applies = key_has_rollouts, SAMPLE_COUNT,
        .is_single = true)
KEY_ROW(ROLLOUT_STEP, "rollout_step", REAL, ROLLOUT_SCOPE, "their length, except for map",
        FIELD(rollout.step), COMPUTED_DEFAULT(key_compute_rollout_step, "time, or horizon / points"),
        .applies = key_has_rollouts, .is_fixed = key_has_fixed_rollout_step, POSITIVE, .is_single = true)
KEY_ROW(ROLLOUT_FROM, "rollout_from", STRING, ROLLOUT_SCOPE, "sublevel, test or a file of states",
        COMPUTED_DEFAULT(key_compute_rollout_from, "the system's"), .applies = key_has_rollouts,
        .is_fixed = key_is_recorded, .canonicalise = canonicalise_rollout_from, .is_single = true)

// These keys decide which runs a grid has. They are blank in every run, which is the same with and without
// them.
KEY_ROW(SEARCH, "search", STRING, NO_SCOPE, "grid, or halving to stop poor candidates early",
        .default_description = "grid", CHOICES(search_names, "search"), .applies = key_never_applies,
        .is_single = true)
KEY_ROW(TRIALS, "trials", INTEGER, NO_SCOPE,
        "points to draw from uniform(a,b), loguniform(a,b), randint(a,b)", .applies = key_never_applies,
        .min_value = 1, .max_value = MAX_RUNS, .is_single = true)

// Derived keys, from KEY_FIRST_DERIVED: they are stored, displayed and filtered on, but cannot be set.
KEY_ROW(N, "n", INTEGER, NO_SCOPE, "degrees of freedom, or sites", .compute_default = key_compute_n,
        .max_value = MAX_N)
KEY_ROW(DEPTH, "depth", INTEGER, NO_SCOPE, "layers of the model", .compute_default = key_compute_depth,
        .max_value = MAX_UPDATES)
KEY_ROW(FAMILY, "family", STRING, NO_SCOPE, "the model without its depth",
        .compute_default = key_compute_family)
KEY_ROW(DIMENSION, "dimension", INTEGER, NO_SCOPE, "numbers in a state", FIELD(shape.dimension),
        .compute_default = key_compute_dimension, .min_value = 1, .max_value = 2 * MAX_N)
KEY_ROW(DATA_HASH, "data_hash", STRING, DATASET_SCOPE, "of the content of data")
KEY_ROW(STARTS_HASH, "starts_hash", STRING, ROLLOUT_SCOPE, "of the states in the file rollout_from",
        .applies = key_has_rollouts)
KEY_ROW(ROUND, "round", INTEGER, RUN_SCOPE, "of a search, in a short run only", .max_value = INT32_MAX)
KEY_ROW(CANDIDATE, "candidate", STRING, RUN_SCOPE, "in a short run: a hash of the full run's settings")
KEY_ROW(INIT_HASH, "init_hash", STRING, RUN_SCOPE, "of the parameters that init_from names")
KEY_ROW(SYSTEM_REVISION, "system_revision", INTEGER, DATASET_SCOPE, "of the system's mathematics",
        .compute_default = key_compute_system_revision, .max_value = INT32_MAX)
KEY_ROW(MODEL_REVISION, "model_revision", STRING, RUN_SCOPE, "of the layers' mathematics",
        .compute_default = key_compute_model_revision)
KEY_ROW(OPTIMISER_REVISION, "optimiser_revision", STRING, RUN_SCOPE, "of the optimisers' mathematics")

#else
#include "base/limits.h" // Compiled alone, this file must not be an empty translation unit.
#endif
