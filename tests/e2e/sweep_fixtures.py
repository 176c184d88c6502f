"""Sweep settings, archive readers and process helpers for the tests of sweeps and archives."""

import atexit
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py
import numpy as np
from conftest import BINARY, build_command, run_symsweep

TEMP_DIRECTORY = tempfile.gettempdir()  # Some tests replace it.
TIME_COLUMNS = ("seconds", "cpu_seconds")
# By default mpirun waits two seconds after a rank exits with an error.
os.environ.update(OMPI_MCA_odls_base_sigkill_timeout="0")

TINY_SWEEP = ("system=pendulum", "model=QP", "adam=5", "lbfgs=2", "train=32", "test=32", "rollout_steps=4")
# This run does not finish within a test.
LONG_SWEEP = ("system=pendulum", "model=QP", "adam=1000000", "train=20000", "test=32")
# With STEP_DELAY=SLOW_STEP_MICROSECONDS, each run outlasts the 10 ms in which results share one sync.
SLOW_SWEEP = ("system=pendulum", "model=QP", "adam=30", "lbfgs=2", "train=256", "test=32", "rollout_steps=4")
SLOW_STEP_MICROSECONDS = 500


def run_sweep(*arguments, output="a.h5", **options):
    return run_symsweep("run", *arguments, "-o", output, **options)


def parse_trained_count(process):
    return int(re.search(r"trained (\d+) run", process.stderr)[1])


def read_status_counts(path="a.h5"):
    lines = re.findall(r"^([a-z ]+?) +(\d+)$", run_symsweep("status", path).stdout, re.MULTILINE)
    return {name: int(count) for name, count in lines}


def list_files(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def read_archive_bits(path="a.h5"):
    """Return the bits of every run, dataset and summary column by name, without TIME_COLUMNS."""
    bits = {}

    def read_item(name, item):
        if name.startswith(("runs/", "datasets/")):
            bits[name] = item[()].tobytes() if isinstance(item, h5py.Dataset) else None
            bits.update(
                {f"{name}@{key}": repr(item.attrs[key]) for key in item.attrs if key not in TIME_COLUMNS}
            )

    with h5py.File(path) as archive:
        archive.visititems(read_item)
        summary = archive["summary"][()]
    return bits | {name: summary[name].tobytes() for name in summary.dtype.names if name not in TIME_COLUMNS}


def read_column(name, path="a.h5"):
    with h5py.File(path) as archive:
        values = archive["summary"][name]
    return (np.char.decode(values) if values.dtype.kind == "S" else values).tolist()


@functools.cache
def build_fault_library(source_name):
    directory = tempfile.mkdtemp(dir=TEMP_DIRECTORY)
    atexit.register(shutil.rmtree, directory)
    source_path = Path(__file__).with_name(source_name)
    library_path = f"{directory}/faults.so"
    subprocess.run(
        ["cc", "-std=c23", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", library_path, source_path], check=True
    )
    return library_path


def make_fault_environment(source_name="faults.c", /, **variables):
    """Return an environment that preloads the library of `source_name` and sets its `variables`."""
    asan_options = os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"
    preload = {"LD_PRELOAD": build_fault_library(source_name), "ASAN_OPTIONS": asan_options}
    return os.environ | preload | {name: str(value) for name, value in variables.items()}


def wait_until(condition, timeout_seconds=60):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"condition still false after {timeout_seconds} s"
        time.sleep(0.01)


def wait_for_status_count(status_name, min_count, path="a.h5"):
    wait_until(lambda: Path(path).exists() and read_status_counts(path)[status_name] >= min_count)


def get_process_state(pid):
    """Return the state code of `pid` in /proc: T if stopped, Z if a zombie or nonexistent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


def find_ranks(parent_pid):
    """Yield the rank and pid of each MPI process below `parent_pid`. MPICH has a proxy process in between."""
    pids = []
    with suppress(OSError):
        for children_path in Path(f"/proc/{parent_pid}/task").glob("*/children"):
            pids += children_path.read_text().split()
    for pid in pids:
        with suppress(OSError):
            environment = Path(f"/proc/{pid}/environ").read_bytes()
            if rank := re.search(rb"\b(?:OMPI_COMM_WORLD|PMI)_RANK=(\d+)", environment):
                yield int(rank[1]), int(pid)
            else:
                yield from find_ranks(pid)


def list_rank_pids(launcher):
    """Return the pids of the ranks that the mpirun process `launcher` started, ordered by rank."""
    return [pid for _, pid in sorted(find_ranks(launcher.pid))]


@contextmanager
def start_sweep(*arguments, output="a.h5", ranks=None, binary=BINARY, **options):
    """Start a sweep in the background, and kill it and its ranks when the `with` block exits."""
    command = build_command("run", *arguments, "-o", output, ranks=ranks, binary=binary)
    # If the shell that started pytest exits, the kernel resumes the stopped processes of its process group.
    options["start_new_session"] = options.get("env", {}).get("FAULT") == "pause"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                for pid in list_rank_pids(process):
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
                process.kill()


def wait_for_exit(process):
    """Return the exit status and the standard error of `process`."""
    stderr = process.communicate(timeout=60)[1]
    return process.returncode, stderr
