#!/usr/bin/env python3
"""Time a whole closed-loop run beside ns-3 and OpenDSS, each on its own, in CPU time.

On the network of the case mesh-34-poll, with its polls, the gateway also sends each of the other 33
radios 61 set-points, each for one load. gridloom's time is the whole process, with every table, 20
voltages at each change, and the report. Against it stands the sum of two times, with nothing for
coupling the two programs or for results from the grid: ns-3's process, carrying the same polls and
as many orders, and OpenDSS's reading and solving for the set-points that arrived, to 1e-6 pu.

The same runs are checked: the grid by validation/peers/replay.py, and the messages against ns-3's
within the case's tolerances, as means over the seeds.
"""

import random
import statistics
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from measure import ROOT, cost

sys.path[:0] = [str(ROOT / "validation" / folder) for folder in ("grid", "network", "peers/ns3")]

import networks
import replay_scenarios as scenarios
from compare import summarise
from grid_beside_opendss import run_seconds
from plan import Plan
from run import build_driver

CASE = "mesh-34-poll"
GATEWAY = "800"
FLOORS = {"ieee34": 80, "ieee8500": 25}
SEEDS = (1, 2, 3)
ROUNDS, PERIOD_S, ORDER_BYTES = 61, 0.99, 100


def run_ns3(case: dict[str, Any], radios: list[str], seed: int) -> tuple[float, networks.Summary]:
    orders = {"name": "operator", "from": GATEWAY, "to": radios, "size": ORDER_BYTES}
    orders |= {"every": f"{PERIOD_S}s", "jitter": f"{PERIOD_S}s", "start": "1s", "stop": "61s"}
    plan = Plan({**case, "traffic": [*case["traffic"], orders]}, seed)
    with tempfile.TemporaryDirectory() as folder:
        messages = Path(folder, "messages.csv")
        seconds = cost([build_driver(), messages, Path(folder, "timing.json")], str(plan)).cpu_s
        return seconds, summarise(messages)


def write_study(
    folder: Path, feeder: Path, facts: scenarios.Facts, radios: list[str], seed: int
) -> Path:
    """Each order moves one load to between 50 % and 110 % of its kW."""
    draw = random.Random(seed)
    rows = ["time_s,to,device,kw"]
    for period in range(ROUNDS):
        for radio in radios:
            (name, kw), time_s = draw.choice(facts.loads), 1 + PERIOD_S * (period + draw.random())
            rows.append(f"{time_s:.6f},{radio},load.{name},{kw * draw.uniform(0.5, 1.1):.4f}")
    (folder / "orders.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    dispatch = {"name": "operator", "node": GATEWAY, "orders": "orders.csv", "size": ORDER_BYTES}
    keys = {
        "extends": networks.CASES / f"{CASE}.toml",
        "seed": seed,
        "grid": {"feeder": feeder, "controls": "off", "shapes": "none"},
        "agents": {"dispatch": [dispatch]},
        "record": {"every": "change", "voltages": scenarios.spread(facts.nodes, 20)},
    }
    path = folder / "study.toml"
    path.write_text("".join(f"{key} = {scenarios.toml_value(it)}\n" for key, it in keys.items()))
    return path


def run_loop(
    gridloom: Path, feeder: Path, facts: scenarios.Facts, radios: list[str], seed: int
) -> tuple[float, float, networks.Summary]:
    """gridloom's time, OpenDSS's, and what became of the messages."""
    with tempfile.TemporaryDirectory() as folder:
        study = write_study(Path(folder), feeder, facts, radios, seed)
        ours = run_seconds(gridloom, study)
        results = Path(folder, "results")
        agrees, figures = scenarios.replay(feeder, results)
        if not agrees or not (results / "report.html").is_file():
            sys.exit(f"the run on {feeder} has no report, or disagrees with OpenDSS: {figures}")
        return ours, figures["opendss_cpu_s"], summarise(results / "messages.csv")


def messages_agree(ours: list[networks.Summary], theirs: list[networks.Summary]) -> bool:
    tolerances = next(row for row in networks.read_rows("tolerances.tsv") if row["case"] == CASE)
    agree = True
    for flow in theirs[0]:
        means = {
            it: str(statistics.fmean(run[flow][it] for run in theirs)) for it in networks.BOUNDS
        }
        found = list(networks.differences(ours, {"flow": flow, **means}, tolerances))
        print(f"  {flow:12}", *(f"{name} {it}" for name, it in zip(means, found, strict=True)))
        agree &= all(difference.is_inside() for difference in found)
    return agree


def main() -> None:
    arguments = scenarios.parse_arguments(__doc__, FLOORS)
    case = tomllib.loads((networks.CASES / f"{CASE}.toml").read_text())
    radios = [node["name"] for node in case["network"]["node"] if node["name"] != GATEWAY]
    ns3_times, theirs = zip(*(run_ns3(case, radios, seed) for seed in SEEDS), strict=True)
    verdicts = []
    for name in arguments.cases:
        feeder = scenarios.master(arguments.feeders, name)
        facts = scenarios.in_own_process(scenarios.read_facts, feeder)
        runs = [run_loop(arguments.gridloom, feeder, facts, radios, seed) for seed in SEEDS]
        times, opendss_times, ours = zip(*runs, strict=True)
        gridloom, ns3, opendss = min(times), min(ns3_times), min(opendss_times)
        ratio, orders = (ns3 + opendss) / gridloom, ours[0]["operator"]
        print(
            f"{name}: {orders['sent']} set-points, {orders['delivery']:.0%} arrived; "
            f"gridloom {gridloom:.4f} s, ns-3 {ns3:.2f} s, OpenDSS {opendss:.3f} s: "
            f"{ratio:.0f}x, floor {FLOORS[name]}x"
        )
        verdicts.append(messages_agree(list(ours), list(theirs)) and ratio >= FLOORS[name])
    scenarios.close(verdicts)


if __name__ == "__main__":
    main()
