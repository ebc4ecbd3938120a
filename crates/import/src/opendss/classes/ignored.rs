//! Classes that only measure, or that serve studies other than a power flow.

use super::prelude::*;
use crate::opendss::table::Rule;

/// Each class's name and properties.
const CLASSES: [(&str, &str); 4] = [
    ("monitor", "element terminal mode action residual vipolar ppolar basefreq enabled"),
    ("spectrum", "numharm harmonic %mag angle csvfile"),
    (
        "priceshape",
        "npts interval price hour mean stddev csvfile sngfile dblfile sinterval minterval action",
    ),
    ("dynamicexp", "nvariables varnames var varidx expression domain"),
];

#[derive(Clone)]
pub struct Ignored<const CLASS: usize>;

pub type Monitor = Ignored<0>;
pub type Spectrum = Ignored<1>;
pub type PriceShape = Ignored<2>;
pub type DynamicExp = Ignored<3>;

impl<const CLASS: usize> Class for Ignored<CLASS> {
    const NAME: &'static str = CLASSES[CLASS].0;
    const IS_DATA: bool = true;

    fn new(_: &Model) -> Self {
        Self
    }

    fn properties() -> Table<Setter<Self>> {
        let mut table = Table::default();
        table.add(CLASSES[CLASS].1, Rule::Harmless);
        table
    }
}
