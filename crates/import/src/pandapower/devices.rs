//! The external grid, generators, loads and storage.

use gridloom_grid::circuit::{
    Connection, Generator, GeneratorModel, Inverter, Load, LoadModel, LoadStatus, Matrix,
    ReactiveSetting, Sequence, ShapeSet, Source, Storage, StorageState,
};
use num_complex::Complex64;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Builder;
use super::branches::line;
use super::buses::Site;
use super::document::{Result, Row};

/// What the slack, which pandapower takes as ideal, drops at a kiloamp.
const SOURCE_DROP_PU: f64 = 1e-8;
/// pandapower's devices follow one law at every voltage, so their edges are put out of reach.
const V_MIN_PU: f64 = 0.0;
const V_MAX_PU: f64 = 100.0;
const UNLIMITED_KVAR: f64 = 1e9;
/// The share of its capacity that a full or empty store keeps in hand, so that it has its power
/// in the first snapshot, as in `runpp`.
const STORAGE_MARGIN: f64 = 1e-9;

/// A row's kW and kvar, from the columns of MW and Mvar.
fn kva(row: Row<'_>, p: &str, q: &str) -> Result<Complex64> {
    Ok(Complex64::new(row.number(p)?, row.number(q)?) * (1e3 * row.number_or("scaling", 1.0)?))
}

/// `runpp` spreads an asymmetric device evenly over the phases.
fn asymmetric_kva(row: Row<'_>) -> Result<Complex64> {
    ["a", "b", "c"]
        .into_iter()
        .map(|phase| kva(row, &format!("p_{phase}_mw"), &format!("q_{phase}_mvar")))
        .sum()
}

fn motor_kva(row: Row<'_>) -> Result<Complex64> {
    let shaft_kw = row.number("pn_mech_mw")? * 1e3 * row.number("loading_percent")? / 100.0
        * row.number("scaling")?;
    let (kw, factor) =
        (shaft_kw * 100.0 / row.positive("efficiency_percent")?, row.positive("cos_phi")?);
    Ok(Complex64::new(kw, kw.abs() * (1.0 / (factor * factor) - 1.0).max(0.0).sqrt()))
}

/// Before version 3, one pair of columns served both P and Q.
fn load_model(row: Row<'_>) -> Result<LoadModel> {
    let weights = |power: &str| -> Result<[f64; 3]> {
        let share = |kind: &str| -> Result<f64> {
            let both = row.number_or(&format!("const_{kind}_percent"), 0.0)?;
            Ok(row.number_or(&format!("const_{kind}_{power}_percent"), both)? / 100.0)
        };
        let (z, i) = (share("z")?, share("i")?);
        Ok([z, i, 1.0 - z - i])
    };
    let (p, q) = (weights("p")?, weights("q")?);
    Ok(if p == [0.0, 0.0, 1.0] && q == p {
        LoadModel::ConstantPower
    } else {
        LoadModel::Zip { p, q, cutoff_pu: 0.0 }
    })
}

/// The nameplate, or the power itself if that is larger.
fn rating_kva(row: Row<'_>, power: Complex64) -> Result<f64> {
    Ok((row.number_or("sn_mva", 0.0)? * 1e3).max(power.norm_sqr().sqrt()))
}

fn generator(row: Row<'_>, site: Site, power: Complex64) -> Result<Generator> {
    Ok(Generator {
        element: site.device(row)?,
        connection: Connection::Wye,
        kv: site.kv,
        kw: power.re,
        kvar: power.im,
        kva: rating_kva(row, power)?,
        model: GeneratorModel::ConstantPower,
        v_min_pu: V_MIN_PU,
        v_max_pu: V_MAX_PU,
        v_target_pu: 1.0,
        kvar_min: -UNLIMITED_KVAR,
        kvar_max: UNLIMITED_KVAR,
        balanced: false,
        fixed: false,
        shapes: ShapeSet::default(),
        duty_start_h: 0.0,
    })
}

impl Builder<'_> {
    pub fn add_sources(&mut self) -> Result {
        self.document.table("ext_grid")?.each(|row| self.add_source(row))?;
        self.document
            .table("gen")?
            .each(|row| if row.flag("slack", false)? { self.add_source(row) } else { Ok(()) })?;
        let has_slack = self.circuit.sources.iter().any(|source| source.element.enabled);
        if has_slack {
            Ok(())
        } else {
            Err("there is no external grid or slack generator in service".to_owned())
        }
    }

    fn add_source(&mut self, row: Row<'_>) -> Result {
        let site = self.buses.at(row, "bus")?;
        self.circuit.sources.push(Source {
            element: site.shunt(row)?,
            base_kv: site.kv,
            per_unit: row.positive("vm_pu")?,
            angle_deg: if self.options.angles { row.number_or("va_degree", 0.0)? } else { 0.0 },
            sequence: Sequence::Positive,
            impedance_ohm: Matrix::balanced(
                3,
                Complex64::new(0.0, site.negligible_ohm(SOURCE_DROP_PU)),
                Complex64::ZERO,
            ),
            shapes: ShapeSet::default(),
        });
        Ok(())
    }

    pub fn add_devices(&mut self) -> Result {
        let document = self.document;
        document.table("load")?.each(|row| self.add_load(row, kva(row, "p_mw", "q_mvar")?))?;
        document.table("asymmetric_load")?.each(|row| self.add_load(row, asymmetric_kva(row)?))?;
        document.table("motor")?.each(|row| self.add_load(row, motor_kva(row)?))?;
        for table in ["ward", "xward"] {
            document.table(table)?.each(|row| self.add_load(row, kva(row, "ps_mw", "qs_mvar")?))?;
        }
        document
            .table("sgen")?
            .each(|row| self.add_static_generator(row, kva(row, "p_mw", "q_mvar")?))?;
        document
            .table("asymmetric_sgen")?
            .each(|row| self.add_static_generator(row, asymmetric_kva(row)?))?;
        document.table("storage")?.each(|row| self.add_storage(row))?;
        self.check_load_models()?;
        let sources = self.circuit.sources.iter().filter(|source| source.element.enabled);
        let slacks =
            sources.map(|source| self.buses.group(source.element.terminals[0].bus)).collect();
        document.table("gen")?.each(|row| self.add_generator(row, &slacks))?;
        document.table("xward")?.each(|row| self.add_ward_generator(row))
    }

    fn add_load(&mut self, row: Row<'_>, power: Complex64) -> Result {
        let site = self.buses.at(row, "bus")?;
        self.circuit.loads.push(Load {
            element: site.device(row)?,
            connection: Connection::Wye,
            kv: site.kv,
            kw: power.re,
            kvar: power.im,
            power_factor: None,
            model: if self.options.voltage_dependent_loads {
                load_model(row)?
            } else {
                LoadModel::ConstantPower
            },
            v_min_pu: V_MIN_PU,
            v_max_pu: V_MAX_PU,
            v_low_pu: V_MIN_PU,
            growth: 1.0,
            status: LoadStatus::Variable,
            shapes: ShapeSet::default(),
            customers: 1,
        });
        Ok(())
    }

    /// `runpp` gives all the power at a bus the mean voltage dependence of its loads, which is
    /// each device's own only if they are all alike.
    fn check_load_models(&mut self) -> Result {
        let circuit = &self.circuit;
        let loads = circuit.loads.iter().map(|load| (&load.element, load.model));
        let others = circuit
            .generators
            .iter()
            .map(|g| &g.element)
            .chain(circuit.storage.iter().map(|s| &s.element));
        let mut models = FxHashMap::default();
        for (element, model) in
            loads.chain(others.map(|element| (element, LoadModel::ConstantPower)))
        {
            let bus = element.terminals[0].bus;
            if element.enabled && *models.entry(self.buses.group(bus)).or_insert(model) != model {
                return Err(format!(
                    "bus {}: its devices depend on voltage in different ways, and pandapower's mean of them is not modelled",
                    circuit.buses[bus].name
                ));
            }
        }
        Ok(())
    }

    fn kvar_limits(&self, row: Row<'_>) -> Result<[f64; 2]> {
        if !self.options.enforce_q_limits {
            return Ok([-UNLIMITED_KVAR, UNLIMITED_KVAR]);
        }
        if row.flag("reactive_capability_curve", false)? {
            return Err("`reactive_capability_curve` is not modelled".to_owned());
        }
        let limit = |column, default| -> Result<f64> {
            Ok(row.optional(column)?.map_or(default, |mvar| mvar * 1e3))
        };
        Ok([limit("min_q_mvar", -UNLIMITED_KVAR)?, limit("max_q_mvar", UNLIMITED_KVAR)?])
    }

    fn add_static_generator(&mut self, row: Row<'_>, mut power: Complex64) -> Result {
        if self.options.enforce_q_limits {
            let scaling = row.number_or("scaling", 1.0)?;
            let [least, most] = self.kvar_limits(row)?.map(|kvar| kvar * scaling);
            power.im = power.im.max(least).min(most);
        }
        self.circuit.generators.push(generator(row, self.buses.at(row, "bus")?, power)?);
        Ok(())
    }

    /// At a slack bus the voltage is held already, so a generator there gives only active power.
    fn add_generator(&mut self, row: Row<'_>, slacks: &FxHashSet<usize>) -> Result {
        if row.flag("slack", false)? {
            return Ok(());
        }
        let site = self.buses.at(row, "bus")?;
        let mut generator = generator(
            row,
            site,
            (row.number("p_mw")? * 1e3 * row.number_or("scaling", 1.0)?).into(),
        )?;
        if !slacks.contains(&self.buses.group(site.bus)) {
            (generator.model, generator.v_target_pu) =
                (GeneratorModel::ConstantVoltage, row.positive("vm_pu")?);
            [generator.kvar_min, generator.kvar_max] = self.kvar_limits(row)?;
        }
        self.circuit.generators.push(generator);
        Ok(())
    }

    /// An extended ward holds a voltage behind an impedance, on a bus of its own.
    fn add_ward_generator(&mut self, row: Row<'_>) -> Result {
        let site = self.buses.at(row, "bus")?;
        let inner = Site {
            in_service: site.in_service,
            ..self.buses.add(row, site.kv, &mut self.circuit)?
        };
        let z = Complex64::new(row.number("r_ohm")?, row.number("x_ohm")?);
        self.circuit.lines.push(line(row, [site, inner], [z; 2], [Complex64::ZERO; 2])?);
        let (model, v_target_pu) = (GeneratorModel::ConstantVoltage, row.positive("vm_pu")?);
        self.circuit.generators.push(Generator {
            model,
            v_target_pu,
            ..generator(row, inner, Complex64::ZERO)?
        });
        Ok(())
    }

    /// Positive power charges. pandapower has no losses in a store.
    fn add_storage(&mut self, row: Row<'_>) -> Result {
        let (site, drawn) = (self.buses.at(row, "bus")?, kva(row, "p_mw", "q_mvar")?);
        let kva = rating_kva(row, drawn)?.max(f64::EPSILON);
        let rated_kwh = (row.number_or("max_e_mwh", 0.0)? * 1e3).max(f64::EPSILON);
        let margin = STORAGE_MARGIN * rated_kwh;
        let stored_kwh = (row.number_or("soc_percent", 50.0)? / 100.0 * rated_kwh)
            .clamp(margin, rated_kwh - margin);
        let inverter = Inverter {
            kv: site.kv,
            reactive: ReactiveSetting::Kvar(-drawn.im),
            v_min_pu: V_MIN_PU,
            v_max_pu: V_MAX_PU,
            ..Inverter::rated(kva)
        };
        let rate = if drawn.re == 0.0 { 1.0 } else { drawn.re.abs() / kva };
        self.circuit.storage.push(Storage {
            state: match drawn.re {
                kw if kw > 0.0 => StorageState::Charging,
                kw if kw < 0.0 => StorageState::Discharging,
                _ => StorageState::Idling,
            },
            stored_kwh,
            reserve_kwh: (row.number_or("min_e_mwh", 0.0)? * 1e3).min(stored_kwh - margin).max(0.0),
            discharge_rate: rate,
            charge_rate: rate,
            ..Storage::lossless(site.device(row)?, inverter, rated_kwh)
        });
        Ok(())
    }
}
