//! `autotrans`: a transformer whose first winding is in series with its second.

use circuit::Connection;

use super::prelude::*;
use super::transformer::Transformer;
use super::windings::{self, XfmrCode};

const DEFAULT_HIGH_KV: f64 = 115.0;
const DEFAULT_REACTANCE_PU: f64 = 0.1;

#[derive(Clone)]
pub struct AutoTrans(pub Transformer);

impl AutoTrans {
    fn set_windings(&mut self, count: usize) {
        self.0.design.set_windings(count);
        self.0.design.windings[0].rated.kv = DEFAULT_HIGH_KV;
    }

    /// The first two windings are series and common, whatever the script says.
    fn connect(&mut self, winding: usize, value: &Value<'_>) -> Result {
        if winding >= 2 {
            ensure!(!value.text.starts_with(['s', 'S']), "only the first winding can be in series");
            self.0.design.windings[winding].rated.connection = value.connection()?;
        }
        Ok(())
    }

    /// OpenDSS has two conductors for each phase here. What only they could express is refused.
    pub fn build(&self, name: Name, model: &Model) -> Result<circuit::Transformer> {
        let is_free = model.library.transformers.names.find(&name).is_none();
        ensure!(is_free, "a transformer has the same name; rename one of them");
        let unit = self.0.build(name, model)?;
        let (phases, terminals) = (unit.element.phases, &unit.element.terminals);
        ensure!(unit.windings[0].kv > unit.windings[1].kv, "its first `kv` must be the higher");
        ensure!(terminals[1].open == 0, "opening its second terminal is not modelled");
        for (index, (winding, end)) in unit.windings.iter().zip(&self.0.wiring.ends).enumerate() {
            let is_open_delta = winding.connection == Connection::Delta && phases == 2;
            ensure!(!is_open_delta, "a delta winding of two phases is not modelled");
            let returns = end.at.nodes.get(phases..).unwrap_or_default();
            let has_neutral = index == 1 || (index > 1 && phases == 1);
            let neutral = returns.first().copied().filter(|_| has_neutral).unwrap_or(0);
            ensure!(
                returns.iter().all(|&node| node == neutral),
                "the neutral nodes on the bus of winding {} are not modelled",
                index + 1
            );
        }
        Ok(circuit::Transformer { is_auto: true, ..unit })
    }
}

impl AsMut<XfmrCode> for AutoTrans {
    fn as_mut(&mut self) -> &mut XfmrCode {
        &mut self.0.design
    }
}

impl Class for AutoTrans {
    const NAME: &'static str = "autotrans";

    fn new(model: &Model) -> Self {
        let mut unit = Self(Transformer::new(model));
        unit.set_windings(2);
        unit.0.design.reactances_pu[0] = DEFAULT_REACTANCE_PU;
        unit.0.design.named_reactances[0] = DEFAULT_REACTANCE_PU;
        unit
    }

    fn properties() -> Table<Setter<Self>> {
        table! { for Setter<Self>, |t, v| with [windings::properties(), wiring::properties()];
            "phases" shared,
            "windings" does(t.set_windings(v.count(2..=limits::WINDINGS)?)),
            "wdg" shared,
            "bus" does(t.0.set_bus(v)?),
            "conn" does(t.connect(t.0.design.active, v)?),
            "kv kva tap %r" shared,
            "rdcohms core" harmless,
            "buses" does(t.0.set_buses(v)?),
            "conns" does({
                t.0.design.active = t.0.design.windings.len() - 1;
                v.each(t.0.design.windings.len(), |winding, item| t.connect(winding, item))?;
            }),
            "kvs kvas taps" shared,
            "xhx" does(t.0.set_reactance(0, v.percent()?)),
            "xht" does(t.0.set_reactance(1, v.percent()?)),
            "xxt" does(t.0.set_reactance(2, v.percent()?)),
            "xscarray thermal n m flrise hsrise %loadloss %noloadloss normhkva emerghkva" shared,
            "sub" harmless,
            "maxtap mintap numtaps" shared,
            "subname" harmless,
            "%imag ppm_antifloat %rs" shared,
            "bank" harmless,
            "xrconst" does(t.0.constant_x_to_r = v.yes()),
            "leadlag wdgcurrents normamps emergamps" harmless,
            "faultrate pctperm repair basefreq enabled" shared,
        }
    }

    fn like(&mut self, other: Self) {
        self.0.like(other.0);
    }

    fn finish(&mut self, model: &mut Model) -> Result {
        self.0.finish(model)
    }

    fn wiring(&mut self) -> Option<&mut Wiring> {
        self.0.wiring()
    }
}
