//! Everything that is declared and known about one branch.

use std::collections::HashSet;
use std::path::Path;

use jiff::Timestamp;

use crate::facts::{
    Builder, Creating, Fact, GateMark, Member, Membership, Record, Step, Task, TrashState, Worktree,
};
use crate::manifest::policy::Declared;
use crate::manifest::{Duty, State, Unmanaged};
use crate::names::{Branch, CommitId, GateName, WorkspaceId};
use crate::plan::Existence;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::Change;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::status::gates::Gates;
use crate::text::{list, quoted};

#[derive(Clone, Copy)]
pub(crate) struct Workspace<'a> {
    pub world: &'a World<'a>,
    pub branch: &'a Branch,
    pub declared: Option<&'a Declared>,
    pub record: Option<&'a Record>,
    pub task: Option<&'a Task>,
    pub presence: Presence<'a>,
    /// The app's row for its worktree. Without one, it is a plain git worktree.
    pub builder: Option<&'a Builder>,
}

#[derive(Clone, Copy)]
pub(crate) enum Presence<'a> {
    Missing,
    Open(&'a Worktree),
    Archived(&'a Worktree, Timestamp),
    Unknown,
}

impl<'a> Workspace<'a> {
    pub fn new(world: &'a World<'a>, branch: &'a Branch) -> Self {
        let worktree = world.worktree_of(branch);
        let builder = worktree.and_then(|worktree| world.builders.at(&worktree.path));
        let mut record = world.record(branch);
        let mut task = world.facts.tasks.get(branch);
        let mut is_unread = false;
        if record.is_none() && task.is_none() && world.facts.ledger.is_ok() {
            match world.costly.closed.ask(branch.clone()) {
                Ok(closed) => (record, task) = (closed.0.as_ref(), closed.1.as_ref()),
                Err(_) => is_unread = true,
            }
        }
        let presence = match worktree {
            _ if world.app.is_err() => Presence::Unknown,
            _ if world.facts.members.is_err() || world.facts.ledger.is_err() => Presence::Unknown,
            None if is_unread => Presence::Unknown,
            None => Presence::Missing,
            Some(worktree) => match archived_since(world, worktree, builder) {
                Some(at) => Presence::Archived(worktree, at),
                None => Presence::Open(worktree),
            },
        };
        Self {
            world,
            branch,
            declared: world.declared.get(branch).copied(),
            record,
            task,
            presence,
            builder,
        }
    }

    /// The declared workspaces in the manifest's order, then the others that have a worktree,
    /// or what a crash left of one.
    pub fn all(world: &'a World<'a>) -> Vec<Self> {
        let declared = &world.declared;
        let recorded = world.facts.ledger.iter().flat_map(|ledger| ledger.keys());
        let checked_out =
            world.facts.repository.children.iter().filter_map(|worktree| worktree.branch.as_ref());
        // A second checkout of the base, as bare layouts have, is not a workspace.
        let others = recorded.chain(checked_out).filter(|branch| Some(*branch) != world.base());
        let mut taken: HashSet<_> =
            declared.keys().filter_map(|b| Some(&world.worktree_of(b)?.path)).collect();
        let mut others: Vec<_> = others
            .filter(|b| world.worktree_of(b).is_some_and(|w| taken.insert(&w.path)))
            .collect();
        let trash = world.facts.trash.iter().flatten().map(|(_, entry)| entry);
        let entering = trash.filter(|entry| entry.state == TrashState::Entering);
        let recorded = world.facts.ledger.iter().flat_map(|ledger| ledger.keys());
        let remains = recorded.filter(|branch| !Self::new(world, branch).leftover_ids().is_empty());
        let remains = remains.chain(entering.map(|entry| &entry.branch));
        others.extend(
            remains.filter(|b| !declared.contains_key(*b) && world.worktree_of(b).is_none()),
        );
        others.sort();
        others.dedup();
        declared.keys().copied().chain(others).map(|branch| Self::new(world, branch)).collect()
    }

    /// Fails unless it is known whether it is open, archived or missing.
    pub fn is_placed(&self) -> Result<(), Finding> {
        let Presence::Unknown = self.presence else { return Ok(()) };
        let facts = self.world.facts;
        let sources = [
            self.world.app.as_ref().err(),
            facts.members.as_ref().err(),
            facts.ledger.as_ref().err(),
        ];
        let closed = || self.world.costly.closed.ask(self.branch.clone()).map(drop);
        self.known(
            "its record",
            sources.into_iter().flatten().next().cloned().map_or_else(closed, Err),
        )
    }

    /// None for a workspace that hiveform only reports, or ignores.
    pub fn state(&self) -> Option<State> {
        let adopts_all = self.world.policy.project.unmanaged == Unmanaged::UntilDone;
        self.declared.map(|declared| declared.state).or(adopts_all.then_some(State::UntilDone))
    }

    pub fn status(&self) -> Existence {
        match self.presence {
            Presence::Missing => Existence::Missing,
            Presence::Open(_) => Existence::Open,
            Presence::Archived(..) => Existence::Archived,
            Presence::Unknown => Existence::Unknown,
        }
    }

    pub fn worktree(&self) -> Option<&'a Worktree> {
        match self.presence {
            Presence::Open(worktree) | Presence::Archived(worktree, _) => Some(worktree),
            Presence::Missing | Presence::Unknown => None,
        }
    }

    /// Its open ids in the mesh; if it is archived or has none, the archived ones.
    pub fn members(&self) -> impl Iterator<Item = &'a Member> {
        let all = self.worktree().map_or(&[][..], |worktree| self.world.members_at(&worktree.path));
        // An earlier workspace of the app may have had the same path.
        let builders = &self.world.builders;
        let own = self.builder.map(|builder| &builder.id);
        let earlier = self.record.map_or(&[][..], |record| &record.identity.earlier_ids);
        let all = all.iter().copied().filter(|member| !earlier.contains(&member.id)).filter(
            move |member| {
                own.is_none_or(|own| *own == member.id || builders.with_id(&member.id).is_none())
            },
        );
        let is_open = |member: &Member| member.membership == Membership::Open;
        let archived = matches!(self.presence, Presence::Archived(..)) || !all.clone().any(is_open);
        all.filter(move |member| archived || is_open(member))
    }

    pub fn ids(&self) -> Vec<WorkspaceId> {
        self.members().map(|member| member.id.clone()).collect()
    }

    pub fn title(&self) -> Fact<Option<String>> {
        if let Some(builder) = self.builder {
            return builder.label.clone();
        }
        self.members()
            .next()
            .map_or(Ok(None), |member| self.world.costly.titles.ask(member.id.clone()).cloned())
    }

    /// An unfinished create that can be resumed. One whose checkout has since been removed cannot.
    pub fn unfinished_create(&self) -> Option<&'a Creating> {
        let creating = self.record?.life.creating.as_ref()?;
        (self.worktree().is_some() || !creating.done.contains(&Step::Checkout)).then_some(creating)
    }

    pub fn is_paused(&self) -> bool {
        self.declared.is_some_and(|declared| declared.paused)
    }

    /// Whether hiveform runs its agent or, in the app, wakes it.
    pub fn has_managed_agent(&self) -> bool {
        let is_own =
            self.declared.is_some() || self.record.is_some_and(|record| record.session.is_managed);
        let wakes_in_app =
            self.builder.is_some() && self.world.policy.duties().contains(&Duty::Agents);
        is_own && (self.world.launch().is_some() || wakes_in_app)
    }

    /// Whether its record is still under another branch or path.
    pub fn is_moving(&self) -> bool {
        self.worktree().is_some_and(|it| {
            self.record.map_or(!self.world.recorded_at(&it.path).is_empty(), |record| {
                record.path != it.path
            })
        })
    }

    pub fn paused(&self) -> Finding {
        self.finding(
            Kind::Waiting,
            Code::Paused,
            "it is paused",
            "take out `paused`, and apply that",
        )
    }

    pub fn is_half_created(&self) -> bool {
        self.record.is_some_and(|record| record.life.creating.is_some())
    }

    /// The branch's tip, if that is what the worktree has checked out.
    pub fn head(&self, worktree: &'a Worktree) -> Result<&'a CommitId, Finding> {
        let back =
            || format!("git -C {} switch {}", quoted(worktree.path.display()), quoted(self.branch));
        match (&worktree.branch, &worktree.head) {
            _ if worktree.detached => {
                let hint = format!("finish the rebase or bisect, or run `{}`", back());
                Err(self.finding(Kind::Waiting, Code::Detached, "its HEAD is detached", hint))
            }
            (Some(branch), Some(head)) if branch == self.branch => Ok(head),
            (Some(other), _) if other != self.branch => Err(self.finding(
                Kind::Unhealthy,
                Code::OffBranch,
                format!("its worktree is on `{other}`"),
                back(),
            )),
            _ => Err(self.finding(
                Kind::Waiting,
                Code::NotStarted,
                "its branch has no commit",
                "commit to it",
            )),
        }
    }

    /// A path as seen from the Primary, where that is short.
    pub fn shown(&self, path: &Path) -> String {
        let primary = &self.world.facts.repository.primary;
        let beside = || Some(Path::new("..").join(path.strip_prefix(primary.parent()?).ok()?));
        let inside = path.strip_prefix(primary).ok().map(Path::to_owned);
        inside.or_else(beside).unwrap_or_else(|| path.to_owned()).display().to_string()
    }

    pub fn address(&self) -> Address {
        Address::Workspace(self.branch.clone())
    }

    pub fn action(&self, change: Change, reason: impl Into<String>, diff: String) -> Action {
        Action::new(self.address(), change, reason, diff)
    }

    pub fn finding(
        &self,
        kind: Kind,
        code: Code,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Finding {
        Finding::new(self.address(), kind, code, message, hint)
    }

    /// The value of a fact, or a finding that stops the decision if the fact is unknown.
    pub fn known<T>(&self, what: &str, fact: Fact<T>) -> Result<T, Finding> {
        fact.map_err(|unknown| Finding::unknown(self.address(), what, &unknown))
    }

    /// Fails unless it has exactly one worktree, and that exists on disk.
    pub fn in_good_order(&self, worktree: &Worktree) -> Result<(), Finding> {
        self.has_one_worktree()?;
        if worktree.gone {
            let message =
                format!("git lists its worktree, but {} is gone", self.shown(&worktree.path));
            let hint = format!(
                "if it moved, run `git worktree repair` in it; if it is gone for good, `git worktree remove {}`",
                quoted(worktree.path.display())
            );
            return Err(self.finding(Kind::Unhealthy, Code::WorktreeGone, message, hint));
        }
        Ok(())
    }

    pub fn has_one_worktree(&self) -> Result<(), Finding> {
        match self.world.worktrees_on(self.branch) {
            [] | [_] => Ok(()),
            several => {
                let paths = list(several.iter().map(|worktree| self.shown(&worktree.path)));
                let message = format!("several worktrees are on this branch: {paths}");
                Err(self.finding(
                    Kind::Unhealthy,
                    Code::Duplicate,
                    message,
                    "switch all but one to another branch",
                ))
            }
        }
    }

    /// Its gates, as they stand at `head`.
    pub fn gates(&self, head: Option<&'a CommitId>) -> Gates<'a> {
        let marks = self.members().map(|member| &member.gates).collect();
        Gates {
            policy: self.world.policy,
            branch: Some(self.branch),
            record: self.record,
            marks,
            head,
        }
    }

    pub fn marks(&self, gate: &GateName) -> impl Iterator<Item = &'a GateMark> {
        self.members().filter_map(move |member| member.gates.get(gate))
    }

    pub fn is_half_archived(&self) -> bool {
        self.record.and_then(|record| record.life.archived.as_ref()).is_some_and(|it| !it.complete)
    }

    /// The open ids that hiveform itself left with no worktree: a create stopped before it added
    /// one, or `land` removed it.
    pub fn leftover_ids(&self) -> Vec<WorkspaceId> {
        let record = self.record.filter(|record| {
            (record.life.creating.is_some() || record.results.land.is_some())
                && self.world.worktree_at(&record.path).is_none()
        });
        let members = record.map_or(&[][..], |record| self.world.members_at(&record.path));
        let open = members.iter().filter(|member| member.membership == Membership::Open);
        let open = open.filter(|member| self.world.outlived(member).is_none());
        open.map(|member| member.id.clone()).collect()
    }

    /// Whether a person restored it in the app: it is open there, but fully archived in the mesh.
    pub fn was_restored_in_app(&self) -> bool {
        matches!(self.presence, Presence::Open(_))
            && self.members().any(|member| member.membership != Membership::Open)
            && !self.is_half_archived()
    }
}

/// When it was archived. The app decides whether its own workspaces are. If nothing records the
/// time, it counts as now, so that the workspace is never deleted for its age.
fn archived_since(
    world: &World,
    worktree: &Worktree,
    builder: Option<&Builder>,
) -> Option<Timestamp> {
    let in_mesh = archived_at(world.members_at(&worktree.path));
    let Some(builder) = builder else { return in_mesh };
    builder.is_archived().then(|| builder.archived_at.max(in_mesh).unwrap_or(world.facts.now))
}

/// A worktree is archived when it has ids and all of them are.
fn archived_at(members: &[&Member]) -> Option<Timestamp> {
    let times = members.iter().map(|member| match member.membership {
        Membership::Open => None,
        Membership::Archived { at } => Some(at),
    });
    times.collect::<Option<Vec<_>>>()?.into_iter().max()
}
