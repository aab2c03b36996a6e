//! The two ways in which mail wakes an idle Claude Code session: a watcher and a scheduled tick.

use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::manifest::{Host, Rule};
use reconcilers::names::WorkspaceId;
use reconcilers::text::count;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;

use crate::mesh::{Mesh, variable};
use crate::render::{self, mesh::clipped};
use crate::site::Site;
use crate::store::glance::{Entry, Glance};
use crate::store::{Store, now_ms};

const TICK_SCHEDULE: &str = "7,37 * * * *";
const TICK_FRESH_MS: i64 = 60 * 60_000;
const LOCK_RENEWAL: Duration = Duration::from_secs(30);
/// Fewer failures in a row than this are not worth a turn.
const FAILURES_IGNORED: usize = 3;
const MINUTES_BETWEEN_COMPLAINTS: [u64; 3] = [1, 5, 30];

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
    pub fn of(site: &Site, glance: &Glance, has_cron: bool) -> Option<Self> {
        let id = site.project.primary_id();
        let is_at_work = |child: &Entry| {
            !child.is_done() && child.worktree_path.as_ref().is_some_and(|it| it.exists())
        };
        glance.children(&id).find(|(_, child)| is_at_work(child))?;
        let ticks = has_cron
            || site.store.last_tick(&id).is_some_and(|it| now_ms() - TICK_FRESH_MS < it.ts);
        match (site.store.is_watched(&id).ok()?, ticks) {
            (true, true) => None,
            (true, false) => Some(Self::Tick),
            (false, true) => Some(Self::Watcher),
            (false, false) => Some(Self::Both),
        }
    }

    /// For a command that the Primary runs. Only Claude Code can be woken.
    pub fn of_caller(site: &Site) -> Option<Self> {
        let applies = calling_agent()? == "claude"
            && !site.policy().ok()?.hooks.disable.contains(&Rule::WakePath);
        applies.then(|| Self::of(site, &site.store.glance().ok()??, false))?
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

/// Each line on stdout costs the agent a turn, so all else goes to stderr. It ends with its
/// parent or its reader, lest its lock claim to cover a session that is gone.
pub fn watch(site: &Site, id: &WorkspaceId, every: Duration) -> Result<()> {
    let leave = |why: &str| {
        render::remark(&format!("[wake-watch] {why}\n"));
        Ok(())
    };
    if site.policy()?.hooks.disable.contains(&Rule::WakePath) {
        return leave("the rule wake_path is disabled");
    }
    let Some(mut lock) = site.store.start_watching(id)? else {
        return leave("this mailbox has a watcher already");
    };
    let is_primary = *id == site.project.primary_id();
    let mut watcher = Watcher { id, is_primary, seen: None, failures: 0, complaint: None };
    let (parent, mut renewed, stdout) = (parent_id(), Instant::now(), io::stdout());
    loop {
        match watcher.look(&site.store) {
            Look::Alone => return leave("idle-skip: no child is open"),
            Look::Wake(line) if writeln!(&stdout, "[wake-watch] {line}").is_err() => return Ok(()),
            Look::Wake(_) | Look::Quiet => {}
        }
        // With no event asked for, only a closed pipe ends the wait early.
        let wait = Timespec::try_from(every)?;
        let closed = poll(&mut [PollFd::new(&stdout, PollFlags::empty())], Some(&wait));
        if closed.is_ok_and(|ready| ready > 0) || parent_id() != parent {
            return Ok(());
        }
        if renewed.elapsed() >= LOCK_RENEWAL {
            if !lock.renew()? {
                return leave("another watcher has taken over");
            }
            renewed = Instant::now();
        }
    }
}

struct Watcher<'a> {
    id: &'a WorkspaceId,
    is_primary: bool,
    /// Direct mail in all, unread direct mail, and unread broadcasts.
    seen: Option<[u64; 3]>,
    failures: usize,
    /// When the next is due, and how many there have been.
    complaint: Option<(Instant, usize)>,
}

enum Look {
    Quiet,
    Wake(String),
    Alone,
}

impl Watcher<'_> {
    fn look(&mut self, store: &Store) -> Look {
        let glance = match store.glance() {
            Ok(glance) => glance.unwrap_or_default(),
            Err(error) => return self.fail(&error, Instant::now()),
        };
        (self.failures, self.complaint) = (0, None);
        let news = glance.workspaces.get(self.id).and_then(|entry| self.news(entry));
        match news {
            _ if self.is_primary && glance.children(self.id).next().is_none() => Look::Alone,
            Some(line) => Look::Wake(line),
            None => Look::Quiet,
        }
    }

    fn news(&mut self, entry: &Entry) -> Option<String> {
        let (id, unread, broadcasts) = (self.id, entry.unread, entry.broadcast_unread_from_others);
        let Some(before) = self.seen.replace([entry.total, unread, broadcasts]) else {
            return Some(format!("armed for {id}: {unread} unread"));
        };
        // Mail in the inbox file alone raises only the unread count.
        if unread > 0 && (entry.total > before[0] || unread > before[1]) {
            return Some(format!("{unread} unread: run {}", read_command(!self.is_primary)));
        }
        (broadcasts > before[2])
            .then(|| format!("{}: run `hiveform mesh read`", count(broadcasts, "new broadcast")))
    }

    fn fail(&mut self, error: &anyhow::Error, now: Instant) -> Look {
        self.failures += 1;
        let (due, made) = self.complaint.unwrap_or((now, 0));
        if self.failures <= FAILURES_IGNORED || now < due {
            return Look::Quiet;
        }
        let minutes = MINUTES_BETWEEN_COMPLAINTS[made.min(MINUTES_BETWEEN_COMPLAINTS.len() - 1)];
        self.complaint = Some((now + Duration::from_mins(minutes), made + 1));
        let cause = render::inert(clipped(&format!("{error:#}"), 200));
        Look::Wake(format!("cannot see new mail: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_failure_is_told_at_the_fourth_look_and_then_ever_more_rarely() {
        let (id, start, error) = ("a".parse().unwrap(), Instant::now(), anyhow::anyhow!("damaged"));
        let mut watcher =
            Watcher { id: &id, is_primary: false, seen: None, failures: 0, complaint: None };
        let told = (0..70).filter(|minute| {
            matches!(watcher.fail(&error, start + Duration::from_mins(*minute)), Look::Wake(_))
        });
        assert_eq!(Vec::from_iter(told), [3, 4, 9, 39, 69]);
    }
}
