"""The test of the pages fails on each kind of wrong block."""

import pytest

from validation.manual.blocks import PageError
from validation.manual.reader import follow


def fence(language: str, text: str) -> str:
    return f"```{language}\n{text}\n```\n"


WRONG = {
    "a command": (fence("sh", "false\ntrue"), "status 1"),
    "the first of two commands": (fence("sh", "false && true\ntrue"), "status 1"),
    "a command that should fail": ("<!-- status: 2 -->\n" + fence("sh", "true"), "status 0"),
    "a hidden command": (f"<!-- hidden\n{fence('sh', 'false')}-->\n", "line 2: .* status 1"),
    "Python": (fence("python", "x = 0") + fence("python", "1 / x"), "ZeroDivisionError"),
    "Python that ends": (fence("python", "raise SystemExit"), "status -1"),
    "a fragment": (fence("toml", "grid.tolerence = 1e-6"), "tolerence"),
    "a scenario that nothing names": (fence("toml", '# a.toml\nduration = "5m"'), "status 2"),
    "a feeder": (fence("dss", "new load.a bus1=671 kw=many"), "status 2"),
    "a table that nothing reads": ("<!-- file: a.csv -->\n" + fence("csv", "a"), "no other block"),
    "output": (fence("sh", "echo 12") + fence("text", "1"), "not in the output"),
    "output out of order": (fence("sh", "seq 2") + fence("text", "2\n1"), "not in the output"),
    "output of nothing": (fence("text", "1"), "not in the output"),
    "a language": (fence("shell", "true"), "needs one of"),
    "an indented block": ("    true\n", "must stand in a fence"),
    "a marker": ("<!-- skip: slow -->\n" + fence("sh", "true"), "no marker"),
    "a stray marker": ("<!-- not run: slow -->\nText\n" + fence("sh", "true"), "no block follows"),
}


@pytest.mark.parametrize("page, message", WRONG.values(), ids=WRONG)
def test_a_wrong_block_fails(page, message, tmp_path):
    with pytest.raises(PageError, match=message):
        follow(page, tmp_path)


def test_blocks_share_a_folder_and_its_files(tmp_path):
    page = fence("sh", "mkdir inner\ncd inner") + fence("python", "# half.py\nx = 21")
    page += fence("python", "import half\nprint('twice  is', 2 * half.x)")
    follow(page + fence("text", "twice ... 42"), tmp_path)
    assert (tmp_path / "page/inner/half.py").is_file()


def test_a_page_continues_another(tmp_path):
    earlier = tmp_path / "earlier.md"
    earlier.write_text(fence("sh", "echo 42 > answer"))
    page = f"<!-- continues: {earlier} -->\n\n" + fence("sh", "cat answer") + fence("text", "42")
    follow(page, tmp_path)
    assert (tmp_path / "page/answer").is_file()
