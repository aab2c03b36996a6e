//! What actions do, as plain data: the planner fills it in, and an executor obeys it.

mod agent;
mod config;
mod hooks;
mod inverse;
mod mailbox;
mod policy;
mod pull_request;
mod retention;
mod reviewer;
mod task;
mod unit;
mod workspace;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use agent::*;
pub use config::*;
pub use hooks::*;
pub use inverse::Inverse;
pub use mailbox::*;
pub use policy::*;
pub use pull_request::*;
pub use retention::*;
pub use reviewer::*;
pub use task::*;
pub use unit::*;
pub use workspace::*;

use super::op::Op;
use crate::facts::{LongJob, Relocation};
use crate::manifest::policy::Resolved;

/// What an action does, with the facts that it depends on. An approval covers exactly the fields
/// that are serialised. An apply takes the other fields from its own fresh plan.
#[derive(Debug, Clone, Serialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(untagged)]
pub enum Change {
    /// Updates hiveform's records and git's links after the repository was moved.
    Relocate(Relocation),
    /// Follows a workspace to a new branch name or path.
    Move(Move),
    /// Records the manifest's policy.
    RecordPolicy(Box<RecordPolicy>),
    /// Records the manifest's tasks.
    RecordTasks(RecordTasks),
    /// Installs, updates or removes a host's hook entries.
    SetHooks(SetHooks),
    /// Makes the mesh store's registry agree with the DevSwarm app.
    Align(Align),
    /// Edits another program's settings file.
    Configure(Configure),
    /// Creates a workspace.
    Create(Box<Create>),
    /// Updates an open workspace.
    Update(Update),
    /// Runs a workspace's checks.
    Check(Check),
    /// Has the reviewer judge a workspace's change.
    Review(Box<RunReview>),
    /// Lands a workspace's work in its source.
    Land(Box<Land>),
    /// Mails a pull request's news, and keeps the forge from merging it by itself.
    UpdatePullRequest(UpdatePullRequest),
    /// Closes a pull request.
    ClosePullRequest(ClosePullRequest),
    /// Starts an agent.
    StartAgent(Box<StartAgent>),
    /// Wakes an idle agent.
    WakeAgent(Box<WakeAgent>),
    /// Stops an agent.
    StopAgent(StopAgent),
    /// Archives a workspace.
    Archive(Archive),
    /// Brings back an archived or deleted workspace.
    Restore(Restore),
    /// Moves a worktree to the trash.
    Delete(Delete),
    /// Deletes a worktree's disposable paths.
    ClearCaches(ClearCaches),
    /// Moves finished tasks' branches to the trash, and drops their recorded tables.
    Forget(Forget),
    /// Brings those branches back.
    RestoreBranches(RestoreBranches),
    /// Deletes entries of the trash for good.
    EmptyTrash(EmptyTrash),
    /// Installs, updates or removes a unit.
    Unit(Box<ChangeUnit>),
    /// Removes old message bodies from the store.
    Prune(Box<Prune>),
    /// Puts archived message bodies back into the store.
    RestoreBodies(RestoreBodies),
    /// Deletes the oldest months of the message archive.
    Evict(Evict),
    /// Retires mail that nobody will read.
    Reap(Reap),
    /// Repairs the records of one id in the store.
    Repair(Repair),
    /// Converts a journal store to SQLite.
    Migrate(Migrate),
    /// Rewrites the store's summary file.
    RefreshSummary(RefreshSummary),
}

#[derive(PartialEq)]
enum Risk {
    Safe,
    Destructive,
}

impl Change {
    fn nature(&self) -> (Op, Risk) {
        use Risk::*;
        match self {
            Self::RecordPolicy(record) if record.from.is_none() => (Op::Create, Safe),
            Self::RecordPolicy(_) | Self::RecordTasks(_) => (Op::Update, Safe),
            Self::SetHooks(set) => (set.op(), Safe),
            Self::Align(_) | Self::Configure(_) => (Op::Update, Safe),
            Self::Relocate(_) | Self::Move(_) => (Op::Move, Safe),
            Self::Create(_) => (Op::Create, Safe),
            Self::Update(_) => (Op::Update, Safe),
            Self::Check(_) => (Op::Check, Safe),
            Self::Review(_) => (Op::Review, Safe),
            Self::Land(_) => (Op::Land, Safe),
            Self::UpdatePullRequest(_) => (Op::Update, Safe),
            Self::ClosePullRequest(_) => (Op::Close, Safe),
            Self::StartAgent(_) => (Op::Start, Safe),
            Self::WakeAgent(_) => (Op::Wake, Safe),
            Self::StopAgent(_) => (Op::Stop, Safe),
            Self::Archive(_) => (Op::Archive, Safe),
            Self::Restore(_) => (Op::Restore, Safe),
            Self::Delete(_) => (Op::Delete, Destructive),
            Self::ClearCaches(_) | Self::EmptyTrash(_) => (Op::Remove, Destructive),
            Self::Forget(_) => (Op::Forget, Destructive),
            Self::RestoreBranches(_) => (Op::Restore, Safe),
            Self::Unit(change) => (change.op(), Safe),
            Self::Prune(prune) if prune.archive => (Op::Prune, Safe),
            Self::Prune(_) => (Op::Prune, Destructive),
            Self::RestoreBodies(_) => (Op::Restore, Safe),
            Self::Evict(_) => (Op::Remove, Destructive),
            Self::Reap(_) => (Op::Reap, Destructive),
            Self::Repair(_) | Self::RefreshSummary(_) => (Op::Update, Safe),
            Self::Migrate(_) => (Op::Migrate, Safe),
        }
    }

    /// The operation under which a plan shows it.
    pub fn op(&self) -> Op {
        self.nature().0
    }

    /// Whether only a person at a terminal can approve it.
    pub fn is_destructive(&self) -> bool {
        self.nature().1 == Risk::Destructive
    }

    /// The job that it belongs to, if it runs outside the apply lock.
    pub fn long_job(&self) -> Option<LongJob> {
        match self {
            Self::Check(check) => Some(LongJob::Checks(check.branch.clone())),
            Self::Review(review) => Some(LongJob::Review(review.branch.clone())),
            Self::Land(_) => Some(LongJob::Queue),
            _ => None,
        }
    }

    /// Whether the remote must be fetched before this is rechecked.
    pub fn needs_fetch(&self) -> bool {
        match self {
            Self::Create(create) => create.remote.is_some() && create.start != Start::Resume,
            Self::Land(land) => land.remote.is_some(),
            _ => false,
        }
    }

    /// What an approval of this change covers.
    pub fn payload(&self) -> Value {
        serde_json::to_value(self).expect("changes are plain data with UTF-8 paths")
    }

    /// Whether this is what remains of the `approved` change after part of it was done, as after a
    /// crash.
    pub fn is_rest_of(&self, approved: &Value) -> bool {
        match self {
            Self::SetHooks(set) => SetHooks::deserialize(approved).is_ok_and(|whole| {
                set.edits.iter().all(|edit| whole.edits.iter().any(|it| edit.is_rest_of(it)))
            }),
            Self::Unit(unit) => {
                ChangeUnit::deserialize(approved).is_ok_and(|whole| unit.is_rest_of(&whole))
            }
            // An approved policy that names no base and remote accepts those that the repository
            // has now.
            Self::RecordPolicy(now) => RecordPolicy::deserialize(approved).is_ok_and(|mut then| {
                if let (Some(then), Some(now)) = (&mut then.to, &now.to)
                    && then.resolved == Resolved::default()
                {
                    then.resolved = now.resolved.clone();
                }
                json!(then) == self.payload()
            }),
            Self::Update(_) => {
                self.payload().as_object().into_iter().flatten().all(|(key, now)| {
                    match (key.as_str(), &approved[key], now) {
                        ("title" | "source" | "agent" | "prompt", _, Value::Null) => true,
                        ("include" | "ports", Value::Array(then), Value::Array(now)) => {
                            let mut then = then.iter();
                            now.iter().all(|part| then.any(|it| it == part))
                        }
                        (_, then, now) => then == now,
                    }
                })
            }
            _ => false,
        }
    }
}
