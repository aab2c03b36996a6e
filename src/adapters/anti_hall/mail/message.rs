//! Sending mail, and the hashes by which every writer recognises a message that it already has.

use anyhow::{Context, Result};
use bytesize::ByteSize;
use reconcilers::names::{WorkspaceId, sha256_hex};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, params};
use serde::{Deserialize, Serialize};

use crate::adapters::anti_hall::db::{Scope, database};
use crate::adapters::anti_hall::registry::{descriptor, rows};
use crate::adapters::anti_hall::{Reader, Store, Writer, now_ms};
use crate::sys::crash_point;
use crate::sys::error::refuse;
use crate::sys::redact::redact;

/// The largest message that can be sent.
pub const BODY_LIMIT: ByteSize = ByteSize::mib(1);
/// The name of the partition that holds broadcasts.
pub const BROADCASTS: &str = "*mesh-broadcast*";

/// How urgent a sender says that a message is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Urgency {
    Low,
    Normal,
    High,
    Urgent,
}

impl Urgency {
    pub const ALL: [Self; 4] = [Self::Low, Self::Normal, Self::High, Self::Urgent];

    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.as_str() == word)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Normal => "normal",
            Self::High => "high",
            Self::Urgent => "urgent",
        }
    }

    /// Any other value in the column means no urgency.
    pub fn stored(value: ValueRef) -> Option<Self> {
        Self::named(value.as_str().ok()?)
    }
}

/// A message on its way into the store.
pub struct Letter<'a> {
    pub from: &'a WorkspaceId,
    /// None for a broadcast.
    pub to: Option<&'a WorkspaceId>,
    pub purpose: Purpose,
    pub urgency: Urgency,
    pub body: &'a str,
    pub reader: Option<&'a Reader>,
}

/// What kind of message a letter is, and whether it is stored only once.
#[derive(Clone, PartialEq)]
pub enum Purpose {
    Note,
    Question,
    /// A broadcast that says what its sender is working on, and is never unread.
    Heartbeat,
    /// Stored at most once for this key, which is used in place of its hash.
    Once(String),
    QuestionOnce(String),
}

impl Purpose {
    /// A notice from hiveform itself. While unread, it does not hold up a landing or an archive.
    pub fn notice(key: &str) -> Self {
        Self::Once(format!("failure:{}", sha256_hex(key)))
    }

    /// A note that a person has written, and not an agent in the Primary.
    pub fn from_a_person() -> Self {
        Self::once_from_a_person(&format!("{:032x}", fastrand::u128(..)))
    }

    /// Such a note, which is stored only once for its `key`.
    pub fn once_from_a_person(key: &str) -> Self {
        Self::Once(format!("person:{key}"))
    }
}

/// An SQL test for such a notice, or for that of `done`.
pub const IS_NOTICE: &str = "(hash GLOB 'failure:*' OR hash GLOB 'done:*') IS TRUE";

/// The result of storing a message.
#[derive(Debug, Serialize)]
pub struct Posted {
    /// False if the store already had it.
    pub sent: bool,
    pub seq: Option<i64>,
    pub hash: String,
}

impl Letter<'_> {
    fn kind(&self) -> &'static str {
        if self.to.is_some() { "direct" } else { "broadcast" }
    }

    fn hash(&self, ts: i64) -> String {
        let Self { from, body, .. } = self;
        let to = self.to.map_or("", WorkspaceId::as_str);
        let urgency = self.urgency.as_str();
        let ending = match &self.purpose {
            Purpose::Once(key) | Purpose::QuestionOnce(key) => return key.clone(),
            Purpose::Question => " true",
            Purpose::Note | Purpose::Heartbeat => "",
        };
        let fields = format!("{from} {to} {} {urgency} {body} {ts}{ending}", self.kind());
        format!("mesh:{}", sha256_hex(fields))
    }
}

/// Refuses a body that is over [`BODY_LIMIT`].
pub fn check_size(body: &str) -> Result<()> {
    if body.len() as u64 > BODY_LIMIT.as_u64() {
        let cause = format!("the message is over the limit of {BODY_LIMIT}");
        return Err(refuse(cause, "put the text in a file and send its path"));
    }
    Ok(())
}

/// When `from` last sent `to` a message that was neither a question nor a notice from hiveform.
pub fn last_note(store: &Store, from: &WorkspaceId, to: &WorkspaceId) -> Result<Option<i64>> {
    database::read(store, Scope::Mail, |db| Ok(last_note_in(db, from, to)?.map(|(_, at)| at)))
}

/// The row of that message, and its time.
pub fn last_note_in(
    db: &Connection,
    from: &WorkspaceId,
    to: &WorkspaceId,
) -> Result<Option<(i64, i64)>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT id, CAST(ts AS INTEGER) FROM messages
         WHERE workspace_id = ? AND needs_reply = 0 AND sender = ? AND NOT {IS_NOTICE} ORDER BY id DESC"
    ))?;
    Ok(query
        .query_row([to.as_str(), from.as_str()], |row| Ok((row.get(0)?, row.get(1)?)))
        .optional()?)
}

impl Writer {
    /// Returns the message's `seq`.
    #[cfg(test)]
    pub fn send_direct(
        &self,
        from: &WorkspaceId,
        to: &WorkspaceId,
        urgency: Urgency,
        body: &str,
    ) -> Result<i64> {
        let letter =
            Letter { from, to: Some(to), purpose: Purpose::Note, urgency, body, reader: None };
        self.post(&letter)?.seq.context("the message has no seq")
    }

    /// Stores a message with its credentials masked, and succeeds only once it has read it back.
    /// The same text twice in one millisecond counts as one message.
    pub fn post(&self, letter: &Letter) -> Result<Posted> {
        check_size(letter.body)?;
        let body = &redact(letter.body);
        let letter = Letter { body, purpose: letter.purpose.clone(), ..*letter };
        self.taking_turns(|| self.try_to_post(&letter))
    }

    fn try_to_post(&self, letter: &Letter) -> Result<Posted> {
        // An archive holds this lock too, so the recipient cannot leave before the insert.
        let _lock = letter.to.map(|to| self.lock(to)).transpose()?;
        self.write(|db| {
            if let Some(to) = letter.to
                && rows::get(db, to)?
                    .is_none_or(|row| descriptor::has_archived(&self.store, to, &row))
            {
                return Err(refuse(
                    format!("{to} is not an open workspace of this project"),
                    "check the id, or restore the workspace first",
                ));
            }
            let ts = now_ms();
            let to = letter.to.map(WorkspaceId::as_str);
            let hash = letter.hash(ts);
            let partition = to.unwrap_or(BROADCASTS);
            let inserted = db.execute(
                "INSERT OR IGNORE INTO messages (workspace_id, ts, hash, body, sender, recipient,
                   mtype, urgency, is_heartbeat, needs_reply, instance_nonce, seq)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?,
                         (SELECT coalesce(max(seq), 0) + 1 FROM messages))",
                params![
                    partition,
                    ts,
                    hash,
                    letter.body,
                    letter.from.as_str(),
                    to,
                    letter.kind(),
                    letter.urgency.as_str(),
                    letter.purpose == Purpose::Heartbeat,
                    matches!(letter.purpose, Purpose::Question | Purpose::QuestionOnce(_)),
                    letter.reader.map(Reader::key),
                ],
            )?;
            crash_point("send:inserted");
            let stored = "SELECT seq FROM messages WHERE hash = ? AND +workspace_id = ?";
            let seq = db.query_row(stored, [&hash, partition], |row| row.get(0)).optional()?;
            let seq = seq.context("the message is not in the store after it was written")?;
            Ok(Posted { sent: inserted > 0, seq, hash })
        })
    }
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
        let primary = "primary-52efbb07".parse().unwrap();
        let child = "child-1".parse().unwrap();
        let hash = |from, to, purpose, urgency, body| {
            Letter { from, to, purpose, urgency, body, reader: None }.hash(1_700_000_000_000)
        };
        assert_eq!(
            hash(&primary, Some(&child), Purpose::Note, Urgency::Normal, "hello"),
            "mesh:36a2e6765a91e6dd21b2f3bb666ddf340b1094f2d0480dde35e9f71fc69250b5"
        );
        assert_eq!(
            hash(&primary, Some(&child), Purpose::Question, Urgency::Normal, "hello"),
            "mesh:44492d362fb2255f4212a0959baa54ac36c7cb9270e1e372167afae5a5e97109"
        );
        assert_eq!(
            hash(&child, None, Purpose::Heartbeat, Urgency::Low, "caf\u{e9}"),
            "mesh:3fb6c804275a47740a983d3b2ce8b215bd657e6d104bd4f1a56b834e2da4ae04"
        );
        assert_eq!(
            legacy_hash(&child, 0, r#"{"message":"hi"}"#),
            "legacy:eba950ff8d52166905b178a05f3cc7d6249a4c8af6ef4376a1f719625d65c995"
        );
    }
}
