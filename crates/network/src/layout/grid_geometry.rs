//! What all layouts need to know of the grid, worked out once.

use std::cell::OnceCell;
use std::rc::Rc;

use gridloom_core::grid::Inventory;
use gridloom_core::names::{Registry, is_pattern};

use super::feeder_map::{FeederMap, locate};
use super::feeder_tree::{self, FeederTree};
use crate::spec::Coordinates;

pub(super) const CUSTOMERS: &str = "customers";
pub(super) const SWITCHES: &str = "switches";
const SWITCHGEAR_CLASSES: [&str; 4] = ["fuse", "recloser", "relay", "swtcontrol"];
const CUSTOMER_CLASSES: [&str; 5] = ["load", "generator", "pvsystem", "storage", "ev"];

#[derive(Clone)]
pub(super) struct GridGeometry {
    /// By their index in the inventory, with the groups of those that have customers and switches.
    pub buses: Rc<Registry<usize>>,
    /// The names of the inventory's devices, once a layout has asked for one.
    devices: Rc<OnceCell<Registry<usize>>>,
    /// By feeder.
    pub trees: Rc<[FeederTree]>,
    /// The unit of the coordinates and the usual length of a line, by which `map` was made.
    scale: (Coordinates, Option<f64>),
    /// What [`locate`] gives.
    pub map: Result<Rc<FeederMap>, usize>,
}

impl GridGeometry {
    /// Takes what still holds from the geometry of the layout before.
    pub fn new(
        inventory: &Inventory,
        scale: (Coordinates, Option<f64>),
        earlier: Option<GridGeometry>,
    ) -> GridGeometry {
        let (buses, devices, trees): (_, _, Rc<[_]>) = match earlier {
            Some(grid_geometry) if grid_geometry.scale == scale => return grid_geometry,
            Some(grid_geometry) => {
                (grid_geometry.buses, grid_geometry.devices, grid_geometry.trees)
            }
            None => {
                (Rc::new(bus_names(inventory)), Rc::default(), feeder_tree::grow(inventory).into())
            }
        };
        let map = locate(&trees, inventory, scale.0, scale.1).map(Rc::from);
        GridGeometry { buses, devices, trees, scale, map }
    }

    /// The buses that a selector stands for. Devices stand for the buses of their first terminals.
    pub fn select(&self, selector: &str, inventory: &Inventory) -> Result<Vec<usize>, String> {
        let selector = selector.to_lowercase();
        let why = match self.buses.select(&selector) {
            Ok(buses) => return Ok(buses),
            Err(why) => why,
        };
        let local = selector.rsplit('/').next().unwrap_or_default();
        let class = local.split_once('.').map(|(class, _)| class);
        if class.is_none_or(|class| !class.starts_with(char::is_alphabetic)) {
            let also = format!(" (`{CUSTOMERS}`, `{SWITCHES}` and devices are also allowed)");
            return Err(if is_pattern(&selector) { why } else { why + &also });
        }
        let devices = self.devices.get_or_init(|| {
            let mut names = Registry::new("device");
            inventory.devices.iter().for_each(|device| _ = names.intern(&device.name));
            names
        });
        let first_bus = |device: usize| inventory.devices[device].buses.first().copied();
        Ok(devices.select(&selector)?.into_iter().filter_map(first_bus).collect())
    }
}

fn bus_names(inventory: &Inventory) -> Registry<usize> {
    let mut buses = inventory.bus_names();
    let serving =
        inventory.devices.iter().filter(|device| CUSTOMER_CLASSES.contains(&device.class));
    buses.extend_group(CUSTOMERS, serving.filter_map(|device| device.buses.first().copied()));
    let switching = (inventory.devices.iter())
        .filter(|device| device.is_switch || SWITCHGEAR_CLASSES.contains(&device.class));
    buses.extend_group(SWITCHES, switching.filter_map(|device| device.buses.first().copied()));
    buses
}
