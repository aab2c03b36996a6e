//! What the supervisor leaves behind: its last report, a sign of life, and logs of bounded size.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bytesize::ByteSize;
use jiff::Timestamp;

use super::State;
use crate::sys::files::{Durability, list, modified, private_file, read_text, write_atomic};
use crate::sys::redact::redact;
use crate::sys::remove;

const LOG_LIMIT: ByteSize = ByteSize::mib(1);
/// With less free space than this, a disk counts as full.
const ROOM: ByteSize = ByteSize::kib(256);

impl State {
    pub fn drift_file(&self) -> PathBuf {
        self.folder.join("drift.json")
    }

    pub fn sweep_stamp(&self) -> PathBuf {
        self.folder.join("swept")
    }

    pub fn stamp_sweep(&self) -> Result<()> {
        write_atomic(&self.sweep_stamp(), "", Durability::Unsynced)
    }

    /// The time from which a sweep is expected. A newly recorded policy resets it, to give the
    /// timer time to start.
    pub fn sweep_expected_since(&self) -> Result<Timestamp> {
        let newest = modified(&self.sweep_stamp())?.max(modified(&self.policy_file())?);
        newest.context("the recorded policy is gone")
    }

    fn failed_sweep(&self) -> PathBuf {
        self.folder.join("sweep-failed")
    }

    /// Notes that a sweep has left no report. A full disk may still take the file without its text.
    pub fn note_failed_sweep(&self, cause: &str) {
        let file = private_file().write(true).truncate(true).open(self.failed_sweep());
        let _ = file.and_then(|mut file| file.write_all(redact(cause).as_bytes()));
    }

    pub fn forget_failed_sweep(&self) -> Result<()> {
        remove::file(&self.failed_sweep())
    }

    /// Why nothing can be recorded, which no report that is saved here could say.
    pub fn why_unwritable(&self) -> Option<String> {
        let disk = rustix::fs::statvfs(&self.folder).ok().filter(|disk| disk.f_blocks > 0);
        if disk.is_some_and(|disk| ByteSize(disk.f_bavail.saturating_mul(disk.f_frsize)) < ROOM) {
            return Some(format!("the disk of {} is full", self.folder.display()));
        }
        let cause = read_text(&self.failed_sweep()).ok()??;
        let cause = if cause.is_empty() { "its folder could not be written" } else { &cause };
        Some(format!("the last sweep left no report: {cause}"))
    }

    fn sweep_log(&self) -> PathBuf {
        self.folder.join("sweep.log")
    }

    pub fn log_sweep(&self, line: &str) -> Result<()> {
        let path = self.sweep_log();
        let line = format!("{:.0} {line}\n", Timestamp::now());
        let log = private_file().append(true).open(&path);
        let written = log.and_then(|mut log| log.write_all(line.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))
    }

    /// Copies a full log over the one before it and empties it, since a unit may hold it open.
    pub fn rotate_logs(&self) -> Result<()> {
        let is_full = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == "log")
                && path.metadata().is_ok_and(|log| log.len() > LOG_LIMIT.as_u64())
        };
        let logs = list(&self.units_folder())?.into_iter().chain([self.sweep_log()]);
        logs.filter(is_full).try_for_each(|log| {
            let rotated =
                fs::copy(&log, log.with_added_extension("1")).and_then(|_| File::create(&log));
            rotated.map(drop).with_context(|| format!("cannot rotate {}", log.display()))
        })
    }
}
