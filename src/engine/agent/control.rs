//! Starting an owner, giving it a turn and ending it, from another process.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use reconcilers::facts::AgentState;
use reconcilers::facts::agent_state::{Ending, Phase};
use reconcilers::manifest::LaunchMethod;
use reconcilers::names::AgentId;

use super::{Order, Turn};
use crate::adapters::site::Site;
use crate::adapters::state::{AgentFolder, Held, Slot};
use crate::adapters::{hosts, tmux};
use crate::sys::error::refuse;
use crate::sys::files::{create_private_folder, private_file};
use crate::sys::lineage::{self, ancestors};
use crate::sys::parallel::comes_true;
use crate::sys::process::Process;
use crate::sys::programs::own_program;
use crate::sys::signal::{self, Signal};
use crate::sys::{crash_point, remove, screen};

/// For an owner to take up its order.
const TAKE_UP: Duration = Duration::from_secs(30);
/// For an owner to end, beyond its agent's grace.
const WIND_DOWN: Duration = Duration::from_secs(15);
/// For an observer or an owner that is on its way out to let go of the lock.
const LET_GO: Duration = Duration::from_secs(2);

/// A new name for an agent.
pub fn new_id() -> AgentId {
    format!("{:016x}", fastrand::u64(..)).parse().expect("hexadecimal digits are an id")
}

/// Starts an owner for the order, and waits until it has started the agent. If a crash leaves two
/// starts under way, only the owner that takes the lock gets the order.
pub fn start(site: &Site, id: &AgentId, order: &Order) -> Result<AgentState> {
    let folder = site.state.agent_folder(id);
    let output = order.output_file();
    let logs = output.parent().context("a log has a folder")?;
    create_private_folder(logs)?;
    if hosts::abilities(&order.command).converses {
        remove::file(&output)?;
    }
    let created = private_file().append(true).open(&output);
    created.with_context(|| format!("cannot write {}", output.display()))?;
    folder.put(Slot::Start, order)?;
    crash_point("agent:ordered");
    if order.launch == Some(LaunchMethod::Tmux) {
        tmux::open(logs, &order.workplace.path, id, &output)?;
    } else {
        let owner = Process::new(own_program(None)?, &order.workplace.path);
        owner.args(["run-agent", id.as_str()]).knowing_secrets().detach()?;
    }
    crash_point("agent:launched");
    match taken_up(&folder, order.turn.number)? {
        Some(AgentState { ending: Ending::NotStarted(cause), .. }) => {
            Err(refuse(cause, "install it, or mend `agent`"))
        }
        Some(state) => Ok(state),
        None => bail!("it did not appear{}", screen::quoted_end(&output)),
    }
}

/// Gives the agent's owner a turn for it. One that is lost shows in the agent's state.
pub fn wake(folder: &AgentFolder, turn: &Turn) -> Result<()> {
    folder.put(Slot::Wake, turn)?;
    signal_owner(folder, &[Signal::USR1])?;
    taken_up(folder, turn.number).map(drop)
}

/// The agent's state once its process has begun this turn, or has ended.
fn taken_up(folder: &AgentFolder, turn: u32) -> Result<Option<AgentState>> {
    let mut state = AgentState::default();
    let has_come = comes_true(TAKE_UP, || {
        state = folder.published()?.state;
        Ok(state.turn == turn && (state.pid.is_some() || state.phase == Phase::Exited))
    })?;
    Ok(has_come.then_some(state))
}

/// Ends the agent with all that it started, and any start that is still on order.
pub fn end(folder: &AgentFolder, grace: Duration, ending: &Ending) -> Result<()> {
    folder.clear(Slot::Start)?;
    let mut asked = None::<Instant>;
    let has_ended = comes_true(grace.saturating_add(WIND_DOWN), || {
        let has_owner = folder.has_owner()?;
        // An owner that is just starting throws away what it finds.
        if has_owner && asked.is_none_or(|at| at.elapsed() > Duration::from_secs(1)) {
            asked = Some(Instant::now());
            folder.put(Slot::Stop, &(ending, grace))?;
            signal_owner(folder, &[Signal::CONT, Signal::USR1])?;
        }
        Ok(!has_owner)
    })?;
    if !has_ended {
        signal_owner(folder, &[Signal::KILL])?;
    }
    let _alone = lock(folder)?.ok_or_else(|| {
        refuse("the process that owns its agent will not end", "end that yourself")
    })?;
    let mut published = folder.published()?;
    let Some(owner) = published.owner.as_ref().filter(|_| published.state.phase != Phase::Exited)
    else {
        return Ok(());
    };
    owner.mark.end(grace).map_err(|error| refuse(format!("{error:#}"), "end that yourself"))?;
    published.state.exit(Ending::Killed, Timestamp::now());
    folder.publish(&published)
}

/// Makes this process the agent's only owner, unless it has one.
pub(super) fn lock(folder: &AgentFolder) -> Result<Option<Held>> {
    let mut held = None;
    comes_true(LET_GO, || {
        held = folder.try_lock()?;
        Ok(held.is_some())
    })?;
    Ok(held)
}

/// An owner also looks for orders by itself, so one that this process cannot see still gets them.
fn signal_owner(folder: &AgentFolder, signals: &[Signal]) -> Result<()> {
    if let Some(pid) = owner_pid(folder)? {
        signals.iter().for_each(|signal| signal::send_alone(pid, *signal));
    }
    Ok(())
}

fn owner_pid(folder: &AgentFolder) -> Result<Option<u32>> {
    let owner = folder.published()?.owner;
    Ok(owner.filter(|it| it.birth.is_some() && lineage::birth(it.pid) == it.birth).map(|it| it.pid))
}

/// Whether this process descends from the agent. An owner adopts orphans, so that holds even for a
/// process that has left its session and cleared its environment.
pub fn is_under(folder: &AgentFolder) -> Result<bool> {
    let owner = if folder.has_owner()? { owner_pid(folder)? } else { None };
    Ok(owner.is_some_and(|owner| ancestors(std::process::id()).any(|pid| pid == owner)))
}

/// The closest of the project's agents from which this process descends. One agent may have started
/// the hiveform that has started another.
pub fn nearest_above(site: &Site) -> Result<Option<AgentFolder>> {
    let mut owners = HashMap::new();
    for folder in site.state.agent_folders()? {
        if folder.has_owner()? {
            owners.extend(owner_pid(&folder)?.map(|pid| (pid, folder)));
        }
    }
    Ok(ancestors(std::process::id()).find_map(|pid| owners.remove(&pid)))
}

/// Whether this process descends from any of the project's agents.
pub fn is_under_an_agent(site: &Site) -> Result<bool> {
    Ok(nearest_above(site)?.is_some())
}
