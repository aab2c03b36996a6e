//! anti-hall's settings, where they would override the manifest.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::Swarm;
use crate::rig::{Rig, TOKEN, outline, read, write};

const MANAGE: &str = "anti_hall.settings = 'manage'";

fn settings(rig: &Rig) -> PathBuf {
    rig.home.join(".anti-hall/settings.json")
}

fn stored(rig: &Rig) -> Value {
    serde_json::from_str(&read(&settings(rig))).unwrap()
}

#[test]
fn without_anti_hall_nothing_is_reported_or_written() {
    let swarm = Swarm::new("2.5.7");
    for choice in ["", MANAGE] {
        swarm.manifest(&format!(
            "{choice}\ngates.required = ['x']\nretention.days = 7\nworkspaces.api.protect = true"
        ));
        swarm.apply();
        swarm.assert_converged();
    }
    assert!(!settings(&swarm).exists());
}

#[test]
fn init_takes_up_the_settings_so_that_none_differs() {
    let swarm = Swarm::new("2.5.7");
    let file = json!({"devswarm": {
        "requiredGates": "merged, done", "autoArchive": {"idleMin": 7.5, "maxPerSweep": 99},
        "retention.days": "14", "retention": {"days": 14, "archive": "off", "maxStoreMB": -1},
    }});
    write(&settings(&swarm), &file.to_string());
    swarm.run_anti_halls_timer();
    swarm
        .plans(&["policy:create", "config.anti_hall unhealthy overrides"])
        .says("autoArchive.idleMin is 8, not 30");

    std::fs::remove_file(swarm.repo.join("hiveform.toml")).unwrap();
    swarm.hiveform(&["init"]).exits(0);
    let manifest = read(&swarm.repo.join("hiveform.toml"));
    assert!(manifest.contains("days = 14\nmax_store_mb = 0\narchive = false\n"), "{manifest}");
    swarm.assert_converged();
}

#[test]
fn managing_changes_only_its_keys_under_the_lock_and_can_be_undone() {
    let rig = Rig::new();
    let before = json!({"other": {"token": TOKEN}, "devswarm": {"retention": {"days": 14}}});
    write(&settings(&rig), &before.to_string());
    rig.manifest(&format!("{MANAGE}\ngates.required = ['done']\nretention.days = 90"));

    let lock = settings(&rig).with_added_extension("lock");
    let now = jiff::Timestamp::now().as_millisecond();
    write(&lock, &json!({"pid": std::process::id(), "at": now}).to_string());
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("settings.json.lock is held");
    assert_eq!(stored(&rig), before);

    write(&lock, &json!({"pid": i32::MAX, "at": now}).to_string());
    assert!(!rig.hiveform(&["plan", "--json"]).stdout.contains(TOKEN));
    rig.apply().says("+devswarm.retention.days = 90");
    let section = json!({"retention": {"days": 90}, "requiredGates": "done"});
    assert_eq!(stored(&rig), json!({"other": {"token": TOKEN}, "devswarm": section}));
    assert!(!lock.exists());
    rig.assert_converged();

    let mut plan = rig.hiveform_command(&["plan"]);
    rig.run(plan.env("ANTIHALL_DEVSWARM_RETENTION_DAYS", "3"))
        .says("ANTIHALL_DEVSWARM_RETENTION_DAYS is 3, not 90");
    rig.hiveform(&["undo", "--confirm"]).exits(0);
    assert_eq!(stored(&rig), before);
}

#[test]
fn two_projects_that_disagree_get_a_finding_and_no_fight() {
    let rig = Rig::new();
    write(&settings(&rig), "{}");
    rig.manifest(&format!("{MANAGE}\ngates.required = ['done']"));
    rig.apply();
    rig.git(&rig.root, &["clone", "-q", "origin.git", "blog"]);
    let blog = rig.root.join("blog");
    write(&blog.join("hiveform.toml"), &format!("version = 1\n{MANAGE}\ngates.required = ['x']"));

    rig.hiveform_in(&blog, &["apply", "--confirm"]).exits(2).says("wants requiredGates = \"done\"");
    assert_eq!(stored(&rig)["devswarm"]["requiredGates"], "done");
    assert_eq!(rig.outline(), ["config.anti_hall blocked contested"]);

    rig.manifest("gates.required = ['done']");
    rig.apply();
    let plan = rig.hiveform_in(&blog, &["plan", "--json"]).json();
    assert_eq!(outline(&plan), ["config.anti_hall:update"]);
}

#[test]
fn a_live_auto_archive_that_could_override_the_manifest_is_named() {
    let swarm = Swarm::new("2.5.7");
    swarm.manifest("[workspaces.api]");
    swarm.apply();
    swarm.run_anti_halls_timer();
    swarm.plans(&["config.anti_hall waiting auto_archive"]);
    swarm.manifest("workspaces.api.protect = true");
    swarm.apply();
    swarm.plans(&["config.anti_hall unhealthy auto_archive"]).says("knows no `protect`: api");

    swarm.manifest(&format!("{MANAGE}\nworkspaces.api.protect = true"));
    swarm.plans(&["policy:update", "config.anti_hall:update"]);
    swarm.apply();
    assert_eq!(stored(&swarm), json!({"devswarm": {"autoArchive.mode": "dry-run"}}));
    swarm.assert_converged();
}

#[test]
fn its_engine_threatens_protect_with_or_without_a_unit() {
    let swarm = Swarm::new("2.5.7");
    swarm.manifest("workspaces.api.protect = true");
    swarm.apply();
    let is_threatened = || swarm.plans(&["config.anti_hall unhealthy auto_archive"]);

    let unit = swarm.run_launch_agent("com.anti-hall.engine");
    is_threatened();
    std::fs::remove_file(unit).unwrap();
    swarm.assert_converged();

    write(&swarm.home.join(".anti-hall/ah-engine/bin/ah-engine"), "");
    is_threatened();
    // This switch is for its hooks alone.
    write(&settings(&swarm), r#"{"devswarm": {"supervisorMode": "off"}}"#);
    is_threatened();
    for held_back in [json!({"act.auto_archive.executor": "node"}), json!({"mode": "observe"})] {
        write(&settings(&swarm), &json!({"devswarm_rt": held_back}).to_string());
        swarm.assert_converged();
    }

    std::fs::remove_file(settings(&swarm)).unwrap();
    swarm.manifest(&format!("{MANAGE}\nworkspaces.api.protect = true"));
    swarm.apply();
    assert_eq!(stored(&swarm), json!({"devswarm": {"autoArchive.mode": "dry-run"}}));
    swarm.assert_converged();
}

#[test]
fn a_flat_retention_key_is_not_enough_for_its_node_supervisor() {
    let rig = Rig::new();
    write(&settings(&rig), r#"{"devswarm": {"retention.days": 90}}"#);
    rig.manifest("retention.days = 90");
    rig.apply();
    rig.assert_converged();

    rig.run_anti_halls_timer();
    rig.hiveform(&["plan"]).says("retention.days is 30 where it is read nested, not 90");

    for days in [90, 60] {
        rig.manifest(&format!("{MANAGE}\nretention.days = {days}"));
        rig.apply();
        let both = json!({"retention.days": days, "retention": {"days": days}});
        assert_eq!(stored(&rig)["devswarm"], both);
        rig.assert_converged();
    }
}

#[test]
fn the_timer_leaves_archiving_to_a_live_anti_hall() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("[units]\nscheduler = 'launchd'\nsupervisor.unattended = ['archive']");
    swarm.apply();
    swarm.finish_api();
    swarm.run_anti_halls_timer();
    swarm.hiveform(&["supervise"]).exits(0);
    assert_eq!(swarm.app.get("api", "isActive"), ["1"]);

    write(&settings(&swarm), r#"{"devswarm": {"autoArchive.mode": "off"}}"#);
    swarm.hiveform(&["supervise"]).exits(0);
    assert_eq!(swarm.app.get("api", "isActive"), ["0"]);
}

#[test]
fn settings_that_cannot_be_read_are_a_finding_and_are_kept() {
    let rig = Rig::new();
    write(&settings(&rig), "{\"devswarm\": ");
    rig.manifest(&format!("{MANAGE}\ngates.required = ['done']"));
    rig.hiveform(&["apply", "--confirm"]).exits(2).says("settings.json");
    assert_eq!(rig.outline(), ["config.anti_hall unknown unreadable"]);
    assert_eq!(read(&settings(&rig)), "{\"devswarm\": ");
}

#[test]
fn the_timer_leaves_pruning_to_a_live_anti_hall() {
    let swarm = Swarm::with_api("2.5.7");
    let mesh = swarm.mesh();
    let id = swarm.id("api");
    let units = "[units]\nscheduler = 'launchd'\nsupervisor.unattended = ['retention']";
    swarm.declare(&format!("[retention]\nkeep_per_partition = 0\n{units}"));
    swarm.apply();
    mesh.send("someone", &id, "old");
    mesh.read_all(&id);
    swarm.run_anti_halls_timer();
    swarm.hiveform(&["supervise"]).exits(0);
    assert_eq!(mesh.bodies(&id), ["old"]);

    write(&settings(&swarm), r#"{"devswarm": {"retention": {"days": 0}}}"#);
    swarm.hiveform(&["supervise"]).exits(0);
    assert_eq!(mesh.bodies(&id), [""]);
}
