"""The model formula recovers a Hamiltonian as text, or says that its library lacks the system."""

import re

import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

SAMPLES = ("train=80", "test=80", "rollout_orbits=2", "rollout_steps=5")
HENON_HEILES = {"q1^2": 0.5, "q2^2": 0.5, "p1^2": 0.5, "p2^2": 0.5, "q1^2*q2": 1, "q2^3": -1 / 3}


def fit_formula(*arguments, path="a.h5"):
    """Run one fit, and return its summary row and the messages of `run`."""
    process = run_symsweep("run", *arguments, "-o", path)
    with symsweep.Archive(path) as archive:
        return archive.summary().iloc[0], process.stderr


def parse_terms(text):
    """Return the coefficient of each term of a printed sum."""
    parts = re.split(r"(?:^| )([+-]?) ?(\d[\d.]*(?:e[+-]\d+)?)\*", text)[1:]
    return {term: float(sign + number) for sign, number, term in zip(*[iter(parts)] * 3, strict=True)}


@pytest.mark.parametrize("task", ["map", "stepped"])
def test_formula_recovers_henon_heiles(task):
    row, messages = fit_formula("system=henon-heiles", "model=formula:3", f"task={task}", *SAMPLES)
    assert parse_terms(row["formula"]) == pytest.approx(HENON_HEILES, abs=1e-10)
    assert (row["formula_fit"], row["parameter_count"]) == ("exact", 6)
    assert row["test_mse"] < 1e-24
    assert row["symplectic_defect"] < 1e-13
    assert f"formula: {row['formula']}\n" in messages
    assert row["formula"] in run_symsweep("table", "a.h5", "--per-seed", "--format", "csv").stdout
    states = np.random.default_rng(0).uniform(-0.3, 0.3, (5, 4))
    with symsweep.Archive("a.h5") as archive:
        model = archive.best().model()
    np.testing.assert_allclose(model.energy(states), model.true_energy(states), atol=1e-12)
    np.testing.assert_allclose(model.step(model.step(states), inverse=True), states, atol=1e-14)


def test_noise_keeps_the_true_terms():
    row, _ = fit_formula("system=henon-heiles", "model=formula:3", "noise=1e-3", *SAMPLES)
    assert parse_terms(row["formula"]) == pytest.approx(HENON_HEILES, abs=0.01)
    assert row["formula_fit"] == "noise"


@pytest.mark.parametrize("noise", [0, 1e-4])
def test_missing_term_is_reported(noise):
    row, messages = fit_formula("system=pendulum", "model=formula:4", f"noise={noise}", *SAMPLES)
    assert row["formula_fit"] == "approximate"
    assert "the library does not contain this system" in messages


@pytest.mark.parametrize(
    ("system", "library", "expected"),
    [
        (
            ("hamiltonian=p^2/2e-26 + 5*q^2 + 1e20*q^4", "q_box=1e-10", "p_box=3e-23", "time=2e-14"),
            ("model=formula:4",),
            {"p1^2": 5e25, "q1^2": 5, "q1^4": 1e20},
        ),
        (
            ("hamiltonian=p^2/2 + (q - 5000)^4", "q_box=4999:5001"),
            ("model=formula:4",),
            {"p1^2": 0.5, "(q1 - 5000)^4": 1},
        ),
        (
            ("hamiltonian=p^2/2 - 3*cos(q)", "q_box=0:3", "task=stepped"),
            ("model=formula:2:trig",),
            {"p1^2": 0.5, "cos(q1)": -3},
        ),
        (
            ("hamiltonian=(p1^2 + p2^2)/2 - 2/sqrt(q1^2 + q2^2 + e)", "constants.e=0.5"),
            ("model=formula:2", "terms.a=r = sqrt(q1^2 + q2^2 + e); 1/r", "terms.b=exp(q1)"),
            {"p1^2": 0.5, "p2^2": 0.5, "(1/sqrt(q1^2 + q2^2 + 0.5))": -2},
        ),
    ],
)
def test_formula_is_a_hamiltonian_in_the_users_units(system, library, expected):
    row, _ = fit_formula(*system, *library, *SAMPLES)
    assert parse_terms(row["formula"]) == pytest.approx(expected, rel=1e-8)
    assert row["formula_fit"] == "exact"
    fit_formula(f"hamiltonian={row['formula']}", *system[1:], "model=linear", *SAMPLES, path="b.h5")
    with symsweep.Archive("a.h5") as original, symsweep.Archive("b.h5") as recovered:
        np.testing.assert_allclose(
            recovered.best().dataset["test_y"], original.best().dataset["test_y"], 1e-7
        )


def test_noise_that_ignores_the_scales_adds_no_term():
    system = ("hamiltonian=p^2/2000 + 500*q^2 + 250*q^4", "p_box=1000", "noise=1e-3")
    row, _ = fit_formula(*system, "model=formula:4", *SAMPLES)
    assert parse_terms(row["formula"]) == pytest.approx({"p1^2": 5e-4, "q1^2": 500, "q1^4": 250}, rel=1e-4)
    assert row["formula_fit"] == "noise"


@pytest.mark.parametrize(
    "system", [("system=toda:4",), ("hamiltonian=sum(p[i]^2/2 + exp(q[i] - q[i + 1]))", "constants.n=4")]
)
def test_lattice_formula_applies_to_another_ring(system):
    row, _ = fit_formula(*system, "model=formula:2:lattice", "terms.b=sum(exp(q[i] - q[i + 1]))", *SAMPLES)
    assert parse_terms(row["formula"][4:-1]) == pytest.approx({"p[i]^2": 0.5, "exp(q[i] - q[i + 1])": 1})
    keys = (f"hamiltonian={row['formula']}", "constants.n=9", f"time={row['time']}")
    fit_formula(*keys, "model=linear", *SAMPLES, path="b.h5")
    with symsweep.Archive("b.h5") as archive:
        dataset = dict(archive.best().dataset)
    np.savetxt("states.csv", dataset["test_x"], delimiter=",")
    output = run_symsweep("predict", "a.h5", "--sites", 9, "--from", "states.csv", "--steps", 1).stdout
    actual = np.loadtxt(output.splitlines(), delimiter=",", skiprows=1)[1::2, 3:]
    np.testing.assert_allclose(actual, dataset["test_y"], atol=1e-9)


def test_terms_enter_only_the_ids_of_formulas():
    sweep = ("run", "system=pendulum", "model=formula:2,linear", *SAMPLES, "-o", "a.h5")
    run_symsweep(*sweep, "terms.a=cos(q)", "terms.b=q^4")
    run_symsweep(*sweep, "terms.b=q**4", "terms.a=COS(q)")
    run_symsweep(*sweep, "terms.a=cos(q)", "rollout_step=0.5")
    with symsweep.Archive("a.h5") as archive:
        rows = archive.summary().sort_values("terms")
    assert list(rows["terms"]) == ["", "a = cos(q)", "a = cos(q); b = q^4"]
    assert list(rows["formula_fit"]) == ["", "exact", "exact"]


@pytest.mark.parametrize(
    ("model", "expected"), [("formula:2", "constants.m"), ("linear", "constants.k, constants.m, terms.a")]
)
def test_constant_of_a_term_applies_only_to_formulas(model, expected):
    keys = ("system=pendulum", f"model={model}", "terms.a=cos(k*q)", "constants.k=1", "constants.m=2")
    _, messages = fit_formula(*keys, *SAMPLES)
    assert f"applies to none of these runs: {expected}\n" in messages


def test_command_of_the_chosen_run_includes_the_constants_of_its_terms():
    keys = ("system=pendulum", "model=formula:2,formula:3", "terms.a=cos(k*q)", "constants.k=1")
    _, messages = fit_formula(*keys, "search=halving", *SAMPLES)
    assert re.search(r"train it alone with: .* constants\.k=1 ", messages)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("system=nls:6", "model=formula:5"), "6187 terms; the limit is 2000"),
        (("system=nls:1000", "model=formula:16"), "the limit is 2000"),
        (("system=tao", "model=formula"), "formula:DEGREE"),
        (("system=tao", "model=formula:4:trigg"), "trig"),
        (("system=tao", "model=formula:2", "terms.a=exp(q2)"), "there is no 'q2'"),
        (("system=tao", "model=formula:2", "terms.a=exp(2)"), "depends on none of q and p"),
        (("system=nls:3", "model=formula:2:lattice", "terms.a=sum(q1*q[i])"), "the same at every site"),
    ],
)
def test_invalid_library_is_rejected(arguments, message):
    assert message in run_symsweep("run", *arguments, "-o", "a.h5", expected_status=2).stderr


def test_term_that_is_undefined_on_the_samples_fails_the_run():
    arguments = ("system=tao", "model=formula:2", "terms.a=sqrt(q)", *SAMPLES, "-o", "a.h5")
    assert "term sqrt(q) is not finite" in run_symsweep("run", *arguments, expected_status=1).stderr
