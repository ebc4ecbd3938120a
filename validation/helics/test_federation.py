"""Run gridloom in HELICS federations, and compare with arithmetic and with single runs."""

import math
import random
import sys

import pytest

from validation.helics.federation import Ended, from_page, hear, nanoseconds, order, report, send
from validation.program import ROOT

STUDY = from_page("study.toml")
# UDP, IPv4, and Ethernet with its preamble and checksum.
HEADER_BYTES = 8 + 20 + 26
VOLTAGE_TOLERANCE = 1e-6
HEAD_TOLERANCE = 1e-5
on_each_core = pytest.mark.parametrize("core", ["zmq", "tcp", "tcp_ss"])


def crossing_ns(size: int) -> int:
    """The time over the page's link: 1 Mbit/s and 5 ms."""
    return (size + HEADER_BYTES) * 8000 + 5_000_000


def voltage_pu(kw: float) -> float:
    """At a constant power behind the page's resistance, v (1 - v) = P R / V^2."""
    return (1 + math.sqrt(1 - 4 * kw * 1e3 * 4.0001 / 11e3**2)) / 2


def actions(run: Ended) -> list[tuple[int, float]]:
    return [(nanoseconds(row["time_s"]), float(row["value"])) for row in run.table("actions")]


def test_python_controls_a_load(federation):
    federation.write("controller.py", from_page("controller.py"))
    controller = federation.start([sys.executable, "controller.py"])
    run = federation.completed(federation.run("study", STUDY))
    delay = crossing_ns(len('{"device": "load.plant", "kw": 800}'))
    assert actions(run) == [(10**9 + delay, 800), (2 * 10**9 + delay, 400)], actions(run)
    seen = [float(line) for line in controller.communicate()[0].split()]
    recorded = [float(row["v_pu:plant.1"]) for row in run.table("grid")]
    true = [voltage_pu(kw) for kw in (1200, 800, 400)] * 2
    worst = max(abs(a - b) for a, b in zip(seen + recorded, true, strict=True))
    assert worst <= VOLTAGE_TOLERANCE, worst
    print(f"arrivals exact; voltages within {worst:.1e} pu")


@pytest.mark.parametrize("rerouted", [False, True])
def test_messages_pass_through(federation, rerouted: bool):
    scenario = STUDY + (
        '[[event]]\nat = "1s"\nuntil = "1.5s"\ncut = ["control", "plant"]\n'
        '[[event]]\nat = "2s"\ncompromise = { node = "plant", falsify = { field = "kw", '
        "scale = 2 } }\n"
    )
    texts = [bytes(range(256)), b"lost", b'{ "voltage" : 1.50 }  ', b'{ "kw": 1.25, "a": [1] }']
    times = [0, 1, 1.5, 2.75]
    to = "meter/in" if rerouted else "gridloom/meter"
    sender = federation.federate(
        endpoints=["controller/out"],
        reroute={"controller/out": "gridloom/plant"} if rerouted else {},
        steps=[send(at, to, text) for at, text in zip(times, texts, strict=True)],
    )
    meter = federation.federate("meter", endpoints=["meter/in"])
    remotes = (
        'helics.remote=[{name="controller", node="control", endpoint="controller/out"}, '
        '{name="meter", node="plant", endpoint="meter/in"}]'
    )
    run = federation.completed(federation.run("study", scenario, remotes, "helics.federates=3"))
    assert report(sender)["error"] is None, "the sender failed"
    got = [
        (round(stamp * 1e9), round(granted * 1e9), source, origin, bytes.fromhex(data))
        for stamp, granted, _, source, origin, data in report(meter)["messages"]
    ]
    wanted = []
    for index, text in [(0, texts[0]), (2, texts[2]), (3, b'{"kw":2.5,"a":[1]}')]:
        at = round(times[index] * 1e9) + crossing_ns(len(texts[index])) + 2
        wanted.append((at, at, "gridloom/controller", "controller/out", text))
    assert got == wanted, got
    assert run.json("summary")["messages"]["lost"] == 1, "the cut lost nothing"
    print("stamps exact; bytes intact, lost or falsified as the events say")


@on_each_core
def test_values_keep_their_stamps(federation, core: str):
    stamps = [0, 1, 1.000000001, 1.000000002, 1.5, 2]
    values = [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]
    steps = [[at, "publish", "mw", value] for at, value in zip(stamps, values, strict=True)]
    steps += [[2.25, "publish", "int", 700], [2.5, "publish", "text", "800"]]
    steps += [[2.75, "publish", "on", False]]
    kinds = {"mw": ["double", "MW"], "int": ["int", "kW"], "text": ["string", ""]}
    partner = federation.federate(
        core=core, publications=kinds | {"on": ["bool", ""]}, subscriptions={"w": "W"}, steps=steps
    )
    scenario = f"""
        duration = "3s"
        grid.feeder = "feeder.dss"
        [helics]
        broker = "{federation.address}"
        federates = 2
        core = "{core}"
        publication = [{{ name = "w", target = "load.plant", quantity = "kw", every = "1s" }}]
        subscription = [
          {{ publication = "mw", target = "load.plant", quantity = "kw", scale = 1000 }},
          {{ publication = "int", target = "load.plant", quantity = "kw" }},
          {{ publication = "text", target = "load.plant", quantity = "kw" }},
          {{ publication = "on", target = "load.plant", quantity = "enabled" }},
        ]"""
    run = federation.completed(federation.run("study", scenario))
    wanted = zip([*stamps, 2.25, 2.5, 2.75], [*range(100, 900, 100), 0], strict=True)
    assert actions(run) == [(round(at * 1e9), kw) for at, kw in wanted], actions(run)
    seen = [round(watts) for _, _, watts in report(partner)["values"]]
    assert seen == [1_200_000, 100_000, 200_000, 600_000], seen
    print("9 set-points exact, 3 of them 1 ns apart")


def test_a_year_is_exact(federation):
    late = 31_000_000.25
    federation.federate(endpoints=["controller/out"], steps=[order(late, 800)], end=365 * 86_400)
    run = federation.completed(federation.run("study", STUDY, "duration=365d"))
    assert actions(run) == [(31_000_000_250_000_000 + crossing_ns(35), 800)], actions(run)
    print("an arrival on day 359 exact")


@pytest.mark.parametrize(
    "count, delay_ns, global_time",
    [(2, 2, True), (2, 2_000_000, True), (3, 2, True), (2, 2, False)],
)
def test_split_like_one(federation, count: int, delay_ns: int, global_time: bool):
    """In a ring, each run's dispatch orders the next one's load; many orders share an instant."""
    draw, names = random.Random(count), [f"run{index}" for index in range(count)]
    times = sorted(draw.randrange(30) * 10**7 + draw.randrange(3) for _ in range(100))
    head = 'duration = "2s"\ngrid.feeder = "feeder.dss"\nrecord.every = "change"\n'

    def network(end: str, ns: int) -> str:
        nodes = ", ".join(
            f'{{ name = "{node}" }}' for node in sorted({"control", end, "gate", "plant"})
        )
        return f"""
            network.node = [{nodes}]
            network.link = [
              {{ between = ["control", "{end}"], rate = "1Mbps", delay = "{ns}ns" }},
              {{ between = ["gate", "plant"], rate = "2Mbps", delay = "1ms" }},
            ]
            """

    def dispatch(name: str, to: str) -> str:
        kws = random.Random(name)
        rows = (f"{at / 1e9:.9f},{to},load.plant,{kws.randrange(1000)}\n" for at in times)
        federation.write(f"{name}-{to}.csv", "time_s,to,device,kw\n" + "".join(rows))
        table = f'name = "operator"\nnode = "control"\norders = "{name}-{to}.csv"\nsize = 20\n'
        return f'[[agents.dispatch]]\n{table}agents = ["next"]\n'

    runs = []
    for index, name in enumerate(names):
        before, after = names[index - 1], names[(index + 1) % count]
        scenario = f"""{head}{network("far", 5_000_000 - delay_ns)}{dispatch(name, "next")}
            [helics]
            name = "{name}"
            broker = "{federation.address}"
            {f"federates = {count}" if index == 0 else ""}
            global_time = {str(global_time).lower()}
            delay = "{delay_ns}ns"
            receiver = [{{ name = "plant", node = "plant" }}]
            remote = [
              {{ name = "next", node = "far", endpoint = "{after}/plant" }},
              {{ name = "previous", node = "gate", endpoint = "{before}/operator" }},
            ]"""
        runs.append(federation.run(name, scenario))
    for index, run in enumerate([federation.completed(run) for run in runs]):
        whole = head + network("gate", 5_000_000) + dispatch(names[index - 1], "plant")
        one = federation.completed(federation.run(f"one{index}", whole))
        assert len(actions(one)) == len(times), "the single run lost orders"
        assert actions(run) == actions(one), f"{names[index]} has other arrivals"
        assert run.table("grid") == one.table("grid"), f"{names[index]} has another grid.csv"
    print(f"{count * len(times)} arrivals and every grid.csv equal those of one process")


def test_feeder_head(federation):
    lateral = (
        "new line.lateral bus1=plant bus2=farm r1=1 x1=2 r0=1 x0=2 c1=0 c0=0 normamps=200\n"
        "new load.farm bus1=farm kv=11 kw=300 pf=0.9 vminpu=0.8\n"
    )
    upper = from_page("feeder.dss").replace("kw=1200", "kw=600 vminpu=0.8")
    link = "new load.below bus1=plant kv=11 kw=1 kvar=0 vminpu=0.8\n"
    source = "new circuit.below bus1=plant basekv=11 r1=0.0001 x1=0 r0=0.0001 x0=0\n"
    federation.write("whole.dss", upper.replace("set volt", lateral + "set volt"))
    federation.write("upper.dss", upper.replace("set volt", link + "set volt"))
    federation.write("lower.dss", f"{source}{lateral}set voltagebases=[11]\ncalcvoltagebases\n")

    def scenario(name: str, bus: str) -> str:
        step = (
            'event = [{ at = "1s", set = { device = "load.farm", quantity = "kw", value = 900 } }]'
        )
        return f"""
            duration = "2s"
            grid = {{ feeder = "{name}.dss", tolerance = 1e-9 }}
            record = {{ every = "0.75s", voltages = ["{bus}.1"] }}
            {step if bus == "farm" else ""}
            """

    def joined(name: str) -> str:
        return f'[helics]\nname = "{name}"\nbroker = "{federation.address}"\n'

    above = """federates = 2
        publication = [{ name = "v", target = "bus.plant", quantity = "v_pu" }]
        subscription = [
          { publication = "p", target = "load.below", quantity = "kw" },
          { publication = "q", target = "load.below", quantity = "kvar" },
        ]"""
    below = """
        subscription = [{ publication = "v", target = "vsource.source", quantity = "pu" }]
        publication = [
          { name = "p", target = "grid", quantity = "source_kw" },
          { name = "q", target = "grid", quantity = "source_kvar" },
        ]"""
    runs = [
        federation.run("upper", scenario("upper", "plant") + joined("upper") + above),
        federation.run("lower", scenario("lower", "farm") + joined("lower") + below),
        federation.run("whole", scenario("whole", "farm")),
    ]
    ended = [federation.completed(run) for run in runs]
    lower, whole = (run.table("grid")[1:3] for run in ended[1:])
    pairs = [[float(row["v_pu:farm.1"]) for row in rows] for rows in zip(lower, whole, strict=True)]
    worst = max(abs(split - one) for split, one in pairs)
    assert worst <= HEAD_TOLERANCE and pairs[0][1] - pairs[1][1] > 0.01, pairs
    # The lower run's source starts at 1 pu, which no voltage of the joined feeder's lateral has.
    highest = ended[1].json("summary")["grid"]["v_max_pu"]
    joined_pu = float(ended[0].table("grid")[1]["v_pu:plant.1"])
    assert abs(highest - joined_pu) <= HEAD_TOLERANCE, (highest, joined_pu)
    print(f"within {worst:.1e} pu of the joined feeder")


def test_paced_like_unpaced(federation):
    results = []
    for name, options in [("fast", []), ("paced", ["--real-time=3"])]:
        federation.federate(endpoints=["controller/out"], steps=[order(1, 800), order(2, 400)])
        run = federation.completed(federation.run(name, STUDY, *options))
        files = ["messages.csv", "actions.csv", "grid.csv", "summary.json", "scenario.toml"]
        results.append([(run.folder / file).read_bytes() for file in files])
    assert results[0] == results[1], "pacing changed the results"
    assert run.json("timing")["wall_s"] >= 1, "the run was not paced"
    print("the same bytes")


@pytest.mark.slow(10)
def test_slow_is_not_stalled(federation):
    """The partner takes longer than the time-out, both before the run's end and after it."""
    steps = [[at, "sleep", 1] for at in (1, 2, 3, 4, 601, 602, 603, 604)]
    partner = federation.federate(endpoints=["controller/out"], steps=steps, end=605)
    federation.completed(federation.run("study", STUDY, "helics.timeout=3s", "duration=600s"))
    assert report(partner)["error"] is None, "the broker left too soon"
    print("both complete")


@on_each_core
def test_loopback_only(federation, core: str):
    steps = [[1, "say", "running"], [1, "sleep", 60]]
    partner = federation.federate(core=core, endpoints=["controller/out"], steps=steps)
    run = federation.run("study", STUDY, f"helics.core={core}")
    hear(partner, "running")
    lines = federation.start(["ss", "-Hltunp"]).communicate()[0].splitlines()
    addresses = [line.split()[4] for line in lines if f"pid={run.pid}," in line]
    assert federation.address in addresses, addresses
    assert all(address.startswith("127.0.0.1:") for address in addresses), addresses
    print(f"{len(addresses)} listening, all on 127.0.0.1")


def test_the_pages_north_and_south(federation):
    """Both networks are ideal, so the order of 1.5 s takes only the 2 ms between the runs."""
    federation.write("orders.csv", from_page("orders.csv"))
    base = f'extends = "{ROOT / "validation/manual/base.toml"}"\n'
    runs = [federation.run(it, base + from_page(f"{it}.toml")) for it in ("north", "south")]
    north, south = map(federation.completed, runs)
    assert (actions(north), actions(south)) == ([], [(1_502_000_000, 300)])
