//! The two output streams, and text that is safe to print on them. Colour is removed again when a
//! stream is not a terminal.

mod spinners;

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use serde::Serialize;

use reconcilers::text::inert;
use spinners::aside;
pub use spinners::{Sketch, Terminal};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

/// Prints to stdout. A closed pipe is ignored, so that it cannot stop an apply half-way.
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

/// All text from outside reaches the terminal through this.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", inert(text))
}
