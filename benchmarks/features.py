#!/usr/bin/env python3
"""Time each feature through each interface, at a usual size and at ten times that.

Each cell is CPU milliseconds at the two sizes. A cell is marked, and fails, if its time grew over
twice as much as the job: the size or the number of events, whichever grew more. The factor of two
is room for logarithms, and for data that outgrows the processor's caches.

Build with `cargo build --release --bins --examples`, and install the Python package.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from feature_scenarios import FEATURES, Feature, Site
from measure import GRIDLOOM, cost

SLACK = 2
SWEPT_SEEDS = 3
ENOUGH_S = 0.3
"""A run is repeated, up to three times, until it has had this long; the best counts."""

# Importing is left out, as in a notebook. The tables are built in memory.
THROUGH_PYTHON = """import sys, time, gridloom, pyarrow
begun = time.process_time()
gridloom.Scenario.load(sys.argv[1]).run()
print(time.process_time() - begun)"""


@dataclass
class Case:
    """One scenario, and its CPU seconds through each interface."""

    gridloom: Path
    scenario: Path

    @property
    def out(self) -> Path:
        return self.scenario.with_name("out")

    def writing(self, command: str, *more: str) -> float:
        shutil.rmtree(self.out, ignore_errors=True)
        return cost([self.gridloom, command, self.scenario, "--out", self.out, *more]).cpu_s

    def bare(self, *keys: str) -> float:
        return self.writing("run", *(f"--set={key}" for key in ("record.report=false", *keys)))

    def events(self) -> int:
        self.bare()
        return int(json.loads((self.out / "timing.json").read_text())["events"])

    def check(self) -> float:
        return cost([self.gridloom, "check", self.scenario]).cpu_s

    def sweep(self) -> float:
        return self.writing("sweep", f"--seeds={SWEPT_SEEDS}", "--threads=1") / SWEPT_SEEDS

    def rust(self) -> float:
        return float(cost([self.gridloom.parent / "examples/run_scenario", self.scenario]).output)

    def python(self) -> float:
        return float(cost([sys.executable, "-c", THROUGH_PYTHON, self.scenario]).output)


INTERFACES: dict[str, Callable[[Case], float]] = {
    "check": Case.check,
    "command": Case.bare,
    "report": lambda case: case.writing("run"),
    "sweep": Case.sweep,
    "rust": Case.rust,
    "python": Case.python,
}
ENGINES: dict[str, Callable[[Case], float]] = {
    "opendss": lambda case: case.bare("grid.engine=opendss"),
    "ns3": lambda case: case.bare("network.engine=ns3"),
}


def best(interface: Callable[[Case], float], case: Case) -> float:
    times = [interface(case)]
    while len(times) < 3 and sum(times) < ENOUGH_S:
        times.append(interface(case))
    return min(times)


def write(feature: Feature, size: int, seed: int, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scenario.toml"
    path.write_text(f"seed = {seed}\n" + feature.scenario(Site(folder, size, random.Random(seed))))
    return path


def row(feature: Feature, small: Case, large: Case, columns: list[str]) -> list[bool]:
    """Prints a feature's row, and tells for each cell whether it grew with the job."""
    job = max(10, large.events() / max(small.events(), 1)) * (10 if feature.squared else 1)
    cells, verdicts = [], []
    for column in columns:
        if column in ENGINES and column not in feature.engines:
            cells.append("")
            continue
        usual, tenfold = (best((INTERFACES | ENGINES)[column], case) for case in (small, large))
        verdicts.append(tenfold <= SLACK * job * usual)
        cells.append(f"{usual * 1e3:,.0f} → {tenfold * 1e3:,.0f}{'' if verdicts[-1] else ' !'}")
    print(f"| {feature.name} | {feature.usual:,} | {job:.0f}x | {' | '.join(cells)} |", flush=True)
    return verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only features whose names hold one of these")
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--through", nargs="+", choices=[*INTERFACES, *ENGINES])
    parser.add_argument("--keep", type=Path, help="write the scenarios here, to profile them")
    args = parser.parse_args()
    columns = args.through or [*INTERFACES, *ENGINES]
    features = [it for it in FEATURES if any(word in it.name for word in args.words or [""])]
    if not features:
        parser.error("no feature has such a name")
    print(f"Seed {args.seed}\n\n| Feature; size | Usual | Job grows | {' | '.join(columns)} |")
    print("|---" * (3 + len(columns)) + "|")
    verdicts = []
    for feature in features:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(args.keep or scratch, "".join(filter(str.isalnum, feature.name)))
            small, large = (
                Case(args.gridloom, write(feature, size, args.seed, folder / str(size)))
                for size in (feature.usual, 10 * feature.usual)
            )
            verdicts += row(feature, small, large, columns)
    print(f"\n{sum(verdicts)} passed, {verdicts.count(False)} failed")
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
