"""Scenarios on the corpus's feeders, for the checks over time and for the grid's benchmark."""

import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from opendssdirect import dss

from validation.peers.opendss import TIGHT_TOLERANCE, in_own_process, node_rows, run, staged
from validation.program import write_scenario

SHAPES = 16
MINUTES = 1440
SUBSTATIONS = 4

AS_OPENDSS = {"initial_controls": "snapshot", "shapes": "daily", "ramp_step": "1min"}
"""The keys of `[grid]` with which a run starts and goes on as OpenDSS's own daily series does."""


@dataclass
class Facts:
    """What a scenario needs to know of a feeder."""

    loads: list[tuple[str, float]]
    """Each load's name and kW."""
    nodes: list[str]
    """Those that have a base voltage, as bus.node."""
    regulators: list[str]
    capacitors: list[str]
    storage: list[str]


def read_facts(feeder: Path) -> Facts:
    with staged(feeder) as script:
        run(script, TIGHT_TOLERANCE)
        return Facts(
            loads=[(load.Name(), load.kW()) for load in dss.Loads],
            nodes=[f"{row['bus']}.{row['node']}" for row in node_rows() if row["v_pu"]],
            regulators=[control.Name() for control in dss.RegControls],
            capacitors=[bank.Name() for bank in dss.Capacitors],
            storage=[store.Name() for store in dss.Storages],
        )


def facts_of(feeder: Path) -> Facts:
    return in_own_process(read_facts, feeder)


def spread(nodes: list[str], count: int) -> list[str]:
    """At most so many, evenly from first to last."""
    count = min(count, len(nodes))
    return [nodes[k * (len(nodes) - 1) // (count - 1)] for k in range(count)]


def load_factor(shape: int, minute: int) -> float:
    """A slow swing of 20 % over the day, and a ripple of 5 % that differs from shape to shape."""
    swing = 0.2 * math.sin(minute * math.tau / MINUTES)
    return round(0.75 + swing + 0.05 * math.sin(minute * (shape + 1) + shape), 6)


def shape_line(name: str, values: Iterable[float]) -> str:
    points = [f"{value:.6f}" for value in values]
    return f"new loadshape.{name} npts={len(points)} minterval=1 mult=[{' '.join(points)}]"


def write_day(folder: Path, feeder: Path, facts: Facts, more: str = "") -> Path:
    """The feeder with a day of one-minute shapes on every load, and then `more`."""
    lines = [f'redirect "{feeder}"']
    for shape in range(SHAPES):
        lines.append(shape_line(f"day{shape}", (load_factor(shape, k) for k in range(MINUTES))))
    for index, (name, _) in enumerate(facts.loads):
        lines.append(f"edit load.{name} status=variable daily=day{index % SHAPES}")
    path = folder / "day.dss"
    path.write_text("\n".join([*lines, more, ""]), encoding="utf-8")
    return path


def write_dispatch(folder: Path, feeder: Path, facts: Facts, orders: int, loss: float) -> Path:
    """Orders 0.1 s apart, each moving one load to between 50 % and 110 % of its kW, sent over
    links to a few substations. Twenty voltages are recorded at each change."""
    draw = random.Random(1)
    rows = ["time_s,to,device,kw"]
    for order in range(orders):
        name, kw = draw.choice(facts.loads)
        to = f"sub{order % SUBSTATIONS}"
        rows.append(f"{(order + 1) / 10},{to},load.{name},{kw * draw.uniform(0.5, 1.1):.4f}")
    (folder / "orders.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    substations = [f"sub{k}" for k in range(SUBSTATIONS)]
    links = [
        {"between": ["control", name], "rate": "1Mbps", "delay": f"{5 + 90 * k}ms", "loss": loss}
        for k, name in enumerate(substations)
    ]
    return write_scenario(
        folder,
        orders // 10 + 2,
        grid={"feeder": feeder, "controls": "off", "shapes": "none"},
        network={"node": [{"name": name} for name in ["control", *substations]], "link": links},
        agents_dispatch={"name": "operator", "node": "control", "orders": "orders.csv"},
        record={"every": "change", "voltages": spread(facts.nodes, 20), "report": False},
    )
