//! Claude's transcripts: finding them, and telling work from waiting. What is not understood counts
//! as work.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use reconcilers::names::WorkspaceId;
use serde_json::Value;

use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::registry::descriptor;
use crate::sys::files::{if_found, list, modified, read_tail, reading};

/// How much of a transcript's end is read. It is enough for hours of turns that only tick.
const TAIL_BYTES: u64 = 256 << 10;
const CLAUDE_NAME_LIMIT: usize = 200;

/// When any Claude transcript of the worktree was last written.
pub fn last_transcript(store: &Store, worktree: &Path) -> Result<Option<Timestamp>> {
    transcripts(store, worktree)?.iter().try_fold(None, |newest, it| Ok(newest.max(modified(it)?)))
}

/// Like [`Store::last_transcript`], without the turns in which an agent only waited for mail.
pub fn last_work(store: &Store, worktree: &Path) -> Result<Option<Timestamp>> {
    let dated = transcripts(store, worktree)?.into_iter().map(|it| Ok((modified(&it)?, it)));
    let mut dated = dated.collect::<Result<Vec<_>>>()?;
    let mut newest = None;
    dated.sort();
    while let Some((written, file)) = dated.pop_if(|it| it.0 > newest) {
        newest = newest.max(last_work_in(&file)?.or(written));
    }
    Ok(newest)
}

/// The session that one of `ids` registered, if Claude holds a transcript of it.
pub fn claude_session(
    store: &Store,
    worktree: &Path,
    ids: &[WorkspaceId],
) -> Result<Option<String>> {
    let transcripts = transcripts(store, worktree)?;
    let can_resume = |session: &String| {
        let is_uuid = session.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
        is_uuid && transcripts.iter().any(|file| file.file_stem() == Some(session.as_ref()))
    };
    database::read(store, Scope::Roster, |db| {
        let registered =
            ids.iter().map(|id| Ok(descriptor::registration(store, db, id)?.session_id));
        Ok(registered.collect::<Result<Vec<_>>>()?.into_iter().flatten().find(can_resume))
    })
}

/// Any Claude session in the worktree counts, whether or not it has registered.
pub fn transcripts(store: &Store, worktree: &Path) -> Result<Vec<PathBuf>> {
    let projects = store.layout.claude_projects();
    let name = claude_folder_name(worktree);
    let folders = if name.len() <= CLAUDE_NAME_LIMIT {
        vec![projects.join(name)]
    } else {
        // Claude cuts a longer name and adds a hash that it does not document.
        let start = projects.join(&name[..CLAUDE_NAME_LIMIT]).to_string_lossy().into_owned();
        list(&projects)?.into_iter().filter(|it| it.to_string_lossy().starts_with(&start)).collect()
    };
    let mut files = Vec::new();
    for folder in folders {
        files.extend(list(&folder)?);
    }
    files.retain(|file| file.extension().is_some_and(|extension| extension == "jsonl"));
    Ok(files)
}

/// Claude replaces each UTF-16 unit that is not an ASCII letter or digit.
fn claude_folder_name(worktree: &Path) -> String {
    let keep = |unit| char::from_u32(u32::from(unit)).filter(char::is_ascii_alphanumeric);
    worktree.to_string_lossy().encode_utf16().map(|unit: u16| keep(unit).unwrap_or('-')).collect()
}

/// Whether a prompt or a command is about the tick or the watcher, or says that a Monitor has expired.
pub fn is_about_waking(text: &str) -> bool {
    text.contains("inbox tick")
        || text.contains("wake-watch")
        || text.contains("<task-notification>") && text.contains("Monitor")
}

/// The time of the last entry before the final turns that only ran the tick or the watcher. None if
/// there are no such turns.
fn last_work_in(path: &Path) -> Result<Option<Timestamp>> {
    let tail = if_found(read_tail(path, TAIL_BYTES)).with_context(reading(path))?;
    // Backwards, so a turn's prompt comes after its answer.
    let mut since = None;
    let mut is_answered = false;
    for line in tail.unwrap_or_default().lines().rev() {
        let Ok(entry) = serde_json::from_str::<Value>(line) else { break };
        let kind = entry["type"].as_str();
        let content = &entry["message"]["content"];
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
