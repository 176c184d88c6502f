"""Checks `.ci/run` without running it."""

import re

import pytest
from conftest import ROOT


@pytest.mark.parametrize("stage", ["lint", "tidy", "test", "sanitize"])
def test_documented_stage_is_defined(stage):
    assert re.search(rf"^run_{stage}_stage\(\)", (ROOT / ".ci" / "run").read_text(), re.MULTILINE)
