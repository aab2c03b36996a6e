//! hiveform and anti-hall 0.75.1 on one home, each reading what the other wrote.

use super::*;

#[test]
#[ignore = "needs Node 24 on the PATH, and anti-hall's checkout in ANTI_HALL"]
fn each_reads_what_the_other_wrote() {
    let swarm = Swarm::of(&[]);
    let theirs = |who: &str, line: &str| {
        let words = Vec::from_iter(line.split(' '));
        let mut command =
            swarm.rig.anti_hall(&swarm.folder(who), &words).expect("ANTI_HALL is set");
        swarm.rig.run(&mut command).exits(0).json()
    };
    let bodies = |read: Value| {
        Vec::from_iter(read["messages"].as_array().unwrap().iter().map(|it| it["body"].clone()))
    };
    let folder = |name| swarm.folder(name).display().to_string();
    swarm.add_worktree("old");
    swarm.add_worktree("new");
    let primary = theirs("shop", "register-primary")["id"].as_str().unwrap().to_owned();
    theirs("old", &format!("register old --worktree {} --session s", folder("old")));
    swarm.ok("new", "register new --worktree . --session t");

    theirs("old", "send --to new --message from-old");
    assert_eq!(swarm.drain("new"), ["from-old"]);
    assert_eq!(bodies(theirs("new", "inbox messages new --unread")), [""; 0]);
    swarm.ok("new", "send --to old --message from-new");
    assert_eq!(bodies(theirs("old", "inbox read-primary old")), ["from-new"]);
    assert_eq!(swarm.unread("old"), 0);

    // An agent that has tried hiveform can go back.
    swarm.ok("old", "send --to new --message again");
    assert_eq!(bodies(theirs("new", "inbox read-primary new")), ["again"]);
    assert_eq!(swarm.unread("new"), 0);

    swarm.ok("new", "send --to-primary --question --message why");
    swarm.ok("new", "heartbeat --summary busy");
    swarm.ok("new", "done");
    theirs("old", "send --broadcast --message news");
    assert_eq!(texts(&swarm.ok("new", "mesh read")), ["news"]);
    theirs("old", "gate old --set done,merged,tests_passed");
    let listed = theirs("shop", "workspaces list");
    let own = swarm.ok("shop", "workspaces list");
    assert_eq!(listed["count"], 3);
    for (at, entry) in listed["workspaces"].as_array().unwrap().iter().enumerate() {
        has(&own["workspaces"][at], entry.clone());
    }
    assert_eq!(swarm.summary()["workspaces"][&primary]["pendingQuestions"][0]["from"], "new");
}
