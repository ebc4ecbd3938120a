//! LoRaWAN, against Semtech's formula, ALOHA's law and the figures of ns-3's `lorawan` module.

use gridloom_core::network::LossCause::{self, Collision, QueueExpired, ReceiverBusy};
use gridloom_core::network::NetworkChange;
use gridloom_core::{Random, Time, Transport};

use crate::script::*;

/// The gateway `g` at the origin, and devices `0`, `1`, … at these distances.
fn star(metres: &[f64], keys: &str) -> String {
    let names: Vec<String> = (0..metres.len()).map(|index| index.to_string()).collect();
    let devices = names.iter().zip(metres).map(|(name, &x)| (name.as_str(), [x, 0.0]));
    format!(
        "{}[[lorawan]]\nmembers = '*'\ngateways = 'g'\n{keys}",
        nodes_at(devices.chain([("g", [0.0; 2])]))
    )
}

/// The time on air of an uplink with 20 bytes of payload, from spreading factor 7 to 12.
const UPLINK_MICROS: [u64; 6] = [71_936, 133_632, 246_784, 452_608, 987_136, 1_810_432];

#[test]
fn a_device_takes_the_lowest_spreading_factor_that_reaches() {
    // 14 dBm, less 31.2 dB and 30 dB a decade, is -130 dBm at 5.75 km. Each 2.5 dB adds 21 %.
    let mut script =
        Script::new(&star(&[5700.0, 5800.0, 7000.0, 8500.0, 10_300.0, 14_900.0, 15_100.0], ""));
    for device in 0..7 {
        script.udp(secs(10 * device), &device.to_string(), "g", 20).traced = true;
    }
    let log = script.run(secs(100));
    assert_eq!(Vec::from_iter(log.hops.iter().map(|hop| hop.transmission)), UPLINK_MICROS.map(us));
    assert_eq!(log.causes()[6], Some(LossCause::NoRoute));
}

/// The share that arrives of 29-byte frames, one a minute from each device in a disc of 1 km.
fn delivered_share(devices: usize, keys: &str) -> f64 {
    let mut random = Random::new(1, "disc");
    let metres = Vec::from_iter((0..devices).map(|_| 1000.0 * random.uniform().sqrt()));
    let mut script = Script::new(&star(&metres, &format!("duty_cycle = 1.0\n{keys}")));
    let end = secs(1_200_000 / devices as u64);
    (0..devices).for_each(|device| script.poisson(secs(60), end, [&device.to_string(), "g"], 16));
    script.run(end + secs(10)).delivered_share()
}

#[test]
fn without_capture_one_channel_is_pure_aloha() {
    for devices in [100, 400, 1000] {
        let load = devices as f64 * 0.066_816 / 60.0;
        let share = delivered_share(devices, "channels = 1\ncapture = false");
        println!("{devices}: {share}");
        assert!((share - libm::exp(-2.0 * load)).abs() < 0.02, "{devices}: {share}");
    }
}

#[test]
fn three_channels_with_capture_deliver_as_in_ns3() {
    for (devices, expected) in [(400, 0.837), (1000, 0.649)] {
        // The module's examples have this path loss.
        let share =
            delivered_share(devices, "propagation = { exponent = 3.76, reference_loss = '7.7dB' }");
        println!("{devices}: {share}");
        assert!((share - expected).abs() < 0.02, "{devices}: {share}");
    }
}

#[test]
fn a_frame_survives_one_that_is_six_decibels_weaker() {
    // 30 log10(1.58) is 5.96 dB, and 30 log10(1.59) is 6.04 dB.
    for (metres, near) in [(158.0, Some(Collision)), (159.0, None)] {
        let mut script = Script::new(&star(&[100.0, metres], "channels = 1"));
        script.udp(Time::ZERO, "0", "g", 20);
        script.udp(Time::ZERO, "1", "g", 20);
        assert_eq!(script.run(secs(1)).causes(), [near, Some(Collision)]);
    }
}

#[test]
fn a_gateway_has_eight_demodulators() {
    let mut script = Script::new(&star(&[100.0; 9], "channels = 64"));
    for device in 0..9 {
        script.udp(ms(device), &device.to_string(), "g", 20);
    }
    let causes = script.run(secs(1)).causes();
    assert_eq!(causes.iter().position(|&cause| cause == Some(ReceiverBusy)), Some(8), "{causes:?}");
}

#[test]
fn a_second_gateway_takes_what_the_first_loses() {
    let nodes =
        nodes_at([("g", [0.0; 2]), ("h", [900.0, 0.0]), ("a", [400.0, 0.0]), ("b", [-50.0, 0.0])]);
    let tables = "link = [{ between = ['g', 'h'], rate = '1Gbps' }]
        lorawan = [{ members = '*', gateways = ['g', 'h'], channels = 1 }]";
    let mut script = Script::new(&(nodes + tables));
    script.udp(Time::ZERO, "a", "g", 20);
    script.udp(Time::ZERO, "b", "g", 20);
    assert_eq!(
        Vec::from_iter(script.run(secs(1)).fates.iter().map(|fate| fate.hops())),
        [Some(2), Some(1)]
    );
}

#[test]
fn a_device_relays_nothing_between_gateways() {
    let nodes = nodes_at([("g", [0.0; 2]), ("h", [900.0, 0.0]), ("a", [400.0, 0.0])]);
    let mut script = Script::new(&(nodes + "lorawan = [{ members = 'a', gateways = ['g', 'h'] }]"));
    script.udp(Time::ZERO, "g", "h", 20);
    assert_eq!(script.run(secs(1)).causes(), [Some(LossCause::NoRoute)]);
}

#[test]
fn the_duty_cycle_spaces_frames_a_hundred_times_their_length() {
    let mut script = Script::new(&star(&[0.0], ""));
    script.stream(Time::ZERO, 3, "0", "g", 20);
    let log = script.run(secs(60));
    assert_eq!(
        [0, 1, 2].map(|message| log.delay(message)),
        [1, 101, 201].map(|frames| us(71_936) * frames)
    );
}

#[test]
fn a_class_a_downlink_waits_for_an_uplink() {
    let mut script = Script::new(&star(&[0.0], "downlink_lifetime = '100s'"));
    script.udp(Time::ZERO, "g", "0", 20);
    script.udp(secs(50), "0", "g", 20);
    script.udp(secs(60), "g", "0", 20);
    let log = script.run(secs(200));
    // With no check sequence, 33 bytes take 8 + 5 * ceil((264 + 28 - 28) / 28) symbols, as an uplink's do.
    assert_eq!(log.delay(0), secs(51) + us(71_936) * 2);
    assert_eq!(
        log.fates[2],
        Fate::Lost { at: secs(160), cause: QueueExpired, place: script.node("g") }
    );
}

#[test]
fn class_c_downlinks_go_at_once_within_a_tenth_of_the_time_and_deafen_the_gateway() {
    let mut script = Script::new(&star(&[0.0, 0.0], "class = 'C'"));
    script.stream(Time::ZERO, 2, "g", "0", 20);
    script.udp(secs(1), "1", "g", 20);
    let log = script.run(secs(60));
    // 12.25 + 8 + 5 * ceil((264 + 28 - 48) / 40) symbols of 32.768 ms.
    assert_eq!([log.delay(0), log.delay(1)], [us(1_810_432), us(1_810_432) * 11]);
    assert_eq!(log.causes()[2], Some(ReceiverBusy));
}

#[test]
fn a_confirmed_uplink_outlasts_a_jammer() {
    let jam = NetworkChange::Jam { position: [0.0; 3], dbm: 0.0, duty_cycle: 1.0, period: secs(1) };
    let fate = |keys| {
        let mut script = Script::new(&star(&[1000.0], keys));
        script.udp(Time::ZERO, "0", "g", 20);
        script.with(Time::ZERO..secs(10), jam.clone()).run(secs(100)).fates[0]
    };
    assert_eq!(fate("").loss().unwrap().0, LossCause::NotHeard);
    assert_eq!(fate("confirmed = true\nretries = 1").loss().unwrap().0, LossCause::RetryLimit);
    // The duty cycle allows an attempt every 7.2 s.
    assert_eq!(fate("confirmed = true").retransmissions(), Some(2));
}

#[test]
fn confirmed_uplinks_that_collide_do_not_repeat_in_step() {
    // Spread over 2 s or more, each of six frames of 72 ms gets through with e^(-2 × 0.18) each time.
    let mut script = Script::new(&star(&[1000.0; 6], "confirmed = true\nchannels = 1"));
    for device in 0..6 {
        script.udp(Time::ZERO, &device.to_string(), "g", 20);
    }
    assert_eq!(script.run(secs(100)).causes(), [None; 6]);
}

#[test]
fn tcp_and_long_payloads_are_refused_before_the_run_and_lost_in_it() {
    for (factor, most) in [(7, 222), (9, 115), (12, 51)] {
        let table = star(&[10.0], &format!("spreading_factor = {factor}"));
        let mut script = Script::new(&table);
        let (mut network, ends) =
            (try_build(&table, 1).unwrap().0.network, ["0", "g"].map(|it| script.node(it)));
        assert_eq!(network.check_message(ends, Transport::Udp, most), Ok(()));
        let error = network.check_message(ends, Transport::Udp, most + 1).unwrap_err();
        assert!(
            error.contains(&format!("at most {most} bytes at spreading factor {factor}")),
            "{error}"
        );
        assert!(network.check_message(ends, Transport::Tcp, 1).unwrap_err().contains("no TCP"));
        script.udp(Time::ZERO, "0", "g", most);
        script.udp(Time::ZERO, "0", "g", most + 1);
        assert_eq!(script.run(secs(10)).causes(), [None, Some(LossCause::TooLarge)]);
    }
}

#[test]
fn the_default_path_loss_gives_about_the_range_of_a_suburb() {
    // At 868 MHz, from 30 m to 1.5 m, Hata's suburb loses 116.1 dB at 1 km and 35.2 dB a decade.
    // The 144 dB of spreading factor 7 then reach 6.2 km, and the default reaches 5.75 km.
    let reaches = |metres: f64, keys: &str| {
        let nodes = format!(
            "node = [{{ name = 'g', position = [0, 0, 30] }}, {{ name = 'd', position = [{metres}, 0, 1.5] }}]"
        );
        let table = "[[lorawan]]\nmembers = 'd'\ngateways = 'g'\nspreading_factor = 7";
        let mut script = Script::new(&format!("{nodes}\n{table}\n{keys}"));
        script.udp(secs(0), "d", "g", 20);
        script.run(secs(10)).order.len() == 1
    };
    let suburb = "propagation.model = 'okumura-hata'";
    assert_eq!([5700.0, 6100.0, 6300.0].map(|it| reaches(it, suburb)), [true, true, false]);
    assert_eq!([5700.0, 6100.0].map(|it| reaches(it, "")), [true, false]);
}
