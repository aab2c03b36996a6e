//! The client's side of the protocol, for one process of an agent. It does no I/O: lines come in
//! through [`Conversation::hear`], and go out through the [`Link`].

use std::collections::{HashMap, VecDeque};
use std::mem;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES as AGENT, CLIENT_METHOD_NAMES as CLIENT, CancelNotification, Error,
    InitializeRequest, InitializeResponse, LoadSessionRequest, NewSessionRequest,
    NewSessionResponse, PermissionOption, PermissionOptionKind, PromptRequest, PromptResponse,
    RequestPermissionRequest, SessionModeState, SessionNotification, SessionUpdate,
    SetSessionModeRequest, StopReason, ToolCallStatus, ToolCallUpdate,
};
use anyhow::Result;
use reconcilers::facts::agent_state::{Ending, Event, Refusal};
use reconcilers::resources::agent::message::Message;
use serde::Serialize;
use serde_json::{Value, json};

use super::tools::{Tool, text_of};
use super::wire::{Incoming, choose, parsed, send};
use super::{Dialect, Meter, errors};
use crate::adapters::hosts::driver::{Conversation, Link, Start};
use crate::adapters::hosts::permissions::{Permissions, unknown_tool};
use crate::adapters::state::Cursors;
use crate::sys::process::{Family, Source};

/// Some agents retry a request for as long as a usage limit lasts. The turn is ended after this long.
const RETRYING: Duration = Duration::from_secs(10);
/// How often one turn goes on after an agent has stopped at a refusal.
const MOST_CONTINUATIONS: u32 = 50;
/// How often tokens are counted while the agent works.
const METERING: Duration = Duration::from_secs(1);
/// What is said without a break is reported in pieces of this length.
const LONGEST_SPEECH: usize = 64 << 10;
/// Among the cursors while the agent must be told its task again.
const TASK_IS_LOST: &str = "task-is-lost";

/// The request of the client's that has no answer yet.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Nothing,
    Initialize,
    Load,
    New,
    Mode,
    Prompt,
}

/// A request for permission that waits for a person.
struct Asked {
    id: Value,
    options: Vec<PermissionOption>,
    tool: String,
    refusal: Refusal,
}

pub struct Client {
    dialect: &'static dyn Dialect,
    worktree: PathBuf,
    permissions: Option<Permissions>,
    has_terminal: bool,
    /// What it is told once its session is ready.
    message: Message,
    session: Option<String>,
    /// Whether the session has had a prompt, and so knows the task.
    knows_task: bool,
    /// Whether this turn's prompt is the one that holds the task.
    is_telling_task: bool,
    can_load: bool,
    awaited: Awaited,
    request: u64,
    meter: Option<Box<dyn Meter>>,
    /// When tokens were last counted.
    metered_at: Instant,
    speech: String,
    tools: HashMap<String, Tool>,
    asked: VecDeque<Asked>,
    /// The refusal that is the last thing to have happened.
    last_refusal: Option<Refusal>,
    continuations: u32,
    has_used_tool: bool,
    limited_since: Option<Instant>,
    /// How the turn ends, once it has been cancelled.
    cancelled: Option<Ending>,
}

impl Client {
    pub fn new(dialect: &'static dyn Dialect, start: &Start, link: &mut Link) -> Self {
        let mut client = Self {
            dialect,
            worktree: start.worktree.to_owned(),
            permissions: start.permissions.cloned(),
            has_terminal: start.has_terminal,
            message: start.message.clone(),
            session: start.resume.map(String::from),
            knows_task: false,
            is_telling_task: false,
            can_load: false,
            awaited: Awaited::Nothing,
            request: 0,
            meter: dialect.meter(start),
            metered_at: Instant::now(),
            speech: String::new(),
            tools: HashMap::new(),
            asked: VecDeque::new(),
            last_refusal: None,
            continuations: 0,
            has_used_tool: false,
            limited_since: None,
            cancelled: None,
        };
        // With no capabilities, the agent uses its own tools for files and commands.
        client.ask(
            Awaited::Initialize,
            AGENT.initialize,
            InitializeRequest::new(ProtocolVersion::V1),
            link,
        );
        client
    }

    fn ask(&mut self, awaited: Awaited, method: &str, params: impl Serialize, link: &mut Link) {
        self.awaited = awaited;
        self.request += 1;
        send(link, json!({"id": self.request, "method": method, "params": params}));
    }

    /// Takes the answer to the client's last request, and makes the next.
    fn take_answer(&mut self, answer: Result<Value, Error>, link: &mut Link) {
        let session = self.session.clone().unwrap_or_default();
        match (mem::replace(&mut self.awaited, Awaited::Nothing), answer) {
            (Awaited::Initialize, Ok(result)) => {
                let agent = parsed::<InitializeResponse>(result);
                self.can_load = agent.is_some_and(|it| it.agent_capabilities.load_session);
                if self.can_load && self.session.is_some() {
                    let load = LoadSessionRequest::new(session, &self.worktree);
                    self.ask(Awaited::Load, AGENT.session_load, load, link);
                } else {
                    self.begin_session(link);
                }
            }
            (Awaited::Load, Ok(result)) => {
                self.knows_task = !link.cursors.contains_key(TASK_IS_LOST);
                self.set_mode(parsed(result["modes"].clone()), link);
            }
            (Awaited::Load, Err(error)) if matches!(errors::ending(&error), Ending::Failed(_)) => {
                self.begin_session(link);
            }
            (Awaited::New, Ok(result)) => match parsed::<NewSessionResponse>(result) {
                Some(new) => {
                    self.session = Some(new.session_id.to_string());
                    self.set_mode(new.modes, link);
                }
                None => self.fail(Ending::Failed("it began no session".into()), link),
            },
            (Awaited::Mode, Ok(_)) => self.deliver(link),
            (Awaited::Prompt, answer) => self.end_prompt(answer, link),
            (Awaited::Nothing, _) => {}
            (_, Err(error)) => self.fail(errors::ending(&error), link),
        }
    }

    fn begin_session(&mut self, link: &mut Link) {
        self.session = None;
        self.ask(Awaited::New, AGENT.session_new, NewSessionRequest::new(&self.worktree), link);
    }

    /// Ends a turn that has no session to go on in.
    fn fail(&mut self, ending: Ending, link: &mut Link) {
        self.session = None;
        link.events.extend([Event::Began, Event::Ended(ending)]);
    }

    /// In the mode `auto`, a model would decide what the grant is to decide.
    fn set_mode(&mut self, modes: Option<SessionModeState>, link: &mut Link) {
        let decides_itself = modes.is_some_and(|modes| {
            &*modes.current_mode_id.0 == "auto"
                && modes.available_modes.iter().any(|it| &*it.id.0 == "default")
        });
        if decides_itself && self.permissions.is_some() {
            let mode =
                SetSessionModeRequest::new(self.session.clone().unwrap_or_default(), "default");
            self.ask(Awaited::Mode, AGENT.session_set_mode, mode, link);
        } else {
            self.deliver(link);
        }
    }

    fn deliver(&mut self, link: &mut Link) {
        link.events.push(Event::Stirred);
        if let Some(text) = self.message.for_host(self.knows_task) {
            self.begin_turn(text, link);
        }
    }

    fn begin_turn(&mut self, text: String, link: &mut Link) {
        self.continuations = 0;
        self.has_used_tool = false;
        self.is_telling_task = !mem::replace(&mut self.knows_task, true);
        link.cursors.remove(TASK_IS_LOST);
        link.events.extend(self.session.clone().map(Event::Conversation));
        link.events.push(Event::Began);
        self.prompt(text, link);
    }

    fn prompt(&mut self, text: String, link: &mut Link) {
        let prompt =
            PromptRequest::new(self.session.clone().unwrap_or_default(), vec![text.into()]);
        self.ask(Awaited::Prompt, AGENT.session_prompt, prompt, link);
    }

    fn end_prompt(&mut self, answer: Result<Value, Error>, link: &mut Link) {
        let answer = answer.map(parsed::<PromptResponse>);
        let usage = answer.as_ref().ok().and_then(|it| it.as_ref()?.usage.as_ref());
        let reported =
            usage.map(|it| it.total_tokens.saturating_sub(it.cached_read_tokens.unwrap_or(0)));
        link.events.extend(self.metered(&mut link.cursors).or(reported).map(Event::Spent));
        let is_dropped = self.cancelled.is_some() || answer.is_err() && !self.has_used_tool;
        if is_dropped && self.is_telling_task && self.dialect.forgets_failed_turns() {
            self.knows_task = false;
            link.cursors.insert(TASK_IS_LOST.into(), 1);
        }
        // Some agents end the turn as usual, with the provider's error as their whole answer.
        let is_error =
            !self.has_used_tool && self.speech.trim_start().to_lowercase().starts_with("error");
        let spoken_error = errors::recognise(&self.speech, &self.speech).filter(|_| is_error);
        if spoken_error.is_some() {
            self.speech.clear();
        }
        self.finish_speech(link);
        self.tools.clear();
        self.limited_since = None;
        let ending = self.cancelled.take().or(spoken_error).or(match answer {
            Err(mut error) => {
                let records = self.meter.as_ref().zip(self.session.as_ref());
                if let Some(status) = records.and_then(|(meter, id)| meter.last_status(id)) {
                    error.code = status.into();
                }
                Some(errors::ending(&error))
            }
            Ok(Some(it)) if it.stop_reason == StopReason::Refusal => {
                Some(Ending::Failed("the model refused to go on".into()))
            }
            Ok(_) => None,
        });
        match (ending, self.last_refusal.take()) {
            // A refusal has no field for its reason, and most agents end their turn at one.
            (None, Some(refusal)) if self.continuations < MOST_CONTINUATIONS => {
                self.continuations += 1;
                let role = self.permissions.as_ref().map(|it| it.grant.role).unwrap_or_default();
                self.prompt(format!("{} Go on with your task.", refusal.advice(role)), link);
            }
            (ending, _) => link.events.push(Event::Ended(ending.unwrap_or_default())),
        }
    }

    fn metered(&mut self, cursors: &mut Cursors) -> Option<u64> {
        self.metered_at = Instant::now();
        self.meter.as_mut()?.read_on(self.session.as_ref()?, cursors)
    }

    fn finish_speech(&mut self, link: &mut Link) {
        let speech = mem::take(&mut self.speech);
        if !speech.trim().is_empty() {
            self.last_refusal = None;
            link.events.push(Event::Said(speech));
        }
    }

    fn take_update(&mut self, update: SessionUpdate, link: &mut Link) {
        link.events.push(Event::Stirred);
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                self.limited_since = None;
                self.speech += text_of(&chunk.content);
                if self.speech.len() > LONGEST_SPEECH {
                    self.finish_speech(link);
                }
            }
            SessionUpdate::AgentThoughtChunk(chunk) => {
                match self.dialect.retried_error(text_of(&chunk.content)) {
                    Some(error) => self.note_retry(error),
                    None => self.limited_since = None,
                }
            }
            SessionUpdate::ToolCall(call) => self.take_tool(call.into(), link),
            SessionUpdate::ToolCallUpdate(update) => self.take_tool(update, link),
            _ => {}
        }
    }

    fn note_retry(&mut self, error: &str) {
        if self.awaited == Awaited::Prompt && errors::is_retried_limit(error) {
            self.limited_since.get_or_insert_with(Instant::now);
        }
    }

    fn take_tool(&mut self, update: ToolCallUpdate, link: &mut Link) {
        let id = update.tool_call_id.to_string();
        let status = update.fields.status;
        self.update_tool(update, link);
        if matches!(status, Some(ToolCallStatus::Completed | ToolCallStatus::Failed)) {
            self.report_use(&id, link);
            if let Some(tool) = self.tools.remove(&id).filter(|tool| !tool.is_refused) {
                link.events.push(Event::Printed(tool.text));
            }
        }
    }

    fn update_tool(&mut self, update: ToolCallUpdate, link: &mut Link) {
        self.finish_speech(link);
        self.limited_since = None;
        self.has_used_tool = true;
        self.tools
            .entry(update.tool_call_id.to_string())
            .or_default()
            .update(update.fields, self.dialect);
    }

    fn report_use(&mut self, id: &str, link: &mut Link) {
        if let Some(tool) = self.tools.get_mut(id).filter(|tool| !tool.is_reported) {
            tool.is_reported = true;
            self.last_refusal = None;
            link.events.push(Event::Used(tool.describe()));
        }
    }

    fn take_request(&mut self, id: Value, request: RequestPermissionRequest, link: &mut Link) {
        let tool = request.tool_call.tool_call_id.to_string();
        self.update_tool(request.tool_call, link);
        self.report_use(&tool, link);
        let verdict = match &self.permissions {
            Some(permissions) => self.tools[&tool].judge(permissions),
            None => Err(unknown_tool(&self.tools[&tool].describe())),
        };
        // What came with the request is no output.
        self.tools.entry(tool.clone()).and_modify(|tool| tool.text.clear());
        let Err(refusal) = verdict else {
            return choose(id, &request.options, PermissionOptionKind::AllowOnce, link);
        };
        let asked = Asked { id, options: request.options, tool, refusal };
        let has_person = self.permissions.as_ref().is_none_or(|it| !it.grant.refuses_the_rest);
        if has_person && self.has_terminal {
            self.asked.push_back(asked);
            self.show_dialog(link);
        } else {
            self.refuse(asked, link);
        }
    }

    fn show_dialog(&self, link: &mut Link) {
        let dialog = |it: &Asked| {
            Event::Dialog(format!("a dialog (allow `{}`? y or n)", it.refusal.command))
        };
        link.events.push(self.asked.front().map_or(Event::Began, dialog));
    }

    fn refuse(&mut self, Asked { id, options, tool, refusal }: Asked, link: &mut Link) {
        choose(id, &options, PermissionOptionKind::RejectOnce, link);
        self.tools.entry(tool).and_modify(|tool| tool.is_refused = true);
        link.events.push(Event::Refused(refusal.clone()));
        self.last_refusal = Some(refusal);
    }

    /// A person's line answers a dialog, or else begins a turn.
    fn take_typed(&mut self, line: &str, link: &mut Link) {
        let line = line.trim();
        if let Some(asked) = self.asked.pop_front() {
            if ["y", "yes"].contains(&line.to_lowercase().as_str()) {
                choose(asked.id, &asked.options, PermissionOptionKind::AllowOnce, link);
            } else {
                self.refuse(asked, link);
            }
            self.show_dialog(link);
        } else if self.is_ready() && !line.is_empty() {
            self.begin_turn(line.into(), link);
        }
    }

    fn is_ready(&self) -> bool {
        self.awaited == Awaited::Nothing && self.session.is_some()
    }

    fn cancel(&mut self, ending: Ending, link: &mut Link) {
        if self.awaited != Awaited::Prompt || self.cancelled.is_some() {
            return;
        }
        self.cancelled = Some(ending);
        let cancel = CancelNotification::new(self.session.clone().unwrap_or_default());
        send(link, json!({"method": AGENT.session_cancel, "params": cancel}));
        for Asked { id, .. } in self.asked.drain(..) {
            choose(id, &[], PermissionOptionKind::RejectOnce, link);
        }
    }

    fn take_line(&mut self, line: &str, link: &mut Link) {
        let Ok(Incoming { id, method, params, result, error }) = serde_json::from_str(line) else {
            return;
        };
        match (id, method) {
            (Some(id), None) if id == self.request => {
                self.take_answer(error.map_or(Ok(result), Err), link)
            }
            (Some(id), Some(method)) if method == CLIENT.session_request_permission => {
                match parsed(params) {
                    Some(request) => self.take_request(id, request, link),
                    None => send(link, json!({"id": id, "error": Error::invalid_params()})),
                }
            }
            (Some(id), Some(_)) => {
                send(link, json!({"id": id, "error": Error::method_not_found()}))
            }
            // A session that is loaded first replays its history.
            (None, Some(method))
                if method == CLIENT.session_update && self.awaited == Awaited::Prompt =>
            {
                if let Some(notification) = parsed::<SessionNotification>(params) {
                    self.take_update(notification.update, link);
                }
            }
            _ => {}
        }
    }
}

impl Conversation for Client {
    fn follow(&mut self, link: &mut Link, family: Option<&mut Family>) -> Result<()> {
        if self.limited_since.is_some_and(|since| since.elapsed() > RETRYING) {
            self.cancel(Ending::Limited(None), link);
        }
        // An agent may record its tokens well after the last thing that it has said of them.
        if family.is_none()
            || self.awaited == Awaited::Prompt && self.metered_at.elapsed() > METERING
        {
            let tokens = self.metered(&mut link.cursors).filter(|tokens| *tokens > 0);
            link.events.extend(tokens.map(Event::Spent));
        }
        if family.is_none() {
            self.finish_speech(link);
        }
        Ok(())
    }

    fn hear(&mut self, source: Source, line: &str, link: &mut Link) {
        match source {
            Source::Protocol => self.take_line(line, link),
            Source::Output => {
                self.dialect.retried_error(line).into_iter().for_each(|it| self.note_retry(it))
            }
            Source::Keyboard => self.take_typed(line, link),
        }
    }

    fn interrupt(&mut self, link: &mut Link) {
        self.cancel(Ending::Finished, link);
    }

    fn wake(&mut self, message: &Message, link: &mut Link) -> Result<bool> {
        let is_ready = self.is_ready();
        if is_ready {
            self.message = message.clone();
            self.deliver(link);
        }
        Ok(is_ready)
    }

    /// An idle agent takes half a gigabyte, so without a terminal it stays only if its conversation
    /// would be lost.
    fn stays(&self) -> bool {
        self.session.is_some() && (self.has_terminal || !self.can_load)
    }
}
