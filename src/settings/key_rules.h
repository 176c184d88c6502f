// The conditions and computed defaults that the rows of key_rows.h refer to.
#pragma once

#include "data/source.h"
#include "settings/budgets.h"
#include "settings/keys.h"

// The run that is being resolved.
struct KeyContext {
    Arena *arena;
    const SourceInfo *source;
    const ModelSpec *model;
    Task task;
    const char *const *key_values; // final for the rows above the current one; the user's for the others
};

// Returns the defaults of the run's budget for its kind of model. The run must have a budget.
const TrainingDefaults *key_context_get_budget_defaults(const KeyContext *context);

// For KeyInfo.applies and KeyInfo.is_fixed.
typedef bool KeyCondition(const KeyContext *context);

KeyCondition key_never_applies;
KeyCondition key_is_user_system;
KeyCondition key_is_recorded;
KeyCondition key_has_angles;
KeyCondition key_is_simulated;
KeyCondition key_samples_orbits; // simulated, with derivatives along orbits as targets
KeyCondition key_samples_pairs;  // simulated, with images of states as targets
KeyCondition key_uses_pairs;     // simulated or recorded, with images of states as targets
KeyCondition key_has_fixed_time;
KeyCondition key_has_q_box;
KeyCondition key_has_p_box;
KeyCondition key_is_trained;
KeyCondition key_is_formula;
KeyCondition key_fits_trajectories;
KeyCondition key_has_budget;
KeyCondition key_is_symplectic_network; // a trained chain of symplectic layers
KeyCondition key_uses_adam;
KeyCondition key_uses_hidden;
KeyCondition key_ignores_init; // the user's `init` gives this model the parameters of `standard`
KeyCondition key_has_orbits;
KeyCondition key_has_rollouts;
KeyCondition key_has_fixed_rollout_step;

// For KeyInfo.compute_default. Each returns the canonical default of the key in its name.
typedef const char *KeyDefault(const KeyContext *context);

KeyDefault key_compute_angles;
KeyDefault key_compute_name;
KeyDefault key_compute_final_learning_rate;
KeyDefault key_compute_batch;
KeyDefault key_compute_task;
KeyDefault key_compute_time;
KeyDefault key_compute_q_box;
KeyDefault key_compute_p_box;
KeyDefault key_compute_train;
KeyDefault key_compute_hidden;
KeyDefault key_compute_rollout_step;
KeyDefault key_compute_rollout_from;
KeyDefault key_compute_n;
KeyDefault key_compute_depth;
KeyDefault key_compute_family;
KeyDefault key_compute_dimension;
KeyDefault key_compute_system_revision;
KeyDefault key_compute_model_revision;
