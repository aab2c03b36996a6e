//! Named steps at which the tests kill a debug build. A release build has none of this.

use std::cell::RefCell;
use std::env;
use std::fs::File;
use std::io::Write;

use rustix::process::{Signal, getpid, kill_process};

thread_local!(static ACTION: RefCell<String> = RefCell::default());

/// From now on, this thread's steps are also known as `STEP in VARIANT`.
pub fn name_steps_after(variant: &str) {
    if cfg!(debug_assertions) {
        ACTION.set(format!(" in {variant}"));
    }
}

/// Kills the process if `HIVEFORM_CRASH_AT` names this step, and lists the step in the file that
/// `HIVEFORM_STEP_LOG` names.
pub fn crash_point(step: &str) {
    if !cfg!(debug_assertions) {
        return;
    }
    assert!(CRASH_POINTS.contains(&step), "{step} is not listed");
    let whole = ACTION.with_borrow(|action| format!("{step}{action}"));
    if let Some(log) = env::var_os("HIVEFORM_STEP_LOG") {
        let log = File::options().create(true).append(true).open(log);
        let _ = log.and_then(|mut log| log.write_all(format!("{whole}\n").as_bytes()));
    }
    if env::var("HIVEFORM_CRASH_AT").is_ok_and(|at| at == step || at == whole) {
        let _ = kill_process(getpid(), Signal::KILL);
    }
}

/// Every step that [`crash_point`] may name, so that the tests can make sure to kill at each.
#[rustfmt::skip]
pub const CRASH_POINTS: &[&str] = &[
    "ack:begun", "ack:committed",
    "agent:launched", "agent:ordered", "agent:stopped", "agent:waking",
    "align:recorded",
    "apply:begun", "apply:ended", "apply:journalled", "apply:performed",
    "archive:descriptor", "archive:intent", "archive:marker", "archive:provided",
    "archive:recorded", "archive:registry", "archive:stored", "archive:torn-down", "archive:summary",
    "bodies:held",
    "check:mailed", "check:marked", "check:ran",
    "config:edited",
    "create:added", "create:checked-out", "create:completed", "create:kept", "create:launched",
    "create:launching", "create:ran", "create:recorded", "create:registered",
    "create:set-aside", "create:set-up",
    "delete:copied", "delete:discarded", "delete:indexed", "delete:recorded",
    "done:marked",
    "edit:recorded", "edit:saved",
    "forget:held", "forget:restored", "forget:trashed",
    "hooks:noted", "hooks:written",
    "include:placed", "include:staged",
    "land:fetched", "land:ran",
    "merge:journalled",
    "migrate:built", "migrate:switched", "migrate:unmarked",
    "move:followed", "move:recorded", "move:repaired",
    "policy:published", "policy:recorded",
    "prune:archived", "prune:begun", "prune:cleared", "prune:compacted",
    "prune:uncommitted",
    "pull-request:closed", "pull-request:mailed", "pull-request:merged", "pull-request:opened",
    "pull-request:pushed",
    "queue:checked", "queue:mailed", "queue:pushed", "queue:recorded",
    "queue:absorbed", "queue:closed", "queue:delivered", "queue:inbox",
    "queue:logged", "queue:opened", "queue:read", "queue:stored",
    "reap:raised", "reap:saved",
    "restore:recorded", "restore:registry", "restore:reopened", "restore:stored",
    "restore:taken-back",
    "review:begun", "review:cleared", "review:mailed", "review:started",
    "send:inserted",
    "state:migrated", "state:migrating",
    "sweep:announced",
    "trash:admin-back", "trash:admin-moved", "trash:condemned", "trash:disposed",
    "trash:emptied", "trash:files-back", "trash:files-copied", "trash:files-moved",
    "trash:held", "trash:relinked", "trash:sweeping",
    "unit:recorded", "unit:removed", "unit:written",
    "update:provided", "update:told",
];
