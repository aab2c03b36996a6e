//! Files as lists of lines, and how much of some work a version of a file has.

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use gix_object::bstr::ByteSlice;
use gix_object::tree::EntryKind;
use xxhash_rust::xxh3::xxh3_64;

use crate::adapters::git::objects::Reader;
use crate::adapters::git::trees::{Change, File};

/// A larger file is known only by its name in git.
const LARGEST_TEXT: u64 = 8 << 20;

/// The hash of a line. The ledger keeps some, so the function must not change.
pub type Line = u64;

/// One version of a file.
#[derive(Default)]
pub struct Text {
    /// Empty for a file that is missing or too large, and for a submodule.
    pub bytes: Vec<u8>,
    /// What is no text is one line, which stands for all of it.
    pub lines: Vec<Line>,
    pub is_text: bool,
}

impl Text {
    pub fn read(reader: &Reader, file: Option<File>) -> Result<Self> {
        let Some(file) = file else { return Ok(Self { is_text: true, ..Self::default() }) };
        let bytes = match file.mode {
            EntryKind::Commit => None,
            _ => reader.blob_up_to(&file.id, LARGEST_TEXT)?,
        };
        let text = bytes.as_ref().filter(|bytes| !bytes.contains(&0));
        let lines = match text {
            Some(text) => text.lines_with_terminator().map(xxh3_64).collect(),
            None => vec![xxh3_64(file.id.as_bytes())],
        };
        Ok(Self { is_text: text.is_some(), lines, bytes: bytes.unwrap_or_default() })
    }

    /// Its lines that are not blank.
    pub fn distinct(&self) -> HashSet<Line> {
        let blank = ["\n", "\r\n"].map(|it| xxh3_64(it.as_bytes()));
        self.lines.iter().copied().filter(|line| !blank.contains(line)).collect()
    }
}

/// How many more times `new` has each line than `old`. Lines that both have equally are left out.
pub fn gains(old: &Text, new: &Text) -> HashMap<Line, isize> {
    let mut counts = HashMap::default();
    for (text, sign) in [(old, -1), (new, 1)] {
        text.lines.iter().for_each(|line| *counts.entry(*line).or_insert(0) += sign);
    }
    counts.retain(|_, count| *count != 0);
    counts
}

/// What some work did to one file, as the lines by which that can be recognised in other versions.
#[derive(Default)]
pub struct Edit {
    /// The lines that only the new version has.
    pub added: HashSet<Line>,
    /// The lines that only the old version has.
    pub removed: HashSet<Line>,
}

impl Edit {
    pub fn of(reader: &Reader, change: Change) -> Result<Self> {
        let old = Text::read(reader, change.old)?.distinct();
        let new = Text::read(reader, change.new)?.distinct();
        Ok(Self { added: &new - &old, removed: &old - &new })
    }

    /// Whether no line tells the two versions apart, as after a change of mode or of order.
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.removed.is_empty()
    }

    /// The added lines that a version has, and the removed ones that it lacks.
    pub fn shown_by(&self, version: &Text) -> HashSet<Line> {
        let lines = version.distinct();
        self.added.intersection(&lines).chain(self.removed.difference(&lines)).copied().collect()
    }
}
