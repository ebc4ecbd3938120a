"""One mango container as a gridloom agent."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Iterable, Mapping
from typing import Any

import mango
from mango.container.external_coupling import ExternalSchedulingContainer

from .._native import Context
from ..errors import InputError
from ._host import Host, Hosted
from ._loop import SimulatedLoop


class Container(Host):
    """A mango container on a node. Its address in mango is its name in the scenario.

    Args:
        agents: mango agents or roles, or classes or functions that make one. A role gets an agent
            of its own. Their ids are `agent0`, `agent1` and so on; a dict gives them other ids.
        codec: A mango codec, or a function that makes one. By default it is `mango.JSON`.
        start_time: What mango's clock shows when the run begins.
        keeps_memory: Whether the agents go on after a crash or a loss of power, or are made anew.
    """

    def __init__(
        self,
        *agents: Any,
        codec: Any = None,
        start_time: float = 0.0,
        keeps_memory: bool = True,
    ) -> None:
        self._given: list[tuple[str | None, Any]] = []
        for given in agents:
            self._given += given.items() if isinstance(given, Mapping) else [(None, given)]
        for _, given in self._given:
            if not (_is_made(given) or callable(given)):
                raise TypeError(f"{given!r} is no mango agent or role, and does not make one")
            if _is_made(given) and not keeps_memory:
                raise InputError("with keeps_memory=False give a class or function, not an object")
        if not self._given:
            raise InputError("a container needs at least one mango agent or role")
        self._codec, self._keeps_memory = codec, keeps_memory
        self._start_time = checked_start_time(start_time)
        self.agents: dict[str, Any] = {}
        """The mango agents of the last run, by their ids."""

    def on_start(self, ctx: Context) -> None:
        self.join(ctx, SimulatedLoop(self, self._start_time))  # type: ignore[abstract]
        self.loop.run(self, self._start)

    def on_restart(self, ctx: Context) -> None:
        if self._keeps_memory:
            super().on_restart(ctx)
        else:
            self.loop.discard(self)
            self.on_start(ctx)

    def on_finish(self, ctx: Context) -> None:
        if not self.has_started:
            return
        self.loop.is_over = True
        try:
            if not self.loop.failure:
                self._shut_down()
        finally:
            self.loop.discard(self)

    def _start(self) -> None:
        codec = self._codec() if callable(self._codec) else self._codec or mango.JSON()
        container = _ExternalContainer(addr=self.name, codec=codec, clock=mango.AsyncioClock())
        container.host, self.container, self.agents = self, container, {}
        for aid, given in self._given:
            agent = container.register(_agent_of(given), suggested_aid=aid)
            if aid not in (None, agent.aid):
                raise InputError(f"the id `{aid}` is taken, or is of the kind that mango gives out")
            self.agents[agent.aid] = agent
            _give_neighbours(agent, self.ctx.neighbours)
        self.loop.create_task(container.start()).add_done_callback(asyncio.Task.result)
        # A timer for now ends after every other agent has started, as `on_ready` promises.
        self.loop.call_later(0, container.on_ready)

    def _shut_down(self) -> None:
        tasks = []

        def shut_down() -> None:
            tasks.append(self.loop.create_task(self.container.shutdown()))
            tasks[0].add_done_callback(asyncio.Task.result)

        self.loop.run(self, shut_down)
        if not tasks[0].done():
            self.ctx.warn("an `on_stop` waits for time or a message, but the run is over")


class _ExternalContainer(Hosted, ExternalSchedulingContainer):  # type: ignore[misc]
    """mango's `step` is not used: it stamps messages by the wall clock, and never returns when a
    handler has failed or a task awaits an answer."""

    protocol = "external_connection"

    async def _send_external_message(self, addr: Any, message: Any) -> bool:
        assert self.host
        if not isinstance(addr.protocol_addr, str):
            raise InputError(
                f"{addr.protocol_addr!r} is no container's name; `gridloom.mango.add_program` "
                "runs a program that has TCP addresses"
            )
        return self.host.send(addr.protocol_addr, message, header_bytes=0)


class _Neighbour(mango.Agent):  # type: ignore[misc]
    """Stands in a topology for an agent of another container."""

    def __init__(self, address: Any) -> None:
        super().__init__()
        self._address = address

    @property
    def addr(self) -> Any:
        return self._address


def _give_neighbours(agent: Any, containers: Iterable[str]) -> None:
    """Its neighbours are the agents of its own id in the container's neighbours."""
    neighbours = [_Neighbour(mango.addr(name, agent.aid)) for name in containers]
    if neighbours:
        with mango.create_topology() as topology:
            own = topology.add_node(agent)
            for neighbour in neighbours:
                topology.add_edge(own, topology.add_node(neighbour))


def _is_made(given: Any) -> bool:
    return isinstance(given, mango.Agent | mango.Role)


def _agent_of(given: Any) -> Any:
    made = given if _is_made(given) else given()
    if not _is_made(made):
        raise TypeError(f"{given!r} must make a mango agent or role, not {made!r}")
    return mango.agent_composed_of(made) if isinstance(made, mango.Role) else made


def checked_start_time(start_time: float) -> float:
    if not (isinstance(start_time, int | float) and math.isfinite(start_time)):
        raise InputError(f"`start_time` must be a number of seconds, not {start_time!r}")
    return float(start_time)
