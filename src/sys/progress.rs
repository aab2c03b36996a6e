//! Telling whoever watches what a command is doing, without knowing how that is shown.

use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

static WATCHER: OnceLock<&dyn Watcher> = OnceLock::new();

/// Shows events. Until one is [set](watch), they go nowhere.
pub trait Watcher: Sync {
    fn on(&self, event: Event);
}

/// Something to show. A task is known by its number.
pub enum Event<'a> {
    /// A task has begun. One that counts its parts has a `total` above zero.
    Begun {
        task: u64,
        text: &'a str,
        total: u64,
    },
    Renamed {
        task: u64,
        text: &'a str,
    },
    Advanced {
        task: u64,
        parts: u64,
    },
    Ended {
        task: u64,
    },
    /// Another program may now ask the person something, so nothing may be drawn.
    Prompting(&'a str),
    Prompted,
    /// A line of the command's output.
    Said(&'a str),
    /// A line beside the output.
    Remarked(&'a str),
}

/// Sends all later events to `watcher`.
pub fn watch(watcher: &'static dyn Watcher) {
    let _ = WATCHER.set(watcher);
}

fn send(event: Event) {
    if let Some(watcher) = WATCHER.get() {
        watcher.on(event);
    }
}

/// Work that may take long. It ends when this is dropped.
pub struct Task(u64);

/// Begins a task.
pub fn task(text: impl Display) -> Task {
    counting(text, 0)
}

/// Begins a task of `total` parts.
pub fn counting(text: impl Display, total: usize) -> Task {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    let task = NEXT.fetch_add(1, Ordering::Relaxed);
    send(Event::Begun { task, text: &text.to_string(), total: total as u64 });
    Task(task)
}

/// Runs a program that may ask for a passphrase.
pub fn prompting<T>(text: impl Display, work: impl FnOnce() -> T) -> T {
    send(Event::Prompting(&text.to_string()));
    let result = work();
    send(Event::Prompted);
    result
}

/// Adds a line to the command's output.
pub fn say(line: impl Display) {
    send(Event::Said(&line.to_string()));
}

/// Adds a line beside the command's output.
pub fn remark(line: impl Display) {
    send(Event::Remarked(&line.to_string()));
}

impl Task {
    pub fn rename(&self, text: impl Display) {
        send(Event::Renamed { task: self.0, text: &text.to_string() });
    }

    pub fn advance(&self, parts: usize) {
        send(Event::Advanced { task: self.0, parts: parts as u64 });
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        send(Event::Ended { task: self.0 });
    }
}
