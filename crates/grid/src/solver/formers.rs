//! Which grid-forming units carry each island, and with what voltages.

use std::cmp::Reverse;

use num_complex::Complex64;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::inputs::{Candidate, Duty};
use super::nominal::NominalVoltages;
use super::phasors::{at_angle, magnitude};
use super::voltage_model::DeviceModel;
use super::wiring::{GROUND, Node, Wiring};
use crate::circuit::{Circuit, Connection, ElementId, SQRT_3};

/// The angles that single phases can have, in steps of 30 degrees and whichever way round.
pub const PHASE_GROUPS: usize = 6;

pub struct UnitRating {
    pub va: f64,
    pub watts: f64,
}

/// What a generator or a store can carry.
pub fn rating(circuit: &Circuit, id: ElementId) -> UnitRating {
    let (kva, kw) = match id {
        ElementId::Generator(i) => (circuit.generators[i].kva, circuit.generators[i].kva),
        ElementId::Storage(i) => {
            let store = &circuit.storage[i];
            (store.inverter.kva, (store.rated_kw * store.output_limit).min(store.inverter.kva))
        }
        _ => (0.0, 0.0),
    };
    UnitRating { va: kva * 1e3, watts: kw * 1e3 }
}

/// A unit that carries an island.
pub struct Former {
    pub id: ElementId,
    /// The nameplate voltage of each leg, at the angle that its phase has in the feeder.
    pub emfs: SmallVec<[Complex64; 3]>,
    /// Whether it is a delta of several phases. That is given an earthed star, as an island needs
    /// a reference to earth.
    pub is_ring: bool,
    /// Whether no source or winding ties it to earth.
    pub is_floating: bool,
    /// The group of units with which it balances its power.
    pub group: usize,
    /// Whether it gives a phase that the units before it do not.
    adds_phase: bool,
    pub duty: Duty,
}

/// A part of the circuit that is carried by its own grid-forming units.
pub struct Island {
    /// The label of its nodes.
    pub part: Node,
    /// Unless they droop, the first leads: it holds the voltage, and the others give their shares.
    pub formers: Vec<Former>,
    /// Whether every former holds its own voltage behind a reactance.
    pub droops: bool,
    /// The grid-forming units that are left to their set-points.
    pub reserves: Vec<ElementId>,
    /// Every device but the formers, with its group if it is wholly in one.
    pub devices: Vec<(ElementId, Option<usize>)>,
}

/// The units that are cut off from the sources, before they are sorted into islands.
pub struct Islanding {
    formers: Vec<Former>,
    reserves: Vec<ElementId>,
}

type Devices = [(ElementId, DeviceModel)];

/// The voltage of each leg of a device in the ideal network, if it has one. A ring's are to its centre.
fn leg_voltages(
    (circuit, wiring): (&Circuit, &Wiring),
    (id, is_ring): (ElementId, bool),
    nominal: &NominalVoltages,
) -> SmallVec<[Option<Complex64>; 3]> {
    let (nodes, phases) = (wiring.of_element(id), circuit.element(id).phases);
    let volts = |leg: usize| {
        if is_ring {
            let above = nodes.iter().map(|&other| nominal.across([nodes[leg], other]));
            above.sum::<Option<Complex64>>().map(|sum| sum / nodes.len() as f64)
        } else {
            nominal.across([nodes[leg], nodes[phases]])
        }
    };
    let legs = if is_ring { nodes.len() } else { phases };
    (0..legs).map(|leg| volts(leg).filter(|&volts| magnitude(volts) > 1e-6)).collect()
}

fn is_ring(circuit: &Circuit, (id, device): &(ElementId, DeviceModel)) -> bool {
    device.connection == Connection::Delta && circuit.element(*id).phases > 1
}

/// The voltage of a node in a balanced system, by its number.
fn by_number(number: u16) -> Complex64 {
    let radians = (-120.0 * (f64::from(number) - 1.0)).to_radians();
    if (1..=3).contains(&number) { at_angle(radians) } else { Complex64::ZERO }
}

/// The group of the phases that lie along one line, counted from that of `first`.
fn group_of(legs: impl IntoIterator<Item = Option<Complex64>>, first: Complex64) -> Option<usize> {
    let mut groups = legs.into_iter().map(|volts| {
        let turned = volts? / first;
        let steps = (libm::atan2(turned.im, turned.re).to_degrees() / 30.0).round();
        Some(steps.rem_euclid(PHASE_GROUPS as f64) as usize)
    });
    let group = groups.next()??;
    groups.all(|other| other == Some(group)).then_some(group)
}

impl Islanding {
    /// Puts the units' voltages on the `present` network, at the angles of the `normal` one.
    pub fn new(
        circuit: &Circuit,
        wiring: &Wiring,
        devices: &Devices,
        mut islanded: Vec<Candidate>,
        normal: &NominalVoltages,
        present: &mut NominalVoltages,
    ) -> Self {
        islanded.sort_by_key(|&Candidate { id, duty }| {
            let is_held = duty == Duty::OnSetPoint;
            // Positive numbers are in the order of their bits.
            let size = if is_held { 0 } else { rating(circuit, id).va.to_bits() };
            (is_held, Reverse(circuit.element(id).phases), Reverse(size))
        });
        let (mut formers, mut reserves) = (Vec::new(), Vec::new());
        for Candidate { id, duty } in islanded {
            let Ok(at) = devices.binary_search_by_key(&id, |(id, _)| *id) else { continue };
            let (element, is_ring) = (circuit.element(id), is_ring(circuit, &devices[at]));
            let legs = |nominal| leg_voltages((circuit, wiring), (id, is_ring), nominal);
            let (given, usual) = (legs(present), legs(normal));
            let adds_phase = given.contains(&None);
            if duty == Duty::OnSetPoint && !adds_phase {
                reserves.push(id);
                continue;
            }
            let (nodes, numbers) = (wiring.of_element(id), &element.terminals[0].nodes);
            let volts = devices[at].1.volts / if is_ring { SQRT_3 } else { 1.0 };
            let far = if is_ring {
                (GROUND, 0)
            } else {
                (nodes[element.phases], numbers[element.phases])
            };
            let emf = |leg: usize| {
                let guess = Some(by_number(numbers[leg]) - by_number(far.1));
                let guess =
                    guess.filter(|&guess| guess != Complex64::ZERO).unwrap_or(Complex64::ONE);
                let along = given[leg].filter(|_| !adds_phase).or(usual[leg]).unwrap_or(guess);
                along * (volts / magnitude(along))
            };
            let emfs: SmallVec<_> = (0..given.len()).map(emf).collect();
            if adds_phase {
                nodes.iter().zip(&emfs).for_each(|(&node, &emf)| present.drive([node, far.0], emf));
                present.spread();
            }
            formers.push(Former {
                id,
                emfs,
                is_ring,
                is_floating: false,
                group: 0,
                adds_phase,
                duty,
            });
        }
        Self { formers, reserves }
    }

    pub fn formers(&self) -> impl Iterator<Item = ElementId> {
        self.formers.iter().map(|former| former.id)
    }

    /// `part_of` labels the island that a device is in, if it is in any.
    pub fn into_islands(
        self,
        circuit: &Circuit,
        wiring: &Wiring,
        devices: &Devices,
        present: &NominalVoltages,
        part_of: impl Fn(ElementId) -> Option<Node>,
    ) -> Vec<Island> {
        let (mut islands, mut indices) = (Vec::<Island>::new(), FxHashMap::default());
        let mut forming: Vec<_> = self.formers().collect();
        forming.sort_unstable();
        for mut former in self.formers {
            let first = wiring.of_element(former.id)[0];
            former.is_floating = !former.is_ring && present.across([first, GROUND]).is_none();
            let Some(part) = part_of(former.id) else { continue };
            let index = *indices.entry(part).or_insert(islands.len());
            if index == islands.len() {
                let (formers, reserves, devices) = Default::default();
                islands.push(Island { part, formers, droops: false, reserves, devices });
            }
            let island = &mut islands[index];
            island.droops |=
                !island.formers.is_empty() && (former.adds_phase || former.duty == Duty::Droops);
            island.formers.push(former);
        }
        let index_of = |id| indices.get(&part_of(id)?).copied();
        for (id, index) in self.reserves.into_iter().filter_map(|id| Some((id, index_of(id)?))) {
            islands[index].reserves.push(id);
        }
        let grouped: Vec<bool> = islands.iter_mut().map(Island::group_by_phase).collect();
        for device in devices.iter().filter(|(id, _)| forming.binary_search(id).is_err()) {
            let Some(index) = index_of(device.0) else { continue };
            let island = &mut islands[index];
            let legs =
                || leg_voltages((circuit, wiring), (device.0, is_ring(circuit, device)), present);
            let group =
                if grouped[index] { group_of(legs(), island.formers[0].emfs[0]) } else { Some(0) };
            island.devices.push((device.0, group));
        }
        islands
    }
}

impl Island {
    /// Single-phase units cannot pass power from one phase to another, so each phase must balance
    /// by itself. Tells whether this island has only such units.
    fn group_by_phase(&mut self) -> bool {
        let first = self.formers[0].emfs[0];
        let group = |former: &Former| group_of(former.emfs.iter().copied().map(Some), first);
        let groups: Option<Vec<_>> = self.formers.iter().map(group).collect();
        let Some(groups) = groups.filter(|_| self.droops) else { return false };
        self.formers.iter_mut().zip(groups).for_each(|(former, group)| former.group = group);
        true
    }
}
