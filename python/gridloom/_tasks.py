"""The tasks that make runs in another process."""

from __future__ import annotations

import collections
import functools
import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _native
from ._freezing import FrozenAgents
from ._isolation import run_trial
from ._reads import Reads

# Of the files beside the agents that are not shipped, a worker knows at most so many by name.
_MOST_NAMED = 1000
# Libraries read their settings here, which differ from one machine to the next.
_SYSTEM_FOLDERS = ("/etc/", "/usr/", "/run/")
_ADVICE = (
    "list it in `data` of the agent's table and open it beside `__file__`, or read it before the "
    "agent is added in code"
)


@dataclass(frozen=True)
class Task:
    """For a process that shares the disk, and so reads the very files that a thread would."""

    scenario: str
    agents: FrozenAgents
    has_python: bool
    build: str
    experiment: str
    """Tells this experiment from the next, for which a worker must read its feeders anew."""

    def run(self, trials: list[str]) -> list[str | None]:
        self._check_build()
        return [self._run(_trials_of(self.scenario, self.experiment), trial) for trial in trials]

    def _check_build(self) -> None:
        if self.build != _native.BUILD:
            raise RuntimeError(f"a worker has gridloom {_native.BUILD}, not {self.build}")

    def _run(self, runner: _native.Trials, trial: str) -> str | None:
        if self.has_python:
            return run_trial(runner, trial, self.agents.thaw)
        return runner.run(trial, [])


@functools.lru_cache(maxsize=1)
def _trials_of(scenario: str, experiment: str) -> _native.Trials:
    return _native.Trials(_native.Scenario.unpack(scenario, None))


@dataclass(frozen=True)
class ShippedTask(Task):
    """For a worker that may share no disk. It runs in a mirror of the files that it carries."""

    files: dict[str, bytes]
    """By their absolute paths on the machine that sent them."""
    left_behind: list[str]
    """The other files in the agents' folders. They are empty in the mirror, so that an agent that
    looks for one finds it, and its run fails once it reads it."""

    def run(self, trials: list[str]) -> list[str | None]:
        self._check_build()
        with tempfile.TemporaryDirectory(prefix="gridloom-") as folder:
            # On macOS the temporary folder lies behind a link, which an agent may follow.
            mirror = os.path.realpath(folder)
            self._unpack(mirror)
            runner = _native.Trials(_native.Scenario.unpack(self.scenario, mirror))
            return [self._run_in(mirror, runner, trial) for trial in trials]

    def _unpack(self, mirror: str) -> None:
        for name, contents in (dict.fromkeys(self.left_behind) | self.files).items():
            path = _mirrored(mirror, name)
            if not Path(os.path.normpath(path)).is_relative_to(mirror):
                raise ValueError(f"{name} leads above the root of the file system")
            os.makedirs(path.parent, exist_ok=True)
            if contents is None:
                path.touch(mode=0)
            else:
                path.write_bytes(contents)

    def _run_in(self, mirror: str, runner: _native.Trials, trial: str) -> str | None:
        """The result, and under `read` a digest of each file that it read and was not sent."""
        with Reads() as reads:
            text = self._run(runner, trial)
        if text is None:
            return None
        result, sent = json.loads(text), {os.path.normpath(name) for name in self.files}
        # A feeder script that names a file by its absolute path reads the worker's own disk.
        # The scenario's own files are listed too if they are there, but were not read.
        for name in self.files.keys() & result["inputs"]:
            is_read = Path(name).suffix not in (".toml", ".py") and os.path.isfile(name)
            if is_read and Path(name).read_bytes() != self.files[name]:
                raise RuntimeError(f"{name} is not the same on a worker; name it by relative path")
        result["read"] = {}
        # A file may be on another drive than the mirror.
        originals = {_mirrored(mirror, it): it for it in (*sent, *self.left_behind)}
        for path, name in reads.files.items():
            if path.is_relative_to(mirror):
                name = originals.get(path) or str(Path(path.anchor, path.relative_to(mirror)))
                if name in sent:
                    continue
            elif name.startswith(_SYSTEM_FOLDERS) or (os.path.isabs(name) and f"{os.sep}." in name):
                continue
            result["read"][name] = _digest(path)
        return json.dumps(result)

    def with_local_paths(self, text: str, inputs: list[str]) -> str:
        """A worker's result on the machine that sent it, where the run has these `inputs`."""
        result: dict[str, Any] = json.loads(text)
        read = result.pop("read", {})
        result["inputs"] = inputs + [os.path.abspath(name) for name in read]
        missed = [name for name, digest in read.items() if _digest(name) not in (None, digest)]
        if error := result["error"]:
            # A compiled library reads unseen, and can only fail on an empty file.
            missed += [name for name in self.left_behind if f"{Path(name).name}'" in error]
        if missed:
            why = f"{Path(missed[0]).name} was not shipped to the worker; {_ADVICE}"
            result |= {"error": why, "bad_input": False, "figures": {}}
        return json.dumps(result)


def _mirrored(mirror: str, name: str) -> Path:
    return Path(mirror, *Path(name).parts[1:])


def files_below(folders: Iterable[Path]) -> list[str]:
    """The first files in the agents' folders, those nearest the top first."""
    return list(itertools.islice(_walk(collections.deque(sorted(folders))), _MOST_NAMED))


def _walk(waiting: collections.deque[Path]) -> Iterator[str]:
    for _ in range(_MOST_NAMED):
        if not waiting:
            return
        for path in sorted(waiting.popleft().glob("[!.]*")):
            if not os.path.isdir(path):
                yield str(path)
            elif path.name != "__pycache__" and not os.path.exists(path / "pyvenv.cfg"):
                waiting.append(path)


def _digest(path: str | Path) -> str | None:
    # Opening a pipe would wait for ever.
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
