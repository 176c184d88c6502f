"""On a recording, formula recovers the equations of motion, with friction, inputs and parameters."""

from pathlib import Path

import numpy as np
import pytest
from conftest import run_symsweep
from test_formula import fit_formula, parse_terms

import symsweep

DUFFING = {"q1": -1, "p1": -0.1, "q1^3": -0.5}
TRAJECTORY_COUNT = 10
ROW_COUNT = 81
SUBSTEP_COUNT = 20


def accelerate_duffing(q, v, *_):
    return -q - 0.5 * q**3 - 0.1 * v


def simulate_table(accelerate, n=1, step=0.15, box=1.5, seed=0):
    """Return [trajectory, row, column] with the columns trajectory, t, q, v, input and parameter."""
    random = np.random.default_rng(seed)
    x = random.uniform(-box, box, (TRAJECTORY_COUNT, 2 * n))
    inputs = random.normal(0, 0.5, (ROW_COUNT + 1, TRAJECTORY_COUNT, 1))
    parameter = np.linspace(0.5, 2, TRAJECTORY_COUNT)[:, None]
    labels, h, rows = np.arange(TRAJECTORY_COUNT)[:, None], step / SUBSTEP_COUNT, []

    def evaluate_field(x, row, substep):
        u = inputs[row] + substep / SUBSTEP_COUNT * (inputs[row + 1] - inputs[row])
        return np.hstack([x[:, n:], accelerate(x[:, :n], x[:, n:], u, parameter)])

    for row in range(ROW_COUNT):
        rows.append(np.hstack([labels, 0 * labels + row * step, x, inputs[row], parameter]))
        for k in range(SUBSTEP_COUNT):
            k1 = evaluate_field(x, row, k)
            k2 = evaluate_field(x + h / 2 * k1, row, k + 0.5)
            k3 = evaluate_field(x + h / 2 * k2, row, k + 0.5)
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + evaluate_field(x + h * k3, row, k + 1))
    return np.stack(rows, 1)


def write_recording(table, columns="q1 p1 _ _", noise=0.01):
    """Write data.csv with noisy states, and without the columns named _."""
    table = table.copy()
    states = table[..., 2:-2]
    states += noise * states.std((0, 1)) * np.random.default_rng(1).normal(size=states.shape)
    names = np.array(["trajectory", "t", *columns.split()])
    rows = table.reshape(-1, len(names))[:, names != "_"]
    np.savetxt("data.csv", rows, "%.17g", ",", header=",".join(names[names != "_"]), comments="")


def parse_equations(text):
    return {name: parse_terms(terms) for name, terms in (part.split(" = ") for part in text.split("; "))}


def assert_equations(row, force, tolerance=0.03):
    actual = parse_equations(row["equations"])
    assert actual == {"dq1/dt": {"p1": pytest.approx(1)}, "dp1/dt": pytest.approx(force, rel=tolerance)}


@pytest.mark.parametrize(("columns", "step"), [("q1 p1 _ _", 0.15), ("q1 _ _ _", 0.15), ("q1 p1 _ _", 0.9)])
def test_friction_is_recovered_and_predicts_new_orbits(columns, step):
    write_recording(simulate_table(accelerate_duffing, step=step)[:, : round(12 / step)], columns)
    row, messages = fit_formula("data=data.csv", "model=formula:4")
    assert_equations(row, DUFFING)
    assert (row["formula"], row["formula_fit"]) == (row["equations"], "noise")
    assert f"equations: {row['equations']}\n" in messages
    expected = simulate_table(accelerate_duffing, step=step, box=1, seed=2)[0, : round(12 / step), 1:4]
    states = [f"{q},{p}" if k < 10 else "," for k, (_, q, p) in enumerate(expected)]
    lines = ["t,q1,p1", *(f"{t},{state}" for t, state in zip(expected[:, 0], states, strict=True))]
    Path("next.csv").write_text(
        "".join((line if "p1" in columns else line.rpartition(",")[0]) + "\n" for line in lines)
    )
    output = run_symsweep("predict", "a.h5", "--along", "next.csv").stdout
    actual = np.loadtxt(output.splitlines(), delimiter=",", skiprows=1)[:, 3]
    np.testing.assert_allclose(actual, expected[:, 1], atol=0.01)


def test_inputs_parameters_and_typed_forces_are_recovered():
    table = simulate_table(lambda q, v, u, c: -c * q - 0.2 * v * abs(v) + 0.7 * u)
    write_recording(table, "q1 p1 input1 parameter1")
    row, _ = fit_formula("data=data.csv", "model=formula:3", "terms.drag=p*abs(p)", "terms.a=tanh(input)")
    assert_equations(row, {"q1*parameter1": -1, "p1*abs(p1)": -0.2, "input1": 0.7})


def test_angle_in_degrees_enters_by_its_sine():
    table = simulate_table(lambda q, v, *_: -np.sin(q) - 0.05 * v, box=3)
    table[..., 2:4] = np.degrees(table[..., 2:4])
    write_recording(table, noise=0.002)
    row, _ = fit_formula("data=data.csv", "model=formula:2", "angles=q1:360")
    assert_equations(row, {"sin(0.0174532925199*q1)": -180 / np.pi, "p1": -0.05})


def test_conservative_recording_gives_a_hamiltonian_in_its_units():
    table = simulate_table(lambda q, *_: -q - 0.5 * q**3)
    table[..., 1:4] *= [1e-3, 1e-6, 4e-9]  # The mass is 4e-6.
    write_recording(table)
    row, _ = fit_formula("data=data.csv", "model=formula:4")
    assert parse_terms(row["formula"]) == pytest.approx({"p1^2": 1.25e5, "q1^2": 2, "q1^4": 5e11}, rel=0.01)
    actual = parse_equations(row["equations"])
    assert actual["dp1/dt"] == pytest.approx({"q1": -4, "q1^3": -2e12}, rel=0.01)


def test_clean_recording_is_exact():
    write_recording(simulate_table(accelerate_duffing, step=0.05)[:, :32], noise=0)
    row, _ = fit_formula("data=data.csv", "model=formula:4")
    assert_equations(row, DUFFING, 1e-9)
    assert row["formula_fit"] == "exact"
    assert row["test_mse"] < 1e-22


def test_missing_force_is_reported():
    write_recording(simulate_table(lambda q, v, *_: -np.tanh(2 * q) - 0.1 * v))
    row, messages = fit_formula("data=data.csv", "model=formula:4")
    assert row["formula_fit"] == "approximate"
    assert "the library does not contain this system" in messages


def test_noisy_lattice_applies_to_another_ring():
    def accelerate_ring(q, *_):
        return np.roll(q, 1, 1) + np.roll(q, -1, 1) - 2 * q - q**3

    write_recording(
        simulate_table(accelerate_ring, n=3, box=1)[:6, :32], "q1 q2 q3 p1 p2 p3 _ _", noise=0.005
    )
    row, _ = fit_formula("data=data.csv", "model=formula:4:lattice")
    expected_terms = {"p[i]^2": 0.5, "q[i]^2": 1, "q[i]*q[i + 1]": -1, "q[i]^4": 0.25}
    assert parse_terms(row["formula"][4:-1]) == pytest.approx(expected_terms, rel=0.01)
    expected = simulate_table(accelerate_ring, n=5, box=0.7)[:, :2, 2:-2]
    with symsweep.Archive("a.h5") as archive:
        actual = archive.best().model().resize(5).step(expected[:, 0])
    np.testing.assert_allclose(actual, expected[:, 1], atol=1e-3)


def test_library_with_forces_has_the_same_limit():
    write_recording(simulate_table(accelerate_duffing), "q1 p1 input1 parameter1")
    arguments = ("run", "data=data.csv", "-o", "a.h5")
    assert "the limit is 2000" in run_symsweep(*arguments, "model=formula:14", expected_status=2).stderr
    process = run_symsweep(*arguments, "model=formula:2", "terms.a=input2*q", expected_status=2)
    assert "unknown name 'input2'" in process.stderr
