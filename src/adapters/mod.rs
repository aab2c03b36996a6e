//! One module for each thing outside hiveform. An adapter reads and changes it, and decides nothing.

pub mod anti_hall;
pub mod commands;
pub mod devswarm;
pub mod env_file;
pub mod forge;
pub mod git;
pub mod hosts;
pub mod include;
pub mod manifest;
pub mod project;
pub mod scheduler;
pub mod settings_file;
pub mod shell_variables;
pub mod site;
pub mod state;
pub mod tmux;
pub mod trash;
