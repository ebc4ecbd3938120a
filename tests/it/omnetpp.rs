//! What gridloom does before OMNeT++ speaks. `validation/omnetpp` runs the real one.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::Scratch;

fn example() -> Scratch {
    let folder = Scratch::new();
    assert_eq!(folder.gridloom(&["new", "omnetpp", "."]).code, Some(0));
    folder
}

/// The complaint of `gridloom check` on one line, with only the folder's `bin` on PATH.
fn refusal(folder: &Scratch, scenario: &str, changes: &[&str]) -> String {
    let mut command = folder.command(&["check", "--run-code", scenario]);
    command.args(changes.iter().map(|change| format!("--set={change}")));
    command.env("PATH", folder.path("bin")).env("XDG_CACHE_HOME", folder.path("cache"));
    let output = command.env_remove("INET_ROOT").output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(2), "{message}");
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn install(folder: &Scratch, program: &str, script: &str) {
    let path = folder.write(&format!("bin/{program}"), &format!("#!/bin/sh\n{script}"));
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn a_missing_omnetpp_or_inet_comes_with_the_way_to_get_it() {
    let folder = example();
    let message = refusal(&folder, "plain-cut.toml", &[]);
    assert!(message.contains("no `opp_run_release` on PATH. Get OMNeT++ 6"), "{message}");
    install(&folder, "opp_run_release", "");
    let message = refusal(&folder, "inet-cut.toml", &[]);
    assert!(message.contains("INET_ROOT does not name it. Get INET"), "{message}");
}

#[test]
fn errors_in_the_table_need_no_omnetpp() {
    let folder = example();
    let changes = ["network.omnetpp.ini=plain/omnet.ini", "network.omnetpp.options.seed-set='3'"];
    let message = refusal(&folder, "plain.toml", &changes);
    assert!(message.contains("did you mean `omnetpp.ini`?"), "{message}");
    assert!(message.contains("`seed` chooses the seed set"), "{message}");
    let message = refusal(&folder, "ideal.toml", &["network={engine='omnetpp', groups.all='a'}"]);
    assert!(message.contains("`gridloom new omnetpp`"), "{message}");
}

#[test]
fn the_keys_of_a_node_that_only_ned_decides_are_refused() {
    let node = "network.node=[{name='router', kind='host', position=[1, 2], processing='1ms'}]";
    let message = refusal(&example(), "plain.toml", &[node]);
    for key in ["kind", "position", "processing"] {
        assert!(message.contains(&format!("`{key}` does not reach OMNeT++")), "{message}");
    }
}

#[test]
fn tcp_on_a_model_without_inet_is_refused_with_its_cause() {
    let folder = example();
    install(&folder, "make", "");
    // It answers as the adapter does for a model that has only `gridloom.PlainApp`.
    let adapter = r#"exec 3<>"/dev/tcp/127.0.0.1/${GRIDLOOM_ADDRESS##*:}"
        printf "\0\0\0\20hello 1 m 1 udp\n\0\0\0\20reached never 0\n" >&3
        while read -r -u 3; do :; done"#;
    install(&folder, "opp_run_release", &format!("exec /bin/bash -c '{adapter}'"));
    let message = refusal(&folder, "plain.toml", &["agents.negotiation.transport=tcp"]);
    let cause = "`tcp`: gridloom.PlainApp carries only udp; tcp needs INET and gridloom.InetApp";
    assert!(message.contains(cause), "{message}");
}

#[test]
fn it_starts_one_run_beside_the_ini_file_and_shows_what_omnetpp_objects_to() {
    let folder = example();
    install(&folder, "make", "");
    install(&folder, "opp_run_release", r#"printf '%s\n' "$@" > args; echo 'Bad NED' >&2; exit 1"#);
    let changes = ["network.omnetpp.config=Busy", "network.omnetpp.options={'**.x' = '$(a b)'}"];
    let message = refusal(&folder, "plain.toml", &changes);
    assert!(message.contains("Bad NED"), "{message}");
    let args = fs::read_to_string(folder.path("plain/args")).unwrap();
    for wanted in ["-c\nBusy\n-r\n0\n", "\n--**.x=$(a b)\n", "class=gridloom::Scheduler\n"] {
        assert!(args.contains(wanted), "{args}");
    }
}

#[test]
fn the_program_carries_every_file_of_the_adapter_and_its_example() {
    let (folder, source) = (example(), "crates/bridges/adapters/omnetpp");
    for (from, to) in [
        ("adapter", "adapter"),
        ("example", ""),
        ("example/plain", "plain"),
        ("example/inet", "inet"),
    ] {
        for entry in fs::read_dir(format!("{source}/{from}")).unwrap() {
            let name = entry.unwrap().file_name();
            assert!(folder.path(to).join(&name).exists(), "{from}/{} is left out", name.display());
        }
    }
}

#[test]
fn a_check_that_runs_no_code_needs_no_omnetpp() {
    let folder = example();
    let mut command = folder.command(&["check", "inet-udp.toml"]);
    command.env("PATH", folder.path("bin")).env_remove("INET_ROOT");
    let exit = crate::support::Exit::of(command);
    assert_eq!(exit.code, Some(0), "{exit:?}");
    assert!(format!("{exit:?}").contains("whether it starts"), "{exit:?}");
}

#[test]
fn generators_that_the_ini_file_seeds_follow_the_scenario_s_seed() {
    let folder = example();
    install(&folder, "make", "");
    install(&folder, "opp_run_release", r#"printf '%s\n' "$@" > args; exit 1"#);
    folder
        .write("plain/omnetpp.ini", "[General]\nseed-0-mt = 7\n# seed-3-mt = 7\ninclude more.ini");
    folder.write("plain/more.ini", "seed-1-mt=7\nseed-2-mt=7\ninclude omnetpp.ini");
    let seeds = |seed| {
        refusal(&folder, "plain.toml", &[seed, "network.omnetpp.options={'seed-2-mt' = '5'}"]);
        let args = fs::read_to_string(folder.path("plain/args")).unwrap();
        Vec::from_iter(args.lines().filter(|it| it.starts_with("--seed-")).map(String::from))
    };
    let (first, second) = (seeds("seed=1"), seeds("seed=2"));
    assert!(first[0].starts_with("--seed-0-mt=") && first[1].starts_with("--seed-1-mt="));
    assert!(first[0] != second[0] && first[1] != second[1], "{first:?}");
    assert_eq!(first[2..], ["--seed-2-mt=5"]);
    assert_eq!(first, seeds("seed=1"));
}
