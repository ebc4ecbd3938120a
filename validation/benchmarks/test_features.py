"""Time each feature through each interface, at a usual size and at ten times that.

Time may grow a little faster than the job, which leaves room for logarithms, and for data that
outgrows the processor's caches.

Build with `cargo build --release --bins --example run_scenario`, and install the Python package.
"""

import random
import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import gridloom
import pytest

from validation.benchmarks.catalogue import FEATURE_GROWTH
from validation.benchmarks.features import FEATURES, python_studies
from validation.benchmarks.features.feature import Feature, Outcome, Site
from validation.benchmarks.measure import best, cost
from validation.benchmarks.trial import measures
from validation.program import PROGRAM

SWEPT_SEEDS = 2
SEED = random.randrange(10**6)
"""It is new each time, so that nothing can be tuned to one scenario. --seeds gives another."""
ENOUGH_S = 0.1
FEWEST_TIMINGS = 3
"""In a virtual machine, the first use of memory can cost a short run more than its work does."""

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@dataclass
class Case:
    """One scenario, and its CPU seconds through each interface."""

    feature: Feature
    size: int
    scenario: Path
    outcome: Outcome | None = None

    @property
    def out(self) -> Path:
        return self.scenario.with_name("out")

    def writing(self, command: str, *more: str) -> float:
        shutil.rmtree(self.out, ignore_errors=True)
        return cost([PROGRAM, command, self.scenario, "--out", self.out, *more]).cpu_s

    def bare(self, *keys: str) -> float:
        return self.writing("run", *(f"--set={key}" for key in ("record.report=false", *keys)))

    def check(self) -> float:
        return cost([PROGRAM, "check", self.scenario]).cpu_s

    def sweep(self) -> float:
        return self.writing("sweep", f"--seeds={SWEPT_SEEDS}", "--threads=1") / SWEPT_SEEDS

    def rust(self) -> float:
        return float(cost([PROGRAM.parent / "examples/run_scenario", self.scenario]).output)

    def python(self) -> float:
        """Importing is left out, as in a notebook. The tables are built in memory."""
        study = getattr(python_studies, self.feature.in_python or "as_written")

        self.outcome = None
        begun = time.process_time()
        scenario = gridloom.Scenario.load(self.scenario)
        self.outcome = Outcome(self.size, scenario, study(scenario, self.size))
        return time.process_time() - begun


WAYS: dict[str, Callable[[Case], float]] = {
    "check": Case.check,
    "run": Case.bare,
    "report": lambda case: case.writing("run"),
    "sweep": Case.sweep,
    "rust": Case.rust,
    "python": Case.python,
    "opendss": lambda case: case.bare("grid.engine=opendss"),
    "ns3": lambda case: case.bare("network.engine=ns3"),
}


def write(feature: Feature, size: int, seed: int, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "scenario.toml"
    path.write_text(f"seed = {seed}\n" + feature.scenario(Site(folder, size, random.Random(seed))))
    return path


@measures(FEATURE_GROWTH)
def test_growth(pytestconfig, tmp_path, trial):
    feature, seed = FEATURES[trial.case], (pytestconfig.option.seeds or [SEED])[0]
    usual, tenfold = (
        Case(feature, size, write(feature, size, seed, tmp_path / str(size)))
        for size in (feature.usual, 10 * feature.usual)
    )
    if feature.in_python:
        # The first run imports what the study needs.
        usual.python()
    times = {
        f"{way}_{label}_s": best(partial(WAYS[way], case), ENOUGH_S, FEWEST_TIMINGS)
        for way in feature.ways
        for label, case in [("usual", usual), ("tenfold", tenfold)]
    }
    little, much = (feature.work(it.outcome) for it in (usual, tenfold))
    job = max(10, much / little if little else 0)
    trial.report(size=feature.usual, seed=seed, job=job, **times)
