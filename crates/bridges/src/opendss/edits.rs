//! Set-points in OpenDSS's terms.
//!
//! An element that no set-point holds is left to its script. One that is held gets the properties
//! that make it do as it is told, and gets its own back when it is released.

use std::collections::BTreeMap;

use gridloom_grid::circuit::{
    ElementId, GeneratorModel, ReactiveSetting, ShapeKind, ShapeSet, Terminal,
};
use gridloom_grid::{CircuitState, Equipment, Setting, SolveError, Topology};
use gridloom_import::opendss::quoted;

use super::added::{FLAT, reactive};
use super::link::Link;
use super::names::{Names, object};
use super::protocol::Edit;

/// What OpenDSS has to be told of an element. States come first, in the order of this list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    Tap(usize),
    Steps,
    Switches,
    /// Its power, sunlight or voltage.
    Output,
}

impl Aspect {
    pub fn of(setting: Setting) -> Self {
        match setting {
            Setting::Tap { winding, .. } => Self::Tap(winding),
            Setting::CapacitorSteps(_) => Self::Steps,
            Setting::Closed(_) | Setting::Conductor { .. } | Setting::Enabled(_) => Self::Switches,
            _ => Self::Output,
        }
    }
}

/// What an element's output was before its first set-point.
#[derive(Default)]
pub struct Original {
    /// The properties that give it back to its script.
    properties: String,
}

impl Original {
    pub fn ask(
        link: &mut Link,
        equipment: &Equipment,
        names: &Names,
        id: ElementId,
    ) -> Result<Self, SolveError> {
        let (circuit, entry) = (equipment.circuit(), names.entry(id));
        let wanted: &[&str] = match id {
            ElementId::Load(i) if circuit.loads[i].power_factor.is_some() && !entry.is_added => {
                &["kw", "pf", "status"]
            }
            ElementId::Load(_) => &["kw", "kvar", "status"],
            ElementId::Generator(_) => &["kw", "kvar", "maxkvar", "minkvar", "status"],
            ElementId::Storage(_) => &["%charge", "%discharge", "dispmode", "state"],
            _ => &[],
        };
        let question = |property| Ok(format!("? {}", object(&entry.full_name, property)?));
        let questions = wanted.iter().copied().map(question).collect::<Result<_, SolveError>>()?;
        let values = link.commands(questions)?;
        let properties = wanted.iter().zip(&values).map(|(name, value)| format!(" {name}={value}"));
        Ok(Self { properties: properties.collect() })
    }
}

/// Writes the edits of one step.
pub struct Editor<'a> {
    pub equipment: &'a Equipment,
    pub names: &'a Names,
    pub topology: &'a Topology,
    pub shapes: ShapeKind,
    /// The elements whose outputs OpenDSS has been told to hold.
    pub held: &'a BTreeMap<ElementId, bool>,
    pub edits: Vec<Edit>,
}

fn is_supplied(state: &CircuitState, topology: &Topology, id: ElementId) -> bool {
    let element = state.circuit().element(id);
    let Terminal { bus, nodes, .. } = &element.terminals[0];
    state.is_enabled(id)
        && nodes.iter().take(element.phases).any(|&node| topology.energised(*bus, node))
}

/// The taps and banks whose controllers are cut off in any of the topologies. As on the native
/// engine these do nothing, where OpenDSS's would chase a voltage of zero.
pub fn cut_off_controls(
    state: &CircuitState,
    topologies: [&Topology; 2],
) -> Vec<(ElementId, Aspect)> {
    let circuit = state.circuit();
    let taps = circuit.regulators.iter().filter(|it| it.enabled);
    let taps = taps.map(|it| (ElementId::Transformer(it.transformer), Aspect::Tap(it.tap_winding)));
    let banks = circuit.capacitor_controls.iter().filter(|it| it.enabled);
    let all = taps.chain(banks.map(|it| (ElementId::Capacitor(it.capacitor), Aspect::Steps)));
    all.filter(|&(id, _)| topologies.iter().any(|it| !is_supplied(state, it, id))).collect()
}

/// Whether a set-point holds any part of an element's output. For a store, its kW.
pub fn is_held(equipment: &Equipment, id: ElementId) -> bool {
    let set = equipment.set_points(id);
    let holds_more = set.kvar.is_some() || set.curtailment > 0.0 || set.level.is_some();
    set.kw.is_some() || (holds_more && !matches!(id, ElementId::Storage(_)))
}

/// The most kW that a PV system's nameplate and set-points allow.
fn ceiling_kw(equipment: &Equipment, pv: usize) -> f64 {
    let (id, system) = (ElementId::PvSystem(pv), &equipment.circuit().pv_systems[pv]);
    let (set, limit) = (equipment.set_points(id), system.peak_kw * system.output_limit);
    let available_kw = equipment.inverter(id).map_or(0.0, |(_, it)| it.available_kw);
    let free = available_kw.min(limit).min(system.inverter.kva);
    let curtailed = (set.curtailment > 0.0).then_some(free * (1.0 - set.curtailment));
    set.kw.into_iter().chain(curtailed).fold(limit, f64::min).max(0.0)
}

impl Editor<'_> {
    fn edit(&mut self, object: &str, properties: &str) {
        self.edits.push(Edit::Command(format!("edit {object} {properties}")));
    }

    pub fn tap(&mut self, transformer: usize, winding: usize) -> Result<(), SolveError> {
        let circuit = self.equipment.circuit();
        let is_idle = self.equipment.is_overridden(Setting::Tap { transformer, winding })
            || !is_supplied(
                self.equipment.state(),
                self.topology,
                ElementId::Transformer(transformer),
            );
        for it in circuit.regulators.iter().filter(|it| it.enabled) {
            if (it.transformer, it.tap_winding) == (transformer, winding) {
                let state = if is_idle { "enabled=no reset=yes" } else { "enabled=yes" };
                self.edit(&object("regcontrol", &it.name)?, state);
            }
        }
        let ratio = self.equipment.state().transformer(transformer).windings[winding].tap;
        let unit = &self.names.entry(ElementId::Transformer(transformer)).object;
        self.edit(unit, &format!("wdg={} tap={ratio}", winding + 1));
        Ok(())
    }

    /// A controller takes its bank's state whenever it is edited, so it comes last.
    pub fn steps(&mut self, capacitor: usize) -> Result<(), SolveError> {
        let (circuit, id) = (self.equipment.circuit(), ElementId::Capacitor(capacitor));
        let steps = self.equipment.state().capacitor(capacitor).steps.iter();
        let states: Vec<_> = steps.map(|step| if step.closed { "1" } else { "0" }).collect();
        self.edit(&self.names.entry(id).object, &format!("states=[{}]", states.join(" ")));
        let is_idle = self.equipment.is_overridden(Setting::CapacitorSteps(capacitor))
            || !is_supplied(self.equipment.state(), self.topology, id);
        for it in circuit.capacitor_controls.iter().filter(|it| it.enabled) {
            if it.capacitor == capacitor {
                let state = if is_idle { "reset=yes enabled=no" } else { "enabled=yes" };
                self.edit(&object("capcontrol", &it.name)?, state);
            }
        }
        self.switches(id);
        Ok(())
    }

    /// Opens and closes each conductor as the circuit has it. A device that is open is disabled
    /// instead: OpenDSS's loads ignore their switches, and its generators take them the wrong way.
    pub fn switches(&mut self, id: ElementId) {
        if id.is_device() {
            return;
        }
        let (circuit, name) = (self.equipment.circuit(), &self.names.entry(id).object);
        // OpenDSS's controllers tell by its switch whether a bank is out.
        let is_out = matches!(id, ElementId::Capacitor(i)
            if self.equipment.state().capacitor(i).steps.iter().all(|step| !step.closed));
        let element = circuit.element(id);
        for number in 1..=element.terminals.len() {
            for k in 0..element.conductors() {
                let is_open = self.equipment.state().is_open(id, number - 1, k)
                    || (is_out && number == 1 && k < element.phases);
                let verb = if is_open { "open" } else { "close" };
                self.edits.push(Edit::Command(format!("{verb} {name} {number} {}", k + 1)));
            }
        }
    }

    pub fn output(&mut self, id: ElementId, original: &Original) -> Result<(), SolveError> {
        let (equipment, circuit) = (self.equipment, self.equipment.circuit());
        let (name, place) = (&self.names.entry(id).object, self.names.place(id));
        let (was_held, is_held) = (self.held.get(&id) == Some(&true), is_held(equipment, id));
        let demand = equipment.demand(id);
        let (kva, fixed_kvar) = (demand.va * 1e-3, demand.fixed_var * 1e-3);
        if was_held && !is_held && !original.properties.is_empty() {
            self.edit(name, &original.properties);
        }
        match id {
            ElementId::Load(index) if is_held => {
                // OpenDSS applies the years' growth even to a fixed load.
                let growth = circuit.loads[index].growth;
                let kva = if growth == 0.0 { kva } else { kva / growth };
                let kvar = if circuit.loads[index].keeps_kvar() { fixed_kvar } else { kva.im };
                self.edits.push(Edit::Load(place, kva.re, kvar));
            }
            ElementId::Generator(index) if is_held => {
                let keeps_kvar = matches!(
                    circuit.generators[index].model,
                    GeneratorModel::FixedReactivePower | GeneratorModel::FixedReactance
                );
                let (kw, kvar) = (-kva.re, -if keeps_kvar { fixed_kvar } else { kva.im });
                let [least, most] = equipment.var_range(index).map(|var| var * 1e-3);
                let power = format!("kw={kw} kvar={kvar} minkvar={least} maxkvar={most}");
                self.edit(name, &format!("status=fixed {power}"));
            }
            ElementId::PvSystem(index) => self.pv_system(index)?,
            ElementId::Storage(index) => {
                if let Some(kw) = equipment.set_points(id).kw {
                    self.edit(name, &format!("dispmode=external kw={kw}"));
                }
                if let Some(vars) = self.vars(id, circuit.storage[index].inverter.reactive) {
                    self.edit(name, &vars);
                }
            }
            ElementId::Source(index) => self.source(index)?,
            _ => {}
        }
        Ok(())
    }

    /// An inverter's reactive power, unless that is a control's business.
    fn vars(&self, id: ElementId, own: ReactiveSetting) -> Option<String> {
        let mut controls = self.equipment.circuit().inverter_controls.iter();
        let is_ruled = controls.any(|it| it.enabled && it.sets_vars() && it.devices.contains(&id));
        let asked = self.equipment.set_points(id).kvar.map(|kvar| format!("kvar={kvar}"));
        asked.or_else(|| (!is_ruled).then(|| reactive(own)))
    }

    /// The property that gives a device its own shape, or `stand_in`; nothing if it follows none.
    fn shape(&self, own: ShapeSet, stand_in: Option<&str>) -> Result<String, SolveError> {
        let Some(own) = self.equipment.clock.choose(own) else { return Ok(String::new()) };
        let name = quoted(stand_in.unwrap_or(&self.equipment.circuit().shapes[own].name));
        Ok(format!("{}={}", self.shapes, name.map_err(SolveError::Other)?))
    }

    fn pv_system(&mut self, index: usize) -> Result<(), SolveError> {
        let (id, pv) = (ElementId::PvSystem(index), &self.equipment.circuit().pv_systems[index]);
        let sunlight = self.equipment.set_points(id).level;
        let properties = format!(
            "irradiance={} %pmpp={} {} {}",
            sunlight.unwrap_or(pv.irradiance),
            ceiling_kw(self.equipment, index) / pv.peak_kw.max(f64::MIN_POSITIVE) * 100.0,
            self.shape(pv.shapes, sunlight.map(|_| FLAT))?,
            self.vars(id, pv.inverter.reactive).unwrap_or_default(),
        );
        self.edit(&self.names.entry(id).object, &properties);
        Ok(())
    }

    /// A source's shape replaces its `pu`, so a held one gets a shape of one point.
    fn source(&mut self, index: usize) -> Result<(), SolveError> {
        let source = &self.equipment.circuit().sources[index];
        let (asked, stand_in) =
            (self.equipment.set_points(ElementId::Source(index)).level, source_shape(index));
        let pu = asked.unwrap_or(source.per_unit);
        let shape = self.shape(source.shapes, asked.map(|_| &*stand_in))?;
        self.edit(&format!("loadshape.{stand_in}"), &format!("mult=[{pu}]"));
        self.edit(&self.names.entry(ElementId::Source(index)).object, &format!("pu={pu} {shape}"));
        Ok(())
    }
}

/// The name of the shape that holds a source at its set-point.
pub fn source_shape(source: usize) -> String {
    format!("gridloom_source_{source}")
}
