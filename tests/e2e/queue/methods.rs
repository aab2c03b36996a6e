//! What lands, and as which commits.

use super::{Rig, Swarm};
use crate::rig::{read, write};

#[test]
fn a_batch_takes_one_check_and_lands_in_the_order_of_done() {
    let swarm = Swarm::new("'squash'", "", &["a", "b", "c"]);
    ["c", "a", "b"].iter().for_each(|it| _ = swarm.finish(it, it));
    assert_eq!(swarm.outline(), ["workspace.c:land", "workspace.a:land", "workspace.b:land"]);
    swarm.hiveform(&["plan"]).says("1 of 3 in the queue");

    swarm.confirm().exits(0).says("landed on main as");

    assert_eq!(swarm.log("%s"), ["Write c", "Write a", "Write b"]);
    assert_eq!(swarm.noted("checked").len(), 1);
    swarm.assert_base_was_green();
    assert_eq!(swarm.trouble(), [""; 0]);
    swarm.hiveform(&["history"]).says("landed a, b, c");
    assert_eq!(swarm.git(&swarm.repo, &["status", "--porcelain"]), "");
}

#[test]
fn each_method_keeps_the_author_the_title_and_the_messages() {
    for (method, subjects, parents) in [
        ("squash", &["The API"][..], 1),
        ("merge", &["Merge a: The API"], 2),
        ("rebase", &["First", "Second"], 1),
    ] {
        let swarm = Swarm::new(&format!("'{method}'"), "", &[]);
        swarm.declare("workspaces.a.title = 'The API'");
        swarm.apply();
        let work = "for n in First Second; do touch $n; git add .; git commit -qm $n -m \"Why $n\" --author 'Ada <ada@example.com>'; done";
        swarm.script(&swarm.worktree("a"), work);
        swarm.done("a");
        swarm.push_outside("touch other");

        swarm.confirm().exits(0);

        assert_eq!(swarm.log("%s")[1..], *subjects);
        assert!(swarm.log("%an")[1..].iter().all(|it| it == "Ada"));
        assert_eq!(swarm.log("%P").last().unwrap().split(' ').count(), parents);
        let history = swarm.git(&swarm.origin(), &["log", "main"]);
        assert!(
            ["Why First", "Why Second", "Hiveform-Workspace: a"]
                .iter()
                .all(|it| history.contains(it)),
            "{history}"
        );
        assert_eq!(swarm.trouble(), [""; 0]);
    }
}

#[test]
fn a_rebase_leaves_out_what_the_source_has_already() {
    let swarm = Swarm::new("'rebase'", "", &["a"]);
    swarm.script(&swarm.worktree("a"), "git commit -q --allow-empty -m Note");
    ["one", "two", "three"].iter().for_each(|file| _ = swarm.finish("a", file));
    swarm.push_outside("printf a > one; printf a > three");

    swarm.confirm().exits(0);

    assert_eq!(swarm.log("%s"), ["Outside", "Note", "Write two"]);
    assert_eq!(swarm.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)")[2], "a");
    assert_eq!(swarm.trouble(), [""; 0]);
}

#[test]
fn a_follow_up_lands_as_the_difference() {
    for method in ["'squash'", "'merge'", "'rebase'"] {
        for follow_up in [
            "git commit -qm Fix",
            "git commit -q --amend -m Fix",
            "git commit -qm Fix; git fetch -q; git merge -qs ours origin/main~",
        ] {
            let swarm = Swarm::new(method, "", &["a"]);
            swarm.finish("a", "one");
            swarm.confirm().exits(0);
            // The first landing must not come back over this.
            swarm.push_outside("echo theirs > one");
            swarm.script(&swarm.worktree("a"), &format!("touch two; git add .; {follow_up}"));
            swarm.done("a");

            swarm.confirm().exits(0);

            assert_eq!(swarm.landed(), ["one", "two"], "{method} {follow_up}");
            assert_eq!(swarm.git(&swarm.origin(), &["show", "main:one"]), "theirs");
            assert_eq!(swarm.trouble(), [""; 0]);
        }
    }
}

#[test]
fn a_fresh_clone_knows_finished_work_and_tells_a_new_task_from_it() {
    let swarm = Swarm::new("'squash'", "", &[]);
    swarm.declare("workspaces.a.prompt = 'One'\nworkspaces.b.after = ['a']");
    swarm.apply();
    swarm.finish("a", "a");
    swarm.confirm().exits(2);
    swarm.git(&swarm.root, &["clone", "-q", "origin.git", "fresh"]);
    let fresh = swarm.root.join("fresh");
    let manifest = read(&swarm.repo.join("hiveform.toml"));
    let plans = |manifest: &str| {
        write(&fresh.join("hiveform.toml"), manifest);
        let outline = crate::rig::outline(&swarm.hiveform_in(&fresh, &["plan", "--json"]).json());
        Vec::from_iter(outline.into_iter().filter(|it| it.starts_with("workspace")))
    };

    assert_eq!(plans(&manifest), ["workspace.b:create"]);
    assert_eq!(
        plans(&manifest.replace("One", "Two")),
        ["workspace.b:create", "workspace.a waiting finished"]
    );
    assert_eq!(
        plans(&format!("{manifest}\nworkspaces.a.attempt = 2")),
        ["workspace.a:create", "workspace.b waiting after"]
    );
}

#[test]
fn checks_get_the_setup_and_nothing_that_an_earlier_candidate_left() {
    let more = "project.disposable = ['build/cache']\nsetup = { include = ['.env'], ports = ['WEB'], run = 'mkdir -p build; cat deps* > build/installed || true' }";
    let rig = Rig::new();
    write(&rig.repo.join(".env"), "secret");
    let swarm = Swarm::on(rig, "'squash'", more, &["a", "b"]);
    swarm.program("check", "echo $(cat .env build/installed) ${WEB:+port} $(ls build) $(git status -s) >> ~/saw\ntouch litter build/litter; mkdir -p build/cache; touch build/cache/warm");

    for branch in ["a", "b"] {
        swarm.finish(branch, &format!("deps-{branch}"));
        swarm.confirm().exits(0);
    }

    assert_eq!(swarm.noted("saw"), ["secreta port installed", "secretab port cache installed"]);
}

#[test]
fn commits_are_signed_where_git_signs() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.program("sign", "cat > /dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; printf -- '-----BEGIN PGP SIGNATURE-----\\nx\\n-----END PGP SIGNATURE-----\\n'");
    swarm.script(&swarm.repo, "git config commit.gpgSign true; git config gpg.program sign");

    swarm.confirm().exits(0);

    assert!(swarm.git(&swarm.origin(), &["cat-file", "commit", "main"]).contains("gpgsig"));
}

#[test]
fn a_command_runs_only_on_a_green_merge_and_gets_the_checked_commit() {
    let land = "['sh', '-ec', 'echo $0 $HIVEFORM_COMMIT >> ~/ran; git merge -q origin/main; git push -q origin HEAD:main', '{commit}']";
    let swarm = Swarm::new(land, "", &["a", "b"]);
    let head = swarm.finish("a", "x");
    swarm.finish("b", "y");

    swarm.confirm().exits(2).says("2 to check");
    swarm.confirm().exits(1).says("x and y clash");

    swarm.hiveform_in(&swarm.worktree("b"), &["merge"]).exits(2).says("check_failed");

    assert_eq!(swarm.noted("ran"), [format!("{head} {head}")]);
    assert_eq!(swarm.landed(), ["x"]);
}

#[test]
fn a_command_that_makes_no_commit_needs_no_identity() {
    let swarm = Swarm::new("['git', 'push', '-q', 'origin', 'HEAD:main']", "", &["a"]);
    swarm.finish("a", "a");
    crate::rig::write(&swarm.home.join(".gitconfig"), "[user]\nuseConfigOnly = true\n");

    swarm.confirm().says("1 to check");
    swarm.confirm().exits(0);
    assert_eq!(swarm.landed(), ["a"]);
}

#[test]
fn paused_work_stays_and_merged_as_is_believed() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.declare("workspaces.a.paused = true");
    swarm.confirm().exits(0).says("it is paused");

    swarm.push_outside("echo rewritten > a");
    swarm.git(&swarm.repo, &["fetch", "-q"]);
    swarm.declare("workspaces.a.merged_as = 'abcdef0'");
    assert_eq!(swarm.trouble(), ["workspace.a blocked merged_as"]);
    swarm.declare(&format!("workspaces.a.merged_as = '{}'", swarm.log("%h")[0]));
    swarm.confirm().exits(0);
    assert_eq!(swarm.log("%s"), ["Outside"]);

    swarm.finish("a", "later");
    swarm.confirm().exits(0);
    assert_eq!(swarm.landed(), ["a", "later"]);
    assert_eq!(swarm.git(&swarm.origin(), &["show", "main:a"]), "rewritten");
}

#[test]
fn a_persons_unread_mail_holds_a_landing() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.hiveform(&["send", "--to", &swarm.id("a"), "--message", "Wait"]).exits(0);
    assert_eq!(swarm.outline(), ["workspace.a waiting unread"]);
    swarm
        .hiveform_in(&swarm.worktree("a"), &["inbox", "read-primary", "--ack-after-print"])
        .exits(0);
    assert_eq!(swarm.outline(), ["workspace.a:land"]);
}

#[test]
fn the_merge_verb_joins_the_queue() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.commit(&swarm.worktree("a"), "a", "a");
    swarm.hiveform_in(&swarm.worktree("a"), &["merge"]).exits(0);
    assert_eq!((swarm.landed(), swarm.outline()), (vec![], vec!["workspace.a:land".into()]));
}
