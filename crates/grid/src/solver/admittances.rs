//! The primitive admittances of one network.

use std::collections::BTreeMap;
use std::sync::Arc;

use gridloom_core::grid::SolveError;

use crate::circuit::{ElementId, Matrix, PerElement};
use crate::state::CircuitState;

/// OpenDSS leaves this on an open conductor, which gives a floating one a voltage to earth.
pub const OPEN_LEAK_S: f64 = 1e-12;

/// Clones share all but those that were replaced.
#[derive(Clone)]
pub struct Admittances {
    built: Arc<PerElement<Option<Matrix>>>,
    replaced: BTreeMap<ElementId, Option<Matrix>>,
}

impl Admittances {
    /// Those of the passive elements that are enabled; see [`admittance`].
    pub fn new(state: &CircuitState, whole: bool) -> Result<Self, SolveError> {
        let mut built = PerElement::from_fn(state.circuit(), |_| None);
        for id in state.enabled() {
            built[id] = admittance(state, id, whole)?;
        }
        Ok(Self { built: Arc::new(built), replaced: BTreeMap::new() })
    }

    #[inline]
    pub fn get(&self, id: ElementId) -> Option<&Matrix> {
        self.replaced.get(&id).unwrap_or_else(|| &self.built[id]).as_ref()
    }

    pub fn set(&mut self, id: ElementId, y: Option<Matrix>) {
        match Arc::get_mut(&mut self.built).filter(|_| self.replaced.is_empty()) {
            Some(built) => built[id] = y,
            None => _ = self.replaced.insert(id, y),
        }
    }
}

/// The primitive admittance of a passive element: all of it, or what is left with no load.
pub fn admittance(
    state: &CircuitState,
    id: ElementId,
    whole: bool,
) -> Result<Option<Matrix>, SolveError> {
    let problem = "has no finite admittance: its impedance is zero or singular";
    let y = if whole { state.admittance(id) } else { state.no_load_admittance(id) };
    let Some(mut y) = y.map_err(|_| state.circuit().unusable(id, problem))? else {
        return Ok(None);
    };
    if state.has_open(id) {
        let conductors = state.circuit().element(id).conductors();
        for row in
            (0..y.order()).filter(|row| state.is_open(id, row / conductors, row % conductors))
        {
            y[(row, row)] = OPEN_LEAK_S.into();
        }
    }
    Ok(Some(y))
}
