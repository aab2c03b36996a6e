//! The cheap part of each workspace's status, for the roster, the hooks and the supervisor.

use std::cell::LazyCell;
use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::{AgentProcess, AgentSigns, Marks, Record};
use reconcilers::manifest::HookHost;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::{Branch, WorkspaceId};
use reconcilers::status::gates::Gates;
use reconcilers::status::{Brief, health};

use crate::adapters::anti_hall::presence::activity;
use crate::adapters::git;
use crate::adapters::hosts::codex;
use crate::adapters::site::Site;
use crate::sys::error::fact;
use crate::sys::occupants::Occupants;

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
    pub signs: AgentSigns,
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
    let (occupants, now) = (LazyCell::new(Occupants::scan), Timestamp::now());
    let one =
        |(Registered { id, worktree, marks }, head): (&Registered, Option<git::refs::Head>)| {
            let (branch, head) = head.map_or((None, None), |it| (it.branch, it.commit));
            let record = branch.as_ref().and_then(|branch| ledger.get(branch));
            let process = record.and_then(|record: &Record| record.session.process());
            let scan = || occupants.as_ref().map_err(|error| anyhow::anyhow!("{error:#}"));
            let signs = worktree
                .and_then(|path| signs(site, path, std::slice::from_ref(id), process, scan).ok());
            let signs = signs.unwrap_or_default();
            let committed = || {
                let times = git::history::commit_times(&site.project.common_dir, head.as_slice());
                fact(times.map(|mut times| times.pop().unwrap_or_default()))
            };
            let health =
                health::judge(&policy.liveness, record, &signs, now, committed).unwrap_or_default();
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
            Briefed { branch, signs, brief }
        };
    all.iter().zip(heads).map(one).collect()
}

/// A person may have started the agent again by hand, so another process of its name counts too.
pub(super) fn signs<'a>(
    site: &Site,
    worktree: &Path,
    ids: &[WorkspaceId],
    process: Option<&AgentProcess>,
    occupants: impl FnOnce() -> Result<&'a Occupants>,
) -> Result<AgentSigns> {
    let has_exited = match process.filter(|it| !super::runs(it)) {
        Some(ended) => !occupants()?.include(worktree, &ended.name),
        None => false,
    };
    let mut signs = AgentSigns { has_exited, ..activity::signs(&site.store, worktree, ids)? };
    if let Some(codex) = process.filter(|it| it.name == HookHost::Codex.to_string()) {
        signs.transcript = signs
            .transcript
            .max(codex::rollout(&site.home, worktree, Some(codex.started))?.map(|it| it.0));
    }
    Ok(signs)
}
