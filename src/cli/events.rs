//! Following a project, for `watch` and `ui`. A file event only prompts a fresh observation.

use std::collections::BTreeMap;
use std::path::{self, Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use notify::event::ModifyKind;
use notify::{ErrorKind, Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};

use crate::adapters::devswarm;
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::sys::error;
use crate::sys::files::real_path;

/// A burst of events is over after this much quiet, and is cut short after `LONGEST_BURST`.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_BURST: Duration = Duration::from_secs(1);

/// Calls `look` now and after each event. It says how long to wait at most, or none to end this.
pub fn follow(chosen: Option<&Path>, mut look: impl FnMut() -> Option<Duration>) -> Result<()> {
    let site = Site::here()?;
    let primary = site.project.repository()?.primary;
    let manifest = path::absolute(manifest::locate(chosen, &primary))?;
    let (wake, woken) = mpsc::channel();

    loop {
        // Watching starts before looking, and anew each time, since folders come and go.
        let _watcher = watcher(sources(&site, &manifest), wake.clone())?;
        let Some(patience) = look() else { return Ok(()) };
        if woken.recv_timeout(patience).is_ok() {
            let began = Instant::now();
            while began.elapsed() < LONGEST_BURST && woken.recv_timeout(QUIET).is_ok() {}
        }
    }
}

/// The files and folders that a plan is made from, whether or not they are there.
fn sources(site: &Site, manifest: &Path) -> Vec<PathBuf> {
    let prompts = ManifestFile::read(manifest.to_owned()).map(|file| file.prompt_files());
    let git = ["HEAD", "config", "packed-refs", "refs", "reftable", "worktrees"];
    let paths = (prompts.into_iter().flatten().chain([manifest.to_owned()]))
        .chain(git.map(|name| site.project.common_dir.join(name)))
        .chain(site.store.sources())
        .chain(devswarm::database::locate(&site.home))
        .chain(site.state.sources())
        .chain([site.state.drift_file()]);
    // A symlink can be replaced, and so can what it points to.
    let link = |path: &Path| Some(real_path(path.parent()?).join(path.file_name()?));
    let mut paths: Vec<_> =
        paths.flat_map(|it| [link(&it), Some(real_path(&it))]).flatten().collect();
    paths.sort();
    paths.dedup();
    paths
}

fn watcher(sources: Vec<PathBuf>, wake: Sender<()>) -> Result<RecommendedWatcher> {
    // A file is watched through its folder, since an editor may save it by rename.
    let parents = sources.iter().filter_map(|it| it.ancestors().skip(1).find(|it| it.is_dir()));
    let mut folders: BTreeMap<_, _> =
        parents.map(|folder| (folder.to_owned(), RecursiveMode::NonRecursive)).collect();
    let whole = sources.iter().filter(|source| source.is_dir());
    folders.extend(whole.map(|folder| (folder.clone(), RecursiveMode::Recursive)));
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<Event>| {
        if event.is_ok_and(|event| matters(&event, &sources)) {
            let _ = wake.send(());
        }
    })
    .context("cannot watch files")?;
    for (folder, mode) in folders {
        match watcher.watch(&folder, mode) {
            Err(error) if matches!(error.kind, ErrorKind::MaxFilesWatch) => {
                let cause = format!("cannot watch {}: {error}", folder.display());
                return Err(error::refuse(cause, "raise the sysctl fs.inotify.max_user_watches"));
            }
            // A folder that has just gone or cannot be read is ignored here, since the plan reports
            // it.
            _ => {}
        }
    }
    Ok(watcher)
}

/// Whether an event calls for a new plan. Planning itself opens files and creates SQLite's `-shm`
/// and an empty `-wal`, so those events are ignored.
fn matters(event: &Event, sources: &[PathBuf]) -> bool {
    if matches!(event.kind, EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_))) {
        return false;
    }
    let is_source =
        |path: &Path| sources.iter().any(|it| path.starts_with(it) || it.starts_with(path));
    let is_written_log = |path: &Path| {
        let database = path.to_str().and_then(|path| path.strip_suffix("-wal"));
        database.is_some_and(|database| is_source(Path::new(database)))
            && path.metadata().is_ok_and(|log| log.len() > 0)
    };
    event.need_rescan() || event.paths.iter().any(|path| is_source(path) || is_written_log(path))
}
