//! Starting, waking and stopping the agents that hiveform runs.

use std::path::Path;
use std::process::Child;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use reconcilers::facts::{AgentProcess, SessionState};
use reconcilers::manifest::{HookHost, LaunchMethod};
use reconcilers::plan::change::{Call, StartAgent, StopAgent, WakeAgent};
use reconcilers::resources::agent::session::Order;
use reconcilers::text::list;
use rustix::process::Signal;

use super::workspace::commands;
use crate::adapters::anti_hall::mail::waiting;
use crate::adapters::commands::anonymous_process;
use crate::adapters::hosts::codex;
use crate::adapters::{env_file, tmux};
use crate::engine::apply::Job;
use crate::engine::observe;
use crate::sys::error::refuse;
use crate::sys::files::{Durability, create_private_folder, private_file, write_atomic};
use crate::sys::parallel::comes_true;
use crate::sys::process::Process;
use crate::sys::programs::own_program;
use crate::sys::{crash_point, remove, screen, signal};

/// For `hiveform run-agent` to become the agent.
const APPEAR: Duration = Duration::from_secs(20);
/// For a process to end once it is killed.
const DIE: Duration = Duration::from_secs(5);
/// A prompt is one argument, and Linux allows an argument 128 KiB.
const LONGEST_PROMPT: usize = 128 * 1024 - 1;
const LONGEST_MAIL: usize = 16 * 1024;

/// Starts an agent. The order is written to the ledger first, and `run-agent` claims it there. So
/// if a crash leaves two starts under way, only one becomes the agent.
pub fn start(job: &Job, start: &StartAgent) -> Result<String> {
    let (StartAgent { branch, path, agent, launch, call, .. }, state) = (start, &job.site.state);
    let _busy = job.lock_workspace(branch)?;
    env_file::read(&job.site.home, job.executor.primary, start.env_file.as_deref())?;
    start.replaces.iter().try_for_each(|earlier| end(job, earlier, path))?;
    let (host, id) = (HookHost::running(agent), &job.registered(&call.ids, path)?[0]);
    if let (Some(HookHost::Codex), Some(grant)) = (host, &start.grant) {
        codex::grant(path, grant)?;
    }
    remove::file(&state.wake_file(id))?;
    let (prompt, log) = (prompt(job, start)?, state.agent_log(branch));
    state.update(branch, path, |record| {
        let session = &mut record.session;
        session.note_call(call, Timestamp::now(), prompt.is_some());
        session.prepare(Order {
            arguments: job.executor.planner.desired.agent_arguments.clone(),
            resume: start.resume.clone(),
            is_headless: *launch == LaunchMethod::Headless,
            launch: Some(*launch),
            grant: start.grant.clone(),
            prompt,
            env_file: start.env_file.clone(),
        });
        (session.command, session.is_managed) = (Some(agent.clone()), true);
        session.conversation =
            start.resume.clone().or_else(|| (host == Some(HookHost::Claude)).then(new_uuid));
        session.begin_launch();
    })?;
    crash_point("agent:ordered");
    // The agent's hooks read the summary, so it is written now. The end of the apply reports a
    // failure to write it.
    let _ = job.executor.mesh.settle_summary();
    create_private_folder(&state.workspace_folder(branch))?;
    private_file()
        .append(true)
        .open(&log)
        .with_context(|| format!("cannot write {}", log.display()))?;
    match launch {
        LaunchMethod::Tmux => tmux::open(&state.workspace_folder(branch), path, &log)?,
        LaunchMethod::Headless => {
            Process::new(own_program(None)?, path).arg("run-agent").detach(&log).map(reap)?
        }
    }
    crash_point("agent:launched");
    let now = || anyhow::Ok(state.record(branch)?.unwrap_or_default().session.state().clone());
    comes_true(APPEAR, || Ok(now()? != SessionState::Launching))?;
    match now()? {
        SessionState::Started(process) => Ok(format!("pid {}", process.pid)),
        SessionState::Failed(cause) => Err(refuse(cause, "install it, or mend `agent`")),
        _ => bail!("it did not appear{}", screen::quoted_end(&log)),
    }
}

fn reap(mut child: Child) {
    thread::spawn(move || child.wait());
}

/// A conversation that goes on gets only the news. Any other start gets the task too.
fn prompt(job: &Job, start: &StartAgent) -> Result<Option<String>> {
    let kept = job.site.state.prompt(&start.branch)?;
    let task = kept
        .or(start.task.as_ref().map(|task| task.0.to_string()))
        .filter(|_| start.resume.is_none());
    let is_host = HookHost::running(&start.agent).is_some();
    let news = news(job, &start.call)?;
    let is_told_its_role = is_host && start.resume.is_none() && (task.is_some() || news.is_some());
    let role = is_told_its_role
        .then(|| format!("hiveform runs you in a workspace of your own.\n{}", start.role));
    let text = Vec::from_iter([task, role, news].into_iter().flatten()).join("\n\n");
    Ok(Some(text[..text.floor_char_boundary(LONGEST_PROMPT)].to_owned())
        .filter(|text| !text.is_empty()))
}

fn news(job: &Job, call: &Call) -> Result<Option<String>> {
    let mail = waiting::unread_bodies(&job.site.store, &call.ids)?.join("\n\n").replace('\0', "");
    let mail = (!mail.is_empty()).then(|| {
        let end = &mail[mail.ceil_char_boundary(mail.len().saturating_sub(LONGEST_MAIL))..];
        format!("Your unread mail follows. Mark it as read with `hiveform inbox read-primary --ack-after-print`.\n\n{end}")
    });
    let parts = Vec::from_iter(call.why.clone().into_iter().chain(mail));
    Ok((!parts.is_empty()).then(|| format!("hiveform: {}", parts.join(" "))))
}

pub fn wake(
    job: &Job,
    WakeAgent { branch, path, agent, conversation, call }: &WakeAgent,
) -> Result<String> {
    let (state, text) = (&job.site.state, news(job, call)?.unwrap_or_default());
    state.update(branch, path, |record| record.session.note_call(call, Timestamp::now(), true))?;
    crash_point("agent:waking");
    match HookHost::running(agent) {
        Some(HookHost::Codex) => {
            let variables = commands::variables(job)?;
            codex::wake(
                anonymous_process(agent.program(), path).envs(variables),
                conversation,
                &text,
            )?
        }
        _ => write_atomic(
            &state.wake_file(&job.registered(&call.ids, path)?[0]),
            text,
            Durability::Unsynced,
        )?,
    }
    Ok(String::new())
}

pub fn stop(
    job: &Job,
    StopAgent { branch, path, process, worked_seconds }: &StopAgent,
) -> Result<String> {
    end(job, process, path)?;
    crash_point("agent:stopped");
    job.site.state.update(branch, path, |record| {
        record.session.note_stop(Timestamp::now(), *worked_seconds)
    })?;
    Ok(String::new())
}

/// Ends the process with its group.
fn end(job: &Job, process: &AgentProcess, worktree: &Path) -> Result<()> {
    let left = || observe::remains(process, worktree);
    let grace = job.executor.planner.desired.agent_grace;
    for (signal, wait) in [(Signal::TERM, grace), (Signal::KILL, DIE)] {
        left()?.into_iter().try_for_each(|pid| signal::send(pid, signal))?;
        if comes_true(wait, || Ok(left()?.is_empty()))? {
            return Ok(());
        }
    }
    Err(refuse(format!("pid {} of its agent will not end", list(left()?)), "end that yourself"))
}

fn new_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
