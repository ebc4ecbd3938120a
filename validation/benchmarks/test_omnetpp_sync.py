"""What the coupling to OMNeT++ costs: one synchronisation, and whole runs beside its own time.

Run it in a shell that has sourced the `setenv` of OMNeT++ and of INET.
"""

from pathlib import Path

import pytest

from validation.benchmarks.catalogue import OMNETPP_RUNS, OMNETPP_SYNC
from validation.benchmarks.measure import cost
from validation.benchmarks.own_time import Comparison, compare
from validation.benchmarks.trial import measures
from validation.omnetpp.runs import needs_inet, needs_omnetpp
from validation.program import PROGRAM

pytestmark = needs_omnetpp

# One datagram in flight at a time, so that OMNeT++ has little to do between round trips.
PING = """
duration = "100s"
record = { report = false, messages = false }
traffic = [{ name = "p", from = "client1", to = "router", size = 100, reply = 100, every = "4ms" }]

[network]
engine = "omnetpp"
omnetpp = { ini = "plain/omnetpp.ini" }
node = [{ name = "client1" }, { name = "router" }]
"""
# Notes the folder and the arguments that gridloom starts OMNeT++ with.
SPY = """#!/bin/sh
printf '%s\\n' "$PWD" "$@" > "$0.args"
exec opp_run_release "$@"
"""
LONGER = ["agents.negotiation.threshold=5kW", "duration=5s"]


def beside_own_time(scenario: Path, changes: list[str]) -> Comparison:
    spy = scenario.with_name("spy")
    spy.write_text(SPY)
    spy.chmod(0o755)
    cost([PROGRAM, "check", "--run-code", scenario, f"--set=network.omnetpp.program={spy}"])
    folder, *args = spy.with_suffix(".args").read_text().splitlines()
    alone = ["env", "-C", folder, "opp_run_release", *args]
    return compare(scenario, changes, alone)


@measures(OMNETPP_SYNC)
def test_synchronisation(gridloom, trial):
    gridloom.call("new", "omnetpp", gridloom.folder)
    trial.report(each_s=beside_own_time(gridloom.write("ping.toml", PING), []).seconds_a_trip)


@measures(OMNETPP_RUNS)
def test_negotiation(gridloom, trial):
    name, threshold = trial.case.split(" at ")
    if name.startswith("inet") and needs_inet.args[0]:
        pytest.skip(needs_inet.kwargs["reason"])
    gridloom.call("new", "omnetpp", gridloom.folder)
    found = beside_own_time(gridloom.folder / f"{name}.toml", LONGER if threshold == "5kW" else [])
    trial.report(coupled_s=found.coupled_s, own_s=found.own_s)
