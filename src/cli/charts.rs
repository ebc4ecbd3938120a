//! `gridloom charts`: a headless browser draws a page, whose own scripts then give the files.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use crate::InputError;
use crate::report::{self, Page};
use clap::Args;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Deserialize;

use super::report::in_the_way;
use super::{Failure, print};

const BROWSERS: [&str; 7] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
];
const FLAGS: [&str; 8] = [
    "--headless",
    "--dump-dom",
    "--virtual-time-budget=60000",
    "--window-size=1200,900",
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
];
const TIME_LIMIT: Duration = Duration::from_secs(300);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b':').remove(b'.');

#[derive(Args)]
pub struct Charts {
    /// A page that gridloom wrote, or a folder of results with its report.html
    #[arg(value_name = "PAGE")]
    page: PathBuf,
    /// The folder for the SVG and CSV files
    #[arg(long, value_name = "DIR", default_value = "charts")]
    out: PathBuf,
    /// Replace files of the same names in that folder
    #[arg(long)]
    force: bool,
    /// Chromium, Chrome or Edge [default: the first that is installed]
    #[arg(long, value_name = "PROGRAM")]
    browser: Option<PathBuf>,
    /// Start the browser without its sandbox, which it cannot use as root or in most containers
    #[arg(long)]
    no_sandbox: bool,
}

/// What `web/saving.js` leaves of the page.
#[derive(Deserialize)]
struct Answer {
    files: Vec<(String, String)>,
    error: Option<String>,
}

impl Charts {
    pub fn run(self) -> Result<(), Failure> {
        let in_folder = self.page.join("report.html");
        let page = if self.page.is_dir() { &in_folder } else { &self.page };
        if !report::KINDS.iter().any(|kind| Page::is_at(page, kind)) {
            let why = format!("{} is not a page that gridloom wrote", page.display());
            return Err(InputError::plain(why).into());
        }
        let files = files_in(&self.print_page(page)?).map_err(Failure::Failed)?;
        let paths = Vec::from_iter(files.iter().map(|(name, _)| self.out.join(name)));
        if let Some(path) = paths.iter().find(|it| !self.force && it.symlink_metadata().is_ok()) {
            return Err(in_the_way(path));
        }
        for (path, (_, text)) in paths.iter().zip(&files) {
            let written = fs::create_dir_all(&self.out).and_then(|()| fs::write(path, text));
            written.map_err(|why| {
                Failure::Failed(format!("cannot write {}: {why}", path.display()))
            })?;
            print(format!("{}\n", path.display()))?;
        }
        if files.is_empty() { print("The page has no charts.\n") } else { Ok(()) }
    }

    /// The page as the browser prints it once its scripts have run.
    fn print_page(&self, page: &Path) -> Result<String, Failure> {
        let mut browser = self.start_browser(&address_of(page).map_err(InputError::plain)?)?;
        let read = |pipe: Option<Box<dyn io::Read + Send>>| {
            let (send, text) = mpsc::channel();
            thread::spawn(move || send.send(pipe.and_then(|it| io::read_to_string(it).ok())));
            move |limit| text.recv_timeout(limit).ok().flatten()
        };
        let output = read(browser.stdout.take().map(|it| Box::new(it) as _));
        let errors = read(browser.stderr.take().map(|it| Box::new(it) as _));
        let output = output(TIME_LIMIT);
        // A browser that has closed its output still has its temporary profile to remove.
        let errors = errors(Duration::from_secs(10)).unwrap_or_default();
        let _ = browser.kill().and_then(|()| browser.wait());
        output.filter(|output| !output.is_empty()).ok_or_else(|| {
            Failure::Failed(if errors.contains("sandbox") && !self.no_sandbox {
                "the browser cannot use its sandbox; if you trust the page, give --no-sandbox"
                    .into()
            } else {
                format!("the browser gave no page. {}", errors.lines().last().unwrap_or(""))
            })
        })
    }

    fn start_browser(&self, address: &str) -> Result<Child, InputError> {
        let start = |program: &Path| {
            let mut command = Command::new(program);
            command.args(FLAGS).args(self.no_sandbox.then_some("--no-sandbox")).arg(address);
            command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
        };
        let is_installed = |started: &io::Result<Child>| !matches!(started, Err(it) if it.kind() == ErrorKind::NotFound);
        let started = match &self.browser {
            Some(program) => Some(start(program)),
            None => BROWSERS.iter().map(|program| start(program.as_ref())).find(is_installed),
        };
        let advice = "install Chromium, Chrome or Edge, or name one with --browser";
        started
            .ok_or_else(|| InputError::plain(format!("charts are drawn by a browser; {advice}")))?
            .map_err(|why| InputError::plain(format!("cannot start the browser: {why}; {advice}")))
    }
}

fn address_of(page: &Path) -> io::Result<String> {
    let path = std::path::absolute(page)?.into_os_string().into_encoded_bytes();
    let slash = |byte: u8| if std::path::is_separator(byte.into()) { b'/' } else { byte };
    let path = Vec::from_iter(path.into_iter().map(slash));
    let root = if path.starts_with(b"/") { "" } else { "/" };
    Ok(format!("file://{root}{}#figure-files", percent_encode(&path, ESCAPED)))
}

/// Each file's name and text. A name cannot lead out of the folder.
fn files_in(printed: &str) -> Result<Vec<(String, String)>, String> {
    let json = printed.split_once(r#"<pre id="figure-files">"#).map(|(_, rest)| rest);
    let answer = json.and_then(|json| serde_json::from_str(json.split_once("</pre>")?.0).ok());
    let Answer { files, error } = answer.ok_or(
        "the page gave no charts; if an earlier release wrote it, make it again with `gridloom \
         report` or `gridloom compare`",
    )?;
    let is_plain = |name: &str| {
        let stem = name.strip_suffix(".svg").or(name.strip_suffix(".csv"));
        stem.is_some_and(|stem| stem.chars().all(|it| it.is_alphanumeric() || it == '-'))
    };
    match (error, files.iter().find(|(name, _)| !is_plain(name))) {
        (Some(error), _) => Err(format!("the page could not draw its charts: {error}")),
        (_, Some((name, _))) => Err(format!("{name:?} is not the name of a chart's file")),
        _ => Ok(files),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_names_no_file_outside_the_folder() {
        let files = |name: &str| {
            files_in(&format!(r#"<pre id="figure-files">{{"files":[["{name}","x"]]}}</pre>"#))
        };
        assert_eq!(files("ström-2.csv"), Ok(vec![("ström-2.csv".into(), "x".into())]));
        for name in ["../a.svg", "/a.svg", "c:a.svg", "a.toml"] {
            assert!(files(name).is_err(), "{name}");
        }
    }
}
