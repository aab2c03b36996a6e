//! Submodules are checked out as in the Primary, from the Primary's objects.

use super::LANDING;
use crate::rig::{Rig, read};

/// The Primary has `vendor/lib` with `inner` in it, and has not checked out `unused`.
fn with_submodules() -> Rig {
    let rig = Rig::new();
    let remotes = "git config --global protocol.file.allow always
        for name in inner lib unused; do
            git init -q $name; echo $name > $name/file; git -C $name add -A; git -C $name commit -qm First
        done
        git -C lib submodule -q add ../inner; git -C lib commit -qm Inner
        mkdir remotes; for name in inner lib unused; do git clone -q --bare $name remotes/$name; done";
    rig.script(&rig.root, remotes);
    rig.publish("git submodule -q add --name the.lib ../remotes/lib vendor/lib; git submodule -q add ../remotes/unused");
    rig.script(
        &rig.repo,
        "git submodule -q update --init --recursive; git submodule -q deinit unused",
    );
    rig
}

#[test]
fn a_create_needs_no_submodules_remote_and_leaves_the_primarys_alone() {
    let rig = with_submodules();
    rig.script(&rig.repo, "mv ../remotes ../away; cd vendor/lib; git switch -qc mine; git commit -q --allow-empty -m Mine");
    let primary = || {
        rig.script(&rig.repo, "git submodule status --recursive; git -C vendor/lib rev-parse --show-toplevel; cat .git/config")
    };
    let before = primary();
    rig.manifest("[workspaces.a]");
    assert!(!rig.apply().stdout.contains("warning"));

    let a = rig.worktree("a");
    assert_eq!(
        [read(&a.join("vendor/lib/file")), read(&a.join("vendor/lib/inner/file"))],
        ["lib\n", "inner\n"]
    );
    assert!(!a.join("unused/file").exists());
    assert_eq!(rig.git(&a, &["status", "--porcelain"]), "");
    assert!(
        rig.git(&a.join("vendor/lib"), &["remote", "get-url", "origin"]).ends_with("/remotes/lib")
    );
    assert_eq!(primary(), before);

    rig.manifest("workspaces.a.state = 'absent'");
    rig.script(
        &a.join("vendor/lib"),
        "git switch -qc work; git commit -q --allow-empty -m Work; git switch -q --detach -",
    );
    rig.hiveform(&["plan"]).says("unpushed commit");
    rig.git(&a.join("vendor/lib"), &["branch", "-qD", "work"]);
    rig.delete("", "a");
    assert_eq!(primary(), before);
}

#[test]
fn the_queue_checks_the_submodules_commit_and_lands_it_only_once_it_is_pushed() {
    let rig = with_submodules();
    rig.program(
        "check",
        "[ ! -e vendor/lib/left ] && touch vendor/lib/left && cat vendor/lib/file >> ~/seen",
    );
    rig.manifest(&format!("{LANDING}[workspaces.a]\n[workspaces.b]"));
    rig.apply();
    rig.finish_with("a", "touch a");
    rig.apply();

    rig.finish_with("b", "touch b; (cd vendor/lib; echo newer > file; git commit -qam Newer)");
    rig.hiveform(&["apply", "--confirm"]).says("the remote of the submodule vendor/lib lacks");
    assert!(!rig.has_landed("b"));

    rig.git(&rig.worktree("b").join("vendor/lib"), &["push", "-q", "origin", "HEAD:main"]);
    rig.hiveform_in(&rig.worktree("b"), &["done"]).exits(0);
    rig.apply();
    assert!(rig.has_landed("b"));
    assert_eq!(rig.noted("seen"), ["lib", "newer"]);
}
