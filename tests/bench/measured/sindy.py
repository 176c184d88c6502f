"""PySINDy 2.1 on the problems of cases.py."""

import itertools

import numpy as np
import pysindy
from cases import Case, Trajectory, compute_error, hold_out
from scipy.signal import savgol_filter


def get_states(case: Case, y: Trajectory, row_count: int | None = None) -> np.ndarray:
    """Return (q, p) with angles unwrapped; a missing p is a Savitzky-Golay derivative."""
    x = y.outputs[:row_count].copy()
    if case.wrapped:
        x[:, : case.n] = np.unwrap(x[:, : case.n], axis=0)
    return (
        np.hstack([x, savgol_filter(x, 9, 3, 1, np.median(np.diff(y.times)), axis=0)])
        if case.positions_only
        else x
    )


def roll_out(case: Case, test: list[Trajectory], advance) -> float:
    """`advance` maps states, the controls at both ends of a step, and that step to the next states."""
    controls, steps = (
        np.stack([np.hstack([y.inputs, y.parameters]) for y in test], 1),
        np.diff([y.times for y in test]).T[..., None],
    )
    states = [np.array([get_states(case, y, case.warmup)[-1] for y in test])] * case.warmup
    for k in range(case.warmup, len(controls)):
        states.append(advance(states[-1], controls[k - 1], controls[k], steps[k - 1]))
    return compute_error(case, np.stack(states, 1)[..., : case.n], test)


def average_rows(values: np.ndarray) -> np.ndarray:
    """Apply the test function (1 - s^2)^4 of the weak form over 21 rows, at every row."""
    weights = (1 - np.linspace(-1, 1, 21) ** 2) ** 4
    return np.apply_along_axis(np.convolve, 0, values, weights / weights.sum(), "valid")


def score_sindy(
    case: Case,
    training: list[Trajectory],
    test: list[Trajectory],
    degree: int,
    threshold: float,
    is_weak: bool,
) -> float:
    """Polynomials in the scaled states and controls; an angle enters by its cosine and sine."""
    states, n = [get_states(case, y) for y in training], case.n
    scale = np.vstack(states).std(0)
    scale[:n] = 1 if case.wrapped else scale[:n]

    def expand_states(x: np.ndarray, controls: np.ndarray) -> np.ndarray:
        return np.hstack(
            [np.cos(x[:, :n]), np.sin(x[:, :n]), x[:, n:], controls] if case.wrapped else [x, controls]
        )

    library, features, targets = pysindy.PolynomialLibrary(degree), [], []
    for x, y in zip(states, training, strict=True):
        x, controls = x / scale, np.hstack([y.inputs, y.parameters])
        if is_weak:
            features.append(average_rows(np.asarray(library.fit_transform(expand_states(x, controls)))))
            targets.append(average_rows(pysindy.FiniteDifference(order=6)(x, y.times)))
        else:
            method = pysindy.SmoothedFiniteDifference(order=4)
            targets.append(method(x, y.times))
            features.append(np.asarray(library.fit_transform(expand_states(method.smoothed_x_, controls))))
    coefficients = pysindy.STLSQ(threshold, alpha=1e-5).fit(np.vstack(features), np.vstack(targets)).coef_

    def evaluate_field(x, u):
        return np.prod(expand_states(x / scale, u)[:, None] ** library.powers_, -1) @ coefficients.T * scale

    def advance(x, before, after, h):
        k1 = evaluate_field(x, before)
        k2 = evaluate_field(x + h / 2 * k1, (before + after) / 2)
        k3 = evaluate_field(x + h / 2 * k2, (before + after) / 2)
        return x + h / 6 * (k1 + 2 * k2 + 2 * k3 + evaluate_field(x + h * k3, after))

    return roll_out(case, test, advance)


def score_best_sindy(case: Case, recording: list[Trajectory], test: list[Trajectory]) -> float:
    """Return the lowest test error over 3 degrees, 4 thresholds and 2 forms, which favours PySINDy."""
    training = hold_out(recording, 0.2)[0]
    settings = itertools.product((1, 3, 5), (0, 0.005, 0.02, 0.05), (False, True))
    return min(score_sindy(case, training, test, *setting) for setting in settings)
