//! Telling work from waiting in a Claude transcript. What is not understood counts as work.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;

use crate::sys::files::{if_found, read_tail, reading};

/// Hours of ticks.
const TAIL_BYTES: u64 = 256 << 10;

/// Whether a prompt or a command is about the tick or the watcher.
pub fn is_about_waking(text: &str) -> bool {
    text.contains("inbox tick") || text.contains("wake-watch")
}

/// The time of the last entry before the closing turns that only kept the wake paths up. None if
/// there are no such turns.
pub fn last_work(path: &Path) -> Result<Option<Timestamp>> {
    let tail = if_found(read_tail(path, TAIL_BYTES)).with_context(reading(path))?;
    // Backwards, so a turn's prompt comes after its answer.
    let (mut since, mut is_answered) = (None, false);
    for line in tail.unwrap_or_default().lines().rev() {
        let Ok(entry) = serde_json::from_str::<Value>(line) else { break };
        let (kind, content) = (entry["type"].as_str(), &entry["message"]["content"]);
        let blocks = |kind: &'static str| {
            content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind)
        };
        let is_prompt = kind == Some("user") && blocks("tool_result").next().is_none();
        if !matches!(kind, Some("user" | "assistant")) {
            continue;
        }
        let at = entry["timestamp"].as_str().and_then(|text| text.parse().ok());
        if since.is_some() && !is_answered {
            since = at;
        }
        if is_prompt {
            if !is_answered || !is_about_waking(&content.to_string()) {
                break;
            }
            (since, is_answered) = (at, false);
        } else if blocks("tool_use").all(only_waits) {
            is_answered = true;
        } else {
            break;
        }
    }
    Ok(since)
}

fn only_waits(call: &Value) -> bool {
    let command = call["input"]["command"].as_str().unwrap_or_default();
    is_about_waking(command) && !command.contains([';', '|', '\n']) && !command.contains("&&")
}
