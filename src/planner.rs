//! One source of desire, joined to the observer: the front half of the loop.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use reconcilers::action::Action;
use reconcilers::address::Address;
use reconcilers::change::Change;
use reconcilers::desired::Desired;
use reconcilers::facts::{Facts, Retirement};
use reconcilers::manifest::Duty;
use reconcilers::plan::Plan;
use reconcilers::resources::workspace::{self, Surveyed};
use reconcilers::undo::{self, Undo};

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
    pub fn new(site: &'a Site, desired: Desired) -> Self {
        Self { site, desired, undo: None }
    }

    /// Observes, and reads the manifest that `--manifest` names or the Primary holds.
    pub fn open(site: &'a Site, manifest: Option<&Path>) -> Result<(Self, Facts)> {
        let facts = observe::cheap_facts(site)?;
        let desired =
            ManifestFile::read(manifest::locate(manifest, &facts.repository.primary))?.desired()?;
        Ok((Self::new(site, desired), facts))
    }

    /// Works without a manifest file: the recorded policy still protects.
    pub fn undoing(site: &'a Site, manifest: Option<&Path>, undo: Undo) -> Result<(Self, Facts)> {
        let facts = observe::cheap_facts(site)?;
        let desired = manifest::desired_if_any(manifest, &facts.repository.primary)?;
        let (has_manifest, desired) = (desired.is_some(), desired.unwrap_or_default());
        Ok((Self { site, desired, undo: Some(Undo { has_manifest, ..undo }) }, facts))
    }

    pub fn plan(&self, facts: &mut Facts, focus: Option<&Address>) -> Plan {
        let Self { desired, undo, .. } = self;
        self.settle(facts, |facts| match undo {
            Some(undo) => undo::plan(desired, facts, undo, focus),
            None => reconcilers::plan(desired, facts, focus),
        })
    }

    /// Plans one approved action afresh. A prune stays within the bounds that were approved.
    pub fn plan_again(&self, facts: &mut Facts, action: &Action) -> Plan {
        let focus = Some(&action.address);
        let Change::Prune(prune) = &action.change else { return self.plan(facts, focus) };
        let desired = Desired { prune_within: Some(prune.bounds.clone()), ..self.desired.clone() };
        self.settle(facts, |facts| reconcilers::plan(&desired, facts, focus))
    }

    pub fn settle<T>(&self, facts: &mut Facts, decide: impl Fn(&Facts) -> T) -> T {
        observe::settle(self.site, &self.desired, facts, decide)
    }

    /// Fetches every source and every workspace's branch, and observes again.
    pub fn fetch(&self, facts: Facts) -> Result<Facts> {
        let Some((remote, branches)) = workspace::upstream(&self.desired, &facts) else {
            return Ok(facts);
        };
        git::version::require()?;
        git::worktree::fetch(
            &facts.repository.primary,
            &remote,
            &branches.iter().collect::<BTreeSet<_>>(),
        )?;
        observe::cheap_facts(self.site)
    }

    /// Notes the declared workspaces that exist and that the ledger does not know yet, and
    /// the archives that another tool made, so that a restore of those sticks too.
    pub fn remember(&self, facts: &Facts) -> Result<()> {
        let Ok(ledger) = &facts.ledger else { return Ok(()) };
        let mut unknown = workspace::survey(&self.desired, facts);
        // The timer may archive undeclared workspaces too, with nobody there to object.
        let Desired { workspaces, policy, .. } = &self.desired;
        let archives = self.desired.is_unattended() && policy.duties().contains(&Duty::Archive);
        unknown
            .retain(|found| workspaces.contains_key(&found.branch) || archives && found.archived);
        let news = unknown.iter().filter_map(|Surveyed { branch, worktree, archived, .. }| {
            let record = ledger.get(branch);
            let noted = record.and_then(|record| record.archived.as_ref());
            let is_news = noted.is_none_or(|noted| noted.complete && noted.head != worktree.head);
            let seen = (*archived && is_news)
                .then(|| Retirement { head: worktree.head.clone(), complete: true });
            (seen.is_some() || record.is_none()).then_some((branch, worktree.path.as_path(), seen))
        });
        self.site.state.remember(news.collect())
    }
}
