//! Scenario files: `extends`, changed keys, and where errors are shown.

use crate::support::Scratch;

const BASE: &str = r#"
duration = "5s"
network.ideal = { delay = "1ms", loss = 0.5 }
traffic = [
  { name = "up", from = "a", to = "b", size = 10, every = "1s" },
  { name = "down", from = "b", to = "a", size = 20, every = "1s" },
]
"#;

#[test]
fn a_variant_states_only_what_differs() {
    let folder = Scratch::new();
    folder.write("base/base.toml", BASE);
    let variant = "extends = 'base/base.toml'\nnetwork.ideal.loss = 0\ntraffic = [{ name = 'down', size = 99 }]";
    let spec = folder.parse(variant).spec().unwrap();
    assert_eq!(
        (spec.network.ideal.delay.to_string(), spec.network.ideal.loss),
        ("1ms".into(), 0.0)
    );
    assert_eq!(spec.traffic.iter().map(|traffic| traffic.size).collect::<Vec<_>>(), [10, 99]);
}

#[test]
fn a_path_is_relative_to_the_file_that_gives_it() {
    let example = Scratch::with_example("demand-response");
    example.write("mine/calm.csv", "time_s,speed\n0,1\n");
    let text = "extends = '../ieee13-ideal.toml'\ngrid.wind = [{ name = 'wind', speed.file = 'calm.csv' }]";
    example.write("mine/study.toml", text);
    example.load("mine/study.toml", &[]).build().unwrap();
}

#[test]
fn a_circle_of_extends_is_refused() {
    let folder = Scratch::new();
    let error = gridloom::Scenario::load(folder.write("a.toml", "extends = 'a.toml'")).unwrap_err();
    assert!(error.to_string().contains("in a circle"), "{error}");
}

#[test]
fn a_changed_key_reaches_into_arrays() {
    let folder = Scratch::new();
    folder.write("base.toml", BASE);
    let sizes = |change| {
        let spec = folder.load("base.toml", &[change]).spec().unwrap();
        spec.traffic.iter().map(|traffic| traffic.size).collect::<Vec<_>>()
    };
    assert_eq!(sizes("traffic.size=7"), [7, 7]);
    assert_eq!(sizes("traffic.down.size=7"), [10, 7]);
    assert_eq!(sizes("traffic[0].size=7"), [7, 20]);
    let mut scenario = folder.load("base.toml", &["traffic.up.to=671"]);
    assert_eq!(scenario.spec().unwrap().traffic[0].to, "671".into());
    assert!(scenario.set("traffic.dwon.size", 1).unwrap_err().to_string().contains("`down`?"));
}

#[test]
fn an_error_is_shown_where_its_value_was_given() {
    let folder = Scratch::new();
    folder.write("base.toml", &BASE.replace("size = 20", "size = 70000"));
    folder.write(
        "variant.toml",
        "extends = 'base.toml'\ntraffic = [{ name = 'down', jitter = '2s' }]",
    );
    let error =
        folder.load("variant.toml", &["traffic.up.every=0s"]).build().err().unwrap().to_string();
    for place in ["base.toml:6:", "variant.toml:2:", "the value set for traffic.up.every"] {
        assert!(error.contains(place), "no {place} in {error}");
    }
}

#[test]
fn a_nested_key_is_set_in_every_item_even_if_none_has_its_table() {
    let layouts =
        "[{ technology = 'lte', nodes = 'm{1..3}' }, { technology = 'lte', nodes = 'n1' }]";
    let mut scenario =
        Scratch::new().parse(&format!("duration = '1s'\nnetwork.layout = {layouts}"));
    scenario.set_from_text("network.layout.cell.core_delay", "20ms").unwrap();
    for layout in scenario.table()["network"]["layout"].as_array().unwrap() {
        assert_eq!(layout["cell"]["core_delay"].as_str(), Some("20ms"));
    }
    scenario.spec().unwrap();
    let misspelt = scenario.set_from_text("network.layout.cel.core_delay", "20ms").unwrap_err();
    assert!(misspelt.to_string().contains("no item or key"), "{misspelt}");
}

const FAULTS: &str = "duration = '5s'
traffic = [{ name = 'up', from = 'a', to = 'b', size = 10, every = '1s' }]
network.node = [{ name = 'a' }, { name = 'b' }, { name = 'c' }]
network.link = [{ between = ['a', 'b'], rate = '1Mbps' }, { between = ['b', 'c'], rate = '1Mbps' }]
event = [{ at = '1s', disconnect = 'a' }, { at = '2s', disconnect = 'b' }]";

fn variant_of_faults(keys: &str) -> (Scratch, String) {
    let folder = Scratch::new();
    folder.write("base.toml", FAULTS);
    (folder, format!("extends = 'base.toml'\n{keys}"))
}

#[test]
fn appended_items_follow_the_base_s_and_are_found_in_their_own_file() {
    let (folder, text) =
        variant_of_faults("append = ['event']\n[[event]]\nat = '3s'\ndisconnect = 'x'");
    folder.write("own.toml", &text);
    let packed = folder.load("own.toml", &[]).pack().unwrap();
    for scenario in
        [folder.load("own.toml", &[]), gridloom::Scenario::unpack(&packed, None).unwrap()]
    {
        let events = scenario.table()["event"].as_array().unwrap();
        let nodes = events.iter().map(|it| it["disconnect"].as_str().unwrap());
        assert_eq!(Vec::from_iter(nodes), ["a", "b", "x"]);
        let error = scenario.build().err().unwrap().to_string();
        assert!(error.contains("own.toml:5"), "{error}");
    }
    folder.write("base.toml", &FAULTS.replace("disconnect = 'a'", "disconnect = 'y'"));
    let error = folder.load("own.toml", &[]).build().err().unwrap().to_string();
    assert!(error.contains("base.toml:5"), "{error}");
}

#[test]
fn what_a_variant_drops_is_named_unless_it_says_replace() {
    let warnings = |keys: &str| {
        let (folder, text) = variant_of_faults(keys);
        folder.write("own.toml", &text);
        folder.load("own.toml", &[]).build().unwrap().warnings().join("\n")
    };
    let events = "event = [{ disconnect = 'a', at = '1s' }, { at = '3s', disconnect = 'c' }]";
    let named = warnings(events);
    assert!(named.starts_with("own.toml:2: without `append = [\"event\"]`"), "{named}");
    assert!(named.ends_with(r#"extends: `{ at = "2s", disconnect = "b" }`"#), "{named}");
    assert_eq!(warnings(&format!("replace = ['event']\n{events}")), "");

    let link = |ends: &str| format!("{{ between = {ends}, rate = '2Mbps' }}");
    let (first, second) = (link("['a', 'b']"), link("['b', 'c']"));
    assert_eq!(warnings(&format!("network.link = [{first}, {second}]")), "");
    assert!(warnings(&format!("network.link = [{first}]")).contains(r#"between = ["b", "c"]"#));
}

#[test]
fn append_and_replace_must_name_the_variant_s_own_arrays() {
    for (keys, why) in [
        ("append = ['events']\nevent = []", "this file has no array `events`"),
        ("append = 'event'\nevent = []", "expected a list of keys"),
        ("append = ['event']\nreplace = ['event']\nevent = []", "is in `append` too"),
    ] {
        let (folder, text) = variant_of_faults(keys);
        let error = gridloom::Scenario::load(folder.write("own.toml", &text)).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
    let alone = gridloom::Scenario::parse("append = ['event']\nevent = []", ".").unwrap_err();
    assert!(alone.to_string().contains("must come with `extends`"), "{alone}");
}
