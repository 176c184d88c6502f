"""Figures of rollouts: orbits, time series, and the error and the invariants along them."""

import json
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._library import FloatArray, describe_system
from ..archive import Run
from .run_groups import Pool
from .style import (
    DASHES,
    LEGEND_OPTIONS,
    TRUTH_STYLE,
    LineStyle,
    add_legend,
    escape_mathtext,
    finish_log_axis,
)

_MARKERS = ".x+"
_OVERFLOW_THRESHOLD = 1e100  # larger values count as overflow, but keep their rank in a median


def has_rollouts(pool: Pool) -> bool:
    return bool(pool.count("finished")) and pool.typical().arrays.get("rollout", np.empty(0)).size > 0


def get_invariant_names(run: Run) -> list[str]:
    """The columns of a run's `rollout_errors`."""
    return list(json.loads(run.attributes["rollout_errors"]["columns"]))


def format_coordinate(run: Run, index: int) -> str:
    block_index, site = divmod(index, run["n"])
    letters = "qv" if describe_system(run["system"]).has_velocities else "qp"
    return f"${letters[block_index]}_{{{site + 1}}}$" if run["n"] > 1 else f"${letters[block_index]}$"


def get_first_plane(run: Run) -> tuple[int, int]:
    """The indices of q1 and p1, or of the first and the last q if there is no p."""
    return 0, min(run["n"], run["dimension"] - 1)


def select_common_seed_run(pool: Pool, other_pools: Sequence[Pool]) -> Run:
    """The pool's run at the first seed at which all have finished, so that they share their true orbits."""
    seeds = [
        {row["seed"] for row in other.rows if row["status"] == "finished"} for other in (pool, *other_pools)
    ]
    seed = min(set.intersection(*seeds) or seeds[0])
    return next(pool.archive[row["id"]] for row in pool.rows if row["seed"] == seed)


def compute_axis_limits(values: FloatArray, margin: float) -> tuple[float, float]:
    """Return the range of `values`, padded on each side by the fraction `margin`."""
    low, high = np.nanmin(values), np.nanmax(values)
    padding = margin * (high - low) or max(1.0, margin * abs(high))
    return low - padding, high + padding


def mask_overflow(values: FloatArray) -> FloatArray:
    return np.where(np.abs(values) < _OVERFLOW_THRESHOLD, values, np.nan)


def _refine_true_orbits(run: Run) -> tuple[FloatArray, FloatArray]:
    """The true times and states, with substeps added unless the system is a recording."""
    times, states = run.true_orbits["times"], run.true_orbits["states"]
    substep_count = min(8, 600 // times.shape[1])
    if substep_count < 2 or run["data_hash"]:
        return times, states
    model, step = run.model(), (times[0, 1] - times[0, 0]) / substep_count
    substep_states = [states[:, :-1]]
    for _ in range(substep_count - 1):
        substep_states.append(model.true_step(substep_states[-1], step))
    refined_states = np.stack(substep_states, axis=2).reshape(len(states), -1, states.shape[2])
    refined_states = np.concatenate([refined_states, states[:, -1:]], axis=1)
    return np.broadcast_to(
        step * np.arange(refined_states.shape[1]), refined_states.shape[:2]
    ), refined_states


def plot_orbits(axes: Axes, pool: Pool, run: Run | None = None, plane: tuple[int, int] | None = None) -> None:
    """True orbits (grey) and the learned ones (dots), in a plane of coordinates: q1 and p1 by default."""
    run = run or pool.typical()
    x, y = plane or get_first_plane(run)
    orbit_count = 8 if run["dimension"] == 2 else 1  # projections of several orbits would overlap
    truth, learned = _refine_true_orbits(run)[1][:orbit_count], mask_overflow(run.rollout[:orbit_count])
    axes.plot(truth[..., x].T, truth[..., y].T, **TRUTH_STYLE, linewidth=1)
    marker_size = 2.4 if learned.shape[1] < 400 else 0.9
    axes.plot(
        learned[..., x].ravel(), learned[..., y].ravel(), "o", color=pool.style.colour, ms=marker_size, mew=0
    )
    axes.set(
        xlim=compute_axis_limits(truth[..., x], 0.15),
        ylim=compute_axis_limits(truth[..., y], 0.15),
        title=escape_mathtext(pool.label, 28),
    )
    axes.set(xlabel=format_coordinate(run, x), ylabel=format_coordinate(run, y))


def plot_series(
    axes: Axes,
    pool: Pool,
    run: Run | None = None,
    coordinates: Sequence[int] = (0,),
    orbit: int = 0,
    steps: int = 120,
) -> None:
    """Coordinates against time over the first steps of one orbit: true (grey) and learned."""
    run = run or pool.typical()
    times = run.true_orbits["times"][orbit, : steps + 1]
    refined_times, truth = (array[orbit] for array in _refine_true_orbits(run))
    truth, refined_times = (
        truth[refined_times <= times[-1]][:, list(coordinates)],
        refined_times[refined_times <= times[-1]],
    )
    axes.plot(refined_times, truth, **TRUTH_STYLE, linewidth=2)
    handles = []
    for style_index, index in enumerate(coordinates):
        style = LineStyle(
            pool.style.colour, _MARKERS[style_index % len(_MARKERS)], DASHES[style_index % len(DASHES)]
        )
        # With few steps, linear interpolation would misrepresent the orbit.
        marker_options = {
            "color": style.colour,
            "linestyle": "none",
            "marker": style.marker,
            "ms": 4,
            "mew": 0.7,
        }
        options = marker_options if times.size <= 100 else style.line
        handles += axes.plot(
            times, mask_overflow(run.rollout[orbit, : steps + 1, index]), **options, linewidth=0.9
        )
    names = [format_coordinate(run, index) for index in coordinates]
    axes.set(
        xlabel="$t$",
        ylabel=", ".join(names),
        ylim=compute_axis_limits(truth, 0.2),
        title=escape_mathtext(pool.label),
    )
    if len(coordinates) > 1:
        axes.legend(handles, names, **LEGEND_OPTIONS)


def _get_rollout_column(run: Run, name: str) -> FloatArray:
    return run.rollout_errors[..., get_invariant_names(run).index(name)]


def _plot_medians(
    axes: Axes, pools: Sequence[Pool], compute_curves: Callable[[Run], FloatArray], label: str
) -> None:
    """Medians over orbits and seeds. A curve ends, with a cross, where half of its orbits have blown up."""
    axes.set_yscale("log")
    handles: list[Artist] = []
    pools = [pool for pool in pools if has_rollouts(pool)]
    initial_values: list[float] = []
    for pool in pools:
        runs = max((part.runs() for part in pool.split("rollout_rmse")), key=len)
        times = np.median(runs[0].true_orbits["times"], axis=0)[1:]
        with np.errstate(all="ignore"):
            values = np.concatenate([compute_curves(pool.archive[run.id])[:, 1:] for run in runs])
        is_defined = ~np.isnan(values).all(axis=0)  # false once every true orbit has ended
        times, median = (
            times[is_defined],
            np.nanmedian(np.minimum(values[:, is_defined], 2 * _OVERFLOW_THRESHOLD), axis=0),
        )
        is_visible = (median < _OVERFLOW_THRESHOLD) & (median > 0)
        handles += axes.plot(times[is_visible], median[is_visible], **pool.style.line)
        if is_visible.any() and median[-1] >= _OVERFLOW_THRESHOLD:
            axes.plot(times[is_visible][-1], median[is_visible][-1], "x", color=pool.style.colour)
        initial_values.extend(median[is_visible][:1])
    low, high = axes.get_ylim() if initial_values else (0.1, 10)
    max_limit = 1e3 * max(1, min(initial_values, default=1))
    axes.set(
        xlabel="$t$",
        ylabel=label,
        ylim=(low if high < max_limit else min(initial_values) / 3, min(high, max_limit)),
    )
    finish_log_axis(axes.yaxis)
    add_legend(axes, handles, [pool.label for pool in pools])


def plot_rollout_error(axes: Axes, pools: Sequence[Pool]) -> None:
    """The distance from the true orbit against time; the median over orbits and seeds."""
    _plot_medians(axes, pools, lambda run: _get_rollout_column(run, "error"), "RMS error")


def plot_drift(axes: Axes, pools: Sequence[Pool], invariant: str = "energy") -> None:
    """The change of a true invariant along the learned orbits; the median over orbits and seeds."""

    def compute_relative_change(run: Run) -> FloatArray:
        values = _get_rollout_column(run, invariant)
        scale = max(np.sqrt(np.mean(values[:, 0] ** 2)), 1e-300)
        return np.where(np.isnan(values), np.inf, np.abs(values - values[:, :1]) / scale)

    _plot_medians(axes, pools, compute_relative_change, escape_mathtext(f"relative change of {invariant}"))


def plot_energy(axes: Axes, pools: Sequence[Pool], orbit: int = 0) -> None:
    """The true energy along one true orbit (grey) and along each model's orbit from the same start."""
    pools = [pool for pool in pools if has_rollouts(pool)]
    runs = [select_common_seed_run(pool, pools) for pool in pools]
    truth = runs[0].true_orbits
    true_energy = mask_overflow(runs[0].model().true_energy(truth["states"][orbit]))
    handles = axes.plot(truth["times"][orbit], true_energy, **TRUTH_STYLE, linewidth=2)
    for pool, run in zip(pools, runs, strict=True):
        energy = mask_overflow(_get_rollout_column(run, "energy")[orbit])
        handles += axes.plot(run.true_orbits["times"][orbit], energy, **pool.style.line, linewidth=0.9)
    energy_limit = 10 * np.nanmax(np.abs(true_energy), initial=1)
    low, high = axes.get_ylim()
    axes.set(
        xlabel="$t$",
        ylabel="true energy",
        ylim=None if high - low < 2 * energy_limit else (-energy_limit / 5, energy_limit),
    )
    add_legend(axes, handles, ["true", *(pool.label for pool in pools)])
