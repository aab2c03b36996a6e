//! The operating system, with one module for each dangerous effect.

pub mod awake;
pub mod copy;
mod crash;
pub mod env;
pub mod error;
pub mod files;
pub mod interrupt;
pub mod lineage;
pub mod occupants;
pub mod parallel;
pub mod process;
pub mod programs;
pub mod progress;
pub mod redact;
pub mod remove;
pub mod resolver;
pub mod screen;
pub mod signal;
pub mod sqlite;

pub use crash::{CRASH_POINTS, crash_point, name_steps_after};
