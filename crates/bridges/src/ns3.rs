//! The network on ns-3.
