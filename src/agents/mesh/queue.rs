//! Moving one worktree's mail from the app's queue to its mailbox. The caller holds the queue's lock.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use reconcilers::facts::App;
use reconcilers::names::WorkspaceId;
use serde::{Deserialize, Serialize};

use super::Mesh;
use crate::adapters::anti_hall::queue::consumer;
use crate::adapters::anti_hall::queue::native::{self, Parsed};
use crate::adapters::anti_hall::queue::wal::{Closing, Wal};
use crate::adapters::devswarm::{Answer, Hivecontrol};
use crate::sys::crash_point;

/// Marks an error after which nothing is read until the log has been replayed.
#[derive(Debug)]
pub struct Blocked;

impl fmt::Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the app's queue is left unread")
    }
}

/// What a pull has moved, and what it could not.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub imported: u64,
    pub duplicate: u64,
    /// What the app said was waiting, if it was asked.
    pub native_count: Option<u64>,
    /// How many of those the app then failed to hand over.
    pub lost: u64,
    /// Outputs that are not all messages. The log keeps them.
    pub rejected: u64,
}

/// One worktree's queue in the app, with its write-ahead log.
pub struct Queue<'a> {
    mesh: &'a Mesh,
    id: &'a WorkspaceId,
    worktree: &'a Path,
    pub wal: Wal,
    pub counts: Counts,
}

impl Mesh {
    /// `hivecontrol` as that worktree's workspace calls it. None if the app has no open one there.
    pub(super) fn control(
        &self,
        app: &App,
        id: &WorkspaceId,
        at: &Path,
    ) -> Result<Option<Hivecontrol>> {
        let builder = match app.open_at(at) {
            _ if *id == self.site.project.primary_id() => app.primary.as_ref(),
            Some(builder) => Some(&builder.id),
            None => return Ok(None),
        };
        Hivecontrol::new(&self.site.home, app, builder, at).map(Some)
    }
}

impl<'a> Queue<'a> {
    pub fn new(mesh: &'a Mesh, id: &'a WorkspaceId, worktree: &'a Path) -> Self {
        Self {
            mesh,
            id,
            worktree,
            wal: consumer::wal(&mesh.site.store, id),
            counts: Counts::default(),
        }
    }

    /// Delivers what earlier reads left. It comes before any new read.
    pub fn recover(&mut self) -> Result<()> {
        let store = &self.mesh.site.store;
        let mut earlier = || {
            consumer::adopted_wals(store, self.id)?.iter().try_for_each(|wal| self.replay(wal))?;
            let stranded = consumer::stranded_wals(store, self.id, self.worktree)?;
            stranded.iter().try_for_each(|(wal, _)| self.replay(wal))
        };
        earlier().context(Blocked)?;
        self.settle()
    }

    /// Reads the queue if anything waits there.
    pub fn drain(&mut self, control: &Hivecontrol) -> Result<()> {
        #[derive(Deserialize)]
        struct Waiting {
            count: u64,
        }
        let asking = control.verb(&["workspace", "message-count"], Duration::from_secs(8));
        let Waiting { count } = Answer::of(asking)?.json()?;
        self.counts.native_count = Some(count);
        if count > 0 {
            let before = self.counts.imported + self.counts.duplicate;
            self.read(control, &["workspace", "read-messages"], Duration::from_secs(10))?
                .succeeded()?;
            let handed_over = self.counts.imported + self.counts.duplicate - before;
            self.counts.lost += count.saturating_sub(handed_over);
        }
        Ok(())
    }

    /// Whatever the verb printed is delivered, even if it failed, timed out or was stopped.
    pub fn read(
        &mut self,
        control: &Hivecontrol,
        words: &[&str],
        limit: Duration,
    ) -> Result<Answer> {
        let spill = self.wal.begin_read().context(Blocked)?;
        crash_point("queue:opened");
        let output = control.verb(words, limit).printing_to(&spill);
        crash_point("queue:read");
        spill.unlock()?;
        self.settle()?;
        output.map(Answer::from)
    }

    fn settle(&mut self) -> Result<()> {
        let wal = consumer::wal(&self.mesh.site.store, self.id);
        let mut settle = || {
            for repeat in wal.absorb(self.worktree)? {
                self.deliver(&native::parse(&repeat))?;
            }
            self.replay(&wal)
        };
        settle().context(Blocked)
    }

    fn replay(&mut self, wal: &Wal) -> Result<()> {
        for batch in wal.pending()? {
            let parsed = native::parse(&batch.raw);
            let done = self.deliver(&parsed)?;
            crash_point("queue:delivered");
            self.counts.rejected += u64::from(!parsed.whole);
            let quarantine = Closing::Quarantine { reason: "unparseable" };
            wal.close(&batch, if parsed.whole { done } else { quarantine })?;
            crash_point("queue:closed");
        }
        Ok(())
    }

    fn deliver(&mut self, Parsed { messages, .. }: &Parsed) -> Result<Closing> {
        let mesh = self.mesh;
        let mut imported = 0;
        if !messages.is_empty() {
            let refs = mesh.site.project.refs()?;
            let branch = |id| Some((refs.branch_of(mesh.worktree(id)?)?, id));
            let senders: Vec<_> = mesh.rows.keys().filter_map(branch).collect();
            let sender = |name: &str| {
                senders.iter().find(|(branch, _)| branch.as_str() == name).map(|it| it.1.clone())
            };
            imported = mesh.writer()?.receive((self.id, self.worktree), messages, sender)?;
            crash_point("queue:stored");
            // Hooks see only the summary, so the batch stays pending until that shows its mail.
            mesh.publish()?;
        }
        let duplicate = messages.len() as u64 - imported;
        self.counts.imported += imported;
        self.counts.duplicate += duplicate;
        Ok(Closing::Done { imported, duplicate })
    }

    /// What went missing, in words.
    pub fn shortfall(&self) -> Option<String> {
        let Counts { lost, rejected, .. } = self.counts;
        let what = match (lost, rejected) {
            (0, 0) => return None,
            (_, 0) => format!("the app handed over {lost} fewer than it counted"),
            _ => "the app printed something that is not a list of messages".to_owned(),
        };
        Some(format!("{what}; all that it printed is in {}", self.wal.path.display()))
    }
}
