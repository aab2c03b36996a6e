//! Facts that are gathered only when a decision depends on them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;

use super::{
    Abilities, Activity, AgentQuestion, AgentState, Answer, ArchivedMonths, BranchHistory,
    ChangeQuestion, ConfigFile, Contents, Extract, HistoryQuestion, HostSettings, Inbox, Include,
    Included, Lacking, LandedFile, Listed, LongJob, Mailboxes, MergeQuestion, NetChange, Obstacle,
    ProviderRefusal, Prunable, PruneQuestion, Questions, Record, RegisteredIds, Restorable,
    Scheduler, StoreHealth, Strangers, Surroundings, Task, TaskLanding, Trailers, TrashId, Trashed,
    Trust, Verdict,
};
use crate::manifest::anti_hall::Values;
use crate::manifest::{AgentCommand, HookHost, LaunchMethod};
use crate::names::{Branch, CommitId, InnerPath, Month, ShortCommit, TreeId, WorkspaceId};

/// Defines [`Costly`] with a field for each line.
macro_rules! costly {
    ($($(#[$doc:meta])* $name:ident: $questions:ty,)*) => {
        /// The facts that are slow to observe, as questions that the planner has asked.
        #[derive(Clone, Default)]
        pub struct Costly {
            $($(#[$doc])* pub $name: $questions,)*
        }

        impl Costly {
            /// Whether any question still has no answer.
            pub fn has_open(&self) -> bool {
                $(self.$name.has_open())||*
            }
        }
    };
}

costly! {
    /// The workspaces that `hivecontrol` lists. None while the app is not running.
    listing: Questions<(), Option<Vec<Listed>>>,
    /// The anti-hall settings that each other project manages, with that project's state folder.
    claims: Questions<(), Vec<(PathBuf, Values)>>,
    abilities: Questions<(), Abilities>,
    /// The content of a settings file. Null for a file that is not there.
    configs: Questions<ConfigFile, serde_json::Value>,
    /// The records of a workspace and its task that were not read up front, since they are closed.
    closed: Questions<Branch, (Option<Record>, Option<Task>)>,
    /// Every entry of the trash.
    trash: Questions<(), Vec<(TrashId, Trashed)>>,
    /// The tasks that landed after the first commit, up to the second, and changed one of these files.
    later_tasks: Questions<(CommitId, CommitId, Vec<String>), BTreeSet<Branch>>,
    landed_files: Questions<TaskLanding, Vec<LandedFile>>,
    merges: Questions<MergeQuestion, Verdict>,
    /// Whether the first commit is the second or one of its ancestors.
    ancestry: Questions<(CommitId, CommitId), bool>,
    histories: Questions<HistoryQuestion, BranchHistory>,
    changes: Questions<ChangeQuestion, NetChange>,
    /// The files in which two commits conflict.
    conflicts: Questions<(CommitId, CommitId), Vec<String>>,
    /// The commit that a short name stands for, if there is exactly one.
commits: Questions<ShortCommit, Option<CommitId>>,
/// The landed tasks that the trailers in a commit's history name.
trailers: Questions<CommitId, Trailers>,
/// Whether a running hiveform process is doing the job.
running: Questions<LongJob, bool>,
commit_times: Questions<CommitId, Timestamp>,
    /// A host's settings, given the files that hiveform is known to have written to.
    hosts: Questions<(HookHost, BTreeSet<PathBuf>), HostSettings>,
    activity: Questions<(PathBuf, Vec<WorkspaceId>, Mailboxes), Activity>,
    agents: Questions<AgentQuestion, AgentState>,
    /// What runs a command in a worktree without an owner, given the workspace's ids.
    strangers: Questions<(AgentCommand, PathBuf, Vec<WorkspaceId>), Strangers>,
    /// The refusals that the project's agents have met, and that no answer has lifted since.
    provider_refusals: Questions<(), Vec<ProviderRefusal>>,
    /// The tokens that all of the project's agents have lately used, by when.
    recent_tokens: Questions<(), BTreeMap<Timestamp, u64>>,
    /// The tree of a workspace's HEAD.
    head_trees: Questions<CommitId, TreeId>,
    /// A workspace's mailbox, given its worktree and its ids.
    inboxes: Questions<(PathBuf, Vec<WorkspaceId>), Inbox>,
    /// Whether a command's host has the trust that it needs to run in this way.
    trust: Questions<(AgentCommand, LaunchMethod), Trust>,
    /// The id that a worktree was given.
keys: Questions<PathBuf, Option<WorkspaceId>>,
/// The names that a branch had before it was renamed with `git branch -m`.
former_names: Questions<Branch, Vec<Branch>>,
    /// When the last sweep ran, or when the policy that asks for sweeps was recorded.
    sweep_expected_since: Questions<(), Timestamp>,
    titles: Questions<WorkspaceId, Option<String>>,
    /// When a person last used the worktree.
    focus: Questions<PathBuf, Option<Timestamp>>,
    /// Whether any process has its working directory in the worktree.
    in_use: Questions<PathBuf, bool>,
    uncommitted: Questions<PathBuf, Vec<Obstacle>>,
    /// What deleting a worktree would remove, given its disposable paths.
    contents: Questions<(PathBuf, Vec<InnerPath>), Contents>,
    /// Whether anything but an empty folder is at the path.
    occupied: Questions<PathBuf, bool>,
    /// What the Primary has of a `setup.include` entry.
    includes: Questions<Included, Include>,
    /// Which of these files a worktree does not have.
    lacking: Questions<(PathBuf, Vec<PathBuf>), Lacking>,
    surroundings: Questions<(), Surroundings>,
    schedulers: Questions<Scheduler, Answer>,
    /// The executable that a program's name or absolute path resolves to. It is searched for on the
    /// given PATH, or else on the caller's.
    programs: Questions<(String, Option<String>), Option<String>>,
    /// Whether the hiveform at this path is older than the one that asks.
    is_older: Questions<String, bool>,
    health: Questions<RegisteredIds, StoreHealth>,
    /// None where there is no database to prune.
    prunable: Questions<PruneQuestion, Option<Prunable>>,
    archived_months: Questions<(), ArchivedMonths>,
    /// One entry for each of the extract's months that has a file.
    restorable: Questions<Extract, BTreeMap<Month, Restorable>>,
}
