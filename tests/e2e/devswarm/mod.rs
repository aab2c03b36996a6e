//! The DevSwarm provider, against the stand-in for `hivecontrol`.

mod anti_hall;
mod changes;
mod database;
mod ingest;
mod leaving;
mod pull;
mod registry;
mod setup;
mod supervised;
mod verbs;

use std::ops::Deref;
use std::path::PathBuf;

use serde_json::Value;

use crate::rig::{App, Rig, Run};

/// A project that the app knows.
struct Swarm {
    rig: Rig,
    app: App,
}

impl Deref for Swarm {
    type Target = Rig;
    fn deref(&self) -> &Rig {
        &self.rig
    }
}

impl Swarm {
    fn new(version: &str) -> Self {
        let rig = Rig::new();
        let swarm = Self { app: rig.install_app(version), rig };
        swarm.manifest("");
        swarm
    }

    /// With one open workspace, `api`, that hiveform has made.
    fn with_api(version: &str) -> Self {
        let swarm = Self::new(version);
        swarm.declare("");
        swarm.apply();
        swarm.app.take_calls();
        swarm
    }

    fn declare(&self, keys: &str) {
        let rules = "archive.idle = '0s'\ngates.required = ['done']";
        self.manifest(&format!("{rules}\n[workspaces.api]\n{keys}\n"));
    }

    fn finish_api(&self) {
        self.commit(&self.worktree("api"), "api.txt", "one\n");
        self.set_gates("api", &["done"]);
        self.git(&self.repo, &["merge", "-q", "api"]);
        self.git(&self.repo, &["push", "-q"]);
    }

    /// An agent's verb, run in `api`.
    #[track_caller]
    fn in_api(&self, words: &[&str], code: i32) -> Value {
        self.hiveform_in(&self.worktree("api"), words).exits(code).json()
    }

    fn file(&self, path: &str) -> PathBuf {
        self.home.join(".anti-hall/devswarm").join(path)
    }

    fn confirm(&self) -> Run {
        self.hiveform(&["apply", "--confirm"])
    }

    #[track_caller]
    fn plans(&self, outline: &[&str]) -> Run {
        let shown = self.hiveform(&["plan"]);
        assert_eq!(self.outline(), outline, "\n{shown}");
        shown
    }

    /// The calls since the last look that start with `workspace VERB`, less those words.
    fn calls_of(&self, verb: &str) -> Vec<String> {
        let commands = self.app.take_commands();
        let start = format!("workspace {verb} ");
        commands.iter().filter_map(|line| Some(line.strip_prefix(&start)?.to_owned())).collect()
    }
}
