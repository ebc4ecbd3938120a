"""Time one sweep on one thread and on two, on the wall clock. The machine must be idle."""

import tempfile

from validation.benchmarks.catalogue import SWEEP
from validation.benchmarks.measure import best, cost
from validation.benchmarks.trial import measures
from validation.program import PROGRAM, ROOT

SCENARIO = ROOT / "examples/demand-response/ieee13-mesh.toml"
RUNS = ["--vary", "network.wifi.rate=6Mbps,9Mbps", "--seeds", "100"]


def seconds(threads: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        return cost(
            [PROGRAM, "sweep", SCENARIO, *RUNS, f"--threads={threads}", "--out", out]
        ).wall_s


@measures(SWEEP)
def test_two_threads(trial):
    trial.report(one_s=best(lambda: seconds(1)), two_s=best(lambda: seconds(2)))
