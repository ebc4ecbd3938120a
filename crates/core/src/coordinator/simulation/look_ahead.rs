//! [Prefetching](crate::prefetch) for the timers that are next, and for messages under way.

use super::Simulation;
use crate::AgentId;
use crate::prefetch::Depth;

/// The data of fewer timers stays in the caches.
const FEWEST_TIMERS: usize = 4096;
/// The longest chain leads from an agent through a point to its device's current.
const WALKS: usize = 6;

impl Simulation {
    #[inline]
    pub(super) fn look_ahead(&self) {
        if self.world.scheduler.waiting() >= FEWEST_TIMERS {
            for (agent, depth) in self.world.scheduler.upcoming().zip((0..WALKS).rev()) {
                self.prefetch(agent, Depth(depth));
            }
            self.prefetch_delivery();
        }
    }

    /// What the last timer has sent will arrive while this is still in the caches.
    fn prefetch_delivery(&self) -> Option<()> {
        let envelope = &self.world.messages.latest()?.envelope;
        self.agents.get(envelope.receiver.index())?.as_ref()?.prefetch(envelope.sender);
        None
    }

    /// An agent will most likely read its first few points, send a message and set a timer.
    fn prefetch(&self, agent: AgentId, mut depth: Depth) -> Option<()> {
        let world = &self.world;
        world.scheduler.prefetch(agent, depth);
        let (node, points) = world.agents.prefetch(agent, depth).unzip();
        let program = depth.follow(&self.agents[agent.index()])?;
        if let Some(program) = program {
            depth.fetch(&**program);
        }
        world.network.engine().prefetch(node?, depth);
        world.grid.get()?.prefetch(points?, depth);
        None
    }
}
