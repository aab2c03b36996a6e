//! Errors: the cause, then the next step.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Level, Renderer, Snippet};
use reconcilers::text::{count, inert};

use super::hanging;
use crate::adapters::manifest::Invalid;
use crate::cli::terminal::{CYAN, RED, paint};
use crate::sys::error::hint;
use crate::sys::redact::redact;

const LONGEST_EXCERPT: usize = 4096;

pub fn error(error: &anyhow::Error) -> String {
    if let Some(invalid) = error.downcast_ref::<Invalid>() {
        return diagnostics(invalid);
    }
    let hint = hint(error).map(|hint| format!(" {} {}\n", paint(CYAN, "next:"), hanging(7, hint)));
    format!(
        "{} {}\n{}",
        paint(RED.bold(), "error:"),
        hanging(7, redact(&format!("{error:#}"))),
        hint.unwrap_or_default()
    )
}

fn diagnostics(Invalid { file, diagnostics }: &Invalid) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = inert(file.path.strip_prefix(here).unwrap_or(&file.path).display());
    let reports = diagnostics.iter().map(|diagnostic| {
        let place = excerpt(&file.text, &diagnostic.span).path(&path);
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(inert(help)));
        let report =
            Level::ERROR.primary_title(inert(&diagnostic.message)).element(place).elements(help);
        Renderer::styled().render(&[report]) + "\n\n"
    });
    reports.collect::<String>() + &format!("{path} has {}.\n", count(diagnostics.len(), "error"))
}

/// Only the lines around the span's start, since the renderer indexes all that it is given.
fn excerpt<'a>(text: &'a str, span: &Range<usize>) -> Snippet<'a, Annotation<'a>> {
    let at = text.floor_char_boundary(span.start);
    let start = text[..at]
        .strip_suffix('\n')
        .unwrap_or(&text[..at])
        .rfind('\n')
        .map_or(0, |newline| newline + 1);
    let end = text.floor_char_boundary(at + LONGEST_EXCERPT);
    Snippet::source(&text[start..end])
        .line_start(1 + text[..start].matches('\n').count())
        .annotation(AnnotationKind::Primary.span(at - start..span.end.min(end) - start))
}
