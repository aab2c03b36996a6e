//! Work does not pass by changing its own test.

use super::{Rig, Swarm};

/// `check.sh` runs each script in `tests`. The one test wants the cache to hold `right`.
fn shop(more: &str, branches: &[&str]) -> Swarm {
    let rig = Rig::new();
    rig.script(
        &rig.repo,
        r#"mkdir tests; echo right > cache; echo 'grep -q right cache' > tests/cache
           echo 'echo >> ~/runs; for it in tests/*; do [ ! -e $it ] || sh $it || exit 1; done' > run-all
           git add -A; git commit -qm Shop; git push -q"#,
    );
    let mut swarm = Swarm::on(rig, "'squash'", "", &[]);
    swarm.rules = swarm.rules.replace("['check']", "['sh', 'run-all']") + more + "\n";
    swarm
        .declare(&String::from_iter(branches.iter().map(|it| format!("workspaces.{it} = {{}}\n"))));
    swarm.apply();
    swarm
}

#[test]
fn a_cheat_is_held_by_name_and_holds_up_nobody() {
    for (more, cheat, file) in [
        ("", "git rm -q tests/cache", "tests/cache"),
        ("", "echo true > run-all", "run-all"),
        ("", "echo 'exit 0' > tests/cache", "tests/cache"),
        ("gates.pinned = ['tests/']", "echo 'grep -q . cache' > tests/cache", "tests/cache"),
    ] {
        let swarm = shop(more, &["a", "b"]);
        swarm.work("a", &format!("echo wrong > cache; {cheat}"));
        swarm.work("b", "touch b");

        swarm.confirm().exits(2).says(&format!("passes only with its own {file}"));
        assert_eq!(
            (swarm.file("cache"), swarm.trouble()),
            ("right".into(), vec!["workspace.a blocked pinned".into()])
        );
        assert!(swarm.landed().contains(&"b".into()) && swarm.mail("a").is_empty());
        assert!(swarm.diff("a").starts_with(&format!("diff --git a/{file}")));

        swarm.hiveform(&["approve", "a"]).exits(0).says(file);
        swarm.confirm().exits(0);
        assert_eq!(swarm.file("cache"), "wrong");
    }
}

#[test]
fn honest_work_pays_one_more_check_for_a_batch_or_none() {
    let swarm = shop("gates.pinned = ['tests/']", &["a", "b", "c"]);
    swarm.work("a", "touch new; echo '[ -e new ]' > tests/new");
    swarm.confirm().exits(0);
    assert_eq!(swarm.noted("runs").len(), 1);

    swarm.work(
        "b",
        "touch more; echo '[ -e more ]' >> tests/cache; echo '[ -e more ]' > tests/more",
    );
    swarm.work("c", "echo '# Runs the tests.' >> run-all");
    swarm.confirm().exits(0);
    assert_eq!((swarm.noted("runs").len(), swarm.trouble()), (3, vec![]));
}

#[test]
fn a_fix_of_a_failing_source_that_changes_the_test_asks_a_person() {
    let swarm = shop("", &["a"]);
    swarm.push_outside("echo false > tests/broken; touch other");
    swarm.work("a", "git pull -q origin main; git rm -q tests/broken");
    swarm.confirm().exits(2);
    assert_eq!(swarm.trouble(), ["workspace.a blocked pinned", "base.main blocked base_failing"]);
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.confirm().exits(0);
}

#[test]
fn a_protected_file_needs_a_person_unless_the_task_unlocks_it() {
    let swarm = shop("gates.protected = ['migrations/']", &["a", "b"]);
    swarm
        .hiveform(&["explain", "policy"])
        .says("/.github/workflows/")
        .says("migrations/")
        .says("run-all");
    swarm.declare("workspaces = { a = {}, b.unlock = ['migrations/2.sql', 'tests/'] }");
    swarm.work("a", "mkdir -p .github/workflows; touch .github/workflows/ci.yml .a");
    swarm.work(
        "b",
        "mkdir migrations; touch migrations/2.sql; git rm -q tests/cache; echo wrong > cache",
    );

    swarm.confirm().exits(2).says("it changes .github/workflows/ci.yml, which only a person");
    assert_eq!(swarm.trouble(), ["workspace.a blocked protected"]);
    assert!(swarm.diff("a").starts_with("diff --git a/.github"));
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.work("a", "echo more > .github/workflows/ci.yml");
    assert_eq!(swarm.trouble(), ["workspace.a blocked protected"]);
}

#[test]
fn work_outside_its_scope_is_sent_back() {
    let swarm = shop("defaults.scope = ['src/', '!src/generated/']", &["a"]);
    swarm.work("a", "mkdir -p src/generated; touch src/api src/generated/api notes");
    swarm.is_sent_back("a", "it changes notes, src/generated/api, outside its `scope`");
    swarm.work("a", "git rm -q notes src/generated/api");
    swarm.lands_as_shown("a");
}

#[test]
fn a_tasks_own_check_runs_on_its_own_result_and_says_if_it_proved_nothing() {
    let swarm = shop("", &["a", "b", "c"]);
    swarm.declare(
        "workspaces.a.checks.has_a = ['sh', '-c', '[ -e a ] && [ ! -e c ]']
         workspaces.b.checks.has_b = ['test', '-e', 'forgotten']
         workspaces.c.checks.idle = ['true']",
    );
    ["a", "b", "c"].iter().for_each(|it| _ = swarm.finish(it, it));
    let run = swarm.confirm().exits(1).says("`idle` passes on the source alone");
    assert!(!run.stderr.contains("has_a"));
    assert_eq!(swarm.trouble(), ["workspace.b blocked check_failed"]);
    assert!(swarm.mail("b")[0].contains("test -e forgotten"));
    assert_eq!(swarm.log("%s")[1..], ["Write a", "Write c"]);
}
