//! File contents, read on demand, in batches, within a memory budget.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result};
use reconcilers::facts::Fact;

use super::{Repo, missing};
use crate::error::fact;

/// A larger file is compared as a binary one is: whole, by its id.
const LARGEST_TEXT: usize = 16 << 20;
const BATCH_BYTES: usize = 16 << 20;
const KEPT_BYTES: usize = 64 << 20;
const FIRST_BATCH: usize = 256;

/// `None` for what is not text.
type Text = Option<Rc<[u8]>>;

pub struct Blobs<'a> {
    repo: Repo<'a>,
    /// What may be asked for, in the likely order. A miss also reads what follows it here.
    expected: Vec<&'a str>,
    batch: usize,
    kept: HashMap<&'a str, Fact<Text>>,
    kept_bytes: usize,
}

impl<'a> Blobs<'a> {
    pub fn new(repo: Repo<'a>, expected: Vec<&'a str>) -> Self {
        Self { repo, expected, batch: FIRST_BATCH, kept: HashMap::new(), kept_bytes: 0 }
    }

    pub fn text(&mut self, id: &'a str) -> Fact<Text> {
        if !self.kept.contains_key(id) {
            if self.kept_bytes > KEPT_BYTES {
                self.kept.clear();
                self.kept_bytes = 0;
            }
            let following = self.expected.iter().copied().skip_while(|&other| other != id).skip(1);
            let unread = following.filter(|other| !self.kept.contains_key(other));
            let batch: Vec<_> = [id].into_iter().chain(unread.take(self.batch)).collect();
            // In a partial clone, older versions of git stop at the first blob that is missing.
            if let Err(unknown) = fact(self.load(&batch).or_else(|_| self.load(&[id]))) {
                self.kept.insert(id, Err(unknown));
            }
        }
        self.kept[id].clone()
    }

    /// Reads the first of `ids`, and as many more as fit in a batch.
    fn load(&mut self, ids: &[&'a str]) -> Result<()> {
        let sizes = load_sizes(self.repo, ids)?;
        let (mut wanted, mut bytes) = (Vec::new(), 0);
        for &id in ids {
            match sizes.get(id) {
                None => _ = self.kept.insert(id, Err(missing("file content", id))),
                Some(&size) if size > LARGEST_TEXT => _ = self.kept.insert(id, Ok(None)),
                Some(&size) if bytes + size > BATCH_BYTES => break,
                Some(&size) => {
                    wanted.push((id, size));
                    bytes += size;
                }
            }
        }
        let args = ["cat-file", "--buffer", "--batch="];
        let output = self.repo.git_with_lines(&args, wanted.iter().map(|(id, _)| id)).stdout()?;
        self.batch = FIRST_BATCH.max(4 * wanted.len());
        self.kept_bytes += bytes;
        // An empty header line comes before each content, and a newline after it.
        let mut rest = output.as_slice();
        for (id, size) in wanted {
            let (record, after) =
                rest.split_at_checked(size + 2).context("git cat-file stopped early")?;
            let content = &record[1..=size];
            let is_binary = content[..size.min(8000)].contains(&0);
            self.kept.insert(id, Ok((!is_binary).then(|| content.into())));
            rest = after;
        }
        Ok(())
    }
}

/// The sizes of those objects that the repository has.
pub fn load_sizes<'a>(repo: Repo, ids: &[&'a str]) -> Result<HashMap<&'a str, usize>> {
    let args = ["cat-file", "--buffer", "--batch-check=%(objectsize)"];
    let text = repo.git_with_lines(&args, ids).text()?;
    let sizes = ids.iter().zip(text.lines());
    Ok(sizes.filter_map(|(&id, line)| Some((id, line.parse().ok()?))).collect())
}
