//! An apply as it runs, and how it ended.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use reconcilers::action::{Action, ActionId};
use reconcilers::facts::ApplyId;

use super::plan::line;
use super::{BOLD, GREEN, RED, YELLOW, column_width, inert, paint, remark, tally};
use crate::apply::Progress;
use crate::state::{Outcome, Status};

/// A spinner for each running action under a count of those that have ended, on a terminal's
/// stderr. The outcomes are printed afterwards, once they are verified.
pub struct Display {
    all: MultiProgress,
    count: ProgressBar,
    running: Mutex<HashMap<ActionId, ProgressBar>>,
}

impl Display {
    pub fn new(actions: usize) -> Self {
        let all = MultiProgress::new();
        let count = all.add(
            ProgressBar::new(actions as u64).with_style(style("{pos}/{len} actions, {elapsed}")),
        );
        if !all.is_hidden() {
            count.enable_steady_tick(Duration::from_millis(500));
        }
        Self { all, count, running: Mutex::default() }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are fixed")
}

impl Progress for Display {
    fn step(&self, action: &Action, step: &str) {
        if self.all.is_hidden() {
            return;
        }
        let mut running = self.running.lock().expect("no action panics");
        let spinner = running.entry(action.id()).or_insert_with(|| {
            let spinner = self.all.add(
                ProgressBar::new_spinner().with_style(style("{spinner} {elapsed:>3} {wide_msg}")),
            );
            spinner.enable_steady_tick(Duration::from_millis(100));
            spinner
        });
        spinner.set_message(inert(format!("{}: {step}", action.address)));
    }

    fn notice(&self, action: &Action, notice: &str) {
        self.all.suspend(|| remark(&inert(format!("{}: {notice}\n", action.address))));
    }

    fn ended(&self, action: &Action) {
        if let Some(spinner) = self.running.lock().expect("no action panics").remove(&action.id()) {
            spinner.finish_and_clear();
        }
        self.count.inc(1);
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.count.finish_and_clear();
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
