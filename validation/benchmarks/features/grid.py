"""The grid's features."""

from validation.benchmarks.features.feature import IDEAL, METERING, Features, Site, solved_nodes

FEATURES = Features()


@FEATURES.add("a day of shapes; customers", 300, "opendss")
def shapes(site: Site) -> str:
    return site.feeder(site.size, "24h")


@FEATURES.add("1,000 set-points; customers", 300, "opendss")
def large_feeder(site: Site) -> str:
    return site.feeder(site.size, "600s") + IDEAL + site.orders(1000, site.size, 600)


@FEATURES.add("dispatch; set-points", 10_000)
def many_orders(site: Site) -> str:
    return site.feeder(40, "1h") + IDEAL + site.orders(site.size, 40, 3600)


@FEATURES.add("a logged profile; rows", 10_000)
def logged_profile(site: Site) -> str:
    rows = (f"{second},{site.draw.uniform(0, 5):.3f}" for second in range(site.size))
    file = site.file("log.csv", ["time_s,kw", *rows])
    profile = f'[[grid.profile]]\ndevice = "load.h1"\nprofile.file = {file}\n'
    return site.feeder(40, f"{site.size}s") + profile


@FEATURES.add("PV and batteries; customers", 200, "opendss")
def added_devices(site: Site) -> str:
    each = 'name = "{}"\nbeside = "load.*"\npower = "3kW"\n'
    return f"""{site.feeder(site.size, "6h")}[[grid.pv]]
{each}irradiance = {{ values = {site.values(72, 0, 1)}, every = "5min" }}
[[grid.storage]]
{each}capacity = "40kWh"
profile = {{ values = {site.values(24, -3, 3)}, every = "15min" }}
"""


@FEATURES.add("a column for each load; customers", 300)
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


@FEATURES.add("PV from a file, batteries on a share; customers", 300)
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


@FEATURES.add("20 faults; customers", 300)
def faults(site: Site) -> str:
    lines = (f"line.p{site.draw.randrange(site.size // 8)}" for _ in range(20))
    events = (
        f'[[event]]\nat = "{10 * n + 1}s"\nuntil = "{10 * n + 5}s"\nfault = "{line}"\n'
        for n, line in enumerate(lines)
    )
    return site.feeder(site.size, "300s") + 'protection = "line.p*"\n' + "".join(events)


@FEATURES.add("every voltage recorded; customers", 300)
def wide_table(site: Site) -> str:
    voltages = [f"h{house}.1" for house in range(site.size)]
    return site.feeder(site.size, "2h") + f'[record]\nevery = "10s"\nvoltages = {voltages}\n'


@FEATURES.add("noisy meters; customers", 300)
def sensors(site: Site) -> str:
    sensor = '[[grid.sensor]]\ntarget = "load.*"\nquantity = "kw"\nnoise = 0.1\nperiod = "1min"\n'
    return site.feeder(site.size, "1h") + sensor + IDEAL + METERING


@FEATURES.add("copies of a feeder; copies", 10)
def feeders(site: Site) -> str:
    alone = site.feeder(40, "1h")
    copies = f'feeders = [{{ name = "f{{1..{site.size}}}", feeder = "feeder.dss" }}]'
    return alone.replace('feeder = "feeder.dss"', copies) + IDEAL + METERING


def relays(site: Site, duration: str) -> str:
    """A relay at the head of the feeder, and a faster one on each lateral."""
    laterals = [f"line.p{first}" for first in range(0, site.size // 8, 5)]
    relay = '[[grid.relay]]\nname = "{{}}"\nelement = {}\ncurve = "iec-standard"\n'
    return (
        site.feeder(site.size, duration)
        + 'shapes = "none"\n'
        + relay.format('"line.t1"')
        + 'pickup = "900A"\ndial = 0.3\n'
        + relay.format(laterals)
        + 'pickup = "100A"\ndial = 0.05\nreclose = ["500ms", "5s"]\n'
    )


@FEATURES.add("20 short circuits with relays; customers", 300)
def short_circuits(site: Site) -> str:
    lines = (f"line.p{site.draw.randrange(site.size // 8)}" for _ in range(20))
    return relays(site, "20min") + "".join(
        f'[[event]]\nat = "{60 * n + 1}s"\nuntil = "{60 * n + 30}s"\n'
        f'short_circuit = {{ line = "{line}", resistance = "1ohm" }}\n'
        for n, line in enumerate(lines)
    )


@FEATURES.add("reliability over 20 years; customers", 80, work=solved_nodes)
def reliability(site: Site) -> str:
    failures = '[[grid.failures]]\nline = "line.p*"\nper_km_year = 1\nrepair = "3h"\n'
    return relays(site, "20y") + failures + '[record]\nevery = "change"\n'


@FEATURES.add("dynamics of an island; inverters", 10, work=solved_nodes)
def island(site: Site) -> str:
    script = ["new circuit.island basekv=11 bus1=utility", "new line.pcc bus1=utility bus2=b0"]
    for n in range(1, site.size + 1):
        script += [
            f"new line.b{n} bus1=b{site.draw.randrange(n)} bus2=b{n} r1=0.2 x1=0.4 units=km",
            f"new load.b{n} bus1=b{n} kv=11 kw={site.draw.uniform(20, 60):.1f}",
            f"new storage.b{n} bus1=b{n} kv=11 kva=100 kwrated=100 kwhrated=400 %stored=80",
        ]
    script += ["set voltagebases=[11]", "calcvoltagebases"]
    return f"""duration = "5s"
grid.feeder = {site.file("feeder.dss", script)}
grid.droop_inverter = [{{ device = "storage.*" }}]
event = [{{ at = "1s", open = "line.pcc" }}]
record = {{ every = "20ms", values = ["hz:bus.b1"] }}
"""


@FEATURES.add("Ybus, and sensitivities to 20 loads; customers", 300, in_python="model")
def model(site: Site) -> str:
    return site.feeder(site.size, "1s")
