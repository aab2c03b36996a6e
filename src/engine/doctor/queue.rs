//! Mail on its way from the app to the mesh.

use std::collections::BTreeSet;

use anyhow::Result;
use reconcilers::facts::Facts;
use reconcilers::plan::finding::Kind;
use reconcilers::text::count;

use super::Check;
use crate::adapters::anti_hall::queue::consumer;
use crate::adapters::site::Site;

pub fn intake(site: &Site, facts: &Facts, check: &mut Check) -> Result<()> {
    const INGEST: &str = "run `hiveform ingest`, or declare `[units.ingest]` and apply it";
    check.summary = "no pending batches, and no second consumer".into();
    let primary = site.project.primary_id();
    let members = facts.members.iter().flatten().map(|member| &member.id);
    for id in BTreeSet::from_iter(members.chain([&primary])) {
        let stuck = consumer::stuck_batches(&site.store, id)?;
        if stuck > 0 {
            let reads = count(stuck, "read");
            let message = format!("the mailbox of {id} still lacks {reads} of the app's queue");
            let fix =
                if *id == primary { INGEST.into() } else { format!("hiveform inbox pull {id}") };
            check.note(Kind::Unhealthy, "pending_batches", message, fix);
        }
    }
    if let Some(pulse) =
        consumer::ingest_pulse(&site.store).filter(|_| matches!(facts.app, Ok(Some(_))))
        && let Some(trouble) = pulse.trouble()
    {
        let cause = pulse.last_monitor_error.map(|it| format!(": {it}")).unwrap_or_default();
        let message = format!("the ingest daemon is {trouble}{cause}");
        check.note(Kind::Unhealthy, "ingest_down", message, INGEST);
    }
    Ok(())
}
