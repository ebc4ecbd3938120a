"""Pass messages round a ring of agents in gridloom and in mosaik's best layout.

The figure is messages per CPU second, without set-up. Every arrival time is
checked. Needs mosaik, gridloom's package, and `cargo build --release --example ring`.
"""

import json
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any

import gridloom
import numpy as np
from numpy.typing import NDArray

from validation.benchmarks.catalogue import GROUP_RING, PYTHON_RING, RUST_RING
from validation.benchmarks.measure import best, cost
from validation.benchmarks.trial import measures, needs_mosaik
from validation.program import PROGRAM, ROOT

MOSAIK_MESSAGES = 500_000
RUST_MESSAGES = 10_000_000
PERIOD_S = 0.05
DELAY_NS = 10_000_000
MESSAGES = 2_000_000

pytestmark = needs_mosaik


class Member(gridloom.Agent):
    def __init__(self, number: int) -> None:
        self.number = number

    def on_start(self, ctx: gridloom.Context) -> None:
        self.on_timer(ctx, None)

    def on_timer(self, ctx: gridloom.Context, token: Any) -> None:
        ctx.send_to_neighbours((self.number, ctx.now_ns), 40)
        ctx.after(PERIOD_S)

    def on_message(self, ctx: gridloom.Context, message: gridloom.Message) -> None:
        _, sent = message.payload
        if ctx.now_ns != sent + DELAY_NS:
            raise RuntimeError("a message came at the wrong time")


class Ring(gridloom.Group):
    def on_start(self, ctx: gridloom.GroupContext, members: NDArray[np.int64]) -> None:
        self.on_timer(ctx, members, None)

    def on_timer(self, ctx: gridloom.GroupContext, members: NDArray[np.int64], token: Any) -> None:
        ctx.send_to_neighbours((members, ctx.now_ns), 40)
        ctx.after(PERIOD_S)

    def on_message(
        self, ctx: gridloom.GroupContext, members: NDArray[np.int64], messages: gridloom.Messages
    ) -> None:
        _, sent = messages.integers().T
        if (ctx.now_ns != sent + DELAY_NS).any():
            raise RuntimeError("a message came at the wrong time")


def python_seconds(agents: int, as_group: bool) -> float:
    rounds = MESSAGES // (2 * agents)
    scenario = gridloom.Scenario(
        duration=f"{rounds * PERIOD_S:g}s",
        network={"ideal": {"delay": f"{DELAY_NS}ns"}},
        record={"messages": False, "report": False},
    )
    if as_group:
        scenario.add_group("ring", Ring, map(str, range(agents)), overlay={"shape": "ring"})
    else:
        for n in range(agents):
            sides = [str((n + side) % agents) for side in (-1, 1)]
            scenario.add_agent(str(n), Member(n), str(n), group="ring", neighbours=sides)
    run = scenario.start()
    begun = time.process_time()
    run.run_until(run.duration)
    delivered = run.finish().summary["messages"]["delivered"]
    assert delivered == MESSAGES
    return time.process_time() - begun


def rate(command: list[str | Path], agents: int, messages: int) -> float:
    whole = [*command, str(agents), str(messages // (2 * agents))]
    return messages / best(lambda: messages / float(json.loads(cost(whole).output)["per_cpu_s"]))


@cache
def mosaik_rate(agents: int) -> float:
    peer = ROOT / "validation/peers/mosaik_bench.py"
    return rate([sys.executable, peer, "single"], agents, MOSAIK_MESSAGES)


@measures(RUST_RING, PYTHON_RING, GROUP_RING)
def test_messages_a_second(trial):
    agents = int(trial.case.split()[0])
    if trial.benchmark is RUST_RING:
        ours = rate([PROGRAM.parent / "examples/ring"], agents, RUST_MESSAGES)
    else:
        ours = MESSAGES / best(lambda: python_seconds(agents, trial.benchmark is GROUP_RING))
    trial.report(ours=ours, theirs=mosaik_rate(agents))
