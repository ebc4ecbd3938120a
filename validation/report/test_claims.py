"""What the pages say, held against what the scenarios make true."""

import json
import re
from pathlib import Path

import pytest

from validation.program import EXAMPLES, Gridloom
from validation.report.browser import Report
from validation.report.charts import tiles

ATTACK = EXAMPLES / "voltage-attack"
CASCADE = EXAMPLES / "outage-cascade"
PING = 'traffic = [{ name = "ping", from = "a", to = "b", size = 50, every = "%s" }]\n'


def run_text(gridloom: Gridloom, name: str, scenario: str) -> Path:
    (gridloom.folder / f"{name}.toml").write_text(scenario)
    return gridloom.run(gridloom.folder / f"{name}.toml", out=name).folder / "report.html"


def compared(gridloom: Gridloom, *runs: Path) -> Path:
    page = gridloom.folder / f"{'-'.join(run.name for run in runs)}.html"
    gridloom.call("compare", *runs, "--out", page)
    return page


def curves(report: Report, title: str, field: str = "y") -> dict[str, list[float]]:
    script = f"plot => Object.fromEntries(plot.data.map((it) => [it.name, it.{field}]))"
    return dict(report.figure(title).locator(".plot").evaluate(script))


def test_warning(gridloom, open_page):
    slip = ["--set", "event.0.compromise.falsify.field=vpu", "--set", "duration=70s"]
    with open_page(
        gridloom.run(ATTACK / "falsified.toml", *slip, out="slip").folder / "report.html"
    ) as report:
        assert "vpu" in report.page.locator(".warning").first.inner_text(), "no warning"


def test_steady_traffic(gridloom, open_page):
    """No period here fits a round bin, and the run is no whole number of any."""
    periods = {"fast": 0.3, "second": 1, "slow": 7}
    flows = ", ".join(
        f'{{ name = "{name}", from = "a", to = "b", size = 50, every = "{every}s" }}'
        for name, every in periods.items()
    )
    page = run_text(gridloom, "steady", f'duration = "301.2s"\ntraffic = [{flows}]')
    with open_page(page) as report:
        for name, rates in curves(report, "Messages sent").items():
            is_level = all(abs(rate * periods[name] - 1) < 1e-9 for rate in rates)
            assert is_level, f"{name} is drawn at {sorted(set(rates))} a second"


def test_flood(gridloom, open_page):
    short = ["--set", "duration=70s"]
    calm = gridloom.run(ATTACK / "control.toml", *short, out="calm").folder
    flooded = gridloom.run(ATTACK / "flood.toml", *short, out="flooded").folder
    flows = json.loads((flooded / "summary.json").read_text())["flows"]
    lost = sum(flow["lost"] for name, flow in flows.items() if name != "flood")
    with open_page(flooded / "report.html") as own:
        causes = sum(curves(own, "Why messages were lost", "x")[""])
        assert causes == lost > 0, f"the causes add up to {causes}, not {lost}"
    with open_page(compared(gridloom, calm, flooded)) as report:
        tile = f"Messages lost, without floods +{lost} 0 → {lost} worse"
        assert tile in tiles(report), f"the tiles are {tiles(report)}"
        highest = max(curves(report, "Messages sent")["flooded"])
        assert highest == 16, f"eight meters and inverters send {highest} a second"


def test_replay(gridloom, open_page):
    attack = 'event = [{ until = "10s", compromise = { node = "a", replay = "20s" } }]'
    with open_page(
        run_text(gridloom, "replay", f'duration = "40s"\n{PING % "1s"}{attack}')
    ) as report:
        assert "tampered with 10, and sent 10 replays" in report.text(), "the replays"


def test_many_events(gridloom, open_page):
    events = ", ".join(
        f'{{ at = "{n}s", until = "{n + 1}s", disconnect = "a" }}' for n in range(2500)
    )
    page = run_text(gridloom, "events", f'duration = "50min"\n{PING % "10s"}event = [{events}]')
    with open_page(page) as report:
        plot = report.figure("Messages sent").locator(".plot")
        end = plot.evaluate("plot => Math.max(...plot.layout.shapes.map((it) => it.x1))")
        assert abs(end * 60 - 2500) < 1e-6, f"the shading ends at {end} min"


def test_a_rogue_command_lasts_no_time(gridloom, open_page):
    inject = 'from = "laptop", scada = "scada", target = "line.to4", quantity = "closed", value = 0'
    events = f'event=[{{ at = "20s", inject = {{ {inject} }} }}, '
    events += f'{{ at = "40s", until = "50s", inject = {{ {inject} }} }}]'
    more = ["--set", "duration=100s", "--set", events]
    out = gridloom.run(EXAMPLES / "scada/normal.toml", *more).folder
    with open_page(out / "report.html") as report:
        shapes = report.figure("Messages sent").locator(".plot").evaluate("it => it.layout.shapes")
        assert [(it["x0"], it["x1"]) for it in shapes if it["type"] == "rect"] == [
            (20, 20),
            (40, 50),
        ]
        report.map_at(1)
        assert "rogue" not in report.drawn(), "the rogue master stays on the map"


@pytest.mark.parametrize(
    "start, expected",
    [
        ("", "12:00:10 to 12:00:12"),
        ('start = "2026-01-05 06:00"', "a, 18:00:10 to 18:00:12"),
        (
            'start = "2026-03-28 20:00"\ntime_zone = "Europe/Berlin"',
            "2026-03-29 09:00:10 to 2026-03-29 09:00:12",
        ),
    ],
    ids=["since-the-start", "clock-times", "the-clocks-change"],
)
def test_clock(gridloom, open_page, start, expected):
    outage = 'event = [{ at = "43210s", until = "43212s", disconnect = "a" }]'
    page = run_text(gridloom, "clock", f'duration = "17h"\n{start}\n{PING % "1min"}{outage}')
    with open_page(page) as report:
        assert str(curves(report, "Faults, attacks", "text")[""][0]).endswith(expected)


def test_some_coordinates(gridloom, open_page):
    """Of a chain of eleven buses only the ends have coordinates."""
    lines = "".join(f"new line.l{n} bus1=b{n} bus2=b{n + 1} length=0.01\n" for n in range(10))
    (gridloom.folder / "ends.csv").write_text("b0,0,0\nb10,1000,0\n")
    (gridloom.folder / "chain.dss").write_text(
        f"new circuit.c bus1=b0\n{lines}buscoords ends.csv\n"
    )
    with open_page(
        run_text(gridloom, "chain", 'duration = "1s"\ngrid.feeder = "chain.dss"')
    ) as report:
        places = report.page.evaluate("layOutBuses(runs[0].charts.map.buses).places")
        is_even = all(abs(x + 0.5 - n / 10) + abs(y) < 1e-3 for n, (x, y) in enumerate(places))
        assert is_even and "as a tree" not in report.text(), f"the buses are at {places}"


def test_marks(gridloom, open_page):
    names = ("control", "jammer", "jammer-hold")
    runs = [gridloom.run(ATTACK / f"{name}.toml", out=f"m-{name}").folder for name in names]
    with open_page(compared(gridloom, *runs)) as report:
        row = report.page.locator("tr", has_text="Orders applied")
        assert row.locator(".mark").all_inner_texts() == ["worse"] * 2, row.inner_text()


def test_truth_of_the_dark(gridloom, open_page):
    """Four sections of 500 kW go dark, and a controller that can be heard feeds three again."""
    cut_off = 'event=[{ at = "1min", fault = "line.a2" }, { at = "1s", disconnect = "control" }]'
    more = ["--set", cut_off, "--set", "duration=5min", "--baseline"]
    with open_page(
        gridloom.run(CASCADE / "battery.toml", *more, out="dark").folder / "comparison.html"
    ) as report:
        truth = "Load without supply at the end +1,500kW 500 kW → 2,000 kW worse"
        assert truth in tiles(report), f"the tiles are {tiles(report)}"
        assert not any("→ 0 kW" in tile for tile in tiles(report)), "shows a belief"


def test_other_limits(gridloom, open_page):
    scenario = ATTACK / "no-control.toml"
    lax = gridloom.run(scenario, "--set", "grid.voltage_limits=[0.5, 1.5]", out="lax").folder
    with open_page(compared(gridloom, gridloom.run(scenario, out="strict").folder, lax)) as report:
        assert "voltage_limits" in report.page.locator(".warning").inner_text(), "warning"
        assert not tiles(report), f"the tiles are {tiles(report)}"


def test_missing_in_some_seeds(gridloom, open_page):
    scenario, out = gridloom.folder / "once.toml", gridloom.folder / "once"
    scenario.write_text(f'duration = "1s"\nnetwork.ideal.delay = "5ms"\n{PING % "1s"}')
    gridloom.call("sweep", scenario, "--vary", "network.ideal.loss=0,0.5,1", "--out", out)
    with open_page(out / "report.html") as report:
        chart = report.figure("Longest delay")
        drawn = chart.locator(".plot").evaluate("plot => plot.data.map((it) => it.y)")
        assert drawn == [[5, None, None], [5]], f"the means are drawn as {drawn}"
        assert re.search(r"\d of 10", report.saved_svg("Longest delay")), "the SVG's count"
        told = " ".join(chart.locator("xpath=..").locator(".gap").all_inner_texts())
        expected = r"0.5: given by \d of 10 runs; \d without it. 1: given by 0 of 10 runs"
        assert re.match(expected, told), f"the gaps are told as {told}"


def test_one_seed(gridloom, open_page):
    scenario, out = gridloom.folder / "lone.toml", gridloom.folder / "lone"
    scenario.write_text(f'duration = "1s"\n{PING % "1s"}')
    vary = ["--vary", "network.ideal.delay=1ms,2ms", "--seeds", "1"]
    gridloom.call("sweep", scenario, *vary, "--out", out)
    with open_page(out / "report.html") as report:
        assert not report.page.locator(".yerror").count(), "one run has an interval"
