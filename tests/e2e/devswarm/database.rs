//! What a plan reads of the app, and what it never does.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use walkdir::WalkDir;

use super::Swarm;
use crate::rig::{REPOSITORY, Rig, TOKEN, add_row, outline, wait_until_ended, write};

#[test]
fn the_provider_is_the_app_only_where_it_knows_the_repository() {
    let swarm = Swarm::new("2.5.7");
    let provider = || swarm.plan()["project"]["provider"].take();
    assert_eq!(provider(), "devswarm");
    let mut off = swarm.hiveform_command(&["plan", "--json"]);
    let off = swarm.run(off.env("ANTIHALL_DEVSWARM_APP_DB", " OFF ")).json();
    assert_eq!(off["project"]["provider"], "git");

    let link = swarm.root.join("link");
    std::os::unix::fs::symlink(&swarm.repo, &link).unwrap();
    swarm.app.sql("UPDATE repositories SET path = ?", [link.to_str()]);
    swarm.app.set("main", "worktreePath = '/elsewhere'");
    assert_eq!(provider(), "devswarm");

    swarm.app.take_calls();
    swarm.manifest("project.provider = 'git'");
    assert_eq!(provider(), "git");
    swarm.manifest("");
    swarm.app.sql("UPDATE repositories SET path = '/elsewhere'", []);
    assert_eq!(provider(), "git");
    assert_eq!(swarm.app.take_commands(), [""; 0]);
    swarm.manifest("project.provider = 'devswarm'\n[workspaces.api]");
    swarm.plans(&["policy:create", "app unknown unreadable"]).says("does not know this repository");
}

#[test]
fn an_unreadable_app_is_neither_git_nor_empty() {
    for damage in [
        "DROP TABLE builders",
        "ALTER TABLE builders DROP isActive",
        "UPDATE builders SET isActive = 'perhaps'",
        "DROP TABLE builders; CREATE VIEW builders AS SELECT token AS id FROM github_auth",
    ] {
        let swarm = Swarm::new("2.5.7");
        swarm.manifest("[workspaces.api]");
        swarm.app.db.execute_batch(damage).unwrap();
        swarm.plans(&["app unknown unreadable"]);
        assert_eq!(swarm.plan()["project"]["provider"], "unknown");
        assert!(!swarm.confirm().exits(2).to_string().contains(TOKEN));
    }
    let rig = Rig::new();
    write(&rig.root.join("torn.db"), "not a database");
    for name in ["torn.db", "missing.db"] {
        let mut init = rig.hiveform_command(&["init"]);
        init.env("ANTIHALL_DEVSWARM_APP_DB", rig.root.join(name));
        rig.run(&mut init).exits(1).says(name).says("provider = \"git\"");
    }
}

#[test]
fn start_needs_the_app_only_where_the_manifest_lets_it_provide() {
    let rig = Rig::new();
    rig.program("claude", "echo started");
    rig.manifest("project.provider = 'git'\n[workspaces.api]");
    rig.apply();
    rig.install_app("2.5.7").db.execute_batch("DROP TABLE builders").unwrap();
    rig.hiveform(&["start", "api"]).exits(0).says("started");
    rig.manifest("[workspaces.api]");
    rig.hiveform(&["start", "api"]).exits(1).says("devswarm.db");
}

#[test]
fn a_hivecontrol_that_hangs_is_stopped_with_its_children_and_the_plan_stands() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("title = 'New'");
    swarm.program("hivecontrol", "sleep 600 & echo $! > ~/child; wait");
    let plan = swarm.plan();
    assert_eq!(outline(&plan), ["workspace.api:update", "app unknown unreadable"]);
    assert!(plan["findings"].to_string().contains("timed out after 8s"), "{plan}");
    wait_until_ended(&swarm.home.join("child"));
}

#[test]
fn a_plan_only_looks_and_its_calls_do_not_grow_with_the_workspaces() {
    let swarm = Swarm::new("2.5.7");
    let mut manifest = String::new();
    for count in [1, 8] {
        for n in 0..count {
            swarm.create_in_app(&swarm.app, &format!("w{count}-{n}"));
            manifest += &format!("workspaces.w{count}-{n}.state = 'absent'\n");
        }
        swarm.manifest(&manifest);
        swarm.assert_writes_nothing(|| drop(swarm.hiveform(&["plan"]).exits(0)));
        let mut calls = swarm.app.take_commands();
        calls.sort();
        assert_eq!(calls, ["--version", "workspace --help", "workspace list all"]);
    }
}

#[test]
fn the_listing_is_awaited_beside_the_other_reads() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'absent'");
    swarm.app.archive("api");
    // The listing ends only once git has been asked about the worktree's files.
    swarm.app.play("slow-listing");
    let release = format!("rm -f '{}'", swarm.app.fault("slow-listing").display());
    swarm.intercept_git(&format!("case \"$*\" in *ls-files*|*status*) {release};; esac"));
    assert_eq!(swarm.outline(), ["app:update", "workspace.api:delete"]);
}

#[test]
fn a_planted_token_reaches_no_output_and_no_file() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.app.sql("INSERT INTO builder_terminals SELECT id, 1, 'new', ? FROM builders", [TOKEN]);
    swarm.finish_api();
    let commands = ["plan --json --out plan.json", "explain api", "explain app", "graph"];
    for command in commands.into_iter().chain(["apply --confirm", "history 2 --json"]) {
        let run = swarm.hiveform(&command.split(' ').collect::<Vec<_>>()).exits(0);
        assert!(!run.to_string().contains(TOKEN), "{command}");
    }
    let files = WalkDir::new(&swarm.root).into_iter().map(|entry| entry.unwrap().into_path());
    let holders: Vec<_> = files
        .filter(|path| fs::read(path).is_ok_and(|it| String::from_utf8_lossy(&it).contains(TOKEN)))
        .collect();
    let apps = swarm.app.database.parent().unwrap();
    assert!(
        !holders.is_empty() && holders.iter().all(|path| path.starts_with(apps)),
        "{holders:?}"
    );
}

#[test]
fn a_plan_works_while_the_app_writes_or_is_closed() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.declare("state = 'archived'");
    swarm.app.play("closed");
    swarm.app.db.execute_batch("BEGIN IMMEDIATE; DELETE FROM builders").unwrap();
    swarm.plans(&["workspace.api:archive", "app waiting app_closed"]);
}

#[test]
fn an_odd_listing_is_unknown_and_a_differing_one_is_reported() {
    let swarm = Swarm::with_api("2.5.7");
    add_row(&swarm.app.db, "another", "api", "main", &swarm.root.join("elsewhere"));
    swarm.assert_converged();
    let row =
        |id: &str, rest: &str| format!(r#"[{{"id":"{id}","repositoryId":"{REPOSITORY}"{rest}}}]"#);
    let id = swarm.id("api");
    let differs = "app unhealthy listing_differs";
    for (listing, finding, said) in [
        (String::new(), "app unknown unreadable", "unknown shape"),
        (r#"{"workspaces":[]}"#.into(), "app unknown unreadable", "unknown shape"),
        (r#"[{"branch":"api"}]"#.into(), "app unknown unreadable", "unknown shape"),
        ("[]".into(), differs, "`api` is not listed"),
        (row("new", ""), differs, "new is only listed"),
        (row(&id, r#","worktreePath":"/moved""#), differs, "`api` has two paths"),
        (row(&id, r#","isArchived":true"#), differs, "`api` is archived in only one"),
    ] {
        write(&swarm.app.fault("listing"), &listing);
        swarm.plans(&[finding]).says(said);
    }
    swarm.program("hivecontrol", "exec head -c 70000000 /dev/zero");
    swarm.hiveform(&["plan"]).says("over the limit of 64.0 MiB");
}

#[test]
fn hivecontrol_is_found_on_the_path_or_where_anti_hall_noted_it() {
    let swarm = Swarm::with_api("2.5.7");
    let bin = swarm.root.join("bin");
    let moved = swarm.root.join("moved");
    // Only git, so that the search cannot get to a real one.
    swarm.intercept_git("");
    let unaided = || {
        let mut plan = swarm.hiveform_command(&["plan", "--json"]);
        outline(
            &swarm.run(plan.env_remove("ANTIHALL_DEVSWARM_HIVECONTROL").env("PATH", &bin)).json(),
        )
    };
    assert_eq!(unaided(), [""; 0]);
    fs::rename(bin.join("hivecontrol"), &moved).unwrap();
    let note = serde_json::json!({"hivecontrol": moved}).to_string();
    write(&swarm.mesh().folder.join("hivecontrol-path.json"), &note);
    assert_eq!(unaided(), [""; 0]);
    assert_eq!(swarm.app.take_commands().len(), 2);
    swarm.plans(&["app unknown unreadable"]).says("names no program");
}

#[test]
fn focus_is_when_its_tab_was_selected() {
    let swarm = Swarm::with_api("2.5.7");
    swarm.finish_api();
    let ago = |minutes| Timestamp::now() - SignedDuration::from_mins(minutes);
    swarm.app.set("api", &format!("lastSelectedAt = '{}'", ago(9)));
    swarm.plans(&["workspace.api waiting focused"]).says("selected in the app 9m ago");
    swarm.app.set("api", "lastSelectedAt = 'yesterday'");
    swarm.plans(&["workspace.api unknown unreadable"]);
    swarm.app.set("api", &format!("lastSelectedAt = '{}', lastAccessed = '{}'", ago(11), ago(0)));
    swarm.plans(&["workspace.api:archive"]);
    swarm.app.db.execute_batch("ALTER TABLE builders DROP lastSelectedAt").unwrap();
    swarm.plans(&["workspace.api unknown unreadable"]).says("no column builders.lastSelectedAt");
    swarm.hiveform(&["explain", "app"]).says("builders.lastSelectedAt");
}

#[test]
fn a_pull_request_and_a_possible_pause_are_only_information() {
    let swarm = Swarm::with_api("2.5.3");
    swarm.commit(&swarm.worktree("api"), "api.txt", "one\n");
    swarm.set_gates("api", &["done"]);
    let request = "INSERT INTO pull_requests VALUES ('p', ?, 'api', 7, 'Merged', 'https://example.com/7', '')";
    swarm.app.sql(request, [REPOSITORY]);
    let terminal = "INSERT INTO builder_terminals VALUES (?, 1, ?, NULL)";
    swarm.app.sql(terminal, (swarm.id("api"), "resumable"));
    let explain = || swarm.hiveform(&["explain", "api"]);
    explain().says("#7 merged https://example.com/7 (matched by branch name only)").says("paused?");
    swarm.plans(&["workspace.api waiting not_merged"]);

    swarm.app.sql(terminal, (swarm.id("api"), "new"));
    assert!(!explain().stdout.contains("paused"));
    swarm.app.set("api", "isActive = 0");
    explain().says("closed, not archived");
    swarm.plans(&["workspace.api waiting not_merged"]);
}
