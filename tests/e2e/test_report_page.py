"""The report's page: its files, and its explorer in headless Chromium."""

import html
import json
import re
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from conftest import run_symsweep

from symsweep import Archive
from symsweep.report import write_report

# At most 40 characters, so that no label is shortened.
MARKUP_NAME = r"</script><i>&lt;%{x}$\no{$<!--<a href=x>"
FILTER_CASES = [
    ({"model": "q"}, "model == 'QP'"),
    ({"model": "=W, =QP", "seed": "1..2", "status": "div"}, "1 <= seed <= 2 and status == 'diverged'"),
    ({"learning_rate": "0.01,1e200", "seed": ">=7"}, "learning_rate in (0.01, 1e200) and seed >= 7"),
    ({"test_mse": "<1e-9"}, "test_mse < 1e-9"),
    ({"seed": "one"}, None),
]
# The first script records exceptions, and the requests that the page's policy blocks.
ERROR_RECORDER = """<script>
const pageErrors = [];
addEventListener("error", (event) => pageErrors.push(event.message));
addEventListener("unhandledrejection", (event) => pageErrors.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => pageErrors.push(event.blockedURI));
</script>"""


class ParsedPage(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        if self.lasttag != "script":
            self.text += data


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "page.h5"
    common = ["train=40", "test=40", "rollout_orbits=0", "-o", path]
    grid = (
        "system=pendulum model=QP,W learning_rate=0.001,0.01,1e200 clip=0 seed=0..9 adam=5 lbfgs=0 hidden=4"
    )
    run_symsweep("run", *grid.split(), *common)
    run_symsweep("run", "hamiltonian=p^2/2+q^4", f"name={MARKUP_NAME}", "model=formula:4", *common)
    with Archive(path) as open_archive:
        yield open_archive


@pytest.fixture(scope="module")
def page_path(archive):
    return write_report(archive, Path(archive.path).with_name("report"), max_panels=3, process_count=2)


@pytest.fixture(scope="module")
def observations(page_path):
    probe = Path(__file__).with_name("report_probe.js").read_text()
    filters = json.dumps([filters for filters, _ in FILTER_CASES])
    page = page_path.read_text(encoding="utf-8").replace("<body>", f"<body>{ERROR_RECORDER}", 1)
    probed_path = page_path.parent.with_name("probed.html")
    probed_path.write_text(
        f"{page}<script>const PROBE_FILTERS = {filters};{probe}</script>", encoding="utf-8"
    )
    command = [
        *("chromium", "--headless", "--disable-gpu", "--window-size=1300,2000"),
        "--no-sandbox",  # The sandbox does not start as root, as in a container.
        *("--disable-background-networking", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"),
        f"--user-data-dir={probed_path.with_name('profile')}",
        *("--virtual-time-budget=5000", "--dump-dom", probed_path.as_uri()),
    ]
    document = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    result = json.loads(html.unescape(re.search(r'<html lang="en">(\{.*\})</html>', document, re.S)[1]))
    assert "error" not in result, result
    return result


def test_page_links_only_to_its_figure_files(page_path):
    page = ParsedPage(page_path)
    assert MARKUP_NAME in page.text and "20 diverged" in page.text and "more figures" in page.text
    paths = list(page_path.with_name("figures").iterdir())
    links = {link for link in page.links if not link.startswith(("#", "data:image/png"))}
    assert links == {f"figures/{path.name}" for path in paths}
    assert sorted(path.read_bytes()[:4] for path in paths) == 3 * [b"%PDF"] + 3 * [b"\x89PNG"]


def test_page_runs_without_errors_or_requests(observations):
    assert observations["pageErrors"] == []


def test_page_opens_with_chosen_runs_and_formula(archive, page_path, observations):
    assert re.search("<h2>(.*?)</h2>", page_path.read_text(encoding="utf-8"))[1] == "Chosen models"
    formula_run = archive.best(model="formula:4")
    assert "q1^4" in formula_run["formula"]
    for expected in (formula_run["formula"], formula_run.id, archive.best(system="pendulum").id):
        assert expected in observations["chosen"]


def test_table_sorts_numerically_across_pages(archive, observations):
    errors = [archive[run_id]["test_mse"] for run_id in observations["ascendingIds"]]
    assert errors == sorted(archive.summary().test_mse)
    assert observations["descendingErrors"].count("∞") == 20 and observations["descendingErrors"][19] == "∞"
    assert observations["count"] == "61 of 61 runs match. Rows 1 to 50."


def test_table_filters_match_pandas(archive, observations):
    summary = archive.summary()
    for (_, query), actual in zip(FILTER_CASES, observations["filteredIds"], strict=True):
        if query is None:
            assert actual is None
        else:
            assert actual and sorted(actual) == sorted(summary.query(query, engine="python").id)


def test_plots_show_medians_of_filtered_runs(archive, observations):
    groups = archive.summary().query("system == 'pendulum'").groupby(["model", "learning_rate"])
    assert set(observations["medians"]) == {"QP", "W"}
    for row_index, (model, trace) in enumerate(observations["medians"].items()):
        assert trace["x"] == [0.001, 0.01, 1e200] and trace["y"][2] is None
        np.testing.assert_allclose(trace["y"][:2], groups.train_mse.median()[model].iloc[:2], rtol=1e-5)
        actual = np.power(10, observations["heatmap"]["z"][row_index][:2])
        np.testing.assert_allclose(actual, groups.test_mse.median()[model].iloc[:2], rtol=1e-5)
    assert observations["heatmap"]["labels"].count("∞") == 2
    assert "differ in seed." in observations["heatmapCaption"]


def test_markup_in_a_name_is_escaped(observations):
    assert observations["injectedCount"] == 0
    assert MARKUP_NAME in observations["chosen"] and observations["firstProblem"] == MARKUP_NAME
    assert observations["legend"] == observations["ticks"] == [MARKUP_NAME, "pendulum"]
    assert all(f"problem: {MARKUP_NAME}" in text for text in observations["hovers"])


def test_short_runs_appear_only_as_stopped_candidates():
    keys = "system=pendulum model=QP,W learning_rate=1e-5,1e-4,1e-3,1e-2 seed=0,1 adam=256 lbfgs=0 hidden=4"
    run_symsweep("run", *keys.split(), "train=40", "test=40", "search=halving", "-o", "search.h5")
    with Archive("search.h5") as search_archive:
        page = write_report(search_archive, Path("report"), max_panels=0).read_text(encoding="utf-8")
        summary = search_archive.summary()
    full_runs, short_runs = summary[summary.adam == 256], summary[summary.adam < 256]
    assert all(run_id in page for run_id in full_runs.id)
    assert not any(run_id in page for run_id in short_runs.id)
    last_rounds = short_runs.groupby(["model", "learning_rate"])["round"].max()
    expected = last_rounds.drop(set(zip(full_runs.model, full_runs.learning_rate, strict=True))).to_dict()
    section = re.search('<section id="stopped">.*?</section>', page, re.S)[0]
    header, *rows = (re.findall("<t[hd](?: [^>]*)?>(.*?)</t", row) for row in section.split("<tr>")[1:])
    records = [dict(zip(header, row, strict=True)) for row in rows]
    actual = {(row["model"], float(row["learning_rate"])): row["stopped after"] for row in records}
    assert expected and actual == {key: f"round {index}" for key, index in expected.items()}
