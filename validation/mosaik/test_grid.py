"""Feed a feeder from mosaik-csv, mosaik-pv and mosaik-householdsim, in mosaik and in gridloom.

The reference is a run with no bridge in it: mosaik alone gives the powers, and `dispatch` plays
them into the feeder. With it are compared the voltages that the grid simulator gives mosaik, and
the set-points and voltages of a scenario that has the three as its sources.
"""

import json
import sys
from pathlib import Path
from typing import Any

import pytest

from validation.manual.blocks import blocks
from validation.mosaik import estate
from validation.mosaik.estate import CLIENTS, HOUSE_POWER, HOUSES, PV_POWER
from validation.program import ROOT, Gridloom, Results

STEP_S = 60
UNTIL = 30 * STEP_S
NODES = [f"{client}.{number % 10 % 3 + 1}" for number, client in enumerate(CLIENTS)]
LOADS = [f"load.house{number}" for number in range(HOUSES)]
ROOFS = [f"generator.house{number}" for number in range(HOUSES)]
# Result files keep this many digits or more.
TOLERANCE = 1e-8

GRID = f"""
duration = "{UNTIL}s"
record = {{ every = "change", voltages = {json.dumps(NODES)}, report = false }}
[grid]
feeder = {json.dumps(str(estate.EXAMPLE / "estate.dss"))}
tolerance = 1e-10
generator = [{{ name = "{{}}", beside = "load.*", power = "10kW" }}]
"""

Values = dict[tuple[float, str], float]


def powers_in_mosaik(folder: Path) -> Values:
    with estate.new_world({}) as world:
        plants, houses = estate.start_sources(world, folder, STEP_S)
        collector = world.start("Collector")
        log = collector.Log()
        for plant, house in zip(plants, houses, strict=True):
            world.connect(plant, log, PV_POWER)
            world.connect(house, log, HOUSE_POWER)
        world.run(UNTIL, print_progress=False)
        return {
            (tick, device): seen[attribute][entity.full_id] * to_kw
            for tick, seen in collector.seen().items()
            for attribute, entities, devices, to_kw in [
                (PV_POWER, plants, ROOFS, 1e3),
                (HOUSE_POWER, houses, LOADS, 1e-3),
            ]
            for entity, device in zip(entities, devices, strict=True)
        }


def recorded_voltages(results: Results) -> Values:
    rows = results.table("grid")
    return {(float(row["time_s"]), at): float(row[f"v_pu:{at}"]) for row in rows for at in NODES}


def replay(folder: Path, powers: Values) -> Values:
    orders = [f"{time},here,{device},{kw}" for (time, device), kw in powers.items()]
    (folder / "orders.csv").write_text("\n".join(["time_s,to,device,kw", *orders]))
    dispatch = '[[agents.dispatch]]\nname = "replay"\nnode = "here"\norders = "orders.csv"'
    (folder / "replay.toml").write_text(GRID + dispatch)
    return recorded_voltages(Gridloom(folder).run(folder / "replay.toml"))


def voltages_in_mosaik(way: str, folder: Path, **options: Any) -> Values:
    (folder / "grid.toml").write_text(GRID)
    with (
        estate.interface(way, "grid", folder / "grid.toml", folder / way) as (config, own),
        estate.new_world({"Grid": config}) as world,
    ):
        plants, houses = estate.start_sources(world, folder, STEP_S)
        grid, collector = world.start("Grid", **own, **options), world.start("Collector")
        for plant, roof in zip(plants, grid.Device.create(HOUSES, name=ROOFS), strict=True):
            world.connect(plant, roof, (PV_POWER, "kw"), transform=lambda mw: mw * 1e3)
        for house, load in zip(houses, grid.Device.create(HOUSES, name=LOADS), strict=True):
            world.connect(house, load, (HOUSE_POWER, "kw"), transform=lambda w: w * 1e-3)
        log, buses = collector.Log(), grid.Bus.create(HOUSES, name=NODES)
        for bus in buses:
            world.connect(bus, log, "v_pu")
        world.run(UNTIL, print_progress=False)
        return {
            (tick, node): seen["v_pu"][bus.full_id]
            for tick, seen in collector.seen().items()
            for node, bus in zip(NODES, buses, strict=True)
            if tick % STEP_S == 0
        }


def with_sources() -> str:
    """A scenario with the `[mosaik]` tables of the bridge's page."""
    [tables] = blocks(ROOT / "docs/bridges/mosaik-simulators.md")
    return f"{GRID}[mosaik]\npython = {json.dumps(sys.executable)}\n{tables.text}"


@pytest.mark.parametrize(
    "right, wrong, advice",
    [
        ("mosaik_components.pv", "no_such_package", "-m pip install"),
        ("step_size", "stepsize", "unexpected keyword argument"),
    ],
)
def test_refusal(gridloom, right, wrong, advice):
    """What a simulator's own Python refuses must be shown on the line that is wrong."""
    scenario = with_sources()
    pv = scenario[: scenario.index("[[mosaik.simulator]]")] + "[[mosaik.simulator]]"
    pv += scenario.split("[[mosaik.simulator]]")[2]
    text = pv.replace(right, wrong)
    said = gridloom.call("check", "--run-code", gridloom.write("wrong.toml", text), status=2).stderr
    line = text[: text.index(wrong)].count("\n") + 1
    assert advice in said and f"wrong.toml:{line}:" in said


def assert_same(found: Values, expected: Values) -> None:
    assert found.keys() == expected.keys()
    gaps = [abs(found[key] - value) for key, value in expected.items()]
    low, high = min(expected.values()), max(expected.values())
    print(f"{len(found)} values from {low:.3f} to {high:.3f}, off by {max(gaps):.1e}")
    assert all(gap <= TOLERANCE for gap in gaps)


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """A folder with the sources' data, mosaik's powers, and the voltages at those."""
    folder = tmp_path_factory.mktemp("estate")
    estate.write_data(folder)
    powers = powers_in_mosaik(folder)
    return folder, powers, replay(folder, powers)


@pytest.mark.parametrize(
    "way, options", [("python", {}), ("cmd", {}), ("connect", {"step_size": STEP_S})]
)
def test_grid_in_mosaik(reference, way, options):
    folder, _, voltages = reference
    assert_same(voltages_in_mosaik(way, folder, **options), voltages)
    assert Results(folder / way).json("summary")["status"] == "complete"


def test_sources_in_gridloom(reference):
    folder, powers, voltages = reference
    gridloom = Gridloom(folder)
    results = gridloom.run(gridloom.write("sources.toml", with_sources()))
    actions = results.table("actions")
    assert len(actions) == len(powers)
    assert_same({(float(it["time_s"]), it["device"]): float(it["value"]) for it in actions}, powers)
    assert_same(recorded_voltages(results), voltages)
