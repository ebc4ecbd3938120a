"""Open and close many different lines in gridloom and in OpenDSS, side by side, in CPU time.

gridloom's time is that of the whole process, with every result file but the report. OpenDSS's is
that of reading the feeder and solving after each switching, at gridloom's tolerance.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from opendssdirect import dss

from validation import corpus
from validation.benchmarks.catalogue import SWITCHING
from validation.benchmarks.measure import best_cpu_s, own_cpu_s
from validation.benchmarks.trial import measures
from validation.grid import scenarios
from validation.peers.opendss import TIGHT_TOLERANCE, in_own_process, run, staged
from validation.peers.replay import GRIDLOOM_TOLERANCE, POWER_LIMIT, VOLTAGE_LIMIT_PU, voltage_pu
from validation.program import PROGRAM, Results, Row, write_scenario

LINES = 300


def closed_lines(feeder: Path) -> list[str]:
    with staged(feeder) as script:
        run(script, GRIDLOOM_TOLERANCE)
        return [line.Name() for line in dss.Lines if not dss.CktElement.IsOpen(1, 0)]


def write_switching(folder: Path, feeder: Path, lines: list[str]) -> Path:
    """Each line is open for a second, and then all are closed for one."""
    rows = ["time_s,to,device,quantity,value"]
    for index, line in enumerate(lines):
        rows += [f"{2 * index + 1 + closed},sub,line.{line},closed,{closed}" for closed in (0, 1)]
    (folder / "orders.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
    link = {"between": ["control", "sub"], "rate": "1Mbps", "delay": "5ms"}
    voltages = scenarios.spread(scenarios.facts_of(feeder).nodes, 20)
    return write_scenario(
        folder,
        2 * len(lines) + 2,
        grid={"feeder": feeder, "controls": "off", "shapes": "none"},
        network={"node": [{"name": "control"}, {"name": "sub"}], "link": [link]},
        agents_dispatch={"name": "operator", "node": "control", "orders": "orders.csv"},
        record={"every": "change", "voltages": voltages, "report": False},
    )


def losses_kw(script: Path, lines: list[str], tolerance: float) -> Iterator[float]:
    """Yields with OpenDSS solved for the start, and then for each switching."""
    run(script, tolerance)
    dss.Text.Command("set controlmode=off")
    yield dss.Circuit.Losses()[0] / 1e3
    for line in lines:
        for verb in ("open", "close"):
            dss.Text.Command(f"{verb} line.{line} 1")
            dss.Solution.Solve()
            assert dss.Solution.Converged(), f"{verb} line.{line}"
            yield dss.Circuit.Losses()[0] / 1e3


def check(feeder: Path, lines: list[str], rows: list[Row]) -> None:
    with staged(feeder) as script:
        for row, loss_kw in zip(rows, losses_kw(script, lines, TIGHT_TOLERANCE), strict=True):
            assert abs(float(row["loss_kw"]) - loss_kw) <= POWER_LIMIT * max(loss_kw, 1), row
            nodes = [it.removeprefix("v_pu:") for it in row if it.startswith("v_pu:")]
            errors = [abs(float(row[f"v_pu:{node}"]) - voltage_pu(node)) for node in nodes]
            assert errors and all(it <= VOLTAGE_LIMIT_PU for it in errors), (row, errors)


def opendss_seconds(feeder: Path, lines: list[str]) -> float:
    with staged(feeder) as script:
        # The first reading of a process also sets the library up.
        run(script, GRIDLOOM_TOLERANCE)
        return own_cpu_s(lambda: list(losses_kw(script, lines, GRIDLOOM_TOLERANCE)))


@measures(SWITCHING)
def test_speed_up(tmp_path, trial):
    feeder, out = corpus.master(trial.case), tmp_path / "results"
    lines = random.Random(1).sample(in_own_process(closed_lines, feeder), LINES)
    scenario = write_switching(tmp_path, feeder, lines)
    ours_s = best_cpu_s([PROGRAM, "run", scenario, "--out", out, "--force"])
    in_own_process(check, feeder, lines, Results(out).table("grid"))
    trial.report(ours_s=ours_s, theirs_s=in_own_process(opendss_seconds, feeder, lines))
