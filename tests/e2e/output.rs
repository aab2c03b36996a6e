//! What people see, as snapshots.

use insta::assert_snapshot;

use crate::rig::{Rig, write};

/// Each command with its output, less what differs from run to run.
fn session(rig: &Rig, commands: &[&str]) -> String {
    let run = |line: &&str| {
        format!("$ hiveform {line}\n{}\n", rig.hiveform(&line.split(' ').collect::<Vec<_>>()))
    };
    commands.iter().map(run).collect()
}

fn steady() -> impl Drop {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d", "[time]");
    settings.add_filter(r"\b\d+[smhd] (ago|more)", "[age] $1");
    settings.add_filter(r"(shop|feat-[a-z]+)-[0-9a-f]{6,10}\b", "$1-[hash]");
    settings.set_omit_expression(true);
    settings.bind_to_scope()
}

/// The policy is recorded, so that its defaults do not fill every snapshot.
fn shop() -> Rig {
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "");
    rig.manifest(
        r#"
        setup = { include = [".env"], run = "true" }
        workspaces."feat/schema" = { title = "Database schema", prompt = "Design the tables.\nKeep them small." }
        workspaces."feat/api" = { title = "Public \"v2\" API", after = ["feat/schema"] }
        "#,
    );
    rig.hiveform(&["apply", "--confirm", "--target", "policy"]).exits(0);
    rig
}

#[test]
fn the_loop() {
    let rig = shop();
    let _steady = steady();
    assert_snapshot!(session(&rig, &["plan", "apply --confirm", "plan", "history", "history 2"]));
}

#[test]
fn drift() {
    let rig = shop();
    let _steady = steady();
    rig.apply();
    rig.git(&rig.repo, &["worktree", "add", "-qb", "stray", "../stray"]);
    rig.manifest(
        r#"
        gates.required = ["done", "merged"]
        workspaces."feat/schema".title = "Tables"
        workspaces.hotfix.source = "release"
        "#,
    );
    assert_snapshot!(session(&rig, &["plan --detailed-exitcode --exclude policy"]));
}

#[test]
fn explain_and_graph() {
    let rig = shop();
    let _steady = steady();
    rig.apply();
    rig.commit(&rig.worktree("feat/schema"), "schema.sql", "");
    write(&rig.worktree("feat/schema").join("notes.txt"), "");
    let commands = [
        "explain feat/schema",
        "explain workspace.feat/api",
        "explain feat/ap",
        "graph",
        "graph --format mermaid",
    ];
    assert_snapshot!(session(&rig, &commands));
}

#[test]
fn json() {
    let rig = shop();
    let _steady = steady();
    let mut plan = rig.plan();
    plan["actions"][0].as_object_mut().unwrap().shift_remove("payload").unwrap();
    assert_snapshot!(format!("{plan:#}"));
}

#[test]
fn manifest_errors() {
    let rig = Rig::new();
    let _steady = steady();
    rig.manifest(
        "[workspaces.\"feat/api\"]\ntitel = \"API\"\nstate = \"actve\"\nafter = [\"feat/api\"]\n",
    );
    assert_snapshot!(session(&rig, &["validate"]));
}

#[test]
fn colour_is_for_terminals() {
    let rig = shop();
    let is_coloured = |name| {
        rig.run(rig.hiveform_command(&["plan"]).env(name, "1")).stdout.contains("\u{1b}[32m+")
    };
    assert_eq!(["CLICOLOR_FORCE", "ANYTHING"].map(is_coloured), [true, false]);
}
