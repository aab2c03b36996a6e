//! The two output streams, and text that is safe to print on them. Colour is removed again when a
//! stream is not a terminal.

pub mod progress;

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

use progress::aside;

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

pub fn print_json(value: &impl Serialize) -> Result<()> {
    print_data(&(serde_json::to_string_pretty(value)? + "\n"));
    Ok(())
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

/// On one line, and no longer than `most`.
pub fn clipped(text: &str, most: usize) -> String {
    let line = Vec::from_iter(text.split_whitespace().take(most)).join(" ");
    if line.chars().count() <= most {
        return line;
    }
    line.chars().take(most - 1).chain(['…']).collect()
}
