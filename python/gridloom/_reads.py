"""Watches which files and libraries the Python code of a run reads."""

from __future__ import annotations

import functools
import importlib.util
import os
import site
import sys
import sysconfig
import threading
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, Self

_OPENING = {"open", "sqlite3.connect"}
_LISTING = {"os.listdir", "os.scandir"}
_OTHER_PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "socket.connect"}
_EVENTS = _OPENING | _LISTING | _OTHER_PROGRAMS
_DEVICES = ("/dev/", "/proc/", "/sys/", "\\\\.\\")

_watching: dict[int, Reads] = {}
"""By thread."""


class Reads:
    """What this thread reads within `with`."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        """Each file that it tried to read and did not write, and how it named the file."""
        self.folders: set[Path] = set()
        """Where it may have read files unseen, as a compiled library does."""
        self.reaches_programs = False
        self._written: set[Path] = set()
        self._installed = installed_folders()

    @staticmethod
    def note_folder(folder: Path) -> None:
        if reads := _watching.get(threading.get_ident()):
            reads.folders.add(folder)

    def __enter__(self) -> Self:
        _install_hook()
        self._outer = _watching.get(threading.get_ident())
        _watching[threading.get_ident()] = self
        return self

    def __exit__(self, *_: object) -> None:
        del _watching[threading.get_ident()]
        if self._outer:
            _watching[threading.get_ident()] = self._outer
            self._outer.files |= self.files
            self._outer.folders |= self.folders

    def inputs(self) -> list[str]:
        """The files and folders, and every library that is loaded."""
        return sorted({str(path) for path in (*self.files, *self.folders, *_libraries())})

    def _note(self, event: str, args: tuple[Any, ...]) -> None:
        if event in _OTHER_PROGRAMS:
            self.reaches_programs = True
            return
        if isinstance(args[0], int):
            return
        name = os.fsdecode(args[0] or ".")
        if name.endswith(".pyc") and Path(name).parent.name == "__pycache__":
            name = importlib.util.source_from_cache(name)
        path = Path(os.path.abspath(name))
        if str(path).startswith((*_DEVICES, *self._installed)):
            return
        if event in _LISTING:
            self.folders.add(path)
        elif event == "open" and args[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._written.add(path)
        elif path not in self._written:
            self.files[path] = name


@functools.cache
def _install_hook() -> None:
    """A hook cannot be removed, so only the first experiment with Python agents adds it."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event in _EVENTS and (reads := _watching.get(threading.get_ident())):
            # The call itself tells the user what is wrong with its arguments.
            with suppress(TypeError, ValueError, OSError):
                reads._note(event, args)

    sys.addaudithook(hook)


def source_of(module: object) -> Path | None:
    """The file of a module, without waking one that is loaded lazily."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return Path(file) if isinstance(file, str) else None


def installed_folders() -> tuple[str, ...]:
    """The folders of the standard library, of installed packages and of gridloom."""
    added = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    return (*_own_folders(), *added)


@functools.cache
def _own_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return (*folders, str(Path(__file__).parent))


def _libraries() -> frozenset[Path]:
    return _files_of_modules(tuple(sys.modules))


@functools.lru_cache(maxsize=1)
def _files_of_modules(names: tuple[str, ...]) -> frozenset[Path]:
    """The folder of each outermost package and the file of each other module, but for Python's own
    and the script."""
    found = set()
    for name in names:
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names or top.startswith("__"):
            continue
        file = source_of(sys.modules.get(name))
        if file and not source_of(sys.modules.get(name.rpartition(".")[0])):
            found.add((file.parent if file.stem == "__init__" else file).absolute())
    return frozenset(found)
