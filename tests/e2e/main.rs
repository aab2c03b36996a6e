//! End-to-end tests: the real binary, real git and real SQLite, in a scratch home.
#![allow(clippy::disallowed_types, clippy::disallowed_methods)]

mod apply;
mod create;
mod devswarm;
mod doctor;
mod drift;
mod examples;
mod generated;
mod guards;
mod hooks;
mod lifecycle;
mod manifest;
mod mesh;
mod observe;
mod output;
mod overnight;
mod promises;
mod recover;
mod retention;
mod rig;
mod setup;
mod store;
mod supervisor;
mod turns;
mod units;
mod watch;
