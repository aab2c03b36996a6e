//! A lived-in project of any size, with a mesh store as anti-hall leaves one.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use reconcilers::names::sha256_hex;
use rusqlite::{Connection, params};
use serde_json::json;

use crate::measure::is_installed;
use crate::rig::{App, REPOSITORY, Rig, add_row, input, write};

#[derive(Clone, Copy)]
pub struct Size {
    pub workspaces: usize,
    pub files: usize,
    pub messages: usize,
    /// These are merged, pushed, gated and fully read. The others have three unread messages.
    pub finished: usize,
}

pub const USUAL: Size = Size { workspaces: 30, files: 2000, messages: 50_000, finished: 5 };

const PEERS: [&str; 5] = ["wt", "tofu", "mergetrain", "clash", "sqlite3"];
const DAY: i64 = 86_400_000;
const BROADCAST: &str = "*mesh-broadcast*";
const WORDS: [&str; 16] = [
    "api", "build", "cache", "deploy", "error", "fixture", "gate", "hook", "index", "merge",
    "parser", "queue", "review", "schema", "test", "unit",
];
const TABLES: &str = "
    PRAGMA journal_mode = OFF;
    PRAGMA synchronous = OFF;
    PRAGMA cache_size = -100000;
    CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id TEXT NOT NULL, ts INTEGER NOT NULL,
        hash TEXT UNIQUE, body TEXT, sender TEXT, recipient TEXT, mtype TEXT, urgency TEXT, is_heartbeat INTEGER,
        needs_reply INTEGER, seq INTEGER);
    CREATE TABLE registry (id TEXT PRIMARY KEY, worktree_path TEXT, session_id TEXT, inbox_path TEXT,
        cursor_path TEXT, nudge_command TEXT, updated_at INTEGER, write_seq INTEGER);
    CREATE TABLE cursors (workspace_id TEXT PRIMARY KEY, value INTEGER NOT NULL, updated_at INTEGER);
    CREATE TABLE broadcast_cursors (workspace_id TEXT PRIMARY KEY, value INTEGER NOT NULL, updated_at INTEGER);
    CREATE TABLE gates (id INTEGER PRIMARY KEY AUTOINCREMENT, workspace_id TEXT NOT NULL, gate_name TEXT NOT NULL,
        value INTEGER NOT NULL, set_at INTEGER, set_by TEXT);
    BEGIN";
const INDEX: &str = "CREATE INDEX idx_messages_needs_reply ON messages (workspace_id, needs_reply)";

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
        Self::named(size, |n| format!("w{n}"))
    }

    /// Its ids are UUIDs in place of `w<n>`, so that it can move into the app.
    pub fn with_uuids(size: Size) -> Self {
        Self::named(size, |n| format!("{n:08}-7425-40de-944b-000000000000"))
    }

    fn named(size: Size, id: fn(usize) -> String) -> Self {
        let rig = repository(size.files);
        let key = format!("shop-{}", &sha256_hex(rig.repo.join(".git").to_str().unwrap())[..6]);
        let swarm = Self {
            ids: (0..size.workspaces).map(id).collect(),
            database: rig.home.join(format!(".anti-hall/devswarm/store/{key}/devswarm.db")),
            quiet_since: jiff::Timestamp::now().as_millisecond() - 2 * DAY,
            key,
            rig,
        };
        let db = thread::scope(|scope| {
            scope.spawn(|| swarm.add_worktrees(size.finished));
            swarm.fill_store(size)
        });
        swarm.ids[..size.finished].iter().for_each(|id| swarm.set_gates(&db, id));
        db.execute_batch("COMMIT; PRAGMA journal_mode = WAL").unwrap();
        swarm.rig.manifest(&swarm.workspace_tables());
        // Or the first command to sync a file would wait for all of this.
        rustix::fs::sync();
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
        let stamped = format!("devswarm-done@{head}");
        let plain = "devswarm-cli";
        for (gate, by) in [("done", &*stamped), ("merged", plain), ("tests_passed", plain)] {
            db.execute(
                "INSERT INTO gates VALUES (NULL, ?, ?, 1, ?, ?)",
                (id, gate, self.quiet_since, by),
            )
            .unwrap();
        }
    }

    /// Has a stand-in for DevSwarm take over every workspace.
    pub fn move_into_app(&self) -> App {
        let app = self.rig.install_app("2.5.7");
        for id in &self.ids {
            let branch = format!("feat/{id}");
            add_row(&app.db, REPOSITORY, &branch, "main", &self.worktree(id));
            app.set(&branch, &format!("id = '{id}'"));
        }
        app
    }

    /// Archives the first `count` workspaces.
    pub fn archive(&self, count: usize, app: Option<&App>) {
        let mesh = self.rig.mesh();
        mesh.db.execute_batch("PRAGMA synchronous = OFF").unwrap();
        for id in &self.ids[..count] {
            mesh.archive(id, 1);
            app.inspect(|app| app.archive(&format!("feat/{id}")));
        }
    }

    fn git_reading(&self, args: &[&str], text: String) {
        let rig = &self.rig;
        rig.run(rig.command("git", &rig.repo).args(args).stdin(input(text))).exits(0);
    }

    /// Each branch gets one commit, and the reflog of one that was made in its worktree.
    fn add_worktrees(&self, finished: usize) {
        let each = |line: &dyn Fn(&str) -> String| self.ids.iter().map(|id| line(id)).collect();
        let commit = |id: &str| {
            format!(
                "commit refs/made/{id}\n{}from refs/heads/main\n{}",
                commit_header(&format!("Write {id}.txt")),
                work_of(id)
            )
        };
        self.git_reading(&["fast-import", "--quiet"], each(&commit));
        let update = |why, lines| self.git_reading(&["update-ref", "--stdin", "-m", why], lines);
        update(
            "branch: Created from HEAD",
            each(&|id| format!("create refs/heads/feat/{id} main\n")),
        );
        let advance = |id: &str| {
            format!("update refs/heads/feat/{id} refs/made/{id}\ndelete refs/made/{id}\n")
        };
        update("commit: Write", each(&advance));
        thread::scope(|scope| {
            for some in self.ids.chunks(self.ids.len().div_ceil(4).max(1)) {
                scope.spawn(|| some.iter().for_each(|id| self.check_out(id)));
            }
        });
        let merge = |id: &String| {
            let header = commit_header(&format!("Merge branch 'feat/{id}'"));
            format!("commit refs/made/main\n{header}merge refs/heads/feat/{id}\n{}", work_of(id))
        };
        let merges: String = self.ids[..finished].iter().map(merge).collect();
        let stream = format!("reset refs/made/main\nfrom refs/heads/main\n{merges}");
        self.git_reading(&["fast-import", "--quiet"], stream);
        let rig = &self.rig;
        rig.git(&rig.repo, &["merge", "-q", "--ff-only", "refs/made/main"]);
        rig.git(&rig.repo, &["update-ref", "-d", "refs/made/main"]);
        rig.git(&rig.repo, &["push", "-q"]);
        settle_index(&rig.repo.join(".git"));
    }

    /// As gitrepository-layout(5) has it. `git worktree add` would read every other worktree first.
    fn check_out(&self, id: &str) {
        let tree = self.worktree(id);
        let admin = self.rig.repo.join(".git/worktrees").join(id);
        write(&admin.join("HEAD"), &format!("ref: refs/heads/feat/{id}\n"));
        write(&admin.join("commondir"), "../..\n");
        write(&admin.join("gitdir"), &format!("{}/.git\n", tree.display()));
        write(&tree.join(".git"), &format!("gitdir: {}\n", admin.display()));
        self.rig.git(&tree, &["reset", "-q", "--hard"]);
        settle_index(&admin);
    }

    /// Leaves its transaction open.
    fn fill_store(&self, size: Size) -> Connection {
        fs::create_dir_all(self.database.with_file_name("")).unwrap();
        let db = Connection::open(&self.database).unwrap();
        db.execute_batch(TABLES).unwrap();
        let primary = mesh_id(&self.rig.repo);
        self.register(&db, &primary, &self.rig.repo);
        self.ids.iter().for_each(|id| self.register(&db, id, &self.worktree(id)));
        self.chatter(&db, size.messages);
        db.execute_batch(INDEX).unwrap();
        self.read_mail(&db, &primary, 0);
        for (n, id) in self.ids.iter().enumerate() {
            self.read_mail(&db, id, if n < size.finished { 0 } else { 3 });
        }
        db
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
        let children: Vec<_> =
            self.ids.iter().map(|id| (id, mesh_id(&self.worktree(id)))).collect();
        for seq in 1..=count as i64 {
            let (id, by_path) = random.choice(&children).unwrap();
            let (to, from, is_heartbeat) = match random.u8(..100) {
                ..30 => (BROADCAST, *id, true),
                30..35 => (BROADCAST, by_path, false),
                35..60 => (&*primary, by_path, false),
                _ => (id.as_str(), &primary, false),
            };
            let length = if is_heartbeat { 20 } else { random.usize(10..190) };
            let words: Vec<_> = (0..length).map(|_| random.choice(WORDS).unwrap()).collect();
            let body = format!("#{seq} {}", words.join(" "));
            let at = self.quiet_since - 120 * DAY * (count as i64 - seq) / count as i64;
            let (recipient, kind) =
                if to == BROADCAST { (None, "broadcast") } else { (Some(to), "direct") };
            let hash = format!("mesh:{}", sha256_hex(&body));
            let urgency = if is_heartbeat { "low" } else { "normal" };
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
}

/// git rereads every file that is as new as the index, which no lived-in worktree has.
pub fn settle_index(git_dir: &Path) {
    let index = fs::File::open(git_dir.join("index")).unwrap();
    index.set_modified(SystemTime::now() + Duration::from_secs(1)).unwrap();
}

/// For `git fast-import`, as is [`work_of`].
fn commit_header(message: &str) -> String {
    format!("committer Dev <dev@example.com> 1767225600 +0000\ndata <<END\n{message}\nEND\n")
}

fn work_of(id: &str) -> String {
    format!("M 644 inline {id}.txt\ndata <<END\nthe work of {id}\nEND\n")
}

/// A pushed repository with this many files, in which the installed peers can run.
pub fn repository(files: usize) -> Rig {
    let rig = Rig::new();
    for peer in PEERS.into_iter().filter(|peer| is_installed(peer)) {
        assert!(rig.uses(peer));
    }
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
