//! The sweep: what it does unattended, and what it never does.

mod liveness;

use std::fs::{self, File};
use std::process::Stdio;

use crate::rig::sweep::{backdate, item_ids};
use crate::rig::{Rig, read, wait_until, write};

const EVERYTHING: &str = r#"unattended = ["nudge", "check", "land", "create", "archive"]"#;
const AT_ONCE: &str = "archive = { idle = \"0\", unfocused = \"0\" }\n";

fn declare(rig: &Rig, supervisor: &str, rest: &str) {
    rig.manifest(&format!(
        "{rest}\n[units]\nscheduler = 'launchd'\n[units.supervisor]\n{supervisor}\n"
    ));
}

/// Records the policy, installs the unit in a stand-in, and leaves every workspace to the timer.
fn approve(rig: &Rig, supervisor: &str, rest: &str) {
    declare(rig, supervisor, rest);
    rig.hiveform(&["apply", "--confirm", "--target", "policy", "--target", "unit.*"]).exits(0);
}

fn is_archived(rig: &Rig, branch: &str) -> bool {
    rig.mesh().marker(&rig.id(branch)).exists()
}

fn restore(rig: &Rig, branch: &str) {
    let mesh = rig.mesh();
    let id = rig.id(branch);
    fs::rename(mesh.marker(&id), mesh.descriptor(&id)).unwrap();
}

fn primary_mail(rig: &Rig, about: &str) -> usize {
    let mesh = rig.mesh();
    let primary = mesh.registered().into_iter().find(|id| id.starts_with("primary-"));
    primary.iter().flat_map(|id| mesh.bodies(id)).filter(|body| body.contains(about)).count()
}

#[test]
fn one_sweep_checks_lands_archives_and_creates_what_waited() {
    let rig = Rig::new();
    write(&rig.repo.join("task.md"), "Use the schema.\n");
    let manifest = r#"
        [gates]
        checks.tests_passed = ["true"]
        land = ["git", "push", "origin", "HEAD:main"]
        [workspaces.schema]
        [workspaces.api]
        after = ["schema"]
        agent = ["sh", "-c", 'printf %s "$0" > ~/prompt']
        prompt_file = "task.md"
    "#;
    declare(&rig, EVERYTHING, &format!("{AT_ONCE}{manifest}"));
    rig.hiveform(&["plan"]).says("+Use the schema.");
    approve(&rig, EVERYTHING, &format!("{AT_ONCE}{manifest}"));
    rig.sweep().says("workspace.schema:create: done");
    rig.commit(&rig.worktree("schema"), "schema.sql", "CREATE\n");
    rig.set_gates("schema", &["done"]);
    write(&rig.repo.join("task.md"), "Something that nobody approved.\n");

    rig.sweep();

    assert!(is_archived(&rig, "schema"));
    assert_eq!(read(&rig.worktree("api").join("schema.sql")), "CREATE\n");
    assert_eq!(rig.swept_items(), ["tasks:update", "workspace.api:update"]);
    rig.hiveform(&["start", "api"]).exits(0);
    assert_eq!(read(&rig.home.join("prompt")), "Use the schema.\n");
}

#[test]
fn an_unapplied_manifest_is_drift_and_nothing_else() {
    let rig = Rig::new();
    rig.program("mark", "touch ~/obeyed");
    let edited = r#"
        setup.run = "mark"
        gates.checks.tests_passed = ["mark"]
        workspaces = { kept.state = "archived", added = {} }
    "#;
    for recorded in ["", EVERYTHING] {
        approve(&rig, recorded, "[workspaces.kept]");
        rig.hiveform(&["apply", "--confirm", "--target", "kept"]).exits(0);
        rig.set_gates("kept", &["done"]);
        declare(&rig, &format!("{EVERYTHING}\nnotify = ['mark']"), edited);

        rig.sweep();

        let mut items = rig.swept_items();
        items.retain(|id| !id.starts_with("unit."));
        assert_eq!(items, ["policy:update", "workspace.added:create", "workspace.kept:archive"]);
        assert!(!rig.home.join("obeyed").exists());
    }
}

#[test]
fn the_hooks_file_holds_no_prompt_and_is_made_again_if_it_is_damaged() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "workspaces.a.prompt = 'Build it.'");
    let file = rig.project_state().join("policy.json");
    let whole = read(&file);
    assert!(!whole.contains("Build it.") && whole.contains("required"));
    write(&file, "damaged");

    rig.hiveform(&["roster"]).exits(0);
    rig.sweep().says("workspace.a:create: done");

    assert_eq!(read(&file), whole);
}

#[test]
fn with_no_recorded_policy_a_sweep_only_reports() {
    let rig = Rig::new();
    declare(&rig, EVERYTHING, "[workspaces.a]");
    rig.sweep();
    assert_eq!(
        rig.swept_items(),
        ["policy:create", "unit.supervisor:create", "workspace.a:create"]
    );
}

#[test]
fn a_broken_manifest_stops_no_duty() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "[workspaces.a]");
    fs::remove_file(rig.repo.join("hiveform.toml")).unwrap();
    rig.sweep();
    assert!(rig.worktree("a").exists());
    assert_eq!(rig.swept_items(), ["manifest:unreadable"]);
}

#[test]
fn the_timer_never_deletes() {
    let rig = Rig::new();
    rig.manifest("workspaces = { a = {}, old = {} }");
    rig.apply();
    rig.commit(&rig.worktree("old"), "old.txt", "merged\n");
    rig.git(&rig.worktree("old"), &["push", "-q", "origin", "HEAD:main"]);
    rig.mesh().archive(&rig.id("old"), 100);
    let manifest = "retention.archived_workspace_days = 1\nworkspaces.a.state = 'absent'";
    approve(&rig, EVERYTHING, manifest);

    rig.sweep();
    rig.sweep();

    assert!(is_archived(&rig, "a"));
    assert_eq!(rig.swept_items(), ["workspace.a:delete", "workspace.old:delete"]);
    assert!(rig.worktree("a").exists() && rig.worktree("old").exists());
}

#[test]
fn nothing_comes_back_under_the_timer() {
    let rig = Rig::new();
    rig.manifest("workspaces = { vanished = {}, shelved = {}, ours = {}, theirs = {} }");
    rig.apply();
    let manifest = "[workspaces]\nvanished.state = 'active'\nshelved.state = 'active'\n\
                    ours.state = 'archived'\ntheirs.state = 'archived'";
    approve(&rig, EVERYTHING, manifest);
    rig.git(&rig.repo, &["worktree", "remove", rig.worktree("vanished").to_str().unwrap()]);
    ["shelved", "theirs"].iter().for_each(|branch| rig.mesh().archive(&rig.id(branch), 0));
    rig.sweep().says("workspace.ours:archive: done");
    ["ours", "theirs"].iter().for_each(|branch| restore(&rig, branch));

    rig.sweep();

    let left = ["ours:archive", "shelved:restore", "theirs:archive", "vanished:create"];
    assert_eq!(rig.swept_items(), left.map(|id| format!("workspace.{id}")));
    rig.commit(&rig.worktree("ours"), "more.txt", "more\n");
    rig.sweep().says("workspace.ours:archive: done");
}

#[test]
fn a_sweep_fetches_and_archives_no_more_than_its_share() {
    let rig = Rig::new();
    let manifest = "archive = { idle = '0', max_per_sweep = 2 }\ngates.required = []\n\
                    workspaces = { a = {}, b = {}, c = {} }";
    rig.manifest(manifest);
    rig.apply();
    approve(&rig, "unattended = ['archive']", manifest);
    let origin = rig.root.join("origin.git");
    for (branch, earlier) in [("a", "main"), ("b", "a"), ("c", "b")] {
        rig.git(&rig.worktree(branch), &["merge", "-q", earlier]);
        rig.commit(&rig.worktree(branch), branch, "work\n");
    }
    rig.git(&rig.repo, &["push", "-q", origin.to_str().unwrap(), "c:main"]);

    let away = rig.root.join("away.git");
    fs::rename(&origin, &away).unwrap();
    rig.sweep();
    assert_eq!(rig.swept_items(), ["sweep:fetch"]);
    fs::rename(&away, &origin).unwrap();

    rig.sweep();
    assert_eq!(rig.swept_items(), ["workspace.c:archive"]);
    rig.sweep();
    assert_eq!(rig.swept_items(), [""; 0]);
}

#[test]
fn a_failed_create_is_left_to_a_person() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "setup.run = 'echo >> ~/runs; false'\n[workspaces.a]");
    rig.sweep().says("workspace.a:create: failed");
    rig.sweep();
    assert_eq!(read(&rig.home.join("runs")), "\n");
    assert_eq!(rig.swept_items(), ["workspace.a:unattended_failed", "workspace.a:create"]);
}

#[test]
fn an_unapplied_edit_does_not_hide_the_timers_failure() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "gates = { required = ['done'], land = ['false'] }\n[workspaces.a]");
    rig.sweep();
    rig.commit(&rig.worktree("a"), "a", "work");
    rig.hiveform_in(&rig.worktree("a"), &["done"]).exits(0);
    let manifest = rig.repo.join("hiveform.toml");
    let edited = read(&manifest).replace("[workspaces.a]", "[workspaces.a]\nstate = 'archived'");
    write(&manifest, &edited);

    rig.sweep().says("workspace.a:land: failed");
    rig.sweep();
    assert!(rig.swept_items().contains(&"workspace.a:unattended_failed".into()));
}

#[test]
fn a_create_that_a_crash_cut_short_is_finished_by_the_timer() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "setup.run = 'echo >> ~/runs'\n[workspaces.a]");
    rig.crash_at("create:added", &["supervise"]);
    rig.sweep().says("workspace.a:create: done");
    assert_eq!(read(&rig.home.join("runs")), "\n");
}

#[test]
fn a_policy_is_replaced_whole_or_not_at_all() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "[workspaces.a]");
    declare(&rig, EVERYTHING, "[workspaces.b]");
    for _ in 0..2 {
        rig.crash_at("policy:published", &["apply", "--confirm", "--target", "policy"]);
    }
    rig.sweep().says("workspace.a:create: done");
    assert!(!rig.worktree("b").exists());
}

#[test]
fn the_timer_skips_while_an_apply_runs() {
    let rig = Rig::new();
    approve(&rig, EVERYTHING, "[workspaces.a]");
    let lock = File::open(rig.project_state().join("apply.lock")).unwrap();
    lock.lock().unwrap();
    rig.sweep().says("An apply is running");
    assert!(!rig.worktree("a").exists());
    lock.unlock().unwrap();
    rig.sweep().says("workspace.a:create: done");
}

fn is_overdue(rig: &Rig, flags: &[&str]) -> bool {
    item_ids(&rig.drift(flags)["items"]).contains(&"unit.supervisor:sweep_overdue".into())
}

#[test]
fn a_stopped_timer_is_drift_but_a_long_check_is_not() {
    let rig = Rig::new();
    rig.program("slow", "touch ~/began; while [ -d ~ ] && [ ! -e ~/go ]; do sleep 0.05; done");
    let manifest = "gates.checks.tests_passed = ['slow']\n[workspaces.a]";
    approve(&rig, &format!("every = '1s'\n{EVERYTHING}"), manifest);
    rig.sweep();
    let age = || ["swept", "policy.json"].map(|name| backdate(&rig.project_state().join(name), 10));
    age();
    assert!(is_overdue(&rig, &[]) && is_overdue(&rig, &["--last"]));

    rig.set_gates("a", &["done"]);
    let mut sweep = rig.hiveform_command(&["supervise"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the check begins", || rig.home.join("began").exists());
    age();
    wait_until("the sweep shows life", || !is_overdue(&rig, &["--last"]));
    rig.sweep().says("Another sweep");
    write(&rig.home.join("go"), "");
    assert!(sweep.wait().unwrap().success());
}

#[test]
fn people_and_the_primary_hear_of_each_item_once() {
    let rig = Rig::new();
    rig.program("tell", "[ ! -e ~/broken ] && echo \"$1\" >> ~/told");
    let supervisor = "notify = ['tell', '{summary}']";
    approve(&rig, supervisor, "[workspaces.a]");
    write(&rig.home.join("broken"), "");
    rig.sweep();
    assert_eq!(rig.swept_items(), ["sweep:notify", "workspace.a:create"]);
    fs::remove_file(rig.home.join("broken")).unwrap();
    rig.sweep();

    // Neither a new fork commit nor a spell with no plan makes the item new.
    rig.commit(&rig.repo, "later.txt", "later\n");
    rig.sweep();
    rig.manifest("oops");
    rig.sweep();
    declare(&rig, supervisor, "[workspaces.a]");
    rig.sweep();
    rig.hiveform(&["apply", "--confirm", "--target", "a"]).exits(0);
    rig.sweep();
    assert_eq!(rig.sweep().stdout, "");

    insta::assert_snapshot!(read(&rig.home.join("told")), @r"
    hiveform: shop: 1 new drift item: workspace.a (create)
    hiveform: shop: 1 new drift item: manifest (unreadable)
    hiveform: shop: all clear
    ");
    assert_eq!(primary_mail(&rig, "workspace.a"), 1);
}

#[test]
fn a_summary_inside_a_script_is_refused() {
    let rig = Rig::new();
    declare(&rig, "notify = ['sh', '-c', 'echo {summary}']", "");
    rig.hiveform(&["validate"]).exits(1).says("$HIVEFORM_SUMMARY");
}

#[test]
fn full_logs_are_rotated() {
    let rig = Rig::new();
    approve(&rig, "", "[workspaces.a]");
    let log = |name: &str| rig.project_state().join(name);
    let names = ["sweep.log", "units/supervisor.log"];
    names.iter().for_each(|name| write(&log(name), &"old\n".repeat(300_000)));
    rig.sweep();
    assert!(read(&log("sweep.log")).contains("new: workspace.a"));
    for name in names {
        assert!(!read(&log(name)).contains("old\n"));
        assert!(read(&log(&format!("{name}.1"))).starts_with("old\n"));
    }
}

#[test]
fn the_timer_reports_against_the_manifest_that_was_applied() {
    let rig = Rig::new();
    write(&rig.root.join("other.toml"), "version = 1\n[workspaces.a]");
    rig.hiveform(&["--manifest", "../other.toml", "apply", "--confirm"]).exits(0);
    rig.sweep();
    assert_eq!(rig.swept_items(), [""; 0]);
}

#[test]
fn a_real_timer_creates_a_workspace_and_leaves_a_clean_report() {
    let rig = Rig::new();
    let Some(machine) = rig.machine(&["systemd"]) else { return };
    rig.manifest(&format!("[workspaces.a]\n[units.supervisor]\nevery = '1s'\n{EVERYTHING}"));
    machine.hiveform(&["apply", "--confirm", "--exclude", "a"]).exits(0);
    wait_until("a sweep finds no drift", || rig.hiveform(&["drift", "--last"]).code == Some(0));
    assert!(rig.worktree("a").exists());
}

#[test]
fn a_sweep_prunes_by_the_recorded_rules_and_never_without_an_archive() {
    let (rig, mesh, id) = Rig::with_store("");
    mesh.fill_read(&id, 3, 0, 20);
    let rules = |more: &str| format!("[retention]\nkeep_per_partition = {more}");
    for (duty, more) in [("archive", "1"), ("retention", "1\narchive = false")] {
        approve(&rig, &format!("unattended = ['{duty}']"), &rules(more));
        rig.sweep();
        assert_eq!(mesh.pruned(), [0; 0]);
    }
    approve(&rig, "unattended = ['retention']", &rules("1"));
    declare(&rig, "unattended = ['retention']", &rules("0"));
    rig.sweep().says("retention:prune: done");
    assert_eq!(mesh.pruned(), [1, 2]);
}
