//! What an agent is told about mail that comes while it is idle.

use reconcilers::manifest::HookHost;
use reconcilers::names::WorkspaceId;
use serde::Serialize;

use super::Mesh;
use crate::adapters::hosts;
use crate::engine::start::IS_MANAGED;
use crate::sys::env::variable;

/// The command with which an agent takes its mail.
pub fn read_command(is_child: bool) -> &'static str {
    match is_child && variable("DEVSWARM_REPO_ID").is_some() {
        true => "`hiveform inbox pull; hiveform inbox read-primary --format text`",
        false => "`hiveform inbox read-primary --format text`",
    }
}

/// How an agent is woken, if it is.
pub fn directive(host: HookHost) -> &'static str {
    match host {
        _ if variable(IS_MANAGED).is_some() => {
            "hiveform wakes you when mail arrives, so do not poll for it."
        }
        HookHost::Claude => "hiveform's hooks wake you when mail arrives, so do not poll for it.",
        HookHost::Codex => "Nothing wakes you when idle, so read your mail before you stop.",
    }
}

/// The result of `wake-directive`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Directive {
    id: WorkspaceId,
    is_child: bool,
    agent: Option<String>,
    /// Empty if the agent is not known.
    directive: String,
}

impl Directive {
    pub fn new(mesh: &Mesh, id: WorkspaceId) -> Self {
        let agent = calling_agent();
        let is_child = id != mesh.site.project.primary_id();
        let host = |name| if name == "claude" { HookHost::Claude } else { HookHost::Codex };
        let directive = agent.as_deref().map(|name| directive(host(name)).to_owned());
        Self { id, is_child, agent, directive: directive.unwrap_or_default() }
    }
}

fn calling_agent() -> Option<String> {
    let by_sign =
        || hosts::SIGNS.iter().find(|it| variable(it.0).is_some()).map(|it| it.1.to_string());
    variable("DEVSWARM_AI_AGENT").map(|it| it.trim().to_lowercase()).or_else(by_sign)
}
