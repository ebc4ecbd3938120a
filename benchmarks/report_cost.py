#!/usr/bin/env python3
"""What the report adds to a run of ten million messages, in CPU time and in bytes."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from measure import GRIDLOOM, cost

MOST_SHARE = 0.2
MOST_BYTES = 15_000_000
# An ideal network does the least work for a message, so the report's share is at its largest.
SCENARIO = """
duration = "10000s"
network.ideal = { delay = "5ms", jitter = "20ms", loss = 0.01 }
traffic = [{ name = "readings", from = "meter{1..1000}", to = "control", every = "1s", size = 100 }]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gridloom", type=Path, default=GRIDLOOM)
    parser.add_argument("--repeats", type=int, default=3, help="the least time of these counts")
    args = parser.parse_args()
    failed = 0
    print("messages table   messages  without, s  with, s  added  report, MB")
    with tempfile.TemporaryDirectory() as scratch:
        scenario, out = Path(scratch, "study.toml"), Path(scratch, "out")
        scenario.write_text(SCENARIO)
        for table in ("true", "false"):
            seconds: dict[str, list[float]] = {"false": [], "true": []}
            for report in list(seconds) * args.repeats:
                keys = ["--set", f"record.messages={table}", "--set", f"record.report={report}"]
                shutil.rmtree(out, ignore_errors=True)
                seconds[report].append(
                    cost([args.gridloom, "run", scenario, "--out", out, *keys]).cpu_s
                )
            without, with_report = min(seconds["false"]), min(seconds["true"])
            share, size = with_report / without - 1, (out / "report.html").stat().st_size
            sent = json.loads((out / "summary.json").read_text())["messages"]["sent"]
            failed += share >= MOST_SHARE or size >= MOST_BYTES
            times = f"{without:11.2f} {with_report:8.2f} {share:6.1%}"
            print(f"{table:14} {sent:10} {times} {size / 1e6:11.1f}")
    print(f"{2 - failed} passed, {failed} failed")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
