//! The cheap part of each workspace's status, for the roster, the hooks and the supervisor.

use std::path::Path;

use jiff::Timestamp;
use reconcilers::facts::{AgentState, Marks};
use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::status::gates::Gates;
use reconcilers::status::{Brief, health};

use super::Observer;
use crate::adapters::git;
use crate::adapters::site::Site;
use crate::sys::error::fact;

/// An id of the mesh, with its worktree and the gates that are set for it.
pub struct Registered<'a> {
    pub id: &'a WorkspaceId,
    pub worktree: Option<&'a Path>,
    pub marks: Marks,
}

/// What was found of one id.
#[derive(Default)]
pub struct Briefed {
    pub branch: Option<Branch>,
    pub agent: AgentState,
    pub brief: Brief,
}

/// In the order of `all`. What cannot be read counts as unknown here, and is a finding of the plan.
pub fn briefs(site: &Site, policy: &Policy, all: &[Registered]) -> Vec<Briefed> {
    let refs = site.project.refs().ok();
    let heads = Vec::from_iter(all.iter().map(|it| refs.as_ref()?.head(it.worktree?)));
    let ledger = site
        .state
        .records(heads.iter().flatten().filter_map(|it| it.branch.as_ref()))
        .unwrap_or_default();
    let observer = Observer::new(site);
    let now = Timestamp::now();
    let one =
        |(Registered { id, worktree, marks }, head): (&Registered, Option<git::refs::Head>)| {
            let (branch, head) = head.map_or((None, None), |it| (it.branch, it.commit));
            let record = branch.as_ref().and_then(|branch| ledger.get(branch));
            let session = record.map(|record| &record.session);
            let question =
                worktree.map(|path| health::question(session, path, vec![(*id).clone()]));
            let agent = question.and_then(|it| observer.agent(&it).ok()).unwrap_or_default();
            let committed = || {
                let times = git::history::commit_times(&site.project.common_dir, head.as_slice());
                fact(times.map(|mut times| times.pop().unwrap_or_default()))
            };
            let health =
                health::judge(&policy.liveness, record, &agent, now, committed).unwrap_or_default();
            let gates = Gates {
                policy,
                branch: branch.as_ref(),
                record,
                marks: vec![marks],
                head: head.as_ref(),
            };
            let brief = Brief {
                holds: gates.all(),
                required: gates.listed().to_vec(),
                progress: gates.progress(),
                health,
            };
            Briefed { branch, agent, brief }
        };
    all.iter().zip(heads).map(one).collect()
}
