//! What an agent is told about mail that comes while it is idle.

use reconcilers::names::WorkspaceId;
use serde::Serialize;

use super::Mesh;
use crate::adapters::hosts::{self, HookDialect};
use crate::engine::agent::IS_MANAGED;
use crate::sys::env::variable;

/// The command with which an agent takes its mail.
pub fn read_command(is_child: bool) -> &'static str {
    match is_child && variable("DEVSWARM_REPO_ID").is_some() {
        true => "`hiveform inbox pull; hiveform inbox read-primary --format text`",
        false => "`hiveform inbox read-primary --format text`",
    }
}

/// How an agent is woken, if it is.
pub fn directive(hooks: HookDialect) -> &'static str {
    if variable(IS_MANAGED).is_some() {
        "hiveform wakes you when mail arrives, so do not poll for it."
    } else if hooks.can_wake {
        "hiveform's hooks wake you when mail arrives, so do not poll for it."
    } else {
        "Nothing wakes you when idle, so read your mail before you stop."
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
        let directive = agent.as_deref().map(|name| directive(HookDialect::named(name)).to_owned());
        Self { id, is_child, agent, directive: directive.unwrap_or_default() }
    }
}

fn calling_agent() -> Option<String> {
    let by_sign = || hosts::calling().map(String::from);
    variable("DEVSWARM_AI_AGENT").map(|it| it.trim().to_lowercase()).or_else(by_sign)
}
