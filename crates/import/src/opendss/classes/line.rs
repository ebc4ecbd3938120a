//! `line`: its impedances come from a code, its own values, a geometry or a spacing.

use std::sync::Arc;

use circuit::{Ampacity, EarthModel, LineConstants};

use super::conductor::{CnData, TsData, WireData};
use super::geometry::{LineGeometry, LineSpacing, SpacedLine};
use super::line_code::{
    DEFAULT_AMPACITY, EarthReturn, LineCode, Part, Sequences, nanofarads, permanent_share,
};
use super::negligible::raised;
use super::prelude::*;

pub const EARTH_MODELS: Keywords<EarthModel> = Keywords::by_initial(&[
    ("carson", EarthModel::Carson),
    ("fullcarson", EarthModel::FullCarson),
    ("deri", EarthModel::Deri),
])
.or(EarthModel::Carson);

const KFT_M: f64 = 304.8;

/// Where the impedances came from last.
#[derive(Clone)]
enum Basis {
    Own,
    Code { unit_m: Option<f64> },
    Geometry(usize),
    Spacing(Box<SpacedLine>),
}

#[derive(Clone)]
pub struct Line {
    wiring: Wiring,
    /// What OpenDSS rates it at unless the script does.
    default_ampacity: Ampacity,
    basis: Basis,
    sequences: Sequences,
    /// The matrices at the base frequency. Unset while they follow from `sequences`.
    constants: Option<Arc<LineConstants>>,
    /// Whether `sequences` will replace the matrices when the circuit is next built.
    sequences_changed: bool,
    /// What `sequences` were before that change.
    earlier_sequences: Sequences,
    by_sequences: bool,
    capacitance_is_set: bool,
    length: f64,
    unit_m: Option<f64>,
    /// Units of length in the unit of the impedances.
    lengths_per_unit: f64,
    is_switch: bool,
    earth: EarthReturn,
    earth_factor: f64,
    earth_model: EarthModel,
    resistivity_is_set: bool,
    /// The constants and metres from a geometry or a spacing, which OpenDSS works out only once.
    laid_out: Option<(Arc<LineConstants>, f64)>,
    /// Whether its geometry was worked out for another line's earth.
    has_other_earth: bool,
    /// Whether an impedance has come after the last `units`.
    unit_is_forgotten: bool,
    /// Its rate is for one unit of length.
    failures: circuit::FailureData,
    /// Those of its code, with the code's unit of length in metres.
    code_failures: (circuit::FailureData, Option<f64>),
}

/// How many of the second unit make the first; 1 unless both are named.
fn conversion(from_m: Option<f64>, to_m: Option<f64>) -> f64 {
    from_m.zip(to_m).map_or(1.0, |(from, to)| from / to)
}

impl Line {
    fn set_basis(&mut self, basis: Basis) {
        (self.basis, self.laid_out) = (basis, None);
    }

    /// An impedance set on the line itself forgets an earlier `units`.
    fn use_own_values(&mut self) {
        self.set_basis(Basis::Own);
        self.unit_is_forgotten |= self.unit_m.is_some();
        (self.unit_m, self.lengths_per_unit) = (None, 1.0);
    }

    /// The matrices keep their old values until the next build, and `like=` copies those.
    fn mark_sequences_changed(&mut self) {
        if !std::mem::replace(&mut self.sequences_changed, true) {
            self.earlier_sequences = self.sequences;
        }
    }

    fn sequences(&mut self) -> &mut Sequences {
        self.use_own_values();
        self.mark_sequences_changed();
        self.by_sequences = true;
        &mut self.sequences
    }

    fn capacitances(&mut self) -> &mut Sequences {
        self.capacitance_is_set = true;
        self.sequences()
    }

    fn follow_sequences(&mut self, model: &Model) {
        self.sequences = self.sequences.for_line(self.wiring.phases, model);
        (self.constants, self.sequences_changed) = (None, false);
    }

    fn constants(&mut self) -> &mut Arc<LineConstants> {
        let sequences =
            if self.sequences_changed { &self.earlier_sequences } else { &self.sequences };
        self.constants.get_or_insert_with(|| {
            sequences.constants(self.wiring.phases, self.wiring.base_hz).into()
        })
    }

    fn set_matrix(&mut self, part: Part, value: &Value<'_>) -> Result {
        self.capacitance_is_set |= matches!(part, Part::Capacitance { .. });
        self.by_sequences = false;
        self.use_own_values();
        part.set(self.constants(), value)
    }

    fn set_phases(&mut self, phases: usize, model: &Model) -> Result {
        if phases != self.wiring.phases {
            ensure!(
                self.by_sequences,
                "its matrices or geometry already fix the phases at {}",
                self.wiring.phases
            );
            self.wiring.set_phases(phases);
            self.follow_sequences(model);
        }
        Ok(())
    }

    fn set_unit(&mut self, unit_m: Option<f64>) {
        self.lengths_per_unit = match self.basis {
            Basis::Code { unit_m: code_m } => conversion(code_m, unit_m),
            _ => self.lengths_per_unit * conversion(self.unit_m, unit_m),
        };
        self.unit_m = unit_m;
    }

    fn warn_if_laid_out(&self, model: &Model) {
        if self.laid_out.is_some() {
            model.warn("OpenDSS keeps the length that a line with a geometry or a spacing had at the first solve; set it before, or name the geometry again");
        }
    }

    fn set_ampacity(&mut self, ampacity: Ampacity) {
        (self.wiring.normal_a, self.wiring.emergency_a) =
            (Some(ampacity.normal_a), Some(ampacity.emergency_a));
    }

    pub fn derate(&mut self, share: f64) {
        self.wiring.normal_a = self.wiring.emergency_a.map(|amps| share * amps);
        self.default_ampacity.normal_a = share * DEFAULT_AMPACITY.emergency_a;
    }

    fn set_earth(&mut self, earth: EarthReturn) {
        (self.earth, self.earth_factor) = (earth, earth.reactance_factor(self.wiring.base_hz));
    }

    fn take_code(&mut self, code: &LineCode, model: &Model) {
        self.set_basis(Basis::Code { unit_m: code.unit_m });
        self.wiring.base_hz = code.base_hz;
        self.wiring.set_phases(code.phases());
        self.set_unit(self.unit_m);
        self.set_earth(code.earth);
        (self.wiring.normal_a, self.wiring.emergency_a) = (code.normal_a, code.emergency_a);
        self.code_failures = (code.failures, code.unit_m);
        self.by_sequences = code.by_sequences;
        if code.by_sequences {
            self.sequences = code.sequences;
            self.follow_sequences(model);
        }
        if !code.by_sequences || self.sequences == code.sequences {
            self.constants = Some(code.constants.clone());
        }
    }

    fn make_switch(&mut self) {
        self.use_own_values();
        self.mark_sequences_changed();
        let ohm = Complex64::new(1.0, 1.0);
        self.sequences = Sequences { z1: ohm, z0: ohm, c1_nf: 1.1, c0_nf: 1.0 };
        self.length = 0.001;
    }

    fn lay_out(&mut self, basis: Basis, phases: usize) {
        self.set_basis(basis);
        self.wiring.set_phases(phases);
        (self.by_sequences, self.sequences_changed) = (false, false);
        // What `like=` would copy of such a line is not its impedance, so leave it none.
        self.constants = Some(Arc::default());
    }

    fn take_geometry(&mut self, value: &mut Value<'_>) -> Result {
        let index = value.index_of::<LineGeometry>()?;
        let geometry = &value.model.library.geometries.items[index];
        ensure!(geometry.kept() > 0, "the geometry has no phases");
        self.lay_out(Basis::Geometry(index), geometry.kept());
        self.set_ampacity(geometry.ampacity);
        self.share_resistivity(value.model);
        Ok(())
    }

    fn take_spacing(&mut self, value: &Value<'_>) -> Result {
        let spaced = SpacedLine::new(value.index_of::<LineSpacing>()?);
        self.lay_out(Basis::Spacing(spaced.into()), value.object::<LineSpacing>()?.phases);
        Ok(())
    }

    fn take_conductors(&mut self, conductors: Vec<Object>, model: &Model) -> Result {
        let Basis::Spacing(spaced) = &mut self.basis else {
            return Err("`spacing` must come first".into());
        };
        let ampacity = spaced.hang(&conductors, model)?;
        self.set_ampacity(ampacity);
        Ok(())
    }

    /// In OpenDSS a line's `rho` goes to its geometry, and so to every line that uses that.
    fn share_resistivity(&self, model: &mut Model) {
        if let (Basis::Geometry(index), true) = (&self.basis, self.resistivity_is_set) {
            model.library.geometries.items[*index].set_resistivity(self.earth.ohm_m);
        }
    }

    /// Works out what OpenDSS leaves until it builds its matrix.
    pub fn settle(&mut self, model: &mut Model) -> Result {
        if self.sequences_changed {
            if !std::mem::replace(&mut self.capacitance_is_set, true) {
                // The default capacitances are for a thousand feet.
                let per_kft = conversion(Some(KFT_M), self.unit_m);
                self.sequences.c1_nf /= per_kft;
                self.sequences.c0_nf /= per_kft;
            }
            self.follow_sequences(model);
        }
        let ohm_m = self.resistivity_is_set.then_some(self.earth.ohm_m);
        let constants = match &self.basis {
            Basis::Own | Basis::Code { .. } => {
                self.constants();
                return Ok(());
            }
            _ if self.laid_out.is_some() => return Ok(()),
            Basis::Geometry(index) => {
                let (constants, earth) = LineGeometry::constants(*index, self.earth_model, model)?;
                let own_ohm_m = ohm_m.unwrap_or(EarthReturn::DEFAULT.ohm_m);
                self.has_other_earth = (earth.model, earth.ohm_m) != (self.earth_model, own_ohm_m);
                constants
            }
            Basis::Spacing(spaced) => spaced.constants(self.earth_model, ohm_m, model)?,
        };
        model.last_earth_model = self.earth_model;
        self.laid_out = Some((constants, self.length * self.unit_m.unwrap_or(1.0)));
        Ok(())
    }

    /// Reactance grows with frequency, and so does the earth's resistance while its depth shrinks.
    fn at_frequency(&self, constants: &Arc<LineConstants>, hz: f64) -> Arc<LineConstants> {
        let ratio = hz / self.wiring.base_hz;
        if ratio == 1.0 {
            return constants.clone();
        }
        let more_r = self.earth.impedance.re * (ratio - 1.0);
        let less_x = if self.earth.impedance.im == 0.0 {
            0.0
        } else {
            self.earth_factor * libm::log(ratio) / 2.0
        };
        Arc::new(LineConstants {
            series_ohm: constants
                .series_ohm
                .map(|z| Complex64::new(z.re + more_r, (z.im - less_x) * ratio)),
            shunt_s: constants.shunt_s.map(|y| y * ratio),
        })
    }

    /// `None` if the script states nothing of how it fails. What it lacks is its code's.
    pub fn failure_data(&self) -> Option<circuit::FailureData> {
        let (own, (code, code_unit_m)) = (self.failures, self.code_failures);
        let code_rate = code.per_year.map(|rate| rate * conversion(self.unit_m, code_unit_m));
        let data = circuit::FailureData {
            per_year: own.per_year.or(code_rate).map(|rate| rate * self.length),
            has_own_rate: own.per_year.is_some(),
            permanent: own.permanent.or(code.permanent),
            repair_h: own.repair_h.or(code.repair_h),
        };
        (data != Default::default()).then_some(data)
    }

    pub fn build(&self, name: Name, model: &Model) -> Result<circuit::Line> {
        let (constants, length, length_m) = match (&self.laid_out, &self.constants) {
            (Some((constants, metres)), _) => (constants.clone(), *metres, Some(*metres)),
            (None, Some(own)) => (
                self.at_frequency(own, model.settings.circuit.frequency_hz),
                self.length / self.lengths_per_unit,
                self.unit_m.map(|unit| unit * self.length),
            ),
            (None, None) => unreachable!("lines are settled before they are built"),
        };
        let phases = self.wiring.phases;
        ensure!(
            constants.series_ohm.order() == phases,
            "it has no impedances for its {phases} phases"
        );
        let base_kv = self.wiring.ends[0].at.bus.and_then(|bus| model.buses.facts[bus].base_kv);
        let constants = match raised(&constants.series_ohm, length, base_kv.unwrap_or(1.0)) {
            Some(series_ohm) => {
                Arc::new(LineConstants { series_ohm, shunt_s: constants.shunt_s.clone() })
            }
            None => constants,
        };
        Ok(circuit::Line {
            element: self.wiring.element(name, model),
            constants,
            length,
            length_m,
            is_switch: self.is_switch,
            ratio: 1.0,
            ampacity: self.wiring.ampacity(self.default_ampacity),
        })
    }
}

impl Class for Line {
    const NAME: &'static str = "line";

    fn new(model: &Model) -> Self {
        Self {
            wiring: Wiring::new(model, 3, 3, 2),
            default_ampacity: DEFAULT_AMPACITY,
            basis: Basis::Own,
            sequences: Sequences::DEFAULT.for_line(3, model),
            constants: None,
            sequences_changed: false,
            earlier_sequences: Sequences::DEFAULT,
            by_sequences: true,
            capacitance_is_set: false,
            length: 1.0,
            unit_m: None,
            lengths_per_unit: 1.0,
            is_switch: false,
            earth: EarthReturn::DEFAULT,
            earth_factor: EarthReturn::DEFAULT.reactance_factor(model.settings.base_hz),
            earth_model: model.settings.earth_model,
            resistivity_is_set: false,
            laid_out: None,
            has_other_earth: false,
            unit_is_forgotten: false,
            failures: Default::default(),
            code_failures: Default::default(),
        }
    }

    fn properties() -> Table<Setter<Self>> {
        table! { for Setter<Self>, |l, v| with [wiring::properties()];
            "bus1" shared,
            "bus2" does(l.wiring.ends[1].at = v.bus()?),
            "linecode" does(l.take_code(v.object()?, v.model)),
            "length" does({
                l.length = v.number()?;
                l.warn_if_laid_out(v.model);
            }),
            "phases" does(l.set_phases(v.phases()?, v.model)?),
            "r1" does(l.sequences().z1.re = v.number()?),
            "x1" does(l.sequences().z1.im = v.number()?),
            "r0" does(l.sequences().z0.re = v.number()?),
            "x0" does(l.sequences().z0.im = v.number()?),
            "c1" does(l.capacitances().c1_nf = v.number()?),
            "c0" does(l.capacitances().c0_nf = v.number()?),
            "rmatrix" does(l.set_matrix(Part::Resistance, v)?),
            "xmatrix" does(l.set_matrix(Part::Reactance, v)?),
            "cmatrix" does(l.set_matrix(Part::Capacitance { hz: l.wiring.base_hz }, v)?),
            "switch" does({
                l.is_switch = v.yes();
                if l.is_switch {
                    l.make_switch();
                }
            }),
            "rg" does(l.earth.impedance.re = v.number()?),
            "xg" does({
                l.earth.impedance.im = v.number()?;
                l.set_earth(l.earth);
            }),
            "rho" does({
                l.set_earth(EarthReturn { ohm_m: v.positive()?, ..l.earth });
                l.resistivity_is_set = true;
                l.share_resistivity(v.model);
            }),
            "geometry" does(l.take_geometry(v)?),
            "units" does({
                l.set_unit(v.unit()?);
                l.unit_is_forgotten = false;
                l.warn_if_laid_out(v.model);
            }),
            "spacing" does(l.take_spacing(v)?),
            "wires" does(l.take_conductors(v.conductors::<WireData>()?, v.model)?),
            "earthmodel" does(l.earth_model = v.keyword(&EARTH_MODELS)?),
            "cncables" does(l.take_conductors(v.conductors::<CnData>()?, v.model)?),
            "tscables" does(l.take_conductors(v.conductors::<TsData>()?, v.model)?),
            "b1" does(l.capacitances().c1_nf = nanofarads(v.number()?, l.wiring.base_hz)),
            "b0" does(l.capacitances().c0_nf = nanofarads(v.number()?, l.wiring.base_hz)),
            "seasons ratings linetype" harmless,
            "normamps emergamps" shared,
            "faultrate" does(l.failures.per_year = Some(v.not_negative()?)),
            "pctperm" does(l.failures.permanent = Some(permanent_share(v)?)),
            "repair" does(l.failures.repair_h = Some(v.not_negative()?)),
            "basefreq enabled" shared,
        }
    }

    fn like(&mut self, mut other: Self) {
        other.constants();
        (self.wiring, self.failures) = (self.wiring.like(&other.wiring), other.failures);
        (self.sequences, self.constants, self.length) =
            (other.sequences, other.constants, other.length);
        (self.by_sequences, self.capacitance_is_set) =
            (other.by_sequences, other.capacitance_is_set);
    }

    fn review(&self, _: &Model, _: &Circuit, warn: Warn<'_>) {
        if self.unit_is_forgotten {
            warn(
                "an impedance or `switch=y` after `units` makes OpenDSS forget the unit; put `units` last",
            );
        }
        if self.has_other_earth && matches!(self.basis, Basis::Geometry(_)) {
            warn(
                "its `rho` or earth model has no effect, since OpenDSS works a geometry out once for all its lines; use a geometry for each",
            );
        }
    }

    fn wiring(&mut self) -> Option<&mut Wiring> {
        Some(&mut self.wiring)
    }
}
