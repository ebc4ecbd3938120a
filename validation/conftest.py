"""The options, fixtures and closing summary that all checks and benchmarks share."""

import os
import sys
from collections import Counter
from pathlib import Path

import pytest

from validation import corpus
from validation.program import PROGRAM, Gridloom


def seed_range(text: str) -> range:
    first, _, last = text.partition("..")
    return range(int(first), int(last or first) + 1)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("gridloom")
    group.addoption("--figures", action="store_true", help="print what each check measured")
    group.addoption("--large", action="store_true", help="also run the checks marked `large`")
    group.addoption("--record", action="store_true", help="put benchmarks' figures in the docs")
    group.addoption("--seeds", type=seed_range, help="other seeds for random cases: 17, or 0..999")


def pytest_configure() -> None:
    if not PROGRAM.is_file():
        raise pytest.UsageError(f"there is no {PROGRAM}; build it, or name another in GRIDLOOM")
    if "FEEDERS" in os.environ and not corpus.FOLDER.is_dir():
        raise pytest.UsageError(f"FEEDERS names {corpus.FOLDER}, which is no folder")
    # gridloom asks the first Python on PATH for the libraries of OpenDSS and HELICS.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def pytest_report_header() -> list[str]:
    return [f"program: {PROGRAM}", f"corpus: {corpus.FOLDER if corpus.FOLDER.is_dir() else 'none'}"]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if marker := metafunc.definition.get_closest_marker("seeds"):
        seeds = metafunc.config.option.seeds or range(*marker.args)
        if "seeds" in metafunc.fixturenames:
            metafunc.parametrize("seeds", [seeds], ids=[f"{seeds[0]}..{seeds[-1]}"])
        else:
            metafunc.parametrize("seed", seeds)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    for item in items:
        if item.get_closest_marker("large") and not config.option.large:
            item.add_marker(pytest.mark.skip("they are long, and run only with --large"))
    items.sort(key=lambda item: -next((it.args[0] for it in item.iter_markers("slow")), 0))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """What the tests printed are their figures. Nothing is left out without a word."""
    out, stats = terminalreporter, terminalreporter.stats
    ran = [it for it in stats.get("passed", []) + stats.get("failed", []) if it.capstdout]
    if ran and out.config.option.figures:
        out.section("figures")
        for report in sorted(ran, key=lambda it: (it.location[0], it.location[1] or 0)):
            lines = report.capstdout.splitlines()
            separator = "\n    " if len(lines) > 1 else "  "
            out.line(separator.join([f"{report.nodeid:66}", *lines]))
    reasons = Counter(it.longrepr[2].removeprefix("Skipped: ") for it in stats.get("skipped", []))
    if reasons:
        out.section("left out", yellow=True)
        for reason, count in reasons.items():
            out.line(f"{count} left out: {reason}")


@pytest.fixture
def gridloom(tmp_path: Path) -> Gridloom:
    """The program, at work in the test's own folder."""
    return Gridloom(tmp_path)
