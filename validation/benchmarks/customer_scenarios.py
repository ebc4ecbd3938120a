"""Studies of one 20 kV feeder in which every customer has a column, a charger or an agent."""

import random
from pathlib import Path

from validation.benchmarks.city_scenarios import write


def homes(customers: int) -> list[str]:
    return [f"h{number}" for number in range(customers)]


def write_feeder(folder: Path, customers: int, draw: random.Random) -> Path:
    """A random tree, with a home at every bus."""
    kva, names = 4 * customers, homes(customers)
    lines = [
        "new circuit.c basekv=110 pu=1.02 bus1=hv mvasc3=20000 mvasc1=20000",
        "new transformer.main buses=[hv sub] conns=[delta wye] kvs=[110 20] "
        f"kvas=[{kva} {kva}] xhl=8",
        "new linecode.c nphases=3 r1=0.12 x1=0.11 r0=0.5 x0=0.4 c1=0 c0=0 units=km normamps=600",
    ]
    for number, home in enumerate(names):
        parent = names[draw.randrange(number)] if number else "sub"
        lines += [
            f"new line.l{number} bus1={parent} bus2={home} linecode=c length=0.1 units=km",
            f"new load.{home} bus1={home} kv=20 kw={draw.uniform(1, 3):.2f} pf=0.95",
        ]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feeder.dss").write_text("\n".join([*lines, "set voltagebases=[110 20]", "calcv\n"]))
    return folder / "feeder.dss"


def profile_columns(folder: Path, customers: int) -> Path:
    """A week in quarters of an hour. Each load has a table that names its column of one file."""
    draw, names = random.Random(1), homes(customers)
    write_feeder(folder, customers, draw)
    rows = (
        ",".join([str(900 * step), *(f"{draw.uniform(0, 4):.3f}" for _ in names)])
        for step in range(672)
    )
    (folder / "wide.csv").write_text("\n".join([",".join(["time_s", *names]), *rows, ""]))
    tables = (
        f'[[grid.profile]]\ndevice = "load.{home}"\n'
        f'profile = {{ file = "wide.csv", column = "{home}" }}\n'
        for home in names
    )
    return write(folder, 'duration = "7d"\ngrid.feeder = "feeder.dss"\n' + "".join(tables))


def chargers(folder: Path, customers: int, duration: str = "30min") -> Path:
    """The first vehicle arrives after an hour, so a shorter run has only idle chargers."""
    write_feeder(folder, customers, random.Random(1))
    scenario = f"""
        duration = "{duration}"
        grid.feeder = "feeder.dss"
        network.ideal = {{ delay = "200ms", jitter = "300ms", loss = 0.01 }}
        record.messages = false
        [[grid.ev]]
        name = "{{}}"
        beside = "load.*"
        power = "11kW"
        arrival = "1h"
        departure = "13h"
        spread = "3h"
        energy = "15kWh"
        [[agents.ev_charging]]
        name = "c"
        node = "sub"
        transformer = "transformer.main"
    """
    return write(folder, scenario)
