"""Running gridloom on the models in peers/omnetpp, and reading what became of the messages."""

import csv
import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

MODELS = Path(__file__).resolve().parents[1] / "peers/omnetpp"

Row = dict[str, str]


class Miss(Exception):
    """A check has failed."""


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise Miss(f"expected {wanted}, found {found}")


class Send(NamedTuple):
    """A message from a to b at a time in seconds; with `more` keys, a series of them."""

    at: str
    size: int = 100
    transport: str = "udp"
    more: str = 'every = "1000d"'


def scenario(
    model: str,
    sends: Sequence[Send],
    events: str = "",
    keys: str = "",
    nodes: Sequence[str] = ("a", "b", "router", "switch"),
    duration: str = "10s",
) -> str:
    """`keys` are further lines of `[network.omnetpp]`."""
    text = f"""duration = "{duration}"
event = [{events}]
[network]
engine = "omnetpp"
node = [{", ".join(f'{{ name = "{name}" }}' for name in nodes)}]
[network.omnetpp]
ini = {json.dumps(str(MODELS / model / "omnetpp.ini"))}
inet = {json.dumps(model in ("inet", "wifi"))}
{keys}
"""
    for index, send in enumerate(sends):
        text += f"""[[traffic]]
name = "m{index}"
from = "a"
to = "b"
size = {send.size}
transport = "{send.transport}"
start = "{send.at}s"
{send.more}
"""
    return text


class Results(NamedTuple):
    messages: list[Row]
    summary: dict[str, Any]


@dataclass
class Gridloom:
    program: Path
    folder: Path

    def call(
        self, *args: str | Path, env: Mapping[str, str] | None = None
    ) -> subprocess.CompletedProcess[str]:
        command = [self.program, *args]
        return subprocess.run(command, capture_output=True, text=True, timeout=900, env=env)

    def write(self, text: str) -> Path:
        path = self.folder / "case.toml"
        path.write_text(text)
        return path

    def run(self, case: Path | str, *args: str) -> Results:
        path = case if isinstance(case, Path) else self.write(case)
        with tempfile.TemporaryDirectory() as out:
            done = self.call("run", path, "--out", out, "--set=record.report=false", *args)
            if done.returncode:
                raise Miss(done.stderr)
            with Path(out, "messages.csv").open() as table:
                messages = sorted(csv.DictReader(table), key=lambda row: int(row["id"]))
            return Results(messages, json.loads(Path(out, "summary.json").read_text()))

    def fates(self, case: str) -> list[int | str]:
        return [fate(row) for row in self.run(case).messages]

    def refuses(
        self, case: str, status: int, words: str, env: Mapping[str, str] | None = None
    ) -> None:
        with tempfile.TemporaryDirectory() as out:
            done = self.call("run", self.write(case), "--out", out, env=env)
        if done.returncode != status or words not in " ".join(done.stderr.split()):
            raise Miss(f"expected status {status} and `{words}`: {done.returncode}, {done.stderr}")

    def conforms(self, case: str, *ends: str) -> str:
        done = self.call("conform", self.write(case), "--between", *ends)
        if done.returncode:
            raise Miss(done.stdout + done.stderr)
        return done.stdout.splitlines()[-1]


def fate(row: Row) -> int | str:
    """The arrival in nanoseconds, `CAUSE at PLACE`, or `in_flight`."""
    if row["fate"] == "delivered":
        return int(Fraction(row["received_s"]) * 10**9)
    return f"{row['cause']} at {row['place']}" if row["fate"] == "lost" else row["fate"]
