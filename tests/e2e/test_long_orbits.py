"""Strides, Poincaré sections and vector fields, against complete orbits and exact solutions."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import run_symsweep
from matplotlib.figure import Figure
from scipy.integrate import solve_ivp

import symsweep
from symsweep import figures

pytestmark = pytest.mark.filterwarnings("ignore::symsweep.ExtrapolationWarning")

FREQUENCIES = np.array([1, np.sqrt(2)])
STEP = 0.25
STARTS = np.random.default_rng(0).uniform(-0.5, 0.5, (45, 4))


def compute_exact_states(starts, times):
    """The flow of two oscillators, each with H = w (q^2 + p^2) / 2."""
    z = (starts[..., :2] + 1j * starts[..., 2:]) * np.exp(-1j * FREQUENCIES * np.asarray(times)[..., None])
    return np.concatenate([z.real, z.imag], axis=-1)


@pytest.fixture(scope="module")
def archive_path(tmp_path_factory):
    """The models `linear` and `formula` are exact for these oscillators."""
    path = tmp_path_factory.mktemp("orbits") / "models.h5"
    keys = ["hamiltonian=(q1^2 + p1^2)/2 + sqrt(2)*(q2^2 + p2^2)/2", f"time={STEP}", "train=100", "test=20"]
    run_symsweep("run", *keys, "model=linear,formula:2", "-o", path)
    quick = ["adam=5", "lbfgs=0", "broyden=0", "hidden=4", "orbits=4", "points=10"]
    run_symsweep("run", *keys, *quick, "model=QPWx2,conj:QP:EE,formula:3", "task=stepped", "-o", path)
    run_symsweep("run", *keys, *quick, "model=hnn,node", "-o", path)
    return path


def load_model(path, name):
    return symsweep.load_model(path, model=name)


def run_predict(path, starts, *arguments, **options):
    text = "\n".join(",".join(map(repr, row)) for row in starts.tolist())
    return run_symsweep("predict", path, "--from", "-", *arguments, input=text, **options)


def read_rows(process):
    return pd.read_csv(io.StringIO(process.stdout))


@pytest.mark.parametrize(("steps", "stride"), [(0, 3), (10, 3), (5, 9), (1000, 7), (1001, 500)])
def test_stride_selects_states_of_the_complete_orbit(archive_path, steps, stride):
    model = load_model(archive_path, "QPWx2")
    expected = model.predict(STARTS, steps, inverse=True)[:, ::stride]
    np.testing.assert_array_equal(model.predict(STARTS, steps, stride=stride, inverse=True), expected)
    options = [f"--steps={steps}", f"--stride={stride}", "--inverse", "--energy"]
    rows = read_rows(run_predict(archive_path, STARTS, f"id={model.id}", *options))
    np.testing.assert_array_equal(rows.iloc[:, 3:7], expected.reshape(-1, 4))
    # The batches differ in size, which under AVX-512 may change the last bits.
    np.testing.assert_allclose(rows.energy, model.energy(expected).ravel(), rtol=0, atol=1e-13)
    np.testing.assert_array_equal(rows.step, np.tile(np.arange(0, steps + 1, stride), len(STARTS)))
    np.testing.assert_array_equal(rows.t, -STEP * rows.step)


def test_orbits_that_overflow_the_buffers_stay_in_order(archive_path):
    model = load_model(archive_path, "linear")
    starts = np.tile(STARTS, (8, 1))[:330]  # 330 orbits of 4,501 rows exceed the 2^23 buffered values.
    np.testing.assert_array_equal(model.predict(starts, 9000, stride=2), model.predict(starts, 9000)[:, ::2])


@pytest.mark.parametrize(("name", "tolerance"), [("linear", 5e-5), ("formula:3", 1e-7)])
@pytest.mark.parametrize("inverse", [False, True])
def test_section_has_every_upward_crossing(archive_path, name, tolerance, inverse):
    model, steps, sign = load_model(archive_path, name), 400, -1 if inverse else 1
    crossings = model.predict(STARTS, steps, section="q1=0", inverse=inverse)
    # q1 = r cos(phase - t) rises through 0 at t = phase - pi/2, modulo 2 pi.
    first_times = sign * (np.arctan2(STARTS[:, 2], STARTS[:, 0]) - np.pi / 2) % (2 * np.pi)
    times = first_times[:, None] + 2 * np.pi * np.arange(20)
    expected_orbits, _ = np.nonzero(times <= steps * STEP)
    expected_times = sign * times[times <= steps * STEP]
    np.testing.assert_array_equal(crossings.orbit, expected_orbits)
    np.testing.assert_array_equal(crossings.step, abs(expected_times) // STEP)
    np.testing.assert_allclose(crossings.t, expected_times, atol=tolerance, rtol=0)
    expected_states = compute_exact_states(STARTS[expected_orbits], expected_times)
    np.testing.assert_allclose(crossings.states, expected_states, atol=tolerance, rtol=0)
    assert not crossings.states[:, 0].any()


def test_command_prints_the_section_of_python(archive_path):
    model = load_model(archive_path, "linear")
    expected = model.predict(STARTS, 100, section="p2 = 0.1")
    rows = read_rows(run_predict(archive_path, STARTS, "model=linear", "--steps=100", "--section=p2=0.1"))
    assert set(rows.p2) == {0.1}
    np.testing.assert_array_equal(rows[["orbit", "step"]].T, [expected.orbit, expected.step])
    np.testing.assert_array_equal(rows.iloc[:, 3:], expected.states)
    assert model.predict(STARTS, 100, section="q1=9").states.shape == (0, 4)
    axes = Figure().subplots()
    figures.plot_section(axes, expected)
    np.testing.assert_array_equal(axes.collections[0].get_offsets(), expected.states[:, [0, 2]])
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$q_{1}$", "$p_{1}$")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(
            ([f"--section={text}"], "is not COORDINATE=NUMBER")
            for text in ("q3=0", "q=0", "q1", "t=1", "p1=a")
        ),
        (["--stride=0"], "--stride: '0' is not an integer from 1"),
        (["--stride=2", "--section=q1=0"], "excludes stride"),
    ],
)
def test_bad_options_print_no_rows(archive_path, options, message):
    process = run_predict(archive_path, STARTS[:1], "model=linear", *options, expected_status=2)
    assert message in process.stderr
    assert not process.stdout


@pytest.mark.parametrize("name", ["QPWx2", "conj:QP:EE", "hnn", "formula:2", "formula:3"])
def test_vector_field_is_the_symplectic_gradient_of_the_energy(archive_path, name):
    model, offsets = load_model(archive_path, name), 1e-5 * np.eye(4)
    gradient = (model.energy(STARTS[:, None] + offsets) - model.energy(STARTS[:, None] - offsets)) / 2e-5
    expected = np.hstack([gradient[:, 2:], -gradient[:, :2]])
    np.testing.assert_allclose(model.vector_field(STARTS), expected, atol=1e-8)
    np.testing.assert_array_equal(model.vector_field(0.0, STARTS.T), model.vector_field(STARTS).T)


@pytest.mark.parametrize("name", ["conj:QP:EE", "node", "formula:2", "formula:3"])
def test_solve_ivp_follows_the_flow(archive_path, name):
    model = load_model(archive_path, name)
    solution = solve_ivp(model.vector_field, (0, 2), STARTS[0], method="DOP853", rtol=1e-10, atol=1e-10)
    np.testing.assert_allclose(solution.y[:, -1], model.predict(STARTS[0], 8, STEP)[-1], atol=1e-7)


def test_map_has_no_vector_field(archive_path):
    model = load_model(archive_path, "linear")
    assert not model.has_vector_field
    with pytest.raises(symsweep.SymsweepError, match="linear with task map has no learned field"):
        model.vector_field(STARTS)
