#!/usr/bin/env python3
"""Time the network cases in gridloom and in ns-3: CPU time of the whole process, best of several.

gridloom writes no report and no message file. ns-3 is Debian's package; its time leaves out the
driver's compilation and the Python that reads the scenario.
"""

import argparse
import csv
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from measure import GRIDLOOM, ROOT, cost

sys.path.insert(0, str(ROOT / "validation" / "peers" / "ns3"))

from plan import Plan  # noqa: E402
from run import build_driver  # noqa: E402

CASES = ROOT / "validation" / "network-cases"


class Technology(NamedTuple):
    floor: int
    """The least speed-up over the package that gridloom aims for."""
    optimised: float
    """At most so much faster is ns-3 as one program, with -O3 -march=native and no logging."""


def technology(scenario: dict[str, Any]) -> Technology:
    cells = {cell["technology"] for cell in scenario["network"].get("cell", [])}
    if cells:
        return Technology(200, 1.6 if "lte" in cells else 1.2)
    return Technology(100, 1.7) if "wifi" in scenario["network"] else Technology(40, 2.2)


def time_gridloom(gridloom: Path, scenario: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        quiet = ["--set", "record.report=false", "--set", "record.messages=false"]
        return cost([gridloom, "run", scenario, "--out", Path(folder, "out"), *quiet]).cpu_s


def time_ns3(scenario: dict[str, Any]) -> float:
    driver, plan = build_driver(), str(Plan(scenario, None))
    with tempfile.TemporaryDirectory() as folder:
        return cost([driver, Path(folder, "messages.csv"), Path(folder, "timing.json")], plan).cpu_s


def recorded_ns3(case: str) -> float:
    with open(CASES / "reference.tsv", newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return next(float(row["ns3_cpu_s_min"]) for row in rows if row["case"] == case)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="by default all")
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default 3)")
    parser.add_argument(
        "--recorded", action="store_true", help="take ns-3's times from reference.tsv instead"
    )
    args = parser.parse_args()
    print(
        f"{'case':22}{'ns-3 s':>9}{'gridloom ms':>13}{'speed-up':>10}{'floor':>7}{'optimised':>11}"
    )
    for case in args.cases or sorted(path.stem for path in CASES.glob("*.toml")):
        path = CASES / f"{case}.toml"
        scenario = tomllib.loads(path.read_text())
        repeats = range(args.repeats)
        ours = min(time_gridloom(args.gridloom.resolve(), path) for _ in repeats)
        theirs = recorded_ns3(case) if args.recorded else min(time_ns3(scenario) for _ in repeats)
        ratio, (floor, optimised) = theirs / ours, technology(scenario)
        figures = (
            f"{theirs:9.3f}{ours * 1e3:13.2f}{ratio:9.0f}x{floor:6}x{ratio / optimised:10.0f}x"
        )
        print(f"{case:22}{figures}{'' if ratio >= floor else '  below the floor'}", flush=True)


if __name__ == "__main__":
    main()
