"""Time fit_model with one update on 500 rows, which measures its fixed cost.

usage: PYTHONPATH=analysis python tests/bench/fit_latency.py     (after a build)
"""

import timeit
from functools import partial

import numpy as np

import symsweep

phases = 0.1 * np.arange(100) + np.arange(5)[:, None]
trajectories = np.stack([np.cos(phases), -np.sin(phases)], axis=-1)
fit = partial(symsweep.fit_model, trajectories, 0.1, model="QPx2", adam=1, lbfgs=0, broyden=0, progress=False)
seconds = timeit.repeat(fit, number=1, repeat=15)
print(f"first {seconds[0]:.3f} s, median {np.median(seconds):.3f} s, maximum {max(seconds):.3f} s")
