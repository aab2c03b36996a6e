//! Drift reports as text and Markdown. HTML and Prometheus text have modules of their own.

mod html;
mod picture;
mod prometheus;

use jiff::Timestamp;
use reconcilers::text::{count, inert, roughly};

pub use html::html;
pub use prometheus::prometheus;

use super::plan::{diff, hint, line};
use super::{column_width, literal};
use crate::cli::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::engine::drift::{Item, ItemKind, Report};

const NO_PROJECTS: &str = "No project on this machine has a report.";
/// In a terminal, what has cleared must not push the drift off the screen.
const CLEARED_SHOWN: usize = 5;

fn ago(then: Timestamp) -> String {
    roughly(Timestamp::now().duration_since(then))
}

/// `3 drift items, 1 new`.
fn verdict(report: &Report) -> String {
    match (report.items.len(), report.items.iter().filter(|item| item.new).count()) {
        (0, _) => "no drift".into(),
        (all, 0) => count(all, "drift item"),
        (all, new) => format!("{}, {new} new", count(all, "drift item")),
    }
}

fn last_sweep(report: &Report) -> String {
    report.swept_at.map_or("no sweep has run".into(), |at| format!("last sweep {} ago", ago(at)))
}

fn age(item: &Item) -> String {
    if item.new { "new".into() } else { format!("for {}", ago(item.since)) }
}

/// A change goes by what it does, anything else by its kind.
fn label(item: &Item) -> String {
    if item.kind == ItemKind::Change { item.code.clone() } else { item.kind.to_string() }
}

pub fn text(reports: &[Report]) -> String {
    match reports {
        [] => format!("{NO_PROJECTS}\n"),
        _ => reports.iter().map(one_as_text).collect::<Vec<_>>().join("\n"),
    }
}

fn one_as_text(report: &Report) -> String {
    let all = report.items.iter().chain(report.cleared.iter().map(|cleared| &cleared.item));
    let width = column_width(all.map(|item| &item.address));
    let mut text = format!(
        "{} {}\n",
        paint(BOLD, format!("{}: {}", report.project.name, verdict(report))),
        paint(DIM, format!("({}; {})", report.project.primary.display(), last_sweep(report)))
    );
    for run in report.items.chunk_by(|a, b| a.hint == b.hint) {
        text += "\n";
        for item in run {
            let (style, sign) = match item.kind {
                ItemKind::Unknown => (RED, '?'),
                ItemKind::Blocked | ItemKind::Unhealthy => (RED, '!'),
                ItemKind::Unmanaged => (YELLOW, '!'),
                ItemKind::Change => (YELLOW, '~'),
            };
            let message = format!("[{}] {}", age(item), item.message);
            text += &line(style, sign, &item.address, width, &label(item), &message);
            text += &diff(&item.diff);
        }
        text += &hint(&run[0].hint);
    }
    text += if report.cleared.is_empty() { "" } else { "\n" };
    for cleared in report.cleared.iter().take(CLEARED_SHOWN) {
        let message = format!("[{} ago] {}", ago(cleared.cleared_at), cleared.item.message);
        text += &line(GREEN, ' ', &cleared.item.address, width, "cleared", &message);
    }
    if let more @ 1.. = report.cleared.len().saturating_sub(CLEARED_SHOWN) {
        text += &format!("  {}\n", paint(DIM, format!("and {more} more")));
    }
    text
}

pub fn markdown(reports: &[Report]) -> String {
    match reports {
        [] => format!("{NO_PROJECTS}\n"),
        _ => reports.iter().map(one_as_markdown).collect::<Vec<_>>().join("\n"),
    }
}

fn one_as_markdown(report: &Report) -> String {
    let name = literal(&report.project.name);
    let at = report.created_at;
    let mut text =
        format!("## {name}: {}\n\nAs of {at:.0}; {}.\n", verdict(report), last_sweep(report));
    if !report.items.is_empty() {
        text += "\n| Address | Kind | Age | What | Next |\n|---|---|---|---|---|\n";
    }
    for item in &report.items {
        let cells = [&item.address, &label(item), &age(item), &item.message, &item.hint];
        text += &format!("| {} |\n", cells.map(|cell| literal(cell)).join(" | "));
    }
    for item in report.items.iter().filter(|item| !item.diff.is_empty()) {
        let longest_run = item.diff.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest_run.max(2) + 1);
        let diff = inert(item.diff.trim_end());
        text += &format!("\n### {}\n\n{fence}diff\n{diff}\n{fence}\n", literal(&item.id));
    }
    text += if report.cleared.is_empty() { "" } else { "\n### Cleared\n\n" };
    for cleared in &report.cleared {
        let address = literal(&cleared.item.address);
        let message = literal(&cleared.item.message);
        text += &format!("- {address}, {} ago: {message}\n", ago(cleared.cleared_at));
    }
    text
}
