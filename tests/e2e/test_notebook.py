"""The example notebook runs in a Jupyter kernel, and its forecast is more accurate than the recording."""

import re

import nbformat
from conftest import ROOT
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient


def test_example_notebook_forecasts_within_the_noise(monkeypatch, tmp_path):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "analysis"))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(ROOT / "examples" / "forecast.ipynb", as_version=4)
    client = NotebookClient(notebook, timeout=300, km=AsyncKernelManager(transport="ipc", ip="kernel"))
    client.execute(cleanup_kc=True)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    text = "".join(output.get("text", "") for output in outputs)
    assert "chosen on trajectories: hnn:mechanical" in text
    assert float(re.search(r"forecast angle: (\S+) rad", text)[1]) < 0.1
    assert any("window_error" in output.get("data", {}).get("text/html", "") for output in outputs)
    assert any("image/png" in output.get("data", {}) for output in outputs)
