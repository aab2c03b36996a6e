//! The conditions of being finished.

use std::process::Command;

use jiff::Timestamp;
use serde_json::json;

use super::{ARCHIVE, Shop};
use crate::rig::{turn_event, write};

#[test]
pub fn a_finished_workspace_is_archived_and_keeps_its_files() {
    let shop = Shop::new();
    shop.work();
    shop.squash("api");
    shop.assert_converged();
    shop.done();
    shop.apply().says("finished: merged by squash");
    assert!(!shop.is_open() && shop.api.join("api.txt").exists());
    shop.assert_converged();
}

#[test]
pub fn a_gate_holds_only_at_its_commit_unless_it_names_none() {
    let shop = Shop::new();
    shop.declare("gates = ['done', 'reviewed']");
    shop.apply();
    shop.set_gates("api", &["reviewed"]);
    shop.finish();
    shop.plans(&["workspace.api waiting gate"]);
    shop.plan_says("and HEAD is now");
    shop.mesh().set_gate(&shop.id("api"), "reviewed", None);
    shop.plans(&[ARCHIVE]);
}

#[test]
pub fn unread_mail_either_way_holds_it_open_while_someone_can_read_it() {
    let shop = Shop::new();
    shop.declare("[workspaces.ui]");
    shop.apply();
    shop.finish();
    let mesh = shop.mesh();
    let api = shop.id("api");
    let ui = shop.id("ui");
    mesh.send(&ui, &api, "one more thing");
    shop.plan_says("1 unread message to it");
    mesh.read_all(&api);
    mesh.send(&api, &ui, "over to you");
    shop.plans(&["workspace.api waiting unread"]);

    mesh.archive(&ui, 0);
    mesh.send(&api, "long-gone", "anyone there?");
    assert!(shop.outline().contains(&ARCHIVE.into()));
}

#[test]
pub fn each_sign_of_life_restarts_the_idle_time() {
    let shop = Shop::with("gates.required = ['done']");
    shop.finish();
    shop.plan_says("it was created");
    shop.backdate("UPDATE ledger SET record = json_set(record, '$.life.created_at', json(?))");
    shop.plans(&[ARCHIVE]);

    let mesh = shop.mesh();
    let id = shop.id("api");
    let minutes_ago = |n: i64| Timestamp::now() - jiff::SignedDuration::from_mins(n);
    mesh.send_at("someone", &id, "thanks", minutes_ago(20));
    mesh.read_all(&id);
    shop.plan_says("its last message came");
    let beat = format!(r#"{{"ts": {}}}"#, minutes_ago(10).as_millisecond());
    write(&mesh.folder.join(format!("heartbeats/{id}.json")), &beat);
    shop.plan_says("its last heartbeat was");
    let folder = shop.api.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    write(&shop.home.join(format!(".claude/projects/{folder}/session.jsonl")), "{}\n");
    shop.plan_says("its agent last wrote");
    shop.plans(&["workspace.api waiting not_idle"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_in_use_holds_it_open() {
    let shop = Shop::new();
    shop.finish();
    let mut shell = shop.command("sh", &shop.api);
    let plan = shop.run_at_terminal(shell.args(["-c", "hiveform plan; true"]));
    plan.says("a terminal in it was last used").says("No changes");
    shop.plans(&[ARCHIVE]);
}

#[test]
fn explain_gives_each_condition_its_evidence() {
    let shop = Shop::with("archive.idle = '0s'");
    shop.finish();
    write(&shop.api.join("notes.txt"), "later\n");
    shop.mesh().send("someone", &shop.id("api"), "hello");
    let explained = shop.hiveform(&["explain", "api"]).to_string().replace(&shop.id("api"), "[id]");
    insta::with_settings!({ filters => vec![(r"\b\d+s ago", "[a moment] ago")] }, {
        insta::assert_snapshot!(explained);
    });
}

#[test]
fn a_mere_tick_is_no_work() {
    let shop = Shop::with("gates.required = ['done']");
    shop.finish();
    shop.backdate("UPDATE ledger SET record = json_set(record, '$.life.created_at', json(?))");
    let in_api = |mut command: Command| shop.run(command.current_dir(&shop.api)).exits(0);
    let mut event = turn_event(&shop.api, "UserPromptSubmit");
    event["prompt"] = "Run `hiveform inbox tick --child --quiet`".into();
    for _ in 0..2 {
        in_api(shop.hook_command(&event));
        in_api(shop.hiveform_command(&["inbox", "tick", "--child"]));
    }
    let turn = |minutes_ago: i64, prompt: &str, command: &str| {
        let at = Timestamp::now() - jiff::SignedDuration::from_mins(minutes_ago);
        let call = json!([{"type": "tool_use", "name": "Bash", "input": {"command": command}}]);
        [("user", json!(prompt)), ("assistant", call), ("user", json!([{"type": "tool_result"}]))]
            .map(|(kind, it)| json!({"type": kind, "timestamp": at, "message": {"content": it}}))
            .map(|entry| format!("{entry}\n"))
            .concat()
    };
    let folder = shop.api.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let transcript = shop.home.join(format!(".claude/projects/{folder}/session.jsonl"));
    let tick = "hiveform inbox tick --child --quiet";
    let work = "cargo test";
    for turns in [
        [turn(20, "Fix it", work), turn(0, tick, tick)],
        [turn(40, tick, tick), turn(0, tick, work)],
        [turn(40, tick, tick), turn(0, "Any mail?", tick)],
    ] {
        write(&transcript, &turns.concat());
        shop.plan_says("its agent last wrote");
    }
    write(
        &transcript,
        &[turn(40, "Fix it", work), turn(20, tick, tick), turn(0, tick, tick)].concat(),
    );
    shop.plans(&[ARCHIVE]);

    in_api(shop.hiveform_command(&["heartbeat"]));
    in_api(shop.hiveform_command(&["inbox", "tick"]));
    shop.plan_says("its last heartbeat was");
}
