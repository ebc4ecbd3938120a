"""Checks `gridloom flow` against pandapower's `runpp`, on networks exported as the check runs."""

from __future__ import annotations

import argparse
import cmath
import logging
import math
import random
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandapower as pp
import pandapower.networks as networks
import simbench
from feeders_compare import (
    TOLERANCE_PU,
    Outcome,
    Refused,
    Snapshot,
    Tally,
    add_program_option,
    compare,
    flow,
)

Net = Any
BRANCHES = ("line", "trafo", "trafo3w", "impedance")


def varied(seed: int) -> Net:
    """The multi-voltage example, with what the published networks leave out set at random."""
    rng = random.Random(seed)
    net = networks.example_multivoltage()
    for table, sides in ((net.trafo, ("hv", "lv")), (net.trafo3w, ("hv", "mv", "lv"))):
        for index in table.index:
            changer = {
                "tap_changer_type": rng.choice(("Ratio", "Ratio", "Symmetrical", None)),
                "tap_side": rng.choice(sides),
                "tap_neutral": 0.0,
                "tap_min": -9.0,
                "tap_max": 9.0,
                "tap_pos": float(rng.randint(-3, 3)),
                "tap_step_percent": 1.25,
                "tap_step_degree": rng.choice((0.0, 0.0, 20.0, math.nan)),
            }
            for column, value in changer.items():
                table.at[index, column] = value
    net.trafo3w["tap_at_star_point"] = rng.random() < 0.5
    net.trafo3w["shift_lv_degree"] = rng.choice((0.0, 150.0, 330.0))
    net.trafo.loc[1, ["shift_degree", "parallel"]] = [30.0 * rng.randint(0, 11), rng.randint(1, 2)]
    net.trafo["leakage_reactance_ratio_hv"] = rng.uniform(0.2, 0.8)
    net.line["g_us_per_km"] = rng.uniform(0, 2)
    net.line.loc[rng.choice(net.line.index), "parallel"] = 2
    net.line.loc[rng.choice(net.line.index[6:]), "in_service"] = False
    net.switch.loc[rng.choice(net.switch.index[net.switch.et == "l"][12:]), "closed"] = False
    net.switch.loc[rng.choice(net.switch.index[net.switch.et == "b"]), "z_ohm"] = 0.05
    net.bus.loc[rng.choice(net.bus.index[-8:]), "in_service"] = False
    net.load["scaling"] = rng.uniform(0.5, 1.0)
    net.ext_grid["va_degree"] = rng.uniform(-20, 20)
    medium = net.bus.index[net.bus.vn_kv == 10]
    site = partial(rng.choice, medium)
    soc = rng.choice((0.0, 40.0, 100.0, math.nan))
    pp.create_storage(net, site(), rng.uniform(-1, 1), 2.0, q_mvar=0.1, soc_percent=soc)
    pp.create_motor(net, site(), 0.2, 0.85, efficiency_percent=93, loading_percent=80)
    pp.create_ward(net, site(), 0.1, 0.05, 0.02, -0.1)
    pp.create_shunt(net, site(), rng.uniform(-0.3, 0.3), p_mw=0.002, vn_kv=10.5, step=2, max_step=3)
    pp.create_asymmetric_load(net, site(), p_a_mw=0.1, p_b_mw=0.05, q_c_mvar=0.02)
    far = pp.create_bus(net, 6.0)
    pp.create_impedance(net, medium[0], far, 0.01, 0.05, 5.0, bf_pu=0.01, bt_pu=0.02)
    pp.create_load(net, far, 0.5, 0.2, const_z_p_percent=30, const_i_q_percent=60)
    options = {"trafo_model": "pi", "trafo3w_losses": "lv", "enforce_q_lims": True}
    pp.set_user_pf_options(net, **{k: v for k, v in options.items() if rng.random() < 0.3})
    return net


CASES: dict[str, Callable[[], Net]] = {
    "cigre-mv": partial(networks.create_cigre_network_mv, with_der="all"),
    "cigre-lv": networks.create_cigre_network_lv,
    "cigre-hv": networks.create_cigre_network_hv,
    "oberrhein": networks.mv_oberrhein,
    "oberrhein-substations": partial(
        networks.mv_oberrhein, scenario="generation", include_substations=True
    ),
    "simbench-mv-rural": partial(simbench.get_simbench_net, "1-MV-rural--2-sw"),
    "kerber-suburb": networks.create_kerber_vorstadtnetz_kabel_1,
    "multi-voltage": networks.example_multivoltage,
    "ieee-33": networks.case33bw,
    "ieee-118": networks.case118,
    **{f"varied-{seed}": partial(varied, seed) for seed in range(12)},
}


def snapshot(net: Net) -> Snapshot:
    """The three phases of each supplied bus, with the losses and the slack's power."""
    nodes = [
        {
            "bus": str(index),
            "node": phase + 1,
            "v_pu": bus.vm_pu,
            "angle_deg": bus.va_degree - 120 * phase,
            "v_volts": bus.vm_pu * net.bus.vn_kv[index] * 1e3 / math.sqrt(3),
        }
        for index, bus in net.res_bus.dropna(subset="vm_pu").iterrows()
        for phase in range(3)
    ]
    slacks = [net.res_ext_grid, net.res_gen[net.gen.slack]]
    branches = [net[f"res_{table}"] for table in BRANCHES]

    def total(tables: list[Any], p: str, q: str) -> dict[str, float]:
        return {unit: 1e3 * sum(t[c].sum() for t in tables) for unit, c in (("kw", p), ("kvar", q))}

    losses = total(branches, "pl_mw", "ql_mvar")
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


def check(gridloom: Path, net: Net, path: Path) -> Outcome:
    pp.to_json(net, str(path))
    pp.runpp(net, tolerance_mva=1e-9, max_iteration=50, numba=False)
    try:
        ours = flow(gridloom, path)
    except Refused as refusal:
        return Outcome(misses=[str(refusal)])
    # pandapower has no result for a dead bus or inside a ward, and its shunts have no controls.
    ours["nodes"] = [n for n in ours["nodes"] if n["v_pu"] and not n["bus"].startswith("xward")]
    ours["capacitors"] = {}
    return compare(ours, snapshot(net), TOLERANCE_PU)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_option(parser)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the exported files")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    tally = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        for name, make in CASES.items():
            tally.add(
                name, check(args.gridloom, make(), Path(args.keep or scratch, f"{name}.json"))
            )
    tally.close()


if __name__ == "__main__":
    main()
