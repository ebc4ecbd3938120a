"""The preprocessor, on small repositories."""

import html
from pathlib import Path

import pytest

from website.preprocessor import PageError, chapters, convert, new_chapter, preprocess


def build(root: Path, files: dict[str, str]) -> dict[str, str]:
    """The site's pages, where the summary lists only `docs/a/page.md`."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    items = [{"Chapter": new_chapter("Page", files["docs/a/page.md"], "a/page.md", [1])}]
    preprocess(root, items)
    return {chapter["path"]: chapter["content"] for chapter in chapters(items)}


@pytest.mark.parametrize("text", ["So $V_i$ is", "$$\nV_i\n$$\n", "```math\nV_i\n```\n"])
def test_an_equation_becomes_mathml(text: str) -> None:
    converted = convert(text, str)
    assert "<msub><mi>V</mi><mi>i</mi></msub>" in converted
    assert ('display="block"' in converted) == ("\n" in text)


def test_mathml_holds_nothing_that_markdown_reads() -> None:
    converted = convert("$[a](b)$", str)
    assert "[" not in converted and "[" in html.unescape(converted)


@pytest.mark.parametrize(
    "text", ["`$a$` and `[a](b)`", "```sh\n$a$ [a](b)\n```\n", "    $a$\n", "from $5 to $6"]
)
def test_code_and_prices_are_left_alone(text: str) -> None:
    assert convert(text, str.upper) == text


def test_a_file_outside_the_manual_becomes_a_page_and_links_back(tmp_path: Path) -> None:
    files = {
        "docs/a/page.md": "[x](../../examples/x/README.md#top)",
        "examples/x/README.md": "[back](../../docs/a/page.md) [code](run.py)",
        "examples/x/run.py": "print('$a$')",
    }
    pages = build(tmp_path, files)
    assert pages["a/page.md"] == "[x](../repository/examples/x/README.md#top)"
    assert (
        pages["repository/examples/x/README.md"] == "[back](../../../a/page.md) [code](run.py.md)"
    )
    assert "python\nprint('$a$')\n" in pages["repository/examples/x/run.py.md"]


@pytest.mark.parametrize(
    ("files", "error"),
    [
        ({"docs/a/page.md": "", "docs/other.md": ""}, "does not list docs/other.md"),
        ({"docs/a/page.md": "[x](../../gone.rs)"}, "a/page.md: there is no ../../gone.rs"),
        ({"docs/a/page.md": r"$\nonsense$"}, "a/page.md: .*nonsense"),
    ],
)
def test_a_page_in_error_stops_the_build(tmp_path: Path, files: dict[str, str], error: str) -> None:
    with pytest.raises(PageError, match=error):
        build(tmp_path, files)
