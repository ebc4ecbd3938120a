"""Warnings reach Python, from before a run and from its end."""

import gridloom
import pytest


class Doubter(gridloom.Agent):
    def on_start(self, ctx: gridloom.Context) -> None:
        ctx.warn("the estimate did not converge")


def test_each_warning_of_a_run_is_raised_once() -> None:
    network = {"ideal": {"distribution": "normal"}}
    scenario = gridloom.Scenario(duration="1s", network=network)
    scenario.add_agent("a", Doubter(), node="n")
    with pytest.warns(UserWarning) as caught:
        result = scenario.run()
    raised = [str(warning.message) for warning in caught]
    assert raised == result.summary["warnings"]
    assert raised[0].endswith("`network.ideal.distribution` has no effect without `jitter`")
    assert raised[1:] == ["agent `a`: the estimate did not converge"]


def test_figures_that_ignore_the_warm_up_are_named(agent):
    scenario = gridloom.Scenario(duration="2s", warm_up="1s")
    scenario.add_agent("whole", agent(on_start=lambda ctx: ctx.report("x", 1)), "n")
    scenario.add_agent("heeds", agent(on_start=lambda ctx: ctx.report("x", ctx.warm_up)), "n")
    scenario.add_agent("silent", agent(), "n")
    with pytest.warns(UserWarning, match="the figures of `whole` cover the whole run"):
        scenario.run()
