//! The project's mesh store, written directly as anti-hall would write it. An apply makes it.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, params};
use serde_json::Value;

use super::{LONG_AGO, Rig, read, write};

pub struct Mesh {
    /// `~/.anti-hall/devswarm`.
    pub folder: PathBuf,
    pub key: String,
    pub db: Connection,
}

impl Rig {
    pub fn mesh(&self) -> Mesh {
        let folder = self.home.join(".anti-hall/devswarm");
        let store = fs::read_dir(folder.join("store")).unwrap().next().unwrap().unwrap();
        let db = Connection::open(store.path().join("devswarm.db")).unwrap();
        Mesh { folder, key: store.file_name().into_string().unwrap(), db }
    }

    /// The id of a branch's workspace, open or archived.
    #[track_caller]
    pub fn id(&self, branch: &str) -> String {
        let folder = self.home.join(".anti-hall/devswarm");
        let worktree = self.worktree(branch);
        let files = ["workspaces", "archived"].map(|name| fs::read_dir(folder.join(name)));
        let descriptors = files.into_iter().flatten().flatten().map(|file| file.unwrap().path());
        descriptors
            .map(|path| serde_json::from_str::<Value>(&read(&path)).unwrap())
            .find(|descriptor| descriptor["worktreePath"].as_str() == worktree.to_str())
            .map(|descriptor| descriptor["id"].as_str().unwrap().to_owned())
            .expect("the branch has a workspace")
    }

    /// Sets gates at the workspace's HEAD.
    #[track_caller]
    pub fn set_gates(&self, branch: &str, gates: &[&str]) {
        let head = self.git(&self.worktree(branch), &["rev-parse", "HEAD"]);
        let mesh = self.mesh();
        let id = self.id(branch);
        gates.iter().for_each(|gate| mesh.set_gate(&id, gate, Some(&head)));
    }
}

impl Mesh {
    /// The ids on the roster.
    pub fn registered(&self) -> Vec<String> {
        let mut query = self.db.prepare("SELECT id FROM registry ORDER BY id").unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    pub fn set_gate(&self, id: &str, gate: &str, commit: Option<&str>) {
        let by = commit.map_or("devswarm-cli".into(), |commit| format!("devswarm-done@{commit}"));
        let insert = "INSERT INTO gates (workspace_id, gate_name, value, set_at, set_by)
                      VALUES (?, ?, 1, ?, ?)";
        self.db.execute(insert, params![id, gate, long_ago().as_millisecond(), by]).unwrap();
    }

    /// Direct mail, so old that the recipient stays idle.
    pub fn send(&self, from: &str, to: &str, body: &str) {
        self.send_at(from, to, body, long_ago());
    }

    pub fn send_at(&self, from: &str, to: &str, body: &str, at: Timestamp) {
        let insert = "INSERT INTO messages (workspace_id, ts, hash, body, sender, recipient, mtype,
                                            urgency, is_heartbeat, needs_reply, seq)
                      VALUES (?1, ?2, 'mesh:' || lower(hex(randomblob(32))), ?3, ?4, ?1, 'direct',
                              'normal', 0, 0, (SELECT coalesce(max(seq), 0) + 1 FROM messages))";
        self.db.execute(insert, params![to, at.as_millisecond(), body, from]).unwrap();
    }

    /// A partition's mail, oldest first. A pruned body is empty.
    pub fn bodies(&self, id: &str) -> Vec<String> {
        let select = "SELECT coalesce(body, '') FROM messages WHERE workspace_id = ? ORDER BY id";
        let mut query = self.db.prepare(select).unwrap();
        query.query_map([id], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Moves the partition's floor: its first `rows` messages are read.
    pub fn set_position(&self, id: &str, rows: usize) {
        let put = "INSERT OR REPLACE INTO reader_cursors (partition, ns, reader, value, updated_at)
                   VALUES (?, 'store', '#floor', ?, ?)";
        self.db.execute(put, params![id, rows as i64, long_ago().as_millisecond()]).unwrap();
    }

    pub fn read_all(&self, id: &str) {
        self.set_position(id, self.bodies(id).len());
    }

    pub fn descriptor(&self, id: &str) -> PathBuf {
        self.folder.join(format!("workspaces/{id}.json"))
    }

    pub fn marker(&self, id: &str) -> PathBuf {
        self.folder.join(format!("archived/{id}.json"))
    }

    /// Archives the id, if it is open, and dates its marker.
    pub fn archive(&self, id: &str, days_ago: i64) {
        let descriptor = self.descriptor(id);
        let marker = self.marker(id);
        if descriptor.exists() {
            fs::create_dir_all(marker.parent().unwrap()).unwrap();
            fs::rename(descriptor, &marker).unwrap();
        }
        let mut record: Value = serde_json::from_str(&read(&marker)).unwrap();
        let at = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
        record["archivedAt"] = at.as_millisecond().into();
        write(&marker, &record.to_string());
        self.db.execute("DELETE FROM registry WHERE id = ?", [id]).unwrap();
    }
}

fn long_ago() -> Timestamp {
    LONG_AGO.parse().unwrap()
}
