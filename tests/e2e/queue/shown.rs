//! What lands is what was shown, or the work is sent back.

use super::{Rig, Swarm};

const METHODS: [&str; 3] = ["'squash'", "'merge'", "'rebase'"];

/// A project whose base has had `script` done to it before the workspaces were made.
fn starting_with(script: &str, method: &str, more: &str, branches: &[&str]) -> Swarm {
    let rig = Rig::new();
    rig.script(&rig.repo, &format!("{script}; git add -A; git commit -qm Start; git push -q"));
    Swarm::on(rig, method, more, branches)
}

/// Runs the first command that the mail suggests.
fn obey(swarm: &Swarm, branch: &str, mail: &str) {
    swarm.work(branch, mail.split("Run `").nth(1).expect(mail).split('`').next().unwrap());
}

#[test]
fn a_reset_to_a_stale_base_deletes_no_feature_until_a_person_says_so() {
    let swarm = Swarm::new("'squash'", "gates.manual = ['review']", &["a"]);
    swarm.work("a", "echo one > feature");
    swarm.confirm();
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.lands_as_shown("a");

    swarm.work("a", "git reset -q --hard main; echo words > docs");
    assert!(swarm.diff("a").contains("deleted file"));
    swarm.hiveform(&["approve", "a"]).exits(0).says("first to answer");
    swarm.is_sent_back("a", "takes out the landed work");
    swarm.hiveform(&["approve", "a"]).exits(0);
    assert_eq!(swarm.outline(), ["workspace.a blocked sent_back"]);

    swarm.done("a");
    assert_eq!(swarm.outline(), ["workspace.a blocked disputed"]);
    swarm.hiveform(&["approve", "a"]).exits(0).says("may land although");
    swarm.lands_as_shown("a");
    assert_eq!(swarm.landed(), ["docs"]);
}

#[test]
fn what_a_forced_push_removed_does_not_come_back() {
    for (method, then) in [
        ("'squash'", "true"),
        ("'squash'", "git fetch -q; git rebase -q origin/main"),
        ("'squash'", "git fetch -q; git reset -q --soft origin/main"),
        ("'merge'", "git fetch -q; git rebase -q origin/main; git rm -q leaked.pem"),
    ] {
        let swarm = starting_with("echo key > leaked.pem", method, "", &["a"]);
        swarm.commit(&swarm.worktree("a"), "feature", "one\n");
        swarm.script(
            &swarm.root,
            &swarm
                .outside_push("git reset -q --hard HEAD~; touch other")
                .replace("push", "push -f"),
        );
        swarm.work("a", then);

        let mail = swarm.is_sent_back("a", "did not land");
        if then == "true" {
            obey(&swarm, "a", &mail);
            swarm.lands_as_shown("a");
            assert_eq!(swarm.landed(), ["feature", "other"]);
        }
    }
}

#[test]
fn a_landing_that_a_forced_push_removed_does_not_land_again_by_itself() {
    for method in METHODS {
        let swarm = Swarm::new(method, "", &["a"]);
        swarm.work("a", "echo key > leaked.pem");
        swarm.confirm().exits(0);
        swarm.git(&swarm.origin(), &["update-ref", "refs/heads/main", "main~"]);
        swarm.git(&swarm.repo, &["fetch", "-q"]);

        swarm.is_sent_back("a", "no longer has, in leaked.pem");
        swarm.done("a");
        assert_eq!(swarm.outline(), ["workspace.a blocked disputed"], "{method}");
    }
}

#[test]
fn commits_of_an_earlier_source_do_not_land_on_the_new_one() {
    let rig = Rig::new();
    rig.script(&rig.repo, "git switch -qc next; touch unreleased; git add .; git commit -qm Next; git push -q origin next; git switch -q main");
    let swarm = Swarm::on(rig, "'squash'", "", &[]);
    swarm.declare("workspaces.a.source = 'next'");
    swarm.apply();
    swarm.declare("workspaces.a.source = 'main'");
    swarm.work("a", "touch fix");

    obey(&swarm, "a", &swarm.is_sent_back("a", "neither its own nor in its source"));
    swarm.lands_as_shown("a");
    assert_eq!(swarm.landed(), ["fix"]);
}

#[test]
fn a_follow_up_lands_whole_or_not_at_all() {
    let swarm = starting_with(
        "echo 'log merge=union' > .gitattributes; echo start > log",
        "'squash'",
        "",
        &["a", "b"],
    );
    swarm.work("a", "echo a >> log; echo 1 > debug; echo 1 > feature");
    swarm.work("b", "echo b >> log");
    swarm.confirm().exits(0);

    swarm.work("a", "echo start > log");
    swarm.is_sent_back("a", "exactly its edits to log");
    swarm.work("a", "git merge -q origin/main; printf 'start\\nb\\n' > log");
    swarm.lands_as_shown("a");
    assert_eq!(swarm.file("log"), "start\nb");

    // The local base is newer than the fork, and older than the landing.
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.script(&swarm.repo, "touch other; git add other; git commit -qm Other; git push -q");
    swarm.work("a", "echo 1 > debug; echo 1 > feature");
    swarm.confirm().exits(0);
    swarm.work("a", "git rebase -q main; git rm -q debug; touch more");
    assert!(swarm.diff("a").contains("deleted file"));
    swarm.is_sent_back("a", "in debug");
}

#[test]
fn a_branch_that_holds_a_siblings_work_lands_after_it_as_its_own_difference() {
    for method in METHODS {
        let swarm = Swarm::new(method, "", &["a", "b"]);
        swarm.commit(&swarm.worktree("a"), "draft", "1\n");
        swarm.work("b", "git merge -q a; git rm -q draft; echo 1 > final");
        assert_eq!(swarm.outline(), ["workspace.b waiting after"]);
        let shown = swarm.diff("b");
        swarm.done("a");

        swarm.confirm().exits(0);
        assert_eq!(swarm.landed(), ["final"], "{method}");
        assert_eq!(swarm.git(&swarm.origin(), &["diff", "main~", "main"]), shown.trim_end());
        assert_eq!((swarm.noted("checked").len(), swarm.trouble()), (1, vec![]), "{method}");
    }
}

#[test]
fn a_branch_that_only_deletes_a_siblings_file_is_not_merged_with_that_sibling() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    swarm.work("a", "echo 1 > one; echo 2 > two");
    swarm.script(&swarm.worktree("b"), "git merge -q a");
    swarm.confirm().exits(0);
    swarm.work("b", "git rm -q two");
    swarm.lands_as_shown("b");
    assert_eq!((swarm.landed(), swarm.trouble()), (vec!["one".into()], vec![]));
}

#[test]
fn rejected_work_lands_by_no_route() {
    for (route, outline) in [
        ("git merge -q a", "workspace.b waiting after"),
        ("git cherry-pick a", "workspace.b blocked sent_back"),
        ("git merge -q a; git reset -q --soft main", "workspace.b blocked sent_back"),
    ] {
        let swarm = Swarm::new("'squash'", "", &["a", "b"]);
        swarm.commit(&swarm.worktree("b"), "own", "1\n");
        swarm.work("a", "echo bad > idea");
        swarm.hiveform(&["reject", "a", "-m", "No"]).exits(0);
        swarm.work(
            "a",
            "hiveform inbox read-primary --ack-after-print; git commit -q --allow-empty -m Again",
        );
        swarm.work("b", &route.replace("pick a", "pick a~"));

        swarm.confirm();
        assert_eq!(swarm.landed(), [""; 0], "{route}");
        assert_eq!(swarm.outline(), ["workspace.a blocked disputed", outline], "{route}");
    }
}

#[test]
fn two_that_hold_each_others_work_do_not_wait_for_ever() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    ["a", "b"].iter().for_each(|it| _ = swarm.commit(&swarm.worktree(it), it, it));
    swarm.work("a", "git merge -q b");
    swarm.work("b", "git merge -q a");
    swarm.confirm().exits(1);
    ["a", "b"].iter().for_each(|it| obey(&swarm, it, &swarm.mail(it)[0]));
    swarm.confirm().exits(0);
    assert_eq!(swarm.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)"), ["a", "b"]);
    assert_eq!(swarm.landed(), ["a", "b"]);
}

#[test]
fn no_accident_takes_out_what_another_has_landed() {
    for (theirs, accident) in [
        ("echo a > feature", "git reset -q --soft origin/main"),
        ("echo a >> log", "git reset -q --soft origin/main"),
        ("echo a >> log", "git merge -q -X ours origin/main"),
        ("echo a > feature", "git merge -q -s ours origin/main"),
        ("echo a > feature", "git merge -q origin/main; git revert --no-edit origin/main"),
        ("sed -i 1d log", "git merge -q origin/main; git checkout -q HEAD~ -- log"),
    ] {
        let swarm = starting_with("seq 9 > log", "'squash'", "", &["a", "b"]);
        swarm.script(&swarm.worktree("b"), "echo b >> log; git commit -qam Mine");
        swarm.work("a", theirs);
        swarm.confirm().exits(0);
        swarm.work("b", accident);
        swarm.is_sent_back("b", "takes out the landed work");
    }
}

#[test]
fn a_conflict_that_is_settled_by_keeping_a_whole_file_loses_no_landed_work() {
    let merge = "git merge -q origin/main || git checkout -q --ours log; git commit -qam Merge";
    let rebase = "git rebase -q origin/main || git checkout -q --theirs log; git add log
                  GIT_EDITOR=true git rebase --continue";
    for (theirs, accident, is_lost) in [
        ("sed -i 's/^[159]$/a&/' log", merge, true),
        ("sed -i 's/^[159]$/a&/' log", rebase, true),
        ("sed -i 1s/$/a/ log", merge, false),
    ] {
        let swarm = starting_with("seq 9 > log", "'squash'", "", &["a", "b"]);
        swarm.script(&swarm.worktree("b"), "sed -i 1s/$/b/ log; git commit -qam Mine");
        swarm.work("a", &format!("{theirs}; touch notes"));
        swarm.confirm().exits(0);
        swarm.work("b", accident);
        if is_lost {
            swarm.is_sent_back("b", "git checkout origin/main -- log`");
            swarm.work("b", "git checkout origin/main -- log; sed -i 1s/$/b/ log");
        }
        swarm.lands_as_shown("b");
    }
}

#[test]
fn a_copy_of_an_ignored_file_is_not_published() {
    for (method, accident) in [
        ("'squash'", "echo dist > .gitignore"),
        ("'merge'", "git add -f .env; git commit -qm Oops; git rm -q --cached .env; touch a"),
    ] {
        let start = "echo .env > .gitignore; echo KEY=1 > .env";
        let swarm = starting_with(start, method, "setup.include = ['.env']", &["a"]);
        swarm.work("a", accident);
        let mail = swarm.is_sent_back("a", "it commits .env, which is private");
        swarm.script(&swarm.worktree("a"), "echo .env >> .gitignore");
        obey(&swarm, "a", &mail);
        swarm.lands_as_shown("a");
        assert_eq!(swarm.git(&swarm.origin(), &["log", "main", "--", ".env"]), "");
    }
}

#[test]
fn a_link_out_of_the_repository_is_sent_back() {
    let swarm = starting_with("echo node_modules/ > .gitignore", "'squash'", "", &["a"]);
    swarm.work(
        "a",
        "mkdir web; ln -s $HOME node_modules; ln -s ../../x web/up; ln -s ../x web/inside",
    );
    swarm.is_sent_back("a", "a link out of the repository in node_modules, web/up, which");
    swarm.work("a", "git rm -q node_modules web/up");
    swarm.lands_as_shown("a");
}

#[test]
fn editing_or_moving_what_another_has_landed_is_ordinary_work() {
    for edit in ["echo b > feature", "git mv feature moved", "git rm -q log"] {
        let swarm = starting_with("seq 9 > log", "'squash'", "", &["a", "b"]);
        swarm.work("a", if edit.ends_with("log") { "echo a >> log" } else { "echo a > feature" });
        swarm.confirm().exits(0);
        swarm.work("b", &format!("git merge -q origin/main; {edit}"));
        swarm.lands_as_shown("b");
    }
}

#[test]
fn markers_a_nested_repository_and_a_credential_are_sent_back() {
    let key = "sk-live-0123456789abcdef";
    for (method, script, words) in [
        (
            "'squash'",
            "printf '<<<<<<< HEAD\\na\\n=======\\nb\\n>>>>>>> main\\n' > notes",
            "conflict markers in notes",
        ),
        (
            "'squash'",
            "git init -q lib; git -C lib commit -q --allow-empty -m One",
            "nested repository lib",
        ),
        ("'squash'", &format!("echo {key} > settings"), "a credential in settings"),
        ("'squash'", &format!("(seq 1500000; echo {key}) > big.log"), "a credential in big.log"),
        (
            "'merge'",
            &format!("echo {key} > settings; git add .; git commit -qm Key; echo > settings"),
            "a credential in commit",
        ),
    ] {
        let rig = Rig::new();
        crate::rig::write(&rig.home.join("keys"), &format!("SHOP={key}\n"));
        let swarm = Swarm::on(rig, method, "setup.env_file = '~/keys'", &["a"]);
        swarm.work("a", script);
        assert!(!swarm.is_sent_back("a", words).contains(key));
    }
}

#[test]
fn work_is_a_workspaces_own_however_it_got_onto_the_branch() {
    for (away, back) in [
        ("git switch -qc side", "git switch -q a; git merge -q side"),
        ("git switch -qc side", "git switch -q a; git merge -q --no-ff side; git branch -qD side"),
        ("git switch -q --detach", "git branch -qf a; git switch -q a"),
        (
            "git worktree add -q -b helper ~/helper; cd ~/helper",
            "cd $OLDPWD; git merge -q helper; git worktree remove ~/helper",
        ),
    ] {
        let swarm = Swarm::new("'squash'", "", &["a"]);
        swarm.work(
            "a",
            &format!("{away}; touch feature; git add .; git commit -qm Feature; {back}"),
        );
        swarm.lands_as_shown("a");
        assert_eq!((swarm.landed(), swarm.trouble()), (vec!["feature".into()], vec![]), "{back}");
    }
}

#[test]
fn work_from_a_side_branch_is_proven_when_a_person_merges_it() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.work("a", "git switch -qc side; touch feature; git add .; git commit -qm Feature; git switch -q a; git merge -q side");
    swarm.script(&swarm.repo, "git merge -q --squash a; git commit -qm Squash; git push -q");
    swarm.confirm().says("a:check");
    swarm.hiveform(&["plan"]).says("merged by squash");
}

#[test]
fn done_on_a_side_branch_is_refused_with_the_way_back() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.script(&swarm.worktree("a"), "git switch -qc side; git commit -q --allow-empty -m Work");
    swarm
        .hiveform_in(&swarm.worktree("a"), &["done"])
        .exits(2)
        .says("git switch a && git merge side");
}

#[test]
fn an_approval_is_of_the_change_and_not_of_the_commit() {
    let swarm = Swarm::new("'squash'", "gates.manual = ['review']", &["a"]);
    swarm.work("a", "echo 1 > one; echo 2 > two");
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.push_outside("echo 2 > two");
    swarm.confirm();
    swarm.confirm();
    assert_eq!(
        (swarm.landed(), swarm.outline()),
        (vec!["two".into()], vec!["workspace.a blocked review".into()])
    );

    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.push_outside("touch other");
    swarm.work("a", "git fetch -q; git merge -q origin/main");
    swarm.lands_as_shown("a");
    assert_eq!(swarm.trouble(), [""; 0]);
}

#[test]
fn a_manual_gate_holds_for_all_but_those_that_are_freed_of_it() {
    let swarm = Swarm::new("'squash'", "gates.manual = ['review']", &["a", "b", "c"]);
    swarm.declare("workspaces = { a.gates = ['done', 'review'], b = {}, c.manual = [] }");
    ["a", "b", "c"].iter().for_each(|it| _ = swarm.finish(it, it));
    swarm.confirm();
    assert_eq!(swarm.landed(), ["c"]);
    assert_eq!(swarm.trouble(), ["workspace.a blocked review", "workspace.b blocked review"]);
}

#[test]
fn a_task_does_not_start_on_red_work_that_an_agent_pushed_itself() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.declare("workspaces = { a = {}, b.after = ['a'] }");
    swarm.work("a", "touch red; git add .; git commit -qm Red; git push -q origin HEAD:main");
    swarm.confirm().exits(1);
    assert_eq!(swarm.outline(), ["workspace.a blocked check_failed", "workspace.b waiting after"]);

    swarm.work("a", "git mv red green");
    swarm.confirm();
    assert_eq!(swarm.trouble(), ["workspace.b:create"]);
}

#[test]
fn a_follow_up_with_nothing_in_it_lands_no_commit() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.work("a", "echo 1 > one");
    swarm.confirm().exits(0);
    swarm.push_outside("echo 2 > one");
    swarm.work(
        "a",
        "git fetch -q; git merge -q -X theirs origin/main; git commit -q --allow-empty -m More",
    );
    swarm.confirm();
    assert_eq!((swarm.log("%s").len(), swarm.trouble()), (2, vec![]));
}

#[test]
fn a_command_does_not_get_a_follow_up_that_a_plain_merge_would_get_wrong() {
    let land = "['sh', '-ec', 'cd $HIVEFORM_PRIMARY; git merge -q --squash $HIVEFORM_COMMIT; git commit -qm Squash; git push -q']";
    let swarm = Swarm::new(land, "", &["a", "b"]);
    swarm.work("a", "echo 1 > one; echo 2 > two");
    swarm.work("b", "git merge -q a; git rm -q two; echo 3 > three");
    swarm.confirm();
    swarm.confirm();
    assert_eq!(swarm.landed(), ["one", "two"]);
    swarm.is_sent_back("b", "a plain merge would get it wrong");
}
