//! The decision about a pull request, and what the ledger makes of the forge's answers.

use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reconcilers::facts::Record;
use reconcilers::facts::pull_request::record::{Answer, PullRequest, Push};
use reconcilers::facts::pull_request::view::{
    Account, AutoMerge, Ci, Comment, FailedCheck, News, Readiness, State, Trouble, View,
};
use reconcilers::manifest::PullRequestRules;
use reconcilers::names::CommitId;
use reconcilers::resources::pull_request::decide::{
    Case, Decision, Next, Obstacle, Upkeep, Wait, Work, decide,
};
use serde_json::json;

const URL: &str = "https://github.com/acme/shop/pull/1";
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn commit(digit: char) -> CommitId {
    digit.to_string().repeat(40).parse().unwrap()
}

fn push(head: char) -> Push {
    Push {
        head: commit(head),
        in_place_of_head: None,
        done_at: Some(1),
        at: Some(NOW),
        has_workflows: false,
    }
}

fn account(login: &str) -> Account {
    Account { login: login.into(), is_member: login == "kim" }
}

fn ready_view() -> View {
    View {
        state: State::Open,
        head: commit('a'),
        branch: "api".parse().unwrap(),
        base: "main".parse().unwrap(),
        title: "Add the API".into(),
        is_draft: false,
        readiness: Readiness::Ready,
        reviewers: Vec::new(),
        objectors: Vec::new(),
        ci: Ci::default(),
        is_queued: Some(false),
        auto_merge: AutoMerge::Off,
        comments: Vec::new(),
    }
}

/// It starts with work that is done at `a`, and a pull request that is ready at that commit.
#[derive(Clone)]
struct Story {
    pull_request: PullRequest,
    rules: PullRequestRules,
    head: CommitId,
    done_at: i64,
    /// Replaces the work that is done.
    work: Option<Work<'static>>,
    has_its_head: bool,
    is_merge_in_source: bool,
    retry: bool,
    minutes_later: i64,
}

fn story(change: impl FnOnce(&mut Story)) -> Story {
    let mut story = Story {
        pull_request: PullRequest::default(),
        rules: PullRequestRules::default(),
        head: commit('a'),
        done_at: 1,
        work: None,
        has_its_head: false,
        is_merge_in_source: false,
        retry: false,
        minutes_later: 0,
    };
    story.pull_request.note_push(push('a'));
    story.pull_request.note_opened(URL.into());
    story.hear(|_| ());
    change(&mut story);
    story
}

impl Story {
    fn view(&mut self) -> &mut View {
        self.pull_request.view.as_mut().unwrap()
    }

    /// Returns the HEAD that has landed, if one has.
    fn hear(&mut self, change: impl FnOnce(&mut Answer)) -> Option<CommitId> {
        let mut answer = Answer {
            url: URL.into(),
            view: ready_view(),
            remote_tip: None,
            only_catches_up: false,
            is_in_branch: false,
        };
        change(&mut answer);
        answer.remote_tip.get_or_insert(answer.view.head.clone());
        self.pull_request.hear(answer, &self.rules, NOW).map(|it| it.head)
    }

    fn fail_to_answer(&mut self, is_outage: bool) {
        self.pull_request.note_trouble(Trouble { cause: "502".into(), is_outage }, NOW);
    }

    fn decide(&self) -> Decision {
        decide(&Case {
            pull_request: &self.pull_request,
            rules: &self.rules,
            work: self.work.clone().unwrap_or(Work::Done(&self.head, Some(self.done_at))),
            source: &"main".parse().unwrap(),
            has_its_head: self.has_its_head,
            is_merge_in_source: self.is_merge_in_source,
            retry: self.retry,
            timeout: SignedDuration::from_mins(30),
            now: NOW + SignedDuration::from_mins(self.minutes_later),
        })
    }

    fn next(&self) -> Next {
        self.decide().next
    }

    fn upkeep(&self) -> Upkeep {
        self.decide().upkeep
    }
}

fn is_fault(next: Next) -> bool {
    matches!(next, Next::Blocked(Obstacle::Fault(_)))
}

#[test]
fn each_thing_in_its_way_is_named() {
    let names = |name: &str| vec![name.to_owned()];
    type Event = fn(&mut Story);
    let cases: [(Event, Next); 15] = [
        (|_| (), Next::Merge(commit('a'))),
        (|it| it.rules.merge = false, Next::Wait(Wait::PersonsMerge)),
        (|it| it.view().is_draft = true, Next::Wait(Wait::Draft)),
        (|it| it.view().objectors.push(account("kim")), Next::Wait(Wait::Objectors(names("kim")))),
        (
            |it| it.view().objectors.push(account("bot")),
            Next::Blocked(Obstacle::Strangers(names("bot"))),
        ),
        (|it| it.view().ci.running.push("lint".into()), Next::Wait(Wait::Checks(names("lint")))),
        (|it| it.view().readiness = Readiness::NeedsReview, Next::Wait(Wait::Review(Vec::new()))),
        (|it| it.view().readiness = Readiness::Blocked, Next::Wait(Wait::Rules)),
        (|it| it.view().readiness = Readiness::Unknown, Next::Wait(Wait::Answer)),
        (|it| it.view().is_queued = Some(true), Next::Wait(Wait::MergeQueue)),
        (|it| it.view().state = State::Closed, Next::Blocked(Obstacle::Closed)),
        (|it| it.view().head = commit('f'), Next::Blocked(Obstacle::ForeignPush)),
        (
            |it| it.view().base = "next".parse().unwrap(),
            Next::Blocked(Obstacle::OtherBase("next".parse().unwrap())),
        ),
        (
            |it| it.view().state = State::Merged(commit('e')),
            Next::Blocked(Obstacle::MergedElsewhere),
        ),
        (|it| it.head = commit('b'), Next::Publish),
    ];
    for (change, expected) in cases {
        assert_eq!(story(change).next(), expected);
    }
}

#[test]
fn workflows_get_a_minute_to_announce_their_checks() {
    let mut story =
        story(|it| it.pull_request.note_push(Push { has_workflows: true, ..push('a') }));
    assert_eq!(story.next(), Next::Wait(Wait::Checks(Vec::new())));
    story.minutes_later = 1;
    assert_eq!(story.next(), Next::Merge(commit('a')));
}

#[test]
fn what_was_learnt_stands_through_an_outage_which_ends_with_a_person() {
    let mut story = story(|it| it.fail_to_answer(true));
    assert_eq!(story.next(), Next::Wait(Wait::Outage("502".into())));
    story.minutes_later = 120;
    assert_eq!(story.next(), Next::Blocked(Obstacle::NoAnswer("502".into())));

    story.hear(|it| it.view.readiness = Readiness::Conflicting);
    story.hear(|it| it.view.readiness = Readiness::Unknown);
    story.fail_to_answer(true);
    assert!(is_fault(story.next()));
    // "Ready" is the one answer that does not outlast a doubt.
    story.hear(|_| ());
    story.hear(|it| it.view.readiness = Readiness::Unknown);
    assert_eq!(story.next(), Next::Wait(Wait::Answer));
}

#[test]
fn a_forge_that_lags_behind_a_push_blames_nobody_and_merges_nothing() {
    let mut story = story(|it| it.pull_request.note_push(push('b')));
    story.head = commit('b');
    story.hear(|it| it.remote_tip = Some(commit('b')));
    assert_eq!(story.next(), Next::Wait(Wait::Answer));
    // Here a person has really taken the push back.
    story.has_its_head = true;
    story.hear(|_| ());
    assert_eq!(story.next(), Next::Blocked(Obstacle::ForeignPush));
}

#[test]
fn others_commits_count_once_they_only_catch_up_or_were_pulled_and_done() {
    let mut story = story(|it| _ = it.hear(|it| it.view.head = commit('f')));
    story.head = commit('b');
    assert_eq!(story.next(), Next::Blocked(Obstacle::ForeignPush));
    story.has_its_head = true;
    assert_eq!(story.next(), Next::Publish);

    story.head = commit('a');
    story.hear(|it| {
        it.view.head = commit('f');
        it.only_catches_up = true;
    });
    assert_eq!(story.next(), Next::Merge(commit('f')));
}

#[test]
fn a_merge_lands_the_head_whose_work_it_holds() {
    let landed = |at: char, is_in_branch: bool| {
        let mut story = story(|it| {
            it.pull_request.note_push(Push { in_place_of_head: Some(commit('c')), ..push('b') })
        });
        story.hear(|it| {
            it.view.state = State::Merged(commit('e'));
            it.view.head = commit(at);
            it.remote_tip = Some(commit('c'));
            it.is_in_branch = is_in_branch;
        })
    };
    assert_eq!(landed('c', false), Some(commit('b')));
    assert_eq!(landed('a', false), Some(commit('a')), "it was merged just before the push");
    assert_eq!(landed('f', false), Some(commit('b')), "somebody pressed Update branch");
    assert_eq!(landed('f', true), Some(commit('f')), "the agent pushed by itself");
}

#[test]
fn the_merge_queue_is_asked_once_for_each_head() {
    let mut story = story(|it| it.pull_request.note_enqueued(NOW));
    story.hear(|it| it.view.is_queued = None);
    assert_eq!(story.next(), Next::Wait(Wait::MergeQueue));
    story.minutes_later = 30;
    assert!(is_fault(story.next()));

    story.hear(|_| ());
    story.done_at = 2;
    story.pull_request.note_push(Push { done_at: Some(2), ..push('a') });
    assert!(is_fault(story.next()) && story.upkeep().news.len() == 1);
    story.retry = true;
    assert_eq!(story.next(), Next::Merge(commit('a')));
}

#[test]
fn it_leaves_the_merge_queue_once_hiveform_would_not_merge_it() {
    let changes: [fn(&mut Story); 5] = [
        |it| it.view().objectors.push(account("kim")),
        |it| it.head = commit('b'),
        |it| it.work = Some(Work::Unfinished),
        |it| it.work = Some(Work::Conflicting),
        |it| it.rules.merge = false,
    ];
    let queued = story(|it| it.pull_request.note_enqueued(NOW));
    assert!(!queued.upkeep().dequeue);
    for change in changes {
        let mut story = queued.clone();
        change(&mut story);
        assert!(story.upkeep().dequeue);
    }
    let by_a_person = story(|it| {
        it.rules.merge = false;
        it.hear(|it| it.view.is_queued = Some(true));
    });
    assert_eq!(by_a_person.upkeep(), Upkeep::default());
}

#[test]
fn only_an_auto_merge_that_may_be_hiveforms_is_turned_off() {
    for (by, merges, expected) in [
        (AutoMerge::ByAuthor, true, true),
        (AutoMerge::ByAuthor, false, false),
        (AutoMerge::ByOther, true, false),
    ] {
        let mut story = story(|it| it.view().auto_merge = by);
        story.rules.merge = merges;
        assert_eq!(story.upkeep().disarm, expected, "{by:?} {merges}");
    }
}

#[test]
fn a_record_of_the_last_release_opens_and_may_be_armed() {
    for is_withdrawn in [false, true] {
        let stored = json!({"proposal": {
            "url": URL, "head": commit('a'), "answers": 1, "mailed": ["key"], "is_withdrawn": is_withdrawn,
        }});
        let record: Record = serde_json::from_value(stored).unwrap();
        assert_eq!(serde_json::from_value::<Record>(json!(record)).unwrap(), record);
        let story = story(|it| it.pull_request = record.pull_request.unwrap());
        assert!(story.pull_request.mailed.contains("key"));
        assert_eq!(story.upkeep().disarm, !is_withdrawn);
        assert_eq!(
            story.next(),
            if is_withdrawn { Next::Publish } else { Next::Wait(Wait::Answer) }
        );
    }
}

#[test]
fn a_new_task_of_the_same_name_is_not_held_by_a_close_of_the_old_one() {
    for is_same_task in [true, false] {
        let mut story = story(|it| it.view().state = State::Closed);
        story.pull_request = story.pull_request.carried_over(is_same_task);
        assert_eq!(story.next() == Next::Publish, !is_same_task);
    }
}

#[test]
fn only_trusted_comments_are_kept_and_each_is_mailed_once() {
    let comment = |login: &str| Comment {
        author: account(login),
        news: News { key: login.into(), text: String::new() },
    };
    let hear = |story: &mut Story| {
        story.hear(|it| it.view.comments = ["kim", "rabbit[bot]", "mallory"].map(comment).into())
    };
    let keys = |story: &Story| Vec::from_iter(story.upkeep().news.into_iter().map(|it| it.key));
    let mut story = story(|it| it.rules.trust.push("@Rabbit".into()));
    hear(&mut story);
    assert_eq!(
        (keys(&story), story.view().comments.len()),
        (vec!["kim".into(), "rabbit[bot]".into()], 2)
    );
    // The supervisor goes by the recorded policy, whichever manifest the forge was asked under.
    story.rules.trust.clear();
    assert_eq!(keys(&story), ["kim"]);
    story.pull_request.note_mailed(["kim".to_owned()].into_iter());
    hear(&mut story);
    assert_eq!(keys(&story), [""; 0]);
}

/// Each is reason enough not to merge, whatever else holds.
const REASONS: [fn(&mut Story); 14] = [
    |it| it.rules.merge = false,
    |it| it.view().is_draft = true,
    |it| it.view().objectors.push(account("kim")),
    |it| it.view().objectors.push(account("bot")),
    |it| it.view().state = State::Closed,
    |it| it.view().head = commit('f'),
    |it| it.view().readiness = Readiness::Behind,
    |it| it.view().ci.running.push("lint".into()),
    |it| it.view().ci.failed.push(FailedCheck { name: "lint".into(), url: String::new() }),
    |it| it.head = commit('b'),
    |it| it.work = Some(Work::Unfinished),
    |it| it.work = Some(Work::CalledOff("it is paused".into())),
    |it| it.pull_request.pushing = Some(push('b')),
    |it| it.fail_to_answer(true),
];

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(24), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_mix_of_reasons_cancels_out(
        reasons in prop::collection::vec(0..REASONS.len(), 1..5),
        (retry, has_its_head, minutes_later) in (any::<bool>(), any::<bool>(), 0..500_i64),
    ) {
        let story = Story { retry, has_its_head, minutes_later, ..story(|it| reasons.iter().for_each(|at| REASONS[*at](it))) };
        let Decision { upkeep, next } = story.decide();
        prop_assert!(!matches!(next, Next::Merge(_)));
        if story.pull_request.was_closed_by_a_person() {
            prop_assert_eq!(next, Next::Blocked(Obstacle::Closed));
        } else {
            prop_assert_eq!(upkeep.close.is_some(), matches!(story.work, Some(Work::CalledOff(_))));
        }
    }
}
