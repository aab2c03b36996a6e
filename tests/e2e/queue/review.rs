//! Gates that only a person sets.

use super::Swarm;

fn reviewed() -> (Swarm, String) {
    let swarm = Swarm::new("'squash'", "gates.manual = ['review']", &["a"]);
    let head = swarm.finish("a", "a");
    // The branch alone is checked first, to spare the reviewer.
    assert_eq!(swarm.outline(), ["workspace.a:check"]);
    swarm.confirm().exits(2);
    assert_eq!(swarm.outline(), ["workspace.a blocked review"]);
    (swarm, head)
}

#[test]
fn a_list_of_gates_that_forgets_the_review_does_not_skip_it() {
    let swarm =
        Swarm::new("'squash'", "gates.manual = ['review']\ndefaults.gates = ['done']", &["a"]);
    swarm.finish("a", "a");
    assert_eq!(swarm.outline(), ["workspace.a blocked review"]);
}

#[test]
fn an_approval_is_of_one_commit() {
    let (swarm, head) = reviewed();
    swarm.hiveform(&["approve", "a"]).exits(0).says(&head);
    assert_eq!(swarm.outline(), ["workspace.a:land"]);

    swarm.finish("a", "more");
    swarm.confirm().exits(2);
    swarm.hiveform(&["approve", "a", "--at", &head]).exits(1).says("has moved on");
    assert_eq!(swarm.outline(), ["workspace.a blocked review"]);

    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.confirm().exits(0);
    assert_eq!(swarm.landed(), ["a", "more"]);
}

#[test]
fn no_other_route_sets_a_manual_gate() {
    let (swarm, _) = reviewed();
    swarm
        .hiveform_in(&swarm.worktree("a"), &["gate", "--set", "review"])
        .exits(2)
        .says("only a person");
    swarm.hiveform_in(&swarm.worktree("a"), &["merge"]);
    swarm.set_gates("a", &["review"]);
    for sign in ["HIVEFORM_AUTOMATION", "CLAUDECODE", "CODEX_THREAD_ID"] {
        swarm
            .run(swarm.hiveform_command(&["approve", "a"]).env(sign, "1"))
            .exits(1)
            .says("for people");
    }
    swarm.program("claude", "env -u HIVEFORM_AUTOMATION hiveform approve a; exit $?");
    swarm.hiveform(&["start", "a"]).exits(1).says("an agent has started this");
    let event = crate::rig::bash_event(&swarm.worktree("a"), "hiveform approve a");
    assert_eq!(swarm.run(&mut swarm.hook_command(event)).verdict(), "confirm");
    assert_eq!(swarm.outline(), ["workspace.a blocked review"]);
}

#[test]
fn a_rejection_takes_back_done_and_the_approval_and_says_why() {
    let (swarm, _) = reviewed();
    swarm.hiveform(&["approve", "a"]).exits(0);
    swarm.hiveform(&["reject", "b", "-m", "No"]).exits(1).says("has no workspace");
    swarm.hiveform(&["reject", "a", "-m", "It has no tests"]).exits(0);
    assert!(swarm.mail("a")[0].contains("It has no tests"));
    swarm.assert_converged();
    swarm.done("a");
    assert_eq!(swarm.outline(), ["workspace.a blocked review"]);
}
