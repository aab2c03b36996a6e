//! A child's reminders, and its stop gate.

use reconcilers::names::GateName;

use super::seat::Seat;
use super::{Hold, MINUTE, is_within};
use crate::adapters::anti_hall::summary::view::{self, Said};

const CAP: u8 = 2;
const REPORT_FRESH: i64 = 5 * MINUTE;
const TICK_FRESH: i64 = 2 * MINUTE;

/// The reminders that a child gets with a prompt.
pub fn news(seat: &mut Seat) -> Vec<Option<String>> {
    let is_outdated = matches!(done_gate(seat), Some(false));
    let gates = is_outdated.then(|| "HEAD has moved since `hiveform done`; run it again.".into());
    let mail = seat.mail();
    // So that the next tool call does not say it again.
    seat.if_news("mail", mail.clone());
    let broadcasts = (seat.own().broadcast_unread_from_others > 0)
        .then(|| "There are new broadcasts: `hiveform mesh read`.".into());
    vec![mail, seat.if_news("broadcasts", broadcasts), seat.if_news("gates", gates)]
}

/// The reasons to refuse a child's stop.
pub fn holds(seat: &Seat) -> Vec<Hold> {
    let report = (!has_reported(seat) && done_gate(seat) != Some(true)).then(|| {
        "Report before you stop: `hiveform done` if the work is finished and committed, else \
         `hiveform heartbeat --summary TEXT`."
            .into()
    });
    let hold = |(cause, text)| Hold { cause, text, cap: CAP, last_words: "" };
    [("inbox", seat.mail()), ("report", report)].map(hold).into()
}

/// Whether `done` holds at HEAD. None if it is not set, which spares reading HEAD.
fn done_gate(seat: &Seat) -> Option<bool> {
    seat.own()
        .marks()
        .contains_key(&GateName::done())
        .then(|| seat.with_gates(|gates| gates.is_done()))
}

/// A summary, a broadcast or a question counts. So does a tick that found nothing to do.
fn has_reported(seat: &Seat) -> bool {
    let Seat { site, summary, id, .. } = seat;
    let primary = summary.workspaces.get(&site.project.primary_id());
    let questions = primary.into_iter().flat_map(|primary| &primary.pending_questions);
    let is_report =
        |said: &Said| said.from.as_deref() == Some(id.as_str()) && is_within(said.ts, REPORT_FRESH);
    summary.recent.iter().chain(questions).any(is_report)
        || view::last_tick(&site.store, id).is_some_and(|tick| {
            tick.known && tick.unread_total == Some(0) && is_within(tick.ts, TICK_FRESH)
        })
}
