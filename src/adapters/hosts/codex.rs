//! Codex as an agent.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use reconcilers::facts::{AgentQuestion, Sighting, Trust, Turn};
use reconcilers::manifest::{Allowed, HookHost};
use reconcilers::plan::change::Grant;
use reconcilers::resources::agent::session::Order;
use serde_json::{Value, json};

use super::words::Words;
use crate::adapters::site::Site;
use crate::sys::files::{Durability, exists, list, modified, write_atomic};
use crate::sys::parallel::locked;
use crate::sys::process::Process;

pub(super) fn arguments(mut words: Words, order: &Order) -> Words {
    let is_exec = words.0.iter().any(|word| word == "exec");
    let mut first = Words(Vec::new());
    // The shared daemon would give it the variables of whoever started that, and outlive it.
    if !is_exec && !order.is_headless && !words.has(&["--no-daemon", "--remote"]) {
        first.add(&["--no-daemon"]);
    }
    if let Some(grant) = &order.grant {
        let skips = "--dangerously-bypass-approvals-and-sandbox";
        if !words.has(&["-s", "--sandbox", "-p", "--profile", skips]) {
            first.add(&["-c", "sandbox_mode=\"workspace-write\""]);
        }
        if grant.refuses_the_rest
            && !words.has(&["-a", "--ask-for-approval", "--approve-for-me", skips])
        {
            first.add(&["-c", "approval_policy=\"never\""]);
        }
    }

    // An option with a list of values would take the next word for one of them.
    if words.ends_in_list() && (order.is_headless || order.resume.is_some()) {
        words.add(&["-c", "check_for_update_on_startup=false"]);
    }
    if order.is_headless && !is_exec {
        words.add(&["exec"]);
    }
    order.resume.iter().for_each(|earlier| words.add(&["resume", earlier]));
    Words([first.0, words.0].concat())
}

/// Writes the grant where Codex reads it for this worktree alone. git ignores both files.
pub fn grant(worktree: &Path, grant: &Grant) -> Result<()> {
    let folder = worktree.join(".codex/rules");
    let rule =
        |it: &Allowed| format!("prefix_rule(pattern={}, decision=\"allow\")\n", json!(it.words));
    if !exists(&folder.join(".gitignore"))? {
        write_atomic(
            &folder.join(".gitignore"),
            "/.gitignore\n/hiveform.rules\n",
            Durability::Unsynced,
        )?;
    }
    write_atomic(
        &folder.join("hiveform.rules"),
        String::from_iter(grant.commands.iter().map(rule)),
        Durability::Unsynced,
    )
}

/// Gives an idle session a new turn.
pub fn wake(codex: Process, conversation: &str, text: &str) -> Result<()> {
    let queue = ["queue".into(), format!("--thread={conversation}"), format!("--message={text}")];
    codex.args(queue).timeout(Duration::from_secs(20)).stdout().map(drop)
}

pub(super) fn trust(home: &Path, primary: &Path) -> Result<Trust> {
    let config = super::settings::codex_config(&super::folder(home, HookHost::Codex))?;
    let level = config
        .get("projects")
        .and_then(|all| all.get(&*primary.to_string_lossy())?.get("trust_level")?.as_str());
    Ok(match level {
        Some("trusted")
            if super::settings::has_unreviewed(&super::folder(home, HookHost::Codex))? =>
        {
            Trust::NotItsHooks
        }
        Some("trusted") => Trust::Given,
        _ => Trust::Missing,
    })
}

/// The newest rollout of a main session in the worktree, with the time of its last entry.
pub fn rollout(
    home: &Path,
    worktree: &Path,
    since: Option<Timestamp>,
) -> Result<Option<(Timestamp, PathBuf)>> {
    let (sessions, mut newest) = (super::folder(home, HookHost::Codex).join("sessions"), None);
    // The folders go by the local date.
    let (now, day) = (Timestamp::now(), SignedDuration::from_hours(24));
    let days =
        std::iter::successors(Some(since.unwrap_or(now - day * 7) - day), |it| Some(*it + day));
    for date in days.take_while(|it| *it <= now + day * 2) {
        for file in list(&sessions.join(date.strftime("%Y/%m/%d").to_string()))? {
            if folder_of(&file).as_deref() == Some(worktree) {
                newest = newest
                    .max(modified(&file)?.filter(|at| Some(*at) >= since).map(|at| (at, file)));
            }
        }
    }
    Ok(newest)
}

/// The id of that session.
pub fn conversation(
    home: &Path,
    worktree: &Path,
    since: Option<Timestamp>,
) -> Result<Option<String>> {
    Ok(rollout(home, worktree, since)?.map(|(_, file)| id_of(&file)))
}

fn id_of(rollout: &Path) -> String {
    let name = rollout.file_stem().unwrap_or_default().to_string_lossy();
    name.get(name.len().saturating_sub(36)..).unwrap_or_default().to_owned()
}

/// Where a rollout's session runs. None for a subagent's.
fn folder_of(rollout: &Path) -> Option<PathBuf> {
    static KNOWN: Mutex<BTreeMap<PathBuf, Option<PathBuf>>> = Mutex::new(BTreeMap::new());
    if let Some(known) = locked(&KNOWN).get(rollout) {
        return known.clone();
    }
    // The first line goes on with the whole system prompt.
    let mut start = Vec::new();
    File::open(rollout).ok()?.take(8 << 10).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(&start);
    let folder = serde_json::Deserializer::from_str(start.split_once(r#""cwd":"#)?.1)
        .into_iter()
        .next()?
        .ok()?;
    let folder = Some(folder).filter(|_| !start.contains(r#""source":{"subagent""#));
    locked(&KNOWN).insert(rollout.to_owned(), folder.clone());
    folder
}

pub(super) fn sight(site: &Site, question: &AgentQuestion) -> Result<Sighting> {
    let Some((written, file)) = rollout(&site.home, &question.path, question.since)? else {
        return Ok(Sighting { tokens: question.counted.clone(), ..Sighting::default() });
    };
    let id = id_of(&file);
    let kinds = ["task_started", "task_complete", "turn_aborted", "token_count"]
        .map(|it| format!(r#""payload":{{"type":"{it}""#));
    let events =
        super::last_entries::<Value>(&file, |line| kinds.iter().any(|it| line.contains(it)))?;
    let (counts, turns): (Vec<_>, Vec<_>) =
        events.map(|mut it| it["payload"].take()).partition(|it| it["type"] == "token_count");

    let is_refusal = |end: &&Value| {
        let cause = &end["error"]["codex_error_info"];
        cause == "usage_limit_exceeded"
            || cause.to_string().contains(":429")
            || cause.to_string().contains("rate_limit")
    };
    let windows = counts
        .first()
        .into_iter()
        .flat_map(|it| ["primary", "secondary"].map(|window| &it["rate_limits"][window]));
    let until = windows
        .filter(|it| it["used_percent"].as_f64() >= Some(100.0))
        .filter_map(|it| Timestamp::from_second(it["resets_at"].as_i64()?).ok())
        .max();
    let turn =
        match turns.iter().filter(|it| it["type"] != "task_started").take_while(is_refusal).count()
            as u32
        {
            _ if turns.first().is_none_or(|last| last["type"] == "task_started") => Turn::Busy,
            0 => Turn::Ended,
            times => Turn::Refused { times, until },
        };
    let mut tokens = question.counted.clone();
    let total = counts.iter().map(|it| &it["info"]["total_token_usage"]).find(|it| it.is_object());
    if let Some((counted, total)) = tokens.as_mut().zip(total) {
        let [all, cached] =
            ["total_tokens", "cached_input_tokens"].map(|key| total[key].as_u64().unwrap_or(0));
        counted.insert(id.clone(), (0, all.saturating_sub(cached)));
    }
    Ok(Sighting {
        turn,
        conversation: Some(id),
        last_sign: Some(written),
        tokens,
        ..Sighting::default()
    })
}
