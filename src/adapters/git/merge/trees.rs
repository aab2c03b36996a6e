//! The files that differ between two trees.

use std::cmp::Ordering;
use std::collections::HashSet;

use anyhow::Result;
use gix_hash::{ObjectId, oid};
use gix_object::tree::{EntryKind, EntryRef};

use crate::adapters::git::objects::Reader;

#[derive(PartialEq, Eq)]
pub struct File {
    pub path: Vec<u8>,
    pub mode: EntryKind,
    pub blob: ObjectId,
}

impl File {
    /// Neither a symbolic link nor a submodule.
    pub fn is_plain(&self) -> bool {
        matches!(self.mode, EntryKind::Blob | EntryKind::BlobExecutable)
    }
}

pub struct Change {
    pub old: Option<File>,
    pub new: Option<File>,
}

impl Change {
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.old.iter().chain(&self.new)
    }
}

/// Files, with the folders on the way to them.
#[derive(Default)]
pub struct Paths(HashSet<Vec<u8>>);

impl Paths {
    /// Whether it is new.
    pub fn insert(&mut self, path: &[u8]) -> bool {
        let is_new = self.0.insert(path.to_vec());
        if is_new && let Some(slash) = path.iter().rposition(|&byte| byte == b'/') {
            self.insert(&path[..slash]);
        }
        is_new
    }

    pub fn contains(&self, path: &[u8]) -> bool {
        self.0.contains(path)
    }
}

/// With `only`, no folder is read that holds none of those paths.
pub fn compare(reader: &Reader, trees: [ObjectId; 2], only: Option<&Paths>) -> Result<Vec<Change>> {
    let mut comparison = Comparison { reader, only, path: Vec::new(), changes: Vec::new() };
    comparison.folders(&trees[0], &trees[1])?;
    Ok(comparison.changes)
}

struct Comparison<'a> {
    reader: &'a Reader<'a>,
    only: Option<&'a Paths>,
    path: Vec<u8>,
    changes: Vec<Change>,
}

impl Comparison<'_> {
    fn folders(&mut self, old: &oid, new: &oid) -> Result<()> {
        let (mut old_bytes, mut new_bytes) = (Vec::new(), Vec::new());
        let mut olds = self.reader.tree(old, &mut old_bytes)?;
        let mut news = self.reader.tree(new, &mut new_bytes)?;
        let (mut old, mut new) = (None, None);
        loop {
            old = old.map(Ok).or_else(|| olds.next()).transpose()?;
            new = new.map(Ok).or_else(|| news.next()).transpose()?;
            let order = match (&old, &new) {
                (None, None) => return Ok(()),
                (Some(old), Some(new)) => EntryRef::cmp(old, new),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
            };
            self.entries([old.take_if(|_| order.is_le()), new.take_if(|_| order.is_ge())])?;
        }
    }

    /// Both have one name, and both are folders or neither is.
    fn entries(&mut self, sides: [Option<EntryRef>; 2]) -> Result<()> {
        let [old, new] = sides.map(|side| side.map(|entry| (entry.mode.kind(), entry.oid)));
        let Some(entry) = sides[0].or(sides[1]).filter(|_| old != new) else { return Ok(()) };
        let length = self.path.len();
        self.path.extend_from_slice(entry.filename);
        if self.only.is_none_or(|only| only.contains(&self.path)) {
            if entry.mode.is_tree() {
                let empty = ObjectId::empty_tree(entry.oid.kind());
                let [old, new] = [old, new].map(|side| side.map_or(&*empty, |(_, id)| id));
                self.path.push(b'/');
                self.folders(old, new)?;
            } else {
                let file =
                    |(mode, id): (_, &oid)| File { path: self.path.clone(), mode, blob: id.into() };
                self.changes.push(Change { old: old.map(file), new: new.map(file) });
            }
        }
        self.path.truncate(length);
        Ok(())
    }
}
