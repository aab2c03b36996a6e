//! A stand-in for DevSwarm's `hivecontrol`, with a real database and real worktrees. A shim runs
//! the test binary again as this program. It plays what is on record of each release, and the
//! faults that a test has switched on.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, exit};
use std::{env, thread, time::Duration};

use rusqlite::{Connection, OptionalExtension, params};
use serde_json::{Value, json};

use super::app::{REPOSITORY, add_row, worktree_folder};
use super::read;

/// Names the folder that holds `database`, `version`, `calls` and one file for each fault.
pub const FOLDER: &str = "HIVECONTROL_STAND_IN";

#[test]
#[ignore = "the entry point of the stand-in"]
fn stand_in() {
    play_if_asked();
}

/// The test harness keeps stdout for itself, so the shim passes the real one as descriptor 3.
pub fn play_if_asked() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else { return };
    let words: Vec<_> = env::args().skip_while(|word| word != "--").skip(1).collect();
    let is_identity = |(name, _): &(String, String)| name.starts_with("DEVSWARM_");
    let identity: Value = env::vars().filter(is_identity).collect();
    let call = json!({"words": words, "folder": env::current_dir().unwrap(), "identity": identity});
    append(&folder.join("calls"), &call.to_string());

    let db = Connection::open(read(&folder.join("database"))).unwrap();
    db.execute_batch("PRAGMA synchronous = OFF").unwrap();
    let stand_in = StandIn { version: read(&folder.join("version")), folder, db };
    match stand_in.answer(&words.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(answer) => append(Path::new("/dev/fd/3"), &answer),
        Err((code, said)) => {
            eprintln!("\x1b[31m{said}\x1b[0m");
            exit(code)
        }
    }
    exit(0)
}

fn append(path: &Path, line: &str) {
    let mut file = File::options().create(true).append(true).open(path).unwrap();
    file.write_all(format!("{line}\n").as_bytes()).unwrap();
}

type Answer = Result<String, (i32, String)>;

fn fail<T>(said: &str) -> Result<T, (i32, String)> {
    Err((1, said.into()))
}

fn git(folder: &Path, words: &[&str]) -> Answer {
    let output = Command::new("git").current_dir(folder).args(words).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { fail(&text(output.stderr)) }
}

/// An option swallows the next word, whatever it is.
fn option<'a>(words: &[&'a str], name: &str) -> Option<&'a str> {
    words.chunks(2).find(|pair| pair[0] == name)?.get(1).copied()
}

struct StandIn {
    folder: PathBuf,
    version: String,
    db: Connection,
}

impl StandIn {
    fn plays(&self, fault: &str) -> bool {
        self.folder.join(fault).exists()
    }

    fn wait_while(&self, fault: &str) {
        while self.plays(fault) {
            thread::sleep(Duration::from_millis(5));
        }
    }

    fn since(&self, version: &str) -> bool {
        self.version.as_str() >= version
    }

    fn answer(&self, words: &[&str]) -> Answer {
        let retires = self.since("2.5.3") && !self.plays("no-retiring");
        match words {
            ["--version"] if !self.since("2.5.7") => Ok(self.version.clone()),
            ["--version"] => {
                Ok(format!("{0}\nDevSwarm app {0} (matches hivecontrol)", self.version))
            }
            ["workspace", "--help"] => Ok(format!(
                "Commands:\n  create <branch>  Make one; archive or delete it later\n{}",
                if retires { "  archive [id]  Archive it\n  delete [id]  Delete it" } else { "" }
            )),
            _ if self.plays("closed") => fail("Error: DevSwarm is not running"),
            ["health"] => Ok("{}".into()),
            ["workspace", "list", "all"] => self.list(),
            ["workspace", "create", branch, options @ ..] => self.create(branch, options),
            ["workspace", "update-title", "-b", branch, title] if !title.starts_with('-') => {
                let first = "(SELECT min(rowid) FROM builders WHERE branchName = ?1)";
                self.set(&format!("label = ?2 WHERE rowid = {first}"), branch, title)
            }
            ["workspace", "update-base", "-w", id, "-s", source, "-y"] => {
                self.set("sourceBranch = ?2 WHERE id = ?1", id, source)
            }
            ["workspace", "archive", target @ ..] if retires => self.archive(target),
            ["workspace", "delete", target @ ..] if retires => self.delete(target),
            ["workspace", "message-count"] => {
                let extra = usize::from(self.plays("overcounts"));
                Ok(json!({"count": self.mail("SELECT body FROM queue WHERE at = ?").len() + extra})
                    .to_string())
            }
            ["workspace", "monitor", "-i", _, "-t", _] if self.since("2.5.7") => Ok(String::new()),
            ["workspace", "read-messages"] if self.since("2.5.7") => {
                Ok(json!({"messages": self.mail("SELECT body FROM queue WHERE at = ?")})
                    .to_string())
            }
            ["workspace", "read-messages"] => self.consume(),
            ["workspace", "monitor", "-i", _, "-t", _] => {
                append(&self.folder.join("monitoring"), "");
                while self.plays("long-poll")
                    && self.mail("SELECT body FROM queue WHERE at = ?").is_empty()
                {
                    thread::sleep(Duration::from_millis(10));
                }
                self.consume()
            }
            ["workspace", "check-merge"] => Ok(r#"{"isMergeable":true}"#.into()),
            ["workspace", "merge-into-source", ..] if self.plays("no-effect") => Ok("{}".into()),
            ["workspace", "merge-into-source", ..] => {
                let branch = git(Path::new("."), &["branch", "--show-current"])?;
                git(&self.primary(), &["merge", branch.trim()])
            }
            _ => fail("error: unknown command"),
        }
    }

    /// The queue of the working directory.
    fn mail(&self, sql: &str) -> Vec<Value> {
        let mut query = self.db.prepare(sql).unwrap();
        let here = env::current_dir().unwrap();
        query.query_map([here.to_str()], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    /// The messages are gone from the queue before they are printed.
    fn consume(&self) -> Answer {
        let taken = self.mail("DELETE FROM queue WHERE at = ? RETURNING body");
        let text = json!(taken).to_string();
        if taken.is_empty() {
            return Ok(String::new());
        }
        let wait_while = |fault| {
            while self.plays(fault) {
                append(&self.folder.join("waiting"), "");
                thread::sleep(Duration::from_millis(10));
            }
        };
        wait_while("slow-to-print");
        let cut = if self.plays("garbles") { 2 } else { 0 };
        append(Path::new("/dev/fd/3"), &text[..text.len() - cut]);
        wait_while("hangs-after-printing");
        if self.plays("late-failure") { fail("Request timed out") } else { Ok(String::new()) }
    }

    fn set(&self, change: &str, which: &str, value: &str) -> Answer {
        if !self.plays("no-effect") {
            self.db.execute(&format!("UPDATE builders SET {change}"), [which, value]).unwrap();
        }
        Ok(r#"{"success":true}"#.into())
    }

    fn text(&self, query: &str, key: &str) -> Option<String> {
        self.db.query_row(query, [key], |row| row.get(0)).optional().unwrap()
    }

    fn primary(&self) -> PathBuf {
        self.text("SELECT path FROM repositories WHERE id = ?", REPOSITORY).unwrap().into()
    }

    /// With no target, or an empty one, a verb hits the caller's own workspace.
    fn target(&self, target: &[&str]) -> Answer {
        let named = target.first().filter(|name| !name.is_empty()).map(|name| name.to_string());
        let name = named.or(env::var("DEVSWARM_BUILDER_ID").ok()).unwrap_or_default();
        let find = "SELECT id FROM builders WHERE builderType = 'standard'
                    AND (id = ?1 OR branchName = ?1) ORDER BY isHidden";
        self.text(find, &name).map_or(fail("Workspace not found"), Ok)
    }

    /// Every repository's rows, the archived ones too.
    fn list(&self) -> Answer {
        if self.plays("listing") {
            return Ok(read(&self.folder.join("listing")));
        }
        self.wait_while("slow-listing");
        let state = "'isArchived', json(iif(isHidden AND NOT isActive, 'true', 'false')),";
        let query = format!(
            "SELECT json_group_array(json_object('id', id, 'branch', branchName, {}
                'repositoryId', repositoryId, 'worktreePath', worktreePath)) FROM builders",
            if self.since("2.5.7") { state } else { "" }
        );
        Ok(self.db.query_row(&query, [], |row| row.get(0)).unwrap())
    }

    /// Forks the local source however stale it is, and starts an agent on the prompt.
    fn create(&self, branch: &str, options: &[&str]) -> Answer {
        if self.plays("signed-out") {
            return Err((4, r#"{"success":false,"code":"SIGN_IN_REQUIRED"}"#.into()));
        }
        let primary = self.primary();
        let home = env::home_dir().unwrap();
        let mut path = worktree_folder(&home, branch);
        while path.exists() {
            path.as_mut_os_string().push("-again");
        }
        let at = path.to_str().unwrap();
        let source = option(options, "-s").unwrap_or("main");
        let holder = "SELECT id FROM builders WHERE branchName = ? AND NOT isHidden";
        if self.text(holder, branch).is_some() {
            return fail("A worktree for this branch already exists");
        }
        match git(&primary, &["rev-parse", "--verify", &format!("refs/heads/{branch}")]) {
            Ok(_) => git(&primary, &["worktree", "add", "--force", at, branch])?,
            Err(_) => git(
                &primary,
                &["worktree", "add", "-b", branch, at, &format!("refs/heads/{source}")],
            )?,
        };
        if self.plays("half-create") {
            return fail("Request timed out");
        }
        let id = add_row(&self.db, REPOSITORY, branch, source, &path);
        if let Some(title) = option(options, "-t").filter(|_| !self.plays("drops-title")) {
            self.set("label = ?2 WHERE id = ?1", &id, title)?;
        }
        if self.since("2.5.7") {
            let caller = env::var("DEVSWARM_BUILDER_ID").unwrap_or_default();
            self.set("parentBuilderId = ?2 WHERE id = ?1", &id, &caller)?;
        }
        let config = fs::read_to_string(primary.join(".devswarm/config.json"));
        let config: Value = serde_json::from_str(config.as_deref().unwrap_or("{}")).unwrap();
        for file in config["worktreeInclude"].as_array().into_iter().flatten() {
            file.as_str().map(|file| fs::copy(primary.join(file), path.join(file)));
        }
        if let (Some(agent), Some(prompt)) = (option(options, "-a"), option(options, "-p")) {
            append(&home.join("agents"), &format!("{branch} {agent} {prompt}"));
        }
        match () {
            () if self.plays("late-failure") => fail("Request timed out"),
            () if self.plays("submodule") => Ok("fatal: 'vendor' already exists\n{}".into()),
            () => Ok("{}".into()),
        }
    }

    fn archive(&self, target: &[&str]) -> Answer {
        let id = self.target(target)?;
        if fs::remove_file(self.folder.join("unconfirmed-terminal")).is_ok() {
            return fail("Could not confirm terminal shutdown");
        }
        if self.plays("archives-by-branch") && target == [&id] {
            return Ok(r#"{"archived":false}"#.into());
        }
        self.set("isActive = 0, isHidden = ?2 WHERE id = ?1", &id, "1")?;
        self.wait_while("slow-archive");
        Ok(r#"{"archived":true,"alreadyArchived":false}"#.into())
    }

    /// Takes the ignored files along, and leaves the branch.
    fn delete(&self, target: &[&str]) -> Answer {
        let id = self.target(target)?;
        let archived = "SELECT worktreePath FROM builders WHERE id = ? AND NOT isActive";
        let path = self.text(archived, &id).map_or(fail("The workspace is active"), Ok)?;
        if self.plays("slow-delete") {
            append(&self.folder.join("deleting"), &id);
            self.wait_while("slow-delete");
        }
        if !self.plays("no-effect") {
            git(&self.primary(), &["worktree", "remove", &path])?;
            self.db.execute("DELETE FROM builders WHERE id = ?", params![id]).unwrap();
        }
        Ok("{}".into())
    }
}
