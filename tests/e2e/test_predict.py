"""Compares `predict` and the Python package with the rollouts and errors that training stored."""

import csv
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import run_symsweep
from sweep_fixtures import TINY_SWEEP, make_fault_environment, run_sweep

import symsweep

SWEEP = """
adam: 30
lbfgs: 0
learning_rate: 0.03
train: 80
test: 40
orbits: 8
points: 10
hidden: 6x4
rollout_orbits: 3
rollout_steps: 4
grids:
  - {system: henon-heiles, model: [TLQP, FG, "la-sympnet:2:2"], seed: 0..1}
  - {system: henon-heiles, model: [WSZ, "henonnet:2:4", "conj:QPQP:W"], task: stepped}
  - {system: henon-heiles, model: [UKOMCD, "g-sympnet:2:4", "tz:2:4"], task: stepped}
  - {system: henon-heiles, model: ["conj:QM:T", "conj:LP:S", "conj:QP:EH"]}
  - {system: henon-heiles, model: ["hnn:damped", latent, "latent:skew", node]}
  - {system: "nls:3", model: "strang:2"}
  - {system: "allen-cahn:3", model: "hnn:gradient"}
  - {hamiltonian: p^2/2 + k*q^2/2, constants: {k: 4}, name: spring, model: QP, task: stepped}
  - {data: lab.csv, model: [PQ, hnn]}
  - {system: polar-square, model: QPQ}
"""
MODELS = [
    *("TLQP", "FG", "la-sympnet:2:2", "WSZ", "henonnet:2:4", "conj:QPQP:W", "strang:2", "QP", "PQ"),
    *("UKOMCD", "g-sympnet:2:4", "tz:2:4", "conj:QM:T", "conj:LP:S", "conj:QP:EH"),
    *("hnn:damped", "latent", "latent:skew", "node", "hnn:gradient", "hnn"),
]


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")
    t = 0.1 * np.arange(200)
    table = np.column_stack([t, 500 + 80 * np.cos(t), -0.3 * np.sin(t)])
    np.savetxt(directory / "lab.csv", table, delimiter=",", header="t,q,p", comments="")
    (directory / "s.yaml").write_text(SWEEP)
    run_symsweep("run", directory / "s.yaml", "-o", directory / "a.h5")
    (directory / "lab.csv").unlink()  # Loading a model must not need its recording.
    return directory / "a.h5"


@pytest.fixture
def archive(archive_path):
    with symsweep.Archive(archive_path) as open_archive:
        yield open_archive


def run_predict(archive_path, states, *arguments):
    text = "\n".join(",".join(map(repr, state)) for state in np.asarray(states).tolist())
    rows = list(
        csv.reader(
            run_symsweep("predict", archive_path, *arguments, "--from", "-", input=text).stdout.splitlines()
        )
    )
    return rows[0], np.array(rows[1:], dtype=float).reshape(len(states), -1, len(rows[0]))


@pytest.mark.sanitize
@pytest.mark.parametrize("model", MODELS)
def test_predict_reproduces_and_inverts_stored_rollout(archive_path, model):
    with h5py.File(archive_path) as file:
        runs = [run for run in file["runs"].values() if run.attrs["model"] == model]
        best_run = min(runs, key=lambda run: run.attrs["validation_mse"])
        rollout, step = best_run["rollout"][:, :5], best_run.attrs["rollout_step"]
    header, forward = run_predict(archive_path, rollout[:, 0], f"model={model}", "--steps", 4)
    assert header[:3] == ["orbit", "step", "t"]
    np.testing.assert_allclose(forward[-1, :, :3], [[len(rollout) - 1, i, i * step] for i in range(5)])
    np.testing.assert_allclose(forward[..., 3:], rollout, rtol=1e-6, atol=1e-7)
    _, backward = run_predict(archive_path, forward[:, -1, 3:], f"model={model}", "--steps", 4, "--inverse")
    np.testing.assert_allclose(backward[:, ::-1, 3:], rollout, rtol=1e-6, atol=1e-7)
    assert backward[0, -1, 2] == -forward[0, -1, 2]


@pytest.mark.sanitize
@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("", "differ in"),
        ("system=henon-heiles", "differ in task"),
        ("model=FG --step 0.53", "only its own step"),
        ("model=FG --energy", "no learned energy"),
        ("model=FG --steps -1", "--steps"),
        ("model=QP", "start.csv"),
    ],
)
def test_predict_rejects_invalid_arguments(archive_path, arguments, expected_message):
    Path("start.csv").write_text("0.1,0.2,0.1,0\n")
    process = run_symsweep(
        "predict", archive_path, *arguments.split(), "--from", "start.csv", expected_status=2
    )
    assert expected_message in process.stderr
    assert not process.stdout


def test_conjugated_flow_accepts_any_step_and_conserves_energy(archive_path):
    initial_states = [[0.1, 0.2, 0.1, 0.0]]
    header, short_steps = run_predict(
        archive_path, initial_states, "model=conj:QPQP:W", "--step", 0.25, "--steps", 8, "--energy"
    )
    _, long_step = run_predict(archive_path, initial_states, "model=conj:QPQP:W", "--step", 2, "--energy")
    assert header[3:] == ["q1", "q2", "p1", "p2", "energy"]
    np.testing.assert_allclose(short_steps[0, -1, 2:], long_step[0, -1, 2:], atol=1e-11)
    assert np.ptp(short_steps[..., -1]) < 1e-11


def test_header_has_only_positions_for_state_without_momenta():
    run_symsweep("run", "system=allen-cahn:2", "model=node", "adam=1", "orbits=2", "test=10", "-o", "a.h5")
    header, _ = run_predict("a.h5", [[0.1, 0.2]])
    assert header[3:] == ["q1", "q2"]


def test_predict_keeps_order_of_many_orbits(archive_path, archive):
    states = np.random.default_rng(0).uniform(-1, 1, (2100, 2))
    _, orbits = run_predict(archive_path, states, "model=QP", "--steps", 2)
    np.testing.assert_array_equal(orbits[:, 0, 0], np.arange(2100))
    np.testing.assert_allclose(
        orbits[..., 3:], archive.best(model="QP").model().predict(states, 2), atol=1e-14
    )


def test_package_matches_h5py(archive_path, archive):
    summary = archive.summary().set_index("id")
    with h5py.File(archive_path) as file:
        assert set(summary.index) == set(file["runs"])
        for run in archive:
            run_group = file["runs"][run.id]
            assert summary.test_mse[run.id] == run["test_mse"] == run_group.attrs["test_mse"]
            assert set(run.arrays) == set(run_group)
            for name, values in run.arrays.items():
                np.testing.assert_array_equal(values, run_group[name][:])
            np.testing.assert_array_equal(
                run.dataset["test_y"], file["datasets"][run["dataset"]]["test_y"][:]
            )
    assert summary[summary.system == "spring"]["constants.k"].tolist() == [4]
    assert summary[summary.model == "strang:2"].adam.isna().all()
    run = archive.best(model="TLQP")
    assert sum(values.size for values in run.parameters.values()) == run["parameter_count"]
    assert {layer for layer, _ in run.parameters} == {0, 1, 2, 3}
    assert len(archive.runs(model=["fg", "tlqp"], seed=range(2))) == 4


@pytest.mark.parametrize("model_name", ["TLQP", "FG", "strang:2", "PQ", "QPQ"])
def test_map_model_reproduces_stored_test_error(archive, model_name):
    run = archive.best(model=model_name)
    model, x, y = run.model(), run.dataset["test_x"], run.dataset["test_y"]
    assert np.mean((model.step(x) - y) ** 2) == pytest.approx(run["test_mse"], rel=1e-8)
    assert model.has_true_map == (model_name != "PQ")
    if model.has_true_map:
        np.testing.assert_allclose(model.true_step(x), y, atol=1e-10)


@pytest.mark.parametrize("model_name", MODELS)
def test_jacobian_matches_finite_differences(archive, model_name):
    run = archive.best(model=model_name)
    model, x = run.model(), run.dataset["test_x"][:3]
    shifts = 1e-4 * np.eye(model.dimension)
    differences = (model.step(x[:, None] + shifts) - model.step(x[:, None] - shifts)) / 2e-4
    np.testing.assert_allclose(model.jacobian(x), differences.swapaxes(1, 2), rtol=1e-4, atol=1e-5)


def test_true_step_and_energy_match_harmonic_oscillator(archive):
    model = archive.best(system="spring").model()
    archive.close()
    assert model.true_energy([1, 3]) == 6.5
    np.testing.assert_allclose(model.true_step([1, 0], 0.7), [np.cos(1.4), -2 * np.sin(1.4)], atol=1e-10)
    assert model.energy(np.zeros((5, 0, 2))).shape == (5, 0)
    with pytest.raises(ValueError, match="2 entries"):
        model.step([1, 2, 3])
    with pytest.raises(symsweep.SymsweepError, match="closed"):
        archive.summary()


def test_threads_share_model_and_archive(archive):
    model = archive.best(model="FG").model()
    batches = np.random.default_rng(1).uniform(-0.5, 0.5, (32, 2000, 4))

    def step_and_read_loss(states):
        return np.append(model.step(states), archive.best(model="FG").loss)

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(
            list(pool.map(step_and_read_loss, batches)), [step_and_read_loss(states) for states in batches]
        )


def test_library_errors_are_raised_not_printed(capfd):
    Path("text.h5").write_text("not an archive")
    for name in ("text.h5", "missing.h5"):
        with pytest.raises(symsweep.SymsweepError, match=name):
            symsweep.Archive(name)
    assert capfd.readouterr() == ("", "")


def test_package_reads_journalled_runs():
    environment = make_fault_environment(FAULT="kill", FAULT_CALL="fallocate", FAULT_AT=1)
    run_sweep(*TINY_SWEEP, env=environment, expected_status=-signal.SIGKILL)
    with h5py.File("a.h5") as file:
        assert len(file["runs"]) == 0
    run = symsweep.Archive("a.h5").best()
    error = np.mean((run.model().step(run.dataset["test_x"]) - run.dataset["test_y"]) ** 2)
    assert error == pytest.approx(run["test_mse"], rel=1e-8)
