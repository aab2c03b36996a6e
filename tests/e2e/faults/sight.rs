//! The world as the harness sees it for itself, through git, SQLite and the files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, Row};
use serde_json::Value;
use walkdir::WalkDir;

use super::manifest::{BRANCHES, Branch};
use super::world::{OTHERS_FILES, World};

pub struct Sight {
    pub workspaces: BTreeMap<Branch, Seen>,
    /// None while there is no SQLite store that can be read.
    pub messages: Option<Vec<Message>>,
}

#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub id: Option<String>,
    pub has_worktree: bool,
    pub standing: Standing,
    /// Whether the app has it open, and its title there.
    pub in_app: Option<(bool, String)>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Standing {
    #[default]
    Unregistered,
    Open,
    Archived,
    /// Its row, its descriptor and its marker disagree.
    Torn,
}

pub struct Message {
    pub body: Option<String>,
    pub is_read: bool,
}

const MESSAGES: &str = "
    SELECT body, row_number() OVER (PARTITION BY workspace_id ORDER BY id) <= coalesce(
        (SELECT value FROM reader_cursors
         WHERE partition = workspace_id AND ns = 'store' AND reader = '#floor'), 0)
    FROM messages";
const BUILDERS: &str = "SELECT branchName, isActive, label FROM builders ORDER BY isActive";

impl Sight {
    pub fn with_worktree(&self) -> Vec<Branch> {
        self.workspaces.iter().filter(|(_, seen)| seen.has_worktree).map(|it| *it.0).collect()
    }
}

impl World<'_> {
    pub fn sight(&self) -> Sight {
        let store = self.store();
        let on_roster = rows(&store, "SELECT id FROM registry", |row| row.get(0));
        let on_roster = BTreeSet::<String>::from_iter(on_roster.unwrap_or_default());
        let builder = |row: &Row| Ok((row.get(0)?, (row.get(1)?, row.get(2)?)));
        let builders = self.app.as_ref().and_then(|app| rows(&app.database, BUILDERS, builder));
        let builders = BTreeMap::<String, _>::from_iter(builders.unwrap_or_default());
        let [open, archived] = ["workspaces", "archived"].map(|folder| self.descriptors(folder));
        let see = |branch| {
            let worktree = self.worktree(branch);
            let open = open.get(&worktree);
            let archived = archived.get(&worktree);
            let id = open.or(archived).cloned();
            let standing = match id.as_ref().map(|id| on_roster.contains(id)) {
                None => Standing::Unregistered,
                Some(true) if open.is_some() && open != archived => Standing::Open,
                Some(false) if open.is_none() => Standing::Archived,
                Some(_) => Standing::Torn,
            };
            let has_worktree = worktree.join(".git").exists();
            (branch, Seen { id, has_worktree, standing, in_app: builders.get(branch).cloned() })
        };
        let message = |row: &Row| Ok(Message { body: row.get(0)?, is_read: row.get(1)? });
        let workspaces = BRANCHES.map(see).into();
        Sight { workspaces, messages: rows(&store, MESSAGES, message) }
    }

    /// Ids by their worktree.
    fn descriptors(&self, folder: &str) -> BTreeMap<PathBuf, String> {
        let read = |path: PathBuf| {
            let descriptor: Value = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
            Some((descriptor["worktreePath"].as_str()?.into(), descriptor["id"].as_str()?.into()))
        };
        files(&self.mesh_file(folder), ".json").filter_map(read).collect()
    }

    /// Where things stand, as lines that two runs of one command must agree on.
    pub fn outcome(&self) -> BTreeSet<String> {
        let sight = self.sight();
        let mut lines = BTreeSet::new();
        for (branch, Seen { standing, in_app, .. }) in &sight.workspaces {
            lines.insert(format!("{branch} is {standing:?}, and in the app {in_app:?}"));
            let furniture = [".git", "README.md", ".env", "build/ready", ".hiveform-copying"];
            let names = self.memory.files.keys().map(String::as_str).chain(furniture);
            let held = names.filter(|name| self.worktree(branch).join(name).exists());
            lines.extend(held.map(|name| format!("{branch} has {name}")));
        }
        let pruned = sight.messages.iter().flatten().filter(|it| it.body.is_none());
        lines.insert(format!("{} bodies are pruned", pruned.count()));
        lines.extend(self.landed().lines().map(|file| format!("main has {file}")));
        let home = &self.rig.home;
        let repo = &self.rig.repo;
        let settings = OTHERS_FILES.map(|(file, _)| home.join(file)).into_iter();
        let settings = settings.chain([repo.join(".devswarm/config.json")]);
        let units = files(&home.join("Library/LaunchAgents"), ".plist");
        for path in settings.chain(units).chain(files(&home.join("launchd"), "")) {
            let text = fs::read_to_string(&path).ok().map(in_key_order);
            lines.insert(format!("{}: {text:?}", path.display()));
        }
        // Whether an agent runs is asked of promise 6 alone, and the rest turn on time or the machine.
        let varies = [
            "launch_in_doubt",
            "agent_exited",
            "agent_silent",
            "sweep_overdue",
            "scheduler_down",
            "store:update",
        ];
        let varies =
            [&varies[..], self.memory.has_committing_check.then_some("check_failed").as_slice()]
                .concat();
        let outline = self.rig.outline().into_iter();
        let outline = outline.filter(|line| !varies.iter().any(|code| line.ends_with(code)));
        // Whether the pause before a restart is over depends on the moment of asking.
        let outline = outline.map(|line| line.replace(" waiting restarting", ":start"));
        lines.extend(outline.map(|line| format!("plan: {}", self.without_ids(&sight, line))));
        lines
    }

    /// The app's ids are random.
    fn without_ids(&self, sight: &Sight, line: String) -> String {
        let ids =
            sight.workspaces.iter().filter_map(|(branch, it)| Some((branch, it.id.as_ref()?)));
        ids.fold(line, |line, (branch, id)| line.replace(id, branch))
    }

    /// The files of the remote's main.
    pub fn landed(&self) -> String {
        self.rig.git(&self.rig.root.join("origin.git"), &["ls-tree", "--name-only", "main"])
    }

    pub fn tip(&self, branch: Branch) -> String {
        let name = format!("refs/heads/{branch}");
        self.rig.git(&self.rig.repo, &["for-each-ref", "--format=%(objectname)", &name])
    }
}

/// The order in which keys were added to a JSON file is of no account.
fn in_key_order(text: String) -> String {
    serde_json::from_str(&text).map_or(text, |mut json: Value| {
        json.sort_all_objects();
        json.to_string()
    })
}

/// It only reads, so that it mends nothing that a crash left for hiveform to find.
pub fn rows<T>(
    database: &Path,
    query: &str,
    read: impl Fn(&Row) -> rusqlite::Result<T>,
) -> Option<Vec<T>> {
    let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY).ok()?;
    db.prepare(query).ok()?.query_map([], read).ok()?.collect::<Result<_, _>>().ok()
}

/// The files under a folder whose paths end so.
pub fn files(folder: &Path, ending: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).into_iter().flatten();
    let ending = ending.to_owned();
    let paths = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path());
    paths.filter(move |path| path.to_string_lossy().ends_with(&ending))
}
