"""Compares trained errors with the published ones, for cases that train in about a second."""

import csv

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

import symsweep


def compute_medians(settings, metric="test_mse"):
    """Run the sweep `settings`, and return the median of `metric` over seeds for each model."""
    run_symsweep("run", *settings.split(), "-o", "a.h5")
    table = run_symsweep("table", "a.h5", "--metric", metric, "--format", "csv").stdout
    return {row["model"]: float(row["median"]) for row in csv.DictReader(table.splitlines())}


def test_strang_splitting_matches_published_errors():
    actual = compute_medians("system=nls:6 model=strang:1,strang:2,strang:4")
    assert actual == pytest.approx({"strang:1": 4.5e-5, "strang:2": 2.4e-6, "strang:4": 1.4e-7}, rel=0.15)


@pytest.mark.parametrize(
    ("system", "model", "published_error"), [("pendulum", "QPx3", 2.3e-7), ("tao", "Wx6", 1.5e-6)]
)
@pytest.mark.parametrize(("budget", "max_ratio"), [("paper", 3), ("precise", 1 / 30)])
def test_budget_reaches_published_error(system, model, published_error, budget, max_ratio):
    assert (
        compute_medians(f"system={system} model={model} budget={budget} seed=0..2")[model]
        < max_ratio * published_error
    )


@pytest.mark.parametrize(
    ("system", "model", "min_ratio"),
    [
        ("damped-pendulum", "hnn:damped", 10),
        ("allen-cahn:4", "hnn:gradient", 10),
        ("mass-spring", "latent", 50),
    ],
)
def test_matching_structure_lowers_training_error(system, model, min_ratio):
    actual = compute_medians(f"system={system} model=hnn,{model}", "train_mse")
    assert min_ratio * actual[model] < actual["hnn"]


def test_precise_budget_ends_by_fitting_validation_samples():
    settings = "system=pendulum model=QPx2 budget=precise adam=100 broyden=200 train=100 noise=0.01"
    train_mse = compute_medians(settings, "train_mse")["QPx2"]
    with h5py.File("a.h5") as archive:
        (run,) = archive["runs"].values()
        assert len(run["loss"]) == 300
        assert run["loss"][-1] == pytest.approx(train_mse, rel=1e-9)


def test_splitting_with_a_redundant_parameter_converges():
    """K and N share a term. A drift along that flat direction raises the splitting error from 2e-18."""
    settings = "system=nls:6 model=split:KN:6:4 train=200 test=400 budget=precise seed=0..2"
    assert compute_medians(settings)["split:KN:6:4"] < 1e-17


def compute_mse(run, samples):
    """Return the error of the stored model on the slice `samples` of its training set."""
    x, y = run.dataset["train_x"][samples], run.dataset["train_y"][samples]
    return np.mean((run.model().step(x) - y) ** 2)


def test_broyden_phase_restores_parameters_when_validation_loss_rises():
    # Fewer than 10 iterations leave none for the final fit, so the restored parameters are the stored ones.
    settings = "system=nls:4 model=Lx4 adam=0 lbfgs=0 broyden=0,9 train=10 test=10 noise=3 seed=0..9"
    run_symsweep("run", *settings.split(), "rollout_orbits=0", "-o", "a.h5")
    fitted_samples, validation_samples = slice(9), slice(9, 10)
    max_ratio = 1 + 1 / np.sqrt(8)  # The validation sample has 8 coordinates.
    restored_count = 0
    with symsweep.Archive("a.h5") as archive:
        for run in archive.runs(broyden=9):
            initial_loss = compute_mse(archive.best(broyden=0, seed=run["seed"]), validation_samples)
            assert compute_mse(run, validation_samples) <= max_ratio * initial_loss
            restored_count += compute_mse(run, fitted_samples) > 1.01 * run.loss[-1]
    assert restored_count > 0
