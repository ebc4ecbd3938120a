"""Undoes what a run did to the agents added as objects, so that the next run equals it."""

from __future__ import annotations

import copy
import hashlib
import pickle
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, GeneratorType, ModuleType
from typing import Any

from ._holdings import keep_views, reachable, views
from ._native import Feeder
from ._placing import Placed, Program
from ._variables import ABSENT, Variable, variables
from .agent import Agent
from .errors import RunError
from .group import Group


@dataclass
class _Record:
    """What an agent, its class or a variable that it uses held, around its last run."""

    owner: object
    copies: dict[str, Any] = field(default_factory=dict)
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] | None = None
    """None until the run is finished."""
    identities: dict[str, int] = field(default_factory=dict)
    moved_on: list[str] = field(default_factory=list)
    """The attributes in which the run has changed what cannot be copied."""
    progress: dict[str, dict[int, bytes]] = field(default_factory=dict)


class History:
    """What runs have done to a scenario's agents. Its copies share it, as they do the agents."""

    def __init__(self) -> None:
        self._records: dict[object, _Record] = {}

    def begin(self, agents: list[Placed]) -> list[_Record]:
        """Undoes the last run, and notes how the next one finds the agents."""
        if any(
            record.after is None and isinstance(record.owner, Program)
            for record in self._of(agents)
        ):
            why = "another run that is not finished uses the same agent objects; add their classes"
            warnings.warn(why, stacklevel=4)
        self._undo(agents)
        records = [_Record(owner) for owner in _owners(agents)]
        # One memo keeps what several agents share in one piece.
        memo = keep_views([_attributes(record.owner) for record in records], {})
        for record in records:
            for name, value in _attributes(record.owner).items():
                record.before[name] = _fingerprint(value, memo)
                record.progress[name] = _progress(value)
                if isinstance(record.owner, Variable) and not record.owner.is_restored:
                    continue
                try:
                    record.copies[name] = copy.deepcopy(value, memo)
                except Exception:  # It matters only if the run changes it, and `_undo` then warns.
                    continue
            self._records[_key(record.owner)] = record
        return records

    @staticmethod
    def end(records: list[_Record]) -> None:
        """Notes how a run has left the agents, to tell that from the user's later changes."""
        for record in records:
            attributes = _attributes(record.owner)
            record.after = {name: _fingerprint(value) for name, value in attributes.items()}
            record.identities = {name: id(value) for name, value in attributes.items()}
            for name, before in record.progress.items():
                after = _progress(attributes.get(name)) if before else {}
                if any(after.get(key, state) != state for key, state in before.items()):
                    record.moved_on.append(name)

    @contextmanager
    def undone(self, agents: list[Placed]) -> Iterator[None]:
        """The agents are as before the last run within `with`, and as they were again after it."""
        replaced = self._undo(agents)
        try:
            yield
        finally:
            for owner, name, value in replaced:
                _assign(owner, name, value)

    def originals(self, agents: list[Placed]) -> list[Placed]:
        """The agents if they have not run, or else copies of them as they were before."""
        if not self._of(agents):
            return agents
        with self.undone(agents):
            return copy.deepcopy(agents, keep_views(agents, {}))

    def _of(self, agents: list[Placed]) -> list[_Record]:
        return [self._records[key] for key in map(_key, _owners(agents)) if key in self._records]

    def _undo(self, agents: list[Placed]) -> list[tuple[object, str, Any]]:
        """Gives each attribute that it has replaced, with its value until then."""
        replaced = []
        for record in self._of(agents):
            attributes = _attributes(record.owner)
            now = {name: _fingerprint(value) for name, value in attributes.items()}
            after = now if record.after is None else record.after
            for name in sorted(record.before.keys() | after.keys()):
                before, value = record.before.get(name), attributes.get(name, ABSENT)
                if before in (after.get(name), now.get(name)):
                    continue
                if now.get(name) == after.get(name) and (not before or name in record.copies):
                    replaced.append((record.owner, name, value))
                    _assign(record.owner, name, record.copies.get(name, ABSENT))
                elif id(value) == record.identities.get(name):
                    _warn_of_kept(name, record.owner)
            for name in record.moved_on:
                if id(attributes.get(name)) == record.identities.get(name):
                    _warn_of_kept(name, record.owner)
        return replaced


def _warn_of_kept(name: str, owner: object) -> None:
    why = "since it has been edited or cannot be copied; give it a new value instead"
    if isinstance(owner, Variable) and not owner.is_restored:
        why = "so this run may differ from it; reset it, or make it an attribute of the agent"
    warnings.warn(f"`{name}` of {owner!r} keeps what the last run did to it, {why}", stacklevel=6)


def _progress(value: object) -> dict[int, bytes]:
    """How far each generator and `Feeder` in a value has come. Neither can be copied."""
    found = {}
    for held in reachable(value, but=Program):
        if isinstance(held, Feeder):
            with suppress(RunError):
                found[id(held)] = held.phasors().tobytes()
        elif isinstance(held, GeneratorType):
            frame = held.gi_frame
            found[id(held)] = _fingerprint(frame and (frame.f_lasti, dict(frame.f_locals)))
    return found


def _owners(agents: list[Placed]) -> list[object]:
    """The agent objects and their classes, and the variables that their code uses, each once."""
    given = [placed.agent for placed in agents]
    objects = [it for it in given if isinstance(it, Program)]
    classes = [type(it) for it in objects] + [it for it in given if isinstance(it, type)]
    bases = [base for it in classes for base in it.__mro__ if _is_users(base)]
    owners: list[object] = list({id(owner): owner for owner in (*objects, *bases)}.values())
    return [*owners, *variables(owners)]


def _key(owner: object) -> object:
    return owner.key if isinstance(owner, Variable) else id(owner)


def _is_users(base: type) -> bool:
    return issubclass(base, Program) and base not in (Program, Agent, Group)


def _attributes(owner: object) -> dict[str, Any]:
    if isinstance(owner, Variable):
        return {} if owner.get() is ABSENT else {owner.name: owner.get()}
    if isinstance(owner, type):
        own = vars(owner).items()
        return {n: it for n, it in own if not (n.startswith("__") or hasattr(it, "__get__"))}
    state: Any = object.__getstate__(owner)
    parts = state if isinstance(state, tuple) else (state,)
    return {name: value for part in parts for name, value in (part or {}).items()}


def _assign(owner: object, name: str, value: Any) -> None:
    if isinstance(owner, Variable):
        return owner.set(value)
    # This passes by the checks of a frozen dataclass.
    base: Any = type if isinstance(owner, type) else object
    if value is ABSENT:
        base.__delattr__(owner, name)
    else:
        base.__setattr__(owner, name, value)


def _fingerprint(value: object, memo: dict[int, Any] | None = None) -> bytes:
    """A digest of a value's state. What has none to copy is entered in `memo` as itself."""
    pickler = _Fingerprinter({} if memo is None else memo, views(value, but=Program))
    try:
        pickler.dump(value)
    except Exception:  # An object's own way of being pickled may raise anything.
        return b"%d" % id(value)
    return pickler.digest.digest()


class _Fingerprinter(pickle.Pickler):
    def __init__(self, kept: dict[int, Any], views: dict[int, tuple[Any, ...]]) -> None:
        self.digest, self._kept, self._views = hashlib.sha256(), kept, views
        super().__init__(self, protocol=4)

    def write(self, data: Any) -> None:
        self.digest.update(data)

    def reducer_override(self, obj: Any) -> Any:
        if obj is int:
            return NotImplemented
        # A view goes back together with its whole array.
        if id(obj) in self._views:
            return int, self._views[id(obj)]
        if not isinstance(obj, Program | type | FunctionType | BuiltinFunctionType | ModuleType):
            try:
                reduced = obj.__reduce_ex__(4)
            except (TypeError, RuntimeError, pickle.PickleError):
                reduced = None  # An open file, a lock or the like.
            if isinstance(reduced, tuple):
                return reduced
        self._kept[id(obj)] = obj
        return int, (id(obj),)
