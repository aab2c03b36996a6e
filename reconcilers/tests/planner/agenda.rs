//! When the supervisor reports.

use std::time::Duration;

use reconcilers::supervisor::{Agenda, Job};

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
