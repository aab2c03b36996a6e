//! How an apply ended.

use reconcilers::facts::ApplyId;
use reconcilers::plan::action::ActionId;

use super::plan::line;
use super::{column_width, tally};
use crate::adapters::state::{Outcome, Status};
use crate::cli::terminal::{BOLD, GREEN, RED, YELLOW, paint};

/// An action with no outcome was cut off by a crash, or is still running.
pub fn outcomes<'a>(
    outcomes: impl Iterator<Item = (&'a ActionId, Option<&'a Outcome>)> + Clone,
) -> String {
    let width = column_width(outcomes.clone().map(|(id, _)| id));
    let lines = outcomes.map(|(id, outcome)| {
        let Some(Outcome { status, detail }) = outcome else {
            return line(RED, '?', id, width, "started", "");
        };
        let (style, sign) = match status {
            Status::Done => (GREEN, ' '),
            Status::Failed | Status::Partial => (RED, '!'),
            Status::Skipped | Status::Unapproved => (YELLOW, '!'),
        };
        line(style, sign, id, width, &status.to_string(), detail)
    });
    lines.collect()
}

pub fn total(apply: Option<ApplyId>, statuses: impl Iterator<Item = Status>) -> String {
    let counts = tally(statuses, Status::to_string);
    paint(
        BOLD,
        apply.map_or(format!("Nothing was applied: {counts}."), |id| {
            format!("Apply {id}: {counts}.")
        }),
    ) + "\n"
}
