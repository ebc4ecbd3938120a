#!/usr/bin/env python3
"""Check the OMNeT++ engine against arithmetic, the protocol and gridloom's own packet engine.

Run it in a shell that has sourced the `setenv` of OMNeT++ and of INET. The `inet` and `wifi` parts
need INET, and the last also its feature Ieee80211.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path

from omnetpp_arithmetic import (
    ETHERNET,
    PPP,
    TCP_IP_BYTES,
    UDP_IP_BYTES,
    Framing,
    Link,
    Packet,
    arrivals,
    nanoseconds,
    over_new_connection,
    train,
)
from omnetpp_runs import MODELS, Gridloom, Miss, Send, expect, fate, scenario

ROOT = Path(__file__).resolve().parents[2]

SLOW = Link("a-router", 3_000_000, 5_000_000)
PLAIN = [SLOW, Link("router-switch", 10**8, 500), Link("switch-b", 10**8, 500)]
INET = [SLOW._replace(framing=PPP), *(link._replace(framing=ETHERNET) for link in PLAIN[1:])]
PATHS = {"plain": PLAIN, "inet": INET}

Check = Callable[[Gridloom], str | None]
CHECKS: dict[str, list[tuple[str, Check]]] = {"plain": [], "inet": [], "wifi": []}


def check(part: str, name: str) -> Callable[[Check], None]:
    return lambda function: CHECKS[part].append((name, function))


def check_both(name: str) -> Callable[[Callable[[str, Gridloom], str | None]], None]:
    def add(function: Callable[[str, Gridloom], str | None]) -> None:
        for model in PATHS:
            check(model, name)(partial(function, model))

    return add


def datagrams(at: str, path: Sequence[Link], sizes: Sequence[int] = (100,)) -> list[int]:
    packets = [size + UDP_IP_BYTES for size in sizes]
    return [nanoseconds(time) for time in train(Fraction(at), packets, path)]


@check_both("UDP arrivals, alone and queued")
def udp_arrivals(model: str, gridloom: Gridloom) -> str:
    trains = {"1": [1], "2.000000001": [100], "3": [1400, 10, 1000, 700]}
    sends = [Send(at, size) for at, sizes in trains.items() for size in sizes]
    wanted = [time for at, sizes in trains.items() for time in datagrams(at, PATHS[model], sizes)]
    messages = gridloom.run(scenario(model, sends)).messages
    expect([fate(row) for row in messages], wanted)
    expect({row["hops"] for row in messages}, {"3"})
    return f"{len(sends)} to the nanosecond"


@check_both("a full queue")
def full_queue(model: str, gridloom: Gridloom) -> None:
    wanted = [*datagrams("1", PATHS[model], [100] * 4), "queue_full at a"]
    expect(gridloom.fates(scenario(model, [Send("1")] * 5)), wanted)


@check_both("disconnect, cut and partition, and back")
def outages(model: str, gridloom: Gridloom) -> str:
    losses = {f'disconnect = "{it}"': f"node_down at {it}" for it in ("a", "router", "switch", "b")}
    losses['cut = ["a", "router"]'] = "link_down at a"
    losses['cut = ["switch", "router"]'] = "link_down at router"
    losses['cut = ["switch", "b"]'] = "link_down at switch"
    losses['partition = ["a", "router"]'] = "link_down at router"
    before, after = (datagrams(at, PATHS[model]) for at in ("1", "5"))
    for change, loss in losses.items():
        event = f'{{ at = "2s", until = "3s", {change} }}'
        fates = gridloom.fates(scenario(model, [Send("1"), Send("2.5"), Send("5")], event))
        expect((change, fates), (change, [*before, loss, *after]))
    return f"{len(losses)} changes"


@check_both("frames under way")
def under_way(model: str, gridloom: Gridloom) -> None:
    # The frame leaves a within 0.4 ms, and is on the wire for 5 ms.
    for at, change, wanted in [
        ("1.002s", 'cut = ["a", "router"]', ["link_down at a"]),
        ("1.002s", 'disconnect = "a"', datagrams("1", PATHS[model])),
        ("1.0001s", 'disconnect = "a"', ["node_down at a"]),
    ]:
        event = f'{{ at = "{at}", until = "1.003s", {change} }}'
        expect(gridloom.fates(scenario(model, [Send("1")], event)), wanted)


@check_both("a degraded hop, and back")
def degraded(model: str, gridloom: Gridloom) -> None:
    hop = 'at = "2s", until = "3s", degrade = { between = ["a", "router"]'
    events = f'{{ {hop}, rate = "1Mbps", delay = "2ms" }} }}, {{ {hop}, delay = "1ms" }} }}'
    first, *rest = path = PATHS[model]
    worse = [first._replace(rate_bps=10**6, delay_ns=8_000_000), *rest]
    fates = gridloom.fates(scenario(model, [Send("2.5"), Send("4")], events))
    expect(fates, datagrams("2.5", worse) + datagrams("4", path))


@check_both("random loss follows the seed")
def random_loss(model: str, gridloom: Gridloom) -> str:
    case = scenario(model, [Send("0", more='every = "10ms"')], keys='config = "Lossy"')
    first, again, other = (gridloom.run(case, f"--seed={seed}").messages for seed in (1, 1, 2))
    expect((first == again, first == other), (True, False))
    lost = [fate(row) for row in first + other if row["fate"] != "delivered"]
    expect(set(lost), {"random_loss at router"})
    sent = len(first + other)
    if abs(len(lost) - sent / 4) > 4 * math.sqrt(sent * 0.25 * 0.75):
        raise Miss(f"{len(lost)} of {sent} were lost, and not a quarter")
    return f"{len(lost)} of {sent} at a rate of 0.25"


@check_both("conformance")
def conformance(model: str, gridloom: Gridloom) -> str:
    # Only neighbours can be cut apart.
    options = '"*.router.numApps" = "1", "*.router.app[0].typename" = \'"gridloom.InetApp"\''
    options += ', "*.router.hasUdp" = "true", "*.router.hasTcp" = "true"'
    case = scenario(model, [], keys=f"options = {{ {options} }}" if model == "inet" else "")
    return gridloom.conforms(case, "a", "router")


@check("plain", "routes converge on a detour")
def detour(gridloom: Gridloom) -> None:
    event = '{ at = "2s", cut = ["router", "switch"] }'
    case = scenario("plain", [Send("2.9"), Send("3")], event, 'config = "Detour"')
    longer = [SLOW, SLOW._replace(name="to"), SLOW._replace(name="from"), PLAIN[2]]
    expect(gridloom.fates(case), ["link_down at router", *datagrams("3", longer)])


@check("plain", "a higher class goes first")
def classes(gridloom: Gridloom) -> None:
    first, second, third = datagrams("1", PLAIN, [100] * 3)
    case = scenario("plain", [Send("1")] * 3) + "[priority]\nm2 = 5\n"
    expect(gridloom.fates(case), [first, third, second])


@check("plain", "applications on a bare channel")
def bare(gridloom: Gridloom) -> None:
    case = scenario("plain", [Send("1")] * 2, keys='config = "Bare"', nodes="ab")
    expect(gridloom.fates(case), datagrams("1", [SLOW], [100] * 2))


def own_model(gridloom: Gridloom, name: str, *flags: str, with_adapter: bool = False) -> Path:
    """Builds the tunnel as its user would."""
    folder = gridloom.folder / name
    shutil.copytree(MODELS / "own", folder)
    if with_adapter:
        without_inet = shutil.ignore_patterns("Inet*")
        shutil.copytree(
            gridloom.folder / "example/adapter", folder / "adapter", ignore=without_inet
        )
    for command in (["opp_makemake", "-f", "--deep", *flags], ["make", "MODE=release"]):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
        if done.returncode:
            raise Miss(done.stderr)
    return folder


def tunnel(keys: str, sends: Sequence[Send], events: str = "") -> str:
    return scenario("own", sends, events, keys, nodes=("a", "b", "entry", "exit"))


@check("plain", "a user's own modules, in a library")
def own_library(gridloom: Gridloom) -> None:
    keys = f"libraries = ['{own_model(gridloom, 'tunnel', '--make-so')}/libtunnel.so']"
    event = '{ at = "3s", cut = ["entry", "exit"] }'
    fates = gridloom.fates(tunnel(keys, [Send("1"), Send("2", 1000), Send("4")], event))
    expect(fates, [*datagrams("1", [SLOW]), "discarded at exit", "link_down at entry"])
    gridloom.refuses(tunnel(keys, [Send("1", 666)]), 1, "The tunnel has collapsed")
    stopping = keys + '\noptions = { "*.exit.stopAt" = "2s" }'
    gridloom.refuses(tunnel(stopping, [Send("3")]), 1, "stopped by itself at 2s")


@check("plain", "a user's own program, with the adapter in it")
def own_program(gridloom: Gridloom) -> None:
    folder = own_model(gridloom, "whole", with_adapter=True)
    keys = f"program = '{folder}/whole'\nown_adapter = true\n"
    keys += f"ned_path = ['{MODELS}/own', '{folder}/adapter']"
    expect(gridloom.fates(tunnel(keys, [Send("1")])), datagrams("1", [SLOW]))


@check("plain", "OMNeT++'s own result files")
def result_files(gridloom: Gridloom) -> None:
    folder = gridloom.folder / "recorded"
    folder.mkdir()
    (folder / "General-#0.sca").write_text("from an earlier run")
    keys = f"options = {{ result-dir = '{folder}' }}\n"
    for record, files in [("false", 1), ("true", 2), ("true", 3)]:
        gridloom.run(scenario("plain", [Send("1")], keys=f"{keys}record = {record}"))
        expect(len(list(folder.iterdir())), files)


@check("plain", "refusals")
def refusals(gridloom: Gridloom) -> str:
    case = partial(scenario, "plain", [Send("1")])
    cases = {
        "has no module for `ruoter`": case(nodes=("a", "b", "ruoter")),
        "could be Chain.a or Chain.b": case(keys="options = { '*.b.gridloom-node' = 'a' }"),
        "no connection between `a` and `b`": case('{ at = "1s", cut = ["a", "b"] }'),
        "tcp": scenario("plain", [Send("1", transport="tcp")]),
        "compromise": case('{ at = "1s", compromise = { node = "a", drop = true } }'),
        "coarser than": case(keys='options = { simtime-resolution = "us" }'),
        "before the scenario does": case(duration="200d"),
        "Missing": case(keys='config = "Missing"'),
        "Nowhere": case(keys='options = { network = "Nowhere" }'),
    }
    for words, text in cases.items():
        gridloom.refuses(text, 2, words)
    gridloom.refuses(case(), 2, "OMNeT++ is not installed", {**os.environ, "PATH": ""})
    return f"{len(cases) + 1} faults"


def estate_path(model: str, sender: int, receiver: int) -> list[Link]:
    """The links between two clients in the example's Estate.ned."""
    plain = Framing(26)

    def upwards(client: int) -> list[Link]:
        if client in (1, 2, 3) and model == "plain":
            return [Link(f"{client}", 10**7, 100_000, plain)]
        if client in (1, 2, 3):
            return [Link(name, 10**8, 500, ETHERNET) for name in (f"{client}", "switch")]
        far, trunk = (plain, plain) if model == "plain" else (PPP, ETHERNET)
        station = Link(f"station {client < 26}", 10**9, 10_000, trunk)
        return [Link(f"{client}", 2_000_000, 28_000_000, far), station]

    up, down = upwards(sender), upwards(receiver)
    shared = set(up) & set(down)
    down = [link._replace(name=f"down {link.name}") for link in down[::-1] if link not in shared]
    return [link for link in up if link not in shared] + down


def estate_on_the_packet_engine(cut: bool, transport: str) -> str:
    links = [("station0", "router", "1Gbps", "10us"), ("station1", "router", "1Gbps", "10us")]
    for client in range(50):
        near = ("router", "10Mbps", "100us")
        far = (f"station{int(client >= 26)}", "2Mbps", "28ms")
        links.append((f"client{client}", *(near if client in (1, 2, 3) else far)))
    names = sorted({name for link in links for name in link[:2]})
    text = 'extends = "example/ideal.toml"\n'
    text += f'agents.negotiation = [{{ name = "negotiation", transport = "{transport}" }}]\n'
    text += 'event = [{ at = "10ms", disconnect = "client1" }]\n' if cut else ""
    text += "".join(f'[[network.node]]\nname = "{name}"\n' for name in names)
    link = '[[network.link]]\nbetween = ["{}", "{}"]\nrate = "{}"\ndelay = "{}"\n'
    return text + "".join(link.format(*values) for values in links)


def negotiation(name: str, transport: str, threshold: str, gridloom: Gridloom) -> str:
    """The agents end as on the packet engine, and datagrams arrive when arithmetic says."""
    model, cut = name.split("-")[0], name.endswith("cut")
    changes = [f"--set=agents.negotiation.threshold={threshold}", "--set=duration=5s"]
    messages, summary = gridloom.run(gridloom.folder / f"example/{name}.toml", *changes)
    figures = summary["agents"]["negotiation"]
    native = gridloom.run(estate_on_the_packet_engine(cut, transport), *changes).summary
    expect(bool(figures["solutions"]), True)
    for figure in ("finished_s", "solutions", "known"):
        expect(figures[figure], native["agents"]["negotiation"][figure])
    for count in ("sent", "delivered", "lost", "in_flight"):
        expect((count, summary["messages"][count]), (count, native["messages"][count]))
    delivered = [row for row in messages if row["fate"] == "delivered"]
    report = f"ends at {figures['finished_s']} s; {len(delivered)} of {len(messages)} delivered"
    if cut:
        late = [row for row in delivered if Fraction(row["received_s"]) > Fraction("0.04")]
        expect([row for row in late if "client1" in (row["from"], row["to"])], [])
    elif transport == "udp":
        packets = [
            Packet(
                Fraction(row["sent_s"]),
                int(row["bytes"]) + UDP_IP_BYTES,
                estate_path(model, *(int(row[end][6:]) for end in ("from", "to"))),
            )
            for row in messages
        ]
        for row, time in zip(messages, arrivals(packets), strict=True):
            wanted = nanoseconds(time) if time < figures["finished_s"] else "in_flight"
            expect((row["id"], fate(row)), (row["id"], wanted))
        report += ", each to the nanosecond"
    return report


for example, way in [
    ("plain", "udp"),
    ("plain-cut", "udp"),
    ("inet-udp", "udp"),
    ("inet-tcp", "tcp-per-message"),
    ("inet-cut", "tcp-per-message"),
]:
    # The paper's threshold takes some 15 messages, and the higher one hundreds.
    for watts in ("700W", "5kW"):
        add = check(example.split("-")[0], f"negotiation for {watts}, {example}")
        add(partial(negotiation, example, way, watts))


@check("inet", "TCP arrivals")
def tcp_arrivals(gridloom: Gridloom) -> str:
    opening = [over_new_connection(Fraction(at), 100, INET) for at in (1, 5)]
    each = Send("1", transport="tcp-per-message", more='every = "4s"')
    expect(gridloom.fates(scenario("inet", [each], duration="6s")), list(map(nanoseconds, opening)))

    # The second question and both answers find the connection open.
    kept = Send("1", transport="tcp", more='every = "4s"\nreply = 200')
    second = train(Fraction(5), [TCP_IP_BYTES + 100], INET)[0]
    wanted = []
    for asked in map(nanoseconds, (opening[0], second)):
        answer = train(Fraction(asked, 10**9), [TCP_IP_BYTES, TCP_IP_BYTES + 200], INET[::-1])
        wanted += [asked, nanoseconds(answer[1])]
    found = gridloom.fates(scenario("inet", [kept], duration="6s"))
    expect(found[::2], wanted[::2])
    # The acknowledgement ahead of an answer leaves up to 1 ns before it.
    expect([int(f) - w in (-1, 0) for f, w in zip(found, wanted, strict=True)], [True] * 4)
    return "6 to the nanosecond"


@check("inet", "fragments")
def fragments(gridloom: Gridloom) -> None:
    # 4008 bytes of UDP make fragments of 1480, 1480 and 1048; 7008 make one too many to queue.
    whole = nanoseconds(train(Fraction(1), [1500, 1500, 1068], INET)[-1])
    fates = gridloom.fates(scenario("inet", [Send("1", 4000), Send("2", 7000)]))
    expect(fates, [whole, "queue_full at a"])


@check("inet", "TCP over a lossy link")
def tcp_recovers(gridloom: Gridloom) -> str:
    stream = Send("1", 3000, "tcp", 'every = "1s"\nstop = "21s"')
    keys = 'options = { "**.access.per" = "0.1" }'
    messages = gridloom.run(scenario("inet", [stream], keys=keys, duration="1h")).messages
    times = [int(fate(row)) for row in messages if row["fate"] == "delivered"]
    again = sum(int(row["retransmissions"] or 0) for row in messages)
    expect((len(times), times, again > 0), (20, sorted(times), True))
    return f"20 in order, with {again} retransmissions"


@check("inet", "TCP across an outage")
def tcp_outage(gridloom: Gridloom) -> None:
    # INET sends a SYN again after 3 s.
    event = '{ at = "0.5s", until = "2s", disconnect = "router" }'
    fates = gridloom.fates(scenario("inet", [Send("1", transport="tcp")], event))
    expect(fates, [nanoseconds(over_new_connection(Fraction(4), 100, INET))])


@check("inet", "TCP gives up, and starts anew")
def tcp_gives_up(gridloom: Gridloom) -> None:
    stream = Send("1", transport="tcp", more='every = "1h"')
    event = '{ at = "2s", until = "2.5h", disconnect = "router" }'
    first, last = (nanoseconds(over_new_connection(Fraction(s), 100, INET)) for s in (1, 10801))
    wanted = [first, "retransmit_timeout at router", "connect_timeout at a", last]
    expect(gridloom.fates(scenario("inet", [stream], event, duration="4h")), wanted)

    # One of these is sent at the very instant of the time-out, 75 s after the first.
    stream = Send("3", transport="tcp", more='every = "25s"\nstop = "79s"')
    event = '{ at = "2s", disconnect = "b" }'
    fates = gridloom.fates(scenario("inet", [stream], event, duration="200s"))
    expect(fates, ["connect_timeout at b"] * 4)


@check("inet", "ARP")
def arp(gridloom: Gridloom) -> None:
    event = '{ at = "0s", until = "5s", disconnect = "b" }'
    case = scenario("inet", [Send("1"), Send("6"), Send("7")], event, 'config = "Arp"')
    lost, resolving, known = gridloom.fates(case)
    expect([lost, known], ["node_down at b", *datagrams("7", INET)])
    # A request and a reply of 28 bytes each cross the two Ethernet links.
    exchange = 2 * nanoseconds(train(Fraction(0), [28], INET[1:])[0])
    expect(resolving, datagrams("6", INET)[0] + exchange)


@check("inet", "a host that INET's own script crashes")
def crash(gridloom: Gridloom) -> None:
    stream = Send("1", transport="tcp", more='every = "1.5s"\nstop = "5s"')
    # The host uses its old port again, so its SYN at 4 s only clears the half-open connection at b
    # (RFC 793, figure 10). The next, 3 s later, opens a new one.
    first, last = (nanoseconds(over_new_connection(Fraction(s), 100, INET)) for s in (1, 7))
    fates = gridloom.fates(scenario("inet", [stream], keys='config = "Crash"'))
    expect(fates, [first, "node_down at a", last])
    # b has forgotten the connection when the second message's segment is sent again.
    fates = gridloom.fates(scenario("inet", [stream], keys='config = "Crash"\nrun = 1'))
    expect([str(it).split()[0] for it in fates], [str(first), *["connection_reset"] * 2])


@check("inet", "refusals")
def inet_refusals(gridloom: Gridloom) -> str:
    case = scenario("inet", [Send("1")])
    gridloom.refuses(case.replace('to = "b"', 'to = "switch"'), 2, "has no gridloom application")
    gridloom.refuses(case, 2, "INET is not installed", {**os.environ, "INET_ROOT": ""})
    return "2 faults"


@check("wifi", "disconnect and cut, and back")
def wifi_outages(gridloom: Gridloom) -> str:
    losses = {
        'disconnect = "a"': "node_down at a",
        'disconnect = "b"': "node_down at b",
        'cut = ["a", "b"]': "link_down at a",
        'disconnect = "bystander"': "delivered",
    }
    for change, loss in losses.items():
        event = f'{{ at = "2s", until = "3s", {change} }}'
        sends = [Send("1"), Send("2.5"), Send("5"), Send("6", 5000, "tcp")]
        fates = gridloom.fates(scenario("wifi", sends, event, nodes=("a", "b", "bystander")))
        found = ["delivered" if isinstance(it, int) else it for it in fates]
        expect(found, ["delivered", loss, "delivered", "delivered"])
    return f"{len(losses)} changes"


@check("wifi", "out of range")
def out_of_range(gridloom: Gridloom) -> None:
    case = scenario("wifi", [Send("1")], keys='config = "Apart"', nodes="ab")
    expect(gridloom.fates(case), ["retry_limit at a"])


@check("wifi", "conformance")
def wifi_conformance(gridloom: Gridloom) -> str:
    return gridloom.conforms(scenario("wifi", [], nodes="ab"), "a", "b")


def passes(part: str, name: str, function: Check, gridloom: Gridloom) -> bool:
    try:
        verdict, passed = function(gridloom) or "", True
    except Miss as miss:
        verdict, passed = str(miss), False
    print(f"{part:7}{name:46}{'ok' if passed else 'MISS':6}{verdict}", flush=True)
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=list(CHECKS), help="by default all")
    parser.add_argument("--gridloom", type=Path, default=ROOT / "target/release/gridloom")
    args = parser.parse_args()
    parts = args.part or list(CHECKS)
    if not args.gridloom.is_file():
        parser.error(f"there is no program at {args.gridloom}")
    if not shutil.which("opp_run_release"):
        parser.error("OMNeT++ is not on PATH; source its setenv")
    if parts != ["plain"] and not os.environ.get("INET_ROOT"):
        parser.error("INET_ROOT is not set; source INET's setenv, or give --part plain")
    with tempfile.TemporaryDirectory() as folder:
        gridloom = Gridloom(args.gridloom.resolve(), Path(folder))
        gridloom.call("new", "omnetpp", Path(folder, "example")).check_returncode()
        results = [passes(part, *entry, gridloom) for part in parts for entry in CHECKS[part]]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
