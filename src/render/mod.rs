//! Text for people. Colour is added here and removed again when the stream is not a terminal.

pub mod apply;
pub mod doctor;
pub mod drift;
pub mod error;
pub mod explain;
pub mod graph;
pub mod history;
pub mod mesh;
pub mod plan;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use reconcilers::text::list;

use crate::progress::aside;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// A reader that has gone away is no reason to stop, least of all half-way through an apply.
pub fn print(text: &str) {
    let _ = aside(|| anstream::stdout().write_all(text.as_bytes()));
}

/// For output that programs read, which has no colour to remove.
pub fn print_data(text: &str) {
    let _ = aside(|| std::io::stdout().write_all(text.as_bytes()));
}

/// For remarks beside the output, such as the next command.
pub fn remark(text: &str) {
    let _ = aside(|| anstream::stderr().write_all(text.as_bytes()));
}

/// Spells out whatever a terminal would act on, line breaks excepted.
pub fn inert(text: impl Display) -> String {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spelled = |c: char| match c {
        '\n' | '\t' => c.to_string(),
        c if is_active(c) => c.escape_default().to_string(),
        c => c.to_string(),
    };
    let text = text.to_string();
    if text.contains(is_active) { text.chars().map(spelled).collect() } else { text }
}

/// All text from outside reaches the terminal through this.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", inert(text))
}

/// Text for a line that is `indent` columns in, with its further lines below it.
pub fn hanging(indent: usize, text: impl Display) -> String {
    inert(text).trim_end().replace('\n', &format!("\n{:indent$}", ""))
}

/// The width of a column. One long cell does not push all the others out.
pub fn column_width(cells: impl IntoIterator<Item: Display>) -> usize {
    cells
        .into_iter()
        .map(|cell| cell.to_string().chars().count())
        .filter(|width| *width <= 44)
        .max()
        .unwrap_or(0)
}

/// `2 done, 1 failed`, in the order of the kinds.
pub fn tally<K: Ord>(kinds: impl IntoIterator<Item = K>, word: impl Fn(&K) -> String) -> String {
    let mut counts = BTreeMap::<K, usize>::new();
    kinds.into_iter().for_each(|kind| *counts.entry(kind).or_default() += 1);
    list(counts.iter().map(|(kind, count)| format!("{count} {}", word(kind))))
}
