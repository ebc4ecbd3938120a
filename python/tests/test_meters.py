"""Built-in meters that report to a user's agent."""

import gridloom
import numpy as np
import pytest


class Collector(gridloom.Agent):
    def on_start(self, ctx):
        self.readings = []

    def on_message(self, ctx, message):
        self.readings.append(message.payload)


def readings(study, **keys):
    """A meter reads at each whole second."""
    collector = Collector()
    study.add_agent("mine", collector, "office")
    table = {"name": "meters", "to": "mine", "every": "1s", "jitter": "0s"}
    study.set("agents.metering", [table | keys])
    study.run()
    return collector.readings


def at(bus, all_readings):
    return [reading for reading in all_readings if reading["bus"] == bus]


def test_phases_have_the_net_power_of_the_published_loads(study):
    study.set("grid.pv", [{"name": "p", "bus": "675.2", "power": "100kW"}])
    car = {"power": "11kW", "arrival": "0s", "departure": "9h", "energy": "50kWh"}
    study.set("grid.ev", [{"name": "car", "bus": "675.3", **car}])
    reading = at("675", readings(study, quantities=["phase_kw", "phase_kvar", "kvar"]))[3]
    assert (reading["at"], reading["energised"]) == (3 * 10**9, True)
    assert reading["nodes"] == reading["v_nodes"] == ["675.1", "675.2", "675.3"]
    # IEEE 13 has these constant powers at 675. Its capacitor is part of the network.
    # Phase 2 is above 1.05 pu, where the feeder's load is an impedance.
    growth = max(1, reading["v_pu"][1] * 4160 / 3**0.5 / 2400 / 1.05) ** 2
    assert reading["phase_kw"] == pytest.approx([485, 68 * growth - 100, 290 + 11], abs=0.01)
    assert reading["phase_kvar"] == pytest.approx([190, 60 * growth, 212], abs=0.01)
    assert reading["kvar"] == pytest.approx(sum(reading["phase_kvar"]))


def test_the_readings_balance_the_source(study):
    first = [it for it in readings(study) if it["at"] == 0]
    grid = study.run().grid.to_pylist()[0]
    total = sum(sum(reading["phase_kw"]) for reading in first)
    assert total == pytest.approx(grid["source_kw"] - grid["loss_kw"], abs=0.01)


def test_a_branch_flow_comes_from_the_meter_at_its_first_bus(study):
    values = ["metered_kw:line.684-611.3", "amps:line.684-652"]
    both = readings(study, meters=["684", "611"], values=values, quantities=["angle_deg"])
    reading, end = at("684", both)[0], at("611", both)[0]
    assert reading["points"] == values
    assert "values" not in end
    # The line loses less than half a kilowatt.
    assert 0 < reading["values"][0] - end["kw"] < 0.5
    assert end["angle_deg"] == pytest.approx([115.8], abs=0.5)


def test_each_phase_has_its_sensors_noise(study):
    study.set("duration", "400s")
    study.set("grid.controls", "off")
    exact = at("671", readings(study.copy()))
    sensor = {"target": "load.*", "quantity": "metered_kw", "noise": 2.0, "bias": 5.0}
    study.set("grid.sensor", [sensor])
    noisy = at("671", readings(study))
    errors = np.array([it["phase_kw"] for it in noisy]) - exact[0]["phase_kw"]
    # Each bound is four standard errors of 400 samples.
    assert errors.mean(axis=0) == pytest.approx([5 / 3] * 3, abs=4 * 2 / 20)
    assert errors.std(axis=0) == pytest.approx([2] * 3, abs=4 * 2 / 800**0.5)
    assert abs(np.corrcoef(errors.T)[0, 1]) < 4 / 20
    assert noisy[0]["phase_kvar"] == exact[0]["phase_kvar"]


def test_a_tables_agents_and_the_head_end_each_get_every_reading(study, folder):
    (folder / "mine.py").write_text("import gridloom\nclass Idle(gridloom.Agent): pass")
    study.set("agents.python", [{"name": "mine", "class": "mine:Idle", "nodes": ["x", "y"]}])
    table = {"name": "m", "node": "z", "to": "mine", "meters": "675", "every": "1s", "jitter": "0s"}
    study.set("agents.metering", [table])
    result = study.run()
    assert result.messages["to"].to_pylist() == ["x", "y", "z"] * 10
    assert result.summary["agents"]["m"]["readings_received"] == 10


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"to": "mien"}, "did you mean `mine`"),
        ({"quantities": ["v_volt"]}, "did you mean `v_volts`"),
        ({"values": ["line.684-611"]}, "quantity:target"),
        ({"values": ["kw:line.684-611"]}, "add that to `meters`"),
        ({"values": ["loss_kw:grid"]}, "is at no bus"),
    ],
)
def test_what_cannot_be_read_is_refused(study, keys, cause):
    with pytest.raises(gridloom.InputError, match=cause):
        readings(study, **keys)


def test_a_reading_grows_with_its_numbers(study):
    def sizes(**keys):
        scenario = study.copy()
        scenario.add_agent("mine", Collector, "office")
        table = {"name": "meters", "to": "mine", "every": "5s", "meters": ["611", "675"]}
        scenario.set("agents.metering", [table | keys])
        return set(scenario.run().messages["bytes"].to_pylist())

    # 611 has one node and 675 has three, each with its kW and its kvar.
    assert sizes() == {100 + 8 * 2, 100 + 8 * 6}
    assert sizes(quantities=[]) == {100}
    assert sizes(size=70) == {70}
