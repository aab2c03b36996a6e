//! What a slow command is doing, on a terminal's stderr. A pipe gets none of it.
//!
//! Whatever may take long holds a [`Task`]. A quick one is never drawn.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::{inert, remark};

/// A task is drawn once it is this old.
const PATIENCE: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);

/// None where nobody watches.
static BOARD: OnceLock<Option<Board>> = OnceLock::new();

struct Board {
    screen: MultiProgress,
    next: AtomicU64,
    lines: Mutex<BTreeMap<u64, Line>>,
    /// How many programs may be asking the person something.
    prompts: AtomicU64,
}

struct Line {
    began: Instant,
    text: String,
    done: u64,
    total: u64,
    drawn: Option<ProgressBar>,
}

/// Its line goes when it is dropped.
pub struct Task(Option<(&'static Board, u64)>);

/// For a process whose stderr belongs to an agent's host, even if that is a terminal.
pub fn never() {
    let _ = BOARD.set(None);
}

pub fn task(text: impl Display) -> Task {
    counting(text, 0)
}

/// A task of `total` parts.
pub fn counting(text: impl Display, total: usize) -> Task {
    Task(board().map(|board| {
        let (id, total) = (board.next.fetch_add(1, Ordering::Relaxed), total as u64);
        let line = Line { began: Instant::now(), text: inert(text), done: 0, total, drawn: None };
        board.lines().insert(id, line);
        if id == 0 {
            thread::spawn(|| board.keep_drawing());
        }
        (board, id)
    }))
}

/// For a program that may ask for a passphrase. A spinner would draw over its question, so this
/// prints one line that stays, and draws nothing until `work` is over.
pub fn prompting<T>(text: impl Display, work: impl FnOnce() -> T) -> T {
    let Some(board) = board() else { return work() };
    board.prompts.fetch_add(1, Ordering::Relaxed);
    board.lines().values_mut().for_each(|line| board.erase(line));
    remark(&format!("{}\n", inert(text)));
    let result = work();
    board.prompts.fetch_sub(1, Ordering::Relaxed);
    result
}

/// Keeps the drawing out of the way of other output.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    match BOARD.get() {
        Some(Some(board)) => board.screen.suspend(print),
        _ => print(),
    }
}

fn board() -> Option<&'static Board> {
    let new = || {
        let screen = Some(MultiProgress::new()).filter(|screen| !screen.is_hidden())?;
        Some(Board { screen, next: 0.into(), lines: Mutex::default(), prompts: 0.into() })
    };
    BOARD.get_or_init(new).as_ref()
}

impl Board {
    fn lines(&self) -> MutexGuard<'_, BTreeMap<u64, Line>> {
        self.lines.lock().expect("no drawing panics")
    }

    fn keep_drawing(&self) {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
        let style = style.expect("the template is fixed");
        loop {
            thread::sleep(FRAME);
            for line in self.lines().values_mut().filter(|line| line.began.elapsed() >= PATIENCE) {
                if self.prompts.load(Ordering::Relaxed) > 0 {
                    break;
                }
                let Line { began, text, done, total, drawn } = line;
                let spinner = drawn.get_or_insert_with(|| {
                    let spinner = ProgressBar::new_spinner().with_style(style.clone());
                    self.screen.add(spinner.with_elapsed(began.elapsed()))
                });
                spinner.set_message(match total {
                    0 => text.clone(),
                    _ => format!("{text}: {done} of {total}"),
                });
                spinner.tick();
            }
        }
    }

    fn erase(&self, line: &mut Line) {
        if let Some(spinner) = line.drawn.take() {
            spinner.finish_and_clear();
            self.screen.remove(&spinner);
        }
    }
}

impl Task {
    pub fn say(&self, text: impl Display) {
        self.change(|line| line.text = inert(text));
    }

    pub fn advance(&self, parts: usize) {
        self.change(|line| line.done += parts as u64);
    }

    fn change(&self, change: impl FnOnce(&mut Line)) {
        if let Some((board, id)) = self.0 {
            board.lines().get_mut(&id).map(change);
        }
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        if let Some((board, id)) = self.0
            && let Some(mut line) = board.lines().remove(&id)
        {
            board.erase(&mut line);
        }
    }
}
