"""The folder, ports and processes of one federation, and the example of the bridge's page."""

import json
import os
import random
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from validation.manual.blocks import saved_as
from validation.program import PROGRAM, ROOT, Results

PAGE = ROOT / "docs/bridges/helics.md"
PAGES_ADDRESS = "127.0.0.1:23404"
LONGEST_S = 40
# A broker gives its cores the ports above its own. These lie below HELICS's defaults.
PORTS_EACH = 20
# Each of pytest-xdist's workers has blocks of its own.
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
WORKERS = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
BLOCKS = list(range(10_000, 23_000, PORTS_EACH))[WORKER::WORKERS]
random.shuffle(BLOCKS)

Process = subprocess.Popen[str]


def free_ports() -> int:
    """The first of a block of ports that nothing uses."""
    while True:
        first = BLOCKS.pop()
        with ExitStack() as sockets:
            try:
                for port in range(first, first + PORTS_EACH):
                    sockets.enter_context(socket.socket()).bind(("127.0.0.1", port))
            except OSError:
                continue
        return first


def from_page(name: str) -> str:
    """The block of the page that begins with this name in a comment."""
    return saved_as(PAGE, name)


def nanoseconds(seconds: str) -> int:
    return int(seconds.replace(".", ""))


@dataclass(frozen=True)
class Ended(Results):
    """A run that is over."""

    status: int
    stderr: str


class Federation(ExitStack):
    """Ends, as it closes, the processes that it has started."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.port = folder, free_ports()
        self.address = f"127.0.0.1:{self.port}"
        self.write("feeder.dss", from_page("feeder.dss"))

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(text.replace(PAGES_ADDRESS, self.address))

    def start(self, command: Sequence[str | Path], path: str | None = None) -> Process:
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=os.environ | {"PATH": path or os.environ["PATH"]},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        limit = threading.Timer(LONGEST_S, process.kill)
        limit.start()
        self.enter_context(process)
        self.callback(process.kill)
        self.callback(limit.cancel)
        return process

    def federate(self, name: str = "controller", **script: Any) -> Process:
        script = {"name": name, "port": self.port, "end": 3} | script
        process = self.start(
            [sys.executable, ROOT / "validation/peers/helics_federate.py", json.dumps(script)]
        )
        hear(process, "ready")
        return process

    def run(self, name: str, scenario: str, *changes: str) -> Process:
        self.write(f"{name}.toml", scenario)
        options = [it if it.startswith("--") else f"--set={it}" for it in changes]
        return self.start([PROGRAM, "run", f"{name}.toml", *options, "--out", name])

    def ended(self, run: Process) -> Ended:
        _, stderr = run.communicate()
        assert isinstance(run.args, list)
        return Ended(self.folder / run.args[-1], run.returncode, stderr)

    def completed(self, run: Process) -> Ended:
        ended = self.ended(run)
        assert ended.status == 0 and "warnings" not in ended.json("summary"), ended
        return ended


def hear(process: Process, word: str) -> None:
    assert process.stdout
    line = process.stdout.readline()
    assert line.strip() == word, f"a federate said {line!r}, not {word!r}"


def report(federate: Process) -> Any:
    assert federate.stdout
    return json.loads(federate.stdout.readline())


def send(at: float, to: str, data: bytes, endpoint: str = "controller/out") -> list[Any]:
    """A step of a federate's script."""
    return [at, "send", endpoint, to, data.hex()]


def order(at: float, kw: float) -> list[Any]:
    return send(at, "gridloom/plant", json.dumps({"device": "load.plant", "kw": kw}).encode())
