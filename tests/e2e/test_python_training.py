"""fit_model and run_sweep give what the command gives, and their models can be saved and sent."""

import io
import multiprocessing
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, run_symsweep
from sweep_fixtures import make_fault_environment

import symsweep

QUICK = {"model": "QP", "adam": 3, "lbfgs": 0, "broyden": 0, "progress": False}
SMALL = {"budget": "smoke", "train": 40, "test": 20, "hidden": 4}
STEP = 0.125
TIMES = STEP * np.arange(40)
PHASES = TIMES + np.arange(6)[:, None]
ORBITS = np.linspace(1, 0.5, 6)[:, None, None] * np.stack([np.cos(PHASES), -np.sin(PHASES)], axis=-1)


def create_frame(lengths=(40,) * 6):
    parts = [
        pd.DataFrame({"trajectory": index, "t": TIMES[:length], "q": x[:length, 0], "p": x[:length, 1]})
        for index, (x, length) in enumerate(zip(ORBITS, lengths, strict=True))
    ]
    return pd.concat(parts, ignore_index=True)


def fit_with_command(frame):
    frame.to_csv("lab.csv", index=False)
    run_symsweep("run", "data=lab.csv", "model=QP", "adam=3", "lbfgs=0", "broyden=0", "-o", "command.h5")
    return symsweep.load_model("command.h5")


def assert_same_model(actual, expected):
    assert (actual.id, actual.metrics) == (expected.id, expected.metrics)
    np.testing.assert_array_equal(actual.step(ORBITS[0]), expected.step(ORBITS[0]))


@pytest.fixture(autouse=True)
def _check_temporary_files(tmp_path, monkeypatch):
    directory = tmp_path / "temporary"
    directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    yield
    assert not list(directory.iterdir())


def test_every_form_of_data_gives_the_run_of_the_command():
    frame = create_frame()
    expected = fit_with_command(frame)
    parts = [part[["q", "p"]] for _, part in frame.groupby("trajectory")]
    dates = pd.Timestamp("2030-01-01") + pd.to_timedelta(frame.t, unit="s")
    for data, keys in [
        (ORBITS, {"time": STEP}),
        (ORBITS, {"time": TIMES}),
        (ORBITS.T, {"time": TIMES, "axes": "state time trajectory"}),
        (list(ORBITS), {"time": np.float64(STEP)}),
        (list(ORBITS), {"time": [TIMES] * 6}),
        (list(ORBITS[..., ::-1]), {"time": TIMES, "columns": ["p", "q"]}),
        (frame, {}),
        (frame.set_index(["trajectory", "t"]), {}),
        (frame.drop(columns="t"), {"time": STEP}),
        (frame.drop(columns="t"), {"time": frame.t}),
        (frame.assign(t=dates), {}),
        (frame.rename(columns={"t": "clock"}), {"time": "clock"}),
        (frame.set_axis(["a", "b", "c", "d"], axis=1), {"columns": "trajectory t q p"}),
        (parts, {"time": TIMES}),
        ([part.set_axis(TIMES) for part in parts], {}),
        (Path("lab.csv"), {}),
    ]:
        assert_same_model(symsweep.fit_model(data, **keys, **QUICK), expected)


def test_trajectories_may_differ_in_length():
    lengths = (40, 31, 12, 40, 25, 38)
    expected = fit_with_command(create_frame(lengths))
    trajectories = [x[:length] for x, length in zip(ORBITS, lengths, strict=True)]
    for time in (STEP, [TIMES[:length] for length in lengths]):
        assert_same_model(symsweep.fit_model(trajectories, time, **QUICK), expected)


def test_fit_returns_its_own_best_run_from_a_shared_archive():
    keys = QUICK | {"time": STEP, "output": "fits.h5"}
    best = symsweep.fit_model(ORBITS, **keys | {"model": ["linear", "QP"]})
    assert best.name == "linear"
    assert symsweep.fit_model(ORBITS, **keys).name == "QP"
    assert len(symsweep.Archive("fits.h5")) == 2


def test_fit_returns_no_short_run():
    # At this learning rate, further updates increase the error.
    keys = QUICK | {"model": ["QP", "PQ", "QPx2"], "adam": 64, "learning_rate": 1000, "search": "halving"}
    model = symsweep.fit_model(ORBITS, STEP, output="a.h5", **keys)
    with symsweep.Archive("a.h5") as archive:
        assert archive.runs(round=1)
        assert model.id == archive.best().id


def test_step_may_be_a_duration():
    expected = symsweep.fit_model(ORBITS, STEP, **QUICK)
    for step in (pd.Timedelta(seconds=STEP), np.timedelta64(125, "ms")):
        assert_same_model(symsweep.fit_model(ORBITS, step, **QUICK), expected)


def test_frames_with_different_columns_are_rejected():
    frame = create_frame()
    with pytest.raises(ValueError, match=r"DataFrame 1 has the columns .*'v'"):
        symsweep.fit_model([frame, frame.rename(columns={"p": "v"})], **QUICK)


def test_sweep_has_the_ids_and_bits_of_the_command():
    hamiltonian = "p^2/2 + k*q^2/2"
    arguments = [f"hamiltonian={hamiltonian}", "constants.k=1,2.5", "model=Wx2,QP", "seed=0..1"]
    run_symsweep("run", *arguments, *(f"{key}={value}" for key, value in SMALL.items()), "-o", "command.h5")
    expected = symsweep.Archive("command.h5")
    Path("k=1.yaml").write_text(f"hamiltonian: {hamiltonian}\nmodel: [Wx2, QP]\nseed: 7\n")
    keys = SMALL | {"constants": {"k": np.array([1, 2.5])}, "seed": range(2)}
    for actual in (
        symsweep.run_sweep(hamiltonian=hamiltonian, model=["Wx2", "QP"], ranks=2, output="-a b.h5", **keys),
        symsweep.run_sweep("k=1.yaml", threads=2, **keys),
    ):
        assert [run.id for run in actual] == [run.id for run in expected]
        for run in actual:
            np.testing.assert_array_equal(run.arrays["parameters"], expected[run.id].arrays["parameters"])


@pytest.mark.parametrize("ranks", [1, 2])
def test_bad_key_raises_the_message_of_the_program(ranks):
    with pytest.raises(symsweep.SymsweepError) as raised:
        symsweep.run_sweep(system="pendulum", model="QP", learning_rat=1, ranks=ranks, output="a.h5")
    assert str(raised.value) == "command line: unknown key 'learning_rat'; did you mean 'learning_rate'?"
    assert not Path("a.h5").exists()


def test_bad_data_are_rejected_with_their_location():
    damaged = ORBITS.copy()
    damaged[0, 3, 1] = np.inf
    with pytest.raises(symsweep.SymsweepError, match=r" trajectories: 'x', row 4, column 2: inf is not"):
        symsweep.fit_model(damaged, STEP, **QUICK)
    for data, time, message in [
        ([], STEP, "empty list"),
        (ORBITS * 1j, STEP, "complex"),
        ([ORBITS[0].T, ORBITS[1, :30].T], STEP, r"trajectory 1 has the shape \(2, 30\)"),
        ([ORBITS[0], ORBITS[1, :30]], TIMES, r"trajectory 1 has 30 rows, but its time has the shape \(40,\)"),
        ("lab.csv", TIMES, "time can only be a step"),
    ]:
        with pytest.raises(ValueError, match=message):
            symsweep.fit_model(data, time, **QUICK)


def test_failed_run_raises_its_reason():
    with pytest.raises(symsweep.SymsweepError, match=r"^run \w+ .* failed: .*where"):
        symsweep.run_sweep(hamiltonian="p^2 + q^2", where="q > 5", model="QP", **SMALL)


def test_failure_keeps_the_finished_runs_of_a_temporary_archive():
    with pytest.raises(symsweep.SymsweepError) as raised:
        symsweep.run_sweep(hamiltonian="p^2 + q^2", where=["q > 5", "q > 0"], model="QP", **SMALL)
    path = Path(re.search(r"output='(.*)'", raised.value.__notes__[0])[1])
    assert sorted(symsweep.Archive(path).summary().status) == ["failed", "finished"]
    shutil.rmtree(path.parent)


def test_inputs_and_parameters_reach_the_fit_and_its_field():
    stiffnesses, times = np.array([1, 1.3, 1.6, 2, 1.2, 1.8]), 0.1 * np.arange(80)
    frequencies = np.sqrt(stiffnesses)[:, None]
    # These solve q'' = -k q + u for u = a + b t.
    drives = np.cos(np.arange(6))[:, None] + 0.2 * np.sin(np.arange(6))[:, None] * times
    q = np.cos(frequencies * times) + drives / frequencies**2
    p = -frequencies * np.sin(frequencies * times) + np.gradient(drives, times, axis=1) / frequencies**2
    states = np.stack([q, p], axis=-1) + np.random.default_rng(0).normal(0, 1e-3, (6, 80, 2))
    model = symsweep.fit_model(
        states, times, inputs=drives, parameters=stiffnesses, model="hnn:mechanical", hidden=4
    )
    field = model.vector_field(0.4, [0.5, 0.2], inputs=lambda time: time, parameters=1.5)
    np.testing.assert_allclose(field, [0.2, -1.5 * 0.5 + 0.4], atol=0.02)
    with pytest.raises(ValueError, match="1 columns of inputs, but 0"):
        model.vector_field([0.5, 0.2])


def test_default_model_and_formula_are_exact_for_an_oscillator():
    assert symsweep.fit_model(ORBITS, STEP).metrics["relative_mse"] < 1e-15
    model = symsweep.fit_model(ORBITS, STEP, model="formula:2")
    assert (model.formula, model.formula_fit) == ("0.5*q1^2 + 0.5*p1^2", "exact")


@pytest.mark.parametrize("ranks", [1, 2])
def test_interrupt_erases_the_bar_and_keeps_finished_runs(ranks):
    Path("sweep.yaml").write_text("{system: pendulum, model: QP, train: 40, test: 20, lbfgs: 0, broyden: 0}")
    # A shell's background job, which may have started the tests, inherits SIG_IGN for SIGINT.
    script = (
        "import signal, symsweep; signal.signal(signal.SIGINT, signal.default_int_handler); "
        f"symsweep.run_sweep('sweep.yaml', adam=100, seed=range(500), ranks={ranks})"
    )
    master, terminal = pty.openpty()
    environment = make_fault_environment(STEP_DELAY=2000, PYTHONPATH=ROOT / "analysis", TMPDIR=os.getcwd())
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=terminal, env=environment, start_new_session=True
    ) as process:
        os.close(terminal)
        output = b""
        while not (match := re.search(rb"\r\[[# ]+\] ([1-9]\d*)/500 runs done", output)):
            output += os.read(master, 4096)
        os.killpg(process.pid, signal.SIGINT)
        with suppress(OSError):  # A read fails with EIO once the terminal has no writer.
            while chunk := os.read(master, 4096):
                output += chunk
    os.close(master)
    assert process.returncode == -signal.SIGINT
    assert re.search(rb"\r +\r(?s:.*)KeyboardInterrupt", output)
    path = Path(re.search(rb"output='(.*)'", output)[1].decode())
    assert int(match[1]) <= len(symsweep.Archive(path)) < 500
    assert not list(path.parent.glob("*.lease"))


class InterruptedTerminal(io.StringIO):
    """Raises KeyboardInterrupt as soon as it shows a bar."""

    def isatty(self):
        return True

    def flush(self):
        if re.search(r"runs done[^\r\n]*\Z", self.getvalue()):
            raise KeyboardInterrupt


def test_interrupt_while_printing_the_first_bar_erases_it(monkeypatch):
    terminal = InterruptedTerminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    with pytest.raises(KeyboardInterrupt):
        symsweep.run_sweep(system="pendulum", model="QP", adam=1000000, train=20000, test=32, output="a.h5")
    _, bar, erasure, rest = terminal.getvalue().split("\r")
    assert (erasure, rest) == (" " * len(bar), "")


def test_saved_model_is_an_archive_of_one_run():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        model = pool.apply(symsweep.fit_model, (ORBITS, STEP), QUICK)
        np.testing.assert_array_equal(
            pool.apply(model.predict, (ORBITS[2, 0], 2)), model.predict(ORBITS[2, 0], 2)
        )
    expected = fit_with_command(create_frame())
    Path("model.h5").touch()
    for saved in (symsweep.fit_model(ORBITS, STEP, seed=1, **QUICK), model, model):
        saved.save("model.h5")
        assert_same_model(symsweep.load_model("model.h5"), saved)
    (run,), (expected_run,) = symsweep.Archive("model.h5"), symsweep.Archive("command.h5")
    assert run.metrics == expected.metrics
    for group in ("arrays", "dataset", "true_orbits"):
        np.testing.assert_equal(getattr(run, group), getattr(expected_run, group))
    assert run_symsweep("table", "model.h5").stderr == ""
    assert [path.name for path in Path().glob("model.h5*")] == ["model.h5"]


def test_save_replaces_no_sweep_and_no_other_file():
    model = symsweep.fit_model(ORBITS, STEP, seed=[0, 1], output="sweep.h5", **QUICK)
    Path("notes.txt").write_text("notes")
    for name in ("sweep.h5", "notes.txt"):
        content = Path(name).read_bytes()
        with pytest.raises(symsweep.SymsweepError, match=name):
            model.save(name)
        assert Path(name).read_bytes() == content


def test_tables_show_results_and_escape_names():
    model = symsweep.fit_model(ORBITS, STEP, name="<b>x", output="a.h5", **QUICK)
    with symsweep.Archive("a.h5") as archive:
        (run,) = archive
        assert repr(archive) == "<Archive a.h5: 1 run, 1 finished>"
        assert f"test_mse {run['test_mse']:.3g}" in repr(run)
        assert f"test_mse {run['test_mse']:.3g}" in repr(model)
        for item in (model, run, archive):
            table = item._repr_html_()
            assert all(text in table for text in ("&lt;b&gt;x", "test_mse", model.id))
            assert "<b>" not in table
    assert "closed" in repr(archive)
    assert "closed" in repr(run)
