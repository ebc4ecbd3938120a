"""The closed loop behind the Gymnasium and PettingZoo environments. It needs neither package."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import Agent, Context, InputError, Message, Run, Scenario, _native

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Signal:
    """A quantity of a target within reach of a network node, and its range."""

    target: str
    """A target in the grid, such as `bus.675.1` or `load.671`."""
    quantity: str
    """Its quantity, such as `v_pu` or `kw`."""
    node: str
    """The network node of its sensor or actuator."""
    low: float
    """The least value: an action of -1, and where observations are clipped."""
    high: float
    """The greatest value: an action of 1."""


@dataclass(frozen=True)
class Learner:
    """A controller that learns: its node, what it observes and sets, and its reward."""

    node: str
    """The network node of its controller."""
    observations: Sequence[Signal]
    """What sensors send to it."""
    actions: Sequence[Signal]
    """What it sets."""
    reward: Callable[[Run], float]
    """Judges the run at the end of each step, by the grid's true state."""


class Loop:
    """Episodes of a scenario, in which each learner acts once in each period.

    A learner's controller, sensors and actuators are a group of agents that has its name.
    """

    def __init__(
        self,
        scenario: Scenario,
        learners: Mapping[str, Learner],
        period: float | str,
        size: int,
        transport: str,
    ) -> None:
        period = _native.seconds(period) if isinstance(period, str) else period
        has_signals = learners and all(it.observations and it.actions for it in learners.values())
        if not (has_signals and 1e-6 <= period < math.inf):
            raise InputError("there must be observations, actions, and a period of 1 µs or more")
        signals = [signal for it in learners.values() for signal in (*it.observations, *it.actions)]
        if not all(-math.inf < it.low < it.high < math.inf for it in signals):
            raise InputError("each signal needs a finite range, from `low` to a greater `high`")
        self._scenario, self.learners = copy.deepcopy(scenario), dict(learners)
        self._period, self._size, self._transport = period, size, transport
        self._start(seed=0)
        with self.run:
            self._duration = self.run.duration
            self._run_period()  # No agent expects to be finished before it has started.
        if self._duration <= period:
            raise InputError("the scenario must last longer than one period")
        self.bounds = {name: self._bounds(it.observations) for name, it in learners.items()}
        """The lowest and the highest observation of each learner."""

    def _bounds(self, signals: Sequence[Signal]) -> tuple[Vector, Vector]:
        low = [it.low for it in signals] + [0.0] * len(signals)
        high = [it.high for it in signals] + [self._duration] * len(signals)
        return np.array(low), np.array(high)

    def _start(self, seed: int) -> None:
        scenario = copy.deepcopy(self._scenario)
        scenario.set("seed", seed)
        self._controllers = {name: self._place(scenario, name) for name in self.learners}
        self.run, self._steps = scenario.start(), 0

    def _place(self, scenario: Scenario, name: str) -> _Controller:
        learner, way, to = self.learners[name], self._transport, f"{name}/controller"
        sensors = {f"{name}/sensor{index}": it for index, it in enumerate(learner.observations)}
        controller = _Controller(sensors)
        scenario.add_agent(to, controller, learner.node, group=name, transport=way)
        for sensor_name, signal in sensors.items():
            sensor = _Sensor(signal, to, self._period, self._size)
            scenario.add_agent(sensor_name, sensor, signal.node, group=name, transport=way)
        for index, signal in enumerate(learner.actions):
            scenario.add_agent(
                f"{name}/actuator{index}", _Actuator(signal), signal.node, group=name
            )
        return controller

    def reset(self, seed: int | None, generator: np.random.Generator) -> None:
        """Starts anew with `seed`, or with one that is drawn, and runs one period."""
        self.run.finish()
        self._start(int(generator.integers(2**31)) if seed is None else seed)
        self._run_period()

    def step(self, actions: Mapping[str, ArrayLike]) -> None:
        """Sends the actions, and runs one period. Nothing is sent if any is refused."""
        values = {name: self._set_points(name, action) for name, action in actions.items()}
        # The order of the caller's dict must not alter the run.
        for name in filter(values.__contains__, self.learners):
            try:
                for index, value in enumerate(values[name]):
                    to, payload = f"{name}/actuator{index}", _stamped(value, self.run.now)
                    self.run.send(f"{name}/controller", to, payload, self._size, flow="action")
            except InputError as error:
                # A controller that is down sends nothing, and the episode goes on.
                if "has crashed or has no power" not in str(error):
                    raise
        self._run_period()

    def _set_points(self, name: str, action: ArrayLike) -> list[float]:
        if name not in self.learners:
            raise InputError(f"there is no learner {name!r}; there are {', '.join(self.learners)}")
        signals, levels = self.learners[name].actions, np.asarray(action, dtype=np.float64)
        if levels.shape != (len(signals),) or np.isnan(levels).any():
            raise InputError(
                f"an action is {len(signals)} numbers, none NaN, but `{name}` gave {levels!r}"
            )
        pairs = zip(signals, levels)
        return [float(np.interp(level, [-1.0, 1.0], [it.low, it.high])) for it, level in pairs]

    def _run_period(self) -> None:
        self._steps += 1
        self.run.run_until(self._steps * self._period)

    def observation(self, name: str) -> Vector:
        """The newest readings that a learner has received, then their ages."""
        now, controller = self.run.now, self._controllers[name]
        observed = np.array(controller.values + [now - sent for sent in controller.sent])
        return observed.clip(*self.bounds[name])

    def reward(self, name: str) -> float:
        return float(self.learners[name].reward(self.run))

    def ending(self) -> tuple[bool, bool]:
        """Whether the episode is terminated, and whether it is truncated."""
        truncated = self.run.now >= self._duration
        return self.run.done and not truncated, truncated

    def info(self) -> dict[str, Any]:
        return {"time_s": self.run.now}


def _stamped(value: float, now: float) -> dict[str, float | str]:
    """The time is text, so that an attacker who falsifies every number changes the value alone."""
    return {"value": value, "at": f"{now!r} s"}


def _news(ctx: Context, message: Message, since: float) -> tuple[float, float] | None:
    """The value and its time, if that is after `since`. A replay keeps the time of its original."""
    try:
        value = float(message.payload["value"])
        at = float(message.payload["at"].removesuffix(" s"))
    except (AttributeError, LookupError, TypeError, ValueError):
        return None
    return (value, at) if since < at <= ctx.now and math.isfinite(value) else None


class _Controller(Agent):
    def __init__(self, sensors: Mapping[str, Signal]) -> None:
        self.indices = {name: index for index, name in enumerate(sensors)}
        self.values = [(signal.low + signal.high) / 2 for signal in sensors.values()]
        self.sent = [0.0] * len(sensors)

    def on_message(self, ctx: Context, message: Message) -> None:
        index = self.indices.get(message.sender)
        if index is not None and (news := _news(ctx, message, since=self.sent[index])):
            self.values[index], self.sent[index] = news


class _Sensor(Agent):
    def __init__(self, signal: Signal, controller: str, period: float, size: int) -> None:
        self.signal, self.controller, self.period, self.size = signal, controller, period, size

    def on_start(self, ctx: Context) -> None:
        self._wait_for(ctx, math.ceil(ctx.now / self.period - 0.5))

    def on_timer(self, ctx: Context, token: Any) -> None:
        value = ctx.read(self.signal.target, self.signal.quantity)
        ctx.send(self.controller, _stamped(value, ctx.now), self.size, flow="observation")
        self._wait_for(ctx, token + 1)

    def _wait_for(self, ctx: Context, period: int) -> None:
        ctx.at((period + 0.5) * self.period, period)


class _Actuator(Agent):
    def __init__(self, signal: Signal) -> None:
        self.signal, self.sent = signal, 0.0

    def on_message(self, ctx: Context, message: Message) -> None:
        if news := _news(ctx, message, since=self.sent):
            value, self.sent = news
            quantity: dict[str, Any] = {self.signal.quantity: value}
            ctx.set(self.signal.target, **quantity)
