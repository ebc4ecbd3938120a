//! Which way a packet goes.
//!
//! [`StaticRoutes`] span all media and cost no traffic. Within a mesh that runs a
//! [`RoutingProtocol`], such as [`aodv`], they say only where a packet enters and leaves it.

pub(crate) mod aodv;
mod fewest_hops;
mod graph;
mod kept;
mod least_cost;
mod lists;
mod non_storing;
mod protocol;
mod repair;
mod static_routes;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use graph::NextHop;
pub(crate) use non_storing::NonStoring;
pub(crate) use protocol::{
    Action, Actions, ControlMessage, ControlPacket, Protocols, RoutingProtocol, Transit,
};
pub(crate) use static_routes::{RouteCursor, StaticRoutes};
