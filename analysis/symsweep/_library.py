"""The declarations of symsweep.h, for ctypes."""

import ctypes
import functools
import itertools
import os
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]

TEXT, INTEGER, REAL = range(3)
RUN, DATASET, TRUE_ORBITS = range(3)
FORWARD, INVERSE = range(2)
NUMBER_BYTES = 32
WARNING_BYTES = 512


class SymsweepError(Exception):
    """A failure that libsymsweep or the symsweep program reported."""


class ExtrapolationWarning(RuntimeWarning):
    """A predicted orbit starts outside the training data, leaves them, or blows up."""


class Error(ctypes.Structure):
    _fields_ = (("code", c_int), ("message", ctypes.c_char * 1024))


class Array(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("rank", c_int),
        ("shape", c_size_t * 3),
        ("values", c_void_p),
        ("attribute", c_char_p),
        ("attribute_text", c_char_p),
    )


class Arrays(ctypes.Structure):
    _fields_ = (("items", POINTER(Array)), ("count", c_size_t))


class SystemTraits(ctypes.Structure):
    _fields_ = tuple((name, c_bool) for name in ("has_velocities", "is_dissipative", "is_map"))


class Choice(ctypes.Structure):
    _fields_ = (
        ("run", c_size_t),
        ("metric", c_char_p),
        ("value", c_double),
        ("comparison", ctypes.c_char * 384),
    )


class Group(ctypes.Structure):
    _fields_ = (
        ("problem", c_char_p),
        ("label", c_char_p),
        ("key_names", POINTER(c_char_p)),
        ("key_values", POINTER(c_char_p)),
        ("key_count", c_size_t),
        ("runs", POINTER(c_size_t)),
        ("run_count", c_size_t),
        ("ranked_runs", POINTER(c_size_t)),
        ("ranked_run_count", c_size_t),
    )


class Groups(ctypes.Structure):
    _fields_ = (("items", POINTER(Group)), ("count", c_size_t))


class ModelInfo(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("id", "system", "model", "task")),
        ("seed", c_double),
        ("train_mse", c_double),
        ("dimension", c_size_t),
        ("step", c_double),
        *((name, c_bool) for name in ("any_step", "has_energy", "has_true_energy", "has_true_map")),
        ("positions", c_size_t),
        ("validation_mse", c_double),
        ("has_energy_scale", c_bool),
        ("input_count", c_size_t),
        ("parameter_count", c_size_t),
        ("is_positions_only", c_bool),
        ("has_vector_field", c_bool),
    )


class OrbitSpec(ctypes.Structure):
    _fields_ = (
        ("step", c_double),
        ("step_count", c_size_t),
        ("direction", c_int),
        ("parameters", c_void_p),
        ("stride", c_size_t),
        ("section", c_char_p),
    )


class Points(ctypes.Structure):
    _fields_ = (
        ("has_ended", c_bool),
        ("orbit", c_size_t),
        ("row_count", c_size_t),
        ("rows", c_void_p),
        ("warning", c_char_p),
    )


class Table(ctypes.Structure):
    _fields_ = (
        ("row_count", c_size_t),
        ("trajectories", c_void_p),
        ("times", c_void_p),
        ("width", c_size_t),
        *((name, c_void_p) for name in ("states", "inputs", "parameters")),
    )


class ForecastRows(ctypes.Structure):
    _fields_ = (
        *((name, c_size_t) for name in ("row_count", "width")),
        *((name, POINTER(c_size_t)) for name in ("orbits", "steps")),
        *((name, POINTER(c_double)) for name in ("times", "states")),
        ("warning", ctypes.c_char * WARNING_BYTES),
    )


_ERROR_POINTER = POINTER(Error)
_COLUMN_SIGNATURE = (c_bool, c_void_p, c_char_p, c_size_t, c_size_t, c_void_p, _ERROR_POINTER)
_STEP_SIGNATURE = (c_bool, c_void_p, c_void_p, c_size_t, c_double, c_void_p, _ERROR_POINTER)
_ENERGY_SIGNATURE = (c_bool, c_void_p, c_void_p, c_size_t, c_void_p, _ERROR_POINTER)
# Each signature is the return type, followed by the argument types.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "archive_open": (c_void_p, c_char_p, _ERROR_POINTER),
    "archive_close": (None, c_void_p),
    "archive_warning": (c_char_p, c_void_p),
    "run_count": (c_size_t, c_void_p),
    "select": (c_bool, c_void_p, c_void_p, c_void_p, POINTER(c_size_t), _ERROR_POINTER),
    "select_best_by": (c_bool, c_void_p, c_void_p, c_char_p, POINTER(Choice), _ERROR_POINTER),
    "choose_run": (c_bool, c_void_p, c_void_p, c_size_t, c_char_p, POINTER(Choice), _ERROR_POINTER),
    "column": (c_char_p, c_size_t, POINTER(c_int)),
    "texts": _COLUMN_SIGNATURE,
    "numbers": _COLUMN_SIGNATURE,
    "get_constant_column": (c_char_p, c_void_p, c_size_t),
    "format_number": (c_bool, c_double, c_char_p, _ERROR_POINTER),
    "describe_system": (c_bool, c_char_p, POINTER(SystemTraits), _ERROR_POINTER),
    "is_rollout_metric": (c_bool, c_char_p),
    "group_runs": (POINTER(Groups), c_void_p, c_char_p, _ERROR_POINTER),
    "relabel_groups": (POINTER(Groups), POINTER(Group), c_size_t, c_char_p, c_char_p, _ERROR_POINTER),
    "groups_free": (None, POINTER(Groups)),
    "compute_median": (c_double, c_void_p, c_size_t),
    "arrays_read": (POINTER(Arrays), c_void_p, c_size_t, c_int, _ERROR_POINTER),
    "arrays_free": (None, POINTER(Arrays)),
    "model_open": (c_void_p, c_void_p, c_size_t, _ERROR_POINTER),
    "model_get_bytes": (c_void_p, c_void_p, POINTER(c_size_t)),
    "model_decode": (c_void_p, c_char_p, c_size_t, _ERROR_POINTER),
    "model_resize": (c_void_p, c_void_p, c_size_t, _ERROR_POINTER),
    "model_save": (c_bool, c_void_p, c_char_p, _ERROR_POINTER),
    "model_get_text": (c_char_p, c_void_p, c_char_p),
    "get_metric_name": (c_char_p, c_size_t),
    "model_get_metric": (c_double, c_void_p, c_size_t),
    "model_close": (None, c_void_p),
    "model_info": (POINTER(ModelInfo), c_void_p),
    "step": _STEP_SIGNATURE,
    "step_back": _STEP_SIGNATURE,
    "compute_rollout_at": (
        c_bool,
        *[c_void_p] * 3,
        c_size_t,
        c_double,
        c_size_t,
        c_int,
        c_void_p,
        _ERROR_POINTER,
    ),
    "tracer_open": (c_void_p, c_void_p, c_void_p, c_size_t, POINTER(OrbitSpec), _ERROR_POINTER),
    "tracer_read": (c_bool, c_void_p, POINTER(Points), _ERROR_POINTER),
    "tracer_close": (None, c_void_p),
    "compute_vector_field": (c_bool, *[c_void_p] * 3, c_size_t, c_void_p, _ERROR_POINTER),
    "predict_along": (POINTER(ForecastRows), c_void_p, POINTER(Table), _ERROR_POINTER),
    "predict_along_file": (POINTER(ForecastRows), c_void_p, c_char_p, _ERROR_POINTER),
    "forecast_free": (None, POINTER(ForecastRows)),
    "check_orbits": (c_bool, c_void_p, c_void_p, *[c_size_t] * 4, c_char_p),
    "check_parameters": (c_bool, c_void_p, c_void_p, c_size_t, c_size_t, c_char_p),
    "jacobian": _STEP_SIGNATURE,
    "true_step": _STEP_SIGNATURE,
    "energy": _ENERGY_SIGNATURE,
    "true_energy": _ENERGY_SIGNATURE,
}


def find_library() -> Path:
    """Return $SYMSWEEP_LIBRARY, else the library installed with the package, else the checkout's build."""
    package = Path(__file__).resolve().parent
    directory = package / "lib" if (package / "lib").is_dir() else package.parent.parent / "build"
    return Path(os.environ.get("SYMSWEEP_LIBRARY") or directory / "libsymsweep.so")


@functools.cache
def _load_library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(os.environ.get("SYMSWEEP_LIBRARY") or str(find_library()))
    except OSError as error:
        raise SymsweepError(f"{error}; build it with ./quickstart, or set SYMSWEEP_LIBRARY") from error


@functools.cache
def _get_function(name: str) -> Any:
    function = getattr(_load_library(), f"symsweep_{name}")
    function.restype, *function.argtypes = _SIGNATURES[name]
    return function


def call_function(name: str, *arguments: Any) -> Any:
    """Call symsweep_<name>, and raise SymsweepError if it reports a failure."""
    if _SIGNATURES[name][-1] is not _ERROR_POINTER:
        return _get_function(name)(*arguments)
    error = Error()
    result = _get_function(name)(*arguments, error)
    if not result:
        raise SymsweepError(decode_string(error.message))
    return result


def get_address(array: NDArray[Any]) -> int:
    """Return the address of the contiguous `array`."""
    view = array.data
    if view.nbytes and not view.readonly:  # This is several times faster than `array.ctypes`.
        return ctypes.addressof(ctypes.c_char.from_buffer(view))
    return array.ctypes.data


@functools.cache
def list_metric_names() -> tuple[str, ...]:
    names = (call_function("get_metric_name", index) for index in itertools.count())
    return tuple(map(decode_string, itertools.takewhile(bool, names)))


def decode_string(encoded: bytes) -> str:
    return encoded.decode(errors="replace")


@functools.lru_cache(maxsize=4096)
def format_number(value: float) -> str:
    """Return the canonical text of a key whose value is the number `value`."""
    string = ctypes.create_string_buffer(NUMBER_BYTES)
    call_function("format_number", value, string)
    return decode_string(string.value)


def describe_system(system: str) -> SystemTraits:
    """Return the traits of `system`, a value of `run["system"]`."""
    traits = SystemTraits()
    call_function("describe_system", system.encode(), traits)
    return traits
