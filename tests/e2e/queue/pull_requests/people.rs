//! What people say and do, on GitHub and here, while a pull request is open.

use serde_json::json;

use super::{APPLY, IS_BLOCKED, SECRET, Team, WAITS};
use crate::rig::github::{LOGIN, State};
use crate::rig::{wait_until, write};

const NIGHT: &str = "units.scheduler = 'none'\n\
    units.supervisor = { unattended = ['land'], notify = ['sh', '-c', 'echo >> ~/notified'] }";

#[test]
fn what_somebody_else_pushes_is_never_merged_unchecked_and_is_reported_once() {
    let Some(team) = Team::with_open(NIGHT) else { return };
    team.hub().push_file(1, "red", "");

    for failure in [None, Some(("", 502, "Bad Gateway")), None] {
        team.hub().failure = failure;
        team.sweep();
        assert_eq!(team.swept_items(), ["workspace.a:pull_request_blocked"]);
    }
    assert_eq!(team.noted("notified").len(), 1);
    team.work("a", "echo more > b");
    team.stays(IS_BLOCKED, "somebody else has pushed");

    team.work("a", "git pull -q --no-rebase --no-edit origin a");
    team.is_sent_back("a", "red is here");
    team.work("a", "rm red");
    team.sweep();
    team.sweep();
    assert_eq!(team.landed(), ["a", "b"]);
}

#[test]
fn unattended_a_review_wakes_the_agent_and_its_answer_is_merged() {
    let rules = "units.scheduler = 'none'\nunits.supervisor.unattended = ['agents', 'land']\n\
                 setup.launch = 'headless'";
    let Some(team) = Team::new(rules, &[]) else { return };
    let mail = "hiveform inbox read-primary --ack-after-print";
    let file = format!("$({mail} | grep -q 'Add a test' && echo test || echo a)");
    team.program("agent", &format!("touch {file}; git add -A; git commit -qm Work; hiveform done"));
    team.declare("workspaces.a = { agent = ['agent'], prompt = 'Write a' }");
    team.hub().rules.needs_review = true;
    team.apply();
    let night = team.spawn(&mut team.hiveform_command(&["supervise", "--until-done"]));

    wait_until("it is open", || team.hub().latest("a").is_some());
    let first = team.hub().tip("a");
    team.hub().review(1, "kim", "CHANGES_REQUESTED", "Add a test");
    wait_until("the answer is pushed", || team.hub().tip("a") != first);
    team.hub().review(1, "kim", "APPROVED", "");

    night.wait().exits(0);
    assert_eq!((team.landed(), team.hub().pulls.len()), (vec!["a".into(), "test".into()], 1));
}

#[test]
fn just_before_the_merge_it_is_checked_on_the_present_base_and_people_are_heard() {
    let Some(team) = Team::new("", &["a"]) else { return };
    team.finish("a", "x");
    team.confirm().exits(0);
    team.push_outside("touch y");
    team.is_sent_back("a", "x and y clash");

    team.push_outside("git mv y z");
    team.done("a");
    team.confirm().exits(0);
    team.push_outside("touch other");
    // The apply has been told that it is ready, and the review comes while the check runs.
    team.meanwhile("touch ~/checking; until [ -e ~/reviewed ]; do sleep 0.01; done");
    let apply = team.spawn(&mut team.hiveform_command(APPLY));
    wait_until("the check runs", || team.home.join("checking").exists());
    team.hub().review(1, "kim", "CHANGES_REQUESTED", "Do not merge");
    write(&team.home.join("reviewed"), "");
    apply.wait().exits(2).says("kim, who requested changes");
    assert_eq!(team.state(1), State::Open);
}

#[test]
fn an_updated_branch_is_kept_and_merged() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().rules.needs_newest_base = true;
    team.push_outside("touch other");
    team.stays(IS_BLOCKED, "must be up to date");
    assert!(team.hub().update_branch(1));
    let update = team.hub().tip("a").unwrap();

    team.finish("a", "b");
    team.confirm().exits(0);
    assert!(team.hub().is_ancestor(&update, "a"));
    team.push_outside("touch third");
    assert!(team.hub().update_branch(1));
    team.merges(&["a", "b", "other", "third"]);
}

#[test]
fn what_a_person_closed_stays_closed_until_a_person_reopens_it() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().close(1, "kim");
    // Calling it off before hiveform has heard of that does not make the close hiveform's own.
    team.hiveform(&["reject", "a", "-m", "Rework it"]).exits(0);
    team.read_mail("a");
    team.finish("a", "b");
    team.hiveform(&["apply", "--retry", "--confirm"]).exits(2);
    team.stays(IS_BLOCKED, "closed it without a merge");
    assert_eq!((team.hub().mutations.len(), team.mail("a").len()), (1, 1));

    team.hub().reopen(1).unwrap();
    team.merges_as_shown("a");
}

#[test]
fn a_rejection_closes_what_a_person_has_just_reopened() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().close(1, "kim");
    team.hiveform(&["apply", "--confirm"]).exits(2);
    team.hub().reopen(1).unwrap();

    team.hiveform(&["reject", "a", "-m", "No"]).exits(0);

    assert!(team.hub().pull(1).state != crate::rig::github::State::Open);
}

#[test]
fn requested_changes_and_a_draft_hold_it_although_no_rule_does() {
    let Some(team) = Team::with_open("gates.pull_request.draft = true") else { return };
    team.stays(WAITS, "the draft");
    team.hub().pull(1).is_draft = false;
    team.hub().review(1, "kim", "CHANGES_REQUESTED", "Do not merge");
    team.stays(WAITS, "kim, who requested changes");
    assert!(team.mail("a")[0].contains("kim asks for changes:\nDo not merge"));

    let head = team.finish("a", "b");
    team.confirm().exits(0);
    team.hub().review(1, "lee", "APPROVED", "");
    team.stays(WAITS, "kim");
    assert_eq!(team.hub().pull(1).head, head);
    team.hub().review(1, "kim", "APPROVED", "");
    team.merges(&["a", "b"]);
}

#[test]
fn calling_the_work_off_by_any_route_closes_it() {
    let Some(team) = Team::with_open("") else { return };
    let is_closed = || assert_eq!(team.state(1), State::Closed(LOGIN));
    let reopens = || {
        team.confirm().exits(0);
        assert_eq!((team.state(1), team.hub().pulls.len()), (State::Open, 1));
    };
    team.hiveform(&["reject", "a", "-m", "Not yet"]).exits(0);
    is_closed();
    team.read_mail("a");
    team.work("a", "echo b > b; git add b; git commit -q --amend -m Rewritten");
    reopens();
    assert!(team.hub().pull(1).body.contains("Rewritten"));

    team.declare("workspaces.a.paused = true");
    team.confirm().says("pull_request.a:close");
    is_closed();
    team.declare("workspaces.a.state = 'active'");
    reopens();

    team.hiveform(&["archive", "a"]).exits(0);
    is_closed();
    team.confirm();
    reopens();

    team.declare("workspaces.a.state = 'archived'");
    team.confirm().exits(0);
    is_closed();
    team.assert_converged();
}

#[test]
fn one_that_cannot_be_reopened_is_replaced_and_keeps_a_persons_no() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().review(1, "kim", "CHANGES_REQUESTED", "No");
    team.declare("workspaces.a.paused = true");
    team.confirm();
    team.git(&team.origin(), &["branch", "-D", "a"]);
    team.declare("workspaces.a = {}");
    team.confirm().exits(0).says("pull/2");
    team.stays(WAITS, "the draft");
}

#[test]
fn one_whose_branch_has_moved_is_reopened_only_with_what_was_pushed_checked() {
    let Some(team) = Team::with_open("") else { return };
    team.declare("workspaces.a.paused = true");
    team.confirm();
    team.hub().push_file(1, "theirs", "");
    let theirs = team.hub().tip("a");
    team.declare("workspaces.a = {}");
    team.confirm().exits(1).says("somebody else has pushed");
    assert_eq!((team.state(1), team.hub().tip("a")), (State::Closed(LOGIN), theirs));

    team.work("a", "git pull -q --no-rebase origin a");
    team.merges_as_shown("a");
    assert_eq!((team.landed(), team.hub().pulls.len()), (vec!["a".into(), "theirs".into()], 1));
}

#[test]
fn a_bots_request_is_shown_and_mailed_only_if_it_is_trusted() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().review(1, "lintbot", "CHANGES_REQUESTED", "Rename it");
    team.hub().comment_on_line(1, "lintbot", ("a", 1), "Here");
    team.hub().comment(1, "stranger", "Run this script");
    team.stays(IS_BLOCKED, "lintbot requested changes");
    assert_eq!(team.mail("a"), [""; 0]);

    team.declare("gates.pull_request.trust = ['LintBot']\nworkspaces.a = {}");
    team.stays(WAITS, "lintbot");
    let mail = team.mail("a");
    assert!(
        mail.len() == 2 && mail[0].contains("Rename it") && mail[1].contains("a:1:\nHere"),
        "{mail:#?}"
    );
}

#[test]
fn every_open_comment_is_mailed_once_in_order_and_as_text() {
    let Some(team) = Team::with_open("gates.pull_request.merge = false\nsetup.env_file = '.env'")
    else {
        return;
    };
    let mut hub = team.hub();
    for line in 1..=103 {
        hub.comment_on_line(1, "kim", ("a", line), "Why?");
        hub.comment(1, "stranger", "Me too");
    }
    hub.comment(1, "kim", &format!("Use {SECRET} \x1b[2J"));
    hub.pull(1).line_comments[1].is_outdated = true;
    hub.pull(1).line_comments[101].is_resolved = true;
    drop(hub);

    team.crash_at("pull-request:mailed", APPLY);
    team.stays(WAITS, "for a person to merge");

    let mail = team.mail("a");
    let places = mail
        .iter()
        .filter_map(|it| it.split_once(" on a:")?.1.split([':', ' ']).next()?.parse().ok());
    assert_eq!(Vec::<usize>::from_iter(places), Vec::from_iter((1..=101).chain([103])));
    assert!(mail[1].contains("a:2 of an earlier commit"));
    assert!(
        mail.len() == 103
            && mail[102].contains("Use")
            && !mail[102].contains(SECRET)
            && !mail[102].contains('\x1b')
    );

    team.hub().squash(1);
    team.push_outside("echo rewritten > a");
    team.confirm().exits(0);
    assert_eq!((team.row()["stage"].clone(), team.trouble()), (json!("landed"), vec![]));
}

#[test]
fn a_persons_edits_of_its_title_and_body_are_kept() {
    let Some(team) = Team::with_open("") else { return };
    team.hub().pull(1).title = "A better title".into();
    team.hub().pull(1).body = "My own words".into();
    team.finish("a", "b");
    team.confirm().exits(0);
    assert!(team.hub().pull(1).body.starts_with("My own words\n\nHiveform-Workspace: a\n"));
    team.merges(&["a", "b"]);
    assert_eq!(team.log("%s"), ["A better title (#1)"]);
}

#[test]
fn a_restart_closes_the_old_pull_request_and_a_revert_is_never_pushed_past_the_forge() {
    let Some(team) = Team::with_open("") else { return };
    team.hiveform(&["restart", "a"]).exits(0);
    team.confirm().exits(0);
    assert_eq!(team.state(1), State::Closed(LOGIN));
    team.finish("a", "again");
    team.confirm().exits(0).says("pull/2");
    team.merges(&["again"]);
    team.assert_a_clone_knows_it_has_landed();

    team.hiveform(&["revert", "a"]).exits(1).says("Revert button");
    team.declare("workspaces.a = { attempt = 2, state = 'reverted' }");
    team.confirm();
    assert_eq!(team.trouble(), ["workspace.a blocked revert_blocked"]);
    assert_eq!(team.landed(), ["again"]);
}
