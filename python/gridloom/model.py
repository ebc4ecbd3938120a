"""The forms in which a `Feeder` and a `Network` give their model."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import networkx  # type: ignore[import-untyped]
    import pyarrow  # type: ignore[import-untyped]
    import scipy.sparse
    from numpy.typing import NDArray

# Each table's columns in order, in groups of one type. `[]` after a type makes a list of it.
_COLUMNS = {
    "buses": [
        ("name", "string"),
        ("nodes phases", "int64[]"),
        ("base_kv", "double"),
        ("line_to_line", "bool"),
        ("neutral", "int64"),
        ("x y", "double"),
    ],
    "branches": [
        ("name kind from_bus to_bus", "string"),
        ("buses", "string[]"),
        ("phases to_phases", "int64[]"),
        ("closed is_switch", "bool"),
        ("length_m rated_amps nameplate_kva r1_ohm x1_ohm r0_ohm x0_ohm", "double"),
        ("r_ohm x_ohm", "double[][]"),
    ],
    "devices": [
        ("name kind bus", "string"),
        ("phases", "int64[]"),
        ("connection", "string"),
        ("kv kw kvar kva kwh", "double"),
        ("customers", "int64"),
        ("enabled", "bool"),
        ("operates", "string"),
        ("x y", "double"),
    ],
    "nodes": [
        ("name kind", "string"),
        ("x_m y_m height_m", "double"),
        ("buses", "string[]"),
        ("powered_by", "string"),
        ("battery_s processing_s", "double"),
    ],
    "links": [
        ("from_node to_node medium", "string"),
        ("distance_m rate_bps delay_s loss", "double"),
    ],
}


class GridPart(NamedTuple):
    """A part of a grid, by names."""

    buses: list[str]
    """The buses; on a path, in order."""
    branches: list[str]
    """The lines, transformers and other series elements."""
    devices: list[str]
    """The devices at the buses."""


class Sensitivities(NamedTuple):
    """A row for each voltage in `of`, and a column for each place in `at`."""

    at: list[str]
    """The places where power is injected."""
    per_kw: NDArray[Any]
    """The change in per unit of voltage for one kW injected."""
    per_kvar: NDArray[Any]
    """The same for one kvar."""
    of: list[str]
    """The voltages."""


def table(name: str, rows: list[dict[str, Any]]) -> pyarrow.Table:
    import pyarrow

    def typed(kind: str) -> pyarrow.DataType:
        if kind.endswith("[]"):
            return pyarrow.list_(typed(kind[:-2]))
        return pyarrow.type_for_alias(kind)

    fields = [(column, typed(kind)) for group, kind in _COLUMNS[name] for column in group.split()]
    return pyarrow.Table.from_pylist(rows, pyarrow.schema(fields))


def sparse(
    order: int, rows: NDArray[Any], columns: NDArray[Any], siemens: NDArray[Any]
) -> scipy.sparse.csr_array:
    import scipy.sparse

    # SciPy's sparse solvers take only indices of 32 bits.
    places = rows.astype("int32"), columns.astype("int32")
    return scipy.sparse.csr_array((siemens, places), shape=(order, order))


def sensitivities(
    at: list[str], of: list[str], per_kw: NDArray[Any], per_kvar: NDArray[Any]
) -> Sensitivities:
    shape = len(at), len(of)
    return Sensitivities(at, per_kw.reshape(shape).T, per_kvar.reshape(shape).T, of)


def _rows(table: pyarrow.Table) -> list[dict[str, Any]]:
    """networkx takes a weight of None to mean that there is no edge."""
    numbers = [field.name for field in table.schema if field.type == "double"]
    return [
        row | {name: math.nan for name in numbers if row[name] is None} for row in table.to_pylist()
    ]


def _graph_of(nodes: pyarrow.Table) -> networkx.MultiGraph:
    import networkx

    graph = networkx.MultiGraph()
    graph.add_nodes_from((row["name"], row) for row in _rows(nodes))
    return graph


def feeder_graph(buses: pyarrow.Table, branches: pyarrow.Table, open: bool) -> networkx.MultiGraph:
    graph = _graph_of(buses)
    graph.add_edges_from(
        (row["from_bus"], far, row["name"], row)
        for row in _rows(branches)
        for far in row["buses"][1:]
        if open or row["closed"]
    )
    return graph


def network_graph(nodes: pyarrow.Table, links: pyarrow.Table) -> networkx.MultiGraph:
    graph = _graph_of(nodes)
    graph.add_edges_from((row["from_node"], row["to_node"], row) for row in _rows(links))
    return graph
