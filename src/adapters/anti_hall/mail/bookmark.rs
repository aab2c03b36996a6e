//! A place in an inbox file, so that the lines before it need not be read again.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use anyhow::Result;
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::twins::twins_by_hash;
use crate::adapters::anti_hall::files::each_line_from;

const SEALED_BYTES: u64 = 1024;

/// By default, the start.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Bookmark {
    pub lines: u64,
    pub offset: u64,
    /// Whether some line before it has no row in the store.
    pub has_rowless: bool,
    seal: Option<String>,
}

impl Bookmark {
    /// The saved one if it is of this file and not past `position`, else the start.
    pub fn usable(saved: Option<&Self>, inbox: &Path, position: u64) -> Self {
        let fits = |it: &&Self| it.lines <= position && it.seal == seal(inbox, it.offset);
        saved.filter(fits).cloned().unwrap_or_default()
    }

    /// Moves over the whole lines before `position`. None if there are none.
    pub fn advanced(
        mut self,
        db: &Connection,
        (id, inbox): (&WorkspaceId, &Path),
        position: u64,
    ) -> Result<Option<Self>> {
        let length = inbox.metadata()?.len();
        each_line_from(inbox, self.offset, |line, end| {
            if self.lines < position && end <= length {
                self.has_rowless |= twins_by_hash(db, id, self.lines, line)?.1.is_empty();
                (self.lines, self.offset) = (self.lines + 1, end);
            }
            Ok(())
        })?;
        self.seal = seal(inbox, self.offset);
        Ok((self.lines > 0 && self.seal.is_some()).then_some(self))
    }
}

/// A fingerprint of the inbox up to `offset`. An inbox only grows, so a different one means that it
/// was truncated, rewritten or replaced.
fn seal(inbox: &Path, offset: u64) -> Option<String> {
    let file = File::open(inbox).ok()?;
    let start = offset.saturating_sub(SEALED_BYTES);
    let mut bytes = vec![0; (offset - start) as usize];
    file.read_exact_at(&mut bytes, start).ok()?;
    bytes.extend(file.metadata().ok()?.ino().to_le_bytes());
    Some(sha256_hex(bytes))
}
