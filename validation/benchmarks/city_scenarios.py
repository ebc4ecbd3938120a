"""The scenarios of test_city.py. Each writes its files into a folder and returns the scenario."""

import json
import math
import random
from collections.abc import Iterator
from pathlib import Path

CUSTOMERS_ON_A_FEEDER = 400
HOUSES_ON_A_TRANSFORMER = 8
TRANSFORMERS_ON_A_LATERAL = 5
FEEDER_PITCH_M = 1000
SET_POINT_EVERY_S = 900
METER_SPACING_M = 35
METER_BLOCK = 10


def write(folder: Path, text: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scenario.toml"
    path.write_text(text)
    return path


class Feeder:
    """A 12.47 kV trunk with single-phase laterals, transformers and a bus for each house."""

    def __init__(self, index: int, corner: tuple[int, int], customers: int) -> None:
        self.draw = random.Random(index)
        self.places = {"t0": (float(corner[0]), corner[1] + FEEDER_PITCH_M / 2)}
        self.lines = [
            f"new circuit.f{index} bus1=t0 basekv=12.47 pu=1.02 mvasc3=200 mvasc1=180",
            "new linecode.trunk nphases=3 r1=0.19 x1=0.39 r0=0.5 x0=1.2 units=km normamps=400",
            "new linecode.lateral nphases=1 rmatrix=[0.8] xmatrix=[0.8] units=km normamps=200",
            "new linecode.service nphases=1 rmatrix=[1.2] xmatrix=[0.16] units=km normamps=150",
        ]
        for shape in range(4):
            values = " ".join(f"{self.draw.uniform(0.4, 1):.3f}" for _ in range(96))
            self.lines.append(f"new loadshape.home{shape} npts=96 minterval=15 mult=({values})")
        for house in range(customers):
            transformer, first = divmod(house, HOUSES_ON_A_TRANSFORMER)
            if first == 0:
                self.add_transformer(transformer)
            self.add_house(house, transformer)
        self.lines += ["set voltagebases=[12.47 0.416]", "calcvoltagebases"]
        self.lines += [f"setbusxy bus={b} x={x:.1f} y={y:.1f}" for b, (x, y) in self.places.items()]

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"

    def join(self, old: str, new: str, nodes: str, code: str, step: tuple[float, float]) -> None:
        self.places[new] = (self.places[old][0] + step[0], self.places[old][1] + step[1])
        self.lines.append(
            f"new line.{new} bus1={old}{nodes} bus2={new}{nodes} linecode={code} "
            f"length={1.05 * math.hypot(*step):.1f} units=m"
        )

    def add_transformer(self, number: int) -> None:
        lateral, place = divmod(number, TRANSFORMERS_ON_A_LATERAL)
        tap, phase = f"t{lateral + 1}", f".{lateral % 3 + 1}"
        if place == 0:
            self.join(f"t{lateral}", tap, "", "trunk", (self.draw.uniform(70, 100), 0))
        step = (0, self.draw.uniform(60, 95) * (-1) ** lateral)
        self.join(f"p{number - 1}" if place else tap, f"p{number}", phase, "lateral", step)
        self.places[f"s{number}"] = self.places[f"p{number}"]
        self.lines.append(
            f"new transformer.x{number} phases=1 buses=[p{number}{phase} s{number}.1] "
            "kvs=[7.2 0.24] kvas=[50 50] xhl=2 %loadloss=1.2 %noloadloss=0.2"
        )

    def add_house(self, house: int, transformer: int) -> None:
        angle, metres = self.draw.uniform(0, math.tau), self.draw.uniform(15, 45)
        step = (metres * math.cos(angle), metres * math.sin(angle))
        self.join(f"s{transformer}", f"h{house}", ".1", "service", step)
        self.lines.append(
            f"new load.h{house} bus1=h{house}.1 phases=1 kv=0.24 pf=0.95 "
            f"kw={self.draw.uniform(1.5, 5):.2f} daily=home{self.draw.randrange(4)}"
        )


def orders(feeders: int, seconds: int) -> Iterator[str]:
    """Each customer has its own moment in the quarter of an hour, so no two share a solve."""
    draw = random.Random(0)
    yield "time_s,to,device,kw\n"
    for feeder in range(feeders):
        for house in range(CUSTOMERS_ON_A_FEEDER):
            moment = draw.uniform(0, SET_POINT_EVERY_S - 1)
            for start in range(0, seconds, SET_POINT_EVERY_S):
                where = f"f{feeder}/h{house},f{feeder}/load.h{house}"
                yield f"{start + moment:.6f},{where},{draw.uniform(0.5, 5):.3f}\n"


def write_feeders(folder: Path, feeders: int) -> str:
    """Feeders that all differ, on one map. Gives the items of `grid.feeders`."""
    columns = math.ceil(math.sqrt(feeders))
    folder.mkdir(parents=True, exist_ok=True)
    for index in range(feeders):
        row, column = divmod(index, columns)
        corner = (FEEDER_PITCH_M * column, FEEDER_PITCH_M * row)
        (folder / f"f{index}.dss").write_text(str(Feeder(index, corner, CUSTOMERS_ON_A_FEEDER)))
    return "".join(f'  {{ name = "f{i}", feeder = "f{i}.dss" }},\n' for i in range(feeders))


def city(folder: Path, customers: int, seconds: int = 3600) -> Path:
    """Such feeders under LTE cells, with default recording and report."""
    feeders = customers // CUSTOMERS_ON_A_FEEDER
    listed = write_feeders(folder, feeders)
    with open(folder / "orders.csv", "w") as file:
        file.writelines(orders(feeders, seconds))
    return write(
        folder,
        f"""duration = "{seconds}s"

[grid]
feeders = [
{listed}]

[[network.layout]]
technology = "lte"
cell = {{ propagation = {{ model = "okumura-hata", environment = "urban" }} }}

[[agents.metering]]
name = "metering"
node = "control"
every = "60s"

[[agents.dispatch]]
name = "operator"
node = "control"
orders = "orders.csv"
""",
    )


def wifi_meters(folder: Path, meters: int) -> Path:
    """Meters on an uneven grid and one channel. Each block of 100 has a collector."""
    columns = METER_BLOCK * math.ceil(math.sqrt(meters) / METER_BLOCK)
    scatter = random.Random(1)
    lines = ['duration = "125s"', "[record]", "report = false", "messages = false"]
    lines += ["[network]", "node = ["]
    blocks: dict[tuple[int, int], list[tuple[str, float, float]]] = {}
    for index in range(meters):
        row, column = divmod(index, columns)
        x, y = (METER_SPACING_M * (at + scatter.uniform(-0.25, 0.25)) for at in (column, row))
        lines.append(f'{{ name = "m{index}", position = [{x:.1f}, {y:.1f}] }},')
        block = (row // METER_BLOCK, column // METER_BLOCK)
        blocks.setdefault(block, []).append((f"m{index}", x, y))
    lines += ["]", "[[network.wifi]]", 'members = "m*"']
    for number, members in enumerate(blocks.values()):
        centre = [sum(float(member[axis]) for member in members) / len(members) for axis in (1, 2)]
        collector = min(members, key=lambda member: math.dist(member[1:], centre))[0]
        lines += ["[[traffic]]", f'name = "block{number}"', f'to = "{collector}"']
        lines.append(f"from = {json.dumps([name for name, _, _ in members])}")
        lines += ["size = 200", "reply = 32", 'every = "10s"', 'jitter = "10s"', 'stop = "120s"']
    return write(folder, "\n".join(lines) + "\n")


def readings(meters: int, seconds: int, layout: str, traffic: str = "", more: str = "") -> str:
    """Meters in a layout that each send to its hub once a minute, and are answered."""
    return f"""duration = "{seconds}s"
[[network.layout]]
nodes = "m{{1..{meters}}}"
{layout}
[[traffic]]
name = "reading"
from = "members"
to = "control"
size = 200
reply = 32
every = "60s"
jitter = "60s"
{traffic}
{more}
"""


def at_random(effect: str, to_failure: str, to_repair: str) -> str:
    times = f'mean_time_to_failure = "{to_failure}"\nmean_time_to_repair = "{to_repair}"'
    return f"[[event]]\n{effect}\n{times}\n"


LTE = 'technology = "lte"'
TREE = 'technology = "ethernet"\nshape = "tree"'
MESH = 'technology = "wifi"\nspacing = "35m"\nwifi = { tx_power = "16dBm" }'
PLC = (
    'plc = { loss_per_km = "40dB", branch_loss = "3dB", transformer_loss = "20dB", '
    'budget = "60dB" }'
)
FAILING = at_random('disconnect = "members"', "2h", "5min")

# What is done to ever more meters: the layout, and further tables.
GROWING = {
    "LTE": (LTE, ""),
    "LTE, cells of 50 that interfere": (
        LTE + '\nspacing = "200m"\nstations = STATIONS\n'
        'cell = { shared_channel = true, propagation = { model = "okumura-hata" } }',
        "",
    ),
    "LTE, meters fail": (LTE, FAILING),
    "LTE, stations fail": (LTE, at_random('disconnect = "station*"', "1h", "1min")),
    "LTE, meters change power": (
        LTE,
        '[[event]]\nat = "100s"\ntx_power = { node = "members", power = "20dBm" }',
    ),
    "LTE, all compromised": (
        LTE,
        '[[event]]\ncompromise = { node = "members", drop = true, probability = 0.1 }',
    ),
    "Ethernet tree, meters fail": (TREE, FAILING),
    "Ethernet star, meters fail": ('technology = "ethernet"', FAILING),
    "Wi-Fi with gateways": (MESH, ""),
    "Wi-Fi, meters fail": (MESH, FAILING),
}


def growing(folder: Path, kind: str, meters: int) -> Path:
    layout, more = GROWING[kind]
    layout = layout.replace("STATIONS", str(meters // 50))
    return write(folder, readings(meters, 300, layout, more="[record]\nreport = false\n" + more))


def districts(folder: Path, meters: int) -> Path:
    """Each feeder has its own network, hub and tables, which name its customers by a pattern."""
    feeders = math.ceil(meters / CUSTOMERS_ON_A_FEEDER)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feeder.dss").write_text(str(Feeder(0, (0, 0), CUSTOMERS_ON_A_FEEDER)))
    text = 'duration = "60s"\n[record]\nreport = false\n[grid]\n'
    text += f'feeders = [{{ name = "f{{1..{feeders}}}", feeder = "feeder.dss" }}]\n'
    for name in (f"f{number}" for number in range(1, feeders + 1)):
        text += f'[[network.layout]]\n{TREE}\nbuses = "{name}/h*"\nhub = "{name}"\n'
        text += f'[[agents.metering]]\nname = "{name}"\nnode = "{name}"\nmeters = "{name}/h*"\n'
    return write(folder, text)


ATTACKS = "".join(
    at_random(effect, "10min", "1min")
    for effect in (
        'compromise = { node = "m{1..20}", replay = "30s", probability = 0.5 }',
        'compromise = { node = "m{21..40}", delay = "2s" }',
        'compromise = { node = "m{41..60}", drop = true }',
        'flood = { from = "m61", to = "control", rate = "80kbps" }',
        'crash = "reading"',
    )
)
LOSSY = TREE + "\nlink = { loss = 0.05 }"

# What runs for a day and for a week: the meters, the layout, the traffic's keys, further tables.
LASTING = {
    "TCP for each message": (100, LOSSY, 'transport = "tcp-per-message"', FAILING),
    "kept TCP, meters fail": (100, LOSSY, 'transport = "tcp"', FAILING),
    "AODV": (9, MESH.replace(" }", ', routing = "aodv" }'), "", FAILING),
    "LTE, stations fail": (
        100,
        LTE + "\nstations = 4",
        "",
        at_random('disconnect = "station*"', "2h", "5min"),
    ),
    "attacks": (100, TREE, "", ATTACKS),
    "lost messages": (100, TREE + "\nlink = { loss = 0.3 }", "", ""),
}


def lasting(folder: Path, kind: str, seconds: int) -> Path:
    meters, layout, traffic, more = LASTING[kind]
    return write(folder, readings(meters, seconds, layout, traffic, more))


def lasting_feeder(folder: Path, seconds: int) -> Path:
    """One feeder of the city, which follows its shapes and is metered every five minutes."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feeder.dss").write_text(str(Feeder(0, (0, 0), 200)))
    tables = f'[grid]\nfeeder = "feeder.dss"\n[[network.layout]]\n{LTE}\n[[agents.metering]]\n'
    meters = 'name = "metering"\nnode = "control"\nevery = "5min"\n'
    return write(folder, f'duration = "{seconds}s"\n{tables}{meters}')
