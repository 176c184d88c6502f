"""The choice of a run. Most tests overwrite the summary of a real sweep with synthetic metrics."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, run_symsweep
from matplotlib.figure import Figure
from test_table import read_table_rows, rewrite_summary, run_tiny_sweep

import symsweep
from symsweep import figures, report

# QP has the lowest single value, and W the lowest median of the finished seeds. QPx2 has the lowest median.
VALIDATION_MSE = {"QP": [9.0, 0.001, 8.0], "QPx2": [3.0, 4.0, 2.0], "W": [1.0, np.inf, np.inf]}
TRAIN_MSE = {"QP": [0.1, 0.5, 0.5], "QPx2": [0.5, 0.5, 0.5], "W": [0.5, np.inf, np.inf]}
TEST_LABEL = "test MSE (units of the data)"


def read_predict_choice(*arguments):
    process = run_symsweep("predict", *arguments, "--from", "-", input="0,0\n")
    return re.search(r"using run (\w+)", process.stderr)[1]


def write_recording(path, frequency=1.0):
    t = 0.1 * np.arange(200)
    table = np.column_stack([t, 300 + np.cos(frequency * t), -np.sin(frequency * t)])
    np.savetxt(path, table, delimiter=",", header="t,q,p", comments="")


def set_synthetic_metrics(row):
    model, seed = row["model"].decode(), row["seed"]
    row["validation_mse"], row["train_mse"] = VALIDATION_MSE[model][seed], TRAIN_MSE[model][seed]
    row["test_mse"] = 1 / (1 + row["validation_mse"])
    row["status"] = b"diverged" if np.isinf(row["train_mse"]) else b"finished"


@pytest.mark.parametrize(
    ("best_by", "expected"), [(None, ("QPx2", 2)), ("train_mse", ("QP", 0)), ("validation_mse", ("QP", 1))]
)
def test_every_interface_chooses_the_same_run(best_by, expected):
    rewrite_summary(run_tiny_sweep("system=pendulum", "model=QP,QPx2,W", "seed=0..2"), set_synthetic_metrics)
    options = ["--best-by", best_by] if best_by else []
    with symsweep.Archive("a.h5") as archive:
        run = archive.best(best_by=best_by)
        assert (run["model"], run["seed"]) == expected
        assert read_predict_choice("a.h5", *options) == run.id
        assert [row["id"] for row in read_table_rows("a.h5", "--best", "model", *options)] == [run.id]
        if not best_by:
            assert f"id={run.id}" in report.write_report(archive, Path("report"), max_panels=0).read_text()


def test_choice_ignores_low_training_error_of_few_samples():
    arguments = "system=pendulum model=QPx2 train=4,200 test=50 adam=200 lbfgs=200 -o a.h5"
    log = run_symsweep("run", *arguments.split()).stderr
    with symsweep.Archive("a.h5") as archive:
        assert archive.best(best_by="train_mse")["train"] == 4
        assert archive.best()["train"] == 200
        assert re.search(rf"chosen on pendulum: QPx2, train=200, seed 0, .*id={archive.best().id}", log)
    assert [row["train"] for row in read_table_rows("a.h5", "--best", "train")] == ["200"]


@pytest.mark.parametrize(
    "axis", ["time=0.1,0.2", "noise=0,0.1", "q_box=1,2", "p_box=1,2", "task=map,stepped", "constants.k=1,2"]
)
def test_incomparable_runs_are_rejected_with_a_filter_that_works(axis):
    key = axis.split("=")[0]
    run_tiny_sweep("hamiltonian=p^2/2+k*q^2", "model=QP", axis, *["constants.k=1"] * (key != "constants.k"))
    for arguments in (["predict", "a.h5", "--from", "-"], ["table", "a.h5", "--best", key]):
        message = run_symsweep(*arguments, input="0,0\n", expected_status=2).stderr
        assert f"differ in {key} " in message
    with symsweep.Archive("a.h5") as archive:
        with pytest.raises(symsweep.SymsweepError, match=f"differ in {key} "):
            archive.best()
        suggested_filter = message.split("such as ")[1].strip()
        assert read_predict_choice("a.h5", suggested_filter) == archive.best(suggested_filter).id


def test_tasks_compete_on_one_recording_but_recordings_do_not():
    write_recording("a.csv")
    write_recording("b.csv", frequency=2)
    run_symsweep("run", "data=a.csv,b.csv", "model=QP,hnn", "adam=2", "lbfgs=0", "hidden=3", "-o", "a.h5")
    with symsweep.Archive("a.h5") as archive:
        with pytest.raises(symsweep.SymsweepError, match="differ in data "):
            archive.best()
        runs = archive.runs(data="a.csv")
        assert len({run["task"] for run in runs}) == 2
        assert archive.best(data="a.csv").id == min(runs, key=lambda run: run["window_error"]).id


@pytest.mark.parametrize(("validation_mse", "expected"), [(9.0, "QP"), (30.0, "QP"), (1000.0, "linear")])
def test_one_step_error_far_above_linear_fit_outweighs_window_error(validation_mse, expected):
    def set_errors(row):
        is_linear = row["model"] == b"linear"
        row["window_error"], row["validation_mse"] = (0.5, 1.0) if is_linear else (0.1, validation_mse)

    write_recording("a.csv")
    run_symsweep("run", "data=a.csv", "model=QP,linear", "adam=2", "lbfgs=0", "hidden=3", "-o", "a.h5")
    rewrite_summary("a.h5", set_errors)
    with symsweep.Archive("a.h5") as archive:
        assert archive.best()["model"] == expected
        assert archive.best(best_by="window_error")["model"] == "QP"


def test_format_1_recording_is_ranked_by_training_error():
    shutil.copytree(ROOT / "tests" / "data" / "format-1", ".", dirs_exist_ok=True)
    with symsweep.Archive("archive.h5") as archive:
        runs = archive.runs(data="recording.csv", model=archive.best(data="recording.csv")["model"])
        assert all(np.isnan(run["validation_mse"]) for run in runs)
        assert archive.best(data="recording.csv").id == min(runs, key=lambda run: run["train_mse"]).id
    assert "lowest train_mse" in run_symsweep("table", "archive.h5", "data=recording.csv", "--best").stdout


def test_run_without_validation_error_ranks_last():
    def remove_validation_error(row):
        if row["model"] == b"QP":
            row["validation_mse"], row["train_mse"] = np.nan, 0

    write_recording("a.csv")
    run_symsweep("run", "data=a.csv", "model=QP,PQ", "adam=2", "lbfgs=0", "-o", "a.h5")
    rewrite_summary("a.h5", remove_validation_error)
    with symsweep.Archive("a.h5") as archive:
        assert archive.best()["model"] == "PQ"


def test_best_by_rejects_unknown_and_inapplicable_metrics():
    run_tiny_sweep("system=pendulum", "model=QP")
    assert "--best-by" in run_symsweep("table", "a.h5", "--best-by", "nothing", expected_status=2).stderr
    with symsweep.Archive("a.h5") as archive, pytest.raises(symsweep.SymsweepError, match="mass_drift"):
        archive.best(best_by="mass_drift")


def test_best_cell_names_every_distinguishing_label():
    run_tiny_sweep("system=pendulum", "model=QP", "learning_rate=0.01")
    run_tiny_sweep("system=pendulum", "model=QPx3", "learning_rate=0.03")
    (row,) = read_table_rows("a.h5", "--best", "model")
    expected = f"({row['model']}, learning_rate={row['learning_rate']}, seed 0)"
    assert expected in run_symsweep("table", "a.h5", "--best", "model").stdout

    run_tiny_sweep("system=pendulum", "model=QP", "hidden=3", "budget=smoke", path="b.h5")
    run_tiny_sweep("system=pendulum", "model=QP", "hidden=4", "budget=paper", "adam=2", path="b.h5")
    (row,) = read_table_rows("b.h5", "--best", "hidden")
    expected = f"(hidden={row['hidden']}, budget={row['budget']}, seed 0)"
    assert expected in run_symsweep("table", "b.h5", "--best", "hidden").stdout


def test_run_lists_only_the_first_problems():
    times = ",".join(str(k / 100) for k in range(1, 14))
    arguments = f"system=pendulum model=QP time={times} adam=1 lbfgs=0 train=5 test=5 -o a.h5"
    log = run_symsweep("run", *arguments.split()).stderr
    assert re.findall(r"chosen on pendulum, time=([\d.]+): QP", log) == times.split(",")[:10]
    assert "3 more problems" in log


@pytest.mark.parametrize(
    ("settings", "expected_labels"),
    [
        ("system=pendulum train=10 test=10", ["training loss (lines), test MSE (markers)"]),
        (
            "system=pendulum train=10 test=10 norm=4",
            ["training loss (units of the data, norm 4)", TEST_LABEL],
        ),
        ("data=a.csv", ["training loss (normalised units)", TEST_LABEL]),
    ],
)
def test_training_figure_separates_curves_of_different_units(settings, expected_labels):
    write_recording("a.csv")
    run_symsweep("run", *settings.split(), "model=QP", "adam=5", "lbfgs=0", "-o", "a.h5")
    figure = Figure()
    with symsweep.Archive("a.h5") as archive:
        figures.plot_training(figure.add_subplot(), figures.read_pools(archive))
    assert [axes.get_ylabel() for axes in figure.axes] == expected_labels
    assert sum(len(axes.lines) for axes in figure.axes) == 2


def test_run_and_report_state_that_linear_fit_is_better():
    write_recording("a.csv")  # A harmonic oscillator's map is linear.
    log = run_symsweep("run", "data=a.csv", "model=QP", "adam=5", "lbfgs=0", "-o", "a.h5").stderr
    with symsweep.Archive("a.h5") as archive:
        page = report.write_report(archive, Path("report"), max_panels=0).read_text()
        dataset = archive.best().dataset
    expected_mse = np.mean((dataset["test_y"] - dataset["test_x"]) ** 2)
    for text in (log, page):
        assert f"predicting no change gives {expected_mse:.3g}" in text
        assert "The model is no better than the linear fit." in text


def test_run_gives_no_verdict_if_model_beats_baselines():
    log = run_symsweep(
        "run",
        f"data={ROOT / 'sweeps' / 'recording.csv'}",
        "model=hnn:damped",
        "adam=100",
        "lbfgs=200",
        "-o",
        "a.h5",
    ).stderr
    assert "and the linear fit" in log
    assert "no better" not in log
