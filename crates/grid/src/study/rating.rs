//! How much current a line or transformer may carry, and how much of that it does.

use smallvec::{SmallVec, smallvec};

use crate::Solution;
use crate::circuit::{Circuit, ElementId, SQRT_3, TerminalId, Transformer};

/// The normal rating of each phase: at a line's first terminal, or at every winding.
pub struct Rating {
    pub element: ElementId,
    phases: usize,
    /// By terminal.
    pub amps: SmallVec<[f64; 3]>,
}

impl Rating {
    /// `None` if the element has no rating. A feeder rates only a transformer's first winding,
    /// and every other may carry the same share of its own nameplate.
    pub fn of(circuit: &Circuit, element: ElementId) -> Option<Rating> {
        let amps: SmallVec<_> = match element {
            ElementId::Line(i) => smallvec![circuit.lines[i].ampacity.normal_a],
            ElementId::Transformer(i) => {
                let unit = &circuit.transformers[i];
                let nameplate = |k: usize| unit.windings[k].kva / kva_per_amp(unit, k);
                let normal = |k| unit.ampacity.normal_a * (nameplate(k) / nameplate(0));
                (0..unit.windings.len()).map(normal).collect()
            }
            _ => return None,
        };
        let phases = circuit.element(element).phases;
        amps.iter().all(|&amps| amps > 0.0).then_some(Rating { element, phases, amps })
    }

    /// The largest phase current as a share of its rating.
    #[inline]
    pub fn loading(&self, solution: &dyn Solution) -> f64 {
        let mut largest: f64 = 0.0;
        for (terminal, amps) in self.amps.iter().enumerate() {
            let at = TerminalId { element: self.element, terminal };
            for phase in 0..self.phases {
                largest = largest.max(solution.current(at, phase).norm_sqr() / (amps * amps));
            }
        }
        largest.sqrt()
    }
}

/// The power of a winding at its rated voltage, for each amp in its phase conductors.
pub fn kva_per_amp(unit: &Transformer, winding: usize) -> f64 {
    let phases = unit.element.phases;
    unit.windings[winding].kv * if phases == 1 { 1.0 } else { phases as f64 / SQRT_3 }
}
