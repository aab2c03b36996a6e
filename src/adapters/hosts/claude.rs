//! Claude Code as an agent.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};
use reconcilers::facts::{AgentQuestion, Sighting, Turn};
use reconcilers::manifest::{HookHost, LaunchMethod};
use reconcilers::plan::change::Grant;
use reconcilers::resources::agent::session::Order;
use serde::Deserialize;
use serde_json::{Value, json};

use super::words::Words;
use crate::adapters::anti_hall::mail::reader;
use crate::adapters::anti_hall::presence::transcript;
use crate::adapters::site::Site;
use crate::sys::files::{if_found, list, modified, read_json, reading};
use crate::sys::programs::own_program;

/// Adds the options that this start needs to Claude Code's command line.
pub fn arguments(
    site: &Site,
    mut words: Words,
    order: &Order,
    conversation: Option<&str>,
) -> Result<Words> {
    if order.is_headless {
        words.add_unless(&["-p", "--print"], &["-p"]);
    }
    if let Some(earlier) = &order.resume {
        ["--session-id", "--resume", "-r"].iter().for_each(|option| words.remove(option));
        words.0.retain(|word| word != "--continue" && word != "-c");
        words.add(&["--resume", earlier]);
    } else if let Some(id) = conversation {
        words.add_unless(
            &["--session-id", "--resume", "-r", "--continue", "-c"],
            &["--session-id", id],
        );
    }
    if let Some(Grant { commands, refuses_the_rest }) = &order.grant {
        // A bracket would end the rule early.
        let commands =
            commands.iter().map(ToString::to_string).filter(|it| !it.contains(['(', ')', '\n']));
        words.add(&["--allowedTools", "Edit(./**)"]);
        words.0.extend(commands.map(|command| format!("Bash({command})")));
        let mode = if *refuses_the_rest { "dontAsk" } else { "acceptEdits" };
        words.add_unless(
            &["--permission-mode", "--dangerously-skip-permissions"],
            &["--permission-mode", mode],
        );
    }
    if order.launch == Some(LaunchMethod::Tmux) && !words.has(&["-p", "--print"]) {
        let entries = super::settings::wake_entries(&site.project.key, &own_program(None)?);
        let hooks = serde_json::Map::from_iter(
            entries.map(|it| (it.event.clone(), json!([super::settings::group(&it)]))),
        );
        words.add_unless(&["--settings"], &["--settings", &json!({"hooks": hooks}).to_string()]);
    }
    Ok(words)
}

/// Whether the user has told Claude Code to trust the repository.
pub fn is_trusted(home: &Path, primary: &Path) -> Result<bool> {
    let file = super::moved_folder(HookHost::Claude)
        .unwrap_or_else(|| home.to_owned())
        .join(".claude.json");
    let projects = read_json::<Value>(&file)?.unwrap_or_default()["projects"].take();
    Ok(primary
        .ancestors()
        .any(|folder| projects[&*folder.to_string_lossy()]["hasTrustDialogAccepted"] == true))
}

/// A line of a transcript.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    error: Option<Value>,
    message: Option<Message>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    #[serde(default)]
    usage: Usage,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Usage {
    input_tokens: u64,
    cache_creation_input_tokens: u64,
    output_tokens: u64,
}

/// What Claude Code's session file and transcripts say of the agent.
pub fn sight(site: &Site, question: &AgentQuestion) -> Result<Sighting> {
    let live = reader::session_in(
        &site.store,
        &question.path,
        question.process.as_ref().map(|it| it.pid),
    )?;
    let mut files = Vec::new();
    for file in transcript::transcripts(&site.store, &question.path)? {
        files
            .extend(modified(&file)?.filter(|at| Some(*at) >= question.since).map(|at| (at, file)));
    }
    let id_of = |file: &Path| file.file_stem().map(|stem| stem.to_string_lossy().into_owned());
    let named =
        |id: &Option<String>| files.iter().find(|(_, file)| id.is_some() && id_of(file) == *id);
    let own = live
        .as_ref()
        .and_then(|it| named(&it.session_id))
        .or_else(|| named(&question.conversation))
        .or(files.iter().max());

    let mut seen = Sighting { tokens: question.counted.clone(), ..Sighting::default() };
    seen.turn = match live.as_ref().and_then(|it| it.status.as_deref()) {
        None => Turn::Unknown,
        Some("idle") => Turn::Ended,
        Some("waiting") => Turn::Dialog(format!(
            "a dialog ({})",
            live.and_then(|it| it.waiting_for).unwrap_or_default()
        )),
        Some(_) => Turn::Busy,
    };
    let Some((written, file)) = own else { return Ok(seen) };
    let subagents = list(&file.with_extension("").join("subagents"))?;
    let subagents = Vec::from_iter(
        subagents.into_iter().filter(|it| it.extension().is_some_and(|it| it == "jsonl")),
    );
    seen.last_sign = subagents
        .iter()
        .try_fold(Some(*written), |newest, it| anyhow::Ok(newest.max(modified(it)?)))?;
    seen.conversation = id_of(file);
    if matches!(seen.turn, Turn::Unknown | Turn::Ended) {
        let answers =
            super::last_entries::<Entry>(file, |line| line.contains(r#""type":"assistant""#))?;
        let refusals = answers
            .filter(|it| it.kind == "assistant")
            .take_while(|it| it.error == Some(json!("rate_limit")));
        if let times @ 1.. = refusals.count() as u32 {
            seen.turn = Turn::Refused { times, until: None };
        }
    }
    if let Some(counted) = &mut seen.tokens {
        for file in files.iter().map(|it| &it.1).chain(&subagents) {
            count_on(file, counted.entry(id_of(file).unwrap_or_default()).or_default())?;
        }
    }
    Ok(seen)
}

/// Adds the tokens of the lines past `read`. Each part of one answer has a line, with the same usage.
fn count_on(path: &Path, (read, tokens): &mut (u64, u64)) -> Result<()> {
    let Some(mut file) = if_found(File::open(path)).with_context(reading(path))? else {
        return Ok(());
    };
    file.seek(SeekFrom::Start(*read))?;
    let (mut lines, mut line, mut last) =
        (BufReader::with_capacity(64 << 10, file), Vec::new(), (None, 0));
    // Read as bytes, since a line that is still being written may end within a character.
    while lines.read_until(b'\n', &mut line).with_context(reading(path))? > 0
        && line.ends_with(b"\n")
    {
        let text = str::from_utf8(&line).ok().filter(|text| text.contains(r#""usage":{"#));
        let entry = text.and_then(|text| serde_json::from_str::<Entry>(text).ok());
        if let Some(Message { id, usage }) = entry.and_then(|entry| entry.message) {
            let used = usage
                .input_tokens
                .saturating_add(usage.cache_creation_input_tokens)
                .saturating_add(usage.output_tokens);
            let repeated = if id.is_some() && id == last.0 { last.1 } else { 0 };
            *tokens = (*tokens - repeated).saturating_add(used);
            last = (id, used);
        }
        *read += line.len() as u64;
        line.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_are_counted_past_torn_and_absurd_lines() {
        let answer = |tokens: u64| {
            let usage = json!({"input_tokens": tokens, "output_tokens": 1});
            format!("{}\n", json!({"type": "assistant", "message": {"usage": usage}})).into_bytes()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let counted = |parts: &[&[u8]]| {
            std::fs::write(&file, parts.concat()).unwrap();
            let mut count = (0, 0);
            count_on(file.path(), &mut count).map(|()| count).unwrap()
        };
        let (five, torn) = (answer(4), &"é".as_bytes()[..1]);
        assert_eq!(counted(&[&five, torn]), (five.len() as u64, 5));
        assert_eq!(counted(&[&five, torn, b"\n", &five]).1, 10);
        assert_eq!(counted(&[&five, &answer(u64::MAX)]).1, u64::MAX);
    }
}
