//! Loading a shared library that the user has named.
#![expect(unsafe_code, reason = "loading a library runs its code")]

use std::path::Path;

use libloading::Library;

/// The error is the system's own.
///
/// # Safety
///
/// The library's initialisers are run.
pub unsafe fn load_library(path: &Path) -> Result<Library, String> {
    let cause =
        |error: libloading::Error| std::error::Error::source(&error).unwrap_or(&error).to_string();
    // Unasked, Windows does not look beside a library for those that it needs.
    #[cfg(windows)]
    if let (true, Ok(whole)) = (path.is_file(), std::path::absolute(path)) {
        use libloading::os::windows::{self, LOAD_WITH_ALTERED_SEARCH_PATH};
        let library =
            unsafe { windows::Library::load_with_flags(&whole, LOAD_WITH_ALTERED_SEARCH_PATH) };
        return library.map(Library::from).map_err(cause);
    }
    unsafe { Library::new(path) }.map_err(cause)
}
