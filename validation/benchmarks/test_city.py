"""Check that a city fits: its time and memory, how they grow with its size, and with its duration.

The city needs 700 MB of disk for each 100,000 customers.
"""

from functools import partial

from pyarrow import compute, csv

from validation.benchmarks import city_scenarios as scenarios
from validation.benchmarks.catalogue import CITY, MORE_METERS, WEEK
from validation.benchmarks.measure import best, run
from validation.benchmarks.trial import measures

DAY_S = 86_400
CUSTOMERS = {"10k": 10_000, "100k": 100_000, "million": 1_000_000}


def column(path, name):
    """Its values as numbers, with empty cells left out."""
    only = csv.ConvertOptions(include_columns=[name], column_types={name: "float64"})
    return csv.read_csv(path, convert_options=only)[name].drop_null()


@measures(CITY)
def test_city(tmp_path, trial):
    """Feeders of 400 customers under LTE cells, for an hour."""
    customers = CUSTOMERS[trial.case]
    spent = run(scenarios.city(tmp_path, customers))
    summary, parts = spent.results.json("summary"), spent.results.json("timing")["parts"]
    print(", ".join(f"{name} {it['cpu_s']:.1f} s" for name, it in parts.items()))
    set_points = len(column(spent.results.folder / "actions.csv", "message_id"))
    messages = summary["messages"]
    assert (messages["sent"], messages["lost"]) == (64 * customers, 0)
    # An order waits for its idle terminal to be paged, so the last may still be on their way.
    orders = summary["flows"]["operator"]
    last = compute.sum(compute.greater(column(tmp_path / "orders.csv", "time_s"), 3598)).as_py()
    assert set_points == orders["delivered"] == 4 * customers - orders["in_flight"]
    assert orders["in_flight"] <= last
    trial.report(
        cpu_s=spent.cpu_s, wall_s=spent.wall_s, megabytes=spent.megabytes, messages=messages["sent"]
    )


@measures(MORE_METERS)
def test_ten_times_the_meters(tmp_path, trial):
    make, count = {
        "Wi-Fi on one channel": (scenarios.wifi_meters, 1000),
        "a layout and tables for each feeder": (scenarios.districts, 5000),
    }.get(trial.case, (partial(scenarios.growing, kind=trial.case), 5000))
    usual = make(tmp_path, meters=count)
    usual_s = best(lambda: run(usual).cpu_s, enough_s=0.3)
    large = run(make(tmp_path, meters=10 * count))
    assert large.results.json("summary")["messages"]["delivered"] > 0
    trial.report(usual_s=usual_s, tenfold_s=large.cpu_s, megabytes=large.megabytes)


@measures(WEEK)
def test_week(tmp_path, trial):
    """The memory of a simulated week beside that of a day."""
    is_feeder = trial.case == "a metered feeder"
    make = scenarios.lasting_feeder if is_feeder else partial(scenarios.lasting, kind=trial.case)
    day, week = (run(make(tmp_path, seconds=days * DAY_S)) for days in (1, 7))
    trial.report(day_megabytes=day.megabytes, week_megabytes=week.megabytes)
