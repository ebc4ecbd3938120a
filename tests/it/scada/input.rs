use super::*;

#[track_caller]
fn assert_refused(scenario: &Scenario, cause: &str) {
    let error = scenario.build().err().expect(cause).to_string();
    assert!(error.contains(cause), "`{cause}` is not in: {error}");
}

#[test]
fn keys_that_cannot_work_are_refused() {
    let scratch = Scratch::with_example("scada");
    let falsify =
        |how| format!("[[event]]\ncompromise = {{ node = 'router', falsify = {{ {how} }} }}");
    let socket = |keys| format!("[[real_time.socket]]\nscada = 'scada'\n{keys}");
    for (protocol, keys, cause) in [
        ("iec104", "iec104 = { t1 = '5s', t2 = '5s' }".into(), "shorter than `t1`"),
        ("iec104", "iec104.w = 13".into(), "from 1 to `k`"),
        ("modbus", "every = '0s'".into(), "every"),
        ("modbus", falsify("point = 'v_pu:bus.s33', value = 1"), "v_pu:bus.s3"),
        ("modbus", falsify("point = 'v_pu:*'"), "give either `freeze`"),
        ("modbus", falsify("point = 'v_pu:*', value = 1, only = 'commands'"), "not for this use"),
        ("modbus", socket("outstation = 's4'"), "outstation"),
        ("modbus", socket("outstation = 's3'\nlisten = 'rtu:502'"), "an IP address and a port"),
    ] {
        assert_refused(&scenario(&scratch, protocol, "", &keys), cause);
    }
    assert_refused(&scenario(&scratch, "dnp3", "1,load.s1,kw,5", ""), "own.csv");
}

#[test]
fn a_wrong_row_of_a_point_map_is_named() {
    let scratch = Scratch::with_example("scada");
    for (row, cause) in [
        ("s4,bus.s3,v_volts,analogue,,", "outstation"),
        ("s3,bus.s3,v_volts,analogous,,", "analogue"),
        ("s3,bus.s3,v_volts,setpoint,,", "read, but not set"),
        ("s3,bus.s3,v_volts,analogue,1,", "a float takes two"),
        ("s3,bus.s3,v_volts,analogue,65535,", "from 0 to 65534"),
        ("s3,bus.s3,v_volts,analogue,2.5,", "whole number"),
        ("s3,bus.s3,v_volts,state,,", "no yes or no"),
        ("s3,bus.s3,energised,state,,2", "has no `scale`"),
        ("S3,Bus.S3,V_pu,Analog,,", "line 2 has this point"),
    ] {
        scratch.write(
            "map.csv",
            &format!(
                "outstation,target,quantity,kind,address,scale\ns3,bus.s3,v_pu,analogue,0,\n{row}\n"
            ),
        );
        let scenario = scenario(&scratch, "modbus", "", "points = 'map.csv'");
        assert_refused(&scenario, cause);
        assert_refused(&scenario, "map.csv:3");
    }
}

#[test]
fn a_row_for_a_system_that_is_not_there_is_named() {
    let scratch = Scratch::with_example("scada");
    let rows = "scada,s3,bus.s3,v_pu,analogue\nscda,s3,load.s3,kw,analogue";
    scratch.write("map.csv", &format!("scada,outstation,target,quantity,kind\n{rows}\n"));
    assert_refused(&scenario(&scratch, "dnp3", "", "points = 'map.csv'"), "map.csv:3");
}

#[test]
fn a_key_of_another_protocol_is_named_and_changes_nothing() {
    for (protocol, key) in
        [("dnp3", "iec104.t1 = '1s'"), ("iec104", "retries = 1"), ("modbus", "deadband = 0.1")]
    {
        let [with, without] =
            [key, ""].map(|key| run(protocol, "11,load.s3,kw,1", &format!("{key}\n{CUT}")));
        assert!(with.summary.warnings[0].contains("has no effect with this protocol"));
        assert_eq!(with.text("messages.csv"), without.text("messages.csv"));
    }
}

#[test]
fn a_point_list_may_have_hexadecimal_addresses_under_the_standards_headings() {
    let scratch = Scratch::with_example("scada");
    let rows = "s3,bus.s3,v_pu,analogue,0x4A01,0X1f\ns3,bus.s3,v_volts,analogue,100.0,31";
    scratch
        .write("map.csv", &format!("outstation,target,quantity,kind,IOA,Common Address\n{rows}\n"));
    let results = Results::of(&scenario(&scratch, "iec104", "", "points = 'map.csv'"));
    let rows = results.rows("points.csv");
    let places = Vec::from_iter(rows.iter().map(|row| [&*row["station"], &*row["address"]]));
    assert_eq!(places, [["31", "100"], ["31", "18945"]]);
}
