//! An agent's grant, with the place in which it holds.

use std::path::{Path, PathBuf};

use reconcilers::facts::agent_state::Refusal;
use reconcilers::plan::grant::Grant;
use reconcilers::resources::agent::judge::Place;
use serde::{Deserialize, Serialize};

use crate::sys::files::real_path;

/// All that it takes to judge what one agent asks for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Permissions {
    pub grant: Grant,
    pub worktree: PathBuf,
    pub home: PathBuf,
    /// What it may read outside its worktree.
    pub readable: Vec<PathBuf>,
}

impl Permissions {
    pub fn may_run(&self, script: &str, cwd: &Path) -> Result<(), Refusal> {
        self.in_place(|place| self.grant.judge(script, cwd, place))
    }

    /// For a `tool` that changes the file at `path`.
    pub fn may_write(&self, tool: &str, path: &Path) -> Result<(), Refusal> {
        let path = path.to_string_lossy();
        let verdict = self.in_place(|place| place.may_write(&self.worktree, &path));
        verdict.map_err(|reason| Refusal::new(&format!("{tool} {path}"), reason))
    }

    /// For a `tool` that reads the file or folder at `path`.
    pub fn may_read(&self, tool: &str, path: &Path) -> Result<(), Refusal> {
        let path = path.to_string_lossy();
        let verdict = self.in_place(|place| place.may_read(&self.worktree, &path));
        verdict.map_err(|reason| Refusal::new(&format!("{tool} {path}"), reason))
    }

    /// The programs that a script runs.
    pub fn programs(&self, script: &str, cwd: &Path) -> Vec<String> {
        self.in_place(|place| place.scan(script, cwd))
            .calls
            .into_iter()
            .map(|it| it.program)
            .collect()
    }

    fn in_place<T>(&self, judge: impl FnOnce(&Place) -> T) -> T {
        let settings = Vec::from_iter(super::traces().flat_map(|it| it.settings).copied());
        judge(&Place {
            worktree: &self.worktree,
            home: &self.home,
            readable: &self.readable,
            settings: &settings,
            look: |path| (real_path(path), path.exists()),
        })
    }
}

/// The refusal of a tool that no grant covers.
pub(super) fn unknown_tool(tool: &str) -> Refusal {
    Refusal::new(tool, "that tool is not in its grant")
}
