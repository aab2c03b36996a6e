//! `hiveform hook`: an agent host's event comes in on stdin, and the answer goes out on stdout.
//!
//! Whatever goes wrong in here, the exit code is 0 and stdout is empty, which allows.

mod guard;
mod protocol;
mod session;
mod turn;
mod wake;

use std::io::{self, Write};
use std::path::Path;
use std::{panic, process};

use anyhow::Result;

use protocol::Event;

use crate::adapters::anti_hall::switches;
use crate::adapters::hosts::{self, EventKind};

/// With a `project`, events from any other project are left alone.
pub fn run(project: Option<&str>) {
    panic::set_hook(Box::new(|panic| {
        complain(panic);
        process::exit(0);
    }));
    if let Err(error) = respond(project) {
        complain(format_args!("{error:#}"));
    }
}

/// Whether the session is to be woken, with what this has printed.
pub fn wait_to_wake(project: &str) -> bool {
    let text = wake::wait(project).unwrap_or_default();
    text.is_some_and(|text| writeln!(io::stderr(), "{text}").is_ok())
}

/// Answers a host that asks whether its agent may do something. A failure leaves that to the host.
pub fn apply_grant(permissions: &Path) {
    match hosts::claude_hook::answer(permissions) {
        Ok(answer) => answer.iter().for_each(|answer| _ = writeln!(io::stdout(), "{answer}")),
        Err(error) => _ = writeln!(io::stderr(), "hiveform cannot apply the grant: {error:#}"),
    }
}

fn respond(project: Option<&str>) -> Result<()> {
    let event = Event::read(project);
    if switches::hooks_are_off() {
        return Ok(());
    }
    let event = event?;
    let answer = match EventKind::named(&event.hook_event_name) {
        Some(EventKind::PreToolUse) => guard::answer(&event)?,
        Some(EventKind::SessionStart) => turn::session_start(&event)?,
        Some(EventKind::UserPromptSubmit) => turn::prompt(&event)?,
        Some(EventKind::PostToolUse | EventKind::PostToolUseFailure) => turn::after_tool(&event)?,
        Some(EventKind::Stop) => turn::stop(&event)?,
        None => None,
    };
    if let Some(answer) = answer {
        writeln!(io::stdout(), "{}", answer.to_json(&event))?;
    }
    Ok(())
}

fn complain(cause: impl std::fmt::Display) {
    let _ = writeln!(
        io::stderr(),
        "hiveform hook allows, because: {}",
        reconcilers::text::inert(cause)
    );
}
