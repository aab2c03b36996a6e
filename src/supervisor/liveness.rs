//! Keeping the summary and the verdicts true.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use reconcilers::desired::Desired;
use reconcilers::facts::{AntiHallDuty, Facts, Member, Standing};
use reconcilers::liveness::{Health, Pulse, Step, judge};
use reconcilers::manifest::Duty;
use reconcilers::names::WorkspaceId;
use reconcilers::policy::Policy;
use reconcilers::unit::anti_hall;

use super::{Agent, Sweep};
use crate::site::Site;
use crate::store::glance::Entry;
use crate::{git, observe};

pub(super) fn judge_all(sweep: &Sweep, facts: &mut Facts, policy: &Policy) -> Result<()> {
    let Sweep { site, primary, .. } = sweep;
    // The plan already says so if the store cannot be read.
    if !facts.members.iter().flatten().any(|member| member.standing == Standing::Open) {
        return Ok(());
    }
    let mailboxes = mailboxes(sweep)?;
    let has_timer = |facts: &Facts| anti_hall::is_live(facts, AntiHallDuty::Supervisor) == Ok(true);
    if site.store.anti_hall_is_sweeping()?
        || observe::settle(site, &Desired::default(), facts, has_timer)
    {
        return Ok(());
    }
    let heads: HashMap<_, _> =
        facts.repository.children.iter().map(|child| (&child.path, child.head.as_ref())).collect();
    let created: HashMap<_, _> = facts
        .ledger
        .iter()
        .flatten()
        .map(|(_, record)| (&record.path, record.created_at))
        .collect();
    let open = facts.members.iter().flatten().filter(|it| it.standing == Standing::Open);
    let children = open.filter(|member| heads.contains_key(&member.worktree));
    let children: Vec<_> = children.filter_map(|it| Some((it, mailboxes.get(&it.id)?))).collect();
    // Only unread mail can make an agent stale, so only then is git asked.
    let pending = children.iter().filter(|(_, mailbox)| mailbox.unread > 0);
    let commits: Vec<_> = pending.filter_map(|(it, _)| heads[&it.worktree].cloned()).collect();
    let times = match commits[..] {
        [] => Vec::new(),
        _ => git::history::commit_times(&site.project.common_dir, &commits)?,
    };
    let committed: HashMap<_, _> = commits.iter().zip(times).collect();

    let judge_one = |member: &Member, mailbox: &Entry| {
        if mailbox.unread_unknown {
            return Err(anyhow!("its unread mail cannot be counted"));
        }
        let commit = heads[&member.worktree].and_then(|head| committed.get(head)).copied();
        let oldest = mailbox.oldest_direct_unread_ts;
        let pulse = Pulse {
            signs: site.store.signs(&member.worktree, std::slice::from_ref(&member.id))?,
            worked: commit.max(created.get(&member.worktree).copied().flatten()),
            pending: mailbox.unread > 0,
            oldest_unread: oldest.and_then(|ms| Timestamp::from_millisecond(ms).ok()),
            finished: mailbox.archive_ready,
        };
        let previous = site.store.verdict(&member.id);
        let before = previous.clone().unwrap_or_default();
        let verdict = judge(&before, &pulse, &policy.liveness, Timestamp::now());
        if verdict.status != Health::Stale {
            let is_news = previous.as_ref() != Some(&verdict);
            return if is_news { site.store.set_verdict(&member.id, &verdict) } else { Ok(()) };
        }
        let agent = Agent { site, policy, primary, id: &member.id, worktree: &member.worktree };
        if mailbox.is_urgent() {
            agent.tell_primary(&verdict)?;
        }
        sweep.log(&match agent.step(verdict, policy.duties().contains(&Duty::Nudge))? {
            Step::Nudge { attempt } => format!("nudged {} (attempt {attempt})", member.id),
            Step::Escalate => format!("escalated {} to the Primary", member.id),
        });
        Ok(())
    };
    for (member, mailbox) in children {
        sweep.duty("liveness", judge_one(member, mailbox).with_context(|| member.id.to_string()));
    }
    Ok(())
}

/// From the summary, after making that again if it is missing, damaged or behind the store.
fn mailboxes(sweep: &Sweep) -> Result<BTreeMap<WorkspaceId, Entry>> {
    let Site { store, .. } = sweep.site;
    if store.summary_is_current()?
        && let Ok(Some(glance)) = store.glance()
    {
        return Ok(glance.workspaces);
    }
    sweep.duty("summary", sweep.site.mesh_writer().and_then(|mesh| mesh.refresh_summary()));
    Ok(store.glance()?.context("the mesh has no summary")?.workspaces)
}
