//! An apply as it runs, and how it ended.

use std::collections::HashMap;
use std::sync::Mutex;

use reconcilers::action::{Action, ActionId};
use reconcilers::facts::ApplyId;

use super::plan::line;
use super::{BOLD, GREEN, RED, YELLOW, column_width, inert, paint, remark, tally};
use crate::apply::Progress;
use crate::progress::{self, Task};
use crate::state::{Outcome, Status};

/// A line for each running action under a count of those that have ended. The outcomes are printed
/// afterwards, once they are verified.
pub struct Display {
    count: Task,
    running: Mutex<HashMap<ActionId, Task>>,
}

impl Display {
    pub fn new(actions: usize) -> Self {
        Self { count: progress::counting("applying", actions), running: Mutex::default() }
    }
}

impl Progress for Display {
    fn step(&self, action: &Action, step: &str) {
        let text = format!("{}: {step}", action.address);
        let mut running = self.running.lock().expect("no action panics");
        running.entry(action.id()).or_insert_with(|| progress::task(&text)).say(text);
    }

    fn notice(&self, action: &Action, notice: &str) {
        remark(&inert(format!("{}: {notice}\n", action.address)));
    }

    fn ended(&self, action: &Action) {
        self.running.lock().expect("no action panics").remove(&action.id());
        self.count.advance(1);
    }
}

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
