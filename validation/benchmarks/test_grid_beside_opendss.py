"""Time the grid in gridloom and in OpenDSS, side by side, in CPU time.

gridloom's time is that of the whole process, with every result file but the report. OpenDSS's is
that of reading the feeder and solving, without Python's start-up: at gridloom's tolerance, and at
its own looser default of 1e-4 pu.
"""

import time
from collections.abc import Callable
from pathlib import Path

from opendssdirect import dss

from validation import corpus
from validation.benchmarks.catalogue import DAY, READ, SET_POINTS
from validation.benchmarks.measure import best, best_cpu_s, own_cpu_s
from validation.benchmarks.trial import measures
from validation.grid import scenarios
from validation.peers.opendss import TIGHT_TOLERANCE, in_own_process, run, staged
from validation.peers.replay import GRIDLOOM_TOLERANCE, OPENDSS_TOLERANCE, cpu_seconds, replay
from validation.program import PROGRAM, Results, write_scenario

ORDERS = 20_000
SAMPLE = 2_000
"""OpenDSS is slow, so a run of fewer orders is checked, and timed at both tolerances."""


def run_seconds(scenario: Path) -> float:
    """The results are left in the folder `results`, beside the scenario."""
    return best_cpu_s([PROGRAM, "run", scenario, "--out", scenario.parent / "results", "--force"])


def opendss_seconds(work: Callable[..., float], *arguments: object) -> float:
    return best(lambda: in_own_process(work, *arguments))


@measures(SET_POINTS)
def test_set_points(gridloom, tmp_path, trial):
    feeder = corpus.master(trial.case)
    facts = scenarios.facts_of(feeder)
    sample = gridloom.run(scenarios.write_dispatch(tmp_path, feeder, facts, SAMPLE, loss=0.0))
    in_own_process(replay, feeder, sample)
    equal_s, loose_s = (
        opendss_seconds(cpu_seconds, feeder, sample, tolerance)
        for tolerance in (GRIDLOOM_TOLERANCE, OPENDSS_TOLERANCE)
    )
    ours_s = run_seconds(scenarios.write_dispatch(tmp_path, feeder, facts, ORDERS, loss=0.0))
    results = Results(tmp_path / "results")
    assert len(results.table("actions")) == ORDERS
    theirs_s = opendss_seconds(cpu_seconds, feeder, results, GRIDLOOM_TOLERANCE)
    trial.report(ours_s=ours_s, theirs_s=theirs_s, gain=equal_s / loose_s)


def opendss_day_seconds(feeder: Path, tolerance: float) -> float:
    with staged(feeder) as script:
        start = time.process_time()
        run(script, tolerance)
        # gridloom keeps no meters or monitors, so OpenDSS is spared them too.
        dss.Text.Command("batchedit energymeter..* enabled=no")
        dss.Text.Command("batchedit monitor..* enabled=no")
        dss.Text.Command("set mode=daily stepsize=1m number=1 controlmode=static")
        for _ in range(scenarios.MINUTES):
            dss.Solution.Solve()
            dss.Circuit.Losses()
        return time.process_time() - start


@measures(DAY)
def test_day(tmp_path, trial):
    feeder = corpus.master(trial.case)
    facts = scenarios.facts_of(feeder)
    shaped = scenarios.write_day(tmp_path, feeder, facts)
    scenario = write_scenario(
        tmp_path,
        60 * scenarios.MINUTES,
        grid={"feeder": shaped, "controls": "static"} | scenarios.AS_OPENDSS,
        record={"every": "change", "voltages": scenarios.spread(facts.nodes, 20), "report": False},
    )
    trial.report(
        ours_s=run_seconds(scenario),
        theirs_s=opendss_seconds(opendss_day_seconds, shaped, GRIDLOOM_TOLERANCE),
        loose_s=opendss_seconds(opendss_day_seconds, shaped, OPENDSS_TOLERANCE),
    )


def opendss_read_seconds(feeder: Path, tolerance: float) -> float:
    """The first reading of a process also sets the library up, so all share one."""
    with staged(feeder) as script:

        def once() -> float:
            dss.Basic.ClearAll()
            return own_cpu_s(lambda: run(script, tolerance))

        return best(once)


@measures(READ)
def test_read(trial):
    feeder = corpus.master(trial.case)
    trial.report(
        ours_s=best_cpu_s([PROGRAM, "flow", feeder]),
        theirs_s=in_own_process(opendss_read_seconds, feeder, TIGHT_TOLERANCE),
        loose_s=in_own_process(opendss_read_seconds, feeder, OPENDSS_TOLERANCE),
    )
