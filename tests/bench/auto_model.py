"""Compare model=auto with four layer strings on Hamiltonians, and with the linear fit on recordings.

usage: python tests/bench/auto_model.py hamiltonians|recordings [KEY=VALUE...]

The keys apply to every sweep. For example, `train=400 adam=250 broyden=1000` takes a tenth of the time,
and `hamiltonian=...` replaces the list below.
"""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from search_runs import parse_keys, run_sweep

# None of these has influenced the design of model=auto, and none is in a library of formula.
HAMILTONIANS = [
    "p^2/2 + sqrt(1 + 2*q^2)*cos(p/2) + atan(3*q)^2/2",
    "(p1^2 + p2^2)/2 + sqrt(0.4 + q1^2 + 3*q2^2) + exp(-2*(q1 - q2)^2)",
    "sqrt(1 + 2*p1^2 + p2^2) + log(cosh(2*q1 + q2)) + q2^2/(1 + q1^2)",
    "(p1 + atan(q2))^2/2 + p2^2/(2 + 2*q1^2) + tanh(q1^2 + 2*q2^2)",
]
REFERENCE_MODELS = "QPx4,Zx8,FGx2,Wx6"
TRAJECTORY_COUNT, ROWS_PER_TRAJECTORY, STEP, NOISE = 10, 300, 0.1, 0.01
# Each is the number of degrees of freedom, and the acceleration as a function of q and p.
RECORDED_SYSTEMS = {
    "damped oscillator": (1, lambda q, p: -2 * q - 0.1 * p),
    "Van der Pol": (1, lambda q, p: (1 - q**2) * p - q),
    "two coupled pendulums": (2, lambda q, p: -np.sin(q) - 0.5 * np.sin(q - q[:, ::-1]) - 0.02 * p),
}


def write_recording(path, n, compute_acceleration):
    """Write noisy trajectories, integrated by velocity Verlet with a hundredth of the step."""
    random = np.random.default_rng(0)
    q, p = random.uniform(-1.5, 1.5, (2, TRAJECTORY_COUNT, n))
    states, substep = [], STEP / 100
    for _ in range(ROWS_PER_TRAJECTORY):
        states.append(np.hstack([q, p]))
        for _ in range(100):
            p = p + substep / 2 * compute_acceleration(q, p)
            q = q + substep * p
            p = p + substep / 2 * compute_acceleration(q, p)
    values = np.stack(states, axis=1).reshape(-1, 2 * n)
    labels, indices = np.divmod(np.arange(len(values)), ROWS_PER_TRAJECTORY)
    table = np.column_stack([labels, STEP * indices, values + random.normal(0, NOISE, values.shape)])
    names = ["trajectory", "t", *(f"{kind}{i + 1}" for kind in "qp" for i in range(n))]
    np.savetxt(path, table, fmt="%.9g", delimiter=",", header=",".join(names), comments="")


def compare_on_hamiltonians(keys):
    print("gain in test error | CPU time over the references' | their CPU s | chosen | best reference | H")
    results = []
    for hamiltonian in [keys["hamiltonian"]] if "hamiltonian" in keys else HAMILTONIANS:
        problem = {"hamiltonian": hamiltonian} | keys
        reference, auto = (
            run_sweep({"budget": "precise"} | problem | {"model": REFERENCE_MODELS}),
            run_sweep(problem),
        )
        best = min(reference.rows, key=lambda row: float(row["test_mse"]))
        gain = float(best["test_mse"]) / float(auto.chosen["test_mse"])
        results.append((gain, auto.cpu_seconds / reference.cpu_seconds, reference.cpu_seconds))
        print(
            *(f"{value:.3g}" for value in results[-1]),
            auto.chosen["model"],
            best["model"],
            hamiltonian,
            sep=" | ",
            flush=True,
        )
    print(
        *(f"{geometric_mean(column):.3g}" for column in zip(*results, strict=True)),
        "geometric mean",
        sep=" | ",
    )


def compare_on_recordings(keys):
    print("test error over the linear fit's | CPU s | chosen | recording")
    for name, system in RECORDED_SYSTEMS.items():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "recording.csv")
            write_recording(path, *system)
            auto = run_sweep({"data": str(path)} | keys)
        ratio = float(auto.chosen["test_mse"]) / float(auto.chosen["linear_mse"])
        print(f"{ratio:.3g}", f"{auto.cpu_seconds:.1f}", auto.chosen["model"], name, sep=" | ", flush=True)


if __name__ == "__main__":
    comparisons = {"hamiltonians": compare_on_hamiltonians, "recordings": compare_on_recordings}
    if len(sys.argv) < 2 or sys.argv[1] not in comparisons:
        sys.exit(__doc__)
    comparisons[sys.argv[1]](parse_keys(sys.argv[2:]))
