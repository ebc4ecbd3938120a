//! The adapter's source and its example, which ship inside the program.

use crate::external::CLIENT_HEADER;

macro_rules! file_in {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!("../../adapters/omnetpp/", $folder, "/", $name)))
    };
}

/// The name and text of each file of the scheduler and the application modules.
pub const ADAPTER_FILES: [(&str, &str); 22] = [
    ("gridloom_adapter.h", CLIENT_HEADER),
    file_in!("adapter", "Endpoint.h"),
    file_in!("adapter", "InetApp.cc"),
    file_in!("adapter", "InetApp.ned"),
    file_in!("adapter", "InetPackets.cc"),
    file_in!("adapter", "InetPackets.h"),
    file_in!("adapter", "Infrastructure.cc"),
    file_in!("adapter", "Infrastructure.h"),
    file_in!("adapter", "NoScalars.cc"),
    file_in!("adapter", "Passage.cc"),
    file_in!("adapter", "Passage.h"),
    file_in!("adapter", "Plain.ned"),
    file_in!("adapter", "PlainApp.cc"),
    file_in!("adapter", "PlainApp.h"),
    file_in!("adapter", "PlainRouter.cc"),
    file_in!("adapter", "Scheduler.cc"),
    file_in!("adapter", "Scheduler.h"),
    file_in!("adapter", "Stations.cc"),
    file_in!("adapter", "Stations.h"),
    file_in!("adapter", "Wires.h"),
    file_in!("adapter", "adapter.mk"),
    file_in!("adapter", "package.ned"),
];

/// The path and text of each file that puts the `negotiation` example on OMNeT++.
pub const EXAMPLE_FILES: [(&str, &str); 10] = [
    file_in!("example", "README.md"),
    file_in!("example", "inet-cut.toml"),
    file_in!("example", "inet-tcp.toml"),
    file_in!("example", "inet-udp.toml"),
    file_in!("example", "inet/Estate.ned"),
    file_in!("example", "inet/omnetpp.ini"),
    file_in!("example", "plain-cut.toml"),
    file_in!("example", "plain.toml"),
    file_in!("example", "plain/Estate.ned"),
    file_in!("example", "plain/omnetpp.ini"),
];
