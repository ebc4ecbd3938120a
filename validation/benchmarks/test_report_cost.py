"""What the report adds to a run of ten million messages, in CPU time and in bytes."""

from validation.benchmarks.catalogue import REPORT
from validation.benchmarks.measure import run
from validation.benchmarks.trial import measures

# An ideal network does the least work for a message, so the report's share is at its largest.
SCENARIO = """
duration = "10000s"
network.ideal = { delay = "5ms", jitter = "20ms", loss = 0.01 }
traffic = [{ name = "readings", from = "meter{1..1000}", to = "control", every = "1s", size = 100 }]
"""


@measures(REPORT)
def test_share(gridloom, trial):
    scenario = gridloom.write("study.toml", SCENARIO)
    table = f"--set=record.messages={'false' if trial.case.startswith('without') else 'true'}"
    without, whole = (run(scenario, table, f"--set=record.report={it}") for it in ("false", "true"))
    assert whole.results.json("summary")["messages"]["sent"] == 10_000_000
    size = (whole.results.folder / "report.html").stat().st_size
    trial.report(without_s=without.cpu_s, with_s=whole.cpu_s, megabytes=size / 1e6)
