//! What all layouts need to know of the grid, worked out once.

use std::rc::Rc;

use gridloom_core::grid::Inventory;
use gridloom_core::names::Registry;

use super::feeder_map::locate;
use super::feeder_tree::{self, FeederTree};
use crate::spec::Coordinates;

pub(super) const CUSTOMERS: &str = "customers";
const CUSTOMER_CLASSES: [&str; 5] = ["load", "generator", "pvsystem", "storage", "ev"];

#[derive(Clone)]
pub(super) struct Atlas {
    /// By their index in the inventory, with the group of those that have customers.
    pub buses: Rc<Registry<usize>>,
    /// By feeder.
    pub trees: Rc<[FeederTree]>,
    /// The unit of the coordinates and the usual length of a line, by which `places` was made.
    scale: (Coordinates, Option<f64>),
    /// What [`locate`] gives.
    pub places: Result<Rc<[Vec<[f64; 2]>]>, usize>,
}

impl Atlas {
    /// Takes what still holds from the atlas of the layout before.
    pub fn new(
        inventory: &Inventory,
        scale: (Coordinates, Option<f64>),
        earlier: Option<Atlas>,
    ) -> Atlas {
        let (buses, trees): (_, Rc<[_]>) = match earlier {
            Some(atlas) if atlas.scale == scale => return atlas,
            Some(atlas) => (atlas.buses, atlas.trees),
            None => (Rc::new(bus_names(inventory)), feeder_tree::grow(inventory).into()),
        };
        let places = locate(&trees, inventory, scale.0, scale.1).map(Rc::from);
        Atlas { buses, trees, scale, places }
    }
}

fn bus_names(inventory: &Inventory) -> Registry<usize> {
    let mut buses = inventory.bus_names();
    let serving =
        inventory.devices.iter().filter(|device| CUSTOMER_CLASSES.contains(&device.class));
    buses.extend_group(CUSTOMERS, serving.filter_map(|device| device.buses.first().copied()));
    buses
}
