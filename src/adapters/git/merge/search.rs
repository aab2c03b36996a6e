//! Finds the commits of the source that hold a diff.

use anyhow::Result;
use gix_hash::ObjectId;

use super::history::{History, Touch};
use super::text::{LineCounts, Texts};
use crate::adapters::git::graph::{Graph, Node};
use crate::adapters::git::objects::Reader;
use crate::adapters::git::sandbox::Sandbox;
use crate::adapters::git::trees::{Change, Diff, File};

/// One thread's means of searching.
pub struct Search<'a> {
    pub graph: &'a Graph,
    pub history: &'a History<'a>,
    pub sandbox: &'a Sandbox<'a>,
    pub reader: &'a Reader<'a>,
    pub texts: Texts<'a>,
}

/// Tells whether a step's change to a file is worth a closer look, given the wanted change to it.
pub type Filter<'a> = fn(&Search<'a>, &Diff, Change, Change) -> Result<bool>;

impl<'a> Search<'a> {
    /// Whether merging `diff` into `tree` would succeed and change nothing.
    pub fn holds(&self, tree: ObjectId, diff: &Diff) -> Result<bool> {
        self.has(tree, diff, &[tree])
    }

    /// Whether the commit of `touch` holds `diff`, or is exactly the result of merging `diff` into
    /// its parent. The second test is needed in repetitive text, where merging the same diff twice
    /// may change the file again.
    pub fn has_after(&self, touch: &Touch, diff: &Diff) -> Result<bool> {
        let [before, after] = [touch.parent, touch.commit].map(|commit| self.graph.tree(commit));
        self.has(after, diff, &[after, before])
    }

    /// Whether git's merge of `diff` into `target` succeeds and gives the tree `result`.
    pub fn merge_gives(&self, diff: &Diff, target: ObjectId, result: ObjectId) -> Result<bool> {
        let merge = self.sandbox.merge(diff.from, target, diff.to)?;
        Ok(merge.is_clean && merge.tree == result)
    }

    /// Whether `tree` has `diff` by its ids alone, or else is its merge into one of `targets`.
    fn has(&self, tree: ObjectId, diff: &Diff, targets: &[ObjectId]) -> Result<bool> {
        let mismatches = diff.mismatches(self.reader, tree)?;
        // If the source has renamed a file that the diff deletes, equal files are not enough.
        if tree == diff.to || mismatches.is_empty() && !diff.deletes() {
            return Ok(true);
        }
        for (path, Change { new: found, .. }) in mismatches {
            let wanted = diff.changes[&path];
            let may_be_renamed = found.is_none() && wanted.old.is_some();
            if !may_be_renamed && !self.file_may_hold(diff, wanted, found)? {
                return Ok(false);
            }
        }
        Ok(first(targets, |&&target| self.merge_gives(diff, target, tree))?.is_some())
    }

    /// Whether `commit` has each file of `diff` just as the diff leaves it.
    pub fn has_files(&self, commit: Node, diff: &Diff) -> Result<bool> {
        Ok(diff.mismatches(self.reader, self.graph.tree(commit))?.is_empty())
    }

    /// The first commit after `since` that has `diff`, among those for which `is_allowed`.
    pub fn first_holder(
        &self,
        diff: &Diff,
        since: Node,
        is_allowed: impl Fn(Node) -> bool,
    ) -> Result<Option<Node>> {
        let has_it = |touch: &Touch| Ok(is_allowed(touch.commit) && self.has_after(touch, diff)?);
        let is_exact: Filter = |_, _, wanted, made| Ok(made.new == wanted.new);
        match self.find(diff, since, Self::may_hold, has_it) {
            // git may see a rename that no single commit shows, so the last step is always tried.
            Ok(None) => {
                let last = self.graph.steps_from(since).pop();
                let last =
                    last.map(|(parent, commit)| Touch { parent, commit, changes: [].into() });
                Ok(first(last, has_it)?.map(|touch| touch.commit))
            }
            // A partial clone may lack the lines of some files, and still have an exact copy.
            Err(error) => self.find(diff, since, is_exact, has_it)?.map(Some).ok_or(error),
            found => found,
        }
    }

    /// The first step after `since` that `is_it`. A step is only tried if `filter` passes one of its
    /// changes, and has passed a change to each other file of `diff` by then.
    pub fn find(
        &self,
        diff: &Diff,
        since: Node,
        filter: Filter<'a>,
        mut is_it: impl FnMut(&Touch) -> Result<bool>,
    ) -> Result<Option<Node>> {
        let touches = self.history.touches(self.reader, diff, since)?;
        let wanted = Vec::from_iter(diff.changes.values().copied());
        let passes = |place: usize, made: Change| filter(self, diff, wanted[place], made);
        let mut by_file = Vec::from_iter((0..wanted.len()).map(|place| (place, Vec::new())));
        for (step, touch) in touches.iter().enumerate() {
            touch.changes.iter().for_each(|(&place, &made)| by_file[place].1.push((step, made)));
        }
        // The file with the fewest versions is the cheapest way to rule out every step.
        by_file.sort_by_key(|(_, versions)| versions.len());
        let mut start = 0;
        for (place, versions) in by_file {
            match first(versions, |&(_, made)| passes(place, made))? {
                Some((step, _)) => start = start.max(step),
                None => return Ok(None),
            }
        }
        let found = first(&touches[start..], |touch| {
            let passed = first(&touch.changes, |&(&place, &made)| passes(place, made))?;
            Ok(passed.is_some() && is_it(touch)?)
        });
        Ok(found?.map(|touch| touch.commit))
    }

    /// A [`Filter`] that passes every change after which the file holds the wanted one.
    pub fn may_hold(&self, diff: &Diff, wanted: Change, made: Change) -> Result<bool> {
        self.file_may_hold(diff, wanted, made.new)
    }

    /// A [`Filter`] that passes the changes which may complete the wanted one.
    pub fn may_complete(&self, diff: &Diff, wanted: Change, made: Change) -> Result<bool> {
        by_ids(diff, wanted, made.new).map_or_else(|| self.texts.may_complete(wanted, made), Ok)
    }

    /// The lines that a step adds and removes, if it changes every file of `diff`.
    pub fn lines_of(&self, touch: &Touch, diff: &Diff) -> Result<Option<LineCounts>> {
        let changes_all = touch.changes.len() == diff.changes.len();
        changes_all.then(|| self.texts.counts(touch.changes.values())).transpose()
    }

    fn file_may_hold(&self, diff: &Diff, wanted: Change, found: Option<File>) -> Result<bool> {
        by_ids(diff, wanted, found).map_or_else(|| self.texts.may_hold(wanted, found), Ok)
    }
}

/// Whether the file `found` may hold the `wanted` change, if its lines make no difference to that.
fn by_ids(diff: &Diff, wanted: Change, found: Option<File>) -> Option<bool> {
    match (wanted.old, wanted.new, found) {
        _ if found == wanted.new => Some(true),
        _ if found == wanted.old => Some(false),
        (_, None, _) | (_, _, None) => Some(false),
        (Some(old), Some(new), Some(found)) if old.mode != new.mode && found.mode != new.mode => {
            Some(false)
        }
        // A renamed file brings lines along, which the source is free to edit.
        (None, ..) if diff.deletes() => Some(true),
        _ => None,
    }
}

/// The first item that passes a test which may fail.
pub fn first<T>(
    items: impl IntoIterator<Item = T>,
    mut test: impl FnMut(&T) -> Result<bool>,
) -> Result<Option<T>> {
    for item in items {
        if test(&item)? {
            return Ok(Some(item));
        }
    }
    Ok(None)
}
