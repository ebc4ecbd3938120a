"""A world on mosaik 3.1 that is wired as cosima's, with simulators that have the habits of its own.

They read `self.mosaik.world`, run an event loop within a step, and take no `time_resolution`.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mosaik
import mosaik_api

from validation.program import PROGRAM, Results

STAR = """
[[network.layout]]
technology = "ethernet"
nodes = "client{0..49}"
hub = "router"
link.rate = "100Mbps"
"""


class Single(mosaik_api.Simulator):  # type: ignore[misc]
    """An event-based simulator of one entity, whose parameters become its attributes."""

    def __init__(self) -> None:
        super().__init__({"type": "event-based"})

    def init(self, sid, attrs, **params):  # type: ignore[no-untyped-def]
        for name, value in params.items():
            setattr(self, name, value)
        self.meta["models"] = {"One": {"public": True, "params": [], "attrs": attrs}}
        return self.meta

    def create(self, num: int, model: str) -> Any:
        return [{"eid": "one", "type": model}]

    def step(self, time: int, inputs: Any, max_advance: int) -> None:
        self.time = time
        lists = [it for sources in inputs.get("one", {}).values() for it in sources.values()]
        self.inbox = [item for items in lists for item in items]
        self.seen.extend((time, item) for item in self.inbox)


class Agent(Single):
    """Greets all `others` in its step at the tick `opens`, and answers every message."""

    opens: int | None

    def get_data(self, outputs: Any) -> Any:
        self.loop.run_until_complete(asyncio.sleep(0))
        tick = self.time + 1
        receivers = [message["sender"] for message in self.inbox]
        if self.time == self.opens:
            receivers, self.opens = receivers + self.others, None
        if tick >= self.mosaik.world.until or not receivers:
            return {}
        messages = [
            {
                "msg_id": f"{self.client}_{tick}_{index}",
                "sim_time": tick + self.postdates,
                "creation_time": tick,
                "sender": self.client,
                "receiver": receiver,
                "content": "The next letter is: A",
            }
            for index, receiver in enumerate(receivers)
        ]
        return {"one": {"message": messages}, "time": tick}


class Controller(Single):
    """Hands in all its orders at tick 1."""

    def get_data(self, outputs: Any) -> Any:
        return {"one": {"ict_message": self.orders}, "time": 1} if self.time == 0 else {}


@dataclass
class Outcome:
    results: Results
    arrivals: list[tuple[int, Any]] = field(default_factory=list)
    confirmations: list[tuple[int, Any]] = field(default_factory=list)

    def sent(self) -> int:
        return int(self.results.json("summary")["messages"]["sent"])


def new_world() -> Any:
    config = {name: {"python": f"{__name__}:{name}"} for name in ("Agent", "Controller")}
    # Port 0 is any free one.
    world = mosaik.World(config, {"addr": ("127.0.0.1", 0)}, time_resolution=0.001, cache=False)
    world.config["addr"] = world.srv_sock.sock.getsockname()
    return world


def run(
    folder: Path,
    clients: int,
    until: int,
    openers: int = 1,
    orders: Any = (),
    postdates: int = 0,
    has_endpoints: bool = False,
    start_model: Callable[[Any, dict[str, str]], Any] | None = None,
    **params: Any,
) -> Outcome:
    """`client0` greets all at tick 1, and with two `openers` so does `client1` at tick 2.

    `start_model` starts the network in place of this function, given the world and the inboxes.
    """
    folder.mkdir(exist_ok=True)
    (folder / "network.toml").write_text(f"record.report = false\n{STAR}")
    outcome, loop = Outcome(Results(folder / "results")), asyncio.new_event_loop()
    world = new_world()
    world.sim_config["Network"] = {"cmd": f"'{PROGRAM}' mosaik network --connect %(addr)s"}
    inboxes = {f"client{i}": f"message_with_delay_for_client{i}" for i in range(clients)}
    if not has_endpoints:
        params |= {"client_attribute_mapping": inboxes, "port": 4242}
    scenario, out = str(folder / "network.toml"), str(outcome.results.folder)
    try:
        if start_model:
            model = start_model(world, inboxes)
        else:
            network = world.start("Network", scenario=scenario, until=until, out=out, **params)
            model = network.Infrastructure() if has_endpoints else network.CommunicationModel()
        for index, (client, inbox) in enumerate(inboxes.items()):
            agent = world.start(
                "Agent",
                attrs=["message", inbox],
                client=client,
                others=[other for other in inboxes if other != client],
                opens=index if index < openers else None,
                postdates=postdates,
                seen=outcome.arrivals,
                loop=loop,
            ).One()
            if has_endpoints:
                endpoint = network.Endpoint(name=client, transport="tcp-per-message")
                world.connect(agent, endpoint, ("message", "send"), weak=True)
                world.connect(endpoint, agent, ("received", inbox))
            else:
                world.connect(agent, model, "message", weak=True)
                world.connect(model, agent, inbox)
            if index < openers:
                world.set_initial_event(agent.sid, index)
        if orders:
            attrs, seen = ["ict_message", "ctrl_message"], outcome.confirmations
            controller = world.start("Controller", attrs=attrs, orders=orders, seen=seen).One()
            taken, told = ("change", "changed") if has_endpoints else attrs
            world.connect(controller, model, ("ict_message", taken), weak=True)
            world.connect(model, controller, (told, "ctrl_message"))
            world.set_initial_event(controller.sid)
        world.run(until=until, print_progress=False)
    finally:
        world.shutdown()
        loop.close()
    _await_results(outcome.results.folder)
    return outcome


def _await_results(folder: Path) -> None:
    """mosaik does not wait for the process, which stores its results after `stop`."""
    deadline = time.monotonic() + 60
    while not (folder / "summary.json").exists():
        assert time.monotonic() < deadline, "gridloom left no results"
        time.sleep(0.02)
