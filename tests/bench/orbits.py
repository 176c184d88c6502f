"""Time a step of 1 to 8 long orbits in `model.predict` and in a jitted JAX scan, and print a Markdown table.

usage: PYTHONPATH=analysis taskset -c 0 python tests/bench/orbits.py [--starts 1 8] ['KEY=VALUE ..' ...]

The sides alternate, and the fastest round of each counts. JAX's time excludes compilation. Both must first
agree on a few steps. For a vector field, JAX takes one step of the same Runge-Kutta method, without error
control.
"""

import argparse
import subprocess
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import h5py
import jax
import jax.numpy as jnp
import numpy as np
from peer.runs import BUILD_DIRECTORY
from peer.training import Problem
from scipy.integrate import DOP853

import symsweep

TIMING_SECONDS = 0.01
ROUND_COUNT = 9
CHECKED_STEP_COUNT = 3
START_SCALE = 0.3
MIN_STEP_COUNT, MAX_MAGNITUDE = 20, 10
CASES = [
    "system=pendulum model=QPx3",
    "system=henon-heiles model=QPx4",
    "system=charged-particle model=Zx8",
    "system=charged-particle model=FGx2",
    "system=charged-particle model=Rx24",
    "system=nls:10 model=QPx4",
    "system=nls:10 model=TLx4",
    "system=nls:10 model=KLx4",
    "system=nls:40 model=QPx4",
    "system=nls:100 model=KLx4 task=stepped time=0.01",
    "system=fput:100 model=BVNx2 time=0.01",
    "system=charged-particle model=g-sympnet:20:50",
    "system=nls:6 model=split:KN:6:4",
    "system=henon-heiles model=formula:4 noise=1e-3",
    "system=double-pendulum-velocities model=hnn",
    "system=double-pendulum-velocities model=latent",
    "system=double-pendulum-velocities model=node",
]


def create_step(problem, model):
    params = [trained | fixed for trained, fixed in zip(problem.params, problem.fixed, strict=True)]
    is_integrator = model.formula or "strang" in str(problem.attrs["model"])
    h = 1.0 if model.task == "map" and not is_integrator else model.default_step

    def apply_model(x):
        return problem.model(params, x, jnp.full(len(x), h))

    def take_runge_kutta_step(x):
        derivatives = []
        for weights in [*DOP853.A, DOP853.B]:
            point = x + h * sum(w * d for w, d in zip(weights, derivatives, strict=False) if w)
            derivatives.append(apply_model(point))
        return point

    return take_runge_kutta_step if model.task == "field" else apply_model


def time_step(compute_orbits, step_count):
    return min(timeit.repeat(compute_orbits, timer=time.process_time, number=1, repeat=2)) / step_count


def compare_orbits(problem, model, start_count):
    """Return the seconds of a step in symsweep and in JAX."""
    starts, take_step = START_SCALE * problem.test[0][:start_count], create_step(problem, model)
    seconds = time_step(partial(model.predict, starts, MIN_STEP_COUNT), MIN_STEP_COUNT)
    step_count = max(MIN_STEP_COUNT, int(TIMING_SECONDS / seconds))
    # The orbits of a briefly trained model can escape, which changes the cost of a step on both sides.
    is_bounded = np.abs(model.predict(starts, step_count)).max(axis=(0, 2)) < MAX_MAGNITUDE
    step_count = step_count if is_bounded.all() else int(is_bounded.argmin()) - 1
    assert step_count >= MIN_STEP_COUNT, "the orbits escape too soon; reduce the key time"
    scan = jax.jit(lambda x: jax.lax.scan(lambda x, _: (take_step(x),) * 2, x, length=step_count)[1])
    np.testing.assert_allclose(
        model.predict(starts, CHECKED_STEP_COUNT)[:, -1], scan(starts)[CHECKED_STEP_COUNT - 1], atol=1e-6
    )
    sides = partial(model.predict, starts, step_count), lambda: scan(starts).block_until_ready()
    return np.min([[time_step(side, step_count) for side in sides] for _ in range(ROUND_COUNT)], axis=0)


def load_case(keys):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run.h5")
        command = [BUILD_DIRECTORY / "symsweep", "run", "budget=smoke", "train=80", "test=8", *keys.split()]
        subprocess.run([*command, "-o", path], check=True, capture_output=True)
        with h5py.File(path) as archive:
            (run,) = archive["runs"].values()
            return Problem(archive, run), symsweep.load_model(path)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--starts", nargs="+", type=int, default=[1, 2, 4, 8])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", symsweep.ExtrapolationWarning)
    print("| Keys |", *(f"starts={count}: µs, JAX / symsweep |" for count in arguments.starts))
    print("|---" * (1 + len(arguments.starts)) + "|")
    for keys in arguments.cases:
        problem, model = load_case(keys)
        times = [compare_orbits(problem, model, count) for count in arguments.starts]
        print(f"| `{keys}` |", *(f"{1e6 * a:.3g}, {b / a:.1f} |" for a, b in times), flush=True)


if __name__ == "__main__":
    main()
