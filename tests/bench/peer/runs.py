import os
import subprocess
import tempfile
from pathlib import Path

import h5py

from .training import Problem

BUILD_DIRECTORY = Path(os.environ.get("SYMSWEEP", "build/symsweep")).parent


def time_run(keys):
    """Run symsweep with `keys`. Return the run's seconds, and the run as a JAX problem."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "run.h5")
        subprocess.run(
            [BUILD_DIRECTORY / "symsweep", "run", *keys.split(), "-o", path], check=True, capture_output=True
        )
        with h5py.File(path) as archive:
            (stored,) = archive["runs"].values()
            return float(stored.attrs["seconds"]), Problem(archive, stored)
