//! Reading and acknowledging.

use super::*;

fn with_mail(bodies: &[&str]) -> Swarm {
    let swarm = Swarm::of(&["api", "ui"]);
    for body in bodies {
        swarm.ok("ui", &format!("send --to api --message {body}"));
    }
    swarm
}

#[test]
fn reading_moves_nothing_and_a_receipt_covers_exactly_its_read() {
    let swarm = with_mail(&["one", "two", "three"]);
    swarm.rig.assert_writes_nothing(|| {
        assert_eq!(swarm.ok("ui", "inbox count api")["unreadTotal"], 3);
        assert_eq!(swarm.ok("api", "inbox read")["meshMessages"][2]["body"], "three");
        assert_eq!(texts(&swarm.ok("ui", "--limit 1 inbox peek-primary api")), ["one"]);
    });
    let taken = swarm.ok("api", "inbox read-primary api --limit 2");
    has(&taken, json!({"count": 2, "acked": false, "truncatedCount": 1, "unreadCount": 3}));
    has(
        &taken["messages"][1],
        json!({
            "index": 2, "seq": 2, "storeSeq": 2, "from": "ui", "sender": "ui", "text": "two",
            "body": "two", "kind": "direct", "bodyLength": 3, "needsReply": false,
        }),
    );
    swarm.ok("ui", "send --to api --message late");
    assert_eq!(swarm.unread("api"), 4);
    has(&swarm.ack("api", &taken), json!({"acked": true, "alreadyAcked": false, "messages": 2}));
    assert_eq!(swarm.summary()["workspaces"]["api"]["unread"], 2);
    assert_eq!(swarm.drain("api"), ["three", "late"]);
    assert_eq!(swarm.ack("api", &taken)["alreadyAcked"], true);
    assert_eq!((swarm.unread("api"), read(&swarm.file("cursors/api.json"))), (0, "4".into()));
}

#[test]
fn a_refused_ack_moves_nothing() {
    let swarm = with_mail(&["one"]);
    let name = swarm.ok("api", "inbox read-primary")["readReceiptId"].as_str().unwrap().to_owned();
    let ack = format!("inbox ack-primary api --receipt {name}");
    for line in [&ack, "inbox read-primary api", "inbox ack api", "inbox messages api --ack"] {
        assert_eq!(swarm.refused("ui", line, "ownership-mismatch")["callerIdentity"], "ui");
    }
    swarm.add_worktree("stranger");
    swarm.refused("stranger", "inbox ack api", "caller-not-registered");
    for (line, reason) in [
        ("inbox ack-primary", "missing-receipt"),
        ("inbox ack-primary --receipt ../../workspaces/api", "unknown-receipt"),
        ("inbox read-primary --tail 1", "window-flags-unsupported-on-acking-verb"),
        ("inbox messages --ack --since 1", "window-flags-unsupported-on-acking-verb"),
        ("inbox count nobody", "unregistered-workspace"),
    ] {
        swarm.refused("api", line, reason);
    }
    assert_eq!(swarm.session("api", "s").run(&ack)["reason"], "receipt-owner-mismatch");
    let path = swarm.file(&format!("read-receipts/api/{name}.json"));
    let mut receipt: Value = serde_json::from_str(&read(&path)).unwrap();
    receipt["createdAt"] = (receipt["createdAt"].as_i64().unwrap() - 25 * 3_600_000).into();
    write(&path, &receipt.to_string());
    swarm.refused("api", &ack, "receipt-expired");

    let week_old = swarm.file("read-receipts/api/rloyw3v28000000000000.json");
    write(&week_old, "{}");
    swarm.ack("ui", &swarm.ok("ui", "inbox read-primary api --ack-as-owner"));
    assert!(swarm.unread("api") == 0 && path.exists() && !week_old.exists());
}

#[test]
fn nothing_is_marked_read_that_was_not_printed() {
    let swarm = with_mail(&["'one\n\u{1b}[2J'"]);
    swarm.ok("ui", "send --broadcast --message news");
    for args in [&["inbox", "read-primary", "--ack-after-print"][..], &["mesh", "read"]] {
        let (_, unheard) = std::io::pipe().map(|(reader, writer)| (drop(reader), writer)).unwrap();
        unheard.try_clone().map(wait_until_broken).unwrap();
        let mut command = swarm.rig.hiveform_command(args);
        swarm.rig.run(command.current_dir(swarm.folder("api")).stdout(unheard)).exits(2);
    }
    has(&swarm.summary()["workspaces"]["api"], json!({"unread": 1, "broadcastUnread": 1}));
    let text = swarm.run("api", "inbox read-primary --ack-after-print --format text").exits(0);
    text.says("\n  one\n  \\u{1b}[2J\n\n1 unread message\n");
    assert_eq!(swarm.summary()["workspaces"]["api"]["unread"], 0);
}

/// Another test's child may hold the reading end until it has started its program.
fn wait_until_broken(mut pipe: std::io::PipeWriter) {
    crate::rig::wait_until("the pipe breaks", || std::io::Write::write(&mut pipe, b" ").is_err());
}

#[test]
fn history_has_windows_and_can_include_broadcasts() {
    let swarm = with_mail(&["one", "two", "three"]);
    swarm.drain("api");
    swarm.ok("ui", "send --broadcast --message news");
    swarm
        .rig
        .mesh()
        .db
        .execute_batch("UPDATE messages SET ts = 5, body = NULL WHERE id = 1")
        .unwrap();
    for (flags, expected) in [
        ("", &["", "two", "three"][..]),
        ("--unread", &[]),
        ("--tail 2 --limit 1", &["two"]),
        ("--since 2", &["three"]),
        ("--since 2020-01-01", &["two", "three"]),
        ("--since 1h --tail 1 --with-broadcasts", &["three", "news"]),
    ] {
        assert_eq!(
            texts(&swarm.ok("api", &format!("inbox messages {flags}"))),
            expected,
            "{flags}"
        );
    }
}

#[test]
fn broadcasts_are_seen_once_and_heartbeats_never() {
    let swarm = with_mail(&[]);
    for line in [
        "send --broadcast --message one",
        "send --broadcast --message two",
        "heartbeat --summary busy",
    ] {
        swarm.ok("ui", line);
    }
    swarm.rig.assert_writes_nothing(|| {
        assert_eq!(texts(&swarm.ok("api", "mesh read --peek --last 1")), ["two"]);
        assert_eq!(texts(&swarm.ok("api", "mesh read --seq 1")), ["two"]);
    });
    for (flags, reason) in [
        ("--last 1", "filter-requires-peek"),
        ("--seq -1", "bad-seq"),
        ("--peek --last x", "bad-last"),
        ("--peek --since soon", "bad-since"),
    ] {
        swarm.refused("api", &format!("mesh read {flags}"), reason);
    }
    let seen = swarm.ok("api", "mesh read");
    has(&seen, json!({"action": "mesh-read", "acked": true, "newCursor": 3, "count": 2}));
    has(&seen["broadcasts"][0], json!({"from": "ui", "message": "one", "seq": 1}));
    assert_eq!(swarm.ok("api", "roster --ack")["count"], 0);
    assert_eq!(swarm.summary()["workspaces"]["api"]["broadcastUnread"], 0);
    assert_eq!(texts(&swarm.ok("api", "mesh history")), ["one", "two"]);
}

#[test]
fn a_tick_stamps_its_marker_and_reports_the_watcher() {
    let swarm = with_mail(&["one"]);
    let tick = || swarm.run("api", "inbox tick api --child --quiet").exits(0).stdout;
    swarm.ok("api", "heartbeat --phase building");
    assert_eq!(tick(), "tick api: unread 1, known true, meshGap false, watcherArmed false\n");
    assert!(read(&swarm.file("wake-tick/api.json")).contains(r#""unreadTotal":1"#));
    assert!(read(&swarm.file("heartbeats/api.json")).contains("building"));
    let now = jiff::Timestamp::now().as_millisecond();
    for (pid, ts, armed) in [
        (std::process::id(), now, true),
        (std::process::id(), 1, false),
        (i32::MAX as u32, now, false),
    ] {
        write(&swarm.file("locks/wake-watch-api.lock"), &json!({"pid": pid, "ts": ts}).to_string());
        assert!(tick().ends_with(&format!("watcherArmed {armed}\n")));
    }
    has(&swarm.ok("ui", "inbox tick api --child"), json!({"idMismatch": true, "unread": 1}));
    assert_eq!(Swarm::of(&[]).ok("shop", "inbox tick")["watcherArmed"], "idle-skip");
}

#[test]
fn an_archived_workspaces_mail_can_still_be_read() {
    let swarm = with_mail(&[]);
    let asked = swarm.ok("shop", "archive-request api --reason merged");
    has(&asked, json!({"childId": "api", "posted": true, "reason": "merged"}));
    has(
        &swarm.summary()["workspaces"]["api"],
        json!({"archive_requested": true, "urgencyMax": "high"}),
    );
    assert_eq!(swarm.ok("shop", "archive-ignore api")["ignored"], true);
    assert!(swarm.file("archive-ignore/api.json").exists());
    assert_eq!(swarm.ok("shop", "archive-unignore api")["removed"], true);
    swarm.rig.manifest("workspaces.api.state = 'archived'");
    swarm.rig.apply();
    assert_eq!(swarm.ok("api", "inbox tick")["watcherArmed"], "archived-skip");
    assert!(swarm.drain("api")[0].starts_with("[[ANTIHALL_ARCHIVE_REQUEST]] "));
    assert_eq!(swarm.unread("api"), 0);
}
