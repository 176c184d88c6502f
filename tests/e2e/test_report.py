"""symsweep-report, its figures, and the comparison with the published values."""

import csv
from pathlib import Path

import numpy as np
import pytest
from conftest import run_compare_script, run_symsweep
from matplotlib.figure import Figure

from symsweep import Archive, Model, figures, published
from symsweep._library import describe_system
from symsweep.figures.errors import group_into_series
from symsweep.figures.forecasts import compute_forecast
from symsweep.figures.run_groups import group_by
from symsweep.figures.style import add_legend
from symsweep.report import main
from symsweep.report.chart_selection import limit_panel_count, select_charts

TINY_SETTINGS = ["adam=20", "train=40", "test=80", "hidden=4", "lbfgs=3"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "mixed.h5"
    for keys in (
        "system=pendulum model=QP,QPx2,W task=stepped seed=0..2",
        "system=nls:2,nls:4 model=KL seed=0..1 noise=0,0.1",
        "system=polar-annulus model=PQP",
    ):
        run_symsweep("run", *keys.split(), *TINY_SETTINGS, "rollout_steps=5", "-o", path)
    run_symsweep("run", "system=mass-spring", "model=hnn,node", "adam=20", "orbits=4", "test=100", "-o", path)
    with Archive(path) as open_archive:
        yield open_archive


def draw_axes(plot, *arguments, **options):
    axes = Figure().add_subplot()
    plot(axes, *arguments, **options)
    return axes


def test_pools_differ_only_in_seed_and_are_labelled_by_what_varies(archive):
    pools = figures.read_pools(archive)
    assert [(pool.problem, pool.label, len(pool.rows)) for pool in pools if pool.problem[0] != "m"] == [
        *((f"nls:{n}, noise={noise}", "KL", 2) for n in (2, 4) for noise in (0, 0.1)),
        *(("pendulum", model, 3) for model in ("QP", "QPx2", "W")),
        ("polar-annulus", "PQP", 1),
    ]
    assert figures.read_pools(archive, model="W")[0].style == pools[-2].style != pools[-3].style


def test_pools_match_table_when_seeds_differ_in_rollout_steps():
    for keys in ("seed=0,1 rollout_steps=3", "seed=2 rollout_steps=10"):
        run_symsweep("run", "system=pendulum", "model=QP", *keys.split(), *TINY_SETTINGS, "-o", "steps.h5")
    with Archive("steps.h5") as steps_archive:
        (pool,) = figures.read_pools(steps_archive)
        (filtered_pool,) = figures.read_pools(steps_archive, rollout_steps=10)
    for metric, expected_sizes in (("test_mse", [3]), ("rollout_rmse", [2, 1])):
        table = run_symsweep("table", "steps.h5", "--metric", metric, "--format", "csv").stdout
        expected = [(int(row["runs"]), float(row["median"])) for row in csv.DictReader(table.splitlines())]
        assert [(len(part.rows), part.median(metric)) for part in pool.split(metric)] == expected
        assert [size for size, _ in expected] == expected_sizes
    with pytest.raises(ValueError, match="rollout keys"):
        pool.median("rollout_rmse")
    assert filtered_pool.median("rollout_rmse") == expected[1][1]
    labels = draw_axes(figures.plot_seeds, [pool], "rollout_rmse").get_yticklabels()
    assert [label.get_text() for label in labels] == ["QP, rollout_steps=3", "QP, rollout_steps=10"]


def test_pool_ranks_runs_by_validation_error(archive):
    for pool in figures.read_pools(archive, system="pendulum"):
        assert [run["validation_mse"] for run in pool.runs()] == sorted(pool.values("validation_mse"))
        assert pool.runs()[0].id == archive.best(system="pendulum", model=pool.label).id


def test_labels_and_series_use_constants_in_numerical_order():
    keys = ["hamiltonian=p^2/2+k*q^2+c*q^4", "name=well", "constants.k=10,2", "constants.c=0,0.5", "model=QP"]
    run_symsweep("run", *keys, *TINY_SETTINGS, "rollout_orbits=0", "-o", "well.h5")
    with Archive("well.h5") as well_archive:
        pools = figures.read_pools(well_archive)
    assert [pool.problem for pool in pools] == [f"well, c={c}, k={k}" for c in (0, 0.5) for k in (2, 10)]
    actual = [pool.problem for pool in group_into_series(pools, "constants.k")]
    assert actual == ["well, c=0", "well, c=0", "well, c=0.5", "well, c=0.5"]


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("mass-spring", {"has_velocities"}),
        ("double-pendulum-velocities", {"has_velocities"}),
        ("damped-pendulum", {"is_dissipative"}),
        ("allen-cahn:4", {"is_dissipative"}),
        ("polar-square", {"is_map"}),
        ("nls:6", set()),
        ("", set()),
    ],
)
def test_library_reports_system_traits(system, expected):
    traits = describe_system(system)
    assert {name for name, _ in traits._fields_ if getattr(traits, name)} == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [(1000.0, "1000"), (1e-5, "1e-05"), (0.1 + 0.2, "0.30000000000000004"), (np.nan, "")],
)
def test_format_value_gives_canonical_text(value, expected):
    assert published.format_value(value) == expected


def test_series_group_pools_that_differ_only_in_axis_key(archive):
    pools = figures.read_pools(archive, model="KL")
    assert {pool.problem for pool in group_into_series(pools, "n")} == {"nls, noise=0", "nls, noise=0.1"}
    line = draw_axes(figures.plot_against, figures.read_pools(archive, model="KL", noise=0.1), "n").lines[0]
    summary = archive.summary().query("noise == 0.1")
    assert line.get_xdata().tolist() == [2, 4]
    assert line.get_ydata().tolist() == summary.groupby("n").test_mse.median().tolist()


def test_depth_series_group_models_with_equal_width_and_core():
    models = "model=conj:QP:T,conj:QPQP:T,conj:QP:S,conj:WW:T,tz:2:4,tz:3:4,tz:3:5"
    run_symsweep("run", "system=pendulum", "task=stepped", models, *TINY_SETTINGS, "-o", "deep.h5")
    with Archive("deep.h5") as depth_archive:
        lines = group_by(
            group_into_series(figures.read_pools(depth_archive), "depth"), lambda pool: pool.label
        )
        assert {label: sorted(pool.keys["depth"] for pool in line) for label, line in lines.items()} == {
            "conj:QP…:T": ["3", "5"],
            "conj:QP…:S": ["3"],
            "conj:W…:T": ["3"],
            "tz:…:4": ["2", "3"],
            "tz:…:5": ["3"],
        }


def test_report_selects_and_draws_every_chart_kind(archive):
    charts = {chart.kind: chart for chart in select_charts(figures.read_pools(archive))}
    kinds = (
        "against-depth against-n against-noise seeds training cost rollouts energy orbits series levels grid"
    )
    assert set(charts) == set(kinds.split())
    for chart in charts.values():
        axes = draw_axes(chart.panels[0])
        assert axes.has_data() and axes.get_xlabel(), chart.kind
    assert {chart.kind for chart in limit_panel_count(list(charts.values()), 4)} == set(kinds.split()[:4])


@pytest.mark.parametrize(("model", "label"), [("hnn", "$v_{1}$"), ("W", "$p$")])
def test_velocities_are_not_labelled_as_momenta(archive, model, label):
    assert draw_axes(figures.plot_level_sets, *figures.read_pools(archive, model=model)).get_ylabel() == label


def test_legend_shows_label_with_leading_underscore():
    axes = Figure().add_subplot()
    add_legend(axes, axes.plot([0, 1]), ["_name"])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_name"]


def test_rollout_errors_are_the_distance_from_the_true_orbits(archive):
    (pool,) = figures.read_pools(archive, model="W")
    errors = [np.sqrt(np.mean((run.rollout - run.true_orbits["states"]) ** 2, axis=2)) for run in pool.runs()]
    line = draw_axes(figures.plot_rollout_error, [pool]).lines[0]
    np.testing.assert_allclose(line.get_ydata(), np.median(np.concatenate(errors), axis=0)[1:])


def test_report_rejects_missing_archive_and_unmatched_filter(archive, capsys):
    assert main([archive.path, "model=Z", "-o", "none"]) == main(["missing.h5", "-o", "none"]) == 2
    assert "missing.h5" in capsys.readouterr().err and not Path("none").exists()


def write_oscillator(path, header, row_count=200):
    """Write q = sin(t) + sin(2t) / 3, which solves q'' = -q + u for u = -sin(2t), or else q = sin(t)."""
    t = 0.1 * np.arange(row_count)
    forcing = ("input" in header) / 3
    columns = {
        "t": t,
        "q": np.sin(t) + forcing * np.sin(2 * t),
        "p": np.cos(t) + 2 * forcing * np.cos(2 * t),
        "input": -np.sin(2 * t),
    }
    np.savetxt(path, np.transpose([columns[name] for name in header]), header=" ".join(header), comments="")
    return columns


@pytest.mark.parametrize(
    ("model", "header", "tolerance"),
    [
        ("linear", "t q p", 1e-6),
        ("hnn:mechanical", "t q p", 1e-2),
        ("hnn:mechanical", "t q input", 1e-2),
    ],
)
def test_forecast_follows_the_last_rows_of_a_recording(model, header, tolerance):
    columns = write_oscillator("a.txt", header.split())
    run_symsweep("run", "data=a.txt", f"model={model}", "rollout_orbits=0", "-o", "a.h5")
    with Archive("a.h5") as recording_archive:
        (pool,) = figures.read_pools(recording_archive)
        recorded, predicted = (line.get_ydata() for line in draw_axes(figures.plot_forecast, pool).lines)
        residuals = draw_axes(figures.plot_residuals, pool).lines[-1].get_ydata()
        chart = select_charts([pool])[0]
    assert (chart.kind, len(chart.panels)) == ("forecast", 4 if header.endswith(" p") else 2)
    np.testing.assert_array_equal(recorded, columns["q"][-40:])
    np.testing.assert_allclose(predicted, recorded, atol=tolerance)
    np.testing.assert_array_equal(residuals, recorded - predicted)


def test_forecast_ignores_the_rows_that_it_predicts():
    write_oscillator("a.txt", ["t", "q", "p"])
    run_symsweep("run", "data=a.txt", "model=linear", "-o", "a.h5")
    with Archive("a.h5") as recording_archive:
        (run,) = recording_archive
        expected = compute_forecast(run)
        run.dataset["test_x"][expected.given_count :] += 1
        run.dataset["test_y"][expected.given_count - 1 :] += 1
        actual = compute_forecast(run)
    np.testing.assert_array_equal(actual.predicted, expected.predicted)
    assert (actual.recorded != expected.recorded).any(axis=1).sum() == 36


def test_forecast_of_a_large_state_starts_from_the_first_row():
    phases = np.outer(0.1 * np.arange(300), 1 + np.arange(17))
    np.savetxt("a.txt", np.column_stack([phases[:, 0], np.sin(phases), np.cos(phases)]))
    names = " ".join(f"{letter}{index}" for letter in "qp" for index in range(1, 18))
    run_symsweep("run", "data=a.txt", f"columns=t {names}", "model=linear", "-o", "a.h5")
    with Archive("a.h5") as recording_archive:
        forecast = compute_forecast(recording_archive.best())
    assert forecast.given_count == 1
    np.testing.assert_allclose(forecast.predicted, forecast.recorded, atol=1e-4)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("magnitude", [0, 1e50, 1e200, np.nan])
def test_level_sets_accept_degenerate_energy(archive, monkeypatch, magnitude):
    monkeypatch.setattr(Model, "energy", lambda _, states: magnitude * np.sign(states[..., 0] + 0.5))
    assert draw_axes(figures.plot_level_sets, figures.read_pools(archive, model="W")[0]).has_data()


def test_published_values_match_only_runs_with_published_protocol():
    run_symsweep("run", "system=nls:6", "model=strang:1", "seed=0..2", "time=0.3,0.2", "-o", "strang.h5")
    with Archive("strang.h5") as archive:
        actual = [
            published.find_published_median(pool.rows[0], "test_mse") for pool in figures.read_pools(archive)
        ]
        median = archive.summary().query("time == 0.3").test_mse.median()
    assert actual[0] is None and actual[1].value == 4.5e-5

    Path("runs.csv").write_text(run_symsweep("table", "strang.h5", "--per-seed", "--format", "csv").stdout)
    text = run_compare_script("runs.csv", "runs.csv")
    assert f"| `strang:1` | 4.5e-5 | {median * 1e5:.1f}e-5 | {median / 4.5e-5:.2g} |" in text
    assert "| all | 1 | 1 (100%) | 1 (100%) |" in text


def test_published_value_uses_best_model_and_fit_threshold():
    def make_rows(value, model, errors):
        common_columns = {
            "system": value.system,
            "model": model,
            "status": "finished",
            "rollout_rmse": 1,
            **value.keys,
        }
        return [common_columns | {"test_mse": error} for error in errors]

    two_model_value = next(value for value in published.read_published_values() if len(value.models) == 2)
    assert (
        two_model_value.compute_statistic(
            make_rows(two_model_value, two_model_value.models[0], [1, 5, 6])
            + make_rows(two_model_value, two_model_value.models[1], [2, 3, np.inf])
        )
        == 3
    )
    count_value = next(value for value in published.read_published_values() if value.statistic == "count")
    assert (
        count_value.compute_statistic(
            make_rows(count_value, count_value.models[0], [1e-6, 1e-4, 1e-2, np.inf])
        )
        == 2
    )
    assert np.isnan(count_value.compute_statistic([]))
