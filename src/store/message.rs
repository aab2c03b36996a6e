//! Sending mail, and the hashes by which every writer recognises a message that it already has.

use anyhow::Result;
use bytesize::ByteSize;
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::params;
use rusqlite::types::ValueRef;
use serde::Serialize;

use super::writer::LOCK_PATIENCE;
use super::{Writer, now_ms, registry};
use crate::error::refuse;

const BODY_LIMIT: ByteSize = ByteSize::mib(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    Low,
    Normal,
    High,
    Urgent,
}

impl Urgency {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
            Self::Urgent => "urgent",
        }
    }

    /// Any other value in the column means no urgency.
    pub(super) fn stored(value: ValueRef) -> Option<Self> {
        let text = value.as_str().ok()?;
        [Self::Low, Self::Normal, Self::High, Self::Urgent]
            .into_iter()
            .find(|it| it.as_str() == text)
    }
}

impl Writer {
    /// Returns the message's `seq`. The same text twice in one millisecond is one message.
    pub fn send_direct(
        &self,
        from: &WorkspaceId,
        to: &WorkspaceId,
        urgency: Urgency,
        body: &str,
    ) -> Result<i64> {
        if body.len() as u64 > BODY_LIMIT.as_u64() {
            return Err(refuse(
                format!("the message is over the limit of {BODY_LIMIT}"),
                "put the text in a file and send its path",
            ));
        }
        // An archive holds this lock too, so the recipient cannot leave before the insert.
        let _lock = self.lock(to, 3 * LOCK_PATIENCE)?;
        self.write(|db| {
            let row = registry::get(db, to)?;
            if row.is_none_or(|row| self.store.has_archived(to, &row)) {
                return Err(refuse(
                    format!("{to} is not an open workspace of this project"),
                    "check the id, or restore the workspace first",
                ));
            }
            let ts = now_ms();
            let hash = direct_hash(from, to, urgency, body, ts);
            db.execute(
                "INSERT OR IGNORE INTO messages (workspace_id, ts, hash, body, sender, recipient,
                                                 mtype, urgency, is_heartbeat, needs_reply, seq)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?1, 'direct', ?6, 0, 0,
                         (SELECT coalesce(max(seq), 0) + 1 FROM messages))",
                params![to.as_str(), ts, hash, body, from.as_str(), urgency.as_str()],
            )?;
            Ok(db.query_row("SELECT seq FROM messages WHERE hash = ?", [hash], |row| row.get(0))?)
        })
    }
}

fn direct_hash(
    from: &WorkspaceId,
    to: &WorkspaceId,
    urgency: Urgency,
    body: &str,
    ts: i64,
) -> String {
    format!("mesh:{}", sha256_hex(format!("{from} {to} direct {} {body} {ts}", urgency.as_str())))
}

/// The hash of a row that was copied from the inbox line at `index`.
pub fn legacy_hash(id: &WorkspaceId, index: u64, line: &str) -> String {
    format!("legacy:{}", sha256_hex(format!("{id}\0{index}\0{line}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hashes_agree_with_anti_hall() {
        let (primary, child) = ("primary-52efbb07".parse().unwrap(), "child-1".parse().unwrap());
        assert_eq!(
            direct_hash(&primary, &child, Urgency::Normal, "hello", 1_700_000_000_000),
            "mesh:36a2e6765a91e6dd21b2f3bb666ddf340b1094f2d0480dde35e9f71fc69250b5"
        );
        assert_eq!(
            legacy_hash(&child, 0, r#"{"message":"hi"}"#),
            "legacy:eba950ff8d52166905b178a05f3cc7d6249a4c8af6ef4376a1f719625d65c995"
        );
    }
}
