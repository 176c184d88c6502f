"""Compares each metric with a NumPy computation on the stored arrays."""

import json

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

SWEEP = """
adam: 30
lbfgs: 0
train: 80
test: 70
orbits: 8
points: 10
hidden: 6x4
rollout_orbits: 4
rollout_steps: 6
grids:
  - {system: "nls:3", model: [TLQP, "conj:QP:T"], task: stepped}
  - {system: "nls:3", model: [hnn, latent, node]}
  - {system: "nls:3", model: F}
  - {hamiltonian: "(p1^2 + p2^2)/2 + (q1^2 + q2^2)^2", invariants: {L: q1*p2 - q2*p1}, model: QP}
"""


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("metrics")
    (directory / "s.yaml").write_text(SWEEP)
    run_symsweep("run", directory / "s.yaml", "-o", directory / "a.h5")
    return symsweep.Archive(directory / "a.h5")


def compute_wave_function(states):
    return states[..., :3] + 1j * states[..., 3:]


def compute_mass(states):
    return np.sum(abs(compute_wave_function(states)) ** 2, axis=-1)


def compute_energy(states):
    psi = compute_wave_function(states)
    return np.sum(abs(np.roll(psi, 1, axis=-1) - psi) ** 2 / 2 + abs(psi) ** 4 / 4, axis=-1)


def compute_drift(run, compute_invariant):
    values, standard_deviation = (
        compute_invariant(run.rollout),
        compute_invariant(run.dataset["test_x"]).std(),
    )
    return np.median(
        abs(values - values[:, :1]).max(axis=1) / np.maximum(abs(values[:, 0]), standard_deviation)
    )


@pytest.mark.parametrize("model", ["TLQP", "conj:QP:T", "hnn", "latent", "node", "F"])
def test_rollout_metrics_match_numpy(archive, model):
    run = archive.best(model=model)
    errors = np.sqrt(np.mean((run.rollout - run.true_orbits["states"]) ** 2, axis=-1))
    assert run["rollout_rmse"] == pytest.approx(np.median(errors[:, -1]))
    assert run["energy_drift"] == pytest.approx(compute_drift(run, compute_energy))
    assert run["mass_drift"] == pytest.approx(compute_drift(run, compute_mass))
    assert json.loads(run.attributes["rollout_errors"]["columns"])[:2] == ["error", "energy"]
    np.testing.assert_allclose(
        run.rollout_errors[..., :2], np.stack([errors, compute_energy(run.rollout)], axis=-1)
    )


def test_user_invariant_drift_matches_numpy(archive):
    run = archive.best(model="QP")
    expected = compute_drift(run, lambda x: x[..., 0] * x[..., 3] - x[..., 1] * x[..., 2])
    assert run["invariant_drift"] == pytest.approx(expected)


@pytest.mark.parametrize("model", ["TLQP", "conj:QP:T", "hnn"])
def test_learned_energy_errors_match_numpy(archive, model):
    run = archive.best(model=model)
    x = run.dataset["test_x"]
    errors = run.model().energy(x) - compute_energy(x)
    assert run["generator_error"] == pytest.approx(errors.std() / compute_energy(x).std())
    assert run["energy_error"] == pytest.approx(np.ptp(errors) / 2 if model == "hnn" else np.nan, nan_ok=True)


def test_stepped_model_errors_match_numpy(archive):
    run = archive.best(model="TLQP")
    model = run.model()
    for split_name in ("train", "test"):
        x, t, y = (run.dataset[f"{split_name}_{name}"] for name in "xty")
        error = np.mean((list(map(model.step, x, t)) - y) ** 2)
        assert run[f"{split_name}_mse"] == pytest.approx(error)
    assert run["relative_mse"] == pytest.approx(error / np.mean((x - y) ** 2))


def test_fiber_layer_min_singular_value_matches_svd(archive):
    run = archive.best(model="F")
    base = run.model().jacobian(run.dataset["test_x"])[:, :3, :3]  # One F layer maps q to f(q).
    assert run["min_singular_value"] == pytest.approx(np.linalg.svd(base, compute_uv=False).min())


def apply_coupling(weights, prefix, a, b):
    """Return the image of the half-state `b` under a coupling layer conditioned on the other half, `a`."""
    for layer_index in range(3):
        a = (np.tanh(a) if layer_index else a) @ weights[0, f"{prefix}W{layer_index}"].T + weights[
            0, f"{prefix}b{layer_index}"
        ]
    r = 0.1 * a[:, :9].reshape(-1, 3, 3) + np.sqrt(0.95) * np.eye(3)
    return np.einsum("kij,klj,kl->ki", r, r, b) + 0.05 * b + 0.1 * a[:, 9:]


def test_latent_min_singular_value_matches_svd(archive):
    run = archive.best(model="latent")
    weights, (centre, scale) = run.parameters, run.parameters[1, "units"][:12].reshape(2, 6)
    a = weights[0, "A"]
    matrix = (np.tril(a, -1) + np.eye(6)) @ (np.triu(a, 1) + np.diag(np.exp(np.diag(a))))

    def compute_coordinates(x):
        p = apply_coupling(weights, "B_", x[:, :3], x[:, 3:])
        return np.hstack([apply_coupling(weights, "C_", p, x[:, :3]), p]) @ matrix.T

    x = (run.dataset["test_x"] - centre) / scale
    jacobians = np.stack([compute_coordinates(x + 1e-20j * axis).imag / 1e-20 for axis in np.eye(6)], axis=-1)
    assert run["min_singular_value"] == pytest.approx(np.linalg.svd(jacobians, compute_uv=False).min())


def test_symplectic_defect_detects_a_singular_jacobian():
    """Two shears by s = 2^40 have a Jacobian entry 1 + s^2, which rounds to s^2.

    The rounded block [[1, s], [s, s^2]] has determinant 0, so D^T J D - J has an entry of exactly 1.
    """
    settings = ("system=henon-heiles", "model=L", "adam=0", "lbfgs=0", "train=4", "test=4")
    run_symsweep("run", *settings, "rollout_steps=1", "-o", "a.h5")
    assert symsweep.Archive("a.h5").best()["symplectic_defect"] < 1e-14
    shears = np.zeros((4, 2, 2))
    shears[:2, 1, 1] = 2.0**40
    with h5py.File("a.h5", "a") as file:
        (run_group,) = file["runs"].values()
        run_group["parameters"][: shears.size] = shears.ravel()
        del run_group.attrs["checksums"]
    # A changed rollout key makes the sweep measure the stored parameters again.
    run_symsweep("run", *settings, "rollout_steps=2", "-o", "a.h5")
    run = symsweep.Archive("a.h5").best()
    jacobian = run.model().jacobian(run.dataset["test_x"][0])
    j = np.kron([[0, 1], [-1, 0]], np.eye(2))
    assert run["symplectic_defect"] == abs(jacobian.T @ j @ jacobian - j).max() == 1
