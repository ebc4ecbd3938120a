//! The generators that an ini file seeds by itself, and which would ignore the scenario's seed.

use std::collections::BTreeSet;
use std::path::Path;

use gridloom_core::Random;
use gridloom_import::file::read_text;

const MOST_BYTES: u64 = 16 << 20;
/// The largest seed that both of OMNeT++'s generators take. The least is 1.
const LARGEST_SEED: u64 = (1 << 31) - 2;

/// Each option such as `seed-0-mt` in the file or in those that it includes, with a value that
/// follows from `seed`. OMNeT++ itself reports a file that cannot be read.
pub fn replacements(ini: &Path, seed: u64) -> impl Iterator<Item = (String, u64)> {
    let (mut waiting, mut seen, mut names) =
        (vec![ini.to_owned()], BTreeSet::new(), BTreeSet::new());
    while let Some(file) = waiting.pop() {
        if !file.canonicalize().is_ok_and(|real| seen.insert(real)) {
            continue;
        }
        for line in read_text(&file, MOST_BYTES).unwrap_or_default().lines() {
            let line = line.split('#').next().unwrap_or_default().trim();
            match (line.split_once('='), line.split_once(char::is_whitespace)) {
                (Some((name, _)), _) if is_seed(name.trim()) => {
                    names.insert(name.trim().to_owned());
                }
                (None, Some(("include", other))) => {
                    waiting.extend(file.parent().map(|folder| folder.join(other.trim())));
                }
                _ => {}
            }
        }
    }
    names.into_iter().map(move |name| {
        let value = 1 + Random::new(seed, &format!("omnetpp/{name}")).below(LARGEST_SEED);
        (name, value)
    })
}

fn is_seed(option: &str) -> bool {
    let parts = option.strip_prefix("seed-").and_then(|rest| rest.split_once('-'));
    parts.is_some_and(|(index, kind)| {
        index.parse::<u32>().is_ok() && ["mt", "lcg32"].contains(&kind)
    })
}
