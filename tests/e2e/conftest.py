"""Helpers that run the program under test: $SYMSWEEP, or by default build/symsweep."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("SYMSWEEP", ROOT / "build" / "symsweep")).resolve()
os.environ.setdefault("SYMSWEEP_LIBRARY", str(BINARY.with_name("libsymsweep.so")))
# MPI uses only shared memory and the loopback interface, and accepts any rank count and any user. Unlike
# options, variables can address Open MPI 4, Open MPI 5 and MPICH at once.
os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_btl="self,vader",
    OMPI_MCA_btl_tcp_if_include="lo",
    OMPI_MCA_oob_tcp_if_include="lo",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    HYDRA_IFACE="lo",
    FI_PROVIDER="tcp",
    FI_TCP_IFACE="lo",
    UCX_TLS="self,sm",
)
MPIRUN = ["mpirun", "--bind-to", "none"]


def build_command(*arguments, ranks=None, binary=BINARY):
    launcher = [*MPIRUN, "-n", str(ranks)] if ranks else []
    return [*launcher, str(binary), *map(str, arguments)]


def run_symsweep(*arguments, ranks=None, expected_status=0, binary=BINARY, **options):
    """Run the program, assert that it exits with `expected_status`, and return the completed process."""
    command = build_command(*arguments, ranks=ranks, binary=binary)
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert process.returncode == expected_status, process.stderr
    return process


def run_compare_script(*result_paths):
    """Return the standard output of sweeps/compare.py for `result_paths`."""
    command = [sys.executable, ROOT / "sweeps" / "compare.py", *result_paths]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "analysis"), "PYTHONUTF8": "1"}
    return subprocess.check_output(command, env=environment, encoding="utf-8")


@pytest.fixture(autouse=True)
def _enter_temp_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
