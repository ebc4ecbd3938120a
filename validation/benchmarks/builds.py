"""Asks the machine, the program and the peers what they are."""

import os
import platform
import re
import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from validation.benchmarks.records import Setup
from validation.program import PROGRAM, ROOT


@cache
def answer(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def field(name: str, text: str) -> str:
    found = re.search(rf"^{name}\s*:\s*([^,\n]+)", text, re.MULTILINE)
    assert found, f"there is no {name} in {text}"
    return found[1]


def machine() -> str:
    processor = Path("/proc/cpuinfo").read_text()
    return (
        f"{len(os.sched_getaffinity(0))} cores of {field('model name', processor)} "
        f"(family {field('cpu family', processor)}), "
        f"{platform.freedesktop_os_release()['PRETTY_NAME']}"
    )


def wheel(package: str) -> Callable[[], str]:
    return lambda: f"{version(package)}, from PyPI"


def ns3() -> str:
    package = answer("dpkg-query", "--show", "--showformat=${Version}", "libns3-dev")
    return f"{package}, Debian's package, which has logging compiled in"


PEERS: dict[str, Callable[[], str]] = {
    "ANDES": wheel("andes"),
    "GridLAB-D": wheel("gridlabd"),
    "HELICS": wheel("helics"),
    "mosaik": lambda: f"{version('mosaik')}, on Python {platform.python_version()}",
    "ns-3": ns3,
    "OMNeT++": lambda: f"{field('Version', answer('opp_run_release', '-v'))}, release mode",
    "OpenDSS": lambda: (
        f"DSS C-API {version('dss_python_backend')}, "
        f"from PyPI with opendssdirect.py {version('opendssdirect.py')}"
    ),
    "pandapower": lambda: f"{version('pandapower')}, without numba",
}


def setup(peers: Sequence[str]) -> Setup:
    commit = answer("git", "-C", ROOT, "rev-parse", "--short", "HEAD")
    ours = f"{answer(PROGRAM, '--version').split()[-1]} at {commit}"
    return Setup(machine(), ours, {name: PEERS[name]() for name in peers})


def unfit_to_record() -> str | None:
    """Why the builds at hand are not those that users get, as far as their places tell."""
    if PROGRAM.parent.name != "release":
        return f"{PROGRAM} is not in a folder named release"
    package = find_spec("gridloom")
    if package and package.origin and Path(package.origin).is_relative_to(ROOT / "python"):
        return "the Python package is the development build; use that of `pip install .`"
    return None
