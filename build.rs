//! Rebuilds the program when its embedded examples change, and gives it a digest of its sources.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-changed=examples");
    let crates = entries(Path::new("crates")).into_iter().map(|it| it.join("src"));
    let mut hasher = DefaultHasher::new();
    for folder in crates.chain(["src".into()]).filter(|it| it.is_dir()) {
        println!("cargo::rerun-if-changed={}", folder.display());
        hash(&folder, &mut hasher);
    }
    println!("cargo::rustc-env=GRIDLOOM_SOURCES={:016x}", hasher.finish());
    reserve_stack();
}

/// The main thread has 1 MB of stack on Windows, and 8 MB on the other systems.
fn reserve_stack() {
    let target = ["OS", "ENV"].map(|it| std::env::var(format!("CARGO_CFG_TARGET_{it}")));
    match target.each_ref().map(|it| it.as_deref().unwrap_or_default()) {
        ["windows", "msvc"] => println!("cargo::rustc-link-arg-bins=/STACK:8388608"),
        ["windows", _] => println!("cargo::rustc-link-arg-bins=-Wl,--stack,8388608"),
        _ => {}
    }
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Line ends do not count, since they depend on the checkout.
fn hash(path: &Path, hasher: &mut DefaultHasher) {
    if path.extension().is_some_and(|ending| ending == "rs") {
        let text = fs::read_to_string(path).unwrap_or_default();
        text.lines().for_each(|line| hasher.write(line.as_bytes()));
    }
    entries(path).iter().for_each(|inner| hash(inner, hasher));
}
