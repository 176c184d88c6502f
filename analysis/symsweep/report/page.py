"""The report's HTML page. It embeds its images, its style sheet and its scripts."""

import base64
import datetime
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ..archive import Archive
from ..figures.run_groups import Choice, Pool, choose_run, group_by, split_pools
from ..figures.style import get_axis_label
from ..published import find_published_median
from .charts import Chart
from .chosen_models import format_chosen_models
from .explorer import format_explorer_scripts, read_asset
from .markup import format_metric, format_model_label, format_row, format_table
from .stopped_candidates import format_stopped_candidates

# The browser blocks every request that the page or the plotting library might make.
CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:"
)
MAX_PROBLEMS_PER_TABLE = 6
MAX_OPEN_TABLES = 32  # a problem is compared with this many incomplete tables, so the time stays linear
METRICS = (
    *(
        "window_error",
        "validation_mse",
        "train_mse",
        "relative_mse",
        "generator_error",
        "energy_error",
        "rollout_rmse",
    ),
    *("energy_drift", "mass_drift", "invariant_drift", "parameter_count", "seconds"),
)


def _format_median(pool: Pool, metric: str) -> str:
    """Return the median of `metric` as HTML, with the published value below it if there is one."""
    if len(pool.split(metric)) > 1:
        return '<small title="The seeds have different rollout keys.">mixed</small>'
    text = format_metric(pool.median(metric), metric)
    if published := find_published_median(pool.rows[0], metric):
        note = published.source
        if len(published.models) > 1:
            note += f", the better of {' and '.join(published.models)}"
        value = format_metric(published.value) + " †" * published.is_calibrated
        text += f'<small title="{escape(note)}">paper {value}</small>'
    return text


def _format_test_error(pool: Pool, choice: Choice | None) -> str:
    text = _format_median(pool, "test_mse")
    return f"<b>{text}</b>" if choice and choice.pool is pool else text


def _group_problems(problems: dict[str, list[Pool]]) -> list[list[str]]:
    """Problems share a table if they share at least half of their models."""
    labels = {name: {pool.label for pool in pools} for name, pools in problems.items()}
    blocks: list[list[str]] = []
    open_blocks: list[list[str]] = []
    for name, own_labels in labels.items():
        for block in open_blocks:
            block_labels = labels[block[0]]
            if 2 * len(own_labels & block_labels) >= min(len(own_labels), len(block_labels)):
                block.append(name)
                break
        else:
            blocks.append([name])
            open_blocks.append(blocks[-1])
        open_blocks = [block for block in open_blocks if len(block) < MAX_PROBLEMS_PER_TABLE]
        del open_blocks[:-MAX_OPEN_TABLES]
    return blocks


def _format_overview(
    problems: dict[str, list[Pool]], anchors: dict[str, str], choices: dict[str, Choice | None]
) -> Iterable[str]:
    for problem_names in _group_problems(problems):
        rows = []
        for pools in group_by(
            (pool for name in problem_names for pool in problems[name]), lambda pool: pool.label
        ).values():
            cells = {pool.problem: _format_test_error(pool, choices[pool.problem]) for pool in pools}
            rows.append(
                format_row(format_model_label(pools[0]), *(cells.get(name, "") for name in problem_names))
            )
        yield format_table(
            ["model", *(f'<a href="#{anchors[name]}">{escape(name)}</a>' for name in problem_names)], rows
        )


def _format_status_counts(pools: Iterable[Pool]) -> str:
    rows = [row for pool in pools for row in pool.rows]
    counts = {status: sum(row["status"] == status for row in rows) for status in ("diverged", "failed")}
    return ", ".join([str(len(rows)), *(f"{count} {status}" for status, count in counts.items() if count)])


def _format_problem_table(pools: Sequence[Pool], choice: Choice | None) -> str:
    metrics = [
        metric for metric in METRICS if any(pool.values(metric).size for pool in split_pools(pools, metric))
    ]
    rows = []
    for pool in pools:
        errors = pool.values("test_mse")
        error_range = (
            f"{format_metric(errors.min())} – {format_metric(errors.max())}" if errors.size > 1 else ""
        )
        medians = (_format_median(pool, metric) for metric in metrics)
        rows.append(
            format_row(
                format_model_label(pool),
                _format_status_counts([pool]),
                _format_test_error(pool, choice),
                error_range,
                *medians,
            )
        )
    reasons = sorted({row["reason"] for pool in pools for row in pool.rows if row["status"] == "failed"})
    failures = "".join(f'<p class="note">Failed: {escape(reason)}</p>' for reason in reasons[:5])
    return (
        format_table(["model", "runs", "test MSE", "its range", *map(get_axis_label, metrics)], rows)
        + failures
    )


def _format_figures(charts: Iterable[Chart], output_directory: Path) -> str:
    parts = []
    for chart in charts:
        image = (output_directory / "figures" / f"{chart.name}.png").read_bytes()
        width = int.from_bytes(image[16:20], "big") // 2
        links = " ".join(
            f'<a href="figures/{chart.name}.{kind.lower()}">{kind}</a>' for kind in ("PDF", "PNG")
        )
        parts.append(
            f'<figure style="width:{width}px"><img alt="{escape(f"{chart.subject}: {chart.caption}")}" '
            f'src="data:image/png;base64,{base64.b64encode(image).decode()}">'
            f"<figcaption>{escape(chart.caption)} {links}</figcaption></figure>"
        )
    return '<div class="figures">' + "\n".join(parts) + "</div>"


def format_page(
    archive: Archive,
    pools: Sequence[Pool],
    stopped_ids: Sequence[str],
    charts: Sequence[Chart],
    omitted_count: int,
    output_directory: Path,
) -> str:
    title, summary = Path(archive.path).name, archive.summary()
    problems = group_by(pools, lambda pool: pool.problem)
    anchors = {name: f"problem-{index}" for index, name in enumerate(problems, 1)}
    choices = {name: choose_run(members) for name, members in problems.items()}
    competing_choices = {name: choices[name] if len(problems[name]) > 1 else None for name in problems}
    problem_charts = group_by(
        (chart for chart in charts if not chart.is_overview), lambda chart: chart.subject
    )
    leading_charts = []
    if len(problems) == 1 and (own_charts := problem_charts.get(next(iter(problems)))):
        leading_charts = [chart for chart in own_charts if chart.kind == "forecast"]
        del own_charts[: len(leading_charts)]
    total_time = datetime.timedelta(seconds=round(sum(pool.values("seconds").sum() for pool in pools)))
    body = [
        f"<h1>{escape(title)}</h1>",
        f"<p>{'Full runs' if stopped_ids else 'Runs'}: {_format_status_counts(pools)}. "
        f"Together they took {total_time}.</p>",
    ]
    if pools:
        body += [
            format_chosen_models(problems, choices, anchors),
            _format_figures(leading_charts, output_directory),
            read_asset("explorer.html"),
        ]
    body.append(format_stopped_candidates(summary, stopped_ids))
    if omitted_count:
        body.append(
            f'<p class="note">{omitted_count} more figures were left out, to save time. Draw them with '
            "<code>--all</code>, or pick runs with a filter such as <code>system=pendulum</code>.</p>"
        )
    if pools:
        tables = list(_format_overview(problems, anchors, competing_choices))
        body.append("<h2>Median test MSE</h2>")
        body.append(
            "<p>Over seeds, with a diverged run counted as ∞. The chosen model of each column is bold."
        )
        if any("†" in table for table in tables):
            body.append("† marks a published value that a box or a time was chosen to match.")
        body += ['</p><div class="figures">', *tables, "</div>"]
        body.append(_format_figures((chart for chart in charts if chart.is_overview), output_directory))
    for name, members in problems.items():
        body += [
            f'<section class="problem" id="{anchors[name]}"><h2>{escape(name)}</h2>',
            _format_problem_table(members, competing_choices[name]),
            _format_figures(problem_charts.get(name, ()), output_directory),
            "</section>",
        ]
    if pools:
        body.append(format_explorer_scripts(summary, pools))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{CONTENT_SECURITY_POLICY}">\n'
        f"<title>{escape(title)}</title><style>\n{read_asset('page.css')}</style></head><body>\n"
        + "\n".join(body)
        + "\n</body></html>\n"
    )
