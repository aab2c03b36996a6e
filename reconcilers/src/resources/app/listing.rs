//! Whether the running app agrees with the database that was read.

use std::collections::HashMap;

use crate::facts::{App, Builder, Listed};
use crate::plan::Plan;
use crate::plan::address::Address;
use crate::plan::code::Code;
use crate::plan::finding::{Finding, Kind};
use crate::plan::world::World;
use crate::text::some_of;

/// Compares the app's listing with its database. No action depends on the listing, so a recheck
/// skips this.
pub(super) fn compare(world: &World, app: &App, plan: &mut Plan) {
    if world.focus.is_some() {
        return;
    }
    let finding =
        |kind, code, message: String, hint| Finding::new(Address::App, kind, code, message, hint);
    match world.costly.listing.ask(()) {
        Err(unknown) => plan.find(Finding::unknown(Address::App, "what the app lists", &unknown)),
        Ok(None) => plan.find(finding(
            Kind::Waiting,
            Code::AppClosed,
            "DevSwarm is not running, so this plan rests on its database alone".into(),
            "start the app before you apply a change to a workspace",
        )),
        Ok(Some(rows)) => {
            let differences = differences(app, rows);
            if !differences.is_empty() {
                plan.find(finding(
                    Kind::Unhealthy,
                    Code::ListingDiffers,
                    format!("hivecontrol and the database disagree: {}", some_of(differences, 5)),
                    "plan again; if it lasts, restart the app, and check ANTIHALL_DEVSWARM_APP_DB",
                ));
            }
        }
    }
}

fn differences(app: &App, rows: &[Listed]) -> Vec<String> {
    // Some releases list every repository's rows.
    let own = || rows.iter().filter(|row| row.repository == app.repository);
    let mut unmatched: HashMap<_, _> = own().map(|row| (row.id.as_str(), row)).collect();
    app.primary.iter().for_each(|id| _ = unmatched.remove(id.as_str()));
    let mut found = Vec::new();
    for builder in &app.builders {
        let name = builder.branch.as_ref().map_or(builder.id.as_str(), |branch| branch.as_str());
        let difference = difference(builder, unmatched.remove(builder.id.as_str()));
        found.extend(difference.map(|difference| format!("`{name}` {difference}")));
    }
    let extra = own().filter(|row| unmatched.contains_key(row.id.as_str()));
    found.extend(extra.map(|row| format!("{} is only listed", row.id)));
    found
}

fn difference(builder: &Builder, row: Option<&Listed>) -> Option<&'static str> {
    let Some(row) = row else { return (!builder.is_archived()).then_some("is not listed") };
    if row.archived.is_some_and(|archived| archived != builder.is_archived()) {
        return Some("is archived in only one");
    }
    row.path.as_ref().is_some_and(|path| *path != builder.path).then_some("has two paths")
}
