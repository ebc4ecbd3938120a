#!/usr/bin/env python3
"""Time one sweep on one thread and on two, on the wall clock. The machine must be idle."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from measure import GRIDLOOM, ROOT

SCENARIO = ROOT / "examples/demand-response/ieee13-mesh.toml"
SWEEP = ["--vary", "network.wifi.rate=6Mbps,9Mbps", "--seeds", "100"]


def seconds(gridloom: Path, threads: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        command = [str(gridloom), "sweep", str(SCENARIO), *SWEEP, f"--threads={threads}"]
        subprocess.run([*command, "--out", out], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    gridloom = parser.parse_args().gridloom
    one, two = (min(seconds(gridloom, threads) for _ in range(3)) for threads in (1, 2))
    print(f"200 runs: {one:.2f} s on one thread, {two:.2f} s on two; {one / two:.2f}x")


if __name__ == "__main__":
    main()
