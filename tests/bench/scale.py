"""Time a sweep of very many tiny runs, and the commands that read its archive.

usage: python tests/bench/scale.py [RUNS...]     (default: 10000 100000; $SYMSWEEP names the program)
With $RANKS set, the sweep runs under mpirun, and its memory is that of the largest process.
With $MERGE set, the archive is also merged into a new one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM = Path(os.environ.get("SYMSWEEP", Path(__file__).parents[2] / "build" / "symsweep")).resolve()
TINY_KEYS = "system=pendulum hidden=2 adam=1 lbfgs=0 train=8 test=8 "
TINY_KEYS += " rollout_orbits=1 rollout_steps=1 rollout_from=test"
MODELS = "Q,P,QP,PQ,QPQ,PQP,QPx2,PQx2,W,S"


def measure_command(directory: str, *arguments: str, ranks: str = "") -> tuple[float, float, float]:
    """Return the seconds, the peak megabytes, and the seconds until compaction began (NaN if it did not)."""
    start, journal_seconds = time.monotonic(), float("nan")
    command = [*(["mpirun", "--allow-run-as-root", "-n", ranks] if ranks else []), PROGRAM, *arguments]
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr
    for message in process.stderr:
        if message.startswith(b"compacting the journal"):
            journal_seconds = time.monotonic() - start
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"symsweep {arguments[0]} failed")
    return time.monotonic() - start, usage.ru_maxrss / 1e3, journal_seconds


def benchmark_sweep(run_count: int) -> None:
    sweep = [
        "run",
        *TINY_KEYS.split(),
        f"model={MODELS}",
        f"seed=1..{run_count // len(MODELS.split(','))}",
        "-o",
        "a.h5",
    ]
    with tempfile.TemporaryDirectory(dir=".") as directory:
        seconds, megabytes, journal_seconds = measure_command(
            directory, *sweep, ranks=os.environ.get("RANKS", "")
        )
        archive_megabytes = Path(directory, "a.h5").stat().st_size / 1e6
        print(f"{run_count} runs: {seconds:.1f} s, {megabytes:.0f} MB of memory")
        print(f"  an archive of {archive_megabytes:.0f} MB")
        print(f"  {run_count / journal_seconds:.0f} results a second into the journal")
        print(f"  {run_count / seconds:.0f} results a second with compaction")
        for name, arguments in (
            ("table", ["table", "a.h5"]),
            ("status", ["status", "a.h5"]),
            ("idle resume", sweep),
            *([("merge", ["merge", "a.h5", "-o", "b.h5"])] if os.environ.get("MERGE") else []),
        ):
            print("  {}: {:.2f} s, {:.0f} MB".format(name, *measure_command(directory, *arguments)))


if __name__ == "__main__":
    for count in sys.argv[1:] or ("10000", "100000"):
        benchmark_sweep(int(count))
