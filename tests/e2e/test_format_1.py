"""An archive and its journal, written by symsweep 0.1.0, stay readable and resumable."""

import csv
import hashlib
import io
import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import ROOT, run_symsweep
from sweep_fixtures import parse_trained_count, read_status_counts

import symsweep

DATA_DIRECTORY = ROOT / "tests" / "data" / "format-1"


@pytest.fixture(autouse=True)
def _copy_data(tmp_path):
    shutil.copytree(DATA_DIRECTORY, tmp_path, dirs_exist_ok=True)


def parse_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def read_expected_rows(name="expected-runs.csv"):
    return parse_csv((DATA_DIRECTORY / name).read_text())


def read_nonzero_counts():
    return {name: count for name, count in read_status_counts("archive.h5").items() if count}


def compute_array_digests(run):
    """Return a digest of the shape and bits of each array that `run` owns or shares."""
    return {
        name: hashlib.sha256(repr(array.shape).encode() + array.tobytes()).hexdigest()[:12]
        for name, array in (run.arrays | run.dataset | run.true_orbits).items()
    }


def assert_stored_runs_unchanged(path):
    table = run_symsweep("table", path, "--per-seed", "--format", "csv").stdout
    actual_rows = {row["id"]: row for row in parse_csv(table)}
    expected_digests = json.loads((DATA_DIRECTORY / "expected-arrays.json").read_text())
    with symsweep.Archive(path) as archive:
        for expected in read_expected_rows():
            run = archive[expected["id"]]
            assert {name: actual_rows[run.id][name] for name in expected} == expected
            assert compute_array_digests(run) == expected_digests[run.id]
            assert (run["test_mse"], run["version"]) == (float(expected["test_mse"]), "0.1.0")


def read_compacted_ids(path):
    with h5py.File(path) as archive:
        return set(archive["runs"])


def test_readers_see_compacted_and_journalled_runs():
    assert len(read_compacted_ids("archive.h5")) == 6
    assert read_nonzero_counts() == {"finished": 17, "waiting": 1}
    assert_stored_runs_unchanged("archive.h5")
    for path in DATA_DIRECTORY.iterdir():
        assert Path(path.name).read_bytes() == path.read_bytes()


def test_table_groups_stored_runs():
    actual_rows = parse_csv(run_symsweep("table", "archive.h5", "--format", "csv").stdout)
    for actual, expected in zip(actual_rows, read_expected_rows("expected-groups.csv"), strict=True):
        assert {name: actual[name] for name in expected} == expected


def test_stored_models_reproduce_stored_rollouts():
    Path("recording.csv").unlink()
    with symsweep.Archive("archive.h5") as archive:
        assert len(archive) == 17
        for run in archive:
            initial_states = run.rollout[:, 0]
            np.testing.assert_allclose(run.model().predict(initial_states, steps=3), run.rollout, atol=1e-8)
            np.savetxt("states.txt", initial_states)
            arguments = (f"id={run.id}", "--from", "states.txt", "--steps", 3)
            output = run_symsweep("predict", "archive.h5", *arguments).stdout
            actual = np.loadtxt(io.StringIO(output), delimiter=",", skiprows=1)[:, 3:]
            np.testing.assert_allclose(actual.reshape(run.rollout.shape), run.rollout, atol=1e-8)


def test_resumed_sweep_trains_only_the_missing_run_and_the_revised_ones():
    """The runs of the recording, of the typed Hamiltonian and with a Broyden phase have new ids."""
    assert parse_trained_count(run_symsweep("run", "sweep.yaml", "seed=0..2", "-o", "archive.h5")) == 9
    assert read_nonzero_counts() == {"finished": 26}
    assert len(read_compacted_ids("archive.h5")) == 26
    assert [path.name for path in Path().glob("archive.h5*")] == ["archive.h5"]
    assert_stored_runs_unchanged("archive.h5")


def read_validation_errors(path):
    rows = parse_csv(run_symsweep("table", path, "--per-seed", "--format", "csv").stdout)
    return {row["id"]: float(row["validation_mse"] or "nan") for row in rows}


def test_stored_runs_get_validation_mse_without_a_write():
    errors = read_validation_errors("archive.h5")
    with symsweep.Archive("archive.h5") as archive:
        best_id = archive.best("system=pendulum", "model=QP").id
        assert all(np.isnan(errors[run.id]) == bool(run["data"]) for run in archive)
        runs = archive.runs("system=pendulum", "model=QP")
        assert best_id == min(runs, key=lambda run: errors[run.id]).id
        for run in runs:
            assert run["validation_mse"] == errors[run.id]
    for path in DATA_DIRECTORY.iterdir():
        assert Path(path.name).read_bytes() == path.read_bytes()
    run_symsweep("run", "sweep.yaml", "seed=0..2", "-o", "new.h5")
    new_errors = read_validation_errors("new.h5")
    common_ids = errors.keys() & new_errors.keys()
    assert len(common_ids) >= 9
    for run_id in common_ids:
        assert errors[run_id] == pytest.approx(new_errors[run_id], rel=1e-6)


def test_resumed_sweep_stores_validation_mse():
    expected = read_validation_errors("archive.h5")
    run_symsweep("run", "sweep.yaml", "seed=0..2", "-o", "archive.h5")
    with h5py.File("archive.h5") as archive:
        rows = [row for row in archive["summary"][:] if row["system"] and row["id"].decode() in expected]
    rows = [row for row in rows if not row["broyden"]]  # The others have new ids, and are not resumed.
    assert len(rows) >= 9
    assert all(row["validation_mse"] == expected[row["id"].decode()] for row in rows)


@pytest.mark.parametrize("output_path", ["archive.h5", "merged.h5"])
def test_merge_keeps_every_stored_run(output_path):
    run_symsweep("merge", "archive.h5", "-o", output_path)
    assert read_compacted_ids(output_path) == {row["id"] for row in read_expected_rows()}
    assert_stored_runs_unchanged(output_path)
