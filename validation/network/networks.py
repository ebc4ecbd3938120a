#!/usr/bin/env python3
"""Run the network cases and compare their means over five seeds with ns-3's."""

import argparse
import csv
import math
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "validation/peers/ns3"))

from compare import summarise  # noqa: E402

CASES = ROOT / "validation/network-cases"
SEEDS = range(1, 6)
# Each metric and its column in tolerances.tsv.
BOUNDS = {
    "delivery": "delivery_abs",
    "goodput_kbps": "goodput_rel",
    "median_ms": "median_rel",
    "p95_ms": "p95_rel",
}

Row = dict[str, str]
Summary = dict[str, dict[str, float]]


@dataclass
class Difference:
    """gridloom's mean less ns-3's: absolute for delivery, and otherwise as a share of ns-3's."""

    value: float
    bound: str
    relative: bool

    def is_inside(self) -> bool:
        return self.bound == "-" or abs(self.value) <= float(self.bound)

    def __str__(self) -> str:
        style = ".1%" if self.relative else ".4f"
        bound = "-" if self.bound == "-" else format(float(self.bound), style)
        return f"{self.value:+{style}} / {bound}{' ' if self.is_inside() else '!'}"


def read_rows(name: str) -> list[Row]:
    with open(CASES / name, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def run_seeds(gridloom: Path, case: str) -> Iterator[Summary]:
    for seed in SEEDS:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "out")
            command = [str(gridloom), "run", str(CASES / f"{case}.toml"), "--out", str(out)]
            command += ["--seed", str(seed), "--set", "record.report=false"]
            subprocess.run(command, check=True, capture_output=True, text=True, timeout=600)
            yield summarise(out / "messages.csv")


def differences(runs: list[Summary], reference: Row, tolerances: Row) -> Iterator[Difference]:
    for metric, column in BOUNDS.items():
        values = [run.get(reference["flow"], {}).get(metric, math.nan) for run in runs]
        ours, theirs = statistics.fmean(values), float(reference[metric])
        relative = column.endswith("_rel")
        value = ours / theirs - 1 if relative else ours - theirs
        yield Difference(value, tolerances[column], relative)


def check(gridloom: Path, case: str) -> bool:
    """Prints a line for each of the case's reference rows, and tells whether all are inside."""
    references = [row for row in read_rows("reference.tsv") if row["case"] == case]
    tolerances = [row for row in read_rows("tolerances.tsv") if row["case"] == case]
    if not references or len(tolerances) != 1:
        print(f"{case:22} needs rows in reference.tsv and one in tolerances.tsv")
        return False
    try:
        runs = list(run_seeds(gridloom, case))
    except subprocess.SubprocessError as error:
        print(f"{case:22} did not run: {getattr(error, 'stderr', None) or error}")
        return False
    inside = True
    for reference in references:
        found = list(differences(runs, reference, tolerances[0]))
        print(f"{case:22}{reference['flow']:15}", *(f"{cell!s:>18}" for cell in found), flush=True)
        inside &= all(difference.is_inside() for difference in found)
    return inside


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default all")
    parser.add_argument("--gridloom", type=Path, default=ROOT / "target/release/gridloom")
    args = parser.parse_args()
    if not args.gridloom.is_file():
        parser.error(f"there is no program at {args.gridloom}")
    known = {path.stem for path in CASES.glob("*.toml")}
    known |= {row["case"] for row in read_rows("reference.tsv")}
    print("Each cell is the difference from ns-3 and its tolerance; ! marks a miss.")
    print(f"{'case':22}{'flow':15}", *(f"{metric.split('_')[0]:>17} " for metric in BOUNDS))
    results = [check(args.gridloom.resolve(), case) for case in args.cases or sorted(known)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
