"""The validation sets, the selection of parameters on a recording, and the baselines linear and mlp."""

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

SUBSETS = ("train", "validation", "test")


def train_runs(*keys, path="runs.h5"):
    run_symsweep("run", *keys, "rollout_steps=2", "-o", path)
    return list(symsweep.Archive(path))


def simulate_spiral(t, radius=1.0):
    """Return the states [len(t), 2] of a damped linear oscillator."""
    return radius * np.exp(-0.02 * t)[:, None] * np.column_stack([np.cos(t), -np.sin(t)])


def write_trajectories(trajectories, step=0.1):
    rows = [(k, step * i, *state) for k, states in enumerate(trajectories) for i, state in enumerate(states)]
    np.savetxt("data.csv", rows, delimiter=",", header="trajectory,t,q,p", comments="")
    return "data=data.csv"


def write_pairs(x, y, t):
    with h5py.File("data.h5", "w") as file:
        file["x"], file["y"], file["t"] = x, y, t
    return "data=data.h5"


def write_shuffled_pairs(states, rng):
    order = rng.permutation(len(states) - 1)
    return write_pairs(states[order], states[order + 1], np.full(len(order), 0.1))


def write_pairs_with_common_starts(states, rng):
    starts, lengths = np.repeat(np.arange(0, 280, 7), 4), np.tile(np.arange(1, 5), 40)
    order = rng.permutation(len(starts))
    return write_pairs(states[starts[order]], states[(starts + lengths)[order]], 0.1 * lengths[order])


# Each function writes a file from 300 distinct states. The number is that of its distinct pairs.
REPETITIVE_RECORDINGS = {
    "shuffled pairs": (write_shuffled_pairs, 299),
    "pairs with common starts": (write_pairs_with_common_starts, 160),
    "sliding windows": (lambda states, _: write_trajectories(states[i : i + 10] for i in range(291)), 299),
    "partial copy": (lambda states, _: write_trajectories([states[100:200], states]), 299),
    "copy on one clock": (lambda states, _: write_trajectories([np.vstack([states, states])]), 300),
}


@pytest.mark.parametrize("kind", REPETITIVE_RECORDINGS)
def test_no_state_is_in_two_subsets(kind):
    write_recording, pair_count = REPETITIVE_RECORDINGS[kind]
    data = write_recording(simulate_spiral(0.1 * np.arange(300)), np.random.default_rng(0))
    (run,) = train_runs(data, "model=linear")
    states = [{tuple(row) for name in "xy" for row in run.dataset[f"{subset}_{name}"]} for subset in SUBSETS]
    assert sum(map(len, states)) == len(set.union(*states))
    fractions = [len(run.dataset[f"{subset}_x"]) / pair_count for subset in SUBSETS]
    np.testing.assert_allclose(fractions, [0.65, 0.15, 0.2], atol=0.03)


def test_coarsely_rounded_recording_keeps_its_held_out_pairs():
    t = 0.37 * np.arange(3000)
    noise = np.random.default_rng(0).normal(0, 0.1, (len(t), 2))
    (run,) = train_runs(
        write_trajectories([np.round(4 * (np.column_stack([np.cos(t), -np.sin(t)]) + noise))]), "model=linear"
    )
    assert len(run.dataset["test_x"]) > 0.2 * len(run.dataset["train_x"])


@pytest.mark.parametrize("row_counts", [[6], [4, 4, 4], [3, 3, 3], [2] * 5, [40, 2, 2, 2, 2]])
def test_smallest_recordings_have_three_subsets(row_counts):
    trajectories = [simulate_spiral(0.1 * np.arange(count), 1 + k) for k, count in enumerate(row_counts)]
    (run,) = train_runs(write_trajectories(trajectories), "model=linear")
    assert all(len(run.dataset[f"{subset}_x"]) for subset in SUBSETS)


def test_simulated_validation_set_depends_on_neither_seed_nor_train():
    """The model strang has no parameters, so its error changes only with the samples."""
    runs = train_runs("system=nls:3", "model=strang:4", "seed=0,1", "train=8,20", "test=4000", "noise=0,0.25")
    errors = {noise: {run["validation_mse"] for run in runs if run["noise"] == noise} for noise in (0, 0.25)}
    ((clean_error,), (noisy_error,)) = errors.values()
    assert clean_error not in {run["test_mse"] for run in runs}
    assert clean_error == pytest.approx(runs[0]["test_mse"], rel=0.3)
    assert noisy_error - clean_error == pytest.approx(0.25**2, rel=0.05)


@pytest.mark.parametrize("phase", ["adam", "lbfgs", "broyden"])
def test_longer_training_on_a_recording_keeps_the_best_parameters(phase):
    """The network has far more parameters than there are noisy samples, so its last steps overfit."""
    states = simulate_spiral(0.3 * np.arange(60)) + np.random.default_rng(0).normal(0, 0.1, (60, 2))
    step_counts = {"adam": "0", "lbfgs": "0", phase: "40,600"}
    keys = [*map("=".join, step_counts.items()), "learning_rate=0.03", "final_learning_rate=0.03"]
    runs = train_runs(write_trajectories([states]), "model=mlp", "hidden=20x10", *keys)
    short_run, long_run = sorted(runs, key=lambda run: run[phase])
    assert long_run.loss[-1] < short_run.loss[-1]
    assert long_run["validation_mse"] <= 1.05 * short_run["validation_mse"]
    assert long_run.test_loss[-1, 1] == pytest.approx(long_run["test_mse"], rel=1e-6)
    dataset = long_run.dataset
    predictions = long_run.model().predict(dataset["validation_x"], steps=1)[:, 1]
    variances = dataset["train_x"].var(axis=0)
    expected = np.mean((predictions - dataset["validation_y"]) ** 2 / variances) * variances.mean()
    assert long_run["validation_mse"] == pytest.approx(expected)


def compute_least_squares_error(dataset, task):
    def create_problem(subset):
        x, t, y = (dataset[f"{subset}_{name}"] for name in "xty")
        features = np.column_stack([x, np.ones(len(x))])
        if task == "stepped":
            features = np.hstack([t[:, None] * features, t[:, None] ** 2 * features])
        return features, y if task == "field" else y - x

    solution = np.linalg.lstsq(*create_problem("train"))[0]
    features, targets = create_problem("test")
    return np.mean((features @ solution - targets) ** 2)


def test_linear_matches_least_squares_on_every_task():
    runs = train_runs("system=pendulum", "model=linear", "task=map,stepped,field", "train=50", "orbits=5")
    assert len(runs) == 3
    for run in runs:
        assert run["test_mse"] == pytest.approx(
            compute_least_squares_error(run.dataset, run["task"]), rel=1e-9
        )
        assert np.isnan(run["linear_mse"])


def test_linear_interpolates_fewer_samples_than_parameters():
    (run,) = train_runs("system=nls:3", "model=linear", "train=2")
    assert run["train_mse"] < 1e-25
    assert run["test_mse"] == pytest.approx(compute_least_squares_error(run.dataset, "map"), rel=1e-9)


def test_every_run_of_a_recording_stores_the_baselines():
    data = write_trajectories([simulate_spiral(0.1 * np.arange(100)) ** 3])
    runs = train_runs(data, "model=QP,mlp,node,linear", "adam=2", "lbfgs=0", "hidden=3")
    assert len(runs) == 4
    for run in runs:
        dataset = run.dataset
        assert run["no_change_mse"] == pytest.approx(np.mean((dataset["test_y"] - dataset["test_x"]) ** 2))
        assert run["linear_mse"] == pytest.approx(compute_least_squares_error(dataset, "map"), rel=1e-5)
        if run["model"] == "linear":
            assert run["linear_relative_mse"] == run["relative_mse"]
