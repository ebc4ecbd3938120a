//! [Prefetching](gridloom_core::prefetch) what a meter reads.

use gridloom_core::prefetch::Depth;

use super::Solver;
use crate::circuit::ElementId;

impl Solver {
    pub(super) fn prefetch_bus(&self, bus: usize, mut depth: Depth) -> Option<()> {
        let ybus = &*self.ybus;
        let node = ybus.wiring.prefetch_first_node(bus, &mut depth)?;
        depth.fetch(ybus.cut_off.get(node)?);
        ybus.kron.prefetch_voltage(node, &self.voltages, depth)
    }

    pub(super) fn prefetch_device(&self, id: ElementId, mut depth: Depth) -> Option<()> {
        let branch = depth.follow(&self.ybus.branches[id])?.clone().next()?;
        self.injections.prefetch(branch as usize, depth)
    }
}
