"""The generated pages say what the program and the package say today."""

from validation.manual import command_reference, python_reference
from validation.program import REGENERATE, ROOT


def assert_fresh(name: str, text: str) -> None:
    if REGENERATE:
        (ROOT / name).write_text(text, encoding="utf-8")
    is_fresh = (ROOT / name).read_text(encoding="utf-8") == text
    assert is_fresh, f"{name} is stale; run `REGENERATE=1 pytest validation/manual -k fresh`"


def test_the_python_reference_is_fresh():
    assert_fresh("docs/python-reference.md", python_reference.page())


def test_the_command_reference_is_fresh(gridloom):
    assert_fresh("docs/command-reference.md", command_reference.page(gridloom))
