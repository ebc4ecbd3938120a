"""gridloom's network and grid as simulators in mosaik's own process.

Name them in mosaik's configuration, as in `{"Network": {"python": "gridloom.mosaik:Network"}}`.
They take the same parameters, and give the same results, as the command `gridloom mosaik`.
"""

import warnings
from typing import Any

from . import _native
from .errors import InputError

try:
    import mosaik_api_v3
except ModuleNotFoundError as error:
    error.add_note("Install mosaik with `pip install mosaik`.")
    raise

__all__ = ["Grid", "Network"]


class _Simulator(mosaik_api_v3.Simulator):  # type: ignore[misc]
    def __init__(self, native: _native.Mosaik) -> None:
        super().__init__({})
        self._native = native

    def _call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        answer = self._native.call(name, args, kwargs)
        for warning in self._native.take_warnings():
            warnings.warn(warning, stacklevel=2)
        return answer

    def init(self, sid: str, time_resolution: float = 1.0, **params: Any) -> Any:
        self.meta = self._call("init", sid, time_resolution=time_resolution, **params)
        return self.meta

    def create(self, num: int, model: str, **params: Any) -> Any:
        return self._call("create", num, model, **params)

    def setup_done(self) -> None:
        self._call("setup_done")

    def step(self, time: int, inputs: Any, max_advance: int) -> Any:
        return self._call("step", time, inputs, max_advance)

    def get_data(self, outputs: Any) -> Any:
        return self._call("get_data", outputs)

    def finish(self) -> Any:
        """Ends the run, stores its results, and gives what `summary.json` holds."""
        return self._call("finish")

    def finalize(self) -> None:
        self._call("stop")


class Network(_Simulator):
    """Carries messages between entities of `Endpoint`, and takes changes at `Infrastructure`."""

    def __init__(self) -> None:
        super().__init__(_native.Mosaik.network())
        self._sid = ""
        self._gathering: set[str] = set()

    def init(self, sid: str, time_resolution: float = 1.0, **params: Any) -> Any:
        self._sid = sid
        return super().init(sid, time_resolution, **params)

    def create(self, num: int, model: str, **params: Any) -> Any:
        entities = super().create(num, model, **params)
        if params.get("step_size"):
            self._gathering.update(entity["eid"] for entity in entities)
        return entities

    def setup_done(self) -> None:
        # The API does not tell a simulator how it is connected, so this reads mosaik 3.7's world.
        world: Any = getattr(getattr(self.mosaik, "_remote", self.mosaik), "world", None)
        if hasattr(world, "_get_sim_runners"):
            own = world._get_sim_runners()[self._sid]
            self._refuse_lossy_connections(own)
            self._refuse_persistent_messages(own)
        super().setup_done()

    @staticmethod
    def _refuse_persistent_messages(own: Any) -> None:
        """mosaik pulls a persistent output at each step or, with no cache, holds a place for it."""
        ports = [it.dest_port for pulled in own.pulled_inputs.values() for it in pulled]
        for entity, attributes in own.persistent_inputs.items():
            ports += [(entity, name) for name, held in attributes.items() if None in held.values()]
        for entity, attribute in ports:
            if attribute == "send":
                raise InputError(
                    f"`send` of the endpoint `{entity}` comes from a persistent output, so its "
                    "messages would be sent again at each step; make that simulator `hybrid`, and "
                    "list the attribute as `non-persistent`"
                )

    def _refuse_lossy_connections(self, own: Any) -> None:
        """mosaik keeps only the latest list for an input that does not make its simulator step."""
        for port, connections in own.output_to_push.items():
            triggered = [simulator for simulator, _ in own.triggers.get(port, [])]
            for receiver in (connection.dest_sim for connection in connections):
                if receiver not in triggered and port[0] not in self._gathering:
                    raise InputError(
                        f"`{port[1]}` of the endpoint `{port[0]}` does not make `{receiver.sid}` "
                        "step, so mosaik would drop all but the last list between two of its "
                        "steps; give the endpoint that simulator's period as `step_size`"
                    )


class Grid(_Simulator):
    """Takes set-points at entities of `Device`, and gives quantities there, at `Bus` and `Grid`."""

    def __init__(self) -> None:
        super().__init__(_native.Mosaik.grid())
