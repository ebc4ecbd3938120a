//! Adds the devices of each table to their feeders' circuits.

use std::sync::Arc;

use gridloom_core::Quantity;
use gridloom_core::input::{Coverage, Diagnostics, Key, Profile, ProfileSpec, Unit};
use gridloom_core::units::RatingSize;

use super::candidates::{Candidate, missing};
use super::profiles::{Followed, PendingProfile, load_profiles};
use super::{GridBuilder, elements};
use crate::circuit::{Circuit, ElementId, Generator, Infeed};
use crate::equipment::{PowerCurve, Turbine, Vehicle, Visits, plan_sessions};
use crate::points::{DeviceEntry, DeviceRef};
use crate::spec::{
    GeneratorSpec, GridSpec, HouseholdSpec, LoadSpec, PvSpec, StorageSpec, VehicleSpec, WindSpec,
    require_all,
};

/// A device that has been added.
struct Added {
    feeder: usize,
    id: ElementId,
    full_name: String,
    /// What `{}` stands for in its name.
    place: String,
    /// Its nameplate power.
    kw: f64,
}

/// How a generator or an inverter behaves beyond the power flow.
struct Source {
    infeed: Infeed,
    is_grid_forming: bool,
}

impl Source {
    const FOLLOWING_INVERTER: Source = Source { infeed: Infeed::INVERTER, is_grid_forming: false };
}

impl GridBuilder<'_> {
    /// Loads come first, so that the other devices can be `beside` them.
    pub(super) fn add_devices(
        &mut self,
        spec: &GridSpec,
        key: &Key,
        diagnostics: &mut Diagnostics,
    ) {
        self.add_each(&spec.load, key.field("load"), diagnostics, Self::add_load);
        self.add_each(&spec.household, key.field("household"), diagnostics, Self::add_household);
        self.add_each(&spec.generator, key.field("generator"), diagnostics, Self::add_generator);
        self.add_each(&spec.wind, key.field("wind"), diagnostics, Self::add_wind);
        self.add_each(&spec.pv, key.field("pv"), diagnostics, Self::add_pv);
        self.add_each(&spec.storage, key.field("storage"), diagnostics, Self::add_storage);
        self.add_each(&spec.ev, key.field("ev"), diagnostics, Self::add_vehicle);
        self.add_each(&spec.switch, key.field("switch"), diagnostics, Self::add_switch);
    }

    /// Relays come first, since failures ask whether a feeder has any.
    pub(super) fn add_protection(
        &mut self,
        spec: &GridSpec,
        key: &Key,
        diagnostics: &mut Diagnostics,
    ) {
        self.add_each(&spec.relay, key.field("relay"), diagnostics, Self::add_relay);
        self.add_each(
            &spec.ride_through,
            key.field("ride_through"),
            diagnostics,
            |own, table, key| own.add_ride_through(table, spec, key),
        );
        self.add_each(&spec.failures, key.field("failures"), diagnostics, Self::add_failures);
    }

    fn add_each<Spec>(
        &mut self,
        tables: &[Spec],
        key: Key,
        diagnostics: &mut Diagnostics,
        add: impl Fn(&mut Self, &Spec, &Key) -> Result<(), Diagnostics>,
    ) {
        for (index, table) in tables.iter().enumerate() {
            diagnostics.keep(add(self, table, &key.index(index)));
        }
    }

    /// Has `add` put each device that is drawn into its circuit.
    fn install<Made>(
        &mut self,
        candidates: Vec<Candidate<Made>>,
        mut add: impl FnMut(&mut Circuit, Made) -> (ElementId, Option<Source>),
    ) -> Vec<Added> {
        let drawn = candidates.into_iter().filter(|candidate| candidate.is_drawn);
        let added = drawn.map(|Candidate { feeder, full_name, place, kw, made, .. }| {
            let builder = &mut self.feeders[feeder];
            let (id, source) = add(&mut builder.circuit, made);
            if let Some(Source { infeed, is_grid_forming }) = source {
                Arc::make_mut(&mut builder.circuit.infeeds).insert(id, infeed);
                builder.formers.extend(is_grid_forming.then_some(id));
            }
            builder.switched_on.push(id);
            self.directory.add_element(feeder, &builder.circuit, id);
            Added { feeder, id, full_name, place, kw }
        });
        added.collect()
    }

    /// The profiles of devices that were added, each with those that follow it.
    fn profiles_of(
        &self,
        added: &[Added],
        profile: (&ProfileSpec, &Key),
        unit: Unit,
    ) -> Result<Vec<Followed>, Diagnostics> {
        let devices = added.iter().map(|it| (it.full_name.as_str(), Some(it.place.as_str())));
        load_profiles(profile, unit, devices, Coverage::All, &self.directory, self.tables)
    }

    /// Makes a quantity of the devices follow their profiles, each times its `factor`.
    fn drive(
        &mut self,
        added: &[Added],
        (profiles, key): (Vec<Followed>, &Key),
        curve: Option<&PowerCurve>,
        (quantity, factor): (Quantity, fn(&Added) -> f64),
    ) {
        for (profile, own) in profiles.into_iter().filter(|(_, own)| !own.is_empty()) {
            let follower = |index: usize| (added[index].full_name.clone(), factor(&added[index]));
            let (key, curve) = (key.clone(), curve.cloned());
            let devices = own.into_iter().map(follower).collect();
            self.profiles.push(PendingProfile { profile, key, curve, quantity, devices });
        }
    }

    /// Makes a quantity follow a profile in its own unit, or `kw` follow factors on the nameplate.
    fn drive_by(
        &mut self,
        added: &[Added],
        (profile, key): (Option<&ProfileSpec>, Key),
        (quantity, unit): (Quantity, Unit),
    ) -> Result<(), Diagnostics> {
        let Some(profile) = profile else { return Ok(()) };
        let profiles = self.profiles_of(added, (profile, &key), unit)?;
        let factor: fn(&Added) -> f64 = if unit == Unit::PER_UNIT { |it| it.kw } else { |_| 1.0 };
        self.drive(added, (profiles, &key), None, (quantity, factor));
        Ok(())
    }

    fn add_load(&mut self, spec: &LoadSpec, key: &Key) -> Result<(), Diagnostics> {
        let loads = self.candidates(spec, key, |spec, at, kw| {
            let power = ("power", (0.0..=MOST_KW).contains(&kw), "be from zero to 1000 GW");
            require_all(key, [power, power_factor_rule(spec.power_factor)])?;
            Ok(elements::load(at, kw, spec.power_factor))
        })?;
        let has_power = loads.is_empty() || loads.iter().any(|load| load.kw > 0.0);
        let rule = "not be given with a `power` of zero, since its values are factors on that; a \
                    `[[grid.profile]]` can be in kW";
        key.require("profile", has_power || spec.profile.is_none(), rule)?;
        let added = self
            .install(loads, |circuit, it| (push(&mut circuit.loads, it, ElementId::Load), None));
        let profile = (spec.profile.as_ref(), key.field("profile"));
        self.drive_by(&added, profile, (Quantity::Kw, Unit::PER_UNIT))
    }

    /// A household's nameplate power is the peak of its profile.
    fn add_household(&mut self, spec: &HouseholdSpec, key: &Key) -> Result<(), Diagnostics> {
        key.require("profiles", !spec.profiles.is_empty(), "hold a profile")?;
        let homes = self.candidates(spec, key, |spec, at, _| {
            require_all(key, [power_factor_rule(spec.power_factor)])?;
            Ok((at, spec.power_factor))
        })?;
        let dealt = self.deal_profiles(spec, &homes, key)?;
        let mut peaks = vec![0.0; homes.iter().filter(|home| home.is_drawn).count()];
        for (profile, own) in dealt.iter().flat_map(|(profiles, _)| profiles) {
            let peak = profile.values().iter().copied().fold(0.0, f64::max);
            own.iter().for_each(|&home| peaks[home] = peak);
        }
        let mut peaks = peaks.into_iter();
        let added = self.install(homes, |circuit, (at, power_factor)| {
            let load = elements::load(at, peaks.next().unwrap_or(0.0), power_factor);
            (push(&mut circuit.loads, load, ElementId::Load), None)
        });
        for (profiles, key) in dealt {
            self.drive(&added, (profiles, &key), None, (Quantity::Kw, |_| 1.0));
        }
        Ok(())
    }

    /// What each item of `profiles` gives the households that are drawn, with its key. Those that
    /// are not drawn have their turns too, so that a household keeps its profile at any share.
    fn deal_profiles<Made>(
        &self,
        spec: &HouseholdSpec,
        homes: &[Candidate<Made>],
        key: &Key,
    ) -> Result<Vec<(Vec<Followed>, Key)>, Diagnostics> {
        let drawn: Vec<_> = homes.iter().enumerate().filter(|(_, home)| home.is_drawn).collect();
        let keys = (0..).map(|index| key.field("profiles").index(index));
        if let Some(own) = spec.profiles.iter().find(|profile| profile.is_per_device()) {
            let rule = "hold no other beside one that has a column for each household";
            key.require("profiles", spec.profiles.len() == 1, rule)?;
            let names = drawn.iter().map(|(_, it)| (&*it.full_name, Some(&*it.place)));
            let (key, directory) = (key.field("profiles").index(0), &self.directory);
            let profiles =
                load_profiles((own, &key), Unit::KW, names, Coverage::All, directory, self.tables)?;
            return Ok(vec![(profiles, key)]);
        }
        let mut dealt = Vec::new();
        for (profile, key) in spec.profiles.iter().zip(keys) {
            let unfollowed = |profile: Profile| (profile, Vec::new());
            let profiles = profile.load_matching(Unit::KW, &key, self.tables)?;
            dealt.push((profiles.into_iter().map(unfollowed).collect::<Vec<Followed>>(), key));
        }
        let mut first_turn = 0;
        for (profiles, key) in &dealt {
            if first_turn >= homes.len() && !homes.is_empty() {
                let why = "this profile has no effect: no device is left to follow it";
                self.tables.warn(key.error(why));
            }
            first_turn += profiles.len();
        }
        let mut turns: Vec<_> = dealt.iter_mut().flat_map(|(profiles, _)| profiles).collect();
        for (home, (turn, _)) in drawn.into_iter().enumerate() {
            turns[turn % first_turn].1.push(home);
        }
        Ok(dealt)
    }

    fn install_generators(&mut self, all: Vec<Candidate<(Generator, Source)>>) -> Vec<Added> {
        self.install(all, |circuit, (generator, source)| {
            (push(&mut circuit.generators, generator, ElementId::Generator), Some(source))
        })
    }

    fn add_generator(&mut self, spec: &GeneratorSpec, key: &Key) -> Result<(), Diagnostics> {
        let generators = self.candidates(spec, key, |spec, at, kw| {
            let kva = generator_kva(key, kw, spec.power_factor, spec.rating)?;
            let reactance = spec.subtransient_reactance;
            let is_likely = reactance.is_none_or(|pu| (0.01..=10.0).contains(&pu));
            key.require("subtransient_reactance", is_likely, "be from 0.01 to 10, in per unit")?;
            let generator = elements::generator(at, kw, spec.power_factor, kva);
            let infeed =
                Infeed::synchronous(&generator, reactance.unwrap_or(Infeed::USUAL_REACTANCE_PU));
            Ok((generator, Source { infeed, is_grid_forming: spec.grid_forming }))
        })?;
        let added = self.install_generators(generators);
        let profile = (spec.profile.as_ref(), key.field("profile"));
        self.drive_by(&added, profile, (Quantity::Kw, Unit::PER_UNIT))
    }

    fn add_wind(&mut self, spec: &WindSpec, key: &Key) -> Result<(), Diagnostics> {
        let curve = PowerCurve::new(spec, key)?;
        let turbines = self.candidates(spec, key, |spec, at, kw| {
            let kva = generator_kva(key, kw, spec.power_factor, spec.rating)?;
            Ok((elements::generator(at, kw, spec.power_factor, kva), Source::FOLLOWING_INVERTER))
        })?;
        let added = self.install_generators(turbines);
        added.iter().for_each(|it| self.feeders[it.feeder].turbines.push(Turbine::new(it.id)));
        let place = key.field("speed");
        let speeds = self.profiles_of(&added, (&spec.speed, &place), Unit::METRE_PER_SECOND)?;
        let mut values = speeds.iter().flat_map(|(profile, _)| profile.values());
        key.require("speed", values.all(|&speed| speed >= 0.0), "not be negative")?;
        self.drive(&added, (speeds, &place), Some(&curve), (Quantity::AvailableKw, |it| it.kw));
        Ok(())
    }

    fn add_pv(&mut self, spec: &PvSpec, key: &Key) -> Result<(), Diagnostics> {
        let systems = self.candidates(spec, key, |spec, at, kw| {
            let kva = rated_kva(key, kw, spec.power_factor, spec.rating)?;
            Ok(elements::pv(at, kw, spec.power_factor, kva))
        })?;
        let added = self.install(systems, |circuit, pv| {
            let id = push(&mut circuit.pv_systems, pv, ElementId::PvSystem);
            (id, Some(Source::FOLLOWING_INVERTER))
        });
        let profile = (spec.irradiance.as_ref(), key.field("irradiance"));
        self.drive_by(&added, profile, (Quantity::Irradiance, Unit::KW_PER_SQUARE_METRE))
    }

    fn add_storage(&mut self, spec: &StorageSpec, key: &Key) -> Result<(), Diagnostics> {
        let stores = self.candidates(spec, key, |spec, at, kw| {
            let kva = rated_kva(key, kw, 1.0, spec.rating)?;
            let kwh = spec.capacity.ok_or_else(|| missing(key, "capacity"))?.kwh(kw);
            let idle_kw = spec.idle_loss.kw(kw);
            let rules = [
                ("capacity", kwh > 0.0, "be above zero"),
                ("soc", (0.0..=1.0).contains(&spec.soc), "be from 0 to 1"),
                ("reserve", (0.0..1.0).contains(&spec.reserve), "be from 0 to below 1"),
                efficiency_rule("charge_efficiency", spec.charge_efficiency),
                efficiency_rule("discharge_efficiency", spec.discharge_efficiency),
                ("idle_loss", (0.0..kw).contains(&idle_kw), "be from 0 to below `power`"),
            ];
            require_all(key, rules)?;
            let source = Source { infeed: Infeed::INVERTER, is_grid_forming: spec.grid_forming };
            Ok((elements::storage(at, spec, kw, kwh, kva), source))
        })?;
        let added = self.install(stores, |circuit, (store, source)| {
            (push(&mut circuit.storage, store, ElementId::Storage), Some(source))
        });
        let profile = (spec.profile.as_ref(), key.field("profile"));
        self.drive_by(&added, profile, (Quantity::Kw, Unit::KW))
    }

    /// The engine sees a load named `ev.NAME`, which no other load can be.
    fn add_vehicle(&mut self, spec: &VehicleSpec, key: &Key) -> Result<(), Diagnostics> {
        let tables = self.tables;
        let vehicles = self.candidates(spec, key, |spec, at, kw| {
            require_all(key, [power_rule(kw), efficiency_rule("efficiency", spec.efficiency)])?;
            Ok((at, spec.efficiency, Visits::of(spec, kw, key, tables)?))
        })?;
        let visits: Vec<_> = vehicles.iter().map(|it| (it.full_name.clone(), it.made.2)).collect();
        let plans = plan_sessions(spec, key, &visits, tables, self.seed)?;
        for (vehicle, sessions) in vehicles.into_iter().zip(plans).filter(|(it, _)| it.is_drawn) {
            let Candidate { feeder, kw, made: (mut at, efficiency, _), .. } = vehicle;
            let (builder, element) = (&mut self.feeders[feeder], &mut at.element);
            let entry = DeviceEntry { feeder, device: DeviceRef::Vehicle(builder.vehicles.len()) };
            self.directory.add(entry, "ev", &element.name, [element.terminals[0].bus], None);
            element.name = format!("ev.{}", element.name).into();
            let charger = elements::load(at, kw, 1.0);
            let load = push(&mut builder.circuit.loads, charger, ElementId::Load);
            builder.switched_on.push(load);
            builder.vehicles.push(Vehicle::new(load, kw, efficiency, sessions));
        }
        Ok(())
    }
}

pub(super) fn push<T>(list: &mut Vec<T>, element: T, id: fn(usize) -> ElementId) -> ElementId {
    list.push(element);
    id(list.len() - 1)
}

type Rule = (&'static str, bool, &'static str);

const MOST_KW: f64 = 1e9;

fn power_rule(kw: f64) -> Rule {
    ("power", kw > 0.0 && kw <= MOST_KW, "be above zero, and at most 1000 GW")
}

fn power_factor_rule(power_factor: f64) -> Rule {
    let holds = (0.01..=1.0).contains(&power_factor.abs());
    ("power_factor", holds, "be from 0.01 to 1, or the negative of that")
}

fn efficiency_rule(field: &'static str, efficiency: f64) -> Rule {
    (field, (0.01..=1.0).contains(&efficiency), "be a share from 0.01 to 1")
}

fn rated_kva(
    key: &Key,
    kw: f64,
    power_factor: f64,
    rating: Option<RatingSize>,
) -> Result<f64, Diagnostics> {
    let rated = ("rating", rating.is_none_or(|it| it.kva(1.0) > 0.0), "be above zero");
    require_all(key, [power_rule(kw), power_factor_rule(power_factor), rated])?;
    Ok(rating.map_or(kw / power_factor.abs(), |rating| rating.kva(kw)))
}

/// Unlike an inverter, a generator cannot be smaller than its nameplate power needs.
fn generator_kva(
    key: &Key,
    kw: f64,
    power_factor: f64,
    rating: Option<RatingSize>,
) -> Result<f64, Diagnostics> {
    let kva = rated_kva(key, kw, power_factor, rating)?;
    let enough = kva * power_factor.abs() >= kw * (1.0 - 1e-9);
    key.require("rating", enough, "be at least `power` over the power factor")?;
    Ok(kva)
}
