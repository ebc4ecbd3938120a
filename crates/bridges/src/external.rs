//! A network that another process simulates.
