//! `hiveform hook`: an agent host's event comes in on stdin, and the answer goes out on stdout.
//!
//! Whatever goes wrong in here, the exit code is 0 and stdout is empty, which allows.

mod guard;
mod protocol;
mod session;
pub mod settings;
mod shell;
mod turn;

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{panic, process};

use anyhow::Result;
use reconcilers::manifest::Host;
use signal_hook::consts::{SIGABRT, SIGXCPU};

use crate::mesh::variable;
use crate::{progress, render};
use protocol::{Answer, Event};

/// What is done about one kind of event.
struct Handler {
    event: &'static str,
    /// The tools that it is called for.
    matcher: fn(Host) -> Option<&'static str>,
    /// In seconds.
    timeout: u64,
    answer: fn(&Event) -> Result<Option<Answer>>,
}

/// Exactly these events are answered, and installed.
const HANDLERS: &[Handler] = &[
    Handler { event: "PreToolUse", matcher: guard::tools, timeout: 10, answer: guard::answer },
    Handler { event: "SessionStart", matcher: |_| None, timeout: 10, answer: turn::session_start },
    Handler { event: "UserPromptSubmit", matcher: |_| None, timeout: 10, answer: turn::prompt },
    Handler {
        event: "PostToolUse",
        matcher: |_| Some("Bash"),
        timeout: 10,
        answer: turn::after_tool,
    },
    Handler { event: "Stop", matcher: |_| None, timeout: 30, answer: turn::stop },
];

/// With a `project`, events from any other project are left alone.
pub fn run(project: Option<&str>) {
    progress::never();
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
    if is_on("DISABLE_ANTIHALL_DEVSWARM") {
        return Ok(());
    }
    let event = event?;
    let Some(handler) = HANDLERS.iter().find(|it| it.event == event.hook_event_name) else {
        return Ok(());
    };
    if let Some(answer) = (handler.answer)(&event)? {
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
    let _ = writeln!(io::stderr(), "hiveform hook allows, because: {}", render::inert(cause));
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| value.trim() == "1")
}
