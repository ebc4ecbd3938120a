//! `fuse`, `recloser` and `relay`.

use circuit::{Overcurrent, ProtectionKind, ProtectiveDevice, TimeCurrentCurve};

use super::prelude::*;
use super::target::Target;
use super::trip_curve::built_in;

const MOST_SHOTS: usize = 16;

const IS_OPEN: Keywords<bool> =
    Keywords::by_initial(&[("closed", false), ("open", true), ("trip", true)]);
const RELAY_TYPES: Keywords<Option<RelayType>> = Keywords::by_letters(
    1..=2,
    &[
        ("current", Some(RelayType::Current)),
        ("voltage", Some(RelayType::Voltage)),
        ("reversepower", Some(RelayType::ReversePower)),
        ("46", None),
        ("47", None),
        ("generic", None),
        ("distance", None),
        ("td21", None),
        ("doc", None),
    ],
)
.or(Some(RelayType::Current));

/// A voltage relay recloses only once its highest phase is above this, in per unit.
const RECLOSE_PU: f64 = 0.9;

#[derive(Clone, Copy, PartialEq)]
enum RelayType {
    Current,
    Voltage,
    ReversePower,
}

/// The response to one measured current: of a phase, or the sum of the phases.
#[derive(Clone)]
struct Unit {
    setting_a: f64,
    /// The fast and the delayed curve, in multiples of the setting.
    curves: [Vec<[f64; 2]>; 2],
    /// The factor on each curve's times.
    dials: [f64; 2],
    instant_a: f64,
}

impl Unit {
    /// A relay's `definite_s` replaces its curve. With neither, even the instantaneous setting does nothing.
    fn build(&self, definite_s: f64) -> Overcurrent {
        let scaled = |k: usize| -> Vec<_> {
            self.curves[k].iter().map(|[m, s]| [m * self.setting_a, s * self.dials[k]]).collect()
        };
        let fast = match definite_s > 0.0 {
            _ if self.setting_a <= 0.0 => Vec::new(),
            true => vec![[self.setting_a, definite_s]],
            false => scaled(0),
        };
        let instant_a = Some(self.instant_a).filter(|&amps| amps > 0.0 && !fast.is_empty());
        let [fast, delayed] = [fast, scaled(1)].map(TimeCurrentCurve::Points);
        Overcurrent { fast, delayed, instant_a }
    }
}

#[derive(Clone)]
pub struct Protector<const KIND: usize> {
    enabled: bool,
    relay_type: RelayType,
    /// Under and over, in per unit of `base_kv` and seconds.
    voltage_curves: [Vec<[f64; 2]>; 2],
    base_kv: f64,
    reset_s: f64,
    monitored: Target,
    switched: Target,
    phase: Unit,
    ground: Unit,
    delay_s: f64,
    breaker_s: f64,
    fast_shots: usize,
    reclosings: usize,
    reclose_s: Vec<f64>,
    /// Bit `k` is set while phase `k` is open.
    present: u64,
    normal: Option<u64>,
}

pub type Fuse = Protector<0>;
pub type Recloser = Protector<1>;
pub type Relay = Protector<2>;

impl<const KIND: usize> Protector<KIND> {
    const KIND: ProtectionKind =
        [ProtectionKind::Fuse, ProtectionKind::Recloser, ProtectionKind::Relay][KIND];

    fn all_phases(value: &Value<'_>) -> Result<u64> {
        Ok(if value.keyword(&IS_OPEN)? { u64::MAX } else { 0 })
    }

    /// A fuse takes a list with a state for each phase; the others take one for all.
    fn states(value: &mut Value<'_>, mut open: u64) -> Result<u64> {
        if Self::KIND != ProtectionKind::Fuse {
            return Self::all_phases(value);
        }
        value.each(limits::PHASES, |k, item| {
            Self::all_phases(item).map(|all| open = open & !(1 << k) | all & 1 << k)
        })?;
        Ok(open)
    }

    /// The first state that is set is also the normal one.
    fn set_present(&mut self, open: u64) {
        self.present = open;
        self.normal.get_or_insert(open);
    }

    /// Returns the switch to its normal state, if the device is enabled.
    pub fn reset(&mut self, model: &mut Model) -> Result {
        if !self.enabled {
            return Ok(());
        }
        self.present = self.normal.unwrap_or(0);
        self.finish(model)
    }

    pub fn build(&self, name: Name, circuit: &Circuit) -> Result<ProtectiveDevice> {
        // A relay's `delay` is a definite time to trip; its breaker is what adds to that.
        let is_relay = Self::KIND == ProtectionKind::Relay;
        let (definite_s, delay_s) =
            if is_relay { (self.delay_s, self.breaker_s) } else { (0.0, self.delay_s) };
        let monitored = self.monitored.id(circuit, "monitoredobj")?;
        let mut device = ProtectiveDevice {
            enabled: self.enabled,
            kind: Self::KIND,
            switched: self.switched.id(circuit, "switchedobj")?,
            delay_s,
            reset_s: self.reset_s,
            fast_shots: if is_relay { usize::MAX } else { self.fast_shots },
            reclose_s: (0..self.reclosings)
                .map(|k| self.reclose_s.get(k).copied().unwrap_or(0.0))
                .collect(),
            ..ProtectiveDevice::relay(name, monitored)
        };
        // OpenDSS counts the breaker's time within an instantaneous element, and again after it.
        device.instant_s += delay_s;
        device.instant_overrides_curve = true;
        match self.relay_type {
            RelayType::Current => {
                (device.phase, device.ground) =
                    (self.phase.build(definite_s), self.ground.build(definite_s));
            }
            RelayType::Voltage => {
                let has_curve = self.voltage_curves.iter().any(|curve| !curve.is_empty());
                ensure!(self.base_kv > 0.0 || !has_curve, "a voltage relay needs its `kvbase`");
                let is_single = circuit.element(monitored.element).phases == 1;
                let base_volts = self.base_kv * 1e3 / if is_single { 1.0 } else { 3f64.sqrt() };
                let in_volts = |curve: &Vec<[f64; 2]>| {
                    curve.iter().map(|[pu, s]| [pu * base_volts, *s]).collect()
                };
                [device.undervoltage, device.overvoltage] =
                    self.voltage_curves.each_ref().map(in_volts);
                device.reclose_volts = Some(RECLOSE_PU * base_volts);
            }
            // OpenDSS takes the kW from `phaseinst`, and locks out at the first trip.
            RelayType::ReversePower => {
                device.reverse_power = Some([self.phase.instant_a, definite_s]);
                device.reclose_s.clear();
            }
        }
        Ok(device)
    }
}

impl<const KIND: usize> Class for Protector<KIND> {
    const NAME: &'static str = ["fuse", "recloser", "relay"][KIND];

    fn new(_: &Model) -> Self {
        let ground =
            Unit { setting_a: 1.0, curves: Default::default(), dials: [1.0; 2], instant_a: 0.0 };
        let curves = [["tlink", ""], ["a", "d"], ["", ""]][KIND]
            .map(|name| built_in(name).unwrap_or_default());
        let phase = Unit { curves, ..ground.clone() };
        let unset = Target::default();
        Self {
            enabled: true,
            relay_type: RelayType::Current,
            voltage_curves: Default::default(),
            base_kv: 0.0,
            reset_s: 15.0,
            monitored: unset,
            switched: unset,
            phase,
            ground,
            delay_s: 0.0,
            breaker_s: 0.0,
            fast_shots: 1,
            reclosings: 3,
            reclose_s: vec![0.5, 2.0, 2.0],
            present: 0,
            normal: None,
        }
    }

    fn properties() -> Table<Setter<Self>> {
        let all = [table! { for Setter<Self>, |p, v|
            "monitoredobj" does({
                p.monitored.element = Some(v.element()?);
                p.switched.element = p.monitored.element;
            }),
            "monitoredterm" does({
                p.monitored.terminal = v.terminal()?;
                p.switched.terminal = p.monitored.terminal;
            }),
            "switchedobj" does(p.switched.element = Some(v.element()?)),
            "switchedterm" does(p.switched.terminal = v.terminal()?),
            "type" partly("only `current`, `voltage` and `reversepower`", {
                p.relay_type = v.modelled(&RELAY_TYPES)?;
                match p.relay_type {
                    RelayType::Current => (p.delay_s, p.reclosings, p.reclose_s) = (0.0, 3, vec![0.5, 2.0, 2.0]),
                    RelayType::Voltage => (p.delay_s, p.reclosings) = (0.0, 1),
                    RelayType::ReversePower => p.delay_s = 0.1,
                }
            }),
            "undervoltcurve" does(p.voltage_curves[0] = v.trip_curve()?),
            "overvoltcurve" does(p.voltage_curves[1] = v.trip_curve()?),
            "kvbase" does(p.base_kv = v.not_negative()?),
            "fusecurve phasefast phasecurve" does(p.phase.curves[0] = v.trip_curve()?),
            "phasedelayed" does(p.phase.curves[1] = v.trip_curve()?),
            "groundfast groundcurve" does(p.ground.curves[0] = v.trip_curve()?),
            "grounddelayed" does(p.ground.curves[1] = v.trip_curve()?),
            "ratedcurrent phasetrip" does(p.phase.setting_a = v.number()?),
            "groundtrip" does(p.ground.setting_a = v.number()?),
            "phaseinst" does(p.phase.instant_a = v.number()?),
            "groundinst" does(p.ground.instant_a = v.number()?),
            "action" does(p.set_present(Self::all_phases(v)?)),
            "normal" does(p.normal = Some(Self::states(v, p.normal.unwrap_or(0))?)),
            "state" does(p.set_present(Self::states(v, p.present)?)),
            "enabled" does(p.enabled = v.yes()),
            "tdphfast tdphase" does(p.phase.dials[0] = v.not_negative()?),
            "tdphdelayed" does(p.phase.dials[1] = v.not_negative()?),
            "tdgrfast tdground" does(p.ground.dials[0] = v.not_negative()?),
            "tdgrdelayed" does(p.ground.dials[1] = v.not_negative()?),
            "delay" does(p.delay_s = v.not_negative()?),
            "breakertime" does(p.breaker_s = v.not_negative()?),
            "numfast" does(p.fast_shots = v.count(0..=MOST_SHOTS)?),
            "shots" does(p.reclosings = v.count(0..=MOST_SHOTS)?.saturating_sub(1)),
            "recloseintervals" does({
                p.reclose_s = if v.text.eq_ignore_ascii_case("none") { Vec::new() } else { v.row()? };
                ensure!(p.reclose_s.iter().all(|&seconds| seconds >= 0.0), "none may be negative");
                p.reclosings = p.reclose_s.len().min(MOST_SHOTS);
            }),
            "reset" does(p.reset_s = v.not_negative()?),
            "basefreq" harmless,
        }];
        match Self::KIND {
            ProtectionKind::Fuse => table! { for Setter<Self>, |_p, _v| with all;
                "monitoredobj monitoredterm switchedobj switchedterm fusecurve ratedcurrent delay action normal
                 state basefreq enabled" shared,
            },
            ProtectionKind::Recloser => table! { for Setter<Self>, |_p, _v| with all;
                "monitoredobj monitoredterm switchedobj switchedterm numfast phasefast phasedelayed groundfast
                 grounddelayed phasetrip groundtrip phaseinst groundinst reset shots recloseintervals delay action
                 tdphfast tdgrfast tdphdelayed tdgrdelayed normal state basefreq enabled" shared,
            },
            ProtectionKind::Relay => table! { for Setter<Self>, |_p, _v| with all;
                "monitoredobj monitoredterm switchedobj switchedterm type phasecurve groundcurve phasetrip
                 groundtrip tdphase tdground phaseinst groundinst reset shots recloseintervals delay" shared,
                "overvoltcurve undervoltcurve kvbase" shared,
                "47%pickup 46baseamps 46%pickup 46isqt variable overtrip undertrip" harmless,
                "breakertime action" shared,
                "z1mag z1ang z0mag z0ang mphase mground eventlog debugtrace distreverse" harmless,
                "normal state" shared,
                "doc_tiltanglelow doc_tiltanglehigh doc_tripsettinglow doc_tripsettinghigh doc_tripsettingmag
                 doc_delayinner doc_phasecurveinner doc_phasetripinner doc_tdphaseinner doc_p1blocking" harmless,
                "basefreq enabled" shared,
            },
        }
    }

    fn like(&mut self, other: Self) {
        *self = Self { enabled: true, ..other };
    }

    fn review(&self, _: &Model, _: &Circuit, warn: Warn<'_>) {
        let is_definite = self.relay_type == RelayType::Current && self.delay_s > 0.0;
        if Self::KIND == ProtectionKind::Relay && is_definite && self.ground.setting_a == 1.0 {
            warn(
                "`delay` also starts the earth element, which trips on 1 A of unbalance; give `groundtrip`, or 0 for none",
            );
        }
    }

    /// Every edit puts the switch in the device's own state.
    fn finish(&mut self, model: &mut Model) -> Result {
        let phases = self
            .switched
            .element
            .and_then(|element| model.wiring(element))
            .map_or(0, |wiring| wiring.phases);
        (0..phases)
            .try_for_each(|k| self.switched.switch(model, Some(k), self.present >> k & 1 == 1))
    }
}
