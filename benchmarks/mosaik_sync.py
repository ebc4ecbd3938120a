#!/usr/bin/env python3
"""The CPU time of one synchronisation with mosaik, in each direction and interface.

A synchronisation is a `step` and its `get_data`, with one value or message in and one out. The
time is that of all processes together, from the difference between a long and a short run, so
start-up is left out. Beside gridloom stands a Python simulator that does nothing but pass its
input on. Needs mosaik and gridloom's package in the Python that `--mosaik-python` names.
"""

import argparse
import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measure import GRIDLOOM, ROOT, cost

WORLD = Path(__file__).with_name("mosaik_world.py")
FEEDER = ROOT / "examples/demand-response/ieee13.dss"
SHORT, LONG = 200, 10_200
REPEATS = 3


def microseconds(cpu_s: Callable[[int], float]) -> float:
    short, long = (min(cpu_s(steps) for _ in range(REPEATS)) for steps in (SHORT, LONG))
    return (long - short) / (LONG - SHORT) * 1e6


def under_mosaik(python: str, role: str, config: dict[str, str], steps: int) -> float:
    return cost([python, WORLD, "run", role, json.dumps(config), str(steps), FEEDER]).cpu_s


def under_gridloom(python: str, gridloom: Path, steps: int) -> float:
    scenario = f"""
        duration = "{steps}s"
        record.report = false
        grid.feeder = {json.dumps(str(FEEDER))}
        [[mosaik.simulator]]
        name = "echo"
        command = {json.dumps([python, str(WORLD), "%(addr)s"])}
        entity = [{{ name = "echo", model = "Echo" }}]
        [[mosaik.connect]]
        from = {{ device = "bus.671.1", quantity = "v_pu" }}
        to = {{ entity = "echo", attribute = "in" }}
        every = "1s"
        [[mosaik.connect]]
        from = {{ entity = "echo", attribute = "out" }}
        to = {{ series = "echo" }}
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "echo.toml").write_text(scenario)
        spent = cost([gridloom, "run", Path(folder, "echo.toml"), "--out", Path(folder, "out")])
        summary = json.loads(Path(folder, "out/summary.json").read_text())
    if summary["agents"]["mosaik"]["steps"]["echo"] != steps:
        sys.exit("the simulator did not step at every tick")
    return spent.cpu_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    parser.add_argument("--mosaik-python", default=sys.executable)
    args = parser.parse_args()
    python, gridloom = args.mosaik_python, args.gridloom.resolve()
    served = f"{shlex.quote(str(gridloom))} mosaik {{}} --connect %(addr)s"
    echo = f"%(python)s {shlex.quote(str(WORLD))} %(addr)s"
    print("Microseconds of CPU for a step. Under mosaik, that includes a step of the source.")
    print(f"{'simulator':22}{'in mosaik':>12}{'mosaik, socket':>16}{'gridloom, socket':>18}")
    for title, role, class_, command in [
        ("an echo in Python", "echo", "__main__:Echo", echo),
        ("gridloom's network", "network", "gridloom.mosaik:Network", served.format("network")),
        ("gridloom's grid", "grid", "gridloom.mosaik:Grid", served.format("grid")),
    ]:
        inside, outside = (
            microseconds(partial(under_mosaik, python, role, config))
            for config in ({"python": class_}, {"cmd": command})
        )
        row = f"{title:22}{inside:12.0f}{outside:16.0f}"
        if role == "echo":
            row += f"{microseconds(partial(under_gridloom, python, gridloom)):18.0f}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
