"""Charts as they are zoomed, touched and saved."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from validation.program import Gridloom, read_rows
from validation.report.charts import PING, plot, saved_rows

FORMULA = '=1+1;"x"'
TWO_FLOWS = f"""
duration = "100s"
network.ideal.delay = "5ms"
traffic = [
  {{ name = '{FORMULA}', from = "a", to = "b", size = 50, every = "1s" }},
  {{ name = "quick", from = "c", to = "b", size = 50, every = "250ms" }},
]
event = [{{ at = "10s", until = "20s", disconnect = "a" }}]
"""


def page_of(gridloom: Gridloom, name: str, scenario: str) -> Path:
    return gridloom.run(gridloom.write(f"{name}.toml", scenario)).folder / "report.html"


def test_a_chart_is_saved_as_shown(gridloom, open_page):
    with open_page(page_of(gridloom, "two-flows", TWO_FLOWS)) as report:
        title = "Messages sent"
        whole = report.saved_svg(title).splitlines()
        assert {title, "Time (s)", "Sent per s", "quick", FORMULA} <= set(whole)
        assert "Shaded: Node offline" in whole
        heading, *rows = saved_rows(report, title)
        assert heading == ["Curve", "Time (s)", "Sent per s"]
        assert {(name, rate) for name, _, rate in rows} == {(f"'{FORMULA}", "1"), ("quick", "4")}

        chart = plot(report, title)
        chart.locator(".legend .traces", has_text="quick").locator(".legendtoggle").click()
        hidden = "plot => plot.data.some((it) => it.visible === 'legendonly')"
        report.page.wait_for_function(hidden, arg=chart.element_handle())
        crop = "plot => Plotly.relayout(plot, { 'xaxis.range': [50, 70], 'yaxis.range': [0, 3] })"
        chart.evaluate(f"async plot => void await ({crop})(plot)")
        svg = report.saved(title, "Save SVG")
        root = ElementTree.fromstring(svg)
        cropped = list(root.itertext())
        assert {title, FORMULA} <= set(cropped), "one curve has no title, or no name"
        assert "quick" not in cropped and "Shaded: Node offline" not in cropped
        ticks = ["".join(it.itertext()) for it in root.iter() if it.get("class") == "xtick"]
        assert (ticks[0], ticks[-1]) == ("50", "70")
        assert {row[0] for row in saved_rows(report, title)[1:]} == {f"'{FORMULA}"}
        drawn = subprocess.run(["rsvg-convert"], input=svg.encode(), capture_output=True)
        assert (drawn.stderr, int.from_bytes(drawn.stdout[16:20])) == (b"", 680), "its width"

        report.figure("Message delay").get_by_role("button", name="Reset zoom").click()
        is_whole = "({ layout }) => layout.xaxis.range[1] === 100 && layout.yaxis.range[1] >= 1"
        report.page.wait_for_function(is_whole, arg=chart.element_handle())
        assert chart.evaluate("plot => plot.layout.yaxis.autorange"), "its y axis stays cropped"


def test_the_command_saves_every_chart(gridloom):
    scenario = gridloom.write("ping.toml", f'duration = "3s"\n{PING}')
    vary = ["--vary", "network.ideal.delay=2ms,5ms", "--seeds", "1"]
    gridloom.call("sweep", scenario, *vary, "--figure", "*.delay_ms.max", "--out", "a sweep #1")
    command = ["charts", "a sweep #1", "--out", "saved", "--no-sandbox"]
    names = [Path(line).name for line in gridloom.call(*command).stdout.splitlines()]
    assert sorted(names) == sorted(it.name for it in (gridloom.folder / "saved").iterdir())
    stem = gridloom.folder / "saved/ping-over-network-ideal-delay-longest-delay"
    assert f"{stem.name}-flow-ping.svg" in names, "two figures of one label share a name"
    assert "Longest delay (ms)" in ElementTree.parse(stem.with_suffix(".svg")).getroot().itertext()
    rows = [list(row.values())[:2] for row in read_rows(stem.with_suffix(".csv"))]
    assert rows == [["2", "2"], ["5", "5"]]

    stem.with_suffix(".svg").write_text("edited")
    assert "is there already" in gridloom.call(*command, status=2).stderr
    assert stem.with_suffix(".svg").read_text() == "edited"


@pytest.mark.parametrize(
    "arguments, why",
    [(["ping.toml"], "not a page"), (["run", "--browser", "./none"], "cannot start the browser")],
)
def test_the_command_refuses(gridloom, arguments, why):
    scenario = gridloom.write("ping.toml", f'duration = "3s"\n{PING}')
    gridloom.run(scenario, "--force", out="run")
    assert why in gridloom.call("charts", *arguments, status=2).stderr
