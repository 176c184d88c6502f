"""Figures that evaluate a trained model over the region of its data."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array

from .._library import ExtrapolationWarning, FloatArray
from ..archive import Run
from ..model import Forecast
from .rollouts import format_coordinate, get_first_plane, mask_overflow
from .run_groups import Pool
from .style import COLOURS, TRUTH_STYLE, escape_mathtext


def _create_state_grid(run: Run, y: int, point_count: int) -> FloatArray:
    """A grid of states over the test data in coordinates 0 and y, with the others at its centre."""
    samples = run.dataset["test_x"]
    low, high = samples.min(axis=0), samples.max(axis=0)
    states = np.tile((low + high) / 2, (point_count, point_count, 1))
    states[..., 0], states[..., y] = np.meshgrid(*(np.linspace(low[i], high[i], point_count) for i in (0, y)))
    return states


def _compute_levels(energy: FloatArray) -> FloatArray:
    valid_values = energy[~np.isnan(energy)]
    return np.quantile(valid_values, np.linspace(0.04, 0.92, 9)) if valid_values.size else valid_values


def _plot_contours(
    axes: Axes, grid: Sequence[FloatArray], energy: FloatArray, levels: FloatArray, **options: Any
) -> None:
    """Draw the distinct `levels`. They coincide if a badly trained energy is constant or very large."""
    if not np.isnan(energy).all():
        axes.contour(*grid, energy, np.unique(levels), **options)


def plot_level_sets(axes: Axes, pool: Pool, run: Run | None = None) -> None:
    """Level sets of the true energy (grey) and the learned one (dashed), in the plane of q1 and p1.

    They are drawn at the same values, up to a constant. A model with latent coordinates or a learned
    structure matrix fixes its energy only up to a factor, so its levels enclose the same areas instead.
    """
    run = run or pool.typical()
    model = run.model()
    _, y = get_first_plane(run)
    states = _create_state_grid(run, y, 80)
    grid = states[..., 0], states[..., y]
    learned_energy = mask_overflow(model.energy(states))
    levels = _compute_levels(learned_energy)
    if model.has_true_energy:
        true_energy = mask_overflow(model.true_energy(states))
        _plot_contours(
            axes,
            grid,
            true_energy,
            _compute_levels(true_energy),
            colors=TRUTH_STYLE["color"],
            linewidths=2,
            linestyles="solid",
        )
        if levels.size and model.has_energy_scale:
            levels = _compute_levels(true_energy) + np.nanmedian(learned_energy - true_energy)
    _plot_contours(
        axes, grid, learned_energy, levels, colors=pool.style.colour, linewidths=0.9, linestyles="dashed"
    )
    axes.set(
        xlabel=format_coordinate(run, 0),
        ylabel=format_coordinate(run, y),
        title=escape_mathtext(pool.label, 28),
    )


def plot_grid_image(axes: Axes, pool: Pool, run: Run | None = None) -> None:
    """The image of a coordinate grid under the true map (grey) and the learned one (dashed), at n = 1."""
    run = run or pool.typical()
    model = run.model()
    states = _create_state_grid(run, 1, 81)
    lines = np.concatenate([states[::10], states[:, ::20].swapaxes(0, 1)])
    axes.plot(*model.true_step(lines).T, **TRUTH_STYLE, linewidth=1.5)
    axes.margins(0.12)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim(), aspect="equal")
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        images = model.step(lines)
    axes.plot(*images.T, color=pool.style.colour, linewidth=0.8, linestyle="dashed")
    axes.set(xlabel="$Q$", ylabel="$P$", title=escape_mathtext(pool.label, 28))


def plot_section(
    axes: Axes, crossings: Forecast, coordinates: tuple[int, int] | None = None, **options: Any
) -> None:
    """A Poincaré section from `model.predict(..., section="q1=0")`, with a colour for each orbit.

    `coordinates` are two indices into a state. They default to the first pair (q, p) that varies or, if there
    is none, to the time and the coordinate that is not fixed. `options` are those of `Axes.scatter`.
    """
    states = crossings.states
    dimension = states.shape[1]
    n = dimension // 2
    names = [f"$x_{{{index + 1}}}$" for index in range(dimension)]
    if dimension % 2 == 0:
        names = [f"${letter}_{{{index + 1}}}$" for letter in "qp" for index in range(n)]
    varying = np.flatnonzero((states != states[:1]).any(axis=0)).tolist()
    pairs = [(i, i + n) for i in range(n) if dimension % 2 == 0 and {i, i + n} <= set(varying)]
    # The index -1 stands for the time.
    x, y = coordinates or (pairs[0] if pairs else [-1, *(varying or [dimension - 1])][-2:])
    columns, names = [*states.T, crossings.t], [*names, "$t$"]
    defaults: dict[str, Any] = {"s": 3, "linewidths": 0, "rasterized": True}
    if not {"c", "color"} & options.keys():
        defaults["c"] = to_rgba_array(COLOURS)[crossings.orbit % len(COLOURS)]
    axes.scatter(columns[x], columns[y], **(defaults | options))
    axes.set(xlabel=names[x], ylabel=names[y])
