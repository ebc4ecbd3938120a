"""A study that uses every kind of device, shape, controller and set-point, on both engines."""

from pathlib import Path
from typing import Any

from validation.program import ROOT, toml_value

IEEE13 = ROOT / "examples/demand-response/ieee13.dss"
ON_OPENDSS = "--set=grid.engine=opendss"

FEEDER = f"""redirect "{IEEE13}"
new loadshape.even npts=4 minterval=7 mult=[0.8 1 0.6 0.9] qmult=[0.7 1 0.5 1]
new loadshape.odd npts=3 sinterval=333.3 mult=[0.7 0.95 0.5]
new loadshape.ramp npts=4 interval=0 hour=[0.1 0.3 0.7 1.1] mult=[0.2 1 0.6 0.4]
new loadshape.kw npts=3 minterval=11 mult=[90 160 30] useactual=yes
new loadshape.level npts=2 minterval=13 mult=[1.01 0.995]
new loadshape.orders npts=4 minterval=9 mult=[0.8 -0.7 0 -0.3]
new tshape.heat npts=3 minterval=17 temp=[25 60 40]
new xycurve.derating npts=2 xarray=[0 100] yarray=[1.1 0.7]
batchedit load.67.* daily=even yearly=odd duty=ramp
edit load.634a daily=ramp duty=odd
edit load.645 daily=kw pf=0.9
edit load.611 daily=odd model=6 vminpu=0.8
edit vsource.source daily=level
new generator.g bus1=680 kv=4.16 kw=200 pf=0.95 daily=odd duty=even dutystart=0.2
new pvsystem.p bus1=675 kv=4.16 pmpp=300 kva=320 pf=0.97 daily=ramp tdaily=heat p-tcurve=derating
new storage.s bus1=633 kv=4.16 kwrated=150 kwhrated=20 %stored=60 dispmode=follow daily=orders
edit capacitor.675 numsteps=2 kvar=[300 300]
new capcontrol.v capacitor=675 element=line.692-675 type=voltage ptratio=20 on=118.5 off=122
~ delay=21
new capcontrol.t capacitor=611 element=line.684-611 type=time on=0.3 off=0.8 delay=4 delayoff=6
new swtcontrol.sw switchedobj=line.671-692 switchedterm=1 normal=closed
new fuse.f line.632-645 ratedcurrent=500
"""

STEPS = {"values": [0.2, 1, 0.5, 0.9], "every": "470s"}
ADDED = {
    "load": [{"name": "l", "bus": "680", "power": "80kW", "profile": STEPS}],
    "generator": [{"name": "h", "bus": "692", "power": "120kW", "power_factor": 0.9}],
    "wind": [
        {"name": "w", "bus": "671", "power": "200kW", "speed": {"values": [6, 9], "every": "900s"}}
    ],
    "pv": [{"name": "roof {}", "beside": "load.634*", "power": "30kW", "irradiance": STEPS}],
    "storage": [{"name": "b", "bus": "675", "power": "100kW", "capacity": "10kWh", "soc": 0.5}],
    "ev": [
        {
            "name": "car",
            "bus": "634.1",
            "power": "11kW",
            "arrival": "100s",
            "departure": "50min",
            "energy": "3kWh",
        }
    ],
    "switch": [{"name": "tie", "between": ["680", "675"]}],
}

SET_POINTS = [
    ("load.671", "kw", 700),
    ("load.671", "kvar", 100),
    ("load.675a", "curtailment", 0.4),
    ("load.645", "kw", 50),
    ("load.611", "kw", 60),
    ("load.646", "closed", 0),
    ("load.l", "enabled", 0),
    ("generator.g", "kw", 90),
    ("generator.g", "kvar", -50),
    ("generator.g", "closed", 0),
    ("generator.h", "curtailment", 0.5),
    ("generator.w", "kw", 20),
    ("pvsystem.p", "kw", 70),
    ("pvsystem.p", "kvar", 120),
    ("pvsystem.p", "irradiance", 1.1),
    ("pvsystem.p", "curtailment", 0.3),
    ("storage.s", "kw", -90),
    ("storage.s", "kvar", 40),
    ("storage.b", "kw", 100),
    ("storage.b", "kw", -80),
    ("vsource.source", "pu", 1.04),
    ("regcontrol.reg650a", "tap", 2),
    ("transformer.xfm1", "tap", 3),
    ("capacitor.675", "steps", 0),
    ("capacitor.675", "steps", 1),
    ("capacitor.611", "steps", 1),
    ("line.tie", "closed", 1),
    ("line.671-692", "closed", 0),
    ("line.632-633", "enabled", 0),
]


def write_everything(folder: Path, controls: str, shapes: str) -> Path:
    """Each set-point holds for 200 s, and overlaps the next. Then come two faults."""
    events: list[dict[str, Any]] = [
        {
            "at": f"{130 * turn + 17.123456789}s",
            "until": f"{130 * turn + 217}s",
            "set": {"device": device, "quantity": quantity, "value": value},
        }
        for turn, (device, quantity, value) in enumerate(SET_POINTS)
    ]
    events.append({"at": "4000s", "until": "4100s", "fault": "line.645-646"})
    events.append({"at": "4200s", "until": "4300s", "fault": "line.692-675"})
    (folder / "all.dss").write_text(FEEDER, encoding="utf-8")
    grid = {"feeder": "all.dss", "controls": controls, "shapes": shapes, **ADDED}
    grid["protection"] = "line.671-692"
    path = folder / "all.toml"
    lines = ['duration = "4500s"', f"grid = {toml_value(grid)}", f"event = {toml_value(events)}"]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def write_outage(folder: Path, controls: str) -> Path:
    """Regulators, a volt-var control and a store lose their supply for a while. With the controls
    off, the store must keep what its controller ordered in the first snapshot."""
    feeder = f"""redirect "{IEEE13}"
new pvsystem.p bus1=675 kv=4.16 pmpp=300 kva=400
new xycurve.vv npts=4 xarray=[0.5 0.95 1.05 1.5] yarray=[1 1 -1 -1]
new invcontrol.i mode=voltvar vvc_curve1=vv deltaq_factor=0.3 voltagechangetolerance=1e-5
new storage.s bus1=675 kv=4.16 kwrated=200 kwhrated=2000
"""
    if controls == "off":
        feeder += "new storagecontroller.c element=line.650r-632 monphase=avg kwtarget=3200\n"
    (folder / "outage.dss").write_text(feeder, encoding="utf-8")
    events = [
        {"at": "100s", "until": "200s", "open": "line.671-692"},
        {"at": "300s", "until": "400s", "open": "vsource.source"},
    ]
    path = folder / "outage.toml"
    grid = toml_value({"feeder": "outage.dss", "controls": controls})
    text = f'duration = "500s"\ngrid = {grid}\nevent = {toml_value(events)}\n'
    path.write_text(text, encoding="utf-8")
    return path


def write_three_feeders(folder: Path) -> Path:
    feeders = [
        {"name": "f{1..2}", "feeder": IEEE13},
        {"name": "g", "feeder": IEEE13.with_name("ieee34.dss")},
    ]
    loads = {"device": "*/load.*", "relative": True, "profile": STEPS}
    event = {"at": "600s", "until": "700s", "open": "f2/line.671-692"}
    path = folder / "feeders.toml"
    grid = toml_value({"feeders": feeders, "profile": [loads]})
    path.write_text(f'duration = "1h"\ngrid = {grid}\nevent = [{toml_value(event)}]\n', "utf-8")
    return path


def write_mixed(folder: Path) -> Path:
    """Shapes of all three kinds, with a bank and taps to settle on their first values."""
    feeder = f"""redirect "{IEEE13}"
new loadshape.day npts=4 minterval=2 mult=[0.9 0.3 0.6 0.2]
new loadshape.year npts=3 minterval=3 mult=[1 0.7 0.3]
new loadshape.cycle npts=2 sinterval=100 mult=[1 0.4]
batchedit load.6.* yearly=year
batchedit load.67.* daily=day
new pvsystem.p bus1=680 kv=4.16 pmpp=500 kva=500 duty=cycle
new generator.g bus1=633 kv=4.16 kw=200 daily=day duty=cycle dutystart=0.01
new capcontrol.c capacitor=675 element=line.692-675 type=current ctratio=1 on=150 off=110
"""
    (folder / "mixed.dss").write_text(feeder, encoding="utf-8")
    path = folder / "mixed.toml"
    path.write_text('duration = "900s"\ngrid.feeder = "mixed.dss"\n', encoding="utf-8")
    return path


def write_multiplied(folder: Path) -> Path:
    """Set-points and factors on loads that `loadmult` and growth scale, and a broken conductor."""
    feeder = f"""redirect "{IEEE13}"
edit load.675b model=6
set loadmult=0.6 %growth=5 year=4
"""
    (folder / "multiplied.dss").write_text(feeder, encoding="utf-8")
    factors = {"device": "load.634*", "relative": True, "profile": STEPS}
    orders = [("load.671", "kw", 900), ("load.675b", "kw", 100), ("load.675c", "kvar", 50)]
    events = [
        {"at": "60s", "until": "300s", "set": {"device": device, "quantity": name, "value": value}}
        for device, name, value in orders
    ]
    events.append({"at": "400s", "until": "500s", "open": "line.692-675.2"})
    grid = toml_value({"feeder": "multiplied.dss", "profile": [factors]})
    path = folder / "multiplied.toml"
    path.write_text(f'duration = "900s"\ngrid = {grid}\nevent = {toml_value(events)}\n', "utf-8")
    return path


def write_pending(folder: Path) -> Path:
    """The script's own mode leaves a tap change and a switching queued after the first snapshot."""
    feeder = f"""redirect "{IEEE13}"
set controlmode=time
new capcontrol.c capacitor=675 element=line.692-675 type=voltage ptratio=20 on=100 off=105 delay=21
edit vsource.source pu=0.97
"""
    (folder / "pending.dss").write_text(feeder, encoding="utf-8")
    path = folder / "pending.toml"
    grid = toml_value({"feeder": "pending.dss", "initial_controls": "snapshot"})
    path.write_text(f'duration = "120s"\ngrid = {grid}\n', encoding="utf-8")
    return path
