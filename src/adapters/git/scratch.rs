//! Real repositories for unit tests, sealed from the user's git settings.

use std::path::{Path, PathBuf};

use reconcilers::facts::{Obstacle, ObstacleClass};
use tempfile::TempDir;

use super::REPOSITORY_VARIABLES;
use crate::sys::files::real_path;
use crate::sys::process::Process;

/// Adds the submodule `lib`, cloned from `$ROOT/lib`.
pub const SUBMODULE: &str = r#"git init -q "$ROOT/lib"; (cd "$ROOT/lib"; commit l)
    git submodule -q add "$ROOT/lib" lib; git commit -qm lib"#;

/// Automatic maintenance is off, since it would linger in the worktree as a background process.
const PRELUDE: &str = r#"
    git() {
        command git -c protocol.file.allow=always -c init.defaultBranch=main \
            -c maintenance.auto=false -c receive.autogc=false "$@"
    }
    commit() { echo "${2:-$1}" >> "$1"; git add -f "$1"; git commit -qm "${2:-$1}"; }
"#;

pub fn sealed(process: Process) -> Process {
    let nothing = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "XDG_CONFIG_HOME"];
    let process = nothing.iter().fold(process, |process, name| process.env(name, "/dev/null"));
    process.without_env(&["GIT_CONFIG_COUNT", "GIT_TEMPLATE_DIR"])
}

/// Runs a script whose git has an identity, and none of the user's settings.
pub fn shell(folder: &Path, script: &str) -> Process {
    let shell = sealed(Process::new("sh", folder)).without_env(REPOSITORY_VARIABLES);
    let people = ["AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"];
    let shell = people.iter().fold(shell, |shell, name| shell.env(format!("GIT_{name}"), "t"));
    shell.env("GIT_EDITOR", "true").arg("-ec").arg(format!("{PRELUDE}{script}"))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Plain,
    Sha256,
    Reftable,
    Bare,
    Relative,
    OddNames,
}

/// A repository with a linked worktree on `feat`, which tracks `a` and `src/b`.
pub struct Scratch {
    pub root: PathBuf,
    pub common_dir: PathBuf,
    pub worktree: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        Self::with(Layout::Plain).unwrap()
    }

    pub fn in_every_layout() -> impl Iterator<Item = Self> {
        use Layout::*;
        [Plain, Sha256, Reftable, Bare, Relative, OddNames].into_iter().filter_map(Self::with)
    }

    /// `None` if this git is too old for the layout.
    pub fn with(layout: Layout) -> Option<Self> {
        eprintln!("layout: {layout:?}");
        let folder = TempDir::new().unwrap();
        let root = real_path(folder.path());
        let (common_dir, worktree) = match layout {
            Layout::Bare => ("bare.git", "trees/feat"),
            Layout::OddNames => ("main/.git", "tr ées/-fé at\n\"%$"),
            _ => ("main/.git", "trees/feat"),
        };
        let common_dir = root.join(common_dir);
        let worktree = root.join(worktree);
        let scratch = Self { root, common_dir, worktree, _folder: folder };
        let format = match layout {
            Layout::Sha256 => "--object-format=sha256",
            Layout::Reftable => "--ref-format=reftable",
            _ => "",
        };
        let init = scratch.shell(&format!("git init -q {format} main")).output().unwrap();
        if layout == Layout::Reftable && !init.status.success() {
            eprintln!("skipped: this git has no reftable");
            return None;
        }
        scratch.in_root(
            r#"cd main; mkdir src; echo a > a; echo b > src/b
            printf '%s\n' .env node_modules target/ > .gitignore; git add .; git commit -qm first
            test -d "$COMMON" || git clone -q --bare . "$COMMON"
            git -C "$COMMON" worktree add -q -b feat "$TREE""#,
        );
        if layout == Layout::Relative {
            // What `git worktree add --relative-paths` writes, from git 2.48 on.
            scratch.sh(r#"echo gitdir: ../../main/.git/worktrees/feat > .git
                echo ../../../../trees/feat/.git > "$COMMON/worktrees/feat/gitdir""#);
        }
        Some(scratch)
    }

    /// Runs a script in the worktree, and returns what it prints.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.in_root(&format!("cd \"$TREE\"\n{script}"))
    }

    #[track_caller]
    pub fn in_root(&self, script: &str) -> String {
        match self.shell(script).text() {
            Ok(text) => text.trim_end().to_owned(),
            Err(error) => panic!("{script}\n{error:#}"),
        }
    }

    /// The name, size and checksum of every file.
    pub fn fingerprint(&self) -> String {
        self.in_root("find . -type f -exec cksum {} + | sort")
    }

    fn shell(&self, script: &str) -> Process {
        let shell = shell(&self.root, script).env("ROOT", &self.root);
        shell.env("COMMON", &self.common_dir).env("TREE", &self.worktree)
    }
}

/// Compares classes and the ends of names, since a commit's name starts with its id.
#[track_caller]
pub fn assert_obstacles(found: &[Obstacle], expected: &[(ObstacleClass, &str)], case: &str) {
    let mut unmet = expected.to_vec();
    for one in found {
        let place =
            unmet.iter().position(|(class, end)| one.class == *class && one.name.ends_with(end));
        unmet.remove(place.unwrap_or_else(|| panic!("{case}\nunexpected {one:?} in {found:?}")));
    }
    assert!(unmet.is_empty(), "{case}\nmissing {unmet:?} in {found:?}");
}
