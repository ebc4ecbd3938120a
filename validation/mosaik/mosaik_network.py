#!/usr/bin/env python3
"""Run 50 agents in mosaik over gridloom's network, and compare with the same agents in gridloom.

mosaik-pv and mosaik-householdsim feed the agents. The network is the negotiation example's, with
two LTE cells; one client is disconnected for a round. Every arrival must be at the same tick, and
`messages.csv` the same to the byte.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import gridloom
import mosaik_estate as estate
import mosaik_traders as traders
from mosaik_estate import CLIENTS, HOUSES, ROOT, TIMEOUT_S

TICK_S = 0.001
UNTIL = 3 * traders.ROUND_TICKS
# The native agents look at their inboxes at every tick, but only for this long in each round.
BUSY_TICKS = 8_000


class Case(NamedTuple):
    way: str
    transport: str = "udp"
    look_ahead: bool = False
    # Agents in a process of their own, with a time-shifted connection in place of a weak one.
    apart: bool = False

    def __str__(self) -> str:
        notes = [", look_ahead"] * self.look_ahead + [", agents apart"] * self.apart
        return f"{self.way}, {self.transport}{''.join(notes)}"


CASES = [
    Case("python"),
    Case("cmd"),
    Case("connect", look_ahead=True),
    Case("python", "tcp", look_ahead=True),
    Case("cmd", "tcp", apart=True),
]


def write_scenario(folder: Path) -> Path:
    text = (estate.EXAMPLE / "lte.toml").read_text()
    top = f'duration = "{UNTIL}ms"\nrecord.report = false\n'
    (folder / "network.toml").write_text(top + text[text.index("[network]") :])
    return folder / "network.toml"


def in_mosaik(case: Case, program: Path, scenario: Path, out: Path) -> Any:
    own = {"cmd": f"%(python)s '{traders.__file__}' %(addr)s"}
    agents = own if case.apart else {"python": "mosaik_traders:Traders"}
    with (
        estate.interface(case.way, program, "network", scenario, out) as (config, params),
        estate.new_world({"Network": config, "Traders": agents}, time_resolution=TICK_S) as world,
    ):
        plants, houses = estate.start_sources(world, scenario.parent, traders.ROUND_TICKS)
        with world.group():
            network = world.start("Network", look_ahead=case.look_ahead, **params)
            simulator = world.start("Traders")
        members = simulator.Trader.create(HOUSES)
        endpoints = network.Endpoint.create(HOUSES, name=CLIENTS, transport=case.transport)
        cycle = {"time_shifted": 1} if case.apart else {"weak": True}
        for member, endpoint, plant, house in zip(members, endpoints, plants, houses, strict=True):
            world.connect(plant, member, (estate.PV_POWER, "pv_mw"))
            world.connect(house, member, (estate.HOUSE_POWER, "load_w"))
            world.connect(member, endpoint, ("outbox", "send"), **cycle)
            world.connect(endpoint, member, ("received", "inbox"), "lost")
        world.connect(members[0], network.Infrastructure(), "change", **cycle)
        world.run(UNTIL, print_progress=False)
        return simulator.log()


class Trader(gridloom.Agent):
    """Acts at whole ticks, and sends `lag` ticks later."""

    def __init__(self, number: int, lag: int, surplus: dict[str, float], log: list[Any]) -> None:
        self.number, self.lag, self.surplus, self.log = number, lag, surplus, log
        self.inbox: list[gridloom.Message] = []
        self.outboxes: dict[int, traders.Outbox] = {}

    def on_start(self, ctx: gridloom.Context) -> None:
        ctx.at(0, 0)

    def on_message(self, ctx: gridloom.Context, message: gridloom.Message) -> None:
        self.inbox.append(message)

    def on_timer(self, ctx: gridloom.Context, token: Any) -> None:
        tick, within = token, token % traders.ROUND_TICKS
        if self.inbox or within == 0:
            outbox = self.outboxes[tick + self.lag] = []
            if within == 0:
                outbox += traders.offers(self.number, HOUSES, self.surplus[f"{tick}/{ctx.name}"])
            for message in self.inbox:
                self.log.append([tick, ctx.name, message.sender, message.payload])
                outbox += traders.answers(self.number, HOUSES, message.sender, message.payload)
            self.inbox.clear()
        for receiver, content in self.outboxes.pop(tick, ()):
            ctx.send(receiver, content)
        tick += 1 if within < BUSY_TICKS else traders.ROUND_TICKS - within
        ctx.at(tick * TICK_S, tick)


def natively(case: Case, scenario: Path, surplus: dict[str, float], out: Path) -> list[Any]:
    arrivals: list[Any] = []
    study, lag = gridloom.Scenario.load(scenario), int(case.apart)
    at, until = (f"{tick + lag}ms" for tick in traders.CHANGES)
    study.set("event", [{"at": at, "until": until, "disconnect": "client2"}])
    # Endpoints send in the order of their names.
    for name in sorted(CLIENTS):
        agent = Trader(CLIENTS.index(name), lag, surplus, arrivals)
        study.add_agent(name, agent, name, group="mosaik", transport=case.transport)
    study.run(out=out)
    return arrivals


def check_example(table: estate.Table) -> None:
    command = [sys.executable, str(ROOT / "python/examples/from_cosima.py")]
    said = subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT_S)
    page = (ROOT / "docs/bridges/from-cosima.md").read_text()
    lines = said.stdout.splitlines()
    table.add(
        "from_cosima.py", f"{len(lines)} lines, as on its page", f"\n{said.stdout}```" in page
    )


def main() -> None:
    program, table = estate.program(__doc__), estate.Table()
    native: dict[tuple[str, bool], tuple[list[Any], Path]] = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        estate.write_data(folder)
        scenario = write_scenario(folder)
        for number, case in enumerate(CASES):
            out, own = folder / f"mosaik{number}", folder / f"native{number}"
            arrivals, surplus, lost = in_mosaik(case, program, scenario, out)
            if (kind := (case.transport, case.apart)) not in native:
                native[kind] = natively(case, scenario, surplus, own), own
            expected, own = native[kind]
            differing = set(map(json.dumps, arrivals)) ^ set(map(json.dumps, expected))
            same_file = (out / "messages.csv").read_bytes() == (own / "messages.csv").read_bytes()
            truly_lost = json.loads((own / "summary.json").read_text())["messages"]["lost"]
            table.add(
                str(case),
                f"{len(arrivals)} arrivals, {len(differing)} differ; {lost} of {truly_lost} "
                f"losses; {'same' if same_file else 'other'} file",
                len(arrivals) == len(expected) > 6 * HOUSES
                and not differing
                and lost == truly_lost
                and (lost > 0 or case.transport == "tcp")
                and same_file
                and estate.is_complete(out),
            )
    check_example(table)
    table.close()


if __name__ == "__main__":
    main()
