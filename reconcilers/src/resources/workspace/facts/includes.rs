//! The files that `setup.include` stands for.

use std::path::PathBuf;

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Include {
    /// The ignored files and wholly ignored folders at or below it.
    Ignored(Vec<PathBuf>),
    NotIgnored,
    Missing,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Lacking {
    pub ignored: Vec<PathBuf>,
    /// The worktree's own ignore rules do not cover these, so a copy could be committed.
    pub exposed: Vec<PathBuf>,
    /// Whether a copy has left its staging folder behind.
    pub cut_short: bool,
}
