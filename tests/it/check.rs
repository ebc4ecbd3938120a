//! `gridloom check`: every error at once, each in the manual's words.

use crate::support::Scratch;

const GOOD: &str = r#"duration = "5s"
[network]
node = [{ name = "control" }, { name = "plant" }]
[[network.link]]
between = ["control", "plant"]
rate = "10Mbps"
[[traffic]]
name = "poll"
from = "control"
to = "plant"
size = 10
every = "1s"
"#;

/// Each error of `GOOD` with these replacements, as its line and message.
fn diagnostics(changes: &[(&str, &str)]) -> Vec<(usize, String)> {
    let folder = Scratch::new();
    let text = changes.iter().fold(GOOD.to_owned(), |text, (old, new)| text.replacen(old, new, 1));
    folder.write("study.toml", &text);
    let exit = folder.gridloom(&["check", "study.toml"]);
    assert_eq!(exit.code, Some(2), "{exit:?}");
    let place =
        |diagnostic: &str| diagnostic.split("study.toml:").nth(1)?.split(':').next()?.parse().ok();
    let diagnostics = exit.stderr.split("error: ").skip(1);
    diagnostics
        .map(|diagnostic| {
            (place(diagnostic).unwrap_or(0), diagnostic.lines().next().unwrap().into())
        })
        .collect()
}

#[test]
fn a_good_scenario_is_outlined() {
    let folder = Scratch::new();
    folder.write("study.toml", &format!("start = 2026-06-21T12:00:00\n{GOOD}"));
    let exit = folder.gridloom(&["check", "study.toml"]);
    for part in
        ["5s from 2026-06-21T12:00:00, seed 1", "with 2 nodes, 1 link\n", "poll", "study.toml"]
    {
        assert!(exit.stdout.contains(part), "no {part} in {exit:?}");
    }
}

#[test]
fn errors_of_keys_units_and_names_are_listed_together_and_once() {
    let found = diagnostics(&[
        ("duration", "duraton"),
        ("10Mbps", "10 MB/s"),
        ("\"plant\"]", "\"plnt\"]"),
        ("from = \"control\"", "from = \"controll\""),
    ]);
    assert_eq!(
        found.iter().map(|diagnostic| diagnostic.0).collect::<Vec<_>>(),
        [1, 6, 5, 9],
        "{found:?}"
    );
    assert_eq!(found[0].1, "unknown key `duraton`; did you mean `duration`?");
    assert!(found[1].1.contains("a capital B would mean bytes"));
    assert!(found[2].1.ends_with("did you mean `plant`?"));
    assert!(found[3].1.ends_with("did you mean `control`?"));
}

#[test]
fn a_broken_item_hides_none_after_it() {
    let nodes = "[\n{},\n{ name = 'plant' },\n{},\n{ name = 'a', kind = 'swich' }]";
    let found = diagnostics(&[("[{ name = \"control\" }, { name = \"plant\" }]", nodes)]);
    assert_eq!(
        found.iter().map(|diagnostic| diagnostic.0).collect::<Vec<_>>(),
        [4, 6, 7],
        "{found:?}"
    );
    assert_eq!(found[2].1, "unknown choice `swich`; did you mean `switch`?");
}

#[test]
fn usual_slips_are_explained() {
    for (change, advice) in [
        (("[[network.link]]", "[network.link]"), "with double brackets as `[[network.link]]`"),
        (("[network]", "[[network]]"), "`network` is one table, not a list"),
        (("size = 10", "size = 10\nseed = 4"), "`seed` belongs at the top level"),
        (("size = 10", "size = -1"), "expected a whole number from 0 to"),
        (("name = \"poll\"", "name = 671"), "expected text in quotes, but found the number `671`"),
        (("rate =", "loss = nan\nrate ="), "a number must be finite"),
        (("name = \"poll\"", "name = ' '"), "a name must not be empty"),
        (("\"5s\"", "5"), "with a unit, such as"),
        (("duration", "extends = 'stdy.toml'\nduration"), "did you mean `study.toml`?"),
        (("duration", "start = '2026-01-01'\ntime_zone = 'Oslo'\nduration"), "`Europe/Oslo`?"),
    ] {
        let found = diagnostics(&[change]);
        assert!(matches!(&found[..], [(1.., why)] if why.contains(advice)), "{found:?}");
    }
}

#[test]
fn python_agents_are_refused_with_the_way_to_run_them() {
    let table = "[[agents.python]]\nname = 'x'\nclass = 'own:X'\nnode = 'plant'\n[[traffic]]";
    let found = diagnostics(&[("[[traffic]]", table)]);
    assert!(
        matches!(&found[..], [(9, why)] if why.contains("install the Python package")),
        "{found:?}"
    );
}

#[test]
fn a_value_of_the_wrong_kind_is_answered_with_what_to_write() {
    let folder = Scratch::with_example("demand-response");
    for (key, advice) in [
        ("ride_through = [{ device = '*', category = 2 }]", r#"in quotes: "I", "II", "III""#),
        ("pv = [{ name = 'p', bus = '671', power = '1kW', irradiance = 0.2 }]", "values = [0.2]"),
        ("relay = [{ name = 'r', element = '632-633', pickup = '1A' }]", "mean `line.632-633`?"),
        (r#"pv = [{ file = "C:\grids\pv.csv" }]"#, "forward slashes"),
        (r#"pv = [{ file = "C:\Users\pv.csv" }]"#, "forward slashes"),
    ] {
        folder.write("own.toml", &format!("duration = '1s'\n[grid]\nfeeder = 'ieee13.dss'\n{key}"));
        crate::relayed::assert_refused(&folder, &["check", "own.toml"], advice);
    }
}
