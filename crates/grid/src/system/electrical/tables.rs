//! The rows of buses, branches and devices.

use gridloom_core::grid::{BranchRow, BusRow, DeviceRow};

use super::impedance;
use crate::circuit::{Circuit, Connection, ElementId, Inverter, TerminalId};
use crate::feeder::Feeder;
use crate::points::{DeviceEntry, DeviceRef};
use crate::rating::Rating;
use crate::system::as_built::{is_series, poles};
use crate::system::model::GridModel;

pub fn phases_of_bus(feeder: &Feeder, bus: usize) -> Vec<u16> {
    let mut phases = feeder.phases.of_bus(feeder.equipment.state(), bus).to_vec();
    phases.sort_unstable();
    phases
}

pub fn phases_at(feeder: &Feeder, at: TerminalId) -> Vec<u16> {
    let terminal = &feeder.circuit().element(at.element).terminals[at.terminal];
    // Several circuits on one line may start from the same nodes, and each has a row in its matrix.
    let (mut phases, may_repeat) = (Vec::new(), matches!(at.element, ElementId::Line(_)));
    for &node in &terminal.nodes {
        if feeder.phases.contains(terminal.bus, node) && (may_repeat || !phases.contains(&node)) {
            phases.push(node);
        }
    }
    phases
}

/// Where a device is connected or acts. An event has no such place.
pub fn terminal_of(feeder: &Feeder, device: DeviceRef) -> Option<TerminalId> {
    Some(match device {
        DeviceRef::Element(id) => id.first_terminal(),
        DeviceRef::Vehicle(index) => feeder.chargers.get(index).load.first_terminal(),
        DeviceRef::Regulator(index) => {
            let regulator = &feeder.circuit().regulators[index];
            let element = ElementId::Transformer(regulator.transformer);
            TerminalId { element, terminal: regulator.winding }
        }
        DeviceRef::Protective(index) => feeder.protection.on_current.relays.devices[index].switched,
        DeviceRef::SwitchControl(at) => at,
        DeviceRef::ShortCircuit(_) | DeviceRef::Storm(_) => return None,
    })
}

pub fn buses(model: &GridModel) -> Vec<BusRow> {
    let all =
        model.feeders.iter().flat_map(|it| (0..it.circuit().buses.len()).map(move |bus| (it, bus)));
    let rows = all.zip(&model.directory.inventory.buses).map(|((feeder, index), listed)| BusRow {
        name: listed.name.clone(),
        nodes: feeder.equipment.state().nodes(index).to_vec(),
        phases: phases_of_bus(feeder, index),
        base_kv: feeder.circuit().buses[index].base_kv,
        line_to_line: feeder.phases.is_line_to_line(index),
        neutral: feeder.phases.neutral(index),
        x: listed.coordinates.map(|[x, _]| x),
        y: listed.coordinates.map(|[_, y]| y),
    });
    rows.collect()
}

pub fn branches(model: &GridModel) -> Vec<BranchRow> {
    let present = |feeder: &Feeder| feeder.equipment.state().clone().into_circuit();
    let circuits: Vec<_> = model.feeders.iter().map(present).collect();
    let rows = model.entries().filter_map(|(index, DeviceEntry { feeder, device })| match device {
        DeviceRef::Element(id) if is_series(&circuits[feeder], id) => {
            Some(branch(model, index, &circuits[feeder], id))
        }
        _ => None,
    });
    rows.collect()
}

fn branch(model: &GridModel, index: usize, circuit: &Circuit, id: ElementId) -> BranchRow {
    let (inventory, number) = (&model.directory.inventory, model.directory.entry(index).feeder);
    let (listed, feeder) = (&inventory.devices[index], &model.feeders[number]);
    let buses: Vec<_> = listed.buses.iter().map(|&bus| inventory.buses[bus].name.clone()).collect();
    let far = buses.iter().position(|bus| *bus != buses[0]).unwrap_or(1);
    let mut poles = poles(circuit, &feeder.phases, id);
    for end in poles.iter_mut().flat_map(|pole| &mut pole.ends) {
        end.bus = model.directory.bus_index(number, end.bus);
    }
    let mut to_phases = Vec::new();
    for terminal in (far..buses.len()).filter(|&terminal| buses[terminal] == buses[far]) {
        let more = phases_at(feeder, TerminalId { element: id, terminal });
        to_phases.extend(more.into_iter().filter(|it| !to_phases.contains(it)).collect::<Vec<_>>());
    }
    let (element, first) = (circuit.element(id), &circuit.element(id).terminals[0]);
    let is_whole = element.enabled && element.terminals.iter().all(|it| it.open == 0);
    let mut row = BranchRow {
        name: listed.name.clone(),
        kind: listed.class,
        from_bus: buses[0].clone(),
        to_bus: buses[far].clone(),
        buses,
        phases: phases_at(feeder, id.first_terminal()),
        to_phases,
        closed: is_whole || poles.iter().any(|pole| pole.closed),
        is_switch: listed.is_switch,
        length_m: listed.length_m,
        rated_amps: Rating::stated(circuit, id).map(|rating| rating.amps[0]),
        poles,
        ..BranchRow::default()
    };
    if let ElementId::Transformer(i) = id {
        row.nameplate_kva = Some(circuit.transformers[i].windings[0].kva);
    }
    if !matches!(id, ElementId::Line(i) if !circuit.lines[i].is_switch) {
        row.length_m.get_or_insert(0.0);
    }
    impedance::fill(&mut row, circuit, id, |k| feeder.phases.contains(first.bus, first.nodes[k]));
    row
}

pub fn devices(model: &GridModel) -> Vec<DeviceRow> {
    let inventory = &model.directory.inventory;
    let rows = model.entries().filter_map(|(index, DeviceEntry { feeder: number, device })| {
        let (listed, feeder) = (&inventory.devices[index], &model.feeders[number]);
        let (at, circuit) = (terminal_of(feeder, device)?, feeder.circuit());
        let own = match device {
            DeviceRef::Element(id) if is_series(circuit, id) => return None,
            DeviceRef::Element(id) => nameplate(circuit, id),
            DeviceRef::Vehicle(_) => {
                DeviceRow { customers: None, ..nameplate(circuit, at.element) }
            }
            _ => {
                let operates = model.directory.qualify(number, &[&circuit.full_name(at.element)]);
                DeviceRow { operates: Some(operates), ..DeviceRow::default() }
            }
        };
        let acts = match device {
            DeviceRef::Regulator(index) => circuit.regulators[index].enabled,
            DeviceRef::Protective(index) => {
                feeder.protection.on_current.relays.devices[index].enabled
            }
            _ => true,
        };
        let bus = &inventory.buses[listed.buses[0]];
        Some(DeviceRow {
            name: listed.name.clone(),
            kind: listed.class,
            bus: bus.name.clone(),
            phases: phases_at(feeder, at),
            enabled: acts && feeder.equipment.state().is_enabled(at.element),
            x: bus.coordinates.map(|[x, _]| x),
            y: bus.coordinates.map(|[_, y]| y),
            ..own
        })
    });
    rows.chain((0..model.feeders.len()).flat_map(|number| capacitor_controls(model, number)))
        .collect()
}

/// These have no points of their own, so the inventory does not list them.
fn capacitor_controls(model: &GridModel, number: usize) -> impl Iterator<Item = DeviceRow> {
    let (feeder, directory) = (&model.feeders[number], &model.directory);
    let circuit = feeder.circuit();
    circuit.capacitor_controls.iter().map(move |control| {
        let bank = ElementId::Capacitor(control.capacitor);
        let bus = directory.bus_index(number, circuit.element(bank).terminals[0].bus);
        let bus = &directory.inventory.buses[bus];
        DeviceRow {
            name: directory.qualify(number, &["capcontrol.", &control.name]),
            kind: "capcontrol",
            bus: bus.name.clone(),
            phases: phases_at(feeder, bank.first_terminal()),
            enabled: control.enabled && feeder.equipment.state().is_enabled(bank),
            operates: Some(directory.qualify(number, &[&circuit.full_name(bank)])),
            x: bus.coordinates.map(|[x, _]| x),
            y: bus.coordinates.map(|[_, y]| y),
            ..DeviceRow::default()
        }
    })
}

fn nameplate(circuit: &Circuit, id: ElementId) -> DeviceRow {
    let connected = |connection, kv, kw| DeviceRow {
        connection: Some(if connection == Connection::Wye { "wye" } else { "delta" }),
        kv: Some(kv),
        kw,
        ..DeviceRow::default()
    };
    let rated = |kva: f64| kva.is_finite().then_some(kva);
    let inverter = |it: &Inverter, kw| DeviceRow {
        kva: rated(it.kva),
        ..connected(it.connection, it.kv, Some(kw))
    };
    match id {
        ElementId::Load(i) => {
            let it = &circuit.loads[i];
            let (kvar, customers) = (Some(it.kvar), Some(it.customers));
            DeviceRow { kvar, customers, ..connected(it.connection, it.kv, Some(it.kw)) }
        }
        ElementId::Generator(i) => {
            let it = &circuit.generators[i];
            let (kvar, kva) = (Some(it.kvar), rated(it.kva));
            DeviceRow { kvar, kva, ..connected(it.connection, it.kv, Some(it.kw)) }
        }
        ElementId::PvSystem(i) => {
            inverter(&circuit.pv_systems[i].inverter, circuit.pv_systems[i].peak_kw)
        }
        ElementId::Storage(i) => {
            let it = &circuit.storage[i];
            DeviceRow {
                kwh: Some(it.rated_kwh).filter(|&kwh| kwh > f64::EPSILON && kwh.is_finite()),
                ..inverter(&it.inverter, it.rated_kw)
            }
        }
        ElementId::Capacitor(i) => {
            let it = &circuit.capacitors[i];
            let connection =
                if it.element.terminals.len() == 1 { Connection::Delta } else { Connection::Wye };
            let kvar = Some(it.steps.iter().map(|step| step.kvar).sum());
            DeviceRow { kvar, ..connected(connection, it.kv, None) }
        }
        ElementId::Source(i) => {
            DeviceRow { kv: Some(circuit.sources[i].base_kv), ..DeviceRow::default() }
        }
        _ => DeviceRow::default(),
    }
}
