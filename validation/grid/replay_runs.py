#!/usr/bin/env python3
"""Send set-points over a lossy network, and replay those that arrived in OpenDSS.

A case passes if peers/replay.py accepts its voltages, losses and source power, if at least 2,000
set-points arrived and some were lost, and if each took effect at the instant its message arrived.
"""

import tempfile
from pathlib import Path

import replay_scenarios as scenarios

CASES = [
    *["ieee13", "ieee34", "ieee37", "ieee123", "epri-ckt7", "european-lv"],
    *["neutral-earth", "lv342-network", "ieee30-meshed", "ieee13+loadmult", "ieee13+growth"],
]
SETTINGS = {"loadmult": "loadmult=0.6", "growth": "%growth=5 year=4"}
ORDERS = 2400
LOSS = 0.1
LEAST_ACTIONS = 2000


def actions_match_arrivals(results: Path) -> tuple[bool, int]:
    """Whether every message that arrived, and no other, is an action at that time; and how many."""
    messages = scenarios.read_rows(results / "messages.csv")
    arrivals = sorted((row["id"], row["received_s"]) for row in messages if row["received_s"])
    actions = scenarios.read_rows(results / "actions.csv")
    return arrivals == sorted((row["message_id"], row["time_s"]) for row in actions), len(actions)


def main() -> None:
    arguments = scenarios.parse_arguments(__doc__, CASES)
    print(f"{'feeder':16}{'set-points':>11}{'on time':>9}{'voltage, pu':>13}{'power':>10}")
    verdicts = []
    for name in arguments.cases:
        with tempfile.TemporaryDirectory() as folder:
            published, _, setting = name.partition("+")
            feeder = scenarios.master(arguments.feeders, published)
            if setting:
                script = f'redirect "{feeder}"\nset {SETTINGS[setting]}\n'
                feeder = Path(folder, "f.dss")
                feeder.write_text(script, encoding="utf-8")
            facts = scenarios.in_own_process(scenarios.read_facts, feeder)
            scenario = scenarios.write_dispatch(Path(folder), feeder, facts, ORDERS, LOSS)
            results = scenarios.run_gridloom(arguments.gridloom, scenario)
            on_time, actions = actions_match_arrivals(results)
            agrees, figures = scenarios.replay(feeder, results)
        verdicts.append(agrees and on_time and LEAST_ACTIONS <= actions < ORDERS)
        print(
            f"{name:16}{actions:11}{'yes' if on_time else 'NO':>9}"
            f"{figures['voltage_error_pu']:13.1e}{figures['power_error']:10.1e}"
            f"  {'ok' if verdicts[-1] else 'FAILED'}",
            flush=True,
        )
    scenarios.close(verdicts)


if __name__ == "__main__":
    main()
