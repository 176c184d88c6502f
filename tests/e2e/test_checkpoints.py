"""Checkpoints, --time-limit and the progress that status shows."""

import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    list_files,
    list_rank_pids,
    make_fault_environment,
    read_archive_bits,
    read_column,
    run_sweep,
    start_sweep,
    wait_for_exit,
    wait_until,
)

CHECKPOINT_DIRECTORY = Path("a.h5.checkpoints")
# With this interval a run saves after every step.
EVERY_STEP = ("--checkpoint-interval", "1e-9s")
LONG_RUN = ("system=pendulum", "model=QP", "adam=1500", "lbfgs=0", "train=400", "test=32", "rollout_steps=4")
# With this STEP_DELAY, LONG_RUN lasts at least a minute on any processor.
STEP_MICROSECONDS = 40_000
STATUS_ROW = r"^[0-9a-f]{16}  (\w+) +(\d+)/(\d+) +(\S+) +(.*)$"


def list_checkpoints():
    return sorted(CHECKPOINT_DIRECTORY.glob("run-*"))


def read_saved_step_count():
    stdout = run_symsweep("status", "a.h5").stdout if Path("a.h5").exists() else ""
    match = re.search(r"^saved +(\d+) steps", stdout, re.MULTILINE)
    return int(match[1]) if match else 0


def read_status_rows():
    stdout = run_symsweep("status", "a.h5").stdout if Path("a.h5").exists() else ""
    return re.findall(STATUS_ROW, stdout, re.MULTILINE)


def kill_after_checkpoint(*arguments, ranks=None):
    """Kill a sweep with SIGKILL once it has advanced its checkpoints."""
    initial_step_count = read_saved_step_count()
    environment = make_fault_environment(STEP_DELAY=STEP_MICROSECONDS)
    with start_sweep(*arguments, *EVERY_STEP, ranks=ranks, env=environment) as process:
        wait_until(lambda: read_saved_step_count() > initial_step_count)
        for pid in list_rank_pids(process) if ranks else [process.pid]:
            with suppress(ProcessLookupError):  # mpirun kills the other ranks after the first one's exit.
                os.kill(pid, signal.SIGKILL)
        wait_for_exit(process)


def assert_equals_uninterrupted(*arguments):
    assert list_files() == ["a.h5"]
    run_sweep(*arguments, output="b.h5")
    assert read_archive_bits() == read_archive_bits("b.h5")


@pytest.mark.parametrize(("killed_ranks", "resumed_ranks"), [(None, 2), (2, None)])
def test_killed_sweep_resumes_to_same_bits(killed_ranks, resumed_ranks):
    sweep = (*LONG_RUN, "seed=0..1")
    kill_after_checkpoint(*sweep, ranks=killed_ranks)
    assert list_checkpoints()
    run_sweep(*sweep, ranks=resumed_ranks)
    assert_equals_uninterrupted(*sweep)


@pytest.mark.parametrize("call", ["fsync", "rename"])
def test_kill_while_replacing_checkpoint_keeps_previous_one(call):
    environment = make_fault_environment(FAULT_CHECKPOINTS=1, FAULT="kill", FAULT_CALL=call, FAULT_AT=3)
    run_sweep(*LONG_SWEEP, *EVERY_STEP, env=environment, expected_status=-signal.SIGKILL)
    assert "temp" in list_files(CHECKPOINT_DIRECTORY)
    assert len(read_status_rows()) == 1
    stderr = run_sweep(*LONG_SWEEP, "--time-limit", "0.3s", expected_status=75).stderr
    assert "damaged" not in stderr
    assert list_files(CHECKPOINT_DIRECTORY) == [path.name for path in list_checkpoints()]


def test_repeated_kills_keep_advancing_one_checkpoint():
    for _ in range(3):
        kill_after_checkpoint(*LONG_SWEEP)
        assert len(list_checkpoints()) == 1


@pytest.mark.parametrize("ranks", [None, 2])
def test_stop_saves_runs_and_status_shows_progress(ranks):
    run_count = ranks or 1
    sweep = (*LONG_SWEEP, f"seed=0..{run_count - 1}")
    with start_sweep(*sweep, ranks=ranks) as process:
        wait_until(lambda: [row[2] for row in read_status_rows()] == ["1000000"] * run_count)
        rows = read_status_rows()
        assert not list_checkpoints()
        process.send_signal(signal.SIGUSR1)
        assert wait_for_exit(process)[0] == 75
    assert {(row[0], row[2]) for row in rows} == {("adam", "1000000")}
    assert {row[4] for row in rows} == {f"QP, seed {seed}, pendulum" for seed in range(run_count)}
    assert len(list_checkpoints()) == run_count
    assert read_saved_step_count() >= sum(int(row[1]) for row in rows)


def test_isolated_run_saves_checkpoint_on_stop():
    for _ in range(2):  # A run with two unfinished attempts executes in a subprocess.
        with start_sweep(*LONG_SWEEP) as process:
            wait_until(lambda: (CHECKPOINT_DIRECTORY / "progress").exists())
        shutil.rmtree(CHECKPOINT_DIRECTORY)
    with start_sweep(*LONG_SWEEP) as process:
        wait_until(read_status_rows)
        assert any(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/children"))
        process.send_signal(signal.SIGUSR1)
        assert wait_for_exit(process)[0] == 75
    assert len(list_checkpoints()) == 1


def test_time_limit_exits_with_75_and_next_run_continues():
    process = run_sweep(*LONG_SWEEP, "--time-limit", "0.2s", expected_status=75)
    assert "run the same command again to resume" in process.stderr
    kill_after_checkpoint(*LONG_SWEEP)
    run_sweep(*TINY_SWEEP, "--time-limit", "2h", output="b.h5")


def test_status_shows_loss_of_saved_step():
    kill_after_checkpoint(*LONG_RUN)
    ((_, step, _, loss, _),) = read_status_rows()
    run_sweep(*LONG_RUN)
    with h5py.File("a.h5") as archive:
        expected = archive["runs"][read_column("id")[0]]["loss"][int(step) - 1]
    assert np.isclose(float(loss), expected, rtol=1e-3)


@pytest.mark.parametrize("damage", ["frame", "body", "truncation"])
def test_damaged_checkpoint_is_named_and_run_restarts(damage):
    kill_after_checkpoint(*LONG_RUN)
    (path,) = list_checkpoints()
    content = bytearray(path.read_bytes())
    content[30 if damage == "frame" else -1] ^= damage != "truncation"
    path.write_bytes(content[:100] if damage == "truncation" else content)
    stderr = run_sweep(*LONG_RUN).stderr
    assert f"{path} is damaged" in stderr
    assert "restarts from its beginning" in stderr
    assert_equals_uninterrupted(*LONG_RUN)


def test_checkpoint_of_stored_run_is_removed():
    kill_after_checkpoint(*LONG_RUN)
    run_sweep(*LONG_RUN, output="b.h5")
    run_symsweep("merge", "b.h5", "-o", "a.h5")
    run_sweep(*LONG_RUN)
    assert list_files() == ["a.h5", "b.h5"]


def test_unwritable_checkpoint_is_warning():
    CHECKPOINT_DIRECTORY.write_text("")
    environment = make_fault_environment(STEP_DELAY=STEP_MICROSECONDS, STEP_DELAY_UNTIL="warned")
    with start_sweep(*LONG_RUN, *EVERY_STEP, env=environment) as process:
        assert any("warning: cannot write" in line for line in process.stderr)
        Path("warned").touch()
        assert wait_for_exit(process)[0] == 0
    assert read_column("status") == ["finished"]


@pytest.mark.parametrize("option", ["--time-limit", "--checkpoint-interval"])
@pytest.mark.parametrize("value", ["", "10", "0s", "-1m", "2x", "h", "1h30m", "infs"])
def test_bad_duration_is_rejected(option, value):
    stderr = run_sweep(*TINY_SWEEP, f"{option}={value}", expected_status=2).stderr
    assert f"{option} takes a positive number and a unit" in stderr
    assert list_files() == []
