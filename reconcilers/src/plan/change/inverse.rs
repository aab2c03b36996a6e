//! What takes a change back.

use serde::{Deserialize, Serialize};

use super::{Change, ChangeUnit, Configure, RecordPolicy, RecordTasks, Retitle, SetHooks};
use crate::facts::Extract;

/// One part of taking back an action. The journal stores these before the action runs. The first
/// six hold the change as it was made.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inverse {
    Policy(Box<RecordPolicy>),
    Tasks(RecordTasks),
    Title(Retitle),
    Unit(Box<ChangeUnit>),
    Hooks(SetHooks),
    Config(Configure),
    /// Archive the workspace.
    Archive,
    /// Move its worktree to the trash.
    Delete,
    /// Put the archived workspace back on the roster.
    Reopen,
    /// Bring its worktree back from the trash.
    Undelete,
    /// Bring the forgotten branches back from the trash.
    Unforget,
    /// The lines that a prune archived.
    Unprune(Extract),
    /// An effect that cannot be undone, and why.
    None(String),
}

impl Change {
    /// The steps that undo this change, with a note for each effect that cannot be undone.
    pub fn inverse(&self) -> Vec<Inverse> {
        let stays = |applies: bool, what: &str| applies.then(|| Inverse::None(what.to_owned()));
        let parts = match self {
            Self::RecordPolicy(record) => vec![Some(Inverse::Policy(record.clone()))],
            Self::RecordTasks(record) => vec![Some(Inverse::Tasks(record.clone()))],
            Self::Forget(_) => vec![
                Some(Inverse::Unforget),
                stays(true, "the tables that left the manifest are not put back"),
            ],
            Self::RestoreBranches(_) => vec![stays(true, "the branches stay")],
            Self::SetHooks(set) => vec![Some(Inverse::Hooks(set.clone()))],
            Self::Relocate(_) | Self::Move(_) => {
                vec![stays(true, "to take a move back, move or rename it again")]
            }
            Self::Align(_) => vec![stays(true, "the mesh goes on following the app")],
            Self::Configure(configure) => vec![Some(Inverse::Config(configure.clone()))],
            Self::Create(create) => vec![
                Some(Inverse::Archive),
                Some(Inverse::Delete),
                stays(create.run.is_some(), "what `run` did outside the worktree cannot be undone"),
                stays(
                    create.in_app,
                    "what the app's setup did outside the worktree cannot be undone",
                ),
                stays(create.launch.is_some(), "its agent is not stopped"),
                stays(create.is_new_attempt, "any earlier attempt stays under `earlier/`"),
            ],
            Self::Update(update) => vec![
                update.title.clone().map(Inverse::Title),
                stays(
                    !update.include.is_empty(),
                    "the copied files stay, since they may have been edited",
                ),
                stays(update.source.is_some(), "its source stays as the manifest names it"),
                stays(update.prompt.is_some(), "its agent has been told the new prompt"),
                stays(!update.ports.is_empty(), "it keeps its ports"),
                stays(update.agent.is_some(), "its agent stays as the manifest names it"),
            ],
            Self::Check(_) => {
                vec![stays(true, "a check cannot be undone; its result stands until a new commit")]
            }
            Self::Review(_) => {
                vec![stays(
                    true,
                    "a verdict stands for its change; `hiveform approve` overrules it",
                )]
            }
            Self::Land(_) => {
                vec![stays(true, "a land cannot be undone; `hiveform revert` takes it back")]
            }
            Self::UpdatePullRequest(_) | Self::ClosePullRequest(_) => {
                vec![stays(true, "a pull request follows its work, whose next landing reopens it")]
            }
            Self::StartAgent(_) | Self::WakeAgent(_) | Self::StopAgent(_) => {
                vec![stays(true, "an agent follows its workspace; `paused = true` stops it")]
            }
            Self::Archive(archive) => vec![
                Some(Inverse::Reopen),
                stays(archive.teardown.is_some(), "what `teardown` did cannot be undone"),
            ],
            Self::Restore(restore) => {
                vec![
                    restore.reopen.then_some(Inverse::Archive),
                    restore.from_trash.map(|_| Inverse::Delete),
                ]
            }
            Self::Delete(delete) => vec![
                Some(Inverse::Undelete),
                stays(!delete.disposable.is_empty(), "its disposable files were not kept"),
            ],
            Self::Unit(change) => vec![Some(change.inverse())],
            Self::ClearCaches(_) => vec![stays(true, "disposable files are not kept")],
            Self::EmptyTrash(_) => vec![stays(true, "emptying the trash cannot be undone")],
            Self::Prune(prune) => vec![
                prune.extract().map(Inverse::Unprune),
                stays(!prune.archive, "pruning without an archive cannot be undone"),
                stays(prune.months.is_none(), "compacting changed no message"),
            ],
            Self::RestoreBodies(_) => {
                vec![stays(true, "the bodies stay; after 7 days they can be pruned again")]
            }
            Self::Evict(_) => vec![stays(true, "deleting archived months cannot be undone")],
            Self::Reap(_) => {
                vec![stays(true, "the mail stays read; it is in the store and in `reaped/`")]
            }
            Self::Migrate(_) => {
                vec![stays(true, "the store stays SQLite, since the journal lacks newer mail")]
            }
            Self::Repair(_) | Self::RefreshSummary(_) => vec![stays(true, "a repair stays")],
        };
        parts.into_iter().flatten().collect()
    }
}

impl ChangeUnit {
    fn inverse(&self) -> Inverse {
        match &self.from {
            Some(from) if from.texts.is_empty() || self.from == self.to => {
                Inverse::None("whether it was running is not put back".into())
            }
            _ => Inverse::Unit(Box::new(self.clone())),
        }
    }
}
