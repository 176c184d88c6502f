"""The papers' published values, and the runs that each can be compared with."""

import csv
import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ._library import format_number

Row = Mapping[str, Any]  # of a summary, or of `symsweep table --per-seed --format csv`

_STATISTICS: dict[str, Any] = {"median": np.median, "min": min, "max": max, "count": len}


def format_value(value: Any) -> str:
    """Return the canonical string of a key's `value`, or "" if it is missing."""
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else format_number(float(value))


def format_two_digits(value: float) -> str:
    """Format `value` with two significant digits, as the papers do: 2.3e-7, 0.28, 14."""
    if value == 0 or 0.1 <= value < 99.5:
        return f"{value:#.2g}".rstrip(".")
    return f"{value:.1e}".replace("e-0", "e-").replace("e+0", "e")


@dataclasses.dataclass(frozen=True)
class PublishedValue:
    """A published number. With several `models`, it is the best of them."""

    source: str
    system: str
    models: tuple[str, ...]
    metric: str
    statistic: str
    value: float
    seed_count: int
    fit_below: float | None  # only runs with a test MSE below this threshold are included
    is_calibrated: bool  # a box or a time was chosen to match it, so it is not an independent check
    keys: Mapping[str, str]

    def matches_run(self, row: Row) -> bool:
        """Whether `row` has this value's system, model and keys. Keys that do not apply are ignored."""
        return (
            row["system"] == self.system
            and row["model"] in self.models
            and all(format_value(row[key]) in ("", value) for key, value in self.keys.items())
        )

    def compute_statistic(self, rows: Iterable[Row]) -> float:
        """Reduce the matching `rows`: NaN if none match, and infinite if none is under `fit_below`."""
        matching_rows = [row for row in rows if self.matches_run(row) and row["status"] != "failed"]
        results = []
        for model in {row["model"] for row in matching_rows}:
            values = [
                float(row[self.metric])
                for row in matching_rows
                if row["model"] == model
                and (self.fit_below is None or float(row["test_mse"]) < self.fit_below)
            ]
            results.append(
                _STATISTICS[self.statistic](values) if values or self.statistic == "count" else math.inf
            )
        return float(min(results, default=math.nan))


def _parse_published_value(row: dict[str, str]) -> PublishedValue:
    fit_below = row.pop("fit_below")
    return PublishedValue(
        source=row.pop("source"),
        system=row.pop("system"),
        models=tuple(row.pop("model").split("|")),
        metric=row.pop("metric"),
        statistic=row.pop("statistic"),
        value=float(row.pop("value")),
        seed_count=int(row.pop("seeds")),
        fit_below=float(fit_below) if fit_below else None,
        is_calibrated=row.pop("calibrated") == "yes",
        keys={key: value for key, value in row.items() if value},
    )


@functools.cache
def read_published_values() -> tuple[PublishedValue, ...]:
    """Return every row of published.csv."""
    with Path(__file__).with_name("published.csv").open(newline="") as file:
        return tuple(map(_parse_published_value, csv.DictReader(file)))


@functools.lru_cache(maxsize=1024)
def _list_published_medians(system: str, model: str, metric: str) -> tuple[PublishedValue, ...]:
    return tuple(
        published
        for published in read_published_values()
        if (published.metric, published.statistic, published.fit_below) == (metric, "median", None)
        and published.system == system
        and model in published.models
    )


def find_published_median(row: Row, metric: str) -> PublishedValue | None:
    """Return the published median of `metric` that matches `row` and has the largest seed count, or None."""
    candidates = _list_published_medians(row["system"], row["model"], metric)
    matches = (published for published in candidates if published.matches_run(row))
    return max(matches, key=lambda published: published.seed_count, default=None)
