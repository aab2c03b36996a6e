//! Running agents. Each runs under an *owner*: a hiveform process that starts it, stays, and
//! publishes its state. Everything else leaves an [`Order`] for the owner, or reads that state.

pub mod control;
mod lines;
pub mod mail;
mod owner;
mod recorder;
pub mod start;
mod surroundings;
pub mod verdict;

use std::collections::BTreeMap;
use std::path::PathBuf;

use reconcilers::facts::Delivered;
use reconcilers::manifest::{AgentCommand, Interval, LaunchMethod, MemorySize};
use reconcilers::names::{Branch, VariableName, WorkspaceId};
use reconcilers::plan::grant::Grant;
use reconcilers::resources::agent::message::Message;
use serde::{Deserialize, Serialize};

pub use owner::run_as_ordered;

/// Set for an agent that hiveform runs itself.
pub const IS_MANAGED: &str = "HIVEFORM_MANAGED";

/// All that an owner needs to run an agent. It holds no credential.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub command: AgentCommand,
    /// More arguments, after the command's own.
    pub arguments: Vec<String>,
    pub workplace: Workplace,
    /// How hiveform runs it. None if a person has started it, and only a person may stop it.
    pub launch: Option<LaunchMethod>,
    /// Whether it shares its owner's streams, and may wait there for more turns.
    pub has_terminal: bool,
    pub grant: Option<Grant>,
    pub memory_limit: Option<MemorySize>,
    /// With this, its owner ends it after one turn, or after this long. No plan stops a reviewer.
    #[serde(default)]
    pub one_turn: Option<Interval>,
    /// The conversation to go on with.
    pub resume: Option<String>,
    pub turn: Turn,
    /// What people read: a host's transcript, or a program's output.
    pub log: PathBuf,
}

/// Where an agent works, and what it is told of that in its variables.
#[derive(Clone, Serialize, Deserialize)]
pub struct Workplace {
    pub branch: Branch,
    pub path: PathBuf,
    pub source: Option<Branch>,
    pub primary: PathBuf,
    /// Its mailbox, if it has one.
    pub id: Option<WorkspaceId>,
    pub ports: BTreeMap<VariableName, u16>,
    pub env_file: Option<String>,
    /// The DevSwarm app's id for the repository, if the workspace is the app's.
    pub app_repository: Option<String>,
}

/// One turn that an agent is to take.
#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    /// The owner publishes this once it has taken the turn up.
    pub number: u32,
    pub message: Message,
    /// The mail in the message, which is marked as read when the agent finishes the turn.
    pub delivered: Delivered,
}

impl Order {
    /// Where the output of its process is kept. A host's is not for reading, but may tell why it
    /// has stopped.
    pub fn output_file(&self) -> PathBuf {
        if crate::adapters::hosts::abilities(&self.command).converses {
            self.log.with_extension("screen")
        } else {
            self.log.clone()
        }
    }
}
