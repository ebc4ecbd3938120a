#!/usr/bin/env python3
"""What the coupling to ns-3 costs: one synchronisation, and whole runs beside ns-3's own time."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from measure import GRIDLOOM, ROOT, cost
from own_time import compare

NS3 = ["network.engine=ns3"]
LTE = [*NS3, "network.cell.request_period=1ms"]
# One datagram in flight at a time on one link, so that ns-3 has little to do between round trips.
PING = """
duration = "100s"
record = { report = false, messages = false }
traffic = [{ name = "ping", from = "a", to = "b", size = 100, reply = 100, every = "4ms" }]

[network]
node = [{ name = "a" }, { name = "b" }]
link = [{ between = ["a", "b"], rate = "1Gbps", delay = "1ms" }]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each side (default 3)")
    args = parser.parse_args()
    gridloom, examples = args.gridloom.resolve(), ROOT / "examples"
    with tempfile.TemporaryDirectory() as folder:
        # In a cache of its own, the one adapter is this program's.
        os.environ["XDG_CACHE_HOME"] = folder
        ping = Path(folder, "ping.toml")
        ping.write_text(PING)
        compiling = cost([gridloom, "check", ping, "--set", *NS3]).cpu_s
        (adapter,) = Path(folder).glob("gridloom/ns3-*/adapter")
        print(f"Compiling the adapter, once, takes {compiling:.0f} s of CPU.")
        sync = compare(gridloom, ping, NS3, [adapter], args.repeats)
        print(
            f"One synchronisation takes {sync.microseconds_a_trip:.1f} us of CPU in both programs "
            f"together, over {sync.round_trips} round trips.\n"
        )
        runs = {
            "negotiation": (examples / "negotiation/lte.toml", LTE),
            "negotiation with a cut": (examples / "negotiation/lte-cut.toml", LTE),
            "demand response, mesh": (examples / "demand-response/ieee13-mesh.toml", NS3),
        }
        print(f"{'':24}{'trips':>7}{'ns-3 alone':>12}{'coupled':>9}{'allowed':>9}{'wall':>8}  (s)")
        too_slow = False
        for name, (scenario, changes) in runs.items():
            found = compare(gridloom, scenario, changes, [adapter], args.repeats)
            too_slow |= found.coupled_cpu_s > found.allowed_s
            print(
                f"{name:24}{found.round_trips:7}{found.own_cpu_s:12.3f}{found.coupled_cpu_s:9.3f}"
                f"{found.allowed_s:9.3f}{found.coupled_wall_s:8.3f}",
                flush=True,
            )
    sys.exit("a coupled run took more than 1.5 times ns-3's own time plus 0.2 s" if too_slow else 0)


if __name__ == "__main__":
    main()
