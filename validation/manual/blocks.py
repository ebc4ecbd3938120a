"""Reads a page of the manual as its code blocks, with the markers that apply to each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from validation.program import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
LANGUAGES = {"sh", "python", "toml", "dss", "csv", "text", "rust"}
BLOCK_MARKERS = {"file", "status", "check only", "not run", "run by"}
PAGE_MARKERS = {"base", "given", "continues", "installed by"}
MARKER = re.compile(r"<!-- ([a-z ]+): (.+?) -->")
HIDDEN = re.compile(r"<!-- hidden(\n.*)-->\s*", re.DOTALL)
FILE_NAME = re.compile(r"[#!] ([\w./-]+\.(?:toml|py|dss))\n")


class PageError(Exception):
    """A page breaks the conventions, or one of its blocks fails."""


@dataclass(frozen=True)
class Block:
    line: int
    language: str
    text: str
    markers: dict[str, str]
    hidden: bool

    @property
    def file(self) -> str | None:
        """The name that it is saved under."""
        named = FILE_NAME.match(self.text) if self.language != "sh" else None
        return self.markers.get("file", named[1] if named else None)

    @property
    def runs_here(self) -> bool:
        """A scenario that is only checked still goes to `gridloom check` in its page's folder."""
        elsewhere = {"not run", "run by"} | ({"check only"} if self.language == "sh" else set())
        return self.language != "rust" and not self.markers.keys() & elsewhere


@dataclass(frozen=True)
class Setting:
    """A marker that holds for the rest of the page."""

    line: int
    name: str
    value: str


def parse(text: str, first_line: int = 1, hidden: bool = False) -> Iterator[Block | Setting]:
    markers: dict[str, str] = {}
    for token in MarkdownIt().parse(text):
        line = first_line + (token.map[0] if token.map else 0)
        if token.type == "html_block" and (inside := HIDDEN.fullmatch(token.content.lstrip())):
            yield from parse(inside[1], line, hidden=True)
        elif token.type == "html_block" and (marker := MARKER.fullmatch(token.content.strip())):
            name, value = marker.groups()
            if name in PAGE_MARKERS:
                yield Setting(line, name, value)
            elif name in BLOCK_MARKERS:
                markers[name] = value
            else:
                raise PageError(f"line {line}: there is no marker `{name}`")
        elif token.type == "fence" and token.info != "math":
            if token.info not in LANGUAGES and not markers.keys() & {"file", "not run", "run by"}:
                raise PageError(f"line {line}: a block needs one of {sorted(LANGUAGES)}")
            yield Block(line, token.info, token.content, markers, hidden)
            markers = {}
        elif token.type == "code_block" or token.type == "html_block" and "```" in token.content:
            raise PageError(f"line {line}: code must stand in a fence, or in `<!-- hidden`")
        elif markers:
            raise PageError(f"line {line}: no block follows the marker {markers}")


def blocks(page: Path) -> list[Block]:
    return [it for it in parse(page.read_text(encoding="utf-8")) if isinstance(it, Block)]


def saved_as(page: Path, name: str) -> str:
    """The text of the page's block with this file name."""
    [text] = [block.text for block in blocks(page) if block.file == name]
    return text
