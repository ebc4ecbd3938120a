//! A run that is large enough to use several threads gives the bytes that it gives on one.

use std::fmt::Write;

use crate::support::{Exit, Scratch};

const FEEDERS: usize = 6;
const HOUSES: usize = 1_800;
const PERIODS: usize = 20;

/// Feeders that differ, each a tree of houses that follow a shape in steps of five minutes.
fn city() -> Scratch {
    let scratch = Scratch::new();
    let mut scenario = format!("duration = \"{PERIODS}min\"\nrecord.report = false\n");
    for feeder in 0..FEEDERS {
        let mut script = String::from(
            "new circuit.c basekv=20 bus1=h0\nnew loadshape.s npts=3 minterval=5 mult=(1 0.5 0.8)\n",
        );
        for house in 1..=HOUSES {
            let (parent, kw) = (house / (3 + feeder), 1 + (house + feeder) % 4);
            let line = format!("bus1=h{parent}.1 bus2=h{house}.1 phases=1 length=0.05 units=km");
            writeln!(script, "new line.l{house} {line}").unwrap();
            writeln!(
                script,
                "new load.h{house} bus1=h{house}.1 phases=1 kv=11.547 kw={kw} daily=s"
            )
            .unwrap();
        }
        scratch.write(&format!("f{feeder}.dss"), &(script + "set voltagebases=[20]\ncalcv\n"));
        writeln!(scenario, "[[grid.feeders]]\nname = \"f{feeder}\"\nfeeder = \"f{feeder}.dss\"")
            .unwrap();
    }
    scenario += "[network.ideal]\ndelay = \"20ms\"\nloss = 0.01\n";
    scenario += "[[agents.metering]]\nname = \"metering\"\nnode = \"control\"\n";
    scratch.write("city.toml", &scenario);
    scratch
}

fn on_threads(mut command: std::process::Command, threads: &str) -> Exit {
    command.env("RAYON_NUM_THREADS", threads);
    Exit::of(command)
}

#[test]
fn the_bytes_do_not_depend_on_the_number_of_threads() {
    let scratch = city();
    for threads in ["1", "3"] {
        let exit = on_threads(scratch.command(&["run", "city.toml", "--out", threads]), threads);
        assert_eq!(exit.code, Some(0), "{exit:?}");
    }
    let read = |threads, file| std::fs::read(scratch.path(threads).join(file)).unwrap();
    for file in ["messages.csv", "grid.csv", "series.csv", "summary.json"] {
        assert!(read("1", file) == read("3", file), "{file} differs");
    }
    let lines = read("3", "messages.csv").iter().filter(|&&byte| byte == b'\n').count();
    assert_eq!(lines, 1 + FEEDERS * HOUSES * PERIODS);
}

/// The file may hold about 250,000 rows, so it is the writer's thread that meets the limit.
#[cfg(unix)]
#[test]
fn a_full_disk_fails_the_run_and_leaves_whole_rows() {
    let scratch = city();
    let run = ["run", "city.toml", "--out", "out", "--set", "duration=40min"];
    let exit = on_threads(scratch.capped("-f 40000", &run), "2");
    assert_eq!(exit.code, Some(1), "{exit:?}");
    let table = std::fs::read_to_string(scratch.path("out/messages.csv")).unwrap();
    assert!(table.ends_with('\n'));
    assert!((200_000..FEEDERS * HOUSES * 40).contains(&table.lines().count()));
    assert!(table.lines().skip(1).zip(0..).all(|(row, id)| row.starts_with(&format!("{id},"))));
}
