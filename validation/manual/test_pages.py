"""Every block of the manual runs here, or runs elsewhere, or is reported with its reason."""

from collections import Counter
from pathlib import Path

import pytest

from validation.manual.blocks import PAGES, blocks
from validation.manual.reader import follow
from validation.program import ROOT


def name(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


def text(page: Path) -> str:
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [it for it in PAGES if "```" in text(it)], ids=name)
def test_page(page, tmp_path):
    follow(text(page), tmp_path)
    for block in blocks(page):
        if not block.runs_here and "not run" not in block.markers:
            runner = ROOT / block.markers.get("run by", "src/manual.rs")
            assert name(page) in text(runner), f"line {block.line}: {runner} does not name the page"


@pytest.mark.parametrize("page", [it for it in PAGES if "<!-- not run:" in text(it)], ids=name)
def test_report_what_is_not_run(page):
    left = [it for it in blocks(page) if "not run" in it.markers]
    if left:
        reasons = "; ".join(f"line {it.line}, {it.markers['not run']}" for it in left)
        pytest.skip(f"{name(page)}: {reasons}")


def test_few_blocks_are_not_run():
    def treatment(block):
        if "not run" in block.markers:
            return "not run"
        if "check only" in block.markers:
            return "only checked"
        return "run" if block.runs_here else "run by other tests"

    counts = Counter(treatment(it) for page in PAGES for it in blocks(page) if not it.hidden)
    print(", ".join(f"{count} {how}" for how, count in counts.most_common()))
    assert counts["not run"] + counts["only checked"] <= counts.total() / 6
