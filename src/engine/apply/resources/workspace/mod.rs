//! The steps that make, change and retire a workspace.

pub mod commands;
pub(super) mod create;
pub(super) mod delete;
pub mod gates;

pub mod ports;
mod provider;
pub(super) mod retire;
pub mod setup;
pub(super) mod update;
