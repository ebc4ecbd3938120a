import gridloom
import numpy as np
import pytest
from gridloom.gym import NetworkedEnv, Signal
from gymnasium.utils.env_checker import check_env

LOAD = Signal("load.675a", "kw", node="675", low=0, high=600)


def environment(study, period=1.0):
    def reward(run):
        return run.read("load.675a", "kw")

    return NetworkedEnv(
        study, node="control", period=period, observations=[LOAD], actions=[LOAD], reward=reward
    )


def test_no_agent_is_finished_without_having_started(study):
    class Counter(gridloom.Agent):
        def on_start(self, ctx):
            self.count = 1

        def on_finish(self, ctx):
            ctx.report("count", self.count)

    study.add_agent("counter", Counter(), "x")
    assert environment(study).run.finish().summary["agents"] == {"counter": {"count": 1}}


def test_check_env_passes_on_a_random_network(study):
    study.set("network.ideal", {"delay": "300ms", "jitter": "200ms", "loss": 0.3})
    check_env(environment(study), skip_render_check=True)


@pytest.mark.parametrize(
    ("delay", "seen", "applied"),
    [
        ("20ms", [[150, 0.5], [300, 0.5]], [150, 300]),
        # The order of 1 s arrives at 2.2 s; the reading of 0.5 s at 1.7 s, that of 1.5 s at 2.7 s.
        ("1200ms", [[485, 1.5], [485, 1.5]], [485, 150]),
    ],
)
def test_observations_and_actions_cross_the_network(study, delay, seen, applied):
    study.set("network.ideal.delay", delay)
    env = environment(study)
    env.reset(seed=1)
    steps = [env.step(np.array([level])) for level in (-0.5, 0.0)]
    assert [step[0].tolist() for step in steps] == seen
    assert [step[1] for step in steps] == applied


def test_an_episode_outlasts_its_controller_and_is_truncated_at_the_end(study):
    study.set("event", [{"at": "500ms", "crash": "gym/controller"}])
    env = environment(study)
    env.reset(seed=1)
    steps = [env.step(np.zeros(1))[1:4] for _ in range(9)]
    assert steps == [(485, False, False)] * 8 + [(485, False, True)]


def attacked(study, **attack):
    study.set("network.ideal.delay", "20ms")
    study.set("event", [{"compromise": {"node": "control", **attack}}])
    env = environment(study, period="1s")
    env.reset(seed=1)
    steps = [env.step(np.array([level])) for level in (-0.5, 0.0, 0.5)]
    return [(*step[0].tolist(), step[1]) for step in steps]


def test_a_replayed_reading_or_action_is_no_news(study):
    # Each copy comes after the next message of its sender.
    assert attacked(study, replay="1200ms") == [(kw, 0.5, kw) for kw in (150, 300, 450)]


def test_falsifying_every_number_leaves_the_times_alone(study):
    seen = attacked(study, falsify={"field": "*", "scale": 0.5})
    assert seen == [(kw / 4, 0.5, kw / 2) for kw in (150, 300, 450)]
