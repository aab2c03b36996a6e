//! The files through which agents' owners take orders and publish what they see.
//!
//! Each agent has a folder. Its owner holds the lock of a file there for life, so that neither a
//! reused pid nor a step of the clock can make it look ended or alive.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::facts::agent_state::DAY;
use reconcilers::facts::{AgentState, ProviderRefusal, ReviewerVerdict};
use reconcilers::manifest::Argv;
use reconcilers::names::{AgentId, sha256_hex};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Held, State, lock};
use crate::sys::files::{Durability, if_found, list, modified, read_json, reading, write_atomic};
use crate::sys::lineage::Birth;
use crate::sys::process::Mark;
use crate::sys::remove;

/// One agent's folder.
#[derive(Clone)]
pub struct AgentFolder(PathBuf);

/// What an agent's owner publishes. This is a stored format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Published {
    pub state: AgentState,
    /// The last owner, which may have ended.
    pub owner: Option<OwnerProcess>,
    /// How far its driver has counted each of the host's records.
    pub cursors: Cursors,
}

/// A count for each of a host's files or conversations.
pub type Cursors = BTreeMap<String, u64>;

/// The process that owns an agent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct OwnerProcess {
    pub pid: u32,
    pub birth: Option<Birth>,
    /// What all of the agent's processes inherit.
    pub mark: Mark,
}

/// What can be left in an agent's folder.
#[derive(Clone, Copy)]
pub enum Slot {
    /// For the next owner: the agent to start.
    Start,
    Wake,
    Stop,
    /// A reviewer's first order, which stays until its review ends. No other agent has one.
    Assignment,
    /// What a reviewer has answered.
    Verdict,
}

impl AgentFolder {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Blank for an agent that has not had an owner.
    pub fn published(&self) -> Result<Published> {
        Ok(read_json(&self.state_file())?.unwrap_or_default())
    }

    pub fn publish(&self, published: &Published) -> Result<()> {
        write_atomic(&self.state_file(), serde_json::to_vec(published)?, Durability::Unsynced)
    }

    /// Makes this process the only owner, unless there is one. An observer holds the lock for a
    /// moment too.
    pub fn try_lock(&self) -> Result<Option<Held>> {
        lock::try_lock(&self.lock_file())
    }

    pub fn has_owner(&self) -> Result<bool> {
        let path = self.lock_file();
        let Some(file) = if_found(File::open(&path)).with_context(reading(&path))? else {
            return Ok(false);
        };
        match file.try_lock_shared() {
            // Closing is not enough while a child process that is just starting shares the file.
            Ok(()) => file.unlock().map(|()| false).with_context(reading(&path)),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) => Err(error).with_context(reading(&path)),
        }
    }

    pub fn put(&self, slot: Slot, order: &impl Serialize) -> Result<()> {
        let durability = match slot {
            Slot::Start | Slot::Wake | Slot::Stop => Durability::Fleeting,
            Slot::Assignment | Slot::Verdict => Durability::Unsynced,
        };
        write_atomic(&self.slot(slot), serde_json::to_vec(order)?, durability)
    }

    pub fn read<T: DeserializeOwned>(&self, slot: Slot) -> Result<Option<T>> {
        read_json(&self.slot(slot))
    }

    pub fn verdict(&self) -> Result<Option<ReviewerVerdict>> {
        self.read(Slot::Verdict)
    }

    /// Removes and returns what was left there.
    pub fn take<T: DeserializeOwned>(&self, slot: Slot) -> Result<Option<T>> {
        let order = self.read(slot);
        if !matches!(order, Ok(None)) {
            self.clear(slot)?;
        }
        order
    }

    pub fn clear(&self, slot: Slot) -> Result<()> {
        remove::file(&self.slot(slot))
    }

    fn slot(&self, slot: Slot) -> PathBuf {
        self.0.join(match slot {
            Slot::Start => "start.json",
            Slot::Wake => "wake.json",
            Slot::Stop => "stop.json",
            Slot::Assignment => "assignment.json",
            Slot::Verdict => "verdict.json",
        })
    }

    fn state_file(&self) -> PathBuf {
        self.0.join("state.json")
    }

    fn lock_file(&self) -> PathBuf {
        self.0.join("owner.lock")
    }
}

impl State {
    pub fn agent_folder(&self, id: &AgentId) -> AgentFolder {
        AgentFolder(self.folder.join("agents").join(id.as_str()))
    }

    /// The folder of every agent that the project has had.
    pub fn agent_folders(&self) -> Result<Vec<AgentFolder>> {
        Ok(list(&self.folder.join("agents"))?.into_iter().map(AgentFolder).collect())
    }

    /// The tokens that all agents have lately used, by when.
    pub fn recent_tokens(&self) -> Result<BTreeMap<Timestamp, u64>> {
        let since = Timestamp::now().checked_sub(DAY).ok();
        let mut all = BTreeMap::<_, u64>::new();
        for folder in self.agent_folders()? {
            if modified(&folder.state_file())? < since {
                continue;
            }
            for (at, tokens) in folder.published()?.state.recent_tokens {
                let sum = all.entry(at).or_default();
                *sum = sum.saturating_add(tokens);
            }
        }
        Ok(all)
    }

    /// Owners write this whenever a turn begins or ends, so that the supervisor need not poll.
    pub fn turns_file(&self) -> PathBuf {
        self.folder.join("last-turn")
    }

    /// A file that cannot be read holds nobody back, and the next refusal replaces it.
    pub fn provider_refusals(&self) -> Result<Vec<ProviderRefusal>> {
        let files = list(&self.folder.join("refusals"))?;
        Ok(files.iter().filter_map(|file| read_json(file).ok()?).collect())
    }

    pub fn note_provider_refusal(&self, refusal: &ProviderRefusal) -> Result<()> {
        let file = self.refusal_file(&refusal.command);
        write_atomic(&file, serde_json::to_vec(refusal)?, Durability::Unsynced)
    }

    pub fn lift_provider_refusal(&self, command: &Argv) -> Result<()> {
        remove::file(&self.refusal_file(command))
    }

    fn refusal_file(&self, command: &Argv) -> PathBuf {
        self.folder
            .join("refusals")
            .join(format!("{}.json", &sha256_hex(command.to_string())[..16]))
    }
}
