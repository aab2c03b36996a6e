//! *Rollouts*, the files in which Codex records its conversations: finding them, and what they say.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::agent_state::{Ending, Event};
use reconcilers::manifest::HookHost;
use serde_json::Value;

use super::sandbox;
use crate::adapters::hosts::{self, Link, Permissions, records};
use crate::adapters::state::Cursors;
use crate::sys::files::{list, modified};
use crate::sys::parallel::locked;

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// How much of a prompt is compared to recognise its conversation.
const PROMPT_START: usize = 1000;

/// The folder of all rollouts.
pub struct Rollouts(PathBuf);

/// What the first line of a rollout says.
#[derive(Clone)]
pub struct Header {
    /// The id of the main conversation: its own, or that of a subagent's first ancestor.
    pub root: String,
    pub cwd: PathBuf,
    pub is_subagent: bool,
}

/// One conversation.
pub struct Rollout {
    pub file: PathBuf,
    is_subagent: bool,
    pub is_in_turn: bool,
    /// The commands that have no result yet, by their call's id.
    open: HashMap<String, String>,
    /// When the usage window that was last reported as full ends.
    limit_ends: Option<Timestamp>,
}

impl Rollouts {
    pub fn of(home: &Path) -> Self {
        Self(hosts::folder(home, HookHost::Codex).join("sessions"))
    }

    /// Those that may have been begun since `time`, oldest first.
    pub fn since(&self, time: Timestamp) -> Result<Vec<PathBuf>> {
        // The folders go by the local date.
        let days = std::iter::successors(Some(time - DAY), |day| Some(*day + DAY));
        let mut files = Vec::new();
        for day in days.take_while(|day| *day <= Timestamp::now() + DAY * 2) {
            files.extend(list(&self.0.join(day.strftime("%Y/%m/%d").to_string()))?);
        }
        Ok(files)
    }

    pub fn with_id(&self, id: &str) -> Option<PathBuf> {
        let ending = format!("-{id}.jsonl");
        let mut files = walkdir::WalkDir::new(&self.0).into_iter().flatten();
        files
            .find(|it| it.file_name().to_string_lossy().ends_with(&ending))
            .map(|it| it.into_path())
    }

    /// The main conversation in the worktree that was written to last, with that time.
    pub fn newest_in(
        &self,
        worktree: &Path,
        since: Option<Timestamp>,
    ) -> Result<Option<(Timestamp, PathBuf)>> {
        let mut newest = None;
        for file in self.since(since.unwrap_or(Timestamp::now() - DAY * 7))? {
            if header(&file).is_some_and(|it| it.cwd == worktree && !it.is_subagent) {
                let written = modified(&file)?.filter(|at| Some(*at) >= since);
                newest = newest.max(written.map(|at| (at, file)));
            }
        }
        Ok(newest)
    }
}

/// None while the line is not whole.
pub fn header(rollout: &Path) -> Option<Header> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Header>> = Mutex::new(BTreeMap::new());
    if let Some(known) = locked(&KNOWN).get(rollout) {
        return Some(known.clone());
    }
    let line = BufReader::new(File::open(rollout).ok()?).lines().next()?.ok()?;
    let meta = serde_json::from_str::<Value>(&line).ok()?["payload"].take();
    let header = Header {
        root: meta["session_id"].as_str().unwrap_or_default().into(),
        cwd: meta["cwd"].as_str()?.into(),
        is_subagent: meta["source"].get("subagent").is_some(),
    };
    locked(&KNOWN).insert(rollout.to_owned(), header.clone());
    Some(header)
}

/// Whether the user's first message there is this prompt. With none, any conversation fits.
pub fn begins_with(rollout: &Path, prompt: Option<&str>) -> Result<bool> {
    let Some(prompt) = prompt else { return Ok(true) };
    let mut first = None;
    records::read_on(rollout, &mut Cursors::new(), |line| {
        if first.is_none() && line.contains(r#""type":"UserMessage""#) {
            let entry = serde_json::from_str::<Value>(line).unwrap_or_default();
            first = entry["payload"]["item"]["content"][0]["text"].as_str().map(String::from);
        }
    })?;
    // Its terminal tidies the white space.
    let bare = |text: &str| text.split_whitespace().collect::<String>();
    let start = bare(&prompt[..prompt.floor_char_boundary(PROMPT_START)]);
    Ok(first.is_some_and(|first| bare(&first).contains(&start)))
}

impl Rollout {
    pub fn main(file: PathBuf) -> Self {
        Self { file, is_subagent: false, is_in_turn: false, open: HashMap::new(), limit_ends: None }
    }

    pub fn of_subagent(file: PathBuf) -> Self {
        Self { is_subagent: true, ..Self::main(file) }
    }

    pub fn id(&self) -> String {
        let name = self.file.file_stem().unwrap_or_default().to_string_lossy();
        name.get(name.len().saturating_sub(36)..).unwrap_or_default().to_owned()
    }

    /// Reports the new lines.
    pub fn read_on(&mut self, permissions: Option<&Permissions>, link: &mut Link) -> Result<()> {
        let mut events = Vec::new();
        let has_grown = records::read_on(&self.file.clone(), &mut link.cursors, |line| {
            let entry = serde_json::from_str::<Value>(line).unwrap_or_default();
            events.extend(self.event(&entry, permissions));
        })?;
        let is_of_the_turn =
            |it: &Event| matches!(it, Event::Began | Event::Ended(_) | Event::Said(_));
        events.retain(|event| !self.is_subagent || !is_of_the_turn(event));
        link.events.extend(has_grown.then_some(Event::Stirred));
        link.events.extend(events);
        Ok(())
    }

    fn event(&mut self, entry: &Value, permissions: Option<&Permissions>) -> Option<Event> {
        let payload = &entry["payload"];
        let item = &payload["item"];
        // Its running totals leave out subagents, and jump to the whole window when that is full.
        if entry["type"] == "token_usage_record" {
            let count = |kind| payload["usage"][kind].as_u64().unwrap_or(0);
            return Some(Event::Spent(
                count("total_tokens").saturating_sub(count("cached_input_tokens")),
            ));
        }
        match (payload["type"].as_str()?, item["type"].as_str()) {
            ("task_started", _) => {
                self.is_in_turn = true;
                self.limit_ends = None;
                Some(Event::Began)
            }
            ("task_complete" | "turn_aborted", _) => {
                self.is_in_turn = false;
                Some(Event::Ended(self.ending(&payload["error"])))
            }
            ("token_count", _) => {
                let windows = ["primary", "secondary"].map(|it| &payload["rate_limits"][it]);
                let full = windows.iter().filter(|it| it["used_percent"].as_f64() >= Some(100.0));
                let ends =
                    full.filter_map(|it| Timestamp::from_second(it["resets_at"].as_i64()?).ok());
                self.limit_ends = ends.max();
                None
            }
            ("function_call" | "custom_tool_call", _) => {
                let arguments =
                    serde_json::from_str::<Value>(payload["arguments"].as_str().unwrap_or("{}"));
                let arguments = arguments.unwrap_or_default();
                let Some(script) = arguments["cmd"].as_str() else {
                    return Some(Event::Used(payload["name"].as_str()?.into()));
                };
                self.open.insert(payload["call_id"].as_str()?.into(), script.into());
                Some(Event::Used(script.into()))
            }
            // A command that is rejected, or that the sandbox stops at once, has no item.
            ("function_call_output", _) => {
                let script = self.open.remove(payload["call_id"].as_str()?)?;
                let output = payload["output"].as_str()?;
                if let Some(refusal) = sandbox::rejection(&script, output, permissions?) {
                    return Some(Event::Refused(refusal));
                }
                let (_, result) = output.split_once("Process exited")?;
                let (_, printed) = result.split_once("Output:\n")?;
                Some(outcome(&script, &permissions?.worktree, printed, permissions))
            }
            ("item_completed", Some("AgentMessage")) => {
                let parts = item["content"].as_array()?.iter().filter_map(|it| it["text"].as_str());
                Some(Event::Said(parts.collect()))
            }
            ("item_completed", Some("CommandExecution")) => {
                let script = item["command"].as_array()?.last()?.as_str()?;
                let cwd = Path::new(item["cwd"].as_str()?.trim_start_matches("file://"));
                let printed = item["aggregated_output"].as_str().unwrap_or_default();
                self.open.remove(item["id"].as_str().unwrap_or_default());
                Some(outcome(script, cwd, printed, permissions))
            }
            _ => None,
        }
    }

    fn ending(&self, error: &Value) -> Ending {
        let Some(message) = error["message"].as_str() else { return Ending::Finished };
        let cause = error["codex_error_info"].to_string();
        let is = |marks: &[&str]| marks.iter().any(|mark| cause.contains(mark));
        if is(&["usage_limit", "rate_limit", ":429"]) {
            Ending::Limited(self.limit_ends)
        } else if is(&["unauthorized", ":401"]) {
            Ending::LoginRefused(message.into())
        } else if is(&["context_window_exceeded"]) {
            Ending::ContextFull
        } else {
            Ending::Failed(message.into())
        }
    }
}

/// How a command that has run went.
fn outcome(script: &str, cwd: &Path, printed: &str, permissions: Option<&Permissions>) -> Event {
    let refusal = permissions.and_then(|it| sandbox::obstruction(script, cwd, printed, it));
    refusal.map_or_else(|| Event::Printed(printed.into()), Event::Refused)
}
