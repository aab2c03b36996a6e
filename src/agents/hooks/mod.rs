//! `hiveform hook`: an agent host's event comes in on stdin, and the answer goes out on stdout.
//!
//! Whatever goes wrong in here, the exit code is 0 and stdout is empty, which allows.

mod guard;
mod protocol;
mod session;
mod shell;
mod turn;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{panic, process};

use anyhow::Result;
use signal_hook::consts::{SIGABRT, SIGXCPU};

use protocol::Event;

use crate::adapters::anti_hall::switches;
use crate::adapters::hosts::EventKind;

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
        Some(EventKind::PostToolUse) => turn::after_tool(&event)?,
        Some(EventKind::Stop) => turn::stop(&event)?,
        None => None,
    };
    if let Some(answer) = answer {
        writeln!(io::stdout(), "{}", answer.to_json(&event))?;
    }
    Ok(())
}

/// For work whose cost the input decides: running out of stack, memory or two seconds of CPU time
/// ends the process with an allow.
fn bound_resources() -> Result<()> {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    for signal in [SIGABRT, SIGXCPU] {
        let always = Arc::new(AtomicBool::new(true));
        signal_hook::flag::register_conditional_shutdown(signal, 0, always)?;
    }
    let lower = |resource, most: u64| {
        let limit = getrlimit(resource);
        let current = Some(limit.current.map_or(most, |now| now.min(most)));
        setrlimit(resource, Rlimit { current, ..limit })
    };
    // Only Linux counts the allocator's mappings as data.
    if cfg!(target_os = "linux") {
        lower(Resource::Data, 64 << 20)?;
    }
    Ok(lower(Resource::Cpu, 2)?)
}

fn complain(cause: impl std::fmt::Display) {
    let _ = writeln!(
        io::stderr(),
        "hiveform hook allows, because: {}",
        reconcilers::text::inert(cause)
    );
}
