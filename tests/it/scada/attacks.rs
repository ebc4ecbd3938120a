use super::*;

fn compromise(how: &str) -> String {
    format!(
        "integrity_every = '5s'\n[[event]]\nat = '20.2s'\nuntil = '40.2s'\ncompromise = {{ node = 'router', {how} }}\n"
    )
}

fn labelled(results: &Results, attack: &str) -> Vec<f64> {
    let rows = results.rows("labels.csv").into_iter().filter(|row| row["attack"] == attack);
    rows.map(|row| number(&row, "time_s")).collect()
}

#[test]
fn a_falsified_measurement_is_believed() {
    for protocol in PROTOCOLS {
        let results =
            run(protocol, "", &compromise("falsify = { point = 'v_pu:bus.*', scale = 0.5 }"));
        let voltage = pictured(&results, "v_pu", "bus.s3");
        for (second, share) in [(19, 1.0), (30, 0.5), (50, 1.0)] {
            let row = &voltage[second];
            assert_near(number(row, "seen_value"), share * number(row, "true_value"), 1e-7);
        }
        let frames = labelled(&results, "falsified");
        assert_eq!(frames.len(), if protocol == "modbus" { 20 } else { 4 });
        assert!(frames.iter().all(|time| (20.2..40.2).contains(time)));
        assert_eq!(metric(&results, "links_lost"), 0.0);
        let attacks: serde_json::Value =
            serde_json::from_str(&results.text("attacks.json")).unwrap();
        assert_eq!(attacks[0]["attack_point"][0], "v_pu:bus.s3");
        assert_eq!([&attacks[0]["start"], &attacks[0]["end"]], [20.2, 40.2]);
    }
}

#[test]
fn a_capture_before_the_attacker_has_the_true_frames() {
    let (scratch, attack) =
        (Scratch::with_example("scada"), compromise("falsify = { point = '*', value = 0 }"));
    let capture = |keys: &str| {
        let mut scenario = scenario(&scratch, "modbus", "", keys);
        scenario.set_from_text("record.pcap_at", "s3").unwrap();
        Results::of(&scenario)
    };
    let attacked = capture(&attack);
    assert_eq!(labelled(&attacked, "falsified"), [0.0; 0]);
    assert_eq!(
        attacked.bytes("packets.pcap"),
        capture("integrity_every = '5s'").bytes("packets.pcap")
    );
}

#[test]
fn a_falsified_command_is_carried_out_and_confirmed() {
    for protocol in PROTOCOLS {
        let how = "falsify = { point = 'closed:line.to4', value = 0, only = 'commands' }";
        let results = run(protocol, "22.5,line.to4,closed,1", &compromise(how));
        assert_eq!((actions(&results)[0].1, metric(&results, "orders_confirmed")), (0.0, 1.0));
    }
}

#[test]
fn a_frozen_picture_hides_an_outage_and_looks_fresh() {
    for protocol in PROTOCOLS {
        let keys = compromise("falsify = { point = '*', freeze = true }")
            + "[[event]]\nat = '22s'\nopen = 'line.to1'";
        let voltage = pictured(&run(protocol, "", &keys), "v_pu", "bus.s3");
        assert_eq!(voltage[39]["seen_value"], voltage[19]["seen_value"]);
        assert_eq!(
            [number(&voltage[39], "true_value"), number(&voltage[46], "seen_value")],
            [0.0; 2]
        );
        assert!(number(&voltage[39], "age_s") < 5.0 && voltage[39]["quality"] == "good");
    }
}

#[test]
fn a_replayed_set_point_is_obeyed_unless_it_is_numbered() {
    for (protocol, keys, obeyed) in [
        ("iec104", "", false),
        ("dnp3", "", true),
        ("modbus", "", true),
        ("modbus", "tls = '1.3'\n", false),
    ] {
        let results = run(
            protocol,
            "40.15,load.s3,kw,1\n42.5,load.s3,kw,2",
            &(keys.to_owned() + &compromise("replay = '25s'")),
        );
        assert_eq!(
            actions(&results).last().unwrap().1,
            if obeyed { 1.0 } else { 2.0 },
            "{protocol}"
        );
        assert_eq!(metric(&results, "links_lost") == 0.0, obeyed, "{protocol}");
        let attacks: serde_json::Value =
            serde_json::from_str(&results.text("attacks.json")).unwrap();
        let last = labelled(&results, "replay").pop().unwrap();
        assert!(last <= attacks[0]["end_s"].as_f64().unwrap(), "{protocol}: {last}, {attacks}");
    }
}

#[test]
fn a_rogue_master_opens_a_switch_unless_there_is_tls() {
    let inject = "[[event]]\nat = '20s'\ninject = { from = 'laptop', scada = 'scada', target = 'line.to4', quantity = 'closed', value = 0 }";
    // Round trips: TCP's, those of the start-up, the selection's, and half of one to operate.
    for (protocol, round_trips) in PROTOCOLS.into_iter().zip([4.5, 6.5, 3.5]) {
        let results = run(protocol, "", inject);
        let [(at, 0.0)] = actions(&results)[..] else { panic!("{protocol}") };
        assert_near(at, 20.0 + 0.08 * round_trips, 1e-9);
        assert_eq!((metric(&results, "orders"), metric(&results, "links_lost")), (0.0, 0.0));
        let mut rows = results.rows("messages.csv").into_iter();
        assert!(
            rows.all(|row| (row["attack"] == "injected") == row["flow"].starts_with("scada-rogue"))
        );
        let secured = run(protocol, "", &format!("tls = '1.3'\n{inject}"));
        assert_eq!(actions(&secured), []);
        assert!(secured.summary.warnings.iter().any(|it| it.contains("was never sent")));
    }
}

#[test]
fn rogue_masters_that_overlap_each_end_with_their_own_last_message() {
    let inject = |at, target| {
        format!(
            "[[event]]\nat = '{at}s'\ninject = {{ from = 'laptop', scada = 'scada', target = '{target}', quantity = 'kw', value = 1 }}\n"
        )
    };
    let second = inject(20.1, "load.s3").replace("laptop", "control");
    let results = run("modbus", "", &(inject(20.0, "load.s3") + &second));
    let attacks: serde_json::Value = serde_json::from_str(&results.text("attacks.json")).unwrap();
    // Round trips: TCP's, two to read everything, and the command's.
    for (attack, start) in [20.0, 20.1].into_iter().enumerate() {
        assert_near(attacks[attack]["end_s"].as_f64().unwrap(), start + 4.0 * 0.08, 1e-3);
    }
}

#[test]
fn a_false_frame_keeps_its_label_when_another_node_holds_it_back_or_copies_it() {
    for second in ["delay = '10ms'", "replay = '500s'"] {
        let keys = compromise("falsify = { point = 'v_pu:bus.*', scale = 0.5 }")
            + &format!("[[event]]\ncompromise = {{ node = 'control', {second} }}");
        assert_eq!(labelled(&run("iec104", "", &keys), "falsified").len(), 4, "{second}");
    }
}

#[test]
fn under_tls_falsifying_only_ends_the_connection() {
    let keys = format!("tls = '1.2'\n{}", compromise("falsify = { point = 'v_pu:*', value = 2 }"));
    let results = run("iec104", "", &keys);
    assert_near(metric(&results, "first_link_lost_s"), 25.08, 0.01);
    assert!(
        pictured(&results, "v_pu", "bus.s3")[1..].iter().all(|row| number(row, "seen_value") < 1.1)
    );
}

/// The master's error in the voltage at a second.
fn voltage_error(results: &Results, second: usize) -> f64 {
    let row = &pictured(results, "v_pu", "bus.s3")[second];
    number(row, "seen_value") - number(row, "true_value")
}

#[test]
fn a_ramp_and_noise_reach_into_frames() {
    for protocol in PROTOCOLS {
        let how = "falsify = { point = 'v_pu:bus.*', offset = 0.1, ramp = '20s' }";
        // The answer to the poll at 30 s passes the router 80 ms later.
        assert_near(
            voltage_error(&run(protocol, "", &compromise(how)), 31),
            0.1 * 9.88 / 20.0,
            1e-6,
        );

        let how = compromise("falsify = { point = '*', freeze = true, noise = 0.01 }");
        let results = run(protocol, "", &how);
        let errors = [26, 31, 36].map(|second| voltage_error(&results, second));
        assert!(errors.iter().all(|it| (1e-6..0.05).contains(&it.abs())) && errors[0] != errors[1]);
        assert!(
            pictured(&results, "closed", "line.to4")[1..]
                .iter()
                .all(|it| it["seen_value"] == it["true_value"])
        );
        assert_eq!(results.bytes("packets.pcap"), run(protocol, "", &how).bytes("packets.pcap"));
    }
}

#[test]
fn a_marked_frame_keeps_its_bytes() {
    for protocol in PROTOCOLS {
        let results = run(protocol, "", &compromise("falsify = { point = 'v_pu:*', mark = true }"));
        let undisturbed = run(protocol, "", "integrity_every = '5s'");
        assert_eq!(results.bytes("packets.pcap"), undisturbed.bytes("packets.pcap"));
        assert_eq!(labelled(&results, "marked").len(), if protocol == "modbus" { 20 } else { 4 });
        assert_eq!(labelled(&results, "falsified"), [0.0; 0]);
    }
}

#[test]
fn a_function_changes_points_but_no_frames_length() {
    let scratch = Scratch::with_example("scada");
    for protocol in PROTOCOLS {
        let keys = compromise("falsify = { point = '*', function = 'f' }");
        let scenario =
            scenario(&scratch, protocol, "", &keys).with_falsifier("f", |value, message| {
                Ok(value
                    .as_f64()
                    .filter(|_| message.field == "v_pu:bus.s3")
                    .map(|pu| (pu - 0.25).into()))
            });
        assert_near(voltage_error(&Results::of(&scenario), 31), -0.25, 1e-6);
    }
    let scenario = scenario(&scratch, "modbus", "", &compromise("falsify.function = 'f'"));
    let study = scenario.with_falsifier("f", |_, _| Ok(Some(b"x"[..].into()))).build().unwrap();
    let error = study.run(Box::new(gridloom::Discard)).unwrap_err().to_string();
    assert!(error.contains("must stay 12 bytes"), "{error}");
}

#[test]
fn a_freeze_lists_only_the_measurements_among_its_points() {
    let results =
        run("iec104", "", &compromise("falsify = { point = '*kw:load.s3', freeze = true }"));
    let attacks: serde_json::Value = serde_json::from_str(&results.text("attacks.json")).unwrap();
    assert_eq!(attacks[0]["attack_point"], serde_json::json!(["metered_kw:load.s3"]));
}

#[test]
fn labels_alone_capture_at_the_master() {
    let scratch = Scratch::with_example("scada");
    let own = text("modbus", "").replace("pcap_at = 'control', ", "");
    assert!(!own.contains("pcap"));
    let alone = Results::of(&scratch.parse(&own));
    assert!(alone.bytes("packets.pcap") == run("modbus", "", "").bytes("packets.pcap"));
}
