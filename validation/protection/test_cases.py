"""The 27 protection cases and the fault studies, against stored answers and live OpenDSS."""

import csv
import io
from itertools import groupby

import pytest

from validation.peers import opendss_protection as peer
from validation.peers.opendss import in_own_process
from validation.program import read_rows
from validation.protection import scenarios
from validation.protection.scenarios import FOLDER, NAMES, rows_of

COLUMNS = ["all_amps", "earth_amps", "next_amps"]


def assert_same_sequence(ours, theirs):
    """The order within one instant is free. Gives the worst share of the time's tolerance."""

    def by_instant(events):
        groups = groupby(events, key=lambda event: round(event[0], 6))
        return [event for _, group in groups for event in sorted(group, key=lambda it: it[1:])]

    ours, theirs = by_instant(ours), by_instant(theirs)
    assert [event[1:] for event in ours] == [event[1:] for event in theirs]
    shares = [
        abs(own - at) / (5e-4 * (at - theirs[0][0]) + 1e-6)
        for (own, *_), (at, *_) in zip(ours, theirs, strict=True)
    ]
    assert max(shares) <= 1, (ours, theirs)
    return max(shares)


def events(rows):
    return [(float(row["time_s"]), row["device"], row["action"]) for row in rows]


def stored_events(name):
    return events(row for row in rows_of("events", name) if row["timing"] == "integrating")


@pytest.mark.parametrize("name", NAMES)
def test_sequence(gridloom, name):
    results = gridloom.run(scenarios.write(scenarios.read_case(name, gridloom.folder)))
    share = assert_same_sequence(events(results.table("protection")), stored_events(name))
    print(f"{share:.1e} of the tolerance in time")


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("8500")])
def test_stored_sequence_is_the_peers(tmp_path, name):
    live = in_own_process(peer.sequence, scenarios.read_case(name, tmp_path))
    assert_same_sequence(live, stored_events(name))


@pytest.mark.parametrize("name", NAMES)
def test_currents(gridloom, name):
    case, rows = scenarios.read_case(name, gridloom.folder), rows_of("currents", name)
    fault = case.faults["fault.f1"]
    nodes = [f"{fault['bus']}.{row['node']}" for row in rows if row["device"] == "fault.f1"]
    values = [f"{it}:{row['device']}.{row['node']}" for row in rows for it in ("amps", "amps_deg")]
    values += [f"v_volts:bus.{node}" for node in nodes]
    record = {"report": False, "values": values, "every": "100ms"}
    results = gridloom.run(scenarios.write(case, record=record, duration="101ms"))
    (ours,) = (row for row in results.table("grid") if float(row["time_s"]) == 0.1)
    worst = 0.0
    for row in rows:
        amps, target = float(row["amps"]), f"{row['device']}.{row['node']}"
        turn = (float(ours[f"amps_deg:{target}"]) - float(row["amps_deg"]) + 180) % 360 - 180
        error = abs(complex(float(ours[f"amps:{target}"]) - amps, amps * turn / 57.3))
        worst = max(worst, error / (1e-4 * amps + 0.01))
    for node, row in zip(nodes, rows, strict=False):
        assert float(ours[f"v_volts:bus.{node}"]) == pytest.approx(float(row["v_volts"]), 1e-4)
    print(f"{worst:.1e} of the tolerance in current")
    assert worst <= 1


@pytest.mark.parametrize("name", [name for name in NAMES if not name.startswith("8500")])
def test_stored_currents_are_the_peers(tmp_path, name):
    live = in_own_process(peer.listed, peer.first_currents, scenarios.read_case(name, tmp_path))
    for theirs, stored in zip(live, rows_of("currents", name), strict=True):
        assert (theirs["device"], str(theirs["node"])) == (stored["device"], stored["node"])
        for column in ("amps", "v_volts"):
            assert float(theirs[column]) == pytest.approx(float(stored[column]), abs=2e-4)


def assert_same_study(gridloom, script, theirs):
    ours = csv.DictReader(io.StringIO(gridloom.call("faults", script).stdout))
    ours = {(row["bus"], row["node"]): row for row in ours}
    assert set(ours) == {(row["bus"], row["node"]) for row in theirs}
    worst = 0.0
    for row in theirs:
        own = ours[row["bus"], row["node"]]
        assert [own[it] == "" for it in COLUMNS] == [row[it] == "" for it in COLUMNS]
        for amps, other in ((float(row[it]), float(own[it])) for it in COLUMNS if row[it]):
            worst = max(worst, abs(other - amps) / (1e-4 * amps + 0.01))
    print(f"{len(theirs)} nodes, {worst:.1e} of the tolerance")
    assert worst <= 1


@pytest.mark.parametrize("name", ["ieee13", "ieee123"])
def test_stored_study(gridloom, name):
    script = scenarios.script(f"{name}.dss", gridloom.folder)
    assert_same_study(gridloom, script, read_rows(FOLDER / f"study-{name}.tsv"))


@pytest.mark.parametrize("name", ["ieee8500", "two-ends"])
def test_live_study(gridloom, name):
    script = scenarios.script(f"{name}.dss", gridloom.folder)
    assert_same_study(gridloom, script, in_own_process(peer.listed, peer.study, script))
