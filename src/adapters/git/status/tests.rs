use reconcilers::facts::ObstacleClass::*;

use super::*;
use crate::adapters::git::scratch::{Layout, SUBMODULE, Scratch, assert_obstacles};

#[track_caller]
fn check_in(scratch: &Scratch, script: &str, expected: &[(ObstacleClass, &str)]) {
    scratch.sh(script);
    let found = uncommitted(&scratch.common_dir, &scratch.worktree).unwrap();
    assert_obstacles(&found, expected, script);
}

#[track_caller]
fn check(script: &str, expected: &[(ObstacleClass, &str)]) {
    check_in(&Scratch::new(), script, expected);
}

#[test]
fn every_layout_is_judged_alike() {
    for scratch in Scratch::in_every_layout() {
        check_in(&scratch, "echo secret > .env; touch a; mkdir empty", &[]);
        check_in(
            &scratch,
            "git update-index --assume-unchanged a; echo x >> a; rm src/b; echo > 'né w\nline'",
            &[(HiddenEdit, "a"), (Modified, "src/b"), (Untracked, "né w\nline")],
        );
    }
}

#[test]
fn staged_work_counts() {
    check("git mv a 'c d'", &[(Modified, "a"), (Modified, "c d")]);
    check("echo x > a; git add a; echo a > a", &[(Modified, "a")]);
    check("echo > n; git add -N n", &[(Modified, "n")]);
    check("git checkout -q --orphan new; git rm -qrf src .gitignore", &[(Modified, "a")]);
}

#[test]
fn no_setting_hides_work() {
    check("git config status.showUntrackedFiles no; echo > n", &[(Untracked, "n")]);
    check("git config core.ignoreStat true; commit n; echo x >> n", &[(HiddenEdit, "n")]);
    check(
        r#"git config core.checkStat minimal; git config core.trustctime false
        touch -t 202001010000 a; git update-index --refresh
        echo x > n; touch -r a n; mv n a; test -z "$(git status -s)""#,
        &[(Modified, "a")],
    );
    check(
        r#"printf '#!/bin/sh\nprintf "token\\0"' > ../liar; chmod +x ../liar
        git config core.fsmonitor "$PWD/../liar"; git config core.untrackedCache true
        git status; git status; echo x >> a; echo > n"#,
        &[(Modified, "a"), (Untracked, "n")],
    );
    check(
        r#"git config extensions.worktreeConfig true
        git config --worktree core.worktree "$ROOT/main"; echo x >> a"#,
        &[(Modified, "a")],
    );
}

#[test]
fn flagged_files_are_compared_by_their_bytes() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let scratch = Scratch::new();
        let flagged = format!(
            "ln -s a link; printf 'x\\r\\n' > dos; echo > '\"é\n'; git add .; git commit -qm more
            git config core.autocrlf true; git ls-files -z | git update-index -z {flag} --stdin"
        );
        check_in(&scratch, &flagged, &[]);
        check_in(&scratch, "printf 'a\\r\\n' > a", &[]);
        check_in(
            &scratch,
            "echo x > a; ln -sf dos link; echo x > '\"é\n'",
            &[(HiddenEdit, "a"), (HiddenEdit, "link"), (HiddenEdit, "\"é\n")],
        );
    }
    check("git update-index --assume-unchanged a; rm a", &[(HiddenEdit, "a")]);
    for form in ["--index-version 4", "--split-index"] {
        let script = format!("git update-index --assume-unchanged a; git update-index {form}");
        check(&format!("{script}; echo x > a"), &[(HiddenEdit, "a")]);
    }
}

#[test]
fn absent_sparse_files_are_fine_and_edited_ones_are_not() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let scratch = Scratch::new();
        check_in(&scratch, &format!("git sparse-checkout set {index} other; test ! -e src"), &[]);
        let edit = "git config sparse.expectFilesOutsideOfPatterns true; mkdir src; echo x > src/b";
        check_in(&scratch, edit, &[(HiddenEdit, "src/b")]);
    }
}

#[test]
fn paused_operations_are_named() {
    for scratch in [Layout::Plain, Layout::Reftable].into_iter().filter_map(Scratch::with) {
        scratch
            .sh("git checkout -qb other; commit a 1; git checkout -q feat; commit a 2; commit a 3");
        for (start, name, stop) in [
            ("merge other", "merge", "merge --abort"),
            ("rebase other", "rebase", "rebase --abort"),
            ("rebase --apply other", "rebase", "rebase --abort"),
            ("cherry-pick other", "cherry-pick", "cherry-pick --abort"),
            ("revert HEAD~", "revert", "revert --abort"),
        ] {
            check_in(&scratch, &format!("! git {start}"), &[(Operation, name), (Modified, "a")]);
            check_in(&scratch, &format!("git {stop}"), &[]);
        }
        check_in(&scratch, "! git format-patch -1 --stdout other | git am", &[(Operation, "am")]);
        check_in(&scratch, "git am --abort; git bisect start", &[(Operation, "bisect")]);
        check_in(
            &scratch,
            "git bisect reset; ! git rebase -x false main",
            &[(Operation, "rebase")],
        );
    }
}

#[test]
fn a_dirty_submodule_counts_whatever_the_settings() {
    let scratch = Scratch::new();
    let hide = "git config submodule.lib.ignore all; git config diff.ignoreSubmodules all
        git -C lib config status.showUntrackedFiles no";
    check_in(&scratch, &format!("{SUBMODULE}; {hide}"), &[]);
    for (dirty, tidy) in [
        ("echo > n", "rm n"),
        ("commit l", "git reset -q --hard HEAD~"),
        ("git update-index --assume-unchanged l; echo x > l", "echo l > l"),
    ] {
        check_in(&scratch, &format!("cd lib; {dirty}"), &[(Submodule, "lib")]);
        check_in(&scratch, &format!("cd lib; {tidy}"), &[]);
    }
    check_in(&scratch, "git submodule -q deinit -f lib", &[]);
    check_in(&scratch, "echo > lib/unseen", &[(Submodule, "lib")]);
}

#[test]
fn a_folder_that_is_not_the_worktree_is_unknown() {
    let scratch = Scratch::new();
    scratch.sh(r#"git worktree add -q target/lost; rm target/lost/.git; cp -R "$TREE" ../copy
        git clone -q "$COMMON" ../clone"#);
    for (folder, cause) in [
        ("feat/target/lost", "has no .git file"),
        ("copy", "not a registered worktree"),
        ("clone", "not a registered worktree"),
        ("missing", "is gone"),
    ] {
        let error = uncommitted(&scratch.common_dir, &scratch.root.join("trees").join(folder));
        assert!(error.unwrap_err().to_string().contains(cause), "{folder}");
    }
    assert_eq!(uncommitted(&scratch.common_dir, &scratch.root.join("main")).unwrap(), []);
}

#[test]
fn an_unreadable_folder_is_unknown() {
    if rustix::process::geteuid().is_root() {
        return eprintln!("skipped: root reads everything");
    }
    let scratch = Scratch::new();
    scratch.sh("mkdir shut; echo > shut/work; chmod 0 shut");
    let found = uncommitted(&scratch.common_dir, &scratch.worktree);
    scratch.sh("chmod 700 shut");
    assert!(found.unwrap_err().to_string().contains("shut"));
}
