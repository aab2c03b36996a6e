//! One resource in full.

use reconcilers::plan::Plan;
use reconcilers::plan::address::Address;
use reconcilers::plan::explanation::{Condition, Explanation};
use reconcilers::plan::finding::Kind;

use super::{column_width, hanging, plan};
use crate::cli::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};

/// `plan` holds only what concerns `address`.
pub fn explanation(address: &Address, explanation: &Explanation, plan: &Plan) -> String {
    let mut text = paint(BOLD, address) + "\n";
    for (label, value) in explanation.facts.iter().filter(|(_, value)| !value.is_empty()) {
        text += &format!("  {}  {}\n", paint(DIM, format!("{label:8}")), hanging(12, value));
    }
    if !explanation.conditions.is_empty() {
        text += "\nIt is finished when all of these are met:\n";
        let width = column_width(explanation.conditions.iter().map(|condition| &condition.name));
        text.extend(explanation.conditions.iter().map(|each| condition(each, width)));
    }
    text + "\n" + &plan::plan(plan)
}

fn condition(Condition { name, outcome }: &Condition, width: usize) -> String {
    let Err(unmet) = outcome else {
        return plan::line(GREEN, ' ', name, width, "met", outcome.as_deref().unwrap_or_default());
    };
    let (style, sign, verdict) = match unmet.kind {
        Kind::Unknown => (RED, '?', "unknown"),
        _ => (YELLOW, '!', "not met"),
    };
    plan::line(style, sign, name, width, verdict, &unmet.message) + &plan::hint(&unmet.hint)
}
