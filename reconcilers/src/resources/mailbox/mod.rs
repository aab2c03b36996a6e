//! One id of the mesh, `mesh.<id>`: mail that nobody will read, and records that disagree.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::workspace::{Workspace, identity, protect};
use crate::facts::{Ailment, Mailbox};
use crate::manifest::State;
use crate::names::{Branch, WorkspaceId};
use crate::plan::action::{Action, ActionId};
use crate::plan::address::Address;
use crate::plan::change::{Change, Move, Reap, Remedy, Repair};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::op::Op;
use crate::plan::world::World;
use crate::plan::{Decision, Plan};
use crate::text::{count, list, swap};

pub(crate) fn reconcile(world: &World, ailments: &BTreeMap<WorkspaceId, Ailment>, plan: &mut Plan) {
    if ailments.is_empty() {
        return;
    }
    // Without the policy and the ledger, it is unknown what is held or protected. Each has its own
    // finding already.
    let (Ok(_), Ok(_)) = (&world.facts.policy, &world.facts.ledger) else { return };
    let policies: Vec<_> = world.policies().chain([&world.facts.fallback_policy]).collect();
    let members = world.facts.members.iter().flatten();
    let worktrees: HashMap<_, _> = members.map(|it| (&it.id, it.worktree.as_path())).collect();
    let owners = owners(world);
    let moves = identity::pending(world).into_iter().filter_map(|it| it.decision.ok());
    let moving: HashSet<_> = moves
        .flat_map(|action| match action.change {
            Change::Move(Move { ids, .. }) => ids,
            _ => Vec::new(),
        })
        .collect();
    let acted_on: HashSet<_> = plan.actions.iter().map(|action| action.address.clone()).collect();
    // A repair normally waits for its workspace's other actions. A check or a land needs the repair
    // first, because it mails a failure to the workspace's registry row.
    let mailing = plan
        .actions
        .iter()
        .filter(|it| matches!(it.change.op(), Op::Check | Op::Review | Op::Land));
    let mailing: HashSet<_> = mailing.map(|action| action.address.clone()).collect();
    let reported: HashSet<_> = plan.findings.iter().map(|found| found.address.clone()).collect();
    for (id, ailment) in ailments.iter().filter(|(id, _)| !moving.contains(id)) {
        // `app:update` retires it.
        if world.member(id).is_some_and(|member| world.outlived(member).is_some()) {
            continue;
        }
        let worktree = worktrees.get(id).copied();
        let owner = worktree.and_then(|path| owners.get(path));
        let owner = owner.map(|branch| Workspace::new(world, branch));
        let is_in = |set: &HashSet<_>| owner.as_ref().is_some_and(|it| set.contains(&it.address()));
        let is_held = policies.iter().any(|policy| policy.held.contains(id));
        let is_left_alone = match ailment {
            Ailment::Orphan(_) => is_held,
            // While git lists it, it may be on a disk that is not mounted.
            Ailment::WorktreeGone(_) => {
                is_held
                    || is_in(&reported)
                    || worktree.is_some_and(|path| world.worktree_at(path).is_some())
                    || owner.as_ref().is_some_and(|owner| !protect::unprotected(owner).is_yes())
            }
            _ => false,
        };
        let is_needed = matches!(ailment, Ailment::NoRow) && is_in(&mailing);
        if let Some(owner) = owner.as_ref().filter(|_| is_needed) {
            let repair = ActionId { address: Address::Mesh(id.clone()), op: Op::Update };
            let own = plan.actions.iter_mut().filter(|action| action.address == owner.address());
            own.for_each(|action| action.after.push(repair.clone()));
        }
        if is_needed || !is_left_alone && !is_in(&acted_on) {
            plan.take(treat(id, ailment, worktree, owner.as_ref()));
        }
    }
}

/// The workspace that is, was or will be at each path.
fn owners<'a>(world: &World<'a>) -> HashMap<PathBuf, &'a Branch> {
    let declared = world.declared.keys().map(|branch| (world.new_path(branch), *branch));
    let records = world.facts.ledger.iter().flatten();
    let recorded = records.map(|(branch, record)| (record.path.clone(), branch));
    let children = world.facts.repository.children.iter();
    let present = children.filter_map(|it| Some((it.path.clone(), it.branch.as_ref()?)));
    let builders = world.app.iter().flatten().flat_map(|app| &app.builders);
    let in_app = builders.filter_map(|it| Some((it.path.clone(), it.branch.as_ref()?)));
    declared.chain(in_app).chain(recorded).chain(present).collect()
}

fn treat(
    id: &WorkspaceId,
    ailment: &Ailment,
    worktree: Option<&Path>,
    owner: Option<&Workspace>,
) -> Decision {
    let address = Address::Mesh(id.clone());
    let action =
        |change, reason: &str, diff| Some(Action::new(address.clone(), change, reason, diff));
    let repair = |remedy, reason: &str, from| {
        let to = if remedy == Remedy::Retire { "archived" } else { "registered" };
        action(Change::Repair(Repair { id: id.clone(), remedy }), reason, swap("state", from, to))
    };
    let reap = |Mailbox { rows, unread }: &Mailbox, cause: &str| {
        let reason = format!(
            "{cause}, and it has {}; they are saved and marked read, unless `mesh.held` names it",
            count(*unread, "unread message")
        );
        let reap = Reap { id: id.clone(), rows: *rows, retire: worktree.is_some() };
        action(Change::Reap(reap), &reason, swap("unread", &unread.to_string(), "0"))
    };
    Ok(match ailment {
        Ailment::Orphan(mailbox) => reap(mailbox, "no workspace reads this mailbox"),
        Ailment::WorktreeGone(mailbox) => {
            let cause = format!("its worktree {} is gone", list(worktree.map(Path::display)));
            match mailbox.unread {
                0 => repair(Remedy::Retire, &cause, "registered"),
                _ => reap(mailbox, &cause),
            }
        }
        Ailment::InterruptedArchive(mailbox) => {
            let stays = mailbox.unread > 0 || owner.is_some_and(is_to_stay_open);
            let remedy = if stays { Remedy::Register } else { Remedy::Retire };
            repair(remedy, "an archive was interrupted", "half archived")
        }
        Ailment::LeftoverRow => {
            repair(Remedy::Retire, "it is archived, but still has a registry row", "half archived")
        }
        Ailment::NoRow => repair(
            Remedy::Register,
            "it has no registry row, so it gets no mail",
            "half registered",
        ),
        Ailment::NoDescriptor => {
            repair(Remedy::Register, "it has no descriptor", "half registered")
        }
        Ailment::Differ(fields) => {
            let reason =
                format!("its registry row differs from its descriptor in {}", list(fields));
            repair(Remedy::Register, &reason, "half registered")
        }
        Ailment::Conflict(message, file) => {
            let hint = format!("correct or remove {}", file.display());
            return Err(Finding::new(address, Kind::Unhealthy, Code::Conflict, message, hint));
        }
    })
}

/// Whether a half-archived workspace should be reopened. That includes an archive which hiveform
/// began and no longer plans.
fn is_to_stay_open(workspace: &Workspace) -> bool {
    let begun = workspace.record.and_then(|record| record.life.archived.as_ref());
    workspace.state() == Some(State::Active)
        || !protect::unprotected(workspace).is_yes()
        || begun.is_some_and(|archive| !archive.complete)
}

pub(crate) fn explain(world: &World, id: &WorkspaceId) -> Labelled {
    Vec::from_iter(world.member(id).map(|it| ("worktree", it.worktree.display().to_string())))
}
