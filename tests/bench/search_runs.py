"""Runs sweeps for the benchmarks of search=halving and model=auto."""

import csv
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

BINARY = os.environ.get("SYMSWEEP", "build/symsweep")


@dataclass
class SweepResult:
    rows: list[dict[str, str]]  # The full runs, as rows of `table --per-seed --format csv`.
    chosen: dict[str, str]  # The run that `predict` would use.
    cpu_seconds: float  # This is the time of the whole process, so it includes the short runs.


def read_rows(path: Path) -> list[dict[str, str]]:
    command = [BINARY, "table", str(path), "--per-seed", "--format", "csv"]
    return list(
        csv.DictReader(
            subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
        )
    )


def get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run_sweep(keys: dict[str, str]) -> SweepResult:
    """Train the sweep with `keys`, which must have one problem, in a new archive."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sweep.h5")
        start_seconds = get_child_cpu_seconds()
        command = [BINARY, "run", *map("=".join, keys.items()), "-o", str(path)]
        log = subprocess.run(command, check=True, capture_output=True, text=True).stderr
        cpu_seconds = get_child_cpu_seconds() - start_seconds
        rows = [row for row in read_rows(path) if row["status"] == "finished"]
    return SweepResult(rows, next(row for row in rows if f"(id={row['id']})" in log), cpu_seconds)


def parse_keys(arguments: list[str]) -> dict[str, str]:
    return dict(argument.split("=", 1) for argument in arguments)
