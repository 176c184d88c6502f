"""Splittings, lattice models on other numbers of sites, and the keys `symmetry` and `weight_decay`."""

import io
import pickle

import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

pytestmark = pytest.mark.filterwarnings("ignore::symsweep.ExtrapolationWarning")

QUICK = "train=80 test=80 rollout_orbits=0"
FIT = f"{QUICK} adam=100 lbfgs=100"
TINY = f"{QUICK} adam=3 lbfgs=0"


def train_run(keys, path="run.h5"):
    """Return the test error, the model and the parameters of the one run that `keys` describe."""
    run_symsweep("run", *keys.split(), "-o", path)
    with symsweep.Archive(path) as archive:
        (run,) = archive
        return run["test_mse"], run.model(), run.parameters


def advance_nls(states, duration=0.5, substep_count=400):
    """The true map of `nls` on any number of sites, by the classical Runge-Kutta method."""

    def compute_field(z):
        return -1j * (2 * z - np.roll(z, 1, -1) - np.roll(z, -1, -1) + abs(z) ** 2 * z)

    q, p = np.split(states, 2, axis=-1)
    z, h = q + 1j * p, duration / substep_count
    for _ in range(substep_count):
        k1 = compute_field(z)
        k2 = compute_field(z + h / 2 * k1)
        k3 = compute_field(z + h / 2 * k2)
        z = z + h / 6 * (k1 + 2 * k2 + 2 * k3 + compute_field(z + h * k3))
    return np.concatenate([z.real, z.imag], axis=-1)


def draw_states(count, site_count, half_width=0.5):
    return np.random.default_rng(site_count).uniform(-half_width, half_width, (count, 2 * site_count))


def predict_with_command(states, *arguments):
    np.savetxt("states.txt", states)
    output = run_symsweep("predict", "run.h5", "--from", "states.txt", *arguments).stdout
    return np.loadtxt(io.StringIO(output), delimiter=",", skiprows=1)[1::2, 3:], output.split()[0]


# On three sites, the neighbours at distances 1 and 2 coincide.
@pytest.mark.parametrize("trained_site_count", [3, 5])
def test_splitting_predicts_other_rings(trained_site_count):
    test_mse, model, _ = train_run(f"system=nls:{trained_site_count} model=split:KN:4:2 time=0.5 {FIT}")
    assert test_mse < 1e-8
    for site_count in (1, 2, 3, 40):
        states = draw_states(4, site_count)
        actual, header = predict_with_command(states, "--sites", site_count)
        assert header.endswith(f",p{site_count}")
        np.testing.assert_allclose(actual, advance_nls(states), atol=1e-3)
        resized = pickle.loads(pickle.dumps(model.resize(site_count)))
        assert (resized.dimension, resized.has_true_map) == (2 * site_count, site_count == trained_site_count)
        np.testing.assert_array_equal(resized.step(states), actual)


def test_splitting_recovers_recorded_lattice_in_any_units():
    def convert_units(states):
        q, p = np.split(states, 2, axis=-1)
        return np.concatenate([1000 * q + 300, 0.02 * p - 0.01], axis=-1)

    orbits = [draw_states(12, 4, half_width=0.7)]
    for _ in range(9):
        orbits.append(advance_nls(orbits[-1], duration=0.2, substep_count=100))
    rows = [[j, 7 * k, *convert_units(orbits[k][j])] for j in range(12) for k in range(10)]
    header = "trajectory,t,q1,q2,q3,q4,p1,p2,p3,p4"
    np.savetxt("ring.csv", rows, delimiter=",", header=header, comments="")
    run_symsweep("run", "data=ring.csv", "model=split:KN:4:1", "adam=300", "lbfgs=300", "-o", "run.h5")
    states = draw_states(4, 30)
    actual, _ = predict_with_command(convert_units(states), "--sites", 30)
    error = (actual - convert_units(advance_nls(states, duration=0.2))) / np.repeat([1000, 0.02], 30)
    assert abs(error).max() < 1e-4


def test_resized_model_maps_periodic_state_like_the_original():
    def repeat_ring(states):
        return np.hstack([np.tile(half, 3) for half in np.split(states, 2, axis=-1)])

    _, model, _ = train_run(f"system=fput:5 model=BVNUK task=stepped symmetry=reversible {TINY}")
    states, resized = draw_states(3, 5), model.resize(15)
    np.testing.assert_allclose(resized.step(repeat_ring(states)), repeat_ring(model.step(states)), atol=1e-14)
    np.testing.assert_allclose(resized.energy(repeat_ring(states)), 3 * model.energy(states), atol=1e-13)
    np.testing.assert_array_equal(resized.resize(5).step(states), model.step(states))


@pytest.mark.parametrize(
    ("model", "site_count", "expected"),
    [
        ("KL", "4", "KL is not a lattice model"),
        ("conj:VN:T", "4", "not a lattice model"),
        *(("KN", site_count, "from 1 to 1000") for site_count in ("0", "1001", "2.5", "-3", "many")),
        ("KN", "5", "10"),
    ],
)
def test_predict_rejects_invalid_sites(model, site_count, expected):
    train_run(f"system=nls:2 model={model} {TINY}")
    np.savetxt("states.txt", draw_states(1, 4))
    arguments = ("predict", "run.h5", "--from", "states.txt", "--sites", site_count)
    assert expected in run_symsweep(*arguments, expected_status=2).stderr


def test_trained_models_are_symplectic_and_invertible():
    models = "model=BVN,Rx4,split:UN:2:2,r-sympnet:4:3,p-sympnet:4:3"
    run_symsweep("run", "system=fput:4", models, "symmetry=none,reversible", *FIT.split(), "-o", "run.h5")
    with symsweep.Archive("run.h5") as archive:
        assert len(archive) == 10
        for run in archive:
            assert run["relative_mse"] < 0.9
            assert run["symplectic_defect"] < 1e-12
            model, states = run.model(), run.dataset["train_x"][:5]
            np.testing.assert_allclose(model.step(model.step(states), inverse=True), states, atol=1e-12)


def test_lattice_splitting_has_its_own_default_hidden_sizes():
    models = "model=split:BN:2:1,split:QN:2:1,BN"
    run_symsweep("run", "system=fput:4", models, *TINY.split(), "-o", "run.h5")
    with symsweep.Archive("run.h5") as archive:
        actual = {run["model"]: run["hidden"] for run in archive}
    assert actual == {"split:BN:2:1": "8", "split:QN:2:1": "40x20", "BN": "40x20"}


@pytest.mark.parametrize("source", ["hamiltonian=p^2/2+q^4 p_box=0.2:1.5", "data=rotor.csv"])
def test_reversible_model_is_reversible_in_the_users_units(source):
    t = np.arange(80) / 10
    np.savetxt("rotor.csv", np.c_[t, np.sin(t), 2 + np.cos(t)], delimiter=",", header="t,q,p", comments="")
    _, model, _ = train_run(f"{source} model=QPS symmetry=reversible adam=20 lbfgs=0")
    states = draw_states(5, 1)
    np.testing.assert_allclose(model.step(model.step(states) * [1, -1]) * [1, -1], states, atol=1e-12)


def test_reversible_rejects_layer_without_explicit_inverse():
    arguments = ("run", "system=pendulum", "model=QF", "symmetry=reversible", "-o", "run.h5")
    assert "layer F has no explicit inverse" in run_symsweep(*arguments, expected_status=2).stderr


def test_weight_decay_changes_the_gradient_but_not_the_stored_loss():
    keys = f"system=pendulum model=R {QUICK} lbfgs=0 learning_rate=0.001"
    *_, initial = train_run(f"{keys} adam=0", "initial.h5")
    *_, decayed = train_run(f"{keys} adam=1 weight_decay=1e9", "decayed.h5")
    train_run(f"{keys} adam=1 weight_decay=0", "plain.h5")
    # The decay dominates the gradient, and Adam's first step has the size of its learning rate.
    for name, values in initial.items():
        np.testing.assert_allclose(decayed[name], values - 0.001 * np.sign(values), atol=1e-7)
    with symsweep.Archive("decayed.h5") as first, symsweep.Archive("plain.h5") as second:
        assert first.best().loss[0] == second.best().loss[0]
