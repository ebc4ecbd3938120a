"""What a row of the table of features is made of."""

import math
import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from validation.benchmarks.city_scenarios import FEEDER_PITCH_M, Feeder

if TYPE_CHECKING:
    import gridloom

INTERFACES = ("check", "run", "report", "sweep", "rust", "python")
IDEAL = '[network.ideal]\ndelay = "20ms"\njitter = "30ms"\nloss = 0.01\n'
METERING = '[[agents.metering]]\nname = "metering"\nnode = "control"\n'


@dataclass
class Site:
    """Where a scenario's files go, and what it is drawn from."""

    folder: Path
    size: int
    draw: random.Random

    def file(self, name: str, lines: Iterable[str]) -> str:
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return f'"{name}"'

    def feeder(self, customers: int, duration: str) -> str:
        script = Feeder(self.draw.randrange(10**6), (0, 0), customers).lines
        return f'duration = "{duration}"\n[grid]\nfeeder = {self.file("feeder.dss", script)}\n'

    def feeders(self, count: int, customers: int, duration: str) -> str:
        """Side by side on one map, with steady loads."""
        listed = []
        for number in range(count):
            row, column = divmod(number, math.ceil(math.sqrt(count)))
            corner = (FEEDER_PITCH_M * column, FEEDER_PITCH_M * row)
            script = Feeder(self.draw.randrange(10**6), corner, customers).lines
            listed.append(
                f'{{ name = "f{number}", feeder = {self.file(f"f{number}.dss", script)} }}'
            )
        return (
            f'duration = "{duration}"\n[grid]\nshapes = "none"\nfeeders = [{", ".join(listed)}]\n'
        )

    def values(self, count: int, low: float, high: float) -> str:
        return str([round(self.draw.uniform(low, high), 3) for _ in range(count)])

    def orders(self, count: int, customers: int, seconds: int) -> str:
        houses = (self.draw.randrange(customers) for _ in range(count))
        rows = (
            f"{self.draw.uniform(0, seconds - 1):.6f},h{h},load.h{h},{self.draw.uniform(0, 5):.3f}"
            for h in houses
        )
        orders = self.file("orders.csv", ["time_s,to,device,kw", *rows])
        return f'[[agents.dispatch]]\nname = "operator"\nnode = "control"\norders = {orders}\n'


@dataclass
class Outcome:
    size: int
    scenario: "gridloom.Scenario"
    result: "gridloom.Result"


Work = Callable[[Outcome], float]


def events(run: Outcome) -> float:
    return float(run.result.timing["events"])


def solved_nodes(run: Outcome) -> float:
    """Where the size is that of one feeder: each solve, or step of the dynamics, covers it all."""
    grid = run.result.summary["grid"]
    return float(run.size * (grid["solves"] + grid.get("dynamic_steps", 0)))


def receptions(run: Outcome) -> float:
    """Where most frames are broadcasts: each is one event, and every neighbour handles it."""
    return events(run) * len(run.scenario.network().links) / run.size


def entries_sent(run: Outcome) -> float:
    """Where each message holds an entry for every member that its sender has heard of."""
    return float(run.size * run.result.summary["messages"]["sent"])


@dataclass
class Feature:
    usual: int
    scenario: Callable[[Site], str]
    ways: tuple[str, ...]
    """The interfaces and the outside engines that it is timed through."""
    work: Work
    """What its time should follow, unless the size grows more."""
    in_python: str | None
    """The function of `python_studies.py` that runs it, if the scenario alone does not."""


class Features(dict[str, Feature]):
    def add(
        self,
        name: str,
        usual: int,
        *engines: str,
        work: Work = events,
        in_python: str | None = None,
    ) -> Callable[[Callable[[Site], str]], None]:
        def enter(scenario: Callable[[Site], str]) -> None:
            ways = ("python",) if in_python else INTERFACES + engines
            self[name] = Feature(usual, scenario, ways, work, in_python)

        return enter
