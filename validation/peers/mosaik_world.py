"""The mosaik side of a benchmark: a source that feeds one simulator at every tick.

`run ROLE CONFIG STEPS FEEDER` runs that world. An address alone runs the echo as a simulator.
"""

import json
import sys
from typing import Any

import mosaik_api_v3


class Echo(mosaik_api_v3.Simulator):  # type: ignore[misc]
    def __init__(self) -> None:
        model = {"public": True, "params": [], "attrs": ["in", "out"]}
        super().__init__({"type": "event-based", "models": {"Echo": model}})

    def create(self, num: int, model: str) -> Any:
        return [{"eid": "e", "type": model}]

    def step(self, time: int, inputs: Any, max_advance: int) -> None:
        [self.value] = inputs["e"]["in"].values()

    def get_data(self, outputs: Any) -> Any:
        return {"e": {"out": self.value}}


class Source(mosaik_api_v3.Simulator):  # type: ignore[misc]
    """Gives a message and a power at each tick, and counts the values that come back."""

    answers = 0

    def __init__(self) -> None:
        model = {"public": True, "params": [], "attrs": ["in", "message", "kw"]}
        super().__init__({"type": "time-based", "models": {"Source": model}})

    def create(self, num: int, model: str) -> Any:
        return [{"eid": "e", "type": model}]

    def step(self, time: int, inputs: Any, max_advance: int) -> int:
        self.time = time
        Source.answers += any(inputs["e"]["in"].values())
        return time + 1

    def get_data(self, outputs: Any) -> Any:
        message = [{"receiver": "b", "content": self.time}]
        return {"e": {"message": message, "kw": 100 + self.time % 7}}


def run(role: str, config: str, steps: int, feeder: str) -> None:
    import mosaik

    simulators = {"Source": {"python": "__main__:Source"}, "Other": json.loads(config)}
    with mosaik.World(simulators, skip_greetings=True, cache=False) as world:
        source = world.start("Source").Source()
        if role == "network":
            network = world.start("Other", until=steps)
            receiver = network.Endpoint(name="b", step_size=1)
            ends = network.Endpoint(name="a"), "send", receiver, "received"
        elif role == "grid":
            grid = world.start("Other", until=steps, set={"grid.feeder": feeder})
            ends = grid.Device(name="load.671"), "kw", grid.Bus(name="671.1"), "v_pu"
        else:
            echo = world.start("Other").Echo()
            ends = echo, "in", echo, "out"
        taker, taken, giver, given = ends
        world.connect(source, taker, ("message" if role == "network" else "kw", taken))
        world.connect(giver, source, (given, "in"), time_shifted=1, initial_data={given: 0})
        world.run(steps, print_progress=False)
    # The shifted connection takes one tick, and an endpoint that gathers its messages another.
    if Source.answers != steps - (2 if role == "network" else 1):
        sys.exit(f"{Source.answers} answers came in {steps} steps")


if __name__ == "__main__":
    if sys.argv[1] == "run":
        run(sys.argv[2], sys.argv[3], int(sys.argv[4]), sys.argv[5])
    else:
        mosaik_api_v3.start_simulation(Echo(), configure_logging=False)
