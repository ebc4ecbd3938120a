//! From the name of a device, a bus or a node to the pairs of nodes that it lies between.

use gridloom_core::grid::GridError;
use gridloom_core::input::Selection;

use crate::circuit::ElementId;
use crate::points::{BusNodes, DeviceEntry, DeviceRef};
use crate::system::model::GridModel;

/// A bus, and pairs of its nodes.
#[derive(PartialEq, Eq, Hash)]
pub struct Place {
    pub name: String,
    pub feeder: usize,
    pub bus: usize,
    pub legs: Vec<[u16; 2]>,
}

/// One node's voltage is to earth, while a current that enters there returns by the neutral.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Injection,
    Voltage,
}

/// A name that is repeated stays so, since the caller's arrays follow its list.
pub fn find(
    model: &GridModel,
    names: &Selection,
    purpose: Purpose,
) -> Result<Vec<Place>, GridError> {
    let mut places = Vec::new();
    for name in &names.0 {
        let own = Selection::from(name.as_str()).expand(|selector| named(model, selector, purpose));
        places.extend(own.map_err(GridError::UnknownName)?);
    }
    Ok(places)
}

/// Each node in turn, against what its bus's customers have it. A neutral itself is against earth.
pub fn of_each_node(model: &GridModel) -> Vec<Place> {
    let mut places = Vec::new();
    for (index, feeder) in model.feeders.iter().enumerate() {
        let state = feeder.equipment.state();
        for bus in 0..state.circuit().buses.len() {
            let spans = feeder.phases.spans(state, bus).nodes;
            for &node in state.nodes(bus) {
                // Two phases of a delta system have one voltage between them.
                let ends_here =
                    |span: &&[u16; 2]| span[1] == node && feeder.phases.contains(bus, node);
                let span = spans
                    .iter()
                    .find(|span| span[0] == node)
                    .or_else(|| spans.iter().find(ends_here));
                let leg = span.copied().unwrap_or([node, 0]);
                let at = BusNodes::across(index, bus, leg);
                let name = model.directory.qualify(index, &[&model.directory.bus_label(&at, '.')]);
                places.push(Place { name, feeder: index, bus, legs: vec![leg] });
            }
        }
    }
    places
}

/// A pattern passes over the devices that have no power of their own.
fn named(model: &GridModel, selector: &str, purpose: Purpose) -> Result<Vec<Place>, String> {
    let (directory, lower) = (&model.directory, selector.trim().to_lowercase());
    let is_of_devices = directory.local(&lower).split_once('.').is_some_and(|(class, _)| {
        directory.inventory.devices.iter().any(|device| device.class == class)
    });
    if !is_of_devices {
        let buses = directory.select_buses(&lower.as_str().into());
        let plain = || directory.select_buses(&lower.replacen("bus.", "", 1).as_str().into());
        return buses.or_else(|_| plain())?.iter().map(|at| at_bus(model, at, purpose)).collect();
    }
    let devices = directory.select_devices(&selector.into())?.into_iter();
    let places: Vec<_> = devices.filter_map(|device| at_device(model, device)).collect();
    if places.is_empty() {
        return Err(format!("`{selector}` is not a load, generator, PV system, store or vehicle"));
    }
    Ok(places)
}

fn at_device(model: &GridModel, device: usize) -> Option<Place> {
    let DeviceEntry { feeder, device: kind } = model.directory.entry(device);
    let (own, circuit) = (&model.feeders[feeder], model.feeders[feeder].circuit());
    let id = match kind {
        DeviceRef::Element(id) => id,
        DeviceRef::Vehicle(index) => own.chargers.get(index).load,
        _ => return None,
    };
    let connection = match id {
        ElementId::Load(index) => circuit.loads[index].connection,
        ElementId::Generator(index) => circuit.generators[index].connection,
        _ => own.equipment.inverter(id)?.0.connection,
    };
    let (element, terminal) = (circuit.element(id), &circuit.element(id).terminals[0]);
    let legs =
        (0..element.phases).map(|phase| connection.ends(element, phase).map(|k| terminal.nodes[k]));
    let name = model.directory.inventory.devices[device].name.clone();
    Some(Place { name, feeder, bus: terminal.bus, legs: legs.collect() })
}

fn at_bus(model: &GridModel, at: &BusNodes, purpose: Purpose) -> Result<Place, String> {
    let (feeder, bus) = (&model.feeders[at.feeder], at.bus);
    let name = model.directory.qualify(at.feeder, &[&model.directory.bus_label(at, '.')]);
    let legs = match *at.nodes {
        [] => feeder.phases.spans(feeder.equipment.state(), bus).nodes.to_vec(),
        [node] if purpose == Purpose::Voltage => vec![[node, 0]],
        [_] if feeder.phases.is_line_to_line(bus) => {
            return Err(format!(
                "`{name}` has no neutral to return by; name the bus, or two of its phases"
            ));
        }
        [node] if node == feeder.phases.neutral(bus) => Vec::new(),
        [node] => vec![[node, feeder.phases.neutral(bus)]],
        [from, to] if from != to => vec![[from, to]],
        _ => return Err(format!("`{name}` must name one node, or two")),
    };
    Ok(Place { name, feeder: at.feeder, bus, legs })
}
