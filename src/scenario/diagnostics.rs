//! Errors as the user sees them: each with an excerpt of its file.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Origin as FileName, Renderer, Snippet};
use gridloom_core::input::{Diagnostic, Diagnostics, Place};
use toml::de::DeTable;

use super::document::{Document, Origin, Source};

/// An error in a larger file gets its line's number, but no excerpt.
const MOST_BYTES: u64 = 8 << 20;

/// Everything that is wrong with the input. Its `Display` shows each error in its file.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
pub struct InputError(Vec<Located>);

#[derive(Clone, PartialEq, Eq)]
struct Located {
    message: String,
    /// A file's name, or how a key was changed.
    origin: Option<String>,
    excerpt: Option<Excerpt>,
}

#[derive(Clone, PartialEq, Eq)]
struct Excerpt {
    line: usize,
    text: String,
    span: Range<usize>,
}

impl InputError {
    pub(super) fn new(diagnostics: &[Diagnostic], document: Option<&Document>) -> InputError {
        InputError(diagnostics.iter().map(|diagnostic| Located::of(diagnostic, document)).collect())
    }

    /// An error that has no place in a file.
    pub fn plain(message: impl ToString) -> InputError {
        InputError(vec![Located { message: message.to_string(), origin: None, excerpt: None }])
    }

    pub(super) fn at(source: &Source, span: Range<usize>, message: String) -> InputError {
        InputError(vec![Located::in_source(source, Some(span), message)])
    }

    /// The errors of a file that is not TOML; the first on each line.
    pub(super) fn syntax(source: &Source) -> InputError {
        let errors = DeTable::parse_recoverable(&source.text).1.into_iter().take(Diagnostics::MOST);
        // A backslash in quotes is most often part of a Windows path.
        let message = |text: &str| {
            let is_escape = text.contains("escaped value") || text.contains("unicode value");
            let advice = if is_escape { "; write paths with forward slashes" } else { "" };
            format!("{text}{advice}")
        };
        let mut all: Vec<_> =
            errors.map(|e| Located::in_source(source, e.span(), message(e.message()))).collect();
        all.dedup_by_key(|diagnostic| diagnostic.excerpt.as_ref().map(|excerpt| excerpt.line));
        if all.is_empty() {
            Diagnostic::in_file(&source.path, "it is not valid TOML").into()
        } else {
            InputError(all)
        }
    }

    /// The errors with a terminal's colours.
    pub fn coloured(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        self.0.iter().map(|diagnostic| diagnostic.render(renderer)).collect::<Vec<_>>().join("\n\n")
    }
}

impl Located {
    fn of(diagnostic: &Diagnostic, document: Option<&Document>) -> Located {
        let message = diagnostic.message.clone();
        if let (Place::File { path, line }, Some(document)) = (&diagnostic.place, document)
            && let Some((name, text)) = document.attached_at(path)
        {
            let key = document.key_of_attached(name);
            let origin = key.map_or(name.clone(), |key| format!("the table set for {key}"));
            let excerpt = line.and_then(|line| Excerpt::of_text(text, line));
            return Located { message, origin: Some(origin), excerpt };
        }
        match (&diagnostic.place, document) {
            (Place::File { path, line }, _) => {
                let excerpt = line.and_then(|line| Excerpt::of_file(path, line));
                let line =
                    line.filter(|_| excerpt.is_none()).map_or(String::new(), |n| format!(":{n}"));
                Located { message, origin: Some(format!("{}{line}", path.display())), excerpt }
            }
            (Place::Key(key), None) => {
                Located { message, origin: Some(key.to_string()), excerpt: None }
            }
            (Place::Key(key), Some(document)) => match document.origin(key) {
                Origin::Changed(written) => Located {
                    message,
                    origin: Some(format!("the value set for {written}")),
                    excerpt: None,
                },
                Origin::File { source, span, exact } => {
                    let message = if exact { message } else { format!("{key}: {message}") };
                    Located::in_source(source, Some(span).filter(|span| !span.is_empty()), message)
                }
            },
        }
    }

    fn in_source(source: &Source, span: Option<Range<usize>>, message: String) -> Located {
        let excerpt = span.map(|span| {
            let before = &source.text[..source.text.floor_char_boundary(span.start)];
            let start = before.rfind('\n').map_or(0, |end| end + 1);
            let text = source.text[start..].lines().next().unwrap_or_default();
            let within = |offset: usize| text.floor_char_boundary(offset.saturating_sub(start));
            let line = before.matches('\n').count() + 1;
            Excerpt { line, text: text.into(), span: within(span.start)..within(span.end) }
        });
        Located { message, origin: Some(source.path.display().to_string()), excerpt }
    }

    fn render(&self, renderer: &Renderer) -> String {
        let title = Level::ERROR.primary_title(abridged(&self.message));
        renderer.render(&[match (&self.origin, &self.excerpt) {
            (Some(path), Some(Excerpt { line, text, span })) => {
                let snippet = Snippet::source(text).path(path).line_start(*line);
                title.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())))
            }
            (Some(origin), None) => title.element(FileName::path(origin)),
            (None, _) => annotate_snippets::Group::with_title(title),
        }])
    }
}

impl Excerpt {
    fn of_file(path: &Path, line: usize) -> Option<Excerpt> {
        Excerpt::of_text(&gridloom_import::file::read_text(path, MOST_BYTES).ok()?, line)
    }

    fn of_text(text: &str, line: usize) -> Option<Excerpt> {
        let text = text.lines().nth(line.checked_sub(1)?)?.trim_end();
        let text = text[..text.floor_char_boundary(400)].to_owned();
        Some(Excerpt { line, span: 0..text.len(), text })
    }
}

/// A message may quote a name of any length.
fn abridged(message: &str) -> String {
    const ENDS: usize = 400;
    if message.len() <= 3 * ENDS {
        return message.into();
    }
    let [head, tail] = [ENDS, message.len() - ENDS].map(|at| message.floor_char_boundary(at));
    format!("{}…{}", &message[..head], &message[tail..])
}

impl From<Diagnostic> for InputError {
    fn from(diagnostic: Diagnostic) -> InputError {
        InputError::new(&[diagnostic], None)
    }
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl fmt::Debug for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
