//! The mesh store as a whole: all of its rows, its archive, and filling it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::Value as Sql;
use serde_json::Value;

use super::Rig;
use super::mesh::Mesh;

pub const DAY: i64 = 86_400_000;

pub fn days_ago(days: i64) -> i64 {
    Timestamp::now().as_millisecond() - days * DAY
}

impl Rig {
    /// A project with the workspace `api`, and its id. The manifest gets `more` afterwards.
    pub fn with_store(more: &str) -> (Self, Mesh, String) {
        let rig = Self::new();
        rig.declare_api("");
        rig.apply();
        rig.declare_api(more);
        let mesh = rig.mesh();
        let id = rig.id("api");
        (rig, mesh, id)
    }

    pub fn declare_api(&self, more: &str) {
        self.manifest(&format!("{more}\n[workspaces.api]\nstate = \"active\"\n"));
    }

    /// The lines of every archive file, as the system's own gzip reads them.
    pub fn archived_lines(&self) -> Vec<Value> {
        let files = self.mesh().archive_files();
        let text = self.run(self.command("gzip", &self.root).arg("-dc").args(&files));
        let text = if files.is_empty() { String::new() } else { text.exits(0).stdout };
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Mesh {
    pub fn store_file(&self, name: &str) -> PathBuf {
        self.folder.join("store").join(&self.key).join(name)
    }

    pub fn month_file(&self, month: &str) -> PathBuf {
        self.folder.join(format!("archive/{}/{month}.ndjson.gz", self.key))
    }

    pub fn archive_files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.join("archive").join(&self.key));
        let paths = entries.into_iter().flatten().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "gz")).collect()
    }

    /// Adds `count` direct messages, whose bodies are `#<seq> ` and `bytes` random hex digits.
    pub fn fill(&self, to: &str, count: u32, at: i64, bytes: u32) {
        let insert = "
            WITH RECURSIVE last(seq) AS (SELECT coalesce(max(seq), 0) FROM messages),
              n(seq) AS (SELECT seq + 1 FROM last UNION ALL SELECT seq + 1 FROM n LIMIT ?2)
            INSERT INTO messages (workspace_id, ts, hash, body, sender, recipient, mtype, urgency,
                                  is_heartbeat, needs_reply, seq)
            SELECT ?1, ?3, 'mesh:' || seq, '#' || seq || ' ' || substr(hex(randomblob(?4)), 1, ?4),
                   'lead', ?1, 'direct', 'normal', 0, 0, seq FROM n";
        self.db.execute(insert, (to, count, at, bytes)).unwrap();
    }

    /// Fills a partition with mail that is all read.
    pub fn fill_read(&self, to: &str, count: u32, at: i64, bytes: u32) {
        self.fill(to, count, at, bytes);
        self.read_all(to);
    }

    pub fn rows(&self, query: &str) -> Vec<Vec<Sql>> {
        let mut query = self.db.prepare(query).unwrap();
        let columns = query.column_count();
        let rows = query.query_map([], |row| (0..columns).map(|column| row.get(column)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    }

    pub fn all_bodies(&self) -> BTreeMap<i64, Option<String>> {
        let mut query = self.db.prepare("SELECT id, body FROM messages").unwrap();
        query.query_map([], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
    }

    /// The rows that have no body.
    pub fn pruned(&self) -> Vec<i64> {
        self.all_bodies()
            .into_iter()
            .filter_map(|(id, body)| body.is_none().then_some(id))
            .collect()
    }
}
