"""Every file in sweeps/ runs at a tiny budget, and together they cover every published value."""

import csv
import dataclasses

from conftest import ROOT, run_compare_script, run_symsweep

from symsweep import published

TINY_SETTINGS = (
    "seed=0 adam=2 lbfgs=1 broyden=0 train=40 test=40 orbits=4 points=10 rollout_orbits=2 rollout_steps=2"
)
OVERRIDDEN_KEYS = {setting.split("=")[0] for setting in TINY_SETTINGS.split()} | {"batch"}


def test_sweep_files_run_and_cover_published_values():
    for path in sorted((ROOT / "sweeps").glob("*.yaml")):
        run_symsweep("run", path, *TINY_SETTINGS.split(), "-o", "tiny.h5")
    table = run_symsweep("table", "tiny.h5", "--per-seed", "--format", "csv").stdout
    runs = list(csv.DictReader(table.splitlines()))
    assert {run["status"] for run in runs} == {"finished"}
    for published_value in published.read_published_values():
        keys = {key: value for key, value in published_value.keys.items() if key not in OVERRIDDEN_KEYS}
        relaxed_value = dataclasses.replace(published_value, keys=keys)
        assert {run["model"] for run in runs if relaxed_value.matches_run(run)} == set(
            published_value.models
        ), published_value


def test_results_page_shows_stored_results():
    tables = run_compare_script()
    assert "not run" not in tables and " seeds)" not in tables
    assert (ROOT / "sweeps" / "results" / "README.md").read_text(encoding="utf-8").endswith(tables)
