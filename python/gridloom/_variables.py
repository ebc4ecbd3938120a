"""The variables outside an agent that its code depends on: globals, and the cells of closures."""

from __future__ import annotations

import dis
import itertools
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from ._holdings import reachable
from ._native import Feeder
from ._placing import Program
from ._reads import installed_folders, source_of

ABSENT: Any = object()
_UNCHANGING = (str, bytes, int, float, type(None), type, FunctionType, ModuleType, Program)
# What only these act on is a log: what it holds cannot reach the run.
_ADDING = {"append", "extend", "add", "put", "write"}


@dataclass(repr=False)
class Variable:
    """A global in its module's namespace, or a closure's variable in its cell."""

    home: dict[str, Any] | CellType
    name: str
    is_assigned: bool = False
    is_read: bool = False

    def __repr__(self) -> str:
        if isinstance(self.home, CellType):
            return "an agent's closure"
        return f"the module `{self.home.get('__name__')}`"

    @property
    def key(self) -> tuple[int, str]:
        return id(self.home), self.name

    def get(self) -> Any:
        if isinstance(self.home, CellType):
            return ABSENT if self.home == CellType() else self.home.cell_contents
        return self.home.get(self.name, ABSENT)

    def set(self, value: Any) -> None:
        if isinstance(self.home, CellType):
            if value is ABSENT:
                del self.home.cell_contents
            else:
                self.home.cell_contents = value
        elif value is ABSENT:
            del self.home[self.name]
        else:
            self.home[self.name] = value

    @cached_property
    def is_restored(self) -> bool:
        """A list or the like that is changed in place may hold results that the user collects."""
        drawing = sys.modules.get("numpy.random")
        sources = (drawing.Generator, drawing.RandomState) if drawing else ()
        return self.is_assigned or isinstance(self.get(), (random.Random, *sources))


def variables(owners: list[object]) -> list[Variable]:
    """Those through which one run of these agents and classes could reach the next."""
    found: dict[tuple[int, str], Variable] = {}
    installed, seen = installed_folders(), set()
    waiting = list(_functions(owners))
    while waiting:
        function = waiting.pop()
        if function in seen:
            continue
        seen.add(function)
        is_users = not function.__code__.co_filename.startswith(installed)
        for use in _uses(function):
            if not (is_users or (use.is_assigned and isinstance(use.home, CellType))):
                continue
            known = found.setdefault(use.key, use)
            if use.is_read and (known is use or not known.is_read):
                waiting.extend(_functions([use.get()]))
            known.is_assigned |= use.is_assigned
            known.is_read |= use.is_read
    return [it for it in found.values() if it.is_assigned or (it.is_read and _may_change(it.get()))]


def _may_change(value: object) -> bool:
    is_own = type(value).__module__.partition(".")[0] == "gridloom"
    return isinstance(value, Feeder) or not (is_own or isinstance(value, _UNCHANGING))


def _functions(roots: list[object]) -> Iterator[FunctionType]:
    """The functions that these hold, and the methods of the user's classes among them."""
    held = list(reachable(roots))
    classes = {it for it in roots if isinstance(it, type)} | {type(it) for it in held}
    bases = {base for it in classes for base in it.__mro__}
    own = [base for base in bases if _is_users(sys.modules.get(base.__module__))]
    for value in itertools.chain(held, *(vars(base).values() for base in own)):
        if isinstance(value, staticmethod | classmethod | MethodType):
            value = value.__func__
        elif isinstance(value, property):
            value = value.fget
        elif isinstance(value, partial):
            value = value.func
        if isinstance(value, FunctionType):
            yield value
            wrapped = getattr(value, "__wrapped__", None)
            yield from _functions([wrapped]) if wrapped else ()


def _is_users(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = source_of(module)
    return bool(file) and not str(file).startswith(installed_folders())


def _uses(function: FunctionType) -> Iterator[Variable]:
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    for step, *after in _accesses(function.__code__):
        home = function.__globals__ if step.opname.endswith("GLOBAL") else cells.get(step.argval)
        if home is None:
            continue
        use = Variable(home, step.argval, is_assigned=not step.opname.startswith("LOAD_"))
        while not use.is_assigned and isinstance(module := use.get(), ModuleType):
            # `module.name += 1` begins by copying the module on the stack.
            is_augmented = bool(after) and after[0].opname == "COPY"
            after = after[is_augmented:]
            if not (after and after[0].opname.endswith(("_ATTR", "_METHOD")) and _is_users(module)):
                break
            step, *after = after
            use = Variable(vars(module), step.argval, is_augmented or step.opname == "STORE_ATTR")
        is_added_to = bool(after) and _adds(after[0])
        is_stored_in = [it.opname for it in after[1:2]] == ["STORE_SUBSCR"]
        use.is_read = not (use.is_assigned or is_added_to or is_stored_in)
        yield use


def _adds(step: dis.Instruction) -> bool:
    return step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _ADDING


@lru_cache(maxsize=1024)
def _accesses(code: CodeType) -> list[list[dis.Instruction]]:
    """Each instruction on a global or a cell, also in nested code, with the next few."""
    steps = [it for it in dis.get_instructions(code) if it.opname != "EXTENDED_ARG"]
    own = [
        steps[index : index + 5]
        for index, step in enumerate(steps)
        if step.opname.endswith(("_GLOBAL", "_DEREF"))
    ]
    nested = (_accesses(it) for it in code.co_consts if isinstance(it, CodeType))
    return list(itertools.chain(own, *nested))
