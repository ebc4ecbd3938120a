//! Lines and switches.

use std::f64::consts::TAU;

use gridloom_grid::circuit::{Ampacity, Element, ElementId, Line, LineConstants, Matrix};
use num_complex::Complex64;
use rustc_hash::FxHashMap;

use super::Builder;
use super::buses::{PHASES, Site};
use super::document::{Result, Row};

/// What a closed switch drops at a kiloamp. Any less, and rounding would cost more than it saves.
const SWITCH_DROP_PU: f64 = 1e-7;

/// The temperature of a line's stated resistance, and pandapower's coefficient if it states none.
const REFERENCE_C: f64 = 20.0;
const ALPHA_PER_K: f64 = 4e-3;

/// A line of one unit of length, from its positive- and zero-sequence values.
pub fn line(
    row: Row<'_>,
    ends: [Site; 2],
    series_ohm: [Complex64; 2],
    shunt_s: [Complex64; 2],
) -> Result<Line> {
    let mut element = Element::new(row.name(), 3, ends.map(|end| end.terminal(&PHASES)));
    element.enabled = row.flag("in_service", true)?;
    // At a bus that is out of service a line just ends, and still draws its charging current.
    (0..2).for_each(|k| element.set_open(k, !ends[k].in_service));
    let matrix = |[positive, zero]: [Complex64; 2]| Matrix::from_sequences(3, positive, zero);
    let constants =
        LineConstants { series_ohm: matrix(series_ohm), shunt_s: matrix(shunt_s) }.into();
    Ok(Line {
        element,
        constants,
        length: 1.0,
        length_m: None,
        is_switch: false,
        ratio: ends[1].kv / ends[0].kv,
        ampacity: Ampacity::default(),
    })
}

fn rated(amps: f64) -> Ampacity {
    Ampacity::stated(amps.max(0.0), amps.max(0.0))
}

impl Builder<'_> {
    pub fn add_lines(&mut self) -> Result {
        self.document.table("line")?.each(|row| self.add_line(row))
    }

    fn add_line(&mut self, row: Row<'_>) -> Result {
        let siemens_per_nf = TAU * self.circuit.options.frequency_hz * 1e-9;
        let (parallel, length_km) = (row.parallel()?, row.number("length_km")?);
        let z1 = Complex64::new(
            row.number("r_ohm_per_km")? * self.warming(row)?,
            row.number("x_ohm_per_km")?,
        );
        let y1 = Complex64::new(
            row.number_or("g_us_per_km", 0.0)? * 1e-6,
            row.number("c_nf_per_km")? * siemens_per_nf,
        );
        let z0 = Complex64::new(
            row.number_or("r0_ohm_per_km", 0.0)?,
            row.number_or("x0_ohm_per_km", 0.0)?,
        );
        let y0 = Complex64::new(0.0, row.number_or("c0_nf_per_km", 0.0)? * siemens_per_nf);
        let columns = ["r0_ohm_per_km", "x0_ohm_per_km"];
        let mut missing =
            if z0 == Complex64::ZERO { columns.to_vec() } else { row.missing(&columns) };
        if y1.im != 0.0 {
            missing.extend(row.missing(&["c0_nf_per_km"]));
        }
        let (z0, y0) = if missing.is_empty() { (z0, y0) } else { (z1, y1) };
        let ends = [self.buses.at(row, "from_bus")?, self.buses.at(row, "to_bus")?];
        self.join(row, ends);
        self.zones.note_missing(Some(ends[0]), row, &missing);
        let amps = row.number_or("max_i_ka", 0.0)? * 1e3 * row.number_or("df", 1.0)? * parallel;
        self.circuit.lines.push(Line {
            length: length_km,
            length_m: Some(length_km * 1e3),
            ampacity: rated(amps),
            ..line(row, ends, [z1 / parallel, z0 / parallel], [y1 * parallel, y0 * parallel])?
        });
        Ok(())
    }

    /// The factor on a line's resistance from its temperature.
    fn warming(&self, row: Row<'_>) -> Result<f64> {
        if !self.options.line_temperatures {
            return Ok(1.0);
        }
        let alpha =
            row.number_or("alpha", if row.has_column("alpha") { 0.0 } else { ALPHA_PER_K })?;
        Ok(1.0 + alpha * (row.number("temperature_degree_celsius")? - REFERENCE_C))
    }

    /// Notes a conductor between two buses.
    fn join(&mut self, row: Row<'_>, ends: [Site; 2]) {
        self.zones.join(ends);
        let [from, to] = ends.map(|end| end.kv);
        if (from - to).abs() > 1e-6 * from {
            let what = format!(
                "it joins buses of {from} kV and {to} kV, and as in `runpp` passes the voltage on in per unit"
            );
            self.warn(row, &what);
        }
    }

    /// A switch between buses is a line of its own. Any other is a terminal of its branch.
    pub fn add_switches(&mut self) -> Result {
        let switches = self.document.table("switch")?;
        if switches.rows().next().is_none() {
            return Ok(());
        }
        let branch_ids = self.circuit.element_ids();
        let branches: FxHashMap<_, _> =
            branch_ids.map(|id| (self.circuit.full_name(id), id)).collect();
        switches.each(|row| {
            let (site, closed) = (self.buses.at(row, "bus")?, row.flag("closed", true)?);
            let prefix = match row.text("et") {
                "b" => return self.add_bus_switch(row, site, closed),
                "l" => "line.",
                "t" => "transformer.",
                "t3" => "transformer.trafo3w_",
                other => return Err(format!("`et` is `{other}`, not b, l, t or t3")),
            };
            let name = format!("{prefix}{}", row.reference("element")?);
            let &id = branches
                .get(&name)
                .ok_or_else(|| format!("there is no {name} for it to switch"))?;
            if let ElementId::Line(index) = id {
                self.circuit.lines[index].is_switch = true;
            }
            if !closed {
                let element = self.circuit.element_mut(id);
                let end = element.terminals.iter().position(|terminal| terminal.bus == site.bus);
                element
                    .set_open(end.ok_or_else(|| format!("{name} does not end at its bus"))?, true);
                if self.options.neglect_open_branches && element.terminals.len() == 2 {
                    (0..2).for_each(|end| element.set_open(end, true));
                } else if self.options.neglect_open_branches {
                    return Err(
                        "`neglect_open_switch_branches` is not modelled at a `trafo3w`".to_owned()
                    );
                }
            }
            Ok(())
        })
    }

    fn add_bus_switch(&mut self, row: Row<'_>, site: Site, closed: bool) -> Result {
        let (other, given_ohm) = (self.buses.at(row, "element")?, row.number_or("z_ohm", 0.0)?);
        self.join(row, [site, other]);
        if closed && given_ohm <= 0.0 && site.in_service && other.in_service {
            self.buses.fuse(site.bus, other.bus);
        }
        let ohm = if given_ohm > 0.0 { given_ohm } else { site.negligible_ohm(SWITCH_DROP_PU) };
        let direction = Complex64::new(self.options.switch_r_to_x, 1.0);
        let z = direction * (ohm / direction.norm_sqr().sqrt());
        let mut switch = line(row, [site, other], [z; 2], [Complex64::ZERO; 2])?;
        switch.element.set_open(0, !closed || !site.in_service);
        let ampacity = rated(row.number_or("in_ka", 0.0)? * 1e3);
        self.circuit.lines.push(Line { is_switch: true, ampacity, ..switch });
        Ok(())
    }
}
