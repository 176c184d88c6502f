"""Array files that NumPy and h5py write give the same recording as the reference layout, or a clear error."""

import re
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

STEP = 0.125
TIMES = STEP * np.arange(48)
AMPLITUDES = np.array([0.25, -1.0, 0.5, 1.5, -0.75, 1.25])[:, None]
# The shape is [trajectory, time, state]. The values are exact in float32.
STATES = np.round(1024 * np.stack([AMPLITUDES * np.cos(TIMES), -AMPLITUDES * np.sin(TIMES)], axis=-1))
TABLE = np.column_stack([np.repeat(np.arange(6), 48), np.tile(TIMES, 6), STATES.reshape(-1, 2)])
TIME_MATRIX = TIMES + np.arange(6)[:, None] ** 2


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def write_matlab(path, **arrays):
    """Write the layout of MATLAB's save -v7.3: a user block, reversed axes and the attribute MATLAB_class."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.atleast_2d(array).T
            file[name].attrs["MATLAB_class"] = np.bytes_("double")


def write_npz(path, **arrays):
    with open(path, "wb") as file:
        np.savez_compressed(file, **arrays)


def write_fortran_npz(path, **arrays):
    with open(path, "wb") as file:
        np.savez(file, **{name: np.array(array, order="F") for name, array in arrays.items()})


def write_npy(path, array):
    with open(path, "wb") as file:
        np.save(file, array)


def plan_run(path, *keys, expected_status=0):
    return run_symsweep(
        "run", f"data={path}", "model=QP", *keys, "--dry-run", expected_status=expected_status
    )


def read_run_id(path, *keys):
    """Return the run's id, which depends on the recording's content."""
    return re.search(r"\b[0-9a-f]{16}\b", plan_run(path, *keys).stdout).group()


def read_reference_id(states, times=TIMES):
    rows = [[k, t, *x] for k, orbit in enumerate(states) for t, x in zip(times, orbit, strict=True)]
    np.savetxt("reference.csv", rows, delimiter=",", header="trajectory,t,q,p", comments="")
    return read_run_id("reference.csv")


def pad_with_nan(array):
    return np.concatenate([array, np.full_like(array[:, :3], np.nan)], axis=1)


@pytest.mark.parametrize("write_arrays", [write_hdf5, write_matlab, write_npz, write_fortran_npz])
def test_array_layouts_equal_text_table(write_arrays):
    batch_id, single_id = read_reference_id(STATES), read_reference_id(STATES[:1])
    cases = [
        ({"x": STATES, "t": TIMES}, [], batch_id),
        ({"x": STATES, "t": STEP}, [], batch_id),
        ({"x": STATES}, [f"time={STEP}"], batch_id),
        ({"x": pad_with_nan(STATES), "t": pad_with_nan(TIME_MATRIX)}, [], batch_id),
        ({"x": STATES[..., ::-1], "t": TIMES}, ["columns=p q"], batch_id),
        ({"x": STATES.transpose(1, 0, 2), "t": TIMES}, [], batch_id),
        ({"x": STATES.transpose(1, 0, 2), "t": TIME_MATRIX.T}, ["axes=time trajectory state"], batch_id),
        ({"x": STATES.T, "t": TIMES}, ["axes=state time trajectory"], batch_id),
        ({"table": TABLE}, ["columns=trajectory t q p"], batch_id),
        ({"table": TABLE.T}, ["columns=trajectory t q p"], batch_id),
        ({"x": STATES[0].T, "t": TIMES}, [], single_id),
        ({"x": STATES[0, :-1], "y": STATES[0, 1:], "t": STEP}, [], single_id),
    ]
    for index, (arrays, keys, expected) in enumerate(cases):
        write_arrays("input", **arrays)
        assert read_run_id("input", *keys) == expected, index


def test_npy_dtypes_give_same_values():
    expected = read_reference_id(STATES)
    for dtype in ["<f8", ">f8", "<f4", ">f4", "<i2", ">i4", "<i8"]:
        write_npy("x.npy", STATES.astype(dtype))
        assert read_run_id("x.npy", f"time={STEP}") == expected, dtype


@pytest.mark.parametrize("write_arrays", [write_hdf5, write_npz])
def test_integer_clock_beyond_double_precision_is_exact(write_arrays):
    nanoseconds = 1000 * np.arange(48)
    write_arrays("input", x=STATES, t=17 * 10**17 + nanoseconds)
    assert read_run_id("input") == read_reference_id(STATES, nanoseconds)


@pytest.mark.parametrize("step", [0.04, 1 / 30])
def test_equal_steps_match_single_step(step):
    write_hdf5("times.h5", x=STATES, t=3 + step * np.arange(48))
    write_hdf5("step.h5", x=STATES, t=step)
    assert read_run_id("times.h5") == read_run_id("step.h5")


def test_ambiguous_or_invalid_arrays_are_rejected():
    infinite = STATES.copy()
    infinite[0, 3, 1] = np.inf
    cases = [
        (
            {"x": STATES.transpose(1, 0, 2), "t": STEP},
            [],
            r"\[48, 6, 2\] is far smoother.*'time trajectory state'",
        ),
        ({"x": STATES.transpose(0, 2, 1), "t": STEP}, [], "far smoother.*'trajectory state time'"),
        ({"x": STATES.transpose(1, 2, 0), "t": STEP}, [], "far smoother along axis 1"),
        ({"x": STATES[..., 0], "t": STEP}, [], "axes='state time'.*axes='time state'"),
        (
            {"x": STATES.transpose(0, 2, 1), "t": TIMES},
            [],
            "'trajectory state time' or .*'state trajectory time'",
        ),
        ({"x": STATES, "t": STEP}, ["axes=time state"], "axes: expected"),
        ({"x": STATES, "t": STEP}, ["axes=time time state"], "time is given twice"),
        ({"x": STATES, "t": TIMES[1:]}, [], "'t' has 47 entries"),
        ({"x": STATES}, [], "no array 't'.*the key time"),
        ({"q": STATES, "p": STATES}, [], "expected x and t"),
        ({"x": infinite, "t": STEP}, [], "'x', row 4, column 2: inf"),
        ({"x": STATES + 1j, "t": STEP}, [], "unsupported dtype '<c16'"),
    ]
    for arrays, keys, expected in cases:
        write_npz("input", **arrays)
        assert re.search(expected, plan_run("input", *keys, expected_status=2).stderr)


def test_ensemble_of_similar_trajectories_is_not_ambiguous():
    noise = np.random.default_rng(0).normal(size=(100, 48, 2))
    write_hdf5("repeats.h5", x=STATES[0] + noise, t=STEP)
    write_hdf5("sorted.h5", x=STATES[0] * np.linspace(1, 1.01, 20)[:, None, None], t=STEP)
    assert "100 trajectories" in plan_run("repeats.h5").stderr
    assert "20 trajectories" in plan_run("sorted.h5").stderr


def test_unsupported_format_error_names_format_and_conversion():
    with h5py.File("lzf.h5", "w") as file:
        file.create_dataset("x", data=STATES, compression="lzf")
        file["t"] = STEP
    Path("v5.mat").write_bytes(b"MATLAB 5.0 MAT-file".ljust(128, b"\0"))
    with zipfile.ZipFile("book.xlsx", "w") as file:
        file.writestr("xl/workbook.xml", "")
    write_fortran_npz("corrupt.npz", x=STATES, t=STEP)
    content = bytearray(Path("corrupt.npz").read_bytes())
    content[1000] ^= 1
    Path("corrupt.npz").write_bytes(content)
    for path, expected in [
        ("lzf.h5", "LZF.*gzip"),
        ("v5.mat", "MATLAB v5.*-v7.3"),
        ("book.xlsx", "workbook.*CSV"),
        ("corrupt.npz", "corrupt$"),
    ]:
        assert re.search(expected, plan_run(path, expected_status=2).stderr)


def test_summary_is_printed_before_training_and_angles_are_stored():
    time = 0.1 * np.arange(100)
    table = np.column_stack([time, 40 * time * 5 % 360, np.cos(time), time])
    np.savetxt("rotor.csv", table, delimiter=",", header="time_s,q_deg,p,note", comments="")
    summary = run_symsweep("run", "data=rotor.csv", "model=QP", "adam=1", "lbfgs=0", "-o", "a.h5").stderr
    for expected in [
        "rotor.csv: n = 1, 1 trajectory, 100 rows",
        "columns: 'time_s' as t, 'q_deg' as q, p, 'note' skipped",
        "step: 0.1\n",
        "q1 with period 360; 5 jumps unwrapped",
        "split: ",
    ]:
        assert expected in summary.partition("trained 1 run")[0]
    assert [run["angles"] for run in symsweep.Archive("a.h5")] == ["q1:360"]


def test_each_time_value_is_a_step_of_file_without_clock():
    write_npy("x.npy", STATES)
    assert re.findall(r"step: (\S+)", plan_run("x.npy", "time=0.5,2", "seed=0,1").stderr) == ["0.5", "2"]


def test_path_may_contain_commas_or_start_at_home(monkeypatch):
    write_hdf5("swing 2, heavy.h5", x=STATES, t=STEP)
    write_hdf5("light.h5", x=2 * STATES, t=STEP)
    summary = plan_run("swing 2, heavy.h5,light.h5").stderr
    assert "swing 2, heavy.h5: n = 1" in summary
    assert "light.h5: n = 1" in summary
    monkeypatch.setenv("HOME", str(Path.cwd()))
    Path("sweeps").mkdir()
    Path("sweeps/home.yaml").write_text("data: ~/light.h5\nmodel: QP\n")
    assert read_run_id("light.h5") in run_symsweep("run", "sweeps/home.yaml", "--dry-run").stdout


def test_odd_dimension_trains_only_models_without_pairs():
    decay = np.exp(-TIMES / 4) * AMPLITUDES
    write_hdf5("odd.h5", x=np.dstack([STATES / 1024, decay]), t=STEP)
    run_symsweep("run", "data=odd.h5", "model=node", "adam=300", "lbfgs=50", "-o", "a.h5")
    (run,) = symsweep.Archive("a.h5")
    assert run["dimension"] == 3
    assert run["relative_mse"] < 1e-3
    for model in ["QP", "hnn"]:
        assert (
            "even"
            in run_symsweep("run", "data=odd.h5", f"model={model}", "--dry-run", expected_status=2).stderr
        )


def test_model_without_inputs_rejects_input_column():
    write_npy("table.npy", TABLE)
    assert re.search(
        "input columns.* _ ", plan_run("table.npy", "columns=trajectory t q input", expected_status=2).stderr
    )
