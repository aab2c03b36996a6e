//! The write-ahead log around reads of the app's queue, which hand a message over only once.
//!
//! A read prints straight into a spill file, so its output outlives hiveform. From there it moves
//! to the log as a batch, which stays pending until a second record closes it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::adapters::anti_hall::files::{each_line, read_bytes};
use crate::adapters::anti_hall::now_ms;
use crate::sys::files::{
    create_private_folder, if_found, list, private_file, read_json, read_tail, reading,
};
use crate::sys::{crash_point, remove};

const ROTATE_AT: ByteSize = ByteSize::mib(1);
const LONGEST_BATCH: ByteSize = ByteSize::mib(64);
/// The free space that is required before a read. It is checked because syncing an empty write
/// succeeds even on a full disk.
const ROOM: ByteSize = ByteSize::mib(16);
/// The ending of a spill that holds a read's bare output. anti-hall's are JSON.
const OUTPUT: &str = "out";

/// The output of one read of the queue.
#[derive(Serialize, Deserialize)]
pub struct Batch {
    /// Its id, by which a later record closes it.
    e: String,
    #[serde(default)]
    ts: i64,
    pub raw: String,
    pub worktree: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "t", rename_all = "lowercase")]
enum Record {
    Batch(Batch),
    Done { e: String },
    Quarantine { e: String },
}

/// How a batch was dealt with.
#[derive(Serialize)]
#[serde(tag = "t", rename_all = "lowercase")]
pub enum Closing {
    Done { imported: u64, duplicate: u64 },
    Quarantine { reason: &'static str },
}

/// One reader's log. Use it only under that reader's lock.
pub struct Wal {
    pub path: PathBuf,
    spills: PathBuf,
}

impl Wal {
    pub fn new(path: PathBuf, spills: PathBuf) -> Self {
        Self { path, spills }
    }

    /// Every batch in order, and whether it is closed. A torn line is no record.
    fn batches(&self) -> Result<Vec<(Batch, bool)>> {
        let mut batches: Vec<(Batch, bool)> = Vec::new();
        each_line(&self.path, |line| {
            match serde_json::from_str(line) {
                Ok(Record::Batch(batch)) => batches.push((batch, false)),
                Ok(Record::Done { e } | Record::Quarantine { e }) => {
                    let open = batches.iter_mut().rev().find(|(it, closed)| !closed && it.e == e);
                    open.into_iter().for_each(|(_, closed)| *closed = true);
                }
                Err(_) => {}
            }
            Ok(())
        })?;
        Ok(batches)
    }

    /// The batches that are not closed yet, in order.
    pub fn pending(&self) -> Result<Vec<Batch>> {
        Ok(self.batches()?.into_iter().filter(|(_, closed)| !closed).map(|it| it.0).collect())
    }

    /// A cheap test for undelivered mail. Batches are closed in order, so none is open if the log
    /// ends with a closing record.
    pub fn may_hold_mail(&self) -> Result<bool> {
        let tail = if_found(read_tail(&self.path, 512)).with_context(reading(&self.path))?;
        let last = tail.as_deref().and_then(|tail| tail.lines().last()).map(serde_json::from_str);
        let is_closed =
            matches!(last, None | Some(Ok(Record::Done { .. } | Record::Quarantine { .. })));
        Ok(!is_closed || !self.spilled()?.is_empty())
    }

    pub fn close(&self, batch: &Batch, closing: Closing) -> Result<()> {
        let mut record = serde_json::to_value(closing)?;
        (record["e"], record["ts"]) = (batch.e.as_str().into(), now_ms().into());
        append_lines(&self.path, &format!("{record}\n"))
    }

    /// The file for one read to print into. It fails unless both it and the log can be written.
    pub fn begin_read(&self) -> Result<File> {
        append_lines(&self.path, "")?;
        let name = format!("{}-{}-0-{:x}", now_ms(), process::id(), fastrand::u32(..));
        let path = self.spills.join(name).with_added_extension(OUTPUT);
        let spill = open_to_append(&path)?;
        // The read inherits this lock, and keeps it if hiveform is killed.
        spill.lock()?;
        let disk = rustix::fs::fstatvfs(&spill)?;
        let free = ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize));
        ensure!(free >= ROOM, "{} has under {ROOM} free", self.spills.display());
        Ok(spill)
    }

    /// How many outputs wait in spills.
    pub fn unlogged(&self) -> Result<usize> {
        let has_output = |file: &&PathBuf| file.metadata().is_ok_and(|file| file.len() > 0);
        Ok(self.spilled()?.iter().filter(has_output).count())
    }

    fn spilled(&self) -> Result<Vec<PathBuf>> {
        let mut files = list(&self.spills)?;
        files.retain(|file| file.extension().is_some_and(|it| it == OUTPUT || it == "json"));
        Ok(files)
    }

    /// Moves every spill file into the log. Returns the outputs that the log already had, which
    /// happens with releases of the app whose reads do not consume mail.
    pub fn absorb(&self, worktree: &Path) -> Result<Vec<String>> {
        let mut repeats = Vec::new();
        for file in self.spilled()? {
            if file.extension().is_some_and(|ending| ending != OUTPUT) {
                read_json(&file)?.map(|batch| self.add(batch)).transpose()?;
                rename(&file, &file.with_added_extension("absorbed"))?;
                continue;
            }
            let raw = finished_output(&file)?;
            if !raw.trim().is_empty() {
                let e = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                let worktree = Some(worktree.to_owned());
                repeats.extend(self.add(Batch { e, ts: now_ms(), raw, worktree })?);
                crash_point("queue:logged");
            }
            remove::file(&file)?;
            crash_point("queue:absorbed");
        }
        Ok(repeats)
    }

    /// Gives the text back if a closed batch has it.
    fn add(&self, batch: Batch) -> Result<Option<String>> {
        let known = self.batches()?;
        if let Some((_, closed)) = known.iter().find(|(it, _)| it.raw == batch.raw) {
            return Ok(closed.then_some(batch.raw));
        }
        let size = if_found(self.path.metadata())?.map_or(0, |file| file.len());
        if size >= ROTATE_AT.as_u64() && known.iter().all(|(_, closed)| *closed) {
            let name = self.path.file_stem().unwrap_or_default().display();
            let folder = self.path.with_file_name("archive");
            create_private_folder(&folder)?;
            rename(&self.path, &folder.join(format!("{name}.{}.ndjson", now_ms())))?;
        }
        let line = serde_json::to_string(&Record::Batch(batch))? + "\n";
        append_lines(&self.path, &line).map(|()| None)
    }
}

fn finished_output(path: &Path) -> Result<String> {
    let file = File::open(path).with_context(reading(path))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("an earlier read still writes {}", path.display()),
        locked => locked.with_context(reading(path))?,
    }
    file.sync_all().with_context(reading(path))?;
    if file.metadata()?.len() > LONGEST_BATCH.as_u64() {
        let kept = path.with_added_extension("oversize");
        rename(path, &kept)?;
        bail!("an answer is over the limit of {LONGEST_BATCH}, and is kept in {}", kept.display());
    }
    Ok(String::from_utf8_lossy(&read_bytes(path)?.unwrap_or_default()).into_owned())
}

fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).with_context(|| format!("cannot move {}", from.display()))
}

/// The file's name is on disk when this returns.
fn open_to_append(path: &Path) -> Result<File> {
    let folder = path.parent().context("a file has a folder")?;
    create_private_folder(folder)?;
    let file = private_file().read(true).append(true).open(path);
    file.and_then(|file| File::open(folder)?.sync_all().map(|()| file))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Appends the lines and syncs them. A last line that a crash cut short is ended first.
pub fn append_lines(path: &Path, lines: &str) -> Result<()> {
    let mut file = open_to_append(path)?;
    let mut append = || -> io::Result<()> {
        let mut last = [b'\n'];
        if let Some(end) = file.metadata()?.len().checked_sub(1) {
            file.read_exact_at(&mut last, end)?;
        }
        file.write_all([if last == [b'\n'] { "" } else { "\n" }, lines].concat().as_bytes())?;
        file.sync_all()
    };
    append().with_context(|| format!("cannot write {}", path.display()))
}
