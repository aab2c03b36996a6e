//! The loop: observe, plan, apply and verify, and the commands that are built on it.

pub mod agent;
pub mod apply;
pub mod doctor;
pub mod drift;
pub mod observe;
pub mod plan_file;
pub mod planner;
mod pull_requests;
pub mod report;
pub mod review;
pub mod status;
pub mod supervisor;
