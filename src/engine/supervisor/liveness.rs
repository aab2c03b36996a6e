//! Keeping the summary and the agents' verdicts up to date.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use reconcilers::facts::{AgentQuestion, AntiHallDuty, Facts, Membership, Worktree};
use reconcilers::manifest::Duty;
use reconcilers::manifest::desired::Desired;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::WorkspaceId;
use reconcilers::resources::anti_hall::duties;
use reconcilers::status::gates::{Gates, Progress};
use reconcilers::status::health;
use reconcilers::status::liveness::{Health, Pulse, Step, Verdict, judge};

use super::{Agent, Notices, Sweep};
use crate::adapters::anti_hall::presence::liveness;
use crate::adapters::anti_hall::summary::view::{self, WorkspaceSummary};
use crate::adapters::git;
use crate::adapters::site::Site;
use crate::engine::observe::{self, Observer};

struct Child {
    id: WorkspaceId,
    worktree: PathBuf,
    mailbox: WorkspaceSummary,
    agent: AgentQuestion,
    /// When it was created or last committed, whichever is later.
    worked: Option<Timestamp>,
    /// Every gate holds, so it has nothing left to do.
    is_finished: bool,
}

pub(super) fn judge_all(sweep: &Sweep, facts: &mut Facts, policy: &Policy) -> Result<()> {
    let site = sweep.site;
    let children = children(sweep, facts, policy)?;
    let observer = Observer::new(site);
    // Last, because it asks every scheduler.
    let has_timer = |facts: &Facts| duties::is_live(facts, AntiHallDuty::Supervisor) == Ok(true);
    if children.iter().all(|child| matches!(child.news(site, &observer, policy), Ok(None)))
        || liveness::anti_hall_is_sweeping(&site.store)?
        || observe::settle(site, &Desired::default(), facts, has_timer)
    {
        return Ok(());
    }
    let notices = Notices::new(site, &sweep.primary);
    let attend = |child: &Child| {
        let Child { id, worktree, mailbox, .. } = child;
        let Some(verdict) = child.news(site, &observer, policy)? else { return Ok(()) };
        if verdict.status != Health::Stale {
            return liveness::set_verdict(&site.store, id, &verdict);
        }
        let agent = Agent { site, policy, notices: &notices, id, worktree };
        if mailbox.is_urgent() {
            agent.tell_primary(&verdict)?;
        }
        sweep.log(&match agent.step(verdict, policy.duties().contains(&Duty::Nudge))? {
            Step::Nudge { attempt } => format!("nudged {id} (attempt {attempt})"),
            Step::Escalate => format!("escalated {id} to the Primary"),
        });
        Ok(())
    };
    for child in &children {
        sweep.duty("liveness", attend(child).with_context(|| child.id.to_string()));
    }
    notices.publish()
}

impl Child {
    /// Its verdict now, unless the stored one will do.
    fn news(&self, site: &Site, observer: &Observer, policy: &Policy) -> Result<Option<Verdict>> {
        let Self { id, agent, mailbox, worked, is_finished, .. } = self;
        ensure!(!mailbox.unread_unknown, "its unread mail cannot be counted");
        let oldest = mailbox.oldest_direct_unread_ts;
        let pulse = Pulse {
            agent: observer.agent(agent)?,
            worked: *worked,
            pending: mailbox.unread > 0,
            oldest_unread: oldest.and_then(|ms| Timestamp::from_millisecond(ms).ok()),
            finished: *is_finished,
        };
        let stored = liveness::verdict(&site.store, id);
        let before = stored.clone().unwrap_or_default();
        let verdict = judge(&before, &pulse, &policy.liveness, Timestamp::now());
        Ok(stored.is_none_or(|stored| verdict.is_news_after(&stored)).then_some(verdict))
    }
}

fn children(sweep: &Sweep, facts: &Facts, policy: &Policy) -> Result<Vec<Child>> {
    // The plan already says so if the store cannot be read.
    let open = facts.members.iter().flatten().filter(|it| it.membership == Membership::Open);
    if open.clone().next().is_none() {
        return Ok(Vec::new());
    }
    let mut mailboxes = mailboxes(sweep)?;
    let worktrees: HashMap<_, _> =
        facts.repository.children.iter().map(|it| (&it.path, it)).collect();
    let found: Vec<_> = open
        .filter_map(|it| Some((it, *worktrees.get(&it.worktree)?, mailboxes.remove(&it.id)?)))
        .collect();
    // Only unread mail can make an agent stale, so only then is git asked.
    let pending = found.iter().filter(|(.., mailbox)| mailbox.unread > 0);
    let commits: Vec<_> = pending.filter_map(|(_, worktree, _)| worktree.head.clone()).collect();
    let times = git::history::commit_times(&sweep.site.project.common_dir, &commits)?;
    let committed: HashMap<_, _> = commits.iter().zip(times).collect();
    let children =
        found.into_iter().map(|(member, Worktree { path, head, branch, .. }, mailbox)| {
            let head = head.as_ref();
            let branch = branch.as_ref();
            let record =
                facts.ledger.as_ref().ok().zip(branch).and_then(|(ledger, it)| ledger.get(it));
            let gates = Gates { policy, branch, record, marks: vec![&member.gates], head };
            let commit = head.and_then(|head| committed.get(head)).copied();
            let agent =
                health::question(record.map(|it| &it.session), path, vec![member.id.clone()]);
            Child {
                // A verdict goes by signs of life alone, so no process is looked for.
                agent: AgentQuestion { stranger: None, ..agent },
                id: member.id.clone(),
                worktree: path.clone(),
                mailbox,
                worked: commit.max(record.and_then(|it| it.life.created_at)),
                is_finished: gates.progress() == Progress::Passed,
            }
        });
    Ok(children.collect())
}

/// From the summary, after making that again if it is missing, damaged or behind the store.
fn mailboxes(sweep: &Sweep) -> Result<BTreeMap<WorkspaceId, WorkspaceSummary>> {
    let Site { store, .. } = sweep.site;
    if liveness::summary_is_current(store)?
        && let Ok(Some(summary)) = view::read(store)
    {
        return Ok(summary.workspaces);
    }
    sweep.duty("summary", sweep.site.mesh_writer().and_then(|mesh| mesh.refresh_summary()));
    Ok(view::read(store)?.context("the mesh has no summary")?.workspaces)
}
