//! Locks that the kernel releases when their holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reconcilers::names::Branch;

use super::State;
use crate::sys::files::create_private_folder;
use crate::sys::process::interrupted;

pub struct Held(File);

impl Held {
    pub fn file(&self) -> &File {
        &self.0
    }
}

/// Unlocks for any daemon that inherited the file, too.
impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl State {
    /// One apply runs at a time.
    pub fn lock_apply(&self, on_wait: impl FnOnce()) -> Result<Held> {
        wait_for(&self.folder.join("apply.lock"), on_wait)
    }

    /// A workspace's commands share this lock, so after a crash the next apply waits for one that
    /// is still running.
    pub fn lock_workspace(&self, branch: &Branch, on_wait: impl FnOnce()) -> Result<Held> {
        wait_for(&self.workspace_folder(branch).join("busy.lock"), on_wait)
    }
}

fn wait_for(path: &Path, on_wait: impl FnOnce()) -> Result<Held> {
    let cannot = || format!("cannot lock {}", path.display());
    create_private_folder(path.parent().with_context(cannot)?)?;
    let file =
        File::options().create(true).read(true).append(true).open(path).with_context(cannot)?;
    let mut on_wait = Some(on_wait);
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Held(file)),
            Err(TryLockError::WouldBlock) => on_wait.take().into_iter().for_each(|say| say()),
            Err(TryLockError::Error(error)) => bail!("{}: {error}", cannot()),
        }
        ensure!(!interrupted(), "interrupted");
        thread::sleep(Duration::from_millis(25));
    }
}
