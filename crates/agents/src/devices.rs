//! Finding the grid's devices for an application, without searching other feeders than its own.

use gridloom_core::grid::{Device, GridError, Inventory};
use gridloom_core::input::{Selection, unknown};
use gridloom_core::names::is_pattern;
use gridloom_core::{Assembly, Time};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::overlay::Member;

/// The devices of these classes that `selection` names; without it, all of them.
pub(crate) fn select_devices(
    assembly: &mut Assembly,
    selection: Option<&Selection>,
    classes: &[&str],
) -> Result<Vec<Device>, String> {
    let grid = &*assembly.grid().map_err(|error| error.to_string())?;
    let (all, kind) = (&grid.inventory().devices, classes.join(" or "));
    let fits = |&device: &usize| classes.contains(&all[device].class);
    let fitting = || (0..all.len()).filter(fits);
    let chosen: Vec<usize> = match selection {
        None => fitting().collect(),
        Some(selection) => selection.expand(|selector| {
            let mut found = grid.find_devices(&selector.to_lowercase());
            found.retain(fits);
            match (found.is_empty(), is_pattern(selector)) {
                (false, _) => Ok(found),
                (_, true) => Err(format!("no {kind} matches `{selector}`")),
                _ => Err(unknown(&kind, selector, fitting().map(|it| all[it].name.as_str()))),
            }
        })?,
    };
    if chosen.is_empty() {
        return Err(format!("at least one {kind} is needed"));
    }
    Ok(chosen.into_iter().map(|found| all[found].clone()).collect())
}

/// What comes before the names on the feeder of a bus or device: `north/`, or nothing if it is the only one.
pub(crate) fn feeder_prefix<'a>(name: &'a str, inventory: &Inventory) -> &'a str {
    let several = inventory.buses.last().is_some_and(|last| last.feeder > 0);
    name.split_inclusive('/').next().filter(|_| several).unwrap_or("")
}

/// The devices that are `wanted`, on the feeders that hold any of `buses`.
pub(crate) fn devices_near(
    assembly: &mut Assembly,
    buses: impl IntoIterator<Item = usize>,
    wanted: impl Fn(&Device) -> bool,
) -> Result<Vec<Device>, GridError> {
    let grid = &*assembly.grid()?;
    let inventory = grid.inventory();
    let (mut seen, mut found) = (FxHashSet::default(), Vec::new());
    for bus in
        buses.into_iter().map(|bus| &inventory.buses[bus]).filter(|it| seen.insert(it.feeder))
    {
        let feeder = feeder_prefix(&bus.name, inventory);
        found.extend(grid.find_devices(&format!("{feeder}*")));
    }
    found.sort_unstable();
    Ok(found
        .into_iter()
        .map(|it| &inventory.devices[it])
        .filter(|it| wanted(it))
        .cloned()
        .collect())
}

/// The names of the loads at each of `buses` that has any.
pub(crate) fn loads_at(
    assembly: &mut Assembly,
    buses: &[usize],
) -> Result<FxHashMap<usize, Vec<String>>, GridError> {
    let chosen: FxHashSet<_> = buses.iter().collect();
    let is_there = |device: &Device| device.class == "load" && chosen.contains(&device.buses[0]);
    let mut loads = FxHashMap::<_, Vec<_>>::default();
    for load in devices_near(assembly, buses.iter().copied(), is_there)? {
        loads.entry(load.buses[0]).or_default().push(load.name);
    }
    Ok(loads)
}

/// The buses that `selection` names; without it, those with a device of these classes.
pub(crate) fn select_buses(
    assembly: &Assembly,
    selection: Option<&Selection>,
    classes: &[&str],
) -> Result<Vec<usize>, String> {
    if let Some(selection) = selection {
        return assembly.buses(selection);
    }
    let devices = assembly.inventory().map_err(|error| error.to_string())?.devices.iter();
    let fitting = devices.filter(|device| classes.contains(&device.class));
    let mut buses: Vec<_> = fitting.map(|device| device.buses[0]).collect();
    buses.sort_unstable();
    buses.dedup();
    Ok(buses)
}

/// For each member, those of `devices` that are at its node's buses. None may belong to two.
pub(crate) fn devices_of(
    assembly: &Assembly,
    members: &[Member],
    devices: Vec<Device>,
) -> Result<Vec<Vec<Device>>, String> {
    let mut owners = FxHashMap::<usize, Vec<usize>>::default();
    for (index, member) in members.iter().enumerate() {
        assembly
            .buses_of(member.node)
            .iter()
            .for_each(|&bus| owners.entry(bus).or_default().push(index));
    }
    let mut owned = vec![Vec::new(); members.len()];
    for device in devices {
        match owners.get(&device.buses[0]).map_or(&[][..], Vec::as_slice) {
            [] => {}
            &[owner] => owned[owner].push(device),
            &[one, other, ..] => {
                let (one, other) = (&members[one].name, &members[other].name);
                return Err(format!("`{one}` and `{other}` would both own `{}`", device.name));
            }
        }
    }
    Ok(owned)
}

/// A value from the feeder's model, such as an application is configured with.
pub(crate) fn value_at_start(
    assembly: &mut Assembly,
    target: &str,
    quantity: &str,
) -> Result<f64, GridError> {
    let grid = assembly.grid()?;
    let point = grid.point(target, quantity)?;
    grid.read(Time::ZERO, point)
}
