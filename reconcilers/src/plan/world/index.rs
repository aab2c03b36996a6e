//! The desired state and the facts, indexed so that planning takes linear time.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::{SignedDuration, Timestamp};

use super::builders::{Builders, in_charge};
use super::chains;
use super::target::{self, DecidingRemote};
use crate::facts::{App, Costly, Fact, Facts, Member, Membership, Record, RemoteRefs, Worktree};
use crate::manifest::LaunchMethod;
use crate::manifest::Way;
use crate::manifest::desired::Desired;
use crate::manifest::policy::{Declared, Policy};
use crate::names::{Branch, RefSpace, WorkspaceId};
use crate::plan::address::Address;
use crate::plan::{Plan, Provider};

pub(crate) struct World<'a> {
    pub desired: &'a Desired,
    pub policy: &'a Policy,
    /// The declared workspaces by their present branch, which `git branch -m` may have changed.
    pub declared: IndexMap<&'a Branch, &'a Declared>,
    /// From the name in the manifest to the present one, where they differ.
    renamed: HashMap<&'a Branch, &'a Branch>,
    pub facts: &'a Facts,
    pub costly: &'a Costly,
    pub remote: DecidingRemote<'a>,
    pub focus: Option<&'a Address>,
    /// None where git is the provider.
    pub app: Fact<Option<&'a App>>,
    pub builders: Builders<'a>,
    on_branch: HashMap<&'a Branch, Vec<&'a Worktree>>,
    detached_from: HashMap<&'a Branch, &'a Worktree>,
    at_path: HashMap<&'a Path, &'a Worktree>,
    members: HashMap<&'a Path, Vec<&'a Member>>,
    refs: OnceCell<RefSpace>,
    by_key: OnceCell<HashMap<WorkspaceId, Branch>>,
    has_homeless_members: OnceCell<bool>,
    recorded_at: OnceCell<HashMap<PathBuf, Vec<Branch>>>,
    chains: OnceCell<HashMap<Branch, usize>>,
}

impl<'a> World<'a> {
    pub fn new(desired: &'a Desired, facts: &'a Facts) -> Self {
        let app = in_charge(desired, facts);
        let tables = &desired.policy.workspaces;
        let undeclared =
            facts.ledger.iter().flatten().filter(|(new, it)| {
                !it.identity.former_names.is_empty() && !tables.contains_key(*new)
            });
        let renamed: HashMap<_, _> = undeclared
            .flat_map(|(new, record)| {
                record.identity.former_names.iter().map(move |old| (old, new))
            })
            .collect();
        let mut world = Self {
            policy: &desired.policy,
            declared: tables
                .iter()
                .map(|(name, it)| (*renamed.get(name).unwrap_or(&name), it))
                .collect(),
            renamed,
            has_homeless_members: OnceCell::new(),
            builders: Builders::of(app.clone().unwrap_or_default()),
            app,
            desired,
            facts,
            costly: &facts.costly,
            remote: target::remote(desired, facts),
            focus: None,
            on_branch: HashMap::new(),
            detached_from: HashMap::new(),
            at_path: HashMap::new(),
            members: HashMap::new(),
            refs: OnceCell::new(),
            by_key: OnceCell::new(),
            recorded_at: OnceCell::new(),
            chains: OnceCell::new(),
        };
        for worktree in &facts.repository.children {
            world.at_path.insert(&worktree.path, worktree);
            match &worktree.branch {
                Some(branch) if worktree.detached => {
                    _ = world.detached_from.insert(branch, worktree)
                }
                Some(branch) => world.on_branch.entry(branch).or_default().push(worktree),
                None => {}
            }
        }
        // The app can use a branch again while an archived workspace still has it checked out.
        let is_retired = |worktree: &&Worktree| {
            world.builders.at(&worktree.path).is_some_and(|builder| builder.is_archived())
        };
        for worktrees in world.on_branch.values_mut().filter(|all| !all.iter().all(is_retired)) {
            worktrees.retain(|worktree| !is_retired(worktree));
        }
        for member in facts.members.iter().flatten() {
            world.members.entry(&member.worktree).or_default().push(member);
        }
        world
    }

    pub fn focused(self, focus: Option<&'a Address>) -> Self {
        Self { focus, ..self }
    }

    pub fn empty_plan(&self) -> Plan {
        let provider = match self.app {
            Ok(None) => Provider::Git,
            Ok(Some(_)) => Provider::DevSwarm,
            Err(_) => Provider::Unknown,
        };
        Plan { provider, ..Plan::default() }
    }

    /// Whether the DevSwarm app is the provider.
    pub fn has_app(&self) -> bool {
        matches!(self.app, Ok(Some(_)))
    }

    /// The manifest's policy and the recorded one. What either protects or holds is left alone.
    pub fn policies(&self) -> impl Iterator<Item = &'a Policy> {
        self.facts.policy.iter().flatten().chain([&self.desired.policy])
    }

    pub fn plans(&self, address: &Address) -> bool {
        self.focus.is_none_or(|focus| {
            focus == address
                || matches!((focus, address), (Address::Base(_), Address::Workspace(_)))
        })
    }

    /// How hiveform runs the agents, if it does.
    pub fn launch(&self) -> Option<LaunchMethod> {
        match self.policy.setup.launch {
            Some(Way::Method(method)) => Some(method),
            _ => None,
        }
    }

    pub fn since(&self, time: Timestamp) -> SignedDuration {
        self.facts.now.duration_since(time)
    }

    pub fn remote_refs(&self) -> Option<&'a RemoteRefs> {
        self.remote.as_ref().ok().copied().flatten().map(|(_, refs)| refs)
    }

    pub fn base(&self) -> Option<&'a Branch> {
        target::base(self.desired, self.facts, self.remote_refs())
    }

    pub fn record(&self, branch: &Branch) -> Option<&'a Record> {
        self.facts.ledger.as_ref().ok()?.get(branch)
    }

    pub fn record_with_key(&self, key: &WorkspaceId) -> Option<&'a Record> {
        let keyed = || {
            self.facts
                .ledger
                .iter()
                .flatten()
                .filter_map(|(name, it)| Some((it.identity.key.clone()?, name.clone())))
                .collect()
        };
        self.record(self.by_key.get_or_init(keyed).get(key)?)
    }

    /// The branch of the workspace that the manifest calls `name`.
    pub fn present_name(&self, name: &'a Branch) -> &'a Branch {
        self.renamed.get(name).unwrap_or(&name)
    }

    /// Sorts the tasks that compete for a place. One that the supervisor has taken in hand keeps its
    /// place. Then comes the one with the longest chain behind it, and one that has begun.
    pub fn rank(&self, branch: &Branch) -> impl Ord + use<> {
        let chain = self.chains.get_or_init(|| chains::lengths(self)).get(branch).copied();
        let has_begun = self.worktree_of(branch).is_some();
        Reverse((self.facts.under_way.contains(branch), chain.unwrap_or(0), has_begun))
    }

    pub fn former_names(&self, branch: &Branch) -> &'a [Branch] {
        self.record(branch).map_or(&[], |record| &record.identity.former_names)
    }

    /// Whether `policy` protects the workspace under any name that it has had.
    pub fn is_protected_by(&self, policy: &Policy, branch: &Branch) -> bool {
        self.former_names(branch).iter().chain([branch]).any(|name| policy.protected.contains(name))
    }

    /// Whether the manifest or the recorded policy protects the workspace.
    pub fn is_protected(&self, branch: &Branch) -> bool {
        self.policies().any(|policy| self.is_protected_by(policy, branch))
    }

    /// Whether any id in the store is registered at a folder that is not a worktree.
    pub fn has_homeless_members(&self) -> bool {
        let is_homeless = |path: &&Path| {
            self.worktree_at(path).is_none() && **path != self.facts.repository.primary
        };
        *self.has_homeless_members.get_or_init(|| self.members.keys().any(is_homeless))
    }

    /// The workspaces that the ledger has at this path.
    pub fn recorded_at(&self, path: &Path) -> &[Branch] {
        let index = self.recorded_at.get_or_init(|| {
            let mut index = HashMap::<_, Vec<_>>::new();
            for (branch, record) in
                self.facts.ledger.iter().flatten().filter(|(_, r)| !r.life.deleted)
            {
                index.entry(record.path.clone()).or_default().push(branch.clone());
            }
            index
        });
        index.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn member(&self, id: &WorkspaceId) -> Option<&'a Member> {
        let members = self.facts.members.as_ref().ok()?;
        members.get(members.binary_search_by_key(&id, |member| &member.id).ok()?)
    }

    /// If the app has archived or deleted the workspace of an id that is still open, words that say
    /// so.
    pub fn outlived(&self, member: &Member) -> Option<&'static str> {
        if member.membership != Membership::Open || !self.has_app() {
            return None;
        }
        match self.builders.with_id(&member.id).or(self.builders.at(&member.worktree)) {
            Some(builder) => builder.is_archived().then_some("archived"),
            None => {
                let is_there = member.worktree == self.facts.repository.primary
                    || self.worktree_at(&member.worktree).is_some();
                (member.is_from_app() && !is_there).then_some("archived, as the app has deleted it")
            }
        }
    }

    pub fn members_at(&self, path: &Path) -> &[&'a Member] {
        self.members.get(path).map_or(&[], Vec::as_slice)
    }

    pub fn worktrees_on(&self, branch: &Branch) -> &[&'a Worktree] {
        self.on_branch.get(branch).map_or(&[], Vec::as_slice)
    }

    pub fn worktree_at(&self, path: &Path) -> Option<&'a Worktree> {
        self.at_path.get(path).copied()
    }

    /// The branch's worktree. A workspace keeps it while its agent rebases, bisects or looks at
    /// another branch.
    pub fn worktree_of(&self, branch: &Branch) -> Option<&'a Worktree> {
        let is_unclaimed = |worktree: &&Worktree| {
            let other = worktree.branch.as_ref().filter(|_| !worktree.detached);
            other.is_none_or(|other| {
                !self.declared.contains_key(other) && self.record(other).is_none()
            })
        };
        let recorded = || {
            let record = self.record(branch).filter(|record| !record.life.deleted)?;
            self.worktree_at(&record.path).filter(is_unclaimed)
        };
        let detached = || {
            self.detached_from.get(branch).copied().filter(|_| self.declared.contains_key(branch))
        };
        let in_app = || {
            let builder = self.builders.unarchived_on(branch)?;
            self.worktree_at(&builder.path).filter(is_unclaimed)
        };
        self.worktrees_on(branch)
            .first()
            .copied()
            .or_else(recorded)
            .or_else(in_app)
            .or_else(detached)
    }

    pub fn new_path(&self, branch: &Branch) -> PathBuf {
        self.facts.worktree_root.join(branch.flat_name())
    }

    pub fn existing_refs(&self) -> &RefSpace {
        self.refs.get_or_init(|| {
            let mut refs = RefSpace::default();
            self.facts.repository.branches.keys().for_each(|branch| refs.insert(branch));
            refs
        })
    }
}
