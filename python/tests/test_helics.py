"""Two runs of one process in a HELICS federation, and a run in real time."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import gridloom
import pytest


@pytest.fixture
def federated(folder):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def scenario(name, other, extra=""):
        (folder / f"{name}.toml").write_text(f"""
            duration = "1s"
            network.ideal.delay = "20ms"
            [helics]
            name = "{name}"
            broker = "127.0.0.1:{port}"
            core = "tcp_ss"
            delay = "5ms"
            timeout = "20s"
            remote = [{{ name = "other", node = "gate", endpoint = "{other}/player" }}]
            {extra}""")
        return gridloom.Scenario.load(f"{name}.toml")

    return scenario


class Player(gridloom.Agent):
    def __init__(self, serves):
        self.serves, self.heard = serves, []

    def on_start(self, ctx):
        if self.serves:
            ctx.send("other", {"hits": [0, 0.1]})

    def on_message(self, ctx, message):
        self.heard.append((round(ctx.now * 1e9), message.payload))
        ctx.send("other", {"hits": [message.payload["hits"][0] + 1, 0.1]})


@pytest.mark.parametrize("step", [1.0, 0.045, 0.007])
def test_agents_of_two_runs_answer_each_other_however_one_is_stepped(federated, step):
    north, south = federated("north", "south", "federates = 2"), federated("south", "north")
    server, returner = Player(serves=True), Player(serves=False)
    north.add_agent("player", server, node="home")
    south.add_agent("player", returner, node="home")
    with ThreadPoolExecutor() as pool:
        other = pool.submit(south.run)
        with north.start() as run:
            while not run.done:
                run.run_until(run.now + step)
        assert other.result().summary["status"] == "complete"
    hits = [((n + 1) * 45_000_000, {"hits": [n, 0.1]}) for n in range(22)]
    assert (returner.heard, server.heard) == (hits[::2], hits[1::2])


def test_a_federation_that_fails_raises(federated):
    scenario = federated("north", "south", "federates = 1")
    with pytest.raises(gridloom.RunError, match="no endpoint named `south/player`"):
        scenario.run()


@pytest.mark.parametrize("waits_for", ["a federate", "the wall clock"])
def test_ctrl_c_ends_a_wait(federated, folder, waits_for):
    (folder / "slow.toml").write_text('duration = "1h"\n[real_time]')
    scenario = gridloom.Scenario.load("slow.toml")
    if waits_for == "a federate":
        scenario = federated("north", "south", "federates = 2")
    with pytest.raises(KeyboardInterrupt), scenario.start(out="out") as run:
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        run.run_until(run.duration)
    assert '"interrupted"' in (folder / "out/summary.json").read_text()
