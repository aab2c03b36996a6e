//! The files that `setup.include` stands for.

use std::path::PathBuf;

use serde::Deserialize;

use crate::manifest::Setup;
use crate::names::PathPattern;

/// Something that names files to copy.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Included {
    /// An entry of `setup.include`.
    Entry(PathPattern),
    /// The patterns in the Primary's [`Self::FILE`].
    File,
}

impl Included {
    /// Claude Code and other worktree tools read this file too.
    pub const FILE: &str = ".worktreeinclude";

    /// Every source of included files under this `[setup]`.
    pub fn all(setup: &Setup) -> impl Iterator<Item = Self> {
        setup.include.iter().cloned().map(Self::Entry).chain([Self::File])
    }
}

/// What the Primary has of it.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Include {
    /// The ignored files and wholly ignored folders that it names.
    Ignored {
        /// Those to copy.
        files: Vec<PathBuf>,
        /// Folders, such as a Python environment, whose copy would run the Primary's code.
        #[serde(default)]
        tied: Vec<PathBuf>,
    },
    /// It exists, but git does not ignore it.
    NotIgnored,
    /// The Primary has no such file.
    Missing,
}

/// The included files that a worktree does not have.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Lacking {
    pub ignored: Vec<PathBuf>,
    /// The worktree's own ignore rules do not cover these, so a copy could be committed.
    pub exposed: Vec<PathBuf>,
    /// Whether a copy has left its staging folder behind.
    pub cut_short: bool,
}
