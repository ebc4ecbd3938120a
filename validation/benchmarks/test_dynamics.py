"""Time the phasor dynamics. gridloom's CPU time is the whole process, with all but the report.

peers     a minute of an island whose load steps every 3 s, beside ANDES and GridLAB-D. Their time
          is the integration alone. gridloom's run must meet the cases' tolerances.
swinging  IEEE 8500 with 100 units, and a disturbance every second, against the wall clock.
day       a day of one-minute shapes with 20 units, beside the same day without dynamics, and its
          figures beside those of a run that never sleeps.
"""

import math
from pathlib import Path

import numpy as np
import pytest

from validation import corpus
from validation.benchmarks.catalogue import DIESEL, DROOP, DYNAMIC_DAY, NO_DROOP_DAY, SWINGING
from validation.benchmarks.measure import best_cpu_s
from validation.benchmarks.trial import measures
from validation.dynamics.scenarios import assert_within, curves_of, describe, gaps, staged_case
from validation.grid import scenarios
from validation.peers import andes_dynamics, gridlabd_dynamics
from validation.peers.dynamics_circuit import Curves
from validation.peers.dynamics_reference import Simulation, Table, read_case
from validation.peers.opendss import in_own_process
from validation.program import NO_REPORT, PROGRAM, Gridloom, Results, toml_value, write_scenario

# Each case's peer, its step, and the load that steps between two powers.
PEERS = {
    "diesel-step": (andes_dynamics, 0.01, "load.b", [400, 300]),
    "droop-unbalanced": (gridlabd_dynamics, 0.001, "load.farm", [240, 120]),
}
MACHINE_KEYS = {DYNAMIC_DAY.name: {}, NO_DROOP_DAY.name: {"voltage_droop": 0}}


def timed(scenario: Path, *options: str) -> tuple[float, Results]:
    out = scenario.with_name("results")
    command = [PROGRAM, "run", scenario, "--out", out, "--force", NO_REPORT, *options]
    return best_cpu_s(command), Results(out)


def reference_curves(case: Table) -> Curves:
    times, *columns = np.array(Simulation(case).run().rows).T
    return {point: (times, it) for point, it in zip(case["record"]["values"], columns)}


def step(at: float, device: str, quantity: str, value: float) -> str:
    order = toml_value({"device": device, "quantity": quantity, "value": value})
    return f'[[event]]\nat = "{at}s"\nset = {order}\n'


@measures(DIESEL, DROOP)
def test_beside_a_peer(tmp_path, trial):
    peer, step_s, load, powers = PEERS[trial.case]
    path = staged_case(trial.case, tmp_path)
    text = path.read_text().replace(f'"{read_case(path)["duration"]:g}s"', '"60s"', 1)
    path.write_text(
        text + "".join(step(5 + 3 * k, load, "kw", powers[1 - k % 2]) for k in range(19))
    )
    case, (ours, results) = read_case(path), timed(path)
    theirs = in_own_process(peer.simulate, case, step_s)
    curves = curves_of(results.table("grid"))
    found = gaps(case, curves, theirs.curves, [])
    print(f"from the peer: {describe(found)}; from the reference:", end=" ")
    assert_within(gaps(case, curves, in_own_process(reference_curves, case), []))
    assert found["hz"] <= 0.01
    trial.report(ours_s=ours, theirs_s=theirs.cpu_s)


def add_units(
    gridloom: Gridloom, feeder: Path, count: int, kv: float, kva: float
) -> tuple[str, dict]:
    """Script lines and tables for units along the feeder's three-phase buses of this voltage.

    Of every ten, four follow, three have droops, two are motors and one is a machine.
    """
    nodes = gridloom.flow(feeder)["nodes"]
    buses = [it["bus"] for it in nodes if abs(it["v_volts"] * math.sqrt(3) / 1e3 / kv - 1) < 0.15]
    three = [bus for bus, third in zip(buses, buses[2:]) if bus == third]
    kinds = {
        "following_inverter": (
            "pvsystem.unit",
            f"kva={kva} pmpp={0.8 * kva} irradiance=1 daily=sun",
        ),
        "droop_inverter": ("generator.droop", f"kva={kva} kw={kva / 2} kvar=0"),
        "motor": ("load.motor", f"conn=delta kw={kva / 2} pf=0.88"),
        "machine": ("generator.machine", f"kva={kva} kw={kva / 2} kvar=0"),
    }
    order = [kind for kind, share in zip(kinds, [4, 3, 2, 1]) for _ in range(share)]
    day = (k / scenarios.MINUTES for k in range(scenarios.MINUTES))
    sun = (max(-math.cos(math.tau * it), 0) * (0.9 + 0.1 * math.sin(500 * it)) for it in day)
    lines = [scenarios.shape_line("sun", sun)]
    for k, bus in enumerate(scenarios.spread(three, count)):
        name, settings = kinds[order[k % 10]]
        lines.append(f"new {name}{k} bus1={bus} kv={kv} {settings}")
    tables = {kind: [{"device": f"{name}*"}] for kind, (name, _) in kinds.items()}
    return "\n".join(lines), tables


@measures(SWINGING)
def test_kept_swinging(gridloom, trial):
    feeder, seconds = corpus.master(trial.case), 30
    lines, units = add_units(gridloom, feeder, 100, 12.47, 50)
    script = gridloom.write("units.dss", f'redirect "{feeder}"\n{lines}\n')
    grid = {"feeder": script, "shapes": "none"} | units
    record = {"every": "100ms", "values": ["hz:generator.machine9", "kw:generator.droop4"]}
    path = write_scenario(gridloom.folder, seconds, grid=grid, record=record)
    steps = (step(k, "vsource.source", "pu", 1.05 - 0.02 * (k % 2)) for k in range(1, seconds))
    path.write_text(path.read_text() + "".join(steps))
    ours, results = timed(path)
    figures = results.json("summary")["grid"]
    assert figures["dynamic_steps"] >= (seconds - 1) / 0.05 and figures["collapses"] == 0
    trial.report(ours_s=ours, theirs_s=seconds)


def write_days(gridloom: Gridloom, name: str, machine_keys: dict) -> list[Path]:
    """The day without dynamics, and with."""
    feeder, (kv, kva) = corpus.master(name), {"ieee123": (4.16, 50), "ieee8500": (12.47, 100)}[name]
    lines, units = add_units(gridloom, feeder, 20, kv, kva)
    units["machine"][0] |= machine_keys
    script = scenarios.write_day(gridloom.folder, feeder, scenarios.facts_of(feeder), lines)
    paths = []
    for folder, tables in [("static", {}), ("dynamic", units)]:
        (gridloom.folder / folder).mkdir()
        grid = {"feeder": script} | tables
        paths.append(write_scenario(gridloom.folder / folder, 86400, grid=grid))
    return paths


@measures(DYNAMIC_DAY, NO_DROOP_DAY)
def test_a_day_beside_the_quasi_static_one(gridloom, trial):
    days = write_days(gridloom, trial.case, MACHINE_KEYS[trial.benchmark.name])
    (static_s, _), (dynamic_s, results) = map(timed, days)
    steps = results.json("summary")["grid"]["dynamic_steps"]
    trial.report(static_s=static_s, dynamic_s=dynamic_s, steps=steps)


@pytest.mark.parametrize("machine_keys", MACHINE_KEYS.values(), ids=MACHINE_KEYS)
def test_a_day_beside_one_that_never_sleeps(gridloom, machine_keys):
    """Energies within 0.1 %, and voltages within 2e-4 pu, as for the cases."""
    path = write_days(gridloom, "ieee123", machine_keys)[1]
    resting = timed(path)[1].json("summary")["grid"]
    seconds, results = timed(path, "--set=grid.dynamics.sleep=false")
    awake = results.json("summary")["grid"]
    print(f"awake, it takes {seconds:.0f} s")
    for name, value in resting.items():
        if value != awake[name]:
            print(f"{name}: {value} against {awake[name]}")
    for name in ["source_kwh", "loss_kwh"]:
        assert resting[name] == pytest.approx(awake[name], rel=1e-3)
    for name in ["v_min_pu", "v_max_pu"]:
        assert resting[name] == pytest.approx(awake[name], abs=2e-4)
