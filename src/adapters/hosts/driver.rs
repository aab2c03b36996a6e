//! What every host's driver does, and what it is given to do that.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use jiff::Timestamp;
use reconcilers::facts::agent_state::Event;
use reconcilers::facts::{AgentState, HostAbilities, Observed, Trust};
use reconcilers::manifest::{Argv, LaunchMethod};
use reconcilers::names::WorkspaceId;
use reconcilers::resources::agent::message::{Message, shortened};

use super::permissions::Permissions;
use super::words::Words;
use crate::adapters::env_file::Variables;
use crate::adapters::site::Site;
use crate::adapters::state::Cursors;
use crate::sys::files::{Durability, write_atomic};
use crate::sys::occupants::Occupant;
use crate::sys::process::{Family, Source};

/// All that hiveform knows of one host.
pub trait Driver: Sync {
    fn abilities(&self) -> &'static HostAbilities;

    /// Whether this command line runs its host.
    fn recognises(&self, words: &[String]) -> bool;

    /// What its host leaves in the environment and in worktrees.
    fn traces(&self) -> &'static Traces {
        &Traces::NONE
    }

    /// What a person has yet to trust before it can run in this way. hiveform never does that.
    fn trust(&self, _: &Site, _primary: &Path, _: LaunchMethod) -> Result<Trust> {
        Ok(Trust::Given)
    }

    /// Prepares one process of an agent. What its host has recorded and nobody has counted yet goes
    /// to `link`.
    fn open(&self, start: &Start, link: &mut Link) -> Result<Opened>;

    /// The state of an agent that has no owner, from its host's files.
    fn observe(&self, _: &Site, _worktree: &Path, _: &Observed) -> Result<AgentState> {
        Ok(AgentState::default())
    }

    /// Gives a new turn to an idle agent that has no owner.
    fn wake(&self, _: &Site, _: &Waking) -> Result<()> {
        bail!("`{}` cannot be woken", self.abilities().name)
    }

    /// The conversation of a workspace's agent that has had no owner.
    fn find_conversation(&self, _: &Site, _: &Path, _: &[WorkspaceId]) -> Result<Option<String>> {
        Ok(None)
    }

    /// Whether a process's command line shows that it holds this conversation.
    fn holds_conversation(&self, _: &Occupant, _conversation: &str) -> bool {
        false
    }
}

/// Follows one running process of a host.
pub trait Conversation {
    /// Reports what has happened since the last call. `family` is None once the process has ended.
    fn follow(&mut self, link: &mut Link, family: Option<&mut Family>) -> Result<()>;

    /// Takes one line that the process has printed, or that a person has typed. Only a host that
    /// speaks a protocol gets any.
    fn hear(&mut self, _: Source, _line: &str, _: &mut Link) {}

    /// Ends the turn, since a person has pressed Ctrl-C.
    fn interrupt(&mut self, _: &mut Link) {}

    /// Begins a turn. Returns false if that takes a new process.
    fn wake(&mut self, _: &Message, _: &mut Link) -> Result<bool> {
        Ok(false)
    }

    /// Whether the process waits for another turn after each.
    fn stays(&self) -> bool {
        false
    }
}

/// What a host leaves around itself.
pub struct Traces {
    /// The variables that tie a process to one of its sessions. It sets the first for every command.
    pub session_variables: &'static [&'static str],
    /// The variables that move its own folder.
    pub folder_variables: &'static [&'static str],
    /// Its settings in a worktree, which an agent may not change.
    pub settings: &'static [&'static str],
    /// The files, and the folders with a final `/`, that it keeps in a worktree for itself.
    pub local_files: &'static [&'static str],
}

impl Traces {
    pub const NONE: Self =
        Self { session_variables: &[], folder_variables: &[], settings: &[], local_files: &[] };
}

/// One start of an agent's process.
pub struct Start<'a> {
    pub site: &'a Site,
    /// Where the driver may keep files for this agent.
    pub folder: &'a Path,
    pub worktree: &'a Path,
    /// Its mailbox, if it has one.
    pub id: Option<&'a WorkspaceId>,
    pub command: &'a Argv,
    /// More arguments, after the command's own.
    pub arguments: &'a [String],
    /// Those of `setup.env_file`.
    pub variables: &'a Variables,
    /// Whether hiveform runs it, and not a person or a `launch` command.
    pub is_managed: bool,
    pub has_terminal: bool,
    /// None if it gets no grant.
    pub permissions: Option<&'a Permissions>,
    /// The conversation to go on with, if its host still has that.
    pub resume: Option<&'a str>,
    pub message: &'a Message,
}

/// How to run the process.
pub struct Opened {
    /// All that follows the program.
    pub arguments: Vec<String>,
    pub variables: Variables,
    /// Whether its stdin and stdout carry a protocol.
    pub speaks_protocol: bool,
    /// What it is told. With nothing, a host waits for a person.
    pub prompt: Option<String>,
    pub conversation: Box<dyn Conversation>,
}

/// A driver's way back to the owner.
#[derive(Default)]
pub struct Link {
    pub events: Vec<Event>,
    /// Lines for the process's stdin.
    pub outgoing: Vec<String>,
    /// They outlive the process, so that nothing is counted twice.
    pub cursors: Cursors,
}

/// A turn for an idle agent.
pub struct Waking<'a> {
    pub command: &'a Argv,
    pub worktree: &'a Path,
    pub id: &'a WorkspaceId,
    pub variables: &'a Variables,
    pub conversation: &'a str,
    pub text: &'a str,
}

impl Start<'_> {
    /// The arguments that people have given.
    pub(super) fn words(&self) -> Words {
        Words([self.command.args(), self.arguments].concat())
    }

    /// Adds the prompt as the last argument. With `may_be_eaten`, an option before it could take it
    /// for a value.
    pub(super) fn add_prompt(
        &self,
        words: &mut Words,
        prompt: &str,
        may_be_eaten: bool,
    ) -> Result<()> {
        if may_be_eaten || prompt.starts_with('-') {
            words.add(&["--"]);
        }
        let file = prompt_file(self.folder);
        let short = shortened(prompt, &file);
        if short.is_some() {
            write_atomic(&file, prompt, Durability::Unsynced)?;
        }
        words.0.push(short.unwrap_or_else(|| prompt.into()));
        Ok(())
    }
}

/// Where a prompt is kept that is too long for an argument.
pub fn prompt_file(folder: &Path) -> PathBuf {
    folder.join("prompt.txt")
}

impl Link {
    /// Runs `read` over records from before this process, and keeps only what they add to the counts.
    pub(super) fn catch_up(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        read(self)?;
        self.events.retain(|event| matches!(event, Event::Spent(_) | Event::Refused(_)));
        Ok(())
    }

    /// The state that its events add up to, for an agent that last showed life at `written`.
    pub(super) fn into_state(self, written: Timestamp) -> AgentState {
        let mut state = AgentState::default();
        self.events.into_iter().for_each(|event| state.note(event, written));
        state.signs.transcript = Some(written);
        state.quiet = Timestamp::now().duration_since(written);
        state
    }
}

/// Whether the program of a command line has this file name.
pub(super) fn runs(words: &[String], name: &str) -> bool {
    words.first().is_some_and(|program| Path::new(program).ends_with(name))
}
