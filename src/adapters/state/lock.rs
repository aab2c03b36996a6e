//! Locks that the kernel releases when their holder dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reconcilers::names::{Branch, UnitName};

use super::State;
use crate::sys::files::{create_private_folder, private_file};
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::locked;
use crate::sys::process::Keepers;
use crate::sys::progress;

const BUSY: &str = "busy.lock";

/// A lock that is held until this is dropped.
pub struct Held(File);

/// Unlocks explicitly. Closing would not be enough while a child process that is just starting
/// shares the file.
impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The apply lock. The threads of one run share it, and it is released when the last lets go.
pub type ApplyLock = Arc<Held>;

impl State {
    /// Takes the apply lock, and waits for the commands that a killed apply left running. So
    /// nothing that is observed under the lock is about to change.
    pub fn lock_apply(&self, on_wait: impl Fn(&str)) -> Result<ApplyLock> {
        let take = || {
            self.share_apply_lock(|keepers| {
                keepers.wait(|| on_wait("a command that an earlier apply started")).map(|()| true)
            })
        };
        wait_for(take, || on_wait("another apply of this project"))
    }

    /// The timer never waits for an apply.
    pub fn try_lock_apply(&self) -> Result<Option<ApplyLock>> {
        self.share_apply_lock(|keepers| Ok(!keepers.are_busy()?))
    }

    /// The lock that this run holds. Otherwise a new one, if it is free and earlier commands
    /// `have_ended`.
    fn share_apply_lock(
        &self,
        have_ended: impl Fn(Keepers) -> Result<bool>,
    ) -> Result<Option<ApplyLock>> {
        let mut own = locked(&self.apply_lock);
        if let Some(lock) = own.upgrade() {
            return Ok(Some(lock));
        }
        let Some(held) = try_lock(&self.folder.join("apply.lock"))? else { return Ok(None) };
        if !have_ended(self.keepers())? {
            return Ok(None);
        }
        *locked(&self.taken_ports) = None;
        let lock = Arc::new(held);
        *own = Arc::downgrade(&lock);
        Ok(Some(lock))
    }

    /// Guards git's list of worktrees, which is not safe to read or change during another change.
    /// The apply lock does not cover it, because the queue runs beside an apply.
    pub fn lock_worktrees(&self, is_to_change: bool) -> Result<Held> {
        let path = self.folder.join("worktrees.lock");
        let file = lock_file(&path)?;
        let locked = if is_to_change { file.lock() } else { file.lock_shared() };
        locked.map(|()| Held(file)).with_context(|| format!("cannot lock {}", path.display()))
    }

    /// Keeps two edits of the manifest from losing one of them.
    pub fn lock_manifest(&self) -> Result<Held> {
        wait_for(|| try_lock(&self.folder.join("manifest.lock")), || ())
    }

    pub fn try_lock_sweep(&self) -> Result<Option<Held>> {
        try_lock(&self.folder.join("sweep.lock"))
    }

    /// Keeps a recovery and a setup, check or land of one workspace apart.
    pub fn lock_workspace(&self, branch: &Branch, on_wait: impl FnOnce()) -> Result<Held> {
        wait_for(|| self.try_lock_workspace(branch), on_wait)
    }

    pub fn try_lock_workspace(&self, branch: &Branch) -> Result<Option<Held>> {
        try_lock(&self.workspace_folder(branch).join(BUSY))
    }

    pub fn try_lock_unit(&self, name: &UnitName) -> Result<Option<Held>> {
        try_lock(&self.units_folder().join(format!("{name}.lock")))
    }

    /// Every project shares the user's one crontab, so this locks the folder that holds them all.
    pub fn lock_schedulers(&self) -> Result<Held> {
        let all = self.folder.parent().context("the state has a parent folder")?;
        let locked = File::open(all).and_then(|folder| folder.lock().map(|()| Held(folder)));
        locked.with_context(|| format!("cannot lock {}", all.display()))
    }
}

fn lock_file(path: &Path) -> Result<File> {
    let cannot = || format!("cannot lock {}", path.display());
    create_private_folder(path.parent().with_context(cannot)?)?;
    private_file().read(true).append(true).open(path).with_context(cannot)
}

pub(super) fn try_lock(path: &Path) -> Result<Option<Held>> {
    let file = lock_file(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(Held(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => bail!("cannot lock {}: {error}", path.display()),
    }
}

fn wait_for<T>(take: impl Fn() -> Result<Option<T>>, on_wait: impl FnOnce()) -> Result<T> {
    let mut on_wait = Some(on_wait);
    let _task = progress::task("waiting for the lock");
    loop {
        match take()? {
            Some(held) => return Ok(held),
            None => on_wait.take().into_iter().for_each(|say| say()),
        }
        ensure!(!interrupted(), "interrupted");
        thread::sleep(Duration::from_millis(25));
    }
}
