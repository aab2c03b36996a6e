//! What a release stored opens whole.

use std::fs;

use serde_json::{Value, json};

use crate::mesh::has;
use crate::rig::{Rig, read, turn_event};

const UNTRUSTED: &str = "hooks.codex waiting untrusted";

fn in_api(rig: &Rig, args: &[&str]) -> Value {
    rig.hiveform_in(&rig.worktree("feat/api"), args).exits(0).json()
}

/// What runs the supervisor and the hooks has changed since, and a unit's PATH grows with the
/// programs that this machine has.
fn outline_without_units(rig: &Rig) -> Vec<String> {
    rig.outline()
        .into_iter()
        .filter(|line| !["unit.supervisor:update", "hooks.claude:update"].contains(&&**line))
        .collect()
}

#[test]
fn the_saved_plan_applies_and_leaves_no_drift() {
    for rig in Rig::of_each_release() {
        let delete = "workspace.doomed:delete";
        let create = "workspace.feat/ui:create";
        let outline = outline_without_units(&rig);
        // Before 0.2.0, the policy lacked the base and the remote.
        assert!(["policy:update", "tasks:update"].contains(&&*outline[0]), "{outline:?}");
        assert_eq!(outline[1..], [delete, create, UNTRUSTED]);
        let apply = ["apply", "plan.json", "--confirm", "--confirm-ids", "workspace.doomed"];
        rig.hiveform_at_terminal(&apply).says("Apply 9: 3 done");
        assert_eq!(outline_without_units(&rig), [UNTRUSTED]);
    }
}

#[test]
fn the_policy_and_its_mandate_still_match_their_manifest() {
    for rig in Rig::of_each_release() {
        let manifest = read(&rig.repo.join("hiveform.toml"));
        let (recorded, _) = manifest.split_once("doomed =").unwrap();
        fs::write(rig.repo.join("hiveform.toml"), format!("{recorded}doomed.state = 'archived'"))
            .unwrap();
        assert_eq!(outline_without_units(&rig), [UNTRUSTED]);
    }
}

#[test]
fn the_journal_lists_every_apply_and_takes_each_kind_of_step_back() {
    for rig in Rig::of_each_release() {
        let history = rig.hiveform(&["history"]).exits(0).says("feat/schema");
        assert_eq!(history.stdout.lines().count(), 8);
        let undo = |id| rig.hiveform(&["undo", id, "--confirm"]).exits(0);
        let text = |file: &str| read(&rig.home.join(file));

        undo("8").says("policy:update");
        undo("7").says("1 body");
        assert_eq!(rig.mesh().bodies(&rig.id("feat/api"))[0], "Old news");
        undo("6");
        assert_eq!(read(&rig.worktree("deleted").join(".env")), "TOKEN=edited\n");
        assert_eq!(rig.git(&rig.worktree("deleted"), &["status", "-sb"]), "## deleted");
        undo("5").says("+title   = API");
        undo("4").says("workspace.feat/schema:restore");
        rig.hiveform(&["undo", "1", "--confirm"]).says("unit.supervisor");
        assert_eq!(text(".claude/settings.json"), "{\n  \"model\": \"opus\"\n}\n");
        assert!(text(".anti-hall/settings.json").contains(r#""requiredGates": "done""#));
    }
}

#[test]
fn the_ledger_keeps_ports_prompts_and_results() {
    for rig in Rig::of_each_release() {
        rig.hiveform(&["start", "feat/api"]).exits(0).says("the café's API.\nKeep it small.");
        rig.hiveform(&["explain", "feat/api"]).exits(0).says("WEB_PORT");
        rig.hiveform(&["undo", "4", "--confirm"]).exits(0);
        rig.hiveform(&["explain", "feat/schema"]).exits(0).says("by ancestry");
        assert!(!rig.outline().iter().any(|line| line.starts_with("workspace.feat/schema:")));
    }
}

#[test]
fn the_drift_report_opens_and_its_items_keep_their_age() {
    for rig in Rig::of_each_release() {
        let last = rig.drift(&["--last"]);
        assert_eq!(rig.swept_items().len(), 3);
        rig.hiveform(&["drift", "--all"]).exits(2).says("workspace.doomed");
        rig.sweep();
        let doomed = |report: &Value| {
            let mut items = report["items"].as_array().unwrap().iter();
            items.find(|item| item["address"] == "workspace.doomed").unwrap()["since"].to_string()
        };
        assert!(doomed(&last).starts_with("\"2"));
        assert_eq!(doomed(&rig.drift(&["--last"])), doomed(&last));
    }
}

#[test]
fn mail_receipts_and_a_spilled_read_are_all_there() {
    for rig in Rig::of_each_release() {
        has(&in_api(&rig, &["inbox", "pull"]), json!({"imported": 1}));
        let unread = in_api(&rig, &["inbox", "read-primary"]);
        let bodies = unread["messages"].as_array().unwrap().iter().map(|it| it["body"].clone());
        assert_eq!(bodies.collect::<Value>(), json!(["SQLite.", "Pulled", "Spilled"]));
        rig.hiveform(&["roster"]).exits(0).says("Writing the routes").says("Freeze at noon");

        let count = || rig.hiveform(&["inbox", "count"]).exits(0).json();
        has(&count(), json!({"unread": 2, "total": 3}));
        let receipts =
            rig.mesh().folder.join("read-receipts").join(count()["id"].as_str().unwrap());
        let newest =
            fs::read_dir(receipts).unwrap().map(|file| file.unwrap().path()).max().unwrap();
        let receipt = newest.file_stem().unwrap().to_str().unwrap();
        rig.hiveform(&["inbox", "ack-primary", "--receipt", receipt]).exits(0);
        has(&count(), json!({"unread": 1}));
    }
}

#[test]
fn the_hook_remembers_the_stops_that_it_refused() {
    let refusals = |session: &str| {
        let rig = Rig::lived_in();
        let mut stop = turn_event(&rig.worktree("feat/api"), "Stop");
        stop["session_id"] = session.into();
        (0..9).filter(|_| rig.run(&mut rig.hook_command(&stop)).stdout.contains("block")).count()
    };
    assert_eq!(refusals("s1") + 1, refusals("another"));
}

#[test]
fn installed_units_are_recognised_and_go_with_their_lines() {
    for (fixture, place) in [
        (include_str!("../fixtures/0.1.0/cron.txt"), "crontab"),
        (include_str!("../fixtures/76e4369/cron.txt"), "crontab"),
        (include_str!("../fixtures/0.2.0/cron.txt"), "crontab"),
        (include_str!("../fixtures/0.2.0/launchd.txt"), "Library/LaunchAgents"),
        (include_str!("../fixtures/0.2.0/systemd.txt"), ".config/systemd/user"),
        (include_str!("../fixtures/0.3.0/cron.txt"), "crontab"),
        (include_str!("../fixtures/0.3.0/launchd.txt"), "Library/LaunchAgents"),
        (include_str!("../fixtures/0.3.0/systemd.txt"), ".config/systemd/user"),
        (include_str!("../fixtures/0.1.0/launchd.txt"), "Library/LaunchAgents"),
        (include_str!("../fixtures/76e4369/launchd.txt"), "Library/LaunchAgents"),
        (include_str!("../fixtures/0.1.0/systemd.txt"), ".config/systemd/user"),
        (include_str!("../fixtures/76e4369/systemd.txt"), ".config/systemd/user"),
    ] {
        let rig = Rig::from_fixture(fixture);
        rig.program("systemctl", "true");
        let mentions = || rig.run(rig.command("grep", &rig.home).args(["-r", "hiveform", place]));
        mentions().exits(0);
        assert!(!rig.outline().iter().any(|line| line.ends_with(":create")), "{place}");
        rig.manifest("");
        rig.apply().says("unit.backup:remove").says("unit.supervisor:remove");
        mentions().exits(1);
    }
}

/// The branch, the stage and the code of what needs a person, for each row of `status`.
fn stages(rig: &Rig) -> Value {
    let status = rig.hiveform(&["status", "--json"]).json();
    let rows = status["workspaces"].as_array().unwrap().iter();
    rows.map(|it| json!([it["branch"], it["stage"], it["needs_you"]["code"]])).collect()
}

#[test]
fn a_night_keeps_its_landings_setbacks_approvals_and_questions() {
    for night in
        [include_str!("../fixtures/0.2.0/night.txt"), include_str!("../fixtures/0.3.0/night.txt")]
    {
        let rig = Rig::from_fixture(night);
        rig.program("agent", "true");
        let expected = json!([
            ["red", "working", "restarts"],
            ["feat/api", "working", "question"],
            ["landed", "landed", null],
            ["approved", "landing", null],
        ]);
        assert_eq!(stages(&rig), expected);
        rig.hiveform(&["history"]).exits(0).says("approve").says("land");
        rig.hiveform(&["apply", "--confirm"]).says("workspace.approved:land  done");
    }
}

#[test]
fn tasks_keep_their_outcomes_holds_proposals_and_stacks() {
    let rig = Rig::from_fixture(include_str!("../fixtures/0.3.0/tasks.txt"));
    rig.program("agent", "true");
    let stages = stages(&rig);
    for row in [json!(["cheat", "review", "pinned"]), json!(["follow-up", "proposed", "proposed"])]
    {
        assert!(stages.as_array().unwrap().contains(&row), "{stages}");
    }
    let report = rig.hiveform(&["report", "--since", "36500d"]).exits(0);
    report.says("Wrote landed.").says("Reverted").says("Dropped");

    rig.hiveform(&["approve", "parent"]).exits(0);
    rig.hiveform(&["apply", "--confirm"]);

    let files = rig.git(&rig.repo, &["ls-tree", "--name-only", "main"]);
    assert_eq!(files, ".gitignore\ncheck.sh\nchild\nlanded\nparent");
}

#[test]
fn each_value_of_a_record_has_its_place_after_the_split() {
    let night = Rig::from_fixture(include_str!("../fixtures/0.2.0/night.txt"));
    for rig in [night, Rig::from_fixture(include_str!("../fixtures/0.2.0/project.txt"))] {
        let column = |name: &str| -> Vec<Value> {
            let db = rusqlite::Connection::open(rig.project_state().join("state.db")).unwrap();
            let mut query = db
                .prepare(&format!(
                    "SELECT {name} FROM ledger WHERE record NOT NULL ORDER BY branch"
                ))
                .unwrap();
            query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
        };
        let before = column("record");
        // This writes to the state, and changes no record.
        rig.hiveform(&["propose", "next", "-p", "More"]).exits(0);
        assert_eq!(before.len(), 4);
        for ((old, new), task) in before.iter().zip(column("record")).zip(column("task")) {
            assert_eq!(task["attempts"][0]["digest"], old["task"]);
            for (key, value) in old.as_object().unwrap().iter().filter(|(key, _)| *key != "task") {
                let parts = [&new, &new["identity"], &new["life"], &new["work"], &new["results"]];
                assert!(parts.iter().any(|part| part.get(key) == Some(value)), "{key} of {old}");
            }
        }
    }
}

#[test]
fn a_file_from_a_newer_release_is_refused_whatever_its_shape_and_kept() {
    for rig in Rig::of_each_release() {
        for (file, newer, command) in [
            ("policy.json", r#"{"format":2}"#, "roster"),
            ("hooks.json", r#"{"format":2}"#, "plan"),
            ("units.json", r#"{"format":2}"#, "plan"),
            ("drift.json", r#"{"report":{"format":2}}"#, "supervise"),
        ] {
            let path = rig.project_state().join(file);
            let own = read(&path);
            fs::write(&path, newer).unwrap();
            rig.hiveform(&[command]).says(&format!("{file} was written by a newer hiveform"));
            assert_eq!(read(&path), newer);
            fs::write(&path, own).unwrap();
        }
    }
}

#[test]
fn the_migration_is_no_side_effect_of_a_plan_and_survives_a_kill() {
    for step in ["state:migrating", "state:migrated"] {
        let rig = Rig::lived_in();
        let before = outline_without_units(&rig);
        rig.assert_writes_nothing(|| _ = rig.hiveform(&["plan"]).exits(0));

        rig.crash_at(step, &["apply", "--confirm"]);

        assert_eq!(outline_without_units(&rig), before, "{step}");
        rig.hiveform(&["undo", "8", "--confirm"]).exits(0).says("policy:update");
    }
}
