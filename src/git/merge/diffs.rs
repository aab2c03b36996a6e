//! The files that differ between pairs of commits.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

use super::Repo;
use super::graph::{Graph, Node};

/// From one commit to another.
pub type Span = (Node, Node);

#[derive(PartialEq, Eq)]
pub struct File {
    pub path: Vec<u8>,
    pub mode: u32,
    pub blob: String,
}

impl File {
    /// A plain file, a symbolic link or a submodule.
    pub fn kind(&self) -> u32 {
        self.mode & 0o170_000
    }

    pub fn is_plain(&self) -> bool {
        self.kind() == 0o100_000
    }
}

pub struct Change {
    pub old: Option<File>,
    pub new: Option<File>,
}

impl Change {
    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.old.iter().chain(&self.new)
    }
}

pub struct Diffs(HashMap<Span, Vec<Change>>);

impl Diffs {
    pub fn load(repo: Repo, graph: &Graph, spans: BTreeSet<Span>) -> Result<Self> {
        if spans.is_empty() {
            return Ok(Self(HashMap::new()));
        }
        let run = |renames| {
            let pairs =
                spans.iter().map(|&(from, to)| format!("{} {}", graph.id(to), graph.id(from)));
            repo.git_with_lines(&["diff-tree", "--stdin", "--always", "-r", "-z", "--raw"], pairs)
                .args(["--no-abbrev", "--ignore-submodules=none", "-l1000", renames])
                .stdout()
        };
        // Finding a file that was renamed and edited takes blobs, which a partial clone may lack.
        let diffs = parse(&run("-M").or_else(|_| run("-M100%"))?)
            .context("git diff-tree printed something unexpected")?;
        ensure!(diffs.len() == spans.len(), "git diff-tree could not read every commit");
        Ok(Self(spans.into_iter().zip(diffs).collect()))
    }

    /// Panics unless `span` was loaded.
    pub fn of(&self, span: Span) -> &[Change] {
        &self.0[&span]
    }

    /// Oldest first.
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        let mut spans = Vec::from_iter(&self.0);
        spans.sort_unstable_by_key(|((_, to), _)| to);
        spans.into_iter().flat_map(|(_, changes)| changes)
    }

    pub fn by_path(&self) -> HashMap<&[u8], Vec<&Change>> {
        let mut index = HashMap::<_, Vec<_>>::new();
        for change in self.changes() {
            for file in change.files() {
                index.entry(file.path.as_slice()).or_default().push(change);
            }
        }
        index
    }
}

/// A commit id opens each diff. A change is `:mode mode blob blob status`, then one path or two.
fn parse(output: &[u8]) -> Option<Vec<Vec<Change>>> {
    let mut diffs = Vec::<Vec<Change>>::new();
    let mut fields = output.split(|&byte| byte == 0).filter(|field| !field.is_empty());
    while let Some(field) = fields.next() {
        let Some(record) = field.strip_prefix(b":") else {
            diffs.push(Vec::new());
            continue;
        };
        let words: Vec<_> = str::from_utf8(record).ok()?.split(' ').collect();
        let [old_mode, new_mode, old_blob, new_blob, status] = words[..] else { return None };
        let old_path = fields.next()?;
        let new_path = if status.starts_with('R') { fields.next()? } else { old_path };
        let file = |path: &[u8], mode, blob: &str| {
            let mode = u32::from_str_radix(mode, 8).ok()?;
            Some((mode != 0).then(|| File { path: path.to_vec(), mode, blob: blob.to_owned() }))
        };
        let (old, new) = (file(old_path, old_mode, old_blob)?, file(new_path, new_mode, new_blob)?);
        diffs.last_mut()?.push(Change { old, new });
    }
    Some(diffs)
}
