import importlib
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from pathlib import Path

import gridloom
import pytest
from distributed import Client, LocalCluster
from gridloom import InputError, Scenario

FILES = ("runs.csv", "means.csv", "summary.json", "report.html")
VARY = {"network.ideal.loss": [0, 0.3], "network.ideal.delay": "10ms:10ms:20ms"}
AGENTS = """
import os, signal
import gridloom

SCALE = 400

class Operator(gridloom.Agent):
    runs = 0

    def on_start(self, ctx):
        Operator.runs += 1
        ctx.report("runs", Operator.runs)
        for second in range(9):
            ctx.at(second)

    def on_timer(self, ctx, token):
        ctx.send("plant", SCALE * ctx.random.random())

class Plant(gridloom.Agent):
    def on_message(self, ctx, message):
        ctx.set("load.675a", kw=message.payload)
        # Only the workers of a test have this. The first to get here is killed.
        if fuse := os.environ.get("FUSE"):
            try:
                os.remove(fuse)
            except FileNotFoundError:
                return
            os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture
def controlled(folder, monkeypatch):
    """Loads a study with one agent from a table, and one added in code from a local module."""
    os.mkdir("own")
    for name in ("study.toml", "ieee13.dss"):
        shutil.move(name, "own")
    Path("own/feeder.dss").write_text("redirect ../own/ieee13.dss")
    Path("own/plants.py").write_text(AGENTS)
    Path("own/operators.py").write_text(AGENTS)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def load():
        with monkeypatch.context() as patch:
            patch.syspath_prepend(folder / "own")
            sys.modules.pop("operators", None)
            operators = importlib.import_module("operators")
        scenario = Scenario.load("own/study.toml")
        scenario.set("grid.feeder", "feeder.dss")
        scenario.set("agents.python", [{"name": "plant", "class": "plants:Plant", "node": "675"}])
        scenario.add_agent("operator", operators.Operator(), "control")
        return scenario

    yield load
    sys.modules.pop("operators", None)


def contents(folder):
    return [Path(folder, name).read_bytes() for name in FILES]


class Inline(Executor):
    """Runs each task at once, inside a context that the test gives."""

    def __init__(self, around):
        self.around, self.count = around, 0

    def submit(self, task, *args):
        self.count += 1
        future = Future()
        try:
            future.set_result(self.around(self.count, lambda: task(*args)))
        except (OSError, KeyboardInterrupt) as error:
            future.set_exception(error)
        return future


def test_threads_give_the_bytes_of_the_command(command):
    with open("study.toml", "a") as file:
        file.write('traffic = [{ name = "t", from = "a", to = "b", size = 9, every = "100ms" }]')
    vary = ["--vary=network.ideal.loss=0,0.3", "--vary=network.ideal.delay=10ms,20ms"]
    assert command("sweep", "study.toml", *vary, "--seeds=3", "--out=cli").returncode == 0
    for workers in (1, 2):
        study = Scenario.load("study.toml")
        result = gridloom.sweep(study, VARY, seeds=3, out=f"{workers}", workers=workers)
        assert contents(f"{workers}") == contents("cli")
    assert result.runs["messages.delivered"].to_pylist()[:6] == [100] * 6


def test_the_same_bytes_on_threads_processes_and_dask_with_a_worker_killed(controlled, folder):
    result = gridloom.sweep(controlled(), VARY, seeds=4, out="one", workers=1)
    assert len(set(result.runs["grid.loss_kwh"].to_pylist())) == 16
    assert result.runs["agents.operator.runs"].to_pylist() == [1] * 16
    with ThreadPoolExecutor(2) as threads:
        gridloom.sweep(controlled(), VARY, seeds=4, out="two", executor=threads)
    gridloom.sweep(controlled(), VARY, seeds=4, out="processes", workers=2)

    fuse = folder / "fuse"
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"FUSE": str(fuse)}}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
    ):
        before, executor = set(client.run(os.getpid).values()), client.get_executor()

        class Arming(Executor):
            """Arms the fuse once some runs are done and others are still to come."""

            futures = []

            def submit(self, *task):
                if len(self.futures) == 6:
                    self.futures[-1].result()
                    fuse.touch()
                self.futures.append(executor.submit(*task))
                return self.futures[-1]

        gridloom.sweep(controlled(), VARY, seeds=4, out="dask", executor=Arming())
        assert not fuse.exists() and len(before - set(client.run(os.getpid).values())) == 1
    assert contents("one") == contents("two") == contents("processes") == contents("dask")


def test_inputs_travel_with_the_task(controlled):
    def with_no_files(count, task):
        os.rename("own", "gone")
        try:
            return task()
        finally:
            os.rename("gone", "own")

    gridloom.sweep(controlled(), VARY, seeds=1, out="here", workers=1)
    gridloom.sweep(controlled(), VARY, seeds=1, out="there", executor=Inline(with_no_files))
    assert contents("here") == contents("there")


@pytest.mark.parametrize("edited", [None, "plants.py", "operators.py", "ieee13.dss"])
def test_a_sweep_resumes_unless_an_input_changed(controlled, edited):
    def losing_the_third(count, task):
        if count == 3:
            raise OSError("the machine is gone")
        return task()

    with pytest.warns(UserWarning, match="seed 3: the task was lost.*machine is gone"):
        first = gridloom.sweep(controlled(), seeds=4, out="out", executor=Inline(losing_the_third))
    assert first.runs["status"].to_pylist() == ["complete", "complete", "failed", "complete"]
    if edited:
        file = Path("own", edited)
        file.write_text(file.read_text().replace("400", "300").replace("kw=485", "kw=385"))
    assert gridloom.sweep(controlled(), seeds=4, out="out", workers=1).reused == (
        0 if edited else 3
    )
    gridloom.sweep(controlled(), seeds=4, out="fresh", workers=1)
    assert contents("out") == contents("fresh")


SCRIPT = """
import abc, dataclasses, enum, sys
import gridloom

class Mode(enum.Enum):
    ON = 1

@dataclasses.dataclass
class Counter(gridloom.Agent, abc.ABC):
    mode: Mode

    def on_start(self, ctx):
        super().on_start(ctx)
        ctx.report("x", self.mode.value * GAIN)

GAIN = int(sys.argv[1])
scenario = gridloom.Scenario(duration="1s")
scenario.add_agent("c", Counter(Mode.ON), "n")
result = gridloom.sweep(scenario, {"duration": ["1s", "bad"]}, seeds=2, out="out", workers=2)
print(result.reused, result.runs["agents.c.x"][0])
"""


def test_a_script_resumes_in_a_new_process_unless_a_global_of_its_agents_changed():
    Path("script.py").write_text(SCRIPT)
    printed = [subprocess.check_output([sys.executable, "script.py", gain]) for gain in "112"]
    assert [line.split() for line in printed] == [[b"0", b"1.0"], [b"2", b"1.0"], [b"0", b"2.0"]]


def test_ctrl_c_stops_the_runs_and_keeps_the_finished_ones():
    traffic = {"name": "t", "from": "a", "to": "b", "size": 9, "every": "1ms"}
    scenario = Scenario(duration="1s", traffic=[traffic])
    Path("agents.py").write_text(
        "import gridloom, signal, threading, time\n"
        "class Interrupter(gridloom.Agent):\n"
        "    def on_start(self, ctx):\n"
        "        while ctx.duration > 1 and len(open('out/journal.jsonl').read()) < 9:\n"
        "            time.sleep(0.01)\n"
        "        if ctx.duration > 1:\n"
        f"            signal.pthread_kill(threading.main_thread().ident, {int(signal.SIGINT)})\n"
    )
    scenario.set("agents.python", [{"name": "x", "class": "agents:Interrupter", "node": "a"}])
    with pytest.raises(KeyboardInterrupt) as caught:
        gridloom.sweep(scenario, {"duration": ["1s", "20h"]}, seeds=1, out="out", workers=1)
    assert caught.value.result.runs["status"].to_pylist() == ["complete", "interrupted"]
    assert Path("out/journal.jsonl").exists()


def test_an_invalid_point_of_a_list_is_named_and_the_rest_survive(controlled):
    points = [{"duration": "1s"}, {"duration": "soon"}]
    with pytest.warns(UserWarning, match="1 of the runs failed"):
        result = gridloom.sweep(controlled(), points, seeds=[7], executor=Inline(lambda _, t: t()))
    assert list(result.failures) == ["duration=soon, seed 7"]
    assert result.runs["simulated_s"].to_pylist() == [1, None]
    with pytest.raises(InputError, match="same keys"):
        gridloom.sweep(controlled(), [{"a": 1}, {"b": 1}])


def test_limit_finds_the_delay_at_which_the_last_message_is_late(folder):
    traffic = {"name": "t", "from": "a", "to": "b", "size": 9, "every": "1s"}
    scenario = Scenario(duration="9700ms", traffic=[traffic])
    question = {"holds": "messages.delivered >= 10", "precision": "1ms", "seeds": 1}
    limit = gridloom.limit(scenario, "network.ideal.delay", "0ms", "1024ms", **question)
    assert (limit["holds_at"], limit["fails_at"], limit["monotonic"]) == ("699ms", "700ms", True)
    assert "699ms" in limit.report and "allow-downloads" in limit._repr_html_()
    limit.save_report("limit.html")
    assert Path("limit.html").read_bytes() == limit.report.encode()
    with pytest.raises(InputError, match="is there already"):
        limit.save_report("limit.html")
    with pytest.raises(InputError, match="must end in .html"):
        limit.save_report("study.toml", force=True)


def test_rank_orders_links_by_the_messages_they_carry():
    links = [{"between": [end, "hub"], "rate": "1Mbps", "delay": "1ms"} for end in "ab"]
    flows = [("a", "1s"), ("b", "500ms")]
    scenario = Scenario(
        duration="10s",
        network={"node": [{"name": name} for name in ("a", "b", "hub")], "link": links},
        traffic=[{"name": n, "from": n, "to": "hub", "size": 9, "every": t} for n, t in flows],
    )
    parts = gridloom.rank(scenario, "messages.delivered", only="links", seeds=1)["parts"]
    assert [(it["name"], it["change"]["mean"]) for it in parts] == [
        ("b - hub", -20),
        ("a - hub", -10),
    ]
    parts = gridloom.rank(scenario, "messages.delivered", group="a", seeds=1)["parts"]
    assert sorted(it["name"] for it in parts) == ["a", "a - hub"]


def test_values_are_numbers_and_missing_figures_and_warnings_show_as_the_command_has_them(command):
    Path("alarms.py").write_text(
        "import gridloom\n"
        "class Alarm(gridloom.Agent):\n"
        "    def __init__(self, level): self.level = level\n"
        "    def on_start(self, ctx):\n"
        "        ctx.declare('alarm_s', unit='s', worse='higher', absent='never')\n"
        "        ctx.warn(f'{__file__} is a draft')\n"
        "        if ctx.random.random() > self.level: ctx.report('alarm_s', 2.0)\n"
    )
    table = "{ name = 'a', class = 'alarms:Alarm', node = 'n', args.level = 0.0 }"
    Path("s.toml").write_text(f"duration = '1s'\nagents.python = [{table}]")
    key = "agents.python.a.args.level"
    with pytest.warns(UserWarning, match=r"`a`: alarms.py is a draft \(in 24 of 24 runs"):
        result = gridloom.sweep(Scenario.load("s.toml"), {key: [-0.5, 0.5]}, seeds=12, out="out")
    means = result.means.to_pandas().query("figure == 'agents.a.alarm_s'")
    assert list(means[key]) == [-0.5, 0.5] and list(means["mean"].isna()) == [False, True]
    assert 0 < means.never_runs.iloc[1] == 12 - means.runs.iloc[1] < 12
    command("sweep", "s.toml", f"--vary={key}=-0.5,0.5", "--seeds=12", "--out=cli")
    assert contents("out") == contents("cli")
