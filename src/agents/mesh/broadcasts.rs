//! `mesh read` and `mesh history`.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Serialize;

use super::inbox::{LIMIT, Truncation};
use super::{Mesh, Reason};
use crate::adapters::anti_hall::mail::announcements;
use crate::adapters::anti_hall::mail::mailbox::Window;

/// Which broadcasts to read.
#[derive(Default)]
pub struct Request {
    pub peek: bool,
    /// In place of the caller's position. It implies `peek`.
    pub after: Option<i64>,
    pub window: Window,
}

/// The result of reading broadcasts.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Broadcasts {
    from: WorkspaceId,
    acked: bool,
    peek: bool,
    new_cursor: i64,
    count: usize,
    broadcasts: Vec<Broadcast>,
    messages: Vec<Broadcast>,
    filtered_out: usize,
    #[serde(flatten)]
    truncation: Option<Truncation>,
    /// The position to record once the caller has this answer.
    #[serde(skip)]
    pub reached: Option<i64>,
}

#[derive(Clone, Serialize)]
struct Broadcast {
    from: Option<String>,
    message: String,
    text: String,
    kind: &'static str,
    timestamp: Option<i64>,
    urgency: Option<String>,
    seq: Option<i64>,
}

impl Mesh {
    pub fn broadcasts(&self, Request { peek, after, window }: &Request) -> Result<Broadcasts> {
        let peek = *peek || after.is_some();
        if !peek && *window != Window::default() {
            let cause = "a filter would mark what it hides as read";
            return Err(Reason::FilterRequiresPeek.refuse(cause, "add --peek"));
        }
        if !peek {
            self.require_seat()?;
        }
        let found =
            announcements::announcements(&self.site.store, &self.caller.id, *after, window, LIMIT)?;
        let reached = Some(found.reached).filter(|reached| !peek && *reached > found.position);
        if reached.is_some() {
            // A store that cannot be written is refused now, not after `acked` is printed.
            self.writer()?;
        }
        let rows = found.messages.into_iter().map(|it| Broadcast {
            from: it.from,
            message: it.text.clone(),
            text: it.text,
            kind: "broadcast",
            timestamp: it.ts,
            urgency: it.urgency,
            seq: it.seq,
        });
        let broadcasts: Vec<_> = rows.collect();
        Ok(Broadcasts {
            from: self.caller.id.clone(),
            acked: !peek,
            peek,
            new_cursor: reached.unwrap_or(found.position),
            count: broadcasts.len(),
            messages: broadcasts.clone(),
            broadcasts,
            filtered_out: found.filtered_out,
            truncation: Truncation::of(found.left as u64),
            reached,
        })
    }

    pub fn see_broadcasts(&self, seq: i64) -> Result<()> {
        self.writer()?.see_announcements(&self.caller.id, seq)
    }
}
