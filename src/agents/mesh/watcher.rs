//! `wake-watch`: prints a line when mail arrives, which wakes an idle Claude Code session.

use std::io::{self, Write};
use std::os::unix::process::parent_id;
use std::time::{Duration, Instant};

use anyhow::Result;
use reconcilers::manifest::Rule;
use reconcilers::names::WorkspaceId;
use reconcilers::text::{clipped, count};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::wake::read_command;
use crate::adapters::anti_hall::Store;
use crate::adapters::anti_hall::presence::heartbeat;
use crate::adapters::anti_hall::summary::view::{self, WorkspaceSummary};
use crate::adapters::site::Site;
use crate::sys::progress;

const LOCK_RENEWAL: Duration = Duration::from_secs(30);
/// Fewer failures in a row than this are not worth a turn.
const FAILURES_IGNORED: usize = 3;
const MINUTES_BETWEEN_COMPLAINTS: [u64; 3] = [1, 5, 30];

/// Watches a mailbox. Each line on stdout costs the agent a turn, so everything else goes to
/// stderr. It ends with its parent or its reader, so that its lock does not outlive the session.
pub fn watch(site: &Site, id: &WorkspaceId, every: Duration) -> Result<()> {
    let leave = |why: &str| {
        progress::remark(format!("[wake-watch] {why}"));
        Ok(())
    };
    if site.policy()?.hooks.disable.contains(&Rule::WakePath) {
        return leave("the rule wake_path is disabled");
    }
    let Some(mut lock) = heartbeat::start_watching(&site.store, id)? else {
        return leave("this mailbox has a watcher already");
    };
    let is_primary = *id == site.project.primary_id();
    let mut watcher = Watcher { id, is_primary, seen: None, failures: 0, complaint: None };
    let parent = parent_id();
    let mut renewed = Instant::now();
    let stdout = io::stdout();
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
        let summary = match view::read(store) {
            Ok(summary) => summary.unwrap_or_default(),
            Err(error) => return self.fail(&error, Instant::now()),
        };
        (self.failures, self.complaint) = (0, None);
        let news = summary.workspaces.get(self.id).and_then(|entry| self.news(entry));
        match news {
            _ if self.is_primary && summary.children(self.id).next().is_none() => Look::Alone,
            Some(line) => Look::Wake(line),
            None => Look::Quiet,
        }
    }

    fn news(&mut self, entry: &WorkspaceSummary) -> Option<String> {
        let id = self.id;
        let unread = entry.unread;
        let broadcasts = entry.broadcast_unread_from_others;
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
        let cause = reconcilers::text::inert(clipped(&format!("{error:#}"), 200));
        Look::Wake(format!("cannot see new mail: {cause}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lasting_failure_is_told_at_the_fourth_look_and_then_ever_more_rarely() {
        let id = "a".parse().unwrap();
        let start = Instant::now();
        let error = anyhow::anyhow!("damaged");
        let mut watcher =
            Watcher { id: &id, is_primary: false, seen: None, failures: 0, complaint: None };
        let told = (0..70).filter(|minute| {
            matches!(watcher.fail(&error, start + Duration::from_mins(*minute)), Look::Wake(_))
        });
        assert_eq!(Vec::from_iter(told), [3, 4, 9, 39, 69]);
    }
}
