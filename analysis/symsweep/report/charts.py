"""A chart is one figure of the report: a grid of panels, drawn and saved on demand."""

import collections
import dataclasses
import gc
import hashlib
import math
import multiprocessing
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..figures.style import STYLE, escape_mathtext
from .fonts import register_reduced_fonts

Panel = Callable[[Axes], None]
MAX_PENDING_PER_WORKER = 4  # This bounds the memory of the figures that wait for a worker.


@dataclasses.dataclass
class Chart:
    kind: str
    subject: str
    caption: str
    panels: Sequence[Panel]
    panel_size: tuple[float, float] = (5.6, 3.2)  # in inches
    columns: int = 1
    priority: int = 0  # under a panel limit, the lowest values are drawn first
    is_overview: bool = False  # else it belongs to the problem that is its subject

    @property
    def name(self) -> str:
        """Safe as a file name, and different for different subjects."""
        text = f"{self.kind}-{self.subject}"
        slug = re.sub(r"[^A-Za-z0-9]+", "-", text).strip("-")[:80]
        is_lossless = re.fullmatch(r"[a-z0-9-]{1,60}(:\d+)?", self.subject) and not re.search(
            r"-\d+$", self.subject
        )
        return slug if is_lossless else f"{slug}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _create_figure(chart: Chart) -> Figure:
    column_count = min(chart.columns, len(chart.panels))
    row_count = math.ceil(len(chart.panels) / column_count)
    width, height = chart.panel_size
    has_legend = False
    size = width * column_count + 0.2, height * row_count + 0.3
    figure = Figure(size, dpi=matplotlib.rcParams["savefig.dpi"], layout="constrained")
    for panel_index, draw_panel in reversed(list(enumerate(chart.panels, 1))):
        axes = figure.add_subplot(row_count, column_count, panel_index)
        draw_panel(axes)
        legend = axes.get_legend()
        if legend and has_legend:  # the panels of a chart share one legend
            legend.remove()
        has_legend |= legend is not None
    figure.suptitle(escape_mathtext(chart.subject, int(11 * figure.get_figwidth())), fontsize=9.5)
    return figure


def _save_figure(figure: Figure, path: Path) -> None:
    FigureCanvasAgg(figure)  # The layout and the PNG file then share one renderer and its text metrics.
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)  # With a layout engine, savefig would draw the figure twice.
    figure.savefig(path.with_suffix(".png"))
    figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})


def _tune_collector() -> None:
    """With the default threshold, garbage collection takes 7% of a worker's time."""
    gc.freeze()
    gc.set_threshold(100_000)


def _save_in_workers(figures: Iterable[tuple[Figure, Path]], worker_count: int) -> None:
    """Forked workers inherit the style and the fonts.

    They only render: they must not read the archive, whose file offset they share with this process.
    """
    pending: collections.deque[Future[None]] = collections.deque()
    with ProcessPoolExecutor(worker_count, multiprocessing.get_context("fork"), _tune_collector) as executor:
        for figure, path in figures:
            pending.append(executor.submit(_save_figure, figure, path))
            if len(pending) > MAX_PENDING_PER_WORKER * worker_count:
                pending.popleft().result()
        for future in pending:
            future.result()


def save_charts(charts: Sequence[Chart], output_directory: Path, process_count: int) -> None:
    """Write each chart as PNG and PDF, and render them in at most `process_count` processes."""
    output_directory.mkdir(parents=True, exist_ok=True)
    if not charts:
        return
    figures = ((_create_figure(chart), output_directory / chart.name) for chart in charts)
    with matplotlib.rc_context(STYLE | register_reduced_fonts()):
        if (worker_count := min(process_count, len(charts))) > 1:
            _save_in_workers(figures, worker_count)
        else:
            for figure, path in figures:
                _save_figure(figure, path)
