//! The repository's own hooks and keys, and the messages of landed commits.

use super::Swarm;
use crate::rig::write;

#[test]
fn pre_push_sees_what_is_pushed_and_nothing_of_the_primary() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    let hook = "read here new there old; echo $1 $there >> ~/pushes; [ $new = $(git rev-parse HEAD) ] && [ ! -e lint ]";
    swarm.program("../shop/.git/hooks/pre-push", hook);
    write(&swarm.repo.join("lint"), "");
    swarm.finish("a", "lint");
    swarm.finish("b", "b");

    swarm.confirm().exits(1);
    assert_eq!(swarm.landed(), ["b"]);
    assert!(swarm.mail("a")[0].contains("the `pre-push` hook refuses it"));
    assert!(swarm.noted("pushes").iter().all(|it| it == "origin refs/heads/main"));
}

#[test]
fn a_refusal_of_one_branchs_file_reaches_its_agent() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    let hook = "read old new name; ! git diff --name-only $old $new | grep '[.]bin$'";
    swarm.program("../origin.git/hooks/pre-receive", hook);
    swarm.finish("a", "huge.bin");
    swarm.finish("b", "b");
    swarm.confirm().exits(1);
    assert_eq!(
        (swarm.landed(), swarm.trouble()),
        (vec!["b".into()], vec!["workspace.a blocked sent_back".into()])
    );
    assert!(swarm.mail("a")[0].contains("huge.bin"));
}

#[test]
fn the_message_hooks_see_every_message() {
    for method in ["'squash'", "'merge'", "'rebase'"] {
        let swarm = Swarm::new(method, "", &["a"]);
        swarm.finish("a", "a");
        swarm.program(
            "../shop/.git/hooks/prepare-commit-msg",
            "git interpret-trailers --in-place --trailer 'Signed-off-by: Dev' $1",
        );
        swarm.program(
            "../shop/.git/hooks/commit-msg",
            "! grep Forbidden $1 && printf '\\nChecked.\\n' >> $1",
        );
        if method != "'rebase'" {
            swarm.declare("workspaces.a.title = 'Forbidden'");
            swarm.confirm().exits(1).says("the `commit-msg` hook refuses it");
            assert_eq!(
                (swarm.outline(), swarm.mail("a")),
                (vec!["workspace.a blocked message_refused".into()], vec![])
            );
            swarm.declare("workspaces.a.title = 'Allowed'");
        }
        swarm.confirm().exits(0);
        let message = swarm.log("%B").join("\n") + &swarm.git(&swarm.origin(), &["log", "-1"]);
        assert!(
            message.contains("Signed-off-by: Dev") && message.contains("Checked."),
            "{message}"
        );
        assert_eq!(swarm.log("%(trailers:key=Hiveform-Workspace,valueonly,separator=)"), ["a"]);
    }
}

#[test]
fn a_squash_keeps_every_trailer_and_the_summary_and_no_checkpoint() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.script(
        &swarm.worktree("a"),
        "touch a; git add .; git commit -qm 'wip [skip ci]' --trailer 'Co-authored-by: Bot <bot@example.com>'
         git commit -q --allow-empty -m 'Add the API' -m 'It lists orders.' --signoff
         git commit -q --allow-empty -m 'Test it' --signoff --trailer 'Fixes: #7'
         hiveform done --summary 'I had to drop a test.'",
    );
    swarm.confirm().exits(0);
    let read =
        |format: &str| swarm.git(&swarm.origin(), &["log", "-1", &format!("--format={format}")]);
    assert_eq!(read("%s"), "Add the API");
    assert!(read("%b").starts_with("I had to drop a test.\n") && !read("%B").contains("skip ci"));
    let keys = read("%(trailers:keyonly,separator=%x20)");
    assert_eq!(keys, "Co-authored-by Signed-off-by Fixes Hiveform-Workspace Hiveform-Task");
}

#[test]
fn a_key_that_needs_a_passphrase_is_named_at_once() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    if !swarm.uses("ssh-keygen") || !swarm.uses("script") {
        return;
    }
    swarm.finish("a", "a");
    swarm.script(
        &swarm.repo,
        "ssh-keygen -q -t ed25519 -N passphrase -f ~/key
         git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true",
    );
    swarm.hiveform(&["doctor"]).says("cannot make a signed commit").says("ssh-agent");
    // `script` gives it a terminal of its own, on which `ssh-keygen` would ask.
    let said = swarm.script(&swarm.repo, "script -qc 'hiveform apply --confirm' /dev/null");
    assert!(said.contains("cannot make a signed commit"), "{said}");
    assert_eq!((swarm.landed(), swarm.mail("a")), (vec![], vec![]));
}
