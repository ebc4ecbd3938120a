//! `linecode`: the impedances of a type of line, and what `line` shares with it.

use std::f64::consts::TAU;
use std::sync::Arc;

use circuit::{Ampacity, FailureData, LineConstants, Matrix};

use super::prelude::*;

pub const DEFAULT_AMPACITY: Ampacity =
    Ampacity { normal_a: 400.0, emergency_a: 600.0, is_default: true };

/// Positive- and zero-sequence values for one unit of length.
#[derive(Clone, Copy, PartialEq)]
pub struct Sequences {
    pub z1: Complex64,
    pub z0: Complex64,
    pub c1_nf: f64,
    pub c0_nf: f64,
}

impl Sequences {
    pub const DEFAULT: Self = Self {
        z1: Complex64::new(0.058, 0.1206),
        z0: Complex64::new(0.1784, 0.4047),
        c1_nf: 3.4,
        c0_nf: 1.6,
    };

    pub fn constants(&self, phases: usize, hz: f64) -> LineConstants {
        let susceptance = |nf: f64| Complex64::new(0.0, TAU * hz * nf * 1e-9);
        LineConstants {
            series_ohm: Matrix::from_sequences(phases, self.z1, self.z0),
            shunt_s: Matrix::from_sequences(
                phases,
                susceptance(self.c1_nf),
                susceptance(self.c0_nf),
            ),
        }
    }

    /// As a line of this many phases takes them. One phase has only the positive sequence, as has
    /// any line of a positive-sequence model.
    pub fn for_line(self, phases: usize, model: &Model) -> Self {
        if phases == 1 || model.settings.is_positive_sequence {
            Self { z0: self.z1, c0_nf: self.c1_nf, ..self }
        } else {
            self
        }
    }
}

/// Nanofarads for a susceptance in microsiemens.
pub fn nanofarads(microsiemens: f64, hz: f64) -> f64 {
    microsiemens * 1e3 / (TAU * hz)
}

/// The share of faults that `pctperm` makes permanent.
pub fn permanent_share(percent: &Value<'_>) -> Result<f64> {
    Ok((percent.not_negative()? / 100.0).min(1.0))
}

/// The part of the constants that a matrix property gives.
#[derive(Clone, Copy)]
pub enum Part {
    Resistance,
    Reactance,
    Capacitance { hz: f64 },
}

impl Part {
    pub fn set(self, constants: &mut Arc<LineConstants>, value: &Value<'_>) -> Result {
        let LineConstants { series_ohm: z, shunt_s } = Arc::make_mut(constants);
        let given = value.matrix(z.order())?;
        match self {
            Self::Resistance => {
                *z = Matrix::from_fn(z.order(), |i, j| {
                    Complex64::new(given[(i, j)].re, z[(i, j)].im)
                })
            }
            Self::Reactance => {
                *z = Matrix::from_fn(z.order(), |i, j| {
                    Complex64::new(z[(i, j)].re, given[(i, j)].re)
                })
            }
            Self::Capacitance { hz } => {
                *shunt_s = given.map(|nf| Complex64::new(0.0, TAU * hz * nf.re * 1e-9))
            }
        }
        Ok(())
    }
}

/// The earth's share of each entry of an impedance matrix, which matters only at another frequency.
#[derive(Clone, Copy)]
pub struct EarthReturn {
    pub impedance: Complex64,
    pub ohm_m: f64,
}

impl EarthReturn {
    pub const DEFAULT: Self = Self { impedance: Complex64::new(0.01805, 0.155081), ohm_m: 100.0 };

    /// The factor before the logarithm in Carson's earth reactance.
    pub fn reactance_factor(&self, hz: f64) -> f64 {
        self.impedance.im / libm::log(658.5 * (self.ohm_m / hz).sqrt())
    }
}

#[derive(Clone)]
pub struct LineCode {
    pub sequences: Sequences,
    /// Whether `constants` follow from `sequences`, and not from matrices.
    pub by_sequences: bool,
    pub constants: Arc<LineConstants>,
    pub unit_m: Option<f64>,
    pub base_hz: f64,
    pub earth: EarthReturn,
    pub normal_a: Option<f64>,
    pub emergency_a: Option<f64>,
    /// Its rate is for one unit of length.
    pub failures: FailureData,
    /// The conductor that `kron` eliminates.
    neutral: Option<usize>,
}

impl LineCode {
    pub fn phases(&self) -> usize {
        self.constants.series_ohm.order()
    }

    fn sequences(&mut self) -> &mut Sequences {
        self.by_sequences = true;
        &mut self.sequences
    }

    fn set_phases(&mut self, phases: usize) {
        if phases != self.phases() {
            self.constants = Arc::new(self.sequences.constants(phases, self.base_hz));
            self.neutral = Some(phases - 1);
        }
        self.by_sequences = true;
    }

    fn set_matrix(&mut self, part: Part, value: &Value<'_>) -> Result {
        self.by_sequences = false;
        part.set(&mut self.constants, value)
    }

    fn eliminate_neutral(&mut self) -> Result {
        let Some(neutral) = self.neutral.filter(|_| !self.by_sequences) else { return Ok(()) };
        ensure!(self.phases() > 1 && neutral < self.phases(), "there is no neutral to eliminate");
        let LineConstants { series_ohm, shunt_s } = Arc::make_mut(&mut self.constants);
        series_ohm.eliminate(neutral);
        (*series_ohm, *shunt_s) = (series_ohm.without(neutral), shunt_s.without(neutral));
        self.neutral = None;
        Ok(())
    }
}

impl Class for LineCode {
    const NAME: &'static str = "linecode";
    const IS_DATA: bool = true;

    fn new(model: &Model) -> Self {
        let base_hz = model.settings.base_hz;
        Self {
            sequences: Sequences::DEFAULT,
            by_sequences: true,
            constants: Arc::new(Sequences::DEFAULT.constants(3, base_hz)),
            unit_m: None,
            base_hz,
            earth: EarthReturn::DEFAULT,
            normal_a: None,
            emergency_a: None,
            failures: FailureData::default(),
            neutral: Some(2),
        }
    }

    fn properties() -> Table<Setter<Self>> {
        table! { for Setter<Self>, |c, v|
            "nphases" does(c.set_phases(v.phases()?)),
            "r1" does(c.sequences().z1.re = v.number()?),
            "x1" does(c.sequences().z1.im = v.number()?),
            "r0" does(c.sequences().z0.re = v.number()?),
            "x0" does(c.sequences().z0.im = v.number()?),
            "c1" does(c.sequences().c1_nf = v.number()?),
            // Alone among the sequence values, this does not displace matrices.
            "c0" does(c.sequences.c0_nf = v.number()?),
            "units" does(c.unit_m = v.unit()?),
            "rmatrix" does(c.set_matrix(Part::Resistance, v)?),
            "xmatrix" does(c.set_matrix(Part::Reactance, v)?),
            "cmatrix" does(c.set_matrix(Part::Capacitance { hz: c.base_hz }, v)?),
            "basefreq" does(c.base_hz = v.positive()?),
            "normamps" does(c.normal_a = Some(v.number()?)),
            "emergamps" does(c.emergency_a = Some(v.number()?)),
            "faultrate" does(c.failures.per_year = Some(v.not_negative()?)),
            "pctperm" does(c.failures.permanent = Some(permanent_share(v)?)),
            "repair" does(c.failures.repair_h = Some(v.not_negative()?)),
            "kron" does(if v.yes() { c.eliminate_neutral()? }),
            "rg" does(c.earth.impedance.re = v.number()?),
            "xg" does(c.earth.impedance.im = v.number()?),
            "rho" does(c.earth.ohm_m = v.positive()?),
            "neutral" does(c.neutral = v.count(0..=limits::PHASES)?.checked_sub(1)),
            "b1" does(c.sequences().c1_nf = nanofarads(v.number()?, c.base_hz)),
            "b0" does(c.sequences().c0_nf = nanofarads(v.number()?, c.base_hz)),
            "seasons ratings linetype" harmless,
        }
    }

    fn like(&mut self, other: Self) {
        *self = Self { by_sequences: self.by_sequences, unit_m: self.unit_m, ..other };
    }

    fn finish(&mut self, _: &mut Model) -> Result {
        if self.by_sequences {
            self.constants = Arc::new(self.sequences.constants(self.phases(), self.base_hz));
        }
        Ok(())
    }
}
