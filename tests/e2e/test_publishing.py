"""An archive holds no absolute path, its runs can be removed, and unused space comes back."""

import math
import shutil
import signal
from pathlib import Path

import h5py
import pytest
from conftest import BINARY, ROOT, run_symsweep
from sweep_fixtures import (
    LONG_SWEEP,
    TINY_SWEEP,
    list_files,
    make_fault_environment,
    parse_trained_count,
    read_archive_bits,
    read_column,
    run_sweep,
    start_sweep,
    wait_for_status_count,
)


def test_archive_holds_no_absolute_path(tmp_path):
    work, elsewhere = tmp_path / "work", tmp_path / "else where"
    for directory in (work / "inputs", elsewhere):
        directory.mkdir(parents=True)
    for index, path in enumerate((work / "inputs/a.csv", elsewhere / "b.csv")):
        rows = (f"{t},{math.sin(t + index)},{math.cos(t + index)}\n" for t in range(60))
        path.write_text("t,q,p\n" + "".join(rows))
    (elsewhere / "states.txt").write_text("0.5 0.1\n")
    (elsewhere / "sweep.yaml").write_text("rollout_from: states.txt\n")
    recordings = f"data={work}/inputs/a.csv,{elsewhere}/b.csv"
    arguments = (
        elsewhere / "sweep.yaml",
        recordings,
        "model=QP",
        "adam=1",
        "lbfgs=0",
        f"--output={work}/a.h5",
    )
    run_symsweep("run", *arguments, cwd=work)
    path = work / "a.h5"
    assert sorted(read_column("data", path)) == ["b.csv", "inputs/a.csv"]
    run_sweep(elsewhere / "sweep.yaml", *TINY_SWEEP, output=path, cwd=work)
    assert "states.txt" in read_column("rollout_from", path)
    assert not any("." in host for host in read_column("host", path))
    with h5py.File(path) as archive:
        assert archive["sweeps/0"].attrs["file"] == b"sweep.yaml"
        assert archive["sweeps/0"].attrs["command"] == (
            b"symsweep run sweep.yaml data=inputs/a.csv,b.csv model=QP adam=1 lbfgs=0 --output=a.h5"
        )
    assert not any(str(directory).encode() in path.read_bytes() for directory in (tmp_path, BINARY.parent))
    assert parse_trained_count(run_symsweep("run", *arguments, cwd=work)) == 0
    table = run_symsweep("table", path, recordings, "--per-seed", "--format", "csv", cwd=work).stdout
    assert len(table.splitlines()) == 3


@pytest.mark.sanitize
def test_space_of_replaced_rollouts_comes_back():
    for step_count in (2000, 2001, 2002, 2003, 5):
        arguments = (*TINY_SWEEP[:-1], "seed=0..3", f"rollout_steps={step_count}")
        run_sweep(*arguments)
        run_sweep(*arguments, output=f"{step_count}.h5")
        assert Path("a.h5").stat().st_size < 2.1 * Path(f"{step_count}.h5").stat().st_size
    assert read_archive_bits().keys() == read_archive_bits("5.h5").keys()


@pytest.mark.sanitize
def test_remove_drops_runs_and_the_datasets_that_only_they_use():
    sweep = (TINY_SWEEP[0], *TINY_SWEEP[2:])
    run_sweep(*sweep, "model=QP,W", "seed=0..3")
    run_sweep(*sweep, "model=QP", "seed=0", output="expected.h5")
    content = Path("a.h5").read_bytes()
    assert len(run_symsweep("remove", "a.h5", "model=W", "--dry-run").stdout.splitlines()) == 4
    assert Path("a.h5").read_bytes() == content
    assert "removed 4 runs" in run_symsweep("remove", "a.h5", "model=W").stderr
    assert "removed 3 runs" in run_symsweep("remove", "a.h5", "seed=1..3").stderr
    assert read_archive_bits() == read_archive_bits("expected.h5")
    assert Path("a.h5").stat().st_size < 1.2 * Path("expected.h5").stat().st_size
    assert list_files() == ["a.h5", "expected.h5"]
    assert "has 0 left" in run_symsweep("remove", "a.h5", "status=finished").stderr
    assert parse_trained_count(run_sweep(*sweep, "model=QP,W", "seed=0..3")) == 8


def test_remove_rejects_bad_input_and_a_busy_archive():
    run_sweep(*TINY_SWEEP)
    content = Path("a.h5").read_bytes()
    for arguments, expected_message in (
        (["a.h5"], "needs a filter"),
        (["a.h5", "model=W"], "no run matches"),
        (["missing.h5", "model=QP"], "missing.h5"),
    ):
        assert expected_message in run_symsweep("remove", *arguments, expected_status=2).stderr
    assert (list_files(), Path("a.h5").read_bytes()) == (["a.h5"], content)
    with start_sweep(*LONG_SWEEP):
        wait_for_status_count("in flight", 1)
        assert "is writing" in run_symsweep("remove", "a.h5", "model=QP", expected_status=1).stderr


def test_remove_keeps_journalled_runs_permissions_and_user_objects():
    run_sweep(*TINY_SWEEP)
    run_path = f"runs/{read_column('id')[0]}"
    with h5py.File("a.h5", "a") as archive:
        archive["notes/text"] = archive[f"{run_path}/comment"] = "user data"
        archive["shortcut"] = h5py.SoftLink(f"/{run_path}")
        archive.attrs["author"] = archive[run_path].attrs["tag"] = "user label"
        archive[f"{run_path}/loss"].attrs["scale"] = [1, 2]
    Path("a.h5").chmod(0o640)
    environment = make_fault_environment(FAULT="kill", FAULT_CALL="fallocate", FAULT_AT=2)
    run_sweep(*TINY_SWEEP, "seed=0..2", env=environment, expected_status=-signal.SIGKILL)
    run_symsweep("remove", "a.h5", "seed=1")
    assert (sorted(read_column("seed")), list_files()) == ([0, 2], ["a.h5"])
    assert Path("a.h5").stat().st_mode & 0o777 == 0o640
    with h5py.File("a.h5") as archive:
        assert archive["notes/text"][()] == archive["shortcut/comment"][()] == b"user data"
        assert archive.attrs["author"] == archive[run_path].attrs["tag"] == "user label"
        assert archive[f"{run_path}/loss"].attrs["scale"].tolist() == [1, 2]


def test_archive_of_version_0_1_0_gains_checksums_when_it_is_compacted():
    shutil.copytree(ROOT / "tests" / "data" / "format-1", ".", dirs_exist_ok=True)
    run_symsweep("merge", "archive.h5", "-o", "archive.h5")
    with h5py.File("archive.h5") as archive:
        assert archive.attrs["format_version"] == 1
        assert all(
            "checksums" in group.attrs for name in ("runs", "datasets") for group in archive[name].values()
        )


def test_run_attributes_equal_the_summary():
    """A column that 0.1.0 did not have has an attribute only where it applies."""
    with h5py.File(ROOT / "tests" / "data" / "format-1" / "archive.h5") as archive:
        original_names = archive["summary"].dtype.names
    Path("a.csv").write_text("t,q,p\n" + "".join(f"{t},{math.cos(t)},{-math.sin(t)}\n" for t in range(200)))
    run_sweep(
        TINY_SWEEP[0], "model=QP,W", *TINY_SWEEP[2:], "learning_rate=0.01,0.1", "seed=0..39", output="s.h5"
    )
    run_sweep("data=a.csv", "model=QP", "adam=2", "lbfgs=0", "rollout_steps=2", "seed=0..39", output="r.h5")
    run_symsweep("merge", "s.h5", "r.h5", "-o", "a.h5")
    attribute_names = set()
    with h5py.File("a.h5") as archive:
        for row in archive["summary"][()]:
            values = {name: row[name] for name in row.dtype.names}
            expected = {
                name: repr(value.decode() if isinstance(value, bytes) else value)
                for name, value in values.items()
                if name in original_names or str(value) not in ("b''", "-1", "nan")
            }
            attributes = archive["runs"][row["id"]].attrs
            assert {name: repr(attributes[name]) for name in attributes if name != "checksums"} == expected
            attribute_names.add(frozenset(expected))
    assert len(attribute_names) > 1
