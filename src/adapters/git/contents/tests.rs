use reconcilers::facts::ObstacleClass::*;

use super::*;
use crate::adapters::git::scratch::{SUBMODULE, Scratch, assert_obstacles};

fn contents(scratch: &Scratch) -> Contents {
    let disposable = ["node_modules", "./target"].map(|path| path.parse().unwrap());
    let occupants = Occupants::scan().unwrap();
    let all = admin::all(&scratch.common_dir).unwrap();
    let others = all.iter().map(|(_, path)| path.as_path());
    inspect(&scratch.common_dir, &scratch.worktree, &disposable, others, &occupants).unwrap()
}

#[track_caller]
fn check_in(scratch: &Scratch, script: &str, expected: &[(ObstacleClass, &str)]) {
    scratch.sh(script);
    assert_obstacles(&contents(scratch).obstacles, expected, script);
}

#[track_caller]
fn check(script: &str, expected: &[(ObstacleClass, &str)]) {
    check_in(&Scratch::new(), script, expected);
}

#[test]
fn commits_that_only_this_worktree_reaches_block() {
    for scratch in Scratch::in_every_layout() {
        let lone = [(DetachedCommit, " lone")];
        check_in(&scratch, "commit safe; git checkout -q --detach", &[]);
        check_in(&scratch, "commit lone", &lone);
        check_in(&scratch, "git checkout -q feat; commit later", &lone);
        check_in(&scratch, "git branch rescued HEAD@{2}", &[]);
        let own = "commit own; git update-ref refs/worktree/x HEAD; git reset -q --hard HEAD~";
        check_in(&scratch, own, &[(DetachedCommit, " own")]);
    }
    check("git switch -qd; commit lone; git reset -q --hard HEAD~", &[(DetachedCommit, " lone")]);
    check("git switch -qd; commit lone; git switch -qd main", &[(DetachedCommit, " lone")]);
    for rebase in ["git rebase -q main feat", "git rebase -qf main feat"] {
        check(
            &format!("commit c; git switch -qd; commit lone; {rebase}"),
            &[(DetachedCommit, " lone")],
        );
    }
}

#[test]
fn superseded_commits_do_not_block() {
    let amend = "git commit -q --amend -m better";
    for history in [
        format!("commit c; {amend}"),
        "commit c; git reset -q --hard HEAD~".into(),
        "commit c; (cd $ROOT/main; commit m); git rebase -q main; git switch -qd; git switch -q -"
            .into(),
        "commit c; commit a; (cd $ROOT/main; commit a m); git rebase main || git rebase --abort"
            .into(),
        format!("commit c; git switch -qd; git switch -q feat; {amend}"),
        format!("git switch -qd; commit c; git switch -qc named; {amend}"),
        format!("git switch -qd; commit c; {amend}; git branch named; git switch -q feat"),
        "git switch -qc trial; commit c; git switch -q feat; git branch -qD trial".into(),
        "commit c; git reset -q --hard HEAD~; commit d; git rebase -f -x false main ||
            git rebase --quit; git switch -qC feat"
            .into(),
        "git switch -qc old; commit c; git branch -m new; (cd $ROOT/main; commit m)
            git rebase -q main; (cd $ROOT/main; commit n); git pull -q --rebase . main"
            .into(),
        "git switch -q --orphan unborn".into(),
    ] {
        check(&history, &[]);
    }
}

#[test]
fn nested_repositories_block_wherever_they_are() {
    check(
        r#"git init -q node_modules/x/clone; git init -q --bare target/bare.git
        git worktree add -q target/tree; git worktree add -q target/lost; rm target/lost/.git
        mkdir target/cache; touch target/cache/.git"#,
        &[
            (NestedRepository, "node_modules/x/clone"),
            (NestedRepository, "target/bare.git"),
            (NestedRepository, "target/tree"),
            (NestedRepository, "target/lost"),
        ],
    );
    check("git init -q src", &[(NestedRepository, "src")]);
    check("git init -q --bare fixture; git add .; git commit -qm fixture", &[]);
    check(r#"ln -s "$ROOT/main" node_modules"#, &[]);
}

#[test]
fn a_submodule_blocks_while_it_has_the_only_copy_of_a_commit() {
    let scratch = Scratch::new();
    let only = [(Submodule, " only")];
    check_in(&scratch, SUBMODULE, &[]);
    check_in(&scratch, "(cd lib; commit only); git commit -qam bump", &only);
    check_in(&scratch, "git submodule -q deinit lib", &only);
    check_in(&scratch, "git submodule -q update --init; git -C lib push -q origin main:new", &[]);
    check_in(&scratch, "git -C lib worktree add -q $ROOT/out", &[(Submodule, "of its own")]);
    check("git init -q in; (cd in; commit only); git add in; git commit -qm in", &only);
}

#[test]
fn a_worktree_whose_directory_is_gone_is_still_judged() {
    check(r#"rm -r "$TREE""#, &[]);
    check(r#"git worktree lock .; rm -r "$TREE""#, &[(Locked, "no reason given")]);
    check(
        &format!(
            r#"{SUBMODULE}; (cd lib; commit only); git switch -qd; commit lone; git bisect start
            echo > staged; git add staged; git worktree lock --reason "on a stick" .; rm -r "$TREE""#
        ),
        &[
            (Submodule, " only"),
            (DetachedCommit, " lone"),
            (Operation, "bisect"),
            (Modified, "staged"),
            (Locked, "on a stick"),
        ],
    );
}

#[test]
fn sizes_and_ignored_paths_are_reported_and_nothing_is_written() {
    let scratch = Scratch::new();
    let tracked = contents(&scratch).bytes;
    scratch.sh("mkdir -p target src/target src/node_modules/x; touch a
        printf 1 > .env; printf 22 > target/o; printf 4444 > src/node_modules/x/i
        printf 88888888 > src/target/o; ln -s ../../main node_modules");
    let before = scratch.fingerprint();
    let ignored = [".env", "node_modules", "src/target"].map(PathBuf::from).into();
    let bytes = tracked + 15 + "../../main".len() as u64;
    assert_eq!(
        contents(&scratch),
        Contents { obstacles: vec![], bytes, disposable_bytes: 6, ignored }
    );
    assert_eq!(scratch.fingerprint(), before);
}

#[test]
fn a_process_inside_is_named() {
    let scratch = Scratch::new();
    // Its parent exits, so it is no child of this process.
    let pid = scratch.sh("cd src; sleep 30 > /dev/null 2>&1 & echo $!");
    let found = contents(&scratch).obstacles;
    scratch.sh(&format!("kill {pid}"));
    assert_obstacles(&found, &[(Process, &format!("(pid {pid})"))], "sleep");
}
