//! `invcontrol`: volt-var, volt-watt, or both.

use circuit::{Circuit, ElementId, InverterControl, PhaseChoice, WattBase};

use super::prelude::*;

/// Which functions are on: volt-var, and volt-watt.
const MODES: Keywords<Option<(bool, bool)>> = Keywords::by_letters(
    1..=5,
    &[
        ("voltvar", Some((true, false))),
        ("voltwatt", Some((false, true))),
        ("dynamicreaccurr", None),
        ("wattpf", None),
        ("wattvar", None),
        ("avr", None),
        ("gfm", None),
    ],
);
const COMBINED_MODES: Keywords<Option<(bool, bool)>> =
    Keywords::by_letters(4..=4, &[("vv_vw", Some((true, true))), ("vv_drc", None)]);
const VOLTAGE_BASES: Keywords<Option<()>> =
    Keywords::by_letters(1..=2, &[("rated", Some(())), ("avg", None), ("ravg", None)]);
const RATE_LIMITS: Keywords<Option<()>> =
    Keywords::by_letters(3..=3, &[("inactive", Some(())), ("lpf", None), ("risefall", None)]);
const WATT_BASES: Keywords<WattBase> = Keywords::by_letters(
    1..=2,
    &[
        ("pavailablepu", WattBase::Available),
        ("pmpppu", WattBase::Rated),
        ("pctpmpppu", WattBase::Limited),
        ("kvaratingpu", WattBase::Kva),
    ],
);
const IS_OF_MAXIMUM: Keywords<bool> = Keywords::by_letters(
    4..=4,
    &[
        ("varaval", false),
        ("varmax", true),
        ("varaval_watts", false),
        ("varmax_vars", true),
        ("varmax_watts", true),
    ],
);

#[derive(Clone)]
pub struct InvControl {
    /// All but what the other fields hold.
    pub settings: InverterControl,
    mode: Option<(bool, bool)>,
    combined_mode: Option<(bool, bool)>,
    /// Unset while it is to take every PV system and store.
    devices: Option<Vec<Object>>,
}

/// The enabled PV systems and stores.
fn every_device(model: &Model) -> Vec<Object> {
    let pv = model.library.pv_systems.items.iter().map(|pv| &pv.inverter);
    let stores = model.library.storage.items.iter().map(|store| &store.inverter);
    let numbered = pv
        .enumerate()
        .map(|pv| (Kind::PvSystem, pv))
        .chain(stores.enumerate().map(|store| (Kind::Storage, store)));
    let enabled = numbered.filter(|(_, (_, inverter))| inverter.device.wiring.enabled);
    enabled.map(|(kind, (index, _))| Object { kind, index }).collect()
}

impl InvControl {
    fn set_devices(&mut self, value: &mut Value<'_>, prefix: &str) -> Result {
        let names = value.names()?;
        let find = |name: &String| {
            let device = value.model.require(&format!("{prefix}{name}"))?;
            ensure!(
                matches!(device.kind, Kind::PvSystem | Kind::Storage),
                "`{name}` is not a PV system or a store"
            );
            Ok(device)
        };
        self.devices = Some(names.iter().map(find).collect::<Result<_>>()?);
        Ok(())
    }

    pub fn build(&self, name: Name, model: &Model, circuit: &Circuit) -> Result<InverterControl> {
        let mut control = InverterControl { name, ..self.settings.clone() };
        let devices = self.devices.clone().unwrap_or_else(|| every_device(model));
        let is_enabled = |&id: &ElementId| circuit.element(id).enabled;
        control.devices = devices
            .into_iter()
            .filter_map(|it| it.element_id(circuit))
            .filter(is_enabled)
            .collect();
        let (vars, watts) = self.combined_mode.or(self.mode).unwrap_or_default();
        control.enabled &= vars || watts;
        control.volt_var = control.volt_var.filter(|_| vars);
        control.volt_watt = control.volt_watt.filter(|_| watts);
        control.volt_watt_charging = control.volt_watt_charging.filter(|_| watts);
        ensure!(!control.enabled || !vars || control.volt_var.is_some(), "`vvc_curve1` is missing");
        ensure!(
            !control.enabled || !watts || control.volt_watt.is_some(),
            "`voltwatt_curve` is missing"
        );
        Ok(control)
    }
}

/// A step factor of -1 asks for an adaptive one.
fn step(value: &Value<'_>) -> Result<Option<f64>> {
    Ok(if value.number()? == -1.0 { None } else { Some(value.positive()?) })
}

impl Class for InvControl {
    const NAME: &'static str = "invcontrol";

    fn new(_: &Model) -> Self {
        let settings = InverterControl {
            name: Name::default(),
            enabled: true,
            devices: Vec::new(),
            volt_var: None,
            volt_watt: None,
            volt_watt_charging: None,
            vars_of_maximum: false,
            watt_base: WattBase::Rated,
            phase: PhaseChoice::Mean,
            var_step: None,
            watt_step: None,
            voltage_tolerance_pu: 1e-4,
            var_tolerance_pu: 0.025,
            watt_tolerance_pu: 0.01,
        };
        Self { settings, mode: None, combined_mode: None, devices: None }
    }

    fn properties() -> Table<Setter<Self>> {
        table! { for Setter<Self>, |c, v|
            "derlist" does(c.set_devices(v, "")?),
            "mode" partly("`voltvar` or `voltwatt`", (c.mode, c.combined_mode) = (Some(v.modelled(&MODES)?), None)),
            "combimode" partly("only `vv_vw`", c.combined_mode = Some(v.modelled(&COMBINED_MODES)?)),
            "vvc_curve1" does(c.settings.volt_var = v.curve()?),
            "hysteresis_offset" partly("only 0", v.must_be_zero("hysteresis")?),
            "voltage_curvex_ref" partly("only `rated`", v.modelled(&VOLTAGE_BASES)?),
            "avgwindowlen" harmless,
            "voltwatt_curve" does(c.settings.volt_watt = v.curve()?),
            "dbvmin dbvmax argralowv argrahiv dynreacavgwindowlen" harmless,
            "deltaq_factor" does(c.settings.var_step = step(v)?),
            "voltagechangetolerance" does(c.settings.voltage_tolerance_pu = v.not_negative()?),
            "varchangetolerance" does(c.settings.var_tolerance_pu = v.not_negative()?),
            "voltwattyaxis" does(c.settings.watt_base = v.keyword(&WATT_BASES)?),
            "rateofchangemode" partly("only `inactive`", v.modelled(&RATE_LIMITS)?),
            "lpftau risefalllimit" harmless,
            "deltap_factor" does(c.settings.watt_step = step(v)?),
            "eventlog" harmless,
            "refreactivepower" does(c.settings.vars_of_maximum = v.keyword(&IS_OF_MAXIMUM)?),
            "activepchangetolerance" does(c.settings.watt_tolerance_pu = v.not_negative()?),
            "monvoltagecalc" does(c.settings.phase = v.phase_choice()?),
            "monbus" refused("it measures away from the inverter"),
            "monbusesvbase" harmless,
            "voltwattch_curve" does(c.settings.volt_watt_charging = v.curve()?),
            "wattpf_curve wattvar_curve" harmless,
            "vv_refreactivepower" refused("OpenDSS has replaced it by `refreactivepower`"),
            "pvsystemlist" does(c.set_devices(v, "pvsystem.")?),
            "vsetpoint" harmless,
            "controlmodel" partly("only 0", v.must_be_zero("the exponential response")?),
            "basefreq" harmless,
            "enabled" does(c.settings.enabled = v.yes()),
        }
    }

    fn like(&mut self, other: Self) {
        *self = other;
        self.settings.enabled = true;
    }

    /// Without a list it takes the devices that exist by now, if there are any.
    fn finish(&mut self, model: &mut Model) -> Result {
        if self.devices.is_none() {
            model.count_statements(
                model.library.pv_systems.items.len() + model.library.storage.items.len(),
            )?;
            self.devices = Some(every_device(model)).filter(|devices| !devices.is_empty());
        }
        Ok(())
    }
}
