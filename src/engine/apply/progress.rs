//! Who is told how an apply goes.

use std::collections::HashMap;
use std::sync::Mutex;

use reconcilers::plan::action::{Action, ActionId};

use crate::sys::progress::{self, Task};

/// Told of each action as it goes, from several threads.
pub trait Progress: Sync {
    fn step(&self, action: &Action, step: &str);
    /// Something that the user must see even where steps are not shown.
    fn notice(&self, action: &Action, notice: &str);
    fn ended(&self, action: &Action);
}

/// A line for each running action under a count of those that have ended. The outcomes are printed
/// afterwards, once they are verified.
pub struct OnTerminal {
    count: Task,
    running: Mutex<HashMap<ActionId, Task>>,
}

impl OnTerminal {
    pub fn new(actions: usize) -> Self {
        Self { count: progress::counting("applying", actions), running: Mutex::default() }
    }
}

impl Progress for OnTerminal {
    fn step(&self, action: &Action, step: &str) {
        let text = format!("{}: {step}", action.address);
        let mut running = self.running.lock().expect("no action panics");
        running.entry(action.id()).or_insert_with(|| progress::task(&text)).rename(text);
    }

    fn notice(&self, action: &Action, notice: &str) {
        progress::remark(format!("{}: {notice}", action.address));
    }

    fn ended(&self, action: &Action) {
        self.running.lock().expect("no action panics").remove(&action.id());
        self.count.advance(1);
    }
}
