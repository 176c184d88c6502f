"""Tests of search=halving and model=auto, through the program."""

import csv
import re
import shlex
import shutil
import signal
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import ROOT, run_symsweep
from sweep_fixtures import (
    make_fault_environment,
    parse_trained_count,
    read_archive_bits,
    read_column,
    read_status_counts,
    run_sweep,
)

import symsweep.figures

SIZES = ("hidden=4", "adam=128", "lbfgs=8", "train=40", "test=240", "rollout_steps=3")
SEARCH = ("system=pendulum,tao", "model={QP,Z,W}x{1,2}", "seed=0,1", "search=halving", *SIZES)
FIRST_ROUND_RUN_COUNT = 24


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("search") / "search.h5"
    run_sweep(*SEARCH, output=path)
    return path


def read_rows(*arguments):
    return list(
        csv.DictReader(run_symsweep("table", *arguments, "--per-seed", "--format", "csv").stdout.splitlines())
    )


def retrain_chosen_run(process):
    """Run the command that `process` printed for its first chosen run, and return that run's id."""
    run_id = re.search(r"\(id=(\w+)\)", process.stderr)[1]
    run_symsweep(*shlex.split(re.search(r"train it alone with: (.*)", process.stderr)[1])[1:])
    assert read_column("id", "chosen.h5") == [run_id]
    return run_id


def test_search_has_same_bits_on_three_ranks(archive_path):
    run_sweep(*SEARCH, ranks=3)
    assert read_archive_bits() == read_archive_bits(archive_path)
    assert parse_trained_count(run_sweep(*SEARCH)) == 0


def test_search_has_same_bits_after_kills(archive_path):
    environment = make_fault_environment(FAULT="kill", FAULT_CALL="write", FAULT_AT=60)
    for _ in range(3):
        run_sweep(*SEARCH, env=environment, expected_status=-signal.SIGKILL)
    counts = read_status_counts()
    assert counts["finished"] > FIRST_ROUND_RUN_COUNT
    assert counts["waiting"] > 0
    short_runs = run_symsweep("table", "a.h5").stdout
    assert "stopped or waiting" in short_runs and "stopped after" not in short_runs
    run_sweep(*SEARCH)
    assert read_archive_bits() == read_archive_bits(archive_path)


@pytest.mark.parametrize("removed", ["round=2", "adam=128"])
def test_search_resumes_between_rounds(archive_path, removed):
    shutil.copy(archive_path, "a.h5")
    run_symsweep("remove", "a.h5", removed)
    missing_count = len(read_column("id", archive_path)) - len(read_column("id"))
    assert parse_trained_count(run_sweep(*SEARCH)) == missing_count > 0
    assert read_archive_bits() == read_archive_bits(archive_path)


def test_chosen_run_has_id_and_bits_of_plain_run(archive_path):
    shutil.copy(archive_path, "a.h5")
    run_id = retrain_chosen_run(run_sweep(*SEARCH))
    expected = {name: bits for name, bits in read_archive_bits("chosen.h5").items() if run_id in name}
    assert expected.items() <= read_archive_bits().items()
    assert f"runs/{run_id}/parameters" in expected


def test_dry_run_prints_rounds():
    process = run_symsweep("run", *SEARCH, "--dry-run")
    assert process.stderr.count("round 1: 6 candidates with 1/64 of the budget") == 2
    assert process.stdout.count("(round 1)") == FIRST_ROUND_RUN_COUNT


def test_table_separates_stopped_candidates(archive_path):
    full, stopped = read_rows(archive_path), read_rows(archive_path, "status=stopped")
    assert {(row["adam"], row["round"]) for row in full} == {("128", "")}
    assert {(row["adam"], row["round"]) for row in stopped} == {("2", "1"), ("32", "2")}
    assert (
        len({(row["system"], row["model"], row["seed"]) for row in full + stopped})
        == FIRST_ROUND_RUN_COUNT
        == len(full + stopped)
    )
    text = run_symsweep("table", archive_path).stdout
    listed = set(re.findall(r"^(\w+) +(\w+) +round (\d)", text, re.MULTILINE))
    assert listed == {(row["system"], row["model"], row["round"]) for row in stopped}
    assert "short runs" in run_symsweep("table", archive_path, f"id={stopped[0]['id']}").stdout
    filters = (f"system={stopped[0]['system']}", f"model={stopped[0]['model']}")
    assert "status=stopped" in run_symsweep("table", archive_path, *filters, expected_status=2).stderr


def test_python_omits_short_runs_unless_requested(archive_path):
    with symsweep.Archive(archive_path) as archive:
        assert {run["adam"] for run in archive.runs()} == {128}
        assert len(archive.runs(round=1)) == FIRST_ROUND_RUN_COUNT
        assert {row["adam"] for pool in symsweep.figures.read_pools(archive) for row in pool.rows} == {128}


def test_selected_short_run_is_labelled(archive_path):
    with symsweep.Archive(archive_path) as archive:
        run = archive.runs(round=1)[0]
        assert "short run of round 1" in repr(run)
        assert "short" not in repr(archive.runs()[0])
        run.model().save("short.h5")
    with pytest.raises(symsweep.SymsweepError, match="only short runs"):
        symsweep.load_model("short.h5")
    with symsweep.Archive("short.h5") as archive:
        assert "<th>round</th>" in archive._repr_html_()
    model = symsweep.load_model("short.h5", status="stopped")
    assert "short run of round 1" in repr(model)
    Path("starts.csv").write_text(",".join("0" * model.dimension))
    process = run_symsweep("predict", "short.h5", "status=stopped", "--from", "starts.csv")
    assert "short run from round 1" in process.stderr


def test_auto_is_default_and_recovers_polynomial():
    process = run_sweep("hamiltonian=p^2/2 + k*q^4", "constants.k=0.25", "train=40", "test=40")
    run_id = retrain_chosen_run(process)
    (row,) = read_rows("a.h5", f"id={run_id}")
    assert (row["family"], row["formula_fit"]) == ("formula", "exact")
    assert set(read_column("family")) == {"formula", "linear"}


def test_auto_on_recording_is_no_worse_than_linear_fit():
    lines = (ROOT / "sweeps" / "recording.csv").read_text().splitlines()
    Path("a,b.csv").write_text("\n".join(lines[:120]))
    process = run_sweep("data=a,b.csv", "adam=8", "broyden=8", "iterations=3")
    (row,) = read_rows("a.h5", f"id={retrain_chosen_run(process)}")
    assert {"linear", "hnn:mechanical", "hnn:general"} <= set(read_column("model"))
    assert float(row["test_mse"]) <= 1.2 * float(row["linear_mse"])


def plan_auto_on_recording(n, *keys):
    """Return the models that --dry-run announces for 3,000 rows of `n` oscillators, and its estimate."""
    times = 0.1 * np.arange(3000)[:, None]
    phases = times * np.linspace(1, 2, n)
    header = ",".join(["t", *(f"{kind}{i + 1}" for kind in "qp" for i in range(n))])
    table = np.hstack([times, np.sin(phases), np.cos(phases)])
    np.savetxt("lab.csv", table, fmt="%.6g", delimiter=",", header=header, comments="")
    process = run_symsweep("run", "data=lab.csv", *keys, "--dry-run")
    lists = re.findall(r"^  (?:direct fits|networks.*?): (.*)", process.stderr, re.MULTILINE)
    return set(", ".join(lists).split(", ")), re.search(r"take up to about (\S+) (\w+)", process.stdout)


@pytest.mark.parametrize("n", [1, 3, 6, 12, 40])
def test_auto_on_recording_has_bounded_estimate(n):
    models, estimate = plan_auto_on_recording(n)
    assert {"linear", "QPx2"} <= models
    assert estimate[2] == "s" and float(estimate[1]) <= 40


def test_explicit_budget_lifts_limit_of_auto():
    assert "hnn:general" not in plan_auto_on_recording(12)[0]
    assert "hnn:general" in plan_auto_on_recording(12, "budget=precise")[0]


def test_auto_on_recording_stops_at_formula_without_misfit():
    times = 0.1 * np.arange(600)
    states = np.column_stack([np.sin(times), np.cos(times)])
    table = np.column_stack([times, states + np.random.default_rng(0).normal(0, 0.01, states.shape)])
    np.savetxt("lab.csv", table, delimiter=",", header="t,q1,p1", comments="")
    run_sweep("data=lab.csv", "iterations=5")
    assert set(read_column("model")) == {
        "linear",
        "formula:4",
        "formula:2:trig",
        "hnn:mechanical",
        "hnn:general",
    }


def test_auto_continues_after_formula_mistakes_fast_oscillation_for_noise():
    times = 0.1 * np.arange(600)
    slow, fast = np.exp(1j * times), 0.015 * np.exp(20j * times)
    signals = np.column_stack([slow + fast, slow - fast, 1j * (slow + 20 * fast), 1j * (slow - 20 * fast)])
    table = np.column_stack([times, signals.real + np.random.default_rng(0).normal(0, 0.003, signals.shape)])
    np.savetxt("lab.csv", table, delimiter=",", header="t,q1,q2,p1,p2", comments="")
    run_sweep("data=lab.csv", "iterations=30", "adam=8", "broyden=8")
    rows = read_rows("a.h5")
    errors = {row["model"]: float(row["window_error"]) for row in rows}
    assert any(row["formula_fit"] == "noise" and errors[row["model"]] > 2 * errors["linear"] for row in rows)
    assert any(row["adam"] for row in rows)


def test_braces_select_files_and_keep_paths_private(tmp_path):
    lines = (ROOT / "sweeps" / "recording.csv").read_text().splitlines()
    for name, line_count in (("a.csv", 300), ("b.csv", 200), ("{c,d}.csv", 100)):
        Path(name).write_text("\n".join(lines[:line_count]))
    run_sweep(f"data={{{tmp_path}/a,{tmp_path}/b}}.csv", "data={c,d}.csv", "model=linear")
    assert sorted(read_column("data")) == ["a.csv", "b.csv", "{c,d}.csv"]
    with h5py.File("a.h5") as archive:
        assert str(tmp_path) not in str(archive["sweeps/0"].attrs["command"])
