//! Everyday clones and settings, each taken from create to landed to deleted.

use std::path::PathBuf;

use super::LANDING;
use crate::rig::Rig;
use crate::steering::commands::answering;

/// A repository whose `list.txt` two workspaces can both change.
fn with_history() -> Rig {
    let rig = Rig::new();
    rig.publish("mkdir web api; seq 20 > web/list.txt; touch api/main");
    rig.publish("echo 21 >> web/list.txt");
    rig.git(&rig.root.join("origin.git"), &["config", "uploadpack.allowFilter", "true"]);
    rig
}

/// Makes another Primary with `script`, which runs beside the first and knows `$URL`.
fn cloned(script: &str, primary: &str) -> Rig {
    let mut rig = with_history();
    rig.script(&rig.root, &format!("URL=file://$PWD/origin.git\n{script}"));
    rig.repo = rig.root.join(primary);
    rig
}

fn path_of(rig: &Rig, branch: &str) -> PathBuf {
    rig.hiveform(&["path", branch]).exits(0).stdout.trim_end().into()
}

fn live_through(rig: &Rig) {
    rig.program("check", "test -e web/list.txt");
    rig.manifest(&format!("{LANDING}[workspaces.a]\n[workspaces.b]"));
    rig.apply();
    let paths = ["a", "b"].map(|branch| path_of(rig, branch));
    for (path, line) in paths.iter().zip([1, 20]) {
        rig.script(path, &format!("sed '{line}s/$/ new/' web/list.txt > ~/list; cp ~/list web/list.txt; git commit -qam Work"));
        rig.hiveform_in(path, &["done"]).exits(0);
    }
    assert!(!rig.hiveform(&["status"]).stdout.contains("unknown"));
    rig.apply();
    assert_eq!(
        rig.git(&rig.root, &["--git-dir=origin.git", "show", "main:web/list.txt"])
            .matches("new")
            .count(),
        2
    );

    rig.manifest(&format!("{LANDING}archive.idle = '0s'\n[workspaces.a]\n[workspaces.b]"));
    rig.apply();
    answering(rig, "yes", &["clean"]).exits(0);
    assert!(paths.iter().all(|path| !path.exists()));
}

#[test]
fn a_bare_repository_with_its_worktrees_beside_it() {
    let script = "git clone -q --bare $URL hub/.bare; cd hub; echo 'gitdir: ./.bare' > .git; git worktree add -q main
        git config --global safe.bareRepository explicit";
    live_through(&cloned(script, "hub/main"));
}

#[test]
fn a_shallow_clone_of_one_branch() {
    live_through(&cloned("git clone -q --depth 1 $URL shallow", "shallow"));
}

#[test]
fn a_clone_of_one_branch_takes_up_a_branch_that_only_the_remote_has() {
    let rig = cloned(
        "git -C shop push -q origin main~:refs/heads/a; git clone -q --single-branch $URL one",
        "one",
    );
    rig.manifest("[workspaces.a]");
    rig.hiveform(&["apply", "--confirm"]);
    rig.apply();
    assert_eq!(
        rig.git(&path_of(&rig, "a"), &["rev-parse", "HEAD"]),
        rig.git(&rig.repo, &["rev-parse", "main~"])
    );
}

#[test]
fn a_partial_clone_whose_base_has_moved() {
    let rig = cloned("git clone -q --filter=blob:none $URL partial", "partial");
    rig.script(
        &rig.root.join("shop"),
        "echo 22 >> web/list.txt; git commit -qam More; git push -q",
    );
    live_through(&rig);
}

#[test]
fn a_sparse_checkout() {
    live_through(&cloned(
        "git clone -q $URL sparse; git -C sparse sparse-checkout set web",
        "sparse",
    ));
}

#[test]
fn a_git_directory_kept_elsewhere_and_a_path_with_spaces() {
    live_through(&cloned(
        "git clone -q --separate-git-dir 'my store' $URL \"Zoë's shop\"",
        "Zoë's shop",
    ));
}

#[test]
fn a_clone_that_borrows_its_objects() {
    live_through(&cloned("git clone -q --reference shop $URL borrower", "borrower"));
}

#[test]
fn strict_and_showy_personal_settings() {
    let rig = with_history();
    let settings = "safe.bareRepository=explicit color.ui=always log.showSignature=true diff.external=false \
        diff.noprefix=true merge.ff=only merge.conflictStyle=zdiff3 pull.rebase=true push.default=nothing \
        fetch.prune=true submodule.recurse=true status.showUntrackedFiles=no core.abbrev=12 feature.manyFiles=true \
        log.date=relative format.pretty=oneline core.quotePath=false branch.autoSetupMerge=always push.followTags=true";
    rig.script(&rig.repo, &format!("for it in {settings}; do git config --global ${{it%=*}} ${{it#*=}}; done; git tag -am Private private"));
    live_through(&rig);
    assert_eq!(rig.git(&rig.root, &["--git-dir=origin.git", "tag"]), "");
}

#[test]
fn an_identity_and_a_signing_key_for_one_folder_only() {
    let rig = with_history();
    rig.program("sign", "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo '-----BEGIN PGP SIGNATURE-----'");
    let settings = "git config --global --remove-section user; git config --global user.useConfigOnly true
        printf '[user]\nname = Work\nemail = work@example.com\n[commit]\ngpgSign = true\n[gpg]\nprogram = sign' > ~/work
        git config --global \"includeIf.gitdir:$PWD/.path\" '~/work'";
    rig.script(&rig.repo, settings);
    live_through(&rig);
    let landed = rig.git(&rig.repo, &["cat-file", "commit", "origin/main"]);
    assert!(landed.contains("committer Work") && landed.contains("gpgsig"), "{landed}");
}

#[test]
fn a_merge_driver_decides_a_landing_as_it_would_a_merge() {
    let rig = with_history();
    rig.publish("echo 'NEWS merge=union' > .gitattributes; echo News > NEWS");
    rig.program("check", "");
    rig.manifest(&format!("{LANDING}[workspaces.a]\n[workspaces.b]"));
    rig.apply();
    ["a", "b"].iter().for_each(|branch| rig.finish_with(branch, &format!("echo {branch} >> NEWS")));
    assert!(!rig.hiveform(&["status"]).stdout.contains("NEWS"));
    rig.apply();
    assert_eq!(rig.git(&rig.repo, &["show", "origin/main:NEWS"]), "News\na\nb");
}

#[test]
fn a_pre_push_hook_gets_the_tools_that_a_workspace_gets() {
    let rig = with_history();
    rig.script(&rig.repo, "echo build/lint > .worktreeinclude; mkdir build; echo 'cat >> ~/pushed' > build/lint; echo 'sh build/lint' > .git/hooks/pre-push; chmod +x .git/hooks/pre-push");
    live_through(&rig);
    assert_eq!(rig.noted("pushed").len(), 1);
}
