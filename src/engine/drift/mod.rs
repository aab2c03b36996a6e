//! The drift report: a plan's drift as items that keep their identity from one look to the next.

mod all;
mod item;
mod last_sweep;
pub mod snapshot;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::manifest::Supervisor;
use reconcilers::names::{Branch, RepoKey};
use reconcilers::plan::Existence;
use reconcilers::resources::sweep::{is_expected, overdue};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use all::of_every_project;
pub use item::{Item, ItemKind};
pub use last_sweep::{LastSweep, Told};
pub use snapshot::DriftSnapshot;

use super::observe;
use crate::adapters::site::Site;
use crate::adapters::state::State;
use crate::sys::files::modified;

const FORMAT: u32 = 1;
const KEEP_CLEARED: SignedDuration = SignedDuration::from_hours(24);
const MOST_CLEARED: usize = 100;
const MOST_POINTS: usize = 500;

/// What `hiveform drift --format json` prints. With `--all` it prints a list of these.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "hiveform drift report")]
pub struct Report {
    pub format: u32,
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    /// When the timer last ran, if it ever did.
    #[schemars(with = "Option<String>")]
    pub swept_at: Option<Timestamp>,
    pub project: Subject,
    /// The drift, most pressing first. None means that the world matches the manifest.
    pub items: Vec<Item>,
    /// The items that went in the last 24 hours, newest first.
    pub cleared: Vec<Cleared>,
    pub workspaces: Vec<Node>,
    /// The number of items each time that it changed, oldest first.
    pub history: Vec<Point>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Subject {
    pub key: RepoKey,
    pub name: String,
    pub primary: PathBuf,
    pub manifest: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cleared {
    #[serde(flatten)]
    pub item: Item,
    #[schemars(with = "String")]
    pub cleared_at: Timestamp,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub branch: Branch,
    pub title: Option<String>,
    pub status: Existence,
    pub after: Vec<Branch>,
    /// What it waits for, which is not drift.
    pub waiting: Option<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Point {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub items: usize,
}

impl Report {
    /// Looks now, and compares with the timer's last report. It writes nothing.
    pub fn live(site: &Site, manifest: Option<&Path>) -> Self {
        Self::current(site, DriftSnapshot::take(site, manifest, observe::cheap_facts(site)))
    }

    /// All the drift there is: that of the `snapshot`, and what only a sweep could find.
    pub fn current(site: &Site, mut snapshot: DriftSnapshot) -> Self {
        snapshot.items.extend(site.state.why_unwritable().as_deref().map(Item::unwritable));
        let last = LastSweep::load(&site.state).unwrap_or_else(|error| {
            snapshot.items.push(Item::failed_duty("history", &error));
            None
        });
        let previous = last.map(|last| last.report);
        // A failure of a sweep's duty is carried over, since only a sweep can tell that the duty
        // works again.
        if supervisor(&site.state).is_some() {
            let earlier = previous.iter().flat_map(|report| &report.items);
            snapshot.items.extend(earlier.filter(|item| item.is_of_sweep()).cloned());
        }
        let mut report = Self::new(snapshot, previous.as_ref());
        report.close(previous.as_ref());
        report
    }

    /// The timer's last report, with an item of its own if the timer has since stopped.
    pub fn last(state: &State) -> Result<Option<Self>> {
        let Some(mut report) = LastSweep::load(state)?.map(|last| last.report) else {
            return Ok(None);
        };
        report.swept_at = modified(&state.sweep_stamp())?;
        let mut items = Vec::from_iter(state.why_unwritable().as_deref().map(Item::unwritable));
        if let Some(supervisor) = supervisor(state) {
            let late = overdue(supervisor.every, state.sweep_expected_since()?, Timestamp::now());
            // A project that cannot be read may well be waiting for its supervisor.
            let is_missed = |_: &_| expects_sweeps(&report.project.primary).unwrap_or(true);
            items.extend(late.filter(is_missed).as_ref().map(Item::from));
        }
        report.add(items, None);
        Ok(Some(report))
    }

    /// More items may be added until it is closed.
    pub fn new(snapshot: DriftSnapshot, previous: Option<&Self>) -> Self {
        let DriftSnapshot { project, swept_at, mut items, workspaces, is_partial, pending } =
            snapshot;
        let seen: HashSet<_> = items.iter().map(|item| item.id.clone()).collect();
        // Two kinds of earlier item are kept: those that an unreadable source may be hiding, and
        // the failure of an action that is still planned or is being tried again.
        let stands = |item: &&Item| {
            let is_pending = |id| pending.contains(id) || pending.contains(&item.address);
            (is_partial && item.can_be_hidden())
                || item.failed_action.as_ref().is_some_and(is_pending)
        };
        let earlier = previous.iter().flat_map(|report| &report.items);
        items.extend(earlier.filter(stands).filter(|item| !seen.contains(&item.id)).cloned());
        let mut report = Self {
            format: FORMAT,
            created_at: Timestamp::now(),
            swept_at,
            project,
            items: Vec::new(),
            cleared: Vec::new(),
            workspaces,
            history: Vec::new(),
        };
        report.add(items, previous);
        report
    }

    pub fn add(&mut self, items: Vec<Item>, previous: Option<&Self>) {
        let earlier = previous.iter().flat_map(|report| &report.items);
        let since: HashMap<_, _> = earlier.map(|item| (&item.id, item.since)).collect();
        self.items.extend(items.into_iter().map(|item| {
            let since = since.get(&item.id).copied();
            Item { new: since.is_none(), since: since.unwrap_or(self.created_at), ..item }
        }));
        self.items.sort_by(|a, b| (a.kind, &a.id).cmp(&(b.kind, &b.id)));
        self.items.dedup_by(|twin, first| first.absorb(twin));
    }

    /// Works out what has cleared, and extends the history.
    pub fn close(&mut self, previous: Option<&Self>) {
        let now = self.created_at;
        let standing: HashSet<_> = self.items.iter().map(|item| &item.id).collect();
        let gone = previous.iter().flat_map(|report| &report.items).map(|item| Cleared {
            item: Item { new: false, diff: String::new(), ..item.clone() },
            cleared_at: now,
        });
        let recent =
            gone.chain(previous.iter().flat_map(|report| report.cleared.clone())).filter(|it| {
                !standing.contains(&it.item.id) && now.duration_since(it.cleared_at) < KEEP_CLEARED
            });
        self.cleared = recent.take(MOST_CLEARED).collect();
        self.history = previous.map(|report| report.history.clone()).unwrap_or_default();
        if self.history.last().is_none_or(|point| point.items != self.items.len()) {
            self.history.push(Point { at: now, items: self.items.len() });
        }
        self.history.drain(..self.history.len().saturating_sub(MOST_POINTS));
    }
}

/// The recorded one. A policy that cannot be read is a finding of the plan.
fn supervisor(state: &State) -> Option<Supervisor> {
    state.policy().ok()??.supervisor
}

fn expects_sweeps(primary: &Path) -> Result<bool> {
    let site = Site::containing(primary)?;
    let Some(recorded) = site.state.whole_policy()? else { return Ok(false) };
    let mut facts = observe::cheap_facts(&site)?;
    let desired = recorded.clone().into();
    Ok(observe::settle(&site, &desired, &mut facts, |facts| is_expected(&recorded, facts)))
}
