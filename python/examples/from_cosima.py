"""Two mosaik agents with cosima's messages and attributes play ping-pong over gridloom.

Needs `pip install mosaik`. A folder as the argument gets the results.
"""

import sys
from pathlib import Path
from typing import Any

import mosaik
import mosaik_api_v3

UNTIL = 1000
PARTNERS = {"client0": "client1", "client1": "client0"}
SIM_CONFIG = {
    "Agent": {"python": "__main__:Agent"},
    "Network": {"python": "gridloom.mosaik:Network"},
}


class Agent(mosaik_api_v3.Simulator):  # type: ignore[misc]
    """Answers each message a tick later, and stops when one of its own is lost."""

    def __init__(self) -> None:
        super().__init__({"type": "event-based"})
        self.output: dict[str, Any] = {}

    def init(self, sid: str, time_resolution: float = 1.0) -> Any:
        self.name, self.inbox = sid, f"message_with_delay_for_{sid}"
        attrs = ["message", self.inbox, "lost"]
        self.meta["models"] = {"AgentModel": {"public": True, "params": [], "attrs": attrs}}
        return self.meta

    def create(self, num: int, model: str) -> Any:
        return [{"eid": self.name, "type": model}]

    def step(self, time: int, inputs: Any, max_advance: int) -> None:
        own, self.output = inputs.get(self.name, {}), {}
        for messages in own.get(self.inbox, {}).values():
            for message in messages:
                print(f"{message['sim_time']:3} ms  {self.name} gets {message['msg_id']}")
        for messages in own.get("lost", {}).values():
            for message in messages:
                print(f"{time:3} ms  {message['msg_id']} is lost: {message['cause']}")
        if "lost" not in own:
            message = {
                "msg_id": f"{self.name}_{time}",
                "sender": self.name,
                "receiver": PARTNERS[self.name],
                "content": "ping",
            }
            self.output = {self.name: {"message": [message]}, "time": time + 1}

    def get_data(self, outputs: Any) -> Any:
        return self.output


def main() -> None:
    scenario = Path(__file__).with_suffix(".toml")
    out = sys.argv[1] if len(sys.argv) > 1 else None
    with mosaik.World(SIM_CONFIG, time_resolution=0.001, skip_greetings=True) as world:
        with world.group():
            network = world.start("Network", scenario=str(scenario), until=UNTIL, out=out)
            agents = {name: world.start("Agent", sim_id=name).AgentModel() for name in PARTNERS}
        for name, agent in agents.items():
            endpoint = network.Endpoint(name=name)
            world.connect(agent, endpoint, ("message", "send"), weak=True)
            world.connect(endpoint, agent, ("received", f"message_with_delay_for_{name}"), "lost")
        world.set_initial_event("client0")
        world.run(until=UNTIL, print_progress=False)
        messages = network.finish()["messages"]
    print(f"{messages['delivered']} of {messages['sent']} messages were delivered")


if __name__ == "__main__":
    main()
