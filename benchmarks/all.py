#!/usr/bin/env python3
"""Run every benchmark, one after another, and list those that failed.

docs/speed.md says what each measures and what it needs. The machine should be idle.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from measure import GRIDLOOM

HERE = Path(__file__).resolve().parent

# Each script, and the options that it takes.
BENCHMARKS = {
    "features": ["gridloom"],
    "closed_loop": ["gridloom", "feeders"],
    "city": ["gridloom"],
    "grid_beside_opendss": ["gridloom", "feeders"],
    "networks_beside_ns3": ["gridloom"],
    "ring": ["mosaik-python"],
    "python_ring": ["mosaik-python"],
    "python_feeder": ["feeders"],
    "sweep_threads": ["gridloom"],
    "report_cost": ["gridloom"],
    "oocosim": ["gridloom"],
    "opendss_sync": ["gridloom", "feeders"],
    "ns3_sync": ["gridloom"],
    "omnetpp_sync": ["gridloom"],
    "mosaik_sync": ["gridloom", "mosaik-python"],
    "helics_sync": ["gridloom"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridloom", default=str(GRIDLOOM))
    parser.add_argument("--feeders", required=True)
    parser.add_argument("--mosaik-python", default=sys.executable, help="a Python 3.12 or later")
    parser.add_argument("--without", nargs="+", choices=BENCHMARKS, default=[], metavar="NAME")
    given = vars(parser.parse_args())
    failed = []
    for name, options in BENCHMARKS.items():
        if name not in given["without"]:
            print(f"\n== {name}", flush=True)
            arguments = [f"--{option}={given[option.replace('-', '_')]}" for option in options]
            if subprocess.run([sys.executable, HERE / f"{name}.py", *arguments]).returncode:
                failed.append(name)
    sys.exit(f"\nfailed or missed a target: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
