//! The power flow on OpenDSS.
