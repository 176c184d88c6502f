"""Time `predict` with every state printed and with only the last, each the minimum of three.

usage: python tests/bench/printing.py     (after a build)
"""

import subprocess
import tempfile
import timeit
from functools import partial
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "symsweep"
CASES = [("pendulum", "QPx3", 2), ("henon-heiles", "QPx4", 4), ("nls:6", "TLx4", 12)]
STATE_COUNT = 200_000

run_quietly = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
with tempfile.TemporaryDirectory() as directory:
    archive_path, starts_path = Path(directory, "models.h5"), Path(directory, "starts.csv")
    for system, name, dimension in CASES:
        keys = [f"system={system}", f"model={name}"]
        run_quietly([PROGRAM, "run", *keys, "budget=smoke", "-o", archive_path])
        for start_count in (1, 8):
            step_count = STATE_COUNT // start_count
            starts_path.write_text((",".join(["0.1"] * dimension) + "\n") * start_count)
            command = [
                PROGRAM,
                "predict",
                archive_path,
                *keys,
                "--from",
                starts_path,
                f"--steps={step_count}",
            ]
            all_seconds, last_seconds = (
                min(timeit.repeat(partial(run_quietly, [*command, f"--stride={stride}"]), number=1, repeat=3))
                for stride in (1, step_count)
            )
            nanoseconds = 1e9 * (all_seconds - last_seconds) / (STATE_COUNT * (dimension + 3))
            print(
                f"{system} {name}, {start_count} starts: {all_seconds:.3f} s, of which printing is "
                f"{1 - last_seconds / all_seconds:.0%}; {nanoseconds:.0f} ns for each number"
            )
