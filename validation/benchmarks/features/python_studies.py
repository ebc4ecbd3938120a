"""The features that only Python has. Each function takes a scenario, and runs it."""

import json
from functools import cache
from typing import Any

import gridloom
import mango
import numpy as np
from gridloom.mango import Container, context
from numpy.typing import NDArray

from validation.benchmarks.features.studies import NOTEBOOKS

Members = NDArray[np.int64]


def as_written(scenario: gridloom.Scenario, _: int) -> gridloom.Result:
    return scenario.run()


def model(scenario: gridloom.Scenario, customers: int) -> gridloom.Result:
    feeder = scenario.feeder()
    nodes = len(feeder.phasors())
    assert feeder.admittance().shape == (nodes, nodes) and len(feeder.branches) > customers
    assert feeder.sensitivities(at="load.h{0..19}").per_kvar.shape == (nodes, 20)
    return scenario.run()


class Sharing(gridloom.Group):
    """Neighbours even out their loads, once a second."""

    def on_setup(self, ctx: gridloom.GroupContext) -> None:
        self.loads = ctx.points("load.*", "kw")
        self.heard = np.zeros(ctx.count)

    def on_start(self, ctx: gridloom.GroupContext, members: Members) -> None:
        self.heard[members] = self.loads.read()
        ctx.after(1.0)

    def on_timer(self, ctx: gridloom.GroupContext, members: Members, token: Any) -> None:
        kw = 0.9 * self.loads.read() + 0.1 * self.heard[members]
        self.loads.set(kw)
        ctx.send_to_neighbours({"kw": kw}, size=40)
        ctx.after(1.0)

    def on_message(
        self, ctx: gridloom.GroupContext, members: Members, messages: gridloom.Messages
    ) -> None:
        self.heard[members] = messages.numbers("kw")


def group(scenario: gridloom.Scenario, members: int) -> gridloom.Result:
    homes = [f"h{number}" for number in range(members)]
    scenario.add_group("homes", Sharing(), homes, overlay={"shape": "ring"})
    return scenario.run()


class Meter(mango.Agent):  # type: ignore[misc]
    def on_ready(self) -> None:
        self.schedule_periodic_task(self.report, delay=1.0)

    async def report(self) -> None:
        reading = {"v_pu": context().voltage(f"{context().node}.1")}
        await self.send_message(reading, mango.addr("plant", "agent0"))


class Plant(mango.Agent):  # type: ignore[misc]
    def handle_message(self, content: dict[str, float], meta: object) -> None:
        context().record("v_pu", content["v_pu"])


def mango_meters(scenario: gridloom.Scenario, containers: int) -> gridloom.Result:
    for number in range(containers):
        scenario.add_agent(f"meter{number}", Container(Meter), node=f"h{number}")
    scenario.add_agent("plant", Container(Plant), node="control")
    return scenario.run()


@cache
def definitions(notebook: str) -> dict[str, Any]:
    """What a notebook's cells define, up to and with the first that has a class."""
    names: dict[str, Any] = {"__name__": __name__}
    for cell in json.loads((NOTEBOOKS / f"{notebook}.ipynb").read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec(source := "".join(cell["source"]), names)
            if source.startswith("class "):
                break
    return names


def thermostats(scenario: gridloom.Scenario, _: int) -> gridloom.Result:
    names = definitions("thermostats")
    scenario.add_group("thermostats", names["Thermostats"](), nodes="h*")
    scenario.add_agent("retailer", names["Retailer"](0.6), node="control")
    return scenario.run()
