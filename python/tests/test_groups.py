import json
import weakref
from concurrent.futures import ProcessPoolExecutor

import gridloom
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def group():
    """Makes a group from its callbacks, which take no `self`."""

    def make(**callbacks):
        made = gridloom.Group()
        vars(made).update(callbacks)
        return made

    return make


def run_at_start(study, group, act, nodes=("671", "611"), **keys):
    study.add_group("g", group(on_start=lambda ctx, members: act(ctx)), nodes, **keys)
    return study.run()


def test_it_is_called_once_for_all_that_are_due(study, group):
    calls = []

    def note(ctx, what, members):
        calls.append((ctx.now, what, members.tolist()))

    def on_start(ctx, members):
        note(ctx, "start", members)
        ctx.after([1, 2, 1], "tick")
        ctx.after(1, "tick", members=[1])
        ctx.after(1, "tock", members=[2, 0])

    def on_timer(ctx, members, token):
        note(ctx, token, members)
        if token == "tock":
            ctx.send([1, 1], members)
            ctx.send(0, -1, members=2)

    def on_message(ctx, members, messages):
        note(ctx, messages.integers().tolist(), members)

    study.add_group(
        "g", group(on_start=on_start, on_timer=on_timer, on_message=on_message), "n{0..2}"
    )
    study.run()
    assert calls == [
        (0, "start", [0, 1, 2]),
        (1, "tick", [0, 1, 2]),
        (1, "tock", [0, 2]),
        # Member 1 has two messages, so its second comes in a further call.
        (1.02, [-1, 0], [0, 1]),
        (1.02, [2], [1]),
        (2, "tick", [1]),
    ]


def test_each_member_has_its_own_name_node_and_rows(study, group, agent):
    def act(ctx):
        assert (ctx.name, ctx.count, ctx.nodes) == ("g", 3, ["671", "671", "611"])
        assert ctx.names == ctx.agents("g") == ["g/a", "g/b", "g/c"]
        assert ctx.neighbours == [("g/c",), (), ("g/a",)]
        assert ctx.send(["hub", "g/c", "hub"], size=[10, 20, 30]).tolist() == [0, 1, 2]

    senders = []
    study.add_agent("hub", agent(on_message=lambda ctx, it: senders.append(it.sender)), "control")
    nodes, overlay = {"a": "671", "b": "671", "c": "611"}, {"edges": [["a", "c"]]}
    rows = run_at_start(study, group, act, nodes, overlay=overlay).messages.to_pandas()
    assert rows[["from", "to", "bytes", "flow"]].values.tolist() == [
        ["671", "control", 10, "g"],
        ["671", "611", 20, "g"],
        ["611", "control", 30, "g"],
    ]
    assert senders == ["g/a", "g/c"]


@pytest.mark.parametrize(
    ("payload", "each"),
    [
        (None, [None, None]),
        ("all", ["all", "all"]),
        (np.float64(1.5), [1.5, 1.5]),
        (np.array([1.5, 2]), [1.5, 2.0]),
        (np.array([2**62 + 1, 2]), [2**62 + 1, 2]),
        (np.array([True, False]), [True, False]),
        (np.array([[1, 2], [3, 4]]).T, [[1, 3], [2, 4]]),
        (np.zeros((2, 0)), [[], []]),
        (np.ones((2, 1, 1)), [[[1.0]], [[1.0]]]),
        (pd.Series([1.5, 2], index=[7, 3]), [1.5, 2.0]),
        (["a", {"b": [1]}], ["a", {"b": [1]}]),
        ((np.array([1, 2]), 0.5), [[1, 0.5], [2, 0.5]]),
        ({"kw": np.array([1.0, 2]), "k": "x"}, [{"kw": 1.0, "k": "x"}, {"kw": 2.0, "k": "x"}]),
    ],
)
def test_arrays_and_lists_have_an_item_for_each_member(study, group, agent, payload, each):
    seen = []
    study.add_agent("hub", agent(on_message=lambda ctx, it: seen.append(it.payload)), "control")
    run_at_start(study, group, lambda ctx: ctx.send("hub", payload))
    assert repr(seen) == repr(each)


def test_messages_come_as_arrays(study, group, agent):
    kept = []

    def on_message(ctx, members, messages):
        if messages.is_reply.any():
            return kept.append((members.tolist(), messages.payloads))
        assert messages.members.tolist() == members.tolist() == [0, 1, 2]
        assert messages.senders == ["hub", "g/n2", "g/n0"]
        assert messages.sender_members.tolist() == [3, 2, 0]
        assert (messages.ids.tolist(), messages.sizes.tolist()) == ([0, 2, 1], [9, 7, 7])
        assert (messages.sent.tolist(), messages.sent_ns.tolist()) == ([0] * 3, [0] * 3)
        assert messages.numbers("kw", default=-1).tolist() == [-1, 2.5, 1]
        assert messages.integers("pair", default=0).tolist() == [[0, 0], [3, 4], [1, 2]]
        assert [it.sender for it in messages] == messages.senders
        assert messages[-1].payload == {"kw": 1, "pair": [1, 2]}
        with pytest.raises(gridloom.InputError, match='message 0 has no number named `kw`: "hi"'):
            messages.numbers("kw")
        with pytest.raises(gridloom.InputError, match="message 2 has no whole number named `kw`"):
            messages.integers("kw", default=0)
        inside = messages[messages.sender_members < ctx.count]
        ctx.reply(inside, 10 * inside.numbers("kw"))

    def on_start(ctx, members):
        payload = {"kw": np.array([1, 2.5]), "pair": np.array([[1, 2], [3, 4]])}
        ctx.send([2, 1], payload, 7, members=[0, 2])

    study.add_agent("hub", agent(on_start=lambda ctx: ctx.send("g/n0", "hi", 9)), "control")
    study.add_group("g", group(on_start=on_start, on_message=on_message), "n{0..2}")
    study.run()
    assert kept == [([0, 2], [10, 25])]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("load.*", ("load.671", "load.611")),
        (["load.671", "load.646"], ("load.671", "load.646")),
        ("load.634a", ("load.634a", "load.634a")),
    ],
)
def test_each_member_gets_its_own_point(study, group, targets, expected):
    def act(ctx):
        loads = ctx.points(targets, "kw")
        assert loads.targets == expected
        loads.set([11, 12])

    wired = {"671": "load.634a", "611": ["load.634a", "load.646"]}
    actions = run_at_start(study, group, act, wired=wired).actions.to_pandas()
    assert actions[["agent", "device", "value"]].values.tolist() == [
        ["g/671", expected[0], 11],
        ["g/611", expected[1], 12],
    ]


@pytest.mark.parametrize(
    ("act", "words"),
    [
        (lambda ctx: ctx.points(["load.611", "load.671"], "kw"), "not at a bus of node `671`"),
        (lambda ctx: ctx.points("load.671", "kw"), "not at a bus of node `611`"),
        (lambda ctx: ctx.member(1).read("load.671", "kw"), "not at a bus of node `611`"),
        (lambda ctx: ctx.points(["load.671"], "kw"), "has 1 values, but is for 2 members"),
        (lambda ctx: ctx.points("load.67?", "kw"), "nothing that matches .* node of `g/611`"),
        (lambda ctx: ctx.points("line.*", "kw"), "both .* at the node of `g/671`"),
        (lambda ctx: ctx.send(0, np.zeros(3)), "`payload` has 3 values, but is for 2 members"),
        (lambda ctx: ctx.send(0, {"a": [1]}), "`payload` has 1 values"),
        (lambda ctx: ctx.send([0]), "`to` has 1 values"),
        (lambda ctx: ctx.send(2), "no index 2 among 2"),
        (lambda ctx: ctx.send("nobody"), "no agent named `nobody`"),
        (lambda ctx: ctx.send(0, size=-1), "a size cannot be -1"),
        (lambda ctx: ctx.after([1, -1]), "a time cannot be -1"),
        (lambda ctx: ctx.after(np.nan), "a time cannot be NaN"),
        (lambda ctx: ctx.after(1, members=ctx.running), "not a mask"),
        (lambda ctx: ctx.report("total", 3), "a value for each member"),
        (lambda ctx: ctx.record("total", 3.0, group=True), "a value for each member"),
        (lambda ctx: ctx.member(0).raise_event(crash="g"), "omniscient"),
        (lambda ctx: 1 / 0, "agent `g` failed at 0s: ZeroDivisionError"),
    ],
)
def test_a_mistake_is_named(study, group, act, words):
    with pytest.raises(gridloom.RunError, match=words):
        run_at_start(study, group, act)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"nodes": []}, "must name a node"),
        ({"transport": "pigeon"}, "pigeon"),
        ({"wired": {"612": "load.671"}}, "no agent named `g/612`"),
        ({"overlay": {"shape": "star"}}, "star"),
        ({"overlay": {"file": "edges.csv"}}, "list its `edges`"),
    ],
)
def test_a_bad_placing_is_refused(study, group, keys, words):
    with pytest.raises(gridloom.InputError, match=words):
        run_at_start(study, group, print, **keys)


def test_agents_and_groups_are_not_taken_for_each_other(study):
    with pytest.raises(TypeError, match="add that with `add_group`"):
        study.add_agent("a", gridloom.Group(), "671")
    study.add_group("g", gridloom.Agent, "671")
    with pytest.raises(TypeError, match="add that with `add_agent`"):
        study.run()


def test_a_member_crashes_and_restarts_alone(study, group):
    calls = []

    def on_start(ctx, members):
        calls.append((ctx.now, "start", members.tolist()))
        ctx.after(2)

    def on_timer(ctx, members, token):
        calls.append((ctx.now, members.tolist(), ctx.running.tolist()))
        if ctx.now == 2:
            ctx.send(1, members=0)
            for act in (lambda: ctx.send(0, members=1), lambda: ctx.member(1).after(1)):
                with pytest.raises(gridloom.InputError, match="`g/n1` has crashed"):
                    act()

    callbacks = {"on_setup": lambda ctx: calls.append("setup"), "on_timer": on_timer}
    study.add_group("g", group(on_start=on_start, **callbacks), "n{0..2}")
    study.set("event", [{"at": "1s", "until": "3s", "crash": "g/n1"}])
    assert study.run().messages["cause"].to_pylist() == ["agent_down"]
    assert calls == [
        "setup",
        (0, "start", [0, 1, 2]),
        (2, [0, 2], [True, False, True]),
        (3, "start", [1]),
        (5, [1], [True, True, True]),
    ]


def test_a_token_is_freed_with_the_last_of_its_timers(study, group):
    class Token:
        pass

    alive = []

    def on_start(ctx, members):
        token = Token()
        held = weakref.ref(token)
        timers = ctx.start_timer(2, token, members=[0, 1])
        own = ctx.member(0).start_timer(2, token)
        del token
        for _ in range(2):
            ctx.cancel_timer(timers[:1], members=[0])
            ctx.member(0).cancel_timer(own)
        alive.append(held() is not None)
        ctx.cancel_timer(timers[1:], members=[1])
        alive.append(held() is not None)

    study.add_group("g", group(on_start=on_start), "n{0..1}")
    study.run()
    assert alive == [True, False]


def test_a_member_has_a_whole_context_of_its_own(study, group):
    seen, token = [], object()

    def on_start(ctx, members):
        ctx.member(0).connect("g/n1", 2404)
        ctx.member(1).after(1, token)
        ctx.member(0).after(2, "both")
        ctx.after(2, "both", members=1)
        ctx.member(0).cancel_timer(ctx.member(0).start_timer(2, "both"))

    def on_connection(ctx, members, connections, peers, is_open):
        seen.append((members.tolist(), peers, is_open.tolist()))
        ctx.member(0).write(connections[0], b"abc")

    made = group(
        on_start=on_start,
        on_connection=on_connection,
        on_message=lambda ctx, members, messages: seen.append(messages.payloads),
        on_timer=lambda ctx, members, token: seen.append((members.tolist(), token)),
    )
    study.add_group("g", made, "n{0..1}")
    study.run()
    assert seen[:2] == [([0, 1], ["g/n1", "g/n0"], [True, True]), [b"abc"]]
    assert seen[2:] == [([1], token), ([0, 1], "both")]


def test_a_members_draws_are_one_stream_however_they_are_taken(study, group, agent):
    ours, theirs, single = [], [], study.copy()

    def act(ctx):
        ours.extend([ctx.uniform()[1], ctx.member(1).random.random(), ctx.uniform(members=1)[0]])

    def draw(ctx):
        theirs.extend(ctx.random.random() for _ in range(3))

    run_at_start(study, group, act)
    single.add_agent("g/611", agent(on_start=draw), "611")
    single.run()
    assert ours == theirs and len(set(ours)) == 3


def test_an_endless_loop_names_its_members(study, group):
    def again(ctx, members, token=None):
        ctx.after(0, members=1)

    study.add_group("g", group(on_start=again, on_timer=again), "n{0..1}")
    with pytest.raises(gridloom.RunError, match="endless loop among `g/n1`;"):
        study.run()


def test_a_context_is_of_no_use_after_its_callback(study, group):
    kept = []
    run_at_start(study, group, lambda ctx: kept.extend([ctx, ctx.member(0)]))
    for context in kept:
        with pytest.raises(RuntimeError, match="only while a callback of that group runs"):
            context.after(1)


COUNTER = """
import gridloom
import numpy as np


class Counter(gridloom.Group):
    def __init__(self, every=1.0):
        self.every, self.total = every, 0

    def on_setup(self, ctx):
        self.heard = np.zeros(ctx.count, int)

    def on_start(self, ctx, members):
        ctx.after(self.every)

    def on_timer(self, ctx, members, token):
        ctx.send_to_neighbours(ctx.uniform())
        ctx.after(self.every)

    def on_message(self, ctx, members, messages):
        self.heard[members] += 1
        self.total += len(messages)

    def on_finish(self, ctx):
        ctx.declare("heard", combine="sum")
        ctx.report("heard", self.heard)
        ctx.member(0).report("total", self.total)
"""


@pytest.fixture
def counter(folder, monkeypatch):
    (folder / "counting.py").write_text(COUNTER)
    monkeypatch.syspath_prepend(folder)
    return __import__("counting").Counter()


@pytest.fixture
def table(study, counter):
    scenario = study.copy()
    keys = {"name": "g", "class": "counting:Counter", "nodes": "n{0..3}"}
    scenario.set("agents.python", [{**keys, "overlay": {"shape": "ring"}, "args": {"every": 1}}])
    return scenario


def test_a_table_and_code_give_the_same_run_again_and_again(study, counter, table):
    study.add_group("g", counter, "n{0..3}", overlay={"shape": "ring"})
    results = [study.run(), study.run(), table.run()]
    # Four members send to two neighbours at each of 1 s to 9 s.
    assert counter.total == 72
    for result in results:
        assert result.summary["agents"] == {"g": {"heard": 72, "total": 72}}
        assert result.messages == results[0].messages


def test_groups_run_in_sweeps(study, counter, table):
    def heard(scenario, axes):
        return gridloom.sweep(scenario, axes, seeds=1).runs["agents.g.heard"].to_pylist()

    study.add_group("g", counter, "n{0..3}", overlay={"shape": "ring"})
    assert heard(study, {"duration": ["3s", "5s"]}) == [16, 32]
    assert heard(table, {"agents.python.g.args.every": [2, 4]}) == [32, 16]


def test_a_member_loses_power_alone(study, group):
    running = []
    nodes = [{"name": bus, "powered_by": bus} for bus in ("671", "675")]
    study.set("network.node", nodes)
    study.set("event", [{"at": "1s", "until": "3s", "open": "line.692-675"}])
    made = group(
        on_start=lambda ctx, members: ctx.after(2),
        on_timer=lambda ctx, members, token: running.append((ctx.now, ctx.running.tolist())),
    )
    study.add_group("g", made, ["671", "675"])
    study.run()
    assert running == [(2, [True, False]), (5, [True, True])]


def test_the_command_runs_a_group_and_other_processes_do(study, counter, table, command, folder):
    (folder / "table.toml").write_text(table.to_toml())
    assert command("check", "table.toml").returncode == 0
    assert command("run", "table.toml", "--out", "out").returncode == 0
    assert json.loads((folder / "out/summary.json").read_text())["agents"]["g"]["heard"] == 72
    study.add_group("g", counter, "n{0..3}", overlay={"shape": "ring"})
    with ProcessPoolExecutor(1) as executor:
        runs = gridloom.sweep(study, seeds=1, executor=executor).runs
    assert runs["agents.g.heard"].to_pylist() == [72]
