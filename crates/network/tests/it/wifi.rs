//! 802.11, against the standard's arithmetic and Bianchi's model.

use gridloom_core::network::LossCause;
use gridloom_core::{Random, Time};

use crate::script::*;

fn radios(places: &[(&str, [f64; 2])], keys: &str) -> Script {
    Script::new(&format!("{}[[wifi]]\nmembers = '*'\n{keys}", nodes_at(places.iter().copied())))
}

const PAIR: [(&str, [f64; 2]); 2] = [("a", [0.0; 2]), ("b", [0.0; 2])];
const HIDDEN: [(&str, [f64; 2]); 3] = [("a", [-70.0, 0.0]), ("b", [0.0; 2]), ("c", [70.0, 0.0])];

#[test]
fn a_frame_on_an_idle_medium_takes_difs_and_its_airtime() {
    // 1000 bytes of payload are 1064 on the air: 8534 bits with service and tail.
    for (standard, rate, micros) in [
        ("a", "6Mbps", 34 + 20 + 4 * 356),
        ("a", "54Mbps", 34 + 20 + 4 * 40),
        ("g", "18Mbps", 50 + 20 + 4 * 119 + 6),
        ("b", "1Mbps", 50 + 192 + 8512),
        ("b", "5.5Mbps", 50 + 192 + 1548),
    ] {
        let mut script = radios(&PAIR, &format!("standard = '802.11{standard}'\nrate = '{rate}'"));
        script.udp(secs(1), "a", "b", 1000);
        let log = script.run(secs(1000));
        assert_eq!(log.delay(0), us(micros), "802.11{standard} at {rate}");
        assert_eq!(log.events, 4, "each end of the frame and of its ACK");
    }
}

#[test]
fn a_relay_forwards_difs_after_its_own_ack() {
    let mut script = radios(&HIDDEN, "");
    script.udp(secs(1), "a", "c", 1000).traced = true;
    let (flight, log) = (Time::from_nanos(234), script.run(secs(2)));
    let hops: Vec<_> =
        log.hops_of(0).iter().map(|h| (h.access, h.transmission, h.propagation)).collect();
    assert_eq!(hops, [(us(50), us(1450), flight), (us(10 + 50 + 50), us(1450), flight)]);
}

#[test]
fn rts_and_cts_come_before_frames_over_the_threshold() {
    let mut script = radios(&PAIR, "standard = '802.11a'\nrts_threshold = 1063");
    script.udp(secs(1), "a", "b", 1000);
    script.udp(secs(2), "a", "b", 999);
    let log = script.run(secs(3));
    assert_eq!([log.delay(0), log.delay(1)], [us(34 + 52 + 16 + 44 + 16 + 1444), us(34 + 1444)]);
}

/// Bianchi's saturation throughput in frames a second, with seven attempts a frame.
fn bianchi(stations: i32, least_window: f64, [slot, success, collision]: [f64; 3]) -> f64 {
    let mut tau: f64 = 0.1;
    for _ in 0..2000 {
        let p = 1.0 - (1.0 - tau).powi(stations - 1);
        let attempts: f64 = (0..7).map(|stage| p.powi(stage)).sum();
        let window = |stage| (least_window * 2f64.powi(stage)).min(1024.0);
        let slots: f64 = (0..7).map(|stage| p.powi(stage) * (window(stage) + 1.0) / 2.0).sum();
        tau += 0.05 * (attempts / slots - tau);
    }
    let idle = (1.0 - tau).powi(stations);
    let alone = f64::from(stations) * tau * (1.0 - tau).powi(stations - 1);
    1e6 * alone / (idle * slot + alone * success + (1.0 - idle - alone) * collision)
}

#[test]
fn saturation_throughput_is_within_five_per_cent_of_bianchi() {
    // The slot, and the µs that a success and a collision keep the medium.
    let rts = [9.0, 52.0 + 16.0 + 44.0 + 16.0 + 1444.0 + 16.0 + 44.0 + 34.0, 52.0 + 34.0];
    for (keys, window, times) in [
        ("standard = '802.11g'", 16.0, [20.0, 1450.0 + 10.0 + 50.0 + 50.0, 1450.0 + 50.0]),
        (
            "standard = '802.11a'\nrate = '54Mbps'",
            16.0,
            [9.0, 180.0 + 16.0 + 28.0 + 34.0, 180.0 + 34.0],
        ),
        (
            "standard = '802.11b'\nrate = '11Mbps'",
            32.0,
            [20.0, 966.0 + 10.0 + 203.0 + 50.0, 966.0 + 50.0],
        ),
        ("standard = '802.11a'\nrts_threshold = 0", 16.0, rts),
    ] {
        for stations in [2, 5, 20, 50] {
            let names: Vec<String> = (0..=stations).map(|index| index.to_string()).collect();
            let places: Vec<_> = names.iter().map(|name| (name.as_str(), [0.0; 2])).collect();
            let mut script =
                radios(&places, &format!("{keys}\nqueue = 99999\nqueue_lifetime = '1h'"));
            let expected = bianchi(stations, window, times);
            for name in &names[1..] {
                script.stream(us(1), 500 + 8000 / stations as u64, name, "0", 1000);
            }
            let span = Time::from_secs_f64(4000.0 / expected);
            let measured = script.run(span).order.len() as f64 / span.secs_f64();
            println!(
                "{keys:?}, {stations} stations: {:+.1} %",
                100.0 * (measured / expected - 1.0)
            );
            assert_near(measured, expected, 0.05);
        }
    }
}

#[test]
fn rts_and_cts_protect_hidden_senders() {
    let repeats = |keys| {
        let (mut script, mut random) = (radios(&HIDDEN, keys), Random::new(1, "traffic"));
        for (index, from) in (0..2000).zip(["a", "c"].iter().cycle()) {
            script.udp(ms(5) * index + random.time_below(ms(10)), from, "b", 1000);
        }
        script.run(secs(11)).usage_of("wifi1").frames - 2000
    };
    let (bare, protected) = (repeats(""), repeats("rts_threshold = 0"));
    assert!(bare > 1000 && protected < bare / 10, "{bare} and {protected} repeated data frames");
}

#[test]
fn a_frame_that_nobody_hears_is_sent_seven_times() {
    let mut script = radios(&[("a", [0.0; 2]), ("b", [100.0, 0.0])], "min_signal = '-90dBm'");
    script.udp(secs(0), "a", "b", 100);
    let log = script.run(secs(1));
    assert_eq!(log.fates[0].loss(), Some((LossCause::RetryLimit, script.node("a"))));
    assert_eq!(log.usage_of("wifi1 at a").frames, 7);
}

#[test]
fn an_ack_from_too_far_is_late_only_under_ns3_s_defaults_and_is_delivered_once() {
    // 802.11a allows a round trip of one slot, which is 1349 m each way.
    for (preset, metres, frames) in
        [(NS3, 1340.0, 1), (NS3, 1360.0, 7), ("", 1360.0, 1), ("", 2400.0, 1)]
    {
        let nodes = nodes_at([("a", [0.0; 2]), ("b", [metres, 0.0])]);
        let keys = "members = '*'\nstandard = '802.11a'\ntx_power = '60dBm'";
        let mut script = Script::new(&format!("{preset}{nodes}[[wifi]]\n{keys}"));
        script.udp(secs(0), "a", "b", 100);
        let log = script.run(secs(1));
        assert_eq!((log.order.len(), log.usage_of("wifi1").frames), (1, frames));
    }
}

#[test]
fn frames_are_dropped_when_the_queue_is_full_or_they_are_old() {
    let mut script = radios(&PAIR, "queue = 10\nqueue_lifetime = '5ms'");
    script.stream(Time::ZERO, 12, "a", "b", 1000);
    let log = script.run(secs(1));
    let causes: Vec<_> = log.fates.iter().map(|fate| fate.loss().map(|(cause, _)| cause)).collect();
    assert_eq!(causes[..3], [None; 3]);
    assert_eq!(causes[4..10], [Some(LossCause::QueueExpired); 6]);
    assert_eq!(causes[10..], [Some(LossCause::QueueFull); 2]);
}

#[test]
fn a_higher_class_leaves_a_radio_first() {
    let mut script = radios(&PAIR, "");
    script.stream(Time::ZERO, 3, "a", "b", 1000);
    script.udp(ms(1), "a", "b", 1000).priority = 5;
    assert_eq!(script.run(secs(1)).order, [0, 3, 1, 2]);
}

#[test]
fn networks_share_the_air_only_on_the_same_channel() {
    let carried = |second: u8| {
        let places = nodes_at(["a", "b", "c", "d"].map(|name| (name, [0.0; 2])));
        let mut script = Script::new(&format!(
            "{places}wifi = [{{ members = ['a', 'b'], channel = 1 }}, {{ members = ['c', 'd'], channel = {second} }}]"
        ));
        script.stream(ms(1), 2000, "a", "b", 1000);
        script.stream(ms(1), 2000, "c", "d", 1000);
        script.run(secs(2)).order.len() as f64 / 2.0
    };
    // DIFS, 7.5 slots, data, SIFS and ACK take 1710 µs.
    assert_near(carried(6), 2.0 * 1e6 / 1710.0, 0.01);
    assert_near(carried(1), bianchi(2, 16.0, [20.0, 1560.0, 1500.0]), 0.05);
}

#[test]
fn clients_talk_through_the_access_point_that_they_hear_best() {
    let places = [
        ("p", [0.0; 2]),
        ("q", [60.0, 0.0]),
        ("a", [25.0, 0.0]),
        ("b", [26.0, 0.0]),
        ("c", [35.0, 0.0]),
    ];
    let backbone = "link = [{ between = ['p', 'q'], rate = '1Gbps' }]";
    let wifi = "wifi = [{ members = ['a', 'b', 'c'], access_points = ['p', 'q'] }]";
    let mut script = Script::new(&format!("{}{backbone}\n{wifi}", nodes_at(places)));
    script.udp(secs(0), "a", "b", 100).traced = true;
    script.udp(secs(1), "a", "c", 100).traced = true;
    script.udp(secs(5), "a", "c", 100).traced = true;
    let failure = gridloom_core::network::NetworkChange::Disconnect(script.node("p"));
    let log = script.with(secs(2)..Time::MAX, failure).run(secs(6));
    for (message, way) in [&["p", "b"][..], &["p", "q", "c"], &["q", "c"]].into_iter().enumerate() {
        assert!(
            log.hops_of(message).iter().map(|hop| hop.to).eq(way.iter().map(|n| script.node(n)))
        );
    }
}

#[test]
fn rate_adaptation_settles_near_the_best_fixed_rate() {
    // At 60 m the SNR is 16.6 dB: 36 Mbit/s gets through, and 48 loses a fifth.
    let carried = |keys: &str| {
        let keys = format!("standard = '802.11a'\n{keys}");
        let mut script = radios(&[("a", [0.0; 2]), ("b", [60.0, 0.0])], &keys);
        script.stream(us(200), 15_000, "a", "b", 1000);
        script.run(secs(3)).order.len() as f64
    };
    let adaptive = carried("rate_control = 'aarf'");
    assert_near(adaptive, carried("rate = '36Mbps'"), 0.1);
    assert!(
        adaptive > 3.0 * carried("rate = '54Mbps'\nmin_signal = '-82dBm'")
            && adaptive > 3.0 * carried("rate = '6Mbps'")
    );
    assert_near(
        carried("rate_control = 'aarf'\nrate = '12Mbps'"),
        carried("rate = '12Mbps'"),
        0.02,
    );
}

#[test]
fn routes_take_only_hops_that_carry_the_rate() {
    // At 60 m the SNR is 16.6 dB, too little for 54 Mbit/s; at 30 m it is 25.6 dB.
    let places = [("a", [0.0; 2]), ("b", [60.0, 0.0]), ("relay", [30.0, 0.0])];
    for (keys, hops) in
        [("rate = '36Mbps'", 1), ("rate = '54Mbps'", 2), ("rate_control = 'aarf'", 1)]
    {
        let mut script = radios(&places, &format!("standard = '802.11a'\n{keys}"));
        script.stream(ms(10), 100, "a", "b", 1400);
        let fates = script.run(secs(2)).fates;
        assert!(fates.iter().all(|fate| fate.hops() == Some(hops)), "{keys}");
    }
}
