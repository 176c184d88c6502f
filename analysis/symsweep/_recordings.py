"""Writes arrays and DataFrames as files that the program reads. The program interprets and checks them."""

import datetime
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ._library import FloatArray

if TYPE_CHECKING:
    import pandas as pd


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or np.ndim(value) > 0


def _convert_array(name: str, values: Any) -> FloatArray:
    if np.iscomplexobj(values):
        raise ValueError(f"{name} is complex; give its real and imaginary parts as separate columns")
    return np.ma.filled(np.asanyarray(values, dtype=np.float64), np.nan)


def _convert_times(times: Any) -> FloatArray:
    """Dates and durations become seconds since the first."""
    array = np.asarray(
        times, dtype="datetime64[ns]" if getattr(getattr(times, "dtype", None), "tz", None) else None
    )
    if array.dtype.kind in "mM":
        array = (array - array.flat[0]) / np.timedelta64(1, "s")
    return _convert_array("time", array)


def _split_names(columns: Any) -> list[str]:
    return columns.replace(",", " ").split() if isinstance(columns, str) else list(columns)


def _number_names(stem: str, count: int) -> list[str]:
    return [f"{stem}{index + 1}" for index in range(count)]


def _has_header(data: Any) -> bool:
    # pandas is slow to import, and whoever has a DataFrame has imported it.
    is_frame = "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)
    return is_frame and any(isinstance(name, str) for name in data.columns)


def _write_frames(path: Path, frames: list["pd.DataFrame"], time: Any, keys: dict[str, Any]) -> None:
    """`time` is None, a column's name, or times. The index is written if it has a name or holds times."""
    import pandas as pd

    for index, part in enumerate(frames):
        if set(part.columns) != set(frames[0].columns):
            raise ValueError(
                f"DataFrame {index} has the columns {list(part.columns)}, "
                f"but DataFrame 0 has {list(frames[0].columns)}"
            )
    frame = pd.concat(frames)
    names = _split_names(keys["columns"]) if "columns" in keys else None
    if names is None or len(names) != frame.shape[1]:
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        elif frame.index.dtype.kind in "fmM" and time is None and not {"t", "time"} & set(frame.columns):
            frame = frame.reset_index(names="t")
    added_columns: dict[str, Any] = {}
    if len(frames) > 1 and "trajectory" not in (names or frame.columns):
        added_columns["trajectory"] = np.repeat(np.arange(len(frames)), [len(part) for part in frames])
    if isinstance(time, str):
        frame = frame.rename(columns={time: "t"}, errors="raise")
    elif time is not None:
        parts = _distribute_values("time", time, [len(part) for part in frames], is_per_row=True)
        added_columns["t"] = np.concatenate(parts)[:, 0]
    for name, values in added_columns.items():
        frame.insert(0, name, values, allow_duplicates=True)
        if names is not None:
            names.insert(0, name)
    if names is not None:
        keys["columns"] = names
    frame.to_csv(path, index=False)


def _distribute_values(name: str, values: Any, lengths: list[int], *, is_per_row: bool) -> list[FloatArray]:
    """Return an array [rows, columns] for each trajectory.

    `values` has an item for each trajectory, or is one item that all share. With `is_per_row`, an item has
    a value or a row of values for each row; otherwise it is one value or one row.
    """
    convert = _convert_times if name == "time" else lambda item: _convert_array(name, item)
    has_items = _is_sequence(values) and len(values) == len(lengths)
    if is_per_row and has_items:
        has_items = _is_sequence(next(iter(values)))
    items = [convert(item) for item in values] if has_items else [convert(values)] * len(lengths)
    if not is_per_row:
        if not has_items and len(lengths) > 1:
            raise ValueError(f"{name} needs an item for each of the {len(lengths)} trajectories")
        items = [np.tile(item.ravel(), (length, 1)) for item, length in zip(items, lengths, strict=True)]
    for index, (item, length) in enumerate(zip(items, lengths, strict=True)):
        if item.shape[:1] != (length,) or item.ndim > 2 or (name == "time" and item.size != length):
            raise ValueError(
                f"trajectory {index} has {length} rows, but its {name} has the shape {item.shape}"
            )
    return [item.reshape(len(item), item.shape[1] if item.ndim == 2 else 1) for item in items]


def _create_table(
    trajectories: list[FloatArray], time: Any, inputs: Any, parameters: Any, keys: dict[str, Any]
) -> FloatArray:
    """Return the rows of all trajectories, and set the key `columns` to describe them."""
    states = [part[:, None] if part.ndim == 1 else part for part in trajectories]
    for index, part in enumerate(states):
        if part.ndim != 2 or part.shape[1:] != states[0].shape[1:]:
            raise ValueError(
                f"trajectory {index} has the shape {part.shape}, but each must be [rows, columns], "
                "with the same columns"
            )
    lengths, width = [len(part) for part in states], states[0].shape[1]
    if "columns" in keys:
        names = _split_names(keys["columns"])
    elif width % 2 and width > 1:
        names = _number_names("x", width)
    else:
        names = _number_names("q", (width + 1) // 2) + _number_names("p", width // 2)
    blocks = [np.concatenate(states)]
    if "trajectory" not in names:
        names.append("trajectory")
        blocks.append(np.repeat(np.arange(len(states), dtype=np.float64), lengths)[:, None])
    for name, values in (("time", time), ("inputs", inputs), ("parameters", parameters)):
        if values is not None:
            blocks.append(
                np.concatenate(_distribute_values(name, values, lengths, is_per_row=name != "parameters"))
            )
            names += ["t"] if name == "time" else _number_names(name.removesuffix("s"), blocks[-1].shape[1])
    keys["columns"] = names
    return np.hstack(blocks)


def write_recording(
    directory: Path, data: Any, time: Any, inputs: Any, parameters: Any, keys: dict[str, Any]
) -> dict[str, Any]:
    """Write `data` to `directory` unless it is a path. Return `keys` with those of the file."""
    path = directory / "trajectories"
    keys = {"data": path} | {name: value for name, value in keys.items() if value is not None}
    if isinstance(time, datetime.timedelta | np.timedelta64):
        import pandas as pd

        time = pd.Timedelta(time) / pd.Timedelta(seconds=1)
    if not isinstance(time, str) and not _is_sequence(time):
        keys["time"], time = time, None
    is_list = isinstance(data, list | tuple)
    items = list(data) if is_list else [data]
    has_covariates = inputs is not None or parameters is not None
    if not items:
        raise ValueError("trajectories is an empty list")
    if isinstance(data, str | os.PathLike):
        if has_covariates or time is not None:
            raise ValueError("with a file, time can only be a step; name its other columns in columns")
        return keys | {"data": data}
    if all(map(_has_header, items)):
        if has_covariates:
            raise ValueError(
                "a DataFrame holds its inputs and parameters as columns input1.. and parameter1.."
            )
        _write_frames(path, items, time, keys)
        return keys
    if isinstance(time, str):
        raise ValueError(f"time is the column name '{time}', but only a DataFrame has named columns")
    arrays = [_convert_array("trajectories", item) for item in items]
    # A list of equal vectors is the rows of one trajectory, as NumPy reads it.
    if is_list and arrays[0].ndim < 2 and len({part.shape for part in arrays}) == 1:
        arrays, is_list = [np.stack(arrays)], False
    if is_list or has_covariates or arrays[0].ndim == 1:
        trajectories = list(arrays[0]) if not is_list and arrays[0].ndim == 3 else arrays
        contents = {"x": _create_table(trajectories, time, inputs, parameters, keys)}
    else:
        contents = {"x": arrays[0]} | ({} if time is None else {"t": _convert_times(time)})
    with path.open("wb") as stream:
        np.savez(stream, allow_pickle=False, **contents)
    return keys
