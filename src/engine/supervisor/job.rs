//! The supervisor's jobs. Each runs on a thread of its own, through the same steps as `apply`.

use std::sync::mpsc::Sender;

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::Plan;
use reconcilers::plan::action::Action;
use reconcilers::supervisor::{Agenda, Job};

use super::Sweep;
use crate::adapters::state::{ApplyLock, Status};
use crate::engine::apply::{self, Approved, Progress, Ran};
use crate::engine::drift::Item;
use crate::engine::planner::Planner;

/// What a job's thread tells the supervisor.
pub enum News {
    /// One of the queue's actions has ended, and others may follow.
    Progressed,
    Ended(Ended),
}

/// A job that is about to run.
pub struct Started<'a> {
    pub sweep: Sweep<'a>,
    pub desired: Desired,
    pub facts: Facts,
    pub job: Job,
    pub actions: Vec<Action>,
    pub lock: Option<ApplyLock>,
}

/// A job that has ended. The supervisor's next look verifies it.
pub struct Ended {
    pub job: Job,
    actions: Vec<Action>,
    ran: Result<Ran>,
}

/// The timer's plan, and what it was made from.
pub struct Planned<'a> {
    pub planner: Planner<'a>,
    pub facts: Facts,
    pub plan: Plan,
}

impl Started<'_> {
    pub fn run(self, tell: &Sender<News>) {
        let Self { sweep, desired, facts, job, actions, lock } = self;
        let approved = Approved::unattended(Plan { actions, ..Plan::default() }, &desired.policy);
        let planner = Planner::new(sweep.site, desired);
        let is_batch = lock.is_none() && approved.plan.actions.len() > 1;
        let progress = Logged { sweep: &sweep, tell: is_batch.then_some(tell) };
        let ran = apply::perform_all(&planner, &facts, &approved, &progress, lock);
        let _ = tell.send(News::Ended(Ended { job, actions: approved.plan.actions, ran }));
    }
}

impl Ended {
    /// Verifies the job against what was planned `afterwards`, and records how it went.
    pub fn conclude(
        self,
        sweep: &Sweep,
        mut afterwards: Option<&mut Planned>,
        agenda: &mut Agenda,
    ) {
        let Some(mut ran) = sweep.duty("unattended", self.ran) else {
            return self.actions.iter().for_each(|action| agenda.jobs.note_failure(action, None));
        };
        if let Some(Planned { planner, facts, plan }) = &mut afterwards {
            ran.verify(planner, facts, plan, &self.actions);
        }
        sweep.duty("unattended", ran.close_journal(&sweep.site.state, &self.actions));
        let plan = afterwards.map(|it| &it.plan);
        for (action, outcome) in self.actions.iter().zip(&ran.outcomes) {
            let line = format!("{}: {}: {}", action.id(), outcome.status, outcome.detail);
            sweep.log(line.trim_end_matches([':', ' ']));
            if !matches!(outcome.status, Status::Failed | Status::Partial) {
                continue;
            }
            agenda.jobs.note_failure(action, plan);
            // A failure that has left a finding is reported as that.
            if plan.is_none_or(|plan| plan.obstacle_at(&action.address).is_none()) {
                sweep.failed(Item::failed_action(action, &outcome.detail));
            }
        }
    }
}

struct Logged<'a> {
    sweep: &'a Sweep<'a>,
    tell: Option<&'a Sender<News>>,
}

impl Progress for Logged<'_> {
    fn step(&self, _: &Action, _: &str) {}

    fn notice(&self, action: &Action, notice: &str) {
        self.sweep.log(&format!("{}: {notice}", action.id()));
    }

    fn ended(&self, _: &Action) {
        self.tell.inspect(|tell| drop(tell.send(News::Progressed)));
    }
}
