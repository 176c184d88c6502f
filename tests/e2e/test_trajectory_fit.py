"""Fits to trajectories, window_error and predict --along, against the exact motion of an oscillator."""

import io
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

TIMES = 0.15 * np.arange(80)
MASS, DECAY_RATE, NOISE = 2.5, 0.1, 0.01
QUICK_KEYS = ("hidden=2", "rollout_steps=10")


def simulate_motion(q0, v0, stiffness, force_rate=0.0, t=TIMES):
    """Return [rows, 2]: q and p of q'' = -stiffness q - 2 DECAY_RATE q' + force_rate t."""
    velocity = force_rate / stiffness
    offset = -2 * DECAY_RATE * velocity / stiffness
    frequency = np.sqrt(stiffness - DECAY_RATE**2)
    amplitude = q0 - offset - 1j * (v0 - velocity + DECAY_RATE * (q0 - offset)) / frequency
    rate = -DECAY_RATE + 1j * frequency
    free = amplitude * np.exp(rate * t)
    return np.column_stack([free.real + offset + velocity * t, MASS * ((rate * free).real + velocity)])


def write_table(path, columns):
    """Write `columns`, whose values broadcast to [trajectories, rows], with NaN as an empty cell."""
    arrays = np.broadcast_arrays(*columns.values())
    labels = np.indices(arrays[0].shape)[0]
    rows = np.stack([labels, *arrays], -1).reshape(labels.size, -1)
    lines = [",".join("" if np.isnan(value) else repr(value) for value in row) for row in rows.tolist()]
    Path(path).write_text("\n".join([",".join(["trajectory", *columns]), *lines, ""]))


def read_output(process):
    return np.genfromtxt(io.StringIO(process.stdout), delimiter=",", names=True)


def record_motions(has_input, has_parameter):
    random = np.random.default_rng(0)
    stiffness = random.permutation(np.linspace(1, 2, 8)) if has_parameter else np.full(8, 1.5)
    rates = random.uniform(-0.1, 0.1, 8) * has_input
    states = np.array(
        [simulate_motion(*random.uniform(-1, 1, 2), *pair) for pair in zip(stiffness, rates, strict=True)]
    )
    states += NOISE * np.array([1, 3]) * random.normal(size=states.shape)
    columns = {"t": TIMES, "q1": states[..., 0], "p1": states[..., 1]}
    return columns | {"input1": rates[:, None] * TIMES} if has_input else columns, stiffness[:, None]


@pytest.fixture(scope="module")
def archives(tmp_path_factory):
    """Return the directory with a table and an archive of each name, and the log of each run."""
    directory, logs = tmp_path_factory.mktemp("fits"), {}
    for name, has_input, has_parameter, models in (
        ("forced", True, True, "hnn:mechanical,hnn:general"),
        ("parameter", False, True, "hnn:mechanical"),
        ("free", False, False, "hnn:general,linear"),
        ("positions", False, False, "hnn:mechanical,linear"),
    ):
        columns, stiffness = record_motions(has_input, has_parameter)
        columns |= {"parameter1": stiffness} if has_parameter else {}
        if name == "positions":
            del columns["p1"]
        write_table(directory / f"{name}.csv", columns)
        logs[name] = run_symsweep(
            "run", f"data={name}.csv", f"model={models}", *QUICK_KEYS, "-o", f"{name}.h5", cwd=directory
        ).stderr
    return directory, logs


def hide_states(states, warmup_count):
    return np.where(np.arange(len(states))[:, None] < warmup_count, states, np.nan)


@pytest.mark.parametrize("model", ["hnn:mechanical", "hnn:general"])
def test_forecast_follows_inputs_and_parameters(archives, model):
    path, expected = archives[0] / "forced.h5", simulate_motion(0.5, -0.3, 1.4, 0.05)
    table = hide_states(expected, 1)
    write_table(
        "next.csv",
        {
            "t": TIMES + 7,
            "q1": table[None, :, 0],
            "p1": table[:, 1],
            "input1": 0.05 * TIMES,
            "parameter1": 1.4,
        },
    )
    output = read_output(run_symsweep("predict", path, f"model={model}", "--along", "next.csv"))
    assert output.dtype.names == ("orbit", "step", "t", "q1", "p1")
    assert output["t"] == pytest.approx(TIMES + 7)
    actual = np.column_stack([output["q1"], output["p1"]])
    assert actual[0] == pytest.approx(expected[0], abs=1e-8)
    assert np.abs(actual - expected).max(0) == pytest.approx([0, 0], abs=3 * NOISE)
    copy = pickle.loads(pickle.dumps(symsweep.Archive(path).best(model=model).model()))
    assert np.array_equal(copy.predict_along("next.csv").states, actual)
    assert copy.predict_along(table, TIMES, inputs=0.05 * TIMES, parameters=1.4).states == pytest.approx(
        actual, abs=1e-9
    )


def test_run_reports_noise_and_ranks_by_window_error(archives):
    directory, logs = archives
    noise = re.search(r"estimated noise.*q1 (\S+), p1 (\S+)", logs["forced"])
    assert [float(value) for value in noise.groups()] == pytest.approx([NOISE, 3 * NOISE], rel=0.1)
    assert re.search("chosen on .* window_error", logs["free"])
    # Both models can represent this motion, so only the noise remains: its mean magnitude is 0.8 deviations.
    table = np.genfromtxt(directory / "free.csv", delimiter=",", names=True)
    expected = 0.8 * NOISE * np.mean([1 / table["q1"].std(), 3 / table["p1"].std()])
    for run in symsweep.Archive(directory / "free.h5"):
        assert run["window_error"] == pytest.approx(expected, rel=0.25)


@pytest.mark.parametrize(("model", "tolerance"), [("hnn:mechanical", NOISE), ("linear", 10 * NOISE)])
def test_positions_alone_give_a_forecast(archives, model, tolerance):
    expected = simulate_motion(0.5, -0.3, 1.5)[:, :1]
    fitted = symsweep.Archive(archives[0] / "positions.h5").best(model=model).model()
    assert fitted.predict_along(hide_states(expected, 10), TIMES).states == pytest.approx(
        expected, abs=tolerance
    )


def test_interleaved_table_is_smoothed_in_file_order(archives):
    expected = np.array([simulate_motion(0.5, -0.3, 1.5), simulate_motion(-0.2, 0.6, 1.5)])
    noisy = expected + NOISE * np.random.default_rng(1).normal(size=expected.shape)
    noisy[0, 20:30, 1] = noisy[1, 40] = np.nan
    write_table("next.csv", {"t": TIMES, "q1": noisy[..., 0], "p1": noisy[..., 1]})
    header, *lines = Path("next.csv").read_text().splitlines()
    interleaved = "\n".join([header, *np.reshape(lines, (2, -1)).T.ravel()])
    output = read_output(
        run_symsweep(
            "predict", archives[0] / "free.h5", "model=hnn:general", "--along", "-", input=interleaved
        )
    )
    assert np.array_equal(output["orbit"], np.tile([0, 1], len(TIMES)))
    assert np.array_equal(output["step"], np.repeat(np.arange(len(TIMES)), 2))
    assert np.std(output["q1"] - expected[..., 0].T.ravel()) < NOISE / 3


@pytest.mark.parametrize("header", ["", "q1,p1,parameter1\n"])
def test_from_takes_parameter_columns(archives, header):
    states = f"{header}0.5,0,1.2\n0.5,0,1.8\n"
    output = read_output(
        run_symsweep(
            "predict",
            archives[0] / "parameter.h5",
            "--from",
            "-",
            "--steps",
            40,
            "--step",
            0.15,
            input=states,
        )
    )
    expected = np.array([simulate_motion(0.5, 0, stiffness)[:41] for stiffness in (1.2, 1.8)])
    assert output["q1"] == pytest.approx(expected[..., 0].ravel(), abs=NOISE)
    model = symsweep.Archive(archives[0] / "parameter.h5").best().model()
    assert np.array_equal(
        model.predict([[0.5, 0]] * 2, 40, 0.15, parameters=[1.2, 1.8])[..., 0].ravel(), output["q1"]
    )


@pytest.mark.parametrize(("stiffness", "has_warning"), [(1.5, False), (2.5, True)])
def test_predict_warns_of_parameter_outside_training_range(archives, stiffness, has_warning):
    path, message = archives[0] / "parameter.h5", "orbit 1 .* parameter1 is 2.5, and its training range is"
    table = f"trajectory,t,q,p,parameter\n0,0,0.1,0,1.5\n0,1,,,1.5\n1,0,0.1,0,{stiffness}\n1,1,,,{stiffness}"
    for option, text in (("--from", f"0.1,0,1.5\n0.1,0,{stiffness}"), ("--along", table)):
        log = run_symsweep("predict", path, option, "-", input=text).stderr
        assert bool(re.search(message, log)) == ("warning" in log) == has_warning
    model = symsweep.Archive(path).best().model()
    with warnings.catch_warnings(record=True, action="always") as caught:
        model.predict([[0.1, 0]] * 2, parameters=[1.5, stiffness])
    assert [bool(re.search(message, str(item.message))) for item in caught] == [True] * has_warning


def test_inverse_and_jacobian_match_the_exact_motion(archives):
    model = symsweep.Archive(archives[0] / "free.h5").best(model="hnn:general").model()
    start = np.array([0.3, 0.4])
    assert model.step(model.step(start, 0.15), 0.15, inverse=True) == pytest.approx(start, abs=1e-4)
    expected = np.column_stack([simulate_motion(1, 0, 1.5)[1], simulate_motion(0, 1 / MASS, 1.5)[1]])
    assert model.jacobian(start, 0.15) == pytest.approx(expected, abs=0.02)


def test_jacobians_of_many_states_match_differences_of_steps(archives):
    model = symsweep.Archive(archives[0] / "free.h5").best(model="hnn:general").model()
    # The differences fill two tiles and part of a third.
    states = np.random.default_rng(0).uniform(-0.4, 0.4, (23, 2))
    columns = [
        (model.step(states + change, 0.15) - model.step(states - change, 0.15)) / 2e-5
        for change in 1e-5 * np.eye(2)
    ]
    assert model.jacobian(states, 0.15) == pytest.approx(np.stack(columns, axis=-1), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "option", "table", "message"),
    [
        ("forced", "--from", "0,0", "has inputs.*--along"),
        ("positions", "--from", "0,0", "no p columns.*--along"),
        ("parameter", "--from", "q,p\n0,0", "0 parameter columns, but the run has 1"),
        ("parameter", "--along", "t,q,p\n0,0,0\n1,,", "0 parameter columns, but the run has 0 and 1"),
        ("parameter", "--along", "t,q,p,parameter\n0,0,0,1\n1,,,2", "line 3: parameter1 changes"),
        ("parameter", "--along", "t,q,p,parameter\n0,0,0,1\n1,,,", "line 3: an input or a parameter"),
        ("parameter", "--along", "t,q,p,parameter\n0,,,1\n1,0,0,1", "line 2: .* complete state"),
        ("parameter", "--along", "t,q,p,parameter\n0,0,0,1\n0,,,1", "line 3: the time 0"),
        ("positions", "--along", "t,q\n0,0\n1,\n2,", "line 2: .* at least 2 rows"),
        ("positions", "--along", "t,q,p\n0,0,0\n1,,", "2 state columns, but the run has 1 q and 0 p"),
    ],
)
def test_predict_rejects_unsuitable_table(archives, name, option, table, message):
    arguments = archives[0] / f"{name}.h5", "model=hnn:mechanical", option, "-"
    assert re.search(message, run_symsweep("predict", *arguments, input=table, expected_status=2).stderr)


def test_model_of_pairs_needs_along_without_p_columns(archives):
    path = archives[0] / "positions.h5"
    process = run_symsweep("predict", path, "model=linear", "--from", "-", input="0,0", expected_status=2)
    assert re.search("no p columns.*--along", process.stderr)
    model = pickle.loads(pickle.dumps(symsweep.Archive(path).best(model="linear").model()))
    with pytest.raises(symsweep.SymsweepError, match=r"no p columns.*predict_along"):
        model.predict([0, 0], 1)
    expected = simulate_motion(0.5, 0, 1.5)[:30, :1]
    actual = model.predict_along(hide_states(expected, 10), TIMES[:30]).states
    assert actual == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (["system=pendulum", "model=hnn:general"], "needs the key data"),
        (["data=free.csv", "model=hnn:general", "hidden=4x4"], "one width"),
        (["data=forced.csv", "model=QP"], "hnn:mechanical and hnn:general"),
    ],
)
def test_run_rejects_unsuitable_keys(archives, keys, message):
    assert message in run_symsweep("run", *keys, "--dry-run", cwd=archives[0], expected_status=2).stderr


def test_model_with_over_400_weights_matches_the_exact_motion(archives):
    keys = "model=hnn:mechanical", "hidden=66", "iterations=5", "rollout_steps=10"
    run_symsweep("run", f"data={archives[0] / 'free.csv'}", *keys, "-o", "a.h5")
    run = symsweep.Archive("a.h5").best()
    assert run["parameter_count"] > 400
    expected = simulate_motion(0.5, 0, 1.5)
    assert run.model().predict_along(hide_states(expected, 10), TIMES).states == pytest.approx(
        expected, abs=NOISE
    )


def test_window_error_is_independent_of_the_units_of_one_pair():
    columns, _ = record_motions(False, False)
    errors = []
    for scale in (1, 2**-10):
        write_table("a.csv", columns | {f"{x}2": scale * columns[f"{x}1"][::-1] for x in "qp"})
        run_symsweep("run", "data=a.csv", "model=hnn:mechanical", *QUICK_KEYS, "-o", f"{scale}.h5")
        errors.append(symsweep.Archive(f"{scale}.h5").best()["window_error"])
    assert errors[1] == pytest.approx(errors[0], rel=1e-3)


def test_wrapped_angle_in_degrees_keeps_rotating():
    def rotate(speed):
        """Return the degrees of a rotor with viscous friction."""
        return np.degrees(speed * (1 - np.exp(-DECAY_RATE * TIMES)) / DECAY_RATE)

    angles = np.array([rotate(speed) for speed in (2, -3, 4, -1, 1, 3, -2)])
    write_table(
        "rotor.csv",
        {"t": TIMES, "q1": (angles + 0.2 * np.random.default_rng(2).normal(size=angles.shape)) % 360},
    )
    run_symsweep("run", "data=rotor.csv", "model=hnn:mechanical", "angles=q1:360", *QUICK_KEYS, "-o", "a.h5")
    expected = 300 + rotate(2.5)[:, None]
    actual = (
        symsweep.Archive("a.h5").best().model().predict_along(hide_states(expected % 360, 10), TIMES).states
    )
    assert actual == pytest.approx(expected, abs=2)


def test_bits_are_independent_of_ranks_threads_and_rollout_keys(archives):
    keys = f"data={archives[0] / 'forced.csv'}", "model=hnn:mechanical,hnn:general", "hidden=2"
    run_symsweep("run", *keys, "--threads", 2, "-o", "a.h5", ranks=2)
    run_symsweep("run", *keys, "rollout_steps=10", "-o", "a.h5")
    expected = {run.id: run for run in symsweep.Archive(archives[0] / "forced.h5")}
    actual = {run.id: run for run in symsweep.Archive("a.h5")}
    assert actual.keys() == expected.keys()
    for run_id, run in actual.items():
        assert run["window_error"] == expected[run_id]["window_error"]
        for name in ("parameters", "noise", "rollout"):
            assert np.array_equal(run.arrays[name], expected[run_id].arrays[name])


@pytest.mark.parametrize("kind", ["short", "white noise", "constant column"])
def test_degenerate_recording_ends_with_a_chosen_run(kind):
    states = np.random.default_rng(3).normal(size=(1, 80, 2))
    if kind != "white noise":
        states[0] = simulate_motion(0.5, 0, 1.5) * [1, kind == "short"]
    rows = slice(20 if kind == "short" else None)
    write_table("a.csv", {"t": TIMES[rows], "q1": states[:, rows, 0], "p1": states[:, rows, 1]})
    process = run_symsweep("run", "data=a.csv", "model=hnn:mechanical,hnn:general", *QUICK_KEYS, "-o", "a.h5")
    assert "0 failed" in process.stderr and "chosen on" in process.stderr
