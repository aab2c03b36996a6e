//! `add`, `amend`, `restart` and `drop`, with `for_each` and patterns.

use super::{APPLY, Shop, TIMER};
use crate::rig::{outline, read, write};
use crate::steering::commands::answering;

#[test]
fn adding_a_task_does_not_print_the_rules_again() {
    let shop = Shop::new(&format!("{TIMER}[workspaces.a]"));
    let added = shop.hiveform(&["add", "b", "-p", "Do b"]).exits(0).says("Do b");
    assert!(!added.stdout.contains("squash") && !added.stdout.contains("policy"), "{added}");
    assert_eq!(shop.outline(), ["tasks:update", "workspace.b:create"]);
}

#[test]
fn a_new_prompt_is_shown_and_told_and_voids_done() {
    let shop = Shop::new("# Mine.\n[workspaces.a]\nprompt = 'Use a list' # for now");
    shop.commit(&shop.worktree("a"), "a", "list");
    shop.as_agent("a", &["done"]).exits(0);

    shop.hiveform(&["amend", "a", "-p", "Use a map"]).exits(0).says("Use a list").says("Use a map");

    assert!(shop.text().ends_with("# Mine.\n[workspaces.a]\nprompt = \"Use a map\" # for now\n"));
    shop.settle();
    assert_eq!(shop.files(), [""; 0]);
    assert!(matches!(&shop.mail("a")[..], [only] if only.contains("Use a map")));
    shop.program("claude", "echo \"told: $*\"");
    shop.hiveform(&["start", "a"]).says("Use a map");
    shop.as_agent("a", &["inbox", "read-primary", "--ack-after-print"]).exits(0);
    shop.land("a", "a");
}

#[test]
fn an_edit_never_reruns_a_finished_task() {
    let shop = Shop::new("[workspaces.a]");
    write(&shop.repo.join("task.md"), "Fix teh bug");
    write(&shop.repo.join(".git/info/exclude"), "task.md\n");
    shop.edit("[workspaces.a]", "[workspaces.a]\n[workspaces.b]\nprompt_file = 'task.md'");
    shop.apply();
    shop.land("b", "b");
    answering(&shop, "yes", &["clean"]).exits(0);

    write(&shop.repo.join("task.md"), "Fix the bug");

    shop.hiveform(&["plan"]).says("hiveform restart b");
    shop.settle();
    assert!(!shop.worktree("b").exists());
    write(&shop.repo.join("task.md"), "");
    shop.edit("prompt_file = 'task.md'", "prompt = 'Fix the bug'");
    let elsewhere = outline(&shop.in_fresh_clone(&["plan", "--json"]).json());
    assert!(!elsewhere.contains(&"workspace.b:create".into()), "{elsewhere:?}");
}

#[test]
fn a_restart_begins_at_the_source_and_keeps_all_of_the_old_work() {
    let shop = Shop::new("[workspaces.a]\nprompt = 'First'");
    let worktree = shop.worktree("a");
    let first_id = shop.id("a");
    shop.commit(&worktree, "committed", "one");
    shop.as_agent("a", &["done"]).exits(0);
    write(&worktree.join("committed"), "two");
    write(&worktree.join("untracked"), "three");

    shop.hiveform(&["restart", "a", "-p", "Second"]).exits(0).says("earlier/a-");
    assert!(shop.text().ends_with("prompt = \"Second\"\nattempt = 2\n"), "{}", shop.text());
    shop.apply();

    shop.assert_converged();
    assert_eq!(shop.git(&worktree, &["diff", "origin/main"]), "");
    assert_eq!([shop.kept("a", "committed"), shop.kept("a", "untracked")], ["two", "three"]);
    assert_ne!(shop.id("a"), first_id);
    shop.land("a", "a");
    assert_eq!(shop.files(), ["a"]);

    shop.hiveform(&["restart", "a"]).exits(0);
    shop.apply();
    shop.land("a", "more");
    assert_eq!(shop.files(), ["a", "more"]);
    assert_eq!(outline(&shop.in_fresh_clone(&["plan", "--json"]).json()), ["policy:create"]);
}

#[test]
fn a_deleted_task_with_a_new_prompt_starts_from_the_source() {
    let shop = Shop::new("[workspaces.a]\nprompt = 'First'");
    shop.commit(&shop.worktree("a"), "old", "old");
    shop.edit("prompt = 'First'", "state = 'absent'");
    shop.apply_destructive().exits(0);
    shop.edit("state = 'absent'", "prompt = 'Second'");
    shop.apply();
    assert!(shop.worktree("a").join("README.md").exists());
    assert!(!shop.worktree("a").join("old").exists());
    assert_eq!(shop.kept("a", "old"), "old");
}

#[test]
fn a_spawn_under_the_name_of_a_merged_branch_starts_from_the_source() {
    for merge in ["git merge -q fix", "git merge -q --squash fix; git commit -qm Squash"] {
        let shop = Shop::new("");
        shop.git(&shop.repo, &["switch", "-qc", "fix"]);
        shop.commit(&shop.repo, "old", "old");
        let script =
            format!("git push -q origin fix; git switch -q main; {merge}; git branch -qD fix");
        shop.script(&shop.repo, &script);
        let tip = shop.commit(&shop.repo, "new", "new");
        shop.git(&shop.repo, &["push", "-q"]);

        shop.hiveform(&["spawn", "fix", "-p", "Another fix"]).exits(0);

        assert_eq!(shop.git(&shop.worktree("fix"), &["rev-parse", "HEAD"]), tip, "{merge}");
        let status = shop.hiveform(&["status", "--json"]).json();
        assert_eq!(status["workspaces"][0]["stage"], "working", "{merge}");
    }
}

#[test]
fn a_dropped_task_is_retired_dirty_and_its_files_come_back_from_the_trash() {
    let shop = Shop::new("[workspaces.a]\n[workspaces.b]\nafter = ['a']");
    write(&shop.worktree("a").join("draft"), "mine");
    shop.hiveform(&["drop", "a"]).exits(0);
    shop.hiveform(APPLY).says("workspace.a:archive  done");
    assert_eq!(shop.outline(), ["workspace.b blocked after"]);

    answering(&shop, "yes", &["clean"]).exits(0);
    assert!(!shop.worktree("a").exists());
    shop.hiveform(&["undo", "--confirm"]);
    assert_eq!(read(&shop.worktree("a").join("draft")), "mine");
}

#[test]
fn one_table_stands_for_several_tasks_and_patterns_name_them() {
    let shop = Shop::new(
        "[workspaces.'lint/{each}']\nfor_each = ['fifo', 'lru', 'rr']\nprompt = 'Type {each}.py'\n\
         [workspaces.last]\nafter = ['lint/*']",
    );
    shop.hiveform(&["amend", "lint/lru", "-p", "Only lru"]).exits(0);
    assert!(shop.text().contains("for_each = ['fifo', 'rr']\nprompt = 'Type {each}.py'"));
    shop.apply();
    assert_eq!([shop.mail("lint/fifo").len(), shop.mail("lint/lru").len()], [0, 1]);
    shop.as_agent("lint/lru", &["inbox", "read-primary", "--ack-after-print"]).exits(0);
    shop.land("lint/fifo", "fifo");
    shop.land("lint/lru", "lru");
    assert!(!shop.worktree("last").exists());
    shop.land("lint/rr", "rr");
    assert!(shop.worktree("last").join("rr").exists());

    shop.hiveform(&["restart", "lint/?r*", "last"]).exits(0);
    let creates = shop.outline().into_iter().filter(|it| it.ends_with(":create"));
    assert_eq!(Vec::from_iter(creates), ["workspace.lint/rr:create", "workspace.lint/lru:create"]);
}

#[test]
fn a_mistake_is_named_and_changes_nothing() {
    let shop = Shop::new("[workspaces.'feat/api']\nprompt = 'One'");
    let before = shop.text();
    for (words, cause) in [
        (&["amend", "feat/apo", "-p", "Two"][..], "did you mean `feat/api`?"),
        (&["amend", "feat/api", "-p", " "], "the prompt is empty"),
        (&["drop", "feat/api", "fix/*"], "`fix/*` matches no task"),
        (&["revert", "feat/api"], "has landed nothing"),
        (&["accept", "feat/api"], "is no proposal"),
        (&["add", "feat/api"], "is declared already"),
        (&["add", "b", "--after", "nobody"], "`nobody` is not a declared workspace"),
    ] {
        shop.hiveform(words).exits(1).says(cause);
        assert_eq!(shop.text(), before);
    }
}

#[test]
fn an_edit_keeps_the_line_endings_of_the_manifest() {
    let shop = Shop::new("[workspaces.a]\nprompt = 'One'");
    shop.edit("\n", "\r\n");
    let before = shop.text();
    shop.hiveform(&["drop", "a"]).exits(0);
    assert_eq!(shop.text(), before + "state = \"archived\"\r\n");
}
