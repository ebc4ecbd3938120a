//! The seam between the coordinator and the communication network.

mod capture;
mod change;
mod envelope;
mod outcomes;
mod site;
mod topology;

pub use capture::{CapturedFrame, CapturedSegment, internet_checksum};
pub use change::{Handling, NetworkChange};
pub use envelope::{Envelope, Transport};
pub use outcomes::{Hop, Loss, LossCause, Notice, Outcomes};
pub use site::{Served, SiteRole};
pub use topology::{Edge, MediumKind, Topology, Usage};

use crate::connection::{Opening, Side};
use crate::{EffectId, Engine, FlowId, NodeId, Time};

/// Carries envelopes between nodes. It never sees a payload.
///
/// Every envelope must end in exactly one [`Notice::Delivered`] or [`Loss`], unless the run ends
/// first. How a run is cut into calls of [`advance`](Self::advance) must not change any outcome.
/// Messages between agents on one node do not reach the network.
pub trait Network: Send {
    /// What this is.
    fn engine(&self) -> Engine;

    /// Takes the next node, which exists only by being named. Only an ideal network gets any.
    fn add_named_node(&mut self, _name: &str) {}

    /// Takes the name of a flow before its first message, by which to key random streams.
    fn name_flow(&mut self, _flow: FlowId, _name: &str) {}

    /// Tells, before the run, why `from` can never reach `to`.
    fn check_route(&mut self, from: NodeId, to: NodeId) -> Result<(), String>;

    /// Tells, before the run, why a medium on the route cannot carry such a message.
    fn check_message(
        &mut self,
        _ends: [NodeId; 2],
        _: Transport,
        _bytes: u32,
    ) -> Result<(), String> {
        Ok(())
    }

    /// A hint that a node will soon send.
    #[doc(hidden)]
    fn prefetch(&self, _node: NodeId, _depth: crate::prefetch::Depth) {}

    /// Tells, before it is relied on, why a service is not to be had here.
    fn check_service(&self, service: Service) -> Result<(), String> {
        if service == Service::Connections {
            return Err(format!(
                "the {} network cannot open and close connections",
                self.engine().name
            ));
        }
        Ok(())
    }

    /// Takes a message. All the network's events before `now` have run.
    fn send(&mut self, now: Time, envelope: &Envelope, out: &mut Outcomes);

    /// Begins to open a connection, and tells each end with a [`Notice::Connection`]. Only an engine
    /// that offers [`Service::Connections`] is asked.
    fn connect(&mut self, _now: Time, _opening: &Opening, _out: &mut Outcomes) {}

    /// One end resets such a connection.
    fn reset(&mut self, _now: Time, _opening: &Opening, _side: Side, _out: &mut Outcomes) {}

    /// Takes the copies of one UDP broadcast, which differ in `id`, `to` and `receiver`.
    fn broadcast(&mut self, now: Time, envelopes: &[Envelope], out: &mut Outcomes) {
        envelopes.iter().for_each(|envelope| self.send(now, envelope, out));
    }

    /// Tells, before it begins, why a change cannot be made here. The coordinator has seen to it
    /// that two nodes differ, that shares are from 0 to 1, and that a period is at least 100 µs.
    fn check_change(&self, change: &NetworkChange) -> Result<(), String>;

    /// Begins a checked change. Changes may overlap, and each holds until its own end.
    fn begin(&mut self, now: Time, effect: EffectId, change: &NetworkChange, out: &mut Outcomes);

    /// Whether a change that still holds is known to have acted on no message so far.
    fn is_without_effect(&self, _effect: EffectId) -> bool {
        false
    }

    /// Ends a change.
    fn end(&mut self, now: Time, effect: EffectId, out: &mut Outcomes);

    /// A node that has just been disconnected has also lost power, and with it its connections
    /// and what it had yet to send.
    fn wipe(&mut self, _now: Time, _node: NodeId, _out: &mut Outcomes) {}

    /// No event is due before this; [`Time::MAX`] if none is.
    fn next_event(&self) -> Time;

    /// Runs the events before `horizon`. If an instant adds to `out.notices`, finishes that
    /// instant, stops, and returns it.
    fn advance(&mut self, horizon: Time, out: &mut Outcomes) -> Result<Option<Time>, NetworkError>;

    /// The run has ended at `now`. An engine in another process may fail as it closes.
    fn finish(&mut self, _now: Time) -> Result<(), NetworkError> {
        Ok(())
    }

    /// What has happened so far that was perhaps not meant. Asked once, after a complete run.
    fn warnings(&self) -> crate::input::Warnings {
        Default::default()
    }

    /// How many events have run.
    fn events(&self) -> u64;

    /// The use of each link, channel and cell from 0 to `now`, in a fixed order.
    fn usage(&self, now: Time) -> Vec<Usage>;

    /// Whom a mast, relay or gateway serves on one medium before the run, if the engine knows.
    fn served_by(&self, _site: NodeId, _kind: MediumKind) -> Option<Served> {
        None
    }

    /// The nodes' places and who is joined to whom at present, for drawing.
    fn topology(&self) -> Topology;

    /// When a mesh will next repair its tree; [`Time::MAX`] if it has nothing to repair. `None` if the
    /// topology changes only at events.
    fn next_repair(&self) -> Option<Time> {
        None
    }

    /// Asks for [`Outcomes::frames`] at these nodes, or with none at every hop. Called before the
    /// run, if at all.
    fn capture_frames(&mut self, _at: &[NodeId]) -> Result<(), String> {
        Err(format!("the {} network has no frames to capture", self.engine().name))
    }
}

/// Why the network could not go on.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NetworkError {
    /// The other simulator that models the network has failed.
    #[error(transparent)]
    Peer(#[from] crate::PeerError),
    /// The engine was asked for what it cannot model.
    #[error("{0}")]
    Unsupported(String),
}

/// What a message can ask of a network, and an engine may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    /// To travel this way.
    Transport(Transport),
    /// To be served in this traffic class.
    Class(u8),
    /// To have its hops recorded.
    Tracing,
    /// To go over a connection that its agents open and close.
    Connections,
}
