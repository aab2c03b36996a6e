//! Runs actions in parallel, each once those that it depends on have ended.

use std::collections::{BTreeSet, HashMap};
use std::sync::mpsc;
use std::thread;

use reconcilers::plan::action::{Action, ActionId};
use reconcilers::plan::op::Op;

use super::executor::Executor;
use super::{perform, queue};
use crate::adapters::state::{Held, Outcome, Status};
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::{self, cores};

/// One outcome for each action of the approved plan.
pub fn run(executor: &Executor, lock: Option<Held>) -> Vec<Outcome> {
    let Executor { approved, progress, .. } = executor;
    let (long, quick): (Vec<_>, Vec<_>) =
        approved.plan.actions.iter().partition(|it| it.change.long_job().is_some());
    let perform = |action: &Action, unmet: Option<Outcome>| {
        let outcome = approved
            .withheld(action)
            .or(unmet)
            .unwrap_or_else(|| perform::perform(executor, action));
        progress.ended(action);
        outcome
    };
    let mut ended: HashMap<_, _> =
        quick.iter().map(|it| it.id()).zip(in_order(&quick, perform)).collect();
    drop(lock);
    let (mut lands, mut checks) = (Vec::new(), Vec::new());
    for action in long {
        let unmet = action
            .after
            .iter()
            .find(|id| ended.get(id).is_some_and(|it| it.status != Status::Done));
        match approved.withheld(action).or(reason_to_skip(unmet.cloned())) {
            Some(outcome) => _ = ended.insert(action.id(), outcome),
            None if action.change.op() == Op::Land => lands.push(action),
            None => checks.push(action),
        }
    }
    let (checked, landed) =
        parallel::join(|| in_order(&checks, perform), || queue::run(executor, &lands));
    ended.extend(
        checks.iter().chain(&lands).map(|it| it.id()).zip(checked.into_iter().chain(landed)),
    );
    approved.plan.actions.iter().filter_map(|action| ended.remove(&action.id())).collect()
}

fn reason_to_skip(unmet: Option<ActionId>) -> Option<Outcome> {
    let unmet = unmet.map(|earlier| format!("it depends on {earlier}, which was not done"));
    interrupted()
        .then(|| "interrupted".to_owned())
        .or(unmet)
        .map(|why| Status::Skipped.because(why))
}

/// `perform` is called once for each action, with the reason to skip it if there is one.
fn in_order(
    actions: &[&Action],
    perform: impl Fn(&Action, Option<Outcome>) -> Outcome + Sync,
) -> Vec<Outcome> {
    let index_of: HashMap<_, _> =
        actions.iter().enumerate().map(|(index, action)| (action.id(), index)).collect();
    let needs =
        |index: usize| actions[index].after.iter().filter_map(|id| index_of.get(id).copied());
    let mut dependents = vec![Vec::new(); actions.len()];
    for index in 0..actions.len() {
        needs(index).for_each(|earlier| dependents[earlier].push(index));
    }
    let mut outcomes: Vec<Option<Outcome>> = vec![None; actions.len()];
    let mut ready: BTreeSet<_> =
        (0..actions.len()).filter(|&index| needs(index).next().is_none()).collect();
    let (report, ended) = mpsc::channel();
    let mut running = 0;
    thread::scope(|scope| {
        while running > 0 || !ready.is_empty() {
            while running < cores().max(4)
                && let Some(index) = ready.pop_first()
            {
                let unmet = needs(index).find(|&earlier| {
                    outcomes[earlier].as_ref().is_some_and(|o| o.status != Status::Done)
                });
                let skip = reason_to_skip(unmet.map(|earlier| actions[earlier].id()));
                let (report, perform) = (report.clone(), &perform);
                scope.spawn(move || report.send((index, perform(actions[index], skip))));
                running += 1;
            }
            let (index, outcome) = ended.recv().expect("a sender is kept");
            running -= 1;
            outcomes[index] = Some(outcome);
            ready.extend(
                dependents[index]
                    .iter()
                    .filter(|&&later| needs(later).all(|earlier| outcomes[earlier].is_some())),
            );
        }
    });
    outcomes.into_iter().flatten().collect()
}
