//! One workspace's entry in the summary.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use reconcilers::facts::{GateMark, Marks};
use reconcilers::names::{CommitId, GateName, WorkspaceId};
use serde::Serialize;

use super::Sources;
use super::backlog::Backlog;
use super::mail::Mail;
use super::on_disk::Push;
use super::questions::Questions;
use crate::adapters::anti_hall::registry::readiness::Gate;
use crate::adapters::anti_hall::registry::rows::Registration;
use crate::adapters::anti_hall::{MERGED_VERIFIED, Readiness};
use crate::sys::resolver::Resolver;

/// One workspace's entry, as it is written to the summary.
#[derive(Serialize)]
pub struct Workspace<'a> {
    pub id: &'a WorkspaceId,
    #[serde(flatten)]
    pub registration: &'a Registration,
    #[serde(flatten)]
    pub mail: Mail,
    #[serde(flatten)]
    pub backlog: Backlog,
    pub working_on: Option<String>,
    #[serde(flatten)]
    pub gates: Gates,
    #[serde(flatten)]
    pub questions: Questions,
    #[serde(flatten)]
    pub push: Option<Push>,
    /// Whether its worktree is gone.
    #[serde(skip)]
    pub is_gone: bool,
}

/// The fields of an entry that are about its gates.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Gates {
    #[serde(flatten)]
    pub readiness: Readiness,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_verified: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_verified_head: Option<CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    done_head: Option<CommitId>,
    /// The commit that each gate was set at. anti-hall writes only the one of `done`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    gate_commits: BTreeMap<GateName, CommitId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    done_at: Option<i64>,
    #[serde(skip)]
    pub marks: Marks,
}

/// A registered worktree that is gone while mail waits for it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stale<'a> {
    pub id: &'a WorkspaceId,
    worktree_path: &'a Path,
    unread: u64,
}

impl<'a> Workspace<'a> {
    /// An entry from the database alone. Its mail and `push` are filled in later from the files.
    pub(super) fn new(
        sources: &Sources,
        (id, registration): (&'a WorkspaceId, &'a Registration),
        backlog: Backlog,
        resolver: &mut Resolver,
    ) -> Result<Self> {
        let Sources { db, required, cache, .. } = sources;
        let mut body = db.prepare_cached("SELECT coalesce(body, '') FROM messages WHERE id = ?")?;
        let heartbeat = cache.heartbeats.get(id.as_str());
        let gates = sources.gates.get(id.as_str()).map_or(&[][..], Vec::as_slice);
        let asked = cache.questions.get(id.as_str()).map_or(&[][..], Vec::as_slice);
        let worktree = registration.worktree_path.as_deref();
        Ok(Self {
            id,
            registration,
            mail: Mail::default(),
            backlog,
            working_on: heartbeat.map(|row| body.query_row([row], |it| it.get(0))).transpose()?,
            gates: Gates::new(
                gates,
                required.judge(gates, sources.refs.as_ref().zip(worktree), None),
            ),
            questions: sources.senders.questions((id, registration), asked),
            push: None,
            is_gone: worktree.is_some_and(|it| resolver.is_gone(it)),
        })
    }

    pub fn stale(&self) -> Option<Stale<'a>> {
        let unread = self.mail.unread_rows();
        let worktree_path = self.registration.worktree_path.as_deref()?;
        (unread > 0 && self.is_gone).then_some(Stale { id: self.id, worktree_path, unread })
    }
}

impl Gates {
    fn new(gates: &[Gate], readiness: Readiness) -> Self {
        let find = |name: &str| gates.iter().find(|gate| gate.name.as_str() == name);
        let holding = |name: &GateName| find(name.as_str()).filter(|gate| gate.set);
        let verified = find(MERGED_VERIFIED);
        let set = || gates.iter().filter(|gate| gate.set);
        Self {
            readiness,
            gate_commits: set()
                .filter(|it| it.name != GateName::done())
                .filter_map(|it| Some((it.name.clone(), it.commit.clone()?)))
                .collect(),
            marks: set()
                .map(|it| (it.name.clone(), GateMark { commit: it.commit.clone(), at: it.at }))
                .collect(),
            done_at: holding(&GateName::done())
                .filter(|gate| gate.commit.is_some())
                .and_then(|gate| gate.at),
            merged_verified: verified.map(|gate| gate.set),
            merged_verified_head: verified.and_then(|gate| gate.commit.clone()),
            done_head: holding(&GateName::done()).and_then(|gate| gate.commit.clone()),
        }
    }
}
