"""The pages of sweeps, limits and rankings, held against arithmetic and against SciPy."""

import tempfile
from itertools import pairwise
from pathlib import Path
from statistics import mean

import gridloom as package
import pytest
from scipy import stats

from validation.program import EXAMPLES, Gridloom, read_rows
from validation.report.charts import (
    PING,
    answer,
    centres,
    plot,
    saved_rows,
    texts,
    tiles,
    titles,
    traces,
)

SAVING = "agents.demand_response.saving_percent"
LONGEST = ["--figure", "messages.delay_ms.max", "--seeds", "1"]
# With its 54 bytes of headers a message takes 0.1 ms at 8 Mbit/s.
STAR = """
duration = "10s"
traffic = [
  { name = "slow", from = "a", to = "hub", size = 46, every = "1s" },
  { name = "quick", from = "b", to = "hub", size = 46, every = "500ms" },
]
network.node = [{ name = "a" }, { name = "b" }, { name = "hub" }, { name = "idle" }]
network.link = [
  { between = ["a", "hub"], rate = "8Mbps", delay = "3ms" },
  { between = ["b", "hub"], rate = "8Mbps", delay = "7ms" },
  { between = ["idle", "hub"], rate = "8Mbps", delay = "1ms" },
]
"""
GAMBLER = """
import gridloom

class Gambler(gridloom.Agent):
    def __init__(self, trouble, size):
        self.trouble, self.size = trouble, size

    def on_start(self, ctx):
        ctx.declare("done_s", label="Done at", unit="s", worse="higher", absent="never")
        is_unlucky = ctx.random.random() < 0.5
        if is_unlucky and self.trouble == "fails":
            raise ValueError("bad luck")
        if not (self.trouble == "stalls" or is_unlucky and self.trouble == "lacks"):
            ctx.report("done_s", self.size + ctx.random.random())
"""
SHEDDER = """
import gridloom

class Shedder(gridloom.Agent):
    def __init__(self, limit_kw):
        self.limit_kw = limit_kw

    def on_start(self, ctx):
        ctx.report("load_shed_kwh", 100 - self.limit_kw)
"""


def swept(gridloom: Gridloom, scenario: str | Path, *options: str) -> Path:
    out = Path(tempfile.mkdtemp(prefix="sweep-", dir=gridloom.folder))
    file = scenario if isinstance(scenario, Path) else gridloom.write("study.toml", scenario)
    gridloom.call("sweep", file, *options, "--out", out)
    return out / "report.html"


def steps(places: list[float]) -> list[float]:
    """The distances between marks, in units of the first."""
    return [(b - a) / (places[1] - places[0]) for a, b in pairwise(places)]


def test_a_sweep_leads_with_its_answer_on_a_true_axis(gridloom, open_page):
    vary = ["--vary", "network.ideal.delay=100ms,0s,10s,10ms", "--seeds", "3"]
    scenario = EXAMPLES / "demand-response/ieee13-gusts.toml"
    asked = ["--figure", "grid.source_kwh"]
    page = swept(gridloom, scenario, "--set", "network.engine=ideal", *vary, *asked)
    savings = [float(row[SAVING]) for row in read_rows(page.with_name("runs.csv"))]
    with open_page(page) as report:
        assert 'ieee13-gusts.toml with network.engine="ideal"' in report.text()
        assert titles(report)[:2] == ["Energy from the source", "Saving"]
        assert len(set(titles(report))) == len(titles(report)) <= 12
        first, last = mean(savings[:3]), mean(savings[6:9])
        assert tiles(report)[1].startswith(f"Saving {last:.4g} % at 10s, from {first:.4g} %")
        assert tiles(report)[1].endswith("worse")
        # From 0 to 10 ms is as far as a decade, and from 100 ms to 10 s there are two.
        assert steps(centres(report, "Saving")) == pytest.approx([1, 1, 2], abs=0.02)
        saved = set(report.saved_svg("Saving").splitlines())
        assert {"Saving", "Saving (%)", "Ideal network delay (s), log scale from 0.01"} <= saved
        assert "“Ideal network delay” is network.ideal.delay." in " ".join(
            report.saved_svg("Saving").split()
        )
        assert [row[0] for row in saved_rows(report, "Saving")[1:]] == ["0.1", "0", "10", "0.01"]

        constants = report.page.locator("details", has_text="gives alike").text_content() or ""
        assert "energy_without_control_kwh" in constants, "rounding is taken for a change"
        row = report.page.locator("tr", has_text="flows.demand_response.reply.delay_ms.max")
        row.get_by_role("button", name="Draw").click()
        added = "Longest delay, flow demand_response.reply"
        assert "Longest delay (ms)" in report.saved_svg(added)
        files = report.page.evaluate("[...figureFiles.keys()]")
        assert len(files) == 2 * len(titles(report)), "two figures share a file's name"


def test_seeds_that_fail_or_lack_the_figure(gridloom, open_page):
    gridloom.write("gambler.py", GAMBLER)
    agent = 'name = "g", class = "gambler:Gambler", node = "a", args = { trouble = "", size = 0 }'
    file = gridloom.write("gamble.toml", f'duration = "1s"\nagents.python = [{{ {agent} }}]')
    trouble, size = "agents.python.g.args.trouble", "agents.python.g.args.size"
    vary = {trouble: ["none", "fails", "lacks", "stalls"], size: [10, 20]}
    out = Path(tempfile.mkdtemp(dir=gridloom.folder))
    with pytest.warns(UserWarning, match="of the runs failed"):
        package.sweep(
            package.Scenario.load(file), vary, seeds=8, figures="*done_s", out=out, workers=1
        )
    runs = read_rows(out / "runs.csv")
    whole = [float(run["agents.g.done_s"]) for run in runs[:8]]
    lucky = [float(run["agents.g.done_s"]) for run in runs[16:24] if run["status"] == "complete"]
    given, rest = len(lucky), 8 - len(lucky)
    assert 1 < given < 8

    with open_page(out / "report.html") as report:
        assert f"{2 * rest} runs failed" in report.page.locator(".warning").first.inner_text()
        assert answer(report).startswith("Done at: never in 8 of 8 runs at trouble stalls")
        assert "At 6 points not every run gives it" in answer(report)
        constants = report.page.locator("details", has_text="gives alike").text_content() or ""
        assert "simulated_s" in constants, "a failed run makes a constant vary"
        told = report.page.locator(".gap").all_inner_texts()
        assert f"trouble fails, size 10: given by {given} of 8 runs; {rest} failed." in told
        assert f"trouble lacks, size 20: given by {given} of 8 runs; {rest} never." in told
        joined = [it["y"] for it in traces(report, "Done at") if it["mode"] == "lines+markers"]
        assert joined[1:] == [[None, None]] * 3, "a partial mean is drawn as a mean"
        assert {f"{given} of 8", "never"} <= set(report.saved_svg("Done at").splitlines())

        heading, complete, _, partial, *_ = saved_rows(report, "Done at")
        assert heading[:3] == [trouble, size, "Done at, mean (s)"]
        interval = stats.ttest_1samp(whole, 0).confidence_interval()
        assert [float(it) for it in complete[2:6]] == pytest.approx([mean(whole), *interval, 8])
        assert partial[:6] == ["fails", "10", "", "", "", str(given)]
        assert float(partial[6]) == pytest.approx(mean(lucky))

        heat = "Done at, as a heat map"
        coloured, grey = traces(report, heat)
        assert coloured["marker"]["color"] == pytest.approx([mean(whole), mean(whole) + 10])
        assert grey["text"] == [f"{given} of 8"] * 4 + ["never"] * 2
        assert "<image" not in report.saved(heat, "Save SVG"), "the heat map is saved as pixels"


def test_many_curves_keep_their_room_and_their_legend(gridloom, open_page):
    vary = ["--vary", "traffic.0.size=1,10,1000", "--vary", "network.ideal.delay=1ms:1ms:14ms"]
    page = swept(gridloom, f'duration = "1s"\n{PING}', *vary, *LONGEST)
    with open_page(page, on_phone=True) as report:
        title, names = "Longest delay", [f"{ms}ms" for ms in range(1, 15)]
        assert steps(centres(report, title)[:3]) == pytest.approx([1, 2], abs=0.03)
        assert len({it["line"]["color"] for it in traces(report, title)}) == 14
        area = plot(report, title).locator(".nsewdrag").bounding_box()
        last = plot(report, title).locator(".legendtext").last.bounding_box()
        assert area and last and area["height"] > 200, f"the plot has {area}"
        assert last["y"] + last["height"] <= area["y"], "the legend's end is out of sight"
        assert set(names) <= set(report.saved_svg(title).splitlines())


def test_saved_axes_have_words_and_units(gridloom, open_page):
    gridloom.write("shedder.py", SHEDDER)
    agent = 'name = "s", class = "shedder:Shedder", node = "a", args = { limit_kw = 0 }'
    file = gridloom.write("shed.toml", f'duration = "1s"\nagents.python = [{{ {agent} }}]')
    vary = {"network.ideal.loss": [0, 0.5], "agents.python.s.args.limit_kw": [10, 20]}
    out = gridloom.folder / "shed"
    package.sweep(package.Scenario.load(file), vary, seeds=1, out=out, workers=1)
    with open_page(out / "report.html") as report:
        for title in ("Load shed", "Load shed, as a heat map"):
            saved = set(report.saved_svg(title).splitlines())
            assert {"Ideal network loss (probability)", "Limit (kW)", "Load shed (kWh)"} <= saved


def test_words_get_bars(gridloom, open_page):
    vary = ["--vary", "traffic.1.from=b,idle"]
    with open_page(swept(gridloom, STAR, *vary, *LONGEST)) as report:
        bars = traces(report, "Longest delay")[0]
        assert (bars["type"], bars["x"]) == ("bar", pytest.approx([7.1, 3.1]))
        assert texts(report, "Longest delay", ".ytick") == ["b", "idle"]
        assert not plot(report, "Longest delay").locator(".js-line").count(), "words are joined"


def test_a_sweep_over_seeds_alone_gives_its_mean(gridloom, open_page):
    with open_page(swept(gridloom, STAR, "--figure", "messages.delivered")) as report:
        assert answer(report) == "Messages delivered is 30."


def test_sweeps_are_overlaid_on_even_steps(gridloom, open_page):
    vary = ["--vary", "network.link.1.delay=10ms,20ms,50ms", *LONGEST]
    pages = [swept(gridloom, STAR, *vary, *it) for it in ([], ["--set", "traffic.1.size=1046"])]
    small, large = (page.parent for page in pages)
    gridloom.call("compare", small, large, "--out", small / "both.html")
    with open_page(small / "both.html") as report:
        curves = {it["name"]: it["y"] for it in traces(report, "Longest delay")}
        assert curves[small.name] == pytest.approx([10.1, 20.1, 50.1])
        assert curves[large.name] == pytest.approx([11.1, 21.1, 51.1])
        assert steps(centres(report, "Longest delay")[:3]) == pytest.approx([1, 3], abs=0.02)
        assert "a change of +1 ms" in tiles(report)[0]
        assert tiles(report)[0].endswith("worse")


def test_limit(gridloom, open_page):
    """The last message is sent at 9 s, so it is late from a delay of 700 ms."""
    scenario = gridloom.write("late.toml", f'duration = "9700ms"\n{PING}')
    ends = ["--key", "network.ideal.delay", "--from", "0ms", "--to", "1024ms", "--precision", "1ms"]
    page = gridloom.folder / "limit.html"
    gridloom.call("limit", scenario, *ends, "--holds", "messages.delivered>=10", "--out", page)
    with open_page(page) as report:
        assert answer(report).endswith("as far as network.ideal.delay = 699ms, and fails at 700ms.")
        holds, fails, needed = traces(report, "Where the condition holds")
        assert (max(holds["x"]), min(fails["x"]), needed["y"]) == (0.699, 0.7, [90, 90])
        assert (set(holds["y"]), set(fails["y"])) == ({100}, {0})
        assert "Shaded: the limit, between 699ms and 700ms" in report.saved_svg("Where the")
        rows = saved_rows(report, "Messages delivered")[1:]
        assert {(float(row[0]) < 0.7, row[1]) for row in rows} == {(True, "10"), (False, "9")}


def test_rank_from_python(gridloom, open_page):
    scenario = package.Scenario.load(gridloom.write("star.toml", STAR))
    page = gridloom.folder / "rank.html"
    package.rank(scenario, "messages.delivered", only="nodes", seeds=2).save_report(page)
    with open_page(page) as report:
        assert answer(report) == (
            "The failure of node hub hurts most: “Messages delivered” changes by −30, "
            "from 30 with nothing failed."
        )
        title = "Messages delivered, by failed part"
        assert texts(report, title, ".ytick") == ["hub", "b", "a"]
        assert traces(report, title)[0]["x"] == [-30, -20, -10]
        assert "3 of 4 parts; the others change nothing." in report.saved_svg(title)
        assert saved_rows(report, title)[-1][:3] == ["idle", "node", "0"]


def test_rank_where_a_failure_leaves_no_figure(gridloom, open_page):
    ask = ["--figure", "messages.delay_ms.max", "--only", "nodes", "--seeds", "2"]
    gridloom.call("rank", gridloom.write("star.toml", STAR), *ask)
    with open_page(gridloom.folder / "results/star-rank.html") as report:
        assert "node hub ranks first" in answer(report) and "0 of 2 runs" in answer(report)
        bars, words = traces(report, "Longest delay")
        assert (bars["x"], words["text"]) == ([None, pytest.approx(-4)], ["no value", "−4 ms"])
        assert tiles(report)[1] == "Node b −4 ms Longest delay better"


def test_rank_does_not_judge_a_change_within_ten_tolerances(gridloom, open_page):
    """The order takes 1 kW off a feeder of 3,500 kW, which is 3 parts in 10,000."""
    gridloom.write("orders.csv", "time_s,to,device,kw\n0,671,load.671,1154\n")
    scenario = f"""
        duration = "1h"
        grid = {{ feeder = "{EXAMPLES / "demand-response/ieee13.dss"}", tolerance = 1e-4 }}
        network.node = [{{ name = "control" }}, {{ name = "671" }}]
        network.link = [{{ between = ["control", "671"], rate = "1Mbps", delay = "1ms" }}]
        agents.dispatch = [{{ name = "operator", node = "control", orders = "orders.csv" }}]
    """
    ask = ["--figure", "grid.source_kwh", "--worse", "higher", "--only", "links", "--seeds", "1"]
    gridloom.call("rank", gridloom.write("small.toml", scenario), *ask)
    with open_page(gridloom.folder / "results/small-rank.html") as report:
        assert "worse by more than the solver's error could explain" in answer(report)
        assert tiles(report)[0].endswith("not judged")
