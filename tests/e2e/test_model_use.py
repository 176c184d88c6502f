"""Predictions outside the training data, the `t` column, and copies of Python objects."""

import copy
import gc
import io
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, run_symsweep

import symsweep

STATES = np.array([[0.1, 0.2], [-0.3, 0.1]])


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "a.h5"
    settings = ["system=pendulum", "time=0.5", "train=200", "test=20", "adam=100", "lbfgs=50", "hidden=8"]
    run_symsweep("run", *settings, "model=QPx2,W,L", "-o", path)
    run_symsweep("run", *settings, "model=PQ", "task=stepped", "-o", path)
    return path


def load_model(path, name):
    with symsweep.Archive(path) as archive:
        return archive.best(model=name).model()


def run_predict(path, states, *arguments):
    process = run_symsweep("predict", path, *arguments, "--from", "-", input=states)
    messages = [line for line in process.stderr.splitlines() if line.startswith("warning: ")]
    return np.loadtxt(io.StringIO(process.stdout), delimiter=",", skiprows=1), messages


@pytest.mark.parametrize(("model", "expected_step"), [("QPx2", 0.5), ("PQ", 0.52)])
def test_time_column_has_the_step_that_was_taken(archive_path, model, expected_step):
    rows, messages = run_predict(archive_path, "0.1,0.2\n", f"model={model}", "--step", 0.52, "--steps", 2)
    np.testing.assert_allclose(rows[:, 2], expected_step * np.arange(3))
    assert messages == []


def test_distant_starts_give_one_warning_with_the_range(archive_path):
    with symsweep.Archive(archive_path) as archive:
        dataset = archive.best(model="QPx2").dataset
    momenta = np.concatenate([dataset["train_x"], dataset["train_y"]])[:, 1]
    expected = (
        "orbit 1 starts outside the training data: "
        f"p1 is 50, and its training range is [{momenta.min():g}, {momenta.max():g}]"
    )
    _, messages = run_predict(archive_path, "0,0\n" + "0,50\n" * 2500, "model=QPx2")
    assert messages == [f"warning: {expected}"]
    with pytest.warns(symsweep.ExtrapolationWarning) as records:
        load_model(archive_path, "QPx2").predict([[0, 0], [0, 50], [0, 60]], 3)
    assert [(str(record.message), record.filename) for record in records] == [(expected, __file__)]


def test_warning_names_the_step_at_which_an_orbit_leaves(archive_path):
    with pytest.warns(symsweep.ExtrapolationWarning, match="orbit 0 leaves the training data at step 1: "):
        load_model(archive_path, "PQ").predict([0.5, 0.5], 2, step=1000)


def test_warning_reports_an_orbit_that_blows_up(archive_path):
    states = sys.float_info.max * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])  # A step can overflow.
    with pytest.warns(
        symsweep.ExtrapolationWarning, match=r"starts outside .*; orbit \d blows up at step \d+: [qp]1 is"
    ):
        load_model(archive_path, "L").predict(states, 2)


def test_step_warns_once_and_only_outside_the_training_data(archive_path):
    model = load_model(archive_path, "QPx2")
    with warnings.catch_warnings(record=True, action="always") as records:
        model.predict(STATES, 20)
        model.step(STATES)
        assert records == []
        for position in (40, 50):
            model.step([position, 0])
    assert [record.category for record in records] == [symsweep.ExtrapolationWarning]


@pytest.mark.parametrize("copy_object", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_outlive_their_originals(archive_path, copy_object):
    model, archive = load_model(archive_path, "QPx2"), symsweep.Archive(archive_path)
    expected = model.predict(STATES, 3)
    copied_model, copied_archive = copy_object(model), copy_object(archive)
    del model, archive
    gc.collect()
    other_model = load_model(archive_path, "W")
    np.testing.assert_array_equal(copied_model.predict(STATES, 3), expected)
    copied_run = copy_object(copied_archive.best(model="QPx2"))
    np.testing.assert_array_equal(copied_run.model().predict(STATES, 3), expected)
    assert not np.array_equal(other_model.predict(STATES, 3), expected)


def test_pickled_model_needs_no_archive_in_another_process(archive_path):
    Path("copy.h5").write_bytes(archive_path.read_bytes())
    model = load_model("copy.h5", "QPx2")
    Path("copy.h5").unlink()
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).step([0.1, 0.2]).tolist())"
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(model), cwd=ROOT / "analysis"
    )
    assert output.decode().strip() == str(model.step([0.1, 0.2]).tolist())


def test_damaged_model_bytes_are_rejected(archive_path):
    encoded = load_model(archive_path, "QPx2").to_bytes()
    for offset in (0, 20, *np.random.default_rng(0).integers(len(encoded), size=50)):
        flipped = bytearray(encoded)
        flipped[offset] ^= 1
        for damaged in (bytes(flipped), encoded[:offset]):
            with pytest.raises(symsweep.SymsweepError, match=r"damaged|do not start"):
                symsweep.Model.from_bytes(damaged)
