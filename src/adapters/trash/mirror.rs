//! A copy in the trash of a folder that another program is about to remove.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::bin::Part;
use crate::sys::copy::link_or_copy;
use crate::sys::files::if_found;
use crate::sys::{parallel, remove};

const PAUSE: Duration = Duration::from_millis(10);

/// A file's inode, length and time, which show whether it has changed.
type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

/// It only ever gains files, so it can follow a folder that is being removed.
pub struct Mirror {
    folder: PathBuf,
    place: PathBuf,
    left_out: BTreeSet<PathBuf>,
    saved: HashMap<PathBuf, Stamp>,
}

impl Mirror {
    pub(super) fn new(folder: &Path, part: &Part, left_out: BTreeSet<PathBuf>) -> Result<Self> {
        let found = look(folder, &left_out)?;
        let saved = found.into_iter().map(|(path, file)| (path, stamp(&file))).collect();
        let place = part.copy_in(folder, |path| !left_out.contains(path))?;
        Ok(Self { folder: folder.to_owned(), place, left_out, saved })
    }

    /// Saves what was written since the copy, and goes on doing so for as long as `removal` runs.
    pub fn follow(mut self, removal: impl FnOnce() -> Result<()>) -> Result<()> {
        self.catch_up()?;
        let mut followed = Ok(());
        let follow = || {
            if followed.is_ok() {
                followed = self.catch_up();
            }
        };
        parallel::meanwhile(PAUSE, follow, removal).and(followed)
    }

    fn catch_up(&mut self) -> Result<()> {
        for (path, file) in look(&self.folder, &self.left_out)? {
            if self.saved.get(&path) != Some(&stamp(&file)) {
                let shown = self.folder.join(&path);
                self.save(&path, &file)
                    .with_context(|| format!("cannot copy {} to the trash", shown.display()))?;
                self.saved.insert(path, stamp(&file));
            }
        }
        Ok(())
    }

    fn save(&self, path: &Path, file: &Metadata) -> Result<()> {
        let (from, to) = (self.folder.join(path), self.place.join(path));
        let has_folder = to.symlink_metadata().is_ok_and(|held| held.is_dir());
        if file.is_dir() {
            if !has_folder {
                remove::file(&to)?;
                fs::create_dir(&to)?;
            }
            return Ok(());
        }
        // Copy to a temporary name first, so that the earlier copy survives if the file has just
        // been removed.
        let fresh = self.place.with_added_extension("copying");
        remove::file(&fresh)?;
        let made = match file.file_type() {
            kind if kind.is_file() => link_or_copy(&from, &fresh),
            kind if kind.is_symlink() => fs::read_link(&from).and_then(|it| symlink(it, &fresh)),
            _ => return Ok(()),
        };
        if if_found(made)?.is_some() {
            if has_folder {
                remove::tree(&to)?;
            }
            fs::rename(&fresh, &to)?;
        }
        // A rename between two links to one file leaves both.
        remove::file(&fresh)
    }
}

/// What is in `folder`, each folder before its contents. What goes meanwhile is passed over.
fn look(folder: &Path, left_out: &BTreeSet<PathBuf>) -> Result<Vec<(PathBuf, Metadata)>> {
    let is_wanted = |path: &Path| path.strip_prefix(folder).is_ok_and(|it| !left_out.contains(it));
    let mut found = Vec::new();
    for entry in
        WalkDir::new(folder).min_depth(1).into_iter().filter_entry(|it| is_wanted(it.path()))
    {
        let read = entry.and_then(|entry| Ok((entry.metadata()?, entry)));
        if let Some((file, entry)) = if_found(read.map_err(io::Error::from))? {
            found.push((entry.path().strip_prefix(folder)?.to_owned(), file));
        }
    }
    Ok(found)
}
