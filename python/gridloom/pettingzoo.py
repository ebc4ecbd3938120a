"""A PettingZoo environment whose observations and actions cross the simulated network.

It needs the `pettingzoo` extra: `pip install ".[pettingzoo]"` in a clone.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

from . import Run, Scenario
from ._learning import Learner, Loop, Signal, Vector

__all__ = ["Learner", "NetworkedParallelEnv", "Signal"]

_T = TypeVar("_T")
_Each = dict[str, _T]


class NetworkedParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Several `learners`, by name, that each act once in each `period`, in seconds or as `"1s"`.

    Each has its own node, observations, actions and reward, which work as in
    `gridloom.gym.NetworkedEnv`. They share one grid and one network, and their episodes end
    together. A learner that is left out of a step's actions sends nothing.
    """

    metadata: dict[str, Any] = {"name": "gridloom_networked_v0", "render_modes": []}
    """The name that PettingZoo shows."""
    render_mode = None
    """It draws nothing; a run's report does."""

    def __init__(
        self,
        scenario: Scenario,
        *,
        period: float | str,
        learners: Mapping[str, Learner],
        size: int = 100,
        transport: str = "udp",
    ) -> None:
        self._loop = Loop(scenario, learners, period, size, transport)
        self._generator = np.random.default_rng()
        self.possible_agents = list(learners)
        """The learners' names."""
        self.agents: list[str] = []
        """The same during an episode, and otherwise empty."""
        self.observation_spaces = {
            name: Box(*self._loop.bounds[name], dtype=np.float64) for name in learners
        }
        """Each learner's `observation_space`."""
        self.action_spaces = {
            name: Box(-1.0, 1.0, (len(it.actions),), np.float64) for name, it in learners.items()
        }
        """Each learner's `action_space`."""
        self._signals = [signal for it in learners.values() for signal in it.observations]
        low, high = np.array([(it.low, it.high) for it in self._signals], dtype=np.float64).T
        self.state_space = Box(low, high, dtype=np.float64)
        """The ranges of all observed signals, as `state` gives them."""

    @property
    def run(self) -> Run:
        """The present episode's run. `run.finish()` gives its results."""
        return self._loop.run

    def observation_space(self, agent: str) -> Box:
        """The readings of a learner's signals, then their ages in seconds."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Box:
        """A number from -1 to 1 for each of a learner's actions."""
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[_Each[Vector], _Each[dict[str, Any]]]:
        """Starts the scenario anew with `seed`, and runs one period for the first readings."""
        if seed is not None:
            self._generator = np.random.default_rng(seed)
        self._loop.reset(seed, self._generator)
        self.agents = list(self.possible_agents)
        return self._observations(), self._infos()

    def step(
        self, actions: Mapping[str, Vector]
    ) -> tuple[_Each[Vector], _Each[float], _Each[bool], _Each[bool], _Each[dict[str, Any]]]:
        """Sends the actions, and runs one period."""
        if self.run.done:
            raise ResetNeeded("the episode is over; call reset()")
        self._loop.step(actions)
        names = self.possible_agents
        rewards = {name: self._loop.reward(name) for name in names}
        terminated, truncated = (dict.fromkeys(names, it) for it in self._loop.ending())
        self.agents = [] if self.run.done else self.agents
        return self._observations(), rewards, terminated, truncated, self._infos()

    def state(self) -> Vector:
        """The true value of every learner's observed signals, with no network in between.

        It is for a critic that is trained centrally, and is clipped to the signals' ranges.
        """
        values = np.array([self.run.read(it.target, it.quantity) for it in self._signals])
        return values.clip(self.state_space.low, self.state_space.high)

    def close(self) -> None:
        """Finishes the present run."""
        self.run.finish()

    def _observations(self) -> _Each[Vector]:
        return {name: self._loop.observation(name) for name in self.possible_agents}

    def _infos(self) -> _Each[dict[str, Any]]:
        return {name: self._loop.info() for name in self.possible_agents}
