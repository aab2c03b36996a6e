//! The files that differ between two trees.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use anyhow::Result;
use foldhash::HashSet;
use gix_hash::ObjectId;
use gix_object::bstr::BString;
use gix_object::tree::{EntryKind, EntryRef};

use crate::adapters::git::objects::Reader;

/// A version of a file, a symbolic link or a submodule. In a partial comparison, also of a folder.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct File {
    pub mode: EntryKind,
    pub id: ObjectId,
}

/// What is at a path before and after. A rename is a deletion and an addition.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Change {
    pub old: Option<File>,
    pub new: Option<File>,
}

impl Change {
    /// The change of the top folder from one tree to another.
    pub fn of_root(old: ObjectId, new: ObjectId) -> (BString, Self) {
        let [old, new] = [old, new].map(|id| Some(File { mode: EntryKind::Tree, id }));
        (BString::default(), Self { old, new })
    }

    fn reversed(self) -> Self {
        Self { old: self.new, new: self.old }
    }
}

/// Changes by their path.
pub type Changes = BTreeMap<BString, Change>;

/// Every change from one tree to another.
pub struct Diff {
    pub from: ObjectId,
    pub to: ObjectId,
    pub changes: Changes,
    folders: Folders,
}

impl Diff {
    /// Reads every folder that differs.
    pub fn between(reader: &Reader, from: ObjectId, to: ObjectId) -> Result<Self> {
        let changes = Changes::from_iter(open(reader, [Change::of_root(from, to)], None)?);
        Ok(Self { from, to, folders: Folders::of(changes.keys()), changes })
    }

    /// The diff that would revert this one.
    pub fn reversed(&self) -> Self {
        let changes = self.changes.iter().map(|(path, change)| (path.clone(), change.reversed()));
        Self {
            from: self.to,
            to: self.from,
            changes: changes.collect(),
            folders: self.folders.clone(),
        }
    }

    /// Whether it deletes a file, which git may take for one half of a rename.
    pub fn deletes(&self) -> bool {
        self.changes.values().any(|change| change.new.is_none())
    }

    /// Each changed path, with its change and with what `tree` has there.
    pub fn beside(
        &self,
        reader: &Reader,
        tree: ObjectId,
    ) -> Result<Vec<(&BString, Change, Option<File>)>> {
        let differing = self.mismatches(reader, tree)?;
        let there = |path, change: &Change| differing.get(path).unwrap_or(change).new;
        Ok(self.changes.iter().map(|(path, it)| (path, *it, there(path, it))).collect())
    }

    /// The changed files that are not in `tree` as this diff leaves them. The `new` side of each
    /// is what `tree` has.
    pub fn mismatches(&self, reader: &Reader, tree: ObjectId) -> Result<Changes> {
        let found = open(reader, [Change::of_root(self.to, tree)], Some(&self.folders))?;
        Ok(found.into_iter().filter(|(path, _)| self.changes.contains_key(path)).collect())
    }
}

/// Paths of folders. Each ends with a slash, except for the top folder's, which is empty.
#[derive(Clone)]
pub struct Folders(HashSet<BString>);

impl Folders {
    /// The folders on the way to `files`.
    pub fn of<'a>(files: impl IntoIterator<Item = &'a BString>) -> Self {
        let mut folders = HashSet::from_iter([BString::default()]);
        for file in files {
            let slashes = (0..file.len()).filter(|&place| file[place] == b'/');
            folders.extend(slashes.map(|slash| BString::from(&file[..=slash])));
        }
        Self(folders)
    }
}

/// Replaces each change of a folder by the changes inside it. With `only`, the changes of other
/// folders stay as they are, and their trees are not read.
pub fn open(
    reader: &Reader,
    changes: impl IntoIterator<Item = (BString, Change)>,
    only: Option<&Folders>,
) -> Result<Vec<(BString, Change)>> {
    let mut waiting = Vec::from_iter(changes);
    let mut opened = Vec::new();
    while let Some((path, change)) = waiting.pop() {
        let is_folder = change.old.or(change.new).is_some_and(|it| it.mode == EntryKind::Tree);
        if is_folder && only.is_none_or(|only| only.0.contains(&path)) {
            compare(reader, &path, change, &mut waiting)?;
        } else {
            opened.push((path, change));
        }
    }
    Ok(opened)
}

/// Adds to `changes` the entries that differ between two versions of one folder.
fn compare(
    reader: &Reader,
    folder: &[u8],
    versions: Change,
    changes: &mut Vec<(BString, Change)>,
) -> Result<()> {
    let mut old_bytes = Vec::new();
    let mut new_bytes = Vec::new();
    let olds = versions.old.map(|old| reader.tree(&old.id, &mut old_bytes)).transpose()?;
    let news = versions.new.map(|new| reader.tree(&new.id, &mut new_bytes)).transpose()?;
    let mut olds = olds.into_iter().flatten();
    let mut news = news.into_iter().flatten();
    let (mut old, mut new) = (olds.next().transpose()?, news.next().transpose()?);
    while let Some(any) = old.or(new) {
        let order = match (&old, &new) {
            (Some(old), Some(new)) => EntryRef::cmp(old, new),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        let sides = [old.filter(|_| order.is_le()), new.filter(|_| order.is_ge())];
        if sides[0].map(|it| (it.mode, it.oid)) != sides[1].map(|it| (it.mode, it.oid)) {
            let entry = sides[1].unwrap_or(any);
            let slash: &[u8] = if entry.mode.is_tree() { b"/" } else { b"" };
            let file = |entry: EntryRef| File { mode: entry.mode.kind(), id: entry.oid.into() };
            let change = Change { old: sides[0].map(file), new: sides[1].map(file) };
            // Old histories spell one mode in several ways.
            if change.old != change.new {
                changes.push(([folder, entry.filename, slash].concat().into(), change));
            }
        }
        if order.is_le() {
            old = olds.next().transpose()?;
        }
        if order.is_ge() {
            new = news.next().transpose()?;
        }
    }
    Ok(())
}
