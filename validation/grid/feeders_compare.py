"""Compares `gridloom flow` with a peer's snapshot of the same feeder."""

from __future__ import annotations

import argparse
import cmath
import json
import math
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
TOLERANCE_PU = 1e-5
TIMEOUT_S = 300

Snapshot = dict[str, Any]
Node = tuple[str, int]


class Refused(Exception):
    """One of the two programs gave no answer."""


@dataclass
class Outcome:
    """How far apart two snapshots are. Powers are in per unit of the source's."""

    nodes: int = 0
    voltage_pu: float = math.nan
    power_pu: float = math.nan
    misses: list[str] = field(default_factory=list)


def add_program_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gridloom", type=Path, default=ROOT / "target/release/gridloom")


def flow(gridloom: Path, feeder: Path) -> Snapshot:
    command = [str(gridloom), "flow", str(feeder), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_S)
    if done.returncode != 0:
        raise Refused(f"gridloom: {' '.join(done.stderr.split())[:400]}")
    snapshot: Snapshot = json.loads(done.stdout)
    return snapshot


def by_node(snapshot: Snapshot) -> dict[Node, dict[str, Any]]:
    return {(row["bus"], row["node"]): row for row in snapshot["nodes"]}


def phasor(row: dict[str, Any], size: str) -> complex:
    return cmath.rect(row[size], math.radians(row["angle_deg"]))


def voltage_errors(ours: Snapshot, theirs: Snapshot) -> dict[Node, float]:
    """The distance between the phasors at each node. With no base, 1 pu is the bus's voltage."""
    highest: dict[str, float] = {}
    for row in theirs["nodes"]:
        highest[row["bus"]] = max(highest.get(row["bus"], 1.0), row["v_volts"])
    errors = {}
    our_rows = by_node(ours)
    for node, their in by_node(theirs).items():
        our = our_rows[node]
        if (our["v_pu"] is None) != (their["v_pu"] is None):
            errors[node] = math.inf
        elif their["v_pu"] is None:
            errors[node] = abs(phasor(our, "v_volts") - phasor(their, "v_volts")) / highest[node[0]]
        else:
            errors[node] = abs(phasor(our, "v_pu") - phasor(their, "v_pu"))
    return errors


def power(snapshot: Snapshot, name: str) -> complex:
    return complex(snapshot[name]["kw"], snapshot[name]["kvar"])


def compare(ours: Snapshot, theirs: Snapshot, tolerance: float) -> Outcome:
    """Voltages as phasors, taps, capacitor steps, losses and source power."""
    outcome = Outcome(nodes=len(theirs["nodes"]))
    if odd := sorted(by_node(ours).keys() ^ by_node(theirs).keys()):
        outcome.misses.append(f"{len(odd)} nodes are in only one, such as {odd[0]}")
        return outcome
    errors = voltage_errors(ours, theirs)
    worst = max(errors, key=lambda node: errors[node])
    outcome.voltage_pu = errors[worst]
    if not all(error <= tolerance for error in errors.values()):
        outcome.misses.append(f"voltage at {worst[0]}.{worst[1]}")
    if ours["regulators"].keys() != theirs["regulators"].keys():
        outcome.misses.append("the regulators' names")
    for name, their in theirs["regulators"].items():
        our = ours["regulators"].get(name, their)
        if our["tap"] != their["tap"] or not math.isclose(our["ratio"], their["ratio"]):
            outcome.misses.append(f"tap of {name}: {our['tap']}, not {their['tap']}")
    if ours["capacitors"] != theirs["capacitors"]:
        outcome.misses.append("capacitor steps")
    # Power is a small difference of voltages over an impedance, so it gets ten times the room.
    scale = max(abs(power(theirs, "source")), abs(power(theirs, "losses")), 1.0)
    gaps = {name: abs(power(ours, name) - power(theirs, name)) for name in ("losses", "source")}
    outcome.power_pu = max(gaps.values()) / scale
    outcome.misses += [name for name, gap in gaps.items() if not gap <= 10 * tolerance * scale]
    return outcome


class Tally:
    """Prints a row for each case, and the closing count."""

    def __init__(self) -> None:
        self.passed = self.failed = 0
        print(f"{'case':28} {'nodes':>6} {'voltage, pu':>12} {'power':>9}  result")

    def add(self, name: str, outcome: Outcome) -> None:
        self.failed += bool(outcome.misses)
        self.passed += not outcome.misses
        result = "FAIL: " + "; ".join(outcome.misses) if outcome.misses else "ok"
        figures = f"{outcome.nodes:6} {outcome.voltage_pu:12.1e} {outcome.power_pu:9.1e}"
        print(f"{name:28} {figures if outcome.nodes else '':29}  {result}", flush=True)

    def close(self) -> None:
        print(f"{self.passed} passed, {self.failed} failed")
        sys.exit(1 if self.failed or not self.passed else 0)
