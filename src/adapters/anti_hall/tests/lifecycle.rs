use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{env, thread};

use super::*;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::anti_hall::writer;
use crate::sys::process::Process;

#[test]
fn registering_again_keeps_what_the_agent_wrote() {
    let (rig, writer) = Rig::with(&["a"]);
    let path = rig.store.layout.descriptors().file(&id("a"));
    let mut descriptor: Value = read_json(&path).unwrap().unwrap();
    assert_eq!(descriptor["sessionId"], "unclaimed:a");
    descriptor["sessionId"] = json!("real");
    descriptor["escalateCommand"] = json!(["ring"]);
    put(&path, &descriptor);
    rig.put("cursors/a.cursor", 7);

    writer.register(&id("a"), &rig.home.join("a")).unwrap();
    assert_eq!(read_json(&path).unwrap(), Some(descriptor));
    assert_eq!(read_json(&rig.store.layout.inbox_cursor(&id("a"))).unwrap(), Some(7));
    let moved = writer.register(&id("a"), &rig.home.join("b")).unwrap_err();
    assert!(moved.to_string().contains("already the id of"), "{moved}");
}

#[test]
fn mail_is_private() {
    let (rig, writer) = Rig::with(&["a"]);
    writer.refresh_summary().unwrap();
    let layout = &rig.store.layout;
    let wal = layout.database().with_extension("db-wal");
    for path in [layout.database(), wal, layout.inbox(&id("a")), layout.summary()] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn an_archive_spares_unread_mail_and_a_restore_brings_it_back() {
    let (rig, writer) = Rig::with(&["a", "b"]);
    let send = |body: &str| writer.send_direct(&id("b"), &id("a"), Urgency::Normal, body);
    writer.set_gates(&id("a"), &[GateName::done()], &[], None, None).unwrap();
    send("hello").unwrap();
    assert!(send(&"x".repeat((1 << 20) + 1)).unwrap_err().to_string().contains("limit"));
    let before = members::members(&rig.store).unwrap();

    let refusal = writer.archive(&id("a"), UnreadMail::Refuse).unwrap_err();
    assert_eq!(refusal.to_string(), "a has unread mail (1)");
    assert!(!rig.store.layout.markers().0.exists());
    for _ in 0..2 {
        writer.archive(&id("a"), UnreadMail::Keep).unwrap();
        assert_eq!(rig.roster(), "(a) b");
    }
    assert!(send("too late").unwrap_err().to_string().contains("not an open workspace"));
    for _ in 0..2 {
        writer.restore(&id("a")).unwrap();
        assert_eq!(members::members(&rig.store,).unwrap(), before);
    }
    assert_eq!(rig.activity("a").unread_to, 1);
}

#[test]
fn a_row_or_a_descriptor_alone_can_be_archived_and_registered_again() {
    let (rig, writer) = Rig::with(&["a", "b"]);
    crate::sys::remove::file(&rig.store.layout.descriptors().file(&id("a"))).unwrap();
    rig.sql("DELETE FROM registry WHERE id = 'b'");
    assert_eq!(rig.roster(), "a b");
    for name in ["a", "b"] {
        writer.archive(&id(name), UnreadMail::Refuse).unwrap();
    }
    assert_eq!(rig.roster(), "(a) (b)");
    writer.register(&id("b"), &rig.home.join("b")).unwrap();
    assert_eq!(rig.roster(), "(a) b");
}

/// Runs itself as the process that is killed.
#[test]
#[cfg_attr(not(debug_assertions), ignore = "only a debug build has crash points")]
fn an_interrupted_archive_or_restore_reads_as_not_done_and_can_be_finished() {
    let act = |store: &Store, step: &str| {
        let writer = writer::writer(store, Vec::new()).unwrap();
        match step.starts_with("archive") {
            true => writer.archive(&id("a"), UnreadMail::Refuse).unwrap(),
            false => writer.restore(&id("a")).unwrap(),
        }
    };
    if let Ok(step) = env::var("HIVEFORM_CRASH_AT") {
        return act(&store_at(&env::current_dir().unwrap(), "shop-1"), &step);
    }
    let archive_steps = ["marker", "intent", "registry", "summary", "descriptor"];
    let archives = archive_steps.map(|step| (format!("archive:{step}"), "a", "(a)"));
    for (step, before, after) in
        archives.into_iter().chain([("restore:registry".into(), "(a)", "a")])
    {
        let (rig, writer) = Rig::with(&["a"]);
        if before == "(a)" {
            writer.archive(&id("a"), UnreadMail::Refuse).unwrap();
        }
        let victim = Process::new(env::current_exe().unwrap(), &rig.home)
            .args(["--exact", thread::current().name().unwrap()])
            .env("HIVEFORM_CRASH_AT", &step);
        assert_eq!(victim.output().unwrap().status.code(), None, "{step} was not reached");
        assert_eq!(rig.roster(), before, "{step}");
        act(&rig.store, &step);
        assert_eq!(rig.roster(), after, "{step}");
        assert!(list(&rig.store.layout.intents().0).unwrap().is_empty(), "{step}");
    }
}

#[test]
fn mail_sent_while_an_archive_waits_for_the_lock_stops_it() {
    let (rig, writer) = Rig::with(&["a"]);
    let lock = writer.lock(&id("a")).unwrap();
    let archiver = rig.writer();
    let archive = thread::spawn(move || archiver.archive(&id("a"), UnreadMail::Refuse));
    thread::sleep(Duration::from_millis(50));
    rig.sql("INSERT INTO messages (workspace_id, ts) VALUES ('a', 1)");
    drop(lock);
    assert_eq!(archive.join().unwrap().unwrap_err().to_string(), "a has unread mail (1)");
}

#[test]
fn many_writers_create_one_store_and_lose_nothing() {
    let rig = Rig::new();
    let work = |name: String| {
        let writer = rig.writer();
        writer.register(&id("hub"), &rig.home.join("hub")).unwrap();
        let send = |n: u8| {
            let seq = writer.send_direct(&id(&name), &id("hub"), Urgency::Low, &n.to_string());
            writer.refresh_summary().unwrap();
            seq.unwrap()
        };
        [0, 1, 2].map(send)
    };
    let mut seqs: Vec<i64> = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|n| scope.spawn(move || work(format!("w{n}")))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    seqs.sort();
    assert_eq!(seqs, (1..=24).collect::<Vec<_>>());
    let summary: Value = read_json(&rig.store.layout.summary()).unwrap().unwrap();
    assert_eq!(summary["workspaces"]["hub"]["unread"], 24);
}
