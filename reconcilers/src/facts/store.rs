//! What is wrong with the mesh store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::names::WorkspaceId;

/// The ids to examine.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct RegisteredIds {
    /// The open ids, with their worktrees.
    pub open: BTreeMap<WorkspaceId, PathBuf>,
    pub archived: BTreeSet<WorkspaceId>,
}

/// Whether the mesh store can be written, and what is wrong in it.
#[derive(Debug, Clone)]
pub enum StoreHealth {
    Writable {
        summary_is_stale: bool,
        ailments: BTreeMap<WorkspaceId, Ailment>,
    },
    /// It can be read, but not written until it is migrated.
    Journal,
    Unwritable(Unwritable),
}

/// Why the mesh store cannot be written.
#[derive(Debug, Clone)]
pub enum Unwritable {
    /// This file or folder is read-only.
    ReadOnly(PathBuf),
    /// The database has this schema version, which is newer than hiveform knows.
    NewerSchema(i64),
    /// A variable chooses the journal, whatever is on disk.
    ForcedJournal,
    /// The journal is in force, and this database lies beside it.
    Split(PathBuf),
}

/// What is wrong with one id in the store.
#[derive(Debug, Clone)]
pub enum Ailment {
    /// It has unread mail, and neither a registration nor an archive marker.
    Orphan(Mailbox),
    /// Its worktree no longer exists.
    WorktreeGone(Mailbox),
    /// An archive of it began and did not finish.
    InterruptedArchive(Mailbox),
    /// It is archived, but still has a registry row.
    LeftoverRow,
    /// It has a descriptor, but no registry row.
    NoRow,
    /// It has a registry row, but no descriptor.
    NoDescriptor,
    /// The row and the descriptor differ in these fields.
    Differ(Vec<&'static str>),
    /// No repair is known to be safe. Holds a description of the problem, and the file that has it.
    Conflict(String, PathBuf),
}

/// How much mail one id has.
#[derive(Debug, Clone, Copy)]
pub struct Mailbox {
    pub rows: u64,
    /// Unread messages in the store and in the inbox file, each counted once.
    pub unread: u64,
}
