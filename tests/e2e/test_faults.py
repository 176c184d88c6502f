"""Kills, signals, full disks and crashes, with real processes."""

import math
import os
import random
import resource
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import h5py
import pytest
from conftest import build_command, run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    SLOW_STEP_MICROSECONDS,
    SLOW_SWEEP,
    TINY_SWEEP,
    get_process_state,
    list_files,
    list_rank_pids,
    make_fault_environment,
    parse_trained_count,
    read_archive_bits,
    read_column,
    read_status_counts,
    run_sweep,
    start_sweep,
    wait_for_exit,
    wait_for_status_count,
    wait_until,
)

SINGLE_RUN_SWEEP = (*TINY_SWEEP, "rollout_orbits=1")
FORTY_RUN_SWEEP = (*SLOW_SWEEP, "seed=0..39")
# The run with test=600000 makes an allocation that is large enough for faults.c to intercept.
LARGE_ALLOCATION_SWEEP = (
    "system=pendulum",
    "model=QP",
    "adam=1",
    "lbfgs=0",
    "train=32",
    "test=32,600000",
    "rollout_steps=4",
)


def make_slow_environment(**variables):
    return make_fault_environment(STEP_DELAY=SLOW_STEP_MICROSECONDS, **variables)


@pytest.fixture(scope="module")
def reference_sweep(tmp_path_factory):
    """Return the archive bits and the elapsed seconds of an uninterrupted, delayed FORTY_RUN_SWEEP."""
    path = tmp_path_factory.mktemp("reference") / "a.h5"
    environment = make_slow_environment()
    start_seconds = time.monotonic()
    run_sweep(*FORTY_RUN_SWEEP, output=path, env=environment)
    elapsed_seconds = time.monotonic() - start_seconds
    return read_archive_bits(path), elapsed_seconds


def record_file_operations():
    """Return each call that modifies a file during SINGLE_RUN_SWEEP, as `call path`."""
    run_sweep(*SINGLE_RUN_SWEEP, env=make_fault_environment(FAULT_LOG="log"))
    return Path("log").read_text().splitlines()


def test_writes_are_synced_before_dependent_operations():
    actual = [
        line.split("-")[0] for line in record_file_operations() if "write" not in line and "lease" not in line
    ]
    publish_calls = ["fsync /a.h5.fold", "rename /a.h5.fold", "fsync /.h5"]
    copy_calls = ["fallocate /a.h5.fold"]
    assert actual == [
        "fsync /.h5",
        *publish_calls,
        "fdatasync /a.h5.journal",
        *copy_calls,
        *publish_calls,
        "unlink /a.h5.journal",
    ]


@pytest.mark.parametrize("fault", ["kill", "error", "full"])
def test_fault_at_any_file_operation_loses_no_result(fault):
    operations = record_file_operations()
    expected = read_archive_bits()
    first_sync_index = next(index for index, line in enumerate(operations) if line.startswith("fdatasync"))

    def inject_fault_and_resume(index):
        directory = Path(str(index))
        directory.mkdir()
        path = directory / "a.h5"
        is_optional = operations[index].startswith(("unlink", "fallocate") if fault == "error" else "unlink")
        expected_status = -signal.SIGKILL if fault == "kill" else 0 if is_optional else 1
        process = run_sweep(
            *SINGLE_RUN_SWEEP,
            cwd=directory,
            env=make_fault_environment(FAULT=fault, FAULT_AT=index + 1),
            expected_status=expected_status,
        )
        if expected_status == 1:
            assert {"error": "Input/output error", "full": "No space left"}[fault] in process.stderr
            assert not list(directory.glob("*.fold-*"))
        finished_count = read_status_counts(path)["finished"] if path.exists() else 0
        assert finished_count == (index >= first_sync_index), operations[index]
        assert parse_trained_count(run_sweep(*SINGLE_RUN_SWEEP, cwd=directory)) == 1 - finished_count
        assert list_files(directory) == ["a.h5"]
        return path

    with ThreadPoolExecutor(2) as pool:
        for path in pool.map(inject_fault_and_resume, range(len(operations))):
            assert read_archive_bits(path) == expected


@pytest.mark.sanitize
def test_full_disk_stops_all_ranks_and_keeps_results(reference_sweep):
    process = run_sweep(
        *FORTY_RUN_SWEEP,
        ranks=2,
        env=make_slow_environment(FAULT="full", FAULT_CALL="fdatasync", FAULT_AT=3),
        expected_status=1,
    )
    assert "No space left" in process.stderr
    assert "same command again" in process.stderr
    finished_count = read_status_counts()["finished"]
    assert 2 <= finished_count < 40
    size_limited_process = run_sweep(
        *FORTY_RUN_SWEEP,
        expected_status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
    )
    assert "File too large" in size_limited_process.stderr
    finished_count = read_status_counts()["finished"]
    assert parse_trained_count(run_sweep(*FORTY_RUN_SWEEP)) == 40 - finished_count
    assert read_archive_bits() == reference_sweep[0]


def test_full_disk_after_reading_a_recording_exits_with_status_1():
    Path("a.csv").write_text("t,q,p\n" + "".join(f"{t},{math.sin(t)},{math.cos(t)}\n" for t in range(60)))
    arguments = ("data=a.csv", "model=QP", "adam=1", "lbfgs=0")
    run_sweep(*arguments, env=make_fault_environment(FAULT_LOG="log"))
    write_count = Path("log").read_text().count("pwrite")
    for index in (1, write_count // 2, write_count - 3):
        environment = make_fault_environment(FAULT="full", FAULT_CALL="pwrite", FAULT_AT=index)
        process = run_sweep(*arguments, output=f"{index}.h5", env=environment, expected_status=1)
        assert "No space left" in process.stderr


@pytest.mark.sanitize
def test_sweep_survives_failed_periodic_compaction(reference_sweep):
    environment = make_slow_environment(FAST_CLOCK=1, FAULT="error", FAULT_CALL="rename", FAULT_AT=2)
    assert "results are still appended to the journal" in run_sweep(*FORTY_RUN_SWEEP, env=environment).stderr
    assert (read_archive_bits(), list_files()) == (reference_sweep[0], ["a.h5"])


def kill_process(process, target_rank):
    """Kill `target_rank`, or the launcher if it is None, and wait until every rank has exited."""
    pids = list_rank_pids(process)
    with suppress(ProcessLookupError):
        os.kill(
            process.pid if target_rank is None or target_rank >= len(pids) else pids[target_rank],
            signal.SIGKILL,
        )
    wait_for_exit(process)
    wait_until(lambda: all(get_process_state(pid) == "Z" for pid in pids))


@pytest.mark.parametrize("target_rank", [0, 1, None], ids=["master", "worker", "mpirun"])
def test_killed_sweep_resumes(target_rank, reference_sweep):
    with start_sweep(
        *FORTY_RUN_SWEEP,
        ranks=2,
        env=make_slow_environment(FAULT="pause", FAULT_CALL="fdatasync", FAULT_AT=3),
    ) as process:
        wait_until(lambda: [get_process_state(pid) for pid in list_rank_pids(process)][:1] == ["T"])
        finished_before_kill = read_status_counts()["finished"]
        if target_rank != 0:
            os.kill(list_rank_pids(process)[0], signal.SIGCONT)
        kill_process(process, target_rank)
    status_counts = read_status_counts()
    assert 2 <= finished_before_kill <= status_counts["finished"] == 40 - status_counts["waiting"]
    assert (
        len(run_symsweep("table", "a.h5", "--per-seed", "--format", "csv").stdout.splitlines())
        == 1 + status_counts["finished"]
    )
    assert parse_trained_count(run_sweep(*FORTY_RUN_SWEEP)) == status_counts["waiting"]
    assert read_archive_bits() == reference_sweep[0]


def test_sweep_survives_kills_at_random_moments(reference_sweep):
    """SYMSWEEP_KILLS sets the number of kills; a kill counts only if the sweep was still running."""
    expected, elapsed_seconds = reference_sweep
    target_kill_count = int(os.environ.get("SYMSWEEP_KILLS", "6"))
    generator, kill_count, finished_count = random.Random(target_kill_count), 0, 0
    while kill_count < target_kill_count:
        ranks = generator.choice([None, None, 2])
        with start_sweep(*FORTY_RUN_SWEEP, ranks=ranks, env=make_slow_environment()) as process:
            wait_until(
                lambda count=ranks or 0: len(list_rank_pids(process)) == count or process.poll() is not None
            )
            time.sleep(generator.uniform(0, 0.1 + elapsed_seconds * (1 - finished_count / 40) * 0.7))
            if process.poll() is None:
                kill_process(process, generator.choice([0, 1, None]))
            kill_count += process.returncode != 0
        previous_finished_count, finished_count = (
            finished_count,
            read_status_counts()["finished"] if Path("a.h5").exists() else 0,
        )
        assert finished_count >= previous_finished_count
        if process.returncode == 0:
            assert (read_archive_bits(), list_files()) == (expected, ["a.h5"])
            Path("a.h5").unlink()
            finished_count = 0
    assert parse_trained_count(run_sweep(*FORTY_RUN_SWEEP)) == 40 - finished_count
    assert read_archive_bits() == expected


@pytest.mark.parametrize(
    ("signal_name", "ranks", "target_rank"),
    [
        ("USR1", None, None),
        ("TERM", None, None),
        ("INT", None, None),
        ("USR1", 2, None),
        ("USR1", 2, 0),
        ("TERM", 2, 1),
    ],
)
def test_signal_stops_sweep_gracefully(signal_name, ranks, target_rank):
    with start_sweep(*LONG_SWEEP, "seed=0..4", ranks=ranks) as process:
        wait_for_status_count("in flight", ranks or 1)
        assert read_status_counts()["waiting"] == 5 - (ranks or 1)
        assert "time left  about" in run_symsweep("status", "a.h5").stdout
        os.kill(
            process.pid if target_rank is None else list_rank_pids(process)[target_rank],
            signal.Signals[f"SIG{signal_name}"],
        )
        status, stderr = wait_for_exit(process)
    assert (status, stderr.count("run the same command again")) == (75, 1)
    assert read_status_counts() == {"finished": 0, "diverged": 0, "failed": 0, "in flight": 0, "waiting": 5}
    assert set(list_files()) - {"a.h5.checkpoints"} == {"a.h5"}
    with h5py.File("a.h5") as archive:
        assert not archive["agenda"]["open_starts"].any()


def test_terminating_mpirun_ends_all_ranks():
    with start_sweep(*LONG_SWEEP, "seed=0..4", ranks=2) as process:
        wait_for_status_count("in flight", 2)
        pids = list_rank_pids(process)
        process.terminate()
        assert wait_for_exit(process)[0] != 0
    wait_until(lambda: all(get_process_state(pid) == "Z" for pid in pids))
    assert read_status_counts()["waiting"] == 5


def test_second_interrupt_skips_compaction():
    with start_sweep(
        *LONG_SWEEP, env=make_fault_environment(FAULT="pause", FAULT_CALL="rename", FAULT_AT=2)
    ) as process:
        wait_for_status_count("in flight", 1)
        process.send_signal(signal.SIGINT)
        wait_until(lambda: get_process_state(process.pid) == "T")
        process.send_signal(signal.SIGINT)
        process.send_signal(signal.SIGCONT)
        assert wait_for_exit(process)[0] == 75
    assert list(Path().glob("*.journal-*"))
    assert parse_trained_count(run_sweep(*TINY_SWEEP)) == 1


@pytest.mark.sanitize
def test_allocation_failure_fails_only_its_run_and_is_retried():
    process = run_sweep(
        *LARGE_ALLOCATION_SWEEP, env=make_fault_environment(ALLOCATION="fail"), expected_status=1
    )
    assert "(pendulum, QP, seed 0) failed: out of memory" in process.stderr
    assert sorted(zip(read_column("status"), read_column("reason"), strict=True)) == [
        ("failed", "out of memory"),
        ("finished", ""),
    ]
    assert "(pendulum, QP, seed 0): out of memory" in run_symsweep("status", "a.h5").stdout
    assert parse_trained_count(run_sweep(*LARGE_ALLOCATION_SWEEP)) == 1
    assert read_status_counts()["finished"] == 2


def test_failed_rollout_leaves_stored_run_unchanged():
    arguments = (*TINY_SWEEP[:-1], "rollout_orbits=1")
    run_sweep(*arguments)
    before = read_archive_bits()
    run_sweep(
        *arguments, "rollout_steps=600000", env=make_fault_environment(ALLOCATION="fail"), expected_status=1
    )
    assert read_archive_bits() == before


def test_diverging_reference_solution_fails_only_its_run():
    arguments = ("hamiltonian=p^2/2+k*q^4", "constants.k=1,-50", "time=2", *TINY_SWEEP[1:])
    for attempt_index in range(2):
        assert parse_trained_count(run_sweep(*arguments, expected_status=1)) == 2 - attempt_index
        status_counts = read_status_counts()
        assert (status_counts["finished"], status_counts["failed"]) == (1, 1)


@pytest.mark.parametrize("ranks", [None, 2])
def test_run_that_crashes_its_rank_is_isolated(ranks):
    command = build_command("run", *LARGE_ALLOCATION_SWEEP, "seed=0", "-o", "a.h5", ranks=ranks)
    for _ in range(2):
        process = subprocess.run(
            command,
            env=make_fault_environment(ALLOCATION="crash"),
            capture_output=True,
            timeout=60,
            check=False,
        )
        assert process.returncode not in (0, 1, 2)
    for _ in range(2):
        assert (
            "terminated by signal 6"
            in run_sweep(
                *LARGE_ALLOCATION_SWEEP,
                ranks=ranks,
                env=make_fault_environment(ALLOCATION="crash"),
                expected_status=1,
            ).stderr
        )
        status_counts = read_status_counts()
        assert (status_counts["finished"], status_counts["failed"], status_counts["waiting"]) == (1, 1, 0)


def test_repeatedly_killed_run_finishes():
    for _ in range(5):
        run_sweep(
            *SINGLE_RUN_SWEEP,
            env=make_fault_environment(FAULT="kill", FAULT_CALL="write", FAULT_AT=10),
            expected_status=-signal.SIGKILL,
        )
    run_symsweep("merge", "a.h5", "-o", "a.h5")
    with h5py.File("a.h5") as archive:
        assert archive["agenda"]["open_starts"].tolist() == [5]
    run_sweep(*SINGLE_RUN_SWEEP, ranks=2)
    run_sweep(*SINGLE_RUN_SWEEP, output="fresh.h5")
    assert read_archive_bits() == read_archive_bits("fresh.h5")
