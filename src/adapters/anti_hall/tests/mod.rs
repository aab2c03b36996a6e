//! The store on real files and real SQLite.

mod lifecycle;
mod reading;
mod summary;

use std::fs;
use std::path::{Path, PathBuf};

use reconcilers::facts::{Activity, Membership};
use reconcilers::names::{GateName, WorkspaceId};
use rusqlite::Connection;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::presence::activity;
use super::registry::members;
use super::{Store, UnreadMail, Urgency, Writer, writer};
use crate::adapters::project::{Project, mesh_id};
use crate::sys::files::{Durability, list, read_json, real_path, write_atomic};

fn id(text: &str) -> WorkspaceId {
    text.parse().unwrap()
}

fn store_at(home: &Path, key: &str) -> Store {
    let top = tempfile::tempdir().unwrap();
    put(&top.path().join(".git/HEAD"), "ref: refs/heads/main");
    let mut project = Project::containing(top.path()).unwrap();
    project.key = key.parse().unwrap();
    Store::new(home, &project)
}

fn put(path: &Path, text: impl ToString) {
    write_atomic(path, text.to_string(), Durability::Unsynced).unwrap();
}

struct Rig {
    home: PathBuf,
    store: Store,
    _folder: TempDir,
}

impl Rig {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = real_path(folder.path());
        Self { store: store_at(&home, "shop-1"), home, _folder: folder }
    }

    /// A store with these ids registered, each at the worktree of its name.
    fn with(names: &[&str]) -> (Self, Writer) {
        let rig = Self::new();
        let writer = rig.writer();
        for name in names {
            fs::create_dir(rig.home.join(name)).unwrap();
            writer.register(&id(name), &rig.home.join(name)).unwrap();
        }
        (rig, writer)
    }

    fn writer(&self) -> Writer {
        writer::writer(&self.store, vec![GateName::done()]).unwrap()
    }

    fn put(&self, file: &str, text: impl ToString) {
        put(&self.home.join(".anti-hall/devswarm").join(file), text);
    }

    /// Writes as another program would.
    fn sql(&self, script: &str) {
        let path = self.store.layout.database();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        Connection::open(path).unwrap().execute_batch(script).unwrap();
    }

    fn roster(&self) -> String {
        let members = members::members(&self.store).unwrap().into_iter().map(|member| match member
            .membership
        {
            Membership::Open => member.id.to_string(),
            Membership::Archived { .. } => format!("({})", member.id),
        });
        members.collect::<Vec<_>>().join(" ")
    }

    fn activity(&self, name: &str) -> Activity {
        activity::activity(
            &self.store,
            &[(&self.home.join(name), &[id(name)])],
            reconcilers::facts::Mailboxes::All,
        )
        .unwrap()
        .remove(0)
    }

    fn summary(&self) -> Value {
        self.writer().refresh_summary().unwrap();
        read_json(&self.store.layout.summary()).unwrap().unwrap()
    }
}
