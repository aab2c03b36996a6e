//! End-to-end tests: the real binary, real git and real SQLite, in a scratch home.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

mod create;
mod generated;
mod rig;
