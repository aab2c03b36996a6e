//! How agents are run, and what each may do.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::values::Way;
use super::{Argv, Interval, MemorySize, WorkspaceKeys, keyword};
use crate::text::quoted;

keyword! {
    pub enum LaunchMethod {
        /// Each agent gets a terminal of its own, which `hiveform attach` opens.
        #[default]
        Tmux = "tmux",
        /// Each agent runs in the background, with no terminal.
        Headless = "headless",
    }
}

keyword! {
    pub enum Host {
        /// Claude Code, or a wrapper around it.
        #[default]
        Claude = "claude",
        /// Codex, or a wrapper around it.
        Codex = "codex",
        /// An agent that speaks the Agent Client Protocol, such as Gemini CLI or OpenCode.
        Acp = "acp",
        /// Any other program.
        Program = "program",
    }
}

/// A built-in way to run agents, or a command that starts one.
pub type LaunchWith = Way<LaunchMethod>;

/// The limits of one agent that hiveform runs. This is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentRules {
    /// Further commands that it may run unasked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Allowed>,
    /// How long it may work.
    pub time_limit: Option<Interval>,
    /// How many tokens it may use.
    pub token_limit: Option<u64>,
    /// How much memory its processes may take together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit: Option<MemorySize>,
    /// How its `agent` is driven. None to go by the program's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<Host>,
    /// The agents that take over from it in turn.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Argv>,
}

impl AgentRules {
    pub(super) fn of(keys: &WorkspaceKeys, defaults: &WorkspaceKeys) -> Self {
        // A default `host` that stands beside a default `agent` describes that program alone.
        let agent_is_another = keys.agent.as_ref().zip(defaults.agent.as_ref());
        let agent_is_another = agent_is_another.is_some_and(|(own, usual)| own.0 != usual.0);
        let fallback = keys.fallback.as_ref().or(defaults.fallback.as_ref());
        Self {
            memory_limit: keys.memory_limit.or(defaults.memory_limit).filter(|limit| limit.0 > 0),
            host: keys.host.or(defaults.host.filter(|_| !agent_is_another)),
            fallback: fallback.into_iter().flatten().map(|agent| agent.0.clone()).collect(),
            allow: keys.allow.as_ref().or(defaults.allow.as_ref()).cloned().unwrap_or_default(),
            time_limit: keys.time_limit.or(defaults.time_limit).filter(|limit| !limit.0.is_zero()),
            token_limit: keys.token_limit.or(defaults.token_limit).filter(|limit| *limit > 0),
        }
    }
}

/// A command as a shell would take it. A last word `*` stands for any further arguments.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct Allowed {
    /// The words before any `*`.
    pub words: Vec<String>,
    /// Whether more may follow them.
    pub takes_more: bool,
}

impl Allowed {
    /// These words, with any further arguments.
    pub(crate) fn starting(words: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { words: words.into_iter().map(Into::into).collect(), takes_more: true }
    }
}

impl TryFrom<String> for Allowed {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut words = shlex::split(&text)
            .ok_or_else(|| format!("{text:?} has a quote that is not closed"))?;
        let takes_more = words.pop_if(|last| last == "*").is_some();
        if words.is_empty()
            || text.trim_end().trim_end_matches(" *").contains('*') && !text.contains(['\'', '"'])
        {
            return Err(format!(
                "{text:?} is not a command such as \"npm test\" or \"npm run *\"; a `*` can only be its last word"
            ));
        }
        Ok(Self { words, takes_more })
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = self.words.iter().map(quoted).chain(self.takes_more.then(|| "*".into()));
        f.write_str(&Vec::from_iter(words).join(" "))
    }
}

impl From<Allowed> for String {
    fn from(allowed: Allowed) -> Self {
        allowed.to_string()
    }
}

/// A program that runs as an agent, and the `host` that the manifest gives it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentCommand {
    /// The program, with the manifest's arguments.
    pub argv: Argv,
    /// None to go by the program's name.
    pub host: Option<Host>,
}
