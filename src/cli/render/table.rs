//! Text in columns.

use anstyle::Style;
use reconcilers::text::inert;

use crate::cli::terminal::{DIM, paint};

pub const PLAIN: Style = Style::new();

/// A piece of text with its style.
pub type Cell = (Style, String);

/// Without the columns that are empty, and with a blank line after it. No rows, no table.
pub fn table<const N: usize>(headings: [&str; N], mut rows: Vec<[Cell; N]>) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let length = |(_, text): &Cell| inert(text).chars().count();
    let widths = (0..N).filter_map(|at| {
        let widest = rows.iter().map(|row| length(&row[at])).max().filter(|width| *width > 0)?;
        Some((at, widest.max(headings[at].len())))
    });
    let widths: Vec<_> = widths.collect();
    rows.insert(0, headings.map(|heading| (DIM, heading.to_owned())));
    let line = |row: &[Cell; N]| {
        let cell = |&(at, width): &(usize, usize)| {
            let text =
                if row[at].1.is_empty() { String::new() } else { paint(row[at].0, &row[at].1) };
            text + &" ".repeat(width - length(&row[at]) + 2)
        };
        widths.iter().map(cell).collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect::<String>() + "\n"
}
