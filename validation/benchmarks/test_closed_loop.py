"""Time a whole closed-loop run beside ns-3 and OpenDSS, each on its own, in CPU time.

On the network of the case mesh-34-poll, with its polls, the gateway also sends each of the other 33
radios 61 set-points, each for one load. gridloom's time is the whole process, with every table, 20
voltages at each change, and the report. Against it stands the sum of two times, with nothing for
coupling the two programs or for results from the grid: ns-3's process, carrying the same polls and
as many orders, and OpenDSS's reading and solving for the set-points that arrived, to 1e-6 pu.

The same runs are checked: the first seed's grid by validation/peers/replay.py, and the messages
against ns-3's within the case's tolerances, as means over the seeds.
"""

import random
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import pytest

from validation import corpus
from validation.benchmarks.catalogue import CLOSED_LOOP
from validation.benchmarks.measure import best, cost
from validation.benchmarks.test_grid_beside_opendss import run_seconds
from validation.benchmarks.trial import measures
from validation.grid import scenarios
from validation.network import references
from validation.network.flows import summarise
from validation.peers.ns3.driver import build_driver
from validation.peers.ns3.plan import Plan
from validation.peers.opendss import in_own_process
from validation.peers.replay import GRIDLOOM_TOLERANCE, cpu_seconds, replay
from validation.program import Results, toml_value

CASE = "mesh-34-poll"
GATEWAY = "800"
SEEDS = (1, 2, 3)
ROUNDS, PERIOD_S, ORDER_BYTES = 61, 0.99, 100


def run_ns3(case: dict[str, Any], radios: list[str], seed: int) -> tuple[float, references.Summary]:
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
        "extends": references.CASES / f"{CASE}.toml",
        "seed": seed,
        "grid": {"feeder": feeder, "controls": "off", "shapes": "none"},
        "agents": {"dispatch": [dispatch]},
        "record": {"every": "change", "voltages": scenarios.spread(facts.nodes, 20)},
    }
    path = folder / "study.toml"
    path.write_text("".join(f"{key} = {toml_value(it)}\n" for key, it in keys.items()))
    return path


@pytest.fixture(scope="module")
def on_ns3():
    """The radios, ns-3's time with the first seed, and the fate of each seed's messages."""
    case = tomllib.loads((references.CASES / f"{CASE}.toml").read_text())
    radios = [node["name"] for node in case["network"]["node"] if node["name"] != GATEWAY]
    times, summaries = zip(*(run_ns3(case, radios, seed) for seed in SEEDS), strict=True)
    return radios, times[0], list(summaries)


@measures(CLOSED_LOOP)
def test_speed_up(gridloom, tmp_path, on_ns3, trial):
    (radios, ns3_s, theirs), feeder = on_ns3, corpus.master(trial.case)
    facts = scenarios.facts_of(feeder)
    ours_s = run_seconds(write_study(tmp_path, feeder, facts, radios, SEEDS[0]))
    runs = [Results(tmp_path / "results")]
    assert (runs[0].folder / "report.html").is_file()
    in_own_process(replay, feeder, runs[0])
    opendss_s = best(lambda: in_own_process(cpu_seconds, feeder, runs[0], GRIDLOOM_TOLERANCE))
    runs += [gridloom.run(write_study(tmp_path, feeder, facts, radios, it)) for it in SEEDS[1:]]
    ours = [summarise(it.folder / "messages.csv") for it in runs]
    references.assert_within(ours, references.means(theirs), CASE)
    trial.report(ours_s=ours_s, ns3_s=ns3_s, opendss_s=opendss_s)
