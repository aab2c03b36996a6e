//! The index entries that `git status` does not look behind: flagged files and submodules.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Checkout, path, records};

const SYMLINK: u32 = 0o120000;
const SUBMODULE: u32 = 0o160000;

pub struct Entry {
    pub path: PathBuf,
    /// From `git ls-files -v`: `S` for skip-worktree, and lower case for assume-unchanged.
    tag: u8,
    mode: u32,
    object: String,
}

impl Entry {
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

pub fn beyond_status(checkout: Checkout, hash_bytes: Option<usize>) -> Result<Vec<Entry>> {
    if let (Some(hash_bytes), Ok(index)) = (hash_bytes, fs::read(checkout.git_dir.join("index")))
        && is_plain(&index, hash_bytes) == Some(true)
    {
        return Ok(Vec::new());
    }
    let listing = checkout.git().args(["ls-files", "-z", "-v", "--stage"]).stdout()?;
    let entries: Option<Vec<_>> = records(&listing).map(Entry::parse).collect();
    let mut entries = entries.context("cannot parse `git ls-files`")?;
    entries.retain(|entry| entry.is_flagged() || entry.is_submodule());
    Ok(entries)
}

/// Saves a process by recognising the usual index, as in gitformat-index(5): version 2, which has
/// no skip-worktree bit, in one file, with no assume-unchanged bit and no submodule.
pub(super) fn is_plain(index: &[u8], hash_bytes: usize) -> Option<bool> {
    const ASSUME_UNCHANGED: u8 = 0x80;
    let word = |at: usize| Some(u32::from_be_bytes(*index.get(at..)?.first_chunk()?));
    if !index.starts_with(b"DIRC\0\0\0\x02") {
        return Some(false);
    }
    let mut at = 12;
    for _ in 0..word(8)? {
        let flags = at + 40 + hash_bytes;
        if word(at + 24)? == SUBMODULE || index.get(flags)? & ASSUME_UNCHANGED != 0 {
            return Some(false);
        }
        let name = index.get(flags + 2..)?.iter().position(|&byte| byte == 0)?;
        at += (flags + 2 + name + 1 - at).next_multiple_of(8);
    }
    // Extensions that change the meaning of the entries have lower-case names.
    while at + hash_bytes < index.len() && index[at].is_ascii_uppercase() {
        at += 8 + word(at + 4)? as usize;
    }
    Some(at + hash_bytes == index.len())
}

/// The flagged files whose bytes differ from the index.
pub fn hidden_edits<'a>(checkout: Checkout, entries: &'a [Entry]) -> Result<Vec<&'a Path>> {
    let (mut edited, mut files) = (Vec::new(), Vec::new());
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
    files: Vec<&'a Entry>,
    filters: &str,
) -> Result<Vec<&'a Entry>> {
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
