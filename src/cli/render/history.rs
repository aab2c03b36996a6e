//! The journal as text.

use std::collections::BTreeSet;

use reconcilers::text::some_of;

use super::{apply, tally};
use crate::adapters::state::Applied;
use crate::cli::terminal::{BOLD, DIM, paint};

pub fn list(applies: &[Applied]) -> String {
    if applies.is_empty() {
        return "Nothing has been applied yet.\n".into();
    }
    applies.iter().map(headline).collect()
}

pub fn one(applied: &Applied) -> String {
    headline(applied)
        + &apply::outcomes(applied.steps.iter().map(|step| (&step.action, step.outcome.as_ref())))
}

fn headline(applied: &Applied) -> String {
    let steps = applied.steps.iter();
    let ops = tally(steps.clone().map(|step| step.action.op), ToString::to_string);
    let what = some_of(steps.clone().map(|step| &step.action.address).collect::<BTreeSet<_>>(), 3);
    let statuses =
        tally(steps.filter_map(|step| Some(step.outcome.as_ref()?.status)), ToString::to_string);
    let result = if applied.finished_at.is_some() { statuses } else { "did not finish".into() };
    let undoes = applied.undoes.map(|id| format!("undo of {id}: ")).unwrap_or_default();
    let when = applied.started_at.strftime("%Y-%m-%d %H:%M:%S UTC");
    let (id, what) = (paint(BOLD, format!("{:>4}", applied.id)), paint(DIM, what));
    format!("{id}  {when}  {undoes}{ops} ({result})  {what}\n")
}
