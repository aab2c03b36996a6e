//! The steps that make, change and retire a workspace.

mod commands;
mod create;
mod delete;
mod gates;
mod include;
mod ports;
mod provider;
mod retire;
mod update;
