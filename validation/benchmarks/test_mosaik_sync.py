"""The CPU time of one synchronisation with mosaik, in each direction and interface.

A synchronisation is a `step` and its `get_data`, with one value or message in and one out. The
time is that of all processes together, from the difference between a long and a short run, so
start-up is left out. Beside gridloom stands a Python simulator that does nothing but pass its
input on. Needs mosaik and gridloom's package.
"""

import json
import shlex
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from validation.benchmarks.catalogue import MOSAIK_SYNC
from validation.benchmarks.measure import best, cost
from validation.benchmarks.trial import measures, needs_mosaik
from validation.program import PROGRAM, ROOT

WORLD = ROOT / "validation/peers/mosaik_world.py"
FEEDER = ROOT / "examples/demand-response/ieee13.dss"
SHORT, LONG = 200, 10_200

pytestmark = needs_mosaik


def seconds_each(cpu_s: Callable[[int], float]) -> float:
    short, long = (best(partial(cpu_s, steps)) for steps in (SHORT, LONG))
    return (long - short) / (LONG - SHORT)


def under_mosaik(role: str, config: dict[str, str], steps: int) -> float:
    return cost([sys.executable, WORLD, "run", role, json.dumps(config), str(steps), FEEDER]).cpu_s


def under_gridloom(steps: int) -> float:
    scenario = f"""
        duration = "{steps}s"
        record.report = false
        grid.feeder = {json.dumps(str(FEEDER))}
        [[mosaik.simulator]]
        name = "echo"
        command = {json.dumps([sys.executable, str(WORLD), "%(addr)s"])}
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
        spent = cost([PROGRAM, "run", Path(folder, "echo.toml"), "--out", Path(folder, "out")])
        summary = json.loads(Path(folder, "out/summary.json").read_text())
    assert summary["agents"]["mosaik"]["steps"]["echo"] == steps
    return spent.cpu_s


def configuration(role: str, has_socket: bool) -> dict[str, str]:
    if role == "echo":
        class_, command = "__main__:Echo", f"%(python)s {shlex.quote(str(WORLD))} %(addr)s"
    else:
        class_ = f"gridloom.mosaik:{role.title()}"
        command = f"{shlex.quote(str(PROGRAM))} mosaik {role} --connect %(addr)s"
    return {"cmd": command} if has_socket else {"python": class_}


@measures(MOSAIK_SYNC)
def test_synchronisation(trial):
    master, _, role, *how = trial.case.split()
    stepped = partial(under_mosaik, role, configuration(role, "socket" in how))
    trial.report(each_s=seconds_each(stepped if master == "mosaik" else under_gridloom))
