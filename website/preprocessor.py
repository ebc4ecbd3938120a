"""An mdBook preprocessor, so that pages written for the repository work offline as a site.

Equations become MathML, and each file outside `docs/` that a page links to becomes a page.
"""

import json
import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from math_core import LatexError, LatexToMathML

# Where the site keeps the files from outside `docs/`.
OUTSIDE = "repository"
LANGUAGES = {".py": "python", ".rs": "rust", ".toml": "toml", ".cff": "yaml"}
# Code spans and comments come first, so that nothing inside them is taken for the rest.
INLINE = re.compile(
    r"""
      (?P<ticks>`+).+?(?P=ticks) | <!--.*?--> | \\\$
    | \$\$(?P<display>.+?)\$\$
    | (?<!\w)\$(?P<inline>[^\s$](?:[^$\n]*[^\s$])?)\$(?!\w)
    | \]\((?P<path>[^\s):#]+)(?P<anchor>\#[^\s)]*)?\)
    """,
    re.VERBOSE | re.DOTALL,
)
CONVERTER = LatexToMathML(fancy_error=False)

Chapter = dict[str, Any]


class PageError(Exception):
    """A page that the site cannot show as the repository does."""


def mathml(latex: str, display: bool) -> str:
    try:
        markup = CONVERTER.convert_with_local_state(latex, displaystyle=display)
    except LatexError as error:
        raise PageError(f"{error} in `{latex.strip()}`") from error
    # The result is read as Markdown once more.
    return re.sub(r"[*_\[\]|\\`~]", lambda it: f"&#{ord(it[0])};", markup)


def convert(text: str, relink: Callable[[str], str]) -> str:
    """Converts the equations and the relative links of a page, and leaves its code alone."""

    def replace(match: re.Match[str]) -> str:
        if match["path"]:
            return f"]({relink(match['path'])}{match['anchor'] or ''})"
        latex = match["display"] or match["inline"]
        return mathml(latex, display=bool(match["display"])) if latex else match[0]

    lines, parts, done = text.splitlines(keepends=True), [], 0
    for token in MarkdownIt().parse(text):
        if token.type in ("fence", "code_block") and token.map:
            first, end = token.map
            parts.append(INLINE.sub(replace, "".join(lines[done:first])))
            if token.info == "math":
                parts.append(f"\n{mathml(token.content, display=True)}\n\n")
            else:
                parts += lines[first:end]
            done = end
    return "".join(parts) + INLINE.sub(replace, "".join(lines[done:]))


def fenced(text: str, language: str) -> str:
    return f"`````{language}\n{text.rstrip()}\n`````"


def as_markdown(root: Path, file: str) -> str:
    path = root / file
    if path.is_dir():
        names = sorted(it.name for it in path.iterdir() if it.is_file())
        return f"# {file}\n\n" + "".join(f"- `{name}`\n" for name in names)
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return text
    if path.suffix == ".ipynb":
        cells = [(it["cell_type"], "".join(it["source"])) for it in json.loads(text)["cells"]]
        return "\n\n".join(fenced(it, "python") if kind == "code" else it for kind, it in cells)
    return f"# {file}\n\n{fenced(text, LANGUAGES.get(path.suffix, 'text'))}\n"


def site_path(file: str) -> str:
    """Where a file of the repository is on the site."""
    if file.startswith("docs/"):
        return file.removeprefix("docs/")
    # Some web servers hide names that start with a dot.
    page = re.sub(r"(^|/)\.", r"\1", file).removesuffix(".md")
    return f"{OUTSIDE}/{page}.md"


def chapters(items: list[Any]) -> Iterator[Chapter]:
    for item in items:
        if isinstance(item, dict) and "Chapter" in item:
            if item["Chapter"]["path"]:
                yield item["Chapter"]
            yield from chapters(item["Chapter"]["sub_items"])


def new_chapter(name: str, content: str, path: str | None, number: list[int]) -> Chapter:
    chapter = {"name": name, "content": content, "path": path, "number": number}
    return chapter | {"source_path": None, "sub_items": [], "parent_names": []}


def preprocess(root: Path, items: list[Any]) -> None:
    listed = {f"docs/{chapter['path']}": chapter for chapter in chapters(items)}
    pages = {it.relative_to(root).as_posix() for it in (root / "docs").rglob("*.md")}
    if unlisted := pages - set(listed) - {"docs/SUMMARY.md"}:
        raise PageError(f"docs/SUMMARY.md does not list {', '.join(sorted(unlisted))}")
    linked: list[str] = []

    def converted(file: str, text: str) -> str:
        folder = file if (root / file).is_dir() else posixpath.dirname(file)

        def relink(link: str) -> str:
            target = posixpath.normpath(posixpath.join(folder, link))
            if target.startswith(("/", "..")) or not (root / target).exists():
                raise PageError(f"there is no {link} in the repository")
            # On the site the list of pages is the sidebar.
            if target == "docs/SUMMARY.md":
                target = "docs/index.md"
            if not target.startswith("docs/") and target not in linked:
                linked.append(target)
            return posixpath.relpath(site_path(target), posixpath.dirname(site_path(file)) or ".")

        try:
            return convert(text, relink)
        except PageError as error:
            raise PageError(f"{file}: {error}") from error

    for file, chapter in listed.items():
        chapter["content"] = converted(file, chapter["content"])
    # The list grows meanwhile, since a linked page may link on.
    contents = {file: converted(file, as_markdown(root, file)) for file in linked}
    parent = new_chapter("Files that the pages link to", "", None, [len(items)])
    for index, file in enumerate(sorted(contents), start=1):
        child = new_chapter(file, contents[file], site_path(file), [len(items), index])
        parent["sub_items"].append({"Chapter": child})
    items.append({"Chapter": parent})


if __name__ == "__main__" and sys.argv[1:2] != ["supports"]:
    context, book = json.load(sys.stdin.buffer)
    try:
        preprocess(Path(context["root"]).resolve().parent, book["items"])
    except PageError as error:
        sys.exit(f"error: {error}")
    json.dump(book, sys.stdout)
