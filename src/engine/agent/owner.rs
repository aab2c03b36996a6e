//! The owner: the process that starts an agent, follows it through its host's driver, and ends all
//! that it started. It decides nothing but when a process is over; the plan decides the rest.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::facts::agent_state::{Ending, Event, Phase};
use reconcilers::manifest::MemorySize;
use reconcilers::names::AgentId;
use reconcilers::text::quote_last_lines;

use super::lines::Lines;
use super::recorder::Recorder;
use super::surroundings::{process_of, readable};
use super::{Order, Turn, control};
use crate::adapters::env_file;
use crate::adapters::hosts::{self, Conversation, Link, Permissions, Start};
use crate::adapters::site::Site;
use crate::adapters::state::{AgentFolder, Held, Slot};
use crate::sys::files::real_path;
use crate::sys::process::{Log, Mark, Owned, Signals, Source, Streams};
use crate::sys::{remove, screen};

/// How long processes have to end, where nobody has said.
const GRACE: Duration = Duration::from_secs(2);
/// A host that has done nothing this long after its start is assumed to be at a dialog.
const START_TIME: Duration = Duration::from_secs(45);
/// A host that has not acted on a wake within this time is started again.
const WAKE_TIME: Duration = Duration::from_secs(30);
/// How long a host that is to exit after its turn may take over that.
const EXIT_TIME: Duration = Duration::from_secs(5);
/// How often the owner looks at a host that is active, and at least at any agent.
const QUICK_LOOK: Duration = Duration::from_millis(250);
const SLOW_LOOK: Duration = Duration::from_secs(2);
/// How fast a runaway process is taken to grow, in bytes a second.
const GROWTH: f64 = (1 << 30) as f64;

/// `hiveform run-agent`: becomes the agent's owner if a start is on order, and if it has none.
pub fn run_as_ordered(site: &Site, id: &AgentId) -> Result<()> {
    // A terminal that closes, or a Ctrl-C in it, must not reach the agents that were started there.
    let _ = rustix::process::setsid();
    let folder = site.state.agent_folder(id);
    let lock = control::lock(&folder)?.context("the agent has an owner already")?;
    let order = folder.take(Slot::Start)?.context("no start is on order")?;
    own(site, &folder, lock, order).map(drop)
}

/// Runs the agent until it ends. An error means that its program could not be run.
pub fn own(
    site: &Site,
    folder: &AgentFolder,
    _alone: Held,
    order: Order,
) -> Result<Option<ExitStatus>> {
    let signals = Signals::take()?;
    folder.clear(Slot::Stop)?;
    folder.clear(Slot::Wake)?;
    let mark = Mark::new();
    let recorder = Recorder::open(site, folder, &order, &mark)?;
    let link = Link { cursors: recorder.cursors(), ..Link::default() };
    let mut owner = Owner { site, folder, order, signals, mark, recorder, link };
    let status = owner.run();
    if let Err(error) = &status {
        owner.recorder.note(Event::Ended(Ending::NotStarted(format!("{error:#}"))));
    }
    // What could not be ended is left for the plan to find.
    let is_clean = !matches!(status, Ok(None));
    if is_clean {
        owner.recorder.state_mut().exit(Ending::Finished, Timestamp::now());
    }
    owner.recorder.publish(&owner.link.cursors);
    status
}

struct Owner<'a> {
    site: &'a Site,
    folder: &'a AgentFolder,
    order: Order,
    signals: Signals,
    mark: Mark,
    recorder: Recorder<'a>,
    link: Link,
}

/// One process of the agent.
struct Running {
    process: Owned,
    conversation: Box<dyn Conversation>,
    output: Output,
    speaks_protocol: bool,
    lines: Lines,
    started: Instant,
    /// When its host last did anything.
    stirred: Instant,
    /// When it was given a prompt on which it has not acted, and whether that was a wake.
    unheard: Option<(Instant, bool)>,
    /// How its last turn ended, and when, if it is to exit now.
    leaving: Option<(Ending, Instant)>,
    memory_headroom: u64,
}

/// Where the output of a process goes.
enum Output {
    /// The owner reads it, and writes it to this log.
    Read(Log),
    /// tmux copies it to this file, which was last written then.
    Copied(File, Option<SystemTime>),
    /// It is on a person's terminal, or cannot be kept.
    Unseen,
}

/// Why a process is over.
enum Over {
    Exited,
    /// It is to be ended, with this grace.
    Ended(Ending, Duration),
    /// Its next turn takes a new process.
    Replaced,
}

impl Owner<'_> {
    /// Gives the exit status of the last process. None if some of its processes would not end.
    fn run(&mut self) -> Result<Option<ExitStatus>> {
        loop {
            let mut running = self.start()?;
            let failed = |error| Over::Ended(Ending::Failed(format!("{error:#}")), GRACE);
            let over =
                self.attend(&mut running).unwrap_or_else(|error: anyhow::Error| failed(error));
            let grace = if let Over::Ended(_, grace) = over { grace } else { GRACE };
            if let Err(error) = running.process.family.end(grace) {
                self.recorder.remark(&format!("{error:#}"));
                return Ok(None);
            }
            if matches!(over, Over::Replaced) {
                self.order.resume = self.recorder.state().conversation.clone();
                self.order.arguments.clear();
                continue;
            }
            return Ok(self.finish(running, over));
        }
    }

    fn start(&mut self) -> Result<Running> {
        let Self { site, order, .. } = self;
        let place = &order.workplace;
        let variables = env_file::read(&site.home, &place.primary, place.env_file.as_deref())?;
        let permissions = order.grant.clone().map(|grant| Permissions {
            grant,
            worktree: real_path(&place.path),
            home: site.home.clone(),
            readable: readable(site, self.folder, order),
        });
        let start = Start {
            site,
            folder: self.folder.path(),
            worktree: &place.path,
            id: place.id.as_ref(),
            command: &order.command.argv,
            arguments: &order.arguments,
            variables: &variables,
            is_managed: order.launch.is_some(),
            has_terminal: order.has_terminal,
            permissions: permissions.as_ref(),
            resume: order.resume.as_deref(),
            message: &order.turn.message,
        };
        let opened = hosts::driver(&order.command).open(&start, &mut self.link)?;
        let streams = match (opened.speaks_protocol, order.has_terminal) {
            (true, _) => Streams::Protocol,
            (false, true) => Streams::Shared,
            (false, false) => Streams::Captured,
        };
        let output = match streams {
            Streams::Shared if order.launch.is_none() => None,
            Streams::Shared => {
                File::open(order.output_file()).ok().map(|file| Output::Copied(file, None))
            }
            _ => Log::append(&order.output_file()).ok().map(Output::Read),
        };
        let process = process_of(order, variables).envs(opened.variables).args(opened.arguments);
        let mut process = process.own(self.mark.clone(), streams)?;
        // No plan would stop a person's agent, which would keep their terminal.
        if order.launch.is_none() && order.has_terminal {
            process.end_with_owner()?;
        }
        self.recorder.shows_transcript = opened.speaks_protocol && order.has_terminal;
        if self.recorder.shows_transcript && io::stdin().is_terminal() {
            process.listen_to_keyboard()?;
        }
        self.recorder.state_mut().pid = Some(process.pid);
        self.recorder.note_prompt(opened.prompt.as_deref());
        let mut running = Running {
            process,
            conversation: opened.conversation,
            output: output.unwrap_or(Output::Unseen),
            speaks_protocol: opened.speaks_protocol,
            lines: Lines::default(),
            started: Instant::now(),
            stirred: Instant::now(),
            unheard: None,
            leaving: None,
            memory_headroom: 0,
        };
        self.pass_on(&mut running);
        match opened.prompt {
            Some(_) if self.converses() => running.unheard = Some((Instant::now(), false)),
            None if self.converses() && self.order.has_terminal => {
                self.recorder.state_mut().phase = Phase::Idle
            }
            _ => {}
        }
        self.forget_question();
        Ok(running)
    }

    fn attend(&mut self, running: &mut Running) -> Result<Over> {
        let mut looked = Instant::now();
        loop {
            self.recorder.publish(&self.link.cursors);
            let pause = self.pause(running);
            let came =
                running.process.wait(&self.signals, pause.saturating_sub(looked.elapsed()))?;
            let is_due = came.is_empty() || looked.elapsed() >= pause;
            self.take_in(running, came);
            if running.process.family.ended().is_some() {
                return Ok(Over::Exited);
            }
            if is_due {
                looked = Instant::now();
                if let Some(over) = self.look(running)? {
                    return Ok(over);
                }
            }
        }
    }

    /// The time from one look to the next.
    fn pause(&self, running: &Running) -> Duration {
        let is_active = running.stirred.elapsed() < SLOW_LOOK * 2 || running.unheard.is_some();
        let pause = match (self.recorder.state().is_in_turn(), self.converses()) {
            (true, true) if is_active => QUICK_LOOK,
            (true, true) => SLOW_LOOK / 2,
            (true, false) => self.recorder.lag().min(SLOW_LOOK),
            (false, _) => SLOW_LOOK,
        };
        match self.order.memory_limit {
            Some(_) => pause.min(
                Duration::from_secs_f64(running.memory_headroom as f64 / GROWTH)
                    .max(QUICK_LOOK * 2),
            ),
            None => pause,
        }
    }

    fn take_in(&mut self, running: &mut Running, came: Vec<(Source, Vec<u8>)>) {
        for (source, bytes) in came {
            if let (Source::Output, Output::Read(log)) = (source, &mut running.output) {
                log.add(&bytes);
            }
            if running.speaks_protocol {
                for line in running.lines.add(source, &bytes) {
                    running.conversation.hear(source, &line, &mut self.link);
                }
            } else if !self.converses() {
                self.link.events.push(Event::Stirred);
            }
        }
        self.pass_on(running);
    }

    /// Records what the driver has reported, and sends what it has to say.
    fn pass_on(&mut self, running: &mut Running) {
        self.link.outgoing.drain(..).for_each(|line| running.process.send(line));
        for event in std::mem::take(&mut self.link.events) {
            running.stirred = Instant::now();
            running.unheard = None;
            match event {
                // A new login takes a new process.
                Event::Ended(ending)
                    if !running.conversation.stays()
                        || self.order.one_turn.is_some()
                        || self.is_managed() && is_login(&ending) =>
                {
                    running.process.close_input();
                    running.leaving = Some((ending, Instant::now()));
                }
                Event::Began => {
                    running.leaving = None;
                    self.recorder.note(Event::Began);
                }
                Event::Dialog(dialog) if !running.speaks_protocol => self.note_dialog(&dialog),
                event => self.recorder.note(event),
            }
        }
    }

    fn note_dialog(&mut self, dialog: &str) {
        let mut lines = screen::last_lines(&self.order.output_file(), 20);
        lines.retain(|line| line.contains(char::is_alphanumeric));
        self.recorder
            .note(Event::Dialog(format!("{dialog}{}", quote_last_lines(&lines.join("\n")))));
    }

    /// All that is done from time to time. Says why the process is over, if it is.
    fn look(&mut self, running: &mut Running) -> Result<Option<Over>> {
        self.recorder.pass_time();
        if let Some((ending, grace)) = self.folder.take(Slot::Stop)? {
            return Ok(Some(Over::Ended(ending, grace)));
        }
        if self.signals.must_end() {
            return Ok(Some(Over::Ended(Ending::Killed, GRACE)));
        }
        if self.signals.take_interrupt() {
            running.conversation.interrupt(&mut self.link);
        }
        self.follow(running);
        if let Some(MemorySize(limit)) = self.order.memory_limit {
            let used = running.process.family.memory(limit)?;
            if used > limit {
                return Ok(Some(Over::Ended(Ending::OutOfMemory(MemorySize(limit)), QUICK_LOOK)));
            }
            running.memory_headroom = limit - used;
        }
        if let Some(limit) =
            self.order.one_turn.filter(|it| running.started.elapsed() > it.to_std())
        {
            let ending = Ending::Failed(format!("it was stopped after its `timeout` of {limit}"));
            return Ok(Some(Over::Ended(ending, GRACE)));
        }
        if let Some((ending, since)) = running.leaving.as_ref().filter(|_| self.is_managed())
            && (is_login(ending) || since.elapsed() > EXIT_TIME)
        {
            return Ok(Some(Over::Ended(ending.clone(), GRACE)));
        }
        match running.unheard.filter(|_| self.is_managed() && self.order.has_terminal) {
            Some((since, true)) if since.elapsed() > WAKE_TIME => return Ok(Some(Over::Replaced)),
            Some((since, false)) if since.elapsed() > START_TIME => {
                running.unheard = None;
                self.note_dialog("a dialog at its start");
            }
            _ => {}
        }
        let state = self.recorder.state();
        if state.phase == Phase::Busy {
            let is_quiet = running.stirred.elapsed() > SLOW_LOOK / 2;
            self.recorder.is_waiting =
                is_quiet && self.question_file().is_some_and(|file| file.exists());
        } else if state.phase == Phase::Idle
            && let Some(turn) = self.folder.take(Slot::Wake)?
        {
            return self.wake(running, turn);
        }
        Ok(None)
    }

    /// Finds out what the agent has done since the last look.
    fn follow(&mut self, running: &mut Running) {
        match &mut running.output {
            Output::Read(log) => log.flush(),
            Output::Copied(file, written) if !self.converses() => {
                let now = file.metadata().and_then(|it| it.modified()).ok();
                if std::mem::replace(written, now) != now {
                    self.link.events.push(Event::Stirred);
                }
            }
            _ => {}
        }
        let is_over = running.process.family.ended().is_some();
        let family = (!is_over).then_some(&mut running.process.family);
        // A record that cannot be read now may be readable at the next look.
        if let Err(error) = running.conversation.follow(&mut self.link, family)
            && is_over
        {
            self.recorder.remark(&format!("{error:#}"));
        }
        self.pass_on(running);
    }

    fn wake(&mut self, running: &mut Running, mut turn: Turn) -> Result<Option<Over>> {
        let first = &mut self.order.turn.message;
        turn.message.task = first.task.take();
        turn.message.instructions = first.instructions.take();
        self.recorder.state_mut().turn = turn.number;
        self.recorder.delivered = turn.delivered.clone();
        self.recorder.note(Event::Began);
        self.order.turn = turn;
        self.forget_question();
        if !running.conversation.wake(&self.order.turn.message, &mut self.link)? {
            return Ok(Some(Over::Replaced));
        }
        self.recorder.note_prompt(self.order.turn.message.news.as_deref());
        running.unheard = Some((Instant::now(), true));
        self.pass_on(running);
        Ok(None)
    }

    /// Takes in the last of what the process has left, and ends its turn.
    fn finish(&mut self, mut running: Running, over: Over) -> Option<ExitStatus> {
        // A process from outside its family may hold a pipe open, so this is bounded.
        for _ in 0..256 {
            match running.process.wait(&self.signals, Duration::ZERO) {
                Ok(came) if !came.is_empty() => self.take_in(&mut running, came),
                _ => break,
            }
        }
        self.follow(&mut running);
        let status = running.process.family.ended()?;
        let printed = match std::mem::replace(&mut running.output, Output::Unseen) {
            Output::Read(log) => {
                drop(log);
                screen::last_lines(&self.order.output_file(), 10)
            }
            Output::Copied(..) => {
                // tmux needs a moment to copy the last of it.
                std::thread::sleep(Duration::from_millis(50));
                screen::last_lines(&self.order.output_file(), 10)
            }
            Output::Unseen => Vec::new(),
        };
        let mut printed = printed.join("\n");
        if !self.converses() {
            self.recorder.state_mut().note_words(&std::mem::take(&mut printed));
        } else if !self.recorder.state().has_answered && status.success() {
            self.recorder.remark(&printed);
        }
        let ending = match (over, running.leaving) {
            (Over::Ended(ending @ Ending::OutOfMemory(_), _), _) | (_, Some((ending, _))) => ending,
            (Over::Ended(ending, _), None) => ending,
            _ if status.success() => Ending::Finished,
            _ if status.signal().is_some() => Ending::Killed,
            _ => Ending::Failed(format!("{status}\n{printed}").trim_end().into()),
        };
        if self.recorder.state().is_in_turn() || matches!(ending, Ending::OutOfMemory(_)) {
            self.recorder.note(Event::Ended(ending));
        }
        Some(status)
    }

    fn converses(&self) -> bool {
        hosts::abilities(&self.order.command).converses
    }

    fn is_managed(&self) -> bool {
        self.order.launch.is_some()
    }

    fn question_file(&self) -> Option<PathBuf> {
        self.order.workplace.id.as_ref().map(|id| self.site.state.question_file(id))
    }

    /// A question from before this turn is not what it waits for.
    fn forget_question(&mut self) {
        self.recorder.is_waiting = false;
        let _ = self.question_file().map(|file| remove::file(&file));
    }
}

fn is_login(ending: &Ending) -> bool {
    matches!(ending, Ending::LoginRefused(_))
}
