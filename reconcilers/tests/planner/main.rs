//! The planner, against a world that is only data.

mod agent;
mod cases;
mod convergence;
mod grant;
mod guards;
mod model;
mod parsers;
mod pull_requests;
mod queue;
mod reviewer;
mod supervisor;
mod undo;
