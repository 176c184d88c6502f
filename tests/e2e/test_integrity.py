"""Damage, missing parts and read errors never go unnoticed."""

import collections
import errno
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import h5py
import pytest
from conftest import ROOT, build_command, run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    SLOW_STEP_MICROSECONDS,
    SLOW_SWEEP,
    TINY_SWEEP,
    list_files,
    make_fault_environment,
    parse_trained_count,
    read_archive_bits,
    read_column,
    read_status_counts,
    run_sweep,
    start_sweep,
    wait_for_status_count,
)

import symsweep

THREE_RUN_SWEEP = (*TINY_SWEEP, "rollout_orbits=2", "seed=0..2")


@pytest.fixture(autouse=True)
def _write_initial_states(_enter_temp_directory):
    Path("states.txt").write_text("0.5 0.1\n")


def flip_bit(content, bit_index):
    damaged = bytearray(content)
    damaged[bit_index // 8] ^= 1 << bit_index % 8
    return damaged


def read_with_python(path):
    with symsweep.Archive(path) as archive:
        return [
            (run.id, run["test_mse"], name, array.tobytes())
            for run in archive
            for name, array in (run.arrays | run.dataset | run.true_orbits).items()
        ]


def observe_archive(content):
    """Return, by name, (True, result) or (False, message) for each use of an archive with this `content`."""
    outcomes = {}
    for name, arguments, written_path in (
        ("status", ("status", "a.h5"), None),
        ("table", ("table", "a.h5", "--per-seed", "--format", "csv"), None),
        ("predict", ("predict", "a.h5", "seed=1", "--from", "states.txt", "--steps", 2), None),
        ("python", None, "a.h5"),
        ("merge", ("merge", "a.h5", "-o", "b.h5"), "b.h5"),
        ("remove", ("remove", "a.h5", "seed=0"), "a.h5"),
        ("run", ("run", *TINY_SWEEP, "rollout_orbits=1", "seed=2,3", "-o", "a.h5"), "a.h5"),
    ):
        for path in Path().glob("[ab].h5*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        Path("a.h5").write_bytes(content)
        if arguments:
            process = subprocess.run(
                build_command(*arguments), capture_output=True, text=True, timeout=60, check=False
            )
            assert process.returncode in (0, 1, 2), (name, process.stderr)
            outcomes[name] = (False, process.stderr) if process.returncode else (True, process.stdout)
        if written_path and (not arguments or outcomes[name][0]):
            try:
                outcomes[name] = (True, read_with_python(written_path))
            except symsweep.SymsweepError as error:
                outcomes[name] = (False, str(error))
    return outcomes


def test_flipped_bit_gives_the_same_result_or_an_error():
    """SYMSWEEP_FLIPS sets the number of flips; `pytest -s` prints their outcomes."""
    with start_sweep(*LONG_SWEEP) as process:  # This leaves /agenda, which the merge keeps.
        wait_for_status_count("in flight", 1)
        process.terminate()
        process.wait()
    run_sweep(*THREE_RUN_SWEEP, output="done.h5")
    run_symsweep("merge", "done.h5", "a.h5", "-o", "original.h5")
    content = Path("original.h5").read_bytes()
    expected = observe_archive(content)
    assert all(ok for ok, _ in expected.values())
    generator, counts = random.Random(0), collections.Counter()
    for _ in range(int(os.environ.get("SYMSWEEP_FLIPS", "12"))):
        bit_index = generator.randrange(8 * len(content))
        actual = observe_archive(flip_bit(content, bit_index))
        for name, (ok, result) in actual.items():
            assert result == expected[name][1] if ok else "damaged" in result, (bit_index, name, result)
        counts["same results" if actual == expected else "errors"] += 1
    print(counts)
    assert counts["errors"]


def find_values(content, dataset):
    """Return the offset of the values of `dataset`. Those of a small one are inside its object header."""
    if dataset.id.get_create_plist().get_layout() != h5py.h5d.COMPACT:
        return dataset.id.get_offset()
    return content.index(dataset[()].tobytes(), h5py.h5o.get_info(dataset.id).addr)


def test_flipped_bit_in_any_array_names_the_run_and_the_array():
    run_sweep(*TINY_SWEEP)
    (run_id,) = read_column("id")
    content, offsets = Path("a.h5").read_bytes(), {}
    with h5py.File("a.h5") as archive:
        archive.visititems(
            lambda name, item: offsets.update(
                {name: find_values(content, item)} if hasattr(item, "shape") else {}
            )
        )
    array_paths = [name for name in offsets if name.startswith(("runs/", "datasets/"))]
    assert len(array_paths) >= 14
    for index, array_path in enumerate(array_paths):
        Path(f"{index}.h5").write_bytes(flip_bit(content, 8 * offsets[array_path]))
        expected_message = f"the array '{array_path.rpartition('/')[2]}' of run {run_id}"
        assert (
            expected_message
            in run_symsweep("merge", f"{index}.h5", "-o", f"b{index}.h5", expected_status=1).stderr
        )
        with pytest.raises(symsweep.SymsweepError, match=expected_message):
            read_with_python(f"{index}.h5")


@pytest.mark.sanitize
def test_flipped_bit_in_a_table_is_reported():
    Path("sweep.yaml").write_text("seed: 0\n")
    with start_sweep("sweep.yaml", *LONG_SWEEP) as process:
        wait_for_status_count("in flight", 1)
        process.terminate()
        process.wait()
    run_sweep(*TINY_SWEEP, output="done.h5")
    run_symsweep("merge", "a.h5", "done.h5", "-o", "original.h5")
    content = Path("original.h5").read_bytes()
    with h5py.File("original.h5") as archive:
        chunk = archive["summary"].id.get_chunk_info(0)
        size_offset = content.index(chunk.size.to_bytes(4, "little") + bytes(20))
        cases = [
            ("/agenda", archive["agenda"].id.get_offset() + 20),
            ("/sweeps", archive["sweeps/0"].id.get_offset()),
            ("/summary", size_offset),  # The index of chunks has the size, the filter mask and the first row.
            ("/summary", size_offset + 4),
            ("/summary", size_offset + 9),
        ]
    for name, offset in cases:
        Path("a.h5").write_bytes(flip_bit(content, 8 * offset))
        assert f"damaged (cannot read {name})" in run_symsweep("status", "a.h5", expected_status=1).stderr


def test_damaged_header_is_reported_by_every_read():
    run_sweep(*TINY_SWEEP)
    content, expected = Path("a.h5").read_bytes(), read_with_python("a.h5")
    offsets = [match.start() for match in re.finditer(b"OCHK", content)]  # These are continuation blocks.
    assert offsets
    for offset in offsets:
        path = Path(f"{offset}.h5")
        path.write_bytes(flip_bit(content, 8 * (offset + 8)))
        with suppress(symsweep.SymsweepError), symsweep.Archive(path):  # It keeps HDF5's cache of the file.
            outcomes = []
            for _ in range(3):
                try:
                    outcomes.append(read_with_python(path))
                except symsweep.SymsweepError as error:
                    outcomes.append(str(error))
            assert outcomes == outcomes[:1] * 3
            assert outcomes[0] == expected or "damaged" in outcomes[0]


def test_python_exits_silently_after_reading_a_damaged_header():
    run_sweep(*TINY_SWEEP)
    content = Path("a.h5").read_bytes()
    Path("a.h5").write_bytes(flip_bit(content, 8 * (content.index(b"OHDR") + 12)))
    script = "import symsweep\ntry: symsweep.Archive('a.h5')\nexcept symsweep.SymsweepError as e: print(e)"
    environment = os.environ | {"PYTHONPATH": str(ROOT / "analysis")}
    process = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True
    )
    assert ("damaged" in process.stdout, process.stderr) == (True, "")


def test_damaged_run_can_be_removed_and_trained_again():
    run_sweep(*THREE_RUN_SWEEP)
    expected, run_id = read_archive_bits(), read_column("id")[0]
    with h5py.File("a.h5", "a") as archive:
        archive["runs"][run_id]["parameters"][0] += 1
    arguments = ("predict", "a.h5", f"id={run_id}", "--from", "states.txt")
    assert f"'parameters' of run {run_id}" in run_symsweep(*arguments, expected_status=1).stderr
    run_symsweep("remove", "a.h5", f"id={run_id}")
    assert parse_trained_count(run_sweep(*THREE_RUN_SWEEP)) == 1
    assert read_archive_bits() == expected


def test_damaged_run_of_version_0_1_0_fails_the_ranking():
    """Such a run has no stored validation error, so ranking reads its parameters."""
    shutil.copytree(ROOT / "tests" / "data" / "format-1", ".", dirs_exist_ok=True)
    run_symsweep("merge", "archive.h5", "-o", "a.h5")
    run_id = read_column("id")[read_column("system").index("nls:3")]
    with h5py.File("a.h5", "a") as archive:
        archive["runs"][run_id]["parameters"][0] += 1
    process = run_symsweep("table", "a.h5", "--best", "model", expected_status=1)
    assert f"'parameters' of run {run_id}" in process.stderr


def test_deleted_array_or_dataset_is_reported():
    run_sweep(*TINY_SWEEP)
    orbits_path = f"datasets/{read_column('dataset')[0]}/{read_column('true_orbits')[0]}"
    for index, (path, expected_message) in enumerate(
        [
            (f"runs/{read_column('id')[0]}/loss", "array 'loss'"),
            ("datasets", "missing /datasets/"),
            (orbits_path, f"missing /{orbits_path}, the true orbits of run"),
        ]
    ):
        shutil.copy("a.h5", f"{index}.h5")
        with h5py.File(f"{index}.h5", "a") as archive:
            del archive[path]
        assert (
            expected_message
            in run_symsweep("merge", f"{index}.h5", "-o", f"b{index}.h5", expected_status=1).stderr
        )


def assert_readers_warn(expected_message):
    for arguments in (
        ("status", "a.h5"),
        ("table", "a.h5"),
        ("predict", "a.h5", "--from", "states.txt"),
        ("remove", "a.h5", "model=QP", "--dry-run"),
        ("run", *TINY_SWEEP, "-o", "a.h5", "--dry-run"),
    ):
        assert re.search(expected_message, run_symsweep(*arguments).stderr), arguments
    with pytest.warns(UserWarning, match=expected_message):
        symsweep.Archive("a.h5").close()


@pytest.mark.parametrize("new_name", [None, "best", 16 * "0"])
def test_deleted_or_renamed_run_is_named_and_trained_again(new_name):
    run_sweep(*THREE_RUN_SWEEP)
    expected, run_id = read_archive_bits(), read_column("id")[1]
    with h5py.File("a.h5", "a") as archive:
        if new_name:
            archive["runs"][new_name] = archive["runs"][run_id]
        del archive["runs"][run_id]
    assert_readers_warn(f"missing 1 run .*{run_id}")
    assert read_status_counts()["finished"] == 2
    assert run_id in run_symsweep("merge", "a.h5", "-o", "b.h5").stderr
    process = run_sweep(*THREE_RUN_SWEEP)
    assert (run_id in process.stderr, parse_trained_count(process)) == (True, 1)
    actual = read_archive_bits()
    assert {
        name: bits for name, bits in actual.items() if not name.startswith(f"runs/{new_name}")
    } == expected
    assert not new_name or f"runs/{new_name}/parameters" in actual
    assert not run_symsweep("status", "a.h5").stderr


@pytest.mark.parametrize("has_periodic_compaction", [False, True])
def test_missing_journal_is_named_and_its_runs_are_trained_again(has_periodic_compaction):
    sweep = (*SLOW_SWEEP, "seed=0..29")
    Path("killed").mkdir()
    if has_periodic_compaction:  # The first rename creates the archive.
        fault = {"FAST_CLOCK": 1, "FAULT_CALL": "rename", "FAULT_AT": 3}
    else:
        run_sweep(*SLOW_SWEEP, cwd="killed")
        fault = {"FAULT_CALL": "fdatasync", "FAULT_AT": 3}
    environment = make_fault_environment(STEP_DELAY=SLOW_STEP_MICROSECONDS, FAULT="kill", **fault)
    run_sweep(*sweep, cwd="killed", env=environment, expected_status=-signal.SIGKILL)
    assert not run_symsweep("status", "killed/a.h5").stderr
    shutil.copy("killed/a.h5", "a.h5")
    journal_name = min(Path("killed").glob("*.journal-*")).name
    assert_readers_warn(f"{journal_name} is missing")
    for arguments in (
        ("merge", "a.h5", "-o", "b.h5"),
        ("merge", "a.h5", "-o", "a.h5"),
        ("remove", "a.h5", "model=QP"),
    ):
        assert f"{journal_name} is missing" in run_symsweep(*arguments, expected_status=1).stderr
    finished_count = read_status_counts()["finished"]
    assert parse_trained_count(run_sweep(*sweep)) == 30 - finished_count
    assert not run_symsweep("status", "a.h5").stderr
    assert list_files() == ["a.h5", "killed", "states.txt"]


def test_flipped_bit_in_the_last_journal_record_is_reported():
    environment = make_fault_environment(FAULT="kill", FAULT_CALL="fallocate", FAULT_AT=1)
    run_sweep(*THREE_RUN_SWEEP, env=environment, expected_status=-signal.SIGKILL)
    (journal_path,) = Path().glob("*.journal-*")
    content = journal_path.read_bytes()
    journal_path.write_bytes(flip_bit(content, 8 * len(content) - 1))
    assert_readers_warn(f"{journal_path.name} do not match their checksums")


@pytest.mark.sanitize
def test_failed_read_is_retried_or_reported_with_its_errno():
    run_sweep(*THREE_RUN_SWEEP)
    arguments = ("predict", "a.h5", "--from", "states.txt")
    expected = run_symsweep(*arguments).stdout
    for first_read in range(1, 1000):
        fault = {"READ_FAULT": ".h5", "READ_FAULT_AT": first_read}
        environment = make_fault_environment(**fault, READ_ERRNO=errno.ESTALE)
        assert run_symsweep(*arguments, env=environment).stdout == expected
        environment = make_fault_environment(**fault, READ_ERRNO=errno.EIO, READ_FAULT_COUNT=10**9)
        process = subprocess.run(
            build_command(*arguments), env=environment, capture_output=True, text=True, check=False
        )
        if process.stdout == expected:
            break
        assert (process.returncode, "cannot read a.h5: Input/output error" in process.stderr) == (1, True), (
            process.stderr
        )
    assert 10 < first_read < 999


def test_open_archive_reads_on_after_its_file_becomes_stale():
    run_sweep(*THREE_RUN_SWEEP)
    script = f"""
import os, symsweep
archive = symsweep.Archive("a.h5")
run = archive[{read_column("id")[2]!r}]
os.environ.update(READ_FAULT=".h5", READ_ERRNO="{errno.ESTALE}")
print(run.arrays["parameters"].tolist())
"""
    environment = make_fault_environment(PYTHONPATH=ROOT / "analysis")
    actual = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    with h5py.File("a.h5") as archive:
        assert actual.strip() == str(archive["runs"][read_column("id")[2]]["parameters"][()].tolist())


def test_h5py_and_archive_open_one_file_in_either_order():
    run_sweep(*TINY_SWEEP)
    with h5py.File("a.h5") as file, symsweep.Archive("a.h5") as archive:
        assert list(file["runs"]) == [run.id for run in archive]
    with symsweep.Archive("a.h5") as archive, h5py.File("a.h5") as file:
        assert list(file["runs"]) == [run.id for run in archive]
