//! The names under which a run stores the tables that its scenario held in place of files.

use crate::folder::digest;

const DIGITS: usize = 16;

/// The name of the table that has this text.
pub fn name_by_digest(text: &str) -> String {
    format!("input-{:.DIGITS$}.csv", digest(text))
}

/// Whether [`name_by_digest`] could have given `name`.
pub fn is_attached_name(name: &str) -> bool {
    let digest = name.strip_prefix("input-").and_then(|rest| rest.strip_suffix(".csv"));
    digest.is_some_and(|it| it.len() == DIGITS && it.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
