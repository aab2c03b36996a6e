//! Whether a text already has an edit, so that a three-way merge would leave it as it is.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;
use reconcilers::facts::Fact;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::adapters::git::objects::Reader;
use crate::sys::error::fact;

/// A larger file is compared as a binary one is: whole, by its id.
const LARGEST_TEXT: u64 = 16 << 20;

/// Answers by blob id, and remembers.
pub struct Texts<'a> {
    reader: Reader<'a>,
    patches: HashMap<[ObjectId; 2], Option<Patch>>,
    answers: HashMap<[ObjectId; 3], bool>,
}

impl<'a> Texts<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self { reader, patches: HashMap::new(), answers: HashMap::new() }
    }

    /// Whether `text` has the edit that turns `old` into `new`.
    pub fn has_edit(&mut self, ids @ [old, new, text]: [ObjectId; 3]) -> Fact<bool> {
        if let Some(&answer) = self.answers.get(&ids) {
            return Ok(answer);
        }
        if !self.patches.contains_key(&[old, new]) {
            let sides = self.text(old)?.zip(self.text(new)?);
            self.patches.insert([old, new], sides.map(|(old, new)| Patch::new(old, new)));
        }
        let answer = match &self.patches[&[old, new]] {
            Some(patch) => self.text(text)?.is_some_and(|text| patch.is_in(&text)),
            None => false,
        };
        self.answers.insert(ids, answer);
        Ok(answer)
    }

    /// `None` for what is not text, by git's test for that.
    fn text(&self, id: ObjectId) -> Fact<Option<Vec<u8>>> {
        let content = fact(self.reader.blob_up_to(&id, LARGEST_TEXT))?;
        Ok(content.filter(|content| !content[..content.len().min(8000)].contains(&0)))
    }
}

struct Patch {
    old: Vec<u8>,
    new: Vec<u8>,
    hunks: Vec<Hunk>,
    /// Each hunk's result between its two neighbouring lines. Searching for these rules out
    /// nearly every text without a diff.
    excerpts: Vec<Vec<u8>>,
}

/// Lines of the old text, and the lines of the new that replace them.
type Hunk = (Range<usize>, Range<usize>);

impl Patch {
    fn new(old: Vec<u8>, new: Vec<u8>) -> Self {
        let new_lines = lines(&new);
        let hunks = hunks(&lines(&old), &new_lines);
        let excerpt = |(_, added): &Hunk| {
            let around = added.start.saturating_sub(1)..new_lines.len().min(added.end + 1);
            new_lines[around].concat()
        };
        let excerpts = hunks.iter().map(excerpt).collect();
        Self { old, new, hunks, excerpts }
    }

    fn is_in(&self, text: &[u8]) -> bool {
        if !self.excerpts.iter().all(|excerpt| text.contains_str(excerpt)) {
            return false;
        }
        let (old, new, text) = (lines(&self.old), lines(&self.new), lines(text));
        let from_old = hunks(&old, &text);
        let made: HashSet<_> =
            from_old.iter().cloned().map(|(removed, added)| (removed, &text[added])).collect();
        let is_made = |(removed, added): Hunk| made.contains(&(removed, &new[added]));
        if self.hunks.iter().cloned().all(is_made) {
            return true;
        }
        // Among repeated lines, two diffs may place one edit differently. It is there all the
        // same if the shortest way to the text leads through it and then leaves it alone.
        let from_new = hunks(&new, &text);
        let is_left_alone = |(_, added): &Hunk| {
            from_new.iter().all(|(later, _)| later.end < added.start || added.end < later.start)
        };
        size(&self.hunks) + size(&from_new) == size(&from_old)
            && self.hunks.iter().all(is_left_alone)
    }
}

fn size(hunks: &[Hunk]) -> usize {
    hunks.iter().map(|(removed, added)| removed.len() + added.len()).sum()
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

/// Edits that touch are one hunk, as they are to git's merge.
fn hunks(old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    let ops = capture_diff_slices(Algorithm::Myers, old, new);
    let (mut hunks, mut old_at, mut new_at) = (Vec::new(), 0, 0);
    for run in ops.chunk_by(|a, b| a.tag() != DiffTag::Equal && b.tag() != DiffTag::Equal) {
        let removed = old_at..old_at + run.iter().map(|op| op.old_range().len()).sum::<usize>();
        let added = new_at..new_at + run.iter().map(|op| op.new_range().len()).sum::<usize>();
        (old_at, new_at) = (removed.end, added.end);
        if run[0].tag() != DiffTag::Equal {
            hunks.push((removed, added));
        }
    }
    hunks
}
