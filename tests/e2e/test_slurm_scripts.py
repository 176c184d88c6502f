"""The scripts in slurm/, with mocks in place of Slurm's commands. tests/slurm runs them on a real Slurm."""

import os
import subprocess
from pathlib import Path

import pytest
from conftest import BINARY, ROOT
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    list_files,
    read_archive_bits,
    read_status_counts,
    run_sweep,
)

SWEEP = (*TINY_SWEEP, "seed=0..11")
# Stops a sweep as the time limit does: the job script receives USR1, and work is left.
INTERRUPTED_MPIRUN = 'trap "" USR1; kill -USR1 $PPID; /bin/sleep 0.3; exit 75'


def write_mock(name, body, failure_count=0):
    """Write a command that logs its arguments, fails `failure_count` times and then runs `body`."""
    path = Path("mocks", name)
    path.write_text(
        f'#!/bin/bash\necho "$*" >>mocks/{name}.log\n'
        f"(($(wc -l <mocks/{name}.log) > {failure_count})) || exit 1\n{body}\n"
    )
    path.chmod(0o755)


def read_mock_calls(name):
    path = Path("mocks", f"{name}.log")
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture(autouse=True)
def _install_mocks(_enter_temp_directory, monkeypatch):
    Path("mocks").mkdir()
    write_mock("mpirun", 'exec "$@"')
    write_mock("squeue", "echo RUNNING")
    write_mock("scontrol", "")
    write_mock("sleep", "")
    write_mock("sbatch", "[[ $* != *symsweep-merge* ]] || cat >mocks/merge-job; echo 7")
    monkeypatch.setenv("PATH", f"{Path('mocks').resolve()}:{os.environ['PATH']}")
    monkeypatch.setenv("SYMSWEEP", str(BINARY))
    monkeypatch.setenv("SLURM_JOB_ID", "7")


def run_script(*command, expected_status=0, **variables):
    environment = os.environ | {f"SLURM_{name}": str(value) for name, value in variables.items()}
    process = subprocess.run(
        ["bash", *command], env=environment, capture_output=True, text=True, timeout=60, check=False
    )
    assert process.returncode == expected_status, process.stderr
    return process.stderr


def run_job(**options):
    return run_script(ROOT / "slurm" / "sweep.sbatch", *SWEEP, "-o", "my s.h5", **options)


def run_array_task(task, tasks, **options):
    array = {
        "JOB_ID": 7,
        "TASK_ID": task,
        "TASK_COUNT": len(tasks),
        "TASK_MIN": tasks[0],
        "TASK_MAX": tasks[-1],
    }
    return run_job(**{f"ARRAY_{name}": value for name, value in array.items()}, **options)


def submit_array(shard_count, **options):
    return run_script(ROOT / "slurm" / "submit-array", str(shard_count), *SWEEP, "-o", "my s.h5", **options)


def list_archives():
    return [name for name in list_files() if name.endswith(".h5")]


def test_missing_shard_is_named_and_its_resubmission_completes_the_sweep():
    submit_array(3)
    assert "3 of 3 shards" in run_script("mocks/merge-job", expected_status=1)
    for task in (0, 1):
        run_array_task(task, [0, 1, 2])
    assert "my s.shard-2-of-3.h5" in run_script("mocks/merge-job", expected_status=1)
    assert 0 < read_status_counts("my s.h5")["finished"] < 12
    run_array_task(2, [2])
    run_script("mocks/merge-job")
    assert list_archives() == ["my s.h5", *(f"my s.shard-{shard}-of-3.h5" for shard in range(3))]
    run_sweep(*SWEEP)
    assert read_archive_bits("my s.h5") == read_archive_bits()


def test_task_beyond_recorded_shard_count_is_rejected():
    submit_array(3)
    assert "no shard 3" in run_array_task(3, [3], expected_status=2)
    assert list_archives() == []


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize("tasks", [[0, 1], [1, 2]])
def test_complete_array_trains_every_shard(tasks, is_recorded):
    if is_recorded:
        submit_array(2)
    for task in tasks:
        run_array_task(task, tasks)
    assert list_archives() == ["my s.shard-0-of-2.h5", "my s.shard-1-of-2.h5"]


@pytest.mark.parametrize("tasks", [[2], [2, 3], [0, 2], [1, 3, 5]])
def test_partial_array_without_recorded_shard_count_is_rejected(tasks):
    assert "my s.h5.shards" in run_array_task(tasks[0], tasks, expected_status=2)
    assert list_archives() == []


def test_first_tasks_of_earlier_array_are_not_taken_for_complete_array():
    run_array_task(3, [0, 1, 2, 3])
    assert "shard-3-of-4.h5 exists" in run_array_task(1, [0, 1], expected_status=2)


@pytest.mark.parametrize(("squeue_failure_count", "scontrol_failure_count"), [(2, 0), (0, 2), (1000, 0)])
def test_job_is_requeued_although_controller_fails(squeue_failure_count, scontrol_failure_count):
    write_mock("mpirun", INTERRUPTED_MPIRUN)
    write_mock("squeue", "echo RUNNING", squeue_failure_count)
    write_mock("scontrol", "", scontrol_failure_count)
    run_job()
    assert read_mock_calls("scontrol") == ["requeue 7"] * (scontrol_failure_count + 1)


def test_job_is_requeued_while_its_checkpoints_advance():
    command = (ROOT / "slurm" / "sweep.sbatch", *LONG_SWEEP, "-o", "a.h5")
    write_mock(
        "mpirun",
        'before=$("$1" status a.h5 | grep ^saved); "$@" --checkpoint-interval 0.01s & '
        'until [[ $("$1" status a.h5 | grep ^saved) != "$before" ]]; do /bin/sleep 0.02; done; '
        "kill -USR1 $!; wait $!",
    )
    for _ in range(3):
        run_script(*command)
    assert read_mock_calls("scontrol") == ["requeue 7"] * 3
    write_mock("mpirun", INTERRUPTED_MPIRUN)
    run_script(*command)
    assert "giving up" in run_script(*command, expected_status=1)


def test_requeue_backs_off_for_90_seconds_and_then_fails():
    write_mock("scontrol", "", failure_count=1000)
    command = f'source "{ROOT}/slurm/sweep.sbatch"; symsweep=true archive=a.h5 job=7; requeue_job 0'
    assert "cannot requeue job 7" in run_script("-c", command, expected_status=1)
    delays = [int(delay) for delay in read_mock_calls("sleep")]
    assert delays[:6] == [1, 2, 4, 8, 16, 32]
    assert 63 < sum(delays) <= 90


def test_job_that_squeue_reports_as_cancelled_is_not_requeued():
    write_mock("mpirun", INTERRUPTED_MPIRUN)
    write_mock("squeue", "echo COMPLETING", failure_count=1)
    run_job(expected_status=75)
    assert read_mock_calls("scontrol") == []


def test_submission_of_merge_job_is_retried():
    write_mock("sbatch", "(($(wc -l <mocks/sbatch.log) != 2)) && echo 7")
    submit_array(2)
    assert ["symsweep-merge" in call for call in read_mock_calls("sbatch")] == [False, True, True]
