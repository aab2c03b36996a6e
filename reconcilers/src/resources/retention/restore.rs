//! Putting archived bodies back into their rows.

use super::evict::archived_months;
use crate::facts::{Amount, Extract, Restorable};
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, RestoreBodies};
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::verify::{Verified, require};
use crate::plan::world::World;
use crate::text::{list, unified_diff};

pub(crate) fn restore(world: &World, extract: &Extract, reason: &str) -> Decision {
    let unknown = |cause| Finding::unknown(Address::Retention, "what can be restored", &cause);
    let months = world.costly.restorable.ask(extract.clone()).map_err(unknown)?;
    if months.is_empty() {
        let (first, last) = &extract.months;
        let span = if first == last { first.to_string() } else { format!("{first} to {last}") };
        let hint = match archived_months(world.facts).map_err(unknown)? {
            others if others.is_empty() => "this project has no archived month".into(),
            others => format!("it has {}", list(others.keys())),
        };
        let message = format!("the archive has nothing for {span}");
        return Err(Finding::new(
            Address::Retention,
            Kind::Blocked,
            Code::NotArchived,
            message,
            hint,
        ));
    }
    let total: Amount = months.values().map(|month| month.amount).sum();
    if total.bodies == 0 {
        let Some((month, _)) = months.iter().find(|(_, it)| it.damaged) else { return Ok(None) };
        let message = format!("the archive for {month} is damaged, and lacks some pruned bodies");
        let hint = format!("put {month}.ndjson.gz back from a backup, and try again");
        return Err(Finding::new(Address::Retention, Kind::Blocked, Code::Damaged, message, hint));
    }
    let lines = months.iter().map(|(month, Restorable { amount, damaged })| {
        let remark = if *damaged { "; a damaged part of its file is passed over" } else { "" };
        format!("{month}: {amount}{remark}\n")
    });
    Ok(Some(Action::new(
        Address::Retention,
        Change::RestoreBodies(RestoreBodies { extract: extract.clone() }),
        format!("{reason}; {total} from the archive, kept for 7 days"),
        unified_diff("", &lines.collect::<String>()),
    )))
}

pub(crate) fn verify_restore(world: &World, made: &RestoreBodies) -> Verified {
    let left = world.costly.restorable.ask(made.extract.clone())?;
    require(left.values().all(|month| month.amount.bodies == 0), "some bodies are not back")
}
