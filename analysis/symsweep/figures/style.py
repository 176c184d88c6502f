"""Figure styles: colours, lines, axis labels and text escaping."""

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator, StrMethodFormatter

STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # journals reject Type 3 fonts
    "savefig.dpi": 200,
    "text.usetex": False,
}

# Okabe and Ito's colours without their yellow, then three of Paul Tol's: for colour-blind readers.
COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
MARKERS = "os^DvP<h>*"
DASHES = ((), (4, 1.5), (1, 1), (5, 1.2, 1, 1.2), (8, 2), (3, 1, 1, 1, 1, 1))
TRUTH_STYLE: dict[str, Any] = {"color": "#B4B4B4", "zorder": 1}
LEGEND_OPTIONS: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}

_AXIS_LABELS = {
    "test_mse": "test MSE",
    "validation_mse": "validation MSE",
    "no_change_mse": "test MSE of no change",
    "linear_mse": "test MSE of the linear fit",
    "train_mse": "training MSE",
    "n": "sites",
    "depth": "layers",
    "train": "training samples",
    "parameter_count": "parameters",
    "adam": "Adam updates",
    "lbfgs": "L-BFGS iterations",
    "rollout_rmse": "rollout RMSE",
    "relative_mse": "relative MSE",
}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclasses.dataclass(frozen=True)
class LineStyle:
    """A model's colour and marker, and the dashes of one of its settings."""

    colour: str = COLOURS[0]
    marker: str = MARKERS[0]
    dashes: tuple[float, ...] = ()

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.colour, "linestyle": (0, self.dashes) if self.dashes else "-"}


def get_axis_label(column: str) -> str:
    return _AXIS_LABELS.get(column, column.removeprefix("constants.").replace("_", " "))


def escape_mathtext(text: str, width: int = 40) -> str:
    """Wrap `text` to `width` columns, and escape it so that matplotlib does not parse it as mathtext."""
    return textwrap.fill(text, width, max_lines=4, placeholder=" …").replace("$", r"\$")


def _format_power_of_ten(value: float, _position: int) -> str:
    mantissa, exponent = f"{value:.0e}".split("e")
    return ("" if mantissa == "1" else f"{mantissa}×") + "10" + str(int(exponent)).translate(_SUPERSCRIPTS)


def finish_log_axis(axis: Axis) -> None:
    """Call after drawing. Plain labels and few ticks render several times faster than the default ones."""
    low, high = axis.get_view_interval()
    decades = np.log10(high / low)
    if decades > 0.6:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 1.6 else (1,), numticks=7))
        axis.set_major_formatter(FuncFormatter(_format_power_of_ten))
    else:
        axis.set_ticks([float(f"{tick:.2g}") for tick in np.geomspace(low, high, 7)[1::2]])
        axis.set_major_formatter(StrMethodFormatter("{x:.2g}"))
    axis.set_minor_locator(NullLocator())
    axis.set_minor_formatter(NullFormatter())
    axis.grid(True, color="#E8E8E8", linewidth=0.6)
    axis.axes.set_axisbelow(True)


def add_legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Add a legend beside `axes`, where it hides no data."""
    escaped_labels = [escape_mathtext(label, 30) for label in labels]
    axes.legend(handles, escaped_labels, **LEGEND_OPTIONS)
