"""The gallery's findings, against real runs."""

import re
import subprocess
from pathlib import Path

import pytest

from validation.program import PROGRAM, ROOT
from website.gallery import EXAMPLES, draw_example


def sections() -> dict[str, str]:
    """The gallery's sections, by the example whose picture each shows."""
    parts = (ROOT / "docs/gallery.md").read_text(encoding="utf-8").split("\n## ")
    return {it[1]: part for part in parts if (it := re.search(r"pictures/([\w-]+)\.svg", part))}


def bold(text: str) -> list[str]:
    return [" ".join(it.split()) for it in re.findall(r"\*\*(\d.*?)\*\*", text, re.DOTALL)]


def test_the_gallery_has_every_example() -> None:
    listing = subprocess.check_output([PROGRAM, "new"], text=True)
    listed = set(re.findall(r"^([\w-]+)$", listing, re.MULTILINE))
    # That one is the negotiation again, on a simulator that is seldom installed.
    assert listed - {"omnetpp"} == set(sections()) == set(EXAMPLES)


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_finding_gives_the_numbers_of_its_runs(example: str, tmp_path: Path) -> None:
    assert bold(sections()[example]) == draw_example(example, tmp_path, tmp_path / "picture.svg")


@pytest.mark.parametrize("page", ["README.md", "docs/index.md"])
def test_a_front_page_repeats_the_gallerys_numbers(page: str) -> None:
    shown = bold((ROOT / page).read_text(encoding="utf-8").split("\n## ")[0])
    assert shown == bold(sections()["voltage-attack"])
