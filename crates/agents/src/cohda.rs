//! `[[agents.cohda]]`: units choose among their own schedules, with no centre, so that the sum
//! follows a target.
//!
//! After the Combinatorial Optimization Heuristic for Distributed Agents of Hinrichs and
//! Sonnenschein. `memory` is the heuristic, `links` carries it over a lossy network, and `unit`
//! is the agent that joins the two.

mod delivery;
mod links;
mod memory;
mod outcome;
mod schedules;
mod spec;
mod unit;
mod wire;

use std::sync::Arc;

use gridloom_core::Assembly;
use gridloom_core::input::{Diagnostics, Key, Tables};

pub(crate) use spec::CohdaSpec;

use self::outcome::Outcome;
use self::unit::{SharedConfig, Unit};
use crate::Application;
use crate::placing::{Group, Positions};

/// Every agent remembers every other, so memory grows with the square of this.
const MOST_UNITS: usize = 5000;

impl Application for CohdaSpec {
    fn build(
        &self,
        key: &Key,
        tables: &dyn Tables,
        assembly: &mut Assembly,
    ) -> Result<(), Diagnostics> {
        self.check(key, assembly.duration())?;
        let group = Group { key, name: &self.name, transport: self.transport };
        let outcome = Outcome::new(&self.name, &self.target);
        key.at(
            "name",
            assembly.add_group(&self.name, Some(Box::new(move |all| outcome.summarise(all)))),
        )?;
        let members = group.place_peers(assembly, &self.nodes)?;
        key.require("nodes", members.len() <= MOST_UNITS, &format!("be at most {MOST_UNITS}"))?;

        let mut diagnostics = Diagnostics::default();
        let longest = wire::size(members.len(), 2 * members.len(), self.target.len());
        diagnostics.keep(key.at("transport", self.transport.check_size(longest)));
        let (Some(overlay), Some(initiator), Some(schedules), Some(deliveries)) = (
            diagnostics.keep(group.connect(assembly, tables, &self.overlay, &members)),
            diagnostics.keep(group.initiator(self.initiator.as_deref(), &members)),
            diagnostics.keep(self.schedules(key, tables, assembly, &members)),
            diagnostics.keep(self.deliveries(group, assembly, &members)),
        ) else {
            return Err(diagnostics);
        };

        let agents: Vec<_> = members.iter().map(|member| member.agent).collect();
        let CohdaSpec { period, compute_time, retry, dead_after, .. } = *self;
        let index = Positions::new(&agents);
        let config = Arc::new(SharedConfig {
            agents,
            index,
            overlay,
            period,
            compute_time,
            retry,
            dead_after,
        });
        for (index, (schedules, delivery)) in schedules.into_iter().zip(deliveries).enumerate() {
            let mut unit = Unit::new(index, config.clone(), schedules, delivery);
            if index == initiator {
                unit.initiate(
                    self.start,
                    self.target.iter().map(|p| schedules::watts(p.kw)).collect(),
                );
            }
            assembly.install(members[index].agent, Box::new(unit));
        }
        diagnostics.or(())
    }
}
