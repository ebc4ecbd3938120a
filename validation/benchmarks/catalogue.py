"""Every benchmark, in the order of the pages: its cases, its targets and its method in words."""

import tomllib
from collections.abc import Sequence

from validation.benchmarks import city_scenarios
from validation.benchmarks.benchmark import (
    Benchmark,
    Bound,
    Figure,
    Section,
    Values,
    amount,
    quotient,
)
from validation.benchmarks.features import FEATURES
from validation.network import references

NAMES = {
    "ieee13": "IEEE 13",
    "ieee34": "IEEE 34",
    "ieee123": "IEEE 123",
    "ieee8500": "IEEE 8500",
    "european-lv": "European LV",
    "epri-ckt24": "EPRI ckt24",
    "iec104": "IEC 104",
    "dnp3": "DNP3",
    "modbus": "Modbus",
    "wisun": "Wi-SUN",
    "lorawan": "LoRaWAN",
    "plc": "G3-PLC",
    "10k": "10,000 customers",
    "100k": "100,000 customers",
    "million": "1,000,000 customers",
}
"""How the pages call the cases whose names are keys."""

SPEED_UP = quotient("theirs_s", "ours_s")


def beside(
    peer: str,
    name: str,
    title: str,
    floors: dict[str, float],
    *more: Figure,
    note: str = "",
) -> Benchmark:
    """Its test reports `ours_s` and `theirs_s`."""
    figures = [
        Figure(peer, "s", "theirs_s"),
        Figure("gridloom", "s", "ours_s"),
        Figure("Ratio", "x", SPEED_UP, at_least=floors),
        *more,
    ]
    return Benchmark(name, title, list(floors), figures, peers=[peer], note=note)


def cpu(at_most: Bound = None) -> Figure:
    return Figure("CPU", "s", "cpu_s", at_most=at_most, headline=True)


def memory(at_most: Bound = None) -> Figure:
    return Figure("Memory", "MB", "megabytes", at_most=at_most)


def tenfold(at_most: float) -> list[Figure]:
    return [
        Figure("Usual size", "s", "usual_s"),
        Figure("Ten times that", "s", "tenfold_s"),
        Figure("Time", "x", quotient("tenfold_s", "usual_s"), at_most=at_most),
    ]


AT_DEFAULT = Figure("At 1e-4", "x", quotient("loose_s", "ours_s"))
SET_POINTS = beside(
    "OpenDSS",
    "set-points",
    "20,000 set-points",
    {"ieee13": 12, "ieee123": 20, "european-lv": 40, "epri-ckt24": 50, "ieee8500": 50},
    Figure("At 1e-4, estimated", "x", lambda it: SPEED_UP(it) / it["gain"]),
    note="Each crosses a network and moves one load; 20 voltages are recorded, and there is no "
    "report. A run of 2,000 is checked against OpenDSS, and shows what that gains at its own "
    "default of 1e-4 pu. The estimate divides by this gain.",
)
DAY = beside(
    "OpenDSS",
    "day",
    "A day in which every load changes each minute",
    {"epri-ckt24": 8, "ieee8500": 8},
    AT_DEFAULT,
    note="Controls are on. At 1e-4, OpenDSS stops at its own default tolerance.",
)
SWITCHING = beside(
    "OpenDSS",
    "switching",
    "Open and close 300 different lines",
    {"ieee8500": 10},
    note="The losses and 20 voltages of every state are checked against OpenDSS.",
)
READ = beside(
    "OpenDSS",
    "read",
    "Read a script and solve it",
    {"ieee123": 3, "european-lv": 3, "epri-ckt24": 8, "ieee8500": 8},
    AT_DEFAULT,
    note="Both solve to 1e-9 pu. On IEEE 123, starting the process takes most of the allowed time.",
)
FAULT_STUDY = beside("OpenDSS", "fault-study", "A fault study of every bus", {"ieee8500": 20})
SEQUENCE = beside(
    "OpenDSS",
    "sequence",
    "A protection sequence",
    {"ieee8500": 10},
    note="The mean of 200 lasting faults at random buses, with a relay, a recloser and a fuse. "
    "OpenDSS is driven from event to event, for the first 20.",
)
PYTHON_ROUND = beside(
    "OpenDSS",
    "python-round",
    "Set, solve and read from Python",
    {f"{reads} at {pu}": 4 for reads in ("one voltage", "all voltages") for pu in ("1e-6", "1e-4")},
    note="One round on IEEE 123, beside opendssdirect.py at equal tolerance. Set-up is not timed.",
)
MESHES = beside(
    "pandapower",
    "meshes",
    "Read and solve a mesh, beside pandapower's `from_json` and `runpp`",
    {"case6470rte": 4, "case9241pegase": 4},
)


def medium(case: str) -> str:
    network = tomllib.loads((references.CASES / f"{case}.toml").read_text())["network"]
    cells = [cell["technology"] for cell in network.get("cell", [])]
    return str(cells[0]) if cells else "wifi" if "wifi" in network else "wired"


def network_cases(name: str, title: str, floor: float, optimised: float) -> Benchmark:
    """`optimised` is the most that ns-3 gains as one program, with -O3 and no logging."""
    floors = {case: floor for case in references.names() if medium(case) == name}
    estimate = Figure("Optimised", "x", lambda it: SPEED_UP(it) / optimised, headline=True)
    return beside("ns-3", name, title, floors, estimate)


NETWORK_CASES = [
    network_cases("wired", "Wired links and TCP", 40, 2.2),
    network_cases("wifi", "Wi-Fi and meshes", 100, 1.7),
    network_cases("lte", "LTE", 200, 1.6),
    network_cases("wimax", "WiMAX", 200, 1.2),
]
LR_WPAN = beside("ns-3", "lr-wpan", "802.15.4", {"100 nodes for ten minutes": 200})

LOOP_FLOORS = {"ieee34": 80, "ieee8500": 25}
CLOSED_LOOP = Benchmark(
    "closed-loop",
    "Set-points across a Wi-Fi mesh",
    list(LOOP_FLOORS),
    [
        Figure("ns-3", "s", "ns3_s"),
        Figure("OpenDSS", "s", "opendss_s"),
        Figure("gridloom", "s", "ours_s"),
        Figure(
            "Ratio",
            "x",
            lambda it: (it["ns3_s"] + it["opendss_s"]) / it["ours_s"],
            at_least=LOOP_FLOORS,
        ),
    ],
    peers=["ns-3", "OpenDSS"],
    note="2,013 set-points cross the `mesh-34-poll` network beside its polls. "
    "The same runs are checked against both peers.",
    apart=True,
)

DIESEL = beside(
    "ANDES",
    "andes",
    "A minute of a diesel's island, beside ANDES at 10 ms",
    {"diesel-step": 100},
    note="A load steps every 3 s. The run is checked against the peer and the reference model.",
)
DROOP = beside(
    "GridLAB-D",
    "gridlabd",
    "The same with unbalanced droop inverters, beside GridLAB-D at 1 ms",
    {"droop-unbalanced": 100},
)
SWINGING = Benchmark(
    "swinging",
    "IEEE 8500 with 100 swinging units, beside real time",
    ["ieee8500"],
    [
        Figure("Simulated", "s", "theirs_s"),
        Figure("gridloom", "s", "ours_s"),
        Figure("Ratio", "x", SPEED_UP, at_least=10),
    ],
    note="The source's voltage steps every second.",
)


def dynamic_day(name: str, title: str, note: str) -> Benchmark:
    figures = [
        Figure("Quasi-static", "s", "static_s"),
        Figure("With dynamics", "s", "dynamic_s"),
        Figure("Steps", "", "steps"),
        Figure("Cost", "x", quotient("dynamic_s", "static_s"), at_most=2),
    ]
    return Benchmark(name, title, ["ieee123", "ieee8500"], figures, note=note)


DYNAMIC_DAY = dynamic_day(
    "dynamic-day",
    "What 20 units add to a quasi-static day",
    "The shapes have steps of a minute. A day with no steps [sleeps](dynamics.md#rest) throughout.",
)
NO_DROOP_DAY = dynamic_day(
    "no-droop-day",
    "The same with `voltage_droop = 0`",
    "Such a machine holds its bus against every change of the feeder.",
)


def ring(name: str, title: str, floor: Bound) -> Benchmark:
    figures = [
        Figure("mosaik, messages a second", "", "theirs"),
        Figure("gridloom", "", "ours"),
        Figure("Ratio", "x", quotient("ours", "theirs"), at_least=floor),
    ]
    return Benchmark(name, title, ["50 agents", "1000 agents"], figures, peers=["mosaik"])


RUST_RING = ring("rust-ring", "Rust agents", 30)
PYTHON_RING = ring("python-ring", "Python agents", 2)
GROUP_RING = ring("group-ring", "One Python [group](python-groups.md)", {"1000 agents": 15})

CITY = Benchmark(
    "city",
    "An hour",
    ["10k", "100k", "million"],
    [
        cpu({"100k": 25}),
        Figure("Wall time", "s", "wall_s", at_most={"million": 240}),
        memory({"100k": 800, "million": 8000}),
        Figure("Messages", "", "messages"),
    ],
    note="Feeders of 400 customers lie under LTE cells. Each customer sends a reading a minute "
    "and gets four set-points. Every default table and the report are written.",
    apart=True,
)
FIELD_DAY = Benchmark(
    "field-day",
    "A day of 50,000 meters on Wi-SUN, LoRaWAN or G3-PLC",
    ["wisun", "lorawan", "plc"],
    [cpu(30), memory(), Figure("Delivered", "%", "delivered")],
    note="Each reports every 15 minutes. The time includes the feeders and the report.",
)
EV_DAY = Benchmark(
    "ev-day",
    "A day of EV control",
    ["1,000 chargers"],
    [cpu(2), Figure("Messages", "", "messages")],
    apart=True,
)
CENTURY = Benchmark(
    "century",
    "100 years of faults and restoration on IEEE 8500",
    ["ieee8500"],
    [cpu(60), Figure("Faults", "", "faults"), Figure("Switches", "", "switches")],
    note="Lines fail 0.2 times a kilometre and year. The time includes the report.",
)

MORE_CUSTOMERS = Benchmark(
    "more-customers",
    "Ten times the profile columns, idle chargers, or agents that read and then set",
    ["profile columns", "idle chargers", "agents that read and then set"],
    tenfold(15),
    note="The usual size is 100 customers, or 1,000 with agents. "
    "These are in Python, whose start is not timed.",
)
MORE_METERS = Benchmark(
    "more-meters",
    "Ten times the meters, with faults and attacks",
    ["Wi-Fi on one channel", *city_scenarios.GROWING, "a layout and tables for each feeder"],
    [*tenfold(20), memory(1000)],
    note="The usual size is 5,000 meters, or 1,000 on one channel. The density stays the same.",
)
WEEK = Benchmark(
    "week",
    "The memory of a simulated week over a day's",
    [*city_scenarios.LASTING, "a metered feeder"],
    [
        Figure("A day", "MB", "day_megabytes"),
        Figure("A week", "MB", "week_megabytes"),
        Figure("Ratio", "x", quotient("week_megabytes", "day_megabytes"), at_most=1.1),
    ],
)

WAYS = {
    "check": "`check`",
    "run": "`run`",
    "report": "with report",
    "sweep": "sweep",
    "rust": "Rust",
    "python": "Python",
    "opendss": "on OpenDSS",
    "ns3": "on ns-3",
}


def way(name: str, cases: Sequence[str]) -> Figure:
    """The growth of the time through one interface, over the growth of the job."""
    usual, large = f"{name}_usual_s", f"{name}_tenfold_s"

    def excess(it: Values) -> float:
        # Checking reads the input and simulates nothing.
        return it[large] / it[usual] / (10 if name == "check" else it["job"])

    def cell(it: Values) -> str:
        return f"{it[usual] * 1e3:,.0f} → {it[large] * 1e3:,.0f}"

    return Figure(WAYS[name], "x", excess, at_most=1.5, only=cases, cell=cell)


FEATURE_GROWTH = Benchmark(
    "features",
    "Every feature through every interface: time's growth over the job's",
    list(FEATURES),
    [
        Figure("Usual size", "", "size"),
        Figure("Job grows", "x", "job", cell=lambda it: amount(round(it["job"]), "x")),
        *(way(name, [key for key, it in FEATURES.items() if name in it.ways]) for name in WAYS),
    ],
    peers=["ns-3", "OpenDSS"],
    note="A name ends with what the size counts. Each cell is CPU milliseconds at the usual size, "
    "then at ten times that, on inputs drawn afresh; `figures.json` has the seed, for `--seeds`. "
    "A sweep's time is for one run. Rust keeps no tables; Python keeps them in memory, and its "
    "import is not timed.\n\nThe job grows with the size or with the run's work, whichever grows "
    "more. The work is the count of events. For voltage control, reliability, dynamics and the "
    "notebooks it is solves times the feeder's size. For negotiation and COHDA it is messages "
    "times members, since each message tells of the whole group. For AODV it is events "
    "times a radio's neighbours, since each of them handles a broadcast. "
    "The job of `check` is the size.",
)

SCADA = Benchmark(
    "scada",
    "IEC 104, DNP3 and Modbus",
    ["iec104", "dnp3", "modbus"],
    [
        Figure("Frames", "", "frames"),
        Figure("Capture", "MB", "capture_megabytes"),
        cpu(60),
        Figure("Memory over a week's", "x", quotient("megabytes", "week_megabytes"), at_most=1.1),
    ],
)
SWEEP = Benchmark(
    "sweep",
    "A sweep on two threads over one, in wall time",
    ["200 runs of the mesh example"],
    [
        Figure("One thread", "s", "one_s"),
        Figure("Two", "s", "two_s"),
        Figure("Ratio", "x", quotient("one_s", "two_s"), headline=True),
    ],
)
REPORT = Benchmark(
    "report",
    "Ten million messages with the report over without",
    ["with messages.csv", "without messages.csv"],
    [
        Figure("Without", "s", "without_s"),
        Figure("Time", "x", quotient("with_s", "without_s"), at_most=1.2),
        Figure("Size", "MB", "megabytes", at_most=15),
    ],
)


def synchronisation(peer: str, cases: Sequence[str], *more: Figure, note: str) -> Benchmark:
    figures = [Figure("Each", "s", "each_s", headline=True), *more]
    name = f"{peer.lower()}-sync"
    return Benchmark(name, f"A step with {peer}", cases, figures, peers=[peer], note=note)


def whole_runs(peer: str, cases: Sequence[str], note: str = "") -> Benchmark:
    figures = [
        Figure("Alone", "s", "own_s"),
        Figure("Coupled", "s", "coupled_s"),
        Figure(
            "Of the allowance",
            "%",
            lambda it: it["coupled_s"] / (1.5 * it["own_s"] + 0.2),
            at_most=1,
        ),
    ]
    note = (
        "The simulator's own time is that of the same adapter playing the recorded session back, "
        f"with no gridloom and no socket. {note}"
    )
    name = f"{peer.lower()}-runs"
    return Benchmark(name, f"Whole runs on {peer}", cases, figures, peers=[peer], note=note)


OPENDSS_SYNC = synchronisation(
    "OpenDSS",
    ["ieee13", "ieee123", "ieee8500"],
    Figure("OpenDSS alone", "s", "alone_s"),
    note="A set-point, a solve and its reading.",
)
NS3_SYNC = synchronisation("ns-3", ["ping"], note="A round trip, beyond ns-3's own time.")
OMNETPP_SYNC = synchronisation("OMNeT++", ["ping"], note="The same for OMNeT++.")
MOSAIK_SYNC = synchronisation(
    "mosaik",
    [
        *(
            f"mosaik steps {role} {how}"
            for how in ("in its process", "over a socket")
            for role in ("network", "grid", "echo")
        ),
        "gridloom steps echo over a socket",
    ],
    note="A `step` and its `get_data`; under mosaik, also a step of the source. `network` and "
    "`grid` are gridloom's, and `echo` is a Python simulator that only passes its input on.",
)
HELICS_SYNC = synchronisation(
    "HELICS",
    ["global", "distributed"],
    Figure("A bare C federate", "s", "alone_s"),
    note="A time grant over ZeroMQ, with each kind of timing. Only one federate and its broker "
    "are counted.",
)
NS3_RUNS = whole_runs(
    "ns-3", ["negotiation/lte", "negotiation/lte-cut", "demand-response/ieee13-mesh"]
)
OMNETPP_RUNS = whole_runs(
    "OMNeT++",
    [
        f"{name} at {threshold}"
        for name in ("plain", "plain-cut", "inet-udp", "inet-tcp", "inet-cut")
        for threshold in ("700W", "5kW")
    ],
    "An INET that is built without optimisation makes its rows lenient.",
)

SECTIONS = [
    Section(
        "A closed loop, beside ns-3 plus OpenDSS",
        "gridloom writes every table and the report; the peers run apart, and pay nothing for "
        "coupling.",
        [CLOSED_LOOP],
    ),
    Section(
        "The grid, beside OpenDSS",
        "The peer's time is reading and solving alone, at equal tolerance, on feeders from "
        "IEEE 13 to IEEE 8500.",
        [SET_POINTS, DAY, SWITCHING, READ, FAULT_STUDY, SEQUENCE, PYTHON_ROUND, MESHES],
    ),
    Section(
        "The network, beside ns-3",
        "Both times are the whole process, and gridloom writes no report or message file; "
        '"optimised" is an estimate against [an ns-3 built for speed]'
        "(validation/networks.md#how-ns-3-was-set-up). The misses are runs so short that "
        "starting decides them, or have few nodes, where ns-3 is at its cheapest.",
        [*NETWORK_CASES, LR_WPAN],
    ),
    Section(
        "Dynamics",
        "A peer's time is its integration alone; gridloom runs at its default tolerance, with no "
        "report.",
        [DIESEL, DROOP, SWINGING, DYNAMIC_DAY, NO_DROOP_DAY],
    ),
    Section(
        "Agents, beside mosaik",
        "50 or 1,000 agents on a ring send to both neighbours; mosaik has them in one simulator, "
        "its best layout, and set-up is not timed.",
        [RUST_RING, PYTHON_RING, GROUP_RING],
    ),
    Section(
        "A city",
        "In the hour, each customer has a meter and takes set-points over LTE, on generated "
        "feeders.",
        [CITY, FIELD_DAY, EV_DAY, CENTURY],
    ),
    Section(
        "Growth",
        "Each study is run at two sizes.",
        [MORE_CUSTOMERS, MORE_METERS, FEATURE_GROWTH, WEEK],
    ),
    Section(
        "A SCADA data set",
        "Ten outstations are read whole every 10 s for 35 days, with the capture, its labels and "
        "every table.",
        [SCADA],
    ),
    Section(
        "Bridges",
        "A step counts both programs; a whole run is allowed 1.5 times the simulator's own time "
        "plus 0.2 s.",
        [OPENDSS_SYNC, NS3_SYNC, OMNETPP_SYNC, MOSAIK_SYNC, HELICS_SYNC, NS3_RUNS, OMNETPP_RUNS],
    ),
    Section(
        "Sweeps and the report",
        "[The OOCoSim study](validation/oocosim.md) has its own times.",
        [SWEEP, REPORT],
    ),
]
