"""What runs and experiments give."""

from __future__ import annotations

import html
import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._native import MemoryResults
from .errors import GridloomError, InputError

if TYPE_CHECKING:
    import pyarrow  # type: ignore[import-untyped]


def _framed(page: str) -> str:
    """A page in a frame of its own, so that its styles and scripts stay inside."""
    style = "width: 100%; height: 80vh; min-height: 600px; border: 0"
    sandbox = "allow-scripts allow-downloads"
    return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


class Answer(dict[str, Any]):
    """What `limit` or `rank` found, as a dict. In a notebook it shows as its page."""

    report: str
    """The answer with its charts, as one HTML page that needs no network."""

    @classmethod
    def _of(cls, answer: str, report: str) -> Answer:
        made = cls(json.loads(answer))
        made.report = report
        return made

    def save_report(self, path: str | Path, *, force: bool = False) -> None:
        """Writes the page to an `.html` file, and over an earlier one only with `force`."""
        if Path(path).suffix != ".html":
            raise InputError(f"{path} is to be a page, so it must end in .html")
        try:
            with open(path, "wb" if force else "xb") as file:
                file.write(self.report.encode())
        except FileExistsError:
            raise InputError(f"{path} is there already; replace it with force=True") from None

    def _repr_html_(self) -> str:
        return _framed(self.report)


class _Results:
    def __init__(self, kept: MemoryResults, folder: Path | None) -> None:
        self._kept = kept
        self.folder = folder
        """Where the result files are, if any were asked for."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `summary.json` holds."""
        return dict(json.loads(self.file("summary.json")))

    @cached_property
    def tables(self) -> dict[str, pyarrow.Table]:
        """Every table by name. Use `table.to_pandas()` or `polars.from_arrow(table)`."""
        import pyarrow  # A process that wants only summaries is spared the import.

        return {name: pyarrow.table(table) for name, table in self._kept.tables().items()}

    @property
    def report(self) -> str:
        """The report, as one HTML page that needs no network."""
        return self.file("report.html").decode()

    def file(self, name: str) -> bytes:
        """A result file that is not a table, such as "scenario.toml" or "packets.pcap"."""
        contents = self._kept.file(name)
        if contents is not None:
            return contents
        if self.folder and name != "summary.json" and name in self.summary["files"]:
            return (self.folder / name).read_bytes()
        raise GridloomError(f"the results have no {name}; see the scenario's [record] table")

    def _table(self, name: str) -> pyarrow.Table:
        if name not in self.tables:
            raise GridloomError(
                f"the results have no table `{name}`, because it has no rows, is not recorded or "
                f"was not kept; they have: {', '.join(self.tables) or 'none'}"
            )
        return self.tables[name]

    def _repr_html_(self) -> str | None:
        return None if self._kept.file("report.html") is None else _framed(self.report)

    def __repr__(self) -> str:
        tables = ", ".join(self._kept.tables()) or "none"
        return f"<{type(self).__name__}: {self.summary['status']}; tables: {tables}>"


class Result(_Results):
    """The results of one run. In a notebook it shows as its report."""

    @cached_property
    def timing(self) -> dict[str, Any]:
        """What `timing.json` holds."""
        return dict(json.loads(self.file("timing.json")))

    @property
    def messages(self) -> pyarrow.Table:
        """Every message, and its fate."""
        return self._table("messages")

    @property
    def payloads(self) -> pyarrow.Table:
        """Each value in the messages that `record.payloads` names, as sent and as received."""
        return self._table("payloads")

    @property
    def actions(self) -> pyarrow.Table:
        """Each set-point as it took effect."""
        return self._table("actions")

    @property
    def grid(self) -> pyarrow.Table:
        """Losses, source power, and the values that `[record]` asks for, over time."""
        return self._table("grid")

    @property
    def series(self) -> pyarrow.Table:
        """What agents have recorded."""
        return self._table("series")

    @property
    def events(self) -> pyarrow.Table:
        """When each event began and ended."""
        return self._table("events")

    @property
    def protection(self) -> pyarrow.Table:
        """The sequence of short circuits, trips and reclosings."""
        return self._table("protection")

    @property
    def pickups(self) -> pyarrow.Table:
        """The currents at which devices picked up."""
        return self._table("pickups")

    @property
    def curves(self) -> pyarrow.Table:
        """The time-current curves of the devices that picked up."""
        return self._table("curves")

    @property
    def outages(self) -> pyarrow.Table:
        """Each load's interruptions."""
        return self._table("outages")

    @property
    def links(self) -> pyarrow.Table:
        """The use of links, channels and cells."""
        return self._table("links")

    @property
    def sites(self) -> pyarrow.Table:
        """The masts, relays and gateways."""
        return self._table("sites")

    @property
    def hops(self) -> pyarrow.Table:
        """The way of the messages that `record.trace` names."""
        return self._table("hops")


class SweepResult(_Results):
    """The results of a sweep. In a notebook it shows as its report."""

    def __init__(
        self, kept: MemoryResults, folder: Path | None, reused: int, failures: dict[str, str]
    ) -> None:
        super().__init__(kept, folder)
        self.reused = reused
        """How many runs were taken from an unfinished sweep in the folder."""
        self.failures = failures
        """Each run that failed, with its whole error."""

    @property
    def runs(self) -> pyarrow.Table:
        """A row for each run: its point, keys, seed and status, then every figure."""
        return self._table("runs")

    @property
    def means(self) -> pyarrow.Table:
        """A row for each point and figure: the mean and paired difference, with 95 % intervals.

        They are null where some runs lack the figure. `partial_mean` is then over the others.
        """
        return self._table("means")
