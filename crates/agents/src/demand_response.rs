//! `[[agents.demand_response]]`: a gateway plans its customers' demand against a price that
//! follows the wind, and each customer polls it for its set-point.
//!
//! After "CoSimulating Communication Networks and Electrical System for Performance Evaluation in
//! Smart Grid" (OOCoSim).

mod accounting;
mod customer;
mod gateway;
mod plan;
mod spec;
mod tariff;

use std::collections::BTreeMap;
use std::sync::Arc;

use gridloom_core::grid::GridError;
use gridloom_core::input::{Diagnostic, Diagnostics, Key, Profile, Tables, Unit};
use gridloom_core::metric::table::DEMAND_RESPONSE;
use gridloom_core::{AgentId, Assembly, MetricValues, Time, combine_metrics};

pub(crate) use spec::DemandResponseSpec;

use self::accounting::Accounting;
use self::customer::{Customer, Load};
use self::gateway::{Contract, Gateway};
use self::tariff::Tariff;
use crate::Application;
use crate::devices::{loads_at, select_buses, value_at_start};
use crate::overlay::Member;
use crate::placing::Group;
use crate::schedule::Schedule;

impl Application for DemandResponseSpec {
    fn build(
        &self,
        key: &Key,
        tables: &dyn Tables,
        assembly: &mut Assembly,
    ) -> Result<(), Diagnostics> {
        self.check(key)?;
        let tariff = Arc::new(self.tariff(key, tables, assembly.duration())?);
        key.at("node", assembly.node(&self.node))?;
        let loads = self.loads_by_bus(key, assembly)?;
        let nodes =
            key.at("customers", assembly.nodes_at(&loads.keys().copied().collect::<Vec<_>>()))?;
        let mut own_terms = BTreeMap::new();
        for (index, customer) in self.customer.iter().enumerate() {
            let key = key.field("customer").index(index);
            let bus = key.at("bus", assembly.bus(&customer.bus))?;
            key.require("bus", loads.contains_key(&bus), "be one of the customers")?;
            own_terms.insert(bus, customer);
        }

        key.at("name", assembly.add_group(&self.name, Some(Box::new(summarise))))?;
        let group = Group { key, name: &self.name, transport: self.transport };
        let Member { agent: gateway, node, .. } =
            group.place_centre(assembly, "gateway", &self.node)?;
        let accounting = Accounting::new(loads.len(), tariff.clone());
        let mut contracts = Vec::new();
        for ((bus, devices), home) in loads.into_iter().zip(nodes) {
            let name = key.at("node", assembly.inventory())?.buses[bus].name.clone();
            key.at("node", assembly.check_route(home, node))?;
            let agent = group.place(assembly, &name, home)?;
            let loads =
                devices.iter().zip(0..).map(|(name, at)| self.load(assembly, agent, name, at));
            let loads = key.at("customers", loads.collect::<Result<Vec<_>, _>>())?;
            let mut customer = Customer {
                index: contracts.len(),
                gateway,
                nominal_kw: loads.iter().map(|load| load.nominal_kw).sum(),
                loads,
                polls: self.polls(),
                request_size: self.request_size,
                tariff: tariff.clone(),
                accounting: accounting.clone(),
                state: Default::default(),
            };
            customer.open_account();
            let terms = self.terms(own_terms.get(&bus).copied());
            contracts.push(Contract { name, agent, nominal_kw: customer.nominal_kw, terms });
            assembly.install(agent, Box::new(customer));
        }
        let mut planner = Gateway::new(contracts, tariff, accounting, self.replan, self.reply_size);
        planner.plan_if_due(Time::ZERO).map_err(|why| key.error(why))?;
        assembly.install(gateway, Box::new(planner));
        Ok(())
    }
}

impl DemandResponseSpec {
    fn tariff(&self, key: &Key, tables: &dyn Tables, duration: Time) -> Result<Tariff, Diagnostic> {
        let wind = self.wind.load(Unit::PER_UNIT, &key.field("wind"), tables)?;
        let forecast = self
            .forecast
            .as_ref()
            .map(|spec| spec.load(Unit::PER_UNIT, &key.field("forecast"), tables));
        let base =
            self.base.as_ref().map(|spec| spec.load(Unit::PER_UNIT, &key.field("base"), tables));
        let base = base.transpose()?.unwrap_or(Profile::constant(1.0));
        key.require("base", base.values().iter().all(|&value| value >= 0.0), "not be negative")?;
        let forecast = forecast.transpose()?.unwrap_or(wind.clone());
        let DemandResponseSpec { step, window, max_price, .. } = *self;
        Ok(Tariff { wind, forecast, base, step, window, duration, max_price })
    }

    fn polls(&self) -> Schedule {
        let jitter = self.jitter.unwrap_or(self.step);
        Schedule { start: Time::ZERO, every: self.step, jitter, stop: Time::MAX }
    }

    /// The names of the loads that draw power, at each customer's bus.
    fn loads_by_bus(
        &self,
        key: &Key,
        assembly: &mut Assembly,
    ) -> Result<BTreeMap<usize, Vec<String>>, Diagnostic> {
        key.at("node", assembly.inventory())?;
        let buses =
            key.at("customers", select_buses(assembly, self.customers.as_ref(), &["load"]))?;
        let mut all = key.at("customers", loads_at(assembly, &buses))?;
        let mut loads = BTreeMap::<usize, Vec<String>>::new();
        for bus in buses {
            for name in all.remove(&bus).unwrap_or_default() {
                let mut value =
                    |quantity| key.at("customers", value_at_start(assembly, &name, quantity));
                if value("nominal_kw")? * value("multiplier")? > 0.0 {
                    loads.entry(bus).or_default().push(name);
                }
            }
        }
        key.require("customers", !loads.is_empty(), "include a bus with load")?;
        Ok(loads)
    }

    /// The customer's load at `index`, whose supply and set-points it watches from now on.
    fn load(
        &self,
        assembly: &mut Assembly,
        agent: AgentId,
        device: &str,
        index: u64,
    ) -> Result<Load, GridError> {
        let mut value = |quantity| value_at_start(assembly, device, quantity);
        let nominal_kw = value("nominal_kw")? * value("multiplier")?;
        let (served, phases) = (value("served")?, value("phases")?);
        if value("shaped")? > 0.0 && self.base.is_none() {
            return Err(GridError::Refused(format!(
                "`{device}` follows a shape or profile, which its set-points would replace; give \
                 the customers' uncontrolled demand as `base`, leave this bus out of `customers`, \
                 or set `grid.shapes = \"none\"`"
            )));
        }
        let supply = assembly.point(agent, device, "served")?;
        for fewer in 0..phases as u32 {
            assembly.watch(supply, (f64::from(fewer) + 0.5) / phases, index)?;
        }
        let kw = assembly.point(agent, device, "kw")?;
        for point in [kw, assembly.point(agent, device, "curtailment")?] {
            assembly.watch_sets(point, customer::ANY_SET_POINT);
        }
        Ok(Load { kw, nominal_kw, served })
    }
}

/// Adds the ratios to the members' sums.
fn summarise(members: &[(&str, &MetricValues)]) -> MetricValues {
    let mut metrics = combine_metrics(members, DEMAND_RESPONSE);
    let ratio = |part: &str, whole: &str| {
        let (part, whole) = (metrics.get(part)?.as_f64()?, metrics.get(whole)?.as_f64()?);
        (whole > 0.0).then(|| 100.0 * part / whole)
    };
    let saving = ratio("cost", "cost_without_control").map(|share| 100.0 - share);
    let gap = ratio("gap_kwh", "planned_kwh");
    metrics.extend([("saving_percent".into(), saving.into()), ("gap_percent".into(), gap.into())]);
    metrics
}
