//! The mesh store as a whole: its backend, whether it can be written, and its summary.

use super::mailbox;
use crate::facts::{Member, Membership, RegisteredIds, StoreHealth, Unwritable};
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Migrate, RefreshSummary};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::{list, swap};

/// Runs after the workspaces, whose actions and findings come first.
pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    // A store that cannot be read is already a finding.
    let Ok(members) = &world.facts.members else { return };
    if !matches!(world.focus, None | Some(Address::Store | Address::Mesh(_))) {
        return;
    }
    match world.costly.health.ask(roll(members)) {
        Err(unknown) => plan.find(Finding::unknown(Address::Store, "the store's health", &unknown)),
        Ok(StoreHealth::Unwritable(cause)) => plan.find(unwritable(cause)),
        Ok(StoreHealth::Journal) => migrate(plan),
        Ok(StoreHealth::Writable { summary_is_stale, ailments }) => {
            mailbox::reconcile(world, ailments, plan);
            if *summary_is_stale {
                let reason = "its summary is out of date, so hooks and watchers miss mail";
                let change = Change::RefreshSummary(RefreshSummary {});
                let diff = swap("summary", "stale", "current");
                plan.actions.push(Action::new(Address::Store, change, reason, diff));
            }
        }
    }
}

fn roll(members: &[Member]) -> RegisteredIds {
    let mut roll = RegisteredIds::default();
    for Member { id, worktree, membership, .. } in members {
        match membership {
            Membership::Open => _ = roll.open.insert(id.clone(), worktree.clone()),
            Membership::Archived { .. } => _ = roll.archived.insert(id.clone()),
        }
    }
    roll
}

fn migrate(plan: &mut Plan) {
    let reason = "it is a journal, which hiveform reads but does not write; the journal is kept, \
                  and anti-hall needs a Node with SQLite from then on";
    let diff = swap("backend", "journal", "sqlite");
    let migrate = Action::new(Address::Store, Change::Migrate(Migrate {}), reason, diff);
    let writes = |address: &Address| address.branch().is_some() || *address == Address::App;
    for action in plan.actions.iter_mut().filter(|action| writes(&action.address)) {
        action.after.push(migrate.id());
    }
    plan.actions.push(migrate);
}

fn unwritable(cause: &Unwritable) -> Finding {
    let (code, message, hint) = match cause {
        Unwritable::ReadOnly(path) => (
            Code::ReadOnly,
            format!("{} cannot be written, so no mail can be sent", path.display()),
            "give yourself write access to the store's folder and to every file in it",
        ),
        Unwritable::NewerSchema(version) => (
            Code::NewerSchema,
            format!("it has schema version {version}, which this hiveform does not write"),
            "update hiveform",
        ),
        Unwritable::ForcedJournal => (
            Code::JournalForced,
            "ANTIHALL_DEVSWARM_STORE_BACKEND chooses the journal, which hiveform does not write"
                .into(),
            "unset it, here and for anti-hall, and plan again",
        ),
        Unwritable::Split(database) => (
            Code::Split,
            format!("the journal is in force, but {} lies beside it", database.display()),
            "have anti-hall merge the two, or move the database away; then plan again",
        ),
    };
    Finding::new(Address::Store, Kind::Blocked, code, message, hint)
}

pub(crate) fn explain(world: &World) -> Labelled {
    let ids = |members: &Vec<Member>| ("ids", list(members.iter().map(|member| &member.id)));
    world.facts.members.iter().map(ids).collect()
}
