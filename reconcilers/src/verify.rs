//! Whether an action that ran has had its effect, judged from a fresh observation.

use crate::action::{Action, Change};
use crate::desired::Desired;
use crate::facts::{Facts, Prunable, Unknown};
use crate::finding::Kind;
use crate::hooks;
use crate::plan::{Plan, Status};
use crate::workspace::Workspace;
use crate::world::World;

/// For each action, what is still not so. `plan` is the plan for `facts`.
pub fn shortfalls(
    desired: &Desired,
    facts: &Facts,
    plan: &Plan,
    actions: &[&Action],
) -> Vec<Option<String>> {
    let world = World::new(desired, facts);
    actions.iter().map(|action| verify(&world, plan, action, actions).err()).collect()
}

fn verify(world: &World, plan: &Plan, action: &Action, ran: &[&Action]) -> Result<(), String> {
    let cause = |Unknown(cause): &Unknown| cause.clone();
    let require =
        |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(otherwise.to_owned()) };
    let Some(branch) = action.address.branch() else {
        return match &action.change {
            Change::RecordPolicy(record) => require(
                *world.facts.policy.as_ref().map_err(cause)? == record.to,
                "another policy is recorded",
            ),
            Change::Unit(change) => crate::unit::verify(world, change),
            Change::SetHooks(set) => hooks::verify(world, set),
            // A store that is still over its limit may rightly get another, wider prune.
            Change::Prune(prune) if plan.action(&action.id()).is_some() => {
                let left = world.costly.prunable.ask(prune.question()).map_err(|it| cause(&it))?;
                let left = left.as_ref().map(Prunable::going).unwrap_or_default();
                require(left.bodies == 0, &format!("the store still holds {left} of it"))
            }
            Change::RestoreBodies(restore) => {
                let left = world.costly.restorable.ask(restore.extract.clone());
                let left = left.map_err(|it| cause(&it))?.values();
                require(
                    left.map(|month| month.amount.bodies).sum::<u64>() == 0,
                    "some bodies are not back",
                )
            }
            Change::EmptyTrash(empty) => {
                let trash = world.facts.trash.as_ref().map_err(cause)?;
                require(
                    trash.iter().all(|(id, _)| !empty.entries.contains(id)),
                    "the trash still holds some of it",
                )
            }
            _ => match plan
                .obstacle_at(&action.address)
                .filter(|it| it.kind == Kind::Unknown && it.address == action.address)
            {
                Some(unknown) => Err(unknown.message.clone()),
                None => require(plan.action(&action.id()).is_none(), "it is planned again"),
            },
        };
    };
    let workspace = Workspace::new(world, branch);
    let is = |wanted: Status| {
        require(workspace.status() == wanted, &format!("the workspace is {}", workspace.status()))
    };
    let is_on_disk = || {
        require(
            workspace.worktree().is_some_and(|worktree| !worktree.gone),
            "its worktree is not there",
        )
    };
    let was_deleted =
        || ran.iter().any(|other| other.address == action.address && other.change.is_destructive());
    match &action.change {
        Change::Create(_) => {
            is(Status::Open).and_then(|()| is_on_disk())?;
            require(workspace.members().next().is_some(), "it is not registered")?;
            let exposed = plan
                .findings
                .iter()
                .find(|f| f.address == action.address && f.code == "include_not_ignored");
            exposed.cloned().or(workspace.start_failed()).map_or(Ok(()), |f| Err(f.message))?;
            require(!workspace.is_half_created(), "some of its steps are not done")
        }
        Change::Check(check) => {
            let worktree = workspace.worktree().ok_or("its worktree is not there")?;
            let holds = |gate| {
                workspace.gate(gate, worktree, &check.head).map(drop).map_err(|unmet| unmet.message)
            };
            check.checks.keys().try_for_each(holds)
        }
        Change::Land(_) => workspace.merged().map(drop).map_err(|unmet| unmet.message),
        Change::Archive(_) if was_deleted() => Ok(()),
        Change::Archive(_) if workspace.status() == Status::Missing => {
            require(plan.action(&action.id()).is_none(), "it is still on the roster")
        }
        Change::Archive(_) => is(Status::Archived),
        Change::Restore(restore) if restore.reopen => is(Status::Open).and_then(|()| is_on_disk()),
        Change::Restore(_) => is_on_disk(),
        Change::Delete(_) => is(Status::Missing),
        _ => require(plan.action(&action.id()).is_none(), "it is planned again"),
    }
}
