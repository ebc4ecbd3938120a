"""The file of current figures: the last that each case measured, and what it ran on."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

from validation.benchmarks.benchmark import Values

FILE = Path(__file__).with_name("figures.json")


@dataclass(frozen=True)
class Setup:
    machine: str
    gridloom: str
    peers: dict[str, str]
    """The build of each."""


class Record(NamedTuple):
    setup: Setup
    values: Values


Records = dict[tuple[str, str], Record]
"""By the names of the benchmark and of the case."""


def load(path: Path = FILE) -> Records:
    return {
        (benchmark, case): Record(Setup(**group["setup"]), values)
        for group in json.loads(path.read_text(encoding="utf-8"))
        for benchmark, cases in group["figures"].items()
        for case, values in cases.items()
    }


def save(records: Records, path: Path = FILE) -> None:
    """Records that share a setup are written under it."""
    groups: dict[str, dict[str, Any]] = {}
    for (benchmark, case), (setup, values) in sorted(records.items()):
        group = groups.setdefault(repr(setup), {"setup": asdict(setup), "figures": {}})
        group["figures"].setdefault(benchmark, {})[case] = values
    text = json.dumps(list(groups.values()), indent=1, ensure_ascii=False, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")
