//! What a check started ends with it.

use std::fs::File;

use super::{APPLY, Swarm};
use crate::rig::{read, wait_until};

/// Each server holds a lock for life. They leave by a new session, by a double fork with a cleared
/// environment, and by ignoring the request to end.
const SERVERS: &str = r#"
serve='flock -n 8 || exit; echo >> "$0/up"; exec sleep 600'
: > ~/up
setsid sh -c "$serve" ~ 8> ~/session &
(env -i PATH="$PATH" setsid sh -c "$serve" ~ 8> ~/forked > /dev/null 2>&1 &)
sh -c "trap '' TERM; $serve" ~ 8> ~/stubborn &
until [ $(wc -l < ~/up) = 3 ]; do sleep 0.02; done"#;

fn held(swarm: &Swarm, names: &[&str]) -> Vec<String> {
    let is_held = |name: &&&str| File::open(swarm.home.join(name)).unwrap().try_lock().is_err();
    names.iter().filter(is_held).map(ToString::to_string).collect()
}

#[test]
fn a_checks_servers_end_with_it_and_those_of_setup_live_on() {
    let setup = "setup.run = 'case $HIVEFORM_NAME in queue*) \
                 exec 8> ~/setup; flock 8; sleep 60 & echo $! > ~/pid; esac'";
    let swarm = Swarm::new("'squash'", setup, &["a"]);
    swarm.program("check", SERVERS);
    swarm.finish("a", "a");

    swarm.confirm().exits(0);

    let left = held(&swarm, &["session", "forked", "stubborn", "setup"]);
    swarm.script(&swarm.home, "kill $(cat pid)");
    assert_eq!((swarm.landed(), left), (vec!["a".into()], vec!["setup".into()]));
}

#[test]
fn a_check_can_wait_for_the_end_of_a_daemon_that_it_stops() {
    let swarm = Swarm::new("'squash'", "gates.timeout = '30s'", &["a"]);
    let stop = "pid=$(sleep 600 > /dev/null 2>&1 & echo $!); kill $pid
                while kill -0 $pid; do sleep 0.02; done; true";
    swarm.program("check", stop);
    swarm.finish("a", "a");
    swarm.confirm().exits(0);
    assert_eq!(swarm.landed(), ["a"]);
}

#[test]
fn they_end_even_if_the_checks_keeper_was_killed() {
    let swarm = Swarm::new("'squash'", "", &["a"]);
    let once = "[ -e ~/pid ] && exit; exec 8> ~/server; flock 8; setsid sleep 600 &
                echo $PPID > ~/pid; while [ ! -e ~/go ]; do sleep 0.02; done";
    swarm.program("check", once);
    swarm.finish("a", "a");
    let apply = swarm.spawn(&mut swarm.hiveform_command(APPLY));
    wait_until("it runs", || swarm.noted("pid").len() == 1);

    let keeper = read(&swarm.home.join("pid"));
    swarm.script(&swarm.home, &format!("kill -9 {}; touch go", keeper.trim()));
    apply.wait();

    assert_eq!(held(&swarm, &["server"]), [""; 0]);
}
