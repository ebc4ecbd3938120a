//! Set-points and added devices.

use super::{assert_column, folder, network, refusal, run};
use crate::support::{Results, Scratch, number};

/// Carries out one order each second, and records `values` after each.
fn order(folder: &Scratch, orders: &[&str], values: &str) -> Results {
    let rows = orders.iter().zip(1..).map(|(order, second)| format!("{second},1,{order}\n"));
    folder.write(
        "orders.csv",
        &format!("time_s,to,device,quantity,value\n{}", String::from_iter(rows)),
    );
    let scenario = format!(
        "duration = '{}s'
        record = {{ every = '1s', values = {values} }}
        agents.dispatch = [{{ name = 'operator', node = 'control', orders = 'orders.csv' }}]",
        orders.len() + 1
    );
    run(folder, &scenario)
}

#[test]
fn a_tap_moves_by_its_own_positions_on_either_side() {
    for (side, kind, sign) in [("hv", "Ratio", -1), ("lv", "Ratio", 1), ("hv", "", -1)] {
        let folder = folder(&network(&format!(
            "kv = [20, 0.4]
            trafo = [{{ tap_changer_type = '{kind}', tap_side = '{side}', tap_min = 1, tap_neutral = 3, tap_pos = 3, tap_max = 8, tap_step_percent = 2.5 }}]"
        )));
        let orders = ["transformer.0,tap,1", "transformer.0,tap,6", "transformer.0,tap,20"];
        let results = order(&folder, &orders, "['v_pu:bus.1', 'tap:transformer.0']");
        assert_column(&results, "grid.csv", "tap:transformer.0", &[3.0, 1.0, 6.0, 8.0], 0.0);
        let expected = [1.0, 0.95, 1.075, 1.125].map(|ratio: f64| ratio.powi(sign));
        assert_column(&results, "grid.csv", "v_pu:bus.1", &expected, 1e-6);
    }
}

#[test]
fn a_phase_shifter_and_a_tap_table_move() {
    let folder = folder(&network(
        "kv = [20, 0.4, 0.4]
        trafo = [
          { tap_changer_type = 'Ideal', tap_side = 'hv', tap_min = -3, tap_neutral = 0, tap_pos = 0, tap_max = 3, tap_step_degree = 2 },
          { lv_bus = 2, tap_side = 'lv', tap_pos = 0, tap_dependency_table = true, id_characteristic_table = 7 },
        ]
        trafo_characteristic_table = [
          { id_characteristic = 7, step = 0, voltage_ratio = 1, angle_deg = 0, vk_percent = 5, vkr_percent = 5 },
          { id_characteristic = 7, step = 1, voltage_ratio = 1.25, angle_deg = 0, vk_percent = 16, vkr_percent = 16 },
        ]
        shunt = [{ bus = 2, p_mw = 0.4, q_mvar = 0 }]",
    ));
    let orders = ["transformer.0,tap,2", "transformer.1,tap,1", "transformer.0,tap,-1"];
    let results = order(&folder, &orders, "['angle_deg:bus.1', 'v_pu:bus.2']");
    assert_column(&results, "grid.csv", "angle_deg:bus.1", &[0.0, -4.0, -4.0, 2.0], 1e-4);
    // The shunt is 1 pu, and the winding 16 % of 1.25² pu: 1.25 / (1 + 0.25).
    assert_column(&results, "grid.csv", "v_pu:bus.2", &[1.0 / 1.05, 1.0 / 1.05, 1.0, 1.0], 1e-6);
}

#[test]
fn only_stated_ratings_bind() {
    let folder = folder(&network(
        "kv = [20, 20]
        line = [{}]
        sgen = [{ p_mw = 1 }, { p_mw = 0 }, { p_mw = 1, sn_mva = 1.5 }, { p_mw = 1, max_p_mw = 1.2, min_q_mvar = -0.1 }]
        storage = [{ p_mw = 0, max_e_mwh = 4, min_p_mw = -1, max_p_mw = 0.3 }, { p_mw = 0, max_e_mwh = 4 }]",
    ));
    let (orders, expected): (Vec<_>, Vec<_>) = [
        ("generator.sgen_0,kvar,-300", -300.0),
        ("generator.sgen_0,kw,2000", 2000.0),
        ("generator.sgen_1,kw,500", 500.0),
        ("generator.sgen_2,kw,2000", 1500.0),
        ("generator.sgen_3,kw,2000", 1200.0),
        ("generator.sgen_3,kvar,-300", -100.0),
        ("storage.0,kw,800", 800.0),
        ("storage.0,kw,-800", -300.0),
        ("storage.1,kw,-3600", -3600.0),
        ("storage.1,kvar,50", 50.0),
    ]
    .into_iter()
    .unzip();
    let results = order(&folder, &orders, "['stored_kwh:storage.1']");
    assert_column(&results, "actions.csv", "value", &expected, 1e-9);
    let stored = [&[2000.0; 10][..], &[2001.0]].concat();
    assert_column(&results, "grid.csv", "stored_kwh:storage.1", &stored, 1e-6);
    assert!(
        refusal(&folder, "duration = '1s'\ngrid.grid_forming = 'storage.1'")
            .contains("needs a rating")
    );
}

#[test]
fn a_dc_line_needs_a_supply_at_both_ends() {
    let folder = folder(&network(
        "kv = [20, 20, 20]
        line = [{ length_km = 5 }, { to_bus = 2, length_km = 8 }]
        dcline = [{ from_bus = 1, to_bus = 2, p_mw = 1, loss_percent = 1, loss_mw = 0.01, vm_from_pu = 0.998, vm_to_pu = 1.0 }]",
    ));
    let orders = ["line.0,closed,0", "line.0,closed,1", "generator.dcline_0_from,enabled,0"];
    let results =
        order(&folder, &orders, "['kw:generator.dcline_0_to', 'loss_kw:line.0', 'loss_kw:line.1']");
    let rows = results.rows("grid.csv");
    let in_lines =
        rows.iter().map(|row| number(row, "loss_kw:line.0") + number(row, "loss_kw:line.1"));
    // The DC line loses 1 % of 1 MW, and 10 kW.
    let all = Vec::from_iter(in_lines.zip([20.0, 0.0, 20.0, 0.0]).map(|(ac, dc)| ac + dc));
    assert_column(&results, "grid.csv", "loss_kw", &all, 1e-3);
    assert_column(
        &results,
        "grid.csv",
        "kw:generator.dcline_0_to",
        &[980.0, 0.0, 980.0, 0.0],
        1e-3,
    );
}

#[test]
fn fused_generators_share_their_vars_until_the_switch_opens() {
    let folder = folder(&network(
        "kv = [20, 20, 20]
        line = [{ length_km = 10, r_ohm_per_km = 0, x_ohm_per_km = 0.4 }]
        switch = [{ bus = 1, element = 2, et = 'b' }]
        gen = [{ bus = 1, p_mw = 0, vm_pu = 1.02 }, { bus = 2, p_mw = 0, vm_pu = 1.02 }]",
    ));
    let results = order(&folder, &["line.switch_0,closed,0"], "['kvar:generator.gen_0']");
    // 1.02 x 0.02 x (20 kV)² / 4 ohms is 2,040 kvar.
    assert_column(&results, "grid.csv", "kvar:generator.gen_0", &[1020.0, 2040.0], 0.1);
}

#[test]
fn a_study_unbalances_only_what_has_a_zero_sequence() {
    let with_line = |columns: &str| {
        folder(&network(&format!(
            "kv = [20, 0.4, 0.4, 20]
            ext_grid = [{{ s_sc_max_mva = 1e9, rx_max = 0.1, x0x_max = 1, r0x0_max = 0.1 }}]
            trafo = [{{ shift_degree = 150, vk_percent = 4, vkr_percent = 4, vector_group = 'Dyn5', vk0_percent = 4, vkr0_percent = 4, mag0_percent = 1e9, mag0_rx = 0, si0_hv_partial = 0.9 }}]
            line = [{{ from_bus = 1, to_bus = 2, length_km = 1, r_ohm_per_km = 0.232, x_ohm_per_km = 0, {columns} }}, {{ to_bus = 3 }}]"
        )))
    };
    let charger = "duration = '1s'
        record = { every = '1s', voltages = ['2.1'] }
        grid.load = [{ name = 'charger', bus = '2.1', power = '10kW', power_factor = 1 }]";
    let results = run(&with_line("r0_ohm_per_km = 0.928, x0_ohm_per_km = 0"), charger);
    // The loop has 16 + (2 x 232 + 928) / 3 milliohms, so v (1 - v) = 10 kW x 0.48 / (400² / 3) = 0.09.
    assert_column(&results, "grid.csv", "v_pu:2.1", &[0.9], 1e-6);

    let without = with_line("df = 1");
    let tie = "duration = '1s'\ngrid.switch = [{ name = 'tie', between = ['1.1', '2.1'] }]";
    for scenario in [charger, tie] {
        let why = refusal(&without, scenario);
        assert!(why.contains("give line 0 `r0_ohm_per_km`, `x0_ohm_per_km`"), "{why}");
    }
    run(&without, &charger.replace("bus = '2.1'", "bus = '2'"));
}

#[test]
fn a_tie_closes_only_between_transformers_of_one_shift() {
    for (shift, closed) in [(150, 1.0), (30, 0.0)] {
        let folder = folder(&network(&format!(
            "kv = [20, 0.4, 0.4]
            trafo = [
              {{ shift_degree = 150, vector_group = 'Dyn', vk0_percent = 6, vkr0_percent = 1, mag0_percent = 100, mag0_rx = 0, si0_hv_partial = 0.9 }},
              {{ shift_degree = {shift}, lv_bus = 2 }},
            ]
            switch = [{{ bus = 1, element = 2, et = 'b', closed = false }}]"
        )));
        let results = order(&folder, &["line.switch_0,closed,1"], "['closed:line.switch_0']");
        assert_column(&results, "grid.csv", "closed:line.switch_0", &[0.0, closed], 0.0);
    }
}

#[test]
fn an_external_grid_with_sequence_impedances_gives_what_the_network_takes() {
    for mva in [10, 1000, 10000] {
        let folder = folder(&network(&format!(
            "kv = [20, 20]
            ext_grid = [{{ s_sc_max_mva = {mva}, rx_max = 0.1, x0x_max = 1, r0x0_max = 0.1 }}]
            line = [{{ length_km = 1, r_ohm_per_km = 4, x_ohm_per_km = 0, c_nf_per_km = 0 }}]
            load = [{{ bus = 1, p_mw = 0.99, q_mvar = 0 }}]"
        )));
        let results = run(&folder, "duration = '1s'\nrecord.every = '1s'");
        // 1 MW at 20 kV loses (1 MW / 20 kV)² x 4 ohms.
        assert_column(&results, "grid.csv", "loss_kw", &[10.0], 1e-3);
        assert_column(&results, "grid.csv", "source_kw", &[1000.0], 1e-3);
    }
}
