"""Time an Adam epoch of symsweep and of its JAX equivalent, on one core, and print a Markdown table.

usage: PYTHONPATH=analysis python tests/bench/epochs.py [cases | models | random:SEED:COUNT | 'KEY=VALUE ..']

symsweep's time is that of a complete `symsweep run`, minus that of the same run untrained. JAX's excludes
compilation. Each JAX model must first reproduce the stored test error from the stored parameters.
"""

import math
import random
import re
import statistics
import string
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import jax
import numpy as np
from peer.runs import BUILD_DIRECTORY, time_run
from peer.training import decode_attribute

import symsweep

MIN_TIMING_SECONDS = 0.2
# On a shared host, other machines slow a core for seconds at a time. The sides therefore alternate, and the
# fastest round of each counts.
ROUND_COUNT = 9

CASES = [
    "system=pendulum model=QPx3",
    "system=tao model=WPWQW",
    "system=henon-heiles model=QPx4",
    "system=charged-particle model=Zx8",
    "system=charged-particle model=FGx2",
    "system=two-charges model=FGx2",
    "system=nls:10 model=QPx4",
    "system=tao-chain:10 model=SPSQx2",
    "system=nls:10 model=TLx4",
    "system=nls:10 model=KLx4",
    "system=nls:10 model=ULx4",
    "system=nls:40 model=QPx4",
    "system=nls:40 model=TLx4",
]
MODELS = [
    "system=nls:6 model=OLx4",
    "system=two-charges model=Mx4",
    "system=charged-particle model=CPQDP",
    "system=tao-chain:6 model=WPWQx2 task=stepped",
    "system=charged-particle model=g-sympnet:20:50",
    "system=nls:10 model=la-sympnet:20:4",
    "system=charged-particle model=henonnet:4:50",
    "system=nls:10 model=tz:12:32",
    "system=charged-particle model=Rx24",
    "system=charged-particle model=r-sympnet:12:16",
    "system=henon-heiles model=p-sympnet:24:3",
    "system=fput:10 model=BVNx2",
    "system=nls:6 model=split:KN:6:4 train=200",
    "system=toda:10 model=split:BN:6:4 train=200",
    "system=saturable:10 model=split:UL:4:1 train=200",
    "system=charged-particle model=split:FG:1:2",
    "system=pendulum model=conj:QPQP:T",
    "system=saddle model=conj:QPQP:S",
    "system=saddle-center model=conj:QPQP:W",
    "system=toda:3 model=conj:QPQPQP:EEP",
    "system=nls:10 model=strang:4",
    # Without noise, the test error is below the rounding error of the 12 printed digits that JAX reads.
    "system=henon-heiles model=formula:4 noise=1e-3",
    "system=double-pendulum-velocities model=hnn",
    "system=double-pendulum-velocities model=latent",
    "system=double-pendulum-velocities model=node",
]


def draw_random_shape(rng):
    n = round(200 ** rng.random())
    width = rng.randrange(5, 140) | 1
    model = rng.choice(
        [
            *(
                "QPx2",
                "TL",
                "UL",
                "KLx2",
                "SPWQ",
                "Zx2",
                "FG",
                "MM" if n > 1 else "CD",
                "OQ" if n % 2 == 0 else "W",
            ),
            *("conj:QP:W", f"g-sympnet:6:{width}", "la-sympnet:4:3", f"henonnet:2:{width}", f"tz:4:{width}"),
        ]
    )
    # JAX keeps every intermediate, so the largest shapes get fewer samples.
    max_samples = min(100_000, 2_000_000 // n ** (2 if model in ("FG", "MM") else 1))
    sample_count = round(50 * (max_samples / 50) ** rng.random())
    hidden = "x".join(str(rng.randrange(3, 100) | 1) for _ in range(rng.randint(1, 3)))
    task = "stepped" if model.startswith("conj") else rng.choice(["map", "stepped"])
    return f"system=nls:{n} model={model} task={task} train={sample_count} hidden={hidden}"


def time_epochs(keys, epochs):
    return time_run(f"{keys} adam={epochs} lbfgs=0 test=100 rollout_orbits=0")


def calibrate_epochs(keys):
    """Return a function that times one epoch of symsweep, and the run as a JAX problem."""
    untrained_seconds, epochs = min(time_epochs(keys, 0)[0] for _ in range(4)), 4
    min_seconds = max(MIN_TIMING_SECONDS, 2 * untrained_seconds)
    while (timing := time_epochs(keys, epochs))[0] - untrained_seconds < min_seconds:
        epochs = round(epochs * min(20, 1.3 * min_seconds / max(timing[0] - untrained_seconds, 1e-6)))
    return lambda: (time_epochs(keys, epochs)[0] - untrained_seconds) / epochs, timing[1]


def measure_median_seconds(function):
    jax.block_until_ready(function())
    times = []
    while not times or sum(times) < MIN_TIMING_SECONDS:
        start = time.perf_counter()
        jax.block_until_ready(function())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_training(keys):
    time_epoch, problem = calibrate_epochs(keys)
    state, advance = problem.create_adam(5000)
    data = jax.device_put(problem.train)
    symsweep_times, jax_times = [], []
    for _ in range(ROUND_COUNT):
        symsweep_times.append(time_epoch())
        steps = max(1, min(1000, round(0.01 / symsweep_times[0])))
        jax_times.append(measure_median_seconds(partial(advance, state, data, steps)) / steps)
    return min(symsweep_times), min(jax_times), problem


def time_evaluation(keys):
    """A model without an optimiser has no epochs, so this times one evaluation of its training samples."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run.h5")
        subprocess.run(
            [BUILD_DIRECTORY / "symsweep", "run", *keys.split(), "-o", path], check=True, capture_output=True
        )
        model = symsweep.Archive(path).best().model()
    problem = time_epochs(keys, 0)[1]
    for samples in (problem.train, problem.test):
        samples[1] = np.full(len(samples[0]), problem.attrs["time"])
    x, h, _ = jax.device_put(problem.train)
    evaluate = jax.jit(problem.model)
    return (
        measure_median_seconds(lambda: model.step(problem.train[0])),
        measure_median_seconds(lambda: evaluate([], x, h)),
        problem,
    )


def count_dense_flops(problem):
    """Count only 12 operations per sample and weight of a potential, and 6 for a linear layer.

    Return None where that count is inaccurate: with series, shared weights, Z, or an energy model.
    """
    name = decode_attribute(problem.attrs["model"])
    if problem.train[0].shape[1] == 2 or re.match(
        "conj|henon|strang|formula|hnn|latent|node|split|.*[UBVZ]", name
    ):
        return None
    flops_per_weight = {"W": 12, "K": 12, "S": 6, "B_W": 12, "S_W": 12}
    matrices = [(name.rstrip(string.digits), shape) for _, name, shape, _ in problem.layout]
    return len(problem.train[0]) * sum(
        flops_per_weight.get(name, 0) * math.prod(shape) for name, shape in matrices
    )


def expand_shapes(argument):
    if argument.startswith("random:"):
        _, seed, count = argument.split(":")
        rng = random.Random(int(seed))
        return [draw_random_shape(rng) for _ in range(int(count))]
    return {"cases": CASES, "models": MODELS}.get(argument, [argument])


def main():
    isa, peak = subprocess.check_output([BUILD_DIRECTORY / "tests/bench_peak"], text=True).split()
    print(f"{isa}, peak {peak} GFLOP/s\n")
    print("| Run | symsweep, ms | JAX, ms | Ratio | GFLOP/s (of peak) |\n|---|---|---|---|---|")
    ratios = []
    for keys in (keys for argument in sys.argv[1:] or ["cases"] for keys in expand_shapes(argument)):
        time_model = time_evaluation if re.search("model=(strang|formula)", keys) else time_training
        symsweep_seconds, jax_seconds, problem = time_model(keys)
        if decode_attribute(problem.attrs["status"]) == "finished":
            mismatch = abs(
                jax.jit(problem.compute_mse)(problem.params, *problem.test) / problem.attrs["test_mse"] - 1
            )
            assert mismatch < 1e-6, f"{keys}: the JAX model's test MSE differs by a relative {mismatch:.1e}"
        ratios.append(jax_seconds / symsweep_seconds)
        flops = count_dense_flops(problem)
        flop_rate = (
            f"{flops / symsweep_seconds / 1e9:.0f} ({flops / symsweep_seconds / 1e9 / float(peak):.0%})"
            if flops
            else ""
        )
        milliseconds = f"{1e3 * symsweep_seconds:.3g} | {1e3 * jax_seconds:.3g}"
        print(f"| `{keys}` | {milliseconds} | {ratios[-1]:.1f} | {flop_rate} |", flush=True)
    print(f"\ngeometric mean {statistics.geometric_mean(ratios):.1f}, lowest {min(ratios):.1f}")


if __name__ == "__main__":
    main()
