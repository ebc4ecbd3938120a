//! The names of every feeder's buses and devices.

use std::borrow::Cow;

use gridloom_core::grid::{Bus, Device, Inventory, sensor_target};
use gridloom_core::input::{Selection, unknown};
use gridloom_core::names::{is_pattern, matching};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::circuit::{Circuit, ElementId, ProtectiveDevice, TerminalId};
use crate::collections::KeyIndex;
use crate::feeder::Feeder;

/// What a device's name stands for in its feeder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeviceRef {
    Element(ElementId),
    /// An index into the feeder's vehicles.
    Vehicle(usize),
    /// An index into the circuit's regulators.
    Regulator(usize),
    /// An index into the feeder's fuses, reclosers and relays.
    Protective(usize),
    /// By the terminal that it opens.
    SwitchControl(TerminalId),
    /// One that an event has defined, by its number in the feeder.
    ShortCircuit(usize),
    /// An index into the feeder's storms.
    Storm(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DeviceEntry {
    pub feeder: usize,
    pub device: DeviceRef,
}

/// A bus of one feeder, and the nodes that were written after its name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BusNodes {
    pub feeder: usize,
    /// An index into the feeder's circuit.
    pub bus: usize,
    pub nodes: SmallVec<[u16; 4]>,
}

impl BusNodes {
    /// The voltage between two nodes. Earth is not written.
    pub fn across(feeder: usize, bus: usize, nodes: [u16; 2]) -> Self {
        BusNodes { feeder, bus, nodes: nodes.into_iter().filter(|&node| node != 0).collect() }
    }
}

#[derive(Default)]
pub struct Directory {
    pub inventory: Inventory,
    /// Each feeder's name; the only feeder's may be empty.
    feeders: Vec<String>,
    feeder_index: FxHashMap<String, usize>,
    first_buses: Vec<usize>,
    buses: KeyIndex,
    devices: KeyIndex,
    /// In the order of the inventory's devices.
    entries: Vec<DeviceEntry>,
    /// Each feeder's, as indices into the inventory.
    devices_of: Vec<Vec<usize>>,
    /// The full names of the devices that a drawn share has left out.
    pub left_out: Vec<String>,
    /// The classes of the tables that had no place, as when they are beside what was left out.
    pub empty_classes: Vec<&'static str>,
}

impl Directory {
    /// Lists the feeders' own buses and devices.
    pub fn new<'a>(feeders: impl Iterator<Item = (&'a str, &'a Circuit)> + Clone) -> Self {
        let names: Vec<String> = feeders.clone().map(|(name, _)| name.to_owned()).collect();
        let feeder_index = names.iter().cloned().zip(0..).collect();
        let mut directory = Directory { feeders: names, feeder_index, ..Directory::default() };
        for (feeder, (_, circuit)) in feeders.enumerate() {
            directory.list_buses(feeder, circuit);
            directory.list_devices(feeder, circuit);
        }
        directory
    }

    fn list_buses(&mut self, feeder: usize, circuit: &Circuit) {
        self.first_buses.push(self.inventory.buses.len());
        for bus in &circuit.buses {
            let name = self.qualify(feeder, &[&bus.name]);
            let nodes = bus.nodes.iter().map(|&node| node.into()).collect();
            let all = &mut self.inventory.buses;
            all.push(Bus { name, feeder, nodes, coordinates: bus.position });
            self.buses.insert(all.len() - 1, |index| all[index].name.as_str());
        }
    }

    fn list_devices(&mut self, feeder: usize, circuit: &Circuit) {
        self.devices_of.push(Vec::new());
        for id in circuit.element_ids() {
            self.add_element(feeder, circuit, id);
        }
        for (index, regulator) in circuit.regulators.iter().enumerate() {
            let element = ElementId::Transformer(regulator.transformer);
            let at = TerminalId { element, terminal: regulator.winding };
            let entry = DeviceEntry { feeder, device: DeviceRef::Regulator(index) };
            self.add(entry, "regcontrol", &regulator.name, [bus_at(circuit, at)], None);
        }
        for (index, device) in circuit.protection.iter().enumerate() {
            self.add_protective(feeder, circuit, index, device);
        }
        for control in &circuit.switch_controls {
            let entry = DeviceEntry { feeder, device: DeviceRef::SwitchControl(control.switched) };
            self.add(entry, "swtcontrol", &control.name, [bus_at(circuit, control.switched)], None);
        }
    }

    pub fn add_protective(
        &mut self,
        feeder: usize,
        circuit: &Circuit,
        index: usize,
        device: &ProtectiveDevice,
    ) {
        let entry = DeviceEntry { feeder, device: DeviceRef::Protective(index) };
        self.add(
            entry,
            device.kind.class(),
            &device.name,
            [bus_at(circuit, device.switched)],
            None,
        );
    }

    pub fn add_element(&mut self, feeder: usize, circuit: &Circuit, id: ElementId) {
        let element = circuit.element(id);
        let length_m = if let ElementId::Line(i) = id { circuit.lines[i].length_m } else { None };
        let buses = element.terminals.iter().map(|terminal| terminal.bus);
        let entry = DeviceEntry { feeder, device: DeviceRef::Element(id) };
        self.add(entry, id.class(), &element.name, buses, length_m);
        if let Some(device) = self.inventory.devices.last_mut() {
            let has_open_phase =
                element.terminals.iter().any(|end| end.open & element.phase_mask() != 0);
            device.is_open = has_open_phase || !element.enabled;
        }
    }

    /// Lists a device at buses of its own feeder's circuit.
    pub fn add(
        &mut self,
        entry: DeviceEntry,
        class: &'static str,
        name: &str,
        buses: impl IntoIterator<Item = usize>,
        length_m: Option<f64>,
    ) {
        let name = self.qualify(entry.feeder, &[class, ".", name]);
        let buses = buses.into_iter().map(|bus| self.bus_index(entry.feeder, bus)).collect();
        self.devices_of[entry.feeder].push(self.entries.len());
        self.entries.push(entry);
        let (is_open, is_switch) = (false, false);
        let all = &mut self.inventory.devices;
        all.push(Device { name, class, buses, length_m, is_open, is_switch });
        self.devices.insert(all.len() - 1, |index| all[index].name.as_str());
    }

    fn find_bus(&self, name: &str) -> Option<usize> {
        self.buses.find(name, |index| self.inventory.buses[index].name.as_str())
    }

    pub fn has_several_feeders(&self) -> bool {
        self.feeders.len() > 1
    }

    /// The parts joined, after the feeder's name if there are several.
    pub fn qualify(&self, feeder: usize, parts: &[&str]) -> String {
        if self.has_several_feeders() {
            [&self.feeders[feeder], "/", &parts.concat()].concat()
        } else {
            parts.concat()
        }
    }

    /// The feeder that a name in lower case starts with, and the rest of it.
    pub fn split<'a>(&self, name: &'a str) -> Result<(usize, &'a str), String> {
        if !self.has_several_feeders() {
            return Ok((0, self.without_only_feeder(name)));
        }
        let Some((feeder, rest)) = name.split_once('/') else {
            let first = &self.feeders[0];
            return Err(format!("there are several feeders, so say which: `{first}/{name}`"));
        };
        let names = || self.feeders.iter().map(String::as_str);
        let index = self.feeder_index.get(feeder).ok_or_else(|| unknown("feeder", feeder, names()));
        Ok((*index?, rest))
    }

    /// Lets a scenario that was written for several feeders run with one.
    fn without_only_feeder<'a>(&self, name: &'a str) -> &'a str {
        match (name.split_once('/'), self.feeders.as_slice()) {
            (Some((feeder, rest)), [only]) if feeder == only || feeder == "*" => rest,
            _ => name,
        }
    }

    /// The one of several feeders to which a pattern keeps.
    fn feeder_named_in(&self, pattern: &str) -> Option<usize> {
        let (name, _) = pattern.split_once('/').filter(|_| self.has_several_feeders())?;
        self.feeder_index.get(name).copied()
    }

    fn normalise(&self, name: &str) -> String {
        self.without_only_feeder(&name.trim().to_lowercase()).to_owned()
    }

    /// Where a circuit's bus is in the inventory.
    pub fn bus_index(&self, feeder: usize, bus: usize) -> usize {
        self.first_buses[feeder] + bus
    }

    fn bus_nodes(&self, index: usize, nodes: &[u16]) -> BusNodes {
        let feeder = self.inventory.buses[index].feeder;
        BusNodes { feeder, bus: index - self.first_buses[feeder], nodes: nodes.into() }
    }

    /// Takes node numbers off the end of a name, until what is left is a bus's.
    fn split_nodes<'a>(&self, mut name: &'a str) -> (&'a str, SmallVec<[u16; 4]>) {
        let mut nodes = SmallVec::new();
        while self.find_bus(name).is_none()
            && let Some((rest, Ok(node))) = name.rsplit_once('.').map(|(a, b)| (a, b.parse()))
        {
            nodes.insert(0, node);
            name = rest;
        }
        (name, nodes)
    }

    fn missing_node(&self, index: usize, nodes: &[u16]) -> Option<u16> {
        let known = &self.inventory.buses[index].nodes;
        nodes.iter().copied().find(|&node| node != 0 && !known.contains(&node.into()))
    }

    fn bus_names(&self) -> impl Iterator<Item = &str> {
        self.inventory.buses.iter().map(|bus| bus.name.as_str())
    }

    pub fn device_names(&self) -> impl Iterator<Item = &str> {
        self.inventory.devices.iter().map(|device| device.name.as_str())
    }

    /// A bus such as `north/671`, or some of its nodes such as `north/671.1.2`.
    pub fn bus(&self, written: &str) -> Result<BusNodes, String> {
        let written = self.normalise(written);
        self.split(&written)?;
        let (name, nodes) = self.split_nodes(&written);
        let index = self.find_bus(name).ok_or_else(|| unknown("bus", name, self.bus_names()))?;
        match self.missing_node(index, &nodes) {
            None => Ok(self.bus_nodes(index, &nodes)),
            Some(node) => {
                let known = &self.inventory.buses[index].nodes;
                Err(format!("bus `{name}` has no node {node}; its nodes are {known:?}"))
            }
        }
    }

    /// A pattern passes over the buses that lack its nodes, or have none.
    pub fn select_buses(&self, selection: &Selection) -> Result<Vec<BusNodes>, String> {
        selection.expand(|selector| {
            if !is_pattern(&self.normalise(selector)) {
                return Ok(vec![self.bus(selector)?]);
            }
            let selector = self.normalise(selector);
            let (pattern, nodes) = self.split_nodes(&selector);
            let all = &self.inventory.buses;
            let among = self.feeder_named_in(pattern).map_or(0..all.len(), |feeder| {
                self.first_buses[feeder]
                    ..self.first_buses.get(feeder + 1).copied().unwrap_or(all.len())
            });
            let names = all[among.clone()].iter().map(|bus| bus.name.as_str());
            let mut found: Vec<usize> = matching("bus", pattern, names)?;
            found.iter_mut().for_each(|bus| *bus += among.start);
            found.retain(|&bus| {
                !self.inventory.buses[bus].nodes.is_empty()
                    && self.missing_node(bus, &nodes).is_none()
            });
            if found.is_empty() {
                return Err(format!("no bus that matches `{selector}` has the nodes for it"));
            }
            Ok(found.into_iter().map(|bus| self.bus_nodes(bus, &nodes)).collect())
        })
    }

    /// A device's index in the inventory, by its full name in lower case.
    pub fn find_device(&self, name: &str) -> Option<usize> {
        self.devices.find(name, |index| self.inventory.devices[index].name.as_str())
    }

    /// What one name or pattern stands for, which may be nothing.
    pub fn find_devices(&self, selector: &str) -> Vec<usize> {
        let selector = self.normalise(selector);
        match (self.find_device(&selector), self.feeder_named_in(&selector)) {
            (Some(device), _) => vec![device],
            _ if !is_pattern(&selector) => Vec::new(),
            (_, None) => matching("device", &selector, self.device_names()).unwrap_or_default(),
            (_, Some(feeder)) => {
                let own = &self.devices_of[feeder];
                let names = own.iter().map(|&device| self.inventory.devices[device].name.as_str());
                let found = matching::<usize>("device", &selector, names).unwrap_or_default();
                found.into_iter().map(|place| own[place]).collect()
            }
        }
    }

    pub fn entry(&self, device: usize) -> DeviceEntry {
        self.entries[device]
    }

    /// The devices that names and patterns stand for, as indices into the inventory.
    pub fn select_devices(&self, selection: &Selection) -> Result<Vec<usize>, String> {
        selection.expand(|selector| self.select(selector))
    }

    fn select(&self, selector: &str) -> Result<Vec<usize>, String> {
        let selector = self.normalise(selector);
        match self.find_devices(&selector) {
            found if !found.is_empty() => Ok(found),
            _ if is_pattern(&selector) => Err(format!("no device matches `{selector}`")),
            _ => Err(unknown("device", &selector, self.device_names())),
        }
    }

    /// Like [`select_devices`](Self::select_devices), but a lone pattern may fit only devices that a
    /// drawn share has left out. A sweep of the share can then begin at 0.
    pub fn select_if_drawn(&self, selection: &Selection) -> Result<Vec<usize>, String> {
        let is_drawn = |pattern: &String| {
            let pattern = self.normalise(pattern);
            let class = pattern
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .split('.')
                .next()
                .unwrap_or_default();
            let left_out = self.left_out.iter().map(String::as_str);
            is_pattern(&pattern)
                && (self.empty_classes.contains(&class)
                    || matching::<usize>("device", &pattern, left_out).is_ok())
        };
        match self.select_devices(selection) {
            Err(_) if matches!(&selection.0[..], [only] if is_drawn(only)) => Ok(Vec::new()),
            selected => selected,
        }
    }

    /// The targets that one pattern stands for: buses, devices, their conductors or sensors, or grids.
    pub fn find_targets(&self, pattern: &str, feeders: &[Feeder]) -> Result<Vec<String>, String> {
        let pattern = self.normalise(pattern);
        let (feeder, local) = pattern.split_at(pattern.find('/').map_or(0, |slash| slash + 1));
        if let Some(measured) = local.strip_prefix("sensor.") {
            let found = self.find_targets(&[feeder, measured].concat(), feeders)?;
            return Ok(found.iter().map(|it| sensor_target(it, &self.inventory)).collect());
        } else if !is_pattern(&pattern) || local.starts_with("bus.") {
            return self.select_targets(&pattern.as_str().into(), feeders);
        } else if local == "grid" {
            let names = self.feeders.iter().map(String::as_str);
            let found = matching::<usize>("feeder", feeder.trim_end_matches('/'), names)?;
            return Ok(found.into_iter().map(|it| self.qualify(it, &["grid"])).collect());
        }
        let (devices, conductor) = match pattern.rsplit_once('.') {
            Some((devices, node)) if devices.contains('.') && node.parse::<u16>().is_ok() => {
                (devices, &pattern[devices.len()..])
            }
            _ => (pattern.as_str(), ""),
        };
        let found = self.select_if_drawn(&devices.into())?.into_iter();
        Ok(found.map(|device| [&self.inventory.devices[device].name, conductor].concat()).collect())
    }

    /// The targets of points that names and patterns stand for.
    pub fn select_targets(
        &self,
        selection: &Selection,
        feeders: &[Feeder],
    ) -> Result<Vec<String>, String> {
        selection.expand(|selector| {
            let selector = self.normalise(selector);
            if !is_pattern(&selector) {
                return Ok(vec![selector]);
            }
            let buses = match selector.split_once("bus.") {
                Some((feeder, bus)) if feeder.is_empty() || feeder.ends_with('/') => {
                    let buses = |bus| self.select_buses(&format!("{feeder}{bus}").as_str().into());
                    match bus.strip_suffix(".*") {
                        Some(whole) => phases_of(&buses(whole)?, feeders)?,
                        None => buses(bus)?,
                    }
                }
                _ => {
                    let devices = self.select_devices(&selector.as_str().into())?.into_iter();
                    return Ok(devices.map(|d| self.inventory.devices[d].name.clone()).collect());
                }
            };
            Ok(buses.iter().map(|bus| self.bus_target(bus)).collect())
        })
    }

    /// A name without its feeder's.
    pub fn local<'a>(&self, name: &'a str) -> &'a str {
        self.split(name).map_or(name, |(_, local)| local)
    }

    /// The bus's name in its feeder, then each node after a `separator`.
    pub fn bus_label(&self, at: &BusNodes, separator: char) -> Cow<'_, str> {
        let name = &self.inventory.buses[self.bus_index(at.feeder, at.bus)].name;
        let name = if self.has_several_feeders() { self.local(name) } else { name };
        at.nodes.iter().fold(name.into(), |label, node| format!("{label}{separator}{node}").into())
    }

    /// Such as `north/bus.671.1`.
    pub fn bus_target(&self, at: &BusNodes) -> String {
        self.qualify(at.feeder, &["bus.", &self.bus_label(at, '.')])
    }
}

/// Each phase of these buses, as customers have it: to the neutral, to the next phase, or to earth.
fn phases_of(buses: &[BusNodes], feeders: &[Feeder]) -> Result<Vec<BusNodes>, String> {
    let mut phases = Vec::new();
    for at in buses {
        if !at.nodes.is_empty() {
            return Err("`.*` stands for a bus's phases, so no node may come before it".into());
        }
        let feeder = &feeders[at.feeder];
        let spans = feeder.phases.spans(feeder.equipment.state(), at.bus).nodes;
        phases.extend(spans.into_iter().map(|span| BusNodes::across(at.feeder, at.bus, span)));
    }
    Ok(phases)
}

fn bus_at(circuit: &Circuit, at: TerminalId) -> usize {
    circuit.element(at.element).terminals[at.terminal].bus
}

/// A name that the scenario gives, in lower case.
pub fn check_name(name: &str) -> Result<String, String> {
    let name = name.trim().to_lowercase();
    if name.is_empty() || name.contains(['/', '.', '*', '?', ':']) {
        Err(format!("`{name}` cannot be a name: it must not be empty, or hold / . * ? or :"))
    } else {
        Ok(name)
    }
}
