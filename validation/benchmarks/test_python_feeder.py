"""Set a load, solve and read from Python on IEEE 123, in gridloom and in opendssdirect.py.

The CPU time of a round is the best of several runs. Both solve to the same tolerance, with
their controls active, and their last voltages must agree. Install the package first, with
`pip install .`.
"""

import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gridloom
import numpy as np
import opendssdirect as dss

from validation import corpus
from validation.benchmarks.catalogue import PYTHON_ROUND
from validation.benchmarks.trial import measures

LOAD, BUS = "s48", "48"
ROUNDS = 5000

Round = Callable[[float], Any]


def ours(path: Path, tolerance: float, everything: bool) -> Round:
    feeder, load, node = gridloom.Feeder(path, tolerance=tolerance), f"load.{LOAD}", f"{BUS}.1"

    def one_round(kw: float) -> Any:
        feeder.set(load, kw=kw)
        feeder.solve()
        return feeder.voltages() if everything else feeder.voltage(node)

    return one_round


def theirs(path: Path, tolerance: float, everything: bool) -> Round:
    dss.Text.Commands([f'redirect "{path}"', f"set tolerance={tolerance}", "solve"])
    # Without this, setting kW would keep the kvar and not the power factor.
    dss.Loads.Name(LOAD)
    dss.Loads.PF(dss.Loads.PF())

    def one_round(kw: float) -> Any:
        dss.Loads.Name(LOAD)
        dss.Loads.kW(kw)
        dss.Solution.Solve()
        if everything:
            return dss.Circuit.AllBusMagPu()
        dss.Circuit.SetActiveBus(BUS)
        return dss.Bus.puVmagAngle()[0]

    return one_round


def measure(one_round: Round) -> tuple[float, Any]:
    """Seconds for each round, and the last round's answer."""
    draw = random.Random(1)
    loads, times = [draw.uniform(150, 270) for _ in range(ROUNDS)], []
    for _ in range(3):
        begun = time.process_time()
        for kw in loads:
            answer = one_round(kw)
        times.append(time.process_time() - begun)
    return min(times) / ROUNDS, np.sort(answer, axis=None)


@measures(PYTHON_ROUND)
def test_round(trial):
    """The tolerances are the two tools' defaults."""
    everything, tolerance = trial.case.startswith("all"), float(trial.case.split()[-1])
    path = corpus.master("ieee123")
    peer, expected = measure(theirs(path, tolerance, everything))
    own, found = measure(ours(path, tolerance, everything))
    assert np.abs(found - expected).max() <= tolerance
    trial.report(ours_s=own, theirs_s=peer)
