"""Figures of the errors: by seed, during training, and against a key or the time taken."""

import itertools
import json
from collections.abc import Sequence
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._library import FloatArray
from ..published import find_published_median
from .run_groups import Pool, group_by, relabel_pools, split_pools
from .style import DASHES, MARKERS, LineStyle, add_legend, escape_mathtext, finish_log_axis, get_axis_label

_ANNOTATION_COLOUR = "#555555"
# For each key, the keys whose defaults depend on it.
_DEPENDENT_KEYS = {
    "n": ("hidden", "train", "constants.n"),
    "learning_rate": ("final_learning_rate",),
    "adam": ("budget", "lbfgs", "broyden", "optimiser_revision"),
    "lbfgs": ("optimiser_revision",),
    **dict.fromkeys(("time", "horizon", "points"), ("rollout_step",)),
}


def _mask_for_log_axis(values: FloatArray) -> FloatArray:
    """Replace the values outside (1e-100, 1e100), which a logarithmic axis cannot show, by NaN."""
    return np.where((values > 1e-100) & (values < 1e100), values, np.nan)


def plot_seeds(axes: Axes, pools: Sequence[Pool], metric: str = "test_mse") -> None:
    """A row for each pool: a dot for each seed, a bar at the median, and crosses for those that diverged."""
    axes.set_xscale("log")
    pools = split_pools(pools, metric)
    legend_entries: dict[str, Artist] = {}
    for row_index, pool in enumerate(pools):
        values = pool.values(metric)
        y_positions = row_index + np.linspace(-0.25, 0.25, values.size + 2)[1:-1]
        style = pool.style
        axes.plot(
            _mask_for_log_axis(values),
            y_positions,
            style.marker,
            color=style.colour,
            alpha=0.8,
            markeredgewidth=0,
        )
        is_diverged = values >= 1e100
        median = _mask_for_log_axis(np.array([pool.median(metric)]))
        (legend_entries["median"],) = axes.plot(
            median, [row_index], "|", color="black", markersize=13, markeredgewidth=1.3
        )
        if is_diverged.any():
            edge_transform = axes.get_yaxis_transform()
            (legend_entries["diverged"],) = axes.plot(
                np.ones(is_diverged.sum()),
                y_positions[is_diverged],
                "x",
                color="black",
                transform=edge_transform,
                clip_on=False,
            )
        if published := find_published_median(pool.rows[0], metric):
            (legend_entries["published"],) = axes.plot(
                [published.value], [row_index], "D", color=_ANNOTATION_COLOUR, markersize=6, fillstyle="none"
            )
    has_several_problems = len({pool.problem for pool in pools}) > 1
    labels = [
        escape_mathtext(f"{pool.problem}: {pool.label}" if has_several_problems else pool.label, 50)
        for pool in pools
    ]
    axes.set_yticks(range(len(pools)), labels)
    axes.set(ylim=(len(pools) - 0.4, -0.6), xlabel=get_axis_label(metric))
    _ensure_log_range(axes, "x")
    finish_log_axis(axes.xaxis)
    add_legend(axes, list(legend_entries.values()), list(legend_entries))


def _ensure_log_range(axes: Axes, name: str) -> None:
    """Set default limits on the logarithmic axis `name` ("x" or "y") if it has no finite data."""
    if not np.isfinite(getattr(axes.dataLim, f"interval{name}")).all():
        axes.set(**{f"{name}lim": (0.1, 10)})


def _downsample(loss: FloatArray, point_count: int = 400) -> tuple[FloatArray, FloatArray]:
    """Return the centres and geometric means of windows of `loss`, which also smooths mini-batch noise."""
    starts = np.arange(0, loss.size, max(1, loss.size // point_count))
    lengths = np.diff(starts, append=loss.size)
    return starts + (lengths - 1) / 2, np.exp(
        np.add.reduceat(np.log(_mask_for_log_axis(loss)), starts) / lengths
    )


def _is_loss_normalised(pool: Pool) -> bool:
    """Return whether the loss of `pool` is measured in the model's own units, not in those of the data."""
    if pool.keys["data_hash"]:
        return True
    parameters = pool.typical().parameters if pool.ranked_ids else {}
    return any(name == "units" for _, name in parameters)


def has_loss_in_test_units(pools: Sequence[Pool]) -> bool:
    """Return whether each pool's training loss is a mean squared error in the units of its test error."""
    return all(pool.keys["norm"] in ("", "2") and not _is_loss_normalised(pool) for pool in pools)


def _format_loss_label(pools: Sequence[Pool]) -> str:
    norms = sorted({pool.keys["norm"] for pool in pools} - {""}, key=float)
    units = "normalised units" if any(map(_is_loss_normalised, pools)) else "units of the data"
    return f"training loss ({units}" + ("" if norms == ["2"] else f", norm {', '.join(norms)}") + ")"


def _split_axes(axes: Axes) -> Axes:
    """Shrink `axes` to the left half of its area, and return new axes in the right half."""
    if subplot_spec := axes.get_subplotspec():
        grid = subplot_spec.subgridspec(1, 2, wspace=0.4)
        axes.set_subplotspec(grid[0])
        return axes.figure.add_subplot(grid[1])
    x, y, width, height = axes.get_position().bounds
    axes.set_position((x, y, 0.4 * width, height))
    return axes.figure.add_axes((x + 0.6 * width, y, 0.4 * width, height))


def plot_training(
    axes: Axes, pools: Sequence[Pool], curves: Literal["both", "loss", "test"] = "both"
) -> None:
    """The training loss (line) and the test error (markers) of each pool's median run.

    If `curves` is "both" and the two have different units, `axes` gets the loss, and a second panel beside it
    gets the test error.
    """
    if curves == "both" and not has_loss_in_test_units(pools):
        plot_training(_split_axes(axes), pools, "test")
        plot_training(axes, pools, "loss")
        if legend := axes.get_legend():
            legend.remove()
        return
    axes.set_yscale("log")
    handles, labels, phase_boundaries = [], [], set[int]()
    for pool in pools:
        if not pool.count("finished") or not (run := pool.typical()).arrays.get("loss", np.empty(0)).size:
            continue
        style = pool.style
        if curves != "test":
            axes.plot(*_downsample(run.loss), **style.line, linewidth=0.9)
        test_loss = run.test_loss[:: -max(1, len(run.test_loss) // 25)]
        if curves != "loss":
            axes.plot(
                test_loss[:, 0],
                _mask_for_log_axis(test_loss[:, 1]),
                style.marker,
                color=style.colour,
                fillstyle="none",
            )
        handles.append(Line2D([], [], **style.line, marker=style.marker, fillstyle="none"))
        labels.append(pool.label)
        lengths = [length for _, length in json.loads(run.attributes["loss"]["phases"]) if length]
        phase_boundaries.update(itertools.accumulate(lengths[:-1]))
    for index, boundary in enumerate(phase_boundaries):
        line = axes.axvline(boundary, color=_ANNOTATION_COLOUR, linestyle=":", linewidth=0.9)
        if index == 0:
            handles.append(line)
            labels.append("change of optimiser")
    y_labels = {"both": "training loss (lines), test MSE (markers)", "test": "test MSE (units of the data)"}
    axes.set(xlabel="update", ylabel=y_labels.get(curves) or _format_loss_label(pools))
    _ensure_log_range(axes, "y")
    finish_log_axis(axes.yaxis)
    add_legend(axes, handles, labels)


def get_axis_position(pool: Pool, key: str) -> float:
    """Return the coordinate of `pool` on the axis of `key`, or NaN if the key does not apply."""
    return float(
        pool.rows[0]["parameter_count"] if key == "hidden" and pool.keys[key] else pool.keys[key] or "nan"
    )


def group_into_series(pools: Sequence[Pool], key: str, metric: str = "test_mse") -> list[Pool]:
    """Return the pools to which `key` applies. Pools that differ only in `key` get the same label."""
    pools = [
        pool for pool in split_pools(pools, metric) if pool.keys.get(key) and pool.values("test_mse").size
    ]
    dependent_keys = _DEPENDENT_KEYS.get(key, ())
    lines = relabel_pools(pools, metric, [key, *dependent_keys])
    if len({(line.problem, line.label, line.keys[key]) for line in lines}) < len(pools):
        # A dependent key also varies independently.
        lines = relabel_pools(pools, metric, [key, *{"constants.n"}.intersection(dependent_keys)])
    return lines


def _plot_ranges(
    axes: Axes, x: Sequence[float], pools: Sequence[Pool], metric: str, style: LineStyle
) -> Artist:
    """Medians joined by a line, with the seeds' range; a cross at the top marks any that diverged."""
    (line,) = axes.plot(
        x,
        _mask_for_log_axis(np.array([pool.median(metric) for pool in pools])),
        **style.line,
        marker=style.marker,
    )
    segments: list[tuple[float, float]] = []  # One artist draws all ranges, which NaN separates.
    diverged_positions = []
    for position, pool in zip(x, pools, strict=True):
        values = pool.values(metric)
        visible_values = values[~np.isnan(_mask_for_log_axis(values))]
        if visible_values.size:
            segments += [(position, visible_values.min()), (position, visible_values.max()), (np.nan, np.nan)]
        if np.isinf(values).any():
            diverged_positions.append(position)
    if segments:
        axes.plot(*np.transpose(segments), color=style.colour, linewidth=0.8, marker="_")
    if diverged_positions:
        axes.plot(
            diverged_positions,
            np.ones(len(diverged_positions)),
            "x",
            color=style.colour,
            transform=axes.get_xaxis_transform(),
            clip_on=False,
        )
    return line


def _set_position_ticks(axes: Axes, positions: Sequence[float]) -> None:
    if len(positions) > 1 and positions[0] > 0 and positions[-1] >= 6 * positions[0]:
        axes.set_xscale("log")
        finish_log_axis(axes.xaxis)
        axes.xaxis.grid(False)
    scaled = np.log(positions) if axes.get_xscale() == "log" else np.array(positions)
    if len(positions) > 1 and np.diff(scaled).min() > np.ptp(scaled) / 14:
        axes.set_xticks(positions, [f"{value:g}" for value in positions])


def plot_against(axes: Axes, pools: Sequence[Pool], key: str, metric: str = "test_mse") -> None:
    """The median and the seeds' range against a numeric key. `hidden` is drawn as the parameter count."""
    axes.set_yscale("log")
    points = group_into_series(pools, key, metric)
    has_several_problems = len({pool.problem for pool in points}) > 1
    lines = group_by(
        points, lambda pool: f"{pool.problem}: {pool.label}" if has_several_problems else pool.label
    )
    handles, colours = [], list[str]()
    for line in lines.values():
        line.sort(key=lambda pool: get_axis_position(pool, key))
        first = line[0].style
        style = LineStyle(first.colour, first.marker, DASHES[colours.count(first.colour) % len(DASHES)])
        colours.append(style.colour)
        handles.append(
            _plot_ranges(axes, [get_axis_position(pool, key) for pool in line], line, metric, style)
        )
    axes.set(
        xlabel=escape_mathtext(get_axis_label("parameter_count" if key == "hidden" else key)),
        ylabel=get_axis_label(metric),
    )
    _ensure_log_range(axes, "y")
    _set_position_ticks(axes, sorted({get_axis_position(pool, key) for pool in points}))
    finish_log_axis(axes.yaxis)
    add_legend(axes, handles, list(lines))


def plot_cost(axes: Axes, pools: Sequence[Pool], metric: str = "test_mse") -> None:
    """The median and the seeds' range against the median CPU time of a run, or else its wall time."""
    pools = [pool for pool in split_pools(pools, metric) if pool.values(metric).size]
    has_cpu_time = all(pool.values("cpu_seconds").size for pool in pools)
    cost, cost_label = ("cpu_seconds", "CPU seconds") if has_cpu_time else ("seconds", "seconds")
    axes.set(xscale="log", yscale="log", xlabel=f"{cost_label} for a run", ylabel=get_axis_label(metric))
    handles = []
    for group in group_by(pools, lambda pool: pool.style.colour).values():
        first = MARKERS.index(group[0].style.marker)
        for variant, pool in enumerate(group):
            style = LineStyle(pool.style.colour, MARKERS[(first + variant) % len(MARKERS)])
            _plot_ranges(axes, [pool.median(cost)], [pool], metric, style)
            handles.append(
                Line2D([], [], color=style.colour, marker=style.marker, linestyle="none", label=pool.label)
            )
    _ensure_log_range(axes, "x")
    _ensure_log_range(axes, "y")
    finish_log_axis(axes.xaxis)
    finish_log_axis(axes.yaxis)
    add_legend(axes, handles, [str(handle.get_label()) for handle in handles])
