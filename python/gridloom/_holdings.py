"""What agents hold that a plain copy gets wrong: views of arrays."""

from __future__ import annotations

import copy
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

# Their arrays share memory only until one is written to, which copies must not make lasting.
_COPY_ON_WRITE = ("pandas", "polars", "xarray")


def reachable(root: object, but: type = ModuleType) -> Iterator[Any]:
    """Each object that containers and attributes lead to, once, `but` for those of one class."""
    ahead, seen = [root], set()
    while ahead:
        value = ahead.pop()
        if isinstance(value, (str, float, int, type, ModuleType, but)) or id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if isinstance(value, dict):
            ahead.extend(value.values())
        elif isinstance(value, list | tuple):
            ahead.extend(value)
        elif type(value).__module__.partition(".")[0] not in _COPY_ON_WRITE:
            ahead.extend(getattr(value, "__dict__", {}).values())


def views(root: object, but: type = ModuleType) -> dict[int, tuple[Any, ...]]:
    """By the id of each view of a NumPy array: the arguments from which `view` makes it again."""
    found: dict[int, tuple[Any, ...]] = {}
    numpy = sys.modules.get("numpy")
    for array in reachable(root, but) if numpy else ():
        if not numpy or type(array) is not numpy.ndarray or array.dtype.hasobject:
            continue
        whole = array
        while type(whole.base) is numpy.ndarray:
            whole = whole.base
        if whole is not array and array.size and whole.flags.forc:
            offset = array.ctypes.data - whole.ctypes.data
            found[id(array)] = whole, array.shape, array.dtype, offset, array.strides
    return found


def view(whole: Any, shape: Any, dtype: Any, offset: int, strides: Any) -> Any:
    return type(whole)(shape, dtype, whole.ravel(order="K"), offset, strides)


def keep_views(root: object, memo: dict[int, Any]) -> dict[int, Any]:
    """Prepares a memo of `deepcopy`, so that the copy of a view is a view of the copy."""
    for key, (whole, *layout) in views(root).items():
        memo[key] = view(copy.deepcopy(whole, memo), *layout)
    return memo
