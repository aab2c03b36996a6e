//! What a terminal's stderr shows for a while: a line for each slow task, and a sketch of the
//! output. A pipe gets none of it.

use std::collections::BTreeMap;
use std::io::{IsTerminal, stdout};
use std::sync::{LazyLock, Mutex, MutexGuard, Once};
use std::thread;
use std::time::{Duration, Instant};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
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

/// An early form of a command's output, which stays on the screen until it is dropped.
pub struct Sketch(ProgressBar);

impl Sketch {
    /// Draws as much of the text as fits. It is not even made unless the output goes to a terminal.
    pub fn draw(text: impl FnOnce() -> String) -> Option<Self> {
        if !stdout().is_terminal() || SCREEN.is_hidden() {
            return None;
        }
        let mut text = text();
        if AutoStream::choice(&stdout()) == ColorChoice::Never {
            text = strip_str(&text).to_string();
        }
        let style = ProgressStyle::with_template("{msg}").expect("the template is fixed");
        let drawn = SCREEN.add(ProgressBar::new_spinner().with_style(style));
        drawn.set_message(text.trim_end().to_owned());
        Some(Self(drawn))
    }
}

impl Drop for Sketch {
    fn drop(&mut self) {
        erase(&self.0);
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
        self.drawn.take().iter().for_each(erase);
    }
}

fn erase(drawn: &ProgressBar) {
    drawn.finish_and_clear();
    SCREEN.remove(drawn);
}
