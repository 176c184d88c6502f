"""The explorer: its controls, the runs as JSON, and the scripts that draw them."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from ..figures.run_groups import Pool
from ..figures.style import COLOURS
from .columns import get_key_columns, get_metric_columns


def read_asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _encode_number(value: float, role: str) -> float | str | None:
    """JSON has no infinity, so it becomes a string that JavaScript's Number() parses."""
    if not math.isfinite(value):
        return None if math.isnan(value) else json.dumps(value)
    return float(f"{value:.6g}") if role == "metric" else value


def _encode_column(name: str, role: str, values: "pd.Series[Any]") -> dict[str, Any]:
    """A column of strings holds its distinct `levels`, and as `values` an index into them for each run."""
    if pd.api.types.is_numeric_dtype(values):
        numbers = values.to_numpy(dtype=float, na_value=math.nan).tolist()
        return {"name": name, "role": role, "values": [_encode_number(number, role) for number in numbers]}
    indices, levels = pd.factorize(values)
    return {"name": name, "role": role, "values": indices.tolist(), "levels": levels.tolist()}


def _encode_runs(summary: pd.DataFrame, pools: Sequence[Pool]) -> list[dict[str, Any]]:
    """Return the problem, the model, the keys that vary, and each other column that has a value."""
    keys, metrics = get_key_columns(summary), get_metric_columns(summary)
    summary = summary.set_index("id", drop=False).loc[[row["id"] for pool in pools for row in pool.rows]]
    summary["problem"] = [pool.problem for pool in pools for _ in pool.rows]
    for name in ("family", "depth"):  # The library derives these from the model.
        strings = pd.Series([pool.keys[name] for pool in pools for _ in pool.rows], summary.index)
        summary[name] = pd.to_numeric(strings, errors="coerce") if name == "depth" else strings
    annotations = ("reason", "types", "formula", "equations")
    roles: dict[str, str] = {
        "problem": "derived",
        "model": "key",
        **{name: "key" for name in keys if summary[name].nunique(dropna=False) > 1},
        **{name: "derived" for name in ("family", "depth") if summary[name].nunique() > 1},
        "status": "annotation",
        **{name: "metric" for name in metrics if summary[name].notna().any()},
        **{name: "annotation" for name in annotations if (summary[name] != "").any()},
        "id": "annotation",
    }
    return [_encode_column(name, role, summary[name]) for name, role in roles.items()]


def format_explorer_scripts(summary: pd.DataFrame, pools: Sequence[Pool]) -> str:
    """Return the script elements for the controls of explorer.html."""
    model_colours = {pool.keys["model"]: pool.style.colour for pool in pools}
    data = {"columns": _encode_runs(summary, pools), "colours": COLOURS, "modelColours": model_colours}
    # Without "<", no string can end the script element or open a comment in it.
    encoded = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    scripts = (get_plotlyjs(), *map(read_asset, ("explorer_table.js", "explorer_plots.js", "explorer.js")))
    return f'<script type="application/json" id="runs-data">{encoded}</script>\n' + "\n".join(
        f"<script>{script}</script>" for script in scripts
    )
