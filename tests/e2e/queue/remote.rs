//! A remote that moves, refuses or is not there.

use super::{Rig, Swarm};
use crate::rig::{read, write};

#[test]
fn a_push_during_the_check_is_not_overwritten_and_is_checked_too() {
    let swarm = Swarm::new("'squash'", "", &["a", "b"]);
    swarm.finish("a", "a");
    swarm.finish("b", "y");
    swarm.meanwhile(&swarm.outside_push("touch x"));
    swarm.confirm().exits(1).says("x and y clash");
    assert_eq!(swarm.landed(), ["a", "x"]);
    swarm.assert_base_was_green();
}

#[test]
fn a_refused_push_names_the_cause_blames_nobody_and_is_tried_again() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.program("pre-receive", "[ -e ~/open ] || { echo 'main is protected'; exit 1; }");
    std::fs::rename(swarm.root.join("bin/pre-receive"), swarm.origin().join("hooks/pre-receive"))
        .unwrap();

    swarm.confirm().exits(1).says("main is protected").says("pull_request");
    assert_eq!(swarm.mail("a"), [""; 0]);

    write(&swarm.home.join("open"), "");
    swarm.confirm().exits(0);
    assert_eq!((swarm.landed().len(), swarm.noted("checked").len()), (1, 1));
}

#[test]
fn a_remote_that_does_not_answer_is_nobodys_fault() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.meanwhile(&format!("mv {0} {0}.away", swarm.origin().display()));
    swarm.confirm().exits(1).says("cannot fetch");
    swarm.script(&swarm.root, "mv origin.git.away origin.git");
    assert_eq!((swarm.outline(), swarm.mail("a")), (vec!["workspace.a:land".into()], vec![]));
    swarm.confirm().exits(0);
}

#[test]
fn with_no_remote_the_checkout_follows_unless_that_overwrites_something() {
    let swarm = Swarm::on(Rig::without_remote("shop", &[]), "'squash'", "", &["a"]);
    swarm.finish("a", "a");
    write(&swarm.repo.join("a"), "mine");
    write(&swarm.repo.join("README.md"), "edited");

    swarm.confirm().exits(1).says("overwritten");
    assert_eq!(read(&swarm.repo.join("a")), "mine");

    std::fs::remove_file(swarm.repo.join("a")).unwrap();
    swarm.confirm().exits(0);
    assert_eq!([read(&swarm.repo.join("a")), read(&swarm.repo.join("README.md"))], ["a", "edited"]);
}

#[test]
fn a_check_holds_no_lock_that_an_apply_needs() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    swarm.finish("a", "a");
    swarm.meanwhile("touch ~/checking; until [ -e ~/go ]; do sleep 0.05; done");
    let landing = swarm.spawn(&mut swarm.hiveform_command(super::APPLY));
    crate::rig::wait_until("the check runs", || swarm.home.join("checking").exists());

    swarm.declare("workspaces = { a = {}, b = {} }");
    swarm.confirm().exits(0).says("the queue is running").says("b:create");

    write(&swarm.home.join("go"), "");
    landing.wait().exits(0);
}

#[test]
fn what_a_stopped_command_has_started_gets_time_to_clean_up() {
    let swarm = Swarm::new("['land']", "gates.timeout = '1s'", &["a"]);
    swarm.program("land", "tidy; true");
    swarm.program(
        "tidy",
        "trap 'sleep 0.3; touch ~/tidied; exit' TERM; exec >/dev/null 2>&1; sleep 600 & wait",
    );
    swarm.finish("a", "a");
    swarm.confirm().says("1 to check");
    swarm.confirm().exits(1);
    assert!(swarm.home.join("tidied").exists());
}
