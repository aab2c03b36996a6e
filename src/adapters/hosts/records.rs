//! Reading the files of JSON lines in which hosts record their conversations, as they grow.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};

use crate::adapters::state::Cursors;
use crate::sys::files::{if_found, reading};

/// How much of a record's end tells how its turn stands.
const END: u64 = 128 << 10;

/// Hands on each whole line past the file's cursor, and says whether there was one.
pub fn read_on(path: &Path, cursors: &mut Cursors, mut take: impl FnMut(&str)) -> Result<bool> {
    let key = path.to_string_lossy();
    let start = cursors.get(&*key).copied().unwrap_or(0);
    let length = if_found(path.metadata()).with_context(reading(path))?.map_or(0, |it| it.len());
    if length <= start {
        return Ok(false);
    }
    let mut file = File::open(path).with_context(reading(path))?;
    file.seek(SeekFrom::Start(start))?;
    let mut lines = BufReader::with_capacity(64 << 10, file);
    let mut line = Vec::new();
    let mut read = start;
    // As bytes, since a line that is still being written may end within a character.
    while lines.read_until(b'\n', &mut line).with_context(reading(path))? > 0
        && line.ends_with(b"\n")
    {
        take(str::from_utf8(&line).unwrap_or_default());
        read += line.len() as u64;
        line.clear();
    }
    cursors.insert(key.into_owned(), read);
    Ok(read > start)
}

/// Moves the file's cursor to shortly before its end. The first line from there is no JSON.
pub fn skip_to_end(path: &Path, cursors: &mut Cursors) {
    let length = path.metadata().map_or(0, |it| it.len());
    cursors.insert(path.to_string_lossy().into_owned(), length.saturating_sub(END));
}

/// Counts the tokens of answers that are recorded in several lines, each with the count so far.
#[derive(Default)]
pub struct Answers {
    last: Option<(String, u64)>,
}

impl Answers {
    /// The tokens that this line adds.
    pub fn count(&mut self, id: Option<&str>, tokens: u64) -> u64 {
        let counted = self.last.take().filter(|(last, _)| Some(&**last) == id).map_or(0, |it| it.1);
        self.last = id.map(|id| (id.to_owned(), tokens.max(counted)));
        tokens.saturating_sub(counted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_once_and_only_when_it_is_whole() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut cursors = Cursors::new();
        let mut read = |bytes: &[u8]| {
            std::fs::write(&file, bytes).unwrap();
            let mut lines = Vec::new();
            read_on(file.path(), &mut cursors, |line| lines.push(line.to_owned())).unwrap();
            lines
        };
        assert_eq!(read(b"one\ncaf\xc3"), ["one\n"]);
        assert_eq!(read(b"one\ncaf\xc3\xa9\n\xff\n"), ["caf\u{e9}\n", ""]);
    }

    #[test]
    fn an_answer_in_several_lines_counts_once() {
        let mut answers = Answers::default();
        let lines = [(Some("a"), 5), (Some("a"), 7), (Some("b"), 7), (None, 1), (None, 1)];
        assert_eq!(lines.map(|(id, tokens)| answers.count(id, tokens)), [5, 2, 7, 1, 1]);
    }
}
