//! Sending, and who the sender is.

use super::*;

#[test]
fn mail_reaches_ids_mesh_ids_the_primary_and_everyone() {
    let swarm = Swarm::of(&["api", "ui"]);
    let sent = swarm.ok("api", "send --to ui --message 'café' --urgency low --urgency high");
    has(
        &sent,
        json!({
            "action": "send", "from": "api", "identity": {"id": "api", "kind": "child"}, "to": "ui",
            "toId": "ui", "type": "direct", "urgency": "high", "sent": true, "seq": 1, "bytes": 5,
            "needsReply": false, "verified": true,
        }),
    );
    // Nobody has registered the Primary.
    let asked = swarm.ok("api", "--question send --to-primary --message --which?");
    let primary = asked["toId"].as_str().unwrap();
    let summary = swarm.summary();
    assert_eq!(summary["workspaces"][primary]["pendingQuestions"][0]["from"], "api");
    assert_eq!(summary["workspaces"]["ui"]["urgencyMax"], "high");

    let address = &swarm.column("SELECT sender FROM messages WHERE needs_reply")[0];
    assert!(address.starts_with("primary-"));
    let reply = swarm.ok("shop", &format!("send --to {address} --answers --message this"));
    has(&reply, json!({"from": primary, "to": address, "toId": "api", "answers": true}));
    let all = swarm.ok("ui", "send --broadcast --message news");
    has(&all, json!({"to": null, "toId": null, "type": "broadcast", "seq": 4}));
}

#[test]
fn several_recipients_are_all_tried() {
    let swarm = Swarm::of(&["api", "ui"]);
    let partly = swarm.run("shop", "send --to api,nobody --to ui,api --message hi").exits(2).json();
    has(&partly, json!({"ok": false, "type": "multi", "sent": 2, "failed": 1}));
    has(&partly["recipients"][1], json!({"to": "nobody", "reason": "unregistered-recipient"}));
    assert_eq!(
        swarm.run("shop", "send --to ui,nobody --message yo --quiet").exits(2).stdout,
        "sent seq 3 -> ui, 2 bytes, ok\nok:false -> nobody: unregistered-recipient\n"
    );
    let lost = swarm.run("shop", "send --to nobody --message yo --quiet").exits(2);
    assert_eq!(lost.stdout, "ok:false unregistered-recipient\n");
    assert_eq!(swarm.ok("api", "send --to ui --cc-primary --message cc")["sent"], 2);
}

#[test]
fn a_body_comes_from_a_file_or_stdin_as_it_is() {
    let swarm = Swarm::of(&["api"]);
    let text = "`rm` $(x) '; --\r\n\u{1b}[2J\n";
    let file = swarm.rig.repo.join("note");
    write(&file, &format!("\u{feff}{text}"));
    swarm.ok("shop", "send --to api --message-file note");
    let mut piped = swarm.rig.hiveform_command(&["send", "--broadcast", "--message-stdin"]);
    swarm.rig.run(piped.stdin(fs::File::open(&file).unwrap())).exits(0);
    assert_eq!(swarm.column("SELECT body FROM messages"), [text, text]);
    write(&file, &"x".repeat((1 << 20) + 1));
    let large = swarm.refused("shop", "send --to api --message-file note", "bad-message");
    assert!(large["error"].as_str().unwrap().contains("1.0 MiB"));
}

#[test]
fn a_refused_send_writes_nothing() {
    Swarm::of(&[]).refused("shop", "send --to api --message hi", "unregistered-recipient");
    let swarm = Swarm::of(&["api", "ui"]);
    for (line, reason) in [
        ("send --to ui --message hi --mesage-file x", "usage"),
        ("send --message hi", "usage"),
        ("send --to ui --broadcast --message hi", "usage"),
        ("send --broadcast --question --message hi", "usage"),
        ("send --to ../ui --message hi", "usage"),
        ("send --to api --message hi", "usage"),
        ("send --to ui --from ui --message hi", "usage"),
        ("send --to ui --message ' '", "bad-message"),
        ("send --to ui --message-file missing", "bad-message"),
    ] {
        swarm.refused("api", line, reason);
    }
    let odd = swarm.refused("api", "send --to ui --message hi --urgency now", "usage");
    assert_eq!(odd["allowed"], json!(["low", "normal", "high", "urgent"]));
    swarm.refused("home", "send --to ui --message hi", "no-project");
}

#[test]
fn the_environment_names_the_sender_only_outside_git() {
    let swarm = Swarm::of(&["api", "ui"]);
    let send = |from| {
        let claim = [("DEVSWARM_BUILDER_ID", "ui")];
        swarm.run_with(from, "send --broadcast --message hi", &claim).exits(0).json()
    };
    assert_eq!(send("api")["identity"], json!({"id": "api", "kind": "child"}));
    assert_eq!(send("home")["identity"], json!({"id": "ui", "kind": "declared"}));
}

#[test]
fn the_write_ahead_log_stays_short() {
    let swarm = Swarm::of(&["api"]);
    let log = swarm.rig.home_file("devswarm.db").with_extension("db-wal");
    for n in 0..30 {
        swarm.ok("shop", &format!("send --to api --message {n}"));
        assert!(log.metadata().map_or(0, |log| log.len()) < 256 << 10);
    }
    assert_eq!(swarm.unread("api"), 30);
}
