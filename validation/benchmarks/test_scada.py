"""A labelled data set of 35 days: ten outstations, each read whole every 10 s."""

import math
import shutil

from validation.benchmarks.catalogue import SCADA
from validation.benchmarks.measure import run
from validation.benchmarks.trial import measures

DAYS, STATIONS, PERIOD_S = 35, 10, 10


def write_study(gridloom, protocol):
    """Each load follows a profile of its own, in steps of 15 minutes."""
    feeder, links = ["new circuit.town basekv=11 pu=1.03 bus1=s0"], []
    for n in range(1, STATIONS + 1):
        day = " ".join(f"{0.7 + 0.3 * math.sin(n + step * math.pi / 48):.3f}" for step in range(96))
        feeder += [
            f"new loadshape.s{n} npts=96 minterval=15 mult=({day})",
            f"new line.to{n} bus1=s{n - 1} bus2=s{n} r1=0.3 x1=0.1 length=1 units=km normamps=250",
            f"new load.s{n} bus1=s{n} kv=11 kw=300 pf=0.96 daily=s{n}",
        ]
        links.append(f'{{ between = ["router", "s{n}"], rate = "1Mbps", delay = "{10 + n}ms" }}')
    gridloom.write("town.dss", "\n".join([*feeder, "set voltagebases=[11]", "calcvoltagebases"]))
    nodes = ", ".join(f'{{ name = "s{n}" }}' for n in range(1, STATIONS + 1))
    # A poll of DNP3 asks only for events.
    period = "integrity_every" if protocol == "dnp3" else "every"
    text = f"""
        duration = "{DAYS}d"
        start = "2027-03-01T00:00:00Z"
        grid.feeder = "town.dss"
        record = {{ pcap_at = "control", labels = true }}
        [network]
        node = [{{ name = "control" }}, {{ name = "router", kind = "router" }}, {nodes}]
        link = [{{ between = ["control", "router"], rate = "100Mbps" }}, {", ".join(links)}]
        [[agents.scada]]
        name = "scada"
        node = "control"
        protocol = "{protocol}"
        outstations = "s*"
        {period} = "{PERIOD_S}s"
    """
    return gridloom.write("study.toml", text)


@measures(SCADA)
def test_data_set(gridloom, trial):
    """It writes every default table too, and needs about 7 GB of disk."""
    study = write_study(gridloom, trial.case)
    week, whole = run(study, "--set=duration=7d"), run(study)
    summary, out = whole.results.json("summary"), whole.results.folder
    size = (out / "packets.pcap").stat().st_size
    shutil.rmtree(out)
    # The first reading is a part of the start-up.
    assert summary["agents"]["scada"]["polls"] >= STATIONS * (DAYS * 86_400 // PERIOD_S - 1)
    trial.report(
        cpu_s=whole.cpu_s,
        megabytes=whole.megabytes,
        week_megabytes=week.megabytes,
        frames=summary["messages"]["sent"],
        capture_megabytes=size / 1e6,
    )
