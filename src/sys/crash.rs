//! Named steps at which the tests kill a debug build. A release build has none of this.

use std::cell::RefCell;
use std::env;
use std::fmt::Debug;
use std::fs::File;
use std::io::Write;

use rustix::process::{Signal, getpid, kill_process};

thread_local!(static ACTION: RefCell<String> = RefCell::default());

/// From now on, this thread's steps are also known as `STEP in VARIANT`, by the variant of `change`.
pub fn name_steps_after(change: &impl Debug) {
    if cfg!(debug_assertions) {
        let variant: String = format!("{change:?}").split('(').take(1).collect();
        ACTION.set(format!(" in {variant}"));
    }
}

/// Kills the process if `HIVEFORM_CRASH_AT` names this step, and lists the step in the file that
/// `HIVEFORM_STEP_LOG` names.
pub fn crash_point(step: &str) {
    if !cfg!(debug_assertions) {
        return;
    }
    let whole = ACTION.with_borrow(|action| format!("{step}{action}"));
    if let Some(log) = env::var_os("HIVEFORM_STEP_LOG") {
        let log = File::options().create(true).append(true).open(log);
        let _ = log.and_then(|mut log| log.write_all(format!("{whole}\n").as_bytes()));
    }
    if env::var("HIVEFORM_CRASH_AT").is_ok_and(|at| at == step || at == whole) {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
