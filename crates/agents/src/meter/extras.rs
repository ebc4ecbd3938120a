//! What a meter sends to a user's agent beyond its usual reading: names, and chosen quantities.

use gridloom_core::grid::{Device, GridError, bus_target, sensor_target};
use gridloom_core::input::{Diagnostic, Key};
use gridloom_core::{AgentId, AgentResult, Assembly, Context, Payload, Point};
use rustc_hash::FxHashMap;

use super::phase_targets;
use crate::devices::devices_near;

/// The quantities that every reading has.
const USUAL: [&str; 3] = ["energised", "v_pu", "kw"];

/// What a table asks of all its meters.
pub(crate) struct Wanted<'a> {
    key: &'a Key,
    quantities: &'a [String],
    /// For each bus with a meter: its loads, vehicles, generation and storage.
    customers: FxHashMap<usize, Vec<Device>>,
    /// By bus: the quantity and target of each of the `values` that is measured there.
    values: FxHashMap<usize, Vec<(&'static str, String)>>,
}

/// Points, each with the sign by which it counts.
type Sum = Vec<(Point, f64)>;

enum Field {
    Fixed(Payload),
    Number(Sum),
    List(Vec<Sum>),
}

/// One meter's further fields.
#[derive(Default)]
pub(super) struct Extras(Vec<(String, Field)>);

/// 1 for a class whose power is what it takes, and -1 for one whose power is what it gives.
fn sign(device: &Device) -> Option<f64> {
    match device.class {
        "load" | "ev" => Some(1.0),
        "generator" | "pvsystem" | "storage" => Some(-1.0),
        _ => None,
    }
}

impl<'a> Wanted<'a> {
    /// For the meters at `buses` of the table at `key`.
    pub fn new(
        key: &'a Key,
        quantities: &'a [String],
        values: &[String],
        buses: &[usize],
        assembly: &mut Assembly,
    ) -> Result<Wanted<'a>, Diagnostic> {
        let mut wanted = Wanted {
            key,
            quantities,
            customers: buses.iter().map(|&bus| (bus, Vec::new())).collect(),
            values: FxHashMap::default(),
        };
        let devices = devices_near(assembly, buses.iter().copied(), |it| sign(it).is_some());
        for device in key.at("meters", devices)? {
            wanted.customers.entry(device.buses[0]).and_modify(|all| all.push(device));
        }
        for (index, value) in values.iter().enumerate() {
            let placed = wanted.place_value(value, assembly);
            placed.map_err(|why| key.field("values").index(index).error(why))?;
        }
        Ok(wanted)
    }

    /// An element is measured at its first terminal, so that is where the meter must be.
    fn place_value(&mut self, value: &str, assembly: &mut Assembly) -> Result<(), String> {
        let (quantity, target) = value
            .split_once(':')
            .ok_or("write it as `quantity:target`, such as `metered_kw:line.l1.2`")?;
        let grid = assembly.grid().map_err(|error| error.to_string())?;
        let point = grid.point(target, quantity).map_err(|error| error.to_string())?;
        let info = grid.describe(point);
        let &bus =
            info.buses.first().ok_or(format!("`{target}` is at no bus, so no meter has it"))?;
        if !self.customers.contains_key(&bus) {
            let bus = &grid.inventory().buses[bus].name;
            return Err(format!("`{target}` is measured at bus `{bus}`; add that to `meters`"));
        }
        self.values.entry(bus).or_default().push((info.quantity.name(), info.target.clone()));
        Ok(())
    }

    /// The further fields of the meter `agent` at `bus`.
    pub(super) fn of_meter(
        &self,
        assembly: &mut Assembly,
        agent: AgentId,
        bus: usize,
    ) -> Result<Extras, Diagnostic> {
        let key = self.key;
        let spans = key.at("meters", phase_targets(assembly, bus))?;
        let inventory = key.at("meters", assembly.inventory())?;
        let (name, mut nodes) = (&inventory.buses[bus].name, inventory.buses[bus].nodes.clone());
        nodes.sort_unstable();
        let whole = bus_target(name, inventory);
        let v_nodes = spans.iter().map(|span| format!("{name}{}", &span[whole.len()..]));
        let mut fields = Vec::from(
            [
                ("bus", name.as_str().into()),
                ("nodes", nodes.iter().map(|node| format!("{name}.{node}")).collect()),
                ("v_nodes", v_nodes.collect()),
            ]
            .map(|(field, names)| (field.to_owned(), Field::Fixed(names))),
        );
        let mut site = Site { assembly, agent, customers: &self.customers[&bus] };
        for quantity in self.quantities.iter().map(|it| it.trim().to_lowercase()) {
            let field = match quantity.as_str() {
                usual if USUAL.contains(&usual) || fields.iter().any(|it| it.0 == usual) => {
                    continue;
                }
                "phase_kw" => site.by_node(&nodes, "metered_kw"),
                "phase_kvar" => site.by_node(&nodes, "metered_kvar"),
                "kvar" => site.of_loads("metered_kvar"),
                "v_volts" | "angle_deg" => site.list(spans.iter().map(|it| (&*quantity, it))),
                _ => site.point(&whole, &quantity).map(|it| Field::Number(vec![(it, 1.0)])),
            };
            let hint = |why| format!("{why}; a meter also has kvar, phase_kw and phase_kvar");
            fields.push((quantity, key.at("quantities", field.map_err(hint))?));
        }
        if let Some(values) = self.values.get(&bus) {
            let names = values.iter().map(|(quantity, target)| format!("{quantity}:{target}"));
            let list = site.list(values.iter().map(|(quantity, target)| (*quantity, target)));
            fields.push(("points".into(), Field::Fixed(names.collect())));
            fields.push(("values".into(), key.at("values", list)?));
        }
        Ok(Extras(fields))
    }
}

/// Looks up the points of one meter.
struct Site<'a> {
    assembly: &'a mut Assembly,
    agent: AgentId,
    customers: &'a [Device],
}

impl Site<'_> {
    fn point(&mut self, target: &str, quantity: &str) -> Result<Point, GridError> {
        let sensor = sensor_target(target, self.assembly.inventory()?);
        self.assembly.point(self.agent, &sensor, quantity)
    }

    fn list<'b>(
        &mut self,
        points: impl Iterator<Item = (&'b str, &'b String)>,
    ) -> Result<Field, GridError> {
        let sums = points.map(|(quantity, target)| Ok(vec![(self.point(target, quantity)?, 1.0)]));
        sums.collect::<Result<_, _>>().map(Field::List)
    }

    fn of_loads(&mut self, quantity: &str) -> Result<Field, GridError> {
        let loads = self.customers.iter().filter(|device| device.class == "load");
        let sum = loads.map(|load| Ok((self.point(&load.name, quantity)?, 1.0)));
        sum.collect::<Result<_, _>>().map(Field::Number)
    }

    /// What the customers take at each node, less what they give.
    fn by_node(&mut self, nodes: &[u32], quantity: &str) -> Result<Field, GridError> {
        let mut sums = vec![Sum::new(); nodes.len()];
        for device in self.customers {
            let mut is_counted = false;
            for (node, sum) in nodes.iter().zip(&mut sums) {
                let conductor = format!("{}.{node}", device.name);
                if !self.assembly.grid()?.quantities(&conductor).is_empty() {
                    sum.extend(Some(self.point(&conductor, quantity)?).zip(sign(device)));
                    is_counted = true;
                }
            }
            if !is_counted {
                let why = format!("`{}` cannot be read phase by phase", device.name);
                return Err(GridError::Refused(why));
            }
        }
        Ok(Field::List(sums))
    }
}

impl Extras {
    /// How many measured numbers they hold. Names are known at both ends, and need not travel.
    pub fn numbers(&self) -> u32 {
        let count = |(_, field): &(String, Field)| match field {
            Field::Fixed(_) => 0,
            Field::Number(_) => 1,
            Field::List(sums) => sums.len() as u32,
        };
        self.0.iter().map(count).sum()
    }

    /// The usual `reading` with these fields after its own.
    pub fn add_to(&self, reading: Payload, ctx: &mut Context<'_>) -> AgentResult<Payload> {
        if self.0.is_empty() {
            return Ok(reading);
        }
        let mut total = |sum: &Sum| -> AgentResult<f64> {
            sum.iter().try_fold(0.0, |total, &(point, sign)| Ok(total + sign * ctx.read(point)?))
        };
        let mut fields = reading.fields().to_vec();
        for (name, field) in &self.0 {
            let value = match field {
                Field::Fixed(names) => names.clone(),
                Field::Number(sum) => total(sum)?.into(),
                Field::List(sums) => sums.iter().map(&mut total).collect::<AgentResult<_>>()?,
            };
            fields.push((name.into(), value));
        }
        Ok(Payload::Map(fields.into()))
    }
}
