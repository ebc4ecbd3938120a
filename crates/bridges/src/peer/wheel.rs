//! Shared libraries that come in Python wheels.

use std::env::consts::DLL_EXTENSION;
use std::path::PathBuf;
use std::process::Command;

use super::{PYTHON, PeerError};

/// Prints the files of an installed distribution without importing it. The working folder leaves
/// the search path first, so that no file beside a scenario is run as a module.
const LIST_FILES: &str = "import sys; sys.path.remove('') if '' in sys.path else None
import importlib.metadata as m
print(*(file.locate() for file in m.files(sys.argv[1])), sep='\\n')";

/// The library `stem`, such as `helics` for `libhelics.so`, in a `distribution` of the Python on
/// PATH. A wheel may add a hash or a version to the name, as in `libdss_capi-1a2b3c4d.so`.
pub fn wheel_library(distribution: &str, stem: &str) -> Result<PathBuf, PeerError> {
    let missing = |cause: String| {
        PeerError::Unavailable(format!(
            "{cause}; install it with `{PYTHON} -m pip install {distribution}`"
        ))
    };
    let listed = Command::new(PYTHON).args(["-X", "utf8", "-c", LIST_FILES, distribution]).output();
    let listed = listed.map_err(|error| {
        missing(format!("cannot run `{PYTHON}` to find the package {distribution}: {error}"))
    })?;
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // On Windows it depends on the compiler whether a name has this prefix.
        let rest = name.strip_prefix("lib").unwrap_or(&name).strip_prefix(stem);
        rest.is_some_and(|rest| {
            rest.starts_with(['.', '-']) && rest.split('.').any(|part| part == DLL_EXTENSION)
        })
    };
    (String::from_utf8_lossy(&listed.stdout).lines().map(PathBuf::from).find(is_wanted))
        .ok_or_else(|| missing(format!("the `{PYTHON}` on PATH has no package {distribution}")))
}
