//! What is attached to points once the engines run: profiles, sensors and the voltage index.

use gridloom_core::input::{Coverage, Diagnostic, Diagnostics, Key, Selection, Tables};
use gridloom_core::{PointId, Quantity};

use super::profiles::{PendingProfile, load_profiles, unit_of};
use super::sensors::SensorBuilder;
use crate::circuit::ElementId;
use crate::equipment::Setting;
use crate::feeder::Feeder;
use crate::points::{Origin, ProfileUse};
use crate::sensors::Sensors;
use crate::spec::{DeviceProfileSpec, GridSpec};
use crate::system::{GridModel, ScheduledProfile};

pub fn attach(
    model: &mut GridModel,
    profiles: Vec<PendingProfile>,
    spec: &GridSpec,
    key: &Key,
    tables: &dyn Tables,
    seed: u64,
) -> Result<Vec<ScheduledProfile>, Diagnostics> {
    let (mut diagnostics, mut schedules) = (Diagnostics::default(), Vec::new());
    for PendingProfile { profile, key: place, curve, quantity, devices } in profiles {
        let follower = |(device, factor): &(String, f64)| {
            Ok((claim(model, device, quantity.name())?, *factor))
        };
        let followers: Result<_, String> = devices.iter().map(follower).collect();
        let followers = followers.map_err(|why| key.error(why))?;
        schedules.push(ScheduledProfile::new(place, profile, curve, followers));
    }
    for (index, table) in spec.profile.iter().enumerate() {
        let scheduled = schedule(model, table, &key.field("profile").index(index), tables);
        schedules.extend(diagnostics.keep(scheduled).into_iter().flatten());
        if diagnostics.is_full() {
            break;
        }
    }

    let mut sensors = SensorBuilder::new(model, seed);
    for (index, table) in spec.sensor.iter().enumerate() {
        diagnostics.keep(sensors.fit(table, &key.field("sensor").index(index)));
    }
    let sensors = sensors.finish().map_err(|why| key.field("sensor").error(why))?;
    for (feeder, sensors) in model.feeders.iter_mut().zip(sensors) {
        feeder.sensors = Sensors::new(sensors);
    }
    diagnostics.keep(key.at("voltage_index", index_voltages(model, &spec.voltage_index)));
    diagnostics.or(schedules)
}

/// A point for a profile to drive, which no other does.
fn claim(model: &mut GridModel, device: &str, quantity: &str) -> Result<PointId, String> {
    let point = model.point(device, quantity)?;
    if model.points[point].profile_use != ProfileUse::None {
        return Err(model.refusal(point, "has a profile already").to_string());
    }
    model.points[point].profile_use = ProfileUse::NotYet;
    Ok(point)
}

fn schedule(
    model: &mut GridModel,
    spec: &DeviceProfileSpec,
    key: &Key,
    tables: &dyn Tables,
) -> Result<Vec<ScheduledProfile>, Diagnostics> {
    let (directory, place) = (&model.directory, key.field("profile"));
    key.require("device", !spec.device.0.is_empty(), "name a device")?;
    let devices = key.at("device", directory.select_if_drawn(&spec.device))?.into_iter();
    let names: Vec<_> = devices.map(|it| directory.inventory.devices[it].name.clone()).collect();
    let quantity = Quantity::from_name(&spec.quantity.trim().to_lowercase());
    let unit = unit_of(quantity.filter(|_| !spec.relative));
    let devices = names.iter().map(|name| (name.as_str(), None));
    let profiles = load_profiles(
        (&spec.profile, &place),
        unit,
        devices,
        Coverage::WholeFile,
        directory,
        tables,
    )?;
    if names.is_empty() {
        tables.warn(key.field("device").error("this fits no device, so the profile has no effect"));
        return Ok(Vec::new());
    }
    let scheduled = profiles.into_iter().map(|(profile, own)| {
        let followers = followers(model, own.iter().map(|&it| &names[it]), spec, key, tables)?;
        Ok(ScheduledProfile::new(place.clone(), profile, None, followers))
    });
    scheduled.collect()
}

/// The points that follow one profile, each with a factor on its values.
fn followers<'a>(
    model: &mut GridModel,
    devices: impl Iterator<Item = &'a String>,
    spec: &DeviceProfileSpec,
    key: &Key,
    tables: &dyn Tables,
) -> Result<Vec<(PointId, f64)>, Diagnostic> {
    let mut followers = Vec::new();
    for device in devices {
        let point = key.at("quantity", model.point(device, &spec.quantity))?;
        if !model.points[point].info.settable {
            return Err(key
                .field("quantity")
                .error(model.refusal(point, "can be read, but not set")));
        }
        let factor = if spec.relative { nameplate(model, point) } else { Some(1.0) };
        let factor = factor.ok_or_else(|| model.refusal(point, "has no nameplate value"));
        let factor = key.at("relative", factor)?;
        followers.push((key.at("device", claim(model, device, &spec.quantity))?, factor));
    }
    let is_disabled = |&(point, _): &(PointId, f64)| match setting_of(model, point) {
        Some((_, Setting::Enabled(_) | Setting::Closed(_))) | None => false,
        Some((feeder, setting)) => !feeder.equipment.state().is_enabled(setting.element()),
    };
    if followers.iter().all(is_disabled) {
        let device = &model.points[followers[0].0].info.target;
        let why =
            format!("`{device}` is disabled, so this profile has no effect until that changes");
        tables.warn(key.field("device").error(why));
    }
    Ok(followers)
}

/// The feeder and the setting that a point sets.
fn setting_of(model: &GridModel, point: PointId) -> Option<(&Feeder, Setting)> {
    let (feeder, (actuator, _)) = model.control(point).ok()?;
    Some((&model.feeders[feeder], actuator.setting()?))
}

/// What a factor of 1 in a relative profile stands for.
fn nameplate(model: &GridModel, point: PointId) -> Option<f64> {
    let (feeder, setting) = setting_of(model, point)?;
    let (circuit, multiplier) = (feeder.circuit(), feeder.equipment.multiplier(setting.element()));
    Some(match setting {
        Setting::Kw(ElementId::Load(i)) => circuit.loads[i].kw * multiplier,
        Setting::Kvar(ElementId::Load(i)) if circuit.loads[i].keeps_kvar() => circuit.loads[i].kvar,
        Setting::Kvar(ElementId::Load(i)) => circuit.loads[i].kvar * multiplier,
        Setting::Kw(ElementId::Generator(i)) => feeder.equipment.scheduled_kva(i).re,
        Setting::Kvar(ElementId::Generator(i)) => feeder.equipment.scheduled_kva(i).im,
        Setting::Kw(ElementId::PvSystem(i)) => circuit.pv_systems[i].peak_kw,
        Setting::Kw(ElementId::Storage(i)) => circuit.storage[i].stated_kw()?,
        Setting::Irradiance(i) => circuit.pv_systems[i].irradiance,
        Setting::SourcePu(i) => circuit.sources[i].per_unit,
        _ => return None,
    })
}

fn index_voltages(model: &mut GridModel, buses: &Selection) -> Result<(), String> {
    for bus in model.directory.select_buses(buses)? {
        let point = model.point(&model.directory.bus_target(&bus), "v_pu")?;
        if let Origin::Feeder(feeder, voltage) = model.points[point].origin {
            model.feeders[feeder].indexed_voltages.push(voltage);
        }
    }
    Ok(())
}
