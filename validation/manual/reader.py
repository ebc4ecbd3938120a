"""Does what a reader would do with each block of a page, in a folder of its own."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import IO

from validation.manual.blocks import Block, PageError, Setting, parse
from validation.program import EXAMPLES, PROGRAM, ROOT, TIMEOUT_S

HERE = Path(__file__).parent
IEEE_13 = EXAMPLES / "demand-response/ieee13.dss"


def follow(text: str, scratch: Path) -> None:
    """Raises `PageError` at the first block of the page that fails."""
    steps = list(steps_of(text))
    with Reader(scratch) as reader:
        for step in steps:
            if isinstance(step, Setting):
                reader.apply(step)
            else:
                reader.take(step, is_named=any(names(other, step) for other in steps))
        reader.catch_up()


def steps_of(text: str) -> Iterator[Block | Setting]:
    """The steps of a page, after those of any page that it continues."""
    for step in parse(text):
        if isinstance(step, Setting) and step.name == "continues":
            yield from steps_of((ROOT / step.value).read_text(encoding="utf-8"))
        elif isinstance(step, Setting) or step.runs_here:
            yield step


def names(step: Block | Setting, saved: Block) -> bool:
    if step is saved or not saved.file or isinstance(step, Block) and step.language == "text":
        return False
    name = re.escape(Path(saved.file).name)
    if saved.language == "python":
        module = Path(saved.file).stem
        name += rf"|{module}:\w+|(from|import) {module}"
    text = step.value if isinstance(step, Setting) else step.text
    return bool(re.search(rf"(?<![\w-])({name})\b", text))


def first_missing(shown: str, printed: str) -> str | None:
    """The first line shown that was not printed after those before it."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(re.escape(part.strip()) for part in " ".join(line.split()).split("..."))
        if line.strip() != "..." and not any(re.fullmatch(pattern, it) for it in lines):
            return line
    return None


class Reader(ExitStack):
    def __init__(self, scratch: Path) -> None:
        super().__init__()
        self.scratch = scratch
        self.folder = scratch / "page"
        self.base = HERE / "base.toml"
        # A scenario waits for the next command, as the files that it reads may come after it.
        self.waiting: list[tuple[Block, list[str]]] = []
        shutil.copytree(
            EXAMPLES, self.folder / "examples", ignore=shutil.ignore_patterns("results")
        )
        (scratch / "bin").mkdir()
        self.program = scratch / "bin/gridloom"
        self.program.symlink_to(PROGRAM)
        self.env = os.environ | {
            "PATH": f"{scratch / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "REPOSITORY": str(ROOT),
            "RESULTS": str(scratch / "results"),
            "MPLBACKEND": "agg",
            "PYTHONUNBUFFERED": "1",
        }
        self.output = self.enter_context((scratch / "output").open("ab"))
        self.unread = self.enter_context((scratch / "output").open(encoding="utf-8"))
        self.printed = ""

    def apply(self, setting: Setting) -> None:
        if setting.name == "base":
            self.base = self.folder / setting.value
        elif (setting.name, setting.value) == ("installed by", "pip"):
            # Only the Python package's command runs Python agents.
            self.program.unlink()
            self.program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m gridloom "$@"\n')
            self.program.chmod(0o755)
        elif (given := ROOT / setting.value).is_dir():
            shutil.copytree(given, self.folder, dirs_exist_ok=True)
        else:
            shutil.copy(given, self.folder)

    def take(self, block: Block, is_named: bool) -> None:
        if block.file:
            self.save(block.file, block.text)
            if is_named:
                return
        if block.language == "toml":
            self.waiting.append((block, self.scenario_command(block)))
        elif block.language == "dss":
            is_whole = "new circuit" in block.text.lower()
            script = block.text if is_whole else f'redirect "{IEEE_13}"\n{block.text}'
            self.waiting.append((block, ["flow", self.save(f"line-{block.line}.dss", script)]))
        elif block.file or block.language == "csv":
            raise PageError(f"line {block.line}: no other block names this file")
        else:
            self.catch_up()
            {"sh": self.shell, "python": self.python, "text": self.compare}[block.language](block)

    def save(self, name: str, text: str) -> str:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8")
        return name

    def scenario_command(self, block: Block) -> list[str]:
        is_whole = tomllib.loads(block.text).keys() & {"duration", "extends"}
        text = block.text if is_whole else f"extends = {json.dumps(str(self.base))}\n{block.text}"
        name = self.save(block.file or f"line-{block.line}.toml", text)
        if "check only" in block.markers:
            return ["check", name]
        return ["run", name, "--force", "--out", self.env["RESULTS"]]

    def catch_up(self) -> None:
        while self.waiting:
            block, arguments = self.waiting.pop(0)
            self.call(block, [str(self.program), *arguments])

    def call(self, block: Block, command: list[str]) -> None:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=self.output,
            stderr=self.output,
            timeout=TIMEOUT_S,
        )
        self.judge(block, done.returncode)

    def shell(self, block: Block) -> None:
        ended_in = self.scratch / "folder"
        # `-e` lets the first half of `a && b` fail, which a reader would notice.
        script = block.text.replace(" && ", "; ")
        prelude = f'trap \'printf %s "$PWD" > "{ended_in}"\' EXIT\n'
        self.call(block, ["bash", "-e", "-o", "pipefail", "-c", prelude + script])
        self.folder = Path(ended_in.read_text(encoding="utf-8"))

    @cached_property
    def interpreter(self) -> tuple[IO[str], IO[str]]:
        """Where the page's Python takes requests, and where it answers."""
        answers, theirs = os.pipe()
        process = subprocess.Popen(
            [sys.executable, "-W", "error::UserWarning", HERE / "interpreter.py", str(theirs)],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=self.output,
            stderr=self.output,
            pass_fds=[theirs],
            text=True,
        )
        os.close(theirs)
        self.enter_context(process)
        assert process.stdin
        return process.stdin, self.enter_context(os.fdopen(answers))

    def python(self, block: Block) -> None:
        file = self.scratch / f"line-{block.line}.py"
        file.write_text(block.text, encoding="utf-8")
        requests, answers = self.interpreter
        print(json.dumps([str(self.folder), str(file)]), file=requests, flush=True)
        self.judge(block, int(answers.readline() or -1))

    def judge(self, block: Block, status: int) -> None:
        said = self.unread.read()
        self.printed += said
        if status != int(block.markers.get("status", 0)):
            raise PageError(f"line {block.line}: the block ended with status {status}:\n{said}")

    def compare(self, block: Block) -> None:
        printed, self.printed = self.printed, ""
        if missing := first_missing(block.text, printed):
            raise PageError(f"line {block.line}: `{missing}` is not in the output:\n{printed}")
