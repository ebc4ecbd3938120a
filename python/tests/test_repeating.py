"""The same results from a second run, from any executor, and from a sweep that resumes."""

import copy
import random
import sys
import threading
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import gridloom
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from gridloom import Scenario

FAILING = {"duration": ["1s", "bad"]}


class Remote(Executor):
    """Stands for another machine: gridloom cannot know that it shares the disk."""

    def submit(self, task, *args):
        future = Future()
        future.set_result(task(*args))
        return future


def with_table(*lines, **keys):
    """A scenario whose agent reports `x` after these lines, which have its folder as `here`."""
    body = "".join(f"        {line}\n" for line in lines)
    Path("own").mkdir(exist_ok=True)
    Path("own/ag.py").write_text(
        "import gridloom, numpy, pathlib, random, time\n"
        "class A(gridloom.Agent):\n"
        "    def on_start(self, ctx):\n"
        f"        here = pathlib.Path(__file__).parent\n{body}"
        "        ctx.report('x', x)\n"
    )
    Path("own/s.toml").write_text(
        "duration = '1s'\nagents.python = [{ name = 'a', class = 'ag:A', node = 'n' }]"
    )
    scenario = Scenario.load("own/s.toml")
    for key, value in keys.items():
        scenario.set(f"agents.python.a.{key}", value)
    return scenario


def values(scenario, **how):
    return gridloom.sweep(scenario, seeds=4, **how).runs["agents.a.x"].to_pylist()


class Counter(gridloom.Agent):
    starts = 0

    def __init__(self, shared):
        self.gain, self.options, self.shared = 1, {"offset": 0}, shared
        self.seen, self.total, self.lock = [], np.zeros(1), threading.Lock()
        self.generator = random.Random(1)

    def on_start(self, ctx):
        Counter.starts += 1
        self.first = getattr(self, "first", Counter.starts)
        self.seen.append(self.generator.random())
        self.shared["n"] = self.shared.get("n", 0) + 1
        self.total += self.gain + self.options["offset"]
        ctx.report("x", [self.first, self.seen, self.shared["n"], self.total])


def test_a_second_run_equals_the_first_and_keeps_what_the_user_changed(monkeypatch):
    monkeypatch.setattr(Counter, "starts", 0)
    scenario, shared = Scenario(duration="1s"), {}
    a, b = Counter(shared), Counter(shared)
    scenario.add_agent("a", a, "n")
    scenario.add_agent("b", b, "n")
    first, seen = scenario.run().summary, a.seen
    assert first["agents"]["b"]["x"][2] == 2
    assert scenario.run().summary == scenario.copy().run().summary == first
    assert a.seen == seen and a.seen is not seen
    a.gain, a.options["offset"], b.total = 5, 2, np.array([10.0])
    agents = scenario.run().summary["agents"]
    assert (agents["a"]["x"][3], agents["b"]["x"][3]) == ([7], [11])
    a.seen.append(0.0)
    with pytest.warns(UserWarning, match="`seen` of .* keeps what the last run did"):
        scenario.run()


class Learner(gridloom.Agent):
    def __init__(self):
        self.runs = 0

    def on_start(self, ctx):
        self.runs += 1
        ctx.report("x", self.runs)


def test_a_sweep_after_a_run_equals_that_run_and_a_function_can_keep_state():
    scenario, agent = Scenario(duration="1s"), Learner()
    scenario.add_agent("a", agent, "n")
    scenario.run()
    assert values(scenario, workers=1) == [1] * 4 and agent.runs == 1
    assert copy.deepcopy(scenario).run().summary["agents"]["a"]["x"] == 1
    learning = Scenario(duration="1s")
    learning.add_agent("a", lambda: agent, "n")
    assert [learning.run().summary["agents"]["a"]["x"] for _ in "ab"] == [2, 3]


def test_the_global_generators_follow_the_seed_everywhere(command):
    draws = [
        "x = random.random()",
        "time.sleep(0.05)",
        "x += random.random() + numpy.random.rand()",
    ]
    scenario = with_table(*draws)
    random.seed(9)
    np.random.seed(9)
    expected = values(scenario, workers=1)
    first = scenario.run().summary["agents"]["a"]["x"]
    assert first == expected[0] and len(set(expected)) == 4
    own = random.Random(9).random(), np.random.RandomState(9).rand()
    assert (random.random(), np.random.rand()) == own
    with ThreadPoolExecutor(4) as threads:
        assert values(scenario, executor=threads) == expected
    assert values(scenario, workers=2) == values(scenario, executor=Remote()) == expected
    assert command("run", "own/s.toml", "--out=run").returncode == 0
    assert repr(first) in Path("run/summary.json").read_text()
    assert command("sweep", "own/s.toml", "--seeds=4", "--threads=4", "--out=o").returncode == 0
    assert all(repr(value) in Path("o/runs.csv").read_text() for value in expected)


def test_draws_do_not_depend_on_how_a_run_is_stepped_or_on_the_callers_own(agent):
    def draws(step):
        seen, scenario = [], Scenario(duration="9s")

        def draw(ctx, token=None):
            seen.append((np.random.normal(), random.gauss(0, 1)))
            ctx.after(1)

        scenario.add_agent("a", agent(on_start=draw, on_timer=draw), "n")
        with scenario.start() as run:
            while run.run_until(run.now + step):
                np.random.normal(), random.gauss(0, 1)
        return seen

    assert draws(1) == draws(9) and len(set(draws(2))) == 9


@pytest.mark.parametrize(
    "line",
    [
        "x = int((here / 'gains.json').read_text())",
        "x = int(open('own/gains.json').read())",
        "x = 2 * len(list(here.glob('*.json')))",
        "x = 2 * (here / 'gains.json').exists()",
    ],
)
def test_an_agent_finds_its_data_on_any_executor(line):
    scenario = with_table(line, data=["*.json"])
    Path("own/gains.json").write_text("2")
    assert values(scenario, executor=Remote()) == [2] * 4
    scenario = with_table(line)
    assert values(scenario, workers=1) == values(scenario, workers=2) == [2] * 4
    if "read_text" not in line:
        assert values(scenario, executor=Remote()) == [2] * 4


@pytest.mark.parametrize("name", ["gains.json", "../gains.json"])
def test_a_file_that_was_not_shipped_fails_the_run_even_if_the_agent_goes_on(name):
    scenario = with_table(f"try: x = len((here / '{name}').read_text())", "except OSError: x = 0")
    Path("own", name).write_text("2")
    with pytest.warns(UserWarning, match="gains.json was not shipped.*`data`"):
        assert len(gridloom.sweep(scenario, seeds=2, executor=Remote()).failures) == 2


def write_table(value):
    pyarrow.parquet.write_table(pyarrow.table({"x": [value]}), "own/x.parquet")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    ("line", "write"),
    [
        ("x = int(open('far.txt').read())", lambda x: Path("far.txt").write_text(str(x))),
        ("x = 1 + (here / 'more').exists()", lambda x: x == 2 and Path("own/more").touch()),
        (
            "import pyarrow.parquet as p; x = p.read_table(str(here / 'x.parquet'))[0][0].as_py()",
            write_table,
        ),
        (
            "from a_library import X as x",
            lambda x: Path("site-packages/a_library/__init__.py").write_text(f"X = {x}"),
        ),
    ],
)
def test_a_sweep_that_resumes_sees_data_and_libraries(line, write, workers, folder, monkeypatch):
    Path("site-packages/a_library").mkdir(parents=True)
    monkeypatch.syspath_prepend(folder / "site-packages")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    scenario = with_table(line)

    def sweep(seeds):
        result = gridloom.sweep(scenario, FAILING, seeds=seeds, out="out", workers=workers)
        sys.modules.pop("a_library", None)
        return result.reused, result.runs["agents.a.x"].to_pylist()[:seeds]

    write(1)
    assert [sweep(1), sweep(2)] == [(0, [1]), (1, [1, 1])]
    write(2)
    assert sweep(3) == (0, [2, 2, 2])


@pytest.mark.filterwarnings("ignore:. of the runs failed")
def test_runs_that_started_a_program_are_reused_only_on_request():
    scenario = with_table("import os; x = os.system('exit 0')")
    gridloom.sweep(scenario, FAILING, seeds=1, out="out", workers=1)
    with pytest.warns(UserWarning, match="made again.*a program.*resume=True"):
        assert gridloom.sweep(scenario, FAILING, seeds=1, out="out", workers=1).reused == 0
    assert gridloom.sweep(scenario, FAILING, seeds=1, out="out", workers=1, resume=True).reused == 1


class Columns(gridloom.Agent):
    def __init__(self):
        self.state = np.zeros((2, 3))
        self.first, self.parts = self.state[:, 0], {"last": self.state.T[::-1][0]}

    def on_start(self, ctx):
        self.first += 1
        self.parts["last"] += 10
        ctx.report("sum", float(self.state.sum()))


def test_views_of_an_array_stay_views_in_later_runs_copies_and_sweeps(study):
    study.add_agent("a", Columns(), node="671")
    runs = [it.run() for it in (study, study, study, copy.deepcopy(study))]
    assert [run.summary["agents"]["a"]["sum"] for run in runs] == [22] * 4
    swept = gridloom.sweep(study, {"network.ideal.delay": ["1ms"]}, seeds=2, workers=1)
    assert swept.runs["agents.a.sum"].to_pylist() == [22, 22]


def test_a_closures_counter_goes_back(study, agent):
    count = 0

    def on_start(ctx):
        nonlocal count
        count += 1
        ctx.report("count", count)

    study.add_agent("a", agent(on_start=on_start), node="671")
    assert [study.run().summary["agents"]["a"]["count"] for _ in range(3)] == [1, 1, 1]


@pytest.mark.parametrize("kind", ["generator", "feeder"])
def test_what_cannot_be_put_back_is_named(study, agent, kind):
    held = {"generator": (it for it in range(9)), "feeder": gridloom.Feeder("ieee13.dss")}[kind]
    use = next if kind == "generator" else lambda it: it.set("load.671", kw=1)
    study.add_agent("a", agent(held=held, on_start=lambda ctx: use(held) and None), node="671")
    study.run()
    with pytest.warns(UserWarning, match="`held` .* keeps what the last run did"):
        study.run()


GLOBALS = """
import gridloom, numpy, settings
starts, log, by_name, seen = 0, [], {}, set()
draws = numpy.random.default_rng(1)

def count():
    global starts
    starts += 1
    settings.level += 1
    return starts + settings.level

class Counts(gridloom.Agent):
    def on_start(self, ctx):
        ctx.report("x", count() + draws.random())
        log.append(ctx.now)
        by_name[self] = ctx.now

class Remembers(gridloom.Agent):
    def on_start(self, ctx):
        seen.add(len(seen))
"""


@pytest.fixture
def with_globals(monkeypatch):
    Path("with_globals.py").write_text(GLOBALS)
    Path("settings.py").write_text("level = 10")
    monkeypatch.syspath_prepend(".")
    yield __import__("with_globals")
    del sys.modules["with_globals"], sys.modules["settings"]


@pytest.mark.filterwarnings("error")
def test_globals_that_a_run_assigns_or_draws_from_are_restored_and_logs_are_kept(with_globals):
    scenario = Scenario(duration="1s")
    scenario.add_agent("a", with_globals.Counts, node="n")
    expected = 1 + 11 + np.random.default_rng(1).random()
    assert [scenario.run().summary["agents"]["a"]["x"] for _ in "abc"] == [expected] * 3
    assert len(with_globals.log) == len(with_globals.by_name) == 3
    assert values(scenario, workers=1) == [expected] * 4
    with_globals.starts = 100
    assert scenario.run().summary["agents"]["a"]["x"] == pytest.approx(100 + expected)


def test_a_global_that_a_run_reads_and_changes_in_place_is_named(with_globals):
    scenario = Scenario(duration="1s")
    scenario.add_agent("a", with_globals.Remembers(), node="n")
    scenario.run()
    with pytest.warns(UserWarning, match="`seen` of the module `with_globals` keeps"):
        scenario.run()
    assert with_globals.seen == {0, 1}
