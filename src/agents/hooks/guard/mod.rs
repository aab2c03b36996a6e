//! The guards, which deny tool calls that would bypass the mesh or a person's approval.
//!
//! A call is judged by its text first. Files are read only once it could be denied.

mod commands;
mod peers;
mod reads;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use reconcilers::manifest::Rule;
use reconcilers::shell;

use super::protocol::{Answer, Event, ToolInput};
use super::session::{Role, Session};
use crate::adapters::anti_hall::switches;
use crate::adapters::project::Project;
use crate::adapters::site::home;
use crate::sys::files::real_path;

/// A command that holds none of these breaks no rule, and is not even parsed.
const TELLTALES: [&str; 7] =
    ["hivecontrol", "devswarm", "hiveform", switches::FOLDER, "stash", "worktree", "--confirm"];

const LONGEST_COMMAND: usize = 1 << 20;

/// A rule that a call breaks, if the rule holds there.
struct Suspicion {
    rule: Rule,
    /// The folder that the call acts in.
    folder: PathBuf,
}

/// The denial of a tool call, if it breaks a rule that applies here.
pub fn answer(event: &Event) -> Result<Option<Answer>> {
    let suspicions = suspicions(event)?;
    if suspicions.is_empty() {
        return Ok(None);
    }
    let Some(session) = Session::of(event)? else { return Ok(None) };
    for suspicion in suspicions {
        if holds(&suspicion, event, &session)? && session.obeys(suspicion.rule) {
            return Ok(Some(Answer::Deny(reason(suspicion.rule, &session))));
        }
    }
    Ok(None)
}

fn suspicions(event: &Event) -> Result<Vec<Suspicion>> {
    let ToolInput { command, file_path, path, .. } = &event.tool_input;
    let [command, file_path, path] =
        [command, file_path, path].map(|it| it.as_deref().unwrap_or_default());
    let reads = |path: &str| {
        let home = home()?;
        let (from, path) = path.strip_prefix("~/").map_or((&event.cwd, path), |rest| (&home, rest));
        Ok(reads::is_mail(&home, from, path).then_some(Rule::RawRead))
    };
    let rule: Result<_> = match event.tool_name.as_str() {
        "Bash" => return in_script(command, event),
        "Read" => reads(file_path),
        "Grep" => reads(path),
        "SendMessage" => Ok(Some(Rule::PeerMessage)),
        _ => Ok(None),
    };
    Ok(Vec::from_iter(rule?.map(|rule| Suspicion { rule, folder: event.cwd.clone() })))
}

fn in_script(script: &str, event: &Event) -> Result<Vec<Suspicion>> {
    ensure!(script.len() <= LONGEST_COMMAND, "the command is over the limit of 1 MiB");
    let bare = script.replace("\\\n", "").replace(['\\', '\'', '"'], "").to_ascii_lowercase();
    let is_near_mail = event.cwd.iter().any(|part| part == switches::FOLDER);
    if !is_near_mail && !TELLTALES.iter().any(|word| bare.contains(word)) {
        return Ok(Vec::new());
    }
    let home = home()?;
    let mut found = Vec::new();
    for call in shell::scan(script, &event.cwd, &[("HOME", &home)]).calls {
        found.extend(commands::suspicion(&call));
        if reads::files_shown(&call).any(|file| reads::is_mail(&home, &call.cwd, file)) {
            found.push(Suspicion { rule: Rule::RawRead, folder: call.cwd });
        }
    }
    found.retain(|it| it.rule != Rule::SubagentMailbox || event.agent_id.is_some());
    Ok(found)
}

fn holds(Suspicion { rule, folder }: &Suspicion, event: &Event, session: &Session) -> Result<bool> {
    Ok(match rule {
        Rule::GitStash => switches::protects_stashes(&real_path(folder))?,
        Rule::SubagentMailbox => !switches::subagents_may_use_mailbox(),
        _ if !session.is_active => false,
        Rule::PeerMessage => peers::is_peer(session, event.tool_input.to.as_deref())?,
        Rule::ChildCreate | Rule::ChildRecover => {
            let key = session.site.as_ref().map(|site| &site.project.key);
            let is_elsewhere = Project::containing(folder).is_ok_and(|it| Some(&it.key) != key);
            session.role() == Role::Child && !is_elsewhere
        }
        _ => true,
    })
}

/// The reason for a denial. It never quotes the command, which may hold untrusted text.
fn reason(rule: Rule, session: &Session) -> String {
    let id = session.id().map_or("ID".into(), |id| id.to_string());
    let read = match session.role() {
        Role::Primary => format!("Use `hiveform inbox read-primary {id}`."),
        Role::Child => format!("Use `hiveform inbox pull {id}`, then `hiveform inbox read {id}`."),
    };
    let send = "Use `hiveform send --to ID --message TEXT`, or `--to-primary`.";
    let ask = "Ask it with `hiveform send --to-primary --message TEXT`.";
    let (why, instead) = match rule {
        Rule::NativeRead => ("This drains the app's queue, so the mesh loses that mail.", &*read),
        Rule::NativeSend => ("Mail sent this way bypasses the mesh.", send),
        Rule::RawRead => ("The mesh's files are not for reading directly.", &*read),
        Rule::PeerMessage => ("That session is another workspace; this bypasses the mesh.", send),
        Rule::SubagentMailbox => (
            "Only the main thread may change the mailbox.",
            "Report to the agent that started you.",
        ),
        Rule::ChildCreate => ("Only the Primary creates workspaces.", ask),
        Rule::ChildRecover => ("Only the Primary stops and restarts agents.", ask),
        Rule::GitStash => {
            ("This repository protects its stashes.", "Commit your work on your branch instead.")
        }
        Rule::Confirm => (
            "`--confirm` and `approve` are for people.",
            "Show a person `hiveform plan`; they confirm it.",
        ),
        _ => unreachable!("{rule} guards no tool"),
    };
    format!("hiveform ({rule}): {why} {instead}")
}
