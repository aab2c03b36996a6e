//! Any other program as an agent. It gets its prompt as its last argument, and is busy while it runs.

use anyhow::Result;
use reconcilers::facts::HostAbilities;
use reconcilers::manifest::Host;

use super::driver::{Conversation, Driver, Link, Opened, Start};
use crate::sys::process::Family;

pub struct Program;

impl Driver for Program {
    fn abilities(&self) -> &'static HostAbilities {
        &HostAbilities {
            name: "program",
            host: Host::Program,
            converses: false,
            has_sandbox: false,
            reviews_hooks: None,
            login: "log in",
        }
    }

    fn recognises(&self, _: &[String]) -> bool {
        false
    }

    fn open(&self, start: &Start, _: &mut Link) -> Result<Opened> {
        let mut words = start.words();
        let prompt = start.message.for_program();
        if let Some(prompt) = &prompt {
            start.add_prompt(&mut words, prompt, false)?;
        }
        Ok(Opened {
            arguments: words.0,
            variables: Vec::new(),
            speaks_protocol: false,
            prompt,
            conversation: Box::new(Self),
        })
    }
}

impl Conversation for Program {
    fn follow(&mut self, _: &mut Link, _: Option<&mut Family>) -> Result<()> {
        Ok(())
    }
}
