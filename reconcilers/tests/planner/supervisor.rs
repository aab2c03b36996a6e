//! When the supervisor looks, and what it starts.

use std::time::Duration;

use reconcilers::manifest::policy::Policy;
use reconcilers::plan::Plan;
use reconcilers::planners::outlook::Outlook;
use reconcilers::supervisor::{Agenda, Job};
use reconcilers::text::list;

use crate::model::{Model, desire};

const EVERY: Duration = Duration::from_secs(90);

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// A plan that creates `a`, `b` and `c`, and archives `x` and `y`.
fn busy_plan(rules: &str) -> (Plan, Policy) {
    let tasks = "workspaces = { a = {}, b = {}, c = {}, x = {}, y = {} }";
    let desired = desire(&format!("version = 1\n{rules}\n{tasks}")).unwrap();
    let mut model = Model::default().with_primary();
    for name in ["x", "y"].map(|it| it.parse().unwrap()) {
        model.open(&name);
        model.finish(&name);
    }
    model.policy = model.approve(&desired);
    (model.plan(&desired), desired.policy)
}

fn started(agenda: &mut Agenda, (plan, policy): &(Plan, Policy), most: usize) -> String {
    let jobs = agenda.start(plan, policy, most);
    let mut ids = Vec::from_iter(jobs.iter().flat_map(|it| &it.1).map(|it| it.id().to_string()));
    ids.sort();
    list(ids).replace("workspace.", "")
}

fn end(agenda: &mut Agenda, names: &[&str]) {
    names.iter().for_each(|it| agenda.end(&Job::Workspace(it.parse().unwrap())));
}

#[test]
fn slow_creates_hold_up_only_other_creates() {
    let plan = busy_plan("");
    let mut agenda = Agenda::default();
    assert_eq!(started(&mut agenda, &plan, 1), "a:create, x:archive");
    assert_eq!(started(&mut agenda, &plan, 1), "");
    assert_eq!(started(&mut agenda, &plan, 2), "b:create, y:archive");
    assert_eq!(list(agenda.jobs.under_way()), "a, b, x, y");
}

#[test]
fn an_action_that_fails_unchanged_waits_for_the_next_period() {
    let plan = busy_plan("");
    let mut agenda = Agenda::default();
    assert!(agenda.begin_look(at(0), || EVERY));
    started(&mut agenda, &plan, 9);
    let create = plan.0.actions.iter().find(|it| it.id().to_string() == "workspace.a:create");
    agenda.jobs.note_failure(create.unwrap(), Some(&plan.0));
    end(&mut agenda, &["a", "b"]);

    assert!(!agenda.begin_look(at(89), || EVERY));
    assert_eq!(started(&mut agenda, &plan, 9), "b:create");
    assert!(agenda.begin_look(at(90), || EVERY));
    assert_eq!(started(&mut agenda, &plan, 9), "a:create");
}

#[test]
fn an_action_that_keeps_coming_back_is_given_up() {
    let plan = busy_plan("");
    let mut agenda = Agenda::default();
    let tries = (0..50).filter(|_| {
        end(&mut agenda, &["a"]);
        started(&mut agenda, &plan, 9).contains("a:create")
    });
    assert_eq!(tries.count(), 8);
}

#[test]
fn archives_stop_at_their_limit_for_a_period() {
    let plan = busy_plan("archive.max_per_sweep = 1");
    let mut agenda = Agenda::default();
    assert_eq!(started(&mut agenda, &plan, 9), "a:create, b:create, c:create, x:archive");
    end(&mut agenda, &["x"]);
    assert_eq!(started(&mut agenda, &plan, 9), "");
}

#[test]
fn a_silent_remote_stops_what_needs_it_and_is_asked_less_and_less_often() {
    let plan = busy_plan("");
    let mut agenda = Agenda::default();
    let mut fetches = Vec::new();
    for second in 0..300 {
        if agenda.begin_look(at(second), || EVERY) {
            agenda.note_fetch(at(second), false);
            fetches.push(second);
        }
        assert_eq!(started(&mut agenda, &plan, 9), "");
    }
    assert_eq!(fetches, [0, 2, 6, 14, 30, 62, 126, 216]);
    agenda.note_fetch(at(300), true);
    assert_ne!(started(&mut agenda, &plan, 9), "");
}

#[test]
fn it_gives_up_only_when_stuck_twice_in_a_row_with_a_new_period_between() {
    let stuck = || Outlook::Stuck(Vec::new());
    let mut agenda = Agenda::default();
    agenda.begin_look(at(0), || EVERY);
    assert_eq!(agenda.final_reasons(at(1), stuck()), None);
    assert!(agenda.is_look_due(at(1)) && agenda.begin_look(at(1), || EVERY));
    assert_eq!(agenda.final_reasons(at(2), Outlook::Going), None);
    assert_eq!(agenda.final_reasons(at(3), stuck()), None);
    assert!(agenda.final_reasons(at(4), stuck()).is_some());
}

/// The second at which the end of a job is reported, after a report that took this long.
fn next_report(took_ms: u64, is_going: bool) -> Option<u64> {
    let mut agenda = Agenda::default();
    assert!(agenda.takes_report(Duration::ZERO, &[], is_going));
    agenda.note_report(Duration::from_millis(took_ms));
    assert!(!agenda.takes_report(Duration::ZERO, &[], is_going), "nothing has happened");
    agenda.end(&Job::Project);
    (0..60).find(|second| agenda.takes_report(Duration::from_secs(*second), &[], is_going))
}

#[test]
fn slow_reports_come_less_often_while_work_goes_on() {
    assert_eq!([5, 100, 5000].map(|took| next_report(took, true)), [2, 10, 30].map(Some));
}

#[test]
fn the_last_report_does_not_wait() {
    assert_eq!(next_report(5000, false), Some(0));
}

#[test]
fn it_glances_often_after_an_event_and_seldom_when_all_is_quiet() {
    let mut agenda = Agenda::default();
    agenda.note_event(Duration::from_secs(100));
    let glance = |second| agenda.glance(Duration::from_secs(second)).as_millis();
    assert_eq!([100, 105, 3600].map(glance), [10, 50, 200]);
}
