//! One look at a project, which never fails: what cannot be read is an item.

use std::collections::{BTreeSet, HashMap};
use std::path::{self, Path};

use anyhow::Result;
use jiff::Timestamp;
use reconcilers::facts::Facts;
use reconcilers::manifest::policy::Policy;
use reconcilers::names::RepoKey;
use reconcilers::plan::action::Action;
use reconcilers::plan::code::Code;
use reconcilers::plan::finding::{Finding, Kind};
use reconcilers::plan::{Overview, Plan};

use super::{Item, ItemKind, Node, Subject};
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::engine::planner::Planner;
use crate::sys::files::modified;

/// The drift that one observation shows, before it is compared with the last report.
pub struct DriftSnapshot {
    pub(super) project: Subject,
    pub(super) swept_at: Option<Timestamp>,
    pub items: Vec<Item>,
    pub(super) workspaces: Vec<Node>,
    /// Something that could not be read may be hiding items.
    pub(super) is_partial: bool,
    /// The ids of the items that are actions which the supervisor may take by itself.
    pub unattended: BTreeSet<String>,
}

impl DriftSnapshot {
    pub fn take(site: &Site, manifest: Option<&Path>, facts: Result<Facts>) -> Self {
        let primary = facts.as_ref().map_or(&site.project.top, |facts| &facts.repository.primary);
        let project = Subject::new(&site.project.key, primary, manifest);
        let plan = facts.map_err(|error| ("project", error)).and_then(|mut facts| {
            let file = ManifestFile::read(project.manifest.clone());
            let desired = file.and_then(|file| file.desired()).map_err(|it| ("manifest", it))?;
            Ok((Planner::new(site, desired).plan(&mut facts, None), facts.policy.ok().flatten()))
        });
        let snapshot = match plan {
            Ok((plan, policy)) => Self::of_plan(project, plan, policy),
            Err((address, error)) => Self::blind(project, Item::unreadable(address, &error)),
        };
        Self { swept_at: modified(&site.state.sweep_stamp()).ok().flatten(), ..snapshot }
    }

    /// The snapshot of a project that could not be read at all.
    pub fn blind(project: Subject, cause: Item) -> Self {
        Self {
            project,
            swept_at: None,
            items: vec![cause],
            workspaces: Vec::new(),
            is_partial: true,
            unattended: BTreeSet::new(),
        }
    }

    /// Adds each failed check or land among the timer's `findings` that an unapplied change to the
    /// manifest hides, by planning something else for that workspace.
    pub fn add_hidden_failures(&mut self, findings: &[Finding]) {
        let is_hidden = |failure: &Item| {
            let mut own = self.items.iter().filter(|it| it.address == failure.address).peekable();
            own.peek().is_some() && own.all(|it| it.kind == ItemKind::Change)
        };
        let failures = findings
            .iter()
            .filter(|it| matches!(it.code, Code::CheckFailed | Code::Conflict | Code::LandFailed));
        let hidden = Vec::from_iter(failures.map(Item::held_up).filter(is_hidden));
        self.items.extend(hidden);
    }

    fn of_plan(
        project: Subject,
        Plan { actions, findings, workspaces, .. }: Plan,
        recorded: Option<Policy>,
    ) -> Self {
        let is_covered = |action: &&Action| recorded.as_ref().is_some_and(|it| it.covers(action));
        let (waiting, drift): (Vec<_>, Vec<_>) =
            findings.iter().partition(|finding| finding.kind == Kind::Waiting);
        let waiting: HashMap<_, _> = waiting
            .into_iter()
            .filter_map(|it| Some((it.address.branch()?, &it.message)))
            .collect();
        let node = |Overview { branch, title, status, after }| {
            let waiting = waiting.get(&branch).map(ToString::to_string);
            Node { branch, title, status, after, waiting }
        };
        Self {
            project,
            swept_at: None,
            items: drift
                .into_iter()
                .map(Item::from)
                .chain(actions.iter().map(Item::from))
                .collect(),
            workspaces: workspaces.into_iter().map(node).collect(),
            is_partial: findings.iter().any(Finding::concerns_all),
            unattended: actions.iter().filter(is_covered).map(|it| it.id().to_string()).collect(),
        }
    }
}

impl Subject {
    pub fn new(key: &RepoKey, primary: &Path, manifest: Option<&Path>) -> Self {
        let manifest = manifest::locate(manifest, primary);
        Self {
            key: key.clone(),
            name: primary.file_name().map_or(key.to_string(), |name| name.display().to_string()),
            primary: primary.to_owned(),
            manifest: path::absolute(&manifest).unwrap_or(manifest),
        }
    }
}
