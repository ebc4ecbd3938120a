//! Where a circuit's switches, taps and capacitor steps stand.

use std::collections::{BTreeMap, BTreeSet};

use crate::circuit::{
    Capacitor, Circuit, DynamicUnit, ElementId, FaultPath, Matrix, Nodes, Passive, PerElement,
    Singular, TerminalId, Transformer,
};

/// A circuit in operation. The circuit itself never changes: its own switches, taps and steps are
/// those of the start, and the present ones are asked of this.
#[derive(Clone)]
pub struct CircuitState {
    circuit: Circuit,
    flags: PerElement<Flags>,
    disabled: BTreeSet<ElementId>,
    /// The open conductors of each terminal that has any.
    open: BTreeMap<TerminalId, u64>,
    /// For each terminal that has broken conductors: those, and the ones that its switch has open.
    broken: BTreeMap<TerminalId, [u64; 2]>,
    /// Those whose taps or steps have moved, as they are now.
    transformers: Vec<Option<Box<Transformer>>>,
    capacitors: Vec<Option<Box<Capacitor>>>,
    /// The nodes of the buses that gained some when an element was enabled.
    nodes: BTreeMap<usize, Nodes>,
    /// Each under a number of the protection's choice.
    short_circuits: BTreeMap<usize, FaultPath>,
    units: Vec<DynamicUnit>,
    converters: Vec<ElementId>,
}

#[derive(Clone, Copy)]
struct Flags {
    enabled: bool,
    /// Whether any of its terminals is in `open`.
    has_open: bool,
}

impl CircuitState {
    /// The state that the circuit starts in.
    pub fn new(mut circuit: Circuit) -> Self {
        circuit.list_nodes();
        let (mut open, mut disabled) = (BTreeMap::new(), BTreeSet::new());
        let flags = PerElement::from_fn(&circuit, |element| {
            let (own, before) = (circuit.element(element), open.len());
            for (terminal, it) in own.terminals.iter().enumerate().filter(|(_, it)| it.open != 0) {
                open.insert(TerminalId { element, terminal }, it.open);
            }
            disabled.extend((!own.enabled).then_some(element));
            Flags { enabled: own.enabled, has_open: open.len() > before }
        });
        let generators = &circuit.generators;
        let converters = (0..generators.len()).filter(|&i| generators[i].dc_partner.is_some());
        Self {
            flags,
            disabled,
            open,
            broken: BTreeMap::new(),
            transformers: vec![None; circuit.transformers.len()],
            capacitors: vec![None; circuit.capacitors.len()],
            nodes: BTreeMap::new(),
            short_circuits: BTreeMap::new(),
            units: Vec::new(),
            converters: converters.map(ElementId::Generator).collect(),
            circuit,
        }
    }

    /// The nameplate data.
    #[inline]
    pub fn circuit(&self) -> &Circuit {
        &self.circuit
    }

    /// A circuit that starts in this state.
    pub fn into_circuit(self) -> Circuit {
        let Self { mut circuit, flags, open, transformers, capacitors, nodes, .. } = self;
        for (index, moved) in transformers.into_iter().enumerate() {
            if let Some(moved) = moved {
                circuit.transformers[index] = *moved;
            }
        }
        for (index, moved) in capacitors.into_iter().enumerate() {
            if let Some(moved) = moved {
                circuit.capacitors[index] = *moved;
            }
        }
        for element in circuit.element_ids() {
            let Flags { enabled, has_open } = flags[element];
            if circuit.element(element).enabled != enabled {
                circuit.element_mut(element).enabled = enabled;
            }
            for terminal in 0..circuit.element(element).terminals.len() {
                let listed = has_open.then(|| open.get(&TerminalId { element, terminal }));
                let mask = listed.flatten().copied().unwrap_or(0);
                if circuit.element(element).terminals[terminal].open != mask {
                    circuit.element_mut(element).terminals[terminal].open = mask;
                }
            }
        }
        for (bus, nodes) in nodes {
            circuit.buses[bus].nodes = nodes;
        }
        circuit
    }

    /// Whether an element is in the circuit.
    #[inline]
    pub fn is_enabled(&self, element: ElementId) -> bool {
        self.flags[element].enabled
    }

    /// The elements that are.
    pub fn enabled(&self) -> impl Iterator<Item = ElementId> {
        self.circuit.element_ids().filter(|&id| self.is_enabled(id))
    }

    /// The elements that are not.
    pub fn disabled(&self) -> &BTreeSet<ElementId> {
        &self.disabled
    }

    /// Whether any conductor of any of its terminals is open.
    #[inline]
    pub fn has_open(&self, element: ElementId) -> bool {
        self.flags[element].has_open
    }

    /// Bit `k` is set while the terminal's conductor `k` is open.
    #[inline]
    pub fn open_mask(&self, at: TerminalId) -> u64 {
        if self.has_open(at.element) { self.open.get(&at).copied().unwrap_or(0) } else { 0 }
    }

    /// The same without the conductors that are only broken, which no switch closes.
    #[inline]
    pub(crate) fn switch_mask(&self, at: TerminalId) -> u64 {
        self.broken.get(&at).map_or_else(|| self.open_mask(at), |&[_, switched]| switched)
    }

    /// Whether a conductor of a terminal is open. Both count from 0.
    #[inline]
    pub fn is_open(&self, element: ElementId, terminal: usize, conductor: usize) -> bool {
        self.open_mask(TerminalId { element, terminal }) >> conductor & 1 == 1
    }

    /// The mask of each terminal that has open conductors.
    pub fn open_terminals(&self) -> &BTreeMap<TerminalId, u64> {
        &self.open
    }

    /// Whether a source or a series element is disabled, or has an open conductor.
    pub fn is_out(&self, id: ElementId) -> bool {
        (!self.is_enabled(id) || self.has_open(id))
            && (matches!(id, ElementId::Source(_)) || !self.circuit.element(id).is_at_one_bus())
    }

    /// The short circuits that are on the circuit, whether anything feeds them or not.
    #[inline]
    pub fn short_circuits(&self) -> &BTreeMap<usize, FaultPath> {
        &self.short_circuits
    }

    pub(crate) fn short_circuits_mut(&mut self) -> &mut BTreeMap<usize, FaultPath> {
        &mut self.short_circuits
    }

    /// The generators that are the ends of DC lines.
    #[inline]
    pub(crate) fn converters(&self) -> &[ElementId] {
        &self.converters
    }

    /// A bus's node numbers.
    #[inline]
    pub fn nodes(&self, bus: usize) -> &Nodes {
        self.nodes.get(&bus).unwrap_or_else(|| &self.circuit.buses[bus].nodes)
    }

    /// How many nodes the buses have beyond the circuit's own.
    pub(crate) fn gained_nodes(&self) -> usize {
        self.nodes.iter().map(|(&bus, all)| all.len() - self.circuit.buses[bus].nodes.len()).sum()
    }

    /// The transformers whose taps have ever moved, by index.
    pub(crate) fn moved_transformers(&self) -> impl Iterator<Item = (usize, &Transformer)> {
        self.transformers.iter().enumerate().filter_map(|(i, unit)| Some((i, unit.as_deref()?)))
    }

    /// A transformer with its present taps.
    #[inline]
    pub fn transformer(&self, index: usize) -> &Transformer {
        self.transformers[index].as_deref().unwrap_or_else(|| &self.circuit.transformers[index])
    }

    /// A capacitor bank with its present steps.
    #[inline]
    pub fn capacitor(&self, index: usize) -> &Capacitor {
        self.capacitors[index].as_deref().unwrap_or_else(|| &self.circuit.capacitors[index])
    }

    fn passive(&self, id: ElementId) -> Option<&dyn Passive> {
        match id {
            _ if !self.is_enabled(id) => None,
            ElementId::Transformer(index) => Some(self.transformer(index)),
            ElementId::Capacitor(index) => Some(self.capacitor(index)),
            _ => self.circuit.passive(id),
        }
    }

    /// The primitive admittance of a passive element that is enabled; see [`Passive::admittance`].
    pub fn admittance(&self, id: ElementId) -> Result<Option<Matrix>, Singular> {
        let closed = self.passive(id).map(Passive::closed_admittance).transpose()?;
        closed.map(|y| self.with_open_conductors(id, y)).transpose()
    }

    /// What is left of that when voltage bases are worked out with no load.
    pub fn no_load_admittance(&self, id: ElementId) -> Result<Option<Matrix>, Singular> {
        let closed = self.passive(id).map(Passive::closed_no_load_admittance).transpose()?;
        closed.flatten().map(|y| self.with_open_conductors(id, y)).transpose()
    }

    fn with_open_conductors(&self, id: ElementId, y: Matrix) -> Result<Matrix, Singular> {
        self.circuit
            .element(id)
            .with_open_conductors(y, |terminal, k| self.is_open(id, terminal, k))
    }

    /// Moves a terminal's switch, and tells whether that changed anything.
    pub(crate) fn set_switch_mask(&mut self, at: TerminalId, mask: u64) -> bool {
        let Some([broken, switched]) = self.broken.get_mut(&at) else {
            return self.set_open_mask(at, mask);
        };
        let (open, has_moved) = (*broken | mask, std::mem::replace(switched, mask) != mask);
        self.set_open_mask(at, open);
        has_moved
    }

    /// Breaks or mends a conductor, and tells whether that opened or closed it.
    pub(crate) fn set_broken(&mut self, at: TerminalId, conductor: usize, is_broken: bool) -> bool {
        let [others, switched] = self.broken.remove(&at).unwrap_or([0, self.open_mask(at)]);
        let broken = others & !(1 << conductor) | u64::from(is_broken) << conductor;
        self.broken.extend((broken != 0).then_some((at, [broken, switched])));
        self.set_open_mask(at, broken | switched)
    }

    fn set_open_mask(&mut self, at: TerminalId, mask: u64) -> bool {
        let before = if mask == 0 { self.open.remove(&at) } else { self.open.insert(at, mask) };
        self.flags[at.element].has_open = self.open.range(at.element.terminals()).next().is_some();
        before.unwrap_or(0) != mask
    }

    /// Opens or closes every phase conductor of a terminal, and tells whether any moved.
    pub(crate) fn set_open(&mut self, at: TerminalId, open: bool) -> bool {
        let (mask, phases) = (self.switch_mask(at), self.circuit.element(at.element).phase_mask());
        self.set_switch_mask(at, if open { mask | phases } else { mask & !phases })
    }

    /// Tells whether that changed anything.
    pub(crate) fn set_enabled(&mut self, id: ElementId, enabled: bool) -> bool {
        if std::mem::replace(&mut self.flags[id].enabled, enabled) == enabled {
            return false;
        }
        if enabled {
            self.disabled.remove(&id);
        } else {
            self.disabled.insert(id);
        }
        for terminal in &self.circuit.element(id).terminals {
            let listed = &self.circuit.buses[terminal.bus].nodes;
            for node in terminal.nodes.iter().filter(|&node| *node != 0 && !listed.contains(node)) {
                let nodes = self.nodes.entry(terminal.bus).or_insert_with(|| listed.clone());
                if !nodes.contains(node) {
                    nodes.push(*node);
                }
            }
        }
        true
    }

    /// The devices that are dynamic units, once the dynamics have started.
    pub(crate) fn units(&self) -> &[DynamicUnit] {
        &self.units
    }

    pub(crate) fn is_unit(&self, id: ElementId) -> bool {
        self.units.iter().any(|unit| unit.id == id)
    }

    pub(crate) fn unit_mut(&mut self, id: ElementId) -> Option<&mut DynamicUnit> {
        self.units.iter_mut().find(|unit| unit.id == id)
    }

    pub(crate) fn set_units(&mut self, units: Vec<DynamicUnit>) {
        self.units = units;
    }

    /// For moving its taps.
    pub(crate) fn transformer_mut(&mut self, index: usize) -> &mut Transformer {
        self.transformers[index]
            .get_or_insert_with(|| self.circuit.transformers[index].clone().into())
    }

    /// For switching its steps.
    pub(crate) fn capacitor_mut(&mut self, index: usize) -> &mut Capacitor {
        self.capacitors[index].get_or_insert_with(|| self.circuit.capacitors[index].clone().into())
    }
}
