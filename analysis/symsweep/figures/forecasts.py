"""Figures of a recording's forecast over its test rows."""

import dataclasses
import warnings

import numpy as np
from matplotlib.axes import Axes

from .._library import ExtrapolationWarning, FloatArray, SymsweepError
from ..archive import Run
from .rollouts import compute_axis_limits, format_coordinate, mask_overflow
from .run_groups import Pool
from .style import TRUTH_STYLE, add_legend, escape_mathtext

MAX_STEP_COUNT = 2000
MAX_GIVEN_COUNT = 50


@dataclasses.dataclass(frozen=True)
class HeldOutForecast:
    """`recorded` and `predicted` are [rows, measured coordinates]. The model saw `given_count` rows."""

    times: FloatArray
    recorded: FloatArray
    predicted: FloatArray
    given_count: int


def _find_longest_segment(dataset: dict[str, FloatArray]) -> slice:
    """Return the longest range of test pairs in which each starts at the end of the previous one."""
    is_break = (dataset["test_x"][1:] != dataset["test_y"][:-1]).any(axis=1)
    bounds = np.concatenate([[0], np.flatnonzero(is_break) + 1, [len(is_break) + 1]])
    index = np.diff(bounds).argmax()
    return slice(bounds[index], min(bounds[index + 1], bounds[index] + MAX_STEP_COUNT))


def compute_forecast(run: Run) -> HeldOutForecast:
    """Fit a state to the first tenth of the longest test segment of `run`, and forecast its other rows."""
    dataset, model = run.dataset, run.model()
    pairs = _find_longest_segment(dataset)
    states = np.concatenate([dataset["test_x"][pairs][:1], dataset["test_y"][pairs]])
    times = np.concatenate([[0], np.cumsum(dataset["test_t"][pairs])])
    width = run["n"] if model.is_positions_only else model.dimension
    # Fewer positions would not determine the velocities.
    min_given_count = min(4, len(states) - 1) if model.is_positions_only else 1
    given_count = max(min_given_count, min(len(states) // 10, MAX_GIVEN_COUNT))
    table = states[:, :width].copy()
    table[given_count:] = np.nan
    covariates = {}
    if model.input_count or model.parameter_count:
        pair_values = dataset["test_covariates"][pairs]
        values = np.concatenate([pair_values[:1, 0], pair_values[:, 1]])
        covariates = {"inputs": values[:, : model.input_count], "parameters": values[0, model.input_count :]}
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        try:
            predicted = model.predict_along(table, times if model.any_step else None, **covariates).states
        except SymsweepError:  # The library fits no state of an odd or a large dimension.
            if covariates:
                raise
            predicted, given_count = states.copy(), 1
            for row, step in enumerate(np.diff(times)):
                predicted[row + 1] = model.step(predicted[row], step if model.any_step else None)
    return HeldOutForecast(times, states[:, :width], mask_overflow(predicted[:, :width]), given_count)


def _shade_given_rows(axes: Axes, forecast: HeldOutForecast) -> None:
    axes.axvspan(0, forecast.times[forecast.given_count - 1], color="#F0F0F0", zorder=0)


def plot_forecast(axes: Axes, pool: Pool, run: Run | None = None, coordinate: int = 0) -> None:
    """One coordinate of a recording's test rows (grey), and its forecast from the shaded rows."""
    run = run or pool.typical()
    forecast = compute_forecast(run)
    recorded = forecast.recorded[:, coordinate]
    _shade_given_rows(axes, forecast)
    handles = axes.plot(forecast.times, recorded, ".-", **TRUTH_STYLE, linewidth=0.8)
    handles += axes.plot(forecast.times, forecast.predicted[:, coordinate], color=pool.style.colour)
    axes.set(
        xlabel="$t$",
        ylabel=format_coordinate(run, coordinate),
        ylim=compute_axis_limits(recorded, 0.2),
        title=escape_mathtext(pool.label),
    )
    add_legend(axes, handles, ["recorded", "forecast"])


def plot_residuals(axes: Axes, pool: Pool, run: Run | None = None, coordinate: int = 0) -> None:
    """The recorded values minus the forecast of `plot_forecast`, with their RMS outside the shaded rows."""
    run = run or pool.typical()
    forecast = compute_forecast(run)
    residuals = (forecast.recorded - forecast.predicted)[:, coordinate]
    rms = np.sqrt(np.mean(residuals[forecast.given_count :] ** 2))
    _shade_given_rows(axes, forecast)
    axes.axhline(0, **TRUTH_STYLE, linewidth=0.8)
    axes.plot(forecast.times, residuals, ".", color=pool.style.colour, markersize=2.5)
    axes.set(
        xlabel="$t$",
        ylabel=f"residual of {format_coordinate(run, coordinate)}",
        title="the forecast blows up" if np.isnan(rms) else f"RMS {rms:.3g}",
    )
