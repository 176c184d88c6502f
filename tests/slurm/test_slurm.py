"""Tests the scripts in slurm/ on a private Slurm. Usage: tests/slurm/with-slurm pytest tests/slurm"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "e2e"))
from conftest import BINARY, ROOT
from sweep_fixtures import (
    make_fault_environment,
    read_archive_bits,
    read_status_counts,
    run_sweep,
    wait_for_status_count,
    wait_until,
)

# The variable is set only by with-slurm, so these tests never submit to a production cluster.
pytestmark = pytest.mark.skipif(
    "SYMSWEEP_TEST_SLURM" not in os.environ, reason="needs tests/slurm/with-slurm"
)

SMALL_SWEEP = "system: pendulum\nmodel: [QP, W]\nseed: 0..5\nbudget: smoke\ntrain: 32\ntest: 32\n"
LONG_SWEEP = "system: pendulum\nmodel: QP\nadam: 1000000\ntrain: 20000\n"


@pytest.fixture(autouse=True)
def _set_up_environment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYMSWEEP", str(BINARY))


def run_command(*arguments, **options):
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def submit_sweep(sweep_text, *arguments, **options):
    Path("my sweep.yaml").write_text(sweep_text)
    script = ROOT / "slurm" / "sweep.sbatch"
    return run_command(
        "sbatch", "--parsable", "--ntasks=2", "--output=log", script, "my sweep.yaml", *arguments, **options
    )


def wait_for_final_state(job_id=None):
    wait_until(lambda: not run_command("squeue", "--noheader"), 120)
    return job_id and run_command("squeue", "--noheader", "--states=all", f"--jobs={job_id}", "--format=%T")


def send_usr1(job_id):
    wait_for_status_count("in flight", 2, "my sweep.h5")
    run_command("scancel", "--batch", "--signal=USR1", job_id)


def test_job_requeues_on_usr1_and_completes():
    job_id = submit_sweep(LONG_SWEEP + "seed: 0..3\n")
    wait_for_status_count("in flight", 2, "my sweep.h5")
    Path("my sweep.yaml").write_text(SMALL_SWEEP)
    send_usr1(job_id)
    assert wait_for_final_state(job_id) == "COMPLETED"
    assert Path("log").read_text().count("requeueing") == 1
    run_sweep("my sweep.yaml")
    assert read_archive_bits("my sweep.h5") == read_archive_bits()


def test_job_without_progress_stops_requeueing():
    Path("my sweep.h5.checkpoints").write_text("")  # No checkpoint can be written.
    job_id = submit_sweep(LONG_SWEEP + "seed: 0..3\n")
    send_usr1(job_id)
    wait_until(lambda: "requeueing" in Path("log").read_text())
    send_usr1(job_id)
    assert wait_for_final_state(job_id) == "FAILED"
    assert "giving up" in Path("log").read_text()


def test_cancelled_job_is_not_requeued():
    job_id = submit_sweep(LONG_SWEEP + "seed: 0..3\n")
    wait_for_status_count("in flight", 2, "my sweep.h5")
    run_command("scancel", job_id)
    assert wait_for_final_state(job_id) == "CANCELLED"


def test_crashing_run_does_not_block_other_runs():
    job_id = submit_sweep(
        SMALL_SWEEP, "test=32,600000", "seed=0", "-o", "a.h5", env=make_fault_environment(ALLOCATION="crash")
    )
    assert wait_for_final_state(job_id) == "FAILED"
    status_counts = read_status_counts()
    assert (status_counts["finished"], status_counts["failed"], status_counts["waiting"]) == (2, 2, 0)


def test_job_array_merges_shards_and_changed_rollouts():
    Path("sweep.yaml").write_text(SMALL_SWEEP)
    for step_count in (3, 5):
        arguments = ("sweep.yaml", "seed=0..7", f"rollout_steps={step_count}")
        run_command(ROOT / "slurm" / "submit-array", "3", "--time=10", *arguments, "-o", "my array.h5")
        wait_for_final_state()
        run_sweep(*arguments)
        assert read_archive_bits("my array.h5") == read_archive_bits()


def test_cancelled_shard_is_named_and_can_be_resubmitted():
    Path("sweep.yaml").write_text(SMALL_SWEEP)
    output = run_command(ROOT / "slurm" / "submit-array", "3", "--begin=now+1hour", "sweep.yaml")
    array_id, merge_id = re.findall(r"\d+", output)[:2]
    run_command("scancel", f"{array_id}_2")
    for job_id in (f"{array_id}_[0-1]", merge_id):
        run_command("scontrol", "update", f"JobId={job_id}", "StartTime=now")
    assert wait_for_final_state(merge_id) == "FAILED"
    assert "sweep.shard-2-of-3.h5" in Path(f"slurm-{merge_id}.out").read_text()
    merged_count = read_status_counts("sweep.h5")["finished"]
    run_command("sbatch", "--array=2", ROOT / "slurm" / "sweep.sbatch", "sweep.yaml")
    wait_for_final_state()
    assert 0 < merged_count == 12 - read_status_counts("sweep.shard-2-of-3.h5")["finished"] < 12


def test_srun_without_pmi_is_rejected():
    Path("sweep.yaml").write_text(SMALL_SWEEP)
    command = ["srun", "--ntasks=2", "--mpi=none", BINARY, "run", "sweep.yaml", "-o", "a.h5"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (process.returncode, list(Path().glob("a.h5*"))) == (2, [])
    assert "srun --mpi=pmix" in process.stderr
