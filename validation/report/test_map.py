"""The map as a tool, on the feeder of `chain.py`."""

import csv
import io
import json
import math
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image, ImageChops
from playwright.sync_api import expect

from validation.program import EXAMPLES, ROOT
from validation.report.browser import Report
from validation.report.charts import PING, tiles
from validation.report.phone import Place

SVG = "{http://www.w3.org/2000/svg}"
# The middle of the box round what is drawn under a name, in the window.
MIDDLE = """(paths) => {
  const { x, y, width, height } = paths[0].getBoundingClientRect();
  return [x + width / 2, y + height / 2];
}"""
# Each label with its box, and the ends of all lines that lead to labels.
LABELS = """() => {
  const leaders = document.querySelector('.drawing [data-name="leader"]')?.getAttribute("d") ?? "";
  const numbers = (line) => line.split(/[ L]/).map(Number);
  const ends = leaders.split("M").slice(1).map(numbers);
  return [...document.querySelectorAll(".drawing text")].map((text) => {
    const { x, y, width, height } = text.getBBox();
    return { text: text.textContent, box: [x, y, x + width, y + height], ends };
  });
}"""
TIMED = """async (action) => {
  const figure = document.querySelector("figure:has(.map)");
  const [slider, box] = ["range", "search"].map((type) => figure.querySelector(`[type=${type}]`));
  const enter = (input, value) => Object.assign(input, { value }).oninput();
  const actions = {
    "next moment": () => enter(slider, 1 - slider.value),
    "whole map": () => figure.querySelector("figcaption button").click(),
    search: () => enter(box, "b12"),
    "go to a bus": () => {
      enter(box, `b${1000 + (window.tries = (window.tries ?? 0) + 1)}`);
      figure.querySelector(".matches button").click();
    },
  };
  figure.scrollIntoView();
  await new Promise((resolve) => setTimeout(resolve, 400));
  const began = performance.now();
  actions[action]();
  await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - began;
}"""


def find(report: Report, text: str) -> None:
    box = report.page.get_by_role("searchbox")
    box.fill(text)
    box.press("Enter")


def facts(report: Report) -> str:
    return " ".join(report.page.locator(".facts").inner_text().split())


def go_to(report: Report, clock: str) -> None:
    """Moves the slider to the moment that shows this."""
    script = """(slider, clock) => {
      for (let step = 0; step <= slider.max; step++) {
        slider.value = step;
        slider.dispatchEvent(new Event("input"));
        if (document.querySelector(".controls output").textContent === clock) return true;
      }
    }"""
    assert report.page.get_by_role("slider").evaluate(script, clock), f"no moment {clock}"


def middle(report: Report, name: str) -> Place:
    report.page.locator(".map").scroll_into_view_if_needed()
    x, y = report.page.locator(f'.drawing [data-name="{name}"]').evaluate_all(MIDDLE)
    return x, y


def rows(report: Report, title: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(report.saved(title, "Save CSV").lstrip("\ufeff"))))


def cut_tiles(report: Report) -> list[str]:
    cut = "all => all.filter((it) => it.scrollWidth > it.clientWidth).map((it) => it.innerText)"
    return list(report.page.locator(".tile, .tile .value").evaluate_all(cut))


def test_tile_search_and_details(chain, open_page):
    with open_page(chain) as report:
        page = report.page
        page.get_by_role("slider").fill("0")
        page.locator(".tile", has_text="Lowest voltage").click()
        expect(page.locator(".map")).to_be_in_viewport()
        told = facts(report)
        assert "Bus b10 At 00:20:34 Voltage 0.9000 pu, 0.0500 pu below the limit" in told, told
        assert "b9 through line.l9; the source at b0 is 10 km away" in told, told
        assert "load.works" in told and re.search(r"served by station\d \(LTE\)", told), told
        end = middle(report, "ring")
        course = [row for row in rows(report, "Voltage at bus b10") if row["Curve"] == "voltage"]
        assert {row["Voltage (pu)"] for row in course} == {"0.9574", "0.9", ""}, course

        # The bands are 0.02 pu wide, and each is wider on the page than the one before.
        degrees = [page.locator(f'.drawing [data-name="low {k}"]').first for k in (1, 2, 3)]
        assert len({line.get_attribute("stroke") for line in degrees}) == 3
        widths = [float(line.get_attribute("stroke-width") or 0) for line in degrees]
        assert widths[0] < widths[1] < widths[2], widths

        expect(report.figure("Voltage profile")).to_contain_text("at 00:20:34")
        profile = [[*row.values()][:3] for row in rows(report, "Voltage profile")]
        assert profile == [[f"b{k}", str(k), f"{1 - k / 100:g}"] for k in range(11)], profile

        for text, bus in [("B4", "b4"), ("line.l2", "b3"), ("work", "b10"), ("b7.1", "b7")]:
            find(report, text)
            assert facts(report).startswith(f"Bus {bus} "), f"{text} finds {facts(report)}"
        find(report, "b0")
        start = middle(report, "ring")
        page.mouse.click(start[0] + 0.6 * (end[0] - start[0]), start[1])
        assert facts(report).startswith("Bus b6 At 00:20:34 Voltage 0.9400 pu"), facts(report)
        find(report, "nowhere")
        assert "Nothing on the map" in report.text()

        find(report, "b10")
        page.locator(".facts").get_by_role("button", name="b10", exact=True).click()
        told = facts(report)
        assert re.search(r"Node b10 .* Served by station\d .* offline at 00:09:55", told), told
        counts = {
            row["Curve"]: row["Messages so far"]
            for row in rows(report, "Messages at node b10")
            if row["Time (min)"] == "20"
        }
        assert (counts["to or from it"], counts["of those, lost"]) == ("120", "30"), counts

        assert not report.drawn() & {"jam", "flood", "fault", "dark", "down"}
        go_to(report, "00:30:00")
        assert {"jam", "flood"} <= report.drawn()
        assert math.dist(middle(report, "jam"), middle(report, "ring")) < 15, "not beside b10"
        go_to(report, "00:50:00")
        assert {"fault", "dark"} <= report.drawn() and "jam" not in report.drawn()
        share = (middle(report, "fault")[0] - start[0]) / (end[0] - start[0])
        assert share == pytest.approx(0.75, abs=0.01), "not between b7 and b8"


def test_a_lost_phase_is_shown(gridloom, tmp_path, open_page):
    """The load on the first phase keeps its supply, so only a sign can show the other's loss."""
    (tmp_path / "f.dss").write_text(
        "new circuit.c bus1=a basekv=10\nnew line.ab bus1=a bus2=b\nnew line.bc bus1=b bus2=c\n"
        "new load.c bus1=c kv=10 kw=100\nopen line.bc 1 2\nset voltagebases=[10]\ncalcv\n"
    )
    scenario = tmp_path / "open.toml"
    scenario.write_text('duration = "1s"\ngrid.feeder = "f.dss"\nrecord.voltages = ["c"]\n')
    with open_page(gridloom.run(scenario).folder / "report.html") as report:
        expect(report.page.locator(".map .key")).to_contain_text("a phase without supply")
        expect(report.page.get_by_text("Voltage of c (mean of its phases)")).to_be_visible()
        states = {row["Name"]: row["State"] for row in rows(report, "Map")}
        assert [name for name, it in states.items() if "a phase without supply" in it] == ["c"]
        find(report, "load.c")
        told = facts(report)
        assert "a phase has no supply" in told and "line.bc, which is open in a phase" in told, told


def test_saved_crop(chain, open_page, browser_name, tmp_path):
    with open_page(chain) as report:
        report.figure("Map").get_by_label("Network").uncheck()
        # The frame showed a little more than 10 km, and now shows a quarter of that round b5.
        find(report, "b5")
        for _ in range(2):
            x, y = middle(report, "ring")
            if browser_name == "firefox":
                # There, Playwright's two clicks never count as a double one.
                at = {"clientX": x, "clientY": y}
                report.page.locator(".map svg").dispatch_event("dblclick", at)
            else:
                report.page.mouse.dblclick(x, y)
        svg, table = report.saved("Map", "Save SVG"), rows(report, "Map")
    listed = [(row["Name"], row["Worst phase (pu)"], row["Fed or served by"]) for row in table]
    assert listed == [("b4", "0.96", "b3"), ("b5", "0.95", "b4"), ("b6", "0.94", "b5")]
    root = ElementTree.fromstring(svg)
    words = " ".join(root.itertext())
    assert re.search(r"Map of 11 buses .* at 00:20:34", words) and "worst phase (pu)" in words
    assert sorted(re.findall(r"\bb\d+", words)) == ["b4", "b5", "b6"], words

    program = shutil.which("rsvg-convert")
    assert program, "there is no rsvg-convert on PATH; install Debian's librsvg2-bin"
    (tmp_path / "map.svg").write_text(svg)
    subprocess.run([program, "-o", tmp_path / "map.png", tmp_path / "map.svg"], check=True)
    picture = Image.open(tmp_path / "map.png").convert("RGB")
    assert picture.size == (int(root.attrib["width"]), int(root.attrib["height"]))
    # The feeder crosses the whole frame, and leaves the margins of 12 px white.
    ink = ImageChops.invert(picture)
    left, _, right, _ = ink.getbbox() or (0, 0, 0, 0)
    assert left >= 11 and right <= picture.width - 11, f"ink from {left} to {right}"
    for x, colour in [(15, (191, 192, 127)), (picture.width - 16, (245, 162, 50))]:
        column = picture.crop((x, 0, x + 1, 300)).getcolors() or []
        assert colour in [own for _, own in column], f"no line at {x} px"


def test_narrow_screen(chain, open_page):
    with open_page(chain, on_phone=True) as report:
        page = report.page
        heights = "texts => texts.map((it) => it.getBoundingClientRect().height)"
        assert min(page.locator(".map text").evaluate_all(heights)) >= 10
        assert cut_tiles(report) == []
        find(report, "b0")
        assert page.evaluate("document.body.scrollWidth <= innerWidth"), "wider than the window"


def test_a_long_number_fits_a_narrow_tile(gridloom, open_page):
    scenario = f'duration = "30602s"\nnetwork.ideal.loss = 1\nrecord.messages = false\n{PING}'
    out = gridloom.run(gridloom.write("many.toml", scenario)).folder
    with open_page(out / "report.html", on_phone=True) as report:
        assert any("30,602" in tile for tile in tiles(report)), tiles(report)
        assert cut_tiles(report) == []


def test_labels_stand_by_their_own_dots(gridloom, open_page):
    scenario = EXAMPLES / "demand-response/ieee13-ideal.toml"
    out = gridloom.run(scenario, "--set", "duration=1s", out="labels").folder
    with open_page(out / "report.html") as report:
        width, height = report.page.locator(".map clipPath rect").evaluate(
            "rect => [rect.width.baseVal.value, rect.height.baseVal.value]"
        )
        places = {
            row["Name"]: (float(row["x"]) * width, height - float(row["y"]) * width)
            for row in rows(report, "Map")
            if row["Kind"] == "bus"
        }
        labels = {it["text"].split(" · ")[0]: it for it in report.page.evaluate(LABELS)}
    assert places.keys() <= labels.keys(), f"only {sorted(labels)} are named"
    for name, own in places.items():

        def away(x: float, y: float, box: list[float] = labels[name]["box"]) -> float:
            return math.hypot(max(box[0] - x, 0, x - box[2]), max(box[1] - y, 0, y - box[3]))

        others = [away(*place) for other, place in places.items() if other != name]
        ends = labels[name]["ends"]
        has_leader = any(math.dist(own, it[:2]) < 1 and away(*it[2:]) < 4 for it in ends)
        assert away(*own) < min(others) + 3, f"{name} is by another's dot"
        assert has_leader or 1.5 * away(*own) < min(others), f"{name} could be another's"


def test_own_figures_lead(chain, gridloom, open_page):
    """The summary is given an agent of a user's own, as a program's run would have it."""
    recorded = ["--set", 'record.voltages=["b10.1"]', "--set", "record.every=change"]
    out = gridloom.run(chain.parents[1] / "chain.toml", *recorded, out="own").folder
    summary = json.loads((out / "summary.json").read_text())
    summary["agents"]["mine"] = {"steps": 7, "shed": 12.5, "log": [{"at": 1}, {"at": 2}, {"at": 3}]}
    summary["metrics"] = {"agents.mine.shed": {"label": "Shed", "unit": "kWh", "role": "key"}}
    (out / "summary.json").write_text(json.dumps(summary))
    gridloom.call("report", out)
    with open_page(out / "report.html") as report:
        assert report.page.locator(".lead").inner_text().split() == ["Shed", "12.5kWh", "mine"]
        text = " ".join(report.text().split())
        assert "Voltage of b10.1 0.0000 pu 0.9574 pu 0.0000 pu" in text, "the recorded range"
        assert "log at 1; at 2; and 1 more" in text, "the list"


def test_folder_of_format_1(gridloom, open_page):
    old = shutil.copytree(ROOT / "tests/format-1", gridloom.folder / "format-1")
    gridloom.call("report", old)
    with open_page(old / "report.html") as report:
        report.page.locator(".tile", has_text="Lowest voltage").click()
        report.assert_figures("Voltage at bus", "Voltage profile", "Message delay")
        find(report, "relay")
        assert "Linked to control (wire), 671 (wire)" in facts(report), facts(report)
        assert {"bus", "node"} == {row["Kind"] for row in rows(report, "Map")}


def write_tree(folder: Path, buses: int) -> Path:
    """A comb of laterals from a trunk, with a load at every tenth bus and a sag at 1 s."""
    side = round(math.sqrt(buses))
    parent = [k - side if k % side == 0 else k - 1 for k in range(buses)]
    text = ["new circuit.c bus1=b0 basekv=20 r1=0 r0=0 x1=0.01 x0=0.01"]
    text += ["new linecode.c r1=0.2 x1=0.1 r0=0.2 x0=0.1 c1=0 c0=0 units=km"]
    text += [
        f"new line.l{k} bus1=b{parent[k]} bus2=b{k} linecode=c length={8 / side} units=km"
        for k in range(1, buses)
    ]
    text += [f"new load.h{k} bus1=b{k} kv=20 kw={3e5 / buses}" for k in range(9, buses, 10)]
    text += ["set voltagebases=[20]", "calcvoltagebases", "buscoords places.csv"]
    (folder / "places.csv").write_text(
        "".join(f"b{k},{k // side * 1.9 + math.sin(k / 9)},{k % side}\n" for k in range(buses))
    )
    (folder / "comb.dss").write_text("\n".join(text))
    sag = '{ at = "1s", set = { device = "vsource.source", quantity = "pu", value = 0.97 } }'
    (folder / "comb.toml").write_text(f'duration = "2s"\ngrid.feeder = "comb.dss"\nevent = [{sag}]')
    return folder / "comb.toml"


@pytest.mark.parametrize("buses", [13_000, pytest.param(100_000, marks=pytest.mark.large)])
def test_many_buses(gridloom, open_page, buses: int):
    """Each time runs until the next frame has been painted, and is the best of three."""
    page = gridloom.run(write_tree(gridloom.folder, buses), out="comb").folder / "report.html"
    with open_page(page) as report:
        opened = report.page.evaluate("performance.getEntriesByType('navigation')[0].duration")
        assert report.page.locator(".map path").count() < 100
        assert {"within", "low 1"} <= report.drawn()
        actions = ("next moment", "whole map", "search", "go to a bus")
        times = {it: min(report.page.evaluate(TIMED, it) for _ in range(3)) for it in actions}
        assert facts(report).startswith("Bus b1003 ")
    told = ", ".join(f"{action} {ms:.0f} ms" for action, ms in times.items())
    print(f"{page.stat().st_size / 1e6:.1f} MB, open in {opened / 1000:.1f} s; {told}")
    assert max(times.values()) < 2000, told
