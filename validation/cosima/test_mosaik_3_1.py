"""Run worlds like cosima's on mosaik 3.1, with gridloom started by `cmd`.

On the star a message takes less than a tick, and its answer leaves a tick after it arrives. So each
greeting begins a chain that sends at every second tick.
"""

import os
import subprocess
import sys
from types import SimpleNamespace

import mosaik
import pytest

from validation.cosima import world
from validation.program import PROGRAM, ROOT, TIMEOUT_S

PAGE = ROOT / "docs/bridges/from-cosima.md"
BOTH_WIRINGS = pytest.mark.parametrize("has_endpoints", [False, True], ids=["model", "endpoints"])


def change(kind, tick, node):
    return {"msg_type": kind, "msg_id": f"change{tick}", "sim_time": tick, "change_module": node}


def attack(kind, start, stop, probability=1.0):
    order = {"msg_type": kind, "msg_id": "Attack_0", "attacked_module": "client1"}
    return order | {"sim_time": start, "stop": stop, "attack_probability": probability}


def events(outcome):
    rows = outcome.results.table("events")
    return [(round(float(row["time_s"]) * 1000), row["kind"], row["change"]) for row in rows]


def test_this_is_the_mosaik_that_cosima_pins():
    assert mosaik.__version__ == "3.1.0"


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        # Nine chains send at the 100 odd ticks, and nine at the 99 even ones.
        ({"clients": 10, "until": 200, "openers": 2}, 9 * 100 + 9 * 99),
        # These two counts are in cosima's tests, from its runs on OMNeT++.
        ({"clients": 40, "until": 142}, 2769),
        ({"clients": 10, "until": 200, "openers": 2, "orders": [change(0, 2, "client1")]}, 811),
    ],
    ids=["ten clients", "forty clients", "a disconnected client"],
)
@BOTH_WIRINGS
def test_the_count_of_messages(tmp_path, case, expected, has_endpoints):
    sent = world.run(tmp_path, has_endpoints=has_endpoints, **case).sent()
    print(f"{sent} messages of {expected}")
    assert sent == expected


@BOTH_WIRINGS
def test_a_message_has_what_the_collector_reads(tmp_path, has_endpoints):
    arrivals = world.run(tmp_path, 2, 7, has_endpoints=has_endpoints).arrivals
    told = [(tick, it["creation_time"], it["sim_time"], it["steps"]) for tick, it in arrivals]
    # The network steps at every tick from 1 on.
    assert told == [(2, 1, 2, 2), (4, 3, 4, 4), (6, 5, 6, 6)]
    assert [it["msg_id"] for _, it in arrivals] == ["client0_1_0", "client1_3_0", "client0_5_0"]


def test_without_the_network_a_message_arrives_at_its_own_tick(tmp_path):
    arrivals = world.run(tmp_path, 2, 5, use_communication_simulation=False).arrivals
    assert [tick for tick, _ in arrivals] == [1, 2, 3, 4]


@pytest.mark.parametrize("look_ahead", [False, True])
def test_a_message_leaves_at_its_own_later_time(tmp_path, look_ahead):
    outcome = world.run(tmp_path, 2, 30, postdates=10, look_ahead=look_ahead)
    assert [tick for tick, _ in outcome.arrivals] == [12, 24]


@BOTH_WIRINGS
@pytest.mark.parametrize("look_ahead", [False, True])
def test_orders_wait_for_their_ticks_and_are_confirmed(tmp_path, has_endpoints, look_ahead):
    orders = [change(1, 50, "client5"), change(0, 20, "client5")]
    options = {"has_endpoints": has_endpoints, "look_ahead": look_ahead}
    outcome = world.run(tmp_path, 2, 100, orders=orders, **options)
    assert events(outcome) == [(20, "disconnect", "begin"), (50, "disconnect", "end")]
    done = {"connection_change_successful": True}
    assert outcome.confirmations == [(20, orders[1] | done), (50, orders[0] | done)]


def test_traffic_has_a_packet_for_each_interval_up_to_its_stop(tmp_path):
    order = {"msg_id": "Traffic_0", "sim_time": 10, "source": "client7", "destination": "client1"}
    order |= {"start": 10, "stop": 40, "interval": 3, "packet_length": 1000}
    rows = world.run(tmp_path, 2, 100, orders=[order]).results.table("messages")
    traffic = [row for row in rows if row["flow"] == "traffic"]
    assert [row["bytes"] for row in traffic] == ["1000"] * len(range(10, 41, 3))
    for row, tick in zip(traffic, range(10, 41, 3)):
        assert tick <= float(row["sent_s"]) * 1000 < tick + 3


def test_falsified_messages_are_marked_within_the_attack(tmp_path):
    arrivals = world.run(tmp_path, 2, 30, orders=[attack(1, 10, 20)]).arrivals
    assert [tick for tick, it in arrivals if it.get("is_falsified")] == [12, 14, 16, 18, 20]


def test_a_drop_ends_the_chain(tmp_path):
    outcome = world.run(tmp_path, 2, 30, orders=[attack(0, 10, 20)], transport="udp")
    assert [tick for tick, _ in outcome.arrivals] == [2, 4, 6, 8, 10]
    spared = world.run(tmp_path / "spared", 2, 30, orders=[attack(0, 10, 20, 0.0)], transport="udp")
    assert len(spared.arrivals) == 14


def test_a_delay_holds_a_message_for_ten_seconds(tmp_path):
    arrivals = world.run(tmp_path, 2, 10_006, orders=[attack(2, 3, 4)], transport="udp").arrivals
    assert [tick for tick, _ in arrivals] == [2, 10_004]


@pytest.mark.parametrize(
    ("order", "said"),
    [
        (change(0, 5, "clinet1"), "no node named `clinet1`"),
        (change(1, 5, "client1"), "no change that holds"),
        (change(7, 5, "client1"), "neither 0 nor 1"),
        ({"msg_id": "x", "sim_time": 5}, "no `change_module`"),
        ({"msg_id": "x", "change_module": "client1"}, "lacks `sim_time`"),
    ],
)
def test_a_bad_order_fails_the_run(tmp_path, order, said):
    with pytest.raises(SystemExit) as raised:
        world.run(tmp_path, 2, 10, orders=[order])
    assert said in str(raised.value.__context__)


def test_the_example_says_what_the_page_does():
    command = [sys.executable, ROOT / "python/examples/cosima_on_mosaik_3_1.py"]
    env = os.environ | {"PATH": f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"}
    said = subprocess.check_output(command, text=True, timeout=TIMEOUT_S, env=env)
    assert said and f"\n{said}```" in PAGE.read_text()


def test_the_change_that_the_page_shows(tmp_path, monkeypatch):
    """Its code gets the names that it has within cosima, and the page's network."""
    change = PAGE.read_text().partition("## The change")[2]
    code, network = (change.split(f"```{it}\n")[1].split("```")[0] for it in ("python", "toml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(PROGRAM.parent), prepend=os.pathsep)

    def start_model(its_world, inboxes):
        (tmp_path / "network.toml").write_text(network)
        names = {
            "self": SimpleNamespace(_world=its_world),
            "sim_config": its_world.sim_config,
            "client_attribute_mapping": inboxes,
            "scenario_config": SimpleNamespace(USE_COMMUNICATION_SIMULATION=True, SIMULATION_END=7),
        }
        exec(code, names)
        return names["communication_simulator"]

    outcome = world.run(tmp_path, 2, 7, start_model=start_model)
    assert [tick for tick, _ in outcome.arrivals] == [2, 4, 6]
    assert outcome.sent() == 3
