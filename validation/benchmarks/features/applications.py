"""The built-in agents, and agents in Python."""

from collections.abc import Callable

from validation.benchmarks.features.feature import (
    IDEAL,
    METERING,
    Features,
    Site,
    entries_sent,
    solved_nodes,
)

FEATURES = Features()


def demand_response(site: Site, customers: int, window_s: int) -> str:
    return f"""{site.feeder(customers, f"{window_s}s")}shapes = "none"
[[agents.demand_response]]
name = "demand"
node = "control"
step = "10s"
window = "{window_s}s"
wind = {{ values = {site.values(window_s // 10, 0.1, 1)}, every = "10s" }}
"""


@FEATURES.add("demand response; customers", 30, "opendss")
def many_customers(site: Site) -> str:
    return demand_response(site, site.size, 300)


@FEATURES.add("demand response; steps in a plan", 100)
def long_plan(site: Site) -> str:
    return demand_response(site, 16, 10 * site.size)


@FEATURES.add("voltage control; inverters", 30, work=solved_nodes)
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


@FEATURES.add("EV charging; vehicles", 50)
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


@FEATURES.add("restoration; switches", 30)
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


@FEATURES.add("negotiation; agents", 50, work=entries_sent)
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


@FEATURES.add("COHDA; units", 20, work=entries_sent)
def cohda(site: Site) -> str:
    target = [f"{site.size * site.draw.uniform(2, 5):.0f}kW" for _ in range(8)]
    return f"""duration = "2min"
{IDEAL}[[agents.cohda]]
name = "cohda"
nodes = "chp{{1..{site.size}}}"
target = {target}
random_units = {{ power = ["4kW", "10kW"], schedules = 10 }}
"""


def scada(protocol: str) -> Callable[[Site], str]:
    """Each outstation is read whole every 10 s."""
    # A poll of DNP3 asks only for events.
    period = "integrity_every" if protocol == "dnp3" else "every"
    return lambda site: (
        f"""{site.feeder(site.size, "10min")}[[network.layout]]
technology = "ethernet"
[[agents.scada]]
name = "scada"
node = "control"
protocol = "{protocol}"
outstations = "h*"
{period} = "10s"
"""
    )


for name, protocol in {"IEC 104": "iec104", "DNP3": "dnp3", "Modbus": "modbus"}.items():
    FEATURES.add(f"{name}; outstations", 40)(scada(protocol))


@FEATURES.add("falsified readings, with payloads recorded; customers", 200)
def falsifying(site: Site) -> str:
    return f"""{site.feeder(site.size, "20min")}{IDEAL}{METERING}[[event]]
at = "5min"
compromise = {{ node = "h*", falsify = {{ field = "v_pu", offset = 0.03, ramp = "10min" }} }}
[record]
payloads = "metering"
"""


def gossip(site: Site) -> str:
    return site.feeder(site.size, "10s") + IDEAL


FEATURES.add("a Python group on a ring; members", 500, in_python="group")(gossip)
FEATURES.add("mango agents; containers", 20, in_python="mango_meters")(gossip)
