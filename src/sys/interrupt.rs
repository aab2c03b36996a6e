//! Ctrl-C, and the signals by which a scheduler asks for the same.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

static IS_FINAL: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C stops the running processes and leaves hiveform to finish its records.
pub fn catch_interrupts() -> Result<()> {
    static IS_CAUGHT: AtomicBool = AtomicBool::new(false);
    if IS_CAUGHT.swap(true, Ordering::Relaxed) {
        return Ok(());
    }
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED))?;
    }
    Ok(())
}

/// Like [`catch_interrupts`], for a command that then ends without looking at anything again.
pub fn stop_on_interrupt() -> Result<()> {
    IS_FINAL.store(true, Ordering::Relaxed);
    catch_interrupts()
}

/// Lets processes run again once the interrupted work has wound down.
pub fn resume_after_interrupt() {
    INTERRUPTED.fetch_and(IS_FINAL.load(Ordering::Relaxed), Ordering::Relaxed);
}

/// Whether hiveform has been asked to stop.
pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}
