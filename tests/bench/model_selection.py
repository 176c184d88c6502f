"""Compare the test error of the chosen run with that of the best run, on a small noisy problem.

usage: python tests/bench/model_selection.py [KEY=VALUE...]

Each seed is a separate choice among small and large models and budgets. The arguments replace keys of SWEEP.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import symsweep

SWEEP = {
    "system": "pendulum",
    "noise": "0.05",
    "train": "80",
    "model": "QP,QPx3",
    "hidden": "4,20x10",
    "budget": "smoke,paper",
    "seed": "0..7",
    "rollout_orbits": "0",
}


def compute_error_ratios(archive, best_by):
    """Return, for each seed, the chosen run's test error over the lowest one."""
    return [
        archive.best(seed=seed, best_by=best_by)["test_mse"]
        / archive.best(seed=seed, best_by="test_mse")["test_mse"]
        for seed in sorted({run["seed"] for run in archive})
    ]


def main():
    keys = SWEEP | dict(argument.split("=", 1) for argument in sys.argv[1:])
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "selection.h5")
        command = [os.environ.get("SYMSWEEP", "build/symsweep"), "run", *map("=".join, keys.items())]
        subprocess.run([*command, "-o", path], check=True, capture_output=True)
        with symsweep.Archive(path) as archive:
            for best_by in (None, "train_mse"):
                ratios = compute_error_ratios(archive, best_by)
                print(
                    f"by {best_by or 'validation_mse'}: geometric mean {geometric_mean(ratios):.2f},"
                    f" maximum {max(ratios):.2f}"
                )


if __name__ == "__main__":
    main()
