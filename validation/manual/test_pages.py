"""Every block of the manual runs here, or runs elsewhere, or is reported with its reason."""

import re
from collections import Counter
from pathlib import Path

import pytest

from validation.manual.blocks import PAGES, blocks, saved_as
from validation.manual.commands import is_in_script, lines_of
from validation.manual.reader import follow
from validation.program import ROOT

REPOSITORY_PATH = re.compile(r"(?<![\w/])(?:validation|crates|python|examples)/[\w/.*-]+")


def name(page: Path) -> str:
    return page.relative_to(ROOT).as_posix()


def text(page: Path) -> str:
    return page.read_text(encoding="utf-8")


def pytest_generate_tests(metafunc):
    if "left_out" in metafunc.fixturenames:
        left = {
            f"{name(page)}:{block.line}": block
            for page in PAGES
            for block in blocks(page)
            if "not run" in block.markers
        }
        metafunc.parametrize("left_out", left.values(), ids=left)


@pytest.mark.parametrize("page", [it for it in PAGES if "```" in text(it)], ids=name)
def test_page(page, tmp_path):
    follow(text(page), tmp_path)
    for block in blocks(page):
        if block.runs_here or block.markers.keys() & {"not run", "check only"}:
            continue
        runner = ROOT / block.markers.get("run by", "src/manual.rs")
        if runner.parent.name == ".ci":
            for words in lines_of(block.text):
                assert is_in_script(words, runner), f"line {block.line}: {runner} lacks {words}"
        else:
            assert name(page) in text(runner), f"line {block.line}: {runner} does not name the page"


def test_a_block_that_is_not_run_is_reported(left_out):
    for path in REPOSITORY_PATH.findall(left_out.text):
        assert any(ROOT.glob(path)), f"there is no {path}"
    pytest.skip(f"blocks of the manual, since {left_out.markers['not run']}")


def test_few_blocks_are_not_run():
    def treatment(block):
        if "not run" in block.markers:
            return "not run"
        if "check only" in block.markers:
            return "only checked"
        return "run" if block.runs_here else "run by other tests"

    counts = Counter(treatment(it) for page in PAGES for it in blocks(page) if not it.hidden)
    print(", ".join(f"{count} {how}" for how, count in counts.most_common()))
    assert counts["not run"] <= 0.015 * counts.total()
    assert counts["only checked"] <= 0.03 * counts.total()


def test_the_python_pages_are_given_the_scenario_that_they_link_to():
    shown = saved_as(ROOT / "docs/python.md", "study.toml")
    assert text(ROOT / "validation/manual/study.toml") == shown
