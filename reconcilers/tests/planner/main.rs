//! The planner, against a world that is only data.

mod cases;
mod convergence;
mod guards;
mod model;
mod parsers;
mod queue;
mod undo;
