"""Run, under mosaik, the cases in which its scheduler could make messages vanish or be late."""

import shlex
from pathlib import Path
from typing import Any

import mosaik_api_v3

from validation.mosaik import estate, slow_sender
from validation.mosaik.slow_sender import SENT_AT
from validation.program import PROGRAM

UNTIL = 100


class Receiver(mosaik_api_v3.Simulator):  # type: ignore[misc]
    """Notes its steps. With a period it steps by the clock, and otherwise at each input."""

    steps: list[tuple[int, list[Any], int]] = []

    def __init__(self) -> None:
        super().__init__({"models": {"M": {"public": True, "params": [], "attrs": ["in"]}}})

    def init(self, sid: str, time_resolution: float, period: int = 0) -> Any:
        self.period, Receiver.steps = period, []
        return self.meta | {"type": "time-based" if period else "event-based"}

    def create(self, num: int, model: str) -> Any:
        return [{"eid": "e", "type": model}]

    def step(self, time: int, inputs: Any, max_advance: int) -> int | None:
        lists = inputs.get("e", {}).get("in", {}).values()
        self.steps.append((time, [it["content"] for one in lists for it in one], max_advance))
        return time + self.period if self.period else None

    @classmethod
    def arrivals(cls) -> list[tuple[int, Any]]:
        return [(tick, content) for tick, contents, _ in cls.steps for content in contents]


def new_world(apart: bool = False) -> Any:
    own = {"cmd": f"%(python)s {shlex.quote(slow_sender.__file__)} %(addr)s"}
    simulators = {
        "Network": {"cmd": f"{shlex.quote(str(PROGRAM))} mosaik network --connect %(addr)s"},
        "Inside": {"python": "gridloom.mosaik:Network"},
        "Sender": own if apart else {"python": f"{slow_sender.__name__}:Sender"},
        "Receiver": {"python": f"{__name__}:Receiver"},
    }
    return estate.new_world(simulators, time_resolution=0.001)


def broken_promises(apart: bool) -> int:
    """The steps that mosaik makes within the `max_advance` of the last. gridloom has no part."""
    with new_world(apart) as world:
        sender, receiver = world.start("Sender").M(), world.start("Receiver").M()
        world.connect(sender, receiver, ("out", "in"), time_shifted=1)
        world.run(UNTIL, print_progress=False)
    return sum(later[0] <= step[2] for step, later in zip(Receiver.steps, Receiver.steps[1:]))


def over_network(apart: bool = False, period: int = 0) -> list[tuple[int, Any]]:
    """Each message leaves a tick after its step, and takes 6.5 ticks."""
    with new_world(apart) as world:
        network = world.start("Network", until=UNTIL, set={"network.ideal.delay": "6.5ms"})
        a, b = network.Endpoint(name="a"), network.Endpoint(name="b", step_size=period or None)
        world.connect(world.start("Sender").M(), a, ("out", "send"), time_shifted=1)
        world.connect(b, world.start("Receiver", period=period).M(), ("received", "in"))
        world.run(UNTIL, print_progress=False)
    return Receiver.arrivals()


def refusal(way: str, period: int, persistent: bool) -> str:
    """Why the network stops a world whose endpoints have no `step_size`."""
    with new_world() as world:
        network = world.start(way, until=UNTIL, set={"network.ideal.delay": "6.5ms"})
        a, b = network.Endpoint(name="a"), network.Endpoint(name="b")
        world.connect(world.start("Sender", persistent=persistent).M(), a, ("out", "send"))
        world.connect(b, world.start("Receiver", period=period).M(), ("received", "in"))
        try:
            world.run(UNTIL, print_progress=False)
        except ValueError as error:
            return str(error)
        # mosaik only logs the error of a simulator in another process.
        return str(network.finish().get("error") or "")


def from_own_agent(folder: Path) -> list[int]:
    """The ticks at which an order of the scenario's own arrives, when mosaik sends nothing."""
    with new_world() as world:
        orders = Path(folder, "orders.csv")
        orders.write_text("time_s,to,device,kw\n0.0125,b,heat,7")
        dispatch = {"name": "operator", "node": "a", "orders": str(orders), "agents": ["b"]}
        network = world.start("Network", until=UNTIL, set={"agents.dispatch": [dispatch]})
        world.connect(network.Endpoint(name="b"), world.start("Receiver").M(), ("received", "in"))
        world.run(UNTIL, print_progress=False)
    return [tick for tick, _ in Receiver.arrivals()]


def test_mosaik_breaks_max_advance_only_across_processes():
    within, apart = broken_promises(apart=False), broken_promises(apart=True)
    print(f"{within} broken with the sender in its process, {apart} with it apart")
    assert within == 0 < apart


def test_sender_apart():
    assert over_network(apart=True) == [(tick + 8, tick) for tick in SENT_AT]


def test_receiver_that_steps_every_10_ticks():
    assert over_network(period=10) == [(10 if tick + 8 <= 10 else 20, tick) for tick in SENT_AT]


def test_agent_of_the_scenario_writes_first(tmp_path):
    assert from_own_agent(tmp_path) == [13]


def test_receiver_with_no_step_size_is_refused():
    assert "`step_size`" in refusal("Inside", period=10, persistent=False)


def test_sender_whose_output_persists_is_refused():
    assert "`non-persistent`" in refusal("Network", period=0, persistent=True)
    assert "from a persistent output" in refusal("Inside", period=0, persistent=True)
