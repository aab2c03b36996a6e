//! Starting, waking and stopping agents.

use std::path::Path;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::facts::agent_state::Ending;
use reconcilers::facts::{Delivered, NextStart, Record, SessionState};
use reconcilers::manifest::{Argv, LaunchMethod, Way};
use reconcilers::names::{AgentId, Branch};
use reconcilers::plan::change::{Call, StartAgent, StopAgent, WakeAgent, WakeRoute};
use reconcilers::resources::agent::message::Message;

use super::workspace::commands;
use crate::adapters::commands::{Identity, LAUNCH_TIMEOUT};
use crate::adapters::env_file;
use crate::adapters::hosts::{self, Waking};
use crate::engine::agent::{Order, Turn, Workplace, control, mail};
use crate::engine::apply::Job;
use crate::sys::error::refuse;
use crate::sys::process::end_with_descendants;
use crate::sys::{crash_point, progress, remove};

/// The time that a launcher gets to notice that its agent has ended, and to free the session's name.
const SETTLE: Duration = Duration::from_millis(300);

/// What `recover` tells an agent that hiveform does not run.
const RECOVERED: &str = "You were interrupted and have been started again. Your last step may or \
    may not have taken effect, so look before you repeat it. Then read your mail with `hiveform \
    inbox read-primary`, and carry on.";

pub fn start(job: &Job, start: &StartAgent) -> Result<String> {
    let StartAgent { branch, path, call, .. } = start;
    let state = &job.site.state;
    let desired = &job.executor.planner.desired;
    let _busy = job.lock_workspace(branch)?;
    env_file::read(&job.site.home, job.executor.primary, start.env_file.as_deref())?;
    let record = state.record(branch)?.unwrap_or_default();
    let agent = record.session.id.clone().unwrap_or_else(control::new_id);
    end_earlier(job, start, &agent)?;

    let id = job.registered(&call.ids, path)?.remove(0);
    let method = match start.launch {
        Some(Way::Method(method)) => Some(method),
        _ => None,
    };
    let task = state.prompt(branch)?.or(start.task.as_ref().map(|task| task.0.to_string()));
    let turn = if method.is_some() {
        let instructions = Some(start.instructions.clone());
        mail::turn(job.site, path, call, Message { task, instructions, ..Message::default() })?
    } else {
        let message = Message { news: Some(recovery_prompt(job, start)?), ..Message::default() };
        Turn { number: call.tries.turn, message, delivered: Delivered::new() }
    };
    note_call(job, branch, path, call, &turn, |record| {
        let session = &mut record.session;
        session.id = Some(agent.clone());
        session.host = start.approved.host;
        session.state = SessionState::Started { name: start.agent.name().into() };
        if method.is_some() {
            session.command = Some(start.approved.argv.clone());
            session.is_managed = true;
        }
    })?;
    // The agent's hooks read the summary, so it is written now. The end of the apply reports a
    // failure to write it.
    let _ = job.executor.mesh.settle_summary();
    let log =
        if method.is_some() { state.agent_log(branch) } else { state.log_file(branch, "recover") };
    let order = Order {
        command: start.command(),
        arguments: desired.agent_arguments.clone(),
        workplace: Workplace {
            branch: branch.clone(),
            path: path.clone(),
            source: start.source.clone(),
            primary: job.executor.primary.to_owned(),
            id: Some(id),
            ports: record.ports,
            env_file: start.env_file.clone(),
            app_repository: start.app_repository.clone(),
        },
        launch: method,
        has_terminal: method == Some(LaunchMethod::Tmux),
        grant: start.grant.clone(),
        memory_limit: start.memory_limit,
        one_turn: None,
        resume: start.resume.clone(),
        turn,
        log,
    };
    if method.is_none() {
        remove::file(&order.log)?;
    }
    if let Some(Way::Command(launcher)) = &start.launch {
        return launch(job, launcher, order).map(|()| "by `launch`".into());
    }
    let started = control::start(job.site, &agent, &order)?;
    if method.is_none() {
        state.take_prompt(branch)?;
    }
    Ok(started.pid.map_or("it has ended already".into(), |pid| format!("pid {pid}")))
}

/// Ends whatever runs as the workspace's agent.
fn end_earlier(job: &Job, start: &StartAgent, agent: &AgentId) -> Result<()> {
    let grace = job.executor.planner.desired.agent_grace;
    let folder = job.site.state.agent_folder(agent);
    let mut stopped = None;
    if folder.has_owner()? && !matches!(start.launch, Some(Way::Method(_))) {
        stopped = folder.published()?.state.pid;
    }
    control::end(&folder, grace, &Ending::Stopped)?;
    if let Some(pid) = start.stranger {
        let ended = end_with_descendants(pid, grace);
        ended.map_err(|error| refuse(format!("{error:#}"), "end that yourself, and try again"))?;
    }
    if let Some(pid) = stopped.or(start.stranger) {
        progress::say(format!("Stopped {} (pid {pid}).", start.agent.name()));
    }
    Ok(())
}

/// A prompt that was never delivered goes first. Only an agent with no conversation needs its task.
fn recovery_prompt(job: &Job, start: &StartAgent) -> Result<String> {
    Ok(match (job.site.state.prompt(&start.branch)?, &start.task) {
        (Some(undelivered), _) => undelivered,
        (None, Some(task)) if start.resume.is_none() => {
            format!("{RECOVERED} Your task:\n\n{}", task.0)
        }
        (None, _) => RECOVERED.into(),
    })
}

/// Runs a `launch` command, and leaves the order for the `hiveform start` that this may call.
fn launch(job: &Job, launcher: &Argv, order: Order) -> Result<()> {
    let Workplace { branch, path, source, primary, id, ports, .. } = &order.workplace;
    let state = &job.site.state;
    let next = NextStart { arguments: order.arguments, resume: order.resume };
    state.update(branch, path, |record| record.session.next = next)?;
    state.set_prompt(branch, order.turn.message.news.as_deref())?;
    let identity = Identity {
        branch,
        path,
        source: source.as_ref(),
        primary,
        id: id.as_ref(),
        ports: ports.clone(),
        variables: commands::variables(job)?,
    };
    thread::sleep(SETTLE);
    let ran =
        commands::attempt(job, "launch", order.log, identity.launcher(launcher)?, LAUNCH_TIMEOUT)?;
    ran.or_refuse("`launch`", "mend the cause, and try again")
}

/// The ledger is written before the agent is told, so that no crash gives it an uncounted turn.
fn note_call(
    job: &Job,
    branch: &Branch,
    path: &Path,
    call: &Call,
    turn: &Turn,
    more: impl FnOnce(&mut Record),
) -> Result<()> {
    let note = |record: &mut Record| {
        record.session.tries = call.tries.clone();
        record.session.delivered = turn.delivered.clone();
        record.session.restarts_in_all += u32::from(call.is_restart);
        more(record);
    };
    job.site.state.update(branch, path, note).map(drop)
}

pub fn wake(
    job: &Job,
    WakeAgent { branch, path, agent, route, call }: &WakeAgent,
) -> Result<String> {
    let turn = mail::turn(job.site, path, call, Message::default())?;
    note_call(job, branch, path, call, &turn, |_| ())?;
    crash_point("agent:waking");
    match route {
        WakeRoute::Owner(id) => control::wake(&job.site.state.agent_folder(id), &turn)?,
        WakeRoute::Host(host, conversation) => {
            let command = reconcilers::manifest::AgentCommand { argv: agent.clone(), host: *host };
            let ids = job.registered(&call.ids, path)?;
            let waking = Waking {
                command: agent,
                worktree: path,
                id: ids.first().context("it has no mailbox")?,
                variables: &commands::variables(job)?,
                conversation,
                text: turn.message.news.as_deref().unwrap_or_default(),
            };
            hosts::driver(&command).wake(job.site, &waking)?;
        }
    }
    Ok(String::new())
}

pub fn stop(job: &Job, stop: &StopAgent) -> Result<String> {
    let grace = job.executor.planner.desired.agent_grace;
    control::end(&job.site.state.agent_folder(&stop.id), grace, &stop.ending)?;
    crash_point("agent:stopped");
    Ok(String::new())
}
