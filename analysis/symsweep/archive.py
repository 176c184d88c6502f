"""Archives and their runs, including the runs that are still in a sweep's journal."""

import collections
import ctypes
import functools
import html
import itertools
import json
import math
import operator
import os
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _library
from ._display import format_html_table
from ._library import FloatArray, SymsweepError, call_function, decode_string, list_metric_names
from .model import Model

if TYPE_CHECKING:
    import pandas as pd


@functools.cache
def _get_column_types() -> dict[str, int]:
    types, column_type = {}, ctypes.c_int()
    for column in itertools.count():
        name = call_function("column", column, column_type)
        if name is None:
            break
        types[decode_string(name)] = column_type.value
    return types


def _encode_filters(filters: tuple[str, ...], keys: dict[str, Any]) -> "ctypes.Array[ctypes.c_char_p]":
    def format_values(value: Any) -> str:
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        return ",".join(map(str, value)) if is_list else str(value)

    strings = [*filters, *(f"{key}={format_values(value)}" for key, value in keys.items())]
    return (ctypes.c_char_p * (len(strings) + 1))(*map(os.fsencode, strings), None)


class Archive:
    """A snapshot of the runs that had ended when the archive was opened. It never blocks a running sweep."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = os.fspath(path)
        self._absolute_path = os.path.abspath(path)
        self._pointer = call_function("archive_open", os.fsencode(path))
        self._finalizer = weakref.finalize(self, call_function, "archive_close", self._pointer)
        if warning := call_function("archive_warning", self._pointer):
            warnings.warn(decode_string(warning), stacklevel=2)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy opens the file again, so it has its own handle and snapshot."""
        return type(self), (self._absolute_path,)

    def __repr__(self) -> str:
        if not self._finalizer.alive:
            return f"<Archive {self.path}: closed>"
        counts = collections.Counter(self._read_column("status", 0, len(self)))
        statuses = "".join(f", {count} {status}" for status, count in counts.most_common())
        return f"<Archive {self.path}: {len(self)} run{'' if len(self) == 1 else 's'}{statuses}>"

    def _repr_html_(self) -> str | None:
        """The keys that vary, the status and the main errors of each run."""
        if not self._finalizer.alive:
            return None
        summary = self.summary()
        names = list(summary.columns)
        keys = [
            name
            for name in names[1 : names.index("n")] + [name for name in names if "." in name]
            if name in ("system", "model") or summary[name].nunique() > 1
        ]
        if summary["round"].notna().any() and "round" not in keys:
            keys.append("round")
        shown = summary.set_index("id").sort_values(keys)[
            [*keys, "status", "validation_mse", "test_mse", "seconds"]
        ]
        table = shown.to_html(
            max_rows=20, float_format="{:.3g}".format, classes="tex2jax_ignore mathjax_ignore"
        )
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{table}"

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __len__(self) -> int:
        return int(self._call_function("run_count"))

    def __iter__(self) -> Iterator["Run"]:
        return (Run(self, index) for index in range(len(self)))

    def __getitem__(self, run_id: str) -> "Run":
        return Run(self, self._index_by_id[run_id])

    def summary(self) -> "pd.DataFrame":
        """A row for each run: id, every key, status, every metric, seconds, and its host and build.

        As in tables, `system` holds the name of a user's system, and each constant has a column such as
        `constants.k`. Where a column does not apply, a string is "" and a number is missing.
        """
        import pandas as pd  # It would triple the time to import this package.

        columns: dict[str, Any] = {}
        for name, column_type in _get_column_types().items():
            values = self._read_column(name, 0, len(self))
            columns[name] = pd.array(values, dtype="Int64") if column_type == _library.INTEGER else values
        columns["system"] = self._read_strings("system_label", 0, len(self))
        for name in sorted(self._list_constant_columns()):
            columns[name] = self._read_numbers(name, 0, len(self))
        return pd.DataFrame(columns)

    def runs(self, *filters: str, **keys: Any) -> list["Run"]:
        """The runs that match, as in `runs("constants.k=1", model="QPx4", seed=range(3))`."""
        indices, count = (ctypes.c_size_t * len(self))(), ctypes.c_size_t()
        self._call_function("select", _encode_filters(filters, keys), indices, count)
        return [Run(self, index) for index in indices[: count.value]]

    def best(self, *filters: str, best_by: str | None = None, **keys: Any) -> "Run":
        """The best seed of the matching setting with the lowest median validation error.

        With `best_by`, it is the single run of lowest value of that metric. The matches must be comparable.
        """
        choice = _library.Choice()
        metric = None if best_by is None else best_by.encode()
        self._call_function("select_best_by", _encode_filters(filters, keys), metric, choice)
        return Run(self, choice.run)

    def _choose_run(self, runs: Sequence["Run"]) -> "Run":
        indices, choice = (ctypes.c_size_t * len(runs))(*(run._index for run in runs)), _library.Choice()
        self._call_function("choose_run", indices, len(runs), None, choice)
        return Run(self, choice.run)

    @functools.cached_property
    def _index_by_id(self) -> dict[str, int]:
        return {run_id: index for index, run_id in enumerate(self._read_column("id", 0, len(self)))}

    def _call_function(self, name: str, *arguments: Any) -> Any:
        if not self._finalizer.alive:
            raise SymsweepError(f"{self.path} is closed")
        return call_function(name, self._pointer, *arguments)

    def _list_constant_columns(self) -> Iterator[str]:
        names = (self._call_function("get_constant_column", index) for index in itertools.count())
        return map(decode_string, itertools.takewhile(bool, names))

    def _read_column(self, name: str, first_index: int, count: int) -> Any:
        read = self._read_strings if _get_column_types()[name] == _library.TEXT else self._read_numbers
        return read(name, first_index, count)

    def _read_numbers(self, name: str, first_index: int, count: int) -> FloatArray:
        numbers = np.empty(count)
        self._call_function("numbers", name.encode(), first_index, count, numbers.ctypes.data)
        return numbers

    def _read_strings(self, name: str, first_index: int, count: int) -> list[str]:
        strings = (ctypes.c_char_p * count)()
        self._call_function("texts", name.encode(), first_index, count, strings)
        raw: list[Any] = strings[:]
        decoded = {string: decode_string(string) for string in set(raw)}
        return [decoded[string] for string in raw]


class Run:
    """One run of an open archive. `run["test_mse"]` gives any column of the stored summary."""

    def __init__(self, archive: Archive, index: int) -> None:
        self._archive, self._index = archive, index

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy finds the run by its id, since indices differ between snapshots."""
        return operator.getitem, (self._archive, self.id)

    def __getitem__(self, column: str) -> Any:
        value = self._archive._read_column(column, self._index, 1)[0]
        column_type = _get_column_types()[column]
        if column_type == _library.TEXT:
            return value
        return int(value) if column_type == _library.INTEGER and math.isfinite(value) else float(value)

    def __repr__(self) -> str:
        if not self._archive._finalizer.alive:
            return f"<Run of the closed archive {self._archive.path}>"
        (system,) = self._archive._read_strings("system_label", self._index, 1)
        outcome = f"test_mse {self['test_mse']:.3g}" if self["status"] == "finished" else self["status"]
        if self["candidate"]:
            outcome += f", short run of round {self['round']}"
        return f"<Run {self.id}: {system} {self['model']} seed {self['seed']}, {outcome}>"

    def _repr_html_(self) -> str | None:
        if not self._archive._finalizer.alive:
            return None
        import pandas as pd

        values = {name: self[name] for name in _get_column_types()}
        shown = {name: value for name, value in values.items() if not pd.isna(value)}
        return format_html_table(repr(self)[1:-1], shown)

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics that apply to the run."""
        return {name: value for name in list_metric_names() if not math.isnan(value := self[name])}

    @property
    def id(self) -> str:
        return str(self["id"])

    @property
    def arrays(self) -> dict[str, FloatArray]:
        """Every array of the run, by its name in the archive. A failed run has none."""
        return self._run_arrays[0]

    @property
    def attributes(self) -> dict[str, dict[str, str]]:
        """The text attributes of those arrays, as in `attributes["parameters"]["layout"]`."""
        return self._run_arrays[1]

    @property
    def loss(self) -> FloatArray:
        """The training loss at each update."""
        return self._get_array("loss")

    @property
    def test_loss(self) -> FloatArray:
        """Rows of (update, test MSE)."""
        return self._get_array("test_loss")

    @property
    def rollout(self) -> FloatArray:
        """The learned orbits: [orbits, steps + 1, state]."""
        return self._get_array("rollout")

    @property
    def rollout_errors(self) -> FloatArray:
        """At each step, the error and the true invariants along the learned orbits."""
        return self._get_array("rollout_errors")

    @property
    def parameters(self) -> dict[tuple[int, str], FloatArray]:
        """The trained and fixed values by (layer, name), each in its own shape."""
        flat = self._get_array("parameters")
        layout = json.loads(self.attributes["parameters"]["layout"])
        return {
            (layer, name): flat[offset : offset + math.prod(shape)].reshape(shape)
            for layer, name, shape, offset in layout
        }

    @functools.cached_property
    def dataset(self) -> dict[str, FloatArray]:
        """train_x, train_t, train_y, the same for test, and the true energy at the test points."""
        return self._read_arrays(_library.DATASET)[0]

    @functools.cached_property
    def true_orbits(self) -> dict[str, FloatArray]:
        """The arrays of the orbits that the rollouts are compared with; empty if there are none."""
        return self._read_arrays(_library.TRUE_ORBITS)[0]

    def model(self) -> Model:
        """The trained model, which outlives the archive."""
        return Model(self._archive._call_function("model_open", self._index))

    @functools.cached_property
    def _run_arrays(self) -> tuple[dict[str, FloatArray], dict[str, dict[str, str]]]:
        return self._read_arrays(_library.RUN)

    def _get_array(self, name: str) -> FloatArray:
        if name not in self.arrays:
            raise SymsweepError(f"run {self.id} ({self['status']}) has no {name}")
        return self.arrays[name]

    def _read_arrays(self, array_group: int) -> tuple[dict[str, FloatArray], dict[str, dict[str, str]]]:
        stored = self._archive._call_function("arrays_read", self._index, array_group)
        arrays, attributes = {}, {}
        try:
            for item in stored.contents.items[: stored.contents.count]:
                name = decode_string(item.name)
                arrays[name] = np.empty(item.shape[: item.rank])
                ctypes.memmove(arrays[name].ctypes.data, item.values, arrays[name].nbytes)
                attributes[name] = (
                    {decode_string(item.attribute): decode_string(item.attribute_text)}
                    if item.attribute
                    else {}
                )
        finally:
            call_function("arrays_free", stored)
        return arrays, attributes


def load_model(path: str | os.PathLike[str], *filters: str, best_by: str | None = None, **keys: Any) -> Model:
    """The model that `Model.save` wrote, or that of any archive's best matching run; see `Archive.best`."""
    with Archive(os.path.expanduser(path)) as archive:
        return archive.best(*filters, best_by=best_by, **keys).model()
