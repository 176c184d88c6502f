"""Time one step of a million states from C and from Python, each the minimum of five.

usage: PYTHONPATH=analysis python tests/bench/predict.py     (after a full build)
"""

import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np

import symsweep

BUILD_DIRECTORY = Path(__file__).resolve().parents[2] / "build"
CASES = [("pendulum", "QPx3"), ("nls:6", "TLx4"), ("nls:6", "KLx4")]

with tempfile.TemporaryDirectory() as directory:
    path = Path(directory, "models.h5")
    for system, name in CASES:
        keys = [f"system={system}", f"model={name}"]
        subprocess.run(
            [BUILD_DIRECTORY / "symsweep", "run", *keys, "budget=smoke", "-o", path],
            check=True,
            capture_output=True,
        )
        c_seconds = float(subprocess.check_output([BUILD_DIRECTORY / "tests" / "bench_predict", path, *keys]))
        model = symsweep.Archive(path).best(*keys).model()
        states = np.random.default_rng(0).uniform(-1, 1, (1_000_000, model.dimension))
        python_seconds = min(timeit.repeat(partial(model.step, states), number=1, repeat=5))
        ratio = python_seconds / c_seconds
        print(f"{system} {name}: C {c_seconds:.3f} s, Python {python_seconds:.3f} s, ratio {ratio:.2f}")
