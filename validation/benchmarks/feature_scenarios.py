"""A scenario for each feature, at any size, drawn from a seed so that none can be tuned to."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from validation.benchmarks.city_scenarios import FAILING, LOSSY, MESH, TREE, Feeder, readings


@dataclass
class Site:
    """Where a scenario's files go, and what it is drawn from."""

    folder: Path
    size: int
    draw: random.Random

    def file(self, name: str, lines: Iterable[str]) -> str:
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return f'"{name}"'

    def feeder(self, customers: int, duration: str) -> str:
        script = Feeder(self.draw.randrange(10**6), (0, 0), customers).lines
        return f'duration = "{duration}"\n[grid]\nfeeder = {self.file("feeder.dss", script)}\n'

    def values(self, count: int, low: float, high: float) -> str:
        return str([round(self.draw.uniform(low, high), 3) for _ in range(count)])

    def orders(self, count: int, customers: int, seconds: int) -> str:
        houses = (self.draw.randrange(customers) for _ in range(count))
        rows = (
            f"{self.draw.uniform(0, seconds - 1):.6f},h{h},load.h{h},{self.draw.uniform(0, 5):.3f}"
            for h in houses
        )
        orders = self.file("orders.csv", ["time_s,to,device,kw", *rows])
        return f'[[agents.dispatch]]\nname = "operator"\nnode = "control"\norders = {orders}\n'


@dataclass
class Feature:
    usual: int
    scenario: Callable[[Site], str]
    ways: tuple[str, ...]
    """The interfaces and the outside engines that it is timed through."""
    squared: bool = False
    """Whether each of its events touches all that the size counts, as a solve does every node."""


FEATURES: dict[str, Feature] = {}
"""Each name ends with what the size counts."""
INTERFACES = ("check", "run", "report", "sweep", "rust", "python")
IDEAL = '[network.ideal]\ndelay = "20ms"\njitter = "30ms"\nloss = 0.01\n'
METERING = '[[agents.metering]]\nname = "metering"\nnode = "control"\n'


def feature(
    name: str, usual: int, *engines: str, squared: bool = False
) -> Callable[[Callable[[Site], str]], None]:
    def enter(scenario: Callable[[Site], str]) -> None:
        FEATURES[name] = Feature(usual, scenario, INTERFACES + engines, squared)

    return enter


@feature("a day of shapes; customers", 300, "opendss")
def shapes(site: Site) -> str:
    return site.feeder(site.size, "24h")


@feature("1,000 set-points; customers", 300, "opendss")
def large_feeder(site: Site) -> str:
    return site.feeder(site.size, "600s") + IDEAL + site.orders(1000, site.size, 600)


@feature("dispatch; set-points", 10_000)
def many_orders(site: Site) -> str:
    return site.feeder(40, "1h") + IDEAL + site.orders(site.size, 40, 3600)


@feature("a logged profile; rows", 10_000)
def logged_profile(site: Site) -> str:
    rows = (f"{second},{site.draw.uniform(0, 5):.3f}" for second in range(site.size))
    file = site.file("log.csv", ["time_s,kw", *rows])
    profile = f'[[grid.profile]]\ndevice = "load.h1"\nprofile.file = {file}\n'
    return site.feeder(40, f"{site.size}s") + profile


@feature("PV and batteries; customers", 200, "opendss")
def added_devices(site: Site) -> str:
    each = 'name = "{}"\nbeside = "load.*"\npower = "3kW"\n'
    return f"""{site.feeder(site.size, "6h")}[[grid.pv]]
{each}irradiance = {{ values = {site.values(72, 0, 1)}, every = "5min" }}
[[grid.storage]]
{each}capacity = "40kWh"
profile = {{ values = {site.values(24, -3, 3)}, every = "15min" }}
"""


@feature("a column for each load; customers", 300)
def wide_profiles(site: Site) -> str:
    """Half the loads have a table each, and the rest share one."""
    houses, half = [f"h{house}" for house in range(site.size)], site.size // 2
    rows = (
        ",".join([str(900 * step), *(f"{site.draw.uniform(0, 4):.3f}" for _ in houses)])
        for step in range(96)
    )
    file = site.file("wide.csv", [",".join(["time_s", *houses]), *rows])
    pairs = [*((it, it) for it in houses[:half]), (f"h{{{half}..{site.size - 1}}}", "{}")]
    return site.feeder(site.size, "24h") + "".join(
        f'[[grid.profile]]\ndevice = "load.{load}"\n'
        f'profile = {{ file = {file}, column = "{column}" }}\n'
        for load, column in pairs
    )


@feature("PV from a file, batteries on a share; customers", 300)
def bulk_devices(site: Site) -> str:
    rows = (f"h{house},{site.draw.uniform(1, 4):.2f}" for house in range(site.size))
    file = site.file("pv.csv", ["load,kw", *rows])
    return f"""{site.feeder(site.size, "1h")}pv = [{{ file = {file} }}]
[[grid.storage]]
name = "{{}}"
beside = "pvsystem.*"
share = 0.5
power = "50%"
capacity = "2h"
[record]
every = "1min"
values = ["soc:*"]
"""


@feature("20 faults; customers", 300)
def faults(site: Site) -> str:
    lines = (f"line.p{site.draw.randrange(site.size // 8)}" for _ in range(20))
    events = (
        f'[[event]]\nat = "{10 * n + 1}s"\nuntil = "{10 * n + 5}s"\nfault = "{line}"\n'
        for n, line in enumerate(lines)
    )
    return site.feeder(site.size, "300s") + 'protection = "line.p*"\n' + "".join(events)


@feature("every voltage recorded; customers", 300)
def wide_table(site: Site) -> str:
    voltages = [f"h{house}.1" for house in range(site.size)]
    return site.feeder(site.size, "2h") + f'[record]\nevery = "10s"\nvoltages = {voltages}\n'


@feature("noisy meters; customers", 300)
def sensors(site: Site) -> str:
    sensor = '[[grid.sensor]]\ntarget = "load.*"\nquantity = "kw"\nnoise = 0.1\nperiod = "1min"\n'
    return site.feeder(site.size, "1h") + sensor + IDEAL + METERING


@feature("copies of a feeder; copies", 10)
def feeders(site: Site) -> str:
    alone = site.feeder(40, "1h")
    copies = f'feeders = [{{ name = "f{{1..{site.size}}}", feeder = "feeder.dss" }}]'
    return alone.replace('feeder = "feeder.dss"', copies) + IDEAL + METERING


def demand_response(site: Site, customers: int, window_s: int) -> str:
    return f"""{site.feeder(customers, f"{window_s}s")}shapes = "none"
[[agents.demand_response]]
name = "demand"
node = "control"
step = "10s"
window = "{window_s}s"
wind = {{ values = {site.values(window_s // 10, 0.1, 1)}, every = "10s" }}
"""


@feature("demand response; customers", 30, "opendss", squared=True)
def many_customers(site: Site) -> str:
    return demand_response(site, site.size, 300)


@feature("demand response; steps in a plan", 100)
def long_plan(site: Site) -> str:
    return demand_response(site, 16, 10 * site.size)


@feature("voltage control; inverters", 30, squared=True)
def voltage_control(site: Site) -> str:
    return f"""{site.feeder(site.size, "120s")}{IDEAL}[[grid.pv]]
name = "{{}}"
beside = "load.*"
power = "10kW"
irradiance = {{ values = {site.values(12, 0.5, 1)}, every = "10s" }}
[[agents.voltage_control]]
name = "voltage"
node = "control"
band = [0.96, 1.025]
"""


@feature("EV charging; vehicles", 50, squared=True)
def ev_charging(site: Site) -> str:
    kva = 6 * site.size
    script = [
        "new circuit.town bus1=grid basekv=20",
        f"new transformer.t buses=[grid station] kvs=[20 0.4] kvas=[{kva} {kva}] conns=[d y] xhl=4",
    ]
    for n in range(site.size):
        script += [
            f"new line.h{n} bus1=station bus2=h{n} length={site.draw.uniform(0.02, 0.2):.3f}",
            f"new load.h{n} bus1=h{n} kv=0.4 kw={site.draw.uniform(0.5, 3):.2f}",
        ]
    script += ["set voltagebases=[20 0.4]", "calcvoltagebases"]
    return f"""duration = "4h"
grid.feeder = {site.file("feeder.dss", script)}
{IDEAL}[[grid.ev]]
name = "{{}}"
beside = "load.*"
power = "11kW"
arrival = "0h"
departure = "3h"
spread = "1h"
energy = "8kWh"
[[agents.ev_charging]]
name = "charging"
node = "station"
transformer = "transformer.t"
every = "60s"
"""


@feature("restoration; switches", 30)
def restoration(site: Site) -> str:
    script = ["new circuit.ring bus1=sub basekv=20"]
    half = site.size // 2
    for side in "ab":
        for n in range(half):
            before = f"{side}{n - 1}" if n else "sub"
            script += [
                f"new line.switch_{side}{n} bus1={before} bus2=s{side}{n} switch=yes",
                f"new line.{side}{n} bus1=s{side}{n} bus2={side}{n} length=0.1",
                f"new load.{side}{n} bus1={side}{n} kv=20 kw={site.draw.uniform(5, 30):.1f}",
            ]
    script += [f"new line.switch_tie bus1=a{half - 1} bus2=b{half - 1} switch=yes"]
    script += ["open line.switch_tie", "set voltagebases=[20]", "calcvoltagebases"]
    return f"""duration = "30min"
[grid]
feeder = {site.file("feeder.dss", script)}
protection = "line.switch_?0"
{IDEAL}[[agents.restoration]]
name = "restoration"
node = "control"
switches = "line.switch_*"
[[event]]
at = "1min"
fault = "line.a{site.draw.randrange(1, half - 1)}"
"""


@feature("negotiation; agents", 50, squared=True)
def negotiation(site: Site) -> str:
    rows = (f"c{n},{site.draw.uniform(90, 110):.1f},50" for n in range(site.size))
    return f"""duration = "60s"
[[agents.negotiation]]
name = "negotiation"
nodes = "c{{0..{site.size - 1}}}"
overlay.shape = "small-world"
premises = {site.file("premises.csv", ["node,pv_w,household_w", *rows])}
threshold = "{45 * site.size}W"
"""


@feature("COHDA; units", 20, squared=True)
def cohda(site: Site) -> str:
    target = [f"{site.size * site.draw.uniform(2, 5):.0f}kW" for _ in range(8)]
    return f"""duration = "2min"
{IDEAL}[[agents.cohda]]
name = "cohda"
nodes = "chp{{1..{site.size}}}"
target = {target}
random_units = {{ power = ["4kW", "10kW"], schedules = 10 }}
"""


@feature("a network written out; nodes", 3000)
def written_out(site: Site) -> str:
    nodes = (f'[[network.node]]\nname = "n{n}"\n' for n in range(site.size))
    link = '[[network.link]]\nbetween = ["n{}", "n{}"]\nrate = "10Mbps"\ndelay = "1ms"\n'
    links = (link.format(site.draw.randrange(n), n) for n in range(1, site.size))
    traffic = '[[traffic]]\nname = "t"\nfrom = "n*"\nto = "n0"\nsize = 99\nreply = 9\n'
    timing = 'every = "20s"\njitter = "20s"\n'
    return "".join(['duration = "60s"\n', *nodes, *links, traffic, timing])


@feature("events written out; events", 1000)
def many_events(site: Site) -> str:
    starts = (site.draw.uniform(0, 590) for _ in range(site.size))
    events = (
        f'[[event]]\nat = "{at:.3f}s"\nuntil = "{at + 1:.3f}s"\n'
        f'disconnect = "m{site.draw.randint(1, 200)}"\n'
        for at in starts
    )
    return readings(200, 600, TREE, more="".join(events))


def meters(name: str, usual: int, layout: str, *engines: str, keys: str = "") -> None:
    """Meters that each send a reading a minute for five minutes. `keys` follow the traffic's."""
    feature(f"{name}; meters", usual, *engines)(lambda site: readings(site.size, 300, layout, keys))


meters("ideal network", 10_000, 'technology = "none"\n[network]\nengine = "ideal"\n' + IDEAL)
meters("Ethernet", 2000, TREE)
meters("a small Ethernet", 30, TREE, "ns3")
meters("TCP with loss", 1000, LOSSY, keys='transport = "tcp"')
meters("TCP for each message", 1000, LOSSY, keys='transport = "tcp-per-message"')
meters("Wi-Fi", 300, MESH)
meters("AODV", 20, MESH.replace(" }", ', routing = "aodv" }'))
meters("LTE", 2000, 'technology = "lte"')
meters("5G", 2000, 'technology = "nr"')
meters("WiMAX", 500, 'technology = "wimax"')
meters("random failures", 1000, TREE, keys=FAILING)
meters("replay", 1000, TREE, keys='[[event]]\ncompromise = { node = "control", replay = "9s" }')
meters("Parquet", 2000, TREE, keys='[record]\nformat = "parquet"')
meters("hops and pcap", 1000, TREE, keys='[record]\ntrace = "reading"\npcap = true')
