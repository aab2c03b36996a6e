//! Cheap comparisons of lines, which rule out merges that cannot succeed before git is asked.
//! Nothing here merges, and nothing here can prove that work is merged.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, Hash};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use gix_object::bstr::ByteSlice;
use gix_object::tree::EntryKind;

use crate::adapters::git::objects::Reader;
use crate::adapters::git::trees::{Change, File};

/// The lines of a larger file are not looked at.
const LARGEST_TEXT: u64 = 4 << 20;

type LineHash = u64;

/// A line, or two lines in a row.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    Line(LineHash),
    Pair(LineHash, LineHash),
}

/// How much a file looks like the result of a change, by the marks that only one side of it has.
#[derive(Clone, Copy, Default)]
struct Likeness {
    lacks_new_line: bool,
    lacks_new_pair: bool,
    /// How many marks the old side has, and how many of them the file has.
    old_marks: usize,
    old_marks_left: usize,
    /// How often it has a mark of the new side, less how often it has one of the old.
    score: isize,
}

/// How many copies of each line some changes add. A removed line counts as negative.
#[derive(PartialEq)]
pub struct LineCounts(HashMap<LineHash, isize>);

impl LineCounts {
    /// Whether these add and remove at least what `other` does.
    pub fn include(&self, other: &Self) -> bool {
        let has = |(line, count): (_, &isize)| self.0.get(line).is_some_and(|own| own / count > 0);
        other.0.iter().all(has)
    }

    /// Whether they only move lines about, or change none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Reads files' lines, and remembers what it found.
pub struct Texts<'a> {
    reader: &'a Reader<'a>,
    /// For each change, the marks that only one side has: -1 for the old side, and 1 for the new.
    marks: RefCell<HashMap<Change, HashMap<Mark, isize>>>,
    likenesses: RefCell<HashMap<(Change, Option<File>), Likeness>>,
}

impl<'a> Texts<'a> {
    /// It remembers nothing yet.
    pub fn new(reader: &'a Reader<'a>) -> Self {
        Self { reader, marks: RefCell::default(), likenesses: RefCell::default() }
    }

    /// False only if `file` does not hold `change`. A clean merge keeps each edit between its two
    /// neighbouring lines, so the result has every line and pair that only the new side has.
    pub fn may_hold(&self, change: Change, file: Option<File>) -> Result<bool> {
        let likeness = self.likeness(change, file)?;
        Ok(!likeness.lacks_new_line && !likeness.lacks_new_pair)
    }

    /// Whether the change `made` may be the one that completes `wanted`, even through a conflict.
    pub fn may_complete(&self, wanted: Change, made: Change) -> Result<bool> {
        let now = self.likeness(wanted, made.new)?;
        if now.lacks_new_line {
            return Ok(false);
        }
        let gain = now.score - self.likeness(wanted, made.old)?.score;
        if gain > 0 {
            // The old lines may be elsewhere in the file too, so they need not all be gone.
            return Ok(now.old_marks_left * 2 <= now.old_marks || gain >= now.old_marks as isize);
        }
        // Among equal lines, all or a part of a change may have no marks of its own.
        let looks_complete = !now.lacks_new_pair && now.old_marks_left == 0;
        Ok(self.marks.borrow()[&wanted].is_empty()
            || looks_complete && self.counts([&wanted])?.include(&self.counts([&made])?))
    }

    /// The lines that `changes` add and remove, in all.
    pub fn counts<'c>(&self, changes: impl IntoIterator<Item = &'c Change>) -> Result<LineCounts> {
        let mut counts = HashMap::default();
        for change in changes {
            for (file, sign) in [(change.old, -1), (change.new, 1)] {
                for line in self.lines(file)?.unwrap_or_else(|| vec![hash(file)]) {
                    *counts.entry(line).or_insert(0) += sign;
                }
            }
            counts.retain(|_, count| *count != 0);
        }
        Ok(LineCounts(counts))
    }

    fn likeness(&self, change: Change, file: Option<File>) -> Result<Likeness> {
        if let Some(&known) = self.likenesses.borrow().get(&(change, file)) {
            return Ok(known);
        }
        let mut all_marks = self.marks.borrow_mut();
        let sides = match all_marks.entry(change) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(self.marks_of_one_side(change)?),
        };
        let mut likeness = Likeness::default();
        let mut found = HashSet::default();
        let Some(lines) = self.lines(file)? else { return Ok(likeness) };
        for (mark, side) in marks(&lines).filter_map(|mark| sides.get_key_value(&mark)) {
            likeness.score += side;
            found.insert(mark);
        }
        for (mark, &side) in sides.iter() {
            let is_found = found.contains(mark);
            match mark {
                _ if side < 0 => {
                    likeness.old_marks += 1;
                    likeness.old_marks_left += usize::from(is_found);
                }
                Mark::Line(_) => likeness.lacks_new_line |= !is_found,
                Mark::Pair(..) => likeness.lacks_new_pair |= !is_found,
            }
        }
        self.likenesses.borrow_mut().insert((change, file), likeness);
        Ok(likeness)
    }

    fn marks_of_one_side(&self, change: Change) -> Result<HashMap<Mark, isize>> {
        let (old, new) = self.lines(change.old)?.zip(self.lines(change.new)?).unwrap_or_default();
        let [old, new] = [old, new].map(|lines| HashSet::from_iter(marks(&lines)));
        let side = |mark: &Mark| (*mark, if new.contains(mark) { 1 } else { -1 });
        Ok(old.symmetric_difference(&new).map(side).collect())
    }

    /// A missing file has no lines. `None` is for a submodule or a file that is too large.
    fn lines(&self, file: Option<File>) -> Result<Option<Vec<LineHash>>> {
        let text = match file {
            None => Some(Vec::new()),
            Some(file) if file.mode == EntryKind::Commit => None,
            Some(file) => self.reader.blob_up_to(&file.id, LARGEST_TEXT)?,
        };
        Ok(text.map(|text| text.lines_with_terminator().map(hash).collect()))
    }
}

/// Each line and each pair of neighbours. The start and the end of the file count as neighbours.
fn marks(lines: &[LineHash]) -> impl Iterator<Item = Mark> {
    let (before, after) = ([&0].into_iter().chain(lines), lines.iter().chain([&0]));
    let pairs = before.zip(after).map(|(&before, &after)| Mark::Pair(before, after));
    pairs.chain(lines.iter().copied().map(Mark::Line))
}

fn hash(value: impl Hash) -> LineHash {
    foldhash::quality::FixedState::default().hash_one(value)
}
