use std::fs;

use super::*;

const CIRCUIT: &str = "new circuit.c basekv=12.47\n";

/// The statements for `files[0]`, after that of its circuit, with `DIR` for their folder.
fn transcript(files: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    for (index, (name, text)) in files.iter().enumerate() {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, [if index == 0 { CIRCUIT } else { "" }, text].concat()).unwrap();
    }
    let (statements, _) = transcribe(&folder.path().join(files[0].0)).unwrap();
    let shown = |it: &Statement| it.text.replace(folder.path().to_str().unwrap(), "DIR");
    statements[1..].iter().map(shown).collect()
}

fn of(script: &str) -> Vec<String> {
    transcript(&[("main.dss", script)])
}

#[test]
fn meters_are_passed_on_only_to_allocate_loads() {
    let script = "new line.l bus1=sourcebus bus2=b\nnew energymeter.e line.l action=save\n";
    assert_eq!(of(script).len(), 1);
    let expected = [r#"new "energymeter.e" element="line.l""#, "allocateloads"];
    assert_eq!(of(&format!("{script}allocateloads"))[1..], expected);
}

#[test]
fn names_are_spelt_in_full_and_values_quoted() {
    let script =
        "n Load.A 1 sourcebus.1 kva=(2 3 *) ! note\n~ vminp=.8\nload.a.kw=4\nopen load.a 1";
    let expected = [
        r#"new "load.A" phases="1" bus1="sourcebus.1" kva="2 3 *""#,
        r#"edit "load.a" vminpu=".8""#,
        r#"edit "load.a" kw="4""#,
        r#"open "load.a" "1" """#,
    ];
    assert_eq!(of(script), expected);
}

#[test]
fn no_command_that_reports_or_runs_a_program_is_passed_on() {
    let script = "var @run=doscmd\n@run touch x\nDOS touch x\nexpo voltages\nsh voltages\nsa circuit\n\
        dump\nplot circuit\nfileedit x\nalignfile x\ndistribute\nvdiff\ncvrtloadshapes\nrephase\n\
        closedi\nexportoverloads\ncd .\nhelp\nconnect\n_showcontrolqueue\n\
        new monitor.m vsource.source action=save\n~ mode=1\nnew energymeter.e vsource.source";
    assert_eq!(of(script), [r#"var "@run"="doscmd""#]);
}

#[test]
fn no_option_that_writes_is_passed_on_by_any_spelling() {
    let script = "set dem=true diverbose=y trace=y log=y recorder=y querylog=y overloadreport=y \
        editor=sh datapath=. casename=x loadmult=0.5\nset controlmode=static true\n\
        var @m=harmonics\nsolve mode=@m\nset mode=autoadd";
    let expected = [
        r#"set loadmult="0.5""#,
        r#"set controlmode="static""#,
        r#"var "@m"="harmonics""#,
        "solve mode=direct",
        "set mode=direct",
    ];
    assert_eq!(of(script), expected);
}

#[test]
fn no_property_that_writes_or_loads_is_passed_on_by_any_spelling() {
    let script = "new generator.g bus1=sourcebus deb=yes shaftm=x.so dutystart=0 yes\n\
        batchedit generator..* debugtrace=y\nnew storage.s bus1=sourcebus dynad=x.so\n\
        new loadshape.l npts=1 mult=[2] action=dblsave act=S action=norm\nvar @a=sngsave\n\
        loadshape.l.action=@a";
    let expected = [
        r#"new "generator.g" bus1="sourcebus" dutystart="0""#,
        r#"batchedit "generator..*""#,
        r#"new "storage.s" bus1="sourcebus""#,
        r#"new "loadshape.l" npts="1" mult="2" action="norm""#,
        r#"var "@a"="sngsave""#,
        r#"edit "loadshape.l""#,
    ];
    assert_eq!(of(script), expected);
}

#[test]
fn a_value_cannot_close_its_quotes() {
    let script = r#"new generator.g bus1=sourcebus class=[1" debugtrace=yes x='2]"#;
    let expected = r#"new "generator.g" bus1="sourcebus" class=[1" debugtrace=yes x='2]"#;
    assert_eq!(of(script), [expected]);
    assert!(quoted(r#""']})"#).is_err());
}

#[test]
fn included_scripts_are_put_in_their_places_with_whole_paths() {
    let shapes = "export loads\nnew loadshape.a npts=1 mult=(file=..\\DAY.csv col=2)\n\
        new loadshape.b npts=1 csvfile=../day.csv";
    let files =
        [("main.dss", "redirect Sub\\Shapes"), ("sub/shapes.dss", shapes), ("day.csv", "1,2\n")];
    let expected = [
        r#"new "loadshape.a" npts="1" mult='file="DIR/sub/../day.csv" "col"="2"'"#,
        r#"new "loadshape.b" npts="1" csvfile="DIR/sub/../day.csv""#,
    ];
    assert_eq!(transcript(&files), expected);
}

#[test]
fn every_option_that_is_passed_on_exists() {
    for option in OPTIONS_PASSED.split_ascii_whitespace() {
        assert!(OPTIONS.rows().any(|(name, _)| name == option), "{option}");
    }
}
