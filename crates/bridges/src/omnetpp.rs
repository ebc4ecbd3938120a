//! The network on a user's OMNeT++ simulation.
