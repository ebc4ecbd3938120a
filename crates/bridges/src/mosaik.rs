//! mosaik's simulator protocol, from both sides.
