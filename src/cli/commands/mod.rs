//! The arguments of each command, and what it prints.

pub mod add;
pub mod apply;
pub mod clean;
pub mod confirm;
pub mod doctor;
pub mod drift;
mod editing;
pub mod exec;
pub mod hook;
pub mod inspect;
pub mod manifest;
pub mod mesh;
pub mod named;
pub mod plan;
pub mod recover;
pub mod reference;
pub mod retention;
pub mod review;
pub mod run_unit;
pub mod selection;
pub mod show;
pub mod start;
pub mod status;
pub mod supervise;
pub mod tasks;
pub mod undo;
pub mod wake;
