"""Starts `symsweep run`, relays its progress, and stops it on a KeyboardInterrupt."""

import contextlib
import dataclasses
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ._library import SymsweepError, find_library

# With SYMSWEEP_EVENTS set, the program also writes lines that start with these to standard error.
_BAR_EVENT, _RUN_EVENT = "\x1ebar ", "\x1erun "
_ERROR_PREFIX = "symsweep: "
# These lines suggest shell commands, whose files may be temporary.
_COMMAND_HINTS = ("see the results with:", "  train it alone with:")
_STOP_INTERVAL_SECONDS = 1
# Inherited from a launcher that started Python, these would make the program a rank of that job.
_LAUNCHER_PREFIXES = ("OMPI_COMM_WORLD_", "PMIX_RANK", "PMI_", "MPI_LOCALNRANKS", "SLURM_STEP_NUM_TASKS")
# `ranks` works wherever one rank does: as root, and with more ranks than cores. MPICH needs neither setting.
_MPIRUN_DEFAULTS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_orte_execute_quiet": "1",
}


@dataclasses.dataclass
class ProgramResult:
    exit_status: int = 0
    run_ids: set[str] = dataclasses.field(default_factory=set)
    lines: list[str] = dataclasses.field(default_factory=list)

    @property
    def fatal_message(self) -> str:
        """The error that ended the program, or ""."""
        _, _, message = "\n".join(["", *self.lines]).partition(f"\n{_ERROR_PREFIX}")
        return message.partition("\n-----")[0]  # mpirun frames its own text with dashes.

    @property
    def error_message(self) -> str:
        if self.exit_status < 0:
            return f"symsweep was killed by signal {-self.exit_status}"
        causes = [line for line in self.lines if " failed: " in line or line.startswith("stopping ")]
        return self.fatal_message or "\n".join(causes or self.lines[-20:])

    def raise_error(self) -> None:
        """Raise SymsweepError unless every run has ended without a failure."""
        if self.exit_status:
            raise SymsweepError(self.error_message)


class _Display:
    """Prints the program's messages, and its bar in a terminal or a notebook."""

    def __init__(self, is_enabled: bool) -> None:
        is_notebook = "ipykernel" in sys.modules
        self._stream = sys.stdout if is_notebook else sys.stderr  # Notebooks show stderr as an error.
        self._is_enabled = is_enabled and self._stream is not None
        self._has_bar = self._is_enabled and (is_notebook or self._stream.isatty())
        self._bar_width = 0

    def print_bar(self, bar: str) -> None:
        if self._has_bar:
            bar = bar[: shutil.get_terminal_size().columns - 1]  # A wrapped line cannot be overwritten.
            # A KeyboardInterrupt during the print must find a width that covers the bar.
            self._bar_width = max(self._bar_width, len(bar))
            print(f"\r{bar:{self._bar_width}}", end="", file=self._stream, flush=True)
            self._bar_width = len(bar)

    def erase_bar(self) -> None:
        if self._bar_width:
            print(f"\r{'':{self._bar_width}}\r", end="", file=self._stream, flush=True)
            self._bar_width = 0

    def print_line(self, line: str) -> None:
        if self._is_enabled:
            self.erase_bar()
            print(line, file=self._stream, flush=True)


def _find_executable(name: str, variable: str, first_directory: Path) -> str:
    search_path = os.pathsep.join([str(first_directory), *os.get_exec_path()])
    path = shutil.which(os.environ.get(variable) or name, path=search_path)
    if not path:
        raise SymsweepError(f"cannot find {os.environ.get(variable) or name}; set {variable} to its path")
    return path


def _start_program(arguments: Sequence[str], ranks: int) -> "subprocess.Popen[str]":
    command = [_find_executable("symsweep", "SYMSWEEP", find_library().parent), "run", *arguments]
    environment = {key: value for key, value in os.environ.items() if not key.startswith(_LAUNCHER_PREFIXES)}
    if ranks > 1:
        mpirun = _find_executable("mpirun", "SYMSWEEP_MPIRUN", Path(sys.executable).parent)
        command = [mpirun, "--bind-to", "none", "-n", str(ranks), *command]
        environment = _MPIRUN_DEFAULTS | environment
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=environment | {"SYMSWEEP_EVENTS": "1"},
        encoding="utf-8",
        errors="replace",
        # On a terminal's SIGINT, mpirun would kill its ranks before they have stopped.
        process_group=0 if ranks > 1 else None,
    )


def _stop_program(process: "subprocess.Popen[str]") -> None:
    """Wait for an orderly stop. A second KeyboardInterrupt ends the wait; the journal keeps finished runs."""
    try:
        while process.poll() is None:
            process.send_signal(signal.SIGUSR1)  # It is repeated, since mpirun loses it during start-up.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=_STOP_INTERVAL_SECONDS)
    finally:
        process.kill()
        process.wait()


def run_program(
    arguments: Sequence[str], *, ranks: int, progress: bool, hidden_prefix: str = ""
) -> ProgramResult:
    """Run `symsweep run` with `arguments`. `hidden_prefix` is removed from the paths in its messages."""
    if ranks < 1:
        raise ValueError(f"ranks is {ranks}, but must be at least 1")
    result, display, has_error = ProgramResult(), _Display(progress), False
    with _start_program(arguments, ranks) as process:
        try:
            for raw_line in process.stdout or ():
                line = raw_line.removesuffix("\n").replace(hidden_prefix, "")
                if line.startswith(_BAR_EVENT):
                    display.print_bar(line.removeprefix(_BAR_EVENT))
                elif line.startswith(_RUN_EVENT):
                    result.run_ids.add(line.removeprefix(_RUN_EVENT))
                elif not line.startswith(_COMMAND_HINTS):
                    result.lines.append(line)
                    has_error |= line.startswith(_ERROR_PREFIX)
                    if not has_error:
                        display.print_line(line)
            result.exit_status = process.wait()
        finally:
            _stop_program(process)
            display.erase_bar()
    return result
