//! Draws a line for each slow task on a terminal's stderr. A pipe gets none of it.

use std::collections::BTreeMap;
use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use reconcilers::text::inert;

use super::{print, remark};
use crate::sys::progress::{Event, Watcher};

/// A task is drawn once it is this old.
const PATIENCE: Duration = Duration::from_millis(400);
const FRAME: Duration = Duration::from_millis(100);

static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
static BOARD: Mutex<Board> = Mutex::new(Board { lines: BTreeMap::new(), prompts: 0 });

struct Board {
    lines: BTreeMap<u64, Line>,
    /// How many programs may be asking the person something.
    prompts: usize,
}

struct Line {
    began: Instant,
    text: String,
    done: u64,
    total: u64,
    drawn: Option<ProgressBar>,
}

/// Shows progress on this process's own streams.
pub struct Terminal;

impl Watcher for Terminal {
    fn on(&self, event: Event) {
        match event {
            Event::Said(line) => print(&format!("{}\n", inert(line))),
            Event::Remarked(line) => remark(&format!("{}\n", inert(line))),
            _ if SCREEN.is_hidden() => {}
            Event::Begun { task, text, total } => {
                static DRAWING: Once = Once::new();
                DRAWING.call_once(|| drop(thread::spawn(keep_drawing)));
                let line =
                    Line { began: Instant::now(), text: inert(text), done: 0, total, drawn: None };
                board().lines.insert(task, line);
            }
            Event::Renamed { task, text } => {
                _ = board().lines.get_mut(&task).map(|it| it.text = inert(text))
            }
            Event::Advanced { task, parts } => {
                _ = board().lines.get_mut(&task).map(|it| it.done += parts)
            }
            Event::Ended { task } => board().lines.remove(&task).iter_mut().for_each(Line::erase),
            Event::Prompting(text) => {
                let mut board = board();
                board.prompts += 1;
                board.lines.values_mut().for_each(Line::erase);
                remark(&format!("{}\n", inert(text)));
            }
            Event::Prompted => board().prompts -= 1,
        }
    }
}

/// Keeps the drawing out of the way of other output.
pub fn aside<T>(print: impl FnOnce() -> T) -> T {
    match LazyLock::get(&SCREEN) {
        Some(screen) => screen.suspend(print),
        None => print(),
    }
}

fn board() -> MutexGuard<'static, Board> {
    BOARD.lock().expect("no drawing panics")
}

fn keep_drawing() {
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}");
    let style = style.expect("the template is fixed");
    loop {
        thread::sleep(FRAME);
        let Board { lines, prompts: 0 } = &mut *board() else { continue };
        for line in lines.values_mut().filter(|line| line.began.elapsed() >= PATIENCE) {
            let Line { began, text, done, total, drawn } = line;
            let spinner = drawn.get_or_insert_with(|| {
                let spinner = ProgressBar::new_spinner().with_style(style.clone());
                SCREEN.add(spinner.with_elapsed(began.elapsed()))
            });
            spinner.set_message(match total {
                0 => text.clone(),
                _ => format!("{text}: {done} of {total}"),
            });
            spinner.tick();
        }
    }
}

impl Line {
    fn erase(&mut self) {
        if let Some(spinner) = self.drawn.take() {
            spinner.finish_and_clear();
            SCREEN.remove(&spinner);
        }
    }
}
