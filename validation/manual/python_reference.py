"""Writes the Python reference from the package's sources, its stub and its docstrings."""

import inspect
import pkgutil
import re
from collections.abc import Iterator

import griffe

from validation.program import ROOT

MODULES = ["gridloom", "gridloom.gym", "gridloom.pettingzoo", "gridloom.mango", "gridloom.mosaik"]
# Methods return these, though no module exports them.
RETURNED = ["model.GridPart", "model.Sensitivities"]
MADE_BY_GRIDLOOM = {"Result", "SweepResult", "Run"}
# What mosaik calls on a simulator, and gridloom on a mango container.
HOOKS = {"init", "create", "setup_done", "step", "get_data", "finalize"}
HOOKS |= {"on_start", "on_restart", "on_finish"}
ALIASES = {
    "_Time": "float | str",
    "_Path": "str | PathLike",
    "StrPath": "str | PathLike",
    "_Indices": "ArrayLike | None",
    "_Integers": "NDArray[int64]",
    "_Each[": "dict[str, ",
    "_native.": "",
}
HEAD = """# Python reference

<!-- Made by validation/manual/python_reference.py. Edit the docstrings instead. -->

[The package's page](python.md) is the introduction. A time is in seconds, or a text like `"20ms"`.\
"""


class Undocumented(Exception):
    """A public name has no docstring."""


def page() -> str:
    package = griffe.load("gridloom", search_paths=[ROOT / "python"], allow_inspection=False)
    assert isinstance(package, griffe.Module)
    parts, seen = [HEAD], set()
    for path in MODULES:
        module = package.modules_collection[path]
        parts += [f"## The module {path}", described(module)]
        items = [(f"{path}.{name}", module[str(name)]) for name in module.exports]
        if module is package:
            items += [(f"gridloom.{name}", package[name]) for name in RETURNED]
        for name, item in items:
            item = item.final_target if item.is_alias else item
            if not item.is_attribute and item.path not in seen:
                seen.add(item.path)
                parts += [f"### {name}", *entry(item)]
    return "\n\n".join(parts) + "\n"


def entry(item: griffe.Class | griffe.Function) -> Iterator[str]:
    if isinstance(item, griffe.Function):
        yield from (f"`{signature(item)}`", described(item))
        return
    maker = item.members.get("__init__") or item.members.get("__new__")
    if isinstance(maker, griffe.Function) and item.name not in MADE_BY_GRIDLOOM:
        yield f"`{signature(maker, item.name).removesuffix(' -> None').removesuffix(' -> Self')}`"
    yield described(item)
    if lines := [member_line(it) for it in public_members(item)]:
        yield from ("Members:", "\n".join(lines))


def public_members(item: griffe.Class) -> Iterator[griffe.Object]:
    """Its own and its private bases', but not the hooks that it fills in for a base class."""
    for member in item.all_members.values():
        target = member.final_target if isinstance(member, griffe.Alias) else member
        owner = target.parent
        is_own = owner is item or owner is not None and owner.name.startswith("_")
        is_hook = target.name in HOOKS and not target.docstring
        if is_own and not is_hook and not target.name.startswith("_"):
            yield target


def member_line(member: griffe.Object) -> str:
    head = member.name
    if isinstance(member, griffe.Function):
        owner = member.parent if member.labels & {"classmethod", "staticmethod"} else None
        head = signature(member, f"{owner.name}.{member.name}" if owner else None)
    elif isinstance(member, griffe.Attribute) and member.annotation:
        head += f": {plain(str(member.annotation))}"
    lines = f"- `{head}`\\\n{described(member)}".splitlines()
    return "\n".join([lines[0], *(line and f"  {line}" for line in lines[1:])])


def signature(function: griffe.Function, name: str | None = None) -> str:
    return plain(function.signature(return_type=True, name=name))


def plain(types: str) -> str:
    return re.sub("|".join(map(re.escape, ALIASES)), lambda it: ALIASES[it[0]], types)


def described(item: griffe.Object) -> str:
    text = item.docstring.value if item.docstring else None
    # The stub has no docstrings, since the extension brings its own.
    if not text and item.module.name == "_native":
        text = inspect.getdoc(pkgutil.resolve_name(item.path))
    if not text:
        raise Undocumented(item.path)
    parts = []
    for section in griffe.Docstring(text).parse("google", warnings=False):
        if isinstance(section.value, str):
            parts.append(section.value)
        else:
            parts += [
                f"{section.kind.value.capitalize()}:",
                "\n".join(map(list_item, section.value)),
            ]
    return "\n\n".join(parts)


def list_item(item: griffe.DocstringNamedElement | griffe.DocstringRaise) -> str:
    name = item.annotation if isinstance(item, griffe.DocstringRaise) else item.name
    return f"- `{name}`: {' '.join(item.description.split())}"
