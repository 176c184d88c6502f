"""Time to the published test error: `precise`, against JAX under the paper's protocol, at seed 0.

usage: python tests/bench/time_to_error.py [ROW...]

symsweep's time is that of a complete run, data included; its Broyden iterations double until it reaches the
target. JAX's excludes compilation, data generation, and the evaluation of the test error every 50 steps.
"""

import sys

from peer.protocol import train_in_jax
from peer.runs import time_run

CASES = [
    ("system=pendulum model=QPx3", 2.3e-7),
    ("system=tao model=Wx6", 1.5e-6),
    ("system=charged-particle model=FGx2", 2.0e-5),
    ("system=nls:6 model=TLx4", 1.1e-6),
    ("system=nls:6 model=KLx4", 4.3e-7),
    ("system=nls:6 model=ULx4", 8.6e-8),
]


def train_in_symsweep(keys, target):
    for iterations in (125, 250, 500, 1000, 2000, 4000):
        seconds, problem = time_run(f"{keys} budget=precise broyden={iterations}")
        if problem.attrs["test_mse"] <= target:
            break
    return seconds, problem.attrs["test_mse"]


def main():
    print("| Run | Published | symsweep, s | JAX, s |\n|---|---|---|---|")
    for keys, target in [CASES[int(row) - 1] for row in sys.argv[1:]] or CASES:
        cells = [
            f"{seconds:.2g}" if error <= target else f"not reached: {error:.1e} after {seconds:.0f}"
            for seconds, error in (train_in_symsweep(keys, target), train_in_jax(keys, target))
        ]
        print(f"| `{keys}` | {target:.1e} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
