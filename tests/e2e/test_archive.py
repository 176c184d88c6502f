"""Concurrent readers and writers, corrupt files, shards and merges."""

import errno
import os
import signal
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_symsweep
from numpy.lib import recfunctions
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    get_process_state,
    list_files,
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

FOUR_RUN_SWEEP = (*TINY_SWEEP, "seed=0..3")


def merge_archives(*sources, output="a.h5", **options):
    return run_symsweep("merge", *sources, "-o", output, **options)


def create_uncompacted_journal(*arguments, output="a.h5"):
    """Kill a sweep as its compaction begins, and return the path of its journal."""
    run_sweep(
        *arguments,
        output=output,
        env=make_fault_environment(FAULT="kill", FAULT_CALL="fallocate", FAULT_AT=1),
        expected_status=-signal.SIGKILL,
    )
    return max(Path().glob(f"{output}.journal-*"))


def read_archive_files():
    return {
        path.name: path.read_bytes()
        for path in Path().glob("a.h5*")
        if "fold" not in path.name and "lease" not in path.name
    }


def assert_commands_reject_archive(expected_status, expected_message):
    before = read_archive_files()
    for arguments in (
        ("run", *FOUR_RUN_SWEEP, "-o", "a.h5"),
        ("status", "a.h5"),
        ("merge", "a.h5", "-o", "b.h5"),
    ):
        assert expected_message in run_symsweep(*arguments, expected_status=expected_status).stderr
    assert read_archive_files() == before
    assert not Path("b.h5").exists()


def test_sweep_needs_neither_flock_nor_fallocate_nor_readers_to_close():
    run_sweep(*TINY_SWEEP, env=make_fault_environment(NO_FLOCK=1, NO_FALLOCATE=1))
    with h5py.File("a.h5") as archive:
        run_sweep(*FOUR_RUN_SWEEP)
        assert [run_group["loss"].size > 0 for run_group in archive["runs"].values()] == [True]
    assert "finished   4" in run_symsweep("status", "a.h5", env=make_fault_environment(NO_FLOCK=1)).stdout


def test_second_writer_is_rejected_through_symlink():
    Path("link.h5").symlink_to("a.h5")
    with start_sweep(*LONG_SWEEP) as process:
        wait_for_status_count("in flight", 1)
        assert f"process {process.pid}" in run_sweep(*TINY_SWEEP, output="link.h5", expected_status=1).stderr
        assert f"process {process.pid}" in merge_archives("a.h5", expected_status=1).stderr
        process.kill()
        wait_until(lambda: get_process_state(process.pid) == "Z")
        run_sweep(*TINY_SWEEP, output="link.h5")
    assert Path("link.h5").is_symlink()
    assert list_files() == ["a.h5", "link.h5"]


def test_stale_writer_loses_lease_and_exits():
    with start_sweep(
        *TINY_SWEEP, env=make_fault_environment(FAULT="pause", FAULT_CALL="fallocate", FAULT_AT=1)
    ) as process:
        wait_until(lambda: get_process_state(process.pid) == "T")
        os.utime("a.h5.lease", (time.time() - 100,) * 2)
        assert parse_trained_count(run_sweep(*FOUR_RUN_SWEEP)) == 3
        process.send_signal(signal.SIGCONT)
        status, stderr = wait_for_exit(process)
    assert status == 1
    assert "taken over" in stderr
    assert len(read_column("id")) == 4


def test_live_lease_on_another_host_is_respected_despite_clock_skew():
    lease_path = Path("a.h5.lease")
    lease_path.write_text("999999999 node7 1 0\n")
    with start_sweep(*TINY_SWEEP) as process:
        wait_until(lambda: os.utime(lease_path, (time.time() - 1000,) * 2) or process.poll() is not None)
        status, stderr = wait_for_exit(process)
    assert status == 1
    assert "node7" in stderr


@pytest.mark.parametrize("first_read", [1, 2])
def test_failed_read_of_lease_is_retried(first_read):
    environment = make_fault_environment(
        READ_FAULT=".lease", READ_FAULT_AT=first_read, READ_FAULT_COUNT=3, READ_ERRNO=errno.EIO
    )
    run_sweep(*TINY_SWEEP, env=environment)
    assert list_files() == ["a.h5"]


def test_unreadable_lease_is_reported_with_its_errno():
    environment = make_fault_environment(
        FAST_CLOCK=1, READ_FAULT=".lease", READ_FAULT_COUNT=10**9, READ_ERRNO=errno.EIO
    )
    assert "lease: Input/output error" in run_sweep(*TINY_SWEEP, env=environment, expected_status=1).stderr


def test_writer_detects_replaced_archive():
    run_sweep(*FOUR_RUN_SWEEP, output="other.h5")
    expected = read_archive_bits("other.h5")
    with start_sweep(*LONG_SWEEP) as process:
        wait_for_status_count("in flight", 1)
        Path("other.h5").rename("a.h5")
        process.terminate()
        status, stderr = wait_for_exit(process)
    assert (status, read_archive_bits()) == (1, expected)
    assert "replaced by another archive" in stderr


def test_unwritable_output_is_rejected_before_training():
    Path("directory").mkdir()
    for output in ("missing/a.h5", "directory", "/proc/a.h5", ""):
        assert output in run_sweep(*LONG_SWEEP, output=output, expected_status=2).stderr
    for output in ("missing/a.h5", "directory"):
        assert output in run_sweep(*LONG_SWEEP, "--dry-run", output=output, expected_status=2).stderr
    assert list_files() == ["directory"]


def test_compaction_keeps_permissions_and_user_objects():
    run_sweep(*TINY_SWEEP)
    with h5py.File("a.h5", "a") as archive:
        archive["notes"] = "user data"
    Path("a.h5").chmod(0o640)
    run_sweep(*FOUR_RUN_SWEEP)
    assert Path("a.h5").stat().st_mode & 0o777 == 0o640
    with h5py.File("a.h5") as archive:
        assert archive["notes"][()] == b"user data"


def test_foreign_file_is_rejected_unmodified():
    Path("a.h5").write_text("notes")
    assert_commands_reject_archive(2, "not a symsweep archive")
    with h5py.File("a.h5", "w") as other_file:
        other_file.attrs["format_version"] = 1
    assert_commands_reject_archive(2, "not a symsweep archive")


def test_newer_format_is_rejected_unmodified():
    run_sweep(*TINY_SWEEP)
    with h5py.File("a.h5", "a") as archive:
        archive.attrs["format_version"] = 2
    assert_commands_reject_archive(2, "newer symsweep")


def rewrite_summary(transform_rows):
    with h5py.File("a.h5", "a") as archive:
        summary = transform_rows(archive["summary"][()])
        del archive["summary"]
        archive["summary"] = summary


def test_summary_columns_are_found_by_name():
    run_sweep(*TINY_SWEEP)
    rewrite_summary(lambda rows: recfunctions.drop_fields(rows, ["lost_orbits", "where"]))
    assert parse_trained_count(run_sweep(*FOUR_RUN_SWEEP)) == 3
    rewrite_summary(lambda rows: recfunctions.append_fields(rows, "future_metric", np.ones(4), usemask=False))
    assert read_status_counts()["finished"] == 4
    assert "future_metric" in run_sweep(*FOUR_RUN_SWEEP, expected_status=2).stderr


@pytest.mark.sanitize
def test_corrupt_archive_is_rejected_unmodified():
    run_sweep(*FOUR_RUN_SWEEP)
    content = Path("a.h5").read_bytes()
    with h5py.File("a.h5") as archive:
        offset = archive["summary"].id.get_chunk_info(0).byte_offset + 100
    for damaged in (content[: len(content) // 2], content[:offset] + b"damage" + content[offset + 6 :]):
        Path("a.h5").write_bytes(damaged)
        assert_commands_reject_archive(1, "damaged")


def test_corrupt_attribute_heap_does_not_hang_commands():
    run_sweep(*FOUR_RUN_SWEEP)
    content = bytearray(Path("a.h5").read_bytes())
    heap_offset = content.index(b"GCOL") + 16
    content[heap_offset : heap_offset + 64] = bytes(64)
    Path("a.h5").write_bytes(content)
    assert read_status_counts()["finished"] == 4
    assert parse_trained_count(run_sweep(*FOUR_RUN_SWEEP, "rollout_orbits=2")) == 0


def test_long_strings_survive_merge():
    text = "# " + "x" * 100_000 + "\n"
    Path("sweep.yaml").write_text(text + "seed: 0\n")
    arguments = (
        "sweep.yaml",
        TINY_SWEEP[0],
        "model=QPx400",
        "hidden=2x2",
        "adam=1",
        "lbfgs=0",
        *TINY_SWEEP[4:],
    )
    run_sweep(*arguments)
    merge_archives("a.h5", output="b.h5")
    with h5py.File("b.h5") as archive:
        assert archive["sweeps/0"].asstr()[()].startswith(text)
        (run_group,) = archive["runs"].values()
        assert len(run_group["parameters"].attrs["layout"]) > 2**16
    assert read_archive_bits("b.h5") == read_archive_bits()


def test_truncated_last_journal_record_is_dropped():
    journal_path = create_uncompacted_journal(*FOUR_RUN_SWEEP)
    os.truncate(journal_path, journal_path.stat().st_size - 10)
    assert read_status_counts()["finished"] == 3
    assert parse_trained_count(run_sweep(*FOUR_RUN_SWEEP)) == 1


def test_corrupt_journal_record_is_reported():
    journal_path = create_uncompacted_journal(*FOUR_RUN_SWEEP)
    content = journal_path.read_bytes()
    journal_path.write_bytes(content.replace(b"test_mse", b"damaged!", 1))
    assert_commands_reject_archive(1, "damaged at byte")
    journal_path.write_bytes(content.replace(b"train_x", b"damage!", 1))
    assert "damaged at byte" in run_sweep(*FOUR_RUN_SWEEP, expected_status=1).stderr


def test_journal_of_deleted_archive_is_ignored():
    journal_path = create_uncompacted_journal(*FOUR_RUN_SWEEP)
    Path("a.h5").unlink()
    assert journal_path.name in run_sweep(*TINY_SWEEP).stderr
    assert read_status_counts()["finished"] == 1
    assert journal_path.exists()


@pytest.mark.sanitize
def test_rollouts_are_recomputed_from_journal():
    create_uncompacted_journal(*FOUR_RUN_SWEEP)
    assert parse_trained_count(run_sweep(*FOUR_RUN_SWEEP, "rollout_orbits=2")) == 0
    run_sweep(*FOUR_RUN_SWEEP, "rollout_orbits=2", output="fresh.h5")
    assert read_archive_bits().items() >= read_archive_bits("fresh.h5").items()


def test_merge_into_source_compacts_journal():
    create_uncompacted_journal(*FOUR_RUN_SWEEP)
    assert read_column("id") == []
    merge_archives("a.h5")
    assert list_files() == ["a.h5"]
    assert len(read_column("id")) == 4


@pytest.mark.parametrize("first_shard", [0, 1])
@pytest.mark.sanitize
def test_merged_shards_equal_unsharded_sweep(first_shard):
    arguments = (TINY_SWEEP[0], "model=QP,W", *TINY_SWEEP[2:], "seed=0..9")
    run_sweep(*arguments, output="unsharded.h5")
    create_uncompacted_journal(*arguments, f"--shard={first_shard}/3", output="0.h5")
    other_shards_run_count = sum(
        parse_trained_count(
            run_sweep(*arguments, f"--shard={first_shard + shard_offset}/3", output=f"{shard_offset}.h5")
        )
        for shard_offset in (1, 2)
    )
    assert read_status_counts("0.h5")["finished"] + other_shards_run_count == 20
    assert "differ" not in merge_archives("0.h5", "1.h5", "2.h5", "1.h5").stderr
    assert read_archive_bits() == read_archive_bits("unsharded.h5")
    assert parse_trained_count(run_sweep(*arguments)) == 0


def test_merge_keeps_pending_runs():
    with start_sweep(*LONG_SWEEP, "seed=0,1", output="stopped.h5"):
        wait_for_status_count("in flight", 1, "stopped.h5")
    run_sweep(*TINY_SWEEP, output="done.h5")
    assert "2 runs still to do" in merge_archives("stopped.h5", "done.h5").stderr
    status_counts = read_status_counts()
    assert (status_counts["finished"], status_counts["waiting"]) == (1, 2)


@pytest.mark.sanitize
def test_merge_prefers_result_then_first_source():
    arguments = (
        "system=pendulum",
        "model=QP",
        "adam=1",
        "lbfgs=0",
        "train=32",
        "test=32",
        "rollout_orbits=1",
    )
    run_sweep(
        *arguments,
        "rollout_steps=600000",
        output="failed.h5",
        env=make_fault_environment(ALLOCATION="fail"),
        expected_status=1,
    )
    for step_count in (3, 5):
        run_sweep(*arguments, f"rollout_steps={step_count}", output=f"{step_count}.h5")
    assert (
        "differs between 5.h5 and 3.h5; keeping that of 5.h5"
        in merge_archives("failed.h5", "5.h5", "3.h5").stderr
    )
    assert read_archive_bits() == read_archive_bits("5.h5")
    merge_archives("3.h5", "failed.h5")
    assert read_column("rollout_steps") == [5]
    merge_archives("failed.h5", "3.h5", "a.h5")
    assert read_column("rollout_steps") == [3]


def test_merge_takes_name_from_first_source():
    for name, output in (("old", "a.h5"), ("new", "b.h5")):
        run_sweep("hamiltonian=p^2+q^2", f"name={name}", *TINY_SWEEP[1:], output=output)
    assert "differs" in merge_archives("b.h5", "a.h5").stderr
    assert read_column("name") == ["new"]


def test_merge_rejects_missing_source():
    run_sweep(*TINY_SWEEP, output="b.h5")
    assert "missing.h5" in merge_archives("b.h5", "missing.h5", expected_status=2).stderr
    assert list_files() == ["b.h5"]
