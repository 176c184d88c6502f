"""A run's result does not depend on the units or the origin of its coordinates, or on its unit of time."""

import h5py
import numpy as np
import pytest
from conftest import run_symsweep

import symsweep

BUDGET = ("adam=150", "lbfgs=100")
SAMPLES = ("train=200", "test=200")
ORBITS = ("orbits=10", "points=10", "test=200")
AMPLITUDES = np.array([0.4, 2.0, 1.2, 1.6, 0.8, 1.4])

# Each is the unit of q, the unit of p, the unit of time and the origin of q.
UNITS = {
    "natural": (1, 1, 1, 0),
    "large": (100, 100, 1, 0),
    "si": (1e-10, 1e-23, 1e-13, 0),
    "unequal": (1, 1e3, 1, 0),
    "fast": (1, 1, 1e-9, 0),
    "shifted": (1, 1, 1, 100),
}


def format_system(units, potential="-cos(x)", time=0.5, time_key="time"):
    """Return the keys of H = p^2/2 + `potential`(x), on the box of half-widths 2 and 1.5, in `units`."""
    q_unit, p_unit, time_unit, origin = units
    energy = f"{q_unit * p_unit / time_unit}*((p/{p_unit})^2/2 + {potential})"
    return (
        f"hamiltonian=x = (q - {origin})/{q_unit}; {energy}",
        f"q_box={origin - 2 * q_unit}:{origin + 2 * q_unit}",
        f"p_box={1.5 * p_unit}",
        f"{time_key}={time * time_unit}",
    )


def train_run(path, *arguments):
    """Train one run, and return its summary row and its dataset."""
    run_symsweep("run", *arguments, "-o", path)
    with symsweep.Archive(path) as archive:
        (run,) = archive
        return archive.summary().iloc[0], dict(run.dataset)


def convert_to_natural_units(states, units):
    return (states - [units[3], 0]) / units[:2]


def integrate_pendulum(states, time, substep_count):
    """Advance `states` [..., 2] by the classical Runge-Kutta method."""

    def compute_field(x):
        return np.stack([x[..., 1], -np.sin(x[..., 0])], -1)

    h = time / substep_count
    for _ in range(substep_count):
        k1 = compute_field(states)
        k2 = compute_field(states + h / 2 * k1)
        k3 = compute_field(states + h / 2 * k2)
        states = states + h / 6 * (k1 + 2 * k2 + 2 * k3 + compute_field(states + h * k3))
    return states


def create_pendulum_orbits():
    states = [np.stack([AMPLITUDES, 0 * AMPLITUDES], -1)]
    for _ in range(39):
        states.append(integrate_pendulum(states[-1], 0.2, 20))
    return np.stack(states, 1)


def write_two_pairs(path, first, second):
    with h5py.File(path, "w") as file:
        file["x"], file["t"] = np.stack([first, second], -1).reshape(*first.shape[:2], 4), 0.2


@pytest.mark.parametrize("keys", ["model=QPx2", "model=QPx2 task=stepped", "model=hnn"])
def test_typed_hamiltonian_trains_equally_in_any_units(keys):
    """Few steps keep rounding errors from growing, so the metrics agree closely."""
    options = {"time": 5, "time_key": "horizon"} if "hnn" in keys else {}
    arguments = (
        *keys.split(),
        *(ORBITS if "hnn" in keys else SAMPLES),
        "adam=100",
        "lbfgs=0",
        "learning_rate=0.01",
    )
    rows = {
        name: train_run(f"{name}.h5", *format_system(units, **options), *arguments)[0]
        for name, units in UNITS.items()
    }
    assert rows["natural"]["relative_mse"] < 0.05
    for row in rows.values():
        assert row["relative_mse"] == pytest.approx(rows["natural"]["relative_mse"], rel=1e-3)


@pytest.mark.parametrize(
    ("units", "tolerance"), [(UNITS["si"], 1e-9), ((1e-9, 1e-9, 1, 0), 1e-9), ((1, 1, 1, 1e8), 1e-5)]
)
def test_targets_are_accurate_in_any_units(units, tolerance):
    _, dataset = train_run("a.h5", *format_system(units, time=5), *SAMPLES, "model=QP", "adam=1", "lbfgs=0")
    x, y = (convert_to_natural_units(dataset[name], units) for name in ("test_x", "test_y"))
    np.testing.assert_allclose(y, integrate_pendulum(x, 5, 2000), rtol=0, atol=tolerance)


def test_validation_errors_have_same_ratios_in_any_units():
    ratios = {}
    for name in ("natural", "si", "unequal"):
        keys = (*format_system(UNITS[name]), *SAMPLES, "model=Q,P,QP", "adam=20", "lbfgs=0")
        run_symsweep("run", *keys, "-o", f"{name}.h5")
        with symsweep.Archive(f"{name}.h5") as archive:
            errors = archive.summary().sort_values("model")["validation_mse"].to_numpy()
        ratios[name] = errors / errors[0]
        np.testing.assert_allclose(ratios[name], ratios["natural"], rtol=1e-4)


def test_same_orbits_escape_in_any_units():
    states = []
    for name in ("natural", "si", "shifted"):
        system = format_system(UNITS[name], potential="-x^2/2", time=3, time_key="horizon")
        _, dataset = train_run(f"{name}.h5", *system, *ORBITS, "model=hnn", "adam=1", "lbfgs=0")
        states.append(convert_to_natural_units(dataset["test_x"], UNITS[name]))
    assert np.abs(states[0][:, 0]).max() <= 20  # Without the rule, orbits reach 35.
    for actual in states[1:]:
        np.testing.assert_allclose(actual, states[0], atol=1e-7)


@pytest.mark.parametrize("keys", [("model=QPx2", *SAMPLES), ("model=hnn", *ORBITS)])
def test_narrow_box_does_not_set_scale(keys):
    row, _ = train_run("a.h5", "hamiltonian=p^2/2 - cos(q)", "q_box=2", "p_box=1e-6", *keys, *BUDGET)
    assert row["relative_mse"] < 1e-2


def test_cancellation_in_small_box_does_not_stall_integrator():
    keys = ("hamiltonian=p^2/2 + exp(q) - q", "q_box=1e-9", "p_box=1e-9", "time=1")
    _, dataset = train_run("a.h5", *keys, *SAMPLES, "model=QP", "adam=1", "lbfgs=0")
    rotation = np.array([[np.cos(1), -np.sin(1)], [np.sin(1), np.cos(1)]])
    np.testing.assert_allclose(dataset["test_y"], dataset["test_x"] @ rotation, rtol=0, atol=1e-14)


@pytest.mark.parametrize("model", ["QPx2", "hnn"])
def test_small_pair_does_not_change_scale_of_others(model):
    orbits = create_pendulum_orbits()
    second_pairs = {
        "zero": 0 * orbits,
        "small": 1e-3 * orbits[[3, 0, 5, 2, 1, 4]],
        "roundoff": 1e-16 * np.random.default_rng(0).normal(size=orbits.shape),
    }
    errors, window_errors, scales = {}, {}, {}
    for name, second in second_pairs.items():
        write_two_pairs(f"{name}.h5", orbits, second)
        row, _ = train_run(f"{name}-run.h5", f"data={name}.h5", f"model={model}", *BUDGET)
        errors[name], window_errors[name] = row["test_mse"], row["window_error"]
        with symsweep.Archive(f"{name}-run.h5") as archive:
            (run,) = archive
            (units,) = (value for (_, tensor), value in run.parameters.items() if tensor == "units")
            scales[name] = units[[4, 6]]
    assert errors["zero"] < 1e-5
    assert window_errors["roundoff"] < 10 * window_errors["zero"]
    for name in second_pairs:
        np.testing.assert_array_equal(scales[name], scales["zero"])
        assert errors[name] < 10 * errors["zero"]


def test_model_without_pairs_scales_each_coordinate():
    orbits = create_pendulum_orbits()
    errors = []
    for name, unit in (("natural", [1, 1]), ("mixed", [1e3, 1e5])):
        write_two_pairs(f"{name}.h5", orbits, orbits[::-1] * unit)
        row, _ = train_run(f"{name}-run.h5", f"data={name}.h5", "model=node", "adam=50", "lbfgs=0")
        errors.append(row["relative_mse"])
    assert errors[1] == pytest.approx(errors[0], rel=1e-3)


def test_tiny_step_does_not_lengthen_normalised_time():
    """A step of 1e-9 with noise of 0.01 would otherwise make the other steps 1e6 time units long."""
    times = np.cumsum(np.where(np.arange(200) % 20 == 10, 1e-9, 0.2))
    noise = 0.01 * np.random.default_rng(0).normal(size=(2, 200))
    table = np.column_stack([times, np.cos(times) + noise[0], -np.sin(times) + noise[1]])
    np.savetxt("a.csv", table, delimiter=",", header="t,q,p", comments="")
    _, dataset = train_run("a.h5", "data=a.csv", "model=hnn", "adam=1", "lbfgs=0")
    with symsweep.Archive("a.h5") as archive:
        (run,) = archive
        (units,) = (value for (_, tensor), value in run.parameters.items() if tensor == "units")
    assert dataset["train_t"].max() / units[4] <= 16
