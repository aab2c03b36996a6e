//! `inbox pull`, `inbox tick --child` and `reconcile`: no mail is lost, and none arrives twice.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::Swarm;
use crate::mesh::has;
use crate::rig::{read, wait_until, write};

pub const STEPS: [&str; 8] =
    ["opened", "read", "logged", "absorbed", "inbox", "stored", "delivered", "closed"];

impl Swarm {
    fn queue_for_api(&self, text: &str) {
        self.app.enqueue("main", &self.worktree("api"), text);
    }

    #[track_caller]
    fn pull(&self, code: i32) -> Value {
        self.in_api(&["inbox", "pull"], code)
    }

    fn wal(&self) -> PathBuf {
        self.file(&format!("wal/pull-{}.ndjson", self.id("api")))
    }

    /// The store, the inbox file, the count and the summary all agree.
    #[track_caller]
    fn api_has(&self, bodies: &[&str]) {
        let id = self.id("api");
        let mesh = self.mesh();
        assert_eq!(mesh.bodies(&id), bodies);
        let inbox = read(&self.file(&format!("inbox/{id}.ndjson")));
        let lines = inbox.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(lines.map(|mut line| line["message"].take()).collect::<Vec<_>>(), bodies);
        assert_eq!(self.in_api(&["inbox", "count"], 0)["unread"], bodies.len());
        let summary = read(&self.file(&format!("summaries/{}.json", mesh.key)));
        let summary: Value = serde_json::from_str(&summary).unwrap();
        assert_eq!(summary["workspaces"][&id]["unread"], bodies.len());
    }
}

fn batch(name: &str, text: &str, worktree: Option<PathBuf>) -> String {
    let raw = json!([{"message": text}]).to_string();
    json!({"t": "batch", "e": name, "ts": 1, "raw": raw, "worktree": worktree}).to_string()
}

#[test]
fn pulled_mail_is_stored_without_credentials() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.queue_for_api("clone https://me:hunter2@example.com/shop");
    swarm.pull(0);
    swarm.api_has(&["clone https://***@example.com/shop"]);
}

#[test]
fn a_pull_reads_only_when_mail_waits_and_only_the_ids_own_queue() {
    let swarm = Swarm::with_api("2.5.3");
    has(&swarm.pull(0), json!({"imported": 0, "nativeCount": 0, "locked": true}));
    assert_eq!(swarm.app.take_commands(), ["workspace message-count"]);

    swarm.queue_for_api("one");
    swarm.app.enqueue("api", &swarm.repo, "for the Primary");
    let id = swarm.id("api");
    let from_elsewhere = swarm.hiveform(&["inbox", "pull", &id]).exits(0).json();
    has(&from_elsewhere, json!({"action": "pull", "imported": 1, "nativeCount": 1, "lost": 0}));
    assert_eq!(swarm.app.take_calls()[1]["identity"]["DEVSWARM_BUILDER_ID"], *id);
    swarm.api_has(&["one"]);
    swarm.assert_writes_nothing(|| {
        has(
            &swarm.in_api(&["inbox", "pull", "typo"], 2),
            json!({"reason": "unregistered-workspace"}),
        )
    });
    assert_eq!(swarm.app.queued(), 1);
    swarm.in_api(&["inbox", "read-primary", "--ack-after-print"], 0);
    has(&swarm.in_api(&["inbox", "count"], 0), json!({"unread": 0, "total": 1}));
}

#[test]
fn a_kill_at_any_step_loses_nothing_and_repeats_nothing() {
    let swarm = Swarm::with_api("2.5.3");
    for (done, step) in STEPS.into_iter().enumerate() {
        swarm.queue_for_api(step);
        swarm.crash_at(&format!("queue:{step}"), &["inbox", "pull", &swarm.id("api")]);
        swarm.pull(0);
        swarm.api_has(&STEPS[..=done]);
    }
    has(&swarm.pull(0), json!({"imported": 0, "duplicate": 0}));
}

#[test]
fn doctor_shows_a_batch_that_a_kill_left_until_its_fix_is_run() {
    let swarm = Swarm::with_api("2.5.3");
    for step in ["read", "absorbed"] {
        swarm.queue_for_api(step);
        swarm.crash_at(&format!("queue:{step}"), &["inbox", "pull", &swarm.id("api")]);
        let mut checkup = Value::Null;
        swarm.assert_writes_nothing(|| checkup = swarm.hiveform(&["doctor", "--json"]).json());
        let remark = &checkup["checks"]["queue"]["remarks"][0];
        assert_eq!(remark["code"], "pending_batches");
        let fix: Vec<_> = remark["fix"].as_str().unwrap().split(' ').skip(1).collect();
        swarm.hiveform(&fix).exits(0);
        swarm.hiveform(&["doctor"]).says("no pending batches");
    }
}

#[test]
fn a_read_that_outlives_a_killed_pull_is_waited_for_and_kept() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.queue_for_api("in flight");
    swarm.app.play("slow-to-print");
    let pulling = swarm.spawn(&mut swarm.hiveform_command(&["inbox", "pull", &swarm.id("api")]));
    wait_until("the queue has let go of it", || swarm.app.fault("waiting").exists());
    has(&swarm.pull(2), json!({"locked": false}));
    pulling.signal(Signal::KILL);
    pulling.wait();
    has(&swarm.pull(2), json!({"walBlocked": true}));
    swarm.app.mend("slow-to-print");
    wait_until("it is pulled", || {
        swarm.hiveform_in(&swarm.worktree("api"), &["inbox", "pull"]).code == Some(0)
    });
    swarm.api_has(&["in flight"]);
}

#[test]
fn nothing_is_read_unless_the_log_and_the_spill_can_be_written() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.queue_for_api("patient");
    for obstacle in ["wal", "wal-spill"].map(|name| swarm.file(name)) {
        write(&obstacle, "not a folder");
        has(&swarm.pull(2), json!({"walBlocked": true}));
        let tick = swarm.in_api(&["inbox", "tick", "--child"], 0);
        has(&tick, json!({"known": false, "walBlocked": true}));
        assert_eq!(swarm.app.queued(), 1);
        fs::remove_file(obstacle).unwrap();
    }
    has(&swarm.in_api(&["inbox", "tick", "--child"], 0), json!({"known": true, "unread": 1}));
}

#[test]
fn a_batch_that_cannot_be_stored_holds_up_the_next_read() {
    let swarm = Swarm::with_api("2.5.3");
    let refuse = "CREATE TRIGGER no BEFORE INSERT ON messages BEGIN SELECT raise(FAIL, 'no'); END";
    swarm.mesh().db.execute_batch(refuse).unwrap();
    for text in ["one", "two"] {
        swarm.queue_for_api(text);
        has(&swarm.pull(2), json!({"walBlocked": true, "imported": 0}));
    }
    assert_eq!(swarm.app.queued(), 1);
    swarm.mesh().db.execute_batch("DROP TRIGGER no").unwrap();
    has(&swarm.pull(0), json!({"imported": 2}));
    swarm.api_has(&["one", "two"]);
}

#[test]
fn part_of_the_job_is_never_reported_as_all_of_it() {
    let swarm = Swarm::with_api("2.5.3");
    for (fault, expected) in [
        ("late-failure", json!({"imported": 1})),
        ("overcounts", json!({"imported": 1, "lost": 1})),
        ("garbles", json!({"imported": 0, "lost": 1, "rejected": 1})),
        ("closed", json!({"nativeCount": null, "hint": "start DevSwarm, and try again"})),
    ] {
        swarm.queue_for_api(fault);
        swarm.app.play(fault);
        has(&swarm.pull(2), expected);
        swarm.app.mend(fault);
    }
    swarm.pull(0);
    swarm.api_has(&["late-failure", "overcounts", "closed"]);
    let log = read(&swarm.wal());
    assert!(log.contains("garbles") && log.contains(r#""t":"quarantine""#), "{log}");
}

#[test]
fn an_app_whose_reads_consume_nothing_grows_neither_the_mailbox_nor_the_log() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.queue_for_api("one");
    swarm.pull(0);
    let log = read(&swarm.wal());
    has(&swarm.pull(0), json!({"imported": 0, "duplicate": 1, "lost": 0}));
    assert_eq!(read(&swarm.wal()), log);
    swarm.queue_for_api("two");
    has(&swarm.pull(0), json!({"imported": 1, "duplicate": 1}));
    swarm.api_has(&["one", "two"]);
}

#[test]
fn what_anti_hall_or_an_earlier_id_left_is_replayed() {
    let swarm = Swarm::with_api("2.5.3");
    let name = format!("pull-{}", swarm.id("api"));
    let own = Some(swarm.worktree("api"));
    write(&swarm.file(&format!("wal/adopted/{name}/old.1.2.ndjson")), &batch("a", "adopted", None));
    write(&swarm.file("wal/pull-earlier.ndjson"), &batch("b", "stranded", own));
    let others = batch("c", "another's", Some(swarm.root.clone()));
    write(&swarm.file("wal/pull-other.ndjson"), &others);
    write(&swarm.wal(), &(batch("d", "pending", None) + "\n{\"t\":\"do"));
    write(&swarm.file(&format!("wal-spill/{name}/e.json")), &batch("e", "spilt", None));
    has(&swarm.pull(0), json!({"imported": 4}));
    has(&swarm.pull(0), json!({"imported": 0, "duplicate": 0}));
    swarm.api_has(&["adopted", "stranded", "pending", "spilt"]);
    assert_eq!(read(&swarm.file("wal/pull-other.ndjson")), others);
}

#[test]
fn a_full_log_is_moved_aside_whole() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.queue_for_api(&"x".repeat(1 << 20));
    swarm.pull(0);
    let full = read(&swarm.wal());
    swarm.queue_for_api("next");
    swarm.pull(0);
    let archived = fs::read_dir(swarm.file("wal/archive")).unwrap().next().unwrap().unwrap();
    assert!(read(&archived.path()) == full && read(&swarm.wal()).lines().count() == 2);
}

#[test]
fn a_first_tick_registers_the_child_and_an_archived_one_stays_archived() {
    let swarm = Swarm::new("2.5.3");
    let id = swarm.create_in_app(&swarm.app, "api");
    let tick = || {
        let mut tick = swarm.hiveform_command(&["inbox", "tick", &id, "--child"]);
        swarm
            .run(tick.current_dir(swarm.worktree("api")).env("DEVSWARM_BUILDER_ID", &id))
            .exits(0)
            .json()
    };
    swarm.queue_for_api("hello");
    has(&tick(), json!({"id": id, "unread": 1, "known": true}));
    swarm.hiveform(&["archive", "api"]).exits(0);
    swarm.queue_for_api("late");
    has(&tick(), json!({"watcherArmed": "archived-skip"}));
    assert_eq!((swarm.mesh().registered().len(), swarm.app.queued()), (0, 1));
}

#[test]
fn reconcile_pulls_for_everyone_and_names_each_failure() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.hiveform(&["register-primary"]).exits(0);
    swarm.queue_for_api("down");
    swarm.app.enqueue("api", &swarm.repo, "up");
    has(&swarm.hiveform(&["reconcile"]).exits(0).json(), json!({"count": 2, "imported": 2}));
    let mail = swarm.hiveform(&["inbox", "peek-primary"]).exits(0).json();
    has(&mail["messages"][0], json!({"text": "up", "from": swarm.id("api")}));

    swarm.app.play("closed");
    let failed = swarm.hiveform(&["reconcile"]).exits(2).json();
    assert!(failed["results"][0]["error"].as_str().unwrap().contains("not running"), "{failed}");
}
