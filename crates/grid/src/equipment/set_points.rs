//! What can be asked of a device.

use crate::circuit::{ElementId, TerminalId};

/// Something that can be set. Indices are into the circuit's lists; yes and no are 1 and 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    /// What a load draws or a generator gives, at its own power factor unless its kvar is held.
    /// For a PV system, a ceiling. For a store, positive discharges and negative charges.
    Kw(ElementId),
    /// The reactive power that a load draws, or that a generator, PV system or store gives.
    Kvar(ElementId),
    /// The share, from 0 to 1, that a load, generator or PV system holds back of its active power.
    Curtailment(ElementId),
    /// The sunlight on a PV system, in kW/m².
    Irradiance(usize),
    /// A source's open-circuit voltage, in per unit.
    SourcePu(usize),
    /// A winding's tap, in whole steps from the middle of its range, or by the input's own
    /// positions if it numbers them.
    Tap {
        /// The transformer.
        transformer: usize,
        /// Its winding, counted from 0.
        winding: usize,
    },
    /// How many steps of a capacitor bank are in service.
    CapacitorSteps(usize),
    /// Whether an element conducts. Opening opens this terminal's phases. Closing closes those of
    /// every terminal and enables the element, since feeders mark an open tie in all those ways.
    Closed(TerminalId),
    /// Whether one conductor of a line conducts. Opening breaks it at the first terminal, apart from
    /// any switch there, and closing only mends that.
    Conductor {
        /// The line.
        line: usize,
        /// Its conductor, counted from 0.
        conductor: usize,
    },
    /// Whether an element is in the circuit.
    Enabled(ElementId),
}

impl Setting {
    /// The element that it belongs to.
    pub fn element(self) -> ElementId {
        match self {
            Self::Kw(id) | Self::Kvar(id) | Self::Curtailment(id) | Self::Enabled(id) => id,
            Self::Irradiance(pv) => ElementId::PvSystem(pv),
            Self::SourcePu(source) => ElementId::Source(source),
            Self::Tap { transformer, .. } => ElementId::Transformer(transformer),
            Self::CapacitorSteps(capacitor) => ElementId::Capacitor(capacitor),
            Self::Closed(at) => at.element,
            Self::Conductor { line, .. } => ElementId::Line(line),
        }
    }
}

/// A setting that has been set or released.
#[derive(Clone, Copy)]
pub struct Command {
    /// Which.
    pub setting: Setting,
    /// Whether it was released.
    pub is_release: bool,
}

/// What is asked of one device's output. These are read whenever that is worked out.
#[derive(Clone, Copy, Default)]
pub struct SetPoints {
    /// Its active power.
    pub kw: Option<f64>,
    /// Its reactive power.
    pub kvar: Option<f64>,
    /// A source's voltage, or a PV system's irradiance.
    pub level: Option<f64>,
    /// The share of its active power to hold back.
    pub curtailment: f64,
    /// For a grid-forming unit, the count of changes when its kW came under a set-point.
    pub(super) kw_since: u64,
}

impl SetPoints {
    /// Whether its active power is set or curtailed.
    pub(crate) fn limits_kw(&self) -> bool {
        self.kw.is_some() || self.curtailment > 0.0
    }
}

/// What an element goes back to when its taps, steps or switches are released.
#[derive(Default)]
pub struct Overrides {
    /// Each setting that is overridden, with its value before.
    pub before: Vec<(Setting, f64)>,
    /// While any of its switches is: each terminal's open conductors before that, if it had any.
    pub open_before: Vec<u64>,
}
