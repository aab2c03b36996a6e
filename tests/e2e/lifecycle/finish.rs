//! The conditions of being finished.

use jiff::Timestamp;

use super::{ARCHIVE, Shop};
use crate::rig::write;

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
    let (mesh, api, ui) = (shop.mesh(), shop.id("api"), shop.id("ui"));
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
    shop.backdate("UPDATE ledger SET record = json_set(record, '$.created_at', json(?))");
    shop.plans(&[ARCHIVE]);

    let (mesh, id) = (shop.mesh(), shop.id("api"));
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
    insta::with_settings!({ filters => vec![(r"created .* ago", "created [a moment] ago")] }, {
        insta::assert_snapshot!(explained);
    });
}
