//! A circuit as plain data in physical units, whatever format it came from.
//!
//! Elements refer to each other by position in the circuit's lists. Names are in lower case.
//! Its taps, capacitor steps, stored energy and open conductors are those that it starts with. A run
//! never changes it, and keeps the present ones in a [`CircuitState`](crate::CircuitState).

mod admittance;
mod controls;
mod devices;
mod dynamic_unit;
mod earth;
mod element;
mod fault_data;
mod geometry;
mod induction_motor;
mod inverter_control;
mod matrix;
mod passive;
mod per_element;
mod protection;
mod sequences;
mod shapes;
mod shared;
mod sources;
mod transformer;

use std::collections::BTreeMap;
use std::sync::Arc;

use gridloom_core::grid::SolveError;

pub use admittance::Passive;
pub use controls::*;
pub use devices::*;
pub(crate) use dynamic_unit::DynamicUnit;
pub use earth::{Earth, EarthModel};
pub use element::*;
pub use fault_data::*;
pub use geometry::*;
pub use induction_motor::{Cage, InductionMotor};
pub use inverter_control::*;
pub(crate) use matrix::invert;
pub use matrix::{Matrix, Singular};
pub use passive::*;
pub(crate) use per_element::PerElement;
pub use protection::*;
pub use sequences::*;
pub use shapes::*;
pub use shared::Shared;
pub use sources::*;
pub use transformer::*;

pub(crate) const SQRT_3: f64 = 1.732_050_807_568_877_2;

/// The name of a bus or an element, without its class.
pub type Name = Arc<str>;

/// A place where conductors meet. Its nodes are those that enabled elements connect to.
#[derive(Clone, Debug, PartialEq)]
pub struct Bus {
    /// Its name.
    pub name: Name,
    /// The line-to-neutral voltage that is 1 per unit, if the input gives one.
    pub base_kv: Option<f64>,
    /// Its node numbers in order of first use, earth (0) excluded. Empty if only disabled elements name the bus.
    pub nodes: Nodes,
    /// Where to draw it, as x and y.
    pub position: Option<[f64; 2]>,
    /// What the input would have to add for an unbalanced current to flow here, if anything. Until
    /// then the zero and the negative sequence are placeholders, which no result may depend on.
    pub missing_sequence_data: Option<Arc<str>>,
}

/// Settings that apply to the whole circuit.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The system frequency. Every impedance in the circuit is already at this frequency.
    pub frequency_hz: f64,
    /// Scales every load whose status allows it.
    pub load_multiplier: f64,
    /// Scales every generator that is not fixed.
    pub generation_multiplier: f64,
    /// The circuit's own growth since the first year, which scales the load level.
    pub growth: f64,
    /// The shapes of the load level, by which stores may be dispatched.
    pub load_level_shapes: ShapeSet,
    /// The phases that each element's power stands for: 3 in a positive-sequence model, else 1.
    pub power_scale: f64,
    /// The script's time step, on which an inverter's [`RateLimit`] depends even in a snapshot.
    pub script_step_s: f64,
    /// The price that price-dispatched generators and storage compare with their triggers.
    pub price: f64,
    /// Whether controllers act in a snapshot.
    pub controls_enabled: bool,
    /// Whether the input turns them off altogether, and does not only give them their delays.
    pub controls_are_off: bool,
    /// Whether the input states each bus's nominal voltage, so that no base needs checking.
    pub bases_are_nominal: bool,
    /// How generators take over from the source, if they do.
    pub distributed_slack: Option<DistributedSlack>,
}

/// The source and the generators that hold their voltage share, by weight, the active power that
/// their schedules leave unbalanced.
#[derive(Clone, Debug, PartialEq)]
pub struct DistributedSlack {
    /// The source's schedule.
    pub source_kw: f64,
    /// The source's weight.
    pub source_weight: f64,
    /// Each generator's weight. Those beyond the end have none.
    pub generator_weights: Arc<[f64]>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            frequency_hz: 60.0,
            load_multiplier: 1.0,
            generation_multiplier: 1.0,
            growth: 1.0,
            load_level_shapes: ShapeSet::default(),
            power_scale: 1.0,
            script_step_s: 0.001,
            price: 25.0,
            controls_enabled: true,
            controls_are_off: false,
            bases_are_nominal: false,
            distributed_slack: None,
        }
    }
}

/// A feeder or a meshed network. Each list is in order of definition.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "each list is described by its element's type")]
pub struct Circuit {
    pub name: Name,
    pub options: Options,
    pub buses: Shared<Bus>,
    pub sources: Shared<Source>,
    pub current_sources: Shared<CurrentSource>,
    pub lines: Shared<Line>,
    pub transformers: Shared<Transformer>,
    pub capacitors: Shared<Capacitor>,
    pub reactors: Shared<Reactor>,
    pub faults: Shared<ShortCircuit>,
    pub loads: Shared<Load>,
    pub generators: Shared<Generator>,
    pub pv_systems: Shared<PvSystem>,
    pub storage: Shared<Storage>,
    pub regulators: Shared<Regulator>,
    pub capacitor_controls: Shared<CapacitorControl>,
    pub inverter_controls: Shared<InverterControl>,
    pub storage_controls: Shared<StorageControl>,
    pub generator_dispatchers: Shared<GeneratorDispatcher>,
    pub switch_controls: Shared<SwitchControl>,
    pub protection: Shared<ProtectiveDevice>,
    pub shapes: Shared<Shape>,
    pub curves: Shared<Curve>,
    pub infeeds: Arc<BTreeMap<ElementId, Infeed>>,
    /// By the index of the line.
    pub failure_data: Arc<BTreeMap<usize, FailureData>>,
    /// By the index of the load.
    pub motors: Arc<BTreeMap<usize, InductionMotor>>,
}

impl Circuit {
    /// The name, terminals and switch state of any element.
    pub fn element(&self, id: ElementId) -> &Element {
        match id {
            ElementId::Source(i) => &self.sources[i].element,
            ElementId::CurrentSource(i) => &self.current_sources[i].element,
            ElementId::Line(i) => &self.lines[i].element,
            ElementId::Transformer(i) => &self.transformers[i].element,
            ElementId::Capacitor(i) => &self.capacitors[i].element,
            ElementId::Reactor(i) => &self.reactors[i].element,
            ElementId::Fault(i) => &self.faults[i].element,
            ElementId::Load(i) => &self.loads[i].element,
            ElementId::Generator(i) => &self.generators[i].element,
            ElementId::PvSystem(i) => &self.pv_systems[i].element,
            ElementId::Storage(i) => &self.storage[i].element,
        }
    }

    /// As [`Circuit::element`], for changing it.
    pub fn element_mut(&mut self, id: ElementId) -> &mut Element {
        match id {
            ElementId::Source(i) => &mut self.sources[i].element,
            ElementId::CurrentSource(i) => &mut self.current_sources[i].element,
            ElementId::Line(i) => &mut self.lines[i].element,
            ElementId::Transformer(i) => &mut self.transformers[i].element,
            ElementId::Capacitor(i) => &mut self.capacitors[i].element,
            ElementId::Reactor(i) => &mut self.reactors[i].element,
            ElementId::Fault(i) => &mut self.faults[i].element,
            ElementId::Load(i) => &mut self.loads[i].element,
            ElementId::Generator(i) => &mut self.generators[i].element,
            ElementId::PvSystem(i) => &mut self.pv_systems[i].element,
            ElementId::Storage(i) => &mut self.storage[i].element,
        }
    }

    /// The element's admittance model, unless it is a current source, a load or a generating device.
    pub fn passive(&self, id: ElementId) -> Option<&dyn Passive> {
        match id {
            ElementId::Source(i) => Some(&self.sources[i]),
            ElementId::Line(i) => Some(&self.lines[i]),
            ElementId::Transformer(i) => Some(&self.transformers[i]),
            ElementId::Capacitor(i) => Some(&self.capacitors[i]),
            ElementId::Reactor(i) => Some(&self.reactors[i]),
            ElementId::Fault(i) => Some(&self.faults[i]),
            _ => None,
        }
    }

    /// Every element that has terminals, enabled or not.
    pub fn element_ids(&self) -> impl Iterator<Item = ElementId> + use<> {
        type Kind = (usize, fn(usize) -> ElementId);
        let kinds: [Kind; 11] = [
            (self.sources.len(), ElementId::Source),
            (self.current_sources.len(), ElementId::CurrentSource),
            (self.lines.len(), ElementId::Line),
            (self.transformers.len(), ElementId::Transformer),
            (self.capacitors.len(), ElementId::Capacitor),
            (self.reactors.len(), ElementId::Reactor),
            (self.faults.len(), ElementId::Fault),
            (self.loads.len(), ElementId::Load),
            (self.generators.len(), ElementId::Generator),
            (self.pv_systems.len(), ElementId::PvSystem),
            (self.storage.len(), ElementId::Storage),
        ];
        kinds.into_iter().flat_map(|(count, id)| (0..count).map(id))
    }

    /// An element's name with its class, such as `load.671`.
    pub fn full_name(&self, id: ElementId) -> String {
        format!("{}.{}", id.class(), self.element(id).name)
    }

    /// Adds to each bus's [`Bus::nodes`] those that enabled elements use and it does not list yet.
    pub fn list_nodes(&mut self) {
        for id in self.element_ids() {
            for index in 0..self.element(id).terminals.len() {
                let (element, buses) = (self.element(id), &self.buses);
                let Terminal { bus, nodes, .. } = &element.terminals[index];
                let is_new = |node: &u16| *node != 0 && !buses[*bus].nodes.contains(node);
                // The list of buses stays shared unless one gains a node.
                if element.enabled && nodes.iter().any(is_new) {
                    let (bus, nodes) = (*bus, nodes.clone());
                    self.buses[bus].add_nodes(&nodes);
                }
            }
        }
    }

    /// The error for an element whose data, or a value asked of it, cannot be used.
    pub fn unusable(&self, id: ElementId, problem: &str) -> SolveError {
        SolveError::Unusable { element: self.full_name(id), problem: problem.to_owned() }
    }
}

impl Bus {
    /// A bus with no nodes, base voltage or position yet.
    pub fn new(name: impl Into<Name>) -> Self {
        Self {
            name: name.into(),
            base_kv: None,
            nodes: Nodes::new(),
            position: None,
            missing_sequence_data: None,
        }
    }

    /// Refuses an unbalanced current if the input lacks the data for it.
    pub fn check_unbalance(&self) -> Result<(), String> {
        let Some(missing) = &self.missing_sequence_data else { return Ok(()) };
        Err(format!(
            "this unbalances the grid at bus `{}`, and the feeder lacks the zero-sequence data for \
             that; {missing}",
            self.name
        ))
    }

    /// Lists those of `nodes` that are new, earth excluded.
    pub fn add_nodes(&mut self, nodes: &[u16]) {
        for &node in nodes {
            if node != 0 && !self.nodes.contains(&node) {
                self.nodes.push(node);
            }
        }
    }
}
