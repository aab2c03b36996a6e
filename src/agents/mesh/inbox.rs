//! Looking at a mailbox: `count`, `read`, `messages` and `tick`. None of them moves a position.

use std::env;
use std::path::PathBuf;

use anyhow::Result;
use reconcilers::names::{RepoKey, WorkspaceId};
use serde::Serialize;

use super::pull::Pulled;
use super::{Mesh, Reason};
use crate::adapters::anti_hall::mail::announcements;
use crate::adapters::anti_hall::mail::mailbox::{self, Counts, Delivery, Mailbox, Message, Window};
use crate::adapters::anti_hall::presence::heartbeat;
use crate::adapters::anti_hall::registry::members;
use crate::adapters::project::mesh_id;

/// The usual limit on the messages that one read returns.
pub const LIMIT: usize = 2000;
const MERGED_BROADCASTS: usize = 50;

/// The mailbox that an address names.
pub struct Target {
    pub id: WorkspaceId,
    /// Of an archived workspace, whose mail stays readable.
    pub archived_at: Option<PathBuf>,
}

/// What every read says.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub id: WorkspaceId,
    pub total: u64,
    /// False if the numbers cannot be trusted.
    pub known: bool,
    repo_key: RepoKey,
    store_path: String,
    cwd: Option<String>,
    store_unavailable: bool,
    store_unavailable_reason: (),
}

/// The result of `inbox count`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Count {
    #[serde(flatten)]
    pub header: Header,
    pub unread: u64,
    unread_total: u64,
    unread_ndjson: u64,
    unread_store: u64,
    store_unread: u64,
    pub cursor: u64,
    cursor_ndjson: u64,
    cursor_store: u64,
    store_cursor: u64,
}

/// The result of `inbox read`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Read {
    #[serde(flatten)]
    counts: Count,
    count: u64,
    lines: Vec<String>,
    mesh_messages: Vec<Message>,
    cursor_advanced: bool,
    ack_hint: String,
}

/// Which messages to list.
pub struct Selection {
    pub unread_only: bool,
    pub limit: usize,
    pub window: Window,
    pub with_broadcasts: bool,
}

/// The result of `inbox messages`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Messages {
    #[serde(flatten)]
    pub header: Header,
    cursor: u64,
    unread_only: bool,
    unread_count: u64,
    count: usize,
    pub messages: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    broadcast_count: Option<usize>,
    #[serde(flatten)]
    pub truncation: Option<Truncation>,
}

/// The fields that say how many messages were left out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Truncation {
    truncated: bool,
    pub truncated_count: u64,
}

impl Truncation {
    pub fn of(left: u64) -> Option<Self> {
        (left > 0).then_some(Self { truncated: true, truncated_count: left })
    }
}

/// The result of `inbox tick`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tick {
    #[serde(flatten)]
    pub count: Count,
    pub watcher_armed: Watcher,
    id_mismatch: bool,
    wal_blocked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pull_error: Option<String>,
}

/// Whether a watcher runs for the mailbox.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Watcher {
    Armed(bool),
    /// Why none is needed.
    Skipped(&'static str),
}

impl Mesh {
    /// None names the caller's own.
    pub fn target(&self, address: Option<&WorkspaceId>) -> Result<Target> {
        let address = address.unwrap_or(&self.caller.id);
        let unknown = match self.find(address, Reason::UnregisteredWorkspace) {
            Err(error) if Reason::UnregisteredWorkspace.is(&error) => error,
            found => return found.map(|id| Target { id, archived_at: None }),
        };
        let mut archived = members::archived(&self.site.store)?.into_iter();
        let found = archived.find(|it| it.id == *address || mesh_id(&it.worktree) == *address);
        found.map(|it| Target { id: it.id, archived_at: Some(it.worktree) }).ok_or(unknown)
    }

    /// The id's own mailbox comes first, then its twins'.
    pub(super) fn with_mailboxes<T>(
        &self,
        id: &WorkspaceId,
        look: impl FnOnce(Count, &[Mailbox]) -> Result<T>,
    ) -> Result<T> {
        let ids = [vec![id.clone()], self.twins(id)].concat();
        mailbox::with_mailboxes(&self.site.store, &ids, self.reader(), |mailboxes| {
            let all = mailboxes.iter().map(Mailbox::counts).collect::<Result<Vec<_>>>()?;
            look(self.count_of(id, &all), mailboxes)
        })
    }

    fn count_of(&self, id: &WorkspaceId, all: &[Counts]) -> Count {
        let sum = |part: fn(&Counts) -> u64| all.iter().map(part).sum();
        let unread = sum(|it| it.unread);
        let rows_unread = sum(|it| it.rows_unread);
        let Counts { rows_read, lines_read, .. } = all[0];
        Count {
            header: Header {
                id: id.clone(),
                total: sum(|it| it.total),
                known: all.iter().all(|it| !it.in_doubt),
                repo_key: self.site.project.key.clone(),
                store_path: mailbox::database_path(&self.site.store).display().to_string(),
                cwd: env::current_dir().ok().map(|cwd| cwd.display().to_string()),
                store_unavailable: false,
                store_unavailable_reason: (),
            },
            unread,
            unread_total: unread,
            unread_ndjson: sum(|it| it.lines_unread),
            unread_store: rows_unread,
            store_unread: rows_unread,
            cursor: lines_read,
            cursor_ndjson: lines_read,
            cursor_store: rows_read,
            store_cursor: rows_read,
        }
    }

    pub fn count(&self, id: &WorkspaceId) -> Result<Count> {
        self.with_mailboxes(id, |count, _| Ok(count))
    }

    pub fn read(&self, id: &WorkspaceId) -> Result<Read> {
        self.with_mailboxes(id, |counts, mailboxes| {
            let mut lines = Vec::new();
            let mut mesh_messages = Vec::new();
            for mailbox in mailboxes {
                let (own_lines, rows) = mailbox.unread_by_place()?;
                lines.extend(own_lines);
                mesh_messages.extend(rows);
            }
            let ack_hint = format!(
                "still unread; `hiveform inbox read-primary {id}` gives a receipt to acknowledge"
            );
            let count = counts.unread;
            Ok(Read { counts, count, lines, mesh_messages, cursor_advanced: false, ack_hint })
        })
    }

    pub fn messages(&self, id: &WorkspaceId, selection: &Selection) -> Result<Messages> {
        let Selection { unread_only, limit, window, with_broadcasts } = selection;
        let mut found = self.with_mailboxes(id, |count, mailboxes| {
            let delivery = gather(mailboxes, *limit, |mailbox, room| {
                if *unread_only {
                    return mailbox.deliver(room);
                }
                let (messages, left) = mailbox.history(window, room)?;
                Ok(Delivery { messages, left, steps: Vec::new() })
            })?;
            Ok(Messages::new(count, *unread_only, delivery))
        })?;
        if *with_broadcasts {
            let newest = Window {
                tail: Some(MERGED_BROADCASTS),
                since_ms: window.since_ms,
                after_index: None,
            };
            let after = (!unread_only).then_some(0);
            let broadcasts =
                announcements::announcements(&self.site.store, id, after, &newest, LIMIT)?.messages;
            found.broadcast_count = Some(broadcasts.len());
            found.messages.extend(broadcasts);
            found.messages.sort_by_key(|message| message.ts.unwrap_or(i64::MAX));
            found.count = found.messages.len();
        }
        Ok(found)
    }

    /// `child` says that the caller is a child, whose mail may also wait in the DevSwarm app.
    pub fn tick(&self, address: Option<&WorkspaceId>, child: bool) -> Result<Tick> {
        if !child {
            return self.tick_after(None, &self.target(address)?);
        }
        let pulled = self.pull(address, None);
        // The pull may have registered the id.
        let mesh = Self::here()?;
        mesh.tick_after(Some(pulled), &mesh.target(address)?)
    }

    fn tick_after(&self, pulled: Option<Result<Pulled>>, target: &Target) -> Result<Tick> {
        let (Target { id, archived_at }, child) = (target, pulled.is_some());
        let (wal_blocked, pull_error) = match pulled.filter(|_| archived_at.is_none()) {
            Some(Ok(pulled)) => (pulled.wal_blocked, pulled.error),
            Some(Err(error)) => (false, Some(format!("{error:#}"))),
            None => (false, None),
        };
        let store = &self.site.store;
        let mut count = self.count(id)?;
        // If the pull failed, mail may still be in the app, so a count of zero cannot be trusted.
        count.header.known &= pull_error.is_none();
        heartbeat::tick(store, id, count.unread, count.header.known)?;
        let is_alone =
            || self.rows.values().all(|row| row.worktree_path.as_deref() == self.worktree(id));
        let watcher_armed = match heartbeat::is_watched(store, id)? {
            _ if archived_at.is_some() => Watcher::Skipped("archived-skip"),
            false if *id == self.site.project.primary_id() && is_alone() => {
                Watcher::Skipped("idle-skip")
            }
            armed => Watcher::Armed(armed),
        };
        Ok(Tick {
            count,
            watcher_armed,
            id_mismatch: child && archived_at.is_none() && !self.owns(id),
            wal_blocked,
            pull_error,
        })
    }
}

impl Messages {
    pub(super) fn new(count: Count, unread_only: bool, delivery: Delivery) -> Self {
        Self {
            header: count.header,
            cursor: count.cursor_store,
            unread_only,
            unread_count: count.unread,
            count: delivery.messages.len(),
            messages: delivery.messages,
            broadcast_count: None,
            truncation: Truncation::of(delivery.left),
        }
    }
}

/// Takes from each mailbox in turn, `limit` messages in all.
pub(super) fn gather(
    mailboxes: &[Mailbox],
    limit: usize,
    take: impl Fn(&Mailbox, usize) -> Result<Delivery>,
) -> Result<Delivery> {
    let mut all = Delivery::default();
    for mailbox in mailboxes {
        let Delivery { messages, steps, left } = take(mailbox, limit - all.messages.len())?;
        all.messages.extend(messages);
        all.steps.extend(steps);
        all.left += left;
    }
    Ok(all)
}
