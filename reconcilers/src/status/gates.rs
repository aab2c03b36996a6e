//! Whether a workspace's gates hold.

use std::collections::BTreeMap;

use crate::facts::{Marks, Record, Run};
use crate::manifest::policy::Policy;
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
    /// None if it cannot be read, and then no mark counts as outdated.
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
    /// A check failed at its HEAD.
    Failed,
    /// Every gate but `merged` holds.
    Passed,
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
        let former = self.record.iter().flat_map(|record| &record.former_names);
        let own = self
            .branch
            .into_iter()
            .chain(former)
            .find_map(|it| self.policy.gates.workspaces.get(it));
        own.unwrap_or(&self.policy.gates.required)
    }

    /// Its required gates but `merged`, which git alone proves.
    pub fn required(&self) -> impl Iterator<Item = &'a GateName> + use<'a> {
        self.listed().iter().filter(|gate| **gate != GateName::merged())
    }

    /// A gate that has a check holds by that check's result alone.
    pub fn state(&self, gate: &GateName) -> GateState<'a> {
        let Some(command) = self.policy.gates.checks.get(gate) else { return self.mark(gate) };
        let run = self.record.and_then(|record| record.checks.get(gate));
        match run.filter(|run| Some(&run.head) == self.head && run.command == *command) {
            Some(Run { failure: None, .. }) => GateState::CheckPassed,
            Some(run) => GateState::CheckFailed(run),
            None => GateState::CheckDue,
        }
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
        if states.iter().any(|state| matches!(state, GateState::CheckFailed(_))) {
            Progress::Failed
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
        let checked = self.record.iter().flat_map(|record| record.checks.keys());
        let names = self.marks.iter().flat_map(|marks| marks.keys()).chain(checked);
        names.map(|gate| (gate.clone(), self.state(gate).holds())).collect()
    }
}
