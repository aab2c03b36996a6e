//! The two ways in which mail wakes an idle Claude Code session: a watcher and a scheduled tick.

use reconcilers::manifest::{Host, Rule};
use reconcilers::names::WorkspaceId;
use reconcilers::status::gates::Progress;
use serde::Serialize;

use super::Mesh;
use crate::adapters::anti_hall::now_ms;
use crate::adapters::anti_hall::presence::heartbeat;
use crate::adapters::anti_hall::summary::view::{self, WorkspaceSummary};
use crate::adapters::site::Site;
use crate::engine::observe::{self, Briefed};
use crate::sys::env::variable;

const TICK_SCHEDULE: &str = "7,37 * * * *";
const TICK_FRESH_MS: i64 = 60 * 60_000;

/// The command with which an agent takes its mail.
pub fn read_command(is_child: bool) -> &'static str {
    match is_child && variable("DEVSWARM_REPO_ID").is_some() {
        true => "`hiveform inbox pull; hiveform inbox read-primary --format text`",
        false => "`hiveform inbox read-primary --format text`",
    }
}

/// How an agent arranges to be woken.
pub fn directive(host: Host, is_child: bool) -> String {
    if host != Host::Claude {
        return "Nothing wakes you when idle, so read your mail before you stop.".into();
    }
    // Each tick costs a turn.
    let (flag, until) =
        if is_child { (" --child", "you are done") } else { ("", "no child is at work") };
    format!(
        "To be woken by mail, start a persistent Monitor on `hiveform wake-watch`. Also run \
         `hiveform inbox tick{flag} --quiet` now, and by CronCreate at `{TICK_SCHEDULE}` (one job; \
         delete it once {until}). If a tick shows unread mail, read it; if `watcherArmed false`, \
         start the Monitor again."
    )
}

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
        let host = |name| if name == "claude" { Host::Claude } else { Host::Codex };
        let directive = agent.as_deref().map(|name| directive(host(name), is_child));
        Self { id, is_child, agent, directive: directive.unwrap_or_default() }
    }
}

fn calling_agent() -> Option<String> {
    let signs = [("CLAUDECODE", Host::Claude), ("CODEX_THREAD_ID", Host::Codex)];
    let by_sign = || signs.iter().find(|it| variable(it.0).is_some()).map(|it| it.1.to_string());
    variable("DEVSWARM_AI_AGENT").map(|it| it.trim().to_lowercase()).or_else(by_sign)
}

/// What a Primary lacks for being woken.
#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    Watcher,
    Tick,
    Both,
}

impl Gap {
    /// None too while no child is at work, and when it cannot be told.
    pub fn of<'a>(
        site: &Site,
        mut children: impl Iterator<Item = (&'a WorkspaceSummary, &'a Briefed)>,
        has_cron: bool,
    ) -> Option<Self> {
        let id = site.project.primary_id();
        children.find(|(entry, found)| {
            matches!(found.brief.progress, Progress::Working | Progress::Failed(_))
                && entry.worktree_path.as_ref().is_some_and(|it| it.exists())
        })?;
        let ticks = has_cron
            || view::last_tick(&site.store, &id).is_some_and(|it| now_ms() - TICK_FRESH_MS < it.ts);
        match (heartbeat::is_watched(&site.store, &id).ok()?, ticks) {
            (true, true) => None,
            (true, false) => Some(Self::Tick),
            (false, true) => Some(Self::Watcher),
            (false, false) => Some(Self::Both),
        }
    }

    /// For a command that the Primary runs. Only Claude Code can be woken.
    pub fn of_caller(site: &Site) -> Option<Self> {
        let policy = site.policy().ok().filter(|it| !it.hooks.disable.contains(&Rule::WakePath))?;
        let summary = (calling_agent()? == "claude").then(|| view::read(&site.store).ok())???;
        Self::of(
            site,
            observe::children(site, &policy, &summary).iter().map(|it| (it.1, &it.2)),
            false,
        )
    }

    pub fn warning(self) -> String {
        let what = match self {
            Self::Watcher => "WATCHER: mail waits for the next tick",
            Self::Tick => "TICK: nothing restarts the watcher",
            Self::Both => "WAKE PATH: children are at work, and their mail cannot wake you",
        };
        format!("NO MAILBOX {what}. Follow `hiveform wake-directive`.")
    }
}
