//! The command line: one module for each group of commands.

mod commands;
mod events;
mod help;
mod render;
mod terminal;
mod ui;

use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use commands::{
    add, apply, clean, doctor, drift, exec, hook, inspect, manifest, mesh, named, plan, recover,
    reference, report, retention, review, run_unit, start, status, supervise, tasks, undo, wake,
};
use reconcilers::names::AgentId;
use reconcilers::text::quoted;

/// Runs coding agents in git worktrees, and lands their work on a base that stays green.
#[derive(Parser)]
#[command(name = "hiveform", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Run as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    folder: Option<PathBuf>,
    /// Use this file in place of the Primary's hiveform.toml
    #[arg(long, value_name = "FILE", global = true)]
    manifest: Option<PathBuf>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Show the changes that the manifest calls for
    Plan(plan::Arguments),
    /// Make the changes that the plan shows
    Apply(apply::Arguments),
    /// Show each workspace, with what needs you first
    Status(status::Arguments),
    /// Tell what became of each task, and what it cost
    Report(report::Arguments),
    /// Show live status, with each workspace's output, diff and mail
    Ui,
    /// Declare a new workspace with its task, and show the plan
    Add(add::Arguments),
    /// Give a task a new text, which its agent is told
    Amend(tasks::Amend),
    /// Start a task afresh, keeping its earlier work on a branch
    Restart(tasks::Restart),
    /// Give a task up, or dismiss a proposal
    Drop(tasks::Branches),
    /// Take back what a task has landed
    Revert(tasks::Branches),
    /// Declare a task that an agent has proposed
    Accept(tasks::Branches),
    /// Show what a workspace would land, as a diff of its source
    Diff(status::Diff),
    /// Show the output of a workspace's agent, setup and checks
    Logs(status::Logs),
    /// Open the terminal of a workspace's agent
    Attach(named::Named),
    /// Print a workspace's folder
    Path(named::Named),
    /// Run a command in several workspaces at once
    Exec(exec::Arguments),
    /// Delete the worktrees of finished tasks, after asking
    Clean(clean::Arguments),
    /// Print the branches, for a shell's completion
    #[command(hide = true)]
    Branches,
    /// Report what differs from the manifest, and since when
    Drift(drift::Arguments),
    /// Show the plan whenever it changes
    Watch,
    /// Run the approved unattended actions, and report drift
    Supervise(supervise::Arguments),
    /// Approve a workspace's change: its manual gates, its guarded files and its review
    Approve(review::Approve),
    /// Clear a workspace's `done`, and tell its agent why
    Reject(review::Message),
    /// Answer a workspace's question, or tell its agent something
    Reply(review::Message),
    /// Give the reviewer's answer on the change that it was asked about
    #[command(subcommand)]
    Verdict(review::Verdict),
    /// Continuously import the Primary's mail from the DevSwarm app
    Ingest,
    /// Reverse an apply
    Undo(undo::Arguments),
    /// List the applies, or show one
    History(inspect::HistoryArguments),
    /// Explain a resource's state, and what would change it
    Explain(inspect::ExplainArguments),
    /// Print the workspaces and their order as a graph
    Graph(inspect::GraphArguments),
    /// Run a workspace's agent, with its identity, ports and prompt
    Start(start::Arguments),
    /// Restart a workspace's agent, stopping it first if needed
    Recover(recover::Arguments),
    /// Check the installation, and suggest a fix for each problem
    Doctor(doctor::Arguments),
    /// Handle a Claude Code or Codex hook event from stdin
    Hook(hook::Arguments),
    /// Inspect and restore pruned mail
    #[command(subcommand)]
    Retention(retention::Command),
    /// Print a line whenever mail arrives, for an agent's Monitor
    WakeWatch(wake::Arguments),
    /// Write a manifest that fits this repository
    Init,
    /// Add existing workspaces to the manifest
    Adopt(manifest::AdoptArguments),
    /// Check the manifest
    Validate,
    /// Print a skill that teaches an agent to split a goal into tasks
    Skill,
    /// Print a JSON Schema
    Schema(reference::SchemaArguments),
    /// Print a completion script for a shell
    Completions(reference::CompletionsArguments),
    /// Write a man page for each command
    Man(reference::ManArguments),
    #[command(flatten)]
    Mesh(mesh::Verb),
    /// Start and own the agent that an apply has ordered
    #[command(hide = true)]
    RunAgent { agent: AgentId },
    /// Run a unit's command for cron, unless it is running already
    #[command(hide = true)]
    RunUnit(run_unit::Arguments),
}

/// The exit codes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Done = 0,
    /// An error, misuse, a refusal or a failed action.
    Failed = 1,
    WorkRemains = 2,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> Exit {
    if crate::sys::process::keeper::serve(&Vec::from_iter(env::args_os().skip(1))) {
        return Exit::Done;
    }
    hook::intercept(parse_and_run)
}

fn parse_and_run() -> Exit {
    // A hook's streams belong to the agent's host, and `ui` draws the whole screen itself.
    if env::args_os().nth(1).is_none_or(|command| command != "hook")
        && env::args_os().all(|word| word != "ui")
    {
        crate::sys::progress::watch(&terminal::Terminal);
    }
    if let Some(exit) = mesh::main(env::args_os().collect()) {
        return exit;
    }
    let may_be_help = env::args_os().any(|word| word == "help");
    let parser = if may_be_help { reference::all_commands() } else { Cli::command() };
    let matches = help::grouped(parser).try_get_matches();
    match matches.and_then(|matches| Cli::from_arg_matches(&matches)) {
        Ok(cli) => run(cli).unwrap_or_else(|error| {
            terminal::remark(&render::error::error(&error));
            Exit::Failed
        }),
        // clap's own code for misuse is 2, which here means that work remains.
        Err(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { Exit::Failed } else { Exit::Done }
        }
    }
}

fn run(Cli { command, global }: Cli) -> Result<Exit> {
    global.enter()?;
    match command {
        Command::Plan(arguments) => plan::run(&global, &arguments),
        Command::Apply(arguments) => apply::run(&global, &arguments),
        Command::Drift(arguments) => drift::run(&global, &arguments),
        Command::Status(arguments) => status::run(&global, &arguments),
        Command::Report(arguments) => report::run(&global, &arguments),
        Command::Skill => reference::skill(),
        Command::Ui => ui::run(&global),
        Command::Add(arguments) => add::run(&global, arguments),
        Command::Amend(arguments) => tasks::amend(&global, &arguments),
        Command::Restart(arguments) => tasks::restart(&global, &arguments),
        Command::Drop(branches) => tasks::drop(&global, &branches),
        Command::Revert(branches) => tasks::revert(&global, &branches),
        Command::Accept(branches) => tasks::accept(&global, &branches),
        Command::Diff(arguments) => status::diff(&global, &arguments),
        Command::Logs(arguments) => status::logs(&global, &arguments),
        Command::Attach(workspace) => status::attach(&global, &workspace),
        Command::Path(workspace) => status::path(&global, &workspace),
        Command::Exec(arguments) => exec::run(&global, &arguments),
        Command::Clean(arguments) => clean::run(&global, &arguments),
        Command::Branches => status::branches(),
        Command::Watch => drift::watch(&global),
        Command::Supervise(arguments) => supervise::run(&global, &arguments),
        Command::Approve(arguments) => review::approve(&global, &arguments),
        Command::Reply(arguments) => review::reply(&global, &arguments),
        Command::Reject(arguments) => review::reject(&global, &arguments),
        Command::Verdict(verdict) => review::verdict(verdict),
        Command::Ingest => crate::agents::mesh::ingest::run().map(|()| Exit::Done),
        Command::Undo(arguments) => undo::run(&global, &arguments),
        Command::History(arguments) => inspect::history(&arguments),
        Command::Explain(arguments) => inspect::explain(&global, &arguments),
        Command::Graph(arguments) => inspect::graph(&global, &arguments),
        Command::Start(arguments) => start::run(&global, &arguments),
        Command::Recover(arguments) => recover::run(&global, &arguments),
        Command::Doctor(arguments) => doctor::run(&global, &arguments),
        Command::Hook(arguments) => Ok(hook::run(&arguments)),
        Command::Retention(command) => retention::run(&global, command),
        Command::WakeWatch(arguments) => wake::run(&arguments),
        Command::Init => manifest::init(&global),
        Command::Adopt(arguments) => manifest::adopt(&global, &arguments),
        Command::Validate => manifest::validate(&global),
        Command::Schema(arguments) => reference::schema(&arguments),
        Command::Completions(arguments) => reference::completions(&arguments),
        Command::Man(arguments) => reference::man(&arguments),
        Command::Mesh(verb) => Ok(mesh::run(verb, false)),
        Command::RunAgent { agent } => start::run_as_ordered(&agent),
        Command::RunUnit(arguments) => run_unit::run(&arguments),
    }
}

impl Global {
    fn enter(&self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let _ = env::current_dir().map(|here| crate::engine::supervisor::STARTED_IN.set(here));
        env::set_current_dir(folder).with_context(|| format!("cannot enter {}", folder.display()))
    }

    /// A command for the same project and manifest, ready to paste.
    fn command(&self, rest: &str) -> String {
        let flags = [("-C", &self.folder), ("--manifest", &self.manifest)];
        let flags = flags.map(|(flag, path)| {
            path.as_ref().map(|path| format!(" {flag} {}", quoted(path.display())))
        });
        format!("hiveform{} {rest}", flags.into_iter().flatten().collect::<String>())
    }
}

/// Offers the next command, beside the output.
fn suggest(purpose: &str, command: &str) {
    terminal::remark(&format!("{purpose}: {}\n", terminal::paint(terminal::CYAN, command)));
}
