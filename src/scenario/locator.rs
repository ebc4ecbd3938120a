//! Warnings as the user sees them: each with the file and line of its key.

use std::sync::Arc;

use gridloom_core::input::{Key, Warnings};

use super::document::{Document, Origin};

/// Finds keys in a scenario's files, also when its run is over.
pub(crate) struct Locator(pub(super) Arc<Document>);

impl Locator {
    pub fn lines(&self, warnings: &Warnings) -> Vec<String> {
        warnings.lines_with(&|key| self.place(key))
    }

    /// A key that is on no line of a file stands for itself.
    fn place(&self, key: &Key) -> String {
        match self.0.origin(key) {
            Origin::File { source, span, .. } if !span.is_empty() => source.place(&span),
            _ => key.to_string(),
        }
    }
}
