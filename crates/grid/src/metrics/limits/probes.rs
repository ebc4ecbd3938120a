//! Every node's voltage and every branch's current, as weighted sums of an engine's phasors.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex64;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use smallvec::SmallVec;

use super::{LANES, Measure, Place};
use crate::rating::Rating;
use crate::solver::{Extent, OPEN_LEAK_S, Solution, Term, add_term, magnitude};
use crate::state::CircuitState;
use crate::voltage_basis::{Phases, Spans};

/// Weights that differ by less than this share of the largest in their sum are equal.
const RESOLUTION: f64 = 1e-12;

type Sum = SmallVec<[Term; 8]>;

/// Probes of one kind, each of `N` sums with equally many terms.
pub struct ProbeGroup<const N: usize> {
    pub terms_in_each: usize,
    /// Its own are a range of these, which the probes of other layouts may share.
    terms: Arc<Vec<Term>>,
    range: Range<usize>,
    /// The index in the places of the first sum's place. The others follow it.
    pub first_place: usize,
}

impl<const N: usize> ProbeGroup<N> {
    #[inline]
    pub fn terms(&self) -> &[Term] {
        &self.terms[self.range.clone()]
    }

    /// The stretches of probes between those that are left out, by the index of their first place.
    fn without(groups: &[Self], is_left_out: impl Fn(usize) -> bool) -> Vec<Self> {
        let mut kept = Vec::new();
        for &Self { terms_in_each, ref terms, ref range, first_place } in groups {
            let count = range.len() / (N * terms_in_each);
            let term = |probe: usize| range.start + probe * N * terms_in_each;
            let mut from = 0;
            for to in (0..count).filter(|it| is_left_out(first_place + it * N)).chain([count]) {
                if from < to {
                    let (range, first_place) = (term(from)..term(to), first_place + from * N);
                    kept.push(Self { terms_in_each, terms: terms.clone(), range, first_place });
                }
                from = to + 1;
            }
        }
        kept
    }
}

/// The index of a probe, and a place that has none of its own because it would be the same.
type Twin = (usize, Place);

/// What holds for one layout of the engine.
#[derive(Default)]
pub struct Probes {
    /// The layout, and how many transformers were left out.
    made_for: Option<(u64, usize)>,
    /// The reals in a state, rounded up to whole vectors.
    pub width: usize,
    /// Phases 1, 2 and 3 of a bus, in per unit.
    pub triples: Vec<ProbeGroup<3>>,
    /// The same in volts, where there is no base voltage.
    pub unscaled_triples: Vec<ProbeGroup<3>>,
    /// The other phases, in per unit.
    pub singles: Vec<ProbeGroup<1>>,
    /// Phase currents, as shares of their ratings.
    pub currents: Vec<ProbeGroup<1>>,
    /// The transformers that were left out come first.
    places: Vec<Place>,
    /// In the order of the probes.
    twins: Vec<Twin>,
}

impl Probes {
    #[inline]
    pub fn fit(&self, layout: u64, tapped: &[Rating]) -> bool {
        self.made_for == Some((layout, tapped.len()))
    }

    pub fn place(&self, measure: Measure, index: u32) -> Place {
        match self.places[index as usize] {
            Place::Span { bus, .. } if measure == Measure::Unbalance => Place::Bus(bus),
            place => place,
        }
    }

    /// Calls `visit` with a bus and one of its voltages in per unit, for each that is probed.
    pub fn for_each_voltage(&self, phasors: &[f64], mut visit: impl FnMut(usize, f64)) {
        let phasor =
            |at: u32| Complex64::new(phasors[2 * at as usize], phasors[2 * at as usize + 1]);
        let triples =
            self.triples.iter().map(|it| (it.terms(), it.terms_in_each, it.first_place, 3));
        let singles =
            self.singles.iter().map(|it| (it.terms(), it.terms_in_each, it.first_place, 1));
        for (terms, terms_in_each, first_place, phases) in triples.chain(singles) {
            for (index, sum) in terms.chunks_exact(terms_in_each).enumerate() {
                let pu = magnitude(sum.iter().map(|&(at, weight)| phasor(at) * weight).sum());
                let first = first_place + index - index % phases;
                let twins = &self.twins[self.twins.partition_point(|it| it.0 < first)..];
                let twins = twins.iter().take_while(|it| it.0 == first).map(|it| it.1);
                for place in twins.chain([self.places[first]]) {
                    if let Place::Span { bus, .. } = place {
                        visit(bus, pu);
                    }
                }
            }
        }
    }

    pub fn new(
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
        tapped: &[Rating],
    ) -> Self {
        let places = tapped.iter().map(|it| Place::Element(it.element)).collect();
        let empty = Probes { places, ..Probes::default() };
        empty.with(state, solution, phases, tapped, &Extent::whole(state.circuit()))
    }

    /// Those for a solution whose layout has these `differences` from this one.
    pub fn switched(
        &self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
        tapped: &[Rating],
        differences: &Extent,
    ) -> Self {
        let mut has_changed = vec![false; state.circuit().buses.len()];
        differences.buses.iter().for_each(|&bus| has_changed[bus] = true);
        let changed: FxHashSet<_> = differences.ids().collect();
        let has_moved = |place: Place| match place {
            Place::Span { bus, .. } | Place::Bus(bus) => has_changed[bus],
            Place::Element(id) => changed.contains(&id),
        };
        let is_stale = |index: usize| has_moved(self.places[index]);
        let (mut buses, mut elements) = (differences.buses.clone(), differences.elements.clone());
        for &(_, twin) in self.twins.iter().filter(|it| is_stale(it.0)) {
            match twin {
                Place::Span { bus, .. } | Place::Bus(bus) => buses.push(bus),
                Place::Element(id) => elements.push(id),
            }
        }
        let still_true = Probes {
            triples: ProbeGroup::without(&self.triples, is_stale),
            unscaled_triples: ProbeGroup::without(&self.unscaled_triples, is_stale),
            singles: ProbeGroup::without(&self.singles, is_stale),
            currents: ProbeGroup::without(&self.currents, is_stale),
            places: self.places.clone(),
            twins: self.twins.iter().copied().filter(|it| !has_moved(it.1)).collect(),
            ..Probes::default()
        };
        still_true.with(state, solution, phases, tapped, &Extent::new(buses, elements))
    }

    /// Adds the probes of some buses and elements.
    fn with(
        mut self,
        state: &CircuitState,
        solution: &dyn Solution,
        phases: &Phases,
        tapped: &[Rating],
        extent: &Extent,
    ) -> Self {
        let circuit = state.circuit();
        let [mut triples, mut unscaled_triples] = [ProbeList::default(), ProbeList::default()];
        let [mut singles, mut currents] = [ProbeList::default(), ProbeList::default()];
        for &bus in &extent.buses {
            let Spans { nodes: mut spans, base_kv, .. } = phases.live_spans(state, solution, bus);
            let per_volt = base_kv.map_or(1.0, |kv| 1e-3 / kv);
            let probe = |nodes @ [from, to]: [u16; 2]| {
                let mut sum = Sum::from(solution.terms(bus, from));
                solution
                    .terms(bus, to)
                    .iter()
                    .for_each(|&(at, weight)| add_term(&mut sum, (at, -weight)));
                (sum, Place::Span { bus, nodes })
            };
            let from = |phase: u16| spans.iter().copied().find(|span| span[0] == phase);
            if let [Some(a), Some(b), Some(c)] = [1, 2, 3].map(from) {
                let draft = if base_kv.is_some() { &mut triples } else { &mut unscaled_triples };
                draft.add([a, b, c].map(probe), per_volt, Duplicates::NeedEqualScale);
                spans.retain(|span| span[0] > 3);
            }
            for &span in spans.iter().filter(|_| base_kv.is_some()) {
                singles.add([probe(span)], per_volt, Duplicates::NeedEqualScale);
            }
        }
        let is_fixed = |id| tapped.iter().all(|it| it.element != id);
        let enabled = extent.ids().filter(|&id| state.is_enabled(id));
        for rating in enabled.filter_map(|id| Rating::stated(circuit, id).filter(|_| is_fixed(id)))
        {
            for (sum, amps) in phase_currents(state, solution, &rating) {
                let place = Place::Element(rating.element);
                currents.add([(sum, place)], 1.0 / amps, Duplicates::KeepLargerScale);
            }
        }
        let (places, twins) = (&mut self.places, &mut self.twins);
        self.triples.extend(triples.into_groups(places, twins));
        self.unscaled_triples.extend(unscaled_triples.into_groups(places, twins));
        self.singles.extend(singles.into_groups(places, twins));
        self.currents.extend(currents.into_groups(places, twins));
        self.made_for = Some((solution.layout(), tapped.len()));
        self.width = solution.phasors().len().next_multiple_of(LANES);
        self
    }
}

/// The current into each phase of each rated terminal, unless it is always zero, with its rating.
fn phase_currents(
    state: &CircuitState,
    solution: &dyn Solution,
    rating: &Rating,
) -> SmallVec<[(Sum, f64); 3]> {
    let (id, element) = (rating.element, state.circuit().element(rating.element));
    let fixed = solution.fixed_admittance(id).map(Cow::Borrowed);
    // The engine has refused any element that has no admittance.
    let Some(y) = fixed.or_else(|| state.admittance(id).ok()?.map(Cow::Owned)) else {
        return SmallVec::new();
    };
    let nodes = element.terminals.iter().flat_map(|t| t.nodes.iter().map(|&node| (t.bus, node)));
    let voltages: SmallVec<[_; 12]> = nodes.map(|(bus, node)| solution.terms(bus, node)).collect();
    let rows = rating.amps.iter().enumerate().flat_map(|(terminal, &amps)| {
        (0..element.phases).map(move |phase| (terminal * element.conductors() + phase, amps))
    });
    let sums = rows.filter(|&(row, _)| y[(row, row)] != OPEN_LEAK_S.into()).map(|(row, amps)| {
        let (mut sum, mut largest) = (Sum::new(), 0.0_f64);
        for (column, terms) in voltages.iter().enumerate() {
            for &(phasor, weight) in *terms {
                let weight = y[(row, column)] * weight;
                largest = largest.max(weight.l1_norm());
                add_term(&mut sum, (phasor, weight));
            }
        }
        // What cancels to rounding, as in a spur with no load, is no current.
        sum.retain(|term| term.1.l1_norm() > 4.0 * f64::EPSILON * largest);
        (sum, amps)
    });
    sums.filter(|(sum, _)| !sum.is_empty()).collect()
}

/// What to do with probes whose sums are the same but for their sign, as along a spur with no
/// load or a chain of lines with no charging. One of them stands for all.
#[derive(Clone, Copy, PartialEq)]
enum Duplicates {
    NeedEqualScale,
    KeepLargerScale,
}

struct Probe<const N: usize> {
    sums: [(Sum, Place); N],
    scale: f64,
}

struct ProbeList<const N: usize> {
    probes: Vec<Probe<N>>,
    by_fingerprint: FxHashMap<u64, usize>,
    twins: Vec<Twin>,
}

impl<const N: usize> Default for ProbeList<N> {
    fn default() -> Self {
        ProbeList { probes: Vec::new(), by_fingerprint: FxHashMap::default(), twins: Vec::new() }
    }
}

impl<const N: usize> ProbeList<N> {
    fn add(&mut self, mut sums: [(Sum, Place); N], scale: f64, duplicates: Duplicates) {
        let mut fingerprint = FxHasher::default();
        for (sum, _) in &mut sums {
            let negligible = resolution(sum);
            sum.retain(|term| term.1.l1_norm() > negligible);
            sum.sort_unstable_by_key(|term| term.0);
            for (phasor, weight) in sum {
                (*phasor, (magnitude(*weight) as f32).to_bits()).hash(&mut fingerprint);
            }
        }
        let next = self.probes.len();
        let index = *self.by_fingerprint.entry(fingerprint.finish()).or_insert(next);
        let alike = |a: &Probe<N>, b: &Probe<N>| {
            let with_sign = |sign| (0..N).all(|k| equal(&a.sums[k].0, &b.sums[k].0, sign));
            with_sign(1.0) || with_sign(-1.0)
        };
        let mut probe = Probe { sums, scale };
        match self.probes.get_mut(index).filter(|twin| alike(twin, &probe)) {
            Some(twin) if twin.scale == scale || duplicates == Duplicates::KeepLargerScale => {
                if scale > twin.scale {
                    std::mem::swap(twin, &mut probe);
                }
                self.twins.push((index, probe.sums[0].1));
            }
            _ => self.probes.push(probe),
        }
    }

    /// Sums of equal length go together, so that the CPU predicts every loop.
    fn into_groups(self, places: &mut Vec<Place>, twins: &mut Vec<Twin>) -> Vec<ProbeGroup<N>> {
        let length = |probe: &Probe<N>| probe.sums.iter().fold(1, |n, (sum, _)| n.max(sum.len()));
        let mut order: Vec<_> = self.probes.iter().map(length).zip(0..).collect();
        order.sort_unstable();
        let mut first_places = vec![0; order.len()];
        let runs = order.chunk_by(|a, b| a.0 == b.0).map(|run| {
            let (terms_in_each, first_place) = (run[0].0, places.len());
            let mut terms = Vec::with_capacity(run.len() * N * terms_in_each);
            for &(_, index) in run {
                let probe: &Probe<N> = &self.probes[index];
                first_places[index] = places.len();
                for (sum, place) in &probe.sums {
                    let scaled = sum.iter().map(|&(phasor, weight)| (phasor, weight * probe.scale));
                    terms.extend(
                        scaled.chain(std::iter::repeat(Term::default())).take(terms_in_each),
                    );
                    places.push(*place);
                }
            }
            ProbeGroup { terms_in_each, range: 0..terms.len(), terms: Arc::new(terms), first_place }
        });
        let runs = runs.collect();
        let earlier = twins.len();
        twins.extend(self.twins.iter().map(|&(index, twin)| (first_places[index], twin)));
        twins[earlier..].sort_by_key(|it| it.0);
        runs
    }
}

fn resolution(sum: &Sum) -> f64 {
    RESOLUTION * sum.iter().map(|term| term.1.l1_norm()).fold(0.0, f64::max)
}

fn equal(first: &Sum, second: &Sum, sign: f64) -> bool {
    let resolution = resolution(first);
    let same = |(a, b): (&Term, &Term)| a.0 == b.0 && (a.1 - b.1 * sign).l1_norm() <= resolution;
    first.len() == second.len() && first.iter().zip(second).all(same)
}
