//! Cutting the streams of a process into lines.

use crate::sys::process::Source;

/// A longer line is cut short.
const LONGEST_LINE: usize = 64 << 20;

/// The start of a line from each source.
#[derive(Default)]
pub struct Lines(Vec<(Source, Vec<u8>)>);

impl Lines {
    /// The lines that `bytes` complete.
    pub fn add(&mut self, source: Source, bytes: &[u8]) -> Vec<String> {
        let at = self.0.iter().position(|(own, _)| *own == source).unwrap_or_else(|| {
            self.0.push((source, Vec::new()));
            self.0.len() - 1
        });
        let partial = &mut self.0[at].1;
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            if partial.len() < LONGEST_LINE {
                partial.extend(piece);
            }
            if piece.ends_with(b"\n") {
                lines.push(String::from_utf8_lossy(&std::mem::take(partial)).into_owned());
            }
        }
        lines
    }
}
