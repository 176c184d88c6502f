"""Training on a recording is invariant under changes of its units, and its errors name the file."""

import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

ROW_COUNT = 120
SAMPLE_TIMES = {
    "even": 0.1 * np.arange(ROW_COUNT),
    "uneven": np.cumsum(np.random.default_rng(0).uniform(0.05, 0.15, ROW_COUNT)),
}
MODELS = {"even": "QPx2,WFG,hnn:damped,latent,node", "uneven": "QPx2,WFG,conj:QP:W,hnn:damped,latent,node"}
ENERGY_MODELS = {"hnn:damped", "latent", "node"}
# Each value holds the scale factors of t, q and p, and the offset of q.
UNITS = {
    "millimetres": (1, 1000, 1000, 0),
    "milliseconds": (1000, 1, 1e-3, 0),
    "minutes, inches and another origin": (1 / 60, 1 / 0.0254, 60 / 0.0254, 300),
}


def simulate_oscillators(t, n):
    """Return the positions and velocities of `n` coupled masses at the times `t`."""
    frequencies, mode_shapes = np.array([1.0, 1.7])[:n], np.array([[0.3, 0.1], [0.05, -0.02]])[:n, :n]
    return np.cos(np.outer(t, frequencies)) @ mode_shapes, -frequencies * np.sin(
        np.outer(t, frequencies)
    ) @ mode_shapes


def train_on_recording(name, t, q, p, models):
    header = ["t", *(f"{letter}{i + 1}" for letter in "qp" for i in range(q.shape[1]))]
    np.savetxt(f"{name}.csv", np.column_stack([t, q, p]), delimiter=",", header=",".join(header), comments="")
    budget = ["adam=40", "lbfgs=10", "hidden=6", "rollout_steps=5"]
    run_symsweep("run", f"data={name}.csv", f"model={models}", *budget, "-o", f"{name}.h5")
    return {run["model"]: run for run in symsweep.Archive(f"{name}.h5")}


@pytest.mark.parametrize("spacing", SAMPLE_TIMES)
@pytest.mark.parametrize("n", [1, 2])
def test_training_is_invariant_under_unit_changes(n, spacing):
    t = SAMPLE_TIMES[spacing]
    q, p = simulate_oscillators(t, n)
    reference_runs = train_on_recording("metres", t, q, p, MODELS[spacing])
    assert len(reference_runs) == len(MODELS[spacing].split(","))
    for index, (unit_name, (t_scale, q_scale, p_scale, q_offset)) in enumerate(UNITS.items()):
        scale, shift = np.repeat([q_scale, p_scale], n), np.repeat([q_offset, 0], n)
        runs = train_on_recording(
            f"other{index}", t_scale * t, q_scale * q + q_offset, p_scale * p, MODELS[spacing]
        )
        for name, reference_run in reference_runs.items():
            run, case = runs[name], f"{name} in {unit_name}"
            rollout = (run.rollout - shift) / scale
            np.testing.assert_allclose(rollout, reference_run.rollout, atol=1e-9, err_msg=case)
            assert run["relative_mse"] == pytest.approx(reference_run["relative_mse"], rel=1e-6), case
            if name in ENERGY_MODELS:
                assert np.isnan(run["symplectic_defect"]), case
            else:
                assert 0 <= run["symplectic_defect"] < 1e-12, case
            if q_scale == p_scale:  # Unequal scales change the weights of q and p in the mean.
                assert run["test_mse"] == pytest.approx(q_scale**2 * reference_run["test_mse"], rel=1e-6), (
                    case
                )
            if reference_run.model().has_energy:
                energy = run.model().energy(run.rollout) * t_scale / (q_scale * p_scale)
                expected = reference_run.model().energy(reference_run.rollout)
                np.testing.assert_allclose(energy, expected, atol=1e-9, err_msg=case)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("0,1,x\n", "line 2, column 3"), ("0,1,2\n1,2,3\n", "only 1 pairs")],
    ids=["reader", "gap_detection"],
)
def test_recording_error_names_file(rows, expected, tmp_path):
    path = tmp_path / "invalid.csv"
    path.write_text("t,q,p\n" + rows)
    process = run_symsweep("run", f"data={path}", "model=QP", "-o", "invalid.h5", expected_status=2)
    assert f"{path}: {expected}" in process.stderr
