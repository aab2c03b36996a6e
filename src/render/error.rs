//! Errors: the cause, then the next step.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use reconcilers::text::count;

use super::{CYAN, RED, hanging, inert, paint};
use crate::error::hint;
use crate::manifest::Invalid;

pub fn error(error: &anyhow::Error) -> String {
    if let Some(invalid) = error.downcast_ref::<Invalid>() {
        return diagnostics(invalid);
    }
    let hint = hint(error).map(|hint| format!(" {} {}\n", paint(CYAN, "next:"), hanging(7, hint)));
    format!(
        "{} {}\n{}",
        paint(RED.bold(), "error:"),
        hanging(7, format!("{error:#}")),
        hint.unwrap_or_default()
    )
}

fn diagnostics(Invalid { file, diagnostics }: &Invalid) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = inert(file.path.strip_prefix(here).unwrap_or(&file.path).display());
    let reports = diagnostics.iter().map(|diagnostic| {
        let place = Snippet::source(&file.text)
            .path(&path)
            .annotation(AnnotationKind::Primary.span(diagnostic.span.clone()));
        let help = diagnostic.help.iter().map(|help| Level::HELP.message(inert(help)));
        let report =
            Level::ERROR.primary_title(inert(&diagnostic.message)).element(place).elements(help);
        Renderer::styled().render(&[report]) + "\n\n"
    });
    reports.collect::<String>() + &format!("{path} has {}.\n", count(diagnostics.len(), "error"))
}
