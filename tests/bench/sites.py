"""Print the median error of each lattice model of an archive on a ring of 100 sites.

usage: PYTHONPATH=analysis python tests/bench/sites.py ARCHIVE...

The 200 states and their true images are the test set of the same built-in system at 100 sites.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from functools import cache
from pathlib import Path

import symsweep

SITE_COUNT = 100
STATE_COUNT = 200
UNTRAINED_KEYS = "model=N adam=0 lbfgs=0 train=1 rollout_orbits=0"
BINARY = os.environ.get("SYMSWEEP", "build/symsweep")


@cache
def generate_test_set(system_name):
    keys = f"system={system_name}:{SITE_COUNT} test={STATE_COUNT} {UNTRAINED_KEYS}"
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "ring.h5")
        subprocess.run([BINARY, "run", *keys.split(), "-o", path], check=True, capture_output=True)
        with symsweep.Archive(path) as archive:
            dataset = archive.best().dataset
    return dataset["test_x"], dataset["test_y"]


def main():
    warnings.simplefilter("ignore", symsweep.ExtrapolationWarning)
    errors = defaultdict(list)
    for path in sys.argv[1:]:
        with symsweep.Archive(path) as archive:
            for run in archive:
                try:
                    model = run.model().resize(SITE_COUNT)
                except symsweep.SymsweepError:  # It is not a lattice model.
                    continue
                states, expected = generate_test_set(run["system"].partition(":")[0])
                errors[run["system"], run["model"]].append(((model.step(states) - expected) ** 2).mean())
    for (system, model), values in sorted(errors.items()):
        print(f"{system} {model}: {statistics.median(values):.2g}, over {len(values)} runs")


if __name__ == "__main__":
    main()
