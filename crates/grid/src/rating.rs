//! How much current a line or transformer may carry, and how much of that it does.

use smallvec::{SmallVec, smallvec};

use crate::circuit::{Circuit, ElementId, SQRT_3, TerminalId, Transformer};
use crate::solver::Solution;

/// The normal rating of each phase: at a line's first terminal, or at every winding.
pub struct Rating {
    pub element: ElementId,
    phases: usize,
    /// By terminal.
    pub amps: SmallVec<[f64; 3]>,
}

impl Rating {
    /// `None` if the element has no rating, or only the feeder format's default. A feeder rates only a
    /// transformer's first winding, and every other may carry the same share of its own nameplate.
    pub fn stated(circuit: &Circuit, element: ElementId) -> Option<Rating> {
        let amps: SmallVec<_> = match element {
            ElementId::Line(i) if !circuit.lines[i].ampacity.is_default => {
                smallvec![circuit.lines[i].ampacity.normal_a]
            }
            ElementId::Transformer(i) if !circuit.transformers[i].ampacity.is_default => {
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

/// Takes the feeder format's default ratings for stated ones.
pub fn assume_ratings(circuit: &mut Circuit) {
    circuit.lines.iter_mut().for_each(|line| line.ampacity.is_default = false);
    circuit.transformers.iter_mut().for_each(|unit| unit.ampacity.is_default = false);
}

/// Names the lines and transformers that the figures leave out for want of a rating. Nobody expects
/// one of a switch.
pub fn unrated_warning(circuit: &Circuit) -> Option<String> {
    let lines = circuit.lines.iter().enumerate().filter(|(_, line)| !line.is_switch);
    let transformers = (0..circuit.transformers.len()).map(ElementId::Transformer);
    let branches = lines.map(|(index, _)| ElementId::Line(index)).chain(transformers);
    let branches: Vec<_> = branches.filter(|&id| circuit.element(id).enabled).collect();
    let mut unrated = branches.iter().filter(|&&id| Rating::stated(circuit, id).is_none());
    let first = circuit.full_name(*unrated.next()?);
    Some(format!(
        "`loading_max` and `overload_s` leave out {} of {} lines and transformers, such as \
         `{first}`, since the feeder states no rating for them",
        unrated.count() + 1,
        branches.len()
    ))
}

/// The power of a winding at its rated voltage, for each amp in its phase conductors.
pub fn kva_per_amp(unit: &Transformer, winding: usize) -> f64 {
    let phases = unit.element.phases;
    unit.windings[winding].kv * if phases == 1 { 1.0 } else { phases as f64 / SQRT_3 }
}
