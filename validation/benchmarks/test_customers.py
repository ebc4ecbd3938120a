"""Time studies in which every customer has a column of profiles, a charger or an agent."""

import random
from functools import partial
from pathlib import Path

import gridloom

from validation.benchmarks import customer_scenarios as scenarios
from validation.benchmarks.catalogue import EV_DAY, MORE_CUSTOMERS
from validation.benchmarks.measure import best, own_cpu_s, run
from validation.benchmarks.trial import measures


class Local(gridloom.Agent):
    """All of them read their voltages and set their loads at one instant."""

    def on_start(self, ctx):
        ctx.after(1.0)

    def on_timer(self, ctx, token):
        ctx.set(f"load.{ctx.node}", kw=2 * ctx.voltage(f"{ctx.node}.1") + ctx.random.random())
        ctx.after(1.0)


def agents_seconds(folder: Path, customers: int) -> float:
    feeder = scenarios.write_feeder(folder, customers, random.Random(1))

    def study() -> None:
        scenario = gridloom.Scenario(duration="3s", grid={"feeder": str(feeder)})
        for home in scenarios.homes(customers):
            scenario.add_agent(home, Local, node=home)
        assert scenario.run().summary["grid"]["solves"] >= 3

    return best(partial(own_cpu_s, study))


def command_seconds(make, folder: Path, customers: int) -> float:
    scenario = make(folder, customers)
    return best(lambda: run(scenario).cpu_s)


@measures(MORE_CUSTOMERS)
def test_ten_times_the_customers(tmp_path, trial):
    seconds, count = {
        "profile columns": (partial(command_seconds, scenarios.profile_columns), 100),
        "idle chargers": (partial(command_seconds, scenarios.chargers), 100),
        "agents that read and then set": (agents_seconds, 1000),
    }[trial.case]
    trial.report(usual_s=seconds(tmp_path, count), tenfold_s=seconds(tmp_path, 10 * count))


@measures(EV_DAY)
def test_a_day_of_ev_control(tmp_path, trial):
    spent = run(scenarios.chargers(tmp_path, 1000, "24h"))
    trial.report(cpu_s=spent.cpu_s, messages=spent.results.json("summary")["messages"]["sent"])
