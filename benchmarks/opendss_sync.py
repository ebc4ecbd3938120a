#!/usr/bin/env python3
"""What one synchronisation with OpenDSS costs: a set-point, a solve and the reading of it.

Each feeder takes orders that move one load. The time for one order is the difference between a
long run and a short one, in CPU time of gridloom and its OpenDSS process together. OpenDSS's own
is that of the same set-points, solves and losses from Python, at the tolerance the engine gives it.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "validation/grid"))

import replay_scenarios as scenarios
from measure import cost
from opendss_reference import staged
from replay import cpu_seconds, read_changes

ORDERS = {"ieee13": 20_000, "ieee123": 10_000, "ieee8500": 300}
FEW = 10
REPEATS = 3
TOLERANCE = 1e-7


def seconds(gridloom: Path, feeder: Path, orders: int) -> tuple[float, float]:
    """Those of the coupled run, and of OpenDSS alone."""
    facts = scenarios.read_facts(feeder)
    with tempfile.TemporaryDirectory() as folder, staged(feeder) as script:
        scenario = scenarios.write_dispatch(Path(folder), feeder, facts, orders, 0)
        out = Path(folder, "out")
        command: list[str | Path] = [gridloom, "run", scenario, "--out", out, "--force"]
        coupled = min(cost([*command, "--set=grid.engine=opendss"]) for _ in range(REPEATS))
        changes = read_changes(out / "actions.csv")
        return coupled.cpu_s, min(cpu_seconds(script, changes, TOLERANCE) for _ in range(REPEATS))


def main() -> None:
    arguments = scenarios.parse_arguments(__doc__, ORDERS)
    gridloom = arguments.gridloom.resolve()
    print(f"{'feeder':10}{'coupled, us':>13}{'OpenDSS, us':>13}{'beyond, us':>12}")
    for name in arguments.cases:
        feeder, orders = scenarios.master(arguments.feeders, name), ORDERS[name]
        many, few = (seconds(gridloom, feeder, count) for count in (orders + FEW, FEW))
        coupled, own = ((a - b) / orders * 1e6 for a, b in zip(many, few))
        print(f"{name:10}{coupled:13.1f}{own:13.1f}{coupled - own:12.1f}", flush=True)


if __name__ == "__main__":
    main()
