//! `gridloom conform` passes a sound adapter, and each of its checks catches a flaw.

use std::collections::BTreeSet;

use super::mock::{Flaw, Mock};
use crate::support::{Exit, Scratch};

fn conform(flaw: Flaw) -> Exit {
    Scratch::new().gridloom(&["conform", "--address", &Mock::start(flaw).address])
}

fn checks_with<'a>(exit: &'a Exit, verdict: &str) -> BTreeSet<&'a str> {
    exit.stdout.lines().filter_map(|line| Some(line.split_once(verdict)?.0.trim())).collect()
}

#[test]
fn every_check_can_pass_and_can_fail() {
    let flaws = [
        (Flaw::Hello("hello 1 mute 1"), "start and finish"),
        (Flaw::Ignores("udp"), "udp"),
        (Flaw::Ignores("tcp"), "tcp"),
        (Flaw::Ignores("tcp-per-message"), "tcp-per-message"),
        (Flaw::RunsOn, "udp"),
        (Flaw::HidesNextEvent, "udp"),
        (Flaw::RunsAtHorizon, "horizon"),
        (Flaw::Unrepeatable, "repeatable"),
        (Flaw::FeelsHorizons, "slicing"),
        (Flaw::Ignores("broadcast"), "broadcast"),
        (Flaw::Ignores("disconnect"), "disconnect"),
        (Flaw::ForgetsOverlap, "disconnect"),
        (Flaw::NeverRepairs, "disconnect"),
        (Flaw::Ignores("cut"), "cut"),
        (Flaw::Ignores("partition"), "partition"),
        (Flaw::Ignores("degrade"), "degrade"),
        (Flaw::HidesPicks, "compromise"),
        (Flaw::OutlivesWipe, "wipe"),
        (Flaw::HidesLosses, "losses"),
        (Flaw::Ignores("no-such-request"), "unknown records"),
    ];
    for (flaw, check) in flaws {
        let exit = conform(flaw);
        assert_eq!(exit.code, Some(1), "{flaw:?}: {exit:?}");
        assert!(checks_with(&exit, "FAILED").contains(check), "{flaw:?}: {}", exit.stdout);
    }
    for sound in [Flaw::None, Flaw::AnswersInParts] {
        let exit = conform(sound);
        assert_eq!(exit.code, Some(0), "{}", exit.stdout);
        assert_eq!(checks_with(&exit, "  passed"), flaws.map(|(_, check)| check).into());
    }
}

#[test]
fn what_is_not_declared_is_shown_as_unchecked() {
    let exit = conform(Flaw::Hello("hello 1 modest 1 tcp cut"));
    assert_eq!(exit.code, Some(0), "{}", exit.stdout);
    assert!(checks_with(&exit, "does not apply").is_superset(&["udp", "disconnect"].into()));
    assert!(checks_with(&exit, "  passed").is_superset(&["tcp", "cut", "slicing"].into()));
}

#[test]
fn nodes_that_cannot_exchange_messages_are_passed_over_unless_asked_for() {
    let scenario = super::on(&Mock::start(Flaw::StrandsFirst));
    let (scratch, exit) = super::gridloom(&["conform"], &scenario, &[]);
    assert_eq!(exit.code, Some(0), "{exit:?}");
    let exit = scratch.gridloom(&["conform", "study.toml", "--between", "a", "b c"]);
    assert!(exit.stdout.contains("it is a switch; `--between` chooses"), "{exit:?}");
}
