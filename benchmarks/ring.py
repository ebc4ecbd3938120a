#!/usr/bin/env python3
"""Pass messages round a ring of agents in gridloom and in mosaik's best layout.

Prints messages per CPU second, the best of several runs, without set-up. mosaik 3.7, the fastest,
needs Python 3.12: name such a Python with --mosaik-python. Build the Rust side first, with
`cargo build --release --example ring`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from measure import ROOT

MOSAIK = ROOT / "validation" / "peers" / "mosaik_bench.py"
MOSAIK_MESSAGES = 500_000
RUST_MESSAGES = 10_000_000


def rate(command: list[str | Path], agents: int, messages: int) -> float:
    arguments = [*command, str(agents), str(messages // (2 * agents))]
    runs = (subprocess.run(arguments, check=True, stdout=subprocess.PIPE) for _ in range(3))
    return max(float(json.loads(run.stdout)["per_cpu_s"]) for run in runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ring", type=Path, default=ROOT / "target/release/examples/ring")
    parser.add_argument("--mosaik-python", default=sys.executable)
    args = parser.parse_args()
    print(f"{'agents':>7}{'mosaik':>12}{'Rust':>12}{'ratio':>8}")
    for agents in (50, 1000):
        theirs = rate([args.mosaik_python, MOSAIK, "single"], agents, MOSAIK_MESSAGES)
        ours = rate([args.ring], agents, RUST_MESSAGES)
        print(f"{agents:7}{theirs:12,.0f}{ours:12,.0f}{ours / theirs:7.1f}x", flush=True)


if __name__ == "__main__":
    main()
