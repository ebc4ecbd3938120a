//! The examples that ship inside the program.

use std::io;
use std::path::Path;

use gridloom_bridges::omnetpp::{ADAPTER_FILES, EXAMPLE_FILES};
use gridloom_core::input::unknown;
use include_dir::{Dir, include_dir};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");

/// A folder of scenarios and their inputs.
#[derive(Debug, Clone, Copy)]
pub struct Example(&'static Dir<'static>);

/// All examples, by name.
pub fn all() -> impl Iterator<Item = Example> {
    EXAMPLES.dirs().map(Example)
}

/// The example of this name, or a message that offers the nearest.
pub fn find(name: &str) -> Result<Example, String> {
    let found = all().find(|example| example.name() == name);
    found.ok_or_else(|| unknown("example", name, all().map(Example::name)))
}

impl Example {
    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.path().to_str().unwrap_or_default()
    }

    /// The first paragraph of its README, on one line.
    pub fn question(self) -> String {
        let readme = self.files().find(|(name, _)| *name == "README.md").map_or("", |file| file.1);
        let text = readme.lines().skip_while(|line| line.is_empty() || line.starts_with('#'));
        text.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    /// The name and text of each of its files.
    pub fn files(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        self.0
            .files()
            .filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
    }

    /// Copies it into a folder, unless that would replace a file.
    pub fn copy_to(self, folder: &Path) -> io::Result<()> {
        write_new_files(folder, &self.files().collect::<Vec<_>>())
    }
}

/// The name of the example that needs OMNeT++, and so is not among [`all`].
pub const OMNETPP: &str = "omnetpp";

/// Copies the negotiation on OMNeT++, and the adapter's source, unless that would replace a file.
pub fn copy_omnetpp_to(folder: &Path) -> io::Result<()> {
    let agents = all().filter(|example| example.name() == "negotiation").flat_map(Example::files);
    let agents = agents.filter(|(name, _)| *name == "ideal.toml" || name.ends_with(".csv"));
    let adapter = ADAPTER_FILES.map(|(name, text)| (format!("adapter/{name}"), text));
    let adapter = adapter.iter().map(|(path, text)| (path.as_str(), *text));
    let mut files: Vec<_> = agents.chain(EXAMPLE_FILES).collect();
    files.extend(adapter);
    write_new_files(folder, &files)
}

/// Writes all of the files, or none if the folder has one of their names.
pub(crate) fn write_new_files(folder: &Path, files: &[(&str, impl AsRef<[u8]>)]) -> io::Result<()> {
    let is_taken = |name: &&str| folder.join(name).symlink_metadata().is_ok();
    if let Some(name) = files.iter().map(|(name, _)| *name).find(is_taken) {
        let why = format!("it already holds a {name}; choose another folder");
        return Err(io::Error::new(io::ErrorKind::AlreadyExists, why));
    }
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(path, text)
    })
}
