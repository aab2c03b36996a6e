//! `hiveform grant-hook`, which applies the grant to what Claude Code would ask a person about.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use reconcilers::facts::agent_state::Refusal;
use reconcilers::plan::grant::Grant;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::hosts::Permissions;
use crate::adapters::hosts::permissions::unknown_tool;
use crate::sys::files::read_json;

#[derive(Deserialize)]
struct Request {
    hook_event_name: String,
    cwd: PathBuf,
    tool_name: String,
    tool_input: Value,
}

/// The answer to the event on stdin, under the permissions in `file`. None leaves it to Claude Code.
pub fn answer(file: &Path) -> Result<Option<Value>> {
    let permissions: Permissions = read_json(file)?.context("the agent has no grant")?;
    let request: Request = serde_json::from_reader(io::stdin().lock())?;
    let mut answer = match request.hook_event_name.as_str() {
        "PreToolUse" => past_the_sandbox(permissions, request.tool_input, &request.cwd),
        _ => match judge(&permissions, &request.tool_name, &request.tool_input, &request.cwd) {
            Ok(()) => Some(json!({"decision": {"behavior": "allow"}})),
            Err(refusal) if permissions.grant.refuses_the_rest => {
                let advice = refusal.advice(permissions.grant.role);
                Some(json!({"decision": {"behavior": "deny", "message": advice}}))
            }
            Err(_) => None,
        },
    };
    answer.iter_mut().for_each(|it| it["hookEventName"] = request.hook_event_name.clone().into());
    Ok(answer.map(|it| json!({"hookSpecificOutput": it})))
}

/// git and hiveform cannot work in its sandbox, and it lets only plain calls of them out. So a script
/// that has one of them leaves it too, if it holds nothing but what every agent may run.
fn past_the_sandbox(permissions: Permissions, mut input: Value, cwd: &Path) -> Option<Value> {
    let script = input["command"].as_str()?;
    let programs = permissions.programs(script, cwd);
    if !programs.iter().any(|program| program == "git" || program == "hiveform") {
        return None;
    }
    let is_granted = permissions.may_run(script, cwd);
    let Grant { refuses_the_rest, role, .. } = permissions.grant;
    let grant = Grant { named: Vec::new(), ..permissions.grant };
    if (Permissions { grant, ..permissions }).may_run(script, cwd).is_ok() {
        input["dangerouslyDisableSandbox"] = true.into();
        return Some(json!({"updatedInput": input}));
    }
    match is_granted {
        Err(refusal) if refuses_the_rest && refusal.is_of("git") => Some(
            json!({"permissionDecision": "deny", "permissionDecisionReason": refusal.advice(role)}),
        ),
        _ => Some(json!({"additionalContext": "hiveform: git and hiveform do not work in the \
            sandbox. If one fails here, run it in a command with no other program."})),
    }
}

pub(super) fn judge(
    permissions: &Permissions,
    tool: &str,
    input: &Value,
    cwd: &Path,
) -> Result<(), Refusal> {
    match (tool, input["command"].as_str(), path_of(input)) {
        ("Bash" | "Monitor", Some(script), _) => permissions.may_run(script, cwd),
        ("Edit" | "MultiEdit" | "NotebookEdit" | "Write", _, Some(path)) => {
            permissions.may_write(tool, &cwd.join(path))
        }
        ("Glob" | "Grep" | "Read", _, Some(path)) => permissions.may_read(tool, &cwd.join(path)),
        _ => Err(unknown_tool(&describe(tool, input))),
    }
}

/// A command, or a tool's name with its target.
pub(super) fn describe(tool: &str, input: &Value) -> String {
    if let Some(command) = input["command"].as_str() {
        return command.to_owned();
    }
    let others =
        ["pattern", "url", "query", "description"].iter().find_map(|key| input[key].as_str());
    format!("{tool} {}", path_of(input).or(others).unwrap_or_default()).trim_end().to_owned()
}

fn path_of(input: &Value) -> Option<&str> {
    ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str())
}
