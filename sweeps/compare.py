"""Print the reproduced results beside the published values, as Markdown.

    PYTHONPATH=analysis python sweeps/compare.py [RESULTS.csv ...]

Each file is the output of `symsweep table ARCHIVE --per-seed --format csv`; the default is all of
sweeps/results/. Each value uses the paper's number of seeds, from 0.
"""

import csv
import itertools
import math
import sys
from pathlib import Path

from symsweep.published import PublishedValue, Row, format_two_digits, read_published_values

TOLERANCE_FACTOR = 3


def compute_reproduced_value(published: PublishedValue, rows: list[Row]) -> tuple[float, int]:
    """Return the value, and the minimum seed count over its models. A run in several files counts once."""
    runs = {
        row["id"]: row
        for row in rows
        if published.matches_run(row) and int(row["seed"]) < published.seed_count
    }.values()
    seed_count = min(
        sum(row["model"] == model and row["status"] != "failed" for row in runs) for model in published.models
    )
    return published.compute_statistic(runs), seed_count


def format_quantity(published: PublishedValue) -> str:
    if published.statistic == "count":
        text = f"runs that fit, of {published.seed_count}"
    elif published.metric == "rollout_rmse":
        text = f"RMSE at t = {int(published.keys['rollout_steps']) * float(published.keys['rollout_step']):g}"
    else:
        text = f"{published.statistic} {published.metric}"
    if published.keys.get("init", "standard") != "standard":
        text += f", {published.keys['init']}"
    return text + (f", {published.keys['train']} samples" if published.source == "Figure 16" else "")


def format_number(published: PublishedValue, value: float) -> str:
    if math.isnan(value):
        return "not run"
    return f"{value:g}" if published.statistic == "count" else format_two_digits(value)


def format_ratio(ratio: float) -> str:
    text = f"{ratio:.2g}" if ratio < 10 else f"{ratio:.0f}"
    return text if 1 / TOLERANCE_FACTOR <= ratio <= TOLERANCE_FACTOR else f"**{text}**"


def print_table(table: list[PublishedValue], rows: list[Row]) -> list[tuple[PublishedValue, float]]:
    """Print one source's table, and return its ratios of reproduced to published error. Counts have none."""
    has_quantity_column = len(set(map(format_quantity, table))) > 1
    print(f"### {table[0].source}" + ("" if has_quantity_column else f": {format_quantity(table[0])}") + "\n")
    print("| System | Model |" + " Quantity |" * has_quantity_column + " Published | Ours | Ratio |")
    print("|---|---|" + "---|" * has_quantity_column + "--:|--:|--:|")
    ratios = []
    for published in table:
        value, seed_count = compute_reproduced_value(published, rows)
        has_ratio = published.statistic != "count" and not math.isnan(value)
        if has_ratio:
            ratios.append((published, value / published.value))
        columns = [
            f"`{published.system}`",
            " or ".join(f"`{model}`" for model in published.models),
            *[format_quantity(published)] * has_quantity_column,
            format_number(published, published.value) + " †" * published.is_calibrated,
            format_number(published, value)
            + f" ({seed_count} of {published.seed_count} seeds)"
            * (seed_count < published.seed_count and not math.isnan(value)),
            format_ratio(value / published.value) if has_ratio else "",
        ]
        print("| " + " | ".join(columns) + " |")
    print()
    return ratios


def print_summary(ratios: list[tuple[PublishedValue, float]]) -> None:
    factor = f"{TOLERANCE_FACTOR} times"
    print(f"| Cells | Compared | At most {factor} the published | Within {factor} either way |")
    print("|---|--:|--:|--:|")
    for name, selected_ratios in (
        ("all", [ratio for _, ratio in ratios]),
        ("without †", [ratio for published, ratio in ratios if not published.is_calibrated]),
    ):
        counts = (
            sum(min_ratio <= ratio <= TOLERANCE_FACTOR for ratio in selected_ratios)
            for min_ratio in (0, 1 / TOLERANCE_FACTOR)
        )
        percentages = " | ".join(f"{count} ({count / max(len(selected_ratios), 1):.0%})" for count in counts)
        print(f"| {name} | {len(selected_ratios)} | {percentages} |")
    error_count = sum(published.statistic != "count" for published in read_published_values())
    print(f"\n{len(ratios)} of the {error_count} published errors were run.")
    print(f"† marks a cell on which a box or a time was calibrated. A bold ratio is over {factor} off.")


def main() -> None:
    paths = [Path(name) for name in sys.argv[1:]] or sorted(Path(__file__).with_name("results").glob("*.csv"))
    rows: list[Row] = [row for path in paths for row in csv.DictReader(path.read_text().splitlines())]
    tables = itertools.groupby(read_published_values(), lambda published: published.source)
    print_summary([ratio for _, table in tables for ratio in print_table(list(table), rows)])


if __name__ == "__main__":
    main()
