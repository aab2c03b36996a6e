//! Who is turned away, and what they are told.

use super::Swarm;

#[test]
fn the_culprits_are_found_and_told_and_the_rest_lands() {
    for jobs in ["", "gates.jobs = 3"] {
        let swarm = Swarm::new("'squash'", jobs, &["a", "b", "c", "d", "e", "f"]);
        for (branch, file) in
            [("a", "x"), ("b", "red"), ("c", "shared"), ("d", "shared"), ("e", "y"), ("f", "f")]
        {
            swarm.finish(branch, file);
        }

        swarm.confirm().exits(1);

        assert_eq!(swarm.landed(), ["f", "shared", "x"]);
        swarm.assert_base_was_green();
        let blocked = [
            "workspace.b blocked check_failed",
            "workspace.d blocked conflict",
            "workspace.e blocked check_failed",
        ];
        assert_eq!(swarm.trouble(), blocked);
        for (branch, told) in [
            ("b", &["red is here", "check", "git merge origin/main", "hiveform done"][..]),
            ("d", &["conflicts", "in shared", "(beside c)"]),
            ("e", &["x and y clash", "beside a, c"]),
        ] {
            let mail = swarm.mail(branch);
            assert!(mail.len() == 1 && told.iter().all(|it| mail[0].contains(it)), "{mail:?}");
        }
        assert_eq!(swarm.mail("f"), [""; 0]);

        let checks = swarm.noted("checked").len();
        swarm.confirm().exits(2);
        assert_eq!(swarm.noted("checked").len(), checks);
        swarm.script(&swarm.worktree("b"), "git mv red green; git commit -qm Mend");
        swarm.done("b");
        swarm.confirm().says("landed on main");
        assert_eq!(swarm.landed(), ["f", "green", "shared", "x"]);
    }
}

#[test]
fn a_flaky_check_is_run_again_and_named() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.program("check", "[ -e ~/flaked ] || { touch ~/flaked; exit 1; }");
    swarm.finish("a", "a");
    swarm.confirm().exits(0).says("flaky");
    assert_eq!((swarm.landed().len(), swarm.mail("a").len()), (1, 0));
}

#[test]
fn a_new_done_asks_for_another_try() {
    let swarm = Swarm::new("'squash'", "gates.retries = 0", &["a"]);
    swarm.program("check", "[ ! -e a ] || [ -e ~/mended ]");
    swarm.finish("a", "a");
    swarm.confirm().exits(1);
    crate::rig::write(&swarm.home.join("mended"), "");
    assert_eq!(swarm.outline(), ["workspace.a blocked check_failed"]);
    swarm.done("a");
    swarm.confirm().exits(0);
}

#[test]
fn a_base_that_fails_by_itself_blames_nobody_and_takes_only_its_fix() {
    let swarm = Swarm::new("'squash'", "", &["a", "fix"]);
    swarm.push_outside("touch red");
    swarm.finish("a", "a");
    swarm.confirm().exits(2);
    swarm.declare("workspaces = { a = {}, fix = {}, new = {} }");
    let waiting = [
        "base.main blocked base_failing",
        "workspace.new waiting base_failing",
        "workspace.a waiting base_failing",
    ];
    assert_eq!(swarm.outline(), waiting);
    assert_eq!(swarm.mail("a"), [""; 0]);

    swarm.script(
        &swarm.worktree("fix"),
        "git merge -q origin/main; git rm -q red; git commit -qm Fix",
    );
    swarm.done("fix");
    swarm.confirm().exits(2);

    assert_eq!(swarm.landed(), ["a"]);
    assert_eq!(swarm.trouble(), ["workspace.new:create"]);
}

#[test]
fn a_check_that_cannot_start_blames_nobody() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    std::fs::remove_file(swarm.root.join("bin/check")).unwrap();
    swarm.confirm().says("cannot run `check`");
    assert_eq!((swarm.landed().len(), swarm.mail("a").len()), (0, 0));
    swarm.program("check", "true");
    swarm.hiveform(&["apply", "--confirm", "--retry"]).exits(0);
    assert_eq!(swarm.landed(), ["a"]);
}

#[test]
fn work_that_changes_during_its_check_does_not_land() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    swarm.finish("a", "a");
    swarm.finish("b", "b");
    swarm.meanwhile(&format!(
        "cd {}; git commit -q --allow-empty -m More",
        swarm.worktree("a").display()
    ));
    swarm.confirm().exits(2);
    assert_eq!(swarm.landed(), ["b"]);
    swarm.assert_base_was_green();
}

#[test]
fn a_tool_that_broke_after_the_base_passed_is_nobodys_fault() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    swarm.finish("a", "a");
    swarm.confirm().exits(0);
    swarm.program("check", "exit 1");
    swarm.finish("b", "b");

    swarm.confirm().says("fails by itself");
    assert_eq!(swarm.mail("b"), [""; 0]);

    swarm.program("check", "true");
    swarm.hiveform(&["apply", "--retry", "--confirm"]).exits(0);
    assert_eq!(swarm.landed(), ["a", "b"]);
}

#[test]
fn a_send_back_shows_the_error_above_a_long_stack_trace() {
    let mut swarm = Swarm::new("'squash'", "", &["a"]);
    let check =
        r#"['sh', '-c', '[ -e a ] || exit 0; echo No module x; seq -f "    at f%g" 30; false']"#;
    swarm.rules = swarm.rules.replace("['check']", check);
    swarm.declare("workspaces.a = {}");
    swarm.work("a", "touch a");
    swarm.is_sent_back("a", "| No module x\n| at f1\nFull output");
}

#[test]
fn an_apply_sees_a_fix_of_the_source_that_was_pushed_from_elsewhere() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.push_outside("touch red");
    swarm.confirm().says("fails by itself");
    swarm.push_outside("git rm -q red");
    swarm.confirm().exits(0).says("landed on main");
}
