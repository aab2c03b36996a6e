//! The ingest daemon.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::Swarm;
use super::pull::STEPS;
use crate::mesh::has;
use crate::rig::{Run, Running, wait_until, write};

impl Swarm {
    fn ingest(&self) -> Running {
        self.spawn(&mut self.hiveform_command(&["ingest"]))
    }

    fn queue_for_primary(&self, text: &str) {
        self.app.enqueue("api", &self.repo, text);
    }

    fn primarys_mail(&self) -> Vec<String> {
        let mesh = self.mesh();
        let primary = mesh.registered().into_iter().find(|id| id.starts_with("primary-"));
        primary.map(|id| mesh.bodies(&id)).unwrap_or_default()
    }

    fn pulse(&self) -> Value {
        let file = self.file(&format!("heartbeats/ingest-{}.json", self.mesh().key));
        serde_json::from_str(&fs::read_to_string(file).unwrap_or_default()).unwrap_or_default()
    }

    fn ingest_lock(&self) -> PathBuf {
        self.file(&format!("locks/ingest-project-{}.lock", self.mesh().key))
    }

    fn sent(&self) -> Value {
        self.in_api(&["send", "--broadcast", "--message", "hello"], 0)
    }
}

#[track_caller]
fn stop(daemon: Running) -> Run {
    daemon.signal(Signal::TERM);
    daemon.wait().exits(0).says("stopped")
}

#[test]
fn it_takes_the_backlog_then_what_arrives_and_keeps_a_read_that_sigterm_cuts_short() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.queue_for_primary("before");
    swarm.app.play("long-poll");
    let daemon = swarm.ingest();
    wait_until("it monitors", || swarm.app.fault("monitoring").exists());
    assert_eq!(swarm.primarys_mail(), ["before"]);
    has(&swarm.sent(), json!({"daemonHealthy": true}));
    has(&swarm.hiveform(&["inbox", "pull"]).exits(2).json(), json!({"locked": false}));
    swarm.hiveform(&["reconcile"]).exits(0).says(r#""locked":true"#);

    swarm.app.play("hangs-after-printing");
    swarm.queue_for_primary("during");
    wait_until("it is printed", || swarm.app.fault("waiting").exists());
    stop(daemon);
    assert_eq!(swarm.primarys_mail(), ["before", "during"]);
    assert!(!swarm.ingest_lock().exists());
    has(&swarm.sent(), json!({"daemonWarning": "stopped"}));
}

#[test]
fn after_a_kill_at_any_step_it_replays_on_start() {
    let swarm = Swarm::with_api("2.5.3");
    for (done, step) in STEPS.into_iter().enumerate() {
        swarm.queue_for_primary(step);
        swarm.crash_at(&format!("queue:{step}"), &["ingest"]);
        let daemon = swarm.ingest();
        wait_until("a round has ended", || swarm.pulse()["lastMonitorOkMs"].is_i64());
        stop(daemon);
        assert_eq!(swarm.primarys_mail(), STEPS[..=done]);
    }
    swarm.hiveform(&["doctor"]).exits(2).says("the ingest daemon is stopped");
}

#[test]
fn it_waits_out_a_closed_app_and_finds_what_a_later_release_does_not_monitor() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.app.play("closed");
    swarm.queue_for_primary("meanwhile");
    let daemon = swarm.ingest();
    wait_until("it has failed twice", || {
        swarm.pulse()["consecutiveMonitorFailures"].as_u64() > Some(1)
    });
    swarm.app.mend("closed");
    wait_until("it has recovered", || swarm.pulse()["consecutiveMonitorFailures"] == 0);
    assert_eq!(stop(daemon).stderr.matches("DevSwarm is not running").count(), 1);
    assert_eq!(swarm.primarys_mail(), ["meanwhile"]);

    let mut pulse = swarm.pulse();
    (pulse["stopped"], pulse["consecutiveMonitorFailures"]) = (false.into(), 3.into());
    write(&swarm.file(&format!("heartbeats/ingest-{}.json", swarm.mesh().key)), &pulse.to_string());
    has(&swarm.sent(), json!({"daemonWarning": "failing"}));
}

#[test]
fn it_yields_to_a_live_consumer_under_any_name_of_the_lock() {
    let swarm = Swarm::with_api("2.5.3");
    let now = jiff::Timestamp::now().as_millisecond();
    let record = json!({"pid": std::process::id(), "ts": now, "token": "theirs"}).to_string();
    swarm.queue_for_primary("theirs, for now");
    for lock in [swarm.file("locks/ingest.lock"), swarm.ingest_lock()] {
        write(&lock, &record);
        let mut daemon = swarm.ingest();
        assert!(daemon.first_remark().contains("standing by"));
        stop(daemon);
        assert!(swarm.app.take_calls().is_empty() && swarm.pulse().is_null());
        fs::remove_file(lock).unwrap();
    }
    write(&swarm.ingest_lock(), &record);
    let mut daemon = swarm.ingest();
    daemon.first_remark();
    fs::remove_file(swarm.ingest_lock()).unwrap();
    wait_until("it has taken over", || swarm.primarys_mail() == ["theirs, for now"]);
    stop(daemon);
}
