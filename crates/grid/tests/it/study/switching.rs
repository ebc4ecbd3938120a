use gridloom_core::Random;

use super::rig::{Rig, assert_close};
use crate::switching::{network, orders};

const WORST: [&str; 4] = ["v_min_pu", "v_max_pu", "unbalance_max", "loading_max"];

#[test]
fn limits_after_a_switching_are_those_of_a_fresh_build() {
    for seed in 0..30 {
        let mut random = Random::new(seed, "switching");
        let (mut script, branches) = network(&mut random);
        let orders = orders(&mut random, &branches);
        for step in 0..orders.len() {
            script += &format!("new load.idle{step} bus1=a kv=12.47 kw=0 kvar=0\n");
        }
        let [mut updated, mut rebuilt] = [(); 2].map(|()| Rig::new(&script, "tolerance = 1e-9"));
        for (step, &(branch, closes)) in orders.iter().enumerate() {
            // With one load fewer, no earlier network fits.
            rebuilt.ask(&format!("enabled:load.idle{step}"), 0.0);
            for rig in [&mut updated, &mut rebuilt] {
                rig.set(&format!("closed:{branch}"), closes.into());
                rig.run_to(step as f64 + 1.0);
            }
            for name in WORST.map(|name| format!("{name}:grid")) {
                let what = format!("{name} with seed {seed} at step {step}");
                assert_close(updated.read(&name), rebuilt.read(&name), &what);
            }
        }
        for name in WORST.into_iter().chain(["voltage_outside_s", "overload_s", "not_served_kwh"]) {
            updated.expect_figure(name, rebuilt.figures()[name].as_f64().unwrap());
        }
    }
}
