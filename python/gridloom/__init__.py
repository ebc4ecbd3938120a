"""A co-simulator for distribution grids, their packet networks and their controllers.

Load a `Scenario`, add controllers that subclass `Agent`, and run it. `sweep`, `limit` and `rank`
make many runs. A `Feeder` is a power flow alone, and `faults` is its fault study.
"""

from ._native import (
    Context,
    Event,
    Failure,
    Feeder,
    GroupContext,
    Intercepted,
    Message,
    Messages,
    Network,
    Points,
    Timer,
    __version__,
)
from .agent import Agent
from .errors import GridloomError, InputError, RunError
from .experiments import limit, rank, sweep
from .fault_study import faults
from .group import Group
from .results import Answer, Result, SweepResult
from .run import Run
from .scenario import Scenario

__all__ = [
    "Agent",
    "Answer",
    "Context",
    "Event",
    "Failure",
    "Feeder",
    "GridloomError",
    "Group",
    "GroupContext",
    "InputError",
    "Intercepted",
    "Message",
    "Messages",
    "Network",
    "Points",
    "Result",
    "Run",
    "RunError",
    "Scenario",
    "SweepResult",
    "Timer",
    "__version__",
    "faults",
    "limit",
    "rank",
    "sweep",
]
