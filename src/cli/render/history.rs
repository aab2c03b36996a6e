//! The journal as text.

use indexmap::IndexMap;
use reconcilers::plan::address::Address;
use reconcilers::plan::op::Op;
use reconcilers::text::some_of;

use super::apply;
use crate::adapters::state::{Applied, Status, Step};
use crate::cli::render::table::PLAIN;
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
    let mut deeds = IndexMap::<_, Vec<_>>::new();
    let mut steps = Vec::from_iter(&applied.steps);
    steps.sort_by_key(|it| it.action.op);
    for step in steps {
        deeds.entry(deed(step)).or_default().push(subject(&step.action.address));
    }
    let deeds = deeds.iter().map(|(deed, subjects)| format!("{deed} {}", some_of(subjects, 3)));
    let undoes = applied.undoes.map(|id| format!("undo of {id}"));
    let unfinished = applied.finished_at.is_none().then(|| "did not finish".into());
    let story = Vec::from_iter(undoes.into_iter().chain(deeds).chain(unfinished)).join("; ");
    let when = applied.started_at.strftime("%Y-%m-%d %H:%M:%S UTC");
    let id = format!("{:>4}", applied.id);
    format!("{}  {}  {}\n", paint(BOLD, id), paint(DIM, when), paint(PLAIN, story))
}

/// What a step did, in words that its subject can follow.
fn deed(Step { action, outcome, .. }: &Step) -> String {
    let (verb, past) = match (action.op, &action.address) {
        (Op::Create | Op::Update, Address::Policy | Address::Tasks) => ("record", "recorded"),
        (Op::Create, _) => ("create", "created"),
        (Op::Update, _) => ("update", "updated"),
        (Op::Move, _) => ("follow the move of", "followed the move of"),
        (Op::Check, _) => ("pass the checks of", "checked"),
        (Op::Land, _) => match outcome.as_ref().and_then(|it| it.detail.split(' ').next()) {
            Some("landed") => ("land", "landed"),
            Some("reverted") => ("revert", "reverted"),
            _ if outcome.as_ref().is_some_and(|it| it.detail.contains(" was merged as ")) => {
                ("land", "landed")
            }
            // A pull request or a `land` command need not have merged it.
            _ => ("land", "submitted"),
        },
        (Op::Archive, _) => ("archive", "archived"),
        (Op::Restore, _) => ("restore", "restored"),
        (Op::Delete, _) => ("delete", "deleted"),
        (Op::Remove, _) => ("remove", "removed"),
        (Op::Forget, _) => ("forget finished ones of", "forgot finished ones of"),
        (Op::Close, _) => ("close", "closed"),
        (Op::Review, _) => ("review", "reviewed"),
        (Op::Prune, _) => ("prune", "pruned"),
        (Op::Reap, _) => ("reap", "reaped"),
        (Op::Migrate, _) => ("migrate", "migrated"),
        (Op::Start, _) => ("start", "started"),
        (Op::Wake, _) => ("wake", "woke"),
        (Op::Stop, _) => ("stop", "stopped"),
        (Op::Approve, _) => ("approve", "a person approved"),
        (Op::Reject, _) => ("reject", "a person rejected"),
    };
    match outcome.as_ref().map(|it| it.status) {
        Some(Status::Done) => past.into(),
        Some(Status::Partial) => format!("partly {past}"),
        Some(Status::Failed) => format!("could not {verb}"),
        Some(Status::Skipped) => format!("did not {verb}"),
        Some(Status::Unapproved) => format!("had no approval to {verb}"),
        None => format!("began to {verb}"),
    }
}

fn subject(address: &Address) -> String {
    match address {
        Address::Workspace(branch) => branch.to_string(),
        Address::Agent(branch) => format!("{branch}'s agent"),
        Address::PullRequest(branch) => format!("{branch}'s pull request"),
        Address::Policy => "the rules".into(),
        Address::Tasks => "the tasks".into(),
        Address::Retention => "old mail".into(),
        other => other.to_string(),
    }
}
