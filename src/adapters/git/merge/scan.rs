//! Follows the files of one piece of work through the source's history.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use gix_hash::ObjectId;
use reconcilers::facts::Fact;

use super::graph::{Graph, Node};
use super::history::History;
use super::lines::Texts;
use super::trees::{Change, File};

#[derive(Clone)]
struct Files<'a> {
    /// For each path of the work, what has become of the file there, wherever it has moved.
    now: Vec<Option<&'a File>>,
    moved: BTreeSet<usize>,
}

pub struct Scan<'a> {
    /// Each change, with the places of its old and new path in `Files`.
    work: Vec<(&'a Change, [usize; 2])>,
    places: HashMap<&'a [u8], usize>,
    /// Set for the work's base and its descendants.
    files_at: Vec<Option<Rc<Files<'a>>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Look {
    /// Merging the work would change nothing.
    Held,
    /// The same, as far as blob ids alone can tell.
    HeldExactly,
    /// Reverting the work would change nothing.
    Undone,
}

impl<'a> Scan<'a> {
    pub fn new(
        graph: &Graph,
        history: &'a History,
        base: Node,
        changes: impl IntoIterator<Item = &'a Change>,
    ) -> Self {
        let (mut work, mut places, mut files) = (Vec::new(), HashMap::new(), Vec::new());
        for change in changes {
            let first = files.len();
            for file in change.files() {
                places.entry(file.path.as_slice()).or_insert_with(|| {
                    files.push(change.old.as_ref().filter(|old| old.path == file.path));
                    files.len() - 1
                });
            }
            work.push((change, [first, files.len() - 1]));
        }
        let mut scan = Self { work, places, files_at: vec![None; graph.source + 1] };
        scan.files_at[base] = Some(Rc::new(Files { now: files, moved: BTreeSet::new() }));
        for step @ (parent, commit) in graph.steps_from(base) {
            let before = scan.files_at[parent].as_ref();
            scan.files_at[commit] = before.map(|files| scan.after(files, history.of(step)));
        }
        scan
    }

    fn after(&self, before: &Rc<Files<'a>>, changes: &'a [Change]) -> Rc<Files<'a>> {
        let mut files = Rc::clone(before);
        let place = |file: &File| self.places.get(file.path.as_slice()).copied();
        for change in changes {
            let Some(old) = &change.old else { continue };
            for at in place(old).into_iter().chain(before.moved.iter().copied()) {
                if before.now[at] == Some(old) {
                    let files = Rc::make_mut(&mut files);
                    files.now[at] = change.new.as_ref();
                    if change.new.as_ref().is_some_and(|new| new.path != old.path) {
                        files.moved.insert(at);
                    }
                }
            }
        }
        // A file at the work's own path counts before one that moved away from there.
        for new in changes.iter().filter_map(|change| change.new.as_ref()) {
            if let Some(at) = place(new) {
                Rc::make_mut(&mut files).now[at] = Some(new);
            }
        }
        files
    }

    pub fn is(&self, look: Look, commit: Node, texts: &mut Texts) -> Fact<bool> {
        self.files_at[commit].as_ref().map_or(Ok(false), |files| self.test(look, files, texts))
    }

    /// Whether the work is held once `changes` are made to `commit`.
    pub fn is_held_after(
        &self,
        commit: Node,
        changes: &'a [Change],
        texts: &mut Texts,
    ) -> Fact<bool> {
        let files = self.files_at[commit].as_ref().map(|files| self.after(files, changes));
        files.map_or(Ok(false), |files| self.test(Look::Held, &files, texts))
    }

    fn test(&self, look: Look, files: &Files<'a>, texts: &mut Texts) -> Fact<bool> {
        let mut edits = Vec::new();
        for &(change, [old_place, new_place]) in &self.work {
            let mut sides = [
                (change.old.as_ref(), files.now[old_place]),
                (change.new.as_ref(), files.now[new_place]),
            ];
            if look == Look::Undone {
                sides.reverse();
            }
            match compare(sides) {
                Found::Yes => {}
                Found::IfEdited(ids) if look != Look::HeldExactly => edits.push(ids),
                _ => return Ok(false),
            }
        }
        // One file that lacks the work settles it, even if another cannot be read.
        let mut answer = Ok(true);
        for ids in edits {
            match texts.has_edit(ids) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                unknown => answer = unknown,
            }
        }
        answer
    }
}

enum Found {
    Yes,
    No,
    /// It depends on the lines of these blobs: the old, the new and the source's.
    IfEdited([ObjectId; 3]),
}

/// Each side of a change comes with the source's file for its path.
fn compare(sides: [(Option<&File>, Option<&File>); 2]) -> Found {
    let found = |yes| if yes { Found::Yes } else { Found::No };
    let [(old, left_behind), (new, ours)] = sides;
    let (Some(new), Some(ours)) = (new, ours) else {
        return found(new.is_none() && ours.is_none());
    };
    let Some(old) = old else {
        return found(ours.blob == new.blob && ours.mode == new.mode);
    };
    let has_name = old.path == new.path
        || ours.path == new.path && left_behind.is_none_or(|file| file.path == new.path);
    let has_mode =
        ours.mode == new.mode || old.mode == new.mode && ours.is_plain() && new.is_plain();
    if !has_name || !has_mode {
        Found::No
    } else if ours.blob == new.blob || old.blob == new.blob {
        Found::Yes
    } else if ours.blob != old.blob && old.is_plain() && new.is_plain() {
        Found::IfEdited([old.blob, new.blob, ours.blob])
    } else {
        Found::No
    }
}
