//! The events of an agent's turns: what it is told, and when it may stop.

mod child;
mod primary;
mod role;
mod seat;

use anyhow::Result;
use reconcilers::manifest::Rule;
use reconcilers::names::sha256_hex;
use reconcilers::text::count;

use seat::Seat;

use super::protocol::{Answer, Event};
use super::session::{Role, Session};
use crate::adapters::anti_hall::now_ms;
use crate::agents::mesh::wake;

const MINUTE: i64 = 60_000;
/// The same reminder is not given again any sooner.
const REPEAT_AFTER: i64 = 10 * MINUTE;

/// A reason to refuse an agent's stop.
struct Hold {
    cause: &'static str,
    /// None once the cause has cleared.
    text: Option<String>,
    /// How many stops it may refuse before it clears.
    cap: u8,
    /// Added to the last refusal.
    last_words: &'static str,
}

/// Answers `SessionStart`.
pub fn session_start(event: &Event) -> Result<Option<Answer>> {
    let Some(session) = session(event, [Rule::Role; 2])? else { return Ok(None) };
    let Some(mut seat) = Seat::take(event, &session)? else { return Ok(None) };
    // After a compaction the agent no longer knows what it was told.
    seat.memory.told.clear();
    if seat.is_primary {
        primary::find_replies(&seat)?;
    }
    let lines = [Some(role::text(&seat)), seat.mail()];
    seat.tell(lines)
}

/// Answers `UserPromptSubmit`.
pub fn prompt(event: &Event) -> Result<Option<Answer>> {
    let Some(session) = session(event, [Rule::ParentInbox, Rule::ChildTurn])? else {
        return Ok(None);
    };
    let Some(mut seat) = Seat::take(event, &session)? else { return Ok(None) };
    let lines = if seat.is_primary { primary::news(&mut seat) } else { child::news(&mut seat) };
    seat.tell(lines)
}

/// Answers the event that follows a shell command.
pub fn after_tool(event: &Event) -> Result<Option<Answer>> {
    let Some(session) = session(event, [Rule::ReplyTracker, Rule::ChildDrain])? else {
        return Ok(None);
    };
    // hiveform's own `send` records its replies itself.
    let command = event.tool_input.command.as_deref().unwrap_or_default();
    let may_have_replied = command.contains("devswarm") && command.contains("send");
    if !may_have_replied && session.role() == Role::Primary {
        return Ok(None);
    }
    let Some(mut seat) = Seat::find(event, &session)? else { return Ok(None) };
    if seat.is_primary {
        return primary::find_replies(&seat).map(|()| None);
    }
    let mail = seat.if_news("mail", seat.mail());
    seat.tell([mail])
}

/// Answers `Stop`.
pub fn stop(event: &Event) -> Result<Option<Answer>> {
    let Some(session) = session(event, [Rule::ParentGate, Rule::ChildGate])? else {
        return Ok(None);
    };
    let Some(mut seat) = Seat::find(event, &session)? else { return Ok(None) };
    let holds = if seat.is_primary { primary::holds(&seat) } else { child::holds(&seat) };
    let mut reasons = Vec::new();
    for Hold { cause, text, cap, last_words } in holds {
        let Some(text) = text else {
            seat.memory.blocks.remove(cause);
            continue;
        };
        let blocks = seat.memory.blocks.entry(cause.into()).or_default();
        if !event.stop_hook_active && *blocks < cap {
            *blocks += 1;
            reasons.push(if *blocks == cap { text + last_words } else { text });
        }
    }
    // A refusal that is not counted could repeat for ever, so if saving fails, the error allows the
    // stop.
    seat.save()?;
    Ok(match reasons[..] {
        [] => event.dialect().answers_every_stop.then_some(Answer::Proceed),
        _ => Some(Answer::KeepWorking(format!("hiveform: {}", reasons.join("\n")))),
    })
}

/// Whether the session is its workspace's agent, and not a second session or a visitor.
pub fn has_seat(event: &Event, session: &Session) -> Result<bool> {
    Ok(Seat::find(event, session)?.is_some())
}

/// The session, if it is a swarm's main thread and obeys the rule for its role.
fn session(event: &Event, [primary, child]: [Rule; 2]) -> Result<Option<Session>> {
    if event.agent_id.is_some() {
        return Ok(None);
    }
    let rule = |it: &Session| if it.role() == Role::Primary { primary } else { child };
    Ok(Session::of(event)?.filter(|it| it.is_active && it.obeys(rule(it))))
}

impl Seat<'_> {
    fn tell(self, lines: impl IntoIterator<Item = Option<String>>) -> Result<Option<Answer>> {
        self.save()?;
        let text = Vec::from_iter(lines.into_iter().flatten()).join("\n");
        Ok((!text.is_empty()).then(|| Answer::Context(format!("hiveform: {text}"))))
    }

    /// The text, unless the agent was told just that a short while ago.
    fn if_news(&mut self, topic: &str, text: Option<String>) -> Option<String> {
        let Some(text) = text else {
            self.memory.told.remove(topic);
            return None;
        };
        let digest = sha256_hex(&text)[..16].to_owned();
        let told = self.memory.told.get(topic);
        if told.is_some_and(|(same, at)| *same == digest && is_within(*at, REPEAT_AFTER)) {
            return None;
        }
        self.memory.told.insert(topic.into(), (digest, now_ms()));
        Some(text)
    }

    fn mail(&self) -> Option<String> {
        let own = self.own();
        if own.unread_unknown {
            return Some("Your mailbox cannot be read. `hiveform diagnose` says why.".into());
        }
        let urgent = if own.is_urgent() { ", urgent" } else { "" };
        let asks = if own.archive_requested { ", with a request to wind up" } else { "" };
        (own.unread > 0).then(|| {
            let mail = count(own.unread, "unread message");
            let read = self.read_command();
            format!("{mail}{urgent}{asks}. Run {read}, then the ack command that it prints.")
        })
    }

    fn read_command(&self) -> &'static str {
        wake::read_command(!self.is_primary)
    }
}

/// A time in the future is not recent.
fn is_within(at: i64, span: i64) -> bool {
    (0..span).contains(&now_ms().saturating_sub(at))
}
