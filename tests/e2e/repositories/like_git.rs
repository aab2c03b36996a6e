//! A create against `git worktree add`, and the places where it goes further.

use super::LANDING;
use crate::rig::{Rig, read, write};

/// Everything of a checkout that a person or a tool could tell apart.
const PICTURE: &str = r#"
find . -name .git -prune -o -type f -exec cksum {} + | sort
find . -name .git -prune -o -type f -perm -u+x -print -o -type l -print | sort
git ls-files -t -s; git status --porcelain --ignored
git sparse-checkout list 2>/dev/null || true
git config --get-regexp '^(core|user)\.' | grep -v worktree
"#;

/// Notes, in the worktree, how it was run.
const HOOK: &str =
    r#"echo "$0 $* $(ls) [$GIT_DIR] [$GIT_WORK_TREE] [$GIT_CONFIG_PARAMETERS] ${PATH%%:*}" > .env"#;

fn assert_like_git(prepare: &str) -> Rig {
    let rig = Rig::new();
    write(&rig.home.join("hook"), HOOK);
    rig.script(&rig.repo, "chmod +x ~/hook");
    rig.publish(prepare);
    rig.git(&rig.repo, &["worktree", "add", "-q", "-b", "theirs", "../theirs"]);
    rig.manifest("project.unmanaged = 'ignore'\n[workspaces.a]");
    assert!(!rig.apply().stdout.contains("warning"), "{prepare}");
    let [ours, theirs] =
        [rig.worktree("a"), rig.root.join("theirs")].map(|it| rig.script(&it, PICTURE));
    assert_eq!(ours, theirs, "{prepare}");
    rig
}

#[test]
fn the_same_hook_runs_from_the_same_place() {
    let husky = "mkdir -p .husky/_; echo '*' > .husky/_/.gitignore; cp ~/hook .husky/_/husky.sh";
    for prepare in [
        "cp ~/hook .git/hooks/post-checkout",
        "mkdir ~/hooks; cp ~/hook ~/hooks/post-checkout; git config --global core.hooksPath '~/hooks'",
        // husky 8 sources a generated file, and all of husky 9's folder is generated.
        &format!(
            "{husky}; printf '#!/bin/sh\\n. \"$(dirname \"$0\")/_/husky.sh\"' > .husky/post-checkout
             chmod +x .husky/post-checkout; git config core.hooksPath .husky"
        ),
        &format!("{husky}; cp ~/hook .husky/_/post-checkout; git config core.hooksPath .husky/_"),
    ] {
        assert!(
            read(&assert_like_git(prepare).worktree("a").join(".env")).contains(" 1 README.md")
        );
    }
    for prepare in [
        "cp ~/hook .git/hooks/post-checkout; chmod -x .git/hooks/post-checkout",
        "cp ~/hook .git/hooks/post-checkout; git config core.hooksPath /dev/null",
    ] {
        assert!(!assert_like_git(prepare).worktree("a").join(".env").exists());
    }
}

#[test]
fn filters_line_ends_modes_and_sparse_patterns_give_the_same_files() {
    let files = "mkdir web api; echo web > web/a.txt; echo api > api/b.txt; ln -s web link; chmod +x api/b.txt";
    let committed = format!("{files}; git add -A; git commit -qm Files");
    for prepare in [
        format!("{files}; git config core.autocrlf true; git config core.safecrlf false"),
        format!(
            "git config filter.up.smudge 'tr a-z A-Z'; git config filter.up.clean 'tr A-Z a-z'
             echo '*.txt filter=up' > .gitattributes; {files}"
        ),
        format!("{committed}; git sparse-checkout set web"),
        format!("{committed}; git sparse-checkout set --sparse-index web"),
        format!("{committed}; git sparse-checkout set --no-cone '/*' '!/api/'"),
        format!("{committed}; git config core.symlinks false; git config core.splitIndex true"),
        "git config extensions.worktreeConfig true; git config --worktree user.name Other".into(),
    ] {
        assert_like_git(&prepare);
    }
}

#[test]
fn large_files_are_checked_out_and_landed() {
    if !Rig::new().uses("git-lfs") {
        return;
    }
    let rig = assert_like_git("git lfs install --local; git lfs track '*.bin'; echo old > old.bin");
    rig.program("check", "grep -x old old.bin && grep -x new new.bin");
    let rules = format!("{LANDING}project.unmanaged = 'ignore'");
    rig.manifest(&format!("{rules}\n[workspaces.a]"));
    rig.finish_with("a", "echo new > new.bin");
    rig.apply();
    let fresh = "git lfs install; git clone -q origin.git fresh; cat fresh/new.bin";
    assert!(rig.script(&rig.root, fresh).ends_with("\nnew"));
    rig.delete(&rules, "a");
}

#[test]
fn an_unlocked_git_crypt_repository_is_checked_out_checked_and_landed() {
    let rig = Rig::new();
    if !rig.uses("git-crypt") {
        return;
    }
    rig.publish("git-crypt init; echo '*.key filter=git-crypt diff=git-crypt' > .gitattributes; echo old > old.key");
    rig.program("check", "grep -x old old.key && grep -x new new.key");
    rig.manifest(&format!("{LANDING}[workspaces.a]"));
    rig.apply();
    assert_eq!(read(&rig.worktree("a").join("old.key")), "old\n");

    rig.finish_with("a", "echo new > new.key");
    rig.apply();
    assert_eq!(
        rig.script(&rig.repo, "git cat-file blob origin/main:new.key | head -c 9 | tail -c 8"),
        "GITCRYPT"
    );
    rig.delete(LANDING, "a");
    assert!(rig.repo.join(".git/git-crypt/keys/default").exists());
}

#[test]
fn a_hook_that_fails_is_a_warning_and_setup_goes_on() {
    let rig = Rig::new();
    rig.script(
        &rig.repo,
        "echo 'lint-staged' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout",
    );
    rig.manifest("setup.run = 'touch ~/ran'\n[workspaces.a]");
    rig.apply().says("warning: the post-checkout hook failed");
    assert!(rig.home.join("ran").exists());
    rig.assert_converged();
}

#[test]
fn a_check_finds_what_the_hook_makes() {
    let rig = Rig::new();
    rig.script(
        &rig.repo,
        "echo 'touch .env' > .git/hooks/post-checkout; chmod +x .git/hooks/post-checkout",
    );
    rig.program("check", "test -e .env");
    rig.manifest(&format!("{LANDING}[workspaces.a]\n[workspaces.b]"));
    rig.apply();
    for branch in ["a", "b"] {
        rig.finish_with(branch, &format!("touch {branch}"));
        rig.apply();
        assert!(rig.has_landed(branch));
    }
}

#[test]
fn scripts_that_install_hooks_into_each_worktree_take_turns() {
    let rig = Rig::new();
    rig.git(&rig.repo, &["config", "core.hooksPath", ".husky/_"]);
    rig.manifest("setup.run = 'mkdir ~/lock; sleep 0.2; rmdir ~/lock'\nworkspaces = { a = {}, b = {}, c = {} }");
    rig.apply();
}

#[test]
fn a_run_stops_at_its_first_failure() {
    let rig = Rig::new();
    rig.manifest("setup.run = \"false\\ntouch ~/went-on\"\n[workspaces.a]");
    rig.hiveform(&["apply", "--confirm"]).exits(1).says("`run` failed");
    assert!(!rig.home.join("went-on").exists());
}

#[test]
fn a_local_branch_behind_its_upstream_is_shown_in_the_plan() {
    let rig = Rig::new();
    rig.script(&rig.repo, "git switch -qc a; git commit -q --allow-empty -m Theirs; git push -qu origin a; git reset -q --hard main; git switch -q main");
    rig.manifest("[workspaces.a]");
    rig.hiveform(&["plan"]).says("behind");
}

#[test]
fn a_lock_that_a_killed_git_left_does_not_stop_a_delete() {
    let rig = Rig::new();
    rig.manifest("[workspaces.a]");
    rig.apply();
    write(&rig.repo.join(".git/worktrees/a/index.lock"), "");
    rig.delete("", "a");
}

#[test]
fn a_dependencys_clone_in_a_cache_blocks_a_delete_only_with_work_in_it() {
    let rig = Rig::new();
    let rules = "project.disposable = ['build']";
    rig.manifest(&format!("{rules}\n[workspaces.a]"));
    rig.apply();
    let a = rig.worktree("a");
    let origin = rig.root.join("origin.git");
    rig.script(
        &a,
        &format!(
            "git clone -q {0} build/dep; git clone -q --mirror {0} build/mirror",
            origin.display()
        ),
    );
    rig.manifest(&format!("{rules}\nworkspaces.a.state = 'absent'"));
    for (work, undo) in [
        ("echo edit >> README.md", "git checkout -q ."),
        ("git commit -q --allow-empty -m Mine", "git reset -q --hard origin/main"),
        ("git init -q build/own", "rm -rf build"),
    ] {
        rig.script(&a.join("build/dep"), work);
        rig.hiveform(&["plan"]).says("nested repository: build/dep");
        rig.script(&a.join("build/dep"), undo);
    }
    rig.delete(rules, "a");
}
