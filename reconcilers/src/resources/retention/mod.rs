//! Keeping the mesh store small: message bodies move to monthly archives, and rows stay.

mod evict;
mod restore;

use std::collections::BTreeMap;

use bytesize::{ByteSize, MIB};

pub use evict::archived_months;
pub(crate) use restore::{restore, verify_restore};

use crate::facts::{Amount, Extract, Fact, Facts, Protection, Prunable, PruneQuestion, PruneRules};
use crate::manifest::Retention;
use crate::manifest::desired::{Bounds, Desired, Goal};
use crate::plan::Plan;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Prune};
use crate::plan::code::Code;
use crate::plan::explanation::Labelled;
use crate::plan::finding::{Finding, Kind};
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::text::{count, list, unified_diff};

impl Retention {
    /// The settings that decide which message bodies are pruned.
    pub fn rules(&self) -> PruneRules {
        let limit = u64::from(self.max_store_mb) * MIB;
        PruneRules {
            days: self.days,
            keep_per_partition: self.keep_per_partition,
            max_bytes: (limit > 0 && self.days > 0).then_some(limit),
        }
    }
}

pub(crate) fn reconcile(world: &World, plan: &mut Plan) {
    // What keeps the store from being read or written is a finding at `store`.
    let is_out_of_use = |it: &Finding| it.address == Address::Store;
    if !world.plans(&Address::Retention) || plan.findings.iter().any(is_out_of_use) {
        return;
    }
    if let Goal::RestoreMonth(month) = &world.desired.goal {
        let extract = Extract { months: (month.clone(), month.clone()), archived_at: None };
        return plan.take(restore(world, &extract, "asked for"));
    }
    let Some(retention) = &world.policy.retention else { return };
    let prune = match (retention.days > 0).then(|| prunable(world.desired, world.facts)) {
        Some(Ok(Some(found))) => {
            plan.findings.extend(limit_out_of_reach(world, retention, found));
            prune(world, retention, found)
        }
        Some(Err(unknown)) => {
            return plan.find(Finding::unknown(Address::Retention, "what can be pruned", &unknown));
        }
        Some(Ok(None)) | None => None,
    };
    // Eviction names exact files, so it must not run while they are appended to.
    let evict = evict::evict(world, retention);
    let evict = evict.map(|evict| Some(evict?.after(prune.as_ref().map(Action::id))));
    plan.actions.extend(prune);
    plan.take(evict);
}

/// What a prune would take. None if there is no store, or it is a journal. Without `[retention]`,
/// nothing is prunable.
pub fn prunable<'a>(desired: &Desired, facts: &'a Facts) -> Fact<Option<&'a Prunable>> {
    let off = || Retention { days: 0, ..Retention::default() }.rules();
    let rules = desired.policy.retention.as_ref().map_or_else(off, Retention::rules);
    let question = PruneQuestion { rules, within: desired.prune_within.clone() };
    facts.costly.prunable.ask(question).map(Option::as_ref)
}

fn prune(world: &World, retention: &Retention, found: &Prunable) -> Option<Action> {
    let rules = retention.rules();
    let going = found.going();
    let afterwards = found.size_afterwards();
    let freed = found.size - afterwards;
    let over = rules.max_bytes.filter(|limit| found.size > *limit);
    let reason = match over {
        // If the store would stay over its limit anyway, prune only when that frees 1% of it.
        // Otherwise it would be rewritten for every message.
        Some(limit) if afterwards <= limit || freed >= found.size / 100 => {
            format!("the store is over its limit of {}", ByteSize(limit))
        }
        _ if found.overdue => format!("older than {}", count(rules.days, "day")),
        _ if found.unfinished => "an earlier prune did not finish".into(),
        _ => return None,
    };
    let compact = over.is_some() || found.unfinished || freed > found.size / 5;
    let fate = match retention.archive {
        _ if going.bodies == 0 => "it is compacted".to_owned(),
        true => format!("{going} to the archive"),
        false => format!("{going} discarded for good"),
    };
    let prune = Prune {
        rules,
        archive: retention.archive,
        bounds: approved_bounds(world.desired.prune_within.as_ref(), &found.bounds),
        compact,
        at: world.facts.now,
        months: found.months.clone(),
    };
    let change = Change::Prune(Box::new(prune));
    Some(Action::new(Address::Retention, change, format!("{reason}; {fate}"), diff(found, compact)))
}

/// The bounds for the payload. A prune of fewer bodies than were approved keeps the approved
/// bounds. A prune of more, as when a hold has ended, gets new bounds and so needs a new approval.
fn approved_bounds(approved: Option<&Bounds>, found: &Bounds) -> Bounds {
    let mut bounds = approved.unwrap_or(found).clone();
    for (name, bound) in &mut bounds.partitions {
        let now = found.partitions.get(name).map_or(0, |now| now.most_bodies);
        bound.most_bodies = bound.most_bodies.max(now);
    }
    bounds
}

fn diff(found: &Prunable, compact: bool) -> String {
    let mut before = format!("store = {}\n", ByteSize(found.size));
    let mut after = match ByteSize(found.size_afterwards()) {
        size if compact => format!("store = about {size}\n"),
        size => format!("store = {}, with about {size} in use\n", ByteSize(found.size)),
    };
    let mut add = |going: String, kept: &BTreeMap<_, _>| {
        let kept = format!("  keeps {}\n", protections(kept));
        before += &(going + &kept);
        after += &kept;
    };
    add(String::new(), &found.kept());
    for (name, share) in found.partitions.iter().filter(|(_, share)| share.going.bodies > 0) {
        add(format!("{}: {}\n", name.escape_debug(), share.going), &share.kept);
    }
    unified_diff(&before, &after)
}

fn protections(kept: &BTreeMap<Protection, Amount>) -> String {
    if kept.is_empty() {
        return "no body".into();
    }
    list(kept.iter().map(|(protection, amount)| format!("{} {protection}", amount.bodies)))
}

fn limit_out_of_reach(world: &World, retention: &Retention, found: &Prunable) -> Option<Finding> {
    let limit = retention.rules().max_bytes?;
    let least = found.size_afterwards();
    if least <= limit || world.desired.prune_within.is_some() {
        return None;
    }
    let kept = found.kept();
    let message = format!(
        "the store cannot go below about {}, and its limit is {}; it keeps every row, and these bodies: {}",
        ByteSize(least),
        ByteSize(limit),
        protections(&kept)
    );
    let restored = kept.get(&Protection::Restored).map_or(0, |amount| amount.bytes);
    let (kind, hint) = if least.saturating_sub(restored) <= limit {
        (Kind::Waiting, "restored bodies can be pruned again after 7 days")
    } else {
        (
            Kind::Blocked,
            "have the unread mail read, lower `keep_per_partition`, or raise `max_store_mb`",
        )
    };
    Some(Finding::new(Address::Retention, kind, Code::OverLimit, message, hint))
}

/// Verifies that the approved bodies are gone. The usual test would fail, because a store that is
/// still over its limit rightly gets another prune.
pub(crate) fn verify_prune(world: &World, made: &Prune) -> Verified {
    let left = world.costly.prunable.ask(made.question())?;
    let left = left.as_ref().map(Prunable::going).unwrap_or_default();
    require(left.bodies == 0, format!("the store still holds {left} of it"))
}

pub(crate) fn explain(world: &World) -> Labelled {
    let rules = match world.policy.retention.as_ref().map(Retention::rules) {
        Some(PruneRules { days: days @ 1.., keep_per_partition, max_bytes }) => format!(
            "prune after {}{}, but keep each partition's last {keep_per_partition}",
            count(days, "day"),
            max_bytes.map(|limit| format!(" or over {}", ByteSize(limit))).unwrap_or_default()
        ),
        _ => "none; nothing is pruned".into(),
    };
    let mut lines = vec![("rules", rules)];
    if let Ok(Some(found)) = prunable(world.desired, world.facts) {
        lines.push(("store", ByteSize(found.size).to_string()));
        lines.push(("can go", found.going().to_string()));
        let shares = found.partitions.iter().map(|(name, share)| {
            let name = name.escape_debug();
            let kept = protections(&share.kept);
            format!("{name}: {} can go; keeps {kept}\n", share.going.bodies)
        });
        lines.push(("bodies", shares.collect()));
    }
    let months = archived_months(world.facts).into_iter().flatten();
    lines.push(("archive", months.map(evict::month_line).collect()));
    lines
}
