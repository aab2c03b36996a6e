//! Pruning: what goes, what is shown, and what is approved.

mod archive;
mod faults;
mod random;

use std::fs;

use serde_json::json;

use crate::rig::store::{DAY, days_ago};
use crate::rig::{Rig, read, write};

const KEEP_NONE: &str = "[retention]\nkeep_per_partition = 0";
/// In March 2025.
const MARCH: i64 = 1_741_000_000_000;
const RESTORE: [&str; 4] = ["retention", "restore", "--month", "2025-03"];

#[test]
fn old_read_bodies_go_to_the_archive_and_undo_brings_them_back() {
    let (rig, mesh, id) = Rig::with_store("");
    mesh.fill(&id, 6, MARCH, 20);
    mesh.fill(&id, 5, days_ago(3), 20);
    mesh.set_position(&id, 10);
    mesh.db.execute("UPDATE messages SET needs_reply = 1 WHERE id = 2", []).unwrap();
    let before = mesh.rows("SELECT * FROM messages");
    rig.assert_converged();

    rig.declare_api("[retention]\nkeep_per_partition = 3");
    rig.assert_writes_nothing(|| {
        let plan =
            rig.hiveform(&["plan"]).says("older than 30 days; 5 bodies (115 B) to the archive");
        let plan = plan.says(&format!("-{id}: 5 bodies (115 B)")).says("+store = ");
        plan.says("keeps 1 unread, 1 asking for a reply, 2 newest, 2 too young");
        rig.hiveform(&["retention", "status"]).exits(0).says(&format!("{id}: 5 can go"));
    });
    rig.apply().says("`hiveform undo 2` brings them back");
    assert_eq!(mesh.pruned(), [1, 3, 4, 5, 6]);
    rig.assert_converged();
    let status = rig.hiveform(&["retention", "status", "--json"]).json();
    assert_eq!(status["kept"]["question"]["bodies"], 1);
    assert!(status["archive_bytes"]["2025-03"].as_u64().unwrap() > 0);

    rig.hiveform(&["undo", "--confirm"]).exits(0).says("5 bodies");
    assert_eq!(mesh.rows("SELECT * FROM messages"), before);
    rig.assert_converged();

    let state = mesh.folder.join("retention-state.json");
    let mut holds: serde_json::Value = serde_json::from_str(&read(&state)).unwrap();
    let until = &mut holds["holds"][&mesh.key][0]["until"];
    assert!((days_ago(-7) - until.as_i64().unwrap()).abs() < DAY / 24);
    *until = json!(days_ago(1));
    write(&state, &holds.to_string());
    assert_eq!(rig.outline(), ["retention:prune"]);
}

#[test]
fn undo_restores_only_what_that_apply_pruned() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    for _ in 0..2 {
        mesh.fill_read(&id, 2, MARCH, 20);
        rig.apply();
    }
    let file = mesh.month_file("2025-03");
    fs::write(&file, [fs::read(&file).unwrap(), b"torn".into()].concat()).unwrap();
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(mesh.pruned(), [1, 2]);
}

#[test]
fn neither_a_few_hours_nor_new_mail_make_a_prune_due() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill_read(&id, 3, days_ago(30) - DAY / 2, 20);
    rig.assert_converged();

    rig.declare_api("[retention]\nkeep_per_partition = 3\ndays = 5");
    mesh.fill_read(&id, 1, days_ago(0), 20);
    rig.assert_converged();
    mesh.db.execute("UPDATE messages SET ts = ? WHERE id = 4", [days_ago(2)]).unwrap();
    assert_eq!(rig.outline(), ["retention:prune"]);

    rig.declare_api("[retention]\nkeep_per_partition = 0\ndays = 0");
    rig.assert_converged();
}

#[test]
fn a_saved_plan_outlives_new_mail_and_prunes_only_what_it_showed() {
    let (rig, mesh, id) = Rig::with_store("[retention]\nkeep_per_partition = 2");
    mesh.fill(&id, 8, MARCH, 20);
    mesh.set_position(&id, 4);
    let heartbeats = "UPDATE messages SET workspace_id = '*mesh-broadcast*', is_heartbeat = 1,
                        sender = iif(id = 9, 'quiet', 'busy') WHERE workspace_id = 'beats'";
    mesh.fill("beats", 54, MARCH, 20);
    mesh.db.execute(heartbeats, []).unwrap();
    let mut saved = rig.save_plan(&["plan"]);

    mesh.fill_read(&id, 5, MARCH, 20);
    mesh.fill_read("another", 5, MARCH, 20);
    mesh.fill("beats", 9, MARCH, 20);
    mesh.db.execute(&heartbeats.replace("id = 9", "1"), []).unwrap();
    rig.run(&mut saved).exits(0);

    assert_eq!(mesh.pruned(), [1, 2, 3, 4, 10, 11]);
}

#[test]
fn a_saved_plan_cannot_be_edited_or_overtaken_into_pruning_more() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    mesh.fill(&id, 4, MARCH, 20);
    mesh.fill(&id, 2, days_ago(3), 20);
    mesh.set_position(&id, 5);
    let state = mesh.folder.join("retention-state.json");
    let file = rig.repo.join("plan.json");
    let hold = json!({"holds": {&mesh.key: [{"minId": 2, "maxId": 2, "until": days_ago(-1)}]}});
    write(&state, &hold.to_string());
    let mut saved = rig.save_plan(&["plan"]);
    fs::remove_file(state).unwrap();
    rig.run(&mut saved).exits(2).says("most_bodies` was 3 and is now 4");
    assert_eq!(mesh.pruned(), [0; 0]);

    let mut plan: serde_json::Value = serde_json::from_str(&read(&file)).unwrap();
    plan["actions"][0]["payload"]["bounds"] = json!({
        "before": "2999-01-01T00:00:00Z", "overflow_row": 99, "last_row": 99, "broadcasts_read": 99,
        "partitions": {&id: {"last_row": 99, "most_bodies": 99}},
    });
    write(&file, &plan.to_string());
    rig.run(&mut saved).exits(0);
    assert_eq!(mesh.pruned(), [1, 2, 3, 4]);
}

#[test]
fn the_size_limit_takes_the_oldest_young_bodies_and_no_protected_one() {
    let limit = format!("{KEEP_NONE}\nmax_store_mb = 1");
    let (rig, mesh, id) = Rig::with_store(&limit);
    mesh.fill_read(&id, 200, days_ago(3), 10_000);
    rig.apply().says("over its limit of 1.0 MiB");
    let pruned = mesh.pruned();
    assert!(
        (100..160).contains(&pruned.len()) && pruned.iter().copied().eq(1..=pruned.len() as i64)
    );
    assert!(fs::metadata(mesh.store_file("devswarm.db")).unwrap().len() < 1 << 20);
    mesh.fill_read(&id, 1, days_ago(2), 10_000);
    rig.assert_converged();

    mesh.fill(&id, 150, days_ago(2), 10_000);
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("150 unread");
    assert_eq!(mesh.pruned().len(), 201);
    assert_eq!(rig.outline(), ["retention blocked over_limit"]);
}

#[test]
fn pruning_without_an_archive_takes_a_person_at_a_terminal() {
    let (rig, mesh, id) = Rig::with_store(&format!("{KEEP_NONE}\narchive = false"));
    mesh.fill_read(&id, 3, MARCH, 20);
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("unapproved");
    assert_eq!(mesh.pruned(), [0; 0]);
    rig.apply_destructive().exits(0);
    assert_eq!((mesh.pruned().len(), mesh.archive_files().len()), (3, 0));
    rig.hiveform(&["undo"]).says("cannot be undone");
}

#[test]
fn the_cap_evicts_this_projects_oldest_months_with_consent() {
    let (rig, mesh, id) = Rig::with_store(KEEP_NONE);
    for month in 0..3 {
        mesh.fill_read(&id, 80, MARCH + month * 31 * DAY, 10_000);
    }
    rig.apply();
    let anothers = mesh.folder.join("archive/other-123456/2020-01.ndjson.gz");
    write(&anothers, "kept");
    rig.declare_api(&format!("{KEEP_NONE}\narchive_max_mb = 1"));
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("-2025-03: ");
    assert_eq!(mesh.archive_files().len(), 3);

    rig.apply_destructive().exits(0);
    assert!(!mesh.month_file("2025-03").exists() && anothers.exists());
    assert_eq!(mesh.archive_files().len(), 2);
    rig.assert_converged();
}

#[test]
fn broadcasts_stay_while_there_is_nobody_to_have_read_them() {
    let (rig, mesh, _) = Rig::with_store(KEEP_NONE);
    mesh.fill("*mesh-broadcast*", 60, MARCH, 20);
    mesh.db.execute_batch("DELETE FROM registry; DELETE FROM broadcast_cursors").unwrap();
    let status = rig.hiveform(&["retention", "status", "--json"]).json();
    assert_eq!(status["kept"]["unread"]["bodies"], 60);
}
