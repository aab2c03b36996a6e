//! Everything of hiveform that touches the world. The decisions are in the `reconcilers` crate.
//!
//! The modules are layers. Each may use those above it in this list, and none below.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]
#![warn(missing_docs)]

// Files, processes and SQLite.
mod sys;

// One module for each thing outside hiveform.
mod adapters;

// The loop: observe, plan, apply, and the timer that repeats it.
mod engine;

// What agents call: the mesh verbs and the hooks.
mod agents;

// Arguments in; text and exit codes out.
mod cli;

pub use sys::CRASH_POINTS;

/// Runs the command that this process's arguments name.
pub fn run() -> std::process::ExitCode {
    cli::main().into()
}
