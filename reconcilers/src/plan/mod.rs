//! The planner's answer: ordered actions, and findings.

pub mod action;
pub mod address;
pub mod change;
pub mod code;
pub mod explanation;
pub mod finding;
pub mod grant;
pub mod verify;
pub mod world;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, Reversed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use action::{Action, ActionId};
use address::Address;
use change::Change;
use finding::{Finding, Kind};

use crate::manifest::HookHost;
use crate::names::{Branch, UnitName};
pub use crate::op;

/// What must change for the observed state to match the desired one.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub provider: Provider,
    /// Each comes after the actions that it depends on, and otherwise in the manifest's order.
    pub actions: Vec<Action>,
    /// The actions that the timer's plan leaves out, because its policy does not cover them.
    pub left_to_a_person: Vec<Action>,
    pub findings: Vec<Finding>,
    /// What an undo leaves as it is, and what the manifest will plan again.
    pub notes: Vec<(Address, String)>,
    /// Every workspace, whether or not it changes. A plan with a focus may hold only that one.
    pub workspaces: Vec<Overview>,
    /// Every declared unit, whether or not it changes.
    pub units: Vec<UnitName>,
    /// Whether agents that hiveform looks after are running. If so, the plan can change without any
    /// file event.
    pub has_agents: bool,
}

/// The result of one step of planning: an action, nothing to do, or a finding that stops it.
pub(crate) type Decision = Result<Option<Action>, Finding>;

/// What makes a project's workspaces.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Git,
    DevSwarm,
    /// The app's database cannot be read.
    #[default]
    Unknown,
}

/// A short description of one workspace.
#[derive(Debug, Clone)]
pub struct Overview {
    pub branch: Branch,
    pub title: Option<String>,
    pub status: Existence,
    pub after: Vec<Branch>,
    /// The workspace that it is stacked on.
    pub on: Option<Branch>,
}

/// Whether a workspace exists, and whether it is archived.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Existence {
    Open,
    Archived,
    Missing,
    Unknown,
}

impl fmt::Display for Existence {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl Plan {
    pub(crate) fn find(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub(crate) fn take(&mut self, decision: Decision) {
        match decision {
            Ok(action) => self.actions.extend(action),
            Err(finding) => self.find(finding),
        }
    }

    pub(crate) fn note(&mut self, address: &Address, note: impl Into<String>) {
        self.notes.push((address.clone(), note.into()));
    }

    /// The workspaces whose prompts its creates and updates show.
    pub fn prompts_shown(&self) -> HashSet<&Branch> {
        let shown = self.actions.iter().filter_map(|action| match &action.change {
            Change::Create(create) => Some(&create.branch),
            Change::Update(update) => update.prompt.as_ref().map(|_| &update.branch),
            _ => None,
        });
        shown.collect()
    }

    /// Whether there is any action, or any finding other than `waiting`.
    pub fn has_drift(&self) -> bool {
        !self.actions.is_empty()
            || self.findings.iter().any(|finding| finding.kind != Kind::Waiting)
    }

    /// The action with this id, if the plan has it.
    pub fn action(&self, id: &ActionId) -> Option<&Action> {
        self.actions
            .iter()
            .find(|action| action.address == id.address && action.change.op() == id.op)
    }

    /// The most pressing finding that could be keeping an action at `address` out of the plan.
    pub fn obstacle_at(&self, address: &Address) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.address == *address || finding.concerns_all())
    }

    /// Every address that this project has.
    pub fn addresses(&self) -> BTreeSet<Address> {
        let workspaces =
            self.workspaces.iter().map(|workspace| Address::Workspace(workspace.branch.clone()));
        let open = self.workspaces.iter().filter(|it| it.status == Existence::Open);
        let agents = open.map(|workspace| Address::Agent(workspace.branch.clone()));
        let changing = self.actions.iter().map(|action| action.address.clone()).chain(agents);
        let found = self.findings.iter().map(|finding| finding.address.clone());
        let changing = changing.chain(HookHost::ALL.map(Address::Hooks));
        let units = self.units.iter().cloned().map(Address::Unit);
        workspaces
            .chain(units)
            .chain(changing)
            .chain(found)
            .chain(Address::SINGLE.iter().cloned())
            .collect()
    }

    /// Node `n` is action `n`, and an edge leads to an action that must come first.
    fn dependencies(&self) -> DiGraph<(), ()> {
        let mut graph = DiGraph::new();
        let nodes: HashMap<_, _> =
            self.actions.iter().map(|action| (action.id(), graph.add_node(()))).collect();
        for (index, action) in self.actions.iter().enumerate() {
            graph.extend_with_edges(
                action.after.iter().map(|earlier| (NodeIndex::new(index), nodes[earlier])),
            );
        }
        graph
    }

    pub(crate) fn ordered(mut self) -> Self {
        let graph = self.dependencies();
        let mut unplaced: Vec<_> = self.actions.drain(..).map(Some).collect();
        let mut walk = DfsPostOrder::empty(&graph);
        for node in graph.node_indices() {
            walk.move_to(node);
            while let Some(next) = walk.next(&graph) {
                self.actions.extend(unplaced[next.index()].take());
            }
        }
        self.findings.sort_by_key(|finding| finding.kind);
        self
    }

    /// Drops the actions that `keep` turns down, with all that depends on them.
    pub fn keeping(mut self, mut keep: impl FnMut(&Action) -> bool) -> Self {
        self.take_out(|action| !keep(action));
        self
    }

    /// Removes the actions that `is_unwanted`, with all that depends on them, and returns them.
    pub(crate) fn take_out(&mut self, mut is_unwanted: impl FnMut(&Action) -> bool) -> Vec<Action> {
        let mut taken = HashSet::new();
        let is_taken = |action: &mut Action| {
            let is_taken = action.after.iter().any(|id| taken.contains(id)) || is_unwanted(action);
            taken.extend(is_taken.then(|| action.id()));
            is_taken
        };
        self.actions.extract_if(.., is_taken).collect()
    }

    /// Keeps the targets with what they depend on, less the exclusions and what depends on those.
    pub fn narrowed(mut self, scope: &Scope) -> Self {
        let graph = self.dependencies();
        let nodes_where = |test: fn(&Scope, &Address) -> bool| -> Vec<_> {
            graph
                .node_indices()
                .filter(|node| test(scope, &self.actions[node.index()].address))
                .collect()
        };
        let mut kept = HashSet::new();
        let mut walk = Dfs::empty(&graph);
        walk.stack = nodes_where(Scope::targets);
        while let Some(node) = walk.next(&graph) {
            kept.insert(node.index());
        }
        let mut walk = Dfs::empty(&graph);
        walk.stack = nodes_where(Scope::excludes);
        while let Some(node) = walk.next(Reversed(&graph)) {
            kept.remove(&node.index());
        }
        let numbered = self.actions.into_iter().enumerate();
        self.actions = numbered
            .filter_map(|(index, action)| kept.contains(&index).then_some(action))
            .collect();
        self.findings.retain(|f| {
            (scope.targets(&f.address) || f.concerns_all()) && !scope.excludes(&f.address)
        });
        self
    }
}

/// `--target` and `--exclude`.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub targets: Vec<Pattern>,
    pub excludes: Vec<Pattern>,
}

impl Scope {
    fn targets(&self, address: &Address) -> bool {
        self.targets.is_empty() || self.targets.iter().any(|pattern| pattern.matches(address))
    }

    fn excludes(&self, address: &Address) -> bool {
        self.excludes.iter().any(|pattern| pattern.matches(address))
    }
}

/// An address or a branch, with `*` and `?` as wildcards.
#[derive(Debug, Clone)]
pub struct Pattern(WildMatch);

impl Pattern {
    /// Makes a pattern from its text.
    pub fn new(pattern: &str) -> Self {
        Self(WildMatch::new(pattern))
    }

    /// Whether it matches the address, or the branch that the address is about. The recorded tasks are
    /// a part of the policy.
    pub fn matches(&self, address: &Address) -> bool {
        self.0.matches(&address.to_string())
            || *address == Address::Tasks && self.matches(&Address::Policy)
            || address.concerns().is_some_and(|branch| self.0.matches(branch.as_str()))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
