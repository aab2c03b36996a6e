//! hiveform's own memory of each workspace. These are stored formats: a new field needs a default.
//!
//! Each part of a [`Record`] has one owner, and changes only through its own methods.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pull_request::record::PullRequest;
use super::{Checks, Landing, Proof, Review, Reviews, Session, Setback};
use crate::manifest::Argv;
use crate::names::{Branch, BuilderId, CommitId, GateName, VariableName, WorkspaceId};

/// The record of each workspace, by its branch.
pub type Ledger = BTreeMap<Branch, Record>;

/// What hiveform remembers of one workspace. Its [`crate::facts::Task`] is recorded apart.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// Its worktree's folder.
    pub path: PathBuf,
    /// The ids and names that it goes by.
    pub identity: WorkspaceIdentity,
    /// Its create, archive and delete.
    pub life: Life,
    /// What is known of its branch's commits.
    pub work: BranchWork,
    /// How it has fared at its gates.
    pub results: GateResults,
    /// The port that each of `setup.ports` has.
    pub ports: BTreeMap<VariableName, u16>,
    /// Its agent.
    pub session: Session,
    /// Its latest pull request.
    #[serde(alias = "proposal")]
    pub pull_request: Option<PullRequest>,
    /// The changes that a person has approved or rejected.
    pub review: Review,
    /// What the reviewer has said of its changes.
    #[serde(skip_serializing_if = "Reviews::is_empty")]
    pub reviews: Reviews,
}

/// The ids and names of a workspace. Creates and moves write this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkspaceIdentity {
    /// The id that hiveform gave it. It stays when its branch or its path changes.
    pub key: Option<WorkspaceId>,
    /// The ids of earlier attempts that had the same branch and path.
    pub earlier_ids: Vec<WorkspaceId>,
    /// The branches that it has had before.
    pub former_names: Vec<Branch>,
}

impl WorkspaceIdentity {
    /// Takes the id that another tool has given it.
    pub fn adopt_key(&mut self, key: WorkspaceId) {
        self.key = Some(key);
    }

    /// Notes that its branch was called `old` until now.
    pub fn rename_from(&mut self, old: &Branch) {
        self.former_names.push(old.clone());
    }

    /// Gives up a former name, so that a new workspace can have it.
    pub fn release(&mut self, name: &Branch) {
        self.former_names.retain(|it| it != name);
    }
}

/// Where a workspace is between its create and its delete. Those actions write this.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Life {
    /// When hiveform created it, if it did.
    pub created_at: Option<Timestamp>,
    /// The apply that did.
    pub created_by: Option<ApplyId>,
    /// Present until every step of the create is done.
    pub creating: Option<Creating>,
    /// The latest archive. It is kept after a restore, so that the workspace is not archived again
    /// at the same commit.
    pub archived: Option<Retirement>,
    /// hiveform moved its worktree to the trash.
    pub deleted: bool,
    /// `clean --forget` has cleared away the rest of it.
    pub is_forgotten: bool,
}

impl Life {
    /// A life whose create is about to take its first step.
    pub fn begin(creating: Creating, by: ApplyId, at: Timestamp) -> Self {
        let creating = Some(creating);
        Self { created_at: Some(at), created_by: Some(by), creating, ..Self::default() }
    }

    /// Whether a create that is under way has done `step`.
    pub fn is_past(&self, step: Step) -> bool {
        self.creating.as_ref().is_some_and(|creating| creating.done.contains(&step))
    }

    /// Notes a step of the create.
    pub fn complete_step(&mut self, step: Step) {
        self.creating.get_or_insert_default().done.insert(step);
    }

    /// Notes that the create ended in an error.
    pub fn fail_create(&mut self, cause: String) {
        if let Some(creating) = &mut self.creating {
            creating.failed = true;
            creating.cause = Some(cause);
        }
    }

    /// Ends the create, and returns its progress.
    pub fn finish_create(&mut self) -> Option<Creating> {
        self.creating.take()
    }

    /// Takes [`Self::finish_create`] back.
    pub fn reopen_create(&mut self, creating: Option<Creating>) {
        self.creating = creating;
    }

    /// Notes an archive, or one that is under way.
    pub fn archive(&mut self, retirement: Retirement) {
        self.archived = Some(retirement);
    }

    /// Forgets an archive that did not finish.
    pub fn abandon_archive(&mut self) {
        self.archived.take_if(|it| !it.complete);
    }

    /// Notes a restore at `head`, so that no tool's archive is repeated at that commit.
    pub fn restore(&mut self, head: Option<CommitId>, at: Timestamp) {
        self.archived = Some(Retirement::new(head, true, at));
    }

    /// Notes that its worktree is in the trash.
    pub fn delete(&mut self) {
        self.deleted = true;
        self.creating = None;
    }

    /// Notes that its worktree is back from the trash.
    pub fn undelete(&mut self) {
        self.deleted = false;
        self.is_forgotten = false;
    }

    /// Notes that nothing is left of it but its record.
    pub fn forget(&mut self) {
        self.delete();
        self.is_forgotten = true;
    }
}

/// What the merge proof and the change need to know of a branch, and git may forget.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchWork {
    /// The branch that it lands on.
    pub source: Option<Branch>,
    /// The sources that it has had before.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub former_sources: Vec<Branch>,
    /// The commit that it was made from.
    pub fork: Option<CommitId>,
    /// The newest commit that is known to be the branch's own work.
    pub own_work: Option<CommitId>,
    /// The commits that hold, or were about to hold, each HEAD that still matters. Oldest first.
    pub landings: Vec<Landing>,
    /// The tip at which it was finished, and the proof.
    pub finished: Option<(CommitId, Proof)>,
}

impl BranchWork {
    /// Gives it a source, and remembers the one before.
    pub fn set_source(&mut self, source: Branch) {
        self.former_sources.extend(self.source.replace(source.clone()));
        self.former_sources.retain(|it| *it != source);
    }

    /// Notes that `head` is the branch's own work.
    pub fn claim(&mut self, head: &CommitId) {
        self.own_work = Some(head.clone());
    }

    /// Records a landing that is about to be pushed. Earlier ones are dropped, except those of the
    /// same HEAD, the one at `since`, and those that a person declared.
    pub fn add_landing(&mut self, landing: Landing, since: Option<&CommitId>) {
        self.landings.retain(|it| {
            it.head == landing.head || Some(&it.head) == since || it.merged_as.is_some()
        });
        self.claim(&landing.head);
        self.landings.push(landing);
        // Each refused push adds a landing, so the list needs a bound.
        if self.landings.len() > 8 {
            self.landings.remove(self.landings.len() - 4);
        }
    }

    /// Records a landing that was found in the source.
    pub fn note_landing(&mut self, landing: Landing) {
        self.landings.push(landing);
    }

    /// Keeps the proof with which it is archived.
    pub fn finish(&mut self, tip: &CommitId, proof: &Proof) {
        self.claim(tip);
        self.finished = Some((tip.clone(), proof.clone()));
    }
}

/// What checks, the queue and people have said of a workspace's commits.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GateResults {
    /// The last run of each check.
    pub checks: BTreeMap<GateName, Run>,
    /// The last run of a `land` command.
    pub land: Option<Run>,
    /// Why the queue last turned it away.
    pub setback: Option<Setback>,
    /// The commit at which a person approved each manual gate.
    pub approvals: BTreeMap<GateName, CommitId>,
}

impl GateResults {
    /// Notes a run of a check in its own worktree.
    pub fn note_check(&mut self, gate: &GateName, run: Run) {
        self.checks.insert(gate.clone(), run);
    }

    /// Notes that `checks` have passed on the merge result of `head`.
    pub fn pass(&mut self, head: &CommitId, checks: &Checks) {
        self.lift_setback();
        for (gate, check) in checks {
            self.note_check(gate, Run::after(None, head, check, None, PathBuf::new()));
        }
    }

    /// Notes a run of the `land` command.
    pub fn note_land(&mut self, run: Run) {
        self.land = Some(run);
    }

    /// Notes that the queue has turned it away.
    pub fn set_back(&mut self, setback: Setback) {
        self.setback = Some(setback);
    }

    /// Notes that the queue has let it through.
    pub fn lift_setback(&mut self) {
        self.setback = None;
    }

    /// Notes that a person has approved these gates at `head`.
    pub fn approve(&mut self, gates: &[GateName], head: &CommitId) {
        self.approvals = gates.iter().map(|gate| (gate.clone(), head.clone())).collect();
    }

    /// Carries the approvals over to `head`, which makes the same change.
    pub fn move_approvals(&mut self, head: &CommitId) {
        self.approvals.values_mut().for_each(|at| *at = head.clone());
    }

    /// Takes every approval back.
    pub fn void_approvals(&mut self) {
        self.approvals.clear();
    }
}

/// The progress of a create that has not finished.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Creating {
    /// Whether the local branch was there before.
    pub existing_branch: bool,
    /// The unusual start that was approved for it.
    pub from: Option<String>,
    pub done: BTreeSet<Step>,
    /// The last attempt ended in an error, and not in a crash.
    pub failed: bool,
    /// That error.
    pub cause: Option<String>,
}

/// The steps of a create that must not be repeated. The others are harmless to repeat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// The worktree's files were checked out.
    Checkout,
    /// `setup.run` succeeded.
    Run,
    /// A person started the agent before the create was complete.
    Agent,
}

/// One run of a check or of `land`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub head: CommitId,
    pub command: Argv,
    /// How it failed, if it did.
    pub failure: Option<String>,
    pub log: PathBuf,
    /// How many runs at this commit came before it.
    #[serde(default)]
    pub earlier_runs: u32,
    /// The branch gained work while it ran.
    #[serde(default)]
    pub overtaken: bool,
    /// The time of the `done` that asked for it, in milliseconds. A later `done` asks for another
    /// run.
    #[serde(default)]
    pub answers: Option<i64>,
    #[serde(default)]
    pub ended: Option<Timestamp>,
}

impl Run {
    /// The run that follows `earlier`, the last one of the same check or `land`.
    pub fn after(
        earlier: Option<&Self>,
        head: &CommitId,
        command: &Argv,
        failure: Option<String>,
        log: PathBuf,
    ) -> Self {
        let earlier_runs =
            earlier.filter(|it| it.head == *head).map_or(0, |it| it.earlier_runs + 1);
        Self {
            head: head.clone(),
            command: command.clone(),
            failure,
            log,
            earlier_runs,
            overtaken: false,
            answers: None,
            ended: None,
        }
    }

    /// This run of a check, given that HEAD moved to `now` while it ran. The first time, the agent
    /// may just have committed. The second time in a row, the check itself must be committing and
    /// would run for ever, so it fails at `now`.
    pub fn overtaken_at(self, now: &CommitId, earlier: Option<&Self>) -> Self {
        let moved = "HEAD moved while it ran";
        let (head, failure) = match earlier.is_some_and(|it| it.overtaken) {
            true => (now, format!("{moved} again, and a check must not commit")),
            false => (&self.head, moved.into()),
        };
        Self {
            overtaken: true,
            answers: self.answers,
            ..Self::after(earlier, head, &self.command, Some(failure), self.log.clone())
        }
    }
}

/// The record of one archive of a workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retirement {
    pub head: Option<CommitId>,
    /// Whether the archive has finished. It is false from just before the first step until after
    /// the last.
    pub complete: bool,
    /// When this was recorded. An archive with a later time is a different one.
    pub at: Timestamp,
    /// Present if `setup.teardown` failed at this archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failed_teardown: Option<FailedTeardown>,
}

impl Retirement {
    /// A record that is made at the time `at`.
    pub fn new(head: Option<CommitId>, complete: bool, at: Timestamp) -> Self {
        Self { head, complete, at, failed_teardown: None }
    }
}

/// A run of `setup.teardown` that failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedTeardown {
    /// The script as it was then.
    pub script: String,
    /// How it failed.
    pub failure: String,
    /// Its output.
    pub log: PathBuf,
}

/// An apply's number in the project's history.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ApplyId(pub u32);

impl fmt::Display for ApplyId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The number of an entry in the trash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrashId(pub u32);

/// A deleted worktree, or the branches of forgotten tasks, that can still be brought back.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trashed {
    pub branch: Branch,
    pub path: PathBuf,
    /// The branch's tip, which the files and the index belong to.
    pub tip: Option<CommitId>,
    /// The app's workspace that it was.
    pub builder: Option<BuilderId>,
    pub at: Timestamp,
    /// The apply that deleted it.
    pub apply: ApplyId,
    pub bytes: u64,
    pub state: TrashState,
    /// How many branches it holds in place of a worktree. `branch` is the first of them.
    #[serde(default)]
    pub branches: usize,
}

/// How far a worktree's move into or out of the trash has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrashState {
    /// It is being moved into the trash.
    Entering,
    /// It is in the trash.
    Kept,
    /// It is being restored.
    Leaving,
    /// It is being deleted for good.
    Emptying,
}
