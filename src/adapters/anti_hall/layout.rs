//! Where each file lives. Files named by an id share their folder with every other project.

use std::env;
use std::path::{Path, PathBuf};

use reconcilers::names::{RepoKey, WorkspaceId};
use wildmatch::WildMatch;

const ROOT: &str = ".anti-hall/devswarm";

/// The paths of one project's files in the mesh store.
#[derive(Debug, Clone)]
pub struct Layout {
    home: PathBuf,
    root: PathBuf,
    key: RepoKey,
}

impl Layout {
    pub fn new(home: &Path, key: &RepoKey) -> Self {
        Self { home: home.to_owned(), root: home.join(ROOT), key: key.clone() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn database(&self) -> PathBuf {
        self.in_store("devswarm.db")
    }

    pub fn write_ahead_log(&self) -> PathBuf {
        self.in_store("devswarm.db-wal")
    }

    pub fn write_ahead_index(&self) -> PathBuf {
        self.in_store("devswarm.db-shm")
    }

    pub fn journal(&self) -> PathBuf {
        self.in_store("journal")
    }

    /// The marker file that names the store's backend.
    pub fn backend(&self) -> PathBuf {
        self.in_store("BACKEND")
    }

    pub fn summary_cache(&self) -> PathBuf {
        self.in_store("hiveform-tally.json")
    }

    pub fn pruning(&self) -> PathBuf {
        self.in_store("hiveform-pruning.json")
    }

    /// Pruned bodies, by month.
    pub fn archive(&self) -> PathBuf {
        self.root.join(format!("archive/{}", self.key))
    }

    pub fn retention_state(&self) -> PathBuf {
        self.root.join("retention-state.json")
    }

    pub fn retention_lock(&self) -> PathBuf {
        self.root.join("locks/retention.lock")
    }

    /// Where an id's reaped mail is saved.
    pub fn reaped(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("reaped/{id}.ndjson"))
    }

    /// A file for each id that was merged into another.
    pub fn redirects(&self) -> IdFolder {
        IdFolder(self.root.join("retired"))
    }

    pub fn summary(&self) -> PathBuf {
        self.root.join(format!("summaries/{}.json", self.key))
    }

    pub fn descriptors(&self) -> IdFolder {
        IdFolder::descriptors(&self.home)
    }

    /// The archive markers, one for each archived id.
    pub fn markers(&self) -> IdFolder {
        IdFolder(self.root.join("archived"))
    }

    /// A file for each archive that has begun and not finished.
    pub fn intents(&self) -> IdFolder {
        IdFolder(self.root.join("recovery-intent"))
    }

    /// Counts of store rows read, from before the `reader_cursors` table.
    pub fn cursors(&self) -> IdFolder {
        IdFolder(self.root.join("cursors"))
    }

    pub fn title(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("names/{id}.json"))
    }

    pub fn heartbeats(&self) -> IdFolder {
        IdFolder::heartbeats(&self.home)
    }

    pub fn heartbeat(&self, id: &WorkspaceId) -> PathBuf {
        self.heartbeats().file(id)
    }

    pub fn inbox(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("inbox/{id}.ndjson"))
    }

    pub fn inbox_cursor(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("cursors/{id}.cursor"))
    }

    pub fn id_lock(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("locks/{id}.lock"))
    }

    pub fn receipts(&self, id: &WorkspaceId) -> IdFolder {
        IdFolder(self.root.join(format!("read-receipts/{id}")))
    }

    pub fn tick(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("wake-tick/{id}.json"))
    }

    pub fn watcher_lock(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("locks/wake-watch-{id}.lock"))
    }

    /// The list of children that the Primary's stop gate overlooks.
    pub fn ignored(&self) -> PathBuf {
        self.root.join("ignore.json")
    }

    pub fn archive_ignore(&self, id: &WorkspaceId) -> PathBuf {
        self.root.join(format!("archive-ignore/{id}.json"))
    }

    pub fn lock(&self, name: &str) -> PathBuf {
        self.root.join(format!("locks/{name}.lock"))
    }

    pub fn ingest_heartbeat(&self) -> PathBuf {
        self.heartbeats().named(&format!("ingest-{}", self.key))
    }

    /// The folder of the write-ahead logs for the app's queue.
    pub fn wals(&self) -> PathBuf {
        self.root.join("wal")
    }

    /// The folder of one log's spill files.
    pub fn spills(&self, wal: &str) -> PathBuf {
        self.root.join("wal-spill").join(wal)
    }

    pub fn claude_sessions(&self) -> IdFolder {
        IdFolder(self.claude_projects().with_file_name("sessions"))
    }

    pub fn verdict(&self, id: &WorkspaceId) -> PathBuf {
        IdFolder::verdicts(&self.home).file(id)
    }

    /// Held by anti-hall's supervisor while it sweeps every project.
    pub fn sweep_lock(&self) -> PathBuf {
        self.root.join("locks/sweep.lock")
    }

    pub fn sender_aliases(&self) -> PathBuf {
        self.root.join("sender-aliases.json")
    }

    pub fn auto_archived(&self) -> PathBuf {
        self.root.join("auto-archived.json")
    }

    pub fn auto_archive_log(&self) -> PathBuf {
        self.home.join(".anti-hall/logs/devswarm-auto-archive.ndjson")
    }

    pub fn settings(&self) -> PathBuf {
        self.home.join(".anti-hall/settings.json")
    }

    pub fn claude_projects(&self) -> PathBuf {
        let moved = env::var_os("CLAUDE_CONFIG_DIR").filter(|folder| !folder.is_empty());
        moved.map_or_else(|| self.home.join(".claude"), PathBuf::from).join("projects")
    }

    fn in_store(&self, name: &str) -> PathBuf {
        self.root.join(format!("store/{}/{name}", self.key))
    }
}

/// A folder of `<id>.json` files.
pub struct IdFolder(pub PathBuf);

impl IdFolder {
    pub fn descriptors(home: &Path) -> Self {
        Self(home.join(ROOT).join("workspaces"))
    }

    pub fn heartbeats(home: &Path) -> Self {
        Self(home.join(ROOT).join("heartbeats"))
    }

    pub fn verdicts(home: &Path) -> Self {
        Self(home.join(ROOT).join("liveness"))
    }

    pub fn file(&self, id: &WorkspaceId) -> PathBuf {
        self.named(id.as_str())
    }

    pub fn named(&self, stem: &str) -> PathBuf {
        let mut path =
            PathBuf::with_capacity(self.0.as_os_str().len() + stem.len() + "/.json".len());
        path.extend([self.0.as_path(), Path::new(stem)]);
        path.as_mut_os_string().push(".json");
        path
    }
}

/// Whether the path, which may hold wildcards, names an inbox, a store or a store's journal.
pub fn is_mail(home: &Path, path: &Path) -> bool {
    let Ok(inner) = path.strip_prefix(home.join(ROOT)) else { return false };
    let parts: Vec<_> = inner.iter().filter_map(|part| part.to_str()).collect();
    let names = |pattern: &str, name: &str| WildMatch::new(pattern).matches(name);
    let is_in_store = |parts: &[&str]| match parts {
        [journal, file] => {
            names(journal, "journal") && (file.ends_with(".ndjson") || file.ends_with('*'))
        }
        [file] => {
            let database = ["", "-wal", "-shm", "-journal"].map(|end| format!("devswarm.db{end}"));
            *file == "journal" || database.iter().any(|name| names(file, name))
        }
        _ => false,
    };
    match parts[..] {
        ["inbox", ..] | ["store"] => true,
        ["store", ref rest @ ..] => is_in_store(rest) || is_in_store(&rest[1..]),
        [folder, file] => names(folder, "inbox") && file.ends_with(".ndjson"),
        _ => false,
    }
}
