//! A program's output as a terminal would show it.

use std::path::Path;

use reconcilers::text::clipped;

use super::files::read_tail;
use super::redact::redact;

/// The width of the terminal on which output is replayed.
pub const COLUMNS: u16 = 160;

/// The last `most` lines of a log that are not blank. A log that is not there has none.
pub fn last_lines(log: &Path, most: usize) -> Vec<String> {
    let rows = most.clamp(50, 5000);
    let tail = read_tail(log, (64 << 10).max(rows as u64 * 256)).unwrap_or_default();
    let size = |count| std::num::NonZeroU16::new(count).expect("a screen has cells");
    let mut terminal = vt100::Parser::new(size(2 * rows as u16), size(COLUMNS), 0);
    terminal.process(tail.replace('\n', "\r\n").as_bytes());
    // A credential may have been drawn in pieces, or been logged before it was known as one.
    let text = redact(&terminal.screen().contents());
    let lines = Vec::from_iter(text.lines().map(str::trim_end).filter(|line| !line.is_empty()));
    lines[lines.len().saturating_sub(most)..].iter().map(ToString::to_string).collect()
}

/// The end of a log, to follow a message. Of a stack trace only the first frame is kept, so that
/// the error above it shows.
pub fn quoted_end(log: &Path) -> String {
    let is_frame =
        |line: &str| line.starts_with([' ', '\t']) && line.trim_start().starts_with("at ");
    let mut lines = last_lines(log, 100);
    lines.dedup_by(|line, before| is_frame(line) && is_frame(before));
    let end = &lines[lines.len().saturating_sub(10)..];
    end.iter().map(|line| format!("\n| {}", clipped(line, 400))).collect()
}
