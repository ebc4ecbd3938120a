#!/usr/bin/env python3
"""Check that a city fits: its time and memory, how they grow with its size, and with its duration.

  city     100,000 customers on 250 feeders under LTE cells, for an hour
  meters   1,000 and 10,000 Wi-Fi meters on one channel at the same density
  growth   ten times the meters, in networks with faults and attacks
  week     the memory of a simulated week beside that of a day

It needs GNU time, and 700 MB of disk for the city.
"""

import argparse
import csv
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import city_scenarios as scenarios
from measure import GRIDLOOM, cost

DAY_S = 86_400
GIGABYTE = 1000


class Run(NamedTuple):
    cpu_s: float
    megabytes: float
    summary: dict[str, Any]
    timing: dict[str, Any]


class Bench(NamedTuple):
    gridloom: Path
    folder: Path

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def run(self, make: Callable[[Path], Path]) -> Run:
        """The CPU time is the whole process's, with its report."""
        scenario = make(self.folder / "input")
        shutil.rmtree(self.out, ignore_errors=True)
        # GNU time is small, so the peak that it counts is not this script's.
        peak = self.folder / "kilobytes"
        timed: list[str | Path] = ["time", "-f", "%M", "-o", peak]
        cpu_s = cost([*timed, self.gridloom, "run", scenario, "--out", self.out]).cpu_s
        summary, timing = ((self.out / f"{n}.json").read_text() for n in ("summary", "timing"))
        megabytes = int(peak.read_text()) * 1024 / 1e6
        return Run(cpu_s, megabytes, json.loads(summary), json.loads(timing))


def verdict(holds: bool) -> str:
    return "" if holds else "  MISS"


def city(bench: Bench) -> Iterator[bool]:
    print(
        f"{'customers':>10}{'CPU s':>8}{'MB':>7}{'delivered':>11}{'set-points':>12}  CPU s by part"
    )
    for customers in (10_000, 100_000):
        run = bench.run(partial(scenarios.city, customers=customers))
        with open(bench.out / "actions.csv", newline="") as file:
            set_points = sum(row["message_id"] != "" for row in csv.DictReader(file))
        messages = run.summary["messages"]
        whole = messages["sent"] == 64 * customers and set_points == 4 * customers
        holds = whole and messages["lost"] == 0 and run.cpu_s < 120 and run.megabytes < 4 * GIGABYTE
        parts = ", ".join(f"{name} {it['cpu_s']:.1f}" for name, it in run.timing["parts"].items())
        counts = f"{messages['delivered']:11}{set_points:12}"
        print(
            f"{customers:10}{run.cpu_s:8.1f}{run.megabytes:7.0f}{counts}  {parts}{verdict(holds)}"
        )
        yield holds


def tenfold(bench: Bench, name: str, make: Callable[..., Path], count: int, most: float) -> bool:
    small, large = (bench.run(partial(make, meters=meters)) for meters in (count, 10 * count))
    ratio = large.cpu_s / small.cpu_s
    holds = ratio <= most and large.megabytes < GIGABYTE
    messages = large.summary["messages"]
    figures = f"{small.cpu_s:9.3f}{large.cpu_s:9.3f}{ratio:7.1f}x{large.megabytes:7.0f}"
    print(f"{name:36}{figures}{messages['delivered'] / messages['sent']:11.3f}{verdict(holds)}")
    return holds


def tenfold_heading(count: int) -> None:
    print(f"{'CPU s with meters':36}{count:9}{10 * count:9}{'ratio':>8}{'MB':>7}{'delivered':>11}")


def meters(bench: Bench) -> Iterator[bool]:
    tenfold_heading(1000)
    yield tenfold(bench, "Wi-Fi on one channel", scenarios.wifi_meters, 1000, 20)


def growth(bench: Bench) -> Iterator[bool]:
    tenfold_heading(5000)
    for kind in scenarios.GROWING:
        yield tenfold(bench, kind, partial(scenarios.growing, kind=kind), 5000, 20)
    yield tenfold(bench, "a layout and tables for each feeder", scenarios.districts, 5000, 20)


def week(bench: Bench) -> Iterator[bool]:
    print(f"{'':36}{'day, MB':>9}{'week, MB':>9}{'ratio':>8}{'messages':>11}{'lost':>10}")
    makers: dict[str, Callable[..., Path]] = {
        kind: partial(scenarios.lasting, kind=kind) for kind in scenarios.LASTING
    }
    for name, make in (makers | {"a metered feeder": scenarios.lasting_feeder}).items():
        day, long = (bench.run(partial(make, seconds=days * DAY_S)) for days in (1, 7))
        ratio, messages = long.megabytes / day.megabytes, long.summary["messages"]
        figures = f"{day.megabytes:9.1f}{long.megabytes:9.1f}{ratio:8.2f}"
        print(
            f"{name:36}{figures}{messages['sent']:11}{messages['lost']:10}{verdict(ratio <= 1.1)}"
        )
        yield ratio <= 1.1


PARTS = {part.__name__: part for part in (city, meters, growth, week)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help="by default all")
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part named {min(unknown)}")
    results: list[bool] = []
    for part in args.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for holds in PARTS[part](Bench(args.gridloom.resolve(), Path(folder))):
                results.append(holds)
                sys.stdout.flush()
        print()
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
