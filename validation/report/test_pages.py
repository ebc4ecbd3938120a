"""Open reports in headless browsers with no network, and read the Parquet tables with pyarrow."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pytest

from validation import corpus
from validation.program import EXAMPLES, PROGRAM, ROOT
from validation.report.browser import visible

CASES = ROOT / "validation/report/cases"
MOST_BYTES = 15_000_000
# As in cases/names.toml.
NODE = "<script>"
FLOW = "<b>%{x}&amp;"
TARGET = "</script><img src=x onerror=alert(1)>"


# One scenario of each example, and how its page must lead. The figures are those of summary.json.
LEADS = {
    "cohda/crash": "units never agreed; 28 of 30",
    "demand-response/ieee13-mesh": "paid {agents[demand_response][saving_percent]:.1f} % less",
    "ev-charging/outage-stop": "left without {grid[ev_missed_kwh]:.1f} kWh",
    "microgrid/jammer": "ranged from {grid[frequency_min_hz]:.3f} to",
    "negotiation/lte": "found a solution after 150 ms",
    "outage-cascade/battery": "without supply for {grid[saidi_min]:.4g} min on average",
    "scada/attacks": "3 of 3 orders confirmed",
    "smart-meters/wisun": "{agents[readings][readings_received]:,} of",
    "storm/lte-1h": "for {grid[saidi_min_per_year]:.4g} min a year",
    "teleprotection/lte": "ordered 2 trips, with 1 unwanted trip",
    "voltage-attack/flood": "applied {agents[voltage][orders_applied]:,} of",
}
# What the map must have at some moment.
SIGNS = {
    "microgrid/jammer": {"island", "jam"},
    "scada/attacks": {"compromise", "rogue"},
    "storm/lte-1h": {"fault", "dark"},
    "teleprotection/lte": {"fault", "open"},
    "voltage-attack/flood": {"flood"},
}
EVER_DRAWN = """(slider) => Array.from({ length: Number(slider.max) + 1 }, (_, step) => {
  slider.value = step;
  slider.oninput();
  return [...document.querySelectorAll(".drawing path")].map((path) => path.dataset.name);
}).flat()"""


def example_names() -> list[object]:
    names = sorted(f"{it.parent.name}/{it.stem}" for it in EXAMPLES.glob("*/*.toml"))
    assert LEADS.keys() <= set(names)
    return [pytest.param(it, marks=() if it in LEADS else pytest.mark.large) for it in names]


@pytest.mark.parametrize("name", example_names())
def test_example(gridloom, open_page, name: str):
    out = gridloom.run(EXAMPLES / f"{name}.toml", out=name.replace("/", "-")).folder
    summary = json.loads((out / "summary.json").read_text())
    with open_page(out / "report.html") as report:
        report.assert_figures("CPU time", "Memory")
        if name in LEADS:
            lead = report.page.locator(".answer").inner_text()
            before, found, _ = lead.partition(LEADS[name].format(**summary))
            assert found and "delivered" not in before, lead
        if name in SIGNS:
            assert SIGNS[name] <= set(report.page.get_by_role("slider").evaluate(EVER_DRAWN))
        assert "a list of" not in report.text()
        if "v_min_pu" in summary["grid"]:
            report.assert_figures("Voltage", "Losses", "Map")
            assert f"{summary['grid']['v_min_pu']:.4f}" in report.text(), "lowest voltage"
        if summary["grid"].get("frequency_min_hz"):
            report.assert_figures("Frequency", "Active power of", "Frequency of each")
        if (out / "points.csv").exists():
            report.assert_figures("Seen and true")
        if summary["messages"]["lost"]:
            report.assert_figures("Messages lost", "Why messages were lost")
        if (out / "events.csv").exists():
            report.assert_figures("Faults, attacks")
        if (out / "pickups.csv").exists():
            report.assert_figures("Sequence of events", "Time-current curves", "Short circuits and")


def test_names_stay_text(gridloom, open_page):
    with open_page(
        gridloom.run(CASES / "names.toml", out="names").folder / "report.html"
    ) as report:
        page = report.page
        for name in (NODE, FLOW, TARGET):
            assert page.get_by_role("cell", name=name, exact=True).count(), f"cell {name}"
        assert NODE in page.locator(".map text").all_text_contents(), "the map's label"
        assert FLOW in map(visible, page.locator(".legendtext").all_text_contents()), "the legend"
        page.evaluate(
            "Plotly.Fx.hover(document.querySelector('.plot'), [{curveNumber: 0, pointNumber: 0}])"
        )
        hover = page.locator(".hovertext").first.text_content() or ""
        assert TARGET in hover, f"the hover text is {hover}"
        assert NODE in report.saved_svg("Map"), "the map's SVG"
        assert FLOW in report.saved_svg("How long messages took"), "a chart's SVG"
        assert not page.locator("main script, main img, main b").count(), "markup"


def test_slider_and_zoom(gridloom, open_page):
    with open_page(
        gridloom.run(CASES / "eventful.toml", out="eventful").folder / "report.html"
    ) as report:
        report.assert_figures("Faults, attacks", "Planned and actual power", "Message delay")
        first = report.map_at(0)
        assert not report.drawn() & {"dark", "down"}, "trouble at the start"
        report.map_at(1)
        assert {"dark", "down"} <= report.drawn(), "the slider brings no trouble"
        assert report.map_at(0) == first, "the slider does not go back"
        report.figure("Map").get_by_role("button", name="Zoom in").click()
        assert report.map_at(0) != first, "the map does not zoom"

        def time_range(title: str) -> list[float]:
            plot = report.figure(title).locator(".plot")
            return list(plot.evaluate("plot => plot.layout.xaxis.range"))

        area = report.figure("Voltage").locator(".nsewdrag")
        area.drag_to(
            area,
            source_position={"x": 200, "y": 60},
            target_position={"x": 500, "y": 61},
            force=True,
        )
        report.page.wait_for_function("document.querySelector('.plot').layout.xaxis.range[0] > 0")
        start, end = time_range("Losses")
        assert 0 < start < end < 60 and time_range("Voltage") == [start, end], "zoom"
        report.figure("Losses").get_by_role("button", name="Reset zoom").click()
        report.page.wait_for_function("document.querySelector('.plot').layout.xaxis.range[0] == 0")
        assert time_range("Voltage") == [0, 60], "reset zoom"
        svg = report.saved_svg("Voltage")
        assert "Voltage (pu)" in svg and "Time (s)" in svg, "units in the SVG"


def test_baseline(gridloom, open_page):
    out = gridloom.run(CASES / "eventful.toml", "--baseline", out="with-baseline").folder
    with open_page(out / "comparison.html") as report:
        report.assert_figures("Voltage", "Losses", "How long messages took")
        legend = report.figure("Losses").locator(".legendtext").all_text_contents()
        assert legend == ["perfect network", "with-baseline"], f"the legend is {legend}"


def test_comparison(gridloom, open_page):
    """Runs as unlike as can be: one stored by the first release, and one with no grid."""
    old = shutil.copytree(ROOT / "tests/format-1", gridloom.folder / "format-1")
    runs = [
        old,
        gridloom.run(CASES / "eventful.toml", out="long").folder,
        gridloom.run(CASES / "names.toml", out=NODE).folder,
    ]
    gridloom.call("compare", *runs, "--out", gridloom.folder / "three.html")
    with open_page(gridloom.folder / "three.html") as report:
        assert "different lengths" in report.text(), "no warning"
        legend = report.figure("Message delay").locator(".legendtext").all_text_contents()
        assert legend == ["format-1", "long", NODE], f"the legend is {legend}"


def test_sweep(gridloom, open_page):
    out, key = gridloom.folder / "sweep", "network.ideal.loss"
    scenario = EXAMPLES / "demand-response/ieee13-ideal.toml"
    gridloom.call("sweep", scenario, "--vary", f"{key}=0,0.5", "--seeds", "3", "--out", out)
    (out / "report.html").unlink()
    gridloom.call("report", out)
    with open_page(out / "report.html") as report:
        ticks = report.figure("Energy losses").locator(".xtick").all_text_contents()
        assert ticks == ["0", "0.5"], f"the values of {key} are {ticks}"


# IEEE 123 has no coordinates.
@pytest.mark.parametrize("name", ["ieee8500", "ieee123"])
def test_large_feeder(gridloom, open_page, name: str):
    feeder = f"grid.feeder={corpus.master(name)}"
    out = gridloom.run(CASES / "metered.toml", "--set", feeder, out=name).folder
    with open_page(out / "report.html") as report:
        report.assert_figures("Voltage", "Map")
        assert report.map_at(0) != report.map_at(1), "the slider changes nothing"


@pytest.mark.parametrize(
    "scenario",
    [
        ROOT / "validation/network-cases/mesh-34-poll.toml",
        ROOT / "validation/network-cases/meters-200.toml",
        CASES / "crowd.toml",
    ],
    ids=lambda it: it.stem,
)
def test_without_grid(gridloom, open_page, scenario: Path):
    out = gridloom.run(scenario, "--set", "record.messages=false", out=scenario.stem).folder
    with open_page(out / "report.html") as report:
        report.assert_figures("Map", "Message delay", "How long messages took")
        assert "Voltage" not in report.text(), "speaks of voltages"
        assert (out / "report.html").stat().st_size < MOST_BYTES, "over 15 MB"


def test_empty(gridloom, open_page):
    (gridloom.folder / "empty.toml").write_text('duration = "1s"')
    with open_page(
        gridloom.run(gridloom.folder / "empty.toml", out="empty").folder / "report.html"
    ) as report:
        assert "No messages were sent" in report.text(), "no word of messages"


def test_killed(gridloom, open_page):
    out = gridloom.folder / "killed"
    endless = ["--set", "duration=10000h", "--set", "record.messages=false"]
    with subprocess.Popen([PROGRAM, "run", CASES / "names.toml", "--out", out, *endless]) as run:
        deadline = time.monotonic() + 120
        while not (out / "charts.json").exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        run.kill()
    gridloom.call("report", out)
    with open_page(out / "report.html") as report:
        report.assert_figures("Message delay")
        assert "stopped before it could sum up" in report.text(), "no warning"
        assert not report.page.locator(".tile").count(), "shows figures that it lacks"


def test_parquet(gridloom):
    """Every table must read the same from both formats; CSV has nine decimals."""
    dated = ["--set", "start=2026-03-29 01:59:30", "--set", "time_zone=Europe/Berlin"]
    text = gridloom.run(CASES / "eventful.toml", *dated, out="csv").folder
    binary = gridloom.run(
        CASES / "eventful.toml", *dated, "--set", "record.format=parquet", out="parquet"
    ).folder
    for name in ("messages", "actions", "grid", "series", "events", "hops", "links"):
        ours = pyarrow.parquet.read_table(binary / f"{name}.parquet")
        options = pyarrow.csv.ConvertOptions(column_types=ours.schema, strings_can_be_null=True)
        theirs = pyarrow.csv.read_csv(text / f"{name}.csv", convert_options=options)
        assert ours.num_rows and ours.shape == theirs.shape, name
        for column in ours.column_names:
            pairs = zip(ours[column].to_pylist(), theirs[column].to_pylist())
            assert all(a == b or (isinstance(a, float) and abs(a - b) < 1e-9) for a, b in pairs), (
                name,
                column,
            )
