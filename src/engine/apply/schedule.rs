//! Runs actions in parallel, each once those that it depends on have ended.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope};

use reconcilers::plan::action::Action;
use reconcilers::plan::op::Op;

use super::executor::Executor;
use super::hold::Hold;
use super::{perform, queue};
use crate::adapters::state::{ApplyLock, Outcome, Status};
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::cores;

/// What the thread of the action with this index tells the schedule.
enum News {
    /// It has let go of the apply lock, for a setup or a teardown.
    Released(usize),
    Ended(usize, Outcome, Option<ApplyLock>),
}

/// The actions of an apply, by their index in its plan.
struct Schedule<'a> {
    executor: &'a Executor<'a>,
    actions: &'a [Action],
    needs: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
    outcomes: Vec<Option<Outcome>>,
    ready: VecDeque<usize>,
    running: BTreeSet<usize>,
    /// The checks and landings, until they begin.
    long: Vec<usize>,
    /// The actions that checks and landings wait for. A landing would move the commit that a create
    /// was approved to start from, but it need not wait for the setup that follows.
    awaited: BTreeSet<usize>,
    tell: Sender<News>,
}

/// One outcome for each action of the approved plan.
pub fn run(executor: &Executor, mut lock: Option<ApplyLock>) -> Vec<Outcome> {
    let (tell, news) = mpsc::channel();
    let mut schedule = Schedule::new(executor, tell);
    thread::scope(|scope| {
        while schedule.start_what_is_due(scope, lock.take()) {
            match news.recv().expect("a sender is kept") {
                News::Released(index) => schedule.stop_awaiting(index),
                News::Ended(index, outcome, held) => {
                    // The lock is handed on, so that no other apply comes between two actions.
                    lock = held;
                    schedule.end(index, outcome);
                }
            }
        }
    });
    schedule.outcomes.into_iter().flatten().collect()
}

impl<'a> Schedule<'a> {
    fn new(executor: &'a Executor, tell: Sender<News>) -> Self {
        let actions = &executor.approved.plan.actions[..];
        let (long, quick): (Vec<_>, Vec<_>) =
            (0..actions.len()).partition(|index| actions[*index].change.long_job().is_some());
        let index_of = HashMap::<_, _>::from_iter(quick.iter().map(|it| (actions[*it].id(), *it)));
        let needs = Vec::from_iter(actions.iter().map(|action| {
            Vec::from_iter(action.after.iter().filter_map(|id| index_of.get(id).copied()))
        }));
        let mut dependents = vec![Vec::new(); actions.len()];
        for &index in &quick {
            needs[index].iter().for_each(|earlier| dependents[*earlier].push(index));
        }
        Self {
            executor,
            actions,
            outcomes: vec![None; actions.len()],
            ready: quick.iter().copied().filter(|index| needs[*index].is_empty()).collect(),
            running: BTreeSet::new(),
            awaited: quick.into_iter().collect(),
            needs,
            dependents,
            long,
            tell,
        }
    }

    /// Returns whether anything runs.
    fn start_what_is_due<'s>(&mut self, scope: &'s Scope<'s, '_>, lock: Option<ApplyLock>) -> bool
    where
        'a: 's,
    {
        let has_ended = |index: &usize| self.outcomes[*index].is_some();
        let mut needed = self.long.iter().flat_map(|index| &self.needs[*index]);
        if self.awaited.is_empty() && needed.all(has_ended) {
            let is_land = |index: &usize| self.actions[*index].change.op() == Op::Land;
            let (lands, checks): (Vec<_>, Vec<_>) = self.long.drain(..).partition(is_land);
            self.ready.extend(checks);
            self.start_queue(scope, lands);
        }
        while self.running.len() < cores().max(4)
            && let Some(index) = self.ready.pop_front()
        {
            let executor = self.executor;
            let action = &self.actions[index];
            let tell = self.tell.clone();
            let skipped = self.reason_to_skip(index);
            let lock = lock.clone().filter(|_| action.change.long_job().is_none());
            self.running.insert(index);
            scope.spawn(move || {
                let on_release = || drop(tell.send(News::Released(index)));
                let (outcome, lock) = match skipped {
                    Some(outcome) => (outcome, lock),
                    None => perform::perform(executor, action, Hold::new(lock, &on_release)),
                };
                executor.progress.ended(action);
                tell.send(News::Ended(index, outcome, lock))
            });
        }
        self.outcomes.iter().rev().any(Option::is_none)
    }

    fn start_queue<'s>(&mut self, scope: &'s Scope<'s, '_>, mut lands: Vec<usize>)
    where
        'a: 's,
    {
        for index in &lands {
            self.outcomes[*index] = self.reason_to_skip(*index);
        }
        lands.retain(|index| self.outcomes[*index].is_none());
        if lands.is_empty() {
            return;
        }
        let executor = self.executor;
        let tell = self.tell.clone();
        let actions = Vec::from_iter(lands.iter().map(|index| &self.actions[*index]));
        scope.spawn(move || {
            for (index, outcome) in lands.into_iter().zip(queue::run(executor, &actions)) {
                let _ = tell.send(News::Ended(index, outcome, None));
            }
        });
    }

    fn reason_to_skip(&self, index: usize) -> Option<Outcome> {
        if let Some(outcome) = self.executor.approved.withheld(&self.actions[index]) {
            return Some(outcome);
        }
        if interrupted() {
            return Some(Status::Skipped.because("interrupted"));
        }
        let was_not_done =
            |it: &&usize| self.outcomes[**it].as_ref().is_some_and(|it| it.status != Status::Done);
        let unmet = self.actions[*self.needs[index].iter().find(was_not_done)?].id();
        Some(Status::Skipped.because(format!("it depends on {unmet}, which was not done")))
    }

    /// Nothing waits for a setup, nor for what follows it, unless that is a create.
    fn stop_awaiting(&mut self, index: usize) {
        self.awaited.remove(&index);
        for later in self.dependents[index].clone() {
            if self.actions[later].change.op() != Op::Create {
                self.stop_awaiting(later);
            }
        }
    }

    fn end(&mut self, index: usize, outcome: Outcome) {
        self.outcomes[index] = Some(outcome);
        self.running.remove(&index);
        self.awaited.remove(&index);
        // They go first, so that a new workspace's agent does not wait for the other creates.
        for &later in self.dependents[index].iter().rev() {
            if self.needs[later].iter().all(|earlier| self.outcomes[*earlier].is_some()) {
                self.ready.push_front(later);
            }
        }
    }
}
