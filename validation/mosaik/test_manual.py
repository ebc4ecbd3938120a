"""The worlds of the bridge's page, which need this folder's environment."""

import re

from validation.manual.reader import follow
from validation.program import ROOT


def test_the_page_runs(tmp_path):
    page = (ROOT / "docs/bridges/mosaik.md").read_text(encoding="utf-8")
    page, count = re.subn("<!-- run by: validation/mosaik/test_manual.py -->", "", page)
    assert count
    follow(page, tmp_path)
