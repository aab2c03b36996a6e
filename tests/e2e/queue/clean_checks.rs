//! A check counts only if it ran on a full checkout of the tree that lands, and left that as it was.

use super::{Rig, Swarm};
use crate::rig::write;

#[test]
fn a_check_that_names_the_workspace_runs_for_each() {
    let swarm = Swarm::new(
        "'squash'",
        "gates.checks.own = ['own', '{branch}']\ndefaults.gates = ['done', 'tests', 'own']",
        &["a", "b", "c"],
    );
    swarm.program("own", "echo $1 $(ls ?) >> ~/own; [ $1 != b ]");
    swarm.program("check", "echo \"[$HIVEFORM_BRANCH]\" >> ~/shared");
    ["a", "c"].iter().for_each(|it| _ = swarm.finish(it, it));
    swarm.confirm().exits(0);
    assert_eq!(swarm.noted("own"), ["a a", "c a c"]);
    assert_eq!(swarm.noted("shared"), ["[]"]);

    swarm.finish("b", "b");
    swarm.finish("c", "d");
    swarm.confirm().exits(1);
    assert_eq!(swarm.landed(), ["a", "c", "d"]);
    assert_eq!(swarm.trouble(), ["workspace.b blocked check_failed"]);
}

#[test]
fn a_command_that_mends_tracked_files_fails_and_names_them() {
    let mend = "[ ! -e untidy ] || echo tidy > untidy";
    for (check, run) in [
        (mend, "true"),
        ("true", mend),
        (&format!("{mend}; git commit -qam Mend || true"), "true"),
        (&format!("git update-index --assume-unchanged untidy; {mend}"), "true"),
    ] {
        let swarm = Swarm::new("'squash'", &format!("setup.run = '{run}'"), &["a"]);
        swarm.program("check", check);
        swarm.finish("a", "untidy");
        swarm.is_sent_back("a", "it changed tracked files: untidy");
    }
}

#[test]
fn a_pass_in_the_workspaces_own_worktree_lands_nothing() {
    let swarm = Swarm::new("'squash'", "gates.manual = ['review']", &["a"]);
    swarm.program("check", "[ ! -e a ] || [ -e .env ]");
    swarm.work("a", "touch a .env");
    swarm.confirm().says("passed at");
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.is_sent_back("a", "the check `tests` failed");
}

#[test]
fn a_sparse_primary_hides_nothing_from_the_checks() {
    let rig = Rig::new();
    rig.script(&rig.repo, "mkdir in out; touch in/x out/x; git add .; git commit -qm Folders; git push -q; git sparse-checkout set in");
    let swarm = Swarm::on(rig, "'squash'", "", &["a"]);
    swarm.program("check", "[ -e out/x ] && [ ! -s out/x ]");
    swarm.work("a", "git sparse-checkout add out; echo broken > out/x");
    swarm.is_sent_back("a", "the check `tests` failed");
    assert!(!swarm.repo.join("out").exists());
}

#[test]
fn a_pass_belongs_to_the_setup_too() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.declare("setup.run = 'true'\nworkspaces.a = {}");
    swarm.finish("a", "a");
    swarm.program("../origin.git/hooks/pre-receive", "[ -e ~/open ]");
    swarm.confirm().exits(1);
    write(&swarm.home.join("open"), "");
    swarm.declare("setup.run = 'mkdir -p build'\nworkspaces.a = {}");
    swarm.confirm().exits(0);
    assert_eq!(swarm.noted("checked").len(), 2);
}

/// Copies each `.src` into a cache. It needs `lib` there, and fails on anything named `red`.
const BUILD: &str =
    "mkdir -p build; for it in *.src; do cp $it build/${it%.src}; done; echo $(ls build) >> ~/built
                     [ -e build/lib ] && [ ! -e build/red ]";

fn building(more: &str) -> Swarm {
    let swarm =
        Swarm::new("'squash'", &format!("project.disposable = ['build']\n{more}"), &["a", "b"]);
    swarm.program("check", BUILD);
    swarm.push_outside("touch lib.src; echo 1 > other.src");
    swarm.work("a", "git pull -q origin main; touch a.src");
    swarm.confirm().exits(0);
    swarm
}

#[test]
fn the_output_of_a_deleted_source_passes_nothing() {
    let swarm = building("");
    swarm.work("b", "git pull -q origin main; git rm -q lib.src");
    swarm.is_sent_back("b", "the check `tests` failed");
}

#[test]
fn what_one_branch_left_in_a_cache_does_not_fail_the_base() {
    for retries in ["", "gates.retries = 0"] {
        let swarm = building(retries);
        swarm.finish("b", "red.src");
        swarm.is_sent_back("b", "the check `tests` failed");
        assert_eq!(swarm.trouble(), ["workspace.b blocked check_failed"]);
    }
}

#[test]
fn a_failure_counts_only_without_caches() {
    let swarm = building("gates.retries = 0");
    swarm.script(&swarm.home, "touch $(find . -name build -type d)/red");
    swarm.finish("b", "b.src");
    swarm.confirm().exits(0);
    assert_eq!(swarm.noted("built")[1..], ["a b lib other red", "a b lib other"]);
}

#[test]
fn an_entry_that_cannot_be_merged_fails_alone() {
    let swarm = Swarm::new("'squash'", "", &["a", "b", "c"]);
    swarm.finish("a", "a");
    swarm.work("b", "mkdir lib; git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url ~/nowhere
                     git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),lib");
    swarm.finish("c", "c");
    swarm.confirm().exits(1).says("cannot reach the remote of the submodule lib");
    assert_eq!((swarm.landed(), swarm.mail("b")), (vec!["a".into(), "c".into()], vec![]));
}
