//! The index entries whose files `git status` does not examine: flagged files and submodules.

use std::fs;
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gix_hash::ObjectId;

use super::{Checkout, path, records};

const SYMLINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

/// One entry of git's index.
pub struct IndexEntry {
    pub path: PathBuf,
    /// From `git ls-files -v`: `S` for skip-worktree, and lower case for assume-unchanged.
    tag: u8,
    mode: u32,
    object: String,
}

impl IndexEntry {
    fn parse(record: &[u8]) -> Option<Self> {
        let (fields, name) = record.split_at(record.iter().position(|&byte| byte == b'\t')?);
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        Some(Self {
            path: path(&name[1..]).to_owned(),
            tag: fields.next()?.bytes().next()?,
            mode: u32::from_str_radix(fields.next()?, 8).ok()?,
            object: fields.next()?.to_owned(),
        })
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }

    fn may_be_absent(&self) -> bool {
        self.tag.eq_ignore_ascii_case(&b'S')
    }

    fn is_flagged(&self) -> bool {
        self.may_be_absent() || self.tag.is_ascii_lowercase()
    }
}

/// The index entries that need a closer look than `git status` gives them.
pub fn beyond_status(checkout: Checkout, head: Option<ObjectId>) -> Result<Vec<IndexEntry>> {
    if head.is_some_and(|head| read_plain(checkout.git_dir, head.kind()).is_some()) {
        return Ok(Vec::new());
    }
    let listing = checkout.git().args(["ls-files", "-z", "-v", "--stage"]).stdout()?;
    let entries: Option<Vec<_>> = records(&listing).map(IndexEntry::parse).collect();
    let mut entries = entries.context("cannot parse `git ls-files`")?;
    entries.retain(|entry| entry.is_flagged() || entry.is_submodule());
    Ok(entries)
}

/// The usual index: whole, in one file, with no flag, conflict or submodule.
fn read_plain(git_dir: &Path, hash: gix_hash::Kind) -> Option<gix_index::State> {
    let mut file = fs::File::open(git_dir.join("index")).ok()?;
    let written = file.metadata().ok()?.modified().ok()?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
    let (index, _) = gix_index::State::from_bytes(&bytes, written.into(), hash, options).ok()?;
    let is_plain = |entry: &gix_index::Entry| entry.flags.is_empty() && !entry.mode.is_submodule();
    (index.link().is_none() && index.entries().iter().all(is_plain)).then_some(index)
}

/// The flagged files whose bytes differ from the index.
pub fn hidden_edits<'a>(checkout: Checkout, entries: &'a [IndexEntry]) -> Result<Vec<&'a Path>> {
    let mut edited = Vec::new();
    let mut files = Vec::new();
    for entry in entries.iter().filter(|entry| !entry.is_submodule()) {
        let file = checkout.top.join(&entry.path);
        let is_edited = match file.symlink_metadata() {
            Ok(found) if found.is_file() => {
                files.push(entry);
                false
            }
            Ok(found) if found.is_symlink() && entry.mode == SYMLINK => {
                let target = checkout.git().args(["cat-file", "blob", &entry.object]).stdout()?;
                fs::read_link(&file)?.as_os_str().as_bytes() != target
            }
            Ok(_) => true,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                !entry.may_be_absent()
            }
            Err(error) => return Err(error).context(format!("cannot read {}", file.display())),
        };
        edited.extend(is_edited.then_some(entry));
    }
    // A file is unchanged if it matches as it stands, or after line-ending and clean filters.
    for filters in ["--no-filters", "--filters"] {
        files = differing(checkout, files, filters)?;
    }
    Ok(edited.into_iter().chain(files).map(|entry| entry.path.as_path()).collect())
}

fn differing<'a>(
    checkout: Checkout,
    files: Vec<&'a IndexEntry>,
    filters: &str,
) -> Result<Vec<&'a IndexEntry>> {
    if files.is_empty() {
        return Ok(files);
    }
    let paths: String = files.iter().map(|entry| quoted_line(&entry.path)).collect();
    let hash = checkout.git().args(["hash-object", filters, "--stdin-paths"]);
    let hashes = hash.input(paths).text()?;
    ensure!(hashes.lines().count() == files.len(), "`git hash-object` left out a file");
    let pairs = files.into_iter().zip(hashes.lines());
    Ok(pairs.filter(|(entry, hash)| entry.object != *hash).map(|(entry, _)| entry).collect())
}

/// `--stdin-paths` has no `-z`, but reads C-style quotes.
fn quoted_line(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes().iter();
    format!("\"{}\"\n", bytes.map(|byte| format!("\\{byte:03o}")).collect::<String>())
}
