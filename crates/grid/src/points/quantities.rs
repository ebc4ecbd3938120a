//! The quantities that each kind of target has.

use gridloom_core::Quantity;

use super::directory::DeviceRef;
use crate::circuit::{
    Circuit, ElementId, LoadStatus, ProtectionKind, SQRT_3, ShapeSet, TerminalId,
};
use crate::equipment::{Setting, TurbineInput};
use crate::feeder::Feeder;
use crate::metrics::Measure;
use crate::rating::{Rating, kva_per_amp};
use crate::reading::{
    Across, Actuator, BusQuantity, Metered, Reading, RelayQuantity, Total, VehicleQuantity,
};

const NO_RATING: &str = "the feeder gives it no rating";
const NO_AMPACITY: &str =
    "the feeder gives it no rating, such as a line's `normamps` or a transformer's `kva`";

/// One quantity of one target.
pub struct Offer {
    pub name: Quantity,
    /// Or why this target has no such value.
    pub reading: Result<Reading, &'static str>,
    pub actuator: Option<Actuator>,
}

/// A target's quantities. Of two with one name, the first counts.
pub struct Quantities(pub Vec<Offer>);

impl Default for Quantities {
    /// With room for those of any target.
    fn default() -> Self {
        Quantities(Vec::with_capacity(24))
    }
}

impl Quantities {
    fn maybe(&mut self, name: Quantity, reading: Result<Reading, &'static str>) {
        self.0.push(Offer { name, reading, actuator: None });
    }

    pub(super) fn read(&mut self, name: Quantity, reading: Reading) {
        self.maybe(name, Ok(reading));
    }

    fn constant(&mut self, name: Quantity, value: impl Into<f64>) {
        self.read(name, Reading::Constant(value.into()));
    }

    pub(super) fn actuator(&mut self, name: Quantity, reading: Reading, actuator: Actuator) {
        self.0.push(Offer { name, reading: Ok(reading), actuator: Some(actuator) });
    }

    fn setting(&mut self, name: Quantity, setting: Setting) {
        self.actuator(name, Reading::Setting(setting), Actuator::Setting(setting));
    }

    pub fn of_grid(feeder: &Feeder) -> Self {
        let mut all = Quantities::default();
        for (name, total) in [
            (Quantity::LossKw, Total::LossKw),
            (Quantity::LossKvar, Total::LossKvar),
            (Quantity::SourceKw, Total::SourceKw),
            (Quantity::SourceKvar, Total::SourceKvar),
            (Quantity::NotServedKw, Total::NotServedKw),
            (Quantity::CurtailedKw, Total::CurtailedKw),
            (Quantity::Clearing, Total::Clearing),
            (Quantity::BusFault, Total::BusFault),
            (Quantity::VMinPu, Total::Worst(Measure::LowVoltage)),
            (Quantity::VMaxPu, Total::Worst(Measure::HighVoltage)),
            (Quantity::UnbalanceMax, Total::Worst(Measure::Unbalance)),
            (Quantity::LoadingMax, Total::Worst(Measure::Loading)),
        ] {
            all.read(name, Reading::Total(total));
        }
        all.constant(Quantity::NominalHz, feeder.circuit().options.frequency_hz);
        all.constant(Quantity::VLowLimitPu, feeder.limits.limit(Measure::LowVoltage));
        all.constant(Quantity::VHighLimitPu, feeder.limits.limit(Measure::HighVoltage));
        all
    }

    pub fn of_bus(feeder: &Feeder, bus: usize, across: Across) -> Self {
        let mut all = Quantities::default();
        let at = |quantity| Reading::Bus { bus, across, quantity };
        let circuit = feeder.circuit();
        let no_base = "it has no base voltage; set the feeder's `voltagebases`, or use `v_volts`";
        // A bus with no nodes reads 0 on any base.
        let unused = feeder.equipment.state().nodes(bus).is_empty().then_some(1.0);
        let base_kv = circuit.buses[bus].base_kv.or(unused).ok_or(no_base);
        let is_between_phases = matches!(across, Across::Nodes(from, to)
            if feeder.phases.contains(bus, from) && feeder.phases.contains(bus, to));
        let base_kv = base_kv.map(|kv| if is_between_phases { kv * SQRT_3 } else { kv });
        all.maybe(Quantity::VPu, base_kv.map(|kv| at(BusQuantity::Voltage(kv * 1e3))));
        all.maybe(Quantity::BaseKv, base_kv.map(Reading::Constant));
        all.read(Quantity::VVolts, at(BusQuantity::Voltage(1.0)));
        all.read(Quantity::AngleDeg, at(BusQuantity::AngleDeg));
        all.read(Quantity::Energised, at(BusQuantity::Energised));
        if let Across::Phases = across {
            all.read(Quantity::BusFault, Reading::BusFault(bus));
            all.of_bus_in_motion(feeder, bus);
            all.constant(Quantity::LineToLine, feeder.phases.is_line_to_line(bus));
            all.constant(Quantity::Neutral, feeder.phases.neutral(bus));
            let three =
                [1, 2, 3].iter().all(|node| feeder.equipment.state().nodes(bus).contains(node));
            let reading = three.then_some(at(BusQuantity::Unbalance));
            all.maybe(Quantity::Unbalance, reading.ok_or("it lacks one of the nodes 1, 2 and 3"));
        }
        all
    }

    pub fn of_conductor(element: ElementId, conductor: usize) -> Self {
        let mut all = Quantities::default();
        all.meters(element, Some(conductor));
        all.read(Quantity::AmpsDeg, Reading::CurrentAngle(element.first_terminal(), conductor));
        if let ElementId::Line(line) = element {
            all.setting(Quantity::Closed, Setting::Conductor { line, conductor });
        }
        all
    }

    /// One conductor where a fuse, recloser or relay measures.
    pub fn of_measured_conductor(at: TerminalId, conductor: usize) -> Self {
        let mut all = Quantities::default();
        all.read(Quantity::Amps, Reading::Current(at, conductor));
        all.read(Quantity::AmpsDeg, Reading::CurrentAngle(at, conductor));
        all
    }

    pub fn of_faulted_conductor(number: usize, conductor: usize) -> Self {
        let mut all = Quantities::default();
        all.read(Quantity::Amps, Reading::FaultAmps(number, Some(conductor)));
        all.read(Quantity::AmpsDeg, Reading::FaultAngle(number, conductor));
        all
    }

    /// `profiled` tells whether a profile drives the device's power.
    pub fn of_device(feeder: &Feeder, device: DeviceRef, profiled: bool) -> Self {
        let (mut all, circuit) = (Quantities::default(), feeder.circuit());
        match device {
            DeviceRef::Element(id) => {
                all.of_element_in_motion(feeder, id);
                all.of_class(feeder, id, profiled);
                all.of_any_element(circuit, id);
            }
            DeviceRef::Vehicle(index) => {
                let vehicle = feeder.chargers.get(index);
                all.actuator(Quantity::Kw, Reading::VehicleKw(index), Actuator::VehicleCap(index));
                all.read(Quantity::Plugged, Reading::Vehicle(index, VehicleQuantity::Plugged));
                all.read(Quantity::Charged, Reading::Vehicle(index, VehicleQuantity::Charged));
                all.read(Quantity::NeededKwh, Reading::Vehicle(index, VehicleQuantity::NeededKwh));
                all.read(
                    Quantity::DepartureS,
                    Reading::Vehicle(index, VehicleQuantity::DepartureS),
                );
                all.constant(Quantity::RatedKw, vehicle.rated_kw);
                all.of_any_element(circuit, vehicle.load);
            }
            DeviceRef::Regulator(index) => {
                let regulator = &circuit.regulators[index];
                let (transformer, winding) = (regulator.transformer, regulator.tap_winding);
                all.setting(Quantity::Tap, Setting::Tap { transformer, winding });
            }
            DeviceRef::Protective(index) => all.of_protective(feeder, index),
            DeviceRef::SwitchControl(at) => all.of_switchgear(at),
            DeviceRef::ShortCircuit(number) => {
                all.of_short_circuit(number);
                all.read(Quantity::Amps, Reading::FaultAmps(number, None));
            }
            DeviceRef::Storm(index) => {
                all.actuator(Quantity::Enabled, Reading::Storm(index), Actuator::Storm(index));
            }
        }
        all
    }

    fn of_switchgear(&mut self, at: TerminalId) {
        self.setting(Quantity::Closed, Setting::Closed(at));
        self.read(Quantity::Trips, Reading::Trips(at.element));
    }

    fn of_protective(&mut self, feeder: &Feeder, index: usize) {
        let device = &feeder.protection.on_current.relays.devices[index];
        let reading = |quantity| Reading::Relay(index, quantity);
        self.of_switchgear(device.switched);
        self.read(Quantity::PickedUp, reading(RelayQuantity::PickedUp));
        self.read(Quantity::Forward, reading(RelayQuantity::Forward));
        self.read(Quantity::Amps, reading(RelayQuantity::Amps));
        self.read(Quantity::EarthAmps, reading(RelayQuantity::EarthAmps));
        let phases = feeder.circuit().element(device.monitored.element).phases;
        self.constant(Quantity::Phases, phases as u32);
        for (name, quantity, is_final) in [
            (Quantity::Trip, RelayQuantity::Trip, false),
            (Quantity::LockedOut, RelayQuantity::LockedOut, true),
        ] {
            let has_breaker = device.kind != ProtectionKind::Fuse;
            let actuator = has_breaker.then_some(Actuator::Trip { device: index, is_final });
            self.0.push(Offer { name, reading: Ok(reading(quantity)), actuator });
        }
    }

    fn of_short_circuit(&mut self, number: usize) {
        for name in [Quantity::Enabled, Quantity::Closed] {
            self.actuator(name, Reading::ShortCircuit(number), Actuator::ShortCircuit(number));
        }
    }

    fn meters(&mut self, element: ElementId, conductor: Option<usize>) {
        for (name, quantity) in [
            (Quantity::Kw, Metered::Kw),
            (Quantity::Kvar, Metered::Kvar),
            (Quantity::MeteredKw, Metered::Kw),
            (Quantity::MeteredKvar, Metered::Kvar),
            (Quantity::Kva, Metered::Kva),
            (Quantity::Amps, Metered::Amps),
            (Quantity::Energised, Metered::Energised),
        ] {
            self.read(name, Reading::Meter { element, conductor, quantity });
        }
    }

    fn of_any_element(&mut self, circuit: &Circuit, id: ElementId) {
        self.meters(id, None);
        self.constant(Quantity::Phases, circuit.element(id).phases as u32);
        self.setting(Quantity::Enabled, Setting::Enabled(id));
        self.setting(Quantity::Closed, Setting::Closed(id.first_terminal()));
        self.read(Quantity::Trips, Reading::Trips(id));
    }

    fn of_class(&mut self, feeder: &Feeder, id: ElementId, profiled: bool) {
        let circuit = feeder.circuit();
        let shaped = |shapes: ShapeSet| shapes.get(feeder.equipment.clock.shapes).is_some();
        match id {
            ElementId::Load(i) => {
                let load = &circuit.loads[i];
                self.setting(Quantity::Kw, Setting::Kw(id));
                self.setting(Quantity::Kvar, Setting::Kvar(id));
                self.setting(Quantity::Curtailment, Setting::Curtailment(id));
                self.read(Quantity::NominalKw, Reading::Nominal(id, load.kw));
                let varies = load.status != LoadStatus::Fixed && shaped(load.shapes);
                self.constant(Quantity::Shaped, varies || profiled);
                self.constant(Quantity::Multiplier, feeder.equipment.multiplier(id));
                self.read(Quantity::Served, Reading::Served(i));
                self.constant(Quantity::Customers, load.customers);
            }
            ElementId::Generator(i) => {
                let generator = &circuit.generators[i];
                if generator.dc_partner.is_some() {
                    return self.of_converter(id);
                }
                if let Some(turbine) = feeder.turbine_of(id) {
                    self.of_turbine(id, turbine);
                }
                self.of_producer(id, generator.kva);
                self.setting(Quantity::Curtailment, Setting::Curtailment(id));
                self.read(
                    Quantity::NominalKw,
                    Reading::Nominal(id, feeder.equipment.scheduled_kva(i).re),
                );
                self.constant(
                    Quantity::Shaped,
                    (!generator.fixed && shaped(generator.shapes)) || profiled,
                );
            }
            ElementId::PvSystem(i) => {
                let pv = &circuit.pv_systems[i];
                self.of_producer(id, pv.inverter.kva);
                self.setting(Quantity::Curtailment, Setting::Curtailment(id));
                self.setting(Quantity::Irradiance, Setting::Irradiance(i));
                self.read(Quantity::NominalKw, Reading::Nominal(id, pv.peak_kw));
                self.constant(Quantity::Shaped, shaped(pv.shapes) || profiled);
            }
            ElementId::Storage(storage) => {
                let store = &circuit.storage[storage];
                self.of_producer(id, store.inverter.kva);
                let soc = Reading::Stored { storage, unit_kwh: store.rated_kwh };
                self.maybe(
                    Quantity::Soc,
                    (store.rated_kwh > 0.0).then_some(soc).ok_or("it has no capacity"),
                );
                self.read(Quantity::StoredKwh, Reading::Stored { storage, unit_kwh: 1.0 });
                self.constant(Quantity::RatedKwh, store.rated_kwh);
                self.constant(Quantity::ReserveKwh, store.reserve_kwh);
                self.maybe(
                    Quantity::RatedKw,
                    store.stated_kw().map(Reading::Constant).ok_or(NO_RATING),
                );
                self.constant(Quantity::Shaped, shaped(store.shapes) || profiled);
            }
            ElementId::Line(_) => {
                self.of_section(feeder, id);
                self.constant(Quantity::IsSwitch, feeder.is_switch(id));
            }
            ElementId::Transformer(transformer) => {
                self.of_section(feeder, id);
                self.of_transformer(circuit, transformer);
            }
            ElementId::Capacitor(i) => {
                self.setting(Quantity::Steps, Setting::CapacitorSteps(i));
                self.constant(Quantity::RatedSteps, circuit.capacitors[i].steps.len() as u32);
            }
            ElementId::Source(i) => self.setting(Quantity::Pu, Setting::SourcePu(i)),
            ElementId::Reactor(_) => self.read(Quantity::LossKw, Reading::LossKw(id)),
            ElementId::Fault(index) => {
                self.read(Quantity::LossKw, Reading::LossKw(id));
                if let Some(number) = feeder.protection.on_current.short_circuits.of_element(index)
                {
                    self.of_short_circuit(number);
                }
            }
            ElementId::CurrentSource(_) => {}
        }
    }

    fn of_producer(&mut self, id: ElementId, rated_kva: f64) {
        self.actuator(Quantity::Kw, meter(id, Metered::Kw), Actuator::Setting(Setting::Kw(id)));
        self.actuator(
            Quantity::Kvar,
            meter(id, Metered::Kvar),
            Actuator::Setting(Setting::Kvar(id)),
        );
        let rating = rated_kva.is_finite().then_some(Reading::Constant(rated_kva));
        self.maybe(Quantity::RatedKva, rating.ok_or(NO_RATING));
    }

    /// The active power at one end of a DC line follows from the other's, so it cannot be set.
    fn of_converter(&mut self, id: ElementId) {
        self.actuator(
            Quantity::Kvar,
            meter(id, Metered::Kvar),
            Actuator::Setting(Setting::Kvar(id)),
        );
    }

    fn of_turbine(&mut self, id: ElementId, turbine: usize) {
        let input = |input| Actuator::Turbine(turbine, input);
        self.actuator(Quantity::Kw, meter(id, Metered::Kw), input(TurbineInput::CapKw));
        let curtailment = Reading::WindCurtailment(turbine);
        self.actuator(Quantity::Curtailment, curtailment, input(TurbineInput::Curtailment));
        let available = Reading::WindAvailableKw(turbine);
        self.actuator(Quantity::AvailableKw, available, input(TurbineInput::AvailableKw));
    }

    fn of_section(&mut self, feeder: &Feeder, id: ElementId) {
        let rating = Rating::stated(feeder.circuit(), id).map(|it| it.amps[0]).ok_or(NO_AMPACITY);
        self.maybe(Quantity::Loading, rating.map(|_| Reading::Loading(id)));
        self.maybe(Quantity::RatedAmps, rating.map(Reading::Constant));
        self.read(Quantity::LossKw, Reading::LossKw(id));
        self.constant(Quantity::Protective, feeder.protection.guards(id));
        self.actuator(Quantity::Fault, Reading::Fault(id), Actuator::Fault(id));
        self.actuator(
            Quantity::FaultIndicator,
            Reading::FaultIndicator(id),
            Actuator::FaultIndicator(id),
        );
    }

    fn of_transformer(&mut self, circuit: &Circuit, transformer: usize) {
        let regulator = circuit.regulators.iter().find(|r| r.transformer == transformer);
        let winding = regulator.map_or(1, |regulator| regulator.tap_winding);
        let unit = &circuit.transformers[transformer];
        match &unit.sequences {
            Some(model) if model.positions.len() == 1 => {
                self.constant(Quantity::Tap, model.position().number);
            }
            Some(model) => self
                .setting(Quantity::Tap, Setting::Tap { transformer, winding: model.tap_winding }),
            None => self.setting(Quantity::Tap, Setting::Tap { transformer, winding }),
        }
        let id = ElementId::Transformer(transformer);
        let amps = Rating::stated(circuit, id).map(|it| it.amps[0]).ok_or(NO_AMPACITY);
        self.maybe(Quantity::RatedKva, amps.map(|it| Reading::Constant(it * kva_per_amp(unit, 0))));
        self.constant(Quantity::NameplateKva, unit.windings[0].kva);
        self.maybe(Quantity::WindingLoading, amps.map(|_| Reading::Loading(id)));
    }
}

fn meter(element: ElementId, quantity: Metered) -> Reading {
    Reading::Meter { element, conductor: None, quantity }
}
