"""Hanging ranks, launchers that do not connect their ranks, and the choice of BLAS threads and kernels."""

import os
import platform
import re
import signal
import time
from pathlib import Path

import pytest
from conftest import run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    get_process_state,
    list_files,
    list_rank_pids,
    make_fault_environment,
    read_archive_bits,
    read_column,
    read_status_counts,
    run_sweep,
    start_sweep,
    wait_for_exit,
    wait_for_status_count,
    wait_until,
)

# With this factor the timeout of 60 s lasts about 2 s.
CLOCK_FACTOR = 30
LONGER_THAN_TIMEOUT_SECONDS = 3.5
# A run with test=40000 makes an allocation in which cluster_faults.c can hang. Such runs start first.
HANGING_SWEEP = ("system=pendulum", "model=QP", "adam=1", "lbfgs=0", "train=32", "rollout_steps=4")
FOUR_RUN_SWEEP = (*HANGING_SWEEP, "test=32,40000", "seed=0..1")


def make_environment(**variables):
    return make_fault_environment("cluster_faults.c", **variables)


def make_hang_environment(**variables):
    return make_environment(CLOCK_FACTOR=CLOCK_FACTOR, **variables)


@pytest.fixture(scope="module")
def expected_bits(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "a.h5"
    run_sweep(*FOUR_RUN_SWEEP, output=path)
    return read_archive_bits(path)


@pytest.mark.parametrize(
    ("hang", "rank"),
    [
        pytest.param("stop", 1, marks=pytest.mark.sanitize),
        ("send", 1),
        ("block", 1),
        ("block", 0),
        ("spin", 1),
    ],
)
def test_run_of_hanging_rank_is_reassigned(hang, rank, expected_bits):
    environment = make_hang_environment(HANG=hang, HANG_RANK=rank)
    with start_sweep(*FOUR_RUN_SWEEP, ranks=2, env=environment) as process:
        wait_until(lambda: len(list_rank_pids(process)) == 2)
        pids = list_rank_pids(process)
        status, stderr = wait_for_exit(process)
    assert status == 0, stderr
    assert re.search(f"rank {rank} has made no progress for 60 s; .* also goes to rank {1 - rank}", stderr)
    assert (read_archive_bits(), list_files()) == (expected_bits, ["a.h5"])
    wait_until(lambda: all(get_process_state(pid) == "Z" for pid in pids))


@pytest.mark.parametrize("ranks", [None, 2])
def test_run_with_step_longer_than_timeout_finishes(ranks):
    process = run_sweep(*HANGING_SWEEP, "test=40000", ranks=ranks, env=make_hang_environment(HANG="slow"))
    assert "trained 1 run in" in process.stderr
    assert read_column("status") == ["finished"]


def test_long_run_and_suspended_master_cause_no_reassignment():
    with start_sweep(*LONG_SWEEP, ranks=2, env=make_hang_environment()) as process:
        wait_for_status_count("in flight", 1)
        time.sleep(LONGER_THAN_TIMEOUT_SECONDS)
        pids = list_rank_pids(process)
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        time.sleep(LONGER_THAN_TIMEOUT_SECONDS)
        for pid in pids:  # The master resumes first, and finds no heartbeat.
            os.kill(pid, signal.SIGCONT)
            time.sleep(0.2)
        os.kill(pids[0], signal.SIGUSR1)
        status, stderr = wait_for_exit(process)
    assert status == 75
    assert "also goes to" not in stderr


def test_run_that_hangs_everywhere_fails_alone():
    process = run_sweep(
        *HANGING_SWEEP, "test=32,40000", ranks=2, env=make_hang_environment(HANG="block"), expected_status=1
    )
    assert "used no CPU time for 60 s" in process.stderr
    assert sorted(read_column("status")) == ["failed", "finished"]


def test_sweep_without_responsive_rank_exits_and_resumes():
    arguments = (*HANGING_SWEEP, "test=40000")
    process = run_sweep(*arguments, env=make_hang_environment(HANG="block"), expected_status=1)
    assert "every rank has been unresponsive" in process.stderr
    run_sweep(*arguments)
    assert (read_column("status"), list_files()) == (["finished"], ["a.h5"])


@pytest.mark.parametrize(("signal_number", "journal_count"), [(signal.SIGTERM, 1), (signal.SIGUSR1, 0)])
def test_only_sigterm_skips_compaction_of_medium_length(signal_number, journal_count):
    Path("sweep.yaml").write_text(
        "system: pendulum\nmodel: QP\nlbfgs: 0\ntest: 4\nrollout_orbits: 0\n"
        "grids:\n- {adam: 1000000, train: 20000}\n- {adam: 1, train: 4, seed: 0..119}\n"
    )
    with start_sweep("sweep.yaml", ranks=2) as process:
        wait_for_status_count("finished", 120)
        os.kill(list_rank_pids(process)[0], signal_number)
        assert wait_for_exit(process)[0] == 75
    assert [name.split("-")[0] for name in list_files() if name != "a.h5.checkpoints"] == [
        "a.h5",
        *["a.h5.journal"] * journal_count,
        "sweep.yaml",
    ]
    assert read_status_counts()["finished"] == 120


def test_slurm_tasks_that_mpi_does_not_connect_are_rejected():
    environment = os.environ | {"SLURM_STEP_NUM_TASKS": "3"}
    stderr = run_sweep(*TINY_SWEEP, env=environment, expected_status=2).stderr
    assert "srun --mpi=pmix" in stderr
    assert "mpirun" in stderr
    assert list_files() == []
    run_sweep(*TINY_SWEEP, "--shard=0/3", env=environment)
    run_sweep(*TINY_SWEEP, ranks=2, env=environment)
    run_sweep(*TINY_SWEEP, env=os.environ | {"SLURM_STEP_NUM_TASKS": "1"})


def test_mpirun_of_another_library_is_rejected():
    environment = os.environ | {"MPI_LOCALNRANKS": "2", "PMI_SIZE": "2"}
    stderr = run_sweep(*TINY_SWEEP, env=environment, expected_status=2).stderr
    assert "mpirun started 2 processes" in stderr
    assert list_files() == []


def test_blas_calls_have_one_thread_and_never_overlap_in_sequential_build():
    arguments = ("system=nls:6", "model=UL", "adam=3", "lbfgs=0", "train=4096", "test=32", "rollout_orbits=0")
    run_sweep(*arguments, "--threads=2", env=make_environment(BLAS_LOG="log", OMP_NUM_THREADS=2))
    assert set(Path("log").read_text().splitlines()) == {"1 1"}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernel names are those of x86-64")
def test_instruction_set_alone_decides_the_bits():
    """The two environments stand for nodes on which OpenBLAS and libm select different kernels."""
    arguments = ("system=toda:3", "model=QP", "adam=5", "lbfgs=30", "train=64", "test=32", "rollout_steps=4")
    node_environments = {
        "old.h5": {"OPENBLAS_CORETYPE": "Prescott", "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-FMA4"},
        "new.h5": {},
    }
    for path, variables in node_environments.items():
        environment = os.environ | variables | {"SYMSWEEP_ISA": "baseline"}
        run_sweep(*arguments, output=path, env=environment)
        assert "Nehalem" in run_symsweep("--version", env=environment).stdout
    assert read_archive_bits("old.h5") == read_archive_bits("new.h5")
