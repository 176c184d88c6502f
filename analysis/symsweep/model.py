"""Trained models, evaluated by libsymsweep on NumPy arrays."""

import ctypes
import math
import os
import warnings
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._display import format_html_table
from ._library import (
    FORWARD,
    INVERSE,
    WARNING_BYTES,
    ExtrapolationWarning,
    FloatArray,
    OrbitSpec,
    Points,
    Table,
    call_function,
    decode_string,
    get_address,
    list_metric_names,
)

_WarningBuffer = ctypes.c_char * WARNING_BYTES


class Forecast(NamedTuple):
    """The columns that `predict` prints with `--along` or `--section`."""

    orbit: NDArray[np.intp]
    step: NDArray[np.intp]
    t: FloatArray
    states: FloatArray


def _broadcast_columns(name: str, values: ArrayLike | None, rows: tuple[int, ...], count: int) -> FloatArray:
    """Return `values` with the shape [*rows, count]. The last axis may be omitted if `count` is 1."""
    if values is None and count == 0:
        return np.empty((*rows, 0))
    array = np.empty(0) if values is None else np.atleast_1d(np.asarray(values, dtype=np.float64))
    if count == 1 and array.size and array.shape[-1:] != (1,):
        array = array[..., None]
    if array.shape[-1] != count:
        raise ValueError(f"the run has {count} columns of {name}, but {array.shape[-1]} were given")
    return np.ascontiguousarray(np.broadcast_to(array, (*rows, count)))


def _validate_count(name: str, value: float, min_value: int) -> int:
    # ctypes would wrap a value that does not fit in size_t.
    if not min_value <= value <= 2**53 or value != int(value):
        raise ValueError(f"{name} is {value}, but must be an integer from {min_value} to 2**53")
    return int(value)


def _copy_forecast(pointer: Any, shape: tuple[int, ...]) -> Forecast:
    """Copy and free a symsweep_forecast, whose rows get `shape`."""
    rows = pointer.contents
    try:
        orbit, step, t = (
            np.ctypeslib.as_array(column, (rows.row_count,)).reshape(shape)
            for column in (rows.orbits, rows.steps, rows.times)
        )
        states = np.ctypeslib.as_array(rows.states, (rows.row_count, rows.width)).reshape(*shape, rows.width)
        if rows.warning:
            warnings.warn(decode_string(rows.warning), ExtrapolationWarning, stacklevel=3)
        return Forecast(orbit.astype(np.intp), step.astype(np.intp), t.copy(), states.copy())
    finally:
        call_function("forecast_free", pointer)


class Model:
    """A trained model, from `fit_model`, `load_model` or `Run.model()`. Threads may share it.

    States are arrays whose last axis is q1..qn, p1..pn, in the units of the training data; any other axes
    are kept. `step` defaults to `default_step`, and a `map` model accepts no other value.
    `copy` and `pickle` carry the model's whole run by value, with its dataset, so a copy needs no archive.
    """

    def __init__(self, pointer: int) -> None:
        self._pointer = pointer
        weakref.finalize(self, call_function, "model_close", pointer)
        info = call_function("model_info", pointer).contents
        self.id = decode_string(info.id)
        self.system = decode_string(info.system)
        self.name = decode_string(info.model)
        self.task = decode_string(info.task)
        self.dimension: int = info.dimension
        self.default_step: float = info.step
        self.any_step: bool = info.any_step
        self.has_energy: bool = info.has_energy
        self.has_true_energy: bool = info.has_true_energy
        self.has_true_map: bool = info.has_true_map
        self.has_energy_scale: bool = info.has_energy_scale
        self.input_count: int = info.input_count
        self.parameter_count: int = info.parameter_count
        self.is_positions_only: bool = info.is_positions_only
        self.has_vector_field: bool = info.has_vector_field
        self.formula, self.equations, self.formula_fit = map(
            self._get_text, ("formula", "equations", "formula_fit")
        )
        metrics = {
            name: call_function("model_get_metric", pointer, index)
            for index, name in enumerate(list_metric_names())
        }
        self.metrics: dict[str, float] = {
            name: value for name, value in metrics.items() if not math.isnan(value)
        }
        self._has_step_warned = False

    @classmethod
    def from_bytes(cls, encoded: bytes) -> "Model":
        """The model that `to_bytes` encoded."""
        return cls(call_function("model_decode", encoded, len(encoded)))

    def to_bytes(self) -> bytes:
        """The model's run, with its dataset and a checksum."""
        size = ctypes.c_size_t()
        address = call_function("model_get_bytes", self._pointer, size)
        return ctypes.string_at(address, size.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_bytes, (self.to_bytes(),)

    def __repr__(self) -> str:
        errors = "".join(
            f", {name} {self.metrics[name]:.3g}"
            for name in ("test_mse", "relative_mse")
            if name in self.metrics
        )
        if search_round := self._get_text("round"):
            errors += f", short run of round {search_round}"
        return f"<Model {self.name} of {self.system}, run {self.id}{errors}>"

    def _repr_html_(self) -> str:
        values = {
            name: self._get_text(name)
            for name in ("id", "task", "seed", "round", "formula", "equations", "formula_fit")
        }
        values |= {"dimension": str(self.dimension), "step": f"{self.default_step:g}"}
        return format_html_table(f"Model {self.name} of {self.system}", values | self.metrics)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an archive of one run, with its dataset, for `load_model` and every command.

        It replaces an archive of one run, but no sweep and no other file.
        """
        call_function("model_save", self._pointer, os.fsencode(os.path.expanduser(path)))

    def resize(self, sites: int) -> "Model":
        """A copy of a lattice model that applies the same parameters to a ring of `sites` sites."""
        # ctypes would wrap a value that does not fit in size_t.
        if ctypes.c_size_t(sites).value != sites:
            raise ValueError(f"sites is {sites}, but must be from 1 to 1000")
        return type(self)(call_function("model_resize", self._pointer, sites))

    def step(self, states: ArrayLike, step: float | None = None, *, inverse: bool = False) -> FloatArray:
        """The states one step later or, with `inverse`, one step earlier.

        Since callers loop over it, only the first extrapolation of each model gives an ExtrapolationWarning.
        """
        array = self._validate_states(states)
        result = self._evaluate_function(
            "step_back" if inverse else "step", array, (self.dimension,), self._resolve_step(step)
        )
        if not self._has_step_warned:
            self._has_step_warned = self._warn_of_extrapolation(array[None]) or self._warn_of_extrapolation(
                result[None], first_step=1
            )
        return result

    @overload
    def predict(
        self,
        states: ArrayLike,
        steps: int = 1,
        step: float | None = None,
        *,
        inverse: bool = False,
        parameters: ArrayLike | None = None,
        stride: int = 1,
    ) -> FloatArray: ...

    @overload
    def predict(
        self,
        states: ArrayLike,
        steps: int = 1,
        step: float | None = None,
        *,
        inverse: bool = False,
        parameters: ArrayLike | None = None,
        section: str,
    ) -> Forecast: ...

    def predict(
        self,
        states: ArrayLike,
        steps: int = 1,
        step: float | None = None,
        *,
        inverse: bool = False,
        parameters: ArrayLike | None = None,
        stride: int = 1,
        section: str | None = None,
    ) -> FloatArray | Forecast:
        """Orbits from the states: [..., steps // stride + 1, dimension], with step 0 the input.

        With a `section` such as "q1=0", it returns the upward crossings of that plane, ordered by orbit.
        It gives one ExtrapolationWarning if an orbit starts or moves outside the training data, or blows up.
        A run with parameter columns needs `parameters`, [..., parameter_count].
        """
        if steps < 0:
            raise ValueError(
                f"steps is {steps}, but must be at least 0; to step backwards, pass inverse=True"
            )
        steps, stride = _validate_count("steps", steps, 0), _validate_count("stride", stride, 1)
        initial_states = self._validate_states(states)
        settings = _broadcast_columns(
            "parameters", parameters, initial_states.shape[:-1], self.parameter_count
        )
        direction = INVERSE if inverse else FORWARD
        if stride > 1 or section is not None:
            plane = None if section is None else section.encode()
            spec = OrbitSpec(self._resolve_step(step), steps, direction, get_address(settings), stride, plane)
            points = self._trace_orbits(initial_states, spec)
            shape = (*initial_states.shape[:-1], steps // stride + 1, self.dimension)
            return points.states.reshape(shape) if section is None else points
        orbits = np.empty((steps + 1, *initial_states.shape))
        call_function(
            "compute_rollout_at",
            self._pointer,
            get_address(initial_states),
            get_address(settings),
            initial_states.size // self.dimension,
            self._resolve_step(step),
            steps,
            direction,
            get_address(orbits),
        )
        self._warn_of_extrapolation(orbits, parameters=settings)
        return orbits.transpose(*range(1, orbits.ndim - 1), 0, -1)

    def predict_along(
        self,
        table: str | os.PathLike[str] | ArrayLike,
        t: ArrayLike | None = None,
        *,
        inputs: ArrayLike | None = None,
        parameters: ArrayLike | None = None,
    ) -> Forecast:
        """Smooth the rows that hold states, and forecast the others.

        `table` is a file, as for `predict --along`, or states [..., rows, columns] with NaN in the rows to
        forecast. The times `t` [..., rows] then default to multiples of `default_step`, `inputs` is
        [..., rows, input_count], and `parameters` is [..., parameter_count]. Leading axes are kept.
        """
        if isinstance(table, str | os.PathLike):
            if any(argument is not None for argument in (t, inputs, parameters)):
                raise ValueError("t, inputs and parameters apply to an array of states, not to a file")
            return _copy_forecast(
                call_function("predict_along_file", self._pointer, os.fsencode(table)), (-1,)
            )
        states = np.ascontiguousarray(table, dtype=np.float64)
        if states.ndim < 2 or not states.size:
            raise ValueError(f"the states have the shape {states.shape}, but need [..., rows, columns]")
        rows = states.shape[:-1]
        times = np.arange(rows[-1]) * self.default_step if t is None else t
        settings = _broadcast_columns("parameters", parameters, rows[:-1], self.parameter_count)
        columns = {
            "trajectories": np.arange(np.prod(rows), dtype=np.uintp) // np.uintp(rows[-1]),
            "times": np.ascontiguousarray(np.broadcast_to(times, rows), dtype=np.float64),
            "states": states,
            "inputs": _broadcast_columns("inputs", inputs, rows, self.input_count),
            "parameters": np.repeat(settings[..., None, :], rows[-1], axis=-2),
        }
        addresses = {name: get_address(column) for name, column in columns.items()}
        request = Table(row_count=columns["times"].size, width=states.shape[-1], **addresses)
        return _copy_forecast(call_function("predict_along", self._pointer, request), rows)

    def jacobian(self, states: ArrayLike, step: float | None = None) -> FloatArray:
        """[..., i, j] is the derivative of the next state's entry i with respect to the input's entry j."""
        return self._evaluate_function(
            "jacobian", states, (self.dimension, self.dimension), self._resolve_step(step)
        )

    def vector_field(
        self,
        *arguments: ArrayLike,
        inputs: ArrayLike | Callable[[Any], ArrayLike] | None = None,
        parameters: ArrayLike | None = None,
    ) -> FloatArray:
        """dx/dt, as `vector_field(states)` or, for SciPy's `solve_ivp`, as `vector_field(t, y)`.

        As in SciPy, the states of a two-dimensional `y` are its columns. `inputs` may be a function of `t`.
        For a run without p, a state is q, dq/dt. See `has_vector_field`.
        """
        if len(arguments) == 2:
            time, y = arguments
            drive = inputs(time) if callable(inputs) else inputs
            return self._compute_vector_field(np.asarray(y).T, drive, parameters).T
        if len(arguments) != 1 or callable(inputs):
            raise TypeError(
                "expected vector_field(states), or vector_field(t, y), which a function for inputs needs"
            )
        return self._compute_vector_field(arguments[0], inputs, parameters)

    def energy(self, states: ArrayLike) -> FloatArray:
        """The learned energy, up to a constant; see `has_energy`."""
        return self._evaluate_function("energy", states, ())

    def true_step(self, states: ArrayLike, step: float | None = None) -> FloatArray:
        """The system's own map or flow; see `has_true_map`."""
        return self._evaluate_function("true_step", states, (self.dimension,), self._resolve_step(step))

    def true_energy(self, states: ArrayLike) -> FloatArray:
        """The system's own energy; see `has_true_energy`."""
        return self._evaluate_function("true_energy", states, ())

    def _compute_vector_field(
        self, states: ArrayLike, inputs: ArrayLike | None, parameters: ArrayLike | None
    ) -> FloatArray:
        states = self._validate_states(states)
        covariates = None
        if self.input_count or self.parameter_count or inputs is not None or parameters is not None:
            rows = states.shape[:-1]
            covariates = np.concatenate(
                [
                    _broadcast_columns("inputs", inputs, rows, self.input_count),
                    _broadcast_columns("parameters", parameters, rows, self.parameter_count),
                ],
                axis=-1,
            )
        derivatives = np.empty_like(states)
        call_function(
            "compute_vector_field",
            self._pointer,
            get_address(states),
            None if covariates is None else get_address(covariates),
            states.size // self.dimension,
            get_address(derivatives),
        )
        return derivatives

    def _get_text(self, column: str) -> str:
        return decode_string(call_function("model_get_text", self._pointer, column.encode()))

    def _trace_orbits(self, states: FloatArray, spec: OrbitSpec) -> Forecast:
        count, width = states.size // self.dimension, 2 + self.dimension
        tracer = call_function("tracer_open", self._pointer, get_address(states), count, spec)
        points, buffer, row_counts = Points(), bytearray(), np.zeros(count, dtype=np.intp)
        try:
            while call_function("tracer_read", tracer, points) and not points.has_ended:
                buffer += ctypes.string_at(points.rows, points.row_count * width * states.itemsize)
                row_counts[points.orbit] += points.row_count
            if points.warning:
                warnings.warn(decode_string(points.warning), ExtrapolationWarning, stacklevel=3)
        finally:
            call_function("tracer_close", tracer)
        rows = np.frombuffer(buffer).reshape(-1, width)
        return Forecast(
            np.repeat(np.arange(count), row_counts), rows[:, 0].astype(np.intp), rows[:, 1], rows[:, 2:]
        )

    def _warn_of_extrapolation(
        self, orbits: FloatArray, first_step: int = 0, parameters: FloatArray | None = None
    ) -> bool:
        """Return whether `orbits`, of shape [points, ..., dimension], caused a warning."""
        message = _WarningBuffer()
        counts = orbits.size // len(orbits) // self.dimension, len(orbits) - 1
        are_parameters_in_range = parameters is None or call_function(
            "check_parameters", self._pointer, get_address(parameters), counts[0], 0, message
        )
        if are_parameters_in_range and call_function(
            "check_orbits", self._pointer, get_address(orbits), *counts, 0, first_step, message
        ):
            return False
        warnings.warn(decode_string(message.value), ExtrapolationWarning, stacklevel=3)
        return True

    def _resolve_step(self, step: float | None) -> float:
        return self.default_step if step is None else step

    def _validate_states(self, states: ArrayLike) -> FloatArray:
        array = np.ascontiguousarray(states, dtype=np.float64)
        if array.shape[-1] != self.dimension:
            raise ValueError(f"a state has {self.dimension} entries, but the shape is {array.shape}")
        return array

    def _evaluate_function(
        self, function_name: str, states: ArrayLike, shape: tuple[int, ...], *step: float
    ) -> FloatArray:
        array = self._validate_states(states)
        result = np.empty((*array.shape[:-1], *shape))
        call_function(
            function_name,
            self._pointer,
            get_address(array),
            array.size // self.dimension,
            *step,
            get_address(result),
        )
        return result
