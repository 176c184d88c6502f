"""Compare test errors with those of JAX, trained from the same data and initial parameters.

usage: python tests/bench/retrain.py SEEDS KEY=VALUE...
"""

import sys
from statistics import median

from peer.protocol import train_in_jax
from peer.runs import time_run


def main():
    seed_count, keys = int(sys.argv[1]), " ".join(sys.argv[2:])
    runs = [f"{keys} seed={seed}" for seed in range(seed_count)]
    for name, errors in (
        ("symsweep", [time_run(run)[1].attrs["test_mse"] for run in runs]),
        ("JAX", [train_in_jax(run)[1] for run in runs]),
    ):
        print(f"{keys}, {name}: median {median(errors):.1e} of", *(f"{error:.1e}" for error in errors))


if __name__ == "__main__":
    main()
