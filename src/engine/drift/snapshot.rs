//! One look at a project, which never fails: what cannot be read is an item.

use std::collections::{HashMap, HashSet};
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

use super::{Item, Node, Subject};
use crate::adapters::manifest::{self, ManifestFile};
use crate::adapters::site::Site;
use crate::engine::planner::Planner;
use crate::sys::files::modified;
use crate::sys::redact::redact;

/// The drift that one observation shows, before it is compared with the last report.
pub struct DriftSnapshot {
    pub(super) project: Subject,
    pub(super) swept_at: Option<Timestamp>,
    pub items: Vec<Item>,
    pub(super) workspaces: Vec<Node>,
    /// Something that could not be read may be hiding items.
    pub(super) is_partial: bool,
    /// The ids of the planned actions, and the addresses at which an action is running.
    pub(super) pending: HashSet<String>,
}

impl DriftSnapshot {
    pub fn take(site: &Site, manifest: Option<&Path>, facts: Result<Facts>) -> Self {
        let primary = facts.as_ref().map_or(&site.project.top, |facts| &facts.repository.primary);
        let project = Subject::new(&site.project.key, primary, manifest);
        let opened = facts.map_err(|error| ("project", error)).and_then(|facts| {
            let file = ManifestFile::read(project.manifest.clone());
            let desired =
                file.and_then(|file| file.desired(Some(site))).map_err(|it| ("manifest", it))?;
            Ok((Planner::new(site, desired), facts))
        });
        match opened {
            Ok((planner, mut facts)) => {
                let plan = planner.plan(&mut facts, None);
                Self::of_plan(site, project, &plan, &mut facts)
            }
            Err((address, error)) => {
                let blind = Self::blind(project, Item::unreadable(address, &error));
                Self { swept_at: swept_at(site), ..blind }
            }
        }
    }

    /// The snapshot of a project that could not be read at all.
    pub fn blind(project: Subject, cause: Item) -> Self {
        Self {
            project,
            swept_at: None,
            items: vec![cause],
            workspaces: Vec::new(),
            is_partial: true,
            pending: HashSet::new(),
        }
    }

    /// The drift of a person's `plan` for the manifest.
    pub fn of_plan(site: &Site, project: Subject, plan: &Plan, facts: &mut Facts) -> Self {
        let Plan { actions, findings, workspaces, .. } = plan;
        let timers = timers_plan(site, plan, facts);
        let unattended = HashSet::<_>::from_iter(timers.actions.iter().map(Action::id));
        let change =
            |it: &Action| Item { unattended: unattended.contains(&it.id()), ..Item::from(it) };
        let (waiting, drift): (Vec<_>, Vec<_>) =
            findings.iter().partition(|finding| finding.kind == Kind::Waiting);
        let mut items = Vec::from_iter(drift.into_iter().map(Item::from));
        items.extend(actions.iter().map(change));
        items.extend(hidden_failures(&timers, plan).map(Item::held_up));

        let running = waiting.iter().filter(|it| it.code == Code::InProgress);
        let planned = actions.iter().map(|it| it.id().to_string());
        let pending = running.map(|it| it.address.to_string()).chain(planned).collect();
        let waiting: HashMap<_, _> = waiting
            .into_iter()
            .filter_map(|it| Some((it.address.branch()?, &it.message)))
            .collect();
        let node = |Overview { branch, title, status, mut after, on }| {
            after.extend(on);
            let waiting = waiting.get(&branch).map(|message| redact(message));
            Node { branch, title, status, after, waiting }
        };
        Self {
            project,
            swept_at: swept_at(site),
            items,
            workspaces: workspaces.iter().cloned().map(node).collect(),
            is_partial: findings.iter().any(Finding::concerns_all),
            pending,
        }
    }
}

fn swept_at(site: &Site) -> Option<Timestamp> {
    modified(&site.state.sweep_stamp()).ok().flatten()
}

/// What the supervisor would do now. That matters only where a person's `plan` has actions.
fn timers_plan(site: &Site, plan: &Plan, facts: &mut Facts) -> Plan {
    let recorded = facts.policy.iter().flatten().next().filter(|_| !plan.actions.is_empty());
    match recorded.cloned().and_then(Policy::standing_desire) {
        Some(desired) => Planner::new(site, desired).plan(facts, None),
        None => Plan::default(),
    }
}

/// The failures that stop the timer, where a person's plan shows only an action. That plan tries a
/// failed create again, and follows a manifest that may have changed.
fn hidden_failures<'a>(timers: &'a Plan, plan: &Plan) -> impl Iterator<Item = &'a Finding> {
    let is_drift = |it: &&Finding| it.kind != Kind::Waiting;
    let is_hidden = |failure: &&Finding| {
        matches!(
            failure.code,
            Code::Failed
                | Code::CheckFailed
                | Code::Conflict
                | Code::LandFailed
                | Code::SentBack
                | Code::MessageRefused
        ) && plan.actions.iter().any(|it| it.address == failure.address)
            && plan.findings.iter().filter(is_drift).all(|it| it.address != failure.address)
    };
    Vec::from_iter(timers.findings.iter().filter(is_drift).filter(is_hidden)).into_iter()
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
