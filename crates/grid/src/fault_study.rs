//! The fault study: bolted short-circuit currents at every node of a circuit.

use gridloom_core::grid::SolveError;
use serde::Serialize;

use crate::circuit::{Circuit, ElementId, Infeed, Name};
use crate::snapshot::{rounded, start};

/// Every node of every bus, by ascending number within a bus.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FaultStudy {
    /// Their currents.
    pub nodes: Vec<FaultRow>,
    /// What the currents leave out.
    #[serde(skip)]
    pub warnings: Vec<String>,
}

/// The currents that three kinds of bolted fault draw from one node. One that depends on data which
/// the input lacks is `None`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FaultRow {
    /// Its bus.
    pub bus: Name,
    /// Its number.
    pub node: u16,
    /// With all the bus's nodes earthed.
    pub all_amps: f64,
    /// With this node alone earthed.
    pub earth_amps: Option<f64>,
    /// With this node joined to the next in number, or the last to the first.
    pub next_amps: Option<f64>,
}

impl FaultStudy {
    /// Starts from the circuit's snapshot, with its controls where that leaves them.
    pub fn solve(circuit: Circuit) -> Result<Self, SolveError> {
        let (equipment, engine) = start(circuit)?;
        let (circuit, amps) = (equipment.circuit(), |amps| rounded(amps, 1e3));
        let nodes = engine.fault_study(&equipment)?.into_iter().map(|row| {
            let bus = &circuit.buses[row.bus];
            let is_known = bus.missing_sequence_data.is_none();
            FaultRow {
                bus: bus.name.clone(),
                node: row.node,
                all_amps: amps(row.all_amps),
                earth_amps: is_known.then(|| amps(row.earth_amps)),
                next_amps: row.next_amps.map(amps),
            }
        });
        let is_left_out = |id| matches!(circuit.infeed(id), None | Some(Infeed::Limited(_)));
        let units = equipment.state().enabled().filter(|id| id.is_generation() && is_left_out(*id));
        let mut warnings = Vec::from_iter(name_some(circuit, units).map(|units| {
            format!("the currents leave out what inverters, and generators with no subtransient reactance, would feed: {units}")
        }));
        warnings.extend(unknown_infeeds(circuit, |id| equipment.state().is_enabled(id)));
        let missing = circuit.buses.iter().find_map(|bus| bus.missing_sequence_data.as_ref());
        warnings.extend(missing.map(|missing| {
            format!("`earth_amps` is empty where the feeder lacks zero-sequence data; {missing}")
        }));
        Ok(Self { nodes: nodes.collect(), warnings })
    }
}

/// The first few by name, and how many more there are.
pub(crate) fn name_some(circuit: &Circuit, ids: impl Iterator<Item = ElementId>) -> Option<String> {
    let ids: Vec<_> = ids.collect();
    let names: Vec<_> =
        ids.iter().take(3).map(|&id| format!("`{}`", circuit.full_name(id))).collect();
    let more = ids.len() - names.len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    (!ids.is_empty()).then(|| names.join(", ") + &more)
}

/// For each kind of data that units lack to feed a short circuit, a warning that names them.
pub(crate) fn unknown_infeeds(
    circuit: &Circuit,
    is_enabled: impl Fn(ElementId) -> bool,
) -> Vec<String> {
    let mut by_cause = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (&id, infeed) in circuit.infeeds.iter().filter(|it| is_enabled(*it.0)) {
        if let Infeed::Unknown(missing) = infeed {
            by_cause.entry(missing).or_default().push(id);
        }
    }
    let warning = |(missing, ids): (_, Vec<_>)| {
        Some(format!(
            "no fault current comes from {}: {missing}",
            name_some(circuit, ids.into_iter())?
        ))
    };
    by_cause.into_iter().filter_map(warning).collect()
}
