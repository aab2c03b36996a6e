//! The base and the remote, where the manifest leaves them to the repository.
//!
//! A plan that a person reads takes them from the repository as it is, and records them with the
//! policy. Everything else obeys that record, so no switch of branch can redirect the timer.

use crate::facts::{Facts, RemoteRefs};
use crate::manifest::Remote;
use crate::manifest::desired::{Desired, Goal};
use crate::names::{Branch, RemoteName};
use crate::text::list;

/// The remote whose copy of a source is authoritative, or the reason why none can be chosen.
pub(crate) type DecidingRemote<'a> = Result<Option<(&'a RemoteName, &'a RemoteRefs)>, String>;

pub(super) fn remote<'a>(desired: &Desired, facts: &'a Facts) -> DecidingRemote<'a> {
    let remotes = &facts.repository.remotes;
    let recorded = facts.policy.iter().flatten().find_map(|it| it.resolved.remote.as_ref());
    let still_there =
        recorded.filter(|it| it.0.as_ref().is_some_and(|it| remotes.contains_key(it)));
    match desired
        .policy
        .project
        .remote
        .as_ref()
        .or(desired.policy.resolved.remote.as_ref())
        .or(still_there)
    {
        Some(Remote(None)) => Ok(None),
        Some(Remote(Some(name))) => {
            remotes.get_key_value(name).map(Some).ok_or(format!("there is no remote `{name}`"))
        }
        None if remotes.len() <= 1 => Ok(remotes.iter().next()),
        None => (remotes.iter().find(|(name, _)| name.as_str() == "origin").map(Some))
            .ok_or_else(|| format!("none of the remotes {} is `origin`", list(remotes.keys()))),
    }
}

pub(super) fn base<'a>(
    desired: &'a Desired,
    facts: &'a Facts,
    remote: Option<&'a RemoteRefs>,
) -> Option<&'a Branch> {
    let repository = &facts.repository;
    let exists = |branch: &&Branch| {
        repository.branches.contains_key(*branch)
            || remote.is_some_and(|remote| remote.branches.contains_key(*branch))
    };
    let recorded = facts.policy.iter().flatten().find_map(|it| it.resolved.base.as_ref());
    (desired.policy.project.base.as_ref())
        .or(desired.policy.resolved.base.as_ref())
        .or(remote.and_then(|remote| remote.head.as_ref()))
        .or(recorded.filter(exists))
        .or(repository.primary_branch.as_ref().filter(|_| desired.goal != Goal::Unattended))
}
