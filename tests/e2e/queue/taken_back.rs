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
fn an_amend_or_a_reset_after_a_landing_lands_as_the_difference() {
    for method in METHODS {
        for (change, left) in [
            ("git mv debug quiet; git commit -q --amend -m Quiet", &["feature", "quiet"][..]),
            ("git reset -q --hard HEAD~", &["feature"]),
        ] {
            let swarm = with_two_commits(method);
            swarm.confirm().exits(0);
            swarm.script(&swarm.worktree("a"), &format!("{change}; hiveform done"));

            swarm.confirm().exits(0);
            assert_eq!(swarm.landed(), left, "{method}: {change}");
            assert_eq!(swarm.trouble(), [""; 0], "{method}: {change}");
        }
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

        in_a("git merge -q origin/main; git rm -q debug; git commit -qm Again; hiveform done");
        swarm.confirm().exits(0);
        assert!(!swarm.landed().contains(&"debug".into()));
        assert_eq!(swarm.trouble(), [""; 0], "{more}");
    }
}

#[test]
fn reverted_work_lands_again_in_full_with_its_fix() {
    for method in METHODS {
        let swarm = with_two_commits(method);
        swarm.confirm().exits(0);
        swarm.push_outside("git rm -q feature debug");
        swarm.finish("a", "fix");

        swarm.confirm().exits(0);
        assert_eq!(swarm.landed(), ["debug", "feature", "fix"], "{method}");
        assert_eq!(swarm.trouble(), [""; 0], "{method}");
    }
}

#[test]
fn a_fresh_clone_follows_a_revert_and_its_revert() {
    let swarm = with_two_commits("'squash'");
    swarm.confirm().exits(0);
    swarm.script(&swarm.root, "git clone -q origin.git fresh; cp shop/hiveform.toml fresh");
    let fresh = swarm.root.join("fresh");
    for is_created in [true, false] {
        swarm.script(&fresh, "git revert --no-edit HEAD; git push -q");
        let outline = crate::rig::outline(&swarm.hiveform_in(&fresh, &["plan", "--json"]).json());
        assert_eq!(outline.contains(&"workspace.a:create".into()), is_created);
    }
}
