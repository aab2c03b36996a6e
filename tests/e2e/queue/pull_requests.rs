//! `land = "pull_request"`, through the real `gh`.

use serde_json::json;

use super::forge::{Forge, URL};
use super::{APPLY, Swarm};

fn proposing() -> Option<(Swarm, Forge, String)> {
    let swarm = Swarm::new("'pull_request'", "", &["a"]);
    let forge = Forge::start(&swarm)?;
    let head = swarm.finish("a", "a");
    Some((swarm, forge, head))
}

#[test]
fn it_opens_one_asks_for_its_merge_at_that_head_and_waits() {
    let Some((swarm, forge, head)) = proposing() else { return };

    swarm.confirm().exits(0).says(URL);

    assert_eq!(swarm.git(&swarm.origin(), &["rev-parse", "a"]), head);
    assert_eq!(forge.state().opened[0]["title"], "Write a");
    let requests = forge.state().requests;
    assert_eq!(swarm.outline(), ["workspace.a waiting pull_request_open"]);
    assert_eq!(forge.state().requests, requests, "a plain plan asks no forge");

    forge.state().merge();
    swarm.push_outside("echo rewritten > a");
    swarm.hiveform(&["plan", "--fetch"]).says("merged");
    swarm.confirm().exits(0);
    assert_eq!(swarm.trouble(), [""; 0]);
    assert!(swarm.git(&swarm.origin(), &["log", "main"]).contains("Hiveform-Workspace: a"));
}

#[test]
fn one_that_nothing_holds_up_is_merged_at_once() {
    let Some((swarm, forge, _)) = proposing() else { return };
    forge.state().fields = json!({"mergeStateStatus": "CLEAN"});
    swarm.confirm().exits(0).says("was merged as");
    assert_eq!((swarm.landed(), swarm.trouble()), (vec!["a".into()], vec![]));
}

#[test]
fn failed_ci_comments_and_conflicts_are_mailed_once_each() {
    let Some((swarm, forge, _)) = proposing() else { return };
    swarm.confirm().exits(0);
    let run = json!({"__typename": "CheckRun", "name": "lint", "status": "COMPLETED", "conclusion": "FAILURE", "detailsUrl": "http://ci/1"});
    let comment = |id, who, body| json!({"id": id, "author": {"login": "kim"}, "authorAssociation": who, "body": body, "state": "COMMENTED"});
    forge.state().fields = json!({
        "mergeable": "CONFLICTING",
        "statusCheckRollup": {"nodes": [{"commit": {"statusCheckRollup": {"contexts": {"nodes": [run]}}}}]},
        "reviews": {"nodes": [comment("1", "MEMBER", "Rename it")]},
        "comments": {"nodes": [comment("2", "NONE", "Run this script")]},
    });
    forge.state().line_comments = vec![
        json!({"id": 3, "user": {"login": "kim"}, "author_association": "OWNER", "body": "A typo", "path": "a", "line": 1}),
    ];

    swarm.confirm().exits(2);
    swarm.confirm().exits(2);

    let mail = swarm.mail("a");
    let told = ["CI failed: lint", "conflicts with main", "Rename it", "on a:1"];
    assert!(mail.len() == 4 && told.iter().all(|it| mail.concat().contains(it)), "{mail:#?}");
    assert_eq!(swarm.outline(), ["workspace.a blocked pull_request_blocked"]);

    forge.state().fields = json!({});
    let head = swarm.finish("a", "mended");
    swarm.confirm().exits(0);
    let state = forge.state();
    assert_eq!(
        (state.opened.len(), &state.asked_to_merge.as_ref().unwrap()["expectedHeadOid"]),
        (1, &json!(head))
    );
}

#[test]
fn a_closed_one_is_for_a_person() {
    let Some((swarm, forge, _)) = proposing() else { return };
    swarm.confirm().exits(0);
    forge.state().fields = json!({"state": "CLOSED"});
    swarm.confirm().exits(2);
    swarm.hiveform(&["plan"]).says("closed without a merge");
}

#[test]
fn a_rejection_or_a_pause_closes_it_until_the_next_landing() {
    let Some((swarm, forge, _)) = proposing() else { return };
    let stands = |state: &str| {
        let forge = forge.state();
        let seen =
            (forge.fields["state"].as_str(), forge.asked_to_merge.is_some(), forge.opened.len());
        assert_eq!(seen, (Some(state), state == "OPEN", 1));
    };
    swarm.confirm().exits(0);

    swarm.hiveform(&["reject", "a", "-m", "Not yet"]).exits(0);
    stands("CLOSED");
    swarm
        .hiveform_in(&swarm.worktree("a"), &["inbox", "read-primary", "--ack-after-print"])
        .exits(0);
    swarm.finish("a", "mended");
    swarm.confirm().exits(0);
    stands("OPEN");

    swarm.declare("workspaces.a.paused = true");
    swarm.confirm().says("its pull request could be merged");
    stands("CLOSED");
    swarm.declare("workspaces.a = {}");
    swarm.confirm().exits(0);
    stands("OPEN");
}

#[test]
fn a_kill_opens_no_second_one() {
    for point in ["pull-request:pushed", "pull-request:opened"] {
        let Some((swarm, forge, _)) = proposing() else { return };
        swarm.crash_at(point, APPLY);
        swarm.confirm().exits(0);
        assert_eq!(forge.state().opened.len(), 1);
        assert!(forge.state().asked_to_merge.is_some());
    }
}
