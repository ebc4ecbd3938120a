"""Time Wi-SUN, LoRaWAN and PLC: beside ns-3's lr-wpan, and for a day of a city's meters."""

from validation.benchmarks import city_scenarios as city
from validation.benchmarks.catalogue import FIELD_DAY, LR_WPAN
from validation.benchmarks.measure import best, best_cpu_s, run
from validation.benchmarks.test_networks_beside_ns3 import time_gridloom
from validation.benchmarks.trial import measures
from validation.peers.ns3 import lr_wpan
from validation.program import NO_REPORT

METERS = 50_000


@measures(LR_WPAN)
def test_beside_lr_wpan(gridloom, trial):
    """100 nodes send a frame each in every 2 s, for ten minutes."""
    case = lr_wpan.Case.circle(100, every_ms=2000, duration_s=600)
    scenario = case.scenario(gridloom.folder)
    plan = case.plan(gridloom.run(scenario, NO_REPORT))
    trial.report(
        ours_s=best(lambda: time_gridloom(scenario)), theirs_s=best_cpu_s([lr_wpan.program()], plan)
    )


@measures(FIELD_DAY)
def test_a_day_of_meters(tmp_path, trial):
    """The whole process, with its feeders, its table of messages and its report."""
    feeders = city.write_feeders(tmp_path, METERS // city.CUSTOMERS_ON_A_FEEDER)
    scenario = f"""
        duration = "24h"
        grid.feeders = [{feeders}]
        grid.shapes = "none"
        [[network.layout]]
        technology = "{trial.case}"
        {city.PLC if trial.case == "plc" else ""}
        [[traffic]]
        name = "readings"
        from = "members"
        to = "control"
        size = 50
        every = "15min"
        jitter = "15min"
    """
    spent = run(city.write(tmp_path, scenario))
    messages = spent.results.json("summary")["messages"]
    assert messages["sent"] == 96 * METERS
    share = messages["delivered"] / messages["sent"]
    trial.report(cpu_s=spent.cpu_s, megabytes=spent.megabytes, delivered=share)
