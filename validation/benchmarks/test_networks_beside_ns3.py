"""Time the network cases in gridloom and in ns-3: CPU time of the whole process.

gridloom writes no report and no message file. ns-3 is Debian's package; its time leaves out the
driver's compilation and the Python that reads the scenario.
"""

import tempfile
import tomllib
from pathlib import Path
from typing import Any

from validation.benchmarks.catalogue import NETWORK_CASES
from validation.benchmarks.measure import best, cost
from validation.benchmarks.trial import measures
from validation.network import references
from validation.peers.ns3.driver import build_driver
from validation.peers.ns3.plan import Plan
from validation.program import PROGRAM


def time_gridloom(scenario: Path) -> float:
    with tempfile.TemporaryDirectory() as folder:
        quiet = ["--set", "record.report=false", "--set", "record.messages=false"]
        return cost([PROGRAM, "run", scenario, "--out", Path(folder, "out"), *quiet]).cpu_s


def time_ns3(scenario: dict[str, Any]) -> float:
    driver, plan = build_driver(), str(Plan(scenario, None))
    with tempfile.TemporaryDirectory() as folder:
        return cost([driver, Path(folder, "messages.csv"), Path(folder, "timing.json")], plan).cpu_s


@measures(*NETWORK_CASES)
def test_speed_up(trial):
    path = references.CASES / f"{trial.case}.toml"
    scenario = tomllib.loads(path.read_text())
    trial.report(
        ours_s=best(lambda: time_gridloom(path)), theirs_s=best(lambda: time_ns3(scenario))
    )
