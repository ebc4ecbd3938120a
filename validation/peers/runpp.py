"""Compares `gridloom flow` with pandapower on one network, which is exported as the check runs."""

from __future__ import annotations

import cmath
import math
from typing import Any

import pandapower as pp

from validation.grid.snapshots import (
    TOLERANCE_PU,
    Snapshot,
    assert_agree,
    print_agreement,
    voltage_errors,
)
from validation.program import Gridloom

Net = Any
BRANCHES = ("line", "trafo", "trafo3w", "impedance")
UNBALANCED_TOLERANCE_PU = 1e-4


def node(net: Net, bus: int, phase: int, v_pu: float, angle_deg: float) -> dict[str, Any]:
    volts = v_pu * net.bus.vn_kv[bus] * 1e3 / math.sqrt(3)
    return {
        "bus": str(bus),
        "node": phase + 1,
        "v_pu": v_pu,
        "angle_deg": angle_deg,
        "v_volts": volts,
    }


def snapshot(net: Net) -> Snapshot:
    """The three phases of each supplied bus, with the losses and the slack's power."""
    nodes = [
        node(net, index, phase, bus.vm_pu, bus.va_degree - 120 * phase)
        for index, bus in net.res_bus.dropna(subset="vm_pu").iterrows()
        for phase in range(3)
    ]
    slacks = [net.res_ext_grid, net.res_gen[net.gen.slack]]
    branches = [net[f"res_{table}"] for table in BRANCHES]

    def total(tables: list[Any], p: str, q: str) -> dict[str, float]:
        return {unit: 1e3 * sum(t[c].sum() for t in tables) for unit, c in (("kw", p), ("kvar", q))}

    losses = total(branches, "pl_mw", "ql_mvar")
    losses["kw"] += 1e3 * net.res_dcline.pl_mw.sum()
    # What the remaining branches lose is their end flows' sum, or inside an extended ward.
    switches = net.res_switch[net.switch.z_ohm > 0]
    for p, q in (("p_from_mw", "q_from_mvar"), ("p_to_mw", "q_to_mvar")):
        losses = {unit: losses[unit] + part for unit, part in total([switches], p, q).items()}
    for index, ward in net.xward[net.xward.in_service].iterrows():
        result, impedance = net.res_xward.loc[index], complex(ward.r_ohm, ward.x_ohm)
        inner = cmath.rect(result.vm_internal_pu, math.radians(result.va_internal_degree))
        outer = cmath.rect(result.vm_pu, math.radians(net.res_bus.va_degree[ward.bus]))
        lost = 1e3 * abs((inner - outer) * net.bus.vn_kv[ward.bus]) ** 2 / impedance.conjugate()
        losses = {"kw": losses["kw"] + lost.real, "kvar": losses["kvar"] + lost.imag}
    source = total(slacks, "p_mw", "q_mvar")
    return {"nodes": nodes, "losses": losses, "source": source, "regulators": {}, "capacitors": {}}


def assert_like_runpp(net: Net, gridloom: Gridloom) -> None:
    path = gridloom.folder / "network.json"
    pp.to_json(net, str(path))
    pp.runpp(net, tolerance_mva=1e-9, max_iteration=50, numba=False)
    ours = gridloom.flow(path)
    # pandapower has no result for a dead bus or inside a ward, and its shunts have no controls.
    ours["nodes"] = [n for n in ours["nodes"] if n["v_pu"] and not n["bus"].startswith("xward")]
    ours["capacitors"] = {}
    assert_agree(ours, snapshot(net), TOLERANCE_PU)


def assert_like_runpp_3ph(net: Net, gridloom: Gridloom) -> None:
    path = gridloom.folder / "network.json"
    pp.to_json(net, str(path))
    pp.runpp_3ph(net, max_iteration=100, numba=False)
    nodes = [
        node(net, index, phase, bus[f"vm_{name}_pu"], bus[f"va_{name}_degree"])
        for index, bus in net.res_bus_3ph.iterrows()
        for phase, name in enumerate("abc")
    ]
    ours = gridloom.flow(path)
    errors = voltage_errors(ours, {"nodes": nodes})
    source_kw = 1e3 * sum(net.res_ext_grid_3ph[f"p_{name}_mw"].sum() for name in "abc")
    power_pu = abs(ours["source"]["kw"] - source_kw) / max(abs(source_kw), 1.0)
    print_agreement(len(nodes), max(errors.values()), power_pu)
    assert not {at: error for at, error in errors.items() if not error <= UNBALANCED_TOLERANCE_PU}
    assert power_pu <= 10 * UNBALANCED_TOLERANCE_PU
