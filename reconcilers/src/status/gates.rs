//! Whether a workspace's gates hold.

use std::collections::BTreeMap;

use crate::facts::{Cause, Checks, Marks, Record, Run, Setback};
use crate::manifest::Argv;
use crate::manifest::policy::{Policy, TaskGuards};
use crate::names::{Branch, CommitId, GateName};

/// Everything that a workspace's gates are judged by.
pub struct Gates<'a> {
    /// The rules in force.
    pub policy: &'a Policy,
    /// None for a worktree that is on no branch.
    pub branch: Option<&'a Branch>,
    /// What the ledger has of it.
    pub record: Option<&'a Record>,
    /// The gates that are set in the mesh, for each of its ids.
    pub marks: Vec<&'a Marks>,
    /// Its HEAD. None if that cannot be read, and then no mark counts as outdated.
    pub head: Option<&'a CommitId>,
}

/// Where one gate stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum GateState<'a> {
    /// It was set at this commit, or for no particular one.
    Set(Option<&'a CommitId>),
    /// Nobody has set it.
    Unset,
    /// It was set at this commit, and HEAD has moved on.
    Outdated(&'a CommitId),
    /// It is manual, and no person has approved it at HEAD.
    Unapproved,
    /// Its check has not run at HEAD.
    CheckDue,
    /// Its check passed at HEAD.
    CheckPassed,
    /// Its check failed at HEAD.
    CheckFailed(&'a Run),
}

/// How far a workspace is through its gates.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Progress {
    /// It is not `done` at its HEAD.
    #[default]
    Working,
    /// It is `done`, and other gates are still to come.
    Done,
    /// Its HEAD was turned away.
    Failed(Failure),
    /// Every gate but `merged` holds.
    Passed,
}

/// What a workspace was turned away for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Failure {
    /// A check failed, on its branch or on the merge result.
    Check,
    /// It does not merge.
    Conflict,
    /// It was refused: by the queue, a hook, the remote, its `land` command or the forge.
    Land,
}

impl GateState<'_> {
    /// Whether the gate lets the workspace through.
    pub fn holds(self) -> bool {
        matches!(self, Self::Set(_) | Self::CheckPassed)
    }
}

impl<'a> Gates<'a> {
    /// Its required gates as the policy lists them.
    pub fn listed(&self) -> &'a [GateName] {
        self.own(&self.policy.gates.workspaces).unwrap_or(&self.policy.gates.required)
    }

    /// The guards and checks that it has of its own.
    pub fn guards(&self) -> Option<&'a TaskGuards> {
        self.own(&self.policy.gates.guards)
    }

    /// The command that decides a gate: the project's, or this task's own.
    pub fn check(&self, gate: &GateName) -> Option<&'a Argv> {
        self.policy.gates.checks.get(gate).or_else(|| self.guards()?.checks.get(gate))
    }

    /// The project's checks and this task's own.
    pub fn all_checks(&self) -> Checks {
        let mut all = self.policy.gates.checks.clone();
        all.extend(self.guards().map(|it| it.checks.clone()).unwrap_or_default());
        all
    }

    /// Its entry in a table of the policy, which may still have it under an earlier name.
    fn own<T>(&self, table: &'a BTreeMap<Branch, T>) -> Option<&'a T> {
        let former = self.record.iter().flat_map(|record| &record.identity.former_names);
        self.branch.into_iter().chain(former).find_map(|it| table.get(it))
    }

    /// Its required gates except `merged`, which only the merge proof can satisfy.
    pub fn required(&self) -> impl Iterator<Item = &'a GateName> + use<'a> {
        self.listed().iter().filter(|gate| **gate != GateName::merged())
    }

    /// The state of one gate. A manual gate holds only by an approval, and a gate with a check only
    /// by that check's result.
    pub fn state(&self, gate: &GateName) -> GateState<'a> {
        if self.policy.gates.manual.contains(gate) {
            let approved = self.record.and_then(|record| record.results.approvals.get(gate));
            return if approved.is_some() && approved == self.head {
                GateState::Set(approved)
            } else {
                GateState::Unapproved
            };
        }
        let Some(command) = self.check(gate) else { return self.mark(gate) };
        let run = self.record.and_then(|record| record.results.checks.get(gate));
        match run.filter(|run| self.stands(run) && run.command == *command) {
            Some(Run { failure: None, .. }) => GateState::CheckPassed,
            Some(run) => GateState::CheckFailed(run),
            None => GateState::CheckDue,
        }
    }

    /// Whether a run's result still applies. It must be for HEAD, and a failure lapses when `done`
    /// is set again.
    fn stands(&self, run: &Run) -> bool {
        Some(&run.head) == self.head && (run.failure.is_none() || self.is_answered_by(run.answers))
    }

    fn is_answered_by(&self, done_at: Option<i64>) -> bool {
        done_at.zip(self.done_at()).is_none_or(|(then, now)| then == now)
    }

    /// When `done` was last set, in milliseconds.
    pub fn done_at(&self) -> Option<i64> {
        self.marks.iter().filter_map(|marks| marks.get(&GateName::done())?.at).max()
    }

    /// The run of the `land` command at HEAD.
    pub fn land_run(&self) -> Option<&'a Run> {
        self.record?.results.land.as_ref().filter(|run| self.stands(run))
    }

    /// Why the queue turned it away, if nothing has changed since.
    pub fn setback(&self) -> Option<&'a Setback> {
        let is_asked = |(gate, command)| self.check(gate) == Some(command);
        let setback =
            self.record?.results.setback.as_ref().filter(|it| Some(&it.head) == self.head)?;
        (self.is_answered_by(setback.answers) && setback.checks.iter().all(is_asked))
            .then_some(setback)
    }

    fn failure(&self) -> Option<Failure> {
        let has_failed = |gate| matches!(self.state(gate), GateState::CheckFailed(_));
        match self.setback().map(|setback| &setback.cause) {
            _ if self.required().any(has_failed) => Some(Failure::Check),
            Some(Cause::Check) => Some(Failure::Check),
            Some(Cause::Conflict) => Some(Failure::Conflict),
            Some(
                Cause::Forge | Cause::Objection | Cause::Parent | Cause::Refusal | Cause::Reviewer,
            ) => Some(Failure::Land),
            _ if self.has_failed_on_the_forge() => Some(Failure::Land),
            _ => self.land_run().and_then(|run| run.failure.as_ref()).map(|_| Failure::Land),
        }
    }

    fn has_failed_on_the_forge(&self) -> bool {
        let pull_request = self.record.and_then(|record| record.pull_request.as_ref());
        pull_request.zip(self.head).is_some_and(|(it, head)| it.has_failed_at(head))
    }

    fn mark(&self, gate: &GateName) -> GateState<'a> {
        let states =
            self.marks.iter().filter_map(|marks| marks.get(gate)).map(|mark| match &mark.commit {
                Some(at) if self.head.is_some_and(|head| head != at) => GateState::Outdated(at),
                at => GateState::Set(at.as_ref()),
            });
        states.max_by_key(|state| state.holds()).unwrap_or(GateState::Unset)
    }

    /// Whether its agent has reported the work at HEAD as finished.
    pub fn is_done(&self) -> bool {
        self.state(&GateName::done()).holds()
    }

    /// Sums up the required gates.
    pub fn progress(&self) -> Progress {
        let states = Vec::from_iter(self.required().map(|gate| self.state(gate)));
        let is_done = self.is_done();
        if let Some(failure) = self.failure() {
            Progress::Failed(failure)
        } else if states.iter().all(|state| state.holds()) && (is_done || !states.is_empty()) {
            Progress::Passed
        } else if is_done {
            Progress::Done
        } else {
            Progress::Working
        }
    }

    /// Each gate that is set or has passed its check, and whether it holds now.
    pub fn all(&self) -> BTreeMap<GateName, bool> {
        let checked = self
            .record
            .iter()
            .flat_map(|record| record.results.checks.keys().chain(record.results.approvals.keys()));
        let names = self.marks.iter().flat_map(|marks| marks.keys()).chain(checked);
        names.map(|gate| (gate.clone(), self.state(gate).holds())).collect()
    }
}
