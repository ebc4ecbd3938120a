//! The devices' branches, eight to a pack.
//!
//! The matrix holds a straight-line model of each branch, `slope × v`. What that draws beyond the
//! branch's true current, its excess, is injected back, so a fixed point is an exact solution
//! whatever the slopes. They only decide how fast it is reached.
#![expect(clippy::inline_always, reason = "vector code is compiled into its dispatcher")]

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, dispatch, f64x2, f64x8, prelude::*};
use gridloom_core::prefetch::Depth;
use num_complex::Complex64;
use rustc_hash::FxHashMap;

use super::evaluator::{Evaluator, Factor};
use super::phasors::{ROTATION, gather, magnitude, phasor};
use super::sparse::{EARTH, Pattern, Slot};
use super::voltage_model::{Part, VoltageModel};

const LANES: usize = 8;
pub type Lanes = [f64; LANES];
/// On the admittance of each branch of a pack, for P and for Q.
pub type Factors = [Lanes; 2];

/// Keeps `1/u` finite on a dead phase.
const LEAST_VOLTS: f64 = 1e-9;

/// One part of one phase of a device.
pub struct Branch {
    pub ends: [Slot; 2],
    /// The device's conductors at those ends.
    pub conductors: [usize; 2],
    pub volts: f64,
    pub part: Part,
    /// Its share of the device's power.
    pub share: f64,
}

/// Where a branch is among the packs.
#[derive(Clone, Default)]
pub struct LanePosition {
    pack: u32,
    lane: u32,
    /// Nameplate siemens for each watt, var and fixed var of its device.
    siemens: [f64; 3],
    pub conductors: [usize; 2],
}

/// What does not change about a pack.
#[derive(Clone)]
#[repr(align(64))]
struct PackWiring {
    per_volt: Lanes,
    from: [Slot; LANES],
    to: [Slot; LANES],
    model: usize,
    /// The lanes in use, and how many of them, from the first, return by earth.
    used: usize,
    earthed: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Pack {
    /// Nameplate conductance and susceptance.
    admittance: [Lanes; 2],
    /// The real and imaginary current for a real volt, then for an imaginary one.
    slope: [Lanes; 4],
    excess: [Lanes; 2],
}

/// Where all the branches are. It holds for as long as the network does.
#[derive(Clone, Default)]
pub struct PackLayout {
    models: Vec<Evaluator>,
    wirings: Vec<PackWiring>,
    positions: Vec<LanePosition>,
}

/// What an evaluation found, summed over the branches.
#[derive(Clone, Copy, Default)]
pub struct Balance {
    /// The power drawn by the currents that gave these voltages, in VA.
    pub drawn: Complex64,
    /// How far those currents are from the true ones, in VA.
    pub mismatch: f64,
    /// The lowest voltage across a branch, in per unit of its nameplate.
    pub lowest_pu: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Slopes {
    /// Each branch's nameplate admittance, as in OpenDSS. It needs no voltages.
    Nameplate,
    /// Each branch's derivative at the present voltage, as in Newton's method.
    Tangent,
}

#[derive(Clone)]
pub struct Injections {
    layout: Arc<PackLayout>,
    packs: Vec<Pack>,
    /// The packs whose excess is out of date; all of them once it is that long.
    stale: Vec<u32>,
    /// What stands in for each pack's voltage model. Empty while the voltage models apply.
    frozen: Vec<Factors>,
}

impl PackLayout {
    /// Seats the branches, which keep their indices, by voltage model.
    pub fn new(branches: &[Branch]) -> Self {
        let (mut models, mut wirings) = (Vec::<Evaluator>::new(), Vec::<PackWiring>::new());
        let mut by_edges = FxHashMap::<_, Vec<usize>>::default();
        // The pack being filled for each voltage model.
        let mut filling = Vec::<Option<usize>>::new();
        let mut positions = vec![LanePosition::default(); branches.len()];
        let is_earthed = |branch: &Branch| branch.ends[1] == EARTH && !branch.part.model.balanced;
        let those =
            |earthed| branches.iter().enumerate().filter(move |(_, b)| is_earthed(b) == earthed);
        for (index, branch) in those(true).chain(those(false)) {
            let model: VoltageModel = branch.part.model;
            let key = [model.min, model.max, model.p.band[0], model.p.exponent.unwrap_or(0.0)];
            let alike = by_edges.entry(key.map(f64::to_bits)).or_default();
            let kind =
                alike.iter().copied().find(|&i| models[i].model == model).unwrap_or_else(|| {
                    alike.push(models.len());
                    models.push(Evaluator::new(model));
                    filling.push(None);
                    models.len() - 1
                });
            let room = if model.balanced { 6 } else { LANES };
            let pack =
                filling[kind].filter(|&pack| wirings[pack].used < room).unwrap_or_else(|| {
                    let (from, to) = ([EARTH; LANES], [EARTH; LANES]);
                    wirings.push(PackWiring {
                        per_volt: [1.0; LANES],
                        from,
                        to,
                        model: kind,
                        used: 0,
                        earthed: 0,
                    });
                    wirings.len() - 1
                });
            filling[kind] = Some(pack);
            let wiring = &mut wirings[pack];
            let lane = wiring.used;
            // Spare lanes copy the last branch's voltage, so that they never leave a band alone.
            wiring.from[lane..].fill(branch.ends[0]);
            wiring.to[lane..].fill(branch.ends[1]);
            wiring.per_volt[lane..].fill(1.0 / branch.volts);
            wiring.used += 1;
            wiring.earthed += usize::from(is_earthed(branch));
            let scale = branch.share / (branch.volts * branch.volts);
            positions[index] = LanePosition {
                pack: pack as u32,
                lane: lane as u32,
                siemens: branch.part.carries.map(|carried| carried * scale),
                conductors: branch.conductors,
            };
        }
        Self { models, wirings, positions }
    }

    /// Takes branches off the network. Their lanes then read 1 pu, so they are in no voltage sag.
    pub fn unplug(&mut self, branches: Range<usize>) {
        for position in &self.positions[branches] {
            let (wiring, lane) =
                (&mut self.wirings[position.pack as usize], position.lane as usize);
            let lanes = lane..if lane + 1 == wiring.used { LANES } else { lane + 1 };
            wiring.from[lanes.clone()].fill(EARTH);
            wiring.to[lanes.clone()].fill(EARTH);
            wiring.per_volt[lanes].fill(1.0 / LEAST_VOLTS);
        }
    }
}

impl Injections {
    /// Branches that draw nothing yet.
    pub fn new(layout: Arc<PackLayout>) -> Self {
        let packs = vec![Pack::default(); layout.wirings.len()];
        Self { stale: Vec::with_capacity(packs.len()), layout, packs, frozen: Vec::new() }
    }

    /// Sets what a device's branches draw between them at nameplate voltage.
    pub fn set_power(&mut self, branches: Range<usize>, va: Complex64, fixed_var: f64) {
        for position in &self.layout.positions[branches] {
            let [conductance, susceptance] = &mut self.packs[position.pack as usize].admittance;
            conductance[position.lane as usize] = va.re * position.siemens[0];
            susceptance[position.lane as usize] =
                -va.im * position.siemens[1] - fixed_var * position.siemens[2];
            if self.stale.len() < self.packs.len() && self.stale.last() != Some(&position.pack) {
                self.stale.push(position.pack);
            }
        }
    }

    /// These branches at a share of their present power.
    pub fn scaled(&self, share: f64) -> Self {
        let mut scaled = self.clone();
        for pack in &mut scaled.packs {
            pack.admittance.as_flattened_mut().iter_mut().for_each(|y| *y *= share);
        }
        scaled
    }

    /// The factors on P and Q that each pack's voltage model gives at these voltages, and the voltages in per
    /// unit.
    pub fn factors(&self, level: Level, voltages: &[f64]) -> Vec<(Factors, Lanes)> {
        let PackLayout { models, wirings, .. } = &*self.layout;
        let of_pack = |wiring: &PackWiring| {
            dispatch!(level, simd => {
                let u = wiring.across(simd, &models[wiring.model].model, voltages)[3];
                (models[wiring.model].at(simd, u).map(|factor| factor.value.to_array()), u.to_array())
            })
        };
        wirings.iter().map(of_pack).collect()
    }

    /// Makes each branch a constant admittance with these factors or, with none, follow its voltage model.
    pub fn freeze(&mut self, level: Level, factors: Vec<Factors>, voltages: &[f64]) {
        if !(factors.is_empty() && self.frozen.is_empty()) {
            self.frozen = factors;
            self.evaluate(level, voltages);
        }
    }

    pub fn is_frozen(&self) -> bool {
        !self.frozen.is_empty()
    }

    pub fn len(&self) -> usize {
        self.layout.positions.len()
    }

    /// Whether any device balances its currents, which the matrix has no slope for.
    pub fn has_balanced(&self) -> bool {
        self.layout.models.iter().any(|it| it.model.balanced)
    }

    /// Whether any device's power jumps at some voltage, so that it may have two solutions.
    pub fn has_jumps(&self) -> bool {
        self.layout.models.iter().any(|it| it.jumps)
    }

    /// What a branch draws at its nameplate voltage.
    pub fn nameplate_va(&self, branch: usize) -> Complex64 {
        let LanePosition { pack, lane, .. } = self.layout.positions[branch];
        let [g, b] = self.packs[pack as usize].admittance.map(|lanes| lanes[lane as usize]);
        let per_volt = self.layout.wirings[pack as usize].per_volt[lane as usize];
        Complex64::new(g, -b) / (per_volt * per_volt)
    }

    pub fn excess(&self, branch: usize) -> Complex64 {
        let LanePosition { pack, lane, .. } = self.layout.positions[branch];
        let [re, im] = &self.packs[pack as usize].excess;
        Complex64::new(re[lane as usize], im[lane as usize])
    }

    pub fn position(&self, branch: usize) -> &LanePosition {
        &self.layout.positions[branch]
    }

    pub fn ends(&self, branch: usize) -> [Slot; 2] {
        let LanePosition { pack, lane, .. } = self.layout.positions[branch];
        let wiring = &self.layout.wirings[pack as usize];
        [wiring.from[lane as usize], wiring.to[lane as usize]]
    }

    #[inline]
    pub fn prefetch(&self, branch: usize, mut depth: Depth) -> Option<()> {
        let pack = depth.follow(&self.layout.positions[branch])?.pack as usize;
        depth.fetch(&self.layout.wirings[pack].from);
        depth.fetch(&self.layout.wirings[pack].to);
        depth.fetch(&self.packs[pack].slope);
        depth.fetch(&self.packs[pack].excess);
        None
    }

    /// The voltage across a branch.
    pub fn voltage(&self, branch: usize, voltages: &[f64]) -> Complex64 {
        let [from, to] = self.ends(branch);
        phasor(voltages, from) - phasor(voltages, to)
    }

    /// Its magnitude, in per unit of the branch's nameplate.
    pub fn per_unit(&self, branch: usize, voltages: &[f64]) -> f64 {
        let LanePosition { pack, lane, .. } = self.layout.positions[branch];
        let per_volt = self.layout.wirings[pack as usize].per_volt[lane as usize];
        magnitude(self.voltage(branch, voltages)) * per_volt
    }

    /// How far that is from the nearest edge of the branch's voltage model.
    pub fn margin_pu(&self, branch: usize, voltages: &[f64]) -> f64 {
        let wiring = &self.layout.wirings[self.layout.positions[branch].pack as usize];
        let VoltageModel { low, min, max, .. } = self.layout.models[wiring.model].model;
        let u = self.per_unit(branch, voltages);
        (u - low).abs().min((u - min).abs()).min((u - max).abs())
    }

    /// The current through a branch, once it has been evaluated at these voltages.
    pub fn current(&self, branch: usize, voltages: &[f64]) -> Complex64 {
        self.current_at(branch, self.voltage(branch, voltages))
    }

    /// What it then draws, in VA.
    pub fn power(&self, branch: usize, voltages: &[f64]) -> Complex64 {
        let v = self.voltage(branch, voltages);
        v * self.current_at(branch, v).conj()
    }

    #[inline]
    fn current_at(&self, branch: usize, v: Complex64) -> Complex64 {
        let LanePosition { pack, lane, .. } = self.layout.positions[branch];
        let [for_re, for_im] = self.packs[pack as usize].slope_at(lane as usize);
        for_re * v.re + for_im * v.im - self.excess(branch)
    }

    /// Brings up to date the excess of the packs whose power was set.
    pub fn refresh(&mut self, level: Level, voltages: &[f64]) {
        if self.stale.len() >= self.packs.len() {
            self.evaluate(level, voltages);
        }
        let (layout, packs) = (&*self.layout, &mut self.packs);
        for index in self.stale.drain(..).map(|index| index as usize) {
            let (wiring, pack) = (&layout.wirings[index], &mut packs[index]);
            let (model, frozen) = (&layout.models[wiring.model], self.frozen.get(index));
            dispatch!(level, simd => { pack.evaluate(simd, wiring, model, frozen, voltages); });
        }
    }

    /// Works out every excess at these voltages.
    pub fn evaluate(&mut self, level: Level, voltages: &[f64]) -> Balance {
        self.stale.clear();
        dispatch!(level, simd => self.evaluate_with(simd, voltages))
    }

    #[inline(always)]
    fn evaluate_with<S: Simd>(&mut self, simd: S, voltages: &[f64]) -> Balance {
        let PackLayout { models, wirings, .. } = &*self.layout;
        let [mut watts, mut vars, mut mismatch] = [f64x8::splat(simd, 0.0); 3];
        let mut lowest = f64x8::splat(simd, f64::INFINITY);
        for (index, (wiring, pack)) in wirings.iter().zip(&mut self.packs).enumerate() {
            let sums = pack.evaluate(
                simd,
                wiring,
                &models[wiring.model],
                self.frozen.get(index),
                voltages,
            );
            lowest = lowest.min(sums[3]);
            watts += sums[0];
            vars += sums[1];
            mismatch += sums[2];
        }
        let drawn = Complex64::new(watts.reduce_sum(), vars.reduce_sum());
        Balance { drawn, mismatch: mismatch.reduce_sum(), lowest_pu: lowest.reduce_min() }
    }

    /// Adds the excesses to a vector of injected currents.
    pub fn inject(&self, level: Level, currents: &mut [f64]) {
        dispatch!(level, simd => self.inject_with(simd, currents.as_chunks_mut().0));
    }

    #[inline(always)]
    fn inject_with<S: Simd>(&self, simd: S, currents: &mut [[f64; 2]]) {
        for (index, wiring) in self.layout.wirings.iter().enumerate() {
            let [re, im] = &self.packs[index].excess;
            for lane in 0..wiring.used.min(LANES) {
                let sum = &mut currents[wiring.from[lane] as usize];
                let amps = f64x2::load_array(simd, [re[lane], im[lane]]);
                (f64x2::load_array_ref(simd, sum) + amps).store_array(sum);
            }
            for lane in wiring.earthed..wiring.used.min(LANES) {
                let sum = &mut currents[wiring.to[lane] as usize];
                let amps = f64x2::load_array(simd, [re[lane], im[lane]]);
                (f64x2::load_array_ref(simd, sum) - amps).store_array(sum);
            }
        }
    }

    /// Chooses new slopes, adds them to a matrix, and zeroes the excesses.
    pub fn linearise(
        &mut self,
        level: Level,
        slopes: Slopes,
        voltages: &[f64],
        pattern: &Pattern,
        matrix: &mut [f64],
    ) {
        self.stale.clear();
        for (index, (wiring, pack)) in self.layout.wirings.iter().zip(&mut self.packs).enumerate() {
            let model = &self.layout.models[wiring.model];
            pack.excess = Default::default();
            if model.model.balanced || (model.model.pure_injection && slopes == Slopes::Nameplate) {
                pack.slope = Default::default();
                continue;
            }
            let frozen = self.frozen.get(index);
            dispatch!(level, simd => pack.linearise(simd, wiring, model, frozen, slopes, voltages));
            for lane in 0..wiring.used {
                let ends = [wiring.from[lane], wiring.to[lane]];
                pattern.add_between(matrix, ends, ends, pack.slope_at(lane));
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::load_array_ref(simd, lanes)
}

#[inline(always)]
fn factors_at<S: Simd>(
    simd: S,
    model: &Evaluator,
    frozen: Option<&Factors>,
    u: f64x8<S>,
) -> [Factor<S>; 2] {
    let Some([p, q]) = frozen else { return model.at(simd, u) };
    let slope = f64x8::splat(simd, 0.0);
    [Factor { value: load(simd, p), slope }, Factor { value: load(simd, q), slope }]
}

/// Replaces each of the first two triples of lanes by its positive sequence.
#[inline(never)]
fn balance(mut re: Lanes, mut im: Lanes) -> [Lanes; 2] {
    for first in [0, 3] {
        let [a, b, c] = std::array::from_fn(|k| Complex64::new(re[first + k], im[first + k]));
        let mut v = (a + b * ROTATION + c * ROTATION.conj()) / 3.0;
        for lane in first..first + 3 {
            (re[lane], im[lane]) = (v.re, v.im);
            v *= ROTATION.conj();
        }
    }
    [re, im]
}

impl PackWiring {
    /// The real and imaginary volts across each branch, their magnitude, and that in per unit.
    #[inline(always)]
    fn across<S: Simd>(&self, simd: S, model: &VoltageModel, voltages: &[f64]) -> [f64x8<S>; 4] {
        let (mut re, mut im) = gather(simd, voltages, &self.from);
        if self.earthed < self.used {
            let to = gather(simd, voltages, &self.to);
            (re, im) = (re - to.0, im - to.1);
            if model.balanced {
                let balanced = balance(re.to_array(), im.to_array());
                (re, im) = (load(simd, &balanced[0]), load(simd, &balanced[1]));
            }
        }
        let size = (re * re + im * im).sqrt().max(LEAST_VOLTS);
        [re, im, size, size * load(simd, &self.per_volt)]
    }
}

impl Pack {
    fn slope_at(&self, lane: usize) -> [Complex64; 2] {
        let [a, b, c, d] = &self.slope;
        [Complex64::new(a[lane], b[lane]), Complex64::new(c[lane], d[lane])]
    }

    /// Replaces the excess. Gives the watts and vars drawn with the old one, the mismatch, and the
    /// voltages in per unit.
    #[inline(always)]
    fn evaluate<S: Simd>(
        &mut self,
        simd: S,
        wiring: &PackWiring,
        model: &Evaluator,
        frozen: Option<&Factors>,
        voltages: &[f64],
    ) -> [f64x8<S>; 4] {
        let [re, im, size, u] = wiring.across(simd, &model.model, voltages);
        let [p, q] = factors_at(simd, model, frozen, u);
        let g = load(simd, &self.admittance[0]) * p.value;
        let b = load(simd, &self.admittance[1]) * q.value;
        let (true_re, true_im) = (g * re - b * im, g * im + b * re);
        let line_re = load(simd, &self.slope[0]) * re + load(simd, &self.slope[2]) * im;
        let line_im = load(simd, &self.slope[1]) * re + load(simd, &self.slope[3]) * im;
        let used_re = line_re - load(simd, &self.excess[0]);
        let used_im = line_im - load(simd, &self.excess[1]);
        self.excess = [(line_re - true_re).to_array(), (line_im - true_im).to_array()];
        let mismatch = ((used_re - true_re).abs() + (used_im - true_im).abs()) * size;
        [re * used_re + im * used_im, im * used_re - re * used_im, mismatch, u]
    }

    #[inline(always)]
    fn linearise<S: Simd>(
        &mut self,
        simd: S,
        wiring: &PackWiring,
        model: &Evaluator,
        frozen: Option<&Factors>,
        slopes: Slopes,
        voltages: &[f64],
    ) {
        let (g0, b0) = (load(simd, &self.admittance[0]), load(simd, &self.admittance[1]));
        let slope = if slopes == Slopes::Nameplate {
            [g0, b0, -b0, g0]
        } else {
            let [re, im, size, u] = wiring.across(simd, &model.model, voltages);
            let [p, q] = factors_at(simd, model, frozen, u);
            let (g, b, dg, db) = (g0 * p.value, b0 * q.value, g0 * p.slope, b0 * q.slope);
            // With i = y(|v|) v, a change along v also changes y.
            let (cos, sin) = (re / size, im / size);
            let (along_re, along_im) = (dg * cos - db * sin, dg * sin + db * cos);
            [g + along_re * cos, b + along_im * cos, along_re * sin - b, g + along_im * sin]
        };
        for (lanes, slope) in self.slope.iter_mut().zip(slope) {
            slope.store_array(lanes);
        }
    }
}
