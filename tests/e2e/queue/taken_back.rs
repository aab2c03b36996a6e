//! Work that was taken back after it reached the source: on the branch, or by a revert.

use super::Swarm;

const METHODS: [&str; 3] = ["'squash'", "'merge'", "'rebase'"];

/// `a` with the two commits `feature` and `debug`.
fn with_two_commits(method: &str) -> Swarm {
    let swarm = Swarm::new(method, "", &["a"]);
    swarm.commit(&swarm.worktree("a"), "feature", "1");
    swarm.finish("a", "debug");
    swarm
}

#[test]
fn a_rewritten_branch_lands_its_edits_but_takes_no_file_back_unasked() {
    for method in METHODS {
        let swarm = with_two_commits(method);
        let in_a = |script: &str| swarm.script(&swarm.worktree("a"), script);
        swarm.confirm().exits(0);
        in_a("echo quieter > debug; git commit -qa --amend -m Quieter; hiveform done");
        swarm.lands_as_shown("a");

        in_a("git reset -q --hard HEAD~; hiveform done");
        swarm.confirm().exits(1).says("it takes out the landed work");
        assert_eq!(swarm.landed(), ["debug", "feature"], "{method}");

        in_a("git merge -q origin/main; git rm -q debug; git commit -qm Quiet; hiveform done");
        swarm.lands_as_shown("a");
        assert_eq!(swarm.landed(), ["feature"], "{method}");
        assert_eq!(swarm.trouble(), [""; 0], "{method}");
    }
}

#[test]
fn a_landing_does_not_hide_what_was_withdrawn_after_a_squash_by_hand() {
    for more in ["", "touch more; git add more"] {
        let swarm = with_two_commits("'squash'");
        swarm.script(&swarm.repo, "git merge -q --squash a; git commit -qm Squash; git push -q");
        let in_a = |script: &str| swarm.script(&swarm.worktree("a"), script);
        in_a(&format!("{more}\ngit rm -q debug; git commit -qm Quiet; hiveform done"));

        swarm.confirm();
        assert_eq!(swarm.outline(), ["workspace.a blocked conflict"], "{more}");
        assert_eq!(swarm.landed(), ["debug", "feature"]);

        in_a("git merge -q origin/main; git rm -q debug; git commit -qm Again; hiveform done");
        swarm.confirm().exits(0);
        assert!(!swarm.landed().contains(&"debug".into()));
        assert_eq!(swarm.trouble(), [""; 0], "{more}");
    }
}

#[test]
fn a_reset_takes_back_nothing_that_came_from_the_source() {
    for method in METHODS {
        let swarm = Swarm::new(method, "", &["a"]);
        let in_a = |script: &str| swarm.script(&swarm.worktree("a"), script);
        swarm.commit(&swarm.worktree("a"), "feature", "1");
        swarm.push_outside("touch theirs");
        in_a("git fetch -q; git merge -q origin/main");
        swarm.finish("a", "debug");
        swarm.confirm().exits(0);

        in_a("git reset -q --hard HEAD~2");
        swarm.finish("a", "quiet");
        swarm.confirm().exits(0);
        assert_eq!(swarm.landed(), ["feature", "quiet", "theirs"], "{method}");
    }
}

#[test]
fn a_reverted_squash_lands_again_in_full_with_its_fix() {
    let swarm = with_two_commits("'squash'");
    swarm.confirm().exits(0);
    swarm.push_outside("git rm -q feature debug");
    swarm.finish("a", "fix");

    swarm.confirm().exits(0);
    assert_eq!(swarm.landed(), ["debug", "feature", "fix"]);
    assert_eq!(swarm.trouble(), [""; 0]);
}

#[test]
fn a_fix_never_lands_without_the_reverted_work_unless_its_author_has_seen_the_revert() {
    for (method, before_the_revert, after_it) in [
        ("'merge'", "true", "true"),
        ("'merge'", "touch more; git add .; git commit -qm More; hiveform done", "true"),
        ("'squash'", "git merge -q origin/main", "true"),
        // The later edit conflicts with the work, and also with taking the work out.
        ("'squash'", "true", "echo other > feature"),
    ] {
        let swarm = with_two_commits(method);
        let in_a = |script: &str| swarm.script(&swarm.worktree("a"), script);
        swarm.confirm().exits(0);
        in_a(before_the_revert);
        swarm.confirm();
        swarm.push_outside("git rm -q --ignore-unmatch feature debug more");
        swarm.push_outside(&format!("touch later; {after_it}"));
        swarm.finish("a", "fix");

        swarm.confirm();
        assert_eq!(swarm.outline(), ["workspace.a blocked conflict"], "{before_the_revert}");
        assert!(!swarm.landed().contains(&"fix".into()));

        in_a("git merge -q -X theirs origin/main; echo 2 > debug; git add .; git commit -qm Back");
        in_a("hiveform done");
        swarm.confirm().exits(0);
        assert!(["debug", "fix"].iter().all(|it| swarm.landed().contains(&it.to_string())));
    }
}

#[test]
fn a_fresh_clone_follows_reverts_however_they_arrive() {
    let swarm = with_two_commits("'squash'");
    swarm.confirm().exits(0);
    swarm.finish("a", "more");
    swarm.confirm().exits(0);
    swarm.script(&swarm.root, "git clone -q origin.git fresh; cp shop/hiveform.toml fresh");
    let fresh = swarm.root.join("fresh");
    swarm.script(&fresh, "echo 'workspaces.next.after = [\"a\"]' >> hiveform.toml");
    for (script, is_reverted) in [
        ("git tag first HEAD~; git revert --no-edit HEAD", false),
        ("git switch -qc side; git revert --no-edit first; git switch -q -; git merge -q --no-ff side", true),
        ("git revert --no-edit side", false),
        (
            "git revert --no-edit HEAD
             git commit -q --amend --no-edit --trailer Hiveform-Workspace:undo \
                 --trailer \"$(git log -1 --format='%(trailers:key=Hiveform-Task,separator=)' first)\"",
            true,
        ),
    ] {
        swarm.script(&fresh, &format!("{script}\ngit push -q"));
        let outline = crate::rig::outline(&swarm.hiveform_in(&fresh, &["plan", "--json"]).json());
        let next = if is_reverted { "workspace.next blocked after" } else { "workspace.next:create" };
        assert!(outline.contains(&next.into()), "{script}: {outline:?}");
        assert!(!outline.contains(&"workspace.a:create".into()), "{script}");
    }
}
