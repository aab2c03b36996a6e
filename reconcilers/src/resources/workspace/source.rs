//! The branch that a workspace forks from and merges into.

use std::path::Path;

use super::Workspace;
use crate::manifest::Argv;
use crate::names::{Branch, CommitId, RemoteName};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};

pub(crate) const FETCH: &str = "hiveform plan --fetch";

/// A branch here and on the deciding remote.
pub(crate) struct Copies<'a> {
    pub local: Option<&'a CommitId>,
    pub remote: Option<&'a CommitId>,
}

impl<'a> Workspace<'a> {
    /// Its source branch. The ledger takes precedence over the repository's default, which changes
    /// when a person switches branch.
    pub fn source(&self) -> Result<&'a Branch, Finding> {
        (self.declared.and_then(|declared| declared.source.as_ref()))
            .or(self.world.policy.project.base.as_ref())
            .or(self.builder.and_then(|builder| builder.source.as_ref()))
            .or(self.record.and_then(|record| record.work.source.as_ref()))
            .or(self.world.base())
            .ok_or_else(|| {
                let message =
                    "there is no base: no remote names one, and the Primary is on no branch";
                self.finding(Kind::Blocked, Code::NoBase, message, "set `base` under [project]")
            })
    }

    pub fn remote(&self) -> Result<Option<&'a RemoteName>, Finding> {
        self.world.remote.clone().map(|remote| remote.map(|(name, _)| name)).map_err(|cause| {
            self.finding(
                Kind::Blocked,
                Code::NoRemote,
                cause,
                "set `remote` under [project] to a remote's name, or to false",
            )
        })
    }

    pub fn copies(&self, branch: &Branch) -> Copies<'a> {
        Copies {
            local: self.world.facts.repository.branches.get(branch),
            remote: self.world.remote_refs().and_then(|refs| refs.branches.get(branch)),
        }
    }

    /// The commit that the deciding copy of the source is at.
    pub fn source_tip(&self) -> Result<Option<&'a CommitId>, Finding> {
        let copies = self.copies(self.source()?);
        Ok(if self.remote()?.is_some() { copies.remote } else { copies.local })
    }

    /// The name of the copy of the source that decides.
    pub fn deciding_source(&self) -> Result<String, Finding> {
        let source = self.source()?;
        Ok(self.remote()?.map_or(source.to_string(), |remote| format!("{remote}/{source}")))
    }

    /// Whether there is still a source to fork from and merge into.
    pub fn source_exists(&self) -> Result<(), Finding> {
        let source = self.source()?;
        let copies = self.copies(source);
        if let (None, Ok(Some((remote, refs)))) = (copies.remote, &self.world.remote)
            && refs.former.contains(source)
        {
            let message = format!("its source `{source}` is gone from {remote}");
            let hint = match refs.head.as_ref() {
                Some(head) => format!("set `base = \"{head}\"` under [project], and apply that"),
                None => "name its successor in `base` or `source`, or push it again".into(),
            };
            return Err(self.finding(Kind::Blocked, Code::SourceGone, message, hint));
        }
        copies.remote.or(copies.local).map(drop).ok_or_else(|| self.source_is_missing(source))
    }

    pub fn source_is_missing(&self, source: &Branch) -> Finding {
        let hint = format!(
            "check its name and that it has a commit; if it is new on the remote, run `{FETCH}`"
        );
        self.finding(
            Kind::Blocked,
            Code::SourceMissing,
            format!("its source `{source}` does not exist"),
            hint,
        )
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool, Finding> {
        if older == newer {
            return Ok(true);
        }
        self.known(
            "the source's history",
            self.world.costly.ancestry.ask((older.clone(), newer.clone())).copied(),
        )
    }

    /// Fills in a command's placeholders for this workspace.
    pub fn expand(
        &self,
        command: &Argv,
        path: &Path,
        commit: Option<&CommitId>,
    ) -> Result<Argv, Finding> {
        let primary = &self.world.facts.repository.primary;
        command.expand_for((self.branch, &self.branch.flat_name()), self.source()?.as_str(), [path, primary], commit).map_err(|cause| {
            let hint = "use a variable such as \"$HIVEFORM_BRANCH\" in its place, or choose a plainer name";
            self.finding(Kind::Blocked, Code::UnsafePlaceholder, cause, hint)
        })
    }
}
