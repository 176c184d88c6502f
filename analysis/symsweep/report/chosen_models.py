"""The first section of the page: each problem's chosen model, its errors, the baselines and its formula."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

from ..figures.run_groups import Choice, Pool, choose_run
from ..figures.style import get_axis_label
from .markup import format_metric, format_model_label, format_row, format_table

METRICS = (
    "window_error",
    "validation_mse",
    "test_mse",
    "no_change_mse",
    "linear_mse",
    "relative_mse",
    "rollout_rmse",
)


def _format_runner_up(choice: Choice, pools: Sequence[Pool]) -> str:
    runner_up = choose_run([pool for pool in pools if pool is not choice.pool])
    if not runner_up:
        return ""
    return f"{format_metric(runner_up.run['test_mse'])}<small>{escape(runner_up.pool.label)}</small>"


def _format_details(choice: Choice) -> Iterator[str]:
    run = choice.run
    if run["formula"] and run["formula"] != run["equations"]:
        yield f'formula: <code class="formula">{escape(run["formula"])}</code>'
    if run["equations"]:
        yield f'equations: <code class="formula">{escape(run["equations"])}</code>'
    if run["formula_fit"]:
        yield f"formula_fit: {escape(run['formula_fit'])}"
    if choice.comparison:
        yield escape(choice.comparison)


def format_chosen_models(
    problems: Mapping[str, Sequence[Pool]], choices: Mapping[str, Choice | None], anchors: Mapping[str, str]
) -> str:
    """Return the section as HTML. The keys of the three mappings are the problems' names."""
    runs = [choice.run for choice in choices.values() if choice]
    metrics = [metric for metric in METRICS if any(not math.isnan(run[metric]) for run in runs)]
    header = ["problem", "model", *map(get_axis_label, metrics), "runner-up's test MSE", "run"]
    rows = []
    for name, choice in choices.items():
        link = f'<a href="#{anchors[name]}">{escape(name)}</a>'
        if not choice:
            rows.append(format_row(link, "no run finished"))
            continue
        run = choice.run
        rows.append(
            format_row(
                link,
                f"<b>{format_model_label(choice.pool)}</b>",
                *(format_metric(run[metric]) for metric in metrics),
                _format_runner_up(choice, problems[name]),
                f"seed {run['seed']}<small>id={run.id}</small>",
            )
        )
        if details := "<br>".join(_format_details(choice)):
            rows.append(f'<tr class="details"><td colspan="{len(header)}">{details}</td></tr>')
    ranking_metrics = sorted({get_axis_label(choice.metric) for choice in choices.values() if choice})
    caption = (
        f"<p>The best seed of the settings with the lowest median {' or '.join(ranking_metrics)}. "
        "The relative MSE of predicting no change is 1.</p>"
    )
    return (
        f'<section id="chosen"><h2>Chosen models</h2>{caption if runs else ""}'
        f"{format_table(header, rows)}</section>"
    )
