//! Reads facts from git and does steps with it; nothing here decides. Objects and refs are read
//! in-process. Settings, status and every change go through git's command line.

pub mod admin;
pub mod change;
pub mod contents;
mod fetch;
mod graph;
pub mod history;
pub mod hook;
pub mod ignored;
pub mod landed;
pub mod landing;
pub mod merge;
pub mod objects;
mod reflog;
pub mod refs;
pub mod remote;
pub mod repository;
pub mod sandbox;
#[cfg(test)]
pub mod scratch;
pub mod slot;
pub mod status;
pub mod submodules;
pub mod trailers;
mod trees;
pub mod version;
pub mod worktree;

use std::path::Path;

pub use fetch::fetch;

use crate::sys::process::Process;

/// What git sets for its hooks (`git rev-parse --local-env-vars`), and what else redirects a call.
/// Inherited, they would point every call at the repository of whoever started hiveform.
pub const REPOSITORY_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// A call that may change the repository or reach a remote.
pub fn write(folder: &Path) -> Process {
    let git = Process::new("git", folder).without_env(REPOSITORY_VARIABLES).env("LC_ALL", "C");
    let git = git.explaining(version::blame);
    #[cfg(test)]
    let git = scratch::sealed(git);
    git
}

/// A call that takes no lock, starts no daemon and fetches nothing, even in a partial clone.
pub fn read(folder: &Path) -> Process {
    write(folder)
        .env("GIT_OPTIONAL_LOCKS", "0")
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "none")
        .env("GIT_NO_REPLACE_OBJECTS", "1")
        .env("GIT_FLUSH", "0")
        .args(["-c", "core.fsmonitor=false"])
}

/// Like [`read`], for a question about the repository as a whole.
pub fn read_common(common_dir: &Path) -> Process {
    read(common_dir).arg("--git-dir=.")
}
