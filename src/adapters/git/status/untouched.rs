//! Confirms that a worktree is as git last recorded it, in half the time that `git status` takes.
//!
//! It reads no file's content and names no change. Any doubt is `None`, and then git is asked.
//! Deleting a worktree never relies on it.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix_ignore::Search;
use gix_ignore::glob::pattern::Case;
use gix_index::entry::stat::{Options, Time};
use gix_index::entry::{Mode, Stat};
use gix_index::{Entry, State};

use super::{Checkout, index, path};
use crate::adapters::git::head;
use crate::adapters::git::objects::{Objects, object_id};
use crate::sys::parallel;

/// git compares whole seconds, and so reads every file that is of the index's second.
const EXACTLY: Options =
    Options { trust_ctime: true, check_stat: true, use_nsec: true, use_stdev: false };
/// Fewer folders are not worth a thread.
const SMALLEST_SHARE: usize = 256;

/// What the index expects in one folder, by name. `None` is a subfolder.
type Listing<'a> = HashMap<&'a [u8], Option<&'a Entry>>;

/// A path that the index lacks, and whether it is a folder.
type Stranger = (PathBuf, bool);

pub fn confirm(common_dir: &Path, checkout: Checkout) -> Option<()> {
    let head = head::commit(common_dir, checkout.git_dir)?;
    let commit = Objects::open(common_dir, &head).ok()?.reader().commit(&object_id(&head)).ok()?;
    let index = index::read_plain(checkout.git_dir, commit.tree.kind())?;
    // git keeps the id of the tree that the index would commit, until an entry changes.
    index.tree().filter(|tree| tree.num_entries.is_some() && tree.id == commit.tree)?;

    let folders = Vec::from_iter(listings(&index));
    let shares = parallel::map(&Vec::from_iter(folders.chunks(SMALLEST_SHARE)), |share| {
        let each = share.iter();
        each.map(|(folder, listing)| strangers(&index, checkout.top, path(folder), listing))
            .collect::<Option<Vec<_>>>()
    });
    let strangers = shares.into_iter().collect::<Option<Vec<_>>>()?.concat().concat();
    if strangers.is_empty() {
        return Some(());
    }
    let rules = ignore_rules(&index, checkout.top)?;
    strangers.iter().all(|stranger| is_ignored(&rules, stranger)).then_some(())
}

fn listings(index: &State) -> HashMap<&[u8], Listing<'_>> {
    let mut folders = HashMap::from([(&[][..], Listing::new())]);
    for entry in index.entries() {
        let (mut path, mut expected): (&[u8], _) = (entry.path(index), Some(entry));
        loop {
            let slash = path.iter().rposition(|&byte| byte == b'/');
            let (folder, name) = slash.map_or((&[][..], path), |at| (&path[..at], &path[at + 1..]));
            let listing = folders.entry(folder).or_default();
            listing.insert(name, expected);
            if folder.is_empty() || listing.len() > 1 {
                break;
            }
            (path, expected) = (folder, None);
        }
    }
    folders
}

/// What else a folder holds, if all that is expected is there and unchanged.
fn strangers(index: &State, top: &Path, folder: &Path, listing: &Listing) -> Option<Vec<Stranger>> {
    let (mut strangers, mut met) = (Vec::new(), 0);
    for found in fs::read_dir(top.join(folder)).ok()? {
        let found = found.ok()?;
        let (name, is_folder) = (found.file_name(), found.file_type().ok()?.is_dir());
        match listing.get(name.as_bytes()) {
            Some(Some(entry)) if is_as_recorded(index, entry, &found.metadata().ok()?) => met += 1,
            Some(None) if is_folder => met += 1,
            Some(_) => return None,
            None if name == ".git" && folder.as_os_str().is_empty() => {}
            None => strangers.push((folder.join(name), is_folder)),
        }
    }
    (met == listing.len()).then_some(strangers)
}

fn is_as_recorded(index: &State, entry: &Entry, file: &Metadata) -> bool {
    // The index keeps the low 32 bits of each.
    let time = |secs: i64, nsecs: i64| Time { secs: secs as u32, nsecs: nsecs as u32 };
    let stat = Stat {
        mtime: time(file.mtime(), file.mtime_nsec()),
        ctime: time(file.ctime(), file.ctime_nsec()),
        dev: file.dev() as u32,
        ino: file.ino() as u32,
        uid: file.uid(),
        gid: file.gid(),
        size: file.size() as u32,
    };
    let mode = match file.mode() & 0o100 {
        _ if file.is_symlink() => Mode::SYMLINK,
        0 => Mode::FILE,
        _ => Mode::FILE_EXECUTABLE,
    };
    // git zeroes the size of an entry that it does not trust.
    let is_trusted = entry.stat.size != 0 || entry.id.is_empty_blob();
    // The worktree's file system may keep whole seconds, although the index's is finer.
    let resolution = Options { use_nsec: stat.mtime.nsecs != 0, ..EXACTLY };
    is_trusted
        && entry.mode == mode
        && entry.stat.matches(&stat, EXACTLY)
        && !entry.stat.is_racy(index.timestamp(), resolution)
}

/// The tracked `.gitignore` files, which outrank every setting.
fn ignore_rules(index: &State, top: &Path) -> Option<Search> {
    let files = index.entries().iter().filter(|entry| entry.mode != Mode::SYMLINK);
    let files = files.map(|entry| path(entry.path(index)));
    let mut files = Vec::from_iter(files.filter(|file| file.ends_with(".gitignore")));
    // The later file wins, and that must be the deeper one.
    files.sort_by_key(|file| file.as_os_str().len());
    let mut rules = Search::default();
    for file in files.into_iter().map(|file| top.join(file)) {
        rules
            .add_patterns_buffer(&fs::read(&file).ok()?, file, Some(top), Default::default())
            .ok()?;
    }
    Some(rules)
}

/// Whatever `core.ignoreCase` says. An untracked `.gitignore` could overrule the others.
fn is_ignored(rules: &Search, (path, is_folder): &Stranger) -> bool {
    let is_ignored = |case| {
        let name = path.as_os_str().as_bytes().into();
        let rule = rules.pattern_matching_relative_path(name, Some(*is_folder), case);
        rule.is_some_and(|rule| !rule.pattern.is_negative())
    };
    !path.ends_with(".gitignore") && is_ignored(Case::Sensitive) && is_ignored(Case::Fold)
}
