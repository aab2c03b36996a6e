//! The agents' verbs. They have a parser of their own, because they answer even misuse in JSON
//! with exit code 2, and because no call should pay for building the other commands.

mod answer;
mod broadcasts;
mod inbox;
mod lifecycle;
mod nudge;
mod register;
mod send;
mod status;
mod views;
mod words;

use std::ffi::OsString;
use std::path::{self, PathBuf};

use anyhow::Result;
use clap::error::ContextKind;
use clap::{Parser, Subcommand};
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use reconcilers::manifest::Interval;
use serde_json::json;

use answer::{Answer, Style};

use crate::adapters::anti_hall::Urgency;
use crate::agents::mesh::Reason;
use crate::agents::mesh::wake::Directive;
use crate::cli::{Exit, Global};
use crate::sys::files::real_path;

#[derive(Parser)]
#[command(name = "hiveform", max_term_width = 100, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    verb: Verb,
    /// Print JSON, overriding any text format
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
    /// Count, read and acknowledge a mailbox
    #[command(subcommand)]
    Inbox(inbox::Verb),
    /// Read the broadcasts
    #[command(subcommand)]
    Mesh(broadcasts::Verb),
    /// Show every workspace: its mail, its gates and what it is working on
    Roster(views::Roster),
    /// Report this workspace's work as finished at its HEAD
    Done(status::Done),
    /// Ask for a further task, which a person accepts or drops
    Propose(status::Propose),
    /// Set or clear a workspace's gates
    Gate(status::Gate),
    /// Report that an agent is alive, and what it is doing
    Heartbeat(status::Heartbeat),
    /// Nudge a workspace's agent, or escalate to the Primary if it cannot be nudged
    Nudge(nudge::Arguments),
    /// Print how this agent is woken by mail
    WakeDirective(inbox::Mailbox),
    /// Give a worktree an id and a mailbox, or change them
    Register(register::Register),
    /// Register an id if it is new
    Ensure(register::Register),
    /// Register this session as the Primary
    RegisterPrimary(register::RegisterPrimary),
    /// List the registered workspaces in full
    Workspaces(views::Workspaces),
    /// Show each address's mailbox, and mail that has no reader
    Diagnose,
    /// Exit with 2 if a mailbox has a fault
    Healthcheck,
    /// Create a workspace with the recorded setup, and give its agent a task
    Spawn(lifecycle::Spawn),
    /// Merge this workspace's branch into its source, and tell everyone
    Merge(lifecycle::Merge),
    /// Archive a workspace, keeping its files and mail
    Archive(lifecycle::Workspace),
    /// Reopen an archived workspace
    Unarchive(lifecycle::Workspace),
    /// Pull every workspace's mail from the DevSwarm app
    Reconcile,
    /// Ask an agent to finish, so its workspace can be archived
    ArchiveRequest(lifecycle::ArchiveRequest),
    /// Stop reminding the Primary to archive a workspace
    ArchiveIgnore(lifecycle::Named),
    /// Reverse `archive-ignore`
    ArchiveUnignore(lifecycle::Named),
}

impl Verb {
    fn style(&self) -> Style {
        match self {
            Self::Send(arguments) if arguments.quiet => Style::Line,
            Self::Inbox(verb) => verb.style(),
            Self::Roster(arguments) if !arguments.ack => Style::Text,
            Self::Diagnose | Self::Healthcheck => Style::Text,
            _ => Style::Json,
        }
    }

    fn answer(self) -> Result<Answer> {
        match self {
            Self::Send(arguments) => Answer::here(|mesh| send::run(mesh, arguments)),
            Self::Inbox(verb) => Answer::here(|mesh| inbox::run(mesh, verb)),
            Self::Mesh(verb) => Answer::here(|mesh| broadcasts::run(mesh, verb)),
            Self::Roster(arguments) => Answer::here(|mesh| views::roster(mesh, &arguments)),
            Self::Done(arguments) => Answer::here(|mesh| status::done(mesh, arguments)),
            Self::Propose(arguments) => Answer::here(|mesh| status::propose(mesh, arguments)),
            Self::Gate(arguments) => Answer::here(|mesh| status::gate(mesh, arguments)),
            Self::Heartbeat(arguments) => status::heartbeat(arguments),
            Self::Nudge(arguments) => Answer::here(|mesh| nudge::run(mesh, &arguments)),
            Self::WakeDirective(mailbox) => Answer::here(|mesh| {
                Answer::new("wake-directive", &Directive::new(mesh, mailbox.id(mesh)?))
            }),
            Self::Register(arguments) => register::register(arguments, false),
            Self::Ensure(arguments) => register::register(arguments, true),
            Self::RegisterPrimary(arguments) => register::register_primary(arguments),
            Self::Workspaces(arguments) => views::workspaces(arguments),
            Self::Diagnose => Answer::here(views::diagnose),
            Self::Healthcheck => views::healthcheck(),
            Self::Spawn(arguments) => Answer::here(|mesh| lifecycle::spawn(mesh, arguments)),
            Self::Merge(it) => Answer::here(|mesh| lifecycle::merge(mesh, it)),
            Self::Archive(it) => Answer::here(|mesh| lifecycle::archive(mesh, it)),
            Self::Unarchive(it) => Answer::here(|mesh| lifecycle::unarchive(mesh, it)),
            Self::Reconcile => Answer::here(|mesh| {
                let all = mesh.reconcile();
                Answer::judged("reconcile", all.ok, &all)
            }),
            Self::ArchiveRequest(arguments) => {
                Answer::here(|mesh| lifecycle::archive_request(mesh, arguments))
            }
            Self::ArchiveIgnore(named) => {
                Answer::here(|mesh| lifecycle::archive_ignore(mesh, named, true))
            }
            Self::ArchiveUnignore(named) => {
                Answer::here(|mesh| lifecycle::archive_ignore(mesh, named, false))
            }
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
    let words = words::verb_first(arguments)?;
    Some(match Cli::try_parse_from(&words) {
        Ok(Cli { verb, json, global }) => match global.enter() {
            Ok(()) => run(verb, json),
            Err(error) => misuse(Reason::Usage, format!("{error:#}")),
        },
        Err(usage) if usage.use_stderr() => {
            let text = usage.to_string();
            let cause = text.split("\n\nUsage:").next().unwrap_or_default();
            let cause = cause.split("\n\nFor more").next().unwrap_or_default();
            let flag = usage.get(ContextKind::InvalidArg).map(ToString::to_string);
            let is_window =
                words[1] == "inbox" && matches!(flag.as_deref(), Some("--tail" | "--since"));
            let reason =
                if is_window { Reason::WindowFlagsUnsupportedOnAckingVerb } else { Reason::Usage };
            misuse(
                reason,
                Vec::from_iter(cause.trim_start_matches("error:").split_whitespace()).join(" "),
            )
        }
        Err(help) => {
            let _ = help.print();
            Exit::Done
        }
    })
}

pub fn run(verb: Verb, json: bool) -> Exit {
    let style = if json { Style::Json } else { verb.style() };
    answer::print(verb.answer(), style)
}

fn misuse(reason: Reason, cause: String) -> Exit {
    answer::print(Err(reason.refuse(cause, "add --help to see its flags")), Style::Json)
}

fn urgency(word: &str) -> Result<Urgency> {
    Urgency::named(word).ok_or_else(|| {
        let cause = format!("{word:?} is no urgency");
        let allowed = json!({"allowed": Urgency::ALL});
        Reason::Usage.refuse_with(cause, "use low, normal, high or urgent", allowed)
    })
}

/// In milliseconds. A date with no offset is in UTC.
fn moment(text: &str) -> Result<i64> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let ago = || Timestamp::now().checked_sub(text.parse::<Interval>().ok()?.0).ok();
    let found = text.parse::<Timestamp>().ok().or_else(in_utc).or_else(ago);
    found.map(Timestamp::as_millisecond).ok_or_else(|| {
        let hint = "write it like 2027-01-02T10:00:00Z, 30m, 2h or 1d";
        Reason::BadSince.refuse(format!("{text:?} is neither a time nor a duration"), hint)
    })
}

/// A stored path is read from other working directories.
fn absolute(path: Option<PathBuf>) -> Result<Option<PathBuf>> {
    Ok(path.map(path::absolute).transpose()?.map(|path| real_path(&path)))
}
