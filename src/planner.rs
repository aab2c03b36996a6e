//! One source of desire, joined to the observer: the front half of the loop.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use reconcilers::address::Address;
use reconcilers::desired::Desired;
use reconcilers::facts::Facts;
use reconcilers::plan::Plan;
use reconcilers::undo::{self, Undo};
use reconcilers::workspace;

use crate::manifest::{self, ManifestFile};
use crate::site::Site;
use crate::{git, observe};

pub struct Planner<'a> {
    pub site: &'a Site,
    pub desired: Desired,
    /// When set, the goal is to take back this apply. The manifest still protects.
    pub undo: Option<Undo>,
}

impl<'a> Planner<'a> {
    /// Observes, and reads the manifest that `--manifest` names or the Primary holds.
    pub fn open(site: &'a Site, manifest: Option<&Path>) -> Result<(Self, Facts)> {
        let facts = observe::cheap_facts(site)?;
        let desired =
            ManifestFile::read(manifest::locate(manifest, &facts.repository.primary))?.desired()?;
        Ok((Self { site, desired, undo: None }, facts))
    }

    pub fn plan(&self, facts: &mut Facts, focus: Option<&Address>) -> Plan {
        let Self { desired, undo, .. } = self;
        self.settle(facts, |facts| match undo {
            Some(undo) => undo::plan(desired, facts, undo, focus),
            None => reconcilers::plan(desired, facts, focus),
        })
    }

    pub fn settle<T>(&self, facts: &mut Facts, decide: impl Fn(&Facts) -> T) -> T {
        observe::settle(self.site, &self.desired, facts, decide)
    }

    /// Fetches every source and every workspace's branch, and observes again.
    pub fn fetch(&self, facts: Facts) -> Result<Facts> {
        let Some((remote, branches)) = workspace::upstream(&self.desired, &facts) else {
            return Ok(facts);
        };
        git::worktree::fetch(
            &facts.repository.primary,
            &remote,
            &branches.iter().collect::<BTreeSet<_>>(),
        )?;
        observe::cheap_facts(self.site)
    }

    /// Notes the declared workspaces that exist and that the ledger does not know yet.
    pub fn remember(&self, facts: &Facts) -> Result<()> {
        let Ok(ledger) = &facts.ledger else { return Ok(()) };
        let mut unknown = workspace::survey(&self.desired, facts);
        unknown.retain(|found| {
            self.desired.workspaces.contains_key(&found.branch)
                && !ledger.contains_key(&found.branch)
        });
        if unknown.is_empty() {
            return Ok(());
        }
        self.site
            .state
            .remember(unknown.iter().map(|found| (&found.branch, found.worktree.path.as_path())))
    }
}
