//! Everything of hiveform that touches the world. The decisions are in the `reconcilers` crate.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

mod agent;
mod apply;
mod cli;
mod config;
mod devswarm;
mod doctor;
mod drift;
mod error;
mod git;
mod hooks;
mod hosts;
mod manifest;
mod mesh;
mod observe;
mod plan_file;
mod planner;
mod project;
mod recover;
mod render;
mod scheduler;
mod site;
mod state;
mod store;
mod supervisor;
mod sys;
mod terminal;
mod trash;
mod watch;

fn main() -> std::process::ExitCode {
    cli::main().into()
}
