"""Unsupported combinations, numerical overflow, and runs of minimum size."""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from conftest import run_symsweep

TINY_SETTINGS = (
    "adam=3",
    "lbfgs=2",
    "hidden=3",
    "rollout_steps=3",
    "train=20",
    "test=20",
    "orbits=3",
    "points=4",
)
ERROR_METRICS = ["train_mse", "test_mse", "relative_mse", "rollout_rmse", "energy_drift"]


def run_tiny_sweep(*settings):
    run_symsweep(
        "run",
        *{setting.split("=")[0]: setting for setting in (*TINY_SETTINGS, *settings)}.values(),
        "-o",
        "a.h5",
    )
    with h5py.File("a.h5") as archive:  # The package cannot load a library built with the sanitisers.
        return pd.DataFrame(archive["summary"][()])


@pytest.mark.parametrize(
    ("settings", "expected_message"),
    [
        ("system=pendulum model=MQ", "n of 2 or more"),
        ("system=polar-square model=QP task=stepped", "not a flow"),
        ("system=fput:4 model=strang:2", "nls or saturable"),
        ("system=saddle-center model=conj:QP:EEE", "3 pairs, but the system has 2"),
        ("system=saddle-center model=conj:FG:EE", "no explicit inverse"),
        ("system=toda:6 model=conj:QP:any", "at most 5"),
        ("system=pendulum model=conj:QP:E task=map", "stepped"),
        ("system=mass-spring model=QP", "hnn, latent and node"),
        ("system=allen-cahn:3 model=hnn", "hnn:gradient"),
        ("hamiltonian=q*p invariants.error=q model=QP", "choose another"),
    ],
)
def test_unsupported_combination_is_rejected_before_training(settings, expected_message):
    assert expected_message in run_symsweep("run", *settings.split(), "-o", "a.h5", expected_status=2).stderr
    assert not list(Path().iterdir())


@pytest.mark.sanitize
def test_overflowing_rollout_has_infinite_errors():
    Path("far.csv").write_text("1e200,1e200,1e200,1e200\n")
    summary = run_tiny_sweep("system=nls:2", "model=KLx2", "rollout_from=far.csv")
    assert summary.status.tolist() == [b"finished"]
    assert summary.lost_orbits.tolist() == [1]
    assert np.isposinf(summary[["rollout_rmse", "energy_drift", "mass_drift"]]).all(axis=None)


@pytest.mark.sanitize
def test_diverged_run_has_infinite_errors_and_no_model():
    models = "model=SLx2,WLx2,FGL,conj:LQ:W,latent,node"
    summary = run_tiny_sweep("system=nls:2", models, "learning_rate=1e200", "final_learning_rate=1e200")
    assert summary.status.tolist() == [b"diverged"] * 6
    assert np.isposinf(summary[[*ERROR_METRICS, "mass_drift"]]).all(axis=None)
    with h5py.File("a.h5") as archive:
        assert not any(np.isnan(run["loss"]).any() for run in archive["runs"].values())
    process = run_symsweep("predict", "a.h5", "model=node", "--from", "-", input="0,0,0,0", expected_status=2)
    assert "finished" in process.stderr


@pytest.mark.sanitize
@pytest.mark.parametrize(
    "settings",
    [
        "train=1 orbits=1 points=2",
        "test=1",
        "batch=1",
        "adam=0 lbfgs=0",
        "hidden=1",
        "rollout_steps=1 rollout_orbits=1",
        "budget=precise broyden=5 train=1 orbits=1 points=2",
        "budget=precise broyden=5 train=10",
    ],
)
def test_minimum_sizes_give_finite_errors(settings):
    summary = run_tiny_sweep(
        "system=nls:1,nls:2", "model=QPSTUKWZFGCDL,conj:QP:W,hnn,latent,node", *settings.split()
    )
    assert summary.status.tolist() == [b"finished"] * 10
    assert np.isfinite(summary[ERROR_METRICS[:3]]).all(axis=None)
    assert summary[ERROR_METRICS].notna().all(axis=None)


@pytest.mark.sanitize
def test_odd_state_dimension_gives_finite_errors():
    summary = run_tiny_sweep(
        "system=allen-cahn:1,allen-cahn:3", "model=hnn:gradient,hnn:skew,latent:gradient,node"
    )
    assert summary.status.tolist() == [b"finished"] * 8
    assert np.isfinite(summary[ERROR_METRICS]).all(axis=None)
