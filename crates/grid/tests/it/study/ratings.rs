//! Loading counts only against ratings that the feeder states.

use super::rig::{Files, OHM};

/// 100 A flow through `line.ab`, and through a transformer with the properties `rating`.
fn loading(line_rating: &str, rating: &str) -> (Option<f64>, Option<f64>, Vec<String>) {
    let script = OHM
        .replace("r1=1 x1=0 c1=0 c0=0 normamps=150", &format!("{line_rating} r1=1 x1=0 c1=0 c0=0"));
    let script = script.replace(
        "new line",
        "new linecode.bare nphases=1\nnew linecode.rated nphases=1 normamps=50\nnew line",
    );
    let script = format!(
        "{script}load.x.bus1=c
        new transformer.t phases=1 buses=[b.1 c.1] kvs=[1 1] xhl=1e-4 %loadloss=0 ppm=0 {rating}"
    );
    let files = Files::new(&script, "");
    let figures = files.build("").unwrap().run_to(10.0).figures();
    let loading = figures["loading_max"].as_f64().map(|it| (it * 1e4).round() / 1e4);
    (loading, figures["overload_s"].as_f64(), files.warned_of("states no rating"))
}

#[test]
fn with_no_stated_rating_the_figures_are_null_and_a_warning_says_why() {
    for line in ["", "linecode=bare", "emergamps=90"] {
        let (loading, overload_s, warnings) = loading(line, "");
        assert_eq!((loading, overload_s), (None, None));
        assert!(warnings[0].contains("2 of 2 lines and transformers, such as `line.ab`"));
    }
}

#[test]
fn what_has_a_rating_counts_alone() {
    // OpenDSS's default of 400 A would put the line at 0.25.
    let (found, overload_s, warnings) = loading("", "kva=1000 normhkva=500");
    assert_eq!((found, overload_s, warnings.len()), (Some(0.2), Some(0.0), 1));
    assert_eq!(loading("linecode=rated", "kva=1000"), (Some(2.0), Some(10.0), vec![]));
    assert_eq!(loading("normamps=400", "kva=1000"), (Some(0.25), Some(0.0), vec![]));
}

#[test]
fn a_line_with_no_stated_rating_has_no_loading_unless_one_is_assumed() {
    let script = OHM.replace(" normamps=150", "");
    let files = Files::new(&script, "");
    for quantity in ["loading", "rated_amps"] {
        let error = files.build("").unwrap().grid.point("line.ab", quantity).unwrap_err();
        assert!(error.to_string().contains("`normamps`"), "{error}");
    }
    files.build("assume_ratings = true").unwrap().expect("loading:line.ab", 100.0 / 400.0);
}
