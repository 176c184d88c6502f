"""Compare search=halving with the full grid, and with Optuna's TPE at equal CPU time.

usage: python tests/bench/halving.py [KEY=VALUE...]

The arguments replace keys of SWEEP. TPE samples the same grid, with the depth, the width and the learning
rate as ordered variables. Its trials are looked up in the grid's results: a repeated trial and the sampler's
own time are free, and the trial that passes the time limit still counts.
"""

import math
import sys
from statistics import geometric_mean

import optuna
from search_runs import parse_keys, run_sweep

# The constants of src/search/halving.c were chosen on other problems.
PROBLEMS = [
    {"system": "saddle-center"},
    {"system": "fput:2"},
    {"hamiltonian": "p^2/2 + cosh(2*q)"},
    {"hamiltonian": "(1 + q^2)*p^2/2 + q^2/2 + q^3/5"},
    {"hamiltonian": "sqrt(1 + p1^2 + p2^2) + (q1^2 + q2^2)/2 + q1^2*q2^2"},
    {"hamiltonian": "(p1 - sin(q2))^2/2 + (p2 + q1^2/2)^2/2 + q1*q2"},
]
SWEEP = {
    "model": "{QP,Z,WQP}x{1,2,4}",
    "hidden": "6x4,9x5,12x6",
    "learning_rate": "0.003,0.01",
    "adam": "3200",
    "lbfgs": "320",
    "train": "200",
    "test": "400",
}
SAMPLER_SEED_COUNT = 20
MAX_TRIAL_COUNT = 200


def get_point(row):
    return (
        row["family"],
        int(row["depth"]),
        math.prod(map(int, row["hidden"].split("x"))),
        float(row["learning_rate"]),
    )


def replay_tpe(rows, cpu_seconds, seed):
    """Return the test error of the trial with the lowest validation error after `cpu_seconds`."""
    rows_by_point = {get_point(row): row for row in rows}
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    visited = {}
    for _ in range(MAX_TRIAL_COUNT):
        trial = study.ask()
        point = (trial.suggest_categorical("family", sorted({point[0] for point in rows_by_point})),)
        for index, name in enumerate(("depth", "hidden", "learning_rate"), 1):
            levels = sorted({other[index] for other in rows_by_point if other[0] == point[0]})
            point += (levels[trial.suggest_int(name, 0, len(levels) - 1)],)
        visited[point] = rows_by_point[point]
        study.tell(trial, math.log(float(visited[point]["validation_mse"])))
        if sum(float(row["cpu_seconds"]) for row in visited.values()) >= cpu_seconds:
            break
    return float(min(visited.values(), key=lambda row: float(row["validation_mse"]))["test_mse"])


def main():
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    results = []
    print("grid's CPU s | halving's share of it | test error over the grid's best: halving | TPE | problem")
    for problem in PROBLEMS:
        keys = problem | SWEEP | parse_keys(sys.argv[1:])
        grid, halving = run_sweep(keys), run_sweep(keys | {"search": "halving"})
        best_error = min(float(row["test_mse"]) for row in grid.rows)
        tpe_error = geometric_mean(
            replay_tpe(grid.rows, halving.cpu_seconds, seed) for seed in range(SAMPLER_SEED_COUNT)
        )
        results.append(
            (
                grid.cpu_seconds,
                halving.cpu_seconds / grid.cpu_seconds,
                float(halving.chosen["test_mse"]) / best_error,
                tpe_error / best_error,
            )
        )
        print(*(f"{value:.2f}" for value in results[-1]), *problem.values(), sep=" | ", flush=True)
    print(
        *(f"{geometric_mean(column):.2f}" for column in zip(*results, strict=True)),
        "geometric mean",
        sep=" | ",
    )


if __name__ == "__main__":
    main()
