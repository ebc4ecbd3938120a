//! What only faults need: where one lies, what feeds it, and how often a line has one.

use std::sync::Arc;

use gridloom_core::grid::SolveError;
use num_complex::Complex64;
use smallvec::SmallVec;

use super::{Circuit, ElementId, Generator, Matrix, Nodes, SQRT_3};

/// The way that a short circuit's current takes.
#[derive(Clone, Debug, PartialEq)]
pub enum FaultPath {
    /// One of the circuit's own `faults`.
    Element(usize),
    /// At some nodes of a bus.
    #[expect(missing_docs, reason = "they are described above")]
    Bus { bus: usize, nodes: Nodes, arc: FaultArc },
    /// At some conductors of a line, counted from 0, and a share of its length from its first terminal.
    #[expect(missing_docs, reason = "they are described above")]
    Line { line: usize, position: f64, conductors: SmallVec<[usize; 4]>, arc: FaultArc },
}

/// What joins the conductors of a short circuit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FaultArc {
    /// Whether each conductor goes to earth. Otherwise each goes to every other.
    pub is_earthed: bool,
    /// The resistance of each of those branches.
    pub ohm: f64,
}

/// A smaller resistance would lose the current to rounding, and change no real one.
const LEAST_OHM: f64 = 1e-6;

impl FaultArc {
    /// A resistance of zero becomes a negligible one.
    pub fn new(is_earthed: bool, ohm: f64) -> Self {
        Self { is_earthed, ohm: ohm.max(LEAST_OHM) }
    }

    /// Its nodal admittance over so many conductors.
    pub fn admittance(self, conductors: usize) -> Matrix {
        let siemens = Complex64::from(1.0 / self.ohm);
        if self.is_earthed {
            Matrix::balanced(conductors, siemens, Complex64::ZERO)
        } else {
            Matrix::balanced(conductors, siemens * (conductors - 1) as f64, -siemens)
        }
    }
}

impl FaultPath {
    /// Its conductors, by their nodes' numbers at the bus or at the element's first terminal.
    pub fn nodes(&self, circuit: &Circuit) -> Nodes {
        match self {
            Self::Element(index) => circuit.faults[*index].element.terminals[0].nodes.clone(),
            Self::Bus { nodes, .. } => nodes.clone(),
            Self::Line { line, conductors, .. } => {
                let nodes = &circuit.lines[*line].element.terminals[0].nodes;
                conductors.iter().map(|&k| nodes[k]).collect()
            }
        }
    }

    /// Its bus, or that of its element's first terminal.
    pub fn bus(&self, circuit: &Circuit) -> usize {
        match *self {
            Self::Element(index) => circuit.faults[index].element.terminals[0].bus,
            Self::Bus { bus, .. } => bus,
            Self::Line { line, .. } => circuit.lines[line].element.terminals[0].bus,
        }
    }

    /// The line that it lies on.
    pub fn line(&self) -> Option<ElementId> {
        if let Self::Line { line, .. } = *self { Some(ElementId::Line(line)) } else { None }
    }
}

/// How a source or a unit feeds a short circuit, where its power-flow model does not tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Infeed {
    /// As the voltages that it had before the fault, behind this primitive admittance.
    Subtransient(Matrix),
    /// As an inverter, with at most so many times the current that it gives at nameplate voltage.
    Limited(f64),
    /// The input does not say. This is what it would have to add.
    Unknown(Arc<str>),
}

impl Infeed {
    /// Inverters give 1.1 to 1.5 times their current.
    pub const INVERTER: Infeed = Infeed::Limited(1.2);

    /// A machine's subtransient reactance where none is given, in per unit. It is OpenDSS's.
    pub const USUAL_REACTANCE_PU: f64 = 0.2;

    /// A synchronous machine. Its resistance is that of IEC 60909 for one of over 1 kV and below 100 MVA.
    pub fn synchronous(generator: &Generator, reactance_pu: f64) -> Self {
        let Generator { element, connection, kv, kva, .. } = generator;
        if !(*kva > 0.0 && reactance_pu > 0.0) {
            return Self::Unknown("give it a rating and a subtransient reactance above 0".into());
        }
        let volts = if element.phases == 3 {
            kv * 1e3 / SQRT_3
        } else {
            connection.phase_volts(*kv, element.phases)
        };
        let base_ohm = volts * volts * element.phases as f64 / (kva * 1e3);
        let ohm = Complex64::new(0.07, 1.0) * reactance_pu * base_ohm;
        Self::machine(element.phases, element.conductors(), ohm)
    }

    /// A machine with this impedance in each phase. With three phases its star point is not earthed.
    pub fn machine(phases: usize, conductors: usize, ohm: Complex64) -> Self {
        let mut y = Matrix::zeros(conductors);
        if phases == 3 {
            [(0, 1), (1, 2), (2, 0)].iter().for_each(|&(a, b)| y.add_branch(a, b, ohm.inv() / 3.0));
        } else {
            (0..phases).for_each(|phase| y.add_branch(phase, conductors - 1, ohm.inv()));
        }
        Self::Subtransient(y)
    }
}

/// How often a line fails, as far as the input states it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FailureData {
    /// Faults in a year, over its whole length.
    pub per_year: Option<f64>,
    /// Whether that is stated for this line, and not for its type.
    pub has_own_rate: bool,
    /// The share of them that last until they are repaired.
    pub permanent: Option<f64>,
    /// The mean time to repair one.
    pub repair_h: Option<f64>,
}

impl Circuit {
    /// Refuses a short circuit if the input does not say how a source would feed it.
    pub fn check_sources(&self) -> Result<(), SolveError> {
        for id in
            (0..self.sources.len()).map(ElementId::Source).filter(|&id| self.element(id).enabled)
        {
            if let Some(Infeed::Unknown(missing)) = self.infeed(id) {
                return Err(self.unusable(id, &format!("cannot feed a short circuit: {missing}")));
            }
        }
        Ok(())
    }

    /// How an element feeds a short circuit, if not by its power-flow model.
    pub fn infeed(&self, id: ElementId) -> Option<&Infeed> {
        self.infeeds.get(&id)
    }
}
