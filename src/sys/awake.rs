//! Keeping a Mac from going to sleep.

use std::path::Path;
use std::process::{self, Child};

use anyhow::Result;

use super::process::Process;
use super::programs;

/// While this is held, the machine does not sleep when idle. Closing the lid still puts it to
/// sleep.
pub struct StayAwake {
    caffeinate: String,
    holder: Option<Child>,
}

impl StayAwake {
    /// None on a machine that has no `caffeinate`.
    pub fn find() -> Option<Self> {
        Some(Self { caffeinate: programs::find("caffeinate", None)?, holder: None })
    }

    pub fn hold(&mut self) -> Result<()> {
        if self.holder.is_none() {
            // With `-w` it ends even if hiveform is killed.
            let args = ["-i", "-w", &process::id().to_string()];
            self.holder = Some(Process::new(&self.caffeinate, Path::new("/")).args(args).silent()?);
        }
        Ok(())
    }

    pub fn let_go(&mut self) {
        if let Some(mut holder) = self.holder.take() {
            let _ = holder.kill().and_then(|()| holder.wait());
        }
    }
}

impl Drop for StayAwake {
    fn drop(&mut self) {
        self.let_go();
    }
}
