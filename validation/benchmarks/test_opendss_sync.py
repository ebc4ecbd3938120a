"""What one synchronisation with OpenDSS costs: a set-point, a solve and the reading of it.

Each feeder takes orders that move one load. The time for one order is the difference between a
long run and a short one, in CPU time of gridloom and its OpenDSS process together. OpenDSS's own
is that of the same set-points, solves and losses from Python, at the tolerance the engine gives it.
"""

from pathlib import Path

from validation import corpus
from validation.benchmarks.catalogue import OPENDSS_SYNC
from validation.benchmarks.measure import best, best_cpu_s
from validation.benchmarks.trial import measures
from validation.grid import scenarios
from validation.peers.opendss import in_own_process
from validation.peers.replay import cpu_seconds
from validation.program import PROGRAM, Results

ORDERS = {"ieee13": 20_000, "ieee123": 10_000, "ieee8500": 300}
FEW = 10
TOLERANCE = 1e-7


def seconds(folder: Path, feeder: Path, orders: int) -> tuple[float, float]:
    """Those of the coupled run, and of OpenDSS alone."""
    scenario = scenarios.write_dispatch(folder, feeder, scenarios.facts_of(feeder), orders, 0)
    results = Results(folder / "out")
    run = [
        PROGRAM,
        "run",
        scenario,
        "--out",
        results.folder,
        "--force",
        "--set=grid.engine=opendss",
    ]
    coupled_s = best_cpu_s(run)
    return coupled_s, best(lambda: in_own_process(cpu_seconds, feeder, results, TOLERANCE))


@measures(OPENDSS_SYNC)
def test_synchronisation(tmp_path, trial):
    feeder, orders = corpus.master(trial.case), ORDERS[trial.case]
    many, few = (seconds(tmp_path, feeder, count) for count in (orders + FEW, FEW))
    coupled_s, alone_s = ((a - b) / orders for a, b in zip(many, few))
    trial.report(each_s=coupled_s, alone_s=alone_s)
