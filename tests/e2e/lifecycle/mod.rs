//! The rest of a workspace's life: finishing, retiring, deleting, and coming back.

mod approval;
mod delete;
mod finish;
mod gates;
mod in_app;
mod merge;
mod promises;
mod states;
mod trash;
mod undo;

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Command;

use rusqlite::Connection;

use crate::rig::{App, Rig, Run, read, write};

/// A workspace is finished as soon as it is done and merged.
const RULES: &str = "archive.idle = '0s'\ngates.required = ['done']\n";
const ARCHIVE: &str = "workspace.api:archive";
const DELETE: &str = "workspace.api:delete";

/// A project with one open workspace, `api`.
struct Shop {
    rig: Rig,
    api: PathBuf,
    rules: String,
    _app: Option<App>,
}

impl Deref for Shop {
    type Target = Rig;
    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Shop {
    fn new() -> Self {
        Self::with(RULES)
    }

    fn with(rules: &str) -> Self {
        let rig = Rig::new();
        let _app = in_app::IN_APP.get().then(|| rig.install_app("2.5.7"));
        let shop = Self { api: rig.worktree("api"), _app, rig, rules: rules.into() };
        shop.declare("");
        shop.apply();
        shop
    }

    /// `api` has a commit and an ignored file, and is declared absent.
    fn doomed() -> Self {
        let shop = Self::new();
        shop.work();
        write(&shop.api.join(".env"), "SECRET=1\n");
        shop.declare("state = 'absent'");
        shop
    }

    /// Rewrites the manifest with these keys for `api`, and any tables after them.
    fn declare(&self, keys: &str) {
        self.manifest(&format!("{}\n[workspaces.api]\n{keys}\n", self.rules));
    }

    /// Runs a script in `api`, with the Primary in `$P`.
    #[track_caller]
    fn sh(&self, script: &str) {
        self.run(self.command("sh", &self.api).args(["-ec", script]).env("P", &self.repo)).exits(0);
    }

    fn work(&self) -> String {
        self.commit(&self.api, "api.txt", "one\n")
    }

    fn done(&self) {
        self.set_gates("api", &["done"]);
    }

    /// Squashes a branch into main and pushes it, and returns the commit.
    fn squash(&self, branch: &str) -> String {
        self.sh(&format!("cd $P; git merge --squash {branch}; git commit -m Squash; git push"));
        self.git(&self.repo, &["rev-parse", "HEAD"])
    }

    fn finish(&self) {
        self.work();
        self.done();
        self.squash("api");
    }

    #[track_caller]
    fn plans(&self, outline: &[&str]) {
        assert_eq!(self.outline(), outline, "\n{}", self.hiveform(&["plan"]));
    }

    #[track_caller]
    fn plan_says(&self, text: &str) -> Run {
        self.hiveform(&["plan"]).says(text)
    }

    fn confirm(&self) -> Run {
        self.hiveform(&["apply", "--confirm"])
    }

    fn undo(&self) -> Run {
        self.hiveform(&["undo", "--confirm"])
    }

    /// Runs the command at a terminal, and kills it at a step.
    #[track_caller]
    fn kill_at(&self, point: &str, command: &mut Command) {
        let run = self.run_at_terminal(command.env("HIVEFORM_CRASH_AT", point));
        assert_eq!(run.code, None, "{point} was not reached\n{run}");
        command.env_remove("HIVEFORM_CRASH_AT");
    }

    /// Whether `api` is open, which its row, its descriptor and its marker must agree on.
    #[track_caller]
    fn is_open(&self) -> bool {
        let mesh = self.mesh();
        let id = self.id("api");
        let open = mesh.registered().contains(&id);
        assert_eq!((mesh.descriptor(&id).exists(), mesh.marker(&id).exists()), (open, !open));
        assert!(!mesh.folder.join(format!("recovery-intent/{id}.json")).exists());
        open
    }

    /// What `doomed` made is all there.
    #[track_caller]
    fn assert_intact(&self) {
        assert_eq!(read(&self.api.join(".env")), "SECRET=1\n");
        assert_eq!(read(&self.api.join("api.txt")), "one\n");
        assert_eq!(self.git(&self.api, &["status", "--porcelain", "--branch"]), "## api");
    }

    fn state_folder(&self) -> PathBuf {
        self.home.join(".local/state/hiveform").join(self.mesh().key)
    }

    /// Changes hiveform's own records, to make time pass.
    fn backdate(&self, update: &str) {
        let db = Connection::open(self.state_folder().join("state.db")).unwrap();
        assert_ne!(db.execute(update, ["\"2026-01-01T00:00:00Z\""]).unwrap(), 0);
    }

    /// The worktrees in the usual trash folder.
    fn trashed(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.state_folder().join("trash")).into_iter().flatten();
        let paths = entries.map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().contains(".files")).collect()
    }
}
