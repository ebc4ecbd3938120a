//! One HTML file that opens offline: a style sheet, the chart library, data and scripts.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

const TEMPLATE: &str = include_str!("../../web/page.html");
const STYLE: &str =
    concat!(include_str!("../../web/page.css"), include_str!("../../web/charts.css"));
const PLOTLY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/plotly.js"));
/// What every page can use: elements, numbers and charts.
const TOOLKIT: [&str; 5] = [
    include_str!("../../web/elements.js"),
    include_str!("../../web/format.js"),
    include_str!("../../web/saving.js"),
    include_str!("../../web/chart.js"),
    include_str!("../../web/chart-svg.js"),
];

/// A page whose scripts fill its `<main>` from its data.
///
/// Users' text goes into the data alone. The scripts share one scope, in which `readData(id)`
/// gives the data, and the functions of `web/elements.js` and `web/chart.js` keep text as text.
#[derive(Debug, Clone)]
pub struct Page {
    kind: &'static str,
    body: Vec<Cow<'static, [u8]>>,
}

impl Page {
    /// An empty page. Its `kind`, a plain word, marks the file as gridloom's.
    pub fn new(kind: &'static str) -> Page {
        let page = Page { kind, body: Vec::new() };
        page.element("<script>".as_bytes(), PLOTLY).scripts(TOOLKIT)
    }

    /// Adds JSON that later scripts can read by `id`, a plain word.
    pub fn data(self, id: &str, json: Vec<u8>) -> Page {
        // JSON has `<` only within strings, and without it nothing can end the element.
        let json = if json.contains(&b'<') {
            json.split(|&byte| byte == b'<').collect::<Vec<_>>().join(&br"\u003c"[..])
        } else {
            json
        };
        self.element(format!(r#"<script type="application/json" id="{id}">"#).into_bytes(), json)
    }

    /// Adds scripts, which run in order.
    pub fn scripts(self, sources: impl IntoIterator<Item = &'static str>) -> Page {
        sources
            .into_iter()
            .fold(self, |page, source| page.element("<script>".as_bytes(), source.as_bytes()))
    }

    fn element(
        mut self,
        tag: impl Into<Cow<'static, [u8]>>,
        text: impl Into<Cow<'static, [u8]>>,
    ) -> Page {
        self.body.extend([tag.into(), text.into(), "</script>\n".as_bytes().into()]);
        self
    }

    /// The file, in parts, so that the library is written without another copy of it.
    pub fn parts(&self) -> Vec<&[u8]> {
        let mut parts = Vec::new();
        for piece in TEMPLATE.split("%%") {
            match piece {
                "kind" => parts.push(self.kind.as_bytes()),
                "style" => parts.push(STYLE.as_bytes()),
                "scripts" => parts.extend(self.body.iter().map(|part| &**part)),
                markup => parts.push(markup.as_bytes()),
            }
        }
        parts
    }

    /// Writes the page to a file, whole or not at all. A file that is there is an error, unless
    /// `replace` is given.
    pub fn save(&self, path: &Path, replace: bool) -> io::Result<()> {
        if !replace && path.symlink_metadata().is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        let name = path.file_name().ok_or(ErrorKind::IsADirectory)?.to_string_lossy();
        let partial = path.with_file_name(format!(".{name}.{}.partial", std::process::id()));
        let mut file = File::create_new(&partial)?;
        let written = self.parts().iter().try_for_each(|part| file.write_all(part));
        drop(file);
        written
            .and_then(|()| fs::rename(&partial, path))
            .inspect_err(|_| drop(fs::remove_file(&partial)))
    }

    /// Whether the file at `path` is a page of this `kind`.
    pub fn is_at(path: &Path, kind: &str) -> bool {
        let mut head = Vec::new();
        let read = path.is_file()
            && File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_ok();
        read && String::from_utf8_lossy(&head)
            .contains(&format!(r#"<meta name="generator" content="gridloom {kind}">"#))
    }
}
