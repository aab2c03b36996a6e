//! Holding the project's archive to its cap, by deleting its oldest months.

use bytesize::{ByteSize, MIB};

use crate::facts::{ArchivedMonths, Fact, Facts};
use crate::manifest::Retention;
use crate::names::Month;
use crate::plan::Decision;
use crate::plan::action::Action;
use crate::plan::address::Address;
use crate::plan::change::{Change, Evict};
use crate::plan::finding::Finding;
use crate::plan::world::World;
use crate::text::{count, unified_diff};

/// The size of each month's archive file.
pub fn archived_months(facts: &Facts) -> Fact<&ArchivedMonths> {
    facts.costly.archived_months.ask(())
}

pub(super) fn evict(world: &World, retention: &Retention) -> Decision {
    let cap = u64::from(retention.archive_max_mb) * MIB;
    if cap == 0 {
        return Ok(None);
    }
    let all = archived_months(world.facts)
        .map_err(|unknown| Finding::unknown(Address::Retention, "the archive's size", &unknown))?;
    let total: u64 = all.values().sum();
    let mut months = ArchivedMonths::new();
    let mut left = total;
    for (month, bytes) in all {
        if left > cap {
            months.insert(month.clone(), *bytes);
            left -= bytes;
        }
    }
    if months.is_empty() {
        return Ok(None);
    }
    let reason = format!(
        "the archive is {}, over its cap of {}; deletes {} for good",
        ByteSize(total),
        ByteSize(cap),
        count(months.len(), "month")
    );
    let diff = unified_diff(&months.iter().map(month_line).collect::<String>(), "");
    Ok(Some(Action::new(Address::Retention, Change::Evict(Evict { months }), reason, diff)))
}

pub(super) fn month_line((month, bytes): (&Month, &u64)) -> String {
    format!("{month}: {}\n", ByteSize(*bytes))
}
