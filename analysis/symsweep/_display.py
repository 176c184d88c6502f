"""The tables that notebooks show for models and runs."""

import html
from collections.abc import Mapping


def format_html_table(title: str, values: Mapping[str, object]) -> str:
    """Return a table with a row for each item of `values` that is not blank. All text is escaped."""

    def escape(value: object) -> str:
        text = f"{value:.4g}" if isinstance(value, float) else str(value)
        return html.escape(text).replace("$", "<span>$</span>")  # MathJax would typeset a pair of them.

    rows = "".join(
        f'<tr><th>{escape(name)}</th><td style="text-align: left">{escape(value)}</td></tr>'
        for name, value in values.items()
        if value != ""
    )
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>{rows}</table>'
