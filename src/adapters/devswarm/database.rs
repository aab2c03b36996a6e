//! The app's database, read while the app writes it. It also holds credentials, messages and
//! prompts, so SQLite itself is told to refuse every column that is not listed here.

use std::collections::{BTreeSet, HashMap};
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use reconcilers::facts::{App, Builder, BuilderState, Fact, PullRequest, Unknown};
use rusqlite::Connection;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};

use crate::adapters::project::Project;
use crate::sys::files::{exists, real_path};
use crate::sys::sqlite::open_read_only;

struct Table {
    name: &'static str,
    columns: &'static [&'static str],
}

const REPOSITORIES: Table = Table { name: "repositories", columns: &["id", "path"] };
#[rustfmt::skip]
const BUILDERS: Table = Table { name: "builders", columns: &[
    "id", "repositoryId", "branchName", "sourceBranch", "worktreePath", "builderType", "isActive",
    "isHidden", "label", "pullRequestId", "createdAt", "lastSelectedAt", "archivedAt",
    "parentBuilderId",
] };
const PULL_REQUESTS: Table = Table {
    name: "pull_requests",
    columns: &["id", "repositoryId", "branchName", "number", "state", "url", "createdAt"],
};
const TERMINALS: Table =
    Table { name: "builder_terminals", columns: &["builderId", "isActive", "panelStatus"] };

/// The columns without which a row cannot be matched to a worktree.
const ESSENTIAL: [&str; 5] = ["id", "isActive", "repositoryId", "branchName", "worktreePath"];

/// None if there is no app, or it does not know this repository.
pub fn read(home: &Path, project: &Project) -> Result<Option<App>> {
    let Some(path) = locate(home) else { return Ok(None) };
    if path == usual_place(home) && !exists(&path)? {
        return Ok(None);
    }
    let read = || {
        let mut db = open_read_only(&path)?;
        db.authorizer(Some(authorize))?;
        let snapshot = db.transaction()?;
        Reader { db: &snapshot, lacking: BTreeSet::new() }.app(project)
    };
    read().map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))
}

/// The path of the app's database. None if its variable is set to `off`.
pub fn locate(home: &Path) -> Option<PathBuf> {
    match env::var("ANTIHALL_DEVSWARM_APP_DB").unwrap_or_default().trim() {
        "" => Some(usual_place(home)),
        off if off.eq_ignore_ascii_case("off") => None,
        path => Some(path.into()),
    }
}

fn usual_place(home: &Path) -> PathBuf {
    let base = match env::var_os("XDG_CONFIG_HOME") {
        _ if cfg!(target_os = "macos") => home.join("Library/Application Support"),
        Some(base) if !base.is_empty() => base.into(),
        _ => home.join(".config"),
    };
    base.join("DevSwarm/devswarm.db")
}

fn authorize(request: AuthContext) -> Authorization {
    let is_allowed = match request.action {
        AuthAction::Select | AuthAction::Transaction { .. } => true,
        AuthAction::Pragma { pragma_name, .. } => pragma_name == "table_info",
        AuthAction::Read { table_name, column_name } => {
            [REPOSITORIES, BUILDERS, PULL_REQUESTS, TERMINALS]
                .iter()
                .any(|table| table.name == table_name && table.columns.contains(&column_name))
        }
        _ => false,
    };
    if is_allowed { Authorization::Allow } else { Authorization::Deny }
}

/// Every value as text, in the order of the table's columns.
struct Row(&'static Table, Vec<Option<String>>);

impl Row {
    /// None for a value that is NULL or empty, or whose column is missing.
    fn get(&self, column: &str) -> Option<&str> {
        let index = self.0.columns.iter().position(|name| *name == column);
        self.1[index.expect("the column is listed")].as_deref().filter(|text| !text.is_empty())
    }

    fn is(&self, column: &str, value: &str) -> bool {
        self.get(column).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    fn path(&self, column: &str) -> Option<PathBuf> {
        self.get(column).map(|path| real_path(Path::new(path)))
    }

    /// The epoch stands for never.
    fn time(&self, column: &str) -> Fact<Option<Timestamp>> {
        let time = self.get(column).map(str::parse).transpose();
        let time = time.map_err(|_| Unknown(format!("the app's {column} is not a time")))?;
        Ok(time.filter(|time| *time != Timestamp::UNIX_EPOCH))
    }
}

struct Reader<'a> {
    db: &'a Connection,
    lacking: BTreeSet<String>,
}

impl Reader<'_> {
    /// Oldest first. A missing table has no rows, and a missing column reads as NULL.
    fn rows(&mut self, table: &'static Table) -> Result<Vec<Row>> {
        let mut present = BTreeSet::<String>::new();
        self.db.pragma(None, "table_info", table.name, |row| {
            row.get("name").map(|name| _ = present.insert(name))
        })?;
        let mut values = Vec::new();
        let mut any = false;
        for column in table.columns {
            if present.contains(*column) {
                values.push(format!("CAST({column} AS TEXT)"));
                any = true;
            } else {
                values.push("NULL".into());
                self.lacking.insert(format!("{}.{column}", table.name));
            }
        }
        if !any {
            return Ok(Vec::new());
        }
        let is_dated = table.columns.contains(&"createdAt") && present.contains("createdAt");
        let order = if is_dated { "ORDER BY createdAt" } else { "" };
        let select = format!("SELECT {} FROM {} {order}", values.join(", "), table.name);
        let mut query = self.db.prepare(&select)?;
        let rows = query.query_map([], |row| {
            let values = (0..table.columns.len()).map(|index| row.get(index));
            Ok(Row(table, values.collect::<rusqlite::Result<_>>()?))
        })?;
        Ok(rows.collect::<rusqlite::Result<_>>()?)
    }

    fn has(&self, column: &str) -> Fact<()> {
        match self.lacking.contains(&format!("builders.{column}")) {
            true => Err(Unknown(format!("the app has no column builders.{column}"))),
            false => Ok(()),
        }
    }

    fn app(mut self, project: &Project) -> Result<Option<App>> {
        let rows = self.rows(&BUILDERS)?;
        if let Some(Unknown(cause)) = ESSENTIAL.iter().find_map(|column| self.has(column).err()) {
            bail!("{cause}");
        }
        let common_dir = &project.common_dir;
        let main = common_dir.parent().filter(|_| common_dir.ends_with(".git"));
        let main = main.unwrap_or(common_dir);
        let Some(repository) = self.repository(&rows, main, &project.top)? else { return Ok(None) };
        let is_own = |row: &&Row| row.get("repositoryId") == Some(&repository);
        let requests = self.rows(&PULL_REQUESTS)?;
        let terminals = self.rows(&TERMINALS)?;
        let requests = Requests::of(requests.iter().filter(is_own));
        let mut open_terminals = HashMap::<_, Vec<_>>::new();
        for row in terminals.iter().filter(|row| row.is("isActive", "1")) {
            open_terminals.entry(row.get("builderId")).or_default().push(row);
        }
        let mut primary = None;
        let mut builders = Vec::new();
        for row in rows.iter().filter(is_own) {
            let terminals = open_terminals.remove(&row.get("id")).unwrap_or_default();
            let builder = self.builder(row, &requests, &terminals)?;
            if row.is("builderType", "primary") || builder.path == main {
                primary = Some(builder.id);
            } else {
                builders.push(builder);
            }
        }
        Ok(Some(App { repository, primary, builders, lacking: self.lacking }))
    }

    fn repository(&mut self, builders: &[Row], main: &Path, here: &Path) -> Result<Option<String>> {
        let mut found = self.rows(&REPOSITORIES)?;
        found.retain(|row| row.path("path").is_some_and(|path| path == main));
        ensure!(found.len() < 2, "the app has {} repositories at {}", found.len(), main.display());
        let at = |folder: &Path| {
            builders.iter().find(|row| row.path("worktreePath").is_some_and(|path| path == folder))
        };
        let by_worktree = || at(main).or_else(|| at(here))?.get("repositoryId");
        Ok(found.first().and_then(|row| row.get("id")).or_else(by_worktree).map(str::to_owned))
    }

    fn builder(&self, row: &Row, requests: &Requests, terminals: &[&Row]) -> Result<Builder> {
        let id = row.get("id").unwrap_or_default();
        let state = match (row.get("isActive"), row.get("isHidden")) {
            (Some("1"), _) => BuilderState::Open,
            (Some("0"), Some("1")) => BuilderState::Archived,
            (Some("0"), Some("0") | None) => BuilderState::Closed,
            _ => bail!("the state of the workspace {id} is of an unknown form"),
        };
        let branch = |column| row.get(column).and_then(|name| name.parse().ok());
        let is_resumable = |row: &&&Row| row.is("panelStatus", "resumable");
        Ok(Builder {
            id: id.parse()?,
            branch: branch("branchName"),
            source: branch("sourceBranch"),
            path: row.path("worktreePath").with_context(|| format!("{id} has no worktreePath"))?,
            state,
            label: self.has("label").map(|()| row.get("label").map(str::to_owned)),
            selected_at: self.has("lastSelectedAt").and_then(|()| row.time("lastSelectedAt")),
            archived_at: row.time("archivedAt").unwrap_or_default(),
            parent: row.get("parentBuilderId").and_then(|id| id.parse().ok()),
            pull_request: requests.of_builder(row),
            open_terminals: terminals.len(),
            resumable_terminals: terminals.iter().filter(is_resumable).count(),
        })
    }
}

/// One repository's pull requests. Each branch maps to its newest.
struct Requests<'a> {
    by_id: HashMap<&'a str, &'a Row>,
    by_branch: HashMap<&'a str, &'a Row>,
}

impl<'a> Requests<'a> {
    fn of(rows: impl Iterator<Item = &'a Row> + Clone) -> Self {
        let by = |column| rows.clone().filter_map(|row| Some((row.get(column)?, row))).collect();
        Self { by_id: by("id"), by_branch: by("branchName") }
    }

    fn of_builder(&self, builder: &Row) -> Option<PullRequest> {
        let linked = builder.get("pullRequestId").and_then(|id| self.by_id.get(id));
        let row = linked.or_else(|| self.by_branch.get(builder.get("branchName")?))?;
        let text = |column| row.get(column).unwrap_or_default().to_owned();
        let number = text("number");
        let state = text("state").to_lowercase();
        let url = text("url");
        Some(PullRequest { number, state, url, linked: linked.is_some() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_refuses_whatever_is_not_listed() {
        let mut db = Connection::open_in_memory().unwrap();
        db.execute_batch(
            "CREATE TABLE builders (id); CREATE TABLE github_auth (id, token);
             CREATE TABLE builder_terminals (builderId, initialPrompt);
             CREATE TABLE workspace_messages (message)",
        )
        .unwrap();
        db.authorizer(Some(authorize)).unwrap();
        db.prepare("SELECT id FROM builders").unwrap();
        for query in [
            "SELECT id FROM github_auth",
            "SELECT * FROM builder_terminals",
            "SELECT builderId FROM builder_terminals WHERE initialPrompt > 'a'",
            "SELECT message FROM workspace_messages",
            "DELETE FROM builders",
        ] {
            assert!(db.prepare(query).is_err(), "{query}");
        }
    }
}
