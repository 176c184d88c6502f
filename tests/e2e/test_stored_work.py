"""A summary row describes the work that ran: its rollouts and its CPU time."""

import csv
import io
import re
import resource

import numpy as np
import pytest
from conftest import run_symsweep
from sweep_fixtures import parse_trained_count

import symsweep

TINY_BUDGET = ("model=QP", "adam=2", "lbfgs=0")


def read_rows(*filters):
    output = run_symsweep("table", "a.h5", *filters, "--per-seed", "--format", "csv").stdout
    return list(csv.DictReader(io.StringIO(output)))


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("system=pendulum test=3 rollout_orbits=8 rollout_from=test", ("3", "test")),
        ("system=pendulum test=3 rollout_orbits=8", ("8", "sublevel")),
        ("system=nls:10 test=20 rollout_from=sublevel", ("8", "test")),
        ("data=a.csv rollout_steps=5000", ("1", "test")),
    ],
)
def test_rollout_keys_hold_what_ran(keys, expected):
    times = 0.1 * np.arange(200)
    table = np.column_stack([times, np.cos(times), -np.sin(times)])
    np.savetxt("a.csv", table, delimiter=",", header="t,q,p", comments="")
    arguments = ("run", *keys.split(), *TINY_BUDGET, "-o", "a.h5")
    run_symsweep(*arguments)
    assert parse_trained_count(run_symsweep(*arguments)) == 0
    if "data=" in keys:
        run_symsweep(*arguments, "name=relabelled")
    (row,) = read_rows(f"rollout_orbits={expected[0]}", f"rollout_from={expected[1]}")
    with symsweep.Archive("a.h5") as archive:
        shape = archive[row["id"]].rollout.shape
    assert shape[:2] == (int(row["rollout_orbits"]), int(row["rollout_steps"]) + 1)


@pytest.mark.parametrize("thread_count", [1, 2])
def test_cpu_seconds_is_part_of_process_cpu_time(thread_count):
    keys = ("system=nls:4", "model=QPx2", "adam=100", "lbfgs=0", "--threads", thread_count, "-o", "a.h5")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run_symsweep("run", *keys)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    (row,) = read_rows()
    assert 0 < float(row["cpu_seconds"]) <= sum(after[:2]) - sum(before[:2])
    run_symsweep("run", *keys, "rollout_steps=3")
    assert read_rows()[0]["cpu_seconds"] == row["cpu_seconds"]


def test_estimate_counts_work_outside_training():
    """The Jacobians take a pass for each coordinate, so their cost is cubic in n even with one update."""
    core_hours = []
    for n in (400, 800):
        keys = (
            f"system=nls:{n}",
            "model=ULx2",
            "train=40",
            "test=20",
            "adam=1",
            "lbfgs=0",
            "rollout_orbits=0",
        )
        output = run_symsweep("run", *keys, "--dry-run", "-o", "a.h5").stdout
        core_hours.append(float(re.search(r"about (\S+) core-hours", output)[1]))
    assert core_hours[1] > 5 * core_hours[0] > 0
