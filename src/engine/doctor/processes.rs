//! Processes that should not be running.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::manifest::Argv;
use reconcilers::manifest::desired::Desired;
use reconcilers::plan::finding::Kind;
use reconcilers::resources::workspace::{Located, survey};
use reconcilers::text::count;

use super::Check;
use crate::adapters::hosts;
use crate::adapters::site::Site;
use crate::engine::observe;
use crate::sys::lineage::ancestors;
use crate::sys::occupants::{Occupant, Occupants};

/// Looks for other readers of the app's queue. The app hands each message to only one reader, and
/// only an ingest daemon stores what it reads.
pub fn consumers(facts: &Facts, check: &mut Check) -> Result<()> {
    let all = Occupants::with_commands()?;
    let children = facts.repository.children.iter().map(|child| &child.path);
    let here = children.chain([&facts.repository.primary]).flat_map(|folder| all.within(folder));
    let monitors: BTreeMap<_, _> =
        here.filter(|it| is_monitor(it)).map(|it| (it.pid, it)).collect();
    let accounts_for = |pid| {
        monitors.contains_key(&pid)
            || all.within(Path::new("/")).any(|it| it.pid == pid && is_ingest(it))
    };
    for Occupant { pid, folder, .. } in monitors.values() {
        if !ancestors(*pid).any(accounts_for) {
            let message = format!(
                "pid {pid} runs `workspace monitor` in {}, and takes mail that the mesh never sees",
                folder.display()
            );
            let fix = format!("kill {pid}, and stop whatever starts it");
            check.note(Kind::Unhealthy, "second_consumer", message, fix);
        }
    }
    Ok(())
}

fn is_monitor(process: &Occupant) -> bool {
    let words = ["hivecontrol", "devswarm"].iter().find_map(|name| process.arguments_of(name));
    words.is_some_and(|words| words.windows(2).any(|pair| pair == ["workspace", "monitor"]))
}

fn is_ingest(process: &Occupant) -> bool {
    process.arguments_of("hiveform").is_some_and(|words| words.iter().any(|it| it == "ingest"))
        || process.words.iter().any(|word| word.ends_with("devswarm-ingest.js"))
}

/// Looks for agents that still run in archived workspaces, where nobody reads what they send.
pub fn agents(site: &Site, desired: &Desired, facts: &mut Facts, check: &mut Check) -> Result<()> {
    let workspaces = observe::settle(site, desired, facts, |facts| survey(desired, facts));
    let all = Occupants::scan()?;
    let mut at_work = 0;
    let known = Vec::from_iter(hosts::names());
    for Located { branch, worktree, archived, agent, .. } in workspaces {
        let names = Vec::from_iter(agent.iter().map(Argv::name).chain(known.iter().copied()));
        let is_agent = |it: &&Occupant| names.iter().any(|name| it.is_named(name));
        let Some(Occupant { pid, name, .. }) = all.within(&worktree.path).find(is_agent) else {
            continue;
        };
        if archived {
            let message = format!("{name} (pid {pid}) still runs in `{branch}`, which is archived");
            let fix = format!("quit it in its terminal, or `kill {pid}`");
            check.note(Kind::Unhealthy, "agent_in_archived", message, fix);
        } else {
            at_work += 1;
        }
    }
    check.summary = format!("running in {}", count(at_work, "workspace"));
    Ok(())
}
