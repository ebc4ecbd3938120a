"""What the coupling to ns-3 costs: one synchronisation, and whole runs beside ns-3's own time."""

import pytest

from validation.benchmarks.catalogue import NS3_RUNS, NS3_SYNC
from validation.benchmarks.measure import cost
from validation.benchmarks.own_time import compare
from validation.benchmarks.trial import measures
from validation.program import EXAMPLES, PROGRAM, Gridloom

NS3 = ["network.engine=ns3"]
LTE = [*NS3, "network.cell.request_period=1ms"]
# One datagram in flight at a time on one link, so that ns-3 has little to do between round trips.
PING = """
duration = "100s"
record = { report = false, messages = false }
traffic = [{ name = "ping", from = "a", to = "b", size = 100, reply = 100, every = "4ms" }]

[network]
node = [{ name = "a" }, { name = "b" }]
link = [{ between = ["a", "b"], rate = "1Gbps", delay = "1ms" }]
"""


@pytest.fixture(scope="module")
def adapter(tmp_path_factory):
    """The program. In a cache of its own, it is the only one."""
    gridloom = Gridloom(tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(gridloom.folder))
        cost([PROGRAM, "check", gridloom.write("ping.toml", PING), "--set", *NS3])
        (program,) = gridloom.folder.glob("gridloom/ns3-*/adapter")
        yield program


@measures(NS3_SYNC)
def test_synchronisation(gridloom, adapter, trial):
    trial.report(each_s=compare(gridloom.write("ping.toml", PING), NS3, [adapter]).seconds_a_trip)


@measures(NS3_RUNS)
def test_whole_run(adapter, trial):
    changes = LTE if "lte" in trial.case else NS3
    found = compare(EXAMPLES / f"{trial.case}.toml", changes, [adapter])
    trial.report(coupled_s=found.coupled_s, own_s=found.own_s)
