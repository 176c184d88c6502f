"""Compare forecasts from noisy recordings with those of PySINDy at its best setting."""

import argparse
import csv
import io
import resource
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
from cases import (
    CASES,
    DEVELOPMENT_CASES,
    RECORDINGS,
    Case,
    Trajectory,
    compute_error,
    load_problem,
    write_recording,
)


def score_symsweep(
    binary: Path, keys: list[str], case: Case, recording: list[Trajectory], test: list[Trajectory]
) -> tuple[float, str]:
    """Return the error of `predict --along` with the run that symsweep chooses, and that run's model."""
    angles = ["angles=" + " ".join(f"q{i + 1}" for i in range(case.n))] if case.wrapped else []
    with tempfile.TemporaryDirectory() as directory:
        write_recording(Path(directory, "train.csv"), case, recording)
        write_recording(Path(directory, "test.csv"), case, test, case.warmup)
        for arguments in (
            ["run", "data=train.csv", *angles, *keys, "-o", "a.h5"],
            ["predict", "a.h5", "--along", "test.csv"],
        ):
            result = subprocess.run(
                [binary, *arguments], cwd=directory, capture_output=True, text=True, check=True
            )
    positions = [
        [row[f"q{i + 1}"] for i in range(case.n)] for row in csv.DictReader(io.StringIO(result.stdout))
    ]
    model = result.stderr.split()[3]  # The line is "using run ID: MODEL on ...".
    return compute_error(case, np.array(positions, float).reshape(len(test), -1, case.n), test), model


def get_child_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("cases", nargs="*", help="default: all that are available")
    parser.add_argument(
        "--development", action="store_true", help="use the systems on which methods are chosen"
    )
    parser.add_argument(
        "--recordings", type=Path, help=f"the directory of {', '.join(sorted({*RECORDINGS.values()}))}"
    )
    parser.add_argument("--keys", nargs="+", default=["model=hnn:mechanical,hnn:general"])
    parser.add_argument("--without-sindy", action="store_true")
    options = parser.parse_args()
    names = options.cases or [
        *(DEVELOPMENT_CASES if options.development else CASES),
        *(RECORDINGS if options.recordings else []),
    ]
    warnings.simplefilter("ignore")  # PySINDy warns at each threshold that removes every term.
    print(f"{'case':24} {'symsweep':10} {'PySINDy':10} {'chosen':15} CPU seconds")
    errors = []
    for name in names:
        problem, start_seconds = load_problem(name, options.recordings), get_child_cpu_seconds()
        error, model = score_symsweep(options.binary.resolve(), options.keys, *problem)
        seconds, sindy_error = get_child_cpu_seconds() - start_seconds, np.nan
        if not options.without_sindy:
            from sindy import score_best_sindy

            sindy_error = score_best_sindy(*problem)
        errors.append((error, sindy_error))
        print(f"{name:24} {error:<10.2g} {sindy_error:<10.2g} {model:15} {seconds:.1f}", flush=True)
    means = np.exp(np.log(errors).mean(0))
    print(f"{'geometric mean':24} {means[0]:<10.3g} {means[1]:<10.3g} ratio {means[0] / means[1]:.2f}")


if __name__ == "__main__":
    main()
