"""A coupled run beside the network simulator's own time.

An adapter that uses gridloom_adapter.h can record a session and play it back. In the playback the
simulator builds the same model and carries the same messages at the same instants, with no
gridloom, no socket and no waiting. It fails unless every answer is the recorded one. It does still
read each request and write each answer as text.
"""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from validation.benchmarks.measure import best_cpu_s, cost
from validation.program import PROGRAM


class Comparison(NamedTuple):
    coupled_s: float
    """The CPU time of gridloom and the adapter together."""
    own_s: float
    round_trips: int

    @property
    def seconds_a_trip(self) -> float:
        """All that the coupled run costs beyond the simulator's own time."""
        return (self.coupled_s - self.own_s) / self.round_trips


def compare(scenario: Path, changes: Sequence[str], adapter: Sequence[str | Path]) -> Comparison:
    """`adapter` is the command that gridloom starts for this scenario."""
    with tempfile.TemporaryDirectory() as folder:
        transcript = Path(folder, "transcript")
        run: list[str | Path] = [PROGRAM, "run", scenario, "--force", "--out", Path(folder, "out")]
        run += [f"--set={change}" for change in changes]
        cost(["env", f"GRIDLOOM_RECORD={transcript}", *run])
        coupled_s = best_cpu_s(run)
        own_s = best_cpu_s(["env", f"GRIDLOOM_REPLAY={transcript}", *adapter])
        with open(transcript) as lines:
            trips = sum(line.startswith("advance ") for line in lines)
    return Comparison(coupled_s, own_s, trips)
