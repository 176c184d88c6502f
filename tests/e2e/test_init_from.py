"""The key init_from, which starts a run from the parameters of a stored one."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_symsweep
from sweep_fixtures import TINY_SWEEP, list_files, parse_trained_count, read_column, run_sweep

UNTRAINED = ("adam=0", "lbfgs=0")
SIMULATED = ("system=pendulum", "model=QP", "train=32", "test=32", "rollout_steps=4")


def train_source(*arguments):
    run_sweep(*arguments, output="source.h5")
    return f"init_from=source.h5:{read_column('id', 'source.h5')[0]}"


def read_parameters(path):
    with h5py.File(path) as archive:
        (run,) = archive["runs"].values()
        return run["parameters"][()]


def write_oscillator(path, amplitude, offset):
    t = 0.1 * np.arange(200)
    rows = np.column_stack([t, offset + amplitude * np.cos(t), -amplitude * np.sin(t)])
    np.savetxt(path, rows, delimiter=",", header="t,q,p", comments="")
    return f"data={path}"


def predict_one_step(path):
    Path("states.csv").write_text("q,p\n0.5,0.25\n")
    stdout = run_symsweep("predict", path, "--from", "states.csv", "--steps", "1").stdout
    return stdout.splitlines()[-1].split(",")[-2:]


@pytest.mark.parametrize("ranks", [None, 2])
def test_training_starts_from_stored_parameters(ranks):
    source = train_source(*TINY_SWEEP)
    run_sweep(*SIMULATED, "adam=1", "lbfgs=0", source, ranks=ranks)
    with h5py.File("a.h5") as archive:
        (run,) = archive["runs"].values()
        first_test_loss = run["test_loss"][0, 1]
    assert np.isclose(first_test_loss, read_column("test_mse", "source.h5")[0], rtol=1e-10)


def test_id_counts_parameters_and_no_absolute_path_is_stored(tmp_path_factory):
    source = train_source(*TINY_SWEEP)
    run_sweep(*TINY_SWEEP, source)
    assert read_column("id") != read_column("id", "source.h5")
    copy_path = shutil.copy("source.h5", tmp_path_factory.mktemp("elsewhere") / "copy.h5")
    moved_source = source.replace("source.h5", str(copy_path))
    assert parse_trained_count(run_sweep(*TINY_SWEEP, moved_source)) == 0
    run_sweep(*TINY_SWEEP, moved_source, output="b.h5")
    assert read_column("id", "b.h5") == read_column("id")
    assert read_column("init_from", "b.h5") == [source.replace("init_from=source", "copy")]
    assert b"elsewhere" not in Path("b.h5").read_bytes()


def test_other_recording_keeps_stored_normalisation():
    source = train_source(write_oscillator("first.csv", 1, 0), "model=QP", "adam=20", "lbfgs=5")
    run_sweep(write_oscillator("second.csv", 30, 5), "model=QP", *UNTRAINED, source)
    assert np.array_equal(read_parameters("a.h5"), read_parameters("source.h5"))


def test_model_of_built_in_system_is_same_function_on_recording():
    source = train_source(*TINY_SWEEP)
    run_sweep(write_oscillator("lab.csv", 3, 1), "model=QP", *UNTRAINED, source)
    assert predict_one_step("a.h5") == predict_one_step("source.h5")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("system=pendulum", "model=PQ"), "its model is QP, not PQ"),
        (("system=pendulum", "model=QP", "hidden=3x3"), "its hidden is"),
        (("hamiltonian=p1^2+p2^2+q1^2+q2^2", "model=QP"), "its dimension is 2, not 4"),
        (("system=pendulum", "model=linear"), "linear is not trained by gradient steps"),
    ],
)
def test_parameters_that_do_not_fit_are_rejected(arguments, expected):
    stderr = run_sweep(*arguments, train_source(*TINY_SWEEP), expected_status=2).stderr
    assert "init_from" in stderr
    assert expected in stderr
    assert list_files() == ["source.h5"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("source.h5", "expected ARCHIVE:ID"), ("source.h5:12", "no run with the id '12'"), ("x.h5:12", "x.h5")],
)
def test_missing_run_is_rejected(value, expected):
    train_source(*TINY_SWEEP)
    assert expected in run_sweep(*TINY_SWEEP, f"init_from={value}", expected_status=2).stderr
