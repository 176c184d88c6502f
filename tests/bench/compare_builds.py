"""Checks that two builds give identical results on this machine; exits with status 1 if they differ.

    python tests/bench/compare_builds.py OLD_BUILD_DIRECTORY NEW_BUILD_DIRECTORY [--report]

Both builds train one small sweep with each instruction set. The script compares their ids, summary columns
and array bits, and the output of `table`, `list`, `status` and `predict`. The new build may add columns,
arrays and rows of `list`; timings and build identity are ignored.
"""

import argparse
import csv
import difflib
import io
import json
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

# SYMSWEEP_ISA also selects these kernels of OpenBLAS and libm; setting them makes that so for every build.
INSTRUCTION_SETS = {
    "baseline": {"OPENBLAS_CORETYPE": "Nehalem", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4"},
    "avx2": {"OPENBLAS_CORETYPE": "Haswell"},
    "avx512": {"OPENBLAS_CORETYPE": "SkylakeX"},
}
IGNORED_COLUMNS = {"seconds", "cpu_seconds", "host", "version", "commit"}
MAX_DIFF_LINES = 12
ARCHIVE_NAME = "a.h5"

SMALL_FIELD = {"orbits": 4, "points": 6, "horizon": 1, "batch": 10}
# The `broyden` phase switches to L-BFGS above 4000 parameters.
OVER_4000_PARAMETERS = {"system": "tao-chain:2", "model": "QP", "hidden": "48x48"}
# At about 50,000 operations a sample, the loss of 2000 samples has several chunks.
SEVERAL_CHUNKS = OVER_4000_PARAMETERS | {"train": 2000, "adam": 1, "lbfgs": 1, "broyden": 0}
BASELINES = ["g-sympnet:2:4", "la-sympnet:2:2", "henonnet:1:4", "tz:2:4"]
SWEEP = {
    "adam": 4,
    "lbfgs": 3,
    "broyden": 3,
    "hidden": "5x3",
    "train": 50,
    "test": 12,
    "rollout_orbits": 2,
    "rollout_steps": 3,
    "grids": [
        {"system": "pendulum", "model": ["QPSTUKWZFGCDL", "conj:QP:T"], "seed": [0, 1]},
        {"system": "henon-heiles", "model": ["QPSTUKWOZML", "FGCD", *BASELINES], "task": ["map", "stepped"]},
        {"system": "nls:3", "model": ["strang:2", "TLx2"], "noise": 0.01, "norm": 4, "broyden": 12},
        {"system": "saddle-center", "model": ["conj:QP:S", "conj:QP:EH"], "init": "near-identity"},
        {"system": "tao", "model": ["conj:ZL:W", "conj:QP:P"], "init": "near-parabolic", "batch": 16},
        {"system": "polar-annulus", "model": "QP"},
        {"system": "damped-pendulum", "model": ["hnn", "hnn:damped", "node"], **SMALL_FIELD},
        {"system": "mass-spring", "model": ["hnn:skew", "latent"], **SMALL_FIELD},
        {"system": "allen-cahn:3", "model": "hnn:gradient", **SMALL_FIELD},
        {
            "hamiltonian": "p^2/2 + k*cos(q) + exp(-q^2)",
            "name": "typed",
            "constants": {"k": [-1, 2]},
            "where": "q + p < 1",
            "invariants": {"kinetic": "p^2/2"},
            "model": "W",
        },
        {"data": "recording.csv", "model": ["QP", "conj:QP:W", "hnn:damped", "latent", "node"]},
        {"system": "saddle", "model": "QP", "learning_rate": 1e200, "clip": 0},
        OVER_4000_PARAMETERS,
        SEVERAL_CHUNKS,
    ],
}
TABLE_OPTIONS = [
    "",
    "--format markdown --metric rollout_rmse",
    "--format latex --rows family --columns depth",
    "--best model system=pendulum",
    "--below 0.1 --where train_mse<1",
    "--format csv",
    "--format csv --best",
    "--format csv --per-seed",
]


class Build:
    """Runs the program of one build directory in its own working directory."""

    def __init__(self, build_directory, working_directory):
        self.build_directory = build_directory.resolve()
        self.working_directory = working_directory
        working_directory.mkdir()
        write_inputs(working_directory)

    def run(self, *arguments, **environment):
        return subprocess.run(
            [self.build_directory / "symsweep", *arguments],
            cwd=self.working_directory,
            env=os.environ | {"OMP_WAIT_POLICY": "passive"} | environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def read_output(self, *arguments, **environment):
        process = self.run(*arguments, **environment)
        if process.returncode:
            command = " ".join(arguments)
            sys.exit(f"{self.build_directory}: {command}: status {process.returncode}\n{process.stderr}")
        return process.stdout

    def train(self, instruction_set):
        """Train the sweep into a new archive, and return its path."""
        path = self.working_directory / ARCHIVE_NAME
        path.unlink(missing_ok=True)
        environment = INSTRUCTION_SETS[instruction_set] | {"SYMSWEEP_ISA": instruction_set}
        self.read_output("run", "sweep.yaml", "--threads", "2", "-o", path.name, **environment)
        return path

    def render_report(self):
        """Return the report's page, without its images, and the bytes of each PNG figure by name."""
        cache = (self.build_directory / "CMakeCache.txt").read_text()
        source_directory = re.search(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.*)$", cache, re.MULTILINE)[1]
        environment = {
            "PYTHONPATH": f"{source_directory}/analysis",
            "SYMSWEEP_LIBRARY": str(self.build_directory / "libsymsweep.so"),
        }
        # The report shows each run's seconds, which never repeat.
        with h5py.File(self.working_directory / ARCHIVE_NAME, "r+") as archive:
            summary = archive["summary"][()]
            summary["seconds"] = 1
            archive["summary"][:] = summary
        filters = ["model=conj:QP:T,hnn:damped"]
        subprocess.run(
            [sys.executable, "-m", "symsweep.report", ARCHIVE_NAME, *filters, "-o", "report"],
            cwd=self.working_directory,
            env=os.environ | environment,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        directory = self.working_directory / "report"
        page = re.sub(r'"data:image/[^"]*"', '""', (directory / "index.html").read_text())
        return page, {path.name: path.read_bytes() for path in sorted(directory.glob("figures/*.png"))}


def write_inputs(directory):
    (directory / "sweep.yaml").write_text(json.dumps(SWEEP))
    rows = [
        f"{k},{i / 4},{(1 + k) * math.cos(i / 4 + k):.5f},{-(1 + k) * math.sin(i / 4 + k):.5f}\n"
        for k in range(5)
        for i in range(8)
    ]
    (directory / "recording.csv").write_text("trajectory,t,q,p\n" + "".join(rows))


def read_archive(path):
    """Return the summary's rows by run id, and the arrays and their attributes by HDF5 path."""
    arrays = {}

    def read_array(name, item):
        if isinstance(item, h5py.Dataset) and name.startswith(("runs/", "datasets/")):
            arrays[name] = item[()]
            arrays.update({f"{name}@{key}": np.array(value) for key, value in item.attrs.items()})

    with h5py.File(path) as archive:
        archive.visititems(read_array)
        summary = archive["summary"][()]
    rows = [dict(zip(summary.dtype.names, values, strict=True)) for values in summary.tolist()]
    rows = [{name: v.decode() if isinstance(v, bytes) else v for name, v in row.items()} for row in rows]
    return {row["id"]: row for row in rows}, arrays


def format_run(row):
    return f"{row['id']} ({row['system'] or row['name']} {row['model']} {row['task']})"


def compare_rows(old_rows, new_rows):
    for run_id in new_rows.keys() - old_rows.keys():
        yield f"{format_run(new_rows[run_id])}: id only in the new build"
    for run_id, old in old_rows.items():
        if run_id not in new_rows:
            yield f"{format_run(old)}: id only in the old build"
            continue
        for name, value in old.items():
            if name not in IGNORED_COLUMNS and repr(value) != repr(new_rows[run_id].get(name)):
                yield f"{format_run(old)}: {name}: {value!r} -> {new_rows[run_id].get(name)!r}"


def describe_array_difference(old, new):
    if new is None:
        return "missing"
    if old.shape != new.shape:
        return f"shape {old.shape} -> {new.shape}"
    if old.dtype != np.float64 or new.dtype != np.float64:
        return f"{old} -> {new}"
    indices = np.flatnonzero(old.view(np.uint64) != new.view(np.uint64))
    first = indices[0]
    return f"{indices.size} of {old.size} values differ; [{first}]: {old.flat[first]} -> {new.flat[first]}"


def compare_arrays(old_arrays, new_arrays, rows):
    for name, old in old_arrays.items():
        new = new_arrays.get(name)
        if new is None or old.shape != new.shape or old.tobytes() != new.tobytes():
            row = rows.get(name.split("/")[1])
            label = f"{format_run(row)}: {name.split('/', 2)[2]}" if row else name
            yield f"{label}: {describe_array_difference(old, new)}"


def compare_text(label, old, new):
    lines = list(difflib.unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=0))[2:]
    if lines:
        yield "\n    ".join([f"{label}: {len(lines)} lines of diff", *lines[:MAX_DIFF_LINES]])


def compare_csv(label, old, new):
    old_rows, new_rows = (list(csv.DictReader(io.StringIO(text))) for text in (old, new))
    if len(old_rows) != len(new_rows):
        yield f"{label}: {len(old_rows)} rows -> {len(new_rows)}"
        return
    for row_index, (old_row, new_row) in enumerate(zip(old_rows, new_rows, strict=True)):
        changes = [
            f"{name}: {value!r} -> {new_row.get(name)!r}"
            for name, value in old_row.items()
            if name not in IGNORED_COLUMNS and value != new_row.get(name)
        ]
        if changes:
            yield f"{label}: row {row_index}: {'; '.join(changes)}"


def compare_listings(builds):
    for topic in ("systems", "models", "budgets", "keys", "metrics"):
        old, new = (
            [" ".join(line.split()) for line in build.read_output("list", topic).splitlines()]
            for build in builds
        )
        for line in old:
            if line not in new:
                yield f"list {topic}: {line!r} -> {difflib.get_close_matches(line, new, n=1)}"


def compare_tables(builds):
    yield from compare_text("status", *(build.read_output("status", ARCHIVE_NAME) for build in builds))
    for options in TABLE_OPTIONS:
        compare = compare_csv if "csv" in options else compare_text
        outputs = (build.read_output("table", ARCHIVE_NAME, *options.split()) for build in builds)
        yield from compare(f"table {options}", *outputs)


def compare_predictions(builds, rows):
    """Compare one prediction for each finished run; the options alternate between runs."""
    finished_rows = [row for row in rows.values() if row["status"] == "finished"]
    for run_index, row in enumerate(finished_rows):
        options = ["--steps", "2", *(["--inverse"] if run_index % 2 else [])]
        if row["task"] == "stepped" and row["family"] not in ("strang", "la-sympnet", "henonnet"):
            options += ["--step", "0.125", "--energy"]
        outputs = []
        for build in builds:
            states = np.linspace(-0.4, 0.5, 2 * row["dimension"]).reshape(2, -1)
            np.savetxt(build.working_directory / "states.txt", states)
            arguments = ("predict", ARCHIVE_NAME, f"id={row['id']}", "--from", "states.txt", *options)
            outputs.append(build.read_output(*arguments))
        yield from compare_csv(f"predict {format_run(row)} {' '.join(options)}", *outputs)


def compare_reports(builds):
    (old_page, old_figures), (new_page, new_figures) = (build.render_report() for build in builds)
    yield from compare_text("report: index.html", old_page, new_page)
    for name, content in old_figures.items():
        if new_figures.get(name) != content:
            yield f"report: {name}: {'pixels differ' if name in new_figures else 'missing'}"
    print(f"report: compared {len(old_figures)} figures")


def compare_builds(builds, should_compare_reports):
    for instruction_set in INSTRUCTION_SETS:
        if builds[0].run("list", "keys", SYMSWEEP_ISA=instruction_set).returncode:
            print(f"{instruction_set}: not available on this processor")
            continue
        (old_rows, old_arrays), (new_rows, new_arrays) = (
            read_archive(build.train(instruction_set)) for build in builds
        )
        for difference in (
            *compare_rows(old_rows, new_rows),
            *compare_arrays(old_arrays, new_arrays, old_rows),
        ):
            yield f"{instruction_set}: {difference}"
        print(f"{instruction_set}: compared {len(old_rows)} runs and {len(old_arrays)} arrays")
    yield from compare_listings(builds)
    yield from compare_tables(builds)
    yield from compare_predictions(builds, {key: row for key, row in old_rows.items() if key in new_rows})
    if should_compare_reports:
        yield from compare_reports(builds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("old_build_directory", type=Path)
    parser.add_argument("new_build_directory", type=Path)
    parser.add_argument("--report", action="store_true", help="also compare the reports of both source trees")
    arguments = parser.parse_args()
    difference_count = 0
    with tempfile.TemporaryDirectory() as directory:
        builds = (
            Build(arguments.old_build_directory, Path(directory, "old")),
            Build(arguments.new_build_directory, Path(directory, "new")),
        )
        for difference in compare_builds(builds, arguments.report):
            print(difference)
            difference_count += 1
    print(f"{difference_count} differences")
    return 1 if difference_count else 0


if __name__ == "__main__":
    sys.exit(main())
