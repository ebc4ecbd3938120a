"""Short circuits on IEEE 8500 beside OpenDSS. gridloom's CPU time is the whole process's."""

import random
import time
from pathlib import Path

from opendssdirect import dss

from validation.benchmarks.catalogue import CENTURY, FAULT_STUDY, SEQUENCE
from validation.benchmarks.measure import best, best_cpu_s, cost
from validation.benchmarks.trial import measures
from validation.peers import opendss_protection as peer
from validation.peers.opendss import in_own_process, run, staged
from validation.peers.replay import GRIDLOOM_TOLERANCE, OPENDSS_TOLERANCE
from validation.program import PROGRAM, Results, toml_value
from validation.protection import scenarios

FAULTS = 200
# OpenDSS must read the feeder again for each fault, which is not timed, so it gets a sample.
PEERS_FAULTS = 20
APART_S = 60


def opendss_study_seconds(feeder: Path) -> float:
    with staged(feeder) as script:
        start = time.process_time()
        run(script, OPENDSS_TOLERANCE)
        dss.Text.Command("solve mode=faultstudy")
        return time.process_time() - start


@measures(FAULT_STUDY)
def test_fault_study(tmp_path, trial):
    feeder = scenarios.script("ieee8500.dss", tmp_path)
    trial.report(
        ours_s=best_cpu_s([PROGRAM, "faults", feeder]),
        theirs_s=best(lambda: in_own_process(opendss_study_seconds, feeder)),
    )


def primary_buses(feeder: Path) -> list[tuple[str, list[int]]]:
    """Those that are live, and beyond the substation's breaker."""
    peer.load(feeder)
    found = []
    for name in dss.Circuit.AllBusNames():
        dss.Circuit.SetActiveBus(name)
        if name[0] in "lmn" and 7 < dss.Bus.kVBase() < 8 and min(dss.Bus.puVmagAngle()[::2]) > 0.8:
            found.append((name, dss.Bus.Nodes()))
    return found


def opendss_sequence_seconds(case: peer.Case) -> float:
    case.prepare()
    dss.Solution.Convergence(GRIDLOOM_TOLERANCE)
    start = time.process_time()
    peer.by_events(case)
    return time.process_time() - start


def run_seconds(folder: Path, keys: dict[str, object]) -> tuple[float, Results]:
    scenario = folder / "scenario.toml"
    scenario.write_text("".join(f"{key} = {toml_value(value)}\n" for key, value in keys.items()))
    command: list[str | Path] = [PROGRAM, "run", scenario, "--out", folder / "results", "--force"]
    return cost(command).cpu_s, Results(folder / "results")


@measures(SEQUENCE)
def test_sequences(tmp_path, trial):
    """Lasting faults at random buses. gridloom's time includes each repair."""
    feeder, draw = scenarios.script("ieee8500.dss", tmp_path), random.Random(1)
    rows = []
    for bus, nodes in draw.sample(in_own_process(primary_buses, feeder), FAULTS):
        phases = ".".join(map(str, sorted(draw.sample(nodes, draw.randint(1, len(nodes))))))
        fixed = {"earthed": "yes", "ohms": "0.1", "at_s": "0.1", "temporary": "no"}
        rows.append({"bus": bus, "phases": phases} | fixed)
    events = [
        {
            "at": f"{APART_S * k + 0.1}s",
            "until": f"{APART_S * k + peer.DURATION}s",
            "short_circuit": scenarios.short_circuit(row),
        }
        for k, row in enumerate(rows)
    ]
    keys = {
        "duration": f"{APART_S * FAULTS}s",
        "grid": {"feeder": feeder, "controls": "off", "shapes": "none"},
        "event": events,
        "record": {"report": False, "every": "change"},
    }
    ours, results = run_seconds(tmp_path, keys)
    assert results.json("summary")["grid"]["short_circuits"] == FAULTS
    cases = [peer.Case(feeder, {"fault.f1": row}, []) for row in rows[:PEERS_FAULTS]]
    theirs = sum(in_own_process(opendss_sequence_seconds, it) for it in cases) / PEERS_FAULTS
    trial.report(ours_s=ours / FAULTS, theirs_s=theirs)


def switch_names(feeder: Path) -> list[str]:
    peer.load(feeder)
    lines = (line for line in dss.Lines if dss.CktElement.Enabled())
    return [f"line.{line.Name()}" for line in lines if line.Name().endswith("_sw")]


@measures(CENTURY)
def test_a_century(tmp_path, trial):
    feeder = scenarios.script("ieee8500.dss", tmp_path)
    protective = ["line.ln5710794-3", "line.ln5587291-3"]
    switches = protective + in_own_process(switch_names, feeder)
    restoration = {"name": "flisr", "node": "control", "switches": switches, "every": "never"}
    keys = {
        "duration": "100y",
        "grid": {"feeder": feeder, "failures": [{"line": "line.ln*", "per_km_year": 0.2}]},
        "network": {"ideal": {"delay": "50ms"}},
        "agents": {"restoration": [restoration]},
        "record": {"every": "change"},
    }
    seconds, results = run_seconds(tmp_path, keys)
    summary = results.json("summary")
    assert summary["agents"]["flisr"]["switching_orders"] > 0
    trial.report(cpu_s=seconds, faults=summary["grid"]["short_circuits"], switches=len(switches))
