"""The candidates that a search stopped. No other section of the page has their short runs."""

from collections.abc import Sequence
from html import escape

import pandas as pd

from ..published import format_value
from .columns import get_key_columns
from .markup import format_metric, format_row, format_table

_UNLISTED_KEYS = ("system", "model", "seed", "round", "candidate", "optimiser_revision")


def _find_varying_keys(summary: pd.DataFrame, stopped_runs: pd.DataFrame) -> list[str]:
    """Return the keys that vary among the runs of one model on one system, if one of those was stopped."""
    keys = [name for name in get_key_columns(summary) if name not in _UNLISTED_KEYS]
    keys = [name for name in keys if not name.startswith("rollout_")]  # Short runs have no rollouts.
    level_counts = summary.groupby(["system", "model"])[keys].nunique()
    level_counts = level_counts.loc[pd.MultiIndex.from_frame(stopped_runs[["system", "model"]]).unique()]
    return [name for name in keys if level_counts[name].max() > 1]


def format_stopped_candidates(summary: pd.DataFrame, stopped_ids: Sequence[str]) -> str:
    """Return the section as HTML. `stopped_ids` are the last short runs of the candidates."""
    if not stopped_ids:
        return ""
    runs = summary[summary["id"].isin(stopped_ids)]
    keys = _find_varying_keys(summary, runs)
    candidates = runs.drop_duplicates("candidate").set_index("candidate")
    candidates["validation_mse"] = runs.groupby("candidate")["validation_mse"].median()
    candidates = candidates.sort_values(["system", "round", "validation_mse"], ascending=[True, False, True])
    rows = [
        format_row(
            *(escape(format_value(row[name])) for name in ("system", "model", *keys)),
            f"round {row['round']}",
            format_metric(row["validation_mse"]),
        )
        for row in candidates.to_dict("records")
    ]
    header = ["system", "model", *map(escape, keys), "stopped after", "median validation MSE"]
    return (
        f'<section id="stopped"><h2>Candidates that a search stopped</h2><p>Candidates: {len(rows)}. '
        "Each row describes the last short runs of one, which had a part of the budget, so its error is not "
        "comparable with that of a full run. The rest of this page has only full runs. "
        "If the sweep is unfinished, some of these may be waiting for their next round.</p>"
        f"{format_table(header, rows)}</section>"
    )
