//! The process in which a run keeps OpenDSS.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;

use super::Failure;

#[derive(Args)]
pub struct OpenDssHost {
    /// Where the run listens
    address: SocketAddr,
    /// The DSS C-API
    library: PathBuf,
}

impl OpenDssHost {
    pub(super) fn run(self) -> Result<(), Failure> {
        gridloom_bridges::opendss::serve(self.address, &self.library)
            .map_err(|error| Failure::Failed(error.to_string()))
    }
}
