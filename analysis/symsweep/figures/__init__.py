"""Figures of a sweep. Each function draws on the matplotlib axes that it is given.

with symsweep.Archive("lattice.h5") as archive, matplotlib.rc_context(figures.STYLE):
    figure, axes = matplotlib.pyplot.subplots()
    figures.plot_against(axes, figures.read_pools(archive, model="TLx4,QPx4"), "n")
"""

from .errors import plot_against, plot_cost, plot_seeds, plot_training
from .forecasts import plot_forecast, plot_residuals
from .phase_space import plot_grid_image, plot_level_sets, plot_section
from .rollouts import plot_drift, plot_energy, plot_orbits, plot_rollout_error, plot_series
from .run_groups import Pool, read_pools
from .style import STYLE

__all__ = [
    "STYLE",
    "Pool",
    "plot_against",
    "plot_cost",
    "plot_drift",
    "plot_energy",
    "plot_forecast",
    "plot_grid_image",
    "plot_level_sets",
    "plot_orbits",
    "plot_residuals",
    "plot_rollout_error",
    "plot_section",
    "plot_seeds",
    "plot_series",
    "plot_training",
    "read_pools",
]
