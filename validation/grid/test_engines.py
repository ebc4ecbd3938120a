"""Run the same studies on the native grid engine and on OpenDSS.

The demand-response example runs on all four pairs of native or OpenDSS with native or ns-3, and
the two grids' result files are compared. The other studies go through `gridloom verify`, which
gives both grids the same actions. One run on OpenDSS is replayed in OpenDSS from Python, which
shares nothing with the engine.
"""

import json
from pathlib import Path

import pytest

from validation import corpus
from validation.generators import functions, utility
from validation.grid import daily_cases, engine_cases, scenarios
from validation.grid.daily_cases import CONTROLLED_PU, EXACT_PU
from validation.grid.engine_cases import ON_OPENDSS
from validation.peers.opendss import in_own_process
from validation.peers.replay import replay
from validation.program import EXAMPLES, Gridloom, write_scenario

DRAWS = 10
HUNTING = "Max Control Iterations Exceeded"
GRIDS = "native", "opendss"
SWINGING = "ieee37 ieee123 neutral-earth lv342-network ieee30-meshed epri-ckt5 ieee8500"


def assert_verified(gridloom: Gridloom, scenario: Path, limit_pu: float = EXACT_PU) -> None:
    options = ["--json", "--only", "opendss", "--tolerance", str(limit_pu)]
    found = json.loads(gridloom.call("verify", scenario, *options).stdout)["grid"]
    assert "reason" not in found and found["status"] == "agrees", found
    voltages, figures = found["voltages"], {it["name"]: it for it in found["figures"]}
    taps = figures["tap_operations"]["peer"]
    print(f"{voltages['largest_pu']:.1e} pu, {voltages['states']} states, {taps:.0f} taps")


@pytest.mark.parametrize(
    "example, network",
    [
        ("ieee13", "packet"),
        pytest.param("ieee13", "ns3", marks=pytest.mark.slow(60)),
        ("ieee34", "packet"),
    ],
)
def test_pair(gridloom, example, network):
    scenario = EXAMPLES / f"demand-response/{example}-mesh.toml"
    nodes = scenarios.facts_of(scenario.with_name(f"{example}.dss")).nodes
    deeds, rows = [], []
    for grid in GRIDS:
        keys = [f"grid.engine={grid}", f"network.engine={network}", "record.every=change"]
        keys.append(f"record.voltages={json.dumps(nodes)}")
        results = gridloom.run(scenario, *(f"--set={key}" for key in keys))
        engines = results.json("timing")["engines"]
        assert [engines["grid"]["name"], engines["network"]["name"]] == [grid, network]
        actions = results.table("actions")
        deeds.append([(it["time_s"], it["device"], it["quantity"]) for it in actions])
        rows.append(results.table("grid"))
    assert deeds[0] and deeds[0] == deeds[1]
    assert [row["time_s"] for row in rows[0]] == [row["time_s"] for row in rows[1]]
    columns = [f"v_pu:{node}" for node in nodes]
    largest = max(abs(float(a[k]) - float(b[k])) for a, b in zip(*rows) for k in columns)
    print(f"{largest:.1e} pu, {len(rows[0])} states, {len(deeds[0])} actions")
    assert largest <= EXACT_PU


@pytest.mark.slow(40)
def test_both_peers(gridloom):
    said = gridloom.call("verify", EXAMPLES / "demand-response/ieee13-mesh.toml", "--seeds", "2")
    assert "Grid: agrees with OpenDSS" in said.stdout
    assert "Network: agrees with ns-3" in said.stdout


@pytest.mark.parametrize(
    "name",
    [
        "demand-response/ieee13-gusts",
        "demand-response/ieee34-gusts",
        "ev-charging/control",
        "negotiation/feeder",
        "outage-cascade/battery",
        "voltage-attack/control",
    ],
)
def test_example(gridloom, name):
    assert_verified(gridloom, EXAMPLES / f"{name}.toml")


@pytest.mark.parametrize(
    "controls, shapes",
    [("timed", "daily"), ("static", "yearly"), ("off", "duty"), ("timed", "none")],
)
def test_everything(gridloom, controls, shapes):
    assert_verified(gridloom, engine_cases.write_everything(gridloom.folder, controls, shapes))


@pytest.mark.parametrize("controls", ["timed", "off"])
def test_outage(gridloom, controls):
    assert_verified(gridloom, engine_cases.write_outage(gridloom.folder, controls), CONTROLLED_PU)


@pytest.mark.parametrize(
    "write",
    [
        engine_cases.write_pending,
        engine_cases.write_mixed,
        engine_cases.write_three_feeders,
        engine_cases.write_multiplied,
    ],
)
def test_study(gridloom, write):
    assert_verified(gridloom, write(gridloom.folder))


@pytest.mark.parametrize("name", SWINGING.split())
def test_swinging(gridloom, name):
    """A feeder of the corpus with timed controls, while all its loads swing."""
    profile = {"values": [1, 0.6, 0.85], "every": "200s"}
    loads = {"device": "load.*", "relative": True, "profile": profile}
    grid = {"feeder": corpus.master(name), "profile": [loads]}
    assert_verified(gridloom, write_scenario(gridloom.folder, 600, grid=grid))


@pytest.mark.parametrize(
    "name", ["ieee34", "ieee34-timed", "storage", "fleet-single", "fleet-schedule", "fleet-time"]
)
def test_day(gridloom, name):
    case = daily_cases.CASES[name]
    base = corpus.master(case.feeder)
    feeder = scenarios.write_day(gridloom.folder, base, scenarios.facts_of(base), case.added)
    grid = {"feeder": feeder, "controls": case.controls, "tolerance": 1e-9}
    assert_verified(gridloom, write_scenario(gridloom.folder, 86_400, grid=grid), case.limit_pu)


@pytest.mark.parametrize(
    "name, limit_pu", [("volt-var-daily", CONTROLLED_PU), ("wind-duty", EXACT_PU)]
)
def test_own_day(gridloom, name, limit_pu):
    grid = {"feeder": corpus.master(name), "shapes": "daily"}
    assert_verified(gridloom, write_scenario(gridloom.folder, 86_400, grid=grid), limit_pu)


def write_utility(gridloom: Gridloom, auto: bool) -> Path:
    """Its loads are allocated and have grown, and some of them then get set-points."""
    feeder = gridloom.write("feeder.dss", utility.script(1, auto) + "set year=4\n")
    profile = {"values": [1, 0.6], "every": "30s"}
    loads = {"device": "load.b*_1", "relative": True, "profile": profile}
    return write_scenario(gridloom.folder, 60, grid={"feeder": feeder, "profile": [loads]})


def test_allocated(gridloom):
    assert_verified(gridloom, write_utility(gridloom, auto=False))


def test_autotransformer_is_refused(gridloom):
    said = gridloom.call("run", write_utility(gridloom, auto=True), ON_OPENDSS, status=2).stderr
    assert "autotrans.a" in said and "is an autotransformer" in said


# While a voltage is steady, OpenDSS's hysteresis goes by the sign of its rounding errors.
@pytest.mark.parametrize(
    "kind", [kind for kind in functions.KINDS if kind is not functions.Writer.hysteresis]
)
def test_function(gridloom, kind):
    """An hour of a feeder with one inverter function, option or command, and a set-point. A feeder
    whose controls hunt in OpenDSS itself is drawn again."""
    profile = {"values": [1, 0.6], "every": "450s"}
    loads = {"device": "load.end", "relative": True, "profile": profile}
    for draw in range(DRAWS):
        feeder = functions.write(kind, str(draw), gridloom.folder / str(draw))
        scenario = write_scenario(feeder.parent, 3600, grid={"feeder": feeder, "profile": [loads]})
        tried = gridloom.call("run", scenario, f"--out=out{draw}", ON_OPENDSS, status=None)
        if HUNTING not in tried.stderr:
            assert_verified(gridloom, scenario, CONTROLLED_PU)
            return
    pytest.fail(f"OpenDSS hunts in all of {DRAWS} draws")


def test_windows_names(gridloom):
    """A script, a list of names and a shape with accents, as Windows saves them."""
    script = f"""redirect "{EXAMPLES / "demand-response/ieee13.dss"}"
new line.ramal bus1=680 bus2=PRAÇA
new loadshape.verão npts=2 sinterval=20 mult=(file=verão.csv header=yes)
new pvsystem.SÃO bus1=praça kv=4.16 pmpp=300 kva=400 daily=verão
new xycurve.vv npts=2 xarray=[0.9 1.1] yarray=[0.5 -0.5]
new invcontrol.i derlist=(file=names.txt) mode=voltvar vvc_curve1=vv deltaq_factor=0.3
calcvoltagebases
"""
    files = {"feeder.dss": script, "names.txt": "pvsystem.são\n", "verão.csv": "fração\n0.5\n1.0\n"}
    for name, text in files.items():
        (gridloom.folder / name).write_text(text, encoding="cp1252")
    grid = {"feeder": gridloom.folder / "feeder.dss"}
    assert_verified(gridloom, write_scenario(gridloom.folder, 60, grid=grid), CONTROLLED_PU)


@pytest.mark.parametrize("copies", [1, 2])
def test_shares(gridloom, copies):
    """Devices on drawn shares of IEEE 123's loads, among them loads that start at 0 kW."""

    def beside(pattern, share, power, **keys):
        return [{"name": "x{}", "beside": f"*/{pattern}", "share": share, "power": power, **keys}]

    def hourly(*values):
        return {"values": list(values), "every": "1h"}

    grid = {
        "feeders": [{"name": f"f{{1..{copies}}}", "feeder": corpus.master("ieee123")}],
        "load": beside("load.s*", 0.3, "0kW", power_factor=0.9),
        "pv": beside("load.s*", 0.6, "120%", rating="110%", irradiance=hourly(0.2, 1, 0.5)),
        "storage": beside("pvsystem.*", 0.5, "50%", capacity="2h"),
        "ev": beside("load.s*", 0.2, "25%", arrival="1h", departure="9h", energy="1h"),
        "profile": [
            {"device": "*/load.x*", "profile": hourly(0, 5, 0)},
            {"device": "*/storage.*", "relative": True, "profile": hourly(0.5, -0.5, 0)},
        ],
    }
    assert_verified(gridloom, write_scenario(gridloom.folder, 3 * 3600, grid=grid))


def test_replayed(gridloom):
    feeder = corpus.master("ieee123")
    facts = scenarios.facts_of(feeder)
    scenario = scenarios.write_dispatch(gridloom.folder, feeder, facts, 300, 0.1)
    print(in_own_process(replay, feeder, gridloom.run(scenario, ON_OPENDSS)))
