//! A DevSwarm app that knows the rig's repository: its database, and the stand-in on the PATH.

use std::path::{Path, PathBuf};
use std::{env, fs};

use reconcilers::text::quoted;
use rusqlite::{Connection, Params, params};
use serde_json::Value;
use tempfile::TempDir;

use super::{LONG_AGO, Rig, hivecontrol, write};

pub const REPOSITORY: &str = "a1b2c3d4-0000-4000-8000-000000000001";
/// What the database holds wherever hiveform must never look.
pub const TOKEN: &str = "ghp_planted0token";

const TABLES: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
    CREATE TABLE repositories (id TEXT PRIMARY KEY, path TEXT, name TEXT);
    CREATE TABLE builders (id TEXT PRIMARY KEY, repositoryId TEXT, branchName TEXT,
        sourceBranch TEXT, worktreePath TEXT, builderType TEXT DEFAULT 'standard',
        isActive INTEGER DEFAULT 1, isHidden INTEGER DEFAULT 0, label TEXT, pullRequestId TEXT,
        createdAt TEXT, lastSelectedAt TEXT, lastAccessed TEXT);
    CREATE TABLE pull_requests (id TEXT PRIMARY KEY, repositoryId TEXT, branchName TEXT,
        number INTEGER, state TEXT, url TEXT, createdAt TEXT);
    CREATE TABLE builder_terminals (builderId TEXT, isActive INTEGER, panelStatus TEXT,
        initialPrompt TEXT);
    CREATE TABLE workspace_messages (toBranch TEXT, message TEXT);
    CREATE TABLE queue (at TEXT, body TEXT);
    CREATE TABLE github_auth (token TEXT);";
const SINCE_2_5_7: &str = "ALTER TABLE builders ADD archivedAt TEXT;
    ALTER TABLE builders ADD parentBuilderId TEXT; ALTER TABLE builders ADD notYetOnRecord TEXT";

/// Its connection stays open, as the app's does.
pub struct App {
    folder: TempDir,
    pub database: PathBuf,
    pub db: Connection,
}

pub fn worktree_folder(home: &Path, branch: &str) -> PathBuf {
    home.join(".devswarm/repos/1/9f3a2c1b").join(branch.replace('/', "-"))
}

pub fn add_row(
    db: &Connection,
    repository: &str,
    branch: &str,
    source: &str,
    path: &Path,
) -> String {
    let id = format!("{:08x}-7425-40de-944b-{:012x}", fastrand::u32(..), fastrand::u64(..1 << 48));
    let insert = "INSERT INTO builders (id, repositoryId, branchName, sourceBranch, worktreePath,
                  label, createdAt) VALUES (?1, ?2, ?3, ?4, ?5, ?3, ?6)";
    db.execute(insert, params![id, repository, branch, source, path.to_str(), LONG_AGO]).unwrap();
    id
}

impl Rig {
    pub fn app_database(&self) -> PathBuf {
        let base =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
        self.home.join(base).join("DevSwarm/devswarm.db")
    }

    pub fn install_app(&self, version: &str) -> App {
        let folder = tempfile::tempdir().unwrap();
        let database = self.app_database();
        fs::create_dir_all(database.with_file_name("")).unwrap();
        write(&folder.path().join("database"), database.to_str().unwrap());
        write(&folder.path().join("version"), version);
        let app = App { db: Connection::open(&database).unwrap(), folder, database };
        app.db.execute_batch(TABLES).unwrap();
        app.db.execute_batch(if version >= "2.5.7" { SINCE_2_5_7 } else { "" }).unwrap();
        app.sql("INSERT INTO repositories VALUES (?, ?, 'shop')", (REPOSITORY, self.repo.to_str()));
        add_row(&app.db, REPOSITORY, "main", "", &self.repo);
        app.set("main", "builderType = 'primary'");
        app.sql("INSERT INTO github_auth VALUES (?)", [TOKEN]);
        app.sql("INSERT INTO workspace_messages VALUES ('main', ?)", [TOKEN]);
        app.sql("INSERT INTO builder_terminals SELECT id, 1, 'new', ? FROM builders", [TOKEN]);
        let shim = format!(
            "{}={} exec {} --exact --ignored --nocapture rig::hivecontrol::stand_in -- \"$@\" 3>&1 >/dev/null",
            hivecontrol::FOLDER,
            quoted(app.folder.path().display()),
            quoted(env::current_exe().unwrap().display()),
        );
        self.program("hivecontrol", &shim);
        app
    }

    /// Has the stand-in for launchd hold a sound unit of anti-hall's supervisor, until this file goes.
    pub fn run_anti_halls_timer(&self) -> PathBuf {
        self.run_launch_agent("com.anti-hall.devswarm-supervisor")
    }

    /// The same for any label.
    pub fn run_launch_agent(&self, label: &str) -> PathBuf {
        let plist = "<key>ProgramArguments</key><array><string>/bin/sh</string></array>";
        write(&self.home.join(format!("Library/LaunchAgents/{label}.plist")), plist);
        let loaded = self.home.join("launchd/loaded").join(label);
        write(&loaded, "-\t0");
        loaded
    }

    /// A workspace that a person made in the app.
    pub fn create_in_app(&self, app: &App, branch: &str) -> String {
        let path = self.worktree(branch);
        self.git(&self.repo, &["worktree", "add", "-q", "-b", branch, path.to_str().unwrap()]);
        add_row(&app.db, REPOSITORY, branch, "main", &path)
    }
}

impl App {
    #[track_caller]
    pub fn sql(&self, change: &str, values: impl Params) {
        assert_ne!(self.db.execute(change, values).unwrap(), 0);
    }

    /// Changes the rows of a branch, as the app's window would.
    #[track_caller]
    pub fn set(&self, branch: &str, columns: &str) {
        self.sql(&format!("UPDATE builders SET {columns} WHERE branchName = ?"), [branch]);
    }

    pub fn archive(&self, branch: &str) {
        self.set(branch, "isActive = 0, isHidden = 1");
    }

    pub fn unarchive(&self, branch: &str) {
        self.set(branch, "isActive = 1, isHidden = 0");
    }

    /// A column of each row of a branch, oldest first.
    pub fn get(&self, branch: &str, column: &str) -> Vec<String> {
        let select = format!("SELECT CAST({column} AS TEXT) FROM builders WHERE branchName = ?");
        let mut query = self.db.prepare(&select).unwrap();
        query.query_map([branch], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// Queues a message for the workspace in `worktree`. Only the stand-in has this table.
    pub fn enqueue(&self, from: &str, worktree: &Path, text: &str) {
        let message = serde_json::json!({
            "fromBranch": from, "toBranch": "any", "message": text, "status": "unread",
            "createdAt": LONG_AGO,
        });
        self.sql("INSERT INTO queue VALUES (?, ?)", (worktree.to_str(), message));
    }

    pub fn queued(&self) -> i64 {
        self.db.query_row("SELECT count(*) FROM queue", [], |row| row.get(0)).unwrap()
    }

    /// The stand-in plays a fault for as long as this file is there.
    pub fn fault(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn play(&self, fault: &str) {
        write(&self.fault(fault), "");
    }

    pub fn mend(&self, fault: &str) {
        fs::remove_file(self.fault(fault)).unwrap();
    }

    /// The calls since the last look, each with its `words`, `folder` and `identity`.
    pub fn take_calls(&self) -> Vec<Value> {
        let log = self.folder.path().join("calls");
        let calls = fs::read_to_string(&log).unwrap_or_default();
        write(&log, "");
        calls.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The same calls as command lines.
    pub fn take_commands(&self) -> Vec<String> {
        let words = |mut call: Value| serde_json::from_value::<Vec<String>>(call["words"].take());
        self.take_calls().into_iter().map(|call| words(call).unwrap().join(" ")).collect()
    }
}
