//! Tasks: changing, repeating and taking them back, and what is told of them afterwards.

mod changing;
mod forgetting;
mod importing;
mod proposing;
mod reporting;
mod reverting;

use std::ops::Deref;
use std::path::PathBuf;

use crate::rig::{Rig, Run, read, write};

pub const APPLY: &[&str] = &["apply", "--confirm"];
/// With a duty for the timer, the tasks are recorded too.
pub const TIMER: &str = "units = { scheduler = 'none', supervisor.unattended = ['create'] }\n";
const RULES: &str = "archive = { idle = '0s', unfocused = '0s' }
gates = { land = 'squash', required = ['done', 'tests'], checks.tests = ['check'] }
";

/// A project that lands by itself. Its check fails on `broken`, and on `needs-a` without `a`.
pub struct Shop(Rig);

impl Deref for Shop {
    type Target = Rig;

    fn deref(&self) -> &Rig {
        &self.0
    }
}

impl Shop {
    pub fn new(tables: &str) -> Self {
        let shop = Self(Rig::new());
        shop.program(
            "check",
            "echo checking; [ ! -e broken ] && { [ ! -e needs-a ] || [ -e a ]; }",
        );
        shop.manifest(&format!("{RULES}{tables}\n"));
        shop.apply();
        shop
    }

    fn text(&self) -> String {
        read(&self.repo.join("hiveform.toml"))
    }

    #[track_caller]
    fn edit(&self, from: &str, to: &str) {
        assert!(self.text().contains(from), "{}", self.text());
        write(&self.repo.join("hiveform.toml"), &self.text().replace(from, to));
    }

    fn as_agent(&self, branch: &str, words: &[&str]) -> Run {
        self.hiveform_in(&self.worktree(branch), words)
    }

    /// Writes the branch's name into a file, lands that, and archives the workspace.
    #[track_caller]
    pub fn land(&self, branch: &str, file: &str) {
        self.commit(&self.worktree(branch), file, &format!("{branch}\n"));
        self.as_agent(branch, &["done", "--summary", &format!("Wrote {file}.")]).exits(0);
        self.hiveform(APPLY).says("landed on main");
        self.settle();
    }

    /// Applies until no action is left.
    #[track_caller]
    fn settle(&self) {
        for _ in 0..5 {
            if self.plan()["actions"].as_array().unwrap().is_empty() {
                return;
            }
            self.hiveform(APPLY);
        }
        panic!("it still plans {:?}", self.outline());
    }

    fn origin(&self) -> PathBuf {
        self.root.join("origin.git")
    }

    /// The files that the remote's base has gained.
    pub fn files(&self) -> Vec<String> {
        let files = self.git(&self.origin(), &["ls-tree", "--name-only", "main"]);
        let gained = files.lines().filter(|it| ![".gitignore", "README.md"].contains(it));
        gained.map(Into::into).collect()
    }

    /// A file of the branch that keeps an earlier attempt.
    #[track_caller]
    pub fn kept(&self, branch: &str, file: &str) -> String {
        let pattern = format!("earlier/{branch}-*");
        let name = self.git(&self.repo, &["branch", "--format=%(refname)", "--list", &pattern]);
        self.git(&self.repo, &["show", &format!("{name}:{file}")])
    }

    pub fn mail(&self, branch: &str) -> Vec<String> {
        self.mesh().bodies(&self.id(branch))
    }

    /// The same manifest in a new clone, which has no ledger.
    fn in_fresh_clone(&self, words: &[&str]) -> Run {
        let folder = tempfile::tempdir_in(&self.root).unwrap().keep();
        self.git(&folder, &["clone", "-q", self.origin().to_str().unwrap(), "."]);
        write(&folder.join("hiveform.toml"), &self.text());
        self.hiveform_in(&folder, words)
    }
}
