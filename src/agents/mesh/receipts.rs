//! Taking mail: `read-primary`, `ack-primary` and `ack`.

use anyhow::Result;
use reconcilers::names::WorkspaceId;
use serde::Serialize;

use super::caller::rows_at;
use super::inbox::{Count, Messages, Target, gather};
use super::{Mesh, Reason};
use crate::adapters::anti_hall::mail::receipt;
use crate::adapters::anti_hall::{Reader, Step};

const HELD: &str = "a live session has not read this mail, so it stays unread outside a session";

/// The result of `inbox read-primary`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Taken {
    #[serde(flatten)]
    pub messages: Messages,
    acked: bool,
    pub read_receipt_id: String,
    pub ack_command: String,
    ack_hint: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub auto_ack: bool,
}

impl Taken {
    /// Says that the mail is acknowledged once it is printed.
    pub fn acknowledging(self) -> Self {
        let ack_hint = "these are acknowledged once printed, so ackCommand is not needed";
        Self { auto_ack: true, ack_hint, ..self }
    }
}

/// The result of `inbox ack-primary`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Redeemed {
    id: WorkspaceId,
    read_receipt_id: String,
    acked: bool,
    already_acked: bool,
    messages: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<&'static str>,
}

/// The result of `inbox ack`.
#[derive(Serialize)]
pub struct Acknowledged {
    #[serde(flatten)]
    count: Count,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

impl Mesh {
    /// The mailbox, if the caller may take its mail. `as_owner` skips the check of ownership.
    pub fn claim(&self, address: Option<&WorkspaceId>, as_owner: bool) -> Result<WorkspaceId> {
        let Target { id, archived_at } = self.target(address)?;
        let is_own = archived_at.as_ref() == Some(&self.site.project.top)
            || self.twins(&id).iter().any(|twin| self.owns(twin));
        if !as_owner && !is_own {
            self.require_owner(&id)?;
        }
        Ok(id)
    }

    pub fn read_with_receipt(
        &self,
        id: &WorkspaceId,
        limit: usize,
        as_owner: bool,
    ) -> Result<Taken> {
        let (count, delivery) = self.with_mailboxes(id, |count, mailboxes| {
            Ok((count, gather(mailboxes, limit, |mailbox, room| mailbox.deliver(room))?))
        })?;
        let place = (self.receipt_folder(id), id);
        let receipt =
            receipt::issue_receipt(&self.site.store, place, self.reader(), &delivery)?.receipt_id;
        let flag = if as_owner { " --ack-as-owner" } else { "" };
        Ok(Taken {
            messages: Messages::new(count, true, delivery),
            acked: false,
            ack_command: format!("hiveform inbox ack-primary {id} --receipt {receipt}{flag}"),
            read_receipt_id: receipt,
            ack_hint: "run ackCommand once you have handled these; until then they stay unread",
            auto_ack: false,
        })
    }

    /// Acknowledges exactly the messages of one receipt.
    pub fn redeem(&self, id: &WorkspaceId, name: Option<&str>) -> Result<Redeemed> {
        let refuse = |reason: Reason, cause: &str| {
            reason.refuse(cause, format!("`hiveform inbox read-primary {id}` gives a new one"))
        };
        let name = name.ok_or_else(|| refuse(Reason::MissingReceipt, "--receipt is missing"))?;
        let store = &self.site.store;
        let found = match receipt::receipt(store, self.receipt_folder(id), name)? {
            None => receipt::receipt(store, id, name)?,
            found => found,
        };
        let mut receipt =
            found.ok_or_else(|| refuse(Reason::UnknownReceipt, "there is no such receipt"))?;
        let is_for_id = receipt.id == *id || self.twins(id).contains(&receipt.id);
        if !is_for_id || receipt.reader != self.reader().map(Reader::key) {
            return Err(refuse(Reason::ReceiptOwnerMismatch, "the receipt is another reader's"));
        }
        if receipt.has_expired() {
            return Err(refuse(Reason::ReceiptExpired, "the receipt is over 24 hours old"));
        }
        let already_acked = receipt.acked_at.is_some();
        let warning = self.advance(&receipt.ops)?;
        if warning.is_none() {
            receipt.mark_acknowledged()?;
        }
        Ok(Redeemed {
            id: id.clone(),
            read_receipt_id: receipt.receipt_id,
            acked: warning.is_none(),
            already_acked,
            messages: receipt.hashes.len(),
            warning,
        })
    }

    /// Everything that is there now, read or not; or only the inbox file, up to a line.
    pub fn acknowledge(&self, id: &WorkspaceId, to_line: Option<u64>) -> Result<Acknowledged> {
        let steps = self.with_mailboxes(id, |_, mailboxes| {
            let all = mailboxes
                .iter()
                .flat_map(|it| [Some(it.row_step(u64::MAX)), it.line_step(u64::MAX)]);
            Ok(match to_line {
                Some(line) => Vec::from_iter(mailboxes[0].line_step(line)),
                None => all.flatten().collect(),
            })
        })?;
        let warning = self.advance(&steps)?;
        Ok(Acknowledged { count: self.count(id)?, warning })
    }

    fn advance(&self, steps: &[Step]) -> Result<Option<&'static str>> {
        self.require_seat()?;
        let reached = self.writer()?.acknowledge(steps, self.reader())?;
        Ok((!reached).then_some(HELD))
    }

    /// The id under which receipts are filed: the smallest id of the worktree, as in anti-hall.
    fn receipt_folder<'a>(&'a self, id: &'a WorkspaceId) -> &'a WorkspaceId {
        let there = self.worktree(id).map(|worktree| rows_at(&self.rows, worktree));
        there.and_then(|ids| ids.first().copied()).unwrap_or(id)
    }
}
