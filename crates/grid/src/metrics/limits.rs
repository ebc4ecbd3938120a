//! The limit monitor: the worst voltage, unbalance and loading over every node and branch, after every solve.
//!
//! Working out every voltage and current costs more than a solve does. So solved states are set
//! aside, and examined eight at a time, one in each lane of a vector.

mod extremes;
mod lanes;
mod probes;
mod record;

use std::collections::VecDeque;

use gridloom_core::Time;
use smallvec::SmallVec;

pub use extremes::{Connections, ExtremeState};
pub use record::Outside;

use crate::circuit::{Circuit, ElementId};
use crate::options::ControlMode;
use crate::rating::Rating;
use crate::solver::{EARLIER_LAYOUTS, Reals, Solution, zeros};
use crate::state::CircuitState;
use crate::voltage_basis::Phases;
use extremes::Extremes;
use probes::Probes;
use record::LimitRecord;

/// How many states are examined at once.
const LANES: usize = 8;

/// What is monitored. Each is at the index `measure as usize` of an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    LowVoltage,
    HighVoltage,
    Unbalance,
    Loading,
}

impl Measure {
    pub const ALL: [Measure; 4] =
        [Measure::LowVoltage, Measure::HighVoltage, Measure::Unbalance, Measure::Loading];

    #[inline]
    pub fn is_worse(self, value: f64, than: f64) -> bool {
        if self == Measure::LowVoltage { value < than } else { value > than }
    }
}

#[derive(Clone, Copy)]
pub enum Place {
    /// From one node to another, or to earth.
    Span {
        bus: usize,
        nodes: [u16; 2],
    },
    Bus(usize),
    Element(ElementId),
}

/// Each measure's worst value in one state; NaN where nothing that it applies to is energised.
pub type Worst = [f64; 4];

#[derive(Clone, Copy)]
struct Findings {
    values: Worst,
    /// Indices of the probes' places.
    places: [u32; 4],
}

impl Findings {
    #[inline]
    fn with(mut self, Tapped { loading, index }: Tapped) -> Self {
        let own = &mut self.values[Measure::Loading as usize];
        if loading > *own || own.is_nan() {
            (*own, self.places[Measure::Loading as usize]) = (loading, index);
        }
        self
    }
}

/// The most loaded of the transformers that the probes leave out; NaN if there is none.
#[derive(Clone, Copy)]
struct Tapped {
    loading: f64,
    index: u32,
}

impl Tapped {
    #[inline]
    fn find(solution: &dyn Solution, transformers: &[Rating]) -> Self {
        let mut most = Tapped { loading: f64::NAN, index: 0 };
        for (transformer, index) in transformers.iter().zip(0..) {
            let loading = transformer.loading(solution);
            if loading > most.loading || most.loading.is_nan() {
                most = Tapped { loading, index };
            }
        }
        most
    }
}

/// Solved states of one layout that wait to be examined.
struct Batch {
    probes: Probes,
    /// When each began.
    states: Vec<(Time, Tapped)>,
    /// Their phasors, one row after another.
    rows: Reals,
}

impl Batch {
    fn new(probes: Probes) -> Self {
        Batch { states: Vec::with_capacity(LANES), rows: zeros(LANES * probes.width), probes }
    }

    /// Each state's beginning and findings.
    fn examine(&self) -> SmallVec<[(Time, Findings); LANES]> {
        let mut found = SmallVec::new();
        if !self.states.is_empty() {
            let peaks = lanes::examine_rows(&self.probes, &self.rows);
            for (lane, &(from, tapped)) in self.states.iter().enumerate() {
                found.push((from, peaks.findings(lane).with(tapped)));
            }
        }
        found
    }
}

pub struct LimitMonitor {
    /// The rated transformers whose taps may move. Their admittance changes, so they have no probes.
    tapped: Vec<Rating>,
    batch: Batch,
    /// Probes for other layouts, the most recent last: earlier ones, and any that was previewed.
    spare: Vec<Probes>,
    pub most_spare: usize,
    record: LimitRecord,
    /// If they are wanted: each examined state's beginning and values.
    kept: Option<VecDeque<(Time, Worst)>>,
    /// If they are wanted: the states that hold the records.
    extremes: Option<Box<Extremes>>,
    /// A solve that comes within this of the last replaces it.
    pub iteration: Time,
    last_solve: Time,
}

impl LimitMonitor {
    pub fn new(circuit: &Circuit, controls: ControlMode, limits: [f64; 4]) -> Self {
        let mut limits = LimitMonitor {
            tapped: Vec::new(),
            batch: Batch::new(Probes::default()),
            spare: Vec::new(),
            most_spare: EARLIER_LAYOUTS,
            record: LimitRecord::new(limits),
            kept: None,
            extremes: None,
            iteration: Time::ZERO,
            last_solve: Time::ZERO,
        };
        if controls != ControlMode::Off {
            circuit.regulators.iter().for_each(|it| limits.let_tap_move(circuit, it.transformer));
        }
        limits
    }

    pub fn limit(&self, measure: Measure) -> f64 {
        self.record.limits[measure as usize]
    }

    /// To be called before a transformer's tap is set.
    pub fn let_tap_move(&mut self, circuit: &Circuit, transformer: usize) {
        let id = ElementId::Transformer(transformer);
        if self.tapped.iter().all(|it| it.element != id) {
            self.tapped.extend(Rating::stated(circuit, id));
        }
    }

    /// Takes note of a solve. Of several at one instant only the last counts.
    #[inline]
    pub fn observe(
        &mut self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
        now: Time,
    ) {
        let iterates = now - std::mem::replace(&mut self.last_solve, now) <= self.iteration;
        let now = self.batch.states.last().filter(|_| iterates).map_or(now, |last| last.0);
        if self.batch.states.pop_if(|last| last.0 == now).is_some()
            && let Some(kept) = &mut self.kept
        {
            kept.pop_back_if(|last| last.0 == now);
        }
        let fits = self.batch.probes.fit(solution.layout(), &self.tapped);
        if self.batch.states.len() == LANES || !fits {
            let found = self.batch.examine();
            self.record.add(&found, &self.batch.probes, now);
            self.keep(&found);
            if let Some(extremes) = &mut self.extremes {
                extremes.note(&self.record, &self.batch);
                if !fits {
                    extremes.change_layout(&self.batch.probes, state, solution, phases);
                }
            }
            self.batch.states.clear();
        }
        if !fits {
            let probes = self.take_probes(state, solution, phases);
            if probes.width != self.batch.probes.width {
                self.batch.rows = zeros(LANES * probes.width);
            }
            let left = std::mem::replace(&mut self.batch.probes, probes);
            self.put_spare(left);
        }
        let Batch { probes, states, rows } = &mut self.batch;
        let (phasors, row) = (solution.phasors(), states.len() * probes.width);
        rows[row..row + phasors.len()].copy_from_slice(phasors);
        states.push((now, Tapped::find(solution, &self.tapped)));
    }

    fn take_spare(&mut self, layout: u64) -> Option<Probes> {
        let found = self.spare.iter().position(|probes| probes.fit(layout, &self.tapped))?;
        Some(self.spare.remove(found))
    }

    /// The probes of a layout that has a base always come from the base's. So they are the same
    /// whichever spares a preview has left.
    fn take_probes(
        &mut self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
    ) -> Probes {
        if let Some(probes) = self.take_spare(solution.layout()) {
            return probes;
        }
        let Some((base, differences)) = solution.differences() else {
            return Probes::new(state, solution, phases, &self.tapped);
        };
        if self.batch.probes.fit(base, &self.tapped) {
            return self.batch.probes.switched(state, solution, phases, &self.tapped, differences);
        }
        let of_base = self.take_spare(base).unwrap_or_else(|| {
            let base = solution.base().expect("it has differences from one");
            Probes::new(state, &*base, phases, &self.tapped)
        });
        let probes = of_base.switched(state, solution, phases, &self.tapped, differences);
        self.put_spare(of_base);
        probes
    }

    fn put_spare(&mut self, probes: Probes) {
        self.spare.drain(..self.spare.len().saturating_sub(self.most_spare - 1));
        self.spare.push(probes);
    }

    /// What was found up to `now`.
    pub fn record(&self, now: Time) -> LimitRecord {
        let mut record = self.record.clone();
        record.add(&self.batch.examine(), &self.batch.probes, now);
        record
    }

    /// Leaves all before `now` out of the tally.
    pub fn restart(&mut self, now: Time) {
        self.record = LimitRecord { counts_from: now, ..LimitRecord::new(self.record.limits) };
    }

    /// Starts the tally's list of excursions. It may again reach back before now.
    pub fn list_excursions_anew(&mut self) {
        self.record.excursions = Some(Vec::new());
    }

    /// The state up to `now` that was the worst by a measure, if findings are kept.
    pub fn extreme_state(&self, measure: Measure, now: Time) -> Option<ExtremeState> {
        let mut extremes = self.extremes.clone()?;
        extremes.note(&self.record(now), &self.batch);
        extremes.resolve(&self.batch.probes);
        extremes.states[measure as usize].take()
    }

    /// From now on keeps what [`found_at`](Self::found_at) and
    /// [`extreme_state`](Self::extreme_state) give. Gives the last solve's instant.
    pub fn keep_findings(
        &mut self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
    ) -> Option<Time> {
        self.kept = Some(VecDeque::new());
        self.extremes = Some(Box::new(Extremes::new(state, solution, phases)));
        self.batch.states.last().map(|state| state.0)
    }

    fn keep(&mut self, found: &[(Time, Findings)]) {
        let (Some(kept), Some(first)) = (&mut self.kept, found.first()) else { return };
        // They may have been examined early, for `found_at`.
        while kept.pop_back_if(|last| last.0 >= first.0).is_some() {}
        kept.extend(found.iter().map(|(from, findings)| (*from, findings.values)));
    }

    /// Each measure's value at an instant that is not before the last one asked for. `None` if
    /// that state still waits to be examined, and there is no hurry.
    pub fn found_at(&mut self, at: Time, urgent: bool) -> Option<Worst> {
        let began = self.batch.states.iter().map(|state| state.0).rfind(|&from| from <= at);
        if began > self.kept.as_ref()?.back().map(|last| last.0) {
            let found = urgent.then(|| self.batch.examine())?;
            self.keep(&found);
        }
        let kept = self.kept.as_mut()?;
        while kept.get(1).is_some_and(|next| next.0 <= at) {
            kept.pop_front();
        }
        kept.front().map(|&(_, values)| values)
    }

    /// What is found in one solution, which may be a preview.
    pub fn present(
        &mut self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
    ) -> Worst {
        let settled = self.batch.probes.fit(solution.layout(), &self.tapped);
        if !settled {
            let probes = self.take_probes(state, solution, phases);
            self.put_spare(probes);
        }
        let probes = self.spare.last().filter(|_| !settled).unwrap_or(&self.batch.probes);

        let findings = lanes::examine_one(probes, solution.phasors());
        findings.with(Tapped::find(solution, &self.tapped)).values
    }
}
