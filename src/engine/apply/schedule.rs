//! Runs actions in parallel, each once those that it depends on have ended.

use std::collections::{BTreeSet, HashMap};
use std::sync::mpsc;
use std::thread;

use reconcilers::plan::action::Action;

use crate::adapters::state::{Outcome, Status};
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::cores;

/// `perform` is called once for each action, with the reason to skip it if there is one.
pub fn run(
    actions: &[Action],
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
                let unmet = unmet.map(|earlier| {
                    format!("it depends on {}, which was not done", actions[earlier].id())
                });
                let skip = interrupted()
                    .then(|| "interrupted".to_owned())
                    .or(unmet)
                    .map(|why| Status::Skipped.because(why));
                let (report, perform) = (report.clone(), &perform);
                scope.spawn(move || report.send((index, perform(&actions[index], skip))));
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
