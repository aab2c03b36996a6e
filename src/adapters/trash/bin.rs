//! The *bins*, which are the folders that hold trash, and the renames into and out of them.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::sys::copy::{copy_tree, link_or_copy};
use crate::sys::files::{Durability, create_private_folder, exists, read_text, write_atomic};
use crate::sys::{crash_point, remove};

/// The bin beside a worktree, for when no rename can reach the state folder.
pub const NEARBY_BIN: &str = ".hiveform-trash";
/// A bin's `.gitignore`, which also marks it as a bin.
const MARK: &str = "# hiveform's trash\n*\n";

/// Always printed as hex, so that no stored entry can name a path outside a bin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Id(u64);

impl Id {
    pub fn fresh() -> Self {
        // Small enough for every JSON reader to keep exact.
        Self(fastrand::u64(..1 << 52))
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:013x}", self.0)
    }
}

/// One trashed folder: its name, and the bins that may hold it, best first. Only trying a rename
/// shows which bin it can reach, since a rename across a bind mount fails even on the same device.
pub struct Part {
    name: String,
    bins: [PathBuf; 2],
}

impl Part {
    pub fn files(id: &Id, trash_dir: &Path, worktree: &Path) -> Self {
        let bins = [trash_dir.to_owned(), worktree.with_file_name(NEARBY_BIN)];
        Self { name: format!("{id}.files"), bins }
    }

    /// The nearby bin is outside `worktrees`, where git would prune it.
    pub fn admin(id: &Id, trash_dir: &Path, common_dir: &Path) -> Self {
        let bins = [trash_dir.to_owned(), common_dir.join(NEARBY_BIN)];
        Self { name: format!("{id}.admin"), bins }
    }

    /// Where the part is, if it is in the trash.
    pub fn find(&self) -> Result<Option<PathBuf>> {
        self.find_named(&self.name)
    }

    fn find_named(&self, name: &str) -> Result<Option<PathBuf>> {
        for bin in &self.bins {
            let place = bin.join(name);
            if exists(&place)? {
                ensure!(!place.is_symlink(), "{} is a symlink, not trash", place.display());
                return Ok(Some(place));
            }
        }
        Ok(None)
    }

    pub fn move_in(&self, folder: &Path) -> Result<()> {
        self.in_first_reachable_bin(folder, |place| rename(folder, place)).map(drop)
    }

    /// Copies `folder` into the main bin. The nearby bin is not used, since the program that
    /// removes `folder` may remove that too.
    pub fn copy_in(&self, folder: &Path, wanted: impl Fn(&Path) -> bool) -> Result<PathBuf> {
        self.copy_to(&self.bins[0], folder, wanted)
    }

    fn copy_to(
        &self,
        bin: &Path,
        folder: &Path,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<PathBuf> {
        prepare(bin)?;
        let place = bin.join(&self.name);
        let partial = place.with_added_extension("copying");
        [&partial, &place].into_iter().try_for_each(|earlier| remove::tree(earlier))?;
        let copied = copy_tree(folder, &partial, wanted, link_or_copy);
        let placed = copied.and_then(|()| Ok(rename(&partial, &place)?));
        remove::tree(&partial)
            .and(placed)
            .with_context(|| format!("cannot copy {} to the trash", folder.display()))?;
        Ok(place)
    }

    /// Moves a trashed folder to `to`. If that is on another file system, it is first copied to the
    /// nearby bin and renamed from there.
    pub fn move_out(&self, place: &Path, to: &Path) -> Result<()> {
        let folder = to.parent().context("a worktree has a parent folder")?;
        let moved = fs::create_dir_all(folder).and_then(|()| rename(place, to));
        let is_far = moved.as_ref().is_err_and(|error| error.kind() == ErrorKind::CrossesDevices);
        if !is_far || !place.starts_with(&self.bins[0]) {
            return moved.with_context(|| cannot_move(place, to));
        }
        let near = self.copy_to(&self.bins[1], place, |_| true)?;
        self.condemn()?.iter().try_for_each(|far| remove::tree(far))?;
        rename(&near, to).with_context(|| cannot_move(&near, to))
    }

    /// Makes this part a new folder that holds `first` and its siblings `rest`.
    pub fn gather(&self, first: &Path, rest: &[PathBuf]) -> Result<PathBuf> {
        let move_into = |path: &Path, place: &Path| {
            fs::rename(path, place.join(path.file_name().unwrap_or_default()))
        };
        let place = self.in_first_reachable_bin(first, |place| {
            fs::create_dir(place)?;
            move_into(first, place).inspect_err(|_| remove::folder_if_empty(place))
        })?;
        crash_point("trash:sweeping");
        for path in rest {
            move_into(path, &place).with_context(|| cannot_move(path, &place))?;
        }
        Ok(place)
    }

    fn in_first_reachable_bin(
        &self,
        source: &Path,
        move_to: impl Fn(&Path) -> io::Result<()>,
    ) -> Result<PathBuf> {
        let attempt = |bin: &Path| -> Result<PathBuf> {
            prepare(bin)?;
            let place = bin.join(&self.name);
            move_to(&place).with_context(|| cannot_move(source, &place))?;
            Ok(place)
        };
        let is_out_of_reach = |error: &anyhow::Error| {
            use ErrorKind::{CrossesDevices, QuotaExceeded, StorageFull};
            let kind = error.downcast_ref().map(io::Error::kind);
            matches!(kind, Some(CrossesDevices | StorageFull | QuotaExceeded))
        };
        match attempt(&self.bins[0]) {
            Err(error) if is_out_of_reach(&error) => attempt(&self.bins[1]),
            result => result,
        }
    }

    /// Hides the part from [`Self::find`], and returns the path to delete.
    pub fn condemn(&self) -> Result<Option<PathBuf>> {
        let name = format!("{}.emptying", self.name);
        let Some(place) = self.find()?.or(self.find_named(&name)?) else { return Ok(None) };
        let bin = place.parent().context("trash is in a bin")?;
        ensure!(is_marked(bin)?, "{} is not a hiveform trash folder", bin.display());
        let condemned = bin.join(name);
        rename(&place, &condemned).with_context(|| cannot_move(&place, &condemned))?;
        Ok(Some(condemned))
    }
}

/// A folder can replace nothing but an empty folder. Syncing keeps the steps in order through a
/// power cut, even when they are on two filesystems.
fn rename(folder: &Path, to: &Path) -> io::Result<()> {
    fs::rename(folder, to)?;
    // The move has happened, so a filesystem that cannot sync must not make it count as failed.
    let _ = to.parent().map(|parent| File::open(parent)?.sync_all());
    Ok(())
}

fn cannot_move(from: &Path, to: &Path) -> String {
    format!("cannot move {} to {}", from.display(), to.display())
}

fn prepare(bin: &Path) -> Result<()> {
    create_private_folder(bin)?;
    let found = bin.symlink_metadata()?;
    let is_own = found.is_dir() && found.uid() == rustix::process::geteuid().as_raw();
    ensure!(is_own, "{} is a symlink or another user's folder; move it away", bin.display());
    if !exists(&bin.join(".gitignore"))? {
        write_atomic(&bin.join(".gitignore"), MARK, Durability::Synced)?;
    }
    ensure!(is_marked(bin)?, "{} is not a hiveform trash folder", bin.display());
    Ok(())
}

fn is_marked(bin: &Path) -> Result<bool> {
    Ok(!bin.is_symlink() && read_text(&bin.join(".gitignore"))?.as_deref() == Some(MARK))
}
