"""Selection of the charts that apply to an archive's runs."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .. import figures
from .._library import describe_system
from ..figures.errors import group_into_series, has_loss_in_test_units
from ..figures.rollouts import get_invariant_names, has_rollouts, select_common_seed_run
from ..figures.run_groups import Pool, choose_run, group_by
from ..figures.style import get_axis_label
from .charts import Chart, Panel

AXIS_KEYS = (
    *("depth", "hidden", "n", "train", "learning_rate", "time", "noise", "adam", "lbfgs", "broyden"),
    *("final_learning_rate", "clip", "batch", "norm", "orbits", "points", "horizon"),
)
MAX_ROWS, MAX_LINES, MAX_PANELS = 40, 12, 6
MAX_FORECAST_COORDINATES = 4
SQUARE_PANEL_SIZE = (2.4, 2.4)


def select_evenly(pools: Sequence[Pool], max_count: int) -> list[Pool]:
    """Return at most `max_count` pools, evenly spaced in rank of median error, in their input order."""
    if len(pools) <= max_count:
        return list(pools)
    ranked = sorted(
        range(len(pools)), key=lambda index: (math.isnan(median := pools[index].median()), median)
    )
    return [
        pools[index]
        for index in sorted(ranked[k * (len(pools) - 1) // (max_count - 1)] for k in range(max_count))
    ]


def _format_selection_note(selected: Sequence[object], candidates: Sequence[object]) -> str:
    return (
        ""
        if len(selected) == len(candidates)
        else f" {len(selected)} of {len(candidates)} models, from the best to the worst."
    )


def _create_axis_charts(pools: Sequence[Pool]) -> Iterator[Chart]:
    constants = [key for key in pools[0].keys if key.startswith("constants.")]
    if "constants.n" in constants and all(pool.keys["constants.n"] in ("", pool.keys["n"]) for pool in pools):
        constants.remove("constants.n")
    for key in (*AXIS_KEYS, *constants):
        if len({pool.keys[key] for pool in pools} - {""}) < 2:
            continue
        for problem, members in group_by(group_into_series(pools, key), lambda pool: pool.problem).items():
            lines = list(group_by(members, lambda pool: pool.label).values())
            multi_point_lines = [line for line in lines if len({pool.keys[key] for pool in line}) > 1]
            if not multi_point_lines:
                continue
            # On the width axis, single points remain: they are deeper networks, shown for comparison.
            lines = lines if key == "hidden" and len(lines) <= MAX_LINES else multi_point_lines
            selected_ids = {id(pool) for pool in select_evenly([line[0] for line in lines], MAX_LINES)}
            selected = [line for line in lines if id(line[0]) in selected_ids]
            axis_label = get_axis_label("parameter_count" if key == "hidden" else key)
            yield Chart(
                f"against-{key.removeprefix('constants.')}",
                problem,
                f"Test error against {axis_label}: the median "
                "and the range over seeds. A cross at the top marks seeds that diverged."
                + _format_selection_note(selected, lines),
                [partial(figures.plot_against, pools=[pool for line in selected for pool in line], key=key)],
                is_overview=True,
            )


def _create_forecast_charts(problem: str, pools: Sequence[Pool]) -> Iterator[Chart]:
    if not pools[0].keys["data_hash"] or not (choice := choose_run(pools)):
        return
    run = choice.run
    coordinate_count = run["n"] if run.model().is_positions_only else run["dimension"]
    panels: list[Panel] = [
        partial(plot, pool=choice.pool, run=run, coordinate=coordinate)
        for coordinate in range(min(coordinate_count, MAX_FORECAST_COORDINATES))
        for plot in (figures.plot_forecast, figures.plot_residuals)
    ]
    caption = (
        "The chosen run's forecast over the longest stretch of test rows, and its residuals. "
        "It starts from the first row, or from a state that is fitted to the shaded rows."
    )
    if coordinate_count > MAX_FORECAST_COORDINATES:
        caption += f" {MAX_FORECAST_COORDINATES} of {coordinate_count} coordinates."
    yield Chart("forecast", problem, caption, panels, (5.6, 2.0), columns=2)


def _create_error_charts(problem: str, pools: Sequence[Pool]) -> Iterator[Chart]:
    rows, lines = select_evenly(pools, MAX_ROWS), select_evenly(pools, MAX_LINES)
    caption = "The test error of every seed." + _format_selection_note(rows, pools)
    height = 0.7 + 0.27 * len(rows)
    yield Chart(
        "seeds", problem, caption, [partial(figures.plot_seeds, pools=rows)], (5.6, height), priority=1
    )
    if any(pool.count("finished") and pool.keys["budget"] for pool in lines):
        caption = "Training, for the seed of median rank." + _format_selection_note(lines, pools)
        plot = partial(figures.plot_training, pools=lines)
        panels: list[Panel] = [plot]
        if not has_loss_in_test_units(lines):
            panels = [partial(plot, curves="loss"), partial(plot, curves="test")]
        size = (5.6, 3.2) if len(panels) == 1 else (4.4, 3.2)
        yield Chart("training", problem, caption, panels, size, columns=2, priority=2)
    if len(lines) > 1:
        caption = "Test error against the time of a run." + _format_selection_note(lines, pools)
        yield Chart("cost", problem, caption, [partial(figures.plot_cost, pools=lines)], priority=6)


def _create_panels(plot: Callable[..., None], pools: Sequence[Pool], **options: object) -> list[Panel]:
    return [partial(plot, pool=pool, run=select_common_seed_run(pool, pools), **options) for pool in pools]


def _create_rollout_charts(problem: str, pools: Sequence[Pool]) -> Iterator[Chart]:
    lines, panel_pools = select_evenly(pools, MAX_LINES), select_evenly(pools, MAX_PANELS)
    keys = pools[0].keys
    names = set.intersection(*(set(get_invariant_names(pool.typical())) for pool in lines))
    invariants = [
        name
        for name in get_invariant_names(lines[0].typical())
        if name in names - {"error", "learned_energy"}
    ]
    panels: list[Panel] = [partial(figures.plot_rollout_error, pools=lines)]
    if not describe_system(pools[0].typical()["system"]).is_dissipative:
        panels += [partial(figures.plot_drift, pools=lines, invariant=name) for name in invariants[:2]]
    caption = (
        "Along rollouts: medians over orbits and seeds. A cross marks where half the orbits have blown up."
    )
    size = (5.6, 3.2) if len(panels) == 1 else (3.6, 2.9)
    yield Chart(
        "rollouts",
        problem,
        caption + _format_selection_note(lines, pools),
        panels,
        size,
        columns=3,
        priority=3,
    )
    if keys["task"] == "field" and "energy" in invariants:
        caption = "The true energy along one orbit of each model." + _format_selection_note(lines, pools)
        yield Chart("energy", problem, caption, [partial(figures.plot_energy, pools=lines)], priority=4)
    if keys["dimension"] == "2":
        caption = "True orbits (grey) and learned ones, at the first seed." + _format_selection_note(
            panel_pools, pools
        )
        yield Chart(
            "orbits",
            problem,
            caption,
            _create_panels(figures.plot_orbits, panel_pools),
            SQUARE_PANEL_SIZE,
            columns=3,
            priority=4,
        )
    coordinate_count = 2 if keys["task"] == "field" and keys["n"] == "2" else 1  # more would overlap
    series = _create_panels(figures.plot_series, panel_pools, coordinates=range(coordinate_count))
    caption = (
        "One true orbit (grey) and the learned one against time, at the first seed."
        + _format_selection_note(panel_pools, pools)
    )
    yield Chart(
        "series",
        problem,
        caption,
        series,
        (3.9, 1.8),
        columns=3 if len(panel_pools) % 3 == 0 else 2,
        priority=5,
    )


def _has_energy(pool: Pool, cache: dict[tuple[str, str], bool]) -> bool:
    """Return `Model.has_energy`, which `cache` holds by model and task, so that few models are opened."""
    key = pool.keys["model"], pool.keys["task"]
    if key not in cache:
        cache[key] = pool.typical().model().has_energy
    return cache[key]


def _create_model_charts(
    problem: str, pools: Sequence[Pool], energy_cache: dict[tuple[str, str], bool]
) -> Iterator[Chart]:
    if describe_system(pools[0].typical()["system"]).is_map:
        panel_pools = select_evenly(pools, MAX_PANELS)
        caption = (
            "The image of a grid under the true map (grey) and the learned one, at the first seed."
            + _format_selection_note(panel_pools, pools)
        )
        yield Chart(
            "grid",
            problem,
            caption,
            _create_panels(figures.plot_grid_image, panel_pools),
            SQUARE_PANEL_SIZE,
            columns=3,
            priority=3,
        )
    energy_pools = [pool for pool in pools if _has_energy(pool, energy_cache)]
    if energy_pools and pools[0].keys["dimension"] != "1":
        panel_pools = select_evenly(energy_pools, MAX_PANELS)
        caption = "Level sets of the true energy (grey), if known, and the learned one, at the first seed."
        if pools[0].keys["dimension"] != "2":
            caption += " The other coordinates are at the centre of the data."
        panels = _create_panels(figures.plot_level_sets, panel_pools)
        yield Chart(
            "levels",
            problem,
            caption + _format_selection_note(panel_pools, energy_pools),
            panels,
            SQUARE_PANEL_SIZE,
            columns=3,
            priority=4,
        )


def select_charts(pools: Sequence[Pool]) -> list[Chart]:
    """Return the charts for `pools`, in page order."""
    pools = [pool for pool in pools if pool.values("test_mse").size]
    charts = list(_create_axis_charts(pools)) if pools else []
    energy_cache: dict[tuple[str, str], bool] = {}
    for problem, members in group_by(pools, lambda pool: pool.problem).items():
        charts += _create_forecast_charts(problem, members)
        charts += _create_error_charts(problem, members)
        if finished := [pool for pool in members if pool.count("finished")]:
            if rollout_pools := [pool for pool in finished if has_rollouts(pool)]:
                charts += _create_rollout_charts(problem, rollout_pools)
            charts += _create_model_charts(problem, finished, energy_cache)
    return charts


def limit_panel_count(charts: Sequence[Chart], max_panels: float) -> list[Chart]:
    """Return the charts that fit in `max_panels`, taken by ascending `priority`, in their input order."""
    selected_ids, panel_count = set(), 0
    for chart in sorted(charts, key=lambda chart: chart.priority):
        panel_count += len(chart.panels)
        if panel_count <= max_panels:
            selected_ids.add(id(chart))
    return [chart for chart in charts if id(chart) in selected_ids]
