"""Training from Python. Each function starts the symsweep program, which holds all the rules."""

import contextlib
import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._library import SymsweepError
from ._program import ProgramResult, run_program
from ._recordings import write_recording
from .archive import Archive
from .model import Model

PathLike = str | os.PathLike[str]

# These keywords are options of `symsweep run`. Every other one is a key.
_OPTIONS = ("threads", "shard", "time_limit", "checkpoint_interval")


def _format_value(value: Any) -> str:
    if isinstance(value, range) and value.step == 1 and value:
        return f"{value[0]}..{value[-1]}"
    if isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", None) != 0:
        return ", ".join(map(_format_value, value))
    return str(os.fspath(value) if isinstance(value, os.PathLike) else value)


def _format_arguments(keys: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, value in keys.items():
        if isinstance(value, Mapping):
            yield from _format_arguments(value, f"{name}.")
        elif value is not None:
            is_option = name in _OPTIONS and not prefix
            yield f"{'--' + name.replace('_', '-') if is_option else prefix + name}={_format_value(value)}"


def _has_work(path: Path) -> bool:
    """An archive has work if a run has finished, or if none has ended, since it may have checkpoints."""
    with contextlib.suppress(SymsweepError), Archive(path) as archive:
        return not len(archive) or any(run["status"] == "finished" for run in archive)
    return False


@contextlib.contextmanager
def _keep_finished_runs(output: PathLike | None, directory: Path) -> Iterator[Path]:
    """Yield the archive's path: `output`, or else one in `directory`, which is kept after an exception."""
    path = directory / "runs.h5" if output is None else Path(output).expanduser()
    try:
        yield path
    except (KeyboardInterrupt, SymsweepError) as error:
        if _has_work(path):
            if output is None:
                path = directory.rename(f"{directory}-stopped") / path.name
            error.add_note(f"Finished runs are saved. To resume, repeat the call with output={str(path)!r}.")
        raise


def _run_program(
    arguments: list[str], path: Path, directory: Path, ranks: int, progress: bool
) -> ProgramResult:
    return run_program(
        [*arguments, f"--output={path}"], ranks=ranks, progress=progress, hidden_prefix=f"{directory}/"
    )


def run_sweep(
    sweep_file: PathLike | None = None,
    /,
    *,
    output: PathLike | None = None,
    ranks: int = 1,
    progress: bool = True,
    **keys: Any,
) -> Archive:
    """Do what `symsweep run` does, and return the archive.

    A list, range or array is an axis, and a dict holds the members of a key: `constants={"k": [1, 2]}`.
    `threads`, `shard`, `time_limit` and `checkpoint_interval` are the command's options. Without `output`,
    the archive is temporary, and is deleted with the returned object. `progress=False` prints nothing.
    """
    directory = Path(tempfile.mkdtemp(prefix="symsweep-"))
    try:
        files = [] if sweep_file is None else [os.path.abspath(os.path.expanduser(sweep_file))]
        with _keep_finished_runs(output, directory) as path:
            _run_program([*files, *_format_arguments(keys)], path, directory, ranks, progress).raise_error()
        archive = Archive(path)
    except BaseException:
        shutil.rmtree(directory, ignore_errors=True)
        raise
    cleanup = weakref.finalize(archive, _remove_directory, directory, os.getpid())
    if output is not None:
        cleanup()
    return archive


def _remove_directory(directory: Path, owner_id: int) -> None:
    if os.getpid() == owner_id:  # A forked process leaves its parent's archive alone.
        shutil.rmtree(directory, ignore_errors=True)


def fit_model(
    trajectories: Any,
    /,
    time: Any = None,
    *,
    inputs: Any = None,
    parameters: Any = None,
    output: PathLike | None = None,
    ranks: int = 1,
    progress: bool = True,
    **keys: Any,
) -> Model:
    """Train on `trajectories`, and return the model of lowest validation error.

    `trajectories` is an array [rows, state] or [trajectories, rows, state], a list of arrays [rows, state],
    a DataFrame or a list of them, or a path. A state is q1..qn, p1..pn, unless the key `columns` or a header
    describes it. `time` is the step, the times of the rows, or the name of a DataFrame's column.
    For arrays, `inputs` gives a known drive at each row, and `parameters` the settings of each trajectory.
    The other keywords are those of `run_sweep`; `output` keeps every run, so that a fit can be resumed.
    """
    with tempfile.TemporaryDirectory(prefix="symsweep-") as name:
        directory = Path(name)
        keys = write_recording(directory, trajectories, time, inputs, parameters, keys)
        with _keep_finished_runs(output, directory) as path:
            result = _run_program(list(_format_arguments(keys)), path, directory, ranks, progress)
            if result.exit_status < 0 or result.fatal_message or not result.run_ids:
                result.raise_error()
            return _choose_model(path, result)


def _choose_model(path: Path, result: ProgramResult) -> Model:
    """Return the best of the program's own full runs, with a warning if some failed or were stopped."""
    with Archive(path) as archive:
        runs = [run for run in archive.runs() if run.id in result.run_ids]
        if not any(run["status"] == "finished" for run in runs):
            result.raise_error()
            reasons = "".join(f"; {run['model']} {run['status']}: {run['reason']}" for run in runs[:3])
            raise SymsweepError(f"none of {len(runs)} runs finished{reasons}")
        if result.exit_status:
            warnings.warn(
                f"the model is the best of an incomplete sweep: {result.error_message}", stacklevel=3
            )
        return archive._choose_run(runs).model()
