"""Finds the commands of the manual that no test can run where they stand."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from markdown_it import MarkdownIt

from validation.manual.blocks import PAGES, Block, blocks
from validation.program import ROOT

PROGRAMS = {"gridloom", "cargo", "pytest"}
SETTING = re.compile(r"[A-Z_]+=.*")
BRACES = re.compile(r"(.*)\{(.*,.*)\}(.*)")


@dataclass(frozen=True)
class Command:
    where: str
    words: tuple[str, ...]
    is_in_block: bool = False

    def __str__(self) -> str:
        return f"{self.where}: {shlex.join(self.words)}"


def lines_of(script: str) -> list[list[str]]:
    """The words of each command of a script, without the comments."""
    lines = [shlex.split(it, comments=True) for it in script.replace("\\\n", " ").splitlines()]
    parts = (part for line in lines for part in groupby(line, lambda it: it in ("&&", "||")))
    return [list(words) for is_operator, words in parts if not is_operator]


def arguments(words: list[str]) -> tuple[str, ...]:
    """What the shell gives a program: no settings, and braces and patterns written out."""
    while words and SETTING.fullmatch(words[0]):
        words = words[1:]

    def written_out(word: str) -> list[str]:
        if braces := BRACES.fullmatch(word):
            return [braces[1] + it + braces[3] for it in braces[2].split(",")]
        found = ROOT.glob(word) if word.startswith("validation/") and "*" in word else []
        return sorted(it.relative_to(ROOT).as_posix() for it in found) or [word]

    return tuple(it for word in words for it in written_out(word))


def in_prose(text: str) -> Iterator[list[str]]:
    for token in MarkdownIt().parse(text):
        for code in (it.content for it in token.children or [] if it.type == "code_inline"):
            if re.match(rf"([A-Z_]+=\S+ )*({'|'.join(PROGRAMS)}) ", code):
                yield shlex.split(code)


def is_checked_script(block: Block) -> bool:
    return block.language == "sh" and "check only" in block.markers


def of_page(page: Path) -> Iterator[Command]:
    name = page.relative_to(ROOT).as_posix()
    for words in in_prose(page.read_text(encoding="utf-8")):
        yield Command(name, arguments(words))
    for block in filter(is_checked_script, blocks(page)):
        for words in lines_of(block.text):
            yield Command(f"{name}:{block.line}", arguments(words), is_in_block=True)


def of_manual() -> list[Command]:
    return [command for page in PAGES for command in of_page(page)]


def is_in_script(words: list[str], script: Path) -> bool:
    """Whether a script has this very command, perhaps as a module of some Python."""
    lines = [
        it[2:] if it[1:2] == ["-m"] and words[0] == it[2] else it
        for it in lines_of(script.read_text())
    ]
    return words in lines
