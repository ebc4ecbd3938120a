"""The network's features."""

from validation.benchmarks.city_scenarios import (
    FAILING,
    LOSSY,
    MESH,
    PLC,
    TREE,
    at_random,
    readings,
)
from validation.benchmarks.features.feature import (
    IDEAL,
    Features,
    Site,
    Work,
    events,
    receptions,
)

FEATURES = Features()
WIRE = 'rate = "10Mbps"\ndelay = "1ms"\n'


@FEATURES.add("a network written out; nodes", 3000)
def written_out(site: Site) -> str:
    nodes = (f'[[network.node]]\nname = "n{n}"\n' for n in range(site.size))
    link = '[[network.link]]\nbetween = ["n{}", "n{}"]\n' + WIRE
    links = (link.format(site.draw.randrange(n), n) for n in range(1, site.size))
    traffic = '[[traffic]]\nname = "t"\nfrom = "n*"\nto = "n0"\nsize = 99\nreply = 9\n'
    timing = 'every = "20s"\njitter = "20s"\n'
    return "".join(['duration = "60s"\n', *nodes, *links, traffic, timing])


@FEATURES.add("events written out; events", 1000)
def many_events(site: Site) -> str:
    starts = (site.draw.uniform(0, 590) for _ in range(site.size))
    events = (
        f'[[event]]\nat = "{at:.3f}s"\nuntil = "{at + 1:.3f}s"\n'
        f'disconnect = "m{site.draw.randint(1, 200)}"\n'
        for at in starts
    )
    return readings(200, 600, TREE, more="".join(events))


def meters(
    name: str, usual: int, layout: str, *engines: str, keys: str = "", work: Work = events
) -> None:
    """Meters that each send a reading a minute for five minutes. `keys` follow the traffic's."""
    FEATURES.add(f"{name}; meters", usual, *engines, work=work)(
        lambda site: readings(site.size, 300, layout, keys)
    )


meters("ideal network", 10_000, 'technology = "none"\n[network]\nengine = "ideal"\n' + IDEAL)
meters("Ethernet", 2000, TREE)
meters("a small Ethernet", 30, TREE, "ns3")
meters("TCP with loss", 1000, LOSSY, keys='transport = "tcp"')
meters("TCP for each message", 1000, LOSSY, keys='transport = "tcp-per-message"')
meters("Wi-Fi", 300, MESH)
meters("AODV", 20, MESH.replace(" }", ', routing = "aodv" }'), work=receptions)
meters("LTE", 2000, 'technology = "lte"')
meters("5G", 2000, 'technology = "nr"')
meters("WiMAX", 500, 'technology = "wimax"')
meters("random failures", 1000, TREE, keys=FAILING)
meters("replay", 1000, TREE, keys='[[event]]\ncompromise = { node = "control", replay = "9s" }')
meters("Parquet", 2000, TREE, keys='[record]\nformat = "parquet"')
meters("hops and pcap", 1000, TREE, keys='[record]\ntrace = "reading"\npcap = true')
meters("idle LTE cells", 2000, 'technology = "lte"\ncell.idle = { after = "10s" }')


@FEATURES.add("a tenth of the links cut in turn; meters", 2000)
def cuts(site: Site) -> str:
    """Switches with ten meters each form a tree, and every tenth also has a link to the hub."""
    switches = site.size // 10
    links = [(f"m{n}", f"s{n // 10}") for n in range(site.size)]
    trunks = [(f"s{n}", f"s{site.draw.randrange(n)}") for n in range(1, switches)]
    spares = [(f"s{n}", "control") for n in range(0, switches, 10)]
    nodes = sorted({end for ends in links + spares for end in ends})
    cut = site.draw.sample(links, switches // 2) + site.draw.sample(trunks, switches // 2)
    return "".join(
        [
            'duration = "300s"\n',
            *(f'[[network.node]]\nname = "{node}"\n' for node in nodes),
            *(f"[[network.link]]\nbetween = {list(it)}\n{WIRE}" for it in links + trunks + spares),
            '[[traffic]]\nname = "t"\nfrom = "m*"\nto = "control"\nsize = 200\nreply = 32\n',
            'every = "60s"\njitter = "60s"\n',
            *(at_random(f"cut = {list(it)}", "5min", "10s") for it in cut),
        ]
    )


@FEATURES.add("masts that fail; meters", 2000)
def masts(site: Site) -> str:
    layout = f'technology = "lte"\nspacing = "100m"\nstations = {site.size // 100}'
    return readings(
        site.size, 300, layout, more=at_random('disconnect = "station*"', "5min", "10s")
    )


def field_meters(name: str, layout: str, more: str = "") -> None:
    """On feeders of 100 customers, who each send a reading every 15 minutes for two hours."""

    @FEATURES.add(f"{name}; meters", 500)
    def scenario(site: Site) -> str:
        return f"""{site.feeders(site.size // 100, 100, "2h")}[[network.layout]]
{layout}
[[traffic]]
name = "readings"
from = "members"
to = "control"
size = 50
every = "15min"
jitter = "15min"
{more}"""


field_meters("Wi-SUN", 'technology = "wisun"')
field_meters("Wi-SUN with failures", 'technology = "wisun"', FAILING)
field_meters("LoRaWAN", 'technology = "lorawan"')
field_meters("G3-PLC", f'technology = "plc"\n{PLC}')
