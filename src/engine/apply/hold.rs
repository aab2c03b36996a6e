//! An action's hold on the apply lock, which it gives up while a setup or a teardown runs.

use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reconcilers::facts::LongJob;
use reconcilers::plan::change::Change;

use super::job::Job;
use crate::adapters::state::{ApplyLock, Held};
use crate::sys::interrupt::interrupted;
use crate::sys::parallel::locked;
use crate::sys::process::Keepers;
use crate::sys::progress;

/// What one action holds. That of a check or a landing is empty.
#[derive(Default)]
pub struct Hold<'a> {
    lock: Mutex<Option<ApplyLock>>,
    /// The lock of its workspace's setup, and where that setup's commands are noted.
    setup: OnceLock<(Held, Keepers)>,
    on_release: Option<&'a (dyn Fn() + Sync)>,
}

impl<'a> Hold<'a> {
    pub fn new(lock: Option<ApplyLock>, on_release: &'a (dyn Fn() + Sync)) -> Self {
        Self { lock: Mutex::new(lock), setup: OnceLock::new(), on_release: Some(on_release) }
    }

    pub fn into_lock(self) -> Option<ApplyLock> {
        locked(&self.lock).take()
    }
}

impl Job<'_> {
    /// Takes the apply lock, unless the action was handed it. It waits until no setup or teardown
    /// of its workspace runs, and claims the next one if it may start one.
    pub(super) fn take_hold(&self) -> Result<()> {
        let state = &self.site.state;
        if locked(&self.hold.lock).is_none() {
            self.take_apply_lock()?;
        }
        let Some(branch) = self.action.address.branch() else { return Ok(()) };
        let setup = LongJob::Setup(branch.clone());
        let is_busy = || {
            Ok::<_, anyhow::Error>(
                state.is_running(&setup)? || state.keepers_of(&setup).are_busy()?,
            )
        };
        while is_busy()? {
            progress::remark("Waiting for a command that an earlier apply started to end.");
            locked(&self.hold.lock).take();
            while is_busy()? {
                ensure!(!interrupted(), "interrupted");
                thread::sleep(Duration::from_millis(25));
            }
            self.take_apply_lock()?;
        }
        let may_run_scripts = match &self.action.change {
            Change::Create(create) => !create.in_app,
            Change::Archive(archive) => archive.teardown.is_some(),
            _ => false,
        };
        if may_run_scripts {
            let claim = state.claim(&setup)?.context("another run of hiveform has it in hand")?;
            let _ = self.hold.setup.set(claim);
        }
        Ok(())
    }

    /// Runs commands of the user's, which may take long. Those of a setup or a teardown run without
    /// the apply lock. `run` is told where to note them.
    pub fn run_long<T>(&self, run: impl FnOnce(&Keepers) -> Result<T>) -> Result<T> {
        let Some((_, keepers)) = self.hold.setup.get() else { return run(&self.keepers) };
        let Some(lock) = locked(&self.hold.lock).take() else { return run(keepers) };
        let branch = self.action.address.branch();
        let recorded = || Some(self.site.state.whole_policy().ok()??.task(branch?));
        let before = recorded();
        drop(lock);
        self.hold.on_release.inspect(|tell| tell());
        let ran = run(keepers);
        let taken = self.take_apply_lock();
        if recorded() != before {
            locked(&self.executor.outdated).extend(branch.cloned());
        }
        ran.and_then(|ran| taken.map(|()| ran))
    }

    fn take_apply_lock(&self) -> Result<()> {
        let lock = self.site.state.lock_apply(|what| self.step(&format!("waiting for {what}")))?;
        *locked(&self.hold.lock) = Some(lock);
        // Another run may have held the lock meanwhile.
        self.executor.facts.forget();
        Ok(())
    }
}
