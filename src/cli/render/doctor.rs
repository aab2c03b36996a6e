//! A checkup as text: a line for each sound topic, and each problem with its fix.

use reconcilers::text::count;

use super::column_width;
use super::plan::{hint, kind_style, line};
use crate::cli::terminal::{BOLD, GREEN, paint};
use crate::engine::doctor::{Checkup, Remark};

pub fn checkup(checkup: &Checkup) -> String {
    let width = column_width(checkup.checks.keys());
    let mut text = String::new();
    for (topic, check) in &checkup.checks {
        if check.remarks.is_empty() {
            text += &line(GREEN, ' ', topic, width, "ok", &check.summary);
        }
        for run in check.remarks.chunk_by(|a, b| a.fix == b.fix) {
            for Remark { kind, message, .. } in run {
                let (style, sign) = kind_style(*kind);
                text += &line(style, sign, topic, width, &kind.to_string(), message);
            }
            text += &hint(&run[0].fix);
        }
    }
    let total = match checkup.problems() {
        0 => "No problems.".into(),
        problems => count(problems, "problem") + ".",
    };
    format!("{text}\n{}\n", paint(BOLD, total))
}
