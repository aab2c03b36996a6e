//! The agents' verbs. They have a parser of their own, because they answer even misuse in JSON
//! with exit code 2, and because no call should pay for building the other commands.

mod answer;
mod nudge;
mod send;
mod status;
mod words;

use std::ffi::OsString;

use anyhow::Result;
use clap::{Parser, Subcommand};
use serde_json::json;

use super::{Exit, Global};
use crate::mesh::{Mesh, Reason};
use crate::store::Urgency;
use answer::{Answer, Style};

#[derive(Parser)]
#[command(name = "hiveform", max_term_width = 100, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// Answer in JSON, even where text is the default or was asked for
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Send a message to workspaces, the Primary or everyone
    Send(send::Arguments),
    /// Report this workspace's work as finished at its HEAD
    Done(status::Done),
    /// Set or clear a workspace's gates
    Gate(status::Gate),
    /// Report that an agent is alive, and what it is doing
    Heartbeat(status::Heartbeat),
    /// Nudge a workspace's agent, or escalate to the Primary if it cannot be nudged
    Nudge(nudge::Arguments),
    /// Give a worktree an id and a mailbox, or change them
    Register(status::Register),
    /// Register an id unless it is registered
    Ensure(status::Register),
    /// Register this session as the Primary
    RegisterPrimary(status::RegisterPrimary),
}

impl Verb {
    fn style(&self) -> Style {
        match self {
            Self::Send(arguments) if arguments.quiet => Style::Line,
            _ => Style::Json,
        }
    }

    fn answer(self, global: &Global) -> Result<Answer> {
        match self {
            Self::Send(arguments) => Answer::here(|mesh| send::run(mesh, arguments)),
            Self::Done(arguments) => Answer::here(|mesh| status::done(mesh, arguments)),
            Self::Gate(arguments) => Answer::here(|mesh| status::gate(mesh, global, arguments)),
            Self::Heartbeat(arguments) => status::heartbeat(arguments),
            Self::Nudge(arguments) => Answer::here(|mesh| nudge::run(mesh, &arguments)),
            Self::Register(arguments) => status::register(arguments, false),
            Self::Ensure(arguments) => status::register(arguments, true),
            Self::RegisterPrimary(arguments) => status::register_primary(arguments),
        }
    }
}

/// None if the command line is for another command.
pub fn main(arguments: Vec<OsString>) -> Option<Exit> {
    if let Some((verb, command)) = words::bulk_verb(&arguments) {
        let cause = format!("`{verb}` is `plan` and `apply` in hiveform");
        let hint = format!("run `{command}`, which prints the `hiveform apply` that does it");
        let error = Reason::UsePlan.refuse_with(cause, hint, json!({"command": command}));
        return Some(answer::print(Err(error), Style::Json));
    }
    Some(match Cli::try_parse_from(words::verb_first(arguments)?) {
        Ok(Cli { verb, json, global }) => match global.enter() {
            Ok(()) => run(verb, &global, json),
            Err(error) => misuse(format!("{error:#}")),
        },
        Err(usage) if usage.use_stderr() => {
            let text = usage.to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or_default();
            let cause = cause.split("\n\nFor more").next().unwrap_or_default();
            misuse(Vec::from_iter(cause.trim_start_matches("error:").split_whitespace()).join(" "))
        }
        Err(help) => {
            let _ = help.print();
            Exit::Done
        }
    })
}

pub fn run(verb: Verb, global: &Global, json: bool) -> Exit {
    let style = if json { Style::Json } else { verb.style() };
    answer::print(verb.answer(global), style)
}

fn misuse(cause: String) -> Exit {
    answer::print(Err(Reason::Usage.refuse(cause, "add --help to see its flags")), Style::Json)
}

fn urgency(word: &str) -> Result<Urgency> {
    Urgency::named(word).ok_or_else(|| {
        let (cause, allowed) =
            (format!("{word:?} is no urgency"), json!({"allowed": Urgency::ALL}));
        Reason::Usage.refuse_with(cause, "use low, normal, high or urgent", allowed)
    })
}

/// The caller's project, or outside git that of the worktree which the verb names.
fn here_or_at(worktree: Option<&std::path::Path>) -> Result<Mesh> {
    match (Mesh::here(), worktree) {
        (Err(error), Some(worktree)) if Reason::NoProject.is(&error) => Mesh::at(worktree),
        (here, _) => here,
    }
}
