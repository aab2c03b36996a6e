//! The promises that a seed has seen broken.

use std::cell::RefCell;
use std::fmt;

use strum::Display;

use super::agent::Agent;
use super::shell::Shell;

/// The kinds of broken promise.
#[derive(Clone, Copy, PartialEq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Wrong {
    /// The harness itself has failed, at the end of the story.
    Panic,
    FirstApplyFailed,
    StatusFailed,
    MainWasForcePushed,
    CloneFailsTheCheck,
    CheckChangesTheClone,
    OwnCheckNeverRan,
    CommitMsgHookSkipped,
    PrePushSawOtherFiles,
    CommitOfNoWorkspace,
    LandedWithoutDone,
    LandedUnlikeItsDiff,
    RemovedWhatNoDiffShowed,
    LandedWithoutApproval,
    LandedUnlikeItsApproval,
    ForcedOutWorkCameBack,
    LandedAnothersCommits,
    RejectedWorkLanded,
    MergedOverAPersonsNo,
    ReopenedWhatAPersonClosed,
    RejectedPullRequestLeftOpen,
    MergeLeftArmed,
    OverwroteAPersonsPush,
    PublishedAnothersCommits,
    TookOutLandedWork,
    MarkersLanded,
    NestedRepositoryLanded,
    CalledLandedWithoutItsWork,
    DoneAcceptedOffItsBranch,
    DependentStartedOnRedMain,
    PlainWorkDidNotLand,
    StalledInSilence,
}

/// The first violation of each kind. A seed goes on after one, so the later ones may only follow from it.
pub struct Violations<'a> {
    shell: &'a Shell<'a>,
    found: RefCell<Vec<(Wrong, String)>>,
}

impl<'a> Violations<'a> {
    pub fn new(shell: &'a Shell<'a>) -> Self {
        Self { shell, found: RefCell::default() }
    }

    pub fn report(&self, wrong: Wrong, evidence: impl fmt::Display) {
        let mut found = self.found.borrow_mut();
        if found.iter().all(|(seen, _)| *seen != wrong) {
            let evidence = evidence.to_string().replace('\n', " ");
            self.shell.heading(&format!("VIOLATION {wrong}: {evidence}"));
            found.push((wrong, evidence));
        }
    }

    /// Reports what happened to a workspace, with all that its agent has done so far.
    pub fn blame(&self, wrong: Wrong, agent: &Agent, evidence: impl fmt::Display) {
        let deeds = agent.deeds.join(" ");
        self.report(wrong, format!("{}: {evidence} (after: {deeds})", agent.name));
    }

    pub fn into_list(self) -> Vec<(Wrong, String)> {
        self.found.into_inner()
    }
}
