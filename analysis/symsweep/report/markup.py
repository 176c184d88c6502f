"""HTML fragments that the sections of the page share."""

import math
from collections.abc import Iterable
from html import escape

from ..figures.run_groups import Pool
from ..published import format_two_digits


def format_metric(value: float, metric: str = "") -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else "∞"
    if metric in ("parameter_count", "seconds"):
        return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
    return format_two_digits(value)


def format_row(header_cell: str, *cells: str) -> str:
    """Return a table row. The cells must be escaped already."""
    return f'<tr><th scope="row">{header_cell}</th>' + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"


def format_table(header: Iterable[str], rows: Iterable[str]) -> str:
    """Return a table of `rows`, which are HTML. The cells of `header` must be escaped already."""
    head = "".join(f'<th scope="col">{cell}</th>' for cell in header)
    body = "\n".join(rows)
    return f'<div class="table"><table><thead><tr>{head}</tr></thead><tbody>\n{body}</tbody></table></div>'


def format_model_label(pool: Pool) -> str:
    return f'<span class="key" style="background:{pool.style.colour}"></span>{escape(pool.label)}'
