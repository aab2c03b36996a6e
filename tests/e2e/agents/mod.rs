//! Agents that hiveform runs: scripted programs, and the real hosts with a scripted model.

mod authority;
mod hosts;
mod model;
mod night;
mod order;
mod overnight;
mod owner;
mod programs;
mod real;
pub mod reviewer;

use crate::rig::Crew;

const ALL_DUTIES: &str = "units.scheduler = 'none'\nunits.supervisor.unattended = ['create', 'agents', 'check', 'land', 'archive']";
const UNTIL_DONE: &[&str] = &["supervise", "--until-done"];
