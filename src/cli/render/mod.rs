//! The views: each turns a value into text for people, and prints nothing.

pub mod apply;
pub mod doctor;
pub mod drift;
pub mod error;
pub mod explain;
pub mod graph;
pub mod history;
pub mod mesh;
pub mod plan;
pub mod report;
pub mod status;
pub mod table;

use std::collections::BTreeMap;
use std::fmt::Display;

use reconcilers::text::{inert, list};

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

/// One line in which Markdown finds no markup.
pub fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".into(),
        c if "\\`*_[]<>|&~#!$@".contains(c) => format!("\\{c}"),
        c => c.to_string(),
    };
    inert(text).chars().map(escape).collect()
}
