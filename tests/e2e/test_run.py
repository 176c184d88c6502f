"""Running, resuming and editing a sweep."""

import csv
import json
import math
import os
import pty
import re
import select
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import BINARY, MPIRUN, build_command, run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    list_files,
    make_fault_environment,
    parse_trained_count,
    read_archive_bits,
    read_column,
    read_status_counts,
    run_sweep,
    start_sweep,
)

MIXED_SWEEP = ("system=pendulum,nls:3", "model=QP,TL", "seed=0..2", "budget=smoke", "train=40", "test=40")
# Threads share a loss only if it has several chunks, which takes this many samples and weights.
MULTI_CHUNK_SWEEP = (
    "system=nls:3",
    "model=QP,TL",
    "hidden=48x48",
    "adam=3",
    "lbfgs=2",
    "train=4000",
    "test=40",
)


def build_expected_layout(model):
    """Return the layout of QPx2 or Wx2 at n = 1 with hidden=20x10, and its parameter count."""
    network = {"W0": [20, 1], "b0": [20], "W1": [10, 20], "b1": [10], "W2": [1, 10]}
    layers = {"QPx2": [network] * 4, "Wx2": [network | {"M": [1, 3], "c": [1, 2]}] * 2}[model]
    layout, offset = [], 0
    for layer_index, shapes in enumerate(layers):
        for name, shape in shapes.items():
            layout.append([layer_index, name, shape, offset])
            offset += math.prod(shape)
    return layout, offset


@pytest.mark.sanitize
def test_archive_has_documented_layout():
    Path("sweep.yaml").write_text("# é\nmodel: [qpqp, Wx2]\n", encoding="utf-8")
    run_sweep("sweep.yaml", "system=pendulum", "budget=smoke", "train=30", "test=20", "seed=4")
    assert list_files() == ["a.h5", "sweep.yaml"]
    with h5py.File("a.h5") as archive:
        assert archive.attrs["format_version"] == 1
        assert archive["sweeps/0"].asstr()[()] == "# é\nmodel: [qpqp, Wx2]\n"
        assert archive["sweeps/0"].attrs["command"].endswith(b"seed=4 -o a.h5")
        assert read_column("id") == sorted(archive["runs"])
        assert sorted(read_column("model")) == ["QPx2", "Wx2"]
        (dataset_group,) = archive["datasets"].values()
        assert (
            dataset_group["train_x"].shape,
            dataset_group["test_y"].shape,
            dataset_group["test_t"].shape,
        ) == (
            (30, 2),
            (20, 2),
            (20,),
        )
        for row in archive["summary"]:
            run_group = archive["runs"][row["id"]]
            assert (run_group.attrs["seed"], run_group.attrs["status"]) == (4, "finished")
            assert run_group.attrs["dataset"] in archive["datasets"]
            assert run_group["rollout"].shape == (8, 61, 2)
            assert (8, 61, 2) in [
                array.shape for array in dataset_group[run_group.attrs["true_orbits"]].values()
            ]
            expected_layout, parameter_count = build_expected_layout(run_group.attrs["model"])
            assert json.loads(run_group["parameters"].attrs["layout"]) == expected_layout
            assert run_group["parameters"].shape == (parameter_count,)


@pytest.mark.parametrize("ranks", [2, 4, 32])
def test_rank_count_does_not_change_bits(ranks):
    arguments = (*TINY_SWEEP, "seed=0..79") if ranks == 32 else MIXED_SWEEP
    run_sweep(*arguments, output="single_rank.h5")
    run_sweep(*arguments, ranks=ranks)
    assert read_archive_bits() == read_archive_bits("single_rank.h5")


def test_thread_count_does_not_change_bits_and_warns_of_too_few_cores():
    run_sweep(*MULTI_CHUNK_SWEEP, output="single_thread.h5")
    core_index = min(os.sched_getaffinity(0))
    process = run_sweep(
        *MULTI_CHUNK_SWEEP, "--threads", 2, preexec_fn=lambda: os.sched_setaffinity(0, {core_index})
    )
    assert "bound to 1 core" in process.stderr
    assert read_archive_bits() == read_archive_bits("single_thread.h5")


def test_resuming_complete_sweep_writes_only_lease():
    run_sweep(*TINY_SWEEP)
    assert parse_trained_count(run_sweep(*TINY_SWEEP, env=make_fault_environment(FAULT_LOG="log"))) == 0
    assert all(line.endswith(".lease") for line in Path("log").read_text().splitlines())


def test_edited_sweep_trains_only_new_runs():
    common_settings = ("system=pendulum", "budget=smoke", "train=32", "test=32")
    run_sweep(*common_settings, "model=QPQP,W", "seed=0,1", "learning_rate=1e-3")
    assert (
        parse_trained_count(run_sweep("learning_rate=0.001", "seed=1,0", "model=w,qpx2", *common_settings))
        == 0
    )
    assert (
        parse_trained_count(run_sweep(*common_settings, "model=QPx2,W", "seed=0..2", "learning_rate=1e-3"))
        == 2
    )
    assert (
        parse_trained_count(run_sweep(*common_settings, "model=QPx2,W", "seed=0..2", "learning_rate=2e-3"))
        == 6
    )
    run_sweep(*common_settings, "model=QPx2,W", "seed=0..2", "learning_rate=1e-3,2e-3", output="fresh.h5")
    assert read_archive_bits() == read_archive_bits("fresh.h5")


@pytest.mark.parametrize("ranks", [None, 2])
@pytest.mark.sanitize
def test_changed_rollout_key_does_not_retrain(ranks):
    arguments = (*TINY_SWEEP[:-1], "seed=0..2")
    run_sweep(*arguments, "rollout_steps=4")
    seconds = read_column("seconds")
    assert parse_trained_count(run_sweep(*arguments, "rollout_steps=9", ranks=ranks)) == 0
    assert read_column("seconds") == seconds
    run_sweep(*arguments, "rollout_steps=9", output="fresh.h5")
    assert read_archive_bits().items() >= read_archive_bits("fresh.h5").items()


def test_changed_name_does_not_retrain():
    arguments = ("hamiltonian=p^2/2+q^2/2", *TINY_SWEEP[1:])
    run_sweep(*arguments, "name=spring")
    test_errors = read_column("test_mse")
    assert parse_trained_count(run_sweep(*arguments, "name=oscillator")) == 0
    assert (read_column("name"), read_column("test_mse")) == (["oscillator"], test_errors)


@pytest.mark.sanitize
def test_workers_access_no_files():
    times = np.arange(200) * 0.1
    np.savetxt(
        "lab.csv", np.c_[times, np.cos(times), -np.sin(times)], delimiter=",", header="t,q,p", comments=""
    )
    Path("starts.csv").write_text("0.1,0.2\n0.3,0.4\n")
    Path("sweep.yaml").write_text(
        "model: QP\nseed: 0..3\nbudget: smoke\n"
        "grids:\n- data: lab.csv\n- {system: pendulum, train: 32, test: 32, rollout_from: starts.csv}\n"
    )
    Path("worker_directory").mkdir()
    run_sweep("sweep.yaml", output="single_rank.h5")
    tcp_environment = os.environ | {"OMPI_MCA_btl": "self,tcp"}
    rank_command = build_command("run", "sweep.yaml", "-o", "a.h5")
    worker_command = ["-n", "2", "-wdir", Path("worker_directory").resolve(), *rank_command]
    command = [*MPIRUN, "-n", "1", *rank_command, ":", *worker_command]
    subprocess.run(command, env=tcp_environment, check=True, timeout=120)
    assert list_files("worker_directory") == []
    assert read_archive_bits() == read_archive_bits("single_rank.h5")


def test_ranks_from_different_builds_are_rejected():
    program = BINARY.read_bytes()
    fingerprint = re.search(rb"symsweep build [0-9a-f]{16}", program)[0]
    Path(shutil.copy(BINARY, "other")).write_bytes(program.replace(fingerprint, fingerprint[:-4] + b"else"))
    arguments = ("run", *TINY_SWEEP, "-o", "a.h5")
    command = [
        *build_command(*arguments, ranks=1),
        ":",
        "-n",
        "1",
        *build_command(*arguments, binary="./other"),
    ]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert process.returncode == 2
    assert "different builds" in process.stderr
    assert list_files() == ["other"]


def test_instruction_set_missing_on_one_rank_is_rejected():
    rank_command = build_command("run", *TINY_SWEEP, "-o", "a.h5")
    command = [*MPIRUN, "-n", "1", *rank_command, ":", "-n", "1", "env", "SYMSWEEP_ISA=abacus", *rank_command]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (process.returncode, list_files()) == (2, [])
    assert "rank 1" in process.stderr


def test_invalid_input_is_reported_once_and_writes_nothing():
    assert run_sweep(*TINY_SWEEP, "sead=1", ranks=3, expected_status=2).stderr.count("did you mean") == 1
    for option in ("--threads=0", "--shard=3/2", "--shard=1", "--shard=-1/2", "--shard=0/0", "--shard=1/2x"):
        assert option.split("=")[0] in run_sweep(*TINY_SWEEP, option, expected_status=2).stderr
    assert "-o ARCHIVE" in run_symsweep("run", *TINY_SWEEP, expected_status=2).stderr
    assert list_files() == []


def test_dry_run_lists_pending_runs_longest_first():
    arguments = ("system=pendulum", "model=QP,QPx8,QPx3", "budget=smoke", "train=32", "test=32")
    listing = run_sweep(*arguments, "--dry-run").stdout
    assert re.findall(r"model=(\w+)", listing) == ["QPx8", "QPx3", "QP"]
    assert all(estimate in listing for estimate in ("core-hours", "a rank", "archive:"))
    assert list_files() == []
    run_sweep(arguments[0], "model=QPx3", *arguments[2:])
    remaining_listing = run_sweep(*arguments, "--dry-run").stdout
    assert re.findall(r"model=(\w+)", remaining_listing) == ["QPx8", "QP"]
    assert read_column("id")[0] in listing


def test_dry_run_exits_silently_on_closed_pipe():
    command = build_command("run", *TINY_SWEEP, "seed=0..9999", "--dry-run")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        assert "symsweep:" not in process.stderr.read()
    assert process.returncode == -signal.SIGPIPE


def test_diverged_run_is_stored_as_result():
    arguments = (TINY_SWEEP[0], "model=QL", *TINY_SWEEP[2:], "learning_rate=1e-2,1e200")
    run_sweep(*arguments)
    assert read_status_counts() == {"finished": 1, "diverged": 1, "failed": 0, "in flight": 0, "waiting": 0}
    assert read_column("test_mse")[read_column("status").index("diverged")] == np.inf
    assert parse_trained_count(run_sweep(*arguments)) == 0
    assert parse_trained_count(run_sweep(*arguments, "rollout_orbits=2")) == 0
    assert (sorted(read_column("status")), read_column("rollout_orbits")) == (
        ["diverged", "finished"],
        [2, 2],
    )
    best_table = run_symsweep("table", "a.h5", "--best", "learning_rate", "--format", "csv").stdout
    (best_row,) = csv.DictReader(best_table.splitlines())
    finished_index = read_column("status").index("finished")
    assert best_row["id"] == read_column("id")[finished_index]
    assert float(best_row["median"]) == read_column("test_mse")[finished_index]


def test_progress_is_plain_lines_on_pipe():
    with start_sweep(*LONG_SWEEP) as process:
        assert "model=QP" in process.stderr.readline()
        assert "1 to do" in process.stderr.readline()
        assert re.fullmatch(r"0/1 runs done, 1 in flight, about .* left\n", process.stderr.readline())


@pytest.mark.parametrize("ranks", [None, 2])
def test_progress_is_bar_on_terminal(ranks):
    if ranks and "MPICH" in run_symsweep("--version").stdout:
        pytest.skip("only Open MPI's terminal can be found from a rank")
    reader_descriptor, terminal_descriptor = pty.openpty()
    command = build_command("run", *LONG_SWEEP, "-o", "a.h5", ranks=ranks)
    with subprocess.Popen(command, stderr=terminal_descriptor, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal_descriptor)
        output = b""
        with suppress(OSError):
            while output.count(b" left") < 2 and select.select([reader_descriptor], [], [], 30)[0]:
                output += os.read(reader_descriptor, 1000)
        process.send_signal(signal.SIGUSR1)
    os.close(reader_descriptor)
    assert re.search(rb"\r.*\[ +\] 0/1 runs done, 1 in flight", output)
