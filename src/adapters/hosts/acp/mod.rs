//! Agents that speak the Agent Client Protocol. One client serves them all, and a [`Dialect`] holds
//! what the protocol leaves to each.

mod client;
mod errors;
pub mod gemini;
pub mod opencode;
mod tools;
mod wire;

use std::path::Path;

use anyhow::Result;
use reconcilers::facts::HostAbilities;
use reconcilers::manifest::Host;

use super::driver::{Driver, Link, Opened, Start, Traces};
use super::words::Words;
use crate::adapters::env_file::Variables;
use crate::adapters::state::Cursors;
use client::Client;

/// The driver of one dialect.
pub struct Acp(pub &'static dyn Dialect);

/// What is particular to one program that speaks the protocol.
pub trait Dialect: Sync {
    fn abilities(&self) -> &'static HostAbilities;

    fn recognises(&self, words: &[String]) -> bool;

    fn traces(&self) -> &'static Traces {
        &Traces::NONE
    }

    /// Adds the arguments, and gives the variables, that make it speak the protocol and ask before it
    /// acts.
    fn prepare(&self, _: &Start, _: &mut Words) -> Variables {
        Vec::new()
    }

    /// Counts a conversation's tokens from the program's own records. With None, they are taken from
    /// the end of each turn.
    fn meter(&self, _: &Start) -> Option<Box<dyn Meter>> {
        None
    }

    /// The error in a thought or in a line of stderr, if that tells of a request that it will retry.
    fn retried_error<'a>(&self, _text: &'a str) -> Option<&'a str> {
        None
    }

    /// Whether a turn that is cancelled, or that fails at once, may be dropped from the
    /// conversation, prompt and all, as Gemini CLI drops it.
    fn forgets_failed_turns(&self) -> bool {
        true
    }

    /// The folder of a command, from the text that comes with it.
    fn folder_of<'a>(&self, _text: &'a str) -> Option<&'a Path> {
        None
    }
}

/// Counts tokens while a turn runs.
pub trait Meter {
    /// The tokens that the conversation and its subagents have used past `cursors`. None if its
    /// records cannot be found.
    fn read_on(&mut self, conversation: &str, cursors: &mut Cursors) -> Option<u64>;

    /// The HTTP status with which the provider refused the conversation's last request, if the
    /// protocol leaves that out.
    fn last_status(&self, _conversation: &str) -> Option<i32> {
        None
    }
}

impl Driver for Acp {
    fn abilities(&self) -> &'static HostAbilities {
        self.0.abilities()
    }

    fn recognises(&self, words: &[String]) -> bool {
        self.0.recognises(words)
    }

    fn traces(&self) -> &'static Traces {
        self.0.traces()
    }

    fn open(&self, start: &Start, link: &mut Link) -> Result<Opened> {
        let mut words = start.words();
        let variables = self.0.prepare(start, &mut words);
        Ok(Opened {
            arguments: words.0,
            variables,
            speaks_protocol: true,
            prompt: start.message.for_host(start.resume.is_some()),
            conversation: Box::new(Client::new(self.0, start, link)),
        })
    }
}

/// An agent of which nothing is known but the protocol.
pub struct AnyAgent;

impl Dialect for AnyAgent {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "acp",
            host: Host::Acp,
            converses: true,
            has_sandbox: false,
            reviews_hooks: None,
            login: "run it once yourself and log in",
        }
    }

    fn recognises(&self, words: &[String]) -> bool {
        words[0].ends_with("-acp") || words[1..].iter().any(|word| word == "--acp")
    }
}

/// The value that an agent's process will have for a variable.
fn variable_of(start: &Start, name: &str) -> Option<String> {
    let from_file = start.variables.iter().rfind(|(own, _)| own == name);
    from_file.map(|(_, value)| value.clone()).or_else(|| crate::sys::env::variable(name))
}
