//! The controller's map of the feeder: sections, and the switches between them.

use gridloom_core::Assembly;
use gridloom_core::grid::Device;

use crate::devices::value_at_start;
use crate::sections::{Sections, sections};

pub(super) struct Feeder {
    pub sections: Vec<Section>,
    pub switches: Vec<Joint>,
}

/// What lies between switches.
#[derive(Clone, Default)]
pub(super) struct Section {
    pub buses: Vec<String>,
    pub nominal_kw: f64,
    pub has_source: bool,
    pub switches: Vec<usize>,
}

/// A switch on the map.
pub(super) struct Joint {
    pub name: String,
    pub ends: [usize; 2],
    pub normally_closed: bool,
    pub capacity_kw: f64,
}

/// A section that a walk has reached.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub section: usize,
    /// The switch that led to it, and the index of the step before.
    pub via: Option<(usize, usize)>,
}

impl Feeder {
    /// The feeder as it is when the run begins, which must be radial.
    pub fn survey(run: &mut Assembly, lines: &[Device]) -> Result<Feeder, String> {
        let Sections { devices, of_bus } = sections(run, lines).map_err(|error| error.0)?;
        let mut sections = vec![Section::default(); of_bus.values().max().map_or(0, |n| n + 1)];
        let buses = &run.inventory().map_err(|error| error.0)?.buses;
        for (&bus, &section) in &of_bus {
            sections[section].buses.push(buses[bus].name.clone());
        }
        let mut value =
            |name, quantity| value_at_start(run, name, quantity).map_err(|error| error.0);
        for device in devices.iter().filter(|device| !device.buses.is_empty()) {
            let section = &mut sections[of_bus[&device.buses[0]]];
            section.has_source |= device.class == "vsource";
            if device.class == "load" {
                section.nominal_kw +=
                    value(&device.name, "nominal_kw")? * value(&device.name, "multiplier")?;
            }
        }
        let mut switches = Vec::new();
        for (index, Device { name, buses, .. }) in lines.iter().enumerate() {
            let ends = [of_bus[&buses[0]], of_bus[&buses[1]]];
            ends.iter().for_each(|&end| sections[end].switches.push(index));
            let normally_closed = value(name, "closed")? > 0.5;
            switches.push(Joint {
                name: name.clone(),
                ends,
                normally_closed,
                capacity_kw: f64::INFINITY,
            });
        }
        let feeder = Feeder { sections, switches };
        feeder.check_radial().map(|()| feeder)
    }

    fn check_radial(&self) -> Result<(), String> {
        let tree = self.supplied(|switch| self.switches[switch].normally_closed);
        let live = self.marks(&tree);
        let mut feeds = vec![false; self.switches.len()];
        tree.iter().filter_map(|step| step.via).for_each(|(switch, _)| feeds[switch] = true);
        let mut others = self.switches.iter().zip(feeds).filter(|(_, feeds)| !feeds);
        match others.find(|(joint, _)| joint.normally_closed && live[joint.ends[0]]) {
            None => Ok(()),
            Some((joint, _)) => Err(format!(
                "restoration needs a radial feeder, and `{}` closes a loop",
                joint.name
            )),
        }
    }

    /// The sections that can be reached from `starts` over the switches that `pass`, nearest first.
    pub fn walk(
        &self,
        starts: impl IntoIterator<Item = usize>,
        pass: impl Fn(usize) -> bool,
    ) -> Vec<Step> {
        let mut seen = vec![false; self.sections.len()];
        let mut is_new = |section: usize| !std::mem::replace(&mut seen[section], true);
        let starts = starts.into_iter().filter(|&section| is_new(section));
        let mut steps: Vec<_> = starts.map(|section| Step { section, via: None }).collect();
        let mut next = 0;
        while let Some(&Step { section, .. }) = steps.get(next) {
            for &switch in self.sections[section].switches.iter().filter(|&&switch| pass(switch)) {
                let beyond = self.switches[switch].ends.into_iter().filter(|&end| is_new(end));
                steps.extend(beyond.map(|section| Step { section, via: Some((switch, next)) }));
            }
            next += 1;
        }
        steps
    }

    /// The walk from the sources.
    pub fn supplied(&self, closed: impl Fn(usize) -> bool) -> Vec<Step> {
        self.walk((0..self.sections.len()).filter(|&s| self.sections[s].has_source), closed)
    }

    /// For each section, whether a walk has reached it.
    pub fn marks(&self, steps: &[Step]) -> Vec<bool> {
        let mut marks = vec![false; self.sections.len()];
        steps.iter().for_each(|step| marks[step.section] = true);
        marks
    }

    /// By how much the switches are over their capacities, in all.
    pub fn overload_kw(&self, closed: impl Fn(usize) -> bool) -> f64 {
        let tree = self.supplied(closed);
        let mut fed_kw: Vec<_> = tree.iter().map(|s| self.sections[s.section].nominal_kw).collect();
        let mut overload_kw = 0.0;
        for (index, step) in tree.iter().enumerate().rev() {
            if let Some((switch, before)) = step.via {
                overload_kw += (fed_kw[index] - self.switches[switch].capacity_kw).max(0.0);
                fed_kw[before] += fed_kw[index];
            }
        }
        overload_kw
    }
}
