//! A lived-in project of any size, with a mesh store as anti-hall leaves one.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use reconcilers::names::sha256_hex;
use rusqlite::{Connection, params};
use serde_json::json;

use crate::rig::{Rig, write};

#[derive(Clone, Copy)]
pub struct Size {
    pub workspaces: usize,
    pub files: usize,
    pub messages: usize,
    /// These are merged, pushed, gated and fully read. The others have three unread messages.
    pub finished: usize,
}

pub const USUAL: Size = Size { workspaces: 30, files: 2000, messages: 50_000, finished: 5 };

const DAY: i64 = 86_400_000;
const BROADCAST: &str = "*mesh-broadcast*";
const WORDS: [&str; 16] = [
    "api", "build", "cache", "deploy", "error", "fixture", "gate", "hook", "index", "merge",
    "parser", "queue", "review", "schema", "test", "unit",
];
const TABLES: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA cache_size = -100000;
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id TEXT NOT NULL, ts INTEGER NOT NULL,
        hash TEXT UNIQUE, body TEXT, sender TEXT, recipient TEXT, mtype TEXT, urgency TEXT, is_heartbeat INTEGER,
        needs_reply INTEGER, seq INTEGER);
    CREATE INDEX idx_messages_needs_reply ON messages (workspace_id, needs_reply);
    CREATE TABLE registry (id TEXT PRIMARY KEY, worktree_path TEXT, session_id TEXT, inbox_path TEXT,
        cursor_path TEXT, nudge_command TEXT, updated_at INTEGER, write_seq INTEGER);
    CREATE TABLE cursors (workspace_id TEXT PRIMARY KEY, value INTEGER NOT NULL, updated_at INTEGER);
    CREATE TABLE broadcast_cursors (workspace_id TEXT PRIMARY KEY, value INTEGER NOT NULL, updated_at INTEGER);
    CREATE TABLE gates (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id TEXT NOT NULL, gate_name TEXT NOT NULL,
        value INTEGER NOT NULL, set_at INTEGER, set_by TEXT);
    BEGIN";

/// Workspace `n` has the id `w<n>` and the branch `feat/w<n>`, and the manifest declares them all.
pub struct Swarm {
    pub rig: Rig,
    pub ids: Vec<String>,
    pub database: PathBuf,
    key: String,
    /// Two days ago, when the last message was sent. They span the 120 days before that.
    quiet_since: i64,
}

impl Swarm {
    pub fn new(size: Size) -> Self {
        let rig = repository(size.files);
        let key = format!("shop-{}", &sha256_hex(rig.repo.join(".git").to_str().unwrap())[..6]);
        let swarm = Self {
            ids: (0..size.workspaces).map(|n| format!("w{n}")).collect(),
            database: rig.home.join(format!(".anti-hall/devswarm/store/{key}/devswarm.db")),
            quiet_since: jiff::Timestamp::now().as_millisecond() - 2 * DAY,
            key,
            rig,
        };
        fs::create_dir_all(swarm.database.with_file_name("")).unwrap();
        let db = Connection::open(&swarm.database).unwrap();
        db.execute_batch(TABLES).unwrap();
        swarm.add_workspaces(&db);
        swarm.chatter(&db, size.messages);
        swarm.read_mail(&db, &mesh_id(&swarm.rig.repo), 0);
        for (n, id) in swarm.ids.iter().enumerate() {
            swarm.read_mail(&db, id, if n < size.finished { 0 } else { 3 });
        }
        for id in &swarm.ids[..size.finished] {
            swarm.rig.git(
                &swarm.rig.repo,
                &["merge", "-q", "--no-ff", "--no-edit", &format!("feat/{id}")],
            );
            swarm.set_gates(&db, id);
        }
        db.execute_batch("COMMIT").unwrap();
        swarm.rig.git(&swarm.rig.repo, &["push", "-q"]);
        swarm.rig.manifest(&swarm.workspace_tables());
        swarm.settle_indexes();
        swarm
    }

    pub fn worktree(&self, id: &str) -> PathBuf {
        self.rig.root.join("trees").join(id)
    }

    pub fn workspace_tables(&self) -> String {
        self.ids.iter().map(|id| format!("[workspaces.\"feat/{id}\"]\n")).collect()
    }

    pub fn set_gates(&self, db: &Connection, id: &str) {
        let head = self.rig.git(&self.worktree(id), &["rev-parse", "HEAD"]);
        let (stamped, plain) = (format!("devswarm-done@{head}"), "devswarm-cli");
        for (gate, by) in [("done", &*stamped), ("merged", plain), ("tests_passed", plain)] {
            db.execute(
                "INSERT INTO gates VALUES (NULL, ?, ?, 1, ?, ?)",
                (id, gate, self.quiet_since, by),
            )
            .unwrap();
        }
    }

    fn add_workspaces(&self, db: &Connection) {
        let rig = &self.rig;
        self.register(db, &mesh_id(&rig.repo), &rig.repo);
        for id in &self.ids {
            let tree = self.worktree(id);
            rig.git(
                &rig.repo,
                &["worktree", "add", "-q", "-b", &format!("feat/{id}"), tree.to_str().unwrap()],
            );
            rig.commit(&tree, &format!("{id}.txt"), &format!("the work of {id}\n"));
            self.register(db, id, &tree);
        }
    }

    fn register(&self, db: &Connection, id: &str, tree: &Path) {
        let session = format!("session-{id}");
        let descriptor = json!({
            "id": id, "worktreePath": tree, "sessionId": session, "repoKey": self.key, "ownerKey": self.key,
        });
        write(
            &self.rig.home.join(format!(".anti-hall/devswarm/workspaces/{id}.json")),
            &descriptor.to_string(),
        );
        let insert = "INSERT INTO registry VALUES (?, ?, ?, NULL, NULL, NULL, ?, 1)";
        db.execute(insert, (id, tree.to_str(), session, self.quiet_since)).unwrap();
    }

    /// 30% heartbeats, 5% broadcasts, 25% to the Primary and 40% from it.
    fn chatter(&self, db: &Connection, count: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let primary = mesh_id(&self.rig.repo);
        let mut insert = db
            .prepare("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?)")
            .unwrap();
        for seq in 1..=count as i64 {
            let id = random.choice(&self.ids).unwrap();
            let (to, from, is_heartbeat) = match random.u8(..100) {
                ..30 => (BROADCAST, id.clone(), true),
                30..35 => (BROADCAST, mesh_id(&self.worktree(id)), false),
                35..60 => (&*primary, mesh_id(&self.worktree(id)), false),
                _ => (&**id, primary.clone(), false),
            };
            let length = if is_heartbeat { 20 } else { random.usize(10..190) };
            let words: Vec<_> = (0..length).map(|_| random.choice(WORDS).unwrap()).collect();
            let body = format!("#{seq} {}", words.join(" "));
            let at = self.quiet_since - 120 * DAY * (count as i64 - seq) / count as i64;
            let (recipient, kind) =
                if to == BROADCAST { (None, "broadcast") } else { (Some(to), "direct") };
            let (hash, urgency) = (
                format!("mesh:{}", sha256_hex(&body)),
                if is_heartbeat { "low" } else { "normal" },
            );
            insert
                .execute(params![
                    to,
                    at,
                    hash,
                    body,
                    from,
                    recipient,
                    kind,
                    urgency,
                    is_heartbeat,
                    seq
                ])
                .unwrap();
        }
    }

    fn read_mail(&self, db: &Connection, id: &str, leave: i64) {
        let direct = "INSERT INTO cursors SELECT ?1, max(0, count(*) - ?2), 0 FROM messages WHERE workspace_id = ?1
                      RETURNING value";
        let position: i64 = db.query_row(direct, (id, leave), |row| row.get(0)).unwrap();
        db.execute(
            "INSERT INTO broadcast_cursors SELECT ?, coalesce(max(id), 0), 0 FROM messages",
            [id],
        )
        .unwrap();
        write(
            &self.rig.home.join(format!(".anti-hall/devswarm/cursors/{id}.json")),
            &position.to_string(),
        );
    }

    /// git rereads every file that is as new as the index, which no lived-in worktree has.
    fn settle_indexes(&self) {
        sleep(Duration::from_millis(1100));
        for tree in self.ids.iter().map(|id| self.worktree(id)).chain([self.rig.repo.clone()]) {
            self.rig.git(&tree, &["update-index", "--refresh", "--force-write-index"]);
        }
    }
}

/// A pushed repository with this many files.
pub fn repository(files: usize) -> Rig {
    let rig = Rig::new();
    for n in 0..files {
        write(
            &rig.repo.join(format!("src/m{}/f{n}.txt", n / 40)),
            &format!("file {n}\n").repeat(20),
        );
    }
    rig.commit(&rig.repo, "NOTES.md", "notes\n");
    rig.git(&rig.repo, &["push", "-q"]);
    rig
}

fn mesh_id(worktree: &Path) -> String {
    format!("primary-{}", &sha256_hex(worktree.to_str().unwrap())[..8])
}
