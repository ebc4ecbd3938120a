"""What a comparison leads with, and how it keeps many runs apart."""

import tempfile
from itertools import pairwise
from pathlib import Path

from validation.program import EXAMPLES, Gridloom, Results
from validation.report.charts import PING, answer, saved_rows, tiles, traces


def compared(gridloom: Gridloom, runs: list[Results], *options: str) -> Path:
    page = Path(tempfile.mkdtemp(dir=gridloom.folder)) / "comparison.html"
    gridloom.call("compare", *(run.folder for run in runs), *options, "--out", page)
    return page


def test_many_runs(gridloom, open_page):
    """The first run's delay is 5 ms, and all send the same messages."""
    delays = [5, *range(1, 12)]
    scenario = gridloom.write("ping.toml", f'duration = "9s"\n{PING}')
    runs = [
        gridloom.run(scenario, "--set", f"network.ideal.delay={ms}ms", "--force", out=f"run{index}")
        for index, ms in enumerate(delays)
    ]
    words = ["", *["better"] * 4, "", *["worse"] * 6]
    with open_page(compared(gridloom, runs, "--figure", "messages.delay_ms.max")) as report:
        assert answer(report) == "Longest delay: 11 ms in run11, against 5 ms in run0."
        assert tiles(report)[0] == "Longest delay +6ms 5 ms → 11 ms in run11 worse"
        cells = report.page.locator(".leads td:nth-child(2)").all_inner_texts()
        assert [it.split() for it in cells] == [
            f"{ms} ms {it}".split() for ms, it in zip(delays, words)
        ]
        rows = saved_rows(report, "Longest delay, by run")[1:]
        assert [row[1:] for row in rows] == [[str(ms), it] for ms, it in zip(delays, words)]
        assert 'Differs in network.ideal.delay = "11ms"' in report.text()

        lines = [trace["line"] for trace in traces(report, "Messages sent")]
        assert len({line["color"] for line in lines}) == 12, "colours repeat"
        assert all(a["width"] > b["width"] for a, b in pairwise(lines)), "a curve hides another"
        assert all(line["dash"] != "solid" for line in lines[2:]), "a curve hides those beneath"


def test_agreement_has_a_tile_and_a_long_row_leaves_room(gridloom, open_page):
    scenario = EXAMPLES / "cohda/ideal.toml"
    runs = [gridloom.run(scenario, "--set", f"network.ideal.loss={loss}") for loss in (0, 1)]
    with open_page(compared(gridloom, runs)) as report:
        assert "Agreed, cohda no yes → no worse" in tiles(report)[:3], tiles(report)
        table = report.page.locator(".scroll", has_text="Sum of the chosen schedules")
        assert table.evaluate("it => it.scrollWidth <= it.clientWidth"), "a run is out of sight"


def test_the_saving_leads_even_if_it_is_the_same(gridloom, open_page):
    scenario = EXAMPLES / "demand-response/ieee13-ideal.toml"
    runs = [gridloom.run(scenario, "--set", "duration=20s") for _ in range(2)]
    saving = runs[0].json("summary")["agents"]["demand_response"]["saving_percent"]
    with open_page(compared(gridloom, runs)) as report:
        assert tiles(report) == [f"Saving, demand_response {saving:.4g} % in every run"]
