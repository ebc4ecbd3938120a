"""A Gymnasium environment whose observations and actions cross the simulated network.

It needs the `gym` extra: `pip install ".[gym]"` in a clone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

from . import Run, Scenario
from ._learning import Learner, Loop, Signal, Vector

__all__ = ["NetworkedEnv", "Signal", "Vector"]

_NAME = "gym"


class NetworkedEnv(gymnasium.Env[Vector, Vector]):
    """A controller on `node` that acts once in each `period`, in seconds or as `"1s"`.

    A step sends each action as a message to its device, and runs one period. In the middle of the
    period each sensor sends its reading back. Late and lost messages leave the old values in place.

    An action holds a number from -1 to 1 for each of `actions`, which spans its range. An
    observation holds the latest reading received for each of `observations`, clipped to its range,
    then the age of each in seconds. Until one arrives it is the middle of the range, dated 0 s.

    `reward` is given the `Run` at the end of the step, so it judges by the grid's true state. An
    episode is truncated at the scenario's duration, and terminated if an agent stops the run.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        node: str,
        period: float | str,
        observations: Sequence[Signal],
        actions: Sequence[Signal],
        reward: Callable[[Run], float],
        size: int = 100,
        transport: str = "udp",
    ) -> None:
        learner = Learner(node, observations, actions, reward)
        self._loop = Loop(scenario, {_NAME: learner}, period, size, transport)
        self.observation_space = gymnasium.spaces.Box(*self._loop.bounds[_NAME], dtype=np.float64)
        """The readings of the signals, then their ages in seconds."""
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (len(actions),), np.float64)
        """A number from -1 to 1 for each action."""

    @property
    def run(self) -> Run:
        """The present episode's run. `run.finish()` gives its results."""
        return self._loop.run

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        """Starts the scenario anew with `seed`, and runs one period for the first readings."""
        super().reset(seed=seed)
        self._loop.reset(seed, self.np_random)
        return self._loop.observation(_NAME), self._loop.info()

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        """Sends the actions, and runs one period."""
        if self.run.done:
            raise gymnasium.error.ResetNeeded("the episode is over; call reset()")
        loop = self._loop
        loop.step({_NAME: action})
        terminated, truncated = loop.ending()
        return loop.observation(_NAME), loop.reward(_NAME), terminated, truncated, loop.info()

    def close(self) -> None:
        """Finishes the present run."""
        self.run.finish()
