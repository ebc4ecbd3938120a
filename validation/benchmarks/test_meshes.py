"""Read and solve pandapower's large meshes, beside its own `from_json` and `runpp`, in CPU time.

gridloom's time is that of the whole process. pandapower's leaves out Python's start-up and the
imports, and is without numba.
"""

import pandapower
import pandapower.networks
import pytest

from validation.benchmarks.catalogue import MESHES
from validation.benchmarks.measure import best, best_cpu_s, own_cpu_s
from validation.benchmarks.trial import measures
from validation.program import PROGRAM

pytestmark = pytest.mark.filterwarnings("ignore")


def pandapower_seconds(path: str) -> float:
    return own_cpu_s(lambda: pandapower.runpp(pandapower.from_json(path), numba=False))


@measures(MESHES)
def test_speed_up(tmp_path, trial):
    path = str(tmp_path / "network.json")
    pandapower.to_json(getattr(pandapower.networks, trial.case)(), path)
    trial.report(
        ours_s=best_cpu_s([PROGRAM, "flow", path]), theirs_s=best(lambda: pandapower_seconds(path))
    )
