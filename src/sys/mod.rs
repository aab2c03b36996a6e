//! The operating system, with one door for each dangerous effect.

pub mod copy;
pub mod files;
pub mod lineage;
pub mod occupants;
pub mod parallel;
pub mod process;
pub mod remove;
pub mod resolver;
pub mod signal;
pub mod sqlite;

/// Lets the tests kill a debug build at a named step, through `HIVEFORM_CRASH_AT`.
pub fn crash_point(name: &str) {
    if cfg!(debug_assertions) && std::env::var_os("HIVEFORM_CRASH_AT").is_some_and(|at| at == name)
    {
        let _ =
            rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}
