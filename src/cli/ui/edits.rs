//! The keys that change a task. Each runs its command outside the screen, so that the whole plan is seen.

use std::env;
use std::io::stdin;

use anyhow::{Context, Result};
use ratatui::DefaultTerminal;

use super::Screen;
use crate::cli::terminal::{self, BOLD, paint};
use crate::sys::process::Process;

/// A command that edits the manifest.
#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Add,
    Amend,
    Restart,
    Drop,
    Revert,
    Accept,
}

impl Edit {
    pub fn of_key(key: char) -> Option<Self> {
        match key {
            'n' => Some(Self::Add),
            'e' => Some(Self::Amend),
            's' => Some(Self::Restart),
            'd' => Some(Self::Drop),
            'v' => Some(Self::Revert),
            'c' => Some(Self::Accept),
            _ => None,
        }
    }

    /// The others ask only for a yes.
    pub fn takes_text(self) -> bool {
        matches!(self, Self::Add | Self::Amend)
    }

    pub fn question(self, name: &str, text: &str) -> String {
        match self {
            Self::Add => format!("hiveform add {text}"),
            Self::Amend => format!("The whole new task of {name}: {text}"),
            Self::Restart => format!("Start {name} afresh? y/n "),
            Self::Drop => format!("Drop {name}? y/n "),
            Self::Revert => format!("Take back what {name} has landed? y/n "),
            Self::Accept => format!("Accept the proposal {name}? y/n "),
        }
    }

    fn arguments(self, name: &str, text: &str) -> Result<Vec<String>> {
        let words: &[&str] = match self {
            Self::Add => {
                let typed = shlex::split(text).context("a quote is not closed")?;
                return Ok([vec!["add".into()], typed].concat());
            }
            Self::Amend => &["amend", name, "-p", text],
            Self::Restart => &["restart", name],
            Self::Drop => &["drop", name],
            Self::Revert => &["revert", name],
            Self::Accept => &["accept", name],
        };
        Ok(words.iter().map(|word| word.to_string()).collect())
    }
}

impl Screen<'_> {
    pub(super) fn edit(
        &self,
        edit: Edit,
        name: &str,
        text: &str,
        screen: &mut DefaultTerminal,
    ) -> Result<String> {
        let arguments = edit.arguments(name, text)?;
        ratatui::try_restore()?;
        screen.show_cursor()?;
        let said = self.edit_and_offer(&arguments);
        *screen = ratatui::try_init()?;
        said.map(String::from)
    }

    fn edit_and_offer(&self, arguments: &[String]) -> Result<&'static str> {
        const BACK: &str = "Press Enter to go back.";
        if !self.hiveform(arguments)? {
            ask(BACK)?;
            anyhow::bail!("The manifest is as it was.");
        }
        if !["y", "yes"].contains(&ask("Apply this plan now? y/N")?.trim()) {
            return Ok("The manifest has the edit. `hiveform apply --confirm` applies it.");
        }
        let is_done = self.hiveform(&["apply".into(), "--confirm".into()])?;
        ask(BACK)?;
        anyhow::ensure!(is_done, "The apply has left something undone.");
        Ok("Applied.")
    }

    /// Says whether it succeeded.
    fn hiveform(&self, arguments: &[String]) -> Result<bool> {
        let manifest =
            self.global.manifest.iter().flat_map(|it| ["--manifest".as_ref(), it.as_os_str()]);
        let own = Process::new(env::current_exe()?, &env::current_dir()?);
        Ok(own.args(manifest).args(arguments).with_terminal().wait_for_ever()?.success())
    }
}

fn ask(question: &str) -> Result<String> {
    terminal::print(&format!("{} ", paint(BOLD, question)));
    std::io::Write::flush(&mut std::io::stdout())?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(answer)
}
