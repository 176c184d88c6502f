"""`table`, `list` and help. The tests overwrite the summaries of real sweeps with synthetic metrics."""

import csv
import json
import shutil

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

pytestmark = pytest.mark.sanitize
TINY_SETTINGS = ["adam=1", "lbfgs=0", "test=10", "hidden=3", "rollout_steps=1", "rollout_orbits=1"]
TEST_MSE = {"QP": [4.0, 1.0, 3.0, 8.0], "QPx2": [0.1 + 0.2, np.inf, 1e-7, 2e-7]}
TRAIN_MSE = {"QP": [0.5, 0.7, 0.1, 0.9], "QPx2": [0.3, np.inf, 0.05, 0.2]}


def run_tiny_sweep(*settings, path="a.h5"):
    overridden_keys = {setting.split("=")[0] for setting in settings}
    run_symsweep(
        "run",
        *settings,
        *(
            setting
            for setting in [*TINY_SETTINGS, "train=10"]
            if setting.split("=")[0] not in overridden_keys
        ),
        "-o",
        path,
    )
    return path


def rewrite_summary(path, update_row):
    with h5py.File(path, "r+") as archive:
        rows = archive["summary"][:]
        for row in rows:
            update_row(row)
        archive["summary"][:] = rows


def read_table_rows(*arguments):
    return list(csv.DictReader(run_symsweep("table", *arguments, "--format", "csv").stdout.splitlines()))


def select_columns(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


@pytest.fixture(scope="module")
def synthetic_archive(tmp_path_factory):
    def set_synthetic_metrics(row):
        model, seed = row["model"].decode(), row["seed"]
        row["test_mse"], row["train_mse"] = TEST_MSE[model][seed], TRAIN_MSE[model][seed]
        row["validation_mse"] = 2 * row["train_mse"]
        row["status"] = b"diverged" if np.isinf(row["test_mse"]) else b"finished"

    path = run_tiny_sweep(
        "system=nls:10,nls:6", "model=QP,QPx2", "seed=0..3", path=tmp_path_factory.mktemp("t") / "a.h5"
    )
    rewrite_summary(path, set_synthetic_metrics)
    return path


def test_csv_has_exact_medians_in_natural_order(synthetic_archive):
    rows = read_table_rows(synthetic_archive)
    assert list(rows[0]) == ["system", "model", "median", "min", "max", "runs", "diverged"]
    assert select_columns(rows, "system", "model", "runs", "diverged") == [
        (system, model, "4", diverged)
        for system in ("nls:6", "nls:10")
        for model, diverged in (("QP", "0"), ("QPx2", "1"))
    ]
    for row in rows:
        values = TEST_MSE[row["model"]]
        assert [float(row[name]) for name in ("median", "min", "max")] == [
            np.median(values),
            min(values),
            max(values),
        ]


def test_per_seed_has_every_key_and_metric(synthetic_archive):
    rows = read_table_rows(synthetic_archive, "--per-seed", "system=NLS:6", "model=qpqp")
    names = [
        line.split()[0]
        for topic in ("keys", "metrics")
        for line in run_symsweep("list", topic).stdout.splitlines()[1:]
    ]
    assert {"id", "status", *names} <= set(rows[0])
    assert [float(row["test_mse"]) for row in rows] == TEST_MSE["QPx2"]
    assert select_columns(read_table_rows(synthetic_archive, f"id={rows[2]['id']}"), "runs") == [("1",)]


def test_best_selects_by_validation_error(synthetic_archive):
    assert [
        (row["seed"], float(row["median"])) for row in read_table_rows(synthetic_archive, "n=6", "--best")
    ] == [
        ("2", 3),
        ("2", 1e-7),
    ]
    assert select_columns(
        read_table_rows(synthetic_archive, "--best", "model"), "system", "model", "seed"
    ) == [
        ("nls:6", "QPx2", "2"),
        ("nls:10", "QPx2", "2"),
    ]
    assert read_table_rows(synthetic_archive, "--best", "depth") != read_table_rows(
        synthetic_archive, "--best"
    )
    assert (
        read_table_rows("--best", synthetic_archive, "n=6")
        == read_table_rows(synthetic_archive, "--best", "n=6")
        == read_table_rows(synthetic_archive, "n=6", "--best")
    )
    assert read_table_rows(shutil.copy(synthetic_archive, "lr=1.h5"), "--best", "model") == read_table_rows(
        synthetic_archive, "--best", "model"
    )


def test_best_excludes_diverged_runs(synthetic_archive):
    assert select_columns(
        read_table_rows(synthetic_archive, "seed=1", "n=6", "--best", "model"), "model"
    ) == [("QP",)]
    assert read_table_rows(synthetic_archive, "seed=1", "model=QPx2", "--best", "--per-seed") == []
    assert select_columns(read_table_rows(synthetic_archive, "n=6", "Status=DIVERGED"), "model", "runs") == [
        ("QPx2", "1")
    ]
    assert "none finished" in run_symsweep("table", synthetic_archive, "seed=1", "--best").stdout


def test_below_counts_and_where_filters(synthetic_archive):
    assert select_columns(read_table_rows(synthetic_archive, "n=6", "--below", "3"), "below", "runs") == [
        ("1", "4"),
        ("3", "4"),
    ]
    assert select_columns(
        read_table_rows(synthetic_archive, "n=6", "model=QP", "--where", "train_mse <= 0.5"), "median", "runs"
    ) == [("3.5", "2")]
    assert select_columns(
        read_table_rows(synthetic_archive, "n=6", "--where", "train_mse<0.5", "--where", "test_mse>1"),
        "model",
        "runs",
    ) == [("QP", "1")]
    assert read_table_rows(synthetic_archive, "--where", "train_mse<0") == []


def test_formats_show_same_cells(synthetic_archive):
    def read_table_lines(table_format):
        arguments = ["system=nls:6", "--rows", "family", "--columns", "depth", "--format", table_format]
        return [
            " ".join(line.split())
            for line in run_symsweep("table", synthetic_archive, *arguments).stdout.splitlines()
        ]

    assert read_table_lines("text")[0] == "test_mse on nls:6: median [min, max] of 4 runs"
    assert read_table_lines("text")[2:] == [
        "family depth=2 depth=4",
        "QP 3.5 [1, 8] 0.15 [1.00e-07, inf] (1 diverged)",
    ]
    assert read_table_lines("markdown")[2] == "| QP | 3.5 [1, 8] | 0.15 [1.00e-07, inf] (1 diverged) |"
    assert r"QP & 3.5 [1, 8] & 0.15 [$1.00\times10^{-7}$, $\infty$] (1 diverged) \\" in read_table_lines(
        "latex"
    )


def test_groups_differ_only_in_seed(synthetic_archive):
    run_tiny_sweep("system=tao", "model=QP,W", "seed=0,1", "train=10,20", "noise=0,0.1")
    assert select_columns(read_table_rows("a.h5"), "runs") == [("2",)] * 8
    table = run_symsweep("table", "a.h5", "--rows", "model").stdout.splitlines()
    assert table[2].split() == ["model", "train", "noise", "tao"]
    assert len(table) == 3 + 8
    assert len(read_table_rows("a.h5", "--best", "model")) == 4

    def increment_revision(row):
        row["system_revision"] += row["seed"] % 2

    rewrite_summary(shutil.copy(synthetic_archive, "b.h5"), increment_revision)
    assert select_columns(read_table_rows("b.h5", "n=6", "model=QP"), "system_revision", "runs") == [
        ("1", "2"),
        ("2", "2"),
    ]


def test_setting_that_differs_between_models_is_shown():
    run_tiny_sweep("system=tao", "model=QP", "train=10")
    run_tiny_sweep("system=tao", "model=W", "train=20")
    assert run_symsweep("table", "a.h5").stdout.splitlines()[2].split() == ["model", "train", "tao"]


def test_box_filter_is_independent_of_other_run_sizes():
    path = run_tiny_sweep("system=nls:2,nls:3", "model=QP", "q_box=0.5")
    for box in ("-0.5:0.5 0.5", "0.5 0.5 0.5"):
        assert select_columns(read_table_rows(path, f"q_box={box}"), "system") == [("nls:2",), ("nls:3",)]


def test_fixed_pair_types_are_reported():
    run_tiny_sweep("system=pendulum", "model=conj:QP:any,conj:QP:W")
    fixed_type_rows = read_table_rows("a.h5", "model=conj:qp:any")
    assert select_columns(fixed_type_rows, "model", "types") == [
        (f"conj:QP:{pair_type}", pair_type) for pair_type in "EHP"
    ]


def test_learned_pair_types_follow_the_determinant():
    run_tiny_sweep("system=nls:3", "model=conj:QP:W", "seed=0..3")
    expected = {}
    with h5py.File("a.h5") as archive:
        for run_id, run_group in archive["runs"].items():
            parameters = run_group["parameters"]
            (offset,) = (entry[3] for entry in json.loads(parameters.attrs["layout"]) if entry[1] == "M")
            a, b, d = parameters[offset : offset + 9].reshape(3, 3).T
            ratio = (a * d - b**2) / (a**2 + 2 * b**2 + d**2)
            expected[run_id] = "".join(np.select([ratio > 1e-3, ratio < -1e-3], ["E", "H"], "P"))
    assert {"E", "H"} <= set("".join(expected.values()))
    assert dict(select_columns(read_table_rows("a.h5", "--per-seed"), "id", "types")) == expected


def test_user_text_is_escaped_in_every_format():
    name = '=1+2, "x" | <b> & 50%_\\ \x1b[2J'
    run_tiny_sweep("hamiltonian=p^2 + k*q^2", "constants.k=-1,2", "model=W", f"name={name}")
    assert select_columns(read_table_rows("a.h5"), "system", "constants.k") == [
        ("'" + name.replace("\x1b", " "), k) for k in ("-1", "2")
    ]
    assert len(read_table_rows("a.h5", f"system={name}", "constants.k=2.0", "hamiltonian=p**2+k*q**2")) == 1
    assert r"\| &lt;b&gt; &amp; 50%\_\\" in run_symsweep("table", "a.h5", "--format", "markdown").stdout
    assert r"\& 50\%\_\textbackslash{}" in run_symsweep("table", "a.h5", "--format", "latex").stdout
    assert "\x1b" not in run_symsweep("table", "a.h5").stdout


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("--metric tst_mse", "did you mean 'test_mse'"),
        ("--rows modle", "did you mean 'model'"),
        ("--format cvs", "did you mean 'csv'"),
        ("--per-sed", "did you mean 'per-seed'"),
        ("--where train_mse", "not a condition"),
        ("--below few", "not a number"),
        ("model=W", "no run matches model=W"),
        ("sed=1", "did you mean 'seed'"),
    ],
)
def test_table_rejects_invalid_arguments(synthetic_archive, arguments, expected_message):
    process = run_symsweep("table", synthetic_archive, *arguments.split(), expected_status=2)
    assert expected_message in process.stderr
    assert not process.stdout


def test_help_list_and_version_print_their_entries():
    for name in ("run", "table", "status", "merge", "predict", "list"):
        assert name in run_symsweep("--help").stdout
        assert f"symsweep {name}" in run_symsweep(name, "--help").stdout.split("Examples:")[1]
    for topic, entry in {"systems": "nls:n", "models": "g-sympnet", "budgets": "precise"}.items():
        assert entry in run_symsweep("list", topic).stdout
    assert all(
        part in run_symsweep("--version").stdout for part in ("instruction set", "MPI", "HDF5", "OpenBLAS")
    )


@pytest.mark.parametrize("arguments", ["rnu", "run --dry-rum", "run system=tau model=QP -o a.h5"])
def test_invalid_input_is_reported_once_under_mpirun(arguments, tmp_path):
    assert run_symsweep(*arguments.split(), ranks=3, expected_status=2).stderr.count("did you mean") == 1
    assert not list(tmp_path.iterdir())
