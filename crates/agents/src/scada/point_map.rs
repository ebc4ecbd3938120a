//! A system's point map: read or derived, completed for the applications, and given addresses.

use std::path::Path;

use gridloom_core::grid::{GridError, sensor_target};
use gridloom_core::input::{Column, Diagnostic, Diagnostics, Key, Table, Tables, unknown};
use gridloom_core::telemetry::{Mapping, Need};
use gridloom_core::{AgentId, Assembly, NodeId};
use gridloom_protocols::{Kind, PointRequest, Protocol, Station};
use rustc_hash::FxHashMap;

use super::ScadaSpec;
use super::derived::{self, default_kind};
use super::outstation::Wire;

const COLUMNS: [Column<'_>; 9] = [
    Column::text("outstation"),
    Column::text("target"),
    Column::text("quantity"),
    Column::text("kind"),
    Column::text("address").or(&["ioa", "information object address"]).optional(),
    Column::number("scale").optional(),
    Column::number("deadband").optional(),
    // So that a run's `points.csv` can be given again.
    Column::text("scada").optional(),
    Column::text("station").or(&["common address", "casdu", "link address", "unit id"]).optional(),
];

/// Point lists give addresses in decimal or in hexadecimal. pandas writes 100 as `100.0`.
fn whole_number(column: &str, cell: &str) -> Result<Option<u32>, String> {
    let number = match cell.to_lowercase().strip_prefix("0x") {
        _ if cell.is_empty() => return Ok(None),
        Some(digits) => u32::from_str_radix(digits, 16),
        None => cell.strip_suffix(".0").unwrap_or(cell).parse(),
    };
    let why =
        |_| format!("`{column}` must be a whole number, such as 100 or 0x64, but is `{cell}`");
    number.map(Some).map_err(why)
}

struct Row {
    /// In the picture.
    index: usize,
    request: PointRequest,
    deadband: Option<f64>,
    /// Its row in the user's table.
    row: Option<usize>,
    /// The agent that stands in for the grid.
    device: Option<AgentId>,
}

pub(super) struct PointMap<'a> {
    spec: &'a ScadaSpec,
    key: &'a Key,
    nodes: &'a [NodeId],
    on_node: FxHashMap<NodeId, usize>,
    /// The first outstation at each bus.
    at_bus: FxHashMap<usize, usize>,
    /// For each outstation.
    rows: Vec<Vec<Row>>,
    /// The outstation and the row, by the index in the picture and whether it is a command.
    places: FxHashMap<(usize, bool), (usize, usize)>,
    table: Option<Table>,
    /// The outstations' addresses that the table gives.
    stations: FxHashMap<usize, u16>,
    has_idle_deadband: bool,
}

impl<'a> PointMap<'a> {
    pub fn new(
        spec: &'a ScadaSpec,
        key: &'a Key,
        nodes: &'a [NodeId],
        assembly: &Assembly,
    ) -> Self {
        let mut at_bus = FxHashMap::default();
        for (outstation, &node) in nodes.iter().enumerate().rev() {
            at_bus.extend(assembly.buses_of(node).iter().map(|&bus| (bus, outstation)));
        }
        let rows = nodes.iter().map(|_| Vec::new()).collect();
        PointMap {
            spec,
            key,
            nodes,
            at_bus,
            rows,
            places: FxHashMap::default(),
            table: None,
            stations: FxHashMap::default(),
            has_idle_deadband: false,
            on_node: nodes.iter().copied().zip(0..).collect(),
        }
    }

    /// Adds a point with no address of its own, unless it is there. Gives its row.
    fn add(&mut self, outstation: usize, index: usize, kind: Kind) -> &mut Row {
        let (outstation, row) =
            *self.places.entry((index, kind.is_control())).or_insert_with(|| {
                let request = PointRequest { kind, address: None, scale: None };
                self.rows[outstation].push(Row {
                    index,
                    request,
                    deadband: None,
                    row: None,
                    device: None,
                });
                (outstation, self.rows[outstation].len() - 1)
            });
        &mut self.rows[outstation][row]
    }

    pub fn derive(&mut self, assembly: &mut Assembly) -> Result<(), Diagnostic> {
        for point in self.key.at("outstations", derived::points(&self.at_bus, assembly))? {
            let index = assembly.picture().intern(&self.spec.name, &point.target, &point.quantity);
            self.add(point.outstation, index, default_kind(&point.quantity, point.is_command));
        }
        Ok(())
    }

    pub fn read(
        &mut self,
        path: &Path,
        systems: &[ScadaSpec],
        tables: &dyn Tables,
        assembly: &mut Assembly,
    ) -> Result<(), Diagnostics> {
        let table = tables.read(path, &self.key.field("points"), &COLUMNS)?;
        let name = |node: &NodeId| assembly.names().nodes.name(node.index()).to_lowercase();
        let outstations = self.nodes.iter().map(name).zip(0..).collect();
        let mut diagnostics = Diagnostics::default();
        for row in 0..table.lines.len() {
            let names = || systems.iter().map(|system| system.name.as_str());
            let read = match table.text(7, row) {
                name if name.is_empty() || name == self.spec.name => {
                    self.read_row(&table, row, &outstations, assembly)
                }
                name if names().any(|other| other == name) => Ok(()),
                name => Err(unknown("SCADA system", name, names())),
            };
            diagnostics.keep(read.map_err(|why| table.error(row, why)));
            if diagnostics.is_full() {
                break;
            }
        }
        self.table = Some(table);
        diagnostics.or(())
    }

    fn read_row(
        &mut self,
        table: &Table,
        row: usize,
        outstations: &FxHashMap<String, usize>,
        assembly: &mut Assembly,
    ) -> Result<(), String> {
        let [outstation, target, quantity, kind] = [0, 1, 2, 3].map(|it| table.text(it, row));
        let [scale, deadband] =
            [5, 6].map(|it| table.numbers(it).get(row).copied().filter(|it| !it.is_nan()));
        let address = whole_number("address", table.text(4, row))?;
        let station = whole_number("station", table.text(8, row))?;
        let Some(&outstation) = outstations.get(&outstation.to_lowercase()) else {
            let mut names = Vec::from_iter(outstations.keys().map(String::as_str));
            names.sort_unstable();
            return Err(unknown("outstation", outstation, names));
        };
        let name = kind.to_lowercase().replace(['-', '_', ' '], "");
        let is_named = |it: &Kind| it.name() == name || (*it == Kind::Analogue && name == "analog");
        let kind = (Kind::ALL.into_iter().find(is_named))
            .ok_or_else(|| unknown("kind", kind, Kind::ALL.map(Kind::name)))?;
        let (index, is_settable) = self.find_point(target, quantity, kind, assembly)?;
        let is_modbus = self.spec.protocol == super::spec::ProtocolName::Modbus;
        let reports = kind == Kind::Analogue && !is_modbus;
        for (holds, otherwise) in [
            (is_settable || !kind.is_control(), "this quantity can be read, but not set"),
            (
                !kind.is_binary() || derived::is_binary(&quantity.to_lowercase()) != Some(false),
                "this quantity is no yes or no, so it must be an `analogue` or a `setpoint`",
            ),
            (scale.is_none_or(|it| it != 0.0), "`scale` cannot be 0"),
            (
                scale.is_none_or(|it| it == 1.0) || !kind.is_binary(),
                "a state or a switch has no `scale`",
            ),
            (deadband.is_none_or(|it| it >= 0.0), "`deadband` cannot be negative"),
        ] {
            if !holds {
                return Err(otherwise.into());
            }
        }
        if deadband.is_some() && !reports && !std::mem::replace(&mut self.has_idle_deadband, true) {
            let why = "`deadband` has an effect only on the analogues of IEC 104 and DNP3";
            assembly.warn(table.error(row, why));
        }
        if let Some(station) = station {
            let most = if is_modbus { 255 } else { 65_519 };
            if !(1..=most).contains(&station) {
                return Err(format!("`station` must be a whole number from 1 to {most}"));
            }
            if *self.stations.entry(outstation).or_insert(station as u16) != station as u16 {
                return Err("an earlier row gives this outstation another `station`".into());
            }
        }
        let added = self.add(outstation, index, kind);
        if let Some(earlier) = added.row.replace(row) {
            return Err(format!("line {} has this point already", table.lines[earlier]));
        }
        added.request = PointRequest { kind, address, scale: scale.filter(|_| !kind.is_binary()) };
        added.deadband = deadband;
        Ok(())
    }

    /// The index in the picture of a point of the grid or of an application, and whether it can be set.
    fn find_point(
        &self,
        target: &str,
        quantity: &str,
        kind: Kind,
        assembly: &mut Assembly,
    ) -> Result<(usize, bool), String> {
        let picture = assembly.picture();
        let is_provided = |&index: &usize| {
            let point = &picture.points[index];
            let fits = |need: &Need| need.device.is_some() && need.is_command == kind.is_control();
            point.scada == self.spec.name && point.needs.iter().any(fits)
        };
        if let Some(index) = picture.find(target, quantity).iter().copied().find(is_provided) {
            return Ok((index, kind.is_control()));
        }
        let grid = assembly.grid().map_err(|error| error.to_string())?;
        let point = grid.point(target, quantity).map_err(|error| error.to_string())?;
        let info = grid.describe(point).clone();
        let quantity = info.quantity.to_string();
        Ok((assembly.picture().intern(&self.spec.name, &info.target, &quantity), info.settable))
    }

    /// Adds the points that applications need, or checks that the user's map has them.
    pub fn provide_needs(
        &mut self,
        master: NodeId,
        assembly: &mut Assembly,
    ) -> Result<(), Diagnostic> {
        for index in 0..assembly.picture().points.len() {
            let point = &assembly.picture().points[index];
            if point.scada == self.spec.name {
                for need in point.needs.clone() {
                    self.provide(index, &need, master, assembly)
                        .map_err(|why| need.key.error(why))?;
                }
            }
        }
        Ok(())
    }

    fn provide(
        &mut self,
        index: usize,
        need: &Need,
        master: NodeId,
        assembly: &mut Assembly,
    ) -> Result<(), String> {
        let point = &assembly.picture().points[index];
        let (target, quantity, scada) =
            (point.target.clone(), point.quantity.clone(), &self.spec.name);
        if assembly.node_of(need.user) != master {
            return Err(format!("`node` must be that of the master of `{scada}`"));
        }
        let grid = assembly.grid().map_err(|error| error.to_string())?;
        let buses = grid.point(&target, &quantity).ok().map(|it| grid.describe(it).buses.clone());
        let known = self.places.get(&(index, need.is_command)).map(|&(outstation, _)| outstation);
        if known.is_none() && buses.is_some() && self.table.is_some() {
            let kind = default_kind(&quantity, need.is_command).name();
            return Err(format!(
                "the point map of `{scada}` lacks the {kind} `{quantity}:{target}`"
            ));
        }
        let outstation = match need.device.map(|device| assembly.node_of(device)) {
            Some(node) => self.on_node.get(&node).copied(),
            None => known.or_else(|| buses?.iter().find_map(|bus| self.at_bus.get(bus).copied())),
        };
        let outstation = outstation.filter(|&it| known.is_none_or(|known| known == it));
        let outstation =
            outstation.ok_or(format!("`{scada}` needs an outstation at `{target}`"))?;
        let row = self.add(outstation, index, default_kind(&quantity, need.is_command));
        if row.device.is_some() && need.device.is_some() && row.device != need.device {
            return Err(format!("another application has `{quantity}:{target}` already"));
        }
        row.device = row.device.or(need.device);
        Ok(())
    }

    /// Gives one outstation's points their addresses, enters them in the picture, and wires them.
    pub fn finish(
        &self,
        outstation: usize,
        [master, agent]: [AgentId; 2],
        protocol: Protocol,
        assembly: &mut Assembly,
    ) -> Result<(Station, Vec<usize>, Vec<Wire>), Diagnostic> {
        let (rows, node, key) = (&self.rows[outstation], self.nodes[outstation], self.key);
        if rows.is_empty() {
            let name = assembly.names().nodes.name(node.index());
            let why = if self.table.is_some() {
                "has no row in `points`"
            } else {
                "is at no bus of its own"
            };
            return Err(key.field("outstations").error(format!("`{name}` {why}")));
        }
        // A Modbus unit identifier ends at 247.
        let address = 1 + if protocol == Protocol::Modbus { outstation % 247 } else { outstation };
        let address = self.stations.get(&outstation).copied().unwrap_or(address as u16);
        let requests = Vec::from_iter(rows.iter().map(|row| row.request));
        let station = Station::new(protocol, address, &requests).map_err(|error| {
            match self.table.as_ref().zip(rows[error.point].row) {
                Some((table, row)) => table.error(row, error),
                None => key.field("outstations").error(error),
            }
        })?;
        let mut wiring = Vec::with_capacity(rows.len());
        for (row, point) in rows.iter().zip(station.points()) {
            let reports = protocol.reports_by_exception();
            let (wire, deadband) =
                key.at("outstations", self.wire(row, agent, reports, assembly))?;
            wiring.push(wire);
            let mapping = Some(Mapping {
                master,
                outstation: node,
                station: station.address(),
                kind: point.kind.name(),
                address: point.address,
                scale: point.scale,
                deadband,
            });
            let entry = &mut assembly.picture().points[row.index];
            *if point.kind.is_control() { &mut entry.command } else { &mut entry.measurement } =
                mapping;
        }
        Ok((station, rows.iter().map(|row| row.index).collect(), wiring))
    }

    /// Gives the deadband too, if it is an analogue that `reports` by exception.
    fn wire(
        &self,
        row: &Row,
        agent: AgentId,
        reports: bool,
        assembly: &mut Assembly,
    ) -> Result<(Wire, Option<f64>), GridError> {
        let point = &assembly.picture().points[row.index];
        let (target, quantity, kind) =
            (point.target.clone(), point.quantity.clone(), row.request.kind);
        // A band of 1 % is an eighth of the range that a controller keeps the voltage in.
        let is_controlled = quantity == "v_pu" && !point.needs.is_empty();
        let share = self.spec.deadband.unwrap_or(if is_controlled { 0.001 } else { 0.01 });
        assembly.picture().points[row.index].truth =
            assembly.grid()?.point(&target, &quantity).ok();
        if let Some(agent) = row.device {
            return Ok((Wire::Device { agent, quantity, value: f64::NAN }, None));
        }
        let plain = assembly.wire(agent, &target, &quantity)?;
        if kind.is_control() {
            return Ok((Wire::Control(plain), None));
        }
        let sensor = sensor_target(&target, assembly.inventory()?);
        let sensor = assembly.wire(agent, &sensor, &quantity).unwrap_or(plain);
        let default = || share * derived::rating(assembly, &target, &quantity);
        let deadband =
            (reports && kind == Kind::Analogue).then(|| row.deadband.unwrap_or_else(default));
        Ok((Wire::Measurement { sensor, plain, deadband }, deadband))
    }
}
