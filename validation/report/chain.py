"""A run on a feeder whose voltages are known by arithmetic.

Ten lines of 1 km and 1 ohm lead from b0 to a load at b10. At 1234 s, for one second, that load is
90 ohm, so bus k has 1 - k / 100 pu. Otherwise it is 225 ohm, and b10 has 225 / 235 = 0.9574 pu.
"""

from pathlib import Path

from validation.program import Gridloom

SCENARIO = """
duration = "1h"
grid.feeder = "chain.dss"
network.layout = [{ technology = "lte" }]
traffic = [{ name = "readings", from = "b10", to = "control", every = "10s", size = 100 }]
event = [
  { at = "595s", until = "895s", disconnect = "b10" },
  { at = "1800s", until = "1802s", jam = { near = "b10", power = "0dBm" } },
  { at = "1800s", until = "1802s", flood = { from = "b10", to = "control", rate = "10kbps" } },
  { at = "3000s", fault = "line.l7" },
]
"""


def run_chain(folder: Path) -> Path:
    """Gives its report."""
    ohm = "r1=1 r0=1 x1=1e-6 x0=1e-6 c1=0 c0=0 length=1 units=km"
    lines = "".join(f"new line.l{k} bus1=b{k} bus2=b{k + 1} {ohm}\n" for k in range(10))
    shape = " ".join("1" if second == 1234 else "0.4" for second in range(1, 3601))
    (folder / "places.csv").write_text("".join(f"b{k},{1000 * k},0\n" for k in range(11)))
    (folder / "chain.dss").write_text(
        f"new circuit.c bus1=b0 basekv=10 r1=0 r0=0 x1=1e-6 x0=1e-6\n{lines}"
        f"new loadshape.peak npts=3600 sinterval=1 mult=({shape})\n"
        f"new load.works bus1=b10 kv=10 kw={1e5 / 90} pf=1 model=2 daily=peak\n"
        "set voltagebases=[10]\ncalcvoltagebases\nbuscoords places.csv\n"
    )
    (folder / "chain.toml").write_text(SCENARIO)
    return Gridloom(folder).run(folder / "chain.toml", out="chain").folder / "report.html"
