//! An owner's records: the agent's published state, its transcript, and what follows from the end of
//! a turn.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::agent_state::{Ending, Event, Phase, Refusal};
use reconcilers::facts::{AgentState, Delivered, ProviderRefusal, RefusalCause};
use reconcilers::plan::grant::Role;
use reconcilers::text::{clipped, inert};

use super::{Order, mail};
use crate::adapters::hosts;
use crate::adapters::site::Site;
use crate::adapters::state::{AgentFolder, Cursors, OwnerProcess, Published};
use crate::sys::files::{Durability, write_atomic};
use crate::sys::lineage;
use crate::sys::process::{Log, Mark};
use crate::sys::redact::redact;

/// The owner looks at least twice as often. A longer gap means that it, or the machine, stood still.
const LONGEST_GAP: Duration = Duration::from_secs(4);
/// How many lines of a prompt, and of a tool's output, the transcript keeps.
const PROMPT_LINES: usize = 60;
const OUTPUT_LINES: usize = 12;

/// What the plan reacts to.
type Outline = (u32, Phase, Option<u32>, Option<String>);

pub struct Recorder<'a> {
    site: &'a Site,
    folder: &'a AgentFolder,
    published: Published,
    /// None for a program, whose log is its own output.
    transcript: Option<Log>,
    /// Whether the transcript is shown on the owner's terminal too.
    pub shows_transcript: bool,
    /// The mail of the turn that is under way.
    pub delivered: Delivered,
    /// Whether it waits for a person's answer while it runs on, which is not work.
    pub is_waiting: bool,
    /// A reviewer has none.
    has_allow_list: bool,
    clock: Instant,
    turn_began: Instant,
    written: (Instant, Outline, u64),
    is_behind: bool,
}

impl<'a> Recorder<'a> {
    /// Publishes that this process is the agent's owner.
    pub fn open(
        site: &'a Site,
        folder: &'a AgentFolder,
        order: &Order,
        mark: &Mark,
    ) -> Result<Self> {
        let host = hosts::abilities(&order.command);
        let mut published = folder.published()?;
        let pid = std::process::id();
        published.owner =
            Some(OwnerProcess { pid, birth: lineage::birth(pid), mark: mark.clone() });
        let state = &mut published.state;
        state.exit(Ending::Killed, Timestamp::now());
        state.launch = order.launch;
        state.command = Some(order.command.argv.clone());
        state.host = host.name.into();
        state.conversation = order.resume.clone();
        state.turn = order.turn.number;
        state.note(Event::Began, Timestamp::now());
        folder.publish(&published)?;
        let now = Instant::now();
        Ok(Self {
            site,
            folder,
            written: (now, outline(&published.state), published.state.tokens),
            published,
            transcript: host.converses.then(|| Log::append(&order.log).ok()).flatten(),
            shows_transcript: false,
            delivered: order.turn.delivered.clone(),
            is_waiting: false,
            has_allow_list: order.grant.as_ref().is_some_and(|it| it.role == Role::Author),
            clock: now,
            turn_began: now,
            is_behind: false,
        })
    }

    pub fn state(&self) -> &AgentState {
        &self.published.state
    }

    pub fn state_mut(&mut self) -> &mut AgentState {
        self.is_behind = true;
        &mut self.published.state
    }

    pub fn cursors(&self) -> Cursors {
        self.published.cursors.clone()
    }

    /// Brings the clocks up to date. They stand still while the machine sleeps.
    pub fn pass_time(&mut self) {
        let elapsed = std::mem::replace(&mut self.clock, Instant::now()).elapsed().min(LONGEST_GAP);
        if self.state().phase == Phase::Busy && !self.is_waiting {
            self.state_mut().pass(SignedDuration::try_from(elapsed).unwrap_or_default());
        }
    }

    pub fn note(&mut self, event: Event) {
        self.pass_time();
        let event = masked(event);
        self.transcribe(&event);
        let had_answered = self.state().has_answered;
        if event == Event::Began && !self.state().is_in_turn() {
            self.turn_began = Instant::now();
        }
        let ending = if let Event::Ended(ending) = &event { Some(ending.clone()) } else { None };
        self.state_mut().note(event, Timestamp::now());
        let recorded = match ending {
            Some(ending) => self.after_turn(&ending),
            None if self.state().has_answered && !had_answered => self.lift_refusals(),
            None => Ok(()),
        };
        if let Err(error) = recorded {
            self.remark(&format!("{error:#}"));
        }
    }

    /// Marks the turn's mail as read, or tells the other agents of a refusal by the provider.
    fn after_turn(&mut self, ending: &Ending) -> Result<()> {
        let delivered = std::mem::take(&mut self.delivered);
        if *ending == Ending::Finished && !delivered.is_empty() {
            let mesh = self.site.mesh_writer()?;
            mail::mark_as_read(&mesh, &delivered)?;
            return mesh.refresh_summary();
        }
        let AgentState { command: Some(command), host, .. } = self.state() else { return Ok(()) };
        let refusals = self.site.state.provider_refusals()?;
        let earlier = refusals.iter().find(|it| it.command == *command).map(|it| &it.cause);
        let at = Timestamp::now();
        let Some(cause) = RefusalCause::of(ending, earlier, at) else { return Ok(()) };
        let refusal = ProviderRefusal { command: command.clone(), host: host.clone(), at, cause };
        self.site.state.note_provider_refusal(&refusal)
    }

    /// The model has answered, so refusals from before this turn are over.
    fn lift_refusals(&self) -> Result<()> {
        let AgentState { command: Some(command), host, since, .. } = self.state() else {
            return Ok(());
        };
        for refusal in self.site.state.provider_refusals()? {
            let is_in_the_future = refusal.at > Timestamp::now();
            if refusal.concerns(command, host) && (Some(refusal.at) < *since || is_in_the_future) {
                self.site.state.lift_provider_refusal(&refusal.command)?;
            }
        }
        Ok(())
    }

    /// The longest time for which the published clocks may lag.
    pub fn lag(&self) -> Duration {
        (self.turn_began.elapsed() / 4).clamp(Duration::from_millis(500), Duration::from_secs(10))
    }

    /// Publishes the state if it has changed in a way that matters, or long enough ago. A full disk
    /// is no reason to stop the agent, so a failure only means another try.
    pub fn publish(&mut self, cursors: &Cursors) {
        let (at, written, tokens) = &self.written;
        let now = outline(self.state());
        let is_news = now != *written;
        let lag =
            if self.state().tokens == *tokens { self.lag() } else { Duration::from_millis(500) };
        if !is_news && (!self.is_behind || at.elapsed() < lag) {
            return;
        }
        self.published.cursors.clone_from(cursors);
        if self.folder.publish(&self.published).is_ok() {
            self.written = (Instant::now(), now, self.state().tokens);
            self.is_behind = false;
            if is_news {
                let stamp = Timestamp::now().to_string();
                let _ = write_atomic(&self.site.state.turns_file(), stamp, Durability::Fleeting);
            }
        }
    }

    /// Adds a prompt to the transcript.
    pub fn note_prompt(&mut self, prompt: Option<&str>) {
        let program = self.state().command.as_ref().map(|it| it.name()).unwrap_or_default();
        let heading = format!("--- {program}, {:.0}", Timestamp::now());
        self.write(&format!(
            "{heading}\n{}",
            excerpt(prompt.unwrap_or_default(), "> ", PROMPT_LINES)
        ));
    }

    /// Adds a line of hiveform's own to the transcript.
    pub fn remark(&mut self, text: &str) {
        self.write(&format!("! {text}"));
    }

    fn transcribe(&mut self, event: &Event) {
        match event {
            Event::Said(words) => self.write(words),
            Event::Used(tool) => {
                self.write(&format!("$ {}", excerpt(tool, "  ", OUTPUT_LINES).trim_start()))
            }
            Event::Printed(output) => self.write(&excerpt(output, "  | ", OUTPUT_LINES)),
            Event::Refused(Refusal { reason, allow, .. }) => {
                let line = allow
                    .as_ref()
                    .filter(|_| self.has_allow_list)
                    .map(|entry| format!("; to permit it: allow = [{entry:?}]"));
                self.remark(&format!("refused: {reason}{}", line.unwrap_or_default()));
            }
            Event::Dialog(dialog) => self.remark(&format!("it waits at {dialog}")),
            Event::Ended(ending) if *ending != Ending::Finished => self.remark(&ending.to_string()),
            _ => {}
        }
    }

    fn write(&mut self, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let text = inert(redact(text.trim_end())) + "\n";
        if let Some(transcript) = &mut self.transcript {
            transcript.add(text.as_bytes());
            transcript.flush();
        }
        if self.shows_transcript {
            let _ = io::stdout().write_all(text.as_bytes());
        }
    }
}

fn outline(state: &AgentState) -> Outline {
    (state.turn, state.phase.clone(), state.pid, state.conversation.clone())
}

/// The event without credentials, as the state keeps it.
fn masked(event: Event) -> Event {
    match event {
        Event::Said(words) => Event::Said(redact(&words)),
        Event::Printed(output) => Event::Printed(redact(&output)),
        Event::Used(tool) => Event::Used(redact(&tool)),
        Event::Dialog(dialog) => Event::Dialog(redact(&dialog)),
        Event::Refused(Refusal { command, reason, allow }) => Event::Refused(Refusal {
            command: redact(&command),
            reason: redact(&reason),
            allow: allow.as_deref().map(redact),
        }),
        Event::Ended(Ending::Failed(cause)) => Event::Ended(Ending::Failed(redact(&cause))),
        Event::Ended(Ending::LoginRefused(said)) => {
            Event::Ended(Ending::LoginRefused(redact(&said)))
        }
        other => other,
    }
}

/// At most `most` of a text's first and last lines, each after `prefix`.
fn excerpt(text: &str, prefix: &str, most: usize) -> String {
    let shown = |line: &str| {
        let is_long = line.len() > 2000;
        format!("{prefix}{}\n", if is_long { clipped(line, 2000) } else { line.into() })
    };
    let lines = Vec::from_iter(text.trim_end().lines());
    if lines.len() <= most {
        return lines.into_iter().map(shown).collect();
    }
    let gap = format!("[{} more lines]", lines.len() - most);
    let end = &lines[lines.len() - most / 2..];
    lines[..most / 2].iter().chain([&gap.as_str()]).chain(end).map(|line| shown(line)).collect()
}
