//! What a transcript of Claude Code's says, as events.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::facts::agent_state::{Ending, Event, Refusal};
use serde_json::Value;

use super::hook;
use crate::adapters::hosts::records::{self, Answers};
use crate::adapters::hosts::{Link, Permissions};
use crate::sys::files::list;

/// A login is taken for refused at this try. An earlier one may only need its token renewed.
const LOGIN_TRIES: u64 = 3;

/// One conversation's transcript, with those of its subagents.
pub struct Transcript {
    file: PathBuf,
    permissions: Option<Permissions>,
    answers: HashMap<PathBuf, Answers>,
    /// The tools that have no result yet, by their id: each one's name and input.
    open: HashMap<String, (String, Value)>,
    /// Whether the model or its provider has answered in this turn.
    pub has_answer: bool,
    /// How the turn would end if it ended now.
    pub ending: Ending,
}

impl Transcript {
    pub fn new(file: PathBuf, permissions: Option<Permissions>) -> Self {
        Self {
            file,
            permissions,
            answers: HashMap::new(),
            open: HashMap::new(),
            has_answer: false,
            ending: Ending::Finished,
        }
    }

    /// Forgets how the last turn went.
    pub fn begin_turn(&mut self) {
        self.has_answer = false;
        self.ending = Ending::Finished;
    }

    /// Reports the new lines, and says whether there were any.
    pub fn read_on(&mut self, link: &mut Link) -> Result<bool> {
        let mut files = list(&self.file.with_extension("").join("subagents"))?;
        files.retain(|file| file.extension().is_some_and(|it| it == "jsonl"));
        files.push(self.file.clone());
        let mut has_grown = false;
        for file in files {
            has_grown |= records::read_on(&file, &mut link.cursors, |line| {
                let kinds = [r#""type":"assistant""#, r#""tool_result""#, r#""api_error""#];
                if kinds.iter().any(|kind| line.contains(kind))
                    && let Ok(entry) = serde_json::from_str(line)
                {
                    self.take(&entry, &file, &mut link.events);
                }
            })?;
        }
        link.events.extend(has_grown.then_some(Event::Stirred));
        Ok(has_grown)
    }

    fn take(&mut self, entry: &Value, file: &PathBuf, events: &mut Vec<Event>) {
        let is_main = *file == self.file;
        let is_error = entry["isApiErrorMessage"] == true;
        let message = &entry["message"];
        let blocks = message["content"].as_array().into_iter().flatten();
        match entry["type"].as_str() {
            Some("system") if is_refused_login(entry) => {
                self.ending = Ending::LoginRefused(text_of(&entry["error"]["formatted"]));
            }
            Some("assistant") if is_error && is_main => {
                self.has_answer = true;
                self.ending = failure(entry);
            }
            Some("assistant") if !is_error => {
                self.has_answer = true;
                self.ending = Ending::Finished;
                let kinds = ["input_tokens", "cache_creation_input_tokens", "output_tokens"];
                let used = kinds.iter().filter_map(|kind| message["usage"][kind].as_u64());
                let answers = self.answers.entry(file.clone()).or_default();
                let tokens =
                    answers.count(message["id"].as_str(), used.fold(0, u64::saturating_add));
                events.extend((tokens > 0).then_some(Event::Spent(tokens)));
                for block in blocks {
                    if block["type"] == "text" && is_main {
                        events.push(Event::Said(text_of(&block["text"])));
                    } else if block["type"] == "tool_use" {
                        let tool = text_of(&block["name"]);
                        events.push(Event::Used(hook::describe(&tool, &block["input"])));
                        self.open.insert(text_of(&block["id"]), (tool, block["input"].clone()));
                    }
                }
            }
            Some("user") => {
                for result in blocks.filter(|block| block["type"] == "tool_result") {
                    let tool = self.open.remove(&text_of(&result["tool_use_id"]));
                    let printed = text_of(&result["content"]);
                    events.push(match tool.filter(|_| is_denial(entry)) {
                        Some((tool, input)) => {
                            Event::Refused(self.refusal(&tool, &input, entry, &printed))
                        }
                        None => Event::Printed(printed),
                    });
                }
            }
            _ => {}
        }
    }

    /// The grant says why, unless the user's own settings have refused the tool.
    fn refusal(&self, tool: &str, input: &Value, entry: &Value, printed: &str) -> Refusal {
        let cwd = PathBuf::from(text_of(&entry["cwd"]));
        let verdict = self.permissions.as_ref().map(|it| hook::judge(it, tool, input, &cwd));
        verdict.and_then(Result::err).unwrap_or_else(|| {
            Refusal::new(&hook::describe(tool, input), reconcilers::text::clipped(printed, 200))
        })
    }
}

fn is_refused_login(entry: &Value) -> bool {
    entry["error"]["status"] == 401 && entry["retryAttempt"].as_u64() >= Some(LOGIN_TRIES)
}

fn is_denial(entry: &Value) -> bool {
    entry["permissionDecision"]["decision"] == "reject" || entry["toolDenialKind"].is_string()
}

fn failure(entry: &Value) -> Ending {
    let text = text_of(&entry["message"]["content"]);
    match entry["error"].as_str() {
        Some("rate_limit" | "billing_error") => Ending::Limited(None),
        Some("authentication_failed") => Ending::LoginRefused(text),
        _ if text.starts_with("Prompt is too long") => Ending::ContextFull,
        _ => Ending::Failed(text),
    }
}

/// A string, or the text of a list of blocks.
fn text_of(content: &Value) -> String {
    match content.as_array() {
        Some(blocks) => {
            Vec::from_iter(blocks.iter().filter_map(|it| it["text"].as_str())).join("\n")
        }
        None => content.as_str().unwrap_or_default().to_owned(),
    }
}
