//! A command's output in a file of bounded size: its start, its end, and no credentials.

use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytesize::ByteSize;

use crate::sys::files::{create_private_folder, private_file};
use crate::sys::redact::{redact, redact_so_far, settled};

/// How much is kept of the start, and of the end.
const KEPT: usize = 1 << 20;
/// Whole lines are written, so that no credential is cut in two. A longer one goes in pieces.
const LONGEST_LINE: usize = 64 << 10;
/// An end of up to this many bytes is rewritten at once, and a longer one at most once in `PACE`.
const SHORT_END: usize = 1024;
const PACE: Duration = Duration::from_millis(250);

/// A full disk cuts the log short, and is no reason to stop the command.
pub struct Log {
    file: File,
    /// The length of the start, which is written once.
    start: u64,
    /// What has come after the start. It is masked and written again as more comes.
    rest: VecDeque<u8>,
    left_out: u64,
    /// When the file first fell behind `rest`.
    behind_since: Option<Instant>,
}

impl Log {
    /// Starts an empty log, in place of any earlier one.
    pub fn create(path: &Path) -> Result<Self> {
        create_private_folder(path.parent().context("a log has a folder")?)?;
        let file = private_file().read(true).write(true).truncate(true).open(path);
        Ok(Self::in_file(file.with_context(|| format!("cannot write {}", path.display()))?, 0))
    }

    /// Goes on with a log that another process began.
    pub fn resume(path: &Path) -> Result<Self> {
        let file = private_file().read(true).write(true).open(path)?;
        let length = file.metadata()?.len();
        let mut log = Self::in_file(file, length.min(KEPT as u64));
        let kept = (length - log.start).min(KEPT as u64);
        let mut rest = vec![0; kept as usize];
        log.file.read_exact_at(&mut rest, length - kept)?;
        log.rest = rest.into();
        Ok(log)
    }

    /// Goes on with a log, or starts one if there is none.
    pub fn append(path: &Path) -> Result<Self> {
        if path.exists() { Self::resume(path) } else { Self::create(path) }
    }

    fn in_file(file: File, start: u64) -> Self {
        Self { file, start, rest: VecDeque::new(), left_out: 0, behind_since: None }
    }

    /// Adds output. With no bytes, it only catches up on what came before.
    pub fn add(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.rest.extend(bytes);
            self.behind_since.get_or_insert_with(Instant::now);
            if self.start < KEPT as u64 {
                self.extend_start();
            } else {
                let surplus = self.rest.len().saturating_sub(KEPT);
                self.rest.drain(..surplus);
                self.left_out += surplus as u64;
            }
        }
        let is_due = self.behind_since.is_some_and(|since| since.elapsed() >= PACE);
        if is_due || self.rest.len() <= SHORT_END {
            self.flush();
        }
    }

    /// Writes all that has come, even a line that has no end yet, such as a prompt or a dialog.
    pub fn flush(&mut self) {
        if self.behind_since.is_some() {
            self.write_end(redact_so_far);
        }
    }

    fn extend_start(&mut self) {
        let length = settled(self.rest.make_contiguous(), LONGEST_LINE);
        if length > 0 {
            let text = redact(&String::from_utf8_lossy(&Vec::from_iter(self.rest.drain(..length))));
            let _ = self.file.write_all_at(text.as_bytes(), self.start);
            self.start += text.len() as u64;
        }
    }

    fn write_end(&mut self, mask: fn(&str) -> String) {
        let mut rest = &*self.rest.make_contiguous();
        let mut text = String::new();
        if self.left_out > 0 {
            // The kept end may start within a credential, which could then not be masked. So its
            // first word is dropped.
            rest = &rest[rest.iter().position(u8::is_ascii_whitespace).unwrap_or(0)..];
            text = format!("[{} of output left out]\n", ByteSize(self.left_out));
        }
        text += &mask(&String::from_utf8_lossy(rest));
        let _ = self.file.write_all_at(text.as_bytes(), self.start);
        let _ = self.file.set_len(self.start + text.len() as u64);
        self.behind_since = None;
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.write_end(redact);
    }
}
