//! The plan that takes back an earlier apply, as far as the facts still allow.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::action::Change;
use crate::address::Address;
use crate::config::Configure;
use crate::desired::Desired;
use crate::facts::{ApplyId, Extract, Facts, TrashId, TrashState, Trashed, Unknown};
use crate::finding::{Finding, Kind};
use crate::hooks::{self, SetHooks};
use crate::manifest::State;
use crate::plan::Plan;
use crate::policy::RecordPolicy;
use crate::retention;
use crate::text::{Description, quoted};
use crate::unit::{self, ChangeUnit};
use crate::workspace::{
    Decision, Presence, Restore, Retitle, Update, Workspace, can_tell_where_they_stand,
};
use crate::world::World;

/// One part of taking back an action. The journal stores these before the action runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inverse {
    /// The change that was made, to be reversed.
    Policy(Box<RecordPolicy>),
    /// The change that was made, to be reversed.
    Title(Retitle),
    /// The change that was made, to be reversed.
    Unit(Box<ChangeUnit>),
    /// The change that was made, to be reversed.
    Hooks(SetHooks),
    /// The change that was made, to be reversed.
    Config(Configure),
    Archive,
    Delete,
    Reopen,
    Undelete,
    /// The lines that a prune archived.
    Unprune(Extract),
    /// What stays, and why.
    None(String),
}

#[derive(Debug, Clone)]
pub struct Undo {
    pub apply: ApplyId,
    /// For the actions that were started, in their order.
    pub inverses: Vec<(Address, Inverse)>,
    /// With no manifest file, nothing will be planned again.
    pub has_manifest: bool,
}

impl Change {
    pub fn inverse(&self) -> Vec<Inverse> {
        let stays = |applies: bool, what: &str| applies.then(|| Inverse::None(what.to_owned()));
        let parts = match self {
            Self::RecordPolicy(record) => vec![Some(Inverse::Policy(record.clone()))],
            Self::SetHooks(set) => vec![Some(Inverse::Hooks(set.clone()))],
            Self::Align(_) => vec![stays(true, "the mesh goes on following the app")],
            Self::Configure(configure) => vec![Some(Inverse::Config(configure.clone()))],
            Self::Create(create) => vec![
                Some(Inverse::Archive),
                Some(Inverse::Delete),
                stays(create.run.is_some(), "what `run` did outside the worktree cannot be undone"),
                stays(
                    create.in_app,
                    "what the app's setup did outside the worktree cannot be undone",
                ),
                stays(create.launch.is_some(), "its agent is not stopped"),
            ],
            Self::Update(update) => vec![
                update.title.clone().map(Inverse::Title),
                stays(
                    !update.include.is_empty(),
                    "the copied files stay, since they may have been edited",
                ),
                stays(update.source.is_some(), "its source stays as the manifest names it"),
                stays(!update.ports.is_empty(), "it keeps its ports"),
                stays(update.agent.is_some(), "its agent stays as the manifest names it"),
            ],
            Self::Check(_) => {
                vec![stays(true, "a check cannot be undone; its result stands until a new commit")]
            }
            Self::Land(_) => {
                vec![stays(true, "a land cannot be undone; use `git revert` on the source")]
            }
            Self::Archive(_) => vec![Some(Inverse::Reopen)],
            Self::Restore(restore) => {
                vec![
                    restore.reopen.then_some(Inverse::Archive),
                    restore.from_trash.map(|_| Inverse::Delete),
                ]
            }
            Self::Delete(delete) => vec![
                Some(Inverse::Undelete),
                stays(!delete.disposable.is_empty(), "its disposable files were not kept"),
            ],
            Self::Unit(change) => vec![Some(change.inverse())],
            Self::EmptyTrash(_) => vec![stays(true, "emptying the trash cannot be undone")],
            Self::Prune(prune) => vec![
                prune.extract().map(Inverse::Unprune),
                stays(!prune.archive, "pruning without an archive cannot be undone"),
                stays(prune.months.is_none(), "compacting changed no message"),
            ],
            Self::RestoreBodies(_) => {
                vec![stays(true, "the bodies stay; after 7 days they can be pruned again")]
            }
            Self::Evict(_) => vec![stays(true, "deleting archived months cannot be undone")],
            Self::Reap(_) => {
                vec![stays(true, "the mail stays read; it is in the store and in `reaped/`")]
            }
            Self::Migrate(_) => {
                vec![stays(true, "the store stays SQLite, since the journal lacks newer mail")]
            }
            Self::Repair(_) | Self::RefreshSummary(_) => vec![stays(true, "a repair stays")],
        };
        parts.into_iter().flatten().collect()
    }
}

pub fn plan(desired: &Desired, facts: &Facts, undo: &Undo, focus: Option<&Address>) -> Plan {
    let world = World::new(desired, facts).focused(focus);
    let mut plan = Plan::about(&world);
    let reason = format!("undoes apply {}", undo.apply);
    let mut by_address = IndexMap::<_, Vec<_>>::new();
    for (address, inverse) in undo.inverses.iter().filter(|(address, _)| world.plans(address)) {
        by_address.entry(address).or_default().push(inverse);
    }
    let can_tell = can_tell_where_they_stand(&world, &mut plan);
    for (address, inverses) in by_address {
        let planned = plan.actions.len();
        let workspace =
            address.branch().filter(|_| can_tell).map(|branch| Workspace::new(&world, branch));
        if let Some(workspace) = &workspace {
            undo_life(workspace, &inverses, undo.apply, &reason, &mut plan);
        }
        for inverse in inverses {
            match (inverse, &workspace) {
                (Inverse::Policy(made), _) => plan.take(undo_policy(&world, made, &reason)),
                (Inverse::Title(made), Some(workspace)) => plan.take(undo_title(workspace, made)),
                (Inverse::Unit(made), _) => plan.take(unit::undo(&world, made, &reason)),
                (Inverse::Hooks(made), _) => plan.take(hooks::undo(&world, made, &reason)),
                (Inverse::Config(made), _) => plan.take(made.undo(&world, &reason)),
                (Inverse::Unprune(extract), _) => {
                    plan.take(retention::restore(&world, extract, &reason))
                }
                (Inverse::None(why), _) => plan.note(address, why),
                _ => {}
            }
        }
        let outlook = plan.actions[planned..]
            .last()
            .filter(|_| undo.has_manifest)
            .and_then(|action| outlook(&world, workspace.as_ref(), &action.change));
        plan.notes.extend(outlook.map(|note| (address.clone(), note.to_owned())));
    }
    plan.ordered()
}

fn undo_life(
    workspace: &Workspace,
    inverses: &[&Inverse],
    apply: ApplyId,
    reason: &str,
    plan: &mut Plan,
) {
    let has = |inverse: Inverse| inverses.contains(&&inverse);
    if has(Inverse::Undelete) {
        match undelete(workspace, apply, has(Inverse::Reopen), reason) {
            Ok(None) => {}
            decision => return plan.take(decision),
        }
    }
    let made_since = workspace.record.and_then(|record| record.created_by).filter(|by| *by > apply);
    if let Some(by) = made_since.filter(|_| has(Inverse::Archive) || has(Inverse::Delete)) {
        let message = format!("this is a newer workspace, which apply {by} created");
        return plan.find(workspace.finding(
            Kind::Blocked,
            "newer_work",
            message,
            format!("hiveform undo {by}"),
        ));
    }
    let presence = match workspace.presence {
        // The archive that an earlier undo began is still to be finished.
        Presence::Archived(worktree, _)
            if has(Inverse::Archive) && workspace.is_half_archived() =>
        {
            Presence::Open(worktree)
        }
        presence => presence,
    };
    match presence {
        Presence::Open(worktree) if has(Inverse::Delete) => {
            workspace.archive_and_delete(worktree, reason, plan)
        }
        Presence::Open(worktree) if has(Inverse::Archive) => {
            plan.take(workspace.archive(worktree, reason).map(Some))
        }
        Presence::Archived(worktree, _) if has(Inverse::Delete) => {
            plan.take(workspace.delete(worktree, reason))
        }
        Presence::Archived(worktree, _) if has(Inverse::Reopen) && !worktree.gone => {
            plan.take(workspace.restore(worktree, reason).map(Some));
        }
        Presence::Open(worktree) if has(Inverse::Reopen) && !worktree.gone => {
            plan.actions.extend(workspace.take_back_archive(worktree))
        }
        Presence::Missing if has(Inverse::Delete) => {
            plan.take(workspace.finish_deleting());
            plan.take(workspace.archive_leftover());
        }
        _ if (has(Inverse::Reopen) || has(Inverse::Undelete))
            && workspace.worktree().is_none_or(|w| w.gone) =>
        {
            let message = "its worktree is gone, and this apply has nothing of it in the trash";
            let hint = "undo the apply that deleted it, or set `state = \"active\"` to create it from its branch";
            plan.find(workspace.finding(Kind::Blocked, "not_in_trash", message, hint));
        }
        _ => {}
    }
}

fn undelete(workspace: &Workspace, apply: ApplyId, reopen: bool, reason: &str) -> Decision {
    let world = workspace.world;
    let trash = workspace.known("the trash", world.facts.trash.as_ref().map_err(Unknown::clone))?;
    let is_wanted = |(_, entry): &&(TrashId, Trashed)| {
        entry.apply == apply
            && entry.branch == *workspace.branch
            && entry.state != TrashState::Emptying
    };
    let Some((id, entry)) = trash.iter().find(is_wanted) else { return Ok(None) };
    // Half-way through either move, what is at the path is the entry's own.
    if entry.state == TrashState::Kept {
        nothing_newer(workspace, entry)?;
    }
    let ids = world.members_at(&entry.path).iter().map(|member| member.id.clone()).collect();
    let restore = Restore {
        branch: entry.branch.clone(),
        path: entry.path.clone(),
        from_trash: Some(*id),
        reopen,
        sticks: true,
        ids,
    };
    let description = Description::default()
        .with("path", workspace.shown(&entry.path))
        .with("from", "the trash, with its ignored files")
        .with_some("app", matches!(world.app, Ok(Some(_))).then_some("it comes back as a plain git worktree; what the app deleted, such as its terminals, does not"))
        .with("state", if reopen { "open" } else { "archived" });
    Ok(Some(workspace.action(Change::Restore(restore), reason, description.added())))
}

fn nothing_newer(workspace: &Workspace, entry: &Trashed) -> Result<(), Finding> {
    let (world, branch) = (workspace.world, workspace.branch);
    let blocked = |message: String, hint: String| {
        Err(workspace.finding(Kind::Blocked, "newer_work", message, hint))
    };
    let occupied =
        workspace.known("what is in its folder", world.costly.occupied.ask(entry.path.clone()))?;
    if *occupied || world.worktree_at(&entry.path).is_some() {
        return blocked(
            format!("something newer is at {}", workspace.shown(&entry.path)),
            "move it away first".into(),
        );
    }
    if workspace.worktree().is_some()
        || world.facts.repository.primary_branch.as_ref() == Some(branch)
    {
        return blocked(
            "its branch is checked out elsewhere".into(),
            "switch that worktree to another branch".into(),
        );
    }
    match (&entry.tip, workspace.copies(branch).local) {
        (Some(then), Some(now)) if now != then => blocked(
            format!(
                "its branch has moved from {} to {}, so the old files would undo that work",
                then.short(),
                now.short()
            ),
            format!("keep the newer work under another name: git branch -m {} NEW", quoted(branch)),
        ),
        _ => Ok(()),
    }
}

fn undo_policy(world: &World, made: &RecordPolicy, reason: &str) -> Decision {
    match &world.facts.policy {
        Err(unknown) => Err(Finding::unknown(Address::Policy, "the recorded policy", unknown)),
        Ok(now) if *now == made.from => Ok(None),
        Ok(now) if *now == made.to => Ok(Some(
            RecordPolicy { from: made.to.clone(), to: made.from.clone() }.into_action(reason),
        )),
        Ok(_) => {
            let (message, hint) =
                ("a newer policy has been recorded since", "edit the manifest and apply that");
            Err(Finding::new(Address::Policy, Kind::Blocked, "newer_work", message, hint))
        }
    }
}

fn undo_title(workspace: &Workspace, made: &Retitle) -> Decision {
    let Some(worktree) = workspace.worktree() else { return Ok(None) };
    match workspace.known("its title", workspace.title())? {
        now if now == made.from => Ok(None),
        now if now == made.to => {
            workspace.can_retitle(made.from.as_deref().unwrap_or_default())?;
            let title = Some(Retitle { from: now, to: made.from.clone() });
            Ok(workspace.update_action(Update { title, ..workspace.no_update(worktree)? }))
        }
        _ => Err(workspace.finding(
            Kind::Blocked,
            "newer_work",
            "it has been given a newer title",
            "set `title` and apply that",
        )),
    }
}

/// What the unchanged manifest makes of an undone resource.
fn outlook(
    world: &World,
    workspace: Option<&Workspace>,
    undone_by: &Change,
) -> Option<&'static str> {
    let declared = workspace.and_then(|workspace| workspace.declared);
    Some(match (undone_by, workspace.and_then(Workspace::state)) {
        (Change::RecordPolicy(record), _) => {
            let in_force = record.to.as_ref().unwrap_or(&world.facts.fallback_policy);
            (*in_force != world.desired.policy)
                .then_some("the manifest will plan its own policy again")?
        }
        (Change::Unit(_), _) => "the manifest still decides what the next apply does with it",
        (Change::Update(update), _) => {
            let restored = update.title.as_ref()?.to.as_ref();
            (Some(declared?.title.as_ref()?) != restored)
                .then_some("the manifest will plan its own title again")?
        }
        (Change::Restore(_), Some(State::Absent)) => {
            "the manifest says `absent`, and will plan to delete it again"
        }
        (Change::Restore(Restore { reopen: true, .. }), Some(State::Archived)) => {
            "the manifest says `archived`, and will plan to archive it again"
        }
        (Change::Restore(Restore { reopen: true, sticks: true, .. }), Some(State::UntilDone)) => {
            "it will not be archived again until it has a new commit"
        }
        (Change::Restore(Restore { reopen: false, .. }), _) => {
            world.desired.retention.as_ref()?.archived_workspace_days?;
            "`archived_workspace_days` may plan to delete it again"
        }
        (Change::Archive(_) | Change::Delete(_), Some(State::Active)) => {
            "the manifest says `active`, and will plan to bring it back"
        }
        (Change::Delete(_), Some(State::UntilDone)) => {
            "it will not be created again unless its state is `active`"
        }
        _ => return None,
    })
}
